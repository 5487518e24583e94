"""Formulas as MathML, by way of LaTeX, within the part of MathML that every browser draws."""

from __future__ import annotations

import html
import re
from xml.etree import ElementTree

from latex2mathml.converter import convert_to_element

from symstat.notation.layout import layout_nodes, line_breaking
from symstat.notation.layout.line_breaking import Fragment, Fragments
from symstat.notation.layout.tree import Node
from symstat.notation.letters import LETTERS
from symstat.notation.printers.latex import LatexPrinter

_UPRIGHT_GREEK = {letter for letter, _ in LETTERS.values() if letter.isupper()}
_TIGHT = {"lspace": "0", "rspace": "0"}
_CHARACTERS = {
    "~": "∼",
    r"\{": "{",
    r"\}": "}",
    r"\lfloor": "⌊",
    r"\rfloor": "⌋",
    r"\lceil": "⌈",
    r"\rceil": "⌉",
}
_UNSPACED = {"/", "|", "!", "∂", "⊤", "…"}


def _escape_text(words: str) -> str:
    """Escape `words`, so that the converter copies them without parsing."""
    return rf"\text{{{re.sub('[^A-Za-z0-9 ]', lambda c: f'&#{ord(c[0])};', words)}}}"


class WebLatex(LatexPrinter):
    """LaTeX for the converter, which does not add the space that TeX puts around a word."""

    def render_sign(self, name: str) -> Fragments:
        if name == "after a word":
            return [Fragment(r"\,", 0.17)]
        return [Fragment("{-}", 0.78)] if name == "negative" else super().render_sign(name)

    def render_letter(self, name: str) -> Fragments:
        run = super().render_letter(name)
        return [run[0]._replace(text=_escape_text(name))] if "mathit" in run[0].text else run

    def render_word(self, name: str) -> Fragments:
        return [
            Fragment(_escape_text(name), line_breaking.measure_width(super().render_word(name)))
        ]

    def render_functional(self, name: str) -> Fragments:
        base_run = super().render_functional(name)
        return base_run if base_run[0].text.startswith(r"\mathb") else self.render_word(name)

    def render_text(self, words: str) -> Fragments:
        return [
            Fragment(_escape_text(words), line_breaking.measure_width(super().render_text(words)))
        ]

    def render_factor_separator(
        self, left: Node, right: Node, before: Fragments, after: Fragments
    ) -> Fragments:
        run = super().render_factor_separator(left, right, before, after)
        head = right.parts[0] if isinstance(right, layout_nodes.HorizontalBox) else right
        worded = isinstance(
            head,
            layout_nodes.UprightWord | layout_nodes.BareApplication | layout_nodes.FunctionalName,
        )
        return [run[0]._replace(text=r"\,")] if worded else run


def convert_to_mathml(latex: str, displayed: bool = False) -> str:
    latex = re.sub(r"(?<=\\\\)\[\dex\]|\\displaystyle |\\textstyle ", "", latex)
    latex = latex.replace(r"\mathbf{1}", r"\text{𝟏}")
    root = convert_to_element(latex or "{}", display="block" if displayed else "inline")
    root.attrib = {"displaystyle": "true"} if displayed else {}
    for element in root.iter():
        _normalize_element(element)
    return ElementTree.tostring(root, encoding="unicode", method="html")


def _normalize_element(element: ElementTree.Element) -> None:
    text = html.unescape(element.text or "")
    element.text = text if element.tag == "mtext" else _CHARACTERS.get(text, text)
    for attribute in ("href", "style", "src"):
        element.attrib.pop(attribute, None)
    if text in ("~", ";", "∞", ".") and element.tag in ("mi", "mo"):
        element.tag = "mo" if text in "~;" else "mtext"
    elif element.tag == "mi" and text in _UPRIGHT_GREEK:
        element.set("mathvariant", "normal")
    elif element.tag == "mo" and (text in _UNSPACED or "minsize" in element.attrib):
        element.attrib |= {**_TIGHT, "stretchy": str("minsize" in element.attrib).lower()}
    elif element.tag == "mover" and element[-1].tag == "mo":
        element.set("accent", "true")
        element[-1].attrib = {
            "stretchy": "false",
            "class": "bar" * ("AF" in (element[-1].text or "")),
        }
    elif element.tag == "msup" and "&#x0203" in (element[1].text or ""):
        element.tag = "mrow"  # A prime is raised already.
    elif element.tag == "mrow" and len(element) == 1 and element[0].text == "&#x02212;":
        element[0].attrib |= _TIGHT
    elif element.tag in ("msup", "msub", "msubsup") and "minsize" in element[0].attrib:
        # A bracket that carries an exponent keeps its size only within a row.
        row = ElementTree.Element("mrow")
        row.extend([element[0], ElementTree.Element("mi")])
        element[0] = row

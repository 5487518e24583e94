"""Escaping of user text, so that LaTeX prints it and executes none of it."""

from __future__ import annotations

import unicodedata

from symstat.notation.letters import LETTERS

_TEXT = {
    "\\": r"\textbackslash{}", "{": r"\{", "}": r"\}", "$": r"\$", "&": r"\&", "#": r"\#",
    "%": r"\%", "_": r"\_", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}",
    '"': "''", "`": r"\textasciigrave{}", "–": "--", "—": "---", "‘": "`", "’": "'", "“": "``",
    "”": "''", "…": r"\dots{}", "\u00a0": "~", "ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}",
    "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}", "ł": r"\l{}", "Ł": r"\L{}",
    "ı": r"\i{}", "§": r"\S{}", "£": r"\pounds{}", "¡": "!`", "¿": "?`", "€": "EUR",
}  # fmt: skip
_MATH = {
    **dict(LETTERS.values()), "−": "-", "×": r"\times", "·": r"\cdot", "±": r"\pm", "≤": r"\leq",
    "≥": r"\geq", "≠": r"\neq", "≈": r"\approx", "→": r"\to", "∈": r"\in", "√": r"\surd",
    "′": "'", "∂": r"\partial", "∑": r"\sum", "∏": r"\prod", "∫": r"\int", "✓": r"\checkmark",
    "°": r"^\circ", "µ": r"\mu", "ϕ": r"\phi", "ϵ": r"\epsilon", "ς": r"\varsigma", "∼": r"\sim",
    "$": r"\$", "<": "<", ">": ">", "|": "|",
}  # fmt: skip
_ACCENTS = {
    "\u0301": "'", "\u0300": "`", "\u0302": "^", "\u0308": '"', "\u0303": "~", "\u0304": "=",
    "\u0307": ".", "\u030c": "v", "\u0306": "u", "\u0327": "c", "\u030b": "H", "\u030a": "r",
}  # fmt: skip


def escape_text(text: str) -> str:
    """Escape `text` for a paragraph or title. The result is ASCII, valid in any engine and
    encoding.
    """
    return "".join(map(_escape_character, unicodedata.normalize("NFC", text)))


def _escape_character(character: str) -> str:
    if character in _MATH and character != "…":
        return f"${_MATH[character]}$"
    if character in _TEXT:
        return _TEXT[character]
    if character.isascii():
        return character if character.isprintable() else " "
    kind, _, code = unicodedata.decomposition(character).partition(" ")
    if kind in ("<super>", "<sub>") and " " not in code:
        inner = _escape_character(chr(int(code, 16)))
        return rf"${{}}{'^' if kind == '<super>' else '_'}{{\text{{{inner}}}}}$"
    letter, *accents = list(unicodedata.normalize("NFKD", character))
    if letter.isascii() and letter.isalpha() and all(accent in _ACCENTS for accent in accents):
        for accent in accents:
            letter = rf"\{_ACCENTS[accent]}{{{letter}}}"
        return letter
    # pdfLaTeX has no glyph for this character, and would fail.
    return " " if character.isspace() else f"{{[}}U+{ord(character):04X}{{]}}"


def escape_math(text: str, upright: bool = False) -> str:
    """Escape a name within a formula, or words if `upright`."""
    if upright or not all(c.isascii() and (c.isalnum() or c in "_ ") for c in text):
        return rf"\text{{{escape_text(text)}}}"
    return text.replace("_", r"\_").replace(" ", r"\ ")

"""Formulas in Unicode, for a terminal."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from symstat.notation.layout import layout_nodes, line_breaking, tree
from symstat.notation.layout.display import FormulaPrinter
from symstat.notation.layout.line_breaking import Fragment, Fragments
from symstat.notation.layout.tree import Node
from symstat.notation.letters import LETTERS

_RELATIONS = {
    "=": "=", "!=": "≠", "<": "<", "<=": "≤", ">": ">", ">=": "≥", "~": "~", "->": "→", "=>": "⇒",
    "<=>": "⇔", "propto": "∝", "approx": "≈", "in": "∈", "->d": "→ᵈ", "->p": "→ᵖ", "given": "|",
    "and": "and", "or": "or",
}  # fmt: skip
_SIGNS = {
    "negative": "−", "!": "!", "prime": "′", "partial": "∂",
    "transposed": "ᵀ", "star": "*", "nothing": "", "reals": "ℝ", "by": "×",
    "after a word": " ", "before a word": " ", "d": " d", ":": ": ",
}  # fmt: skip
_OPERATORS = {"sum": "Σ", "operator_sum": "∑", "prod": "∏", "integral": "∫"}
_ACCENTS = {"hat": "\u0302", "tilde": "\u0303", "bar": "\u0304"}
_SUPERSCRIPTS = dict(zip("0123456789+−n()ᵀ*", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿ⁽⁾ᵀ*", strict=True))
_SUBSCRIPTS = dict(zip("0123456789+−=()ijkmn", "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ᵢⱼₖₘₙ", strict=True))


@lru_cache(maxsize=4096)
def count_columns(text: str) -> int:
    """Return the number of terminal columns that `text` occupies."""
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))


def _make_fragments(text: str) -> Fragments:
    return [Fragment(text, count_columns(text))]


def _make_block(rows: Sequence[str]) -> Fragments:
    """Return `rows` padded to equal width, which `render.writers.text` aligns with adjacent
    text.
    """
    size = max(map(count_columns, rows))
    return [
        Fragment(
            "\n".join(row + " " * (size - count_columns(row)) for row in rows), size, len(rows)
        )
    ]


def _add_tall_brackets(rows: Sequence[str], left: str, right: str = "   ") -> Fragments:
    kinds = [0, *[1] * (len(rows) - 2), 2]
    return _make_block(
        [f"{left[k]} {row} {right[k]}".rstrip() for k, row in zip(kinds, rows, strict=True)]
    )


def _pad_columns(table: Sequence[Sequence[str]]) -> list[str]:
    sizes = [max(map(count_columns, column)) for column in zip(*table, strict=True)]
    return [
        "   ".join(
            cell + " " * (size - count_columns(cell)) for cell, size in zip(row, sizes, strict=True)
        )
        for row in table
    ]


class UnicodePrinter(FormulaPrinter):
    stacks_fractions = False

    def render_sign(self, name: str) -> Fragments:
        if name in _SIGNS:
            return _make_fragments(_SIGNS[name])
        if name == "apart":
            return [Fragment("   ", 3, depth=-3)]
        if name == "times":
            return (
                _make_fragments("·")
                if self.in_script
                else [Fragment(" · ", 3, depth=1.8, continuation="× ")]
            )
        if name == "/":
            return [Fragment("/", 1, depth=1, continuation="/ ")]
        if name in (",", ";"):
            return _make_fragments(name) + ([] if self.in_script else [Fragment(" ", 1, depth=0)])
        symbol = _RELATIONS.get(name) or {"+": "+", "-": "−", "+-": "±"}[name]
        if self.in_script and not symbol.isalpha():
            return _make_fragments(symbol)
        depth = -1 if name in _RELATIONS else 0
        return [Fragment(f" {symbol} ", len(symbol) + 2, depth=depth, continuation=f"{symbol} ")]

    def render_letter(self, name: str) -> Fragments:
        return _make_fragments(LETTERS[name][0] if name in LETTERS else name)

    def render_word(self, name: str) -> Fragments:
        return _make_fragments(name)

    def render_text(self, words: str) -> Fragments:
        return _make_fragments(words)

    def attach_scripts(
        self, base: Fragments, subscript: Node | None, superscript: Node | None
    ) -> Fragments:
        lower, upper = (
            self._format_script(subscript, "_", _SUBSCRIPTS),
            self._format_script(superscript, "^", _SUPERSCRIPTS),
        )
        # χ²ₙ and σ²_x, but xᵢ².
        upper_first = upper[:1] != "^" and (
            lower[:1] == "_" or line_breaking.join_text(base) == "χ"
        )
        return base + _make_fragments(upper + lower if upper_first else lower + upper)

    def _format_script(self, node: Node | None, symbol: str, glyphs: dict[str, str]) -> str:
        if node is None:
            return ""
        text = line_breaking.join_text(self.render_script(node))
        bracketed_part = "(" in text and not isinstance(node, layout_nodes.Bracketed)
        if all(c in glyphs for c in text) and not bracketed_part:
            return "".join(glyphs[c] for c in text)
        if symbol == "_" and all(c in glyphs for c in text.replace(",", "")):
            return "".join(glyphs.get(c, c) for c in text)
        letters = symbol == "_" and isinstance(node, layout_nodes.HorizontalBox)
        bare = (
            letters
            or count_columns(text) == 1
            or isinstance(node, layout_nodes.Bracketed | tree.Number | tree.Text)
        )
        return symbol + (text if bare else f"({text})")

    def add_brackets(self, body: Fragments, brackets: str = "()") -> Fragments:
        return _make_fragments(brackets[0]) + body + _make_fragments(brackets[1])

    def add_accent(self, symbol: str, letter: Fragments) -> Fragments:
        if line_breaking.measure_width(letter) == 1:
            return _make_fragments(line_breaking.join_text(letter) + _ACCENTS[symbol])
        return self.render_word("mean" if symbol == "bar" else symbol) + self.add_brackets(letter)

    def render_root(self, radicand: Node) -> Fragments:
        bare = isinstance(radicand, tree.Name | tree.Number | tree.Constant)
        return _make_fragments("√") + (
            self.render_node(radicand) if bare else self.render_bracketed(radicand)
        )

    def render_operator(
        self, word: str, subscript: Node | None, superscript: Node | None, sample: bool
    ) -> Fragments:
        head = _make_fragments(_OPERATORS.get(word, word))
        if not sample:
            return self.attach_scripts(head, subscript, superscript) + _make_fragments(" ")
        outermost = isinstance(subscript, tree.Relation) and subscript.first == tree.Name("i")
        index = subscript.first if isinstance(subscript, tree.Relation) else None
        return head if outermost else self.attach_scripts(head, index, None)

    def render_binomial(self, numerator: Node, denominator: Node) -> Fragments:
        return self.render_word("C") + self.render_node(tree.CommaList((numerator, denominator)))

    def render_cases(self, branches: Sequence[tuple[Fragments, Fragments]]) -> Fragments:
        rows = _pad_columns(
            [
                (line_breaking.join_text(value), line_breaking.join_text(condition_text))
                for value, condition_text in branches
            ]
        )
        is_multiline = any(line_breaking.measure_extent(value) > 1 for value, _ in branches)
        if (
            self.inline
            or self.in_script
            or is_multiline
            or len(rows) < 2
            or count_columns(rows[0]) > self.max_width
        ):
            parts = (
                value + _make_fragments(" ") + condition_text for value, condition_text in branches
            )
            return self.add_brackets(
                line_breaking.join_fragments(
                    parts, [*_make_fragments(";"), Fragment(" ", 1, depth=-2)]
                ),
                "{}",
            )
        return _add_tall_brackets(rows, "⎧⎨⎩")

    def render_matrix(self, rows: Sequence[Sequence[Node]]) -> Fragments:
        inner = replace(self, inline=True)
        if self.inline or self.in_script or len(rows) < 2:
            lines = [
                self.add_brackets(line_breaking.increase_break_depth(inner.render_list(row)), "[]")
                for row in rows
            ]
            return (
                self.add_brackets(line_breaking.join_fragments(lines, self.render_sign(",")), "[]")
                if rows[1:]
                else lines[0]
            )
        cells = [
            [line_breaking.join_text(inner.render_node(entry)) for entry in row] for row in rows
        ]
        return _add_tall_brackets(_pad_columns(cells), "⎡⎢⎣", "⎤⎥⎦")

    def render_factor_separator(
        self, left: Node, right: Node, before: Fragments, after: Fragments
    ) -> Fragments:
        ending, opening = line_breaking.join_text(before), line_breaking.join_text(after)
        if opening[:1].isdigit() or isinstance(left, tree.Fraction):
            return self.render_sign("times")
        separator = (
            "" if _can_join_after(left, ending) and _can_join_before(right, opening) else " "
        )
        if separator == " " and isinstance(left, tree.Number) and not _is_word(opening):
            separator = ""
        return [Fragment(separator, len(separator), depth=1.8, continuation="× ")]


def _is_word(text: str) -> bool:
    return len(text) > 1 and text[:2].isalpha() and text[:2].isascii()


def _can_join_after(node: Node, text: str) -> bool:
    if isinstance(node, tree.Power | layout_nodes.Scripted):
        return "^" not in text and "_" not in text
    return isinstance(
        node, tree.Name | tree.Number | layout_nodes.Bracketed | layout_nodes.Accented
    ) and (
        not _is_word(text) and not (isinstance(node, layout_nodes.Bracketed) and _is_quotient(node))
    )


def _is_quotient(node: layout_nodes.Bracketed) -> bool:
    return isinstance(node.body, tree.Fraction)


def _can_join_before(node: Node, text: str) -> bool:
    if (
        isinstance(node, layout_nodes.LargeOperator | layout_nodes.BareApplication)
        or _is_word(text)
        or "\n" in text
    ):
        return False
    # nψ′(α) and 2√n, but θ I(x > 0) and n E[X].
    return not isinstance(node, layout_nodes.HorizontalBox | tree.FunctionCall) or text[0] in "√ψ"

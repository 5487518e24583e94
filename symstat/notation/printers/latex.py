"""Formulas in LaTeX that needs only amsmath and amssymb, with an estimate of their width.

Brackets are sized by hand and not with \\left and \\right, so that a line can end inside them.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from symstat.notation.layout import layout_nodes, line_breaking, tree
from symstat.notation.layout.display import FormulaPrinter
from symstat.notation.layout.line_breaking import Fragment, Fragments
from symstat.notation.layout.tree import Node
from symstat.notation.letters import LETTERS
from symstat.notation.printers.escape import escape_math

_RELATIONS = {
    "=": "=", "!=": r"\neq", "<": "<", "<=": r"\leq", ">": ">", ">=": r"\geq", "~": r"\sim",
    "->": r"\to", "=>": r"\implies", "<=>": r"\iff", "propto": r"\propto", "approx": r"\approx",
    "in": r"\in", "->d": r"\xrightarrow{d}", "->p": r"\xrightarrow{p}", "given": r"\mid",
    "and": r"\text{ and }", "or": r"\text{ or }",
}  # fmt: skip
_SIGNS = {
    "negative": ("-", 0.78), "!": ("!", 0.28), "prime": ("'", 0.28),
    "partial": (r"\partial", 0.59),
    "star": ("*", 0.5), "reals": (r"\mathbb{R}", 0.72), "by": (r"\times ", 0.78),
    "transposed": (r"\top", 0.78), "nothing": ("{}", 0.0), "after a word": (" ", 0.17),
    "before a word": ("", 0.0), "d": (r"\,d", 0.69), ":": (r"\colon ", 0.72),
}  # fmt: skip
_BUILT_IN = {
    "log", "ln", "exp", "sin", "cos", "tan", "cot", "sec", "csc", "sinh", "cosh", "tanh", "coth",
    "arcsin", "arccos", "arctan", "min", "max", "lim", "det",
}  # fmt: skip
_OPERATORS = {
    "sum": (r"\sum", 1.45),
    "operator_sum": (r"\sum", 1.45),
    "prod": (r"\prod", 1.28),
    "integral": (r"\int", 1.0),
}
_BRACKETS = {
    "{": r"\{",
    "}": r"\}",
    "⌊": r"\lfloor ",
    "⌋": r"\rfloor ",
    "⌈": r"\lceil ",
    "⌉": r"\rceil ",
}
_SIZES = (
    (1.15, "", 0.39),
    (1.6, "big", 0.5),
    (2.1, "Big", 0.62),
    (2.7, "bigg", 0.76),
    (99, "Bigg", 0.81),
)
_FUNCTIONAL_FIELDS = {
    "E": "expectation",
    "Var": "variance",
    "Cov": "covariance",
    "P": "probability",
}
_ENDS_IN_COMMAND = re.compile(r"\\[A-Za-z]+$")


def join_source(fragments: Fragments) -> str:
    """Return the LaTeX source of `fragments`, with a space where a command would touch a letter."""
    text = ""
    for fragment in fragments:
        # After words, TeX would space a minus sign as a subtraction.
        if fragment.text == "-" and text.endswith(" }"):
            fragment = fragment._replace(text="{-}")
        needs_space = fragment.text[:1].isalnum() and _ENDS_IN_COMMAND.search(text[-16:])
        text += " " + fragment.text if needs_space else fragment.text
    return text.strip()


def _estimate_letter_width(letter: str) -> float:
    if letter in "mwMW":
        return 0.88 if letter.islower() else 1.08
    return (
        0.85
        if letter.isupper()
        else 0.38
        if letter in "ijlt."
        else 0.5
        if letter.isdigit()
        else 0.57
    )


def _estimate_upright_width(words: str) -> float:
    return sum(
        0.78 if c.isupper() or c in "mw" else 0.33 if c in "fijlrt " else 0.52 for c in words
    )


class LatexPrinter(FormulaPrinter):
    script_scale = 0.8

    @property
    def stacks_fractions(self) -> bool:
        return not (self.inline or self.in_script)

    def render_sign(self, name: str) -> Fragments:
        if name in _SIGNS:
            return [Fragment(*_SIGNS[name])]
        if name == "apart":
            return [Fragment(r" \quad ", 1, depth=-3)]
        if name == "times":
            return [Fragment(r" \cdot ", 0.73, depth=1.8, continuation=r"\times ")]
        if name == "/":
            return [Fragment("/", 0.5, depth=1, continuation=r"\big/")]
        if name == "," and self.in_script:
            return [Fragment(r",\,", 0.45)]
        if name in (",", ";"):
            return [Fragment(name, 0.28), Fragment(" ", 0.17, depth=0)]
        symbol = r"\pm" if name == "+-" else _RELATIONS.get(name, name)
        if self.in_script:
            return [Fragment(symbol, 2.3 if name in ("and", "or") else 0.8)]
        size = 2.8 if name in ("=>", "<=>", "and", "or") else 1.34 if name in _RELATIONS else 1.23
        return [
            Fragment(
                f" {symbol} ",
                size,
                depth=-1 if name in _RELATIONS else 0,
                continuation=f"{symbol} ",
            )
        ]

    def render_letter(self, name: str) -> Fragments:
        if name in LETTERS:
            return [
                Fragment(
                    LETTERS[name][1],
                    1.3 if name in ("inf", "...") else 0.6 if name.islower() else 0.75,
                )
            ]
        size = sum(map(_estimate_letter_width, name))
        if re.fullmatch(r"[A-Za-z]|[\d.]+", name, re.ASCII):
            return [Fragment(name, size)]
        return [Fragment(rf"\mathit{{{escape_math(name)}}}", size)]

    def render_word(self, name: str) -> Fragments:
        def render_single_word(word: str) -> Fragments:
            text = rf"\{word}" if word in _BUILT_IN else rf"\operatorname{{{escape_math(word)}}}"
            return [Fragment(text, _estimate_upright_width(word) + 0.1)]

        return line_breaking.join_fragments(
            map(render_single_word, name.split() or [""]), [Fragment(r"\,", 0.34, depth=3)]
        )

    def render_functional(self, name: str) -> Fragments:
        custom_command = getattr(self.notation, _FUNCTIONAL_FIELDS[name])
        return [
            Fragment(custom_command or rf"\mathrm{{{name}}}", _estimate_upright_width(name) + 0.1)
        ]

    def apply_text_style(self, fragments: Fragments) -> Fragments:
        large = tuple(command for command, _ in _OPERATORS.values())
        return [
            p._replace(text=rf"{{\textstyle {p.text.strip()}}}\,")
            if p.text.startswith(large)
            else p
            for p in fragments
        ]

    def render_indicator(self, condition: Fragments) -> Fragments:
        return [Fragment(r"\mathbf{1}", 0.58), *self.add_brackets(condition, "{}")]

    def render_text(self, words: str) -> Fragments:
        return [Fragment(escape_math(words, upright=True), _estimate_upright_width(words))]

    def attach_scripts(
        self, base: Fragments, subscript: Node | None, superscript: Node | None
    ) -> Fragments:
        parts = [
            (symbol, self.render_script(node))
            for symbol, node in (("_", subscript), ("^", superscript))
            if node
        ]
        text = "".join(
            symbol + _wrap_in_braces(join_source(fragments)) for symbol, fragments in parts
        )
        size = max((line_breaking.measure_width(fragments) for _, fragments in parts), default=0.0)
        return [*base, Fragment(text, self.script_scale * size + 0.05, 1.1 if superscript else 1.0)]

    def add_brackets(self, body: Fragments, brackets: str = "()") -> Fragments:
        extent = min(
            line_breaking.measure_extent(body),
            1.0 if self.in_script else 1.6 if self.inline else 99,
        )
        name, size = next((name, size) for max_extent, name, size in _SIZES if extent <= max_extent)
        left, right = (_BRACKETS.get(bracket, bracket) for bracket in brackets)
        if name:
            left, right = rf"\{name}l{left}", rf"\{name}r{right}"
        elif brackets == "||":
            left, right = r"\lvert ", r"\rvert"
        size += 0.1 * (brackets == "{}")
        # Nested brackets grow if the content is more than two ems wide.
        bracket_extent = (
            max(line_breaking.measure_extent(body), 1.2)
            if extent <= 1.15 and line_breaking.measure_width(body) > 2
            else extent
        )
        return [Fragment(left, size, bracket_extent), *body, Fragment(right, size, bracket_extent)]

    def add_accent(self, symbol: str, letter: Fragments) -> Fragments:
        wide = {"hat": "widehat", "tilde": "widetilde", "bar": "overline"}
        command = (
            symbol
            if len(letter) == 1 and line_breaking.measure_width(letter) < 1.1
            else wide[symbol]
        )
        return [
            Fragment(
                rf"\{command}{{{join_source(letter)}}}",
                line_breaking.measure_width(letter),
                line_breaking.measure_extent(letter),
            )
        ]

    def render_root(self, radicand: Node) -> Fragments:
        body = self.reduce_width(1).render_node(radicand)
        if line_breaking.measure_width(body) + 1 > self.max_width:
            half = tree.Fraction(tree.ONE, tree.TWO)
            return self.attach_scripts(self.render_bracketed(radicand, "[]"), None, half)
        return [
            Fragment(
                rf"\sqrt{{{join_source(body)}}}",
                line_breaking.measure_width(body) + 1,
                line_breaking.measure_extent(body) + 0.1,
            )
        ]

    def render_operator(
        self, word: str, subscript: Node | None, superscript: Node | None, sample: bool
    ) -> Fragments:
        command, size = _OPERATORS.get(word, (rf"\{word}", 1.8))
        if sample and not self.stacks_fractions and isinstance(subscript, tree.Relation):
            subscript, superscript = (
                None if self.in_script and subscript.first == tree.Name("i") else subscript.first,
                None,
            )
        _, limits = self.attach_scripts([Fragment("", 0)], subscript, superscript)
        beside = word == "integral" or not self.stacks_fractions
        size = (
            min(size, 1.8 if word not in _OPERATORS else 1.06)
            if not self.stacks_fractions
            else size
        )
        size = size + limits.width if beside else max(size, limits.width)
        extent = 2.6 if self.stacks_fractions and word in _OPERATORS else 1.2
        return [Fragment(f"{command}{limits.text} ", size + 0.34, extent)]

    def render_stacked_fraction(self, numerator: Node, denominator: Node) -> Fragments | None:
        inner = replace(self, max_width=float("inf"))
        upper, lower = (
            self._render_fraction_part(inner, node) for node in (numerator, denominator)
        )
        size = max(line_breaking.measure_width(upper), line_breaking.measure_width(lower)) + 0.25
        if size > self.max_width:
            return None
        extent = (
            2.0
            if max(line_breaking.measure_extent(upper), line_breaking.measure_extent(lower)) < 1.1
            else 2.4
        )
        return [Fragment(rf"\frac{{{join_source(upper)}}}{{{join_source(lower)}}}", size, extent)]

    @staticmethod
    def _render_fraction_part(printer: LatexPrinter, node: Node) -> Fragments:
        """Render a numerator or denominator inline, so that a nested fraction takes a slash."""
        return replace(printer, inline=True).render_node(node)

    def render_binomial(self, numerator: Node, denominator: Node) -> Fragments:
        upper, lower = (self._render_fraction_part(self, node) for node in (numerator, denominator))
        size = max(line_breaking.measure_width(upper), line_breaking.measure_width(lower)) + 1.5
        text = rf"\binom{{{join_source(upper)}}}{{{join_source(lower)}}}"
        return [Fragment(text, size, 2.4 if self.stacks_fractions else 1.2)]

    def render_cases(self, branches: Sequence[tuple[Fragments, Fragments]]) -> Fragments:
        size = (
            sum(
                max(map(line_breaking.measure_width, column))
                for column in zip(*branches, strict=True)
            )
            + 2.2
        )
        if size > self.max_width or not self.stacks_fractions:
            parts = (
                [*value, Fragment(r"\ ", 0.33, depth=0), *condition_text]
                for value, condition_text in branches
            )
            separator = [Fragment(";", 0.28), Fragment(r"\ ", 0.5, depth=-2)]
            return self.add_brackets(line_breaking.join_fragments(parts, separator), "{}")
        rows = [
            rf"{_apply_display_style(value)} & {join_source(condition_text)}"
            for value, condition_text in branches
        ]
        body = _choose_row_break(value for value, _ in branches).join(rows)
        return [Fragment(rf"\begin{{cases}} {body} \end{{cases}}", size, 3.0)]

    def render_matrix(self, rows: Sequence[Sequence[Node]]) -> Fragments:
        inner = replace(self, max_width=float("inf"))
        cells = [[inner.render_node(entry) for entry in row] for row in rows]
        size = (
            sum(
                max(map(line_breaking.measure_width, column)) + 1
                for column in zip(*cells, strict=True)
            )
            + 0.9
        )
        if self.inline and size > self.max_width:
            return self.render_node(
                tree.CommaList(tuple(tree.CommaList(tuple(row)) for row in rows))
            )
        lines = (" & ".join(map(_apply_display_style, row)) for row in cells)
        body = _choose_row_break(cell for row in cells for cell in row).join(lines)
        return [Fragment(rf"\begin{{pmatrix}} {body} \end{{pmatrix}}", size, 3.0)]

    def render_factor_separator(
        self, left: Node, right: Node, before: Fragments, after: Fragments
    ) -> Fragments:
        first = right.base if isinstance(right, tree.Power) else right
        numeric = isinstance(first, tree.Number) or (
            isinstance(right, tree.Fraction) and isinstance(left, tree.Number | tree.Fraction)
        )
        if numeric or (isinstance(left, tree.Fraction) and not before[0].text.startswith(r"\frac")):
            return self.render_sign("times")
        # TeX adds the space before an operator.
        head = right.parts[0] if isinstance(right, layout_nodes.HorizontalBox) else right
        has_spacing = isinstance(
            head,
            layout_nodes.UprightWord | layout_nodes.LargeOperator | layout_nodes.BareApplication,
        )
        text = r"\," if not has_spacing and any(map(_needs_thin_space, (left, right))) else " "
        return [
            Fragment(
                text,
                0.17 if has_spacing or text != " " else 0.05,
                depth=1.8,
                continuation=r"\times ",
            )
        ]


def _needs_thin_space(node: Node) -> bool:
    if isinstance(node, tree.Name):
        return len(node.name) > 1 and node.name not in LETTERS
    return isinstance(node, layout_nodes.HorizontalBox | tree.FunctionCall)


def _wrap_in_braces(text: str) -> str:
    return text if len(text) == 1 else f"{{{text}}}"


def _apply_display_style(fragments: Fragments) -> str:
    return (
        r"\displaystyle " if line_breaking.measure_extent(fragments) > 1.9 else ""
    ) + join_source(fragments)


def _choose_row_break(cells: Iterable[Fragments]) -> str:
    max_extent = max(map(line_breaking.measure_extent, cells))
    return r" \\[3ex] " if max_extent > 2.5 else r" \\[2ex] " if max_extent > 1.9 else r" \\ "

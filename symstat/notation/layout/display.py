"""Typesetting rules shared by all output formats: brackets, fraction bars and juxtaposition.

A subclass for each format, Unicode or LaTeX, supplies the glyphs.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import ClassVar, Self

from symstat.notation.conventions import Notation
from symstat.notation.layout import (
    fraction_layout,
    layout_nodes,
    line_breaking,
    symbol_layout,
    tree,
)
from symstat.notation.layout.layout_nodes import ATOM, OPEN, POWER, PRODUCT, RELATION, SUM
from symstat.notation.layout.line_breaking import Fragment, Fragments
from symstat.notation.layout.tree import Node
from symstat.records import record


@record
class FormulaPrinter(ABC):
    """Renders a layout tree, in a sentence if `inline`, and in an exponent or index if `in_script`.

    An unbreakable part, such as a stacked fraction, is kept within `max_width`.
    """

    notation: Notation = field(default_factory=Notation)
    inline: bool = False
    in_script: bool = False
    max_width: float = math.inf
    # The width of an index or exponent relative to the same letters on the baseline.
    script_scale: ClassVar[float] = 1.0

    @property
    @abstractmethod
    def stacks_fractions(self) -> bool:
        """Whether a fraction is stacked here, and not written with a slash."""

    @abstractmethod
    def render_sign(self, name: str) -> Fragments:
        """Render an operator, relation or space."""

    @abstractmethod
    def render_letter(self, name: str) -> Fragments:
        """Render digits, a Latin or Greek letter by name, or a longer name."""

    @abstractmethod
    def render_word(self, name: str) -> Fragments:
        """Render the upright name of a function."""

    @abstractmethod
    def render_text(self, words: str) -> Fragments: ...

    @abstractmethod
    def attach_scripts(
        self, base: Fragments, subscript: Node | None, superscript: Node | None
    ) -> Fragments: ...

    @abstractmethod
    def add_brackets(self, body: Fragments, brackets: str = "()") -> Fragments: ...

    @abstractmethod
    def add_accent(self, symbol: str, letter: Fragments) -> Fragments: ...

    @abstractmethod
    def render_root(self, radicand: Node) -> Fragments: ...

    @abstractmethod
    def render_operator(
        self, word: str, subscript: Node | None, superscript: Node | None, sample: bool
    ) -> Fragments:
        """Render a large operator with its limits, and the space after it."""

    @abstractmethod
    def render_binomial(self, numerator: Node, denominator: Node) -> Fragments: ...

    @abstractmethod
    def render_cases(self, branches: Sequence[tuple[Fragments, Fragments]]) -> Fragments: ...

    @abstractmethod
    def render_matrix(self, rows: Sequence[Sequence[Node]]) -> Fragments: ...

    @abstractmethod
    def render_factor_separator(
        self, left: Node, right: Node, before: Fragments, after: Fragments
    ) -> Fragments:
        """Render the separator between two factors, given both as nodes and as rendered
        fragments.
        """

    def render_stacked_fraction(self, numerator: Node, denominator: Node) -> Fragments | None:
        """Render a stacked fraction, or return None if the format has none or it is too wide."""
        return None

    def is_stacked(self, node: tree.Fraction) -> bool:
        return self.stacks_fractions and (
            math.isinf(self.max_width)
            or bool(self.render_stacked_fraction(node.numerator, node.denominator))
        )

    def apply_text_style(self, fragments: Fragments) -> Fragments:
        """Adapt `fragments` that were rendered inline for use within a display."""
        return fragments

    def render_punctuation(self, symbol: str) -> Fragments:
        """Render the punctuation that ends a display."""
        return [Fragment(symbol, 0.3 if self.stacks_fractions else 1)] if symbol else []

    def render_functional(self, name: str) -> Fragments:
        """Render E, Var, Cov or P."""
        return self.render_word(name)

    def render_indicator(self, condition: Fragments) -> Fragments:
        return self.render_word("I") + self.add_brackets(condition)

    def render_script(self, node: Node) -> Fragments:
        return (self if self.in_script else self._script_printer).render_node(node)

    @cached_property
    def _script_printer(self) -> Self:
        return replace(self, in_script=True, max_width=math.inf)

    def reduce_width(self, amount: float) -> Self:
        return (
            self
            if self.inline or math.isinf(self.max_width)
            else replace(self, max_width=self.max_width - amount)
        )

    def render_node(self, node: Node) -> Fragments:
        return list(node.render_cached(self, self._render_uncached))

    def _render_uncached(self, node: Node) -> Fragments:
        return self._render_shaped(symbol_layout.apply_notation(node, self.notation))

    def render_operand(self, node: Node, level: int) -> Fragments:
        shaped = symbol_layout.apply_notation(node, self.notation)
        return (
            self.render_node(node)
            if layout_nodes.get_precedence(shaped) >= level
            else self.render_bracketed(shaped)
        )

    def render_bracketed(self, node: Node, brackets: str = "()") -> Fragments:
        return self.add_brackets(
            line_breaking.increase_break_depth(self.reduce_width(1.5).render_node(node)), brackets
        )

    def render_list(self, items: Iterable[Node]) -> Fragments:
        return line_breaking.join_fragments(map(self.render_node, items), self.render_sign(","))

    def _render_shaped(self, node: Node) -> Fragments:
        match node:
            case tree.Number(name) | tree.Name(name) | tree.Constant(name):
                return self.render_letter(name)
            case tree.Text(words):
                return self.render_text(words)
            case layout_nodes.UprightWord(name):
                return self.render_word(name)
            case layout_nodes.Glyph(name):
                return self.render_sign(name)
            case layout_nodes.HorizontalBox(parts):
                return [piece for part in parts for piece in self.render_node(part)]
            case layout_nodes.Bracketed(body, brackets):
                return self.render_bracketed(body, brackets)
            case layout_nodes.Scripted(base, subscript, superscript) if (
                superscript and self._is_too_wide(superscript)
            ):
                return self._render_power(replace(node, superscript=None), superscript)
            case layout_nodes.Scripted(base, subscript, superscript):
                return self.attach_scripts(self.render_node(base), subscript, superscript)
            case layout_nodes.Accented(symbol, body):
                return self.add_accent(symbol, self.render_node(body))
            case layout_nodes.FunctionalName(name):
                return self.render_functional(name)
            case layout_nodes.BareApplication(head, argument):
                slashed = isinstance(head, tree.Fraction) and not self.stacks_fractions
                opening = self.render_bracketed(head) if slashed else self.render_node(head)
                return opening + self.render_sign("after a word") + self.render_node(argument)
            case layout_nodes.LargeOperator():
                return self._render_large_operator(node)
        return self._render_compound(node)

    def _render_compound(self, node: Node) -> Fragments:
        match node:
            case tree.Sum(terms):
                return self._render_sum(terms)
            case tree.Product(factors):
                return self._render_product(factors)
            case tree.Fraction(numerator, denominator):
                return self._render_fraction(numerator, denominator)
            case tree.Power(base, exponent):
                return self._render_power(base, exponent)
            case tree.Relation(first, links):
                level = RELATION if node.is_logical else SUM
                sides = (
                    self.render_sign(sign) + self.render_operand(side, level)
                    for sign, side in links
                )
                return line_breaking.join_fragments([self.render_operand(first, level), *sides], [])
            case tree.CommaList(items, bare):
                return (
                    self.render_list(items)
                    if bare
                    else self.add_brackets(
                        line_breaking.increase_break_depth(self.render_list(items))
                    )
                )
            case tree.Matrix(rows):
                return self.render_matrix(rows)
            case tree.Cases(branches):
                return self.render_cases([self._render_branch(*branch) for branch in branches])
            case tree.FunctionCall("sqrt", (radicand,)):
                return self.render_root(radicand)
            case tree.FunctionCall("binomial", (numerator, denominator)):
                return self.render_binomial(numerator, denominator)
            case tree.FunctionCall("I", (condition,)):
                return self.render_indicator(
                    line_breaking.remove_breaks(
                        self.render_node(condition), 7 if self.stacks_fractions else 16
                    )
                )
        raise TypeError(f"not a part of a formula: {node!r}")

    def _is_too_wide(self, exponent: Node) -> bool:
        if math.isinf(self.max_width) or isinstance(exponent, tree.Number):
            return False
        return self.script_scale * line_breaking.measure_width(self.render_script(exponent)) > max(
            self.max_width - 3, 8
        )

    def _render_power(self, base: Node, exponent: Node) -> Fragments:
        """Render a power, as a call of `pow` if the exponent, which cannot be broken, is too
        wide.
        """
        if self._is_too_wide(exponent):
            return self.render_word("pow") + self.render_node(tree.CommaList((base, exponent)))
        return self.attach_scripts(self.render_operand(base, ATOM), None, exponent)

    def _render_branch(self, value: Node, condition: Node | None) -> tuple[Fragments, Fragments]:
        inner = replace(self, inline=True)
        condition_text = (
            self.render_text("if ") + inner.render_node(condition)
            if condition
            else self.render_text("otherwise")
        )
        return self.reduce_width(line_breaking.measure_width(condition_text) + 3).render_node(
            value
        ), condition_text

    def _render_sum(self, terms: Sequence[tuple[bool, Node]]) -> Fragments:
        fragments: Fragments = []
        for index, (negative, term) in enumerate(terms):
            if index:
                fragments += self.render_sign("-" if negative else "+")
            elif negative:
                fragments += self.render_sign("negative")
            fragments += self.render_operand(term, PRODUCT)
        return fragments

    def _render_product(self, factors: Sequence[Node]) -> Fragments:
        """Render `factors`. A nested product was kept separate on purpose, and is set off by a
        dot.
        """
        parts = [
            (k, part) for k, factor in enumerate(factors) for part in tree.list_factors(factor)
        ]
        nodes = [symbol_layout.apply_notation(part, self.notation) for _, part in parts]
        nodes = [
            self._bracket_factor(node, k < len(nodes) - 1, not k) for k, node in enumerate(nodes)
        ]
        rendered = list(map(self._render_shaped, nodes))
        fragments = list(rendered[0])
        for k in range(1, len(nodes)):
            pair = factors[parts[k - 1][0] : parts[k][0] + 1]
            is_separate = len(pair) == 2 and (pair[0] == pair[1] or tree.Product in map(type, pair))
            is_separate = is_separate and not isinstance(pair[0], tree.Fraction)
            needs_dot = is_separate and not isinstance(
                parts[k][1], tree.FunctionCall | tree.Binder | tree.Matrix
            )
            fragments += (
                self.render_sign("times")
                if needs_dot
                else self.render_factor_separator(
                    nodes[k - 1], nodes[k], rendered[k - 1], rendered[k]
                )
            )
            fragments += rendered[k]
        return fragments

    def _bracket_factor(self, node: Node, is_followed: bool, is_first: bool) -> Node:
        """Return `node`, bracketed if it `is_followed` by a factor that could be read as part of
        it.
        """
        if layout_nodes.get_precedence(node) < PRODUCT or isinstance(node, tree.Product):
            return layout_nodes.Bracketed(node)
        if isinstance(node, tree.Fraction):
            is_closed = (
                layout_nodes.get_precedence(
                    symbol_layout.apply_notation(node.denominator, self.notation)
                )
                != OPEN
            )
            is_coefficient = (
                is_first and is_closed and tree.count_leaves(node) > 2 and not self.in_script
            )
            return node if is_coefficient or self.is_stacked(node) else layout_nodes.Bracketed(node)
        if (
            is_followed
            and isinstance(node, layout_nodes.BareApplication)
            and isinstance(node.head, layout_nodes.UprightWord)
        ):
            return layout_nodes.HorizontalBox((node.head, layout_nodes.Bracketed(node.argument)))
        is_open = isinstance(node, layout_nodes.LargeOperator | layout_nodes.BareApplication)
        return layout_nodes.Bracketed(node) if is_followed and is_open else node

    def _render_fraction(self, numerator: Node, denominator: Node) -> Fragments:
        numerator_part, trailing_factors = fraction_layout.split_numerator(numerator, denominator)
        if not self.stacks_fractions and fraction_layout.is_simple_sample_sum(numerator):
            # Σxᵢ/λ has the same value whatever the scope of the Σ.
            return self._render_slashed_fraction(self.render_node(numerator), denominator)
        if trailing_factors:
            return self._render_product(
                [tree.Fraction(numerator_part, denominator), *trailing_factors]
            )
        if self.stacks_fractions and (
            stacked := self.render_stacked_fraction(numerator, denominator)
        ):
            return stacked
        if (
            self.stacks_fractions
            and self.render_stacked_fraction(tree.ONE, denominator)
            and tree.count_leaves(denominator) < tree.count_leaves(numerator)
        ):
            return self._render_product([tree.Fraction(tree.ONE, denominator), numerator])
        *factors, last = (
            symbol_layout.apply_notation(f, self.notation) for f in tree.list_factors(numerator)
        )
        numerator_fragments = self._render_product(
            [*factors, self._bracket_factor(last, is_followed=True, is_first=False)]
        )
        return self._render_slashed_fraction(numerator_fragments, denominator)

    def _render_slashed_fraction(
        self, numerator_fragments: Fragments, denominator: Node
    ) -> Fragments:
        level = OPEN if fraction_layout.is_short_denominator(denominator) else POWER
        # Do not break the line after a single-fragment numerator such as 1.
        slash = (
            line_breaking.remove_breaks(self.render_sign("/"), math.inf)
            if len(numerator_fragments) == 1
            else self.render_sign("/")
        )
        return numerator_fragments + slash + self.render_operand(denominator, level)

    def _render_large_operator(self, node: layout_nodes.LargeOperator) -> Fragments:
        head = self.render_operator(node.word, node.subscript, node.superscript, node.sample)
        inner = self.reduce_width(line_breaking.measure_width(head))
        slashed = node.sample and not self.stacks_fractions and isinstance(node.body, tree.Fraction)
        body = (
            inner.render_bracketed(node.body, "[]" if tree.count_leaves(node.body) > 3 else "()")
            if slashed
            else inner.render_operand(node.body, PRODUCT)
        )
        if (
            node.sample
            and not slashed
            and fraction_layout.needs_leading_space(
                symbol_layout.apply_notation(node.body, self.notation)
            )
        ):
            head += self.render_sign("before a word")
        tail = (
            self.render_sign("d") + self.render_node(node.differential) if node.differential else []
        )
        return head + line_breaking.increase_break_depth(body) + tail

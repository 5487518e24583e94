"""A function of two groups of variables as a sum of products of a function of each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.coefficients import TermCollector
from symstat.algebra.functions import Indicator
from symstat.algebra.refine import compute_log
from symstat.records import record

_ONE = sp.S.One


class SeparatedTerm(NamedTuple):
    """`left` is free of the right variables, `right` of the left ones; `mixed` depends on both."""

    left: sp.Expr = _ONE
    right: sp.Expr = _ONE
    mixed: sp.Expr = _ONE

    @property
    def product(self) -> sp.Expr:
        return self.left * self.right * self.mixed


@record
class VariableSeparator(TermCollector[SeparatedTerm]):
    """Expands only the subexpressions that mix the two groups. A constant factor goes to the
    left.
    """

    left: tuple[sp.Symbol, ...]
    right: tuple[sp.Symbol, ...]
    assumptions: Assumptions

    def is_mixed(self, expr: sp.Basic) -> bool:
        symbols = expr.free_symbols
        return not (symbols.isdisjoint(self.left) or symbols.isdisjoint(self.right))

    def should_expand(self, expr: sp.Expr) -> bool:
        return self.is_mixed(expr)

    def convert_leaf(self, expr: sp.Expr) -> Sequence[SeparatedTerm]:
        if not self.is_mixed(expr):
            return [self._split_unmixed(expr)]
        rewritten = self._rewrite_mixed(expr)
        return [SeparatedTerm(mixed=expr)] if rewritten is None else rewritten

    def multiply_terms(self, left: SeparatedTerm, right: SeparatedTerm) -> SeparatedTerm:
        number, right_factor = (left.right * right.right).as_coeff_Mul()
        return SeparatedTerm(
            number * left.left * right.left, right_factor, left.mixed * right.mixed
        )

    def merge_terms(self, terms: Iterable[SeparatedTerm]) -> Sequence[SeparatedTerm]:
        lefts: dict[tuple[sp.Expr, sp.Expr], list[sp.Expr]] = defaultdict(list)
        for term in terms:
            lefts[term.right, term.mixed].append(term.left)
        merged = (SeparatedTerm(sp.Add(*summands), *key) for key, summands in lefts.items())
        return [term for term in merged if term.left != 0]

    def separate_product(self, expr: sp.Expr) -> SeparatedTerm | None:
        """Return `expr` as one left factor times one right factor, or None."""
        parts = self.collect_terms(expr)
        if not parts or any(part.mixed != 1 for part in parts):
            return None
        lefts = [
            sp.factor_terms(part.left).as_independent(*self.left, as_Add=False) for part in parts
        ]
        if any(varying != lefts[0][1] for _, varying in lefts):
            return None
        right = sp.Add(*(c * part.right for (c, _), part in zip(lefts, parts, strict=True)))
        return parts[0] if len(parts) == 1 else SeparatedTerm(lefts[0][1], right)

    def separate_sum(self, expr: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
        """Return `expr` as a left summand and a right summand, or None."""
        parts = self.collect_terms(expr)
        if any(self.is_mixed(part.product) for part in parts):
            return None
        left = sp.Add(*(part.left for part in parts if part.right == 1))
        return left, sp.Add(*(part.product for part in parts if part.right != 1))

    def _split_unmixed(self, expr: sp.Expr) -> SeparatedTerm:
        return SeparatedTerm(*expr.as_independent(*self.right, as_Add=False))

    def _rewrite_mixed(self, expr: sp.Expr) -> Sequence[SeparatedTerm] | None:
        if isinstance(expr, sp.Piecewise):
            return self._separate_cases(expr)
        if expr.is_Pow or isinstance(expr, sp.exp):
            return self._separate_power(*(expr.args if expr.is_Pow else (sp.E, expr.args[0])))
        if isinstance(expr, sp.sin | sp.cos | sp.sinh | sp.cosh):
            summands = self.separate_sum(expr.args[0])
            if summands is None:
                return None
            a, b = sp.Dummy(), sp.Dummy()
            expanded = sp.expand_trig(expr.func(a + b))
            return self.collect_terms(expanded.xreplace(dict(zip((a, b), summands, strict=True))))
        if isinstance(expr, sp.log | sp.Abs | sp.sign) and (
            part := self.separate_product(expr.args[0])
        ):
            if not isinstance(expr, sp.log):
                return [SeparatedTerm(expr.func(part.left), expr.func(part.right))]
            logs = (
                compute_log(self._compute_magnitude(factor), self.assumptions)
                for factor in part[:2]
            )
            return [self._split_unmixed(term) for log in logs for term in sp.Add.make_args(log)]
        return None

    def _compute_magnitude(self, factor: sp.Expr) -> sp.Expr:
        if self.assumptions.is_nonnegative(factor):
            return factor
        return -factor if self.assumptions.is_nonpositive(factor) else sp.Abs(factor)

    def _separate_power(self, base: sp.Expr, exponent: sp.Expr) -> Sequence[SeparatedTerm] | None:
        variables = (*self.left, *self.right)
        if base.free_symbols.isdisjoint(variables):
            summands = self.separate_sum(exponent)
            return summands and self.multiply_sums(
                *([self._split_unmixed(base**term)] for term in summands)
            )
        if exponent.free_symbols.isdisjoint(variables) and (part := self.separate_product(base)):
            # A non-integer real power is defined only where its base is positive.
            factors = part[:2] if exponent.is_integer else map(self._compute_magnitude, part[:2])
            return self.multiply_sums(
                *([self._split_unmixed(factor**exponent)] for factor in factors)
            )
        return None

    def _separate_cases(self, cases: sp.Piecewise) -> Sequence[SeparatedTerm] | None:
        total, earlier = sp.S.Zero, sp.false
        for value, condition in cases.args:
            if self.is_mixed(branch_condition := condition & ~earlier):
                return None
            total, earlier = total + Indicator(branch_condition) * value, earlier | condition
        return self.collect_terms(total)

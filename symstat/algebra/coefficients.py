"""Selective expansion: distribute products over sums, then collect like terms.

`sp.expand` also expands every coefficient, which is slow and hides its sign. Here a subexpression
is expanded only if the caller's predicate selects it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Generic, TypeAlias, TypeVar

import sympy as sp

TermT = TypeVar("TermT")
Predicate: TypeAlias = Callable[[sp.Expr], bool]
# A basis function and its coefficient.
BasisTerm: TypeAlias = tuple[sp.Expr, sp.Expr]

MAX_EXPANDED_POWER = 12


class TermCollector(Generic[TermT]):
    """The expansion algorithm. A subclass defines the representation of a term."""

    def should_expand(self, expr: sp.Expr) -> bool:
        """Return whether to expand `expr` if it is a sum, a product or an integer power."""
        raise NotImplementedError

    def convert_leaf(self, expr: sp.Expr) -> Sequence[TermT]:
        """Return the terms of an expression that is not expanded."""
        raise NotImplementedError

    def multiply_terms(self, left: TermT, right: TermT) -> TermT:
        raise NotImplementedError

    def merge_terms(self, terms: Iterable[TermT]) -> Sequence[TermT]:
        """Return `terms` with like terms added and zero terms removed."""
        raise NotImplementedError

    def collect_terms(self, expr: sp.Expr) -> Sequence[TermT]:
        """Return the merged terms whose sum is `expr`."""
        is_power = expr.is_Pow and expr.exp.is_Integer and self.is_expandable(int(expr.exp))
        if not ((expr.is_Add or expr.is_Mul or is_power) and self.should_expand(expr)):
            return self.convert_leaf(expr)
        if expr.is_Add:
            return self.merge_terms(term for arg in expr.args for term in self.collect_terms(arg))
        if expr.is_Mul:
            return reduce(self.multiply_sums, self.collect_factors(expr))
        return reduce(self.multiply_sums, [self.collect_terms(expr.base)] * int(expr.exp))

    def is_expandable(self, exponent: int) -> bool:
        return 0 < exponent <= MAX_EXPANDED_POWER

    def collect_factors(self, product: sp.Expr) -> Iterable[Sequence[TermT]]:
        """Return the terms of each factor of `product`, in the order of multiplication."""
        return map(self.collect_terms, product.args)

    def multiply_sums(self, left: Sequence[TermT], right: Sequence[TermT]) -> Sequence[TermT]:
        return self.merge_terms(self.multiply_terms(a, b) for a in left for b in right)


def collect_coefficients(
    expr: sp.Expr,
    is_variable: Predicate,
    split_factor: Callable[[sp.Expr], BasisTerm] | None = None,
    max_power: float = MAX_EXPANDED_POWER,
    is_atomic: Predicate | None = None,
) -> dict[sp.Expr, sp.Expr]:
    """Return `expr` as a map from basis functions to coefficients; the constant's key is 1.

    `is_variable` selects the subexpressions that are not constant. Of those, a power of a sum is
    expanded up to `max_power`, unless it `is_atomic`. `split_factor` returns the basis function
    and the coefficient of a variable factor that is not expanded.
    """
    collector = _BasisCollector(is_variable, split_factor, max_power, is_atomic)
    return dict(collector.collect_terms(expr))


def split_constant_factor(product: sp.Expr, is_variable: Predicate) -> BasisTerm:
    """Return the product of the variable factors of `product`, and that of the others."""
    variable, constant = sp.sift(
        sp.Mul.make_args(product), lambda factor: bool(is_variable(factor)), binary=True
    )
    return (sp.Mul(*variable), sp.Mul(*constant)) if constant else (product, sp.S.One)


def split_power(power: sp.Expr, is_variable: Predicate) -> BasisTerm:
    """Split (x/λ)^k into x^k and λ^(−k), and b^(μ − x) into b^(−x) and b^μ, for positive λ, b."""
    base, exponent = power.as_base_exp()
    if not is_variable(base) and base.is_positive:
        terms = collect_coefficients(exponent, is_variable, lambda e: split_power(e, is_variable))
        if sp.S.One in terms:
            constant = terms.pop(sp.S.One)
            return base ** sp.Add(*(c * basis for basis, c in terms.items())), base**constant
    elif base.is_Mul and not is_variable(exponent):
        variable, constant = split_constant_factor(base, is_variable)
        if constant.is_positive:
            return variable**exponent, sp.expand_power_base(constant**exponent)
    return power, sp.S.One


def list_polynomial_coefficients(polynomial: sp.Expr, variable: sp.Symbol) -> list[sp.Expr]:
    """Return the unexpanded coefficients of `polynomial` in increasing degree."""
    terms = collect_coefficients(polynomial, lambda e: e.has(variable), max_power=float("inf"))
    by_degree = {0 if basis == 1 else int(basis.as_base_exp()[1]): c for basis, c in terms.items()}
    return [by_degree.get(degree, sp.S.Zero) for degree in range(max(by_degree, default=0) + 1)]


class _BasisCollector(TermCollector[BasisTerm]):
    def __init__(
        self,
        is_variable: Predicate,
        split_factor: Callable[[sp.Expr], BasisTerm] | None,
        max_power: float,
        is_atomic: Predicate | None,
    ) -> None:
        self._is_variable, self._split_factor = is_variable, split_factor
        self._max_power, self._is_atomic = max_power, is_atomic

    def is_expandable(self, exponent: int) -> bool:
        return 0 < exponent <= self._max_power

    def should_expand(self, expr: sp.Expr) -> bool:
        if expr.is_Pow and (not expr.base.is_Add or (self._is_atomic and self._is_atomic(expr))):
            return False
        return self._is_variable(expr)

    def convert_leaf(self, expr: sp.Expr) -> Sequence[BasisTerm]:
        if not self._is_variable(expr):
            return [(sp.S.One, expr)]
        return [self._split_factor(expr) if self._split_factor else (expr, sp.S.One)]

    def collect_factors(self, product: sp.Expr) -> Iterable[Sequence[BasisTerm]]:
        # The constant factors come first in `args`. Multiplied last, they are not distributed.
        return map(self.collect_terms, reversed(product.args))

    def multiply_terms(self, left: BasisTerm, right: BasisTerm) -> BasisTerm:
        basis, constant = split_constant_factor(left[0] * right[0], self._is_variable)
        return basis, left[1] * right[1] * constant

    def merge_terms(self, terms: Iterable[BasisTerm]) -> Sequence[BasisTerm]:
        totals: dict[sp.Expr, sp.Expr] = {}
        for basis, coefficient in terms:
            totals[basis] = totals.get(basis, sp.S.Zero) + coefficient
        return [(basis, total) for basis, total in totals.items() if total != 0]

"""Decomposition of a summand into series, each a rational weight times a kernel."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.coefficients import TermCollector, list_polynomial_coefficients
from symstat.engine.step import Line
from symstat.records import record


@record
class WeightedSeries:
    """Σ weight · kernel over the index, where kernel = scale · ratio^index · core.

    The weight is a rational function of the index, and `kernel` is kept as it was written.
    """

    index: sp.Symbol
    low: sp.Expr
    high: sp.Expr
    assumptions: Assumptions
    weight: sp.Expr = sp.S.One
    kernel: sp.Expr = sp.S.One
    scale: sp.Expr = sp.S.One
    ratio: sp.Expr = sp.S.One
    core: sp.Expr = sp.S.One

    @property
    def term(self) -> sp.Expr:
        return self.weight * self.kernel

    def build_sum(self, term: sp.Expr | None = None) -> sp.Expr:
        """Return the series, or that of `term` over the same range, as an `sp.Sum`."""
        return sp.Sum(self.term if term is None else term, (self.index, self.low, self.high))

    def replace_limits(self, low: sp.Expr, high: sp.Expr) -> WeightedSeries:
        return replace(self, low=low, high=high)

    def multiply_terms(self, other: WeightedSeries) -> WeightedSeries:
        return replace(
            self,
            weight=self.weight * other.weight,
            kernel=self.kernel * other.kernel,
            scale=self.scale * other.scale,
            ratio=self.ratio * other.ratio,
            core=self.core * other.core,
        )


@record
class GeneratingSum:
    """A generating function: the sum of a term that contains a power of `variable`."""

    variable: sp.Symbol
    term: sp.Expr
    low: sp.Expr
    high: sp.Expr


@record
class SeriesSum:
    """The sum of a series, the lines that derive it, and its conditions beyond convergence.

    With a `generating` function, the lines are its derivatives at 1.
    """

    value: sp.Expr
    lines: tuple[Line, ...] = ()
    conditions: tuple[sp.Basic, ...] = ()
    generating: GeneratingSum | None = None


def match_linear(expr: sp.Expr, index: sp.Symbol) -> tuple[sp.Expr, sp.Expr] | None:
    """Return (coefficient, intercept) if `expr` is linear in `index`, or else None."""
    coefficient = expr.diff(index)
    if coefficient.has(index) or not expr.is_polynomial(index):
        return None
    return coefficient, expr.xreplace({index: sp.S.Zero})


def split_summand(
    term: sp.Expr, index: sp.Symbol, low: sp.Expr, high: sp.Expr, assumptions: Assumptions
) -> list[WeightedSeries]:
    """Return `term` as a sum of series, no two of which have proportional kernels."""
    return list(_SeriesCollector(WeightedSeries(index, low, high, assumptions)).collect_terms(term))


@record
class _SeriesCollector(TermCollector[WeightedSeries]):
    """Expands a summand in the index. `unit` is the series of 1 over the same range."""

    unit: WeightedSeries

    def should_expand(self, expr: sp.Expr) -> bool:
        return (not expr.is_Pow or expr.base.is_Add) and not self._is_weight(expr)

    def convert_leaf(self, expr: sp.Expr) -> Sequence[WeightedSeries]:
        is_weight = self._is_weight(expr)
        return [replace(self.unit, weight=expr) if is_weight else _convert_factor(expr, self.unit)]

    def collect_factors(self, product: sp.Expr) -> Iterable[Sequence[WeightedSeries]]:
        constant, varying = product.as_independent(self.unit.index, as_Add=False)
        yield [replace(self.unit, kernel=constant, scale=constant)]
        yield from map(self.collect_terms, sp.Mul.make_args(varying))

    def multiply_terms(self, left: WeightedSeries, right: WeightedSeries) -> WeightedSeries:
        return left.multiply_terms(right)

    def merge_terms(self, terms: Iterable[WeightedSeries]) -> Sequence[WeightedSeries]:
        merged: dict[tuple[sp.Expr, sp.Expr], WeightedSeries] = {}
        for term in terms:
            key = term.ratio, term.core
            if first := merged.get(key):
                ratio = 1 if first.scale == term.scale else term.scale / first.scale
                term = replace(first, weight=first.weight + term.weight * ratio)
            merged[key] = term
        return [term for term in merged.values() if term.weight != 0]

    def _is_weight(self, expr: sp.Expr) -> bool:
        return not expr.has(self.unit.index) or bool(expr.is_rational_function(self.unit.index))


def _convert_factor(factor: sp.Expr, unit: WeightedSeries) -> WeightedSeries:
    base, exponent = factor.as_base_exp()
    if base.has(unit.index):
        return replace(unit, kernel=factor, core=factor)
    coefficient, intercept, nonlinear = sp.S.Zero, sp.S.Zero, sp.S.Zero
    for addend in sp.Add.make_args(sp.expand_mul(exponent)):
        if affine := match_linear(addend, unit.index):
            coefficient, intercept = coefficient + affine[0], intercept + affine[1]
        else:
            nonlinear += addend
    return replace(
        unit, kernel=factor, scale=base**intercept, ratio=base**coefficient, core=base**nonlinear
    )


def decompose_weight(
    weight: sp.Expr, index: sp.Symbol
) -> tuple[list[sp.Expr], list[sp.Expr]] | None:
    """Write `weight` as a polynomial over Π(index + shift); return its coefficients and shifts."""
    if weight.is_polynomial(index):
        return _trim_zero_coefficients(list_polynomial_coefficients(weight, index)), []
    numerator, denominator = sp.fraction(sp.factor(weight))
    constant, varying = denominator.as_independent(index, as_Add=False)
    shifts = []
    for factor in sp.Mul.make_args(varying) if varying != 1 else ():
        base, power = factor.as_base_exp()
        affine = match_linear(base, index)
        if affine is None or not power.is_Integer:
            return None
        constant *= affine[0] ** power
        shifts += [affine[1] / affine[0]] * int(power)
    if not numerator.is_polynomial(index):
        return None
    return _trim_zero_coefficients(
        [c / constant for c in list_polynomial_coefficients(numerator, index)]
    ), shifts


def _trim_zero_coefficients(coefficients: list[sp.Expr]) -> list[sp.Expr]:
    while len(coefficients) > 1 and sp.cancel(coefficients[-1]) == 0:
        coefficients = coefficients[:-1]
    return coefficients


def build_polynomial(coefficients: list[sp.Expr], variable: sp.Expr) -> sp.Expr:
    return sp.Add(*(c * variable**power for power, c in enumerate(coefficients)))

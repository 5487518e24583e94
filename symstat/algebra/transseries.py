"""Truncated expansions in powers, logarithms and exponentials of a variable w that tends to +∞."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.deadline import check_deadline
from symstat.algebra.numeric_prefilter import is_possibly_zero
from symstat.records import record

# A scale is exp(Σ cⱼmⱼ), kept as the pairs (mⱼ, cⱼ). Each mⱼ tends to ∞: it is another scale, or
# the number k, which stands for the k-fold logarithm of w. So wᵖ is {(1, p)}.
GrowthScale: TypeAlias = frozenset[tuple["int | GrowthScale", sp.Expr]]
ONE: GrowthScale = frozenset()
W: GrowthScale = frozenset({(1, sp.S.One)})


class UndecidedSeriesError(Exception):
    """A sign or an order could not be determined, or the function is not supported."""


class SeriesTooShortError(UndecidedSeriesError):
    """All the computed terms cancelled: a longer expansion may succeed."""


@record
class Transseries:
    """Σ coefficient·scale, with a remainder that is O of the sum of `errors`."""

    terms: dict[GrowthScale, sp.Expr]
    errors: frozenset[GrowthScale] = frozenset()


def make_constant_series(value: sp.Expr) -> Transseries:
    return Transseries({} if value == 0 else {ONE: value})


@lru_cache(maxsize=4096)
def multiply_scales(a: GrowthScale, b: GrowthScale, power: sp.Expr = sp.S.One) -> GrowthScale:
    """Return the scale `a`·`b`^`power`."""
    exponents = dict(a)
    for monomial, c in b:
        total = exponents.get(monomial, 0) + power * c
        exponents[monomial] = total if total.is_Atom else sp.expand(total)
    return frozenset((m, c) for m, c in exponents.items() if c != 0)


def convert_to_scale(monomial: int | GrowthScale) -> GrowthScale:
    return frozenset({(monomial + 1, sp.S.One)}) if isinstance(monomial, int) else monomial


def _convert_to_monomial(scale: GrowthScale) -> int | GrowthScale:
    match tuple(scale):
        case ((int(depth), sp.S.One),) if depth > 1:
            return depth - 1
    return scale


class SeriesArithmetic:
    """Series operations, with signs from `assumptions` and `length` terms of each function."""

    def __init__(self, assumptions: Assumptions, length: int) -> None:
        self.assumptions, self.length = assumptions, length
        self._growth_cache: dict[GrowthScale, int | None] = {ONE: 0}

    def classify_growth(self, scale: GrowthScale) -> int | None:
        """Return 1 if `scale` tends to ∞, −1 if it tends to 0, 0 if it is 1, and None if
        unknown.
        """
        if scale not in self._growth_cache:
            signs = {
                self.assumptions.find_sign(c) for m, c in scale if not self._is_dominated(m, scale)
            }
            self._growth_cache[scale] = signs.pop() if signs in ({1}, {-1}) else None
        return self._growth_cache[scale]

    def _is_dominated(self, monomial: int | GrowthScale, scale: GrowthScale) -> bool:
        return any(self.is_dominant(other, monomial) for other, _ in scale if other != monomial)

    def is_dominant(self, a: int | GrowthScale, b: int | GrowthScale) -> bool:
        """Return whether `a`/`b` is proved to tend to ∞."""
        if isinstance(a, int) and isinstance(b, int):
            return a < b
        return (
            self.classify_growth(
                multiply_scales(convert_to_scale(a), convert_to_scale(b), sp.S.NegativeOne)
            )
            == 1
        )

    def build_series(
        self, terms: Iterable[tuple[GrowthScale, sp.Expr]], errors: Iterable[GrowthScale]
    ) -> Transseries:
        check_deadline()
        bounds = set(errors)
        bounds = {e for e in bounds if not any(self.is_dominant(other, e) for other in bounds)}
        totals: dict[GrowthScale, sp.Expr] = {}
        for scale, c in terms:
            if not any(e == scale or self.is_dominant(e, scale) for e in bounds):
                totals[scale] = _add_coefficients(totals[scale], c) if scale in totals else c
        return Transseries({s: c for s, c in totals.items() if c != 0}, frozenset(bounds))

    def add(self, *summands: Transseries) -> Transseries:
        terms = (term for s in summands for term in s.terms.items())
        return self.build_series(terms, (error for s in summands for error in s.errors))

    def multiply(self, a: Transseries, b: Transseries) -> Transseries:
        terms = (
            (multiply_scales(s, t), c * d) for s, c in a.terms.items() for t, d in b.terms.items()
        )
        errors = [multiply_scales(e, s) for e in a.errors for s in (*b.terms, *b.errors)]
        return self.build_series(
            terms, [*errors, *(multiply_scales(e, s) for e in b.errors for s in a.terms)]
        )

    def find_leading_term(self, a: Transseries) -> tuple[GrowthScale, sp.Expr]:
        """Return the dominant term of `a`, with a coefficient that is proved nonzero."""
        for scale, c in a.terms.items():
            if all(
                self.is_dominant(scale, other) for other in (*a.terms, *a.errors) if other != scale
            ):
                if not self.assumptions.is_nonzero(c):
                    raise UndecidedSeriesError
                return scale, c
        raise UndecidedSeriesError if a.terms else SeriesTooShortError

    def determine_sign(self, a: Transseries) -> int:
        """Return the sign of `a` for all sufficiently large w."""
        if not a.terms and not a.errors:
            return 0
        if any(not any(self.is_dominant(s, error) for s in a.terms) for error in a.errors):
            raise SeriesTooShortError
        dominant_coefficients = (
            c for s, c in a.terms.items() if not any(self.is_dominant(t, s) for t in a.terms)
        )
        signs = {self.assumptions.find_sign(c) for c in dominant_coefficients}
        if signs not in ({1}, {-1}):
            raise UndecidedSeriesError
        return 1 if signs == {1} else -1

    def split_by_growth(
        self, a: Transseries
    ) -> tuple[dict[GrowthScale, sp.Expr], sp.Expr, Transseries]:
        """Return the divergent terms of `a`, its constant, and the remainder, which tends to 0."""
        if any(self.classify_growth(scale) is None for scale in a.terms):
            raise UndecidedSeriesError
        if any(self.classify_growth(error) != -1 for error in a.errors):
            raise SeriesTooShortError
        divergent = {s: c for s, c in a.terms.items() if self.classify_growth(s) == 1}
        vanishing = {s: c for s, c in a.terms.items() if self.classify_growth(s) == -1}
        return divergent, a.terms.get(ONE, sp.S.Zero), Transseries(vanishing, a.errors)

    def evaluate_limit(self, a: Transseries) -> sp.Expr:
        divergent = {s: c for s, c in a.terms.items() if self.classify_growth(s) == 1}
        if divergent:
            return self.determine_sign(a) * sp.oo
        return self.split_by_growth(a)[1]

    def compose(self, coefficients: Sequence[sp.Expr], vanishing: Transseries) -> Transseries:
        """Evaluate the power series with these first `coefficients` at a series that tends to 0."""
        sizes = (*vanishing.terms, *vanishing.errors)
        remainder = Transseries(
            {}, frozenset(multiply_scales(ONE, s, sp.Integer(len(coefficients))) for s in sizes)
        )
        total, power = remainder, make_constant_series(sp.S.One)
        for c in coefficients:
            total = self.add(total, self.multiply(make_constant_series(c), power))
            power = self.add(self.multiply(power, vanishing), remainder)
        return total

    def _factor_leading_term(self, a: Transseries) -> tuple[GrowthScale, sp.Expr, Transseries]:
        """Return (scale, c, ε) with `a` = c·scale·(1 + ε), where ε tends to 0."""
        scale, c = self.find_leading_term(a)
        tail = Transseries({s: d for s, d in a.terms.items() if s != scale}, a.errors)
        return (
            scale,
            c,
            self.multiply(
                tail, Transseries({multiply_scales(ONE, scale, sp.S.NegativeOne): 1 / c})
            ),
        )

    def compute_power(self, a: Transseries, exponent: sp.Expr) -> Transseries:
        if exponent.is_Integer and 0 < exponent <= 4:
            return a if exponent == 1 else self.multiply(a, self.compute_power(a, exponent - 1))
        scale, c, vanishing = self._factor_leading_term(a)
        if not exponent.is_integer and not self.assumptions.is_positive(c):
            raise UndecidedSeriesError
        binomials = [sp.ff(exponent, k) / sp.factorial(k) for k in range(self.length)]
        prefactor = Transseries({multiply_scales(ONE, scale, exponent): c**exponent})
        return self.multiply(
            prefactor, self.compose([sp.expand_func(b) for b in binomials], vanishing)
        )

    def compute_exp(self, a: Transseries) -> Transseries:
        divergent, c, vanishing = self.split_by_growth(a)
        scale = multiply_scales(
            ONE, frozenset((_convert_to_monomial(s), d) for s, d in divergent.items())
        )
        tail = self.compose([1 / sp.factorial(k) for k in range(self.length)], vanishing)
        return self.multiply(Transseries({scale: sp.exp(c)}), tail)

    def compute_log(self, a: Transseries) -> Transseries:
        scale, c, vanishing = self._factor_leading_term(a)
        if not self.assumptions.is_positive(c):
            raise UndecidedSeriesError
        coefficients = (sp.Rational((-1) ** (k + 1), k) for k in range(1, self.length))
        tail = self.compose([sp.expand_log(sp.log(c)), *coefficients], vanishing)
        return self.add(Transseries({convert_to_scale(m): d for m, d in scale}), tail)


def _add_coefficients(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    """Return `a` + `b`, which is 0 if they cancel as rational functions."""
    total = a + b
    if not total.is_Add or not is_possibly_zero(total):
        return total
    return total if sp.expand(total.as_numer_denom()[0]) != 0 else sp.S.Zero

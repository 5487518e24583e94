"""The order of growth at an endpoint, and the integral test on it, by transseries."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.limits import evaluate_on_series as read_expansion
from symstat.algebra.transseries import (
    GrowthScale,
    SeriesArithmetic,
    Transseries,
    W,
    convert_to_scale,
    multiply_scales,
)
from symstat.records import record

T = TypeVar("T")


@record
class Endpoint:
    """An endpoint of the range of `variable`: the upper one if `upper`."""

    variable: sp.Symbol
    point: sp.Expr
    upper: bool

    def evaluate_on_series(
        self,
        extract: Callable[[SeriesArithmetic, Transseries], T],
        expr: sp.Expr,
        assumptions: Assumptions,
    ) -> T | None:
        return read_expansion(
            extract, expr, self.variable, self.point, "-" if self.upper else "+", assumptions
        )

    def convert_scale(self, scale: GrowthScale) -> sp.Expr:
        """Return `scale` as a function of the variable."""
        distance = self.variable if self.point.is_infinite else self.point - self.variable
        distance = distance if self.upper else -distance
        factors = []
        for monomial, exponent in scale:
            if monomial == 1:
                factors.append(distance ** (exponent if self.point.is_infinite else -exponent))
            elif isinstance(monomial, int):
                inner = self.convert_scale(frozenset({(monomial - 1, sp.S.One)}))
                factors.append(sp.log(inner) ** exponent)
            else:
                factors.append(sp.exp(exponent * self.convert_scale(monomial)))
        return sp.Mul(*factors)


@lru_cache(maxsize=2048)
def find_leading_scale(
    base: sp.Expr, endpoint: Endpoint, assumptions: Assumptions
) -> GrowthScale | None:
    """Return the scale of which `base` is asymptotically a nonzero multiple at `endpoint`."""
    return endpoint.evaluate_on_series(
        lambda arithmetic, series: arithmetic.find_leading_term(series)[0], base, assumptions
    )


@lru_cache(maxsize=2048)
def find_integrability_conditions(
    scale: GrowthScale, endpoint: Endpoint, assumptions: Assumptions
) -> tuple[sp.Basic, ...] | bool | None:
    """Return conditions for `scale` to be integrable, False if it never is, None if undecided.

    The borderline at infinity is 1/w, then 1/(w log w), and so on.
    """
    arithmetic = SeriesArithmetic(assumptions, 1)
    scale = multiply_scales(scale, W, sp.Integer(1 if endpoint.point.is_infinite else -1))
    for depth in (1, 2, 3):
        competing_terms = [
            (m, c) for m, c in scale if m == depth or not arithmetic.is_dominant(depth, m)
        ]
        dominant_coefficients = [
            c
            for m, c in competing_terms
            if not any(arithmetic.is_dominant(k, m) for k, _ in competing_terms)
        ]
        if not dominant_coefficients:
            scale = multiply_scales(scale, convert_to_scale(depth))
            continue
        if all(assumptions.is_positive(c) for c in dominant_coefficients):
            return False
        if not any(assumptions.is_nonnegative(c) for c in dominant_coefficients):
            return tuple(
                sp.Lt(c, 0, evaluate=False)
                for c in sp.ordered(dominant_coefficients)
                if not assumptions.is_negative(c)
            )
        if not all(assumptions.is_nonnegative(c) for c in dominant_coefficients):
            return None
        # A dominant coefficient may be 0, so the scale without it must also diverge.
        remaining_scale = frozenset((m, c) for m, c in scale if c not in dominant_coefficients)
        return False if arithmetic.classify_growth(remaining_scale) in (0, 1) else None
    return None

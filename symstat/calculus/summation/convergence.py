"""Whether an infinite series converges, from the order of growth of its terms."""

from __future__ import annotations

from functools import lru_cache

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.normal_form import rewrite_as_gammas
from symstat.algebra.simplify.logarithms import cancel_logarithms
from symstat.algebra.transseries import GrowthScale, W
from symstat.calculus.convergence import Endpoint, find_integrability_conditions, find_leading_scale
from symstat.calculus.summation.monomials import WeightedSeries
from symstat.records import record

_K_LOG_K: GrowthScale = frozenset({(1, sp.S.One), (2, sp.S.One)})
_INFINITY = Endpoint(sp.Dummy("k"), sp.oo, True)


@record
class GrowthOrder:
    """Terms of size k^(factorial·k) · ratio^k · k^power · (log k)^logs, up to a constant."""

    factorial: sp.Expr = sp.S.Zero
    ratio: sp.Expr = sp.S.One
    power: sp.Expr = sp.S.Zero
    logs: sp.Expr = sp.S.Zero

    def __mul__(self, other: GrowthOrder) -> GrowthOrder:
        return GrowthOrder(
            self.factorial + other.factorial,
            self.ratio * other.ratio,
            self.power + other.power,
            self.logs + other.logs,
        )

    def __pow__(self, exponent: sp.Expr) -> GrowthOrder:
        factorial, power, logs = (exponent * e for e in (self.factorial, self.power, self.logs))
        return GrowthOrder(factorial, self.ratio**exponent, power, logs)

    def build_expression(self, k: sp.Symbol) -> sp.Expr:
        return k ** (self.factorial * k + self.power) * self.ratio**k * sp.log(k) ** self.logs

    def is_dominant(self, other: GrowthOrder, assumptions: Assumptions) -> bool:
        """Return whether terms of this order are proved to grow faster than those of `other`."""
        differences = (
            self.factorial - other.factorial,
            abs(self.ratio) - abs(other.ratio),
            self.power - other.power,
            self.logs - other.logs,
        )
        return (
            next(
                (
                    sign
                    for difference in differences
                    if (sign := assumptions.find_sign(difference)) != 0
                ),
                0,
            )
            == 1
        )


def find_growth_order(series: WeightedSeries) -> GrowthOrder | None:
    """Return the order of the terms of `series` as the index grows, if known for each factor."""
    term = series.weight * rewrite_as_gammas(series.core, deep=True)
    return find_term_order(term, series.index, series.assumptions, series.ratio)


def find_term_order(
    term: sp.Expr, k: sp.Symbol, assumptions: Assumptions, ratio: sp.Expr = sp.S.One
) -> GrowthOrder | None:
    """Return the order of `term` · `ratio`^k as `k` grows, if known for each factor."""
    total = GrowthOrder(ratio=ratio)
    for factor in sp.Mul.make_args(term):
        if (order := _find_factor_order(factor, k, assumptions)) is None:
            return None
        total *= order
    ratio = sp.powsimp(total.ratio)
    return GrowthOrder(sp.expand(total.factorial), ratio, sp.expand(total.power), total.logs)


def find_convergence_conditions(
    order: GrowthOrder, assumptions: Assumptions
) -> list[sp.Basic] | None:
    """Return the conditions for terms of `order` to have a finite sum: `false` if there are none.

    A ratio that may equal 1 is required to be below 1, unless the sum is also finite there.
    """
    if order.factorial != 0:
        sign = assumptions.find_sign(order.factorial)
        return None if not sign else [] if sign < 0 else [sp.false]
    ratio = -order.ratio if assumptions.is_negative(order.ratio) else order.ratio
    modulus = ratio if assumptions.is_nonnegative(ratio) else abs(ratio)
    margin_sign = assumptions.find_sign(1 - modulus)
    if margin_sign == 0:
        if ratio != order.ratio:
            # An alternating series converges if its terms decrease to 0.
            holds = assumptions.decide(order.power < 0)
            return [order.power < 0] if holds is None else [] if holds else [sp.false]
        scale = frozenset((m, c) for m, c in ((1, order.power), (2, order.logs)) if c != 0)
        conditions = find_integrability_conditions(scale, _INFINITY, assumptions)
        if isinstance(conditions, tuple):
            return list(conditions)
        return None if conditions is None else [sp.false]
    if margin_sign is None:
        return [modulus <= 1 if assumptions.is_negative(order.power + 1) else modulus < 1]
    return [] if margin_sign > 0 else [sp.false]


@lru_cache(maxsize=1024)
def _find_factor_order(
    factor: sp.Expr, k: sp.Symbol, assumptions: Assumptions
) -> GrowthOrder | None:
    """Read the order of `factor` from the leading scale of its transseries."""
    base, exponent = factor.as_base_exp()
    if not factor.has(k):
        return GrowthOrder()
    if factor.is_rational_function(k):
        # The leading coefficients are not required to be provably nonzero.
        numerator, denominator = sp.fraction(sp.cancel(factor))
        return (
            GrowthOrder(power=sp.degree(numerator, k) - sp.degree(denominator, k))
            if numerator != 0
            else None
        )
    if exponent != 1 and not exponent.has(k):
        order = _find_factor_order(base, k, assumptions)
        return None if order is None else order**exponent
    if isinstance(factor, sp.gamma) and factor.args[0].diff(k) == -1:
        # By the reflection formula, Γ(z)Γ(1 − z) has constant size and alternates in sign.
        order = _find_factor_order(sp.gamma(1 - factor.args[0]), k, assumptions)
        return (
            None if order is None else GrowthOrder(ratio=sp.S.NegativeOne) * order**sp.S.NegativeOne
        )
    scale = find_leading_scale(factor, Endpoint(k, sp.oo, True), assumptions)
    if scale is None:
        return None
    exponents = dict(scale)
    factorial, rate, power, logs = (exponents.pop(m, sp.S.Zero) for m in (_K_LOG_K, W, 1, 2))
    ratio = cancel_logarithms(sp.exp(rate), assumptions)
    return None if exponents else GrowthOrder(factorial, ratio, power, logs)


def find_dominant_order(orders: list[GrowthOrder], assumptions: Assumptions) -> GrowthOrder | None:
    """Return the one of `orders` that dominates all the others, or None."""
    for index, order in enumerate(orders):
        if all(
            order.is_dominant(other, assumptions) for other in orders[:index] + orders[index + 1 :]
        ):
            return order
    return None

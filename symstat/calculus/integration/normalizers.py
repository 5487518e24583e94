"""Derivatives of products of gamma functions, which are the log moments of the classical kernels.

A power of log u in an integrand is a derivative in the exponent of u. Where one term of a
convergent sum diverges, its normalizer has a pole. The poles of the terms cancel, so each
contributes the matching coefficient of its Laurent series.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import comb, factorial

import sympy as sp

from symstat.records import record


@record
class GammaFactor:
    """Γ(argument + aε + bδ) to the power ±1, where (a, b) is the direction."""

    argument: sp.Expr
    direction: tuple[int, int]
    power: int = 1

    @property
    def is_at_pole(self) -> bool:
        return bool(self.argument.is_Integer and self.argument <= 0)

    @property
    def leading_coefficient(self) -> sp.Expr:
        if self.is_at_pole:
            return ((-1) ** self.argument / sp.factorial(-self.argument)) ** self.power
        return sp.gamma(self.argument) ** self.power

    def compute_cumulant(self, j: int, k: int) -> sp.Expr:
        """Return the derivative of the logarithm, `j` times in ε and `k` in δ, without any pole."""
        (a, b), order = self.direction, j + k
        if a**j * b**k == 0:
            return sp.S.Zero
        if self.is_at_pole:
            harmonic_number = sum(
                sp.Rational(1, i**order) for i in range(1, 1 - int(self.argument))
            )
            value = sp.polygamma(order - 1, 1) + factorial(order - 1) * harmonic_number
        else:
            value = sp.polygamma(order - 1, self.argument)
        return self.power * a**j * b**k * value


def differentiate_gamma_product(
    factors: Sequence[GammaFactor], j: int, k: int = 0, rate: sp.Expr = sp.S.Zero
) -> sp.Expr:
    """Return the derivative at 0, `j` times in ε and `k` in δ, of exp(`rate`·ε) times `factors`.

    A factor at a pole must depend on ε alone or δ alone, unless it is in the denominator.
    """

    @cache
    def sum_cumulants(a: int, b: int) -> sp.Expr:
        return sp.Add(*(f.compute_cumulant(a, b) for f in factors), rate if (a, b) == (1, 0) else 0)

    @cache
    def compute_moment(a: int, b: int) -> sp.Expr:
        if a == b == 0:
            return sp.S.One
        da, db = (1, 0) if a else (0, 1)
        return sp.Add(
            *(
                comb(a - da, i)
                * comb(b - db, m)
                * sum_cumulants(a - i, b - m)
                * compute_moment(i, m)
                for i in range(a - da + 1)
                for m in range(b - db + 1)
            )
        )

    weighted_orders = [(factorial(j) * factorial(k), j, k)]
    for factor in factors:
        if factor.is_at_pole:
            p, q = factor.direction
            shifts = [(p, -factor.power, 0), (q, 0, -factor.power)]
            weighted_orders = [
                (c * w, a - s, b - t) for c, a, b in weighted_orders for w, s, t in shifts if w
            ]
    series = sp.Add(
        *(
            sp.Rational(c, factorial(a) * factorial(b)) * compute_moment(a, b)
            for c, a, b in weighted_orders
            if a >= 0 and b >= 0
        )
    )
    return sp.Mul(*(factor.leading_coefficient for factor in factors)) * series


def compute_gamma_integral(p: sp.Expr, j: int, log_rate: sp.Expr = sp.S.Zero) -> sp.Expr:
    """Return the integral of u^(p−1) exp(−u) (log u − log_rate)^j over u > 0."""
    return differentiate_gamma_product([GammaFactor(p, (1, 0))], j, rate=-log_rate)


def compute_beta_integral(p: sp.Expr, q: sp.Expr, j: int, k: int) -> sp.Expr:
    """Return the integral of u^(p−1) (1−u)^(q−1) log^j(u) log^k(1−u) over 0 < u < 1."""
    factors = [GammaFactor(p, (1, 0)), GammaFactor(q, (0, 1)), GammaFactor(p + q, (1, 1), -1)]
    return differentiate_gamma_product(factors, j, k)


def compute_beta_prime_integral(p: sp.Expr, q: sp.Expr, j: int, k: int) -> sp.Expr:
    """Return the integral of u^(p−1) (1+u)^(−p−q) log^j(u) log^k(1+u) over u > 0."""
    factors = [GammaFactor(p, (1, 0)), GammaFactor(q, (-1, -1)), GammaFactor(p + q, (0, -1), -1)]
    if not any(factor.is_at_pole for factor in factors):
        return differentiate_gamma_product(factors, j, k)
    # With v = u/(1+u), log u = log v − log(1−v) and log(1+u) = −log(1−v).
    return sp.Add(
        *(
            comb(j, i) * (-1) ** (j - i + k) * compute_beta_integral(p, q, i, j - i + k)
            for i in range(j + 1)
        )
    )

"""The definite integral of one monomial, by a kernel, an antiderivative or a special function."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.deadline import ComputationAbortedError
from symstat.algebra.functions import Phi
from symstat.calculus.convergence import Endpoint
from symstat.calculus.integration.antiderivatives import find_antiderivative
from symstat.calculus.integration.convergence import compute_finite_part, list_endpoints
from symstat.calculus.integration.inversion import OpenInterval
from symstat.calculus.integration.kernels import KERNELS, MonomialIntegrand, integrate_odd_kernel
from symstat.calculus.integration.monomials import (
    Monomial,
    MonomialSum,
    apply_linearly,
    is_small_natural,
)
from symstat.calculus.integration.normalizers import compute_beta_integral
from symstat.calculus.integration.rewriting import (
    apply_partial_fractions,
    apply_steins_lemma,
    expand_integer_powers,
    extract_log_sign,
    factor_sine_squared,
)
from symstat.calculus.integration.special_kernels import SPECIAL_KERNELS

_BESSEL_LIKE = (sp.besseli, sp.besselk, sp.hyper)


@lru_cache(maxsize=2048)
def integrate_monomial(
    powers: Monomial, interval: OpenInterval, assumptions: Assumptions, allow_special: bool
) -> sp.Expr | None:
    """Return the integral of `powers`, continued analytically where it diverges, or None.

    Hypergeometric and incomplete beta functions are used only if `allow_special`.
    """
    if has_unsupported_factor(powers, interval.variable):
        return None
    term = MonomialIntegrand(powers, interval.variable, interval.extend_assumptions(assumptions))
    attempts = _iter_integral_attempts(term, interval, assumptions, allow_special)
    finite_values = (v for v in attempts if v is not None and not v.has(sp.nan, sp.zoo, sp.oo))
    try:
        return next(finite_values, None)
    except ComputationAbortedError:
        return None


def has_unsupported_factor(powers: Monomial, u: sp.Symbol) -> bool:
    """Return whether a factor of `powers` is outside the table under every substitution."""
    return any(_is_unsupported_factor(base, exponent, u) for base, exponent in powers)


@lru_cache(maxsize=2048)
def _is_unsupported_factor(base: sp.Expr, exponent: sp.Expr, u: sp.Symbol) -> bool:
    """Detect an unevaluated derivative, or a divisor that is a special function or a sum with
    one.
    """
    if any(
        unevaluated_derivative.has(u)
        for unevaluated_derivative in base.atoms(sp.Derivative, sp.Subs)
    ):
        return True
    if not exponent.is_negative:
        return False
    inner = base.atoms(Phi, sp.erf, sp.erfc, *_BESSEL_LIKE) if base.is_Add else {base}
    return any(f.has(u) for f in inner if base.is_Add or isinstance(f, _BESSEL_LIKE))


def _iter_integral_attempts(
    term: MonomialIntegrand, interval: OpenInterval, assumptions: Assumptions, allow_special: bool
) -> Iterator[sp.Expr | None]:
    def integrate_terms(terms: MonomialSum | None) -> sp.Expr | None:
        return apply_linearly(
            terms, lambda powers: integrate_monomial(powers, interval, assumptions, allow_special)
        )

    if interval.low == -interval.high:
        yield integrate_odd_kernel(term)
    yield from (kernel(term) for kernel in KERNELS.get(interval.endpoints, ()))
    yield from (
        integrate_terms(rewrite(term))
        for rewrite in (extract_log_sign, factor_sine_squared, expand_integer_powers)
    )
    if interval.endpoints == (-sp.oo, sp.oo):
        yield integrate_terms(apply_steins_lemma(term))
    yield _evaluate_antiderivative(term, interval, assumptions, allow_special)
    if allow_special:
        yield from (kernel(term) for kernel in SPECIAL_KERNELS.get(interval.endpoints, ()))
        yield _integrate_incomplete_beta(term, interval)
        yield _integrate_incomplete_student(term, interval)
        if any(isinstance(base, sp.exp) for base, _ in term.powers):
            yield integrate_terms(apply_partial_fractions(term))


def _evaluate_antiderivative(
    term: MonomialIntegrand, interval: OpenInterval, assumptions: Assumptions, allow_special: bool
) -> sp.Expr | None:
    primitive = find_antiderivative(term)
    if primitive is None or (primitive.has(sp.polylog) and not allow_special):
        return None
    if interval.high == sp.oo:
        # The two differ by a constant, and a tail integral is shorter in the upper one.
        start = {term.u: interval.low}
        tails = [g for g in primitive.atoms(sp.lowergamma) if g.args[1].xreplace(start) != 0]
        primitive = primitive.xreplace({g: -sp.uppergamma(*g.args) for g in tails})
    low, high = (
        _evaluate_at_endpoint(primitive, endpoint, assumptions)
        for endpoint in list_endpoints(interval)
    )
    return None if low is None or high is None else high - low


def _evaluate_at_endpoint(
    expr: sp.Expr, endpoint: Endpoint, assumptions: Assumptions
) -> sp.Expr | None:
    if endpoint.point == sp.oo:
        expr = expr.replace(sp.expint, lambda _, z: sp.uppergamma(0, z, evaluate=False))
    if endpoint.point.is_infinite and expr.has(sp.sin, sp.cos):
        # A sinusoid is bounded at any frequency.
        sinusoids = [
            sinusoid for sinusoid in expr.atoms(sp.sin, sp.cos) if sinusoid.has(endpoint.variable)
        ]
        expr = expr.xreplace({sinusoid: sinusoid.func(endpoint.variable) for sinusoid in sinusoids})
    if endpoint.point == 0 and expr.has(sp.polylog):
        # Each Li(cu) is of the order of u, which is all that the limit needs.
        expr = expr.replace(sp.polylog, lambda _, z: z)
    if not endpoint.point.is_infinite:
        value = expr.xreplace({endpoint.variable: endpoint.point})
        has_zero_base = any(power.base == 0 for power in value.atoms(sp.Pow))
        if not has_zero_base and not value.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
            return value
    return compute_finite_part(expr, endpoint, assumptions)


def _integrate_incomplete_beta(term: MonomialIntegrand, interval: OpenInterval) -> sp.Expr | None:
    """Return ∫ u^(p−1) (1−u)^(q−1) du over `interval`; v = u/(1+u) turns 1 + u into 1 − v."""
    u = term.u
    if exponents := term.match_exponents(u, 1 - u):
        p, q, endpoints = exponents[0] + 1, exponents[1] + 1, list(interval.endpoints)
    elif exponents := term.match_exponents(u, 1 + u):
        p, q = exponents[0] + 1, -exponents[0] - exponents[1] - 1
        endpoints = [
            1 if endpoint == sp.oo else endpoint / (1 + endpoint) for endpoint in interval.endpoints
        ]
    else:
        return None
    if not (
        term.assumptions.is_positive(u)
        and term.assumptions.is_positive(p)
        and term.assumptions.is_positive(q)
    ):
        return None
    return sp.betainc(p, q, *endpoints)


def _integrate_incomplete_student(
    term: MonomialIntegrand, interval: OpenInterval
) -> sp.Expr | None:
    """∫ z^k (1+z²)^q dz from 0 to t is half an incomplete beta function at t²/(1+t²)."""
    z = term.u
    exponents = term.match_exponents(z, 1 + z**2)
    if not exponents or not is_small_natural(exponents[0] / 2):
        return None
    p = (exponents[0] + 1) / 2
    q = -exponents[1] - p
    if not term.assumptions.is_positive(q):
        return None
    low, high = (
        sp.sign(t)
        * (
            compute_beta_integral(p, q, 0, 0)
            if t.is_infinite
            else sp.betainc(p, q, 0, t**2 / (1 + t**2))
        )
        for t in interval.endpoints
    )
    return (high - low) / 2

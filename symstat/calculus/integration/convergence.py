"""Convergence of an integral, from the order of the complete integrand at each endpoint."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from itertools import product
from typing import TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import Phi
from symstat.algebra.simplify import compute_cost
from symstat.algebra.transseries import (
    ONE,
    GrowthScale,
    SeriesArithmetic,
    SeriesTooShortError,
    Transseries,
    UndecidedSeriesError,
    multiply_scales,
)
from symstat.calculus.convergence import Endpoint, find_integrability_conditions, find_leading_scale
from symstat.calculus.integration.inversion import OpenInterval
from symstat.calculus.integration.monomials import Monomial, MonomialSum, sum_monomials
from symstat.records import record

_MAX_EXPANDED_COST = 160
_BOUNDED_FUNCTIONS = (Phi, sp.erf, sp.erfc, sp.atan, sp.sin, sp.cos)


@record
class EndpointDivergence:
    """Near `endpoint` the integrand is asymptotically a nonzero multiple of `order`."""

    endpoint: Endpoint
    order: sp.Expr


@record
class ConvergenceRequirement:
    """Conditions for convergence at `endpoint`, from the integrand's `order` there, if known."""

    endpoint: Endpoint
    order: sp.Expr | None
    conditions: tuple[sp.Basic, ...]


ConvergenceOutcome: TypeAlias = tuple[ConvergenceRequirement, ...] | EndpointDivergence | None


def list_endpoints(interval: OpenInterval) -> tuple[Endpoint, Endpoint]:
    return Endpoint(interval.variable, interval.low, False), Endpoint(
        interval.variable, interval.high, True
    )


def analyze_convergence(
    integrand: MonomialSum, interval: OpenInterval, assumptions: Assumptions
) -> ConvergenceOutcome:
    """Return the requirements for convergence, a proof of divergence, or None if undecided."""
    bounded = {m: c for term, c in integrand.items() for m in _list_envelopes(term, assumptions)}
    if bounded.keys() != integrand.keys():
        sufficient = analyze_convergence(bounded, interval, assumptions)
        return None if isinstance(sufficient, EndpointDivergence) else sufficient
    outcomes = []
    for endpoint in list_endpoints(interval):
        unresolved_terms = {
            m: c for m, c in integrand.items() if not _is_integrable(m, endpoint, assumptions)
        }
        unresolved_sum = sum_monomials(unresolved_terms)
        tractable = compute_cost(unresolved_sum) <= _MAX_EXPANDED_COST
        outcomes.append(
            (_analyze_endpoint(unresolved_sum, endpoint, assumptions) if tractable else None)
            if unresolved_terms
            else ()
        )
    requirements: list[ConvergenceRequirement] = []
    for outcome in outcomes:
        if isinstance(outcome, EndpointDivergence):
            return outcome
        requirements += outcome or ()
    return None if None in outcomes else tuple(requirements)


def _list_envelopes(term: Monomial, assumptions: Assumptions) -> list[Monomial]:
    """Return monomials whose convergence implies that of `term`, whose order may be unavailable."""
    choices = (
        [(b, exponent) for b in _list_base_envelopes(base, exponent, assumptions)]
        for base, exponent in term
    )
    return list(product(*choices))


def _list_base_envelopes(
    base: sp.Expr, exponent: sp.Expr, assumptions: Assumptions
) -> list[sp.Expr]:
    """Return bases that bound `base` asymptotically.

    ₀F₁(; b; z) grows like exp(2√z), up to a power of z. Near 0, Kᵥ(z) is like zᵛ or z⁻ᵛ.
    """
    if isinstance(base, sp.hyper) and not base.ap and len(base.bq) == 1:
        return [sp.exp(2 * sp.sqrt(base.argument))]
    if isinstance(base, sp.besselk) and exponent == 1 and base.order.free_symbols:
        order, z = base.args
        if not assumptions.is_nonzero(order):
            return [(z / (1 + z)) ** v * sp.exp(-z) / sp.sqrt(1 + z) for v in (order, -order)]
    return [base]


def is_convergent(term: Monomial, interval: OpenInterval, assumptions: Assumptions) -> bool:
    """Return whether `term` is proved integrable on `interval` under `assumptions`."""
    bounds = _list_envelopes(term, assumptions)
    return all(
        _is_integrable(bound, endpoint, assumptions)
        for bound in bounds
        for endpoint in list_endpoints(interval)
    )


def collect_conditions(requirements: Iterable[ConvergenceRequirement]) -> tuple[sp.Basic, ...]:
    return tuple(dict.fromkeys(c for requirement in requirements for c in requirement.conditions))


def compute_finite_part(
    expr: sp.Expr, endpoint: Endpoint, assumptions: Assumptions
) -> sp.Expr | None:
    """Return the limit of `expr` without its divergent terms, which cancel in a convergent
    integral.
    """

    def extract_constant(arithmetic: SeriesArithmetic, series: Transseries) -> sp.Expr:
        if any(arithmetic.classify_growth(error) != -1 for error in series.errors):
            raise SeriesTooShortError
        return series.terms.get(ONE, sp.S.Zero)

    return (
        endpoint.evaluate_on_series(extract_constant, expr, assumptions)
        if compute_cost(expr) <= _MAX_EXPANDED_COST
        else None
    )


def _is_integrable(term: Monomial, endpoint: Endpoint, assumptions: Assumptions) -> bool:
    scale = ONE
    for base, exponent in term:
        if (
            isinstance(base, _BOUNDED_FUNCTIONS)
            and exponent.is_positive
            and find_leading_scale(base, endpoint, assumptions) is None
        ):
            continue
        base_scale = find_leading_scale(base, endpoint, assumptions)
        if base_scale is None:
            return False
        scale = multiply_scales(scale, base_scale, exponent)
    return find_integrability_conditions(scale, endpoint, assumptions) == ()


@lru_cache(maxsize=512)
def _analyze_endpoint(
    integrand: sp.Expr, endpoint: Endpoint, assumptions: Assumptions
) -> ConvergenceOutcome:
    def classify_series(arithmetic: SeriesArithmetic, series: Transseries) -> ConvergenceOutcome:
        dominant_scales = [
            scale
            for scale in series.terms
            if not any(arithmetic.is_dominant(other, scale) for other in series.terms)
        ]
        requirements = []
        for scale in sorted(
            dominant_scales, key=lambda scale: sp.default_sort_key(endpoint.convert_scale(scale))
        ):
            conditions = find_integrability_conditions(scale, endpoint, assumptions)
            if conditions is False and assumptions.is_nonzero(series.terms[scale]):
                if not all(
                    arithmetic.is_dominant(scale, e) or is_integrable_scale(e, assumptions)
                    for e in series.errors
                ):
                    raise SeriesTooShortError
                return EndpointDivergence(endpoint, endpoint.convert_scale(scale))
            if not isinstance(conditions, tuple):
                raise UndecidedSeriesError
            if conditions:
                requirements.append(
                    ConvergenceRequirement(endpoint, endpoint.convert_scale(scale), conditions)
                )
        if not all(
            is_integrable_scale(
                error, assumptions.add_conditions(*collect_conditions(requirements))
            )
            for error in series.errors
        ):
            raise SeriesTooShortError
        return tuple(requirements)

    def is_integrable_scale(scale: GrowthScale, local_assumptions: Assumptions) -> bool:
        return find_integrability_conditions(scale, endpoint, local_assumptions) == ()

    return endpoint.evaluate_on_series(classify_series, integrand, assumptions)

"""The global maximum on an interval, from the sign of the derivative."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.assumptions import Assumptions, Bounds
from symstat.algebra.equations import find_roots
from symstat.algebra.simplify import is_zero
from symstat.calculus.maximization.context import IntervalMaximum, MaximizationContext
from symstat.calculus.maximization.derivative_signs import (
    find_endpoint_signs,
    has_poles,
    is_transcendental,
    list_interior_conditions,
)
from symstat.calculus.maximization.polynomial_derivative import (
    find_sign_polynomial,
    maximize_by_polynomial,
)
from symstat.engine.step import make_equation, make_sentence


def maximize(
    objective: sp.Expr, variable: sp.Symbol, domain: Bounds, context: MaximizationContext
) -> IntervalMaximum | None:
    """Maximize a differentiable `objective` that is constant, monotone or unimodal on `domain`."""
    derivative = context.simplify(objective.diff(variable))
    return maximize_from_derivative(derivative, variable, domain, context)


def maximize_from_derivative(
    derivative: sp.Expr, variable: sp.Symbol, domain: Bounds, context: MaximizationContext
) -> IntervalMaximum | None:
    """Like `maximize`, given any expression with the sign of the objective's derivative."""
    if maximum := find_monotone_maximum(derivative, domain, context.assumptions):
        return maximum
    if is_zero(derivative, context.closure_assumptions):
        return IntervalMaximum("constant", domain.low)
    return find_unimodal_maximum(derivative, variable, domain, context)


def find_monotone_maximum(
    derivative: sp.Expr, domain: Bounds, assumptions: Assumptions
) -> IntervalMaximum | None:
    """Return the endpoint towards which the objective increases, if `derivative` has one sign."""
    if not (sign := assumptions.find_sign(derivative)):
        return None
    return (
        IntervalMaximum("increasing", domain.high)
        if sign > 0
        else IntervalMaximum("decreasing", domain.low)
    )


def find_unimodal_maximum(
    derivative: sp.Expr, variable: sp.Symbol, domain: Bounds, context: MaximizationContext
) -> IntervalMaximum | None:
    """Return the maximum if `derivative` changes sign once, from positive to negative.

    `variable` must occur in no sum over a sample.
    """
    polynomial = find_sign_polynomial(derivative, variable, context.assumptions)
    if polynomial:
        reachable = [
            _is_reachable(e, derivative, variable, context) for e in (domain.low, domain.high)
        ]
        if maximum := maximize_by_polynomial(*polynomial, variable, domain, context, reachable):
            return maximum
        if len(polynomial[1]) <= 3 and not context.assume_interior:
            return None
    return _maximize_at_only_root(derivative, variable, domain, context)


def _is_reachable(
    endpoint: sp.Expr, derivative: sp.Expr, variable: sp.Symbol, context: MaximizationContext
) -> bool:
    if endpoint.is_infinite or not context.assume_interior:
        return not endpoint.is_infinite
    denominator = sp.denom(sp.together(derivative)).xreplace({variable: endpoint})
    return not variable.is_integer and context.assumptions.is_nonzero(denominator)


def _maximize_at_only_root(
    derivative: sp.Expr, variable: sp.Symbol, domain: Bounds, context: MaximizationContext
) -> IntervalMaximum | None:
    assumptions = context.assumptions
    solutions = (
        None
        if is_transcendental(derivative, variable)
        else find_roots(derivative, variable, assumptions)
    )
    if solutions is None or len(solutions) != 1 or has_poles(derivative, variable, assumptions):
        return None
    conditions = []
    if context.assume_interior:
        conditions = list_interior_conditions(derivative, variable, domain, assumptions)
        if any(assumptions.decide(condition) is False for condition in conditions):
            return None
    elif find_endpoint_signs(derivative, variable, domain, assumptions) != (1, -1):
        return None
    root = context.simplify(solutions[0])
    reason = make_sentence(
        "is positive at the lower endpoint of the parameter space and negative at the upper "
        "endpoint, and it vanishes only at {}",
        make_equation(variable, root),
    )
    return IntervalMaximum("unimodal", root, root, reason, tuple(conditions))

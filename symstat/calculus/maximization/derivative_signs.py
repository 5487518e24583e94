"""The poles of a derivative, and its signs near the endpoints of an interval."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.assumptions import Assumptions, Bounds
from symstat.algebra.functions import Phi
from symstat.algebra.limits import LimitSide, find_leading_order, find_sign_near
from symstat.algebra.simplify import simplify
from symstat.engine.solver import DeclinedError


def is_transcendental(derivative: sp.Expr, theta: sp.Symbol) -> bool:
    """Return whether `theta` occurs in a special function, which rules out an elementary root."""
    special = derivative.atoms(Phi, sp.erf, sp.erfc, sp.polygamma, sp.besseli, sp.besselk, sp.hyper)
    return any(theta in function.free_symbols for function in special)


def list_endpoint_sides(interval: Bounds) -> tuple[tuple[sp.Expr, LimitSide], ...]:
    return (interval.low, "+"), (interval.high, "-")


def find_endpoint_signs(
    e: sp.Expr, theta: sp.Symbol, interval: Bounds, assumptions: Assumptions
) -> tuple[int | None, ...]:
    return tuple(
        find_sign_near(e, theta, endpoint, side, assumptions)
        for endpoint, side in list_endpoint_sides(interval)
    )


def has_poles(e: sp.Expr, theta: sp.Symbol, assumptions: Assumptions) -> bool:
    bases = (p.base for p in e.atoms(sp.Pow) if p.exp.is_negative and theta in p.free_symbols)
    return not all(map(assumptions.find_sign, bases))


def list_interior_conditions(
    derivative: sp.Expr, variable: sp.Symbol, domain: Bounds, assumptions: Assumptions
) -> list[sp.Basic]:
    """Return conditions for `derivative` > 0 near the lower endpoint, and < 0 near the upper."""
    return [
        sign * _compute_leading_coefficient(derivative, variable, endpoint, side, assumptions) > 0
        for (endpoint, side), sign in zip(list_endpoint_sides(domain), (1, -1), strict=True)
    ]


def _compute_leading_coefficient(
    derivative: sp.Expr,
    variable: sp.Symbol,
    endpoint: sp.Expr,
    side: LimitSide,
    assumptions: Assumptions,
) -> sp.Expr:
    """Return a constant, in general nonzero, with the sign of `derivative` near `endpoint`."""
    numerator, denominator = sp.fraction(sp.together(derivative))
    sign = assumptions.find_sign(denominator)
    if sign and not endpoint.is_infinite and numerator.is_polynomial(variable):
        return sign * simplify(numerator.xreplace({variable: endpoint}), assumptions)
    order = find_leading_order(derivative, variable, endpoint, side, assumptions)
    if order is None:
        raise DeclinedError("the sign of {} near {} was not found", derivative, endpoint)
    return order.coefficient

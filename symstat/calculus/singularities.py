"""Removable singularities of a formula: a case for each limit, or a condition that excludes it."""

from __future__ import annotations

from functools import lru_cache

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.derivative import compute_derivative
from symstat.algebra.equations import find_roots
from symstat.algebra.limits import compute_limit
from symstat.algebra.normal_form import (
    list_denominators,
)
from symstat.algebra.rational_functions import list_generators
from symstat.algebra.sample import Summary
from symstat.algebra.simplify import compute_cost, simplify_special_functions

_MAX_DENOMINATOR_COST = 12


def finalize_formula(value: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Simplify `value` for display, with its limit wherever the formula evaluates to 0/0."""
    unevaluated = sp.Add(*(t for t in sp.Add.make_args(value) if t.has(sp.Integral, sp.Sum)))
    if unevaluated != 0 and _compute_pole_limits(
        closed := simplify_special_functions(value - unevaluated, assumptions), assumptions
    ):
        return add_limit_cases(closed, assumptions) + simplify_special_functions(
            unevaluated, assumptions
        )
    return add_limit_cases(simplify_special_functions(value, assumptions), assumptions)


def add_limit_cases(value: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Add a case for each value of a constant at which a denominator is 0 and the limit exists."""
    cases = [
        (limit_value, pole_condition)
        for pole_condition, limit_value in _compute_pole_limits(value, assumptions)
        if limit_value is not None
    ]
    return sp.Piecewise(*cases, (value, True)) if cases else value


def list_singularity_conditions(value: sp.Expr, assumptions: Assumptions) -> tuple[sp.Basic, ...]:
    """Return conditions that exclude the points where `value` divides by 0 and has no case."""
    formulas = (
        value,
        *(remove_limit_cases(g) for g in list_generators(value) if isinstance(g, sp.Piecewise)),
    )
    integrands = (integral.function for integral in sp.ordered(value.atoms(sp.Integral)))
    integrand_poles = [
        (s, p)
        for f in integrands
        for s, p in _list_poles(f, assumptions)
        if {s, *p.free_symbols} <= value.free_symbols
    ]
    uncovered = dict.fromkeys(
        sp.Eq(*pole, evaluate=False) for pole in integrand_poles
    ) | dict.fromkeys(
        pole_condition
        for f in formulas
        for pole_condition, limit_value in _compute_pole_limits(f, assumptions)
        if limit_value is None
    )
    return tuple(sp.Ne(*pole_condition.args, evaluate=False) for pole_condition in uncovered)


def list_pole_conditions(value: sp.Expr, assumptions: Assumptions) -> tuple[sp.Basic, ...]:
    """Return conditions that exclude every point where `value` divides by 0."""
    return tuple(sp.Ne(*pole, evaluate=False) for pole in _list_poles(value, assumptions))


@lru_cache(maxsize=1024)
def _compute_pole_limits(
    value: sp.Expr, assumptions: Assumptions
) -> tuple[tuple[sp.Basic, sp.Expr | None], ...]:
    limits = []
    for symbol, point in _list_poles(value, assumptions):
        pole_assumptions = Assumptions().add_conditions(
            *(c.xreplace({symbol: point}) for c in assumptions.conditions)
        )
        if sp.false in pole_assumptions.conditions:
            continue
        limit_value = (
            None
            if value.has(sp.Integral, sp.Sum)
            else compute_limit(value, symbol, point, "+", pole_assumptions)
        )
        is_finite = limit_value is not None and not limit_value.has(sp.oo, -sp.oo)
        limits.append(
            (
                sp.Eq(symbol, point, evaluate=False),
                finalize_formula(limit_value, pole_assumptions) if is_finite else None,
            )
        )
    return tuple(limits)


def remove_limit_cases(value: sp.Expr) -> sp.Expr:
    """Return `value` without the cases that `add_limit_cases` adds."""

    def is_limit_piecewise(node: sp.Basic) -> bool:
        cases = node.args if isinstance(node, sp.Piecewise) else ()
        return bool(cases) and all(isinstance(condition, sp.Eq) for _, condition in cases[:-1])

    return value.replace(is_limit_piecewise, lambda node: node.args[-1][0])


def _list_poles(value: sp.Expr, assumptions: Assumptions) -> list[tuple[sp.Symbol, sp.Expr]]:
    poles: dict[tuple[sp.Symbol, sp.Expr], None] = {}
    for denominator in list_denominators(value):
        is_nonlinear = _is_shifted_function(denominator)
        if compute_cost(denominator) > _MAX_DENOMINATOR_COST or not (
            is_nonlinear or denominator.is_polynomial()
        ):
            continue
        if assumptions.is_nonzero(denominator):
            continue
        if is_nonlinear:
            (symbol,) = denominator.free_symbols
            poles |= {
                (symbol, point): None
                for point in find_roots(denominator, symbol, assumptions) or ()
            }
            continue
        for symbol in sp.ordered(denominator.free_symbols):
            coefficient = compute_derivative(denominator, symbol)
            if (
                denominator.is_polynomial(symbol)
                and not coefficient.has(symbol)
                and assumptions.is_nonzero(coefficient)
            ):
                point = -denominator.xreplace({symbol: 0}) / coefficient
                if not (symbol.is_integer and point.is_integer is False):
                    poles[symbol, point] = None
                break
    return list(poles)


def _is_shifted_function(e: sp.Expr) -> bool:
    """Return whether `e` has a form such as eᵏ − 1 or v² − 2: α − 1 after reparameterization."""
    shift, varying = e.as_coeff_Add()
    function = varying.as_coeff_Mul()[1]
    is_elementary = isinstance(function, sp.exp | sp.log | sp.Pow) and not function.has(Summary)
    is_univariate_real = len(e.free_symbols) == 1 and not any(s.is_integer for s in e.free_symbols)
    return is_elementary and is_univariate_real and (shift != 0 or isinstance(function, sp.log))

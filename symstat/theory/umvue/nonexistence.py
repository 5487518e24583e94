"""Proofs that a target has no unbiased estimator because it is not smooth enough."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Expectation
from symstat.algebra.equations import find_roots
from symstat.algebra.limits import find_leading_order
from symstat.engine.step import make_equation, make_sentence
from symstat.theory.regularity import PIECEWISE_FUNCTIONS
from symstat.theory.umvue.part import (
    CoordinateContext,
    InestimableError,
    StatisticPart,
    make_estimator_label,
)
from symstat.verification.umvue import check_singular, is_singular


def iter_singularity_candidates(expr: sp.Expr, c: sp.Symbol) -> Iterator[sp.Expr]:
    """Yield the real values of `c` at which `expr` may change branch, or have a pole or a branch
    point.
    """
    critical_expressions = [node.args[0] for node in expr.atoms(sp.Abs, sp.sign, sp.log)]
    critical_expressions += [
        node.args[0] - node.args[1]
        for node in expr.atoms(sp.Max, sp.Min, sp.core.relational.Relational)
    ]
    critical_expressions += [
        p.base for p in expr.atoms(sp.Pow) if not (p.exp.is_integer and p.exp.is_nonnegative)
    ]
    real_symbol = sp.Dummy(real=True)
    for expression in sp.ordered(dict.fromkeys(critical_expressions)):
        if c in expression.free_symbols:
            yield from (
                find_roots(expression.xreplace({c: real_symbol}), real_symbol, Assumptions()) or ()
            )


def is_interior_point(point: sp.Expr, c: sp.Symbol, assumptions: Assumptions) -> bool:
    """Return whether the coordinate `c` takes values on both sides of `point`."""
    others = assumptions.drop_conditions_on(c)
    conditions = [
        r for r in assumptions.make_strict().conditions if r.has(c) and not isinstance(r, sp.Ne)
    ]
    if c.is_positive and not others.is_positive(point):
        return False
    return all(others.decide(condition.subs(c, point)) for condition in conditions)


def require_analytic_target(
    part: StatisticPart, target: sp.Expr, context: CoordinateContext
) -> None:
    """Raise if `target` is singular inside the range: in an exponential family every mean is
    analytic.
    """
    c = part.coordinate
    for point in iter_singularity_candidates(target, c):
        if is_interior_point(point, c, context.assumptions) and is_singular(
            target, c, point, context.assumptions
        ):
            location = make_equation(
                context.format_in_parameters(c), context.format_in_parameters(point)
            )
            reason = make_sentence(
                "the mean of an estimator is smooth in the parameter, but the target is not at {}",
                location,
            )
            lines = (
                make_sentence(
                    "The distributions of {} form an exponential family, so {} is an analytic "
                    "function of the parameter. But {} is not analytic at {}, an interior point "
                    "of the parameter space.",
                    part.symbol,
                    Expectation(make_estimator_label(part.symbol)),
                    context.format_in_parameters(target),
                    location,
                ),
            )
            raise InestimableError(
                reason, lines, check_singular(target, c, point, context.assumptions)
            )


def is_singular_at_zero(target: sp.Expr, c: sp.Symbol, assumptions: Assumptions) -> bool:
    """Return whether `target`, or one of its first two derivatives, is not of nonnegative integer
    order at 0.
    """
    if target.has(*PIECEWISE_FUNCTIONS):
        return False
    free_assumptions = assumptions.drop_conditions_on(c)
    for _ in range(3):
        if order := find_leading_order(target, c, sp.S.Zero, "+", free_assumptions):
            fractional = order.power.is_integer is False or free_assumptions.is_negative(
                order.power
            )
            if order.exponential or order.log_power != 0 or fractional:
                return True
        if (target := target.diff(c)) == 0:
            break
    return False

"""The integral of g·f over one interval, as basic integrals against f in a new variable."""

from __future__ import annotations

from functools import lru_cache

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.deadline import check_deadline
from symstat.algebra.simplify import compute_cost
from symstat.calculus.integration.convergence import (
    collect_conditions,
)
from symstat.calculus.integration.inversion import OpenInterval
from symstat.calculus.integration.obstructions import is_intractable
from symstat.calculus.integration.partial_reduction import (
    MAX_SUMMANDS,
    build_unevaluated_part,
    reduce_partially,
    require_bounded_exponential,
)
from symstat.calculus.integration.parts import DensitySubstitution, DivergenceProof, IntegralPart
from symstat.calculus.integration.transformed_integrand import (
    compute_basic_integral,
    evaluate_part,
    examine_convergence,
    list_changes,
    transform_integrand,
)

# Above these costs g is slow to rewrite, and an intractable g is not rewritten at all.
_HIGH_COST, _VERY_HIGH_COST = 40, 150


@lru_cache(maxsize=1024)
def reduce_integral(
    g: sp.Expr,
    f: sp.Expr,
    interval: OpenInterval,
    assumptions: Assumptions,
    used_names: frozenset[str],
) -> tuple[IntegralPart, ...] | DivergenceProof:
    """Return parts that sum to the integral of `g`·`f`, or a proof that it diverges."""
    x = interval.variable
    if is_intractable(g, f, x):
        if compute_cost(g) > _VERY_HIGH_COST or g.has(sp.Derivative):
            return build_unevaluated_part(
                g, f, interval, assumptions, require_bounded_exponential(g, interval)
            )
        return reduce_partially(g, f, interval, assumptions, used_names)
    closed_form = _find_closed_form(g, f, interval, assumptions, used_names)
    if closed_form is not None:
        return closed_form
    pairs = [(a, b) for b in _list_summands(f, x) for a in _list_summands(g, x)]
    if 1 < len(pairs) <= MAX_SUMMANDS:
        closed: list[IntegralPart] = []
        for a, b in sorted(pairs, key=lambda pair: -compute_cost(pair[0])):
            if not isinstance(
                parts := _find_closed_form(a, b, interval, assumptions, used_names), tuple
            ):
                break
            closed += parts
        else:
            return tuple(closed)
    return reduce_partially(g, f, interval, assumptions, used_names)


def _list_summands(expr: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Return the terms of the expansion of `expr`; a polynomial in `x` counts as one term."""
    if expr.is_polynomial(x):
        return [expr]
    if expr.is_Add:
        return [term for arg in expr.args for term in _list_summands(arg, x)]
    sums = [a for a in expr.args if a.is_Add and not a.is_polynomial(x)] if expr.is_Mul else []
    return [expr / sums[0] * term for term in _list_summands(sums[0], x)] if sums else [expr]


def _find_closed_form(
    g: sp.Expr,
    f: sp.Expr,
    interval: OpenInterval,
    assumptions: Assumptions,
    used_names: frozenset[str],
) -> tuple[IntegralPart, ...] | DivergenceProof | None:
    """Return the parts for the first substitution under which the table has every term.

    Convergence does not depend on the variable and is slow to decide, so it is examined under the
    first substitution, and then only under one that has a closed form.
    """
    convergence_assumptions: Assumptions | None = None
    for allow_special in (False, True):
        for changes in list_changes(g, f, interval, assumptions, used_names):
            check_deadline()
            if convergence_assumptions is not None and not all(
                _has_closed_form(g, c, assumptions, convergence_assumptions, allow_special)
                for c in changes
            ):
                continue
            outcomes = [examine_convergence(g, change, assumptions) for change in changes]
            parts = [part for part in outcomes if isinstance(part, IntegralPart)]
            if diverging := [proof for proof in outcomes if isinstance(proof, DivergenceProof)]:
                return diverging[0]
            convergence_assumptions = assumptions.add_conditions(
                *collect_conditions(n for part in parts for n in part.requirements)
            )
            evaluated = [
                evaluated_part
                for part in parts
                if (evaluated_part := evaluate_part(part, convergence_assumptions, allow_special))
            ]
            if len(evaluated) == len(changes):
                return tuple(evaluated)
    return None


def _has_closed_form(
    g: sp.Expr,
    change: DensitySubstitution,
    assumptions: Assumptions,
    convergence_assumptions: Assumptions,
    allow_special: bool,
) -> bool:
    if (
        compute_cost(g) > _HIGH_COST
        and compute_basic_integral((), change, convergence_assumptions) is None
    ):
        return False
    part = transform_integrand(g, change, assumptions)
    return (
        part is not None and evaluate_part(part, convergence_assumptions, allow_special) is not None
    )

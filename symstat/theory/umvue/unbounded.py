"""A finite support whose probabilities stay bounded where the target does not."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Limit
from symstat.algebra.limits import compute_limit
from symstat.algebra.simplify import simplify
from symstat.engine.result import Nonexistent
from symstat.engine.solver import NotApplicableError
from symstat.engine.step import Line, Step, make_equation, make_relation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.probability.separation import (
    find_point_mass,
    list_parametric_endpoints,
    list_support_cells,
    separate_log_density,
)
from symstat.theory.umvue.nonexistence import iter_singularity_candidates
from symstat.verification.umvue import check_unbounded_target


def prove_target_unbounded(model: StatisticalModel, target: sp.Expr) -> Step[Nonexistent]:
    sample, (theta, *others) = model.iid, model.parameters
    if sample is None or others or theta.is_integer or model.space.is_constrained():
        raise NotApplicableError
    family, free_assumptions = sample.family, model.assumptions.drop_conditions_on(theta)
    if (
        not family.discrete
        or (family.high - family.low).is_infinite
        or list_parametric_endpoints(sample, model)
    ):
        raise NotApplicableError
    factors = list(_iter_probability_generators(model))
    if not factors or not all(_is_rational(expr, theta) for expr in (target, *factors)):
        raise NotApplicableError
    for point in (*iter_singularity_candidates(target, theta), -sp.oo, sp.oo):
        target_limit, *factor_limits = (
            _compute_one_sided_limit(expr, theta, point, free_assumptions)
            for expr in (target, *factors)
        )
        if target_limit in (sp.oo, -sp.oo) and all(
            h is not None and h.is_finite is not False for h in factor_limits
        ):
            approach = make_relation(theta, "->", point)
            reason = make_sentence(
                "there is no unbiased estimator: as {} the target is unbounded and no mean is",
                approach,
            )
            limits = [
                make_equation(Limit(expr, theta, point), limit)
                for expr, limit in zip(factors, factor_limits, strict=True)
                if expr.has(theta)
            ]
            lines: tuple[Line, ...] = (
                make_sentence(
                    "A sample has finitely many outcomes, so the mean of an estimator is a "
                    "polynomial in {}. If that rational function equals {} on the parameter "
                    "space, it does for every {}. But as {}{}, the mean stays bounded, since",
                    *(factors, target, theta, approach, " from above" * bool(point.is_finite)),
                ),
                *dict.fromkeys(limits),
                make_sentence("while"),
                make_equation(Limit(target, theta, point), target_limit, key=True),
                make_sentence("So the target has no unbiased estimator."),
            )
            check = check_unbounded_target(target, family, theta, point, model)
            return Step(Nonexistent(reason), lines, checks=(check,))
    raise NotApplicableError


def _iter_probability_generators(model: StatisticalModel) -> Iterator[sp.Expr]:
    """Yield functions of the parameter in which every probability is a polynomial."""
    (sample,) = model.samples
    if points := list_support_cells(sample):
        yield from (point.density for point in points)
        return
    part, first = (
        separate_log_density(sample, model),
        find_point_mass(sample, sample.family.low, model),
    )
    if part.mixed_terms == 0 and part.statistics == (sample.variable,) and first not in (None, 0):
        yield from (first, simplify(sp.exp(part.natural[0]), model.assumptions))


def _is_rational(expr: sp.Expr, theta: sp.Symbol) -> bool:
    integer_powers = {
        p: p.base for p in expr.atoms(sp.Pow) if p.exp.is_integer and not p.exp.is_number
    }
    return bool(expr.xreplace(integer_powers).is_rational_function(theta))


def _compute_one_sided_limit(
    expr: sp.Expr, theta: sp.Symbol, point: sp.Expr, assumptions: Assumptions
) -> sp.Expr | None:
    """Return the limit of `expr` at `point`, which may be out of range; from above unless it is
    ∞.
    """
    offset = sp.Dummy(positive=True)
    nearby_point = sp.sign(point) / offset if point.is_infinite else point + offset
    return compute_limit(expr.xreplace({theta: nearby_point}), offset, sp.S.Zero, "+", assumptions)

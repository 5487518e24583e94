"""Intersecting a confidence interval with the range of its target."""

from __future__ import annotations

from dataclasses import replace
from functools import wraps
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import STANDARD_NORMAL, Quantile
from symstat.algebra.monotonicity import evaluate_at_endpoints, find_monotonic_direction
from symstat.algebra.sample import Summary
from symstat.distributions.standard.registry import find_distribution
from symstat.engine.result import Implicit
from symstat.engine.solver import Rule, Solver
from symstat.engine.step import Step, make_sentence
from symstat.models.model import StatisticalModel
from symstat.notation.annotation_nodes import Endpoints
from symstat.theory.intervals.records import (
    HasIntervalRequest,
    IntervalEndpoint,
    IntervalEstimate,
    IntervalRequest,
)
from symstat.verification.intervals import check_target_range


def restrict_rule(original: Rule[Any, IntervalEstimate]) -> Rule[Any, IntervalEstimate]:
    """Return `original` with its interval intersected with the range, which keeps the coverage."""

    @wraps(original.apply)
    def apply(goal: HasIntervalRequest, solver: Solver) -> Step[IntervalEstimate]:
        return _restrict_step(original.apply(goal, solver), goal.requested)

    return Rule(original.name, apply)


def _restrict_step(
    step: Step[IntervalEstimate], request: IntervalRequest
) -> Step[IntervalEstimate]:
    interval, short_forms = step.value, dict(step.short_forms)
    low, high = find_target_range(request)
    for name, bound, side in (("lower", low, 1), ("upper", high, -1)):
        endpoint = getattr(interval, name)
        if _is_pivot_degenerate(interval, bound, request):
            continue
        if request.side in (None, name) and _can_exceed(endpoint, bound, side, request.model):
            clip = sp.Max if side > 0 else sp.Min
            value = endpoint.value if isinstance(endpoint, Implicit) else endpoint
            clipped = clip(value, bound, evaluate=False)
            if value in short_forms:
                short_forms[clipped] = clip(short_forms[value], bound, evaluate=False)
            endpoint = (
                replace(endpoint, value=clipped) if isinstance(endpoint, Implicit) else clipped
            )
            interval = (
                replace(interval, lower=endpoint) if side > 0 else replace(interval, upper=endpoint)
            )
    if interval is step.value:
        return step
    check_target_range(request.model, request.target.value, low, high)
    line = make_sentence(
        "Since {} lies in {}, intersecting the interval with that range keeps its coverage.",
        request.target.value,
        Endpoints(low, high),
    )
    return replace(step, value=interval, lines=(*step.lines, line), short_forms=short_forms)


def find_target_range(request: IntervalRequest) -> tuple[sp.Expr, sp.Expr]:
    """Return bounds of the target that are free of the parameters; infinite if none is known."""
    model, target, theta = request.model, request.target.value, request.parameter
    assumptions = model.assumptions
    if theta is not None:
        others = (other for other in model.parameters if other != theta)
        bounds = assumptions.drop_conditions_on(*others).compute_bounds(theta)
        if side := find_monotonic_direction(target, theta, assumptions.make_strict()):
            endpoints = evaluate_at_endpoints(target, theta, bounds, assumptions)[::side]
            if all(
                endpoint is not None and not endpoint.has(sp.nan, sp.zoo) for endpoint in endpoints
            ):
                return _add_sign_bounds(target, endpoints[0], endpoints[1], assumptions)
    return _add_sign_bounds(target, -sp.oo, sp.oo, assumptions)


def _add_sign_bounds(
    target: sp.Expr, low: sp.Expr, high: sp.Expr, assumptions: Assumptions
) -> tuple[sp.Expr, sp.Expr]:
    """Replace an infinite bound by 0 or ±1 where that is proved, as for a probability."""
    if low.is_infinite:
        low = next(
            (sp.Integer(c) for c in (1, 0, -1) if assumptions.is_nonnegative(target - c)), low
        )
    if high.is_infinite:
        high = next(
            (sp.Integer(c) for c in (-1, 0, 1) if assumptions.is_nonpositive(target - c)), high
        )
    return low, high


def _is_pivot_degenerate(
    interval: IntervalEstimate, bound: sp.Expr, request: IntervalRequest
) -> bool:
    """Return whether the pivot is free of the data at `bound`, so that no limit can pass it."""
    target = request.target.value
    if interval.pivot is None or not target.is_Symbol or bound.is_infinite:
        return False
    return not interval.pivot.subs(target, bound).has(Summary)


def _can_exceed(
    endpoint: IntervalEndpoint, bound: sp.Expr, side: int, model: StatisticalModel
) -> bool:
    """Return whether `endpoint` may lie below (`side` 1) or above (−1) `bound`."""
    if bound.is_infinite:
        return False
    if isinstance(endpoint, Implicit):
        # A root in the parameters is searched for within the range, so only a formula of it can
        # exceed it.
        return (
            endpoint.value is not None
            and endpoint.value.has(Quantile)
            and _can_exceed(endpoint.value, bound, side, model)
        )
    if isinstance(endpoint, sp.Piecewise):
        return any(_can_exceed(value, bound, side, model) for value, _ in endpoint.args)
    if endpoint.is_infinite:
        return bool(side * endpoint < 0)
    names, facts = {}, []
    for quantile in endpoint.atoms(Quantile):
        named_distribution, level = quantile.args
        is_upper_normal = named_distribution == STANDARD_NORMAL and model.assumptions.is_positive(
            level - sp.S.Half
        )
        distribution = find_distribution(named_distribution)
        if distribution is not None and (distribution.is_positive or is_upper_normal):
            names[quantile] = sp.Dummy(positive=True)
            facts += [names[quantile] < 1] * (distribution.high == 1)
    return not model.domain.add_conditions(*facts).is_nonnegative(
        side * (endpoint.xreplace(names) - bound)
    )

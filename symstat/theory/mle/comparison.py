"""Finding the maximum by comparing a few candidates."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Bounds
from symstat.algebra.display_nodes import Terms, make_label
from symstat.algebra.equations import find_roots
from symstat.algebra.intervals import clip_to_interval
from symstat.algebra.limits import compute_limit
from symstat.algebra.refine import expand_log, refine_branches
from symstat.algebra.sample import Summary
from symstat.algebra.simplify import compute_cost, is_zero
from symstat.calculus.maximization.derivative_signs import (
    has_poles,
    is_transcendental,
    list_endpoint_sides,
)
from symstat.engine.step import Line, make_equation, make_sentence
from symstat.theory.mle.estimate import CoordinateMaximum, UnattainedSupremum
from symstat.theory.mle.parameter_sums import factor_out_parameter
from symstat.theory.mle.problem import LOGLIKELIHOOD_LABEL, MleProblem, list_interval_conditions
from symstat.theory.mle.statistic_forms import build_positivity_condition, simplify_statistic

IntervalMaximizer: TypeAlias = Callable[
    [MleProblem, sp.Symbol, Bounds], CoordinateMaximum | UnattainedSupremum | None
]

_MAX_CANDIDATES = 4
_MAX_DISPLAYED_COST = 60
_NON_FINITE = (sp.oo, -sp.oo, sp.zoo, sp.nan)


def maximize_over_critical_points(
    problem: MleProblem, theta: sp.Symbol, interval: Bounds, gradient: sp.Expr
) -> CoordinateMaximum | None:
    """Maximize a smooth objective by comparing its stationary points and the endpoints."""
    assumptions = problem.assumptions
    if any(other in gradient.free_symbols for other in problem.unknowns if other != theta):
        # The best candidate would depend on that unknown, which could not then be profiled.
        return None
    stationary = (
        None if is_transcendental(gradient, theta) else find_roots(gradient, theta, assumptions)
    )
    if stationary is None or has_poles(gradient, theta, assumptions):
        return None
    radicands = (p.base for root in stationary for p in root.atoms(sp.Pow) if not p.exp.is_integer)
    if not all(map(assumptions.is_nonnegative, radicands)):
        return None
    curvature = gradient.diff(theta)
    maxima = [] if assumptions.is_positive(curvature) else stationary
    maxima = [root for root in maxima if not assumptions.is_positive(curvature.subs(theta, root))]
    objective = factor_out_parameter(problem.objective, theta)
    objective_values = {}
    for endpoint, side in list_endpoint_sides(interval):
        objective_value = compute_limit(objective, theta, endpoint, side, assumptions)
        if (
            objective_value is None
            or objective_value == sp.oo
            or (endpoint.is_infinite and objective_value != -sp.oo)
        ):
            return None
        if objective_value != -sp.oo:
            objective_values[endpoint] = objective_value
    for root in maxima:
        point = simplify_statistic(
            clip_to_interval(root, interval, problem.closure_assumptions), problem
        )
        objective_values[point] = objective.subs(theta, point)
    derivative_equation = make_equation(
        problem.make_derivative_label(theta), simplify_statistic(gradient, problem)
    )
    if not stationary:
        intro = make_sentence(
            "The derivative {} does not vanish in the parameter space.", derivative_equation
        )
    else:
        points = [make_equation(theta, simplify_statistic(root, problem)) for root in stationary]
        verdict = "" if maxima else ", where the likelihood has a minimum"
        intro = make_sentence(
            "The derivative {} vanishes only at {}{}.", derivative_equation, points, verdict
        )
    return select_best_candidate(problem, theta, objective_values, (intro,))


def select_best_candidate(
    problem: MleProblem,
    theta: sp.Symbol,
    objective_values: dict[sp.Expr, sp.Expr],
    lines: Sequence[Line],
    allowed: Mapping[sp.Expr, sp.Basic] | None = None,
) -> CoordinateMaximum | None:
    """Return the candidate with the largest log-likelihood, by cases if that depends on the data.

    `allowed` maps a point to the condition on the data under which it is a candidate.
    """
    assumptions, remaining = problem.closure_assumptions, dict(objective_values)
    conditions = dict.fromkeys(objective_values, sp.true) | dict(allowed or {})
    for point, objective_value in objective_values.items():
        competitors = (
            other for p, other in remaining.items() if p != point and conditions[p] == sp.true
        )
        if any(assumptions.is_nonnegative(other - objective_value) for other in competitors):
            del remaining[point]
    if not 0 < len(remaining) <= _MAX_CANDIDATES:
        return None

    def build_dominance_condition(point: sp.Expr, competitor: sp.Expr) -> sp.Basic:
        difference = remaining[point] - remaining[competitor]
        return (
            sp.true
            if assumptions.is_nonnegative(difference)
            else ~conditions[competitor] | build_positivity_condition(difference, problem, False)
        )

    *points, last = sorted(remaining, key=lambda point: conditions[point] == sp.true)
    cases = [
        (
            point,
            sp.And(
                conditions[point],
                *(build_dominance_condition(point, p) for p in (*points[k + 1 :], last)),
            ),
        )
        for k, point in enumerate(points)
    ]
    cases.append((last, sp.true))
    if differences := [] if allowed else _list_differences(problem, theta, objective_values):
        comparison = make_sentence("Compare {} at {}:", LOGLIKELIHOOD_LABEL, list(objective_values))
        lines = (*lines, comparison, *differences)
        conclusion = make_sentence("The maximum is at the point with the largest value.")
    elif len(objective_values) > 1:
        conclusion = make_sentence(
            "Comparing {} at {} gives the maximum.", LOGLIKELIHOOD_LABEL, list(objective_values)
        )
    else:
        conclusion = make_sentence(
            "Toward an endpoint of the parameter space {} decreases without bound.",
            LOGLIKELIHOOD_LABEL,
        )
    return CoordinateMaximum(sp.Piecewise(*cases), (*lines, conclusion), is_only_maximum=False)


def _list_differences(
    problem: MleProblem, theta: sp.Symbol, objective_values: Mapping[sp.Expr, sp.Expr]
) -> list[Line]:
    """Return ℓ(a) − ℓ(b) for each pair of candidates, or [] if that is too long to display."""
    differences = {
        (a, b): objective_values[a] - objective_values[b]
        for a, b in combinations(objective_values, 2)
    }
    costs = (compute_cost(difference) for difference in differences.values())
    if sum(costs) > _MAX_DISPLAYED_COST or sp.Tuple(*differences.values()).has(*_NON_FINITE):
        return []
    return [
        make_equation(
            Terms(problem.name.xreplace({theta: a}), -problem.name.xreplace({theta: b})),
            simplify_statistic(difference, problem),
        )
        for (a, b), difference in differences.items()
    ]


def maximize_over_union(
    problem: MleProblem,
    theta: sp.Symbol,
    intervals: list[Bounds],
    maxima: list[CoordinateMaximum | UnattainedSupremum | None],
) -> CoordinateMaximum | None:
    """Return the maximum over the union of `intervals`, given the `maxima` over each."""
    lines: list[Line] = []
    objective_values, allowed = {}, {}
    for interval, maximum in zip(intervals, maxima, strict=True):
        if not isinstance(maximum, CoordinateMaximum) or maximum.span or maximum.conditions:
            return None
        if maximum.lines:
            lines += [
                _describe_interval(interval, theta),
                *maximum.lines,
                make_sentence("The maximizer there is {}.", maximum.value),
            ]
        objective_value = problem.restrict_to_interval(theta, interval).objective.subs(
            theta, maximum.value
        )
        objective_values[maximum.value] = expand_log(objective_value, problem.assumptions)
        # The data may exclude an entire interval, by lying outside every support that it gives.
        if (width := interval.high - interval.low).has(Summary) and not width.is_infinite:
            allowed[maximum.value] = build_positivity_condition(width, problem, strict=False)
    return select_best_candidate(problem, theta, objective_values, lines, allowed)


def _describe_interval(interval: Bounds, theta: sp.Symbol) -> Line:
    return make_sentence("Take {}.", list_interval_conditions(interval, theta))


def maximize_by_reflection(
    problem: MleProblem, theta: sp.Symbol, left: Bounds, right: Bounds, maximize: IntervalMaximizer
) -> CoordinateMaximum | None:
    """Choose the sign of θ, if the data determine the sign of ℓ(θ) − ℓ(−θ) for all θ > 0."""
    upper = maximize(problem, theta, right)
    if not isinstance(upper, CoordinateMaximum) or upper.span:
        return None
    positive = problem.restrict_to_interval(theta, right)
    mirrored = refine_branches(problem.objective.xreplace({theta: -theta}), positive.assumptions)
    if mirrored.has(sp.I):
        return None
    gain = simplify_statistic(factor_out_parameter(positive.objective - mirrored, theta), positive)
    at = [make_label("loglikelihood", sign * theta) for sign in (1, -1)]
    if is_zero(gain, positive.closure_assumptions):
        intro = make_sentence(
            "Since {}, the likelihood is the same at {} and {}: the negative of a maximizer is "
            "another. Take the one that is not negative.",
            make_equation(*at),
            theta,
            -theta,
        )
        return replace(upper, lines=(intro, *upper.lines), is_only_maximum=False)
    deciding, remainder = gain.as_independent(theta, as_Add=False)
    lower, sign = maximize(problem, theta, left), positive.assumptions.find_sign(remainder)
    if (
        not sign
        or not isinstance(lower, CoordinateMaximum)
        or lower.span
        or lower.conditions
        or upper.conditions
    ):
        return None
    condition = build_positivity_condition(sign * deciding, problem, strict=False)
    lines = (
        make_sentence(
            "Since {}, the maximum is at a positive {} if {}, and otherwise at a negative one. "
            "Take the positive side first.",
            make_equation(at[0] - at[1], gain),
            theta,
            condition,
        ),
        *upper.lines,
        make_sentence("On the negative side the same argument gives {}.", lower.value),
    )
    above, below = (
        simplify_statistic(
            refine_branches(maximum.value, problem.closure_assumptions.add_conditions(case)),
            problem,
        )
        if maximum.value.has(sp.Abs)
        else maximum.value
        for maximum, case in ((upper, condition), (lower, ~condition))
    )
    return CoordinateMaximum(
        sp.Piecewise((above, condition), (below, True)), lines, is_only_maximum=False
    )

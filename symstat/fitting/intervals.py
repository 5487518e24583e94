"""The limits, on data, of an interval that inverts a score or likelihood ratio test."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from symstat.algebra.functions import STANDARD_NORMAL, Quantile
from symstat.engine.result import Implicit, Question
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import Check, Sentence, Step, make_sentence
from symstat.fitting.bracketing import iterate_roots, map_distances
from symstat.fitting.implicit import NumericSolution
from symstat.fitting.inverted_test import InvertedTest
from symstat.fitting.model_fit import FitOnData, FitRequest, ModelFit, format_decimal
from symstat.fitting.number_checks import check_solution
from symstat.fitting.result_numbers import NumericResult
from symstat.fitting.statistics import evaluate_on_data
from symstat.models.model import StatisticalModel
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.maximization import Array
from symstat.records import record
from symstat.theory.intervals.records import IntervalEstimate, IntervalRequest

# In units of about one standard error: a fine grid near the estimate, and a coarse one beyond.
_NEAR_DISTANCES = np.geomspace(0.25, 300, 56)
_FAR_DISTANCES = np.geomspace(600, 1e10, 16)
# With at most this many observations, the test is also evaluated around each of them.
_MAX_OBSERVATIONS_TO_VISIT = 30


@record
class InvertedTestLimit(Goal[NumericResult]):
    """One limit of an interval that inverts a test. `side_name` is "lower" or "upper"."""

    interval: Goal[IntervalEstimate]
    requested: IntervalRequest
    side_name: str
    fitting: FitRequest

    def list_rules(self) -> Sequence[Rule[Any, NumericResult]]:
        return (derive_limit_from_accepted_set,)

    def route_censored(self, question: Question, model: StatisticalModel) -> Question:
        from symstat.theory.censoring import routing

        interval = routing.map_to_spacings(self.interval, model) or self.interval
        return replace(question, goal=replace(self, interval=interval))

    def check(self, step: Step[NumericResult]) -> Sequence[Check]:
        model, data, limit = self.fitting.model, self.fitting.data, step.value
        return (check_solution(model, data, limit.answer, limit.solution, limit.number),)


@record
class AcceptedSet(Goal[dict[str, NumericResult]]):
    """The "lower" and "upper" limits of the accepted interval that contains the estimate."""

    interval: Goal[IntervalEstimate]
    requested: IntervalRequest
    fitting: FitRequest

    def list_rules(self) -> Sequence[Rule[Any, dict[str, NumericResult]]]:
        return (derive_accepted_set_by_scan,)

    def check(self, step: Step[dict[str, NumericResult]]) -> Sequence[Check]:
        return ()  # `InvertedTestLimit` checks each limit.


@rule("An endpoint of an inverted test")
def derive_limit_from_accepted_set(goal: InvertedTestLimit, solver: Solver) -> Step[NumericResult]:
    """A limit of the interval is an endpoint of the accepted values around the estimate."""
    limits = solver(AcceptedSet(goal.interval, goal.requested, goal.fitting))
    return Step(limits.value[goal.side_name], short_forms=solver(goal.interval).short_forms)


@rule("The values that the test accepts")
def derive_accepted_set_by_scan(
    goal: AcceptedSet, solver: Solver
) -> Step[dict[str, NumericResult]]:
    """The statistic is zero at the estimate, and reaches the critical value at the limits."""
    interval, request, data = solver(goal.interval).value, goal.requested, goal.fitting.data
    fitted = solver.try_solve(FitOnData(goal.fitting))
    if not (fitted and isinstance(fit := fitted.value, ModelFit)):
        raise DeclinedError("the likelihood of these data has no maximum that was found")
    if not isinstance(answer := interval.lower, Implicit):
        limits = {"lower": interval.lower, "upper": interval.upper}
        numbers = {
            name: evaluate_on_data(limit, fit.values, data) for name, limit in limits.items()
        }
        estimate = evaluate_on_data(request.target.value, fit.values, data)
        margin = 1e-9 * abs(estimate) + 1e-30
        if not numbers["lower"] - margin <= estimate <= numbers["upper"] + margin:
            raise DeclinedError(
                "on these data the solutions of the equality do not enclose the estimate"
            )
        solution = NumericSolution(fit.values)
        return Step({name: NumericResult(limits[name], numbers[name], solution) for name in limits})
    null_symbol = interval.inverted
    tested = request.target.value if answer.value == null_symbol else request.parameter
    test = InvertedTest(goal.fitting, fit, answer.equations, null_symbol, tested)
    bounds = request.model.assumptions.compute_bounds(tested)
    endpoints = [
        float(bound) if bound.is_number else side * np.inf
        for bound, side in ((bounds.low, -1), (bounds.high, 1))
    ]
    cutoff = float(evaluate(Quantile(STANDARD_NORMAL, 1 - request.tail) ** 2, {}))
    below, above = (_find_crossings(test, endpoint, cutoff) for endpoint in endpoints)

    def to_target(value: float) -> float:
        return evaluate_on_data(answer.value, fit.values | {null_symbol: value}, data)

    others = [
        sorted(map(to_target, pair))
        for crossings, endpoint in zip((below, above), endpoints, strict=True)
        for pair in list(pairwise([*(s.values[null_symbol] for s in crossings), endpoint]))[1::2]
    ]
    remark = _describe_components(sorted(others))
    solutions = [
        crossings[0] if crossings else test.accept_endpoint(endpoint)
        for crossings, endpoint in zip((below, above), endpoints, strict=True)
    ]
    lower, upper = sorted(
        (NumericResult(answer, to_target(s.values[null_symbol]), s, remark) for s in solutions),
        key=lambda limit: limit.number,
    )
    return Step({"lower": lower, "upper": upper})


def _find_crossings(test: InvertedTest, endpoint: float, cutoff: float) -> list[NumericSolution]:
    """Return the values at which the statistic equals the cutoff, from the estimate outwards."""
    if endpoint == test.estimate:
        return []
    test.reset_null_fit()
    crossings = []
    grid = _build_grid(test, endpoint, cutoff)
    for value in iterate_roots(test.compute_excess, test.estimate, grid):
        crossings.append(test.solve_at(value))
        test.is_constrained = False
    return crossings


def _build_grid(test: InvertedTest, endpoint: float, cutoff: float) -> Array:
    """Return the values to test, in order from the estimate towards `endpoint`."""
    start = test.estimate
    for scale in (abs(start) or 1) * 4.0 ** np.arange(-22, 22):
        point = float(map_distances(start, endpoint, scale))
        if test.compute_excess(point) > min(1, cutoff / 4) - cutoff:
            break
    else:
        scale = abs(start) or 1
    test.reset_null_fit()
    distances = scale / 2 * np.concatenate([_NEAR_DISTANCES, _FAR_DISTANCES])
    points = map_distances(start, endpoint, distances)
    observed = np.concatenate(
        [test.data[s.variable][: _MAX_OBSERVATIONS_TO_VISIT + 1] for s in test.model.factors]
    )
    if len(observed) <= _MAX_OBSERVATIONS_TO_VISIT and not test.unknowns:
        points = np.concatenate([points, np.add.outer(observed, scale * np.array([-1, 0, 1])).flat])
    side = np.sign(endpoint - start)
    return np.asarray(side * np.unique(side * points[(points - start) * (endpoint - points) > 0]))


def _describe_components(components: list[list[float]]) -> Sentence | None:
    if not components:
        return None
    parts = [
        make_sentence("from {} to {}", format_decimal(low), format_decimal(high))
        for low, high in components
    ]
    text = "the test also accepts the values {}, so the confidence set is not an interval"
    return make_sentence(text, parts)

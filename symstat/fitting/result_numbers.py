"""The number that is printed beside a result's formula when there are data."""

from __future__ import annotations

from dataclasses import field, replace
from functools import lru_cache

import numpy as np
import sympy as sp

from symstat.algebra.deadline import ComputationAbortedError, DeadlineExceededError
from symstat.engine.answer import catch_failure
from symstat.engine.result import Answer, Implicit, NotUnique, Plan, Result
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Sentence, make_sentence
from symstat.fitting.implicit import ImplicitResultSolver, NumericSolution
from symstat.fitting.statistics import evaluate_on_data
from symstat.io.load import DataSet
from symstat.models.model import StatisticalModel
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.records import record
from symstat.results import kinds
from symstat.theory.intervals.records import IntervalEstimate


@record
class NumericResult:
    """The value of a step that has computed its own number from the data.

    `solution` has the values at which `answer` was evaluated. `remark` qualifies the number.
    """

    answer: Answer
    number: float
    solution: NumericSolution = field(compare=False)
    remark: Sentence | None = None


@lru_cache(maxsize=1)
def get_solutions(model: StatisticalModel, data: DataSet) -> ImplicitResultSolver:
    return ImplicitResultSolver(model, data)


def add_number(result: Result, plan: Plan) -> Result:
    """Return `result` with its number, if the data determine one and meet its conditions.

    Its `reason` says why an expected number is missing, or qualifies the number.
    """
    if result.status not in ("closed", "implicit") or result.step is None:
        return result
    if isinstance(numbered := result.step.value, NumericResult):
        return replace(result, number=numbered.number, reason=numbered.remark)
    assert isinstance(plan.data, DataSet)
    solutions = get_solutions(plan.model, plan.data)
    try:
        return catch_failure(result.question, lambda: _attach_number(result, solutions))
    except DeadlineExceededError:
        return replace(result, reason=make_sentence("no number for these data: time ran out"))


def _attach_number(result: Result, solutions: ImplicitResultSolver) -> Result:
    data, sizes = solutions.data, solutions.sizes
    try:
        solutions.require_possible_data(result)
        decidable = [c for c in result.conditions if c.free_symbols <= set(sizes)]
        if not all(evaluate(condition, sizes, data).all() for condition in decidable):
            return result
        if (solution := solutions.solve(result)) is None:
            return result
        formula = select_formula(result.answer, solution)
        if formula is None or not formula.free_symbols <= set(solution.values):
            return result
        if (number := solution.number) is None:
            number = evaluate_on_data(formula, solution.values, data)
        remark = solution.remark or _describe_empty_interval(result, solution, data)
    except DeclinedError as declined:
        return replace(
            result, reason=make_sentence("no number for these data: {}", declined.reason)
        )
    except ComputationAbortedError:
        return result
    return result if np.isnan(number) else replace(result, number=number, reason=remark)


def _describe_empty_interval(
    result: Result, solution: NumericSolution, data: DataSet
) -> Sentence | None:
    """The intersection of an interval with the range is empty if its limits cross."""
    interval = result.step.value if result.step else None
    if not (
        isinstance(interval, IntervalEstimate)
        and result.question.kind in (kinds.LOWER, kinds.UPPER)
    ):
        return None
    limits = [select_formula(limit, solution) for limit in (interval.lower, interval.upper)]
    if any(limit is None or not limit.free_symbols <= set(solution.values) for limit in limits):
        return None
    lower, upper = (evaluate_on_data(limit, solution.values, data) for limit in limits)
    if lower > upper and sp.Tuple(*limits).has(sp.Max, sp.Min):
        return make_sentence("the interval is empty: these data reject every value in the range")
    return None


def select_formula(answer: Answer | None, solution: NumericSolution) -> sp.Expr | None:
    """Return the expression whose value at `solution` is the number of `answer`."""
    if isinstance(answer, Implicit):
        answer = solution.unknown if answer.value is None else answer.value
    elif isinstance(answer, NotUnique):
        answer = answer.value
    return answer if isinstance(answer, sp.Expr) else None

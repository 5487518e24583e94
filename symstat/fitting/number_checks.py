"""The final check of the number that a result prints beside its formula."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from symstat.engine.result import Answer, Implicit, Plan, Result
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Check, make_sentence
from symstat.fitting.implicit import NumericSolution
from symstat.fitting.reevaluation import check_formula_value, require_root
from symstat.fitting.result_numbers import NumericResult, get_solutions, select_formula
from symstat.io.load import DataSet
from symstat.models.model import StatisticalModel


def check_number(result: Result, plan: Plan) -> Check:
    """Check `result.number` against `result.answer` by a route that did not produce it.

    Raises `RefutedError` if the number is wrong, and `DeclinedError` if that cannot be decided.
    """
    step, number = result.step, result.number
    assert step is not None and number is not None and isinstance(plan.data, DataSet)
    with np.errstate(all="ignore"):
        if isinstance(step.value, NumericResult):
            printed = replace(step.value, answer=result.answer, number=number)
            return result.question.goal.check(replace(step, value=printed))[0]
        solution = get_solutions(plan.model, plan.data).by_name.get(result.question.name)
        if solution is None:
            raise DeclinedError("no solution on these data was recorded for this result")
        return check_solution(plan.model, plan.data, result.answer, solution, number)


def check_solution(
    model: StatisticalModel,
    data: DataSet,
    answer: Answer | None,
    solution: NumericSolution,
    number: float,
) -> Check:
    """Check that `answer` equals `number` at `solution`, and that this solves its equations."""
    formula = select_formula(answer, solution)
    if formula is None:
        raise DeclinedError("the result has no formula to evaluate")
    check = check_formula_value(model, data, formula, solution.values, number)
    if not isinstance(answer, Implicit):
        return check
    for index in solution.root_indices:
        require_root(model, data, answer.equations[index], solution.values)
    descriptions = [] if formula.is_Symbol else [check.description]
    if solution.root_indices:
        descriptions.append(
            make_sentence("a second evaluator confirms the solution of the equations")
        )
    descriptions += dict.fromkeys(earlier.description for earlier in solution.checks)
    if not descriptions:
        raise DeclinedError("the solution of the equations could not be checked")
    return Check("numeric", make_sentence("; ".join(["{}"] * len(descriptions)), *descriptions))

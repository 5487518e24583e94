"""Grading an answer in a matrix model, by its values on instances with unequal dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.matrix.nodes import get_shape
from symstat.algebra.matrix.operations import describe_shape
from symstat.engine.answer import derive_result
from symstat.engine.result import Plan, Question
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, check_hypotheses, rule
from symstat.engine.step import Check, Hypothesis, Sentence, Step, make_sentence
from symstat.models.model import StatisticalModel
from symstat.numeric.matrix.instances import MatrixInstance, draw_instances
from symstat.records import record
from symstat.results import kinds
from symstat.verification.matrix.equality import are_equal_on_instances


@record
class MatrixVerdict:
    correct: bool
    feedback: Sentence


@record
class MatrixAnswerGrade(Goal[MatrixVerdict]):
    """Whether `answer`, a word or a tuple of formulas, answers `question`."""

    model: StatisticalModel
    question: Question
    answer: bool | str | tuple[sp.Expr, ...]
    matrix_theory = ""

    def list_rules(self) -> Sequence[Rule[Any, MatrixVerdict]]:
        return (grade_on_instances,)

    def check(self, step: Step[MatrixVerdict]) -> Sequence[Check]:
        statement = make_sentence("the answer was compared with a result that passed its checks")
        return (check_hypotheses(Hypothesis(statement, bool(step.uses[0].checks))),)


@rule("Grading on instances")
def grade_on_instances(goal: MatrixAnswerGrade, solver: Solver) -> Step[MatrixVerdict]:
    """Equal matrix formulas have equal values on every instance, so one instance refutes."""
    model, answer = goal.model, goal.answer
    result = derive_result(goal.question, Plan(model, ()), solver)
    if result.status != "closed" or result.step is None:
        raise DeclinedError("the result was not derived in closed form")
    if goal.question.kind.is_unique_up_to_linear_map:
        raise DeclinedError("the exponential form of a model with vectors is not graded")
    solver.use_value(result.step)
    expected: Any = result.answer
    hint = make_sentence("")
    if isinstance(expected, bool | str) or not isinstance(answer, tuple):
        is_correct = answer == expected
    elif goal.question.kind == kinds.SUFFICIENT:
        is_correct = not model.has_parameter(sp.Tuple(*answer)) and all(
            _have_same_level_sets(model, instance, answer, expected)
            for instance in draw_instances(model)
        )
    elif len(answer) > 1:
        is_correct, hint = False, make_sentence(" One formula is expected.")
    elif get_shape(answer[0]) != get_shape(expected) and 0 not in (answer[0], expected):
        shapes = describe_shape(answer[0]), describe_shape(expected)
        is_correct, hint = False, make_sentence(" It is {}, and the result is {}.", *shapes)
    else:
        is_correct = are_equal_on_instances(answer[0], expected, model, result.conditions)
    feedback = make_sentence("The answer is {}correct.{}", "" if is_correct else "not ", hint)
    return Step(MatrixVerdict(is_correct, feedback), (feedback,), concludes_in_words=True)


def _have_same_level_sets(
    model: StatisticalModel,
    instance: MatrixInstance,
    first: Sequence[sp.Expr],
    second: Sequence[sp.Expr],
) -> bool:
    """Return whether two statistics change in the same directions of the data, and both or neither
    change when the data are negated.
    """
    data = {factor.variable: instance.values[factor.variable] for factor in model.factors}

    def evaluate(statistic: Sequence[sp.Expr], changes: dict[sp.Symbol, Any]) -> Any:
        return np.concatenate([np.ravel(instance.evaluate(part, changes)) for part in statistic])

    gradients = [
        np.array(
            [
                evaluate(statistic, {x: values + step}) - evaluate(statistic, {x: values - step})
                for x, values in data.items()
                for step in 1e-5 * np.eye(values.size).reshape(-1, *values.shape)
            ]
        )
        for statistic in (first, second)
    ]
    if not all(np.isfinite(gradient).all() for gradient in gradients):
        raise DeclinedError("the answer could not be evaluated")
    ranks = {
        np.linalg.matrix_rank(g, 1e-7 * np.abs(g).max()) for g in (*gradients, np.hstack(gradients))
    }
    negated = {x: -values for x, values in data.items()}
    symmetries = {np.allclose(evaluate(s, negated), evaluate(s, {})) for s in (first, second)}
    return len(ranks) == len(symmetries) == 1

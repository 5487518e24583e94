"""Answer the questions of a plan before the deadline."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.deadline import (
    ComputationAbortedError,
    DeadlineExceededError,
    get_remaining_seconds,
    set_deadline,
)
from symstat.engine.result import (
    Answer,
    ExaminedAnswer,
    Implicit,
    Nonexistent,
    Plan,
    Question,
    Result,
    Status,
    are_nested,
    contains_answer,
)
from symstat.engine.solver import DeclinedError, Goal, RefutedError, Solver
from symstat.engine.step import Sentence, Step, Verification, make_sentence
from symstat.errors import InputError
from symstat.models.model import NotUnivariateError
from symstat.results.kind import ResultKind

INTERNAL_ERROR = "internal error"
_UNCHECKED_REASON = make_sentence("what was found could not be checked")
_VERIFICATIONS_BY_STRENGTH: tuple[Verification, ...] = ("symbolic", "numeric", "simulation")
# The fraction of the remaining time that one question may use, so that later ones also run.
_MAX_TIME_FRACTION = 0.6

_log = logging.getLogger(__name__)


def derive_results(plan: Plan, solver: Solver) -> Iterator[Result]:
    """Yield the result of each question that finishes before the deadline."""
    postponed: list[Question] = []
    timed_out_goals: set[Goal[Any]] = set()
    for question in (question for topic in plan.topics for question in topic.questions):
        if question.goal not in timed_out_goals:
            try:
                with set_deadline(_MAX_TIME_FRACTION * get_remaining_seconds()):
                    result = _derive_result_safely(question, plan, solver)
            except DeadlineExceededError:
                timed_out_goals.add(question.goal)
            else:
                yield result
                continue
        postponed.append(question)
    for question in postponed:
        try:
            yield _derive_result_safely(question, plan, solver)
        except DeadlineExceededError:
            return


def _derive_result_safely(question: Question, plan: Plan, solver: Solver) -> Result:
    return catch_failure(question, partial(derive_result, question, plan, solver))


def catch_failure(question: Question, compute: Callable[[], Result]) -> Result:
    """Return `compute()`, or an unsolved result that names the failure.

    An exception in one rule affects only one result, and the other results are still derived.
    """
    try:
        # Numerical code tests for infinities explicitly, so NumPy's warnings are redundant.
        with np.errstate(all="ignore"):
            return compute()
    except (DeadlineExceededError, InputError):
        raise
    except DeclinedError as declined:
        return Result(question, "unsolved", reason=declined.reason)
    except NotUnivariateError as error:
        return Result(question, "unsolved", reason=make_sentence("{}", str(error)))
    except ComputationAbortedError:
        return Result(question, "unsolved", reason=_UNCHECKED_REASON)
    except MemoryError:
        return Result(question, "unsolved", reason=make_sentence("memory ran out"))
    except Exception as error:  # noqa: BLE001
        _log.debug("%s failed", question.name, exc_info=True)
        return Result(
            question,
            "unsolved",
            reason=make_sentence(
                "{} while deriving {}: {}", INTERNAL_ERROR, question.name, type(error).__name__
            ),
        )


def derive_result(question: Question, plan: Plan, solver: Solver) -> Result:
    result = _derive_result_from_goal(question, plan, solver)
    if result.status == "unsolved" and question.otherwise is not None:
        fallback = _derive_result_from_goal(
            Question(question.kind, None, question.otherwise), plan, solver
        )
        if fallback.status != "unsolved":
            return replace(fallback, question=question)
    return result


def _derive_result_from_goal(question: Question, plan: Plan, solver: Solver) -> Result:
    step = solver.solve_or_decline(question.goal)
    if isinstance(step, DeclinedError):
        return Result(question, "unsolved", reason=step.reason)
    try:
        value = step.value if isinstance(step.value, Nonexistent) else question.read(step.value)
        verified = _verify_answer(question, step, value)
    except DeclinedError as declined:
        return Result(question, "unsolved", reason=declined.reason)
    examined = ExaminedAnswer(value, step.conditions)
    conditions = plan.model.domain.remove_implied_conditions(step.conditions)
    result = Result(question, "none", value, conditions, verified, step=step, examined=examined)
    if isinstance(value, Nonexistent):
        return replace(result, reason=value.reason)
    if verified is None:
        return Result(question, "unsolved", reason=_UNCHECKED_REASON)
    is_implicit = isinstance(value, Implicit) or (
        isinstance(value, sp.Expr) and value.has(sp.Integral, sp.Sum)
    )
    status: Status = "implicit" if is_implicit else "closed"
    return replace(result, status=status, answer=question.present(value))


def create_text_question(
    kind: ResultKind, caption: Sentence | None, goal: Goal[Any], write: Callable[[Any], str]
) -> Question:
    """Return the question whose answer is the text that `write` makes of the checked value."""

    def check_text(text: str, step: Step[Any]) -> None:
        if text != write(step.value):
            raise RefutedError("the text does not state the value that was checked")

    return Question(kind, caption, goal, write, check=check_text)


def _verify_answer(question: Question, step: Step[Any], answer: Answer) -> Verification | None:
    """Return the strongest kind of check that covers `answer`, or None if none does.

    A formula must be part of the value that a check examined. A word or a proof of nonexistence is
    the conclusion of its step, and rests on the checks of that step's hypotheses and witnesses.
    """
    is_conclusion = isinstance(answer, bool | str | Nonexistent)
    if question.check is not None and not isinstance(answer, Nonexistent):
        question.check(answer, step)
        checks = [c for c in step.checks if is_conclusion or are_nested(c.value, step.value)]
    elif is_conclusion:
        checks = list(step.checks) if contains_answer(step.value, answer) else []
    else:
        checks = [c for c in step.checks if contains_answer(c.value, answer)]
    kinds = {check.kind for check in checks}
    if "theorem" in kinds and is_conclusion:
        return "theorem"
    return next((kind for kind in _VERIFICATIONS_BY_STRENGTH if kind in kinds), None)

from dataclasses import dataclass

import pytest
import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.deadline import DeadlineExceededError
from symstat.engine.answer import INTERNAL_ERROR, derive_results
from symstat.engine.result import Plan, Question, Topic
from symstat.engine.solver import DeclinedError, Goal, RefutedError, Solver, check_hypotheses, rule
from symstat.engine.step import Check, Hypothesis, Step, make_sentence
from symstat.models.model import StatisticalModel
from symstat.results.kind import ResultKind

k = sp.Symbol("k", real=True)


@dataclass(frozen=True)
class EqualsFourGoal(Goal):
    candidate_rules: tuple
    is_checked: bool = True

    def list_rules(self):
        return self.candidate_rules

    def check(self, step):
        if step.value != 4:
            raise RefutedError("it is not 4")
        return [Check("numeric", make_sentence("it is 4"))] if self.is_checked else []


@rule("wrong")
def derive_incorrect_value(goal, solver):
    return Step(sp.Integer(5))


@rule("right")
def derive_correct_value(goal, solver):
    return Step(sp.Integer(4), conditions=(k - 2 > 0,))


@rule("citing")
def derive_from_subgoal(goal, solver):
    return Step(solver(EqualsFourGoal((derive_correct_value,))).value)


@rule("circular")
def derive_from_itself(goal, solver):
    return solver(goal)


@rule("faulty")
def raise_key_error(goal, solver):
    raise KeyError


@rule("slow")
def raise_timeout(goal, solver):
    raise DeadlineExceededError


def solve_goals(*goals):
    questions = tuple(Question(ResultKind(str(j)), None, goal) for j, goal in enumerate(goals))
    plan = Plan(
        StatisticalModel((), (k,), (), Assumptions()),
        (Topic("topic", make_sentence("Topic"), questions),),
    )
    return list(derive_results(plan, Solver()))


def test_refuted_step_falls_back_to_next_rule():
    assert Solver()(EqualsFourGoal((derive_incorrect_value, derive_correct_value))).rule == "right"
    assert isinstance(
        Solver().solve_or_decline(EqualsFourGoal((derive_incorrect_value, derive_from_itself))),
        DeclinedError,
    )


def test_a_subgoal_is_solved_once_and_passes_on_its_conditions():
    solver = Solver()
    assert solver(EqualsFourGoal((derive_from_subgoal,))).uses == (
        solver(EqualsFourGoal((derive_correct_value,))),
    )
    assert solve_goals(EqualsFourGoal((derive_from_subgoal,)))[0].conditions == (k > 2,)


def test_an_unchecked_result_is_not_shown():
    (result,) = solve_goals(EqualsFourGoal((derive_correct_value,), is_checked=False))
    assert (result.status, result.answer) == ("unsolved", None)


def test_exception_or_timeout_affects_one_result():
    failed, solved = solve_goals(
        EqualsFourGoal((raise_key_error,)),
        EqualsFourGoal((raise_timeout,)),
        EqualsFourGoal((derive_correct_value,)),
    )
    assert INTERNAL_ERROR in failed.reason.parts
    assert (solved.status, solved.answer, solved.verified) == ("closed", 4, "numeric")


def test_a_reason_that_several_rules_inherit_is_given_once():
    @rule("inheriting")
    def derive_from_failing_subgoal(goal, solver):
        return solver(EqualsFourGoal((derive_from_itself, derive_incorrect_value)))

    reason = (
        Solver()
        .solve_or_decline(EqualsFourGoal((derive_from_failing_subgoal, derive_incorrect_value)))
        .reason
    )
    assert "".join(reason.parts).count("it is not 4") == 1


def test_a_failure_caused_by_the_cycle_guard_is_not_memoized():
    @rule("through the inner goal")
    def solve_inner(goal, solver):
        return Step(solver(inner).value)

    @rule("through the outer goal")
    def solve_outer(goal, solver):
        return Step(solver(outer).value)

    outer, inner, solver = (
        EqualsFourGoal((solve_inner, derive_correct_value)),
        EqualsFourGoal((solve_outer,)),
        Solver(),
    )
    assert solver(outer).rule == "right"
    assert solver(inner).value == 4


def test_a_cited_check_does_not_verify_another_value():
    @rule("doubling")
    def multiply_value(goal, solver):
        step = solver(EqualsFourGoal((derive_correct_value,)))
        return Step(2 * step.value, checks=step.checks)

    class Unchecked(EqualsFourGoal):
        def check(self, step):
            return []

    (result,) = solve_goals(Unchecked((multiply_value,)))
    assert result.status == "unsolved"


@pytest.mark.parametrize(("status", "error"), [(False, RefutedError), (None, DeclinedError)])
def test_a_theorem_needs_each_hypothesis_to_hold(status, error):
    hypotheses = (
        Hypothesis(make_sentence("first"), True),
        Hypothesis(make_sentence("second"), status),
    )
    assert check_hypotheses(hypotheses[0]).description == make_sentence("first")
    with pytest.raises(error):
        check_hypotheses(*hypotheses)
    with pytest.raises(ValueError, match="hypotheses"):
        Check("theorem", make_sentence("a label"))

"""The plan of `verify`: the plan of `derive`, followed by the invariants of its results."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from symstat.algebra.deadline import DeadlineExceededError, set_deadline
from symstat.api.commands import derive
from symstat.api.requests import Request
from symstat.engine.answer import derive_result
from symstat.engine.result import Nonexistent, Plan, Question, Result, Topic
from symstat.engine.solver import Goal, RefutedError, Rule, Solver, rule
from symstat.engine.step import Check, Step, make_sentence
from symstat.models.model import StatisticalModel
from symstat.results import kinds
from symstat.results.kind import Basis
from symstat.verification.invariants.derived_results import DerivedResults, InapplicableError
from symstat.verification.invariants.registry import INVARIANTS


@dataclass(frozen=True, eq=False)
class InvariantHolds(Goal[bool | Nonexistent]):
    """Whether an invariant holds for a plan's results; `Nonexistent` if it does not apply."""

    invariant: str
    plan: Plan

    def list_rules(self) -> Sequence[Rule[Any, bool | Nonexistent]]:
        return (derive_invariant_by_testing,)

    def check(self, step: Step[bool | Nonexistent]) -> Sequence[Check]:
        """Return no checks: the step already carries its own."""
        return ()

    def route_censored(self, question: Question, model: StatisticalModel) -> Question | None:
        """Test the invariant in the model of its results, and leave it out if there is none."""
        from symstat.theory.censoring import routing

        basis = INVARIANTS[self.invariant].basis
        if basis is Basis.LIKELIHOOD:
            return question
        if basis is Basis.OBSERVATION:
            return replace(question, goal=routing.map_to_lifetimes(self, model) or self)
        spaced = routing.map_to_spacings(self, model)
        return replace(question, goal=spaced) if spaced else None


@rule("Numerical test")
def derive_invariant_by_testing(goal: InvariantHolds, solver: Solver) -> Step[bool | Nonexistent]:
    """An invariant that fails at one point is false."""
    questions = {q.name: q for topic in goal.plan.topics for q in topic.questions}

    def get_result(name: str) -> Result | None:
        if name not in questions or not _is_settled(questions[name], solver):
            return None
        return derive_result(questions[name], goal.plan, solver)

    try:
        check = INVARIANTS[goal.invariant].check(DerivedResults(goal.plan.model, get_result))
    except InapplicableError as inapplicable:
        return Step(Nonexistent(inapplicable.reason))
    except RefutedError as refuted:
        return Step(False, checks=(Check("numeric", refuted.reason),))
    return Step(True, checks=(check,))


def _is_settled(question: Question, solver: Solver) -> bool:
    """Return whether `question` is cached, by solving it with a zero timeout."""
    try:
        with set_deadline(0):
            solver.solve_or_decline(question.goal)
    except DeadlineExceededError:
        return False
    return True


def plan(request: Request) -> Plan:
    derived = derive.plan(request)
    invariant_questions = tuple(
        Question(
            kinds.INVARIANT, make_sentence(name), InvariantHolds(name, derived), arguments=(name,)
        )
        for name in INVARIANTS
    )
    return replace(
        derived, topics=(*derived.topics, Topic("laws", make_sentence("Laws"), invariant_questions))
    )

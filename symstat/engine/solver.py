"""Goals, rules, and the solver, which tries each rule in order and checks every step."""

from __future__ import annotations

import math
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any, ClassVar, Generic, TypeVar

import sympy as sp
from mpmath.libmp import NoConvergence
from sympy.polys.polyerrors import BasePolynomialError

from symstat.algebra.deadline import ComputationAbortedError, SizeLimitError, check_deadline
from symstat.engine.step import Check, Hypothesis, Sentence, Step, make_sentence
from symstat.models.model import NotUnivariateError
from symstat.records import record

V = TypeVar("V")
G = TypeVar("G")

# The exceptions that SymPy and mpmath raise for an expression that they do not support.
_UNSUPPORTED_EXPRESSION_ERRORS = (
    NotImplementedError,
    BasePolynomialError,
    NoConvergence,
    ComputationAbortedError,
)
_REASON_SEPARATOR = "; "


class DeclinedError(Exception):
    """A rule or a check failed. The arguments of `make_sentence` give the reason that users see."""

    def __init__(self, template: str, *arguments: object) -> None:
        super().__init__(template)
        self.reason: Sentence = make_sentence(template, *arguments)


class NotApplicableError(DeclinedError):
    """The goal does not have the form that the rule handles. It adds no reason to the result."""

    def __init__(self) -> None:
        super().__init__("")


class RefutedError(DeclinedError):
    """A check showed that a value is false. An inconclusive check raises `DeclinedError`
    instead.
    """


def check_hypotheses(*hypotheses: Hypothesis) -> Check:
    """Return the check that lists `hypotheses`, or raise if one is false or undecided."""
    for hypothesis in hypotheses:
        if hypothesis.status is None:
            raise DeclinedError("it was not shown that {}", hypothesis.statement)
        if not hypothesis.status:
            raise RefutedError("it is false that {}", hypothesis.statement)
    statements = [hypothesis.statement for hypothesis in hypotheses]
    template = "; ".join(["{}"] * len(statements))
    return Check("theorem", make_sentence(template, *statements), hypotheses)


def require_hypotheses(*hypotheses: Hypothesis) -> Check:
    """Return the check that lists `hypotheses`. The calling rule does not apply unless all hold."""
    if not all(hypothesis.status for hypothesis in hypotheses):
        raise NotApplicableError
    return check_hypotheses(*hypotheses)


@record
class Rule(Generic[G, V]):
    """A theorem: its name, and a function whose docstring is its statement."""

    name: str
    apply: Callable[[G, Solver], Step[V]]


def rule(name: str) -> Callable[[Callable[[G, Solver], Step[V]]], Rule[G, V]]:
    """Return a decorator that makes a `Rule` of a function, which returns a step or raises
    `DeclinedError`.
    """
    return lambda function: Rule(name, function)


@record
class MatrixTheory:
    """The rules and the check of a goal, in a model with vectors or matrices."""

    rules: tuple[Rule[Any, Any], ...]
    check: Callable[[Any, Step[Any]], Sequence[Check]]


class Goal(ABC, Generic[V]):
    """A quantity to derive. Each subclass is a frozen record, so equal goals are solved once."""

    # For a goal whose `model` has vectors: the "module:name" of its `MatrixTheory`, which is
    # imported only then; or "" if `list_rules` and `check` serve. With None it is unsolved.
    matrix_theory: ClassVar[str | None] = None

    @abstractmethod
    def list_rules(self) -> Sequence[Rule[Any, V]]:
        """Return the rules to try, in order."""

    def explain_missing_rule(self) -> str:
        """Return the reason for the failure when no rule applies."""
        return "no rule applies"

    @abstractmethod
    def check(self, step: Step[V]) -> Sequence[Check]:
        """Verify `step.value` by an independent method, or raise `RefutedError` or
        `DeclinedError`.
        """


@record
class UnsupportedGoal(Goal[None]):
    """A goal with no rules, which is unsolved for `reason`."""

    reason: str

    def list_rules(self) -> Sequence[Rule[Any, None]]:
        return ()

    def explain_missing_rule(self) -> str:
        return self.reason

    def check(self, step: Step[None]) -> Sequence[Check]:
        return ()


class Solver:
    """Solves goals and memoizes the outcomes. One solver serves one request, in one thread."""

    def __init__(self) -> None:
        self._outcomes: dict[Goal[Any], Step[Any] | DeclinedError] = {}
        self._used: list[list[Step[Any]]] = [[]]
        # The goals in progress with their depths, and the least depth that a cycle has reached.
        self._depths: dict[Goal[Any], int] = {}
        self._cycle_depth = math.inf
        self.refutations: list[tuple[str, Sentence]] = []

    def __call__(self, goal: Goal[V]) -> Step[V]:
        """Solve `goal` and use its step. If it fails, the calling rule declines with the same
        reason.
        """
        return self.use_step(self.require_step(goal))

    def require_step(self, goal: Goal[V]) -> Step[V]:
        """Solve `goal` without using its step yet. If it fails, the calling rule declines."""
        outcome = self.solve_or_decline(goal)
        if isinstance(outcome, DeclinedError):
            raise DeclinedError("{}", outcome.reason)
        return outcome

    def use_step(self, step: Step[V]) -> Step[V]:
        """Make `step` a premise of the current step, which follows it and inherits its
        conditions.
        """
        if step not in self._used[-1]:
            self._used[-1].append(step)
        return step

    def use_value(self, step: Step[V]) -> Step[V]:
        """Use the value, conditions and checks of `step`, without showing its derivation."""
        return self.use_step(replace(step, lines=(), uses=()))

    def list_goals(self, goal_class: type[G]) -> list[G]:
        """Return the goals of `goal_class` that have an outcome, in the order of solving."""
        return [goal for goal in self._outcomes if isinstance(goal, goal_class)]

    def try_solve(self, goal: Goal[V]) -> Step[V] | None:
        """Return the step for `goal`, or None, without showing it or inheriting its conditions."""
        outcome = self.solve_or_decline(goal)
        return None if isinstance(outcome, DeclinedError) else outcome

    def solve_or_decline(self, goal: Goal[V]) -> Step[V] | DeclinedError:
        """Return the checked step for `goal`, or the error that gives the reason for the failure.

        A failure that depended on an enclosing goal in progress is not memoized, because the same
        goal may succeed once that one is solved.
        """
        if goal in self._outcomes:
            return self._outcomes[goal]
        if goal in self._depths:
            self._cycle_depth = min(self._cycle_depth, self._depths[goal])
            return DeclinedError("the argument would be circular")
        depth = self._depths[goal] = len(self._depths)
        enclosing_cycle_depth, self._cycle_depth = self._cycle_depth, math.inf
        try:
            outcome = self._try_rules(goal)
            if isinstance(outcome, Step) or self._cycle_depth >= depth:
                self._outcomes[goal] = outcome
        finally:
            del self._depths[goal]
            self._cycle_depth = min(self._cycle_depth, enclosing_cycle_depth)
        return outcome

    def _try_rules(self, goal: Goal[V]) -> Step[V] | DeclinedError:
        reasons: list[Sentence] = []
        if (
            getattr(getattr(goal, "model", None), "has_matrices", False)
            and goal.matrix_theory != ""
        ):
            if goal.matrix_theory is None:
                return DeclinedError("this is not derived for a model with vectors")
            theory: MatrixTheory = pkgutil.resolve_name(goal.matrix_theory)
            rules: Sequence[Rule[Any, V]] = theory.rules
            check_step: Callable[[Step[V]], Sequence[Check]] = partial(theory.check, goal)
        else:
            rules, check_step = goal.list_rules(), goal.check
        for candidate in rules:
            check_deadline()
            try:
                step = self._apply_rule(candidate, goal)
                checks = (
                    replace(check, value=step.value) if check.value is None else check
                    for check in (*step.checks, *check_step(step))
                )
                return replace(step, checks=tuple(checks))
            except RefutedError as refuted:
                self.refutations.append((candidate.name, refuted.reason))
                reasons.append(make_sentence("a candidate failed its check ({})", refuted.reason))
            except DeclinedError as declined:
                reasons.append(declined.reason)
            except (SizeLimitError, NotUnivariateError) as error:
                reasons.append(make_sentence("{}", str(error)))
            except _UNSUPPORTED_EXPRESSION_ERRORS:
                reasons.append(
                    make_sentence("the algebra for “{}” could not be done", candidate.name)
                )
        distinct = dict.fromkeys(clause for reason in reasons for clause in _split_reason(reason))
        if not distinct:
            return DeclinedError("{}", goal.explain_missing_rule())
        return DeclinedError(_REASON_SEPARATOR.join(["{}"] * len(distinct)), *distinct)

    def _apply_rule(self, candidate: Rule[Any, V], goal: Goal[V]) -> Step[V]:
        self._used.append([])
        try:
            step = candidate.apply(goal, self)
        finally:
            uses = tuple(self._used.pop())
        inherited = (condition for used in uses for condition in used.conditions)
        conditions = tuple(c for c in dict.fromkeys((*inherited, *step.conditions)) if c != sp.true)
        brief = step.brief and replace(step.brief, full_lines=step.lines)
        return replace(step, rule=candidate.name, uses=uses, conditions=conditions, brief=brief)


def _split_reason(reason: Sentence) -> list[Sentence]:
    """Return the clauses of `reason`, so that repeats from the same failed subgoal can be
    removed.
    """
    runs = groupby(reason.parts, lambda part: part == _REASON_SEPARATOR)
    return [Sentence(tuple(run)) for is_separator, run in runs if not is_separator]

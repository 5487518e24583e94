"""A one-to-one transformation of a model: goals go forward through it, and results come back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.engine.result import (
    Implicit,
    Nonexistent,
    NotUnique,
    Result,
    are_nested,
    list_components,
)
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import Check, Sentence, Step, make_sentence
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.records import record

Conditions: TypeAlias = tuple[sp.Basic, ...]
# A formula about the source model, and the formula about the target model that it restores.
FormulaPair: TypeAlias = tuple[sp.Expr, sp.Expr]

_LEAF_TYPES = (sp.Basic, StatisticalModel, UnivariateSample, Family, Assumptions, Nonexistent, Step)


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` to each formula, step, proof of nonexistence and part of a model in
    `value`.
    """
    if isinstance(value, _LEAF_TYPES):
        return change(value)
    if type(value) in (tuple, list):
        return type(value)(map_leaves(part, change) for part in value)
    if type(value) is dict:
        return {key: map_leaves(part, change) for key, part in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        parts = {f.name: map_leaves(getattr(value, f.name), change) for f in fields(value)}
        return replace(value, **parts)
    return value


def iter_formulas(value: Any) -> Iterator[sp.Basic]:
    parts: list[Any] = []

    def record_part(part: Any) -> Any:
        parts.append(part)
        return part

    map_leaves(value, record_part)
    return (part for part in parts if isinstance(part, sp.Basic))


@record
class ModelTransform:
    """The model `source`, rewritten as the equivalent model `target`.

    Each method is the identity by default. A subclass overrides those that its change affects.
    """

    source: StatisticalModel
    target: StatisticalModel

    def map_formula(self, expr: sp.Basic) -> sp.Basic:
        """Return `expr`, which is in the symbols of `source`, in those of `target`."""
        return expr

    def restore_formula(self, expr: sp.Basic) -> sp.Basic:
        """Return `expr`, which is in the symbols of `target`, in those of `source`."""
        return expr

    def list_premises(self) -> Sequence[Goal[Any]]:
        """Return the goals whose steps show that the two models are equivalent."""
        return ()

    def check_restored(self, pairs: Sequence[FormulaPair], conditions: Conditions) -> None:
        """Raise `RefutedError` unless the formulas of each pair agree, given `conditions` on
        `source`.

        It must not call `restore_formula`. The default accepts only a formula that is unchanged.
        """
        if any(restored != original for restored, original in pairs):
            raise DeclinedError("the change of the formula could not be checked")

    def map_part(self, part: Any) -> Any:
        """Return the counterpart in `target` of a formula, a model or a part of a model."""
        if isinstance(part, sp.Basic):
            return self.map_formula(part)
        return self.target if part == self.source else part

    def restore_part(self, part: Any) -> Any:
        return self.restore_formula(part) if isinstance(part, sp.Basic) else part

    def restore_value(self, value: Any) -> Any:
        """Return the value of a goal about `target` as one about `source`."""
        return map_leaves(self.restrict_claims(value), self.restore_part)

    def restrict_claims(self, value: Any) -> Any:
        """Return `value` without the parts that hold for `target` only."""
        return value

    def map_goal(self, goal: Goal[Any]) -> Goal[Any] | None:
        """Return `goal` as a goal about `target`, or None if it cannot be expressed there."""
        mapped: Goal[Any] = map_leaves(goal, self.map_part)
        return mapped

    def transform_goal(self, goal: Goal[Any]) -> TransformedGoal | None:
        """Return a goal that solves `goal` in `target`. Its value must be invariant."""
        mapped = self.map_goal(goal)
        return None if mapped is None else TransformedGoal(self, mapped)

    def restore_conditions(self, conditions: Conditions) -> Conditions:
        return tuple(map(self.restore_formula, conditions))

    def restore_answer(self, answer: Any) -> Any:
        match answer:
            case tuple():
                return tuple(map(self.restore_answer, answer))
            case Implicit(equations, value):
                equations, value = self.restore_answer((equations, value))
                return replace(answer, equations=equations, value=value)
            case NotUnique(value, low, high):
                value, low, high = self.restore_answer((value, low, high))
                return value if low == high else NotUnique(value, low, high)
        return self.restore_part(answer)

    def restore_result(self, result: Result) -> Result:
        """Return a result about `target` as one about `source`, unsolved if a condition fails."""
        conditions = self.restore_conditions(result.conditions)
        if sp.false in conditions:
            return Result(result.question, "unsolved", reason=self.describe_failure(result))
        return replace(result, answer=self.restore_answer(result.answer), conditions=conditions)

    def describe_failure(self, result: Result) -> Sentence:
        """Return why `result` does not carry over, when `source` violates its conditions."""
        return make_sentence("what was found needs {}", list(result.conditions))

    def compose(self, later: ModelTransform) -> ModelTransform:
        """Return this transform followed by `later`, whose source must be this one's target."""
        if later.source != self.target:
            raise ValueError("the source of the later transform must be the target of this one")
        return ComposedTransform(self.source, later.target, self, later)


@record
class ComposedTransform(ModelTransform):
    first: ModelTransform
    second: ModelTransform

    def map_formula(self, expr: sp.Basic) -> sp.Basic:
        return self.second.map_formula(self.first.map_formula(expr))

    def restore_formula(self, expr: sp.Basic) -> sp.Basic:
        return self.first.restore_formula(self.second.restore_formula(expr))

    def list_premises(self) -> Sequence[Goal[Any]]:
        return (*self.first.list_premises(), *self.second.list_premises())

    def check_restored(self, pairs: Sequence[FormulaPair], conditions: Conditions) -> None:
        """Check each stage. An error in an intermediate formula fails the second stage."""
        restored, originals = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        intermediate = list(map(self.second.restore_formula, originals))
        intermediate_conditions = tuple(map(self.first.map_formula, conditions))
        self.second.check_restored(
            _list_changed_pairs(intermediate, originals), intermediate_conditions
        )
        self.first.check_restored(_list_changed_pairs(restored, intermediate), conditions)

    def map_goal(self, goal: Goal[Any]) -> Goal[Any] | None:
        mapped = self.first.map_goal(goal)
        return mapped and self.second.map_goal(mapped)

    def restore_conditions(self, conditions: Conditions) -> Conditions:
        return self.first.restore_conditions(self.second.restore_conditions(conditions))

    def restore_result(self, result: Result) -> Result:
        return self.first.restore_result(self.second.restore_result(result))


def _list_changed_pairs(restored: Sequence[Any], originals: Sequence[Any]) -> list[FormulaPair]:
    return [(a, b) for a, b in zip(restored, originals, strict=True) if a != b]


@record
class TransformedGoal(Goal[Any]):
    """`inner` is a goal about the target of `transform`. The value is about its source."""

    transform: ModelTransform
    inner: Goal[Any]

    def list_rules(self) -> Sequence[Rule[Any, Any]]:
        return (solve_in_equivalent_model,)

    def check(self, step: Step[Any]) -> Sequence[Check]:
        inner = step.uses[-1]
        original = self.transform.restrict_claims(inner.value)
        pairs = _list_changed_pairs(list_components(step.value), list_components(original))
        self.transform.check_restored(pairs, step.conditions)
        return [
            replace(check, value=step.value) if are_nested(inner.value, check.value) else check
            for check in inner.checks
        ]


def use_restored(
    step: Step[Any], transform: ModelTransform, solver: Solver
) -> tuple[Step[Any], Conditions]:
    """Build on `step`, which is about the target, and return its conditions on the source.

    The calling step must not inherit a condition in the symbols of the target.
    """
    conditions = transform.restore_conditions(step.conditions)
    unconditional = step if step.conditions == conditions else replace(step, conditions=())
    return solver.use_step(unconditional), conditions


@rule("An equivalent sample")
def solve_in_equivalent_model(goal: TransformedGoal, solver: Solver) -> Step[Any]:
    """What holds of a one-to-one function of the data holds of the data."""
    for premise in goal.transform.list_premises():
        solver(premise)
    outcome = solver.solve_or_decline(goal.inner)
    if isinstance(outcome, DeclinedError):
        raise DeclinedError("{}", outcome.reason)
    inner, conditions = use_restored(outcome, goal.transform, solver)
    return Step(goal.transform.restore_value(inner.value), conditions=conditions, routine=True)

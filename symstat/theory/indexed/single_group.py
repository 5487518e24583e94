"""Answering a question about indexed parameters in the ordinary model of one group."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field, replace
from typing import Any, Literal, TypeAlias

import sympy as sp

from symstat.algebra.functions import Law
from symstat.algebra.sample import SampleProduct
from symstat.engine.answer import derive_result
from symstat.engine.result import Answer, Nonexistent, Plan, Question, list_components
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import Check, Line, Step, make_equation, make_sentence
from symstat.models.grouping import Grouping
from symstat.models.model import StatisticalModel
from symstat.numeric.grouped_samples import GroupedSample
from symstat.numeric.values import Array
from symstat.records import record
from symstat.theory.indexed.group_sums import simplify_grouped, sum_over_units
from symstat.verification.groups import check_on_instances, evaluate_by_group

Aggregation: TypeAlias = Literal["own", "sum", "product"]


@record
class GroupIntroduction(Goal[None]):
    """The sentence that restricts attention to one group."""

    grouping: Grouping

    def list_rules(self) -> Sequence[Rule[Any, None]]:
        return (introduce_single_group,)

    def check(self, step: Step[None]) -> Sequence[Check]:
        return ()


@rule("Independent groups")
def introduce_single_group(goal: GroupIntroduction, solver: Solver) -> Step[None]:
    """Independent groups with parameters of their own can be analyzed one at a time."""
    grouping, indexed = goal.grouping, goal.grouping.model.indexed_parameters
    if not grouping.levels:
        text = "The units are independent, and only one involves {}. So consider that unit alone."
        return Step(None, (make_sentence(text, indexed),))
    text = (
        "The groups are independent, and only one involves {}. So first consider that group alone, "
        "as a sample of size {}."
    )
    return Step(None, (make_sentence(text, indexed, grouping.size_symbol),))


@record
class SingleGroupAnswer(Goal[Answer]):
    """The answer to `question` of the model `single`, for the own group or over all the groups."""

    grouping: Grouping
    single: StatisticalModel
    question: Question = field(compare=False)
    name: str
    aggregation: Aggregation

    def list_rules(self) -> Sequence[Rule[Any, Answer]]:
        return (derive_answer_in_single_group,)

    def check(self, step: Step[Answer]) -> Sequence[Check]:
        return ()  # The rule compares the formula with that of one group, which has its own check.


@rule("One group at a time")
def derive_answer_in_single_group(goal: SingleGroupAnswer, solver: Solver) -> Step[Answer]:
    """A result about a group's own parameters is that of its sample alone. Over independent groups,
    scores, information and risks add, and densities multiply.
    """
    grouping = goal.grouping
    result = derive_result(goal.question, Plan(goal.single, ()), solver)
    if result.step is None:
        raise DeclinedError("{}", result.reason)
    answer = result.answer
    if not isinstance(answer, sp.Expr | tuple | str | bool | Nonexistent):
        raise DeclinedError("the answer for one {} is not a single formula", grouping.noun)
    solver(GroupIntroduction(grouping))
    conditions = tuple(map(grouping.restore_formula, result.conditions))
    if isinstance(answer, str | bool | Nonexistent):
        checks = tuple(replace(check, value=None) for check in result.step.checks)
        solver.use_step(_drop_conditions(result.step))
        return Step(answer, (), conditions, checks=checks)
    parts = answer if isinstance(answer, tuple) else (answer,)
    restored = tuple(_aggregate(grouping.restore_formula(part), goal) for part in parts)
    checks = tuple(
        _check_aggregate(goal, new, old, conditions)
        for pair in zip(restored, parts, strict=True)
        for new, old in zip(*map(_list_formulas, pair), strict=True)
    )
    value = restored if isinstance(answer, tuple) else restored[0]
    lines: tuple[Line, ...] = ()
    if goal.aggregation != "own" or (grouping.levels and value != answer):
        action = {
            "own": "In the notation of the whole sample",
            "sum": f"Summed over the {grouping.noun}s",
            "product": f"Multiplied over the {grouping.noun}s",
        }
        lines = (
            make_sentence("{}, this is", action[goal.aggregation]),
            make_equation(
                *filter(None, [goal.question.symbol if goal.aggregation == "own" else None]),
                sp.Tuple(*restored),
                key=True,
            ),
        )
    solver.use_step(_drop_conditions(result.step))
    inherited = (replace(check, value=value) for check in result.step.checks)
    return Step(
        value, lines, conditions, random=goal.question.random, checks=(*inherited, *checks[:1])
    )


def _drop_conditions(step: Step[Any]) -> Step[Any]:
    """Return `step` without its conditions, which are in the notation of one group."""
    return replace(step, conditions=()) if step.conditions else step


def _list_formulas(answer: sp.Expr) -> list[sp.Expr]:
    return list(answer.arguments) if isinstance(answer, Law) else list_components(answer)


def _aggregate(formula: sp.Expr, goal: SingleGroupAnswer) -> sp.Expr:
    grouping = goal.grouping
    if goal.aggregation == "sum":
        return sum_over_units(formula / grouping.size, grouping)
    if goal.aggregation == "product":
        return SampleProduct(formula ** (1 / grouping.size), grouping.observations)
    return (
        formula
        if isinstance(formula, Law) or not grouping.levels
        else simplify_grouped(formula, grouping)
    )


def _check_aggregate(
    goal: SingleGroupAnswer, restored: sp.Expr, single: sp.Expr, conditions: Sequence[sp.Basic]
) -> Check:
    def compute_reference(sample: GroupedSample) -> Array | float:
        values = evaluate_by_group(sample, single)
        if goal.aggregation == "own":
            return values[sample.codes]
        return float(values.sum() if goal.aggregation == "sum" else values.prod())

    description = f"the formula agrees with that of each {goal.grouping.noun} alone"
    if restored == single or (goal.aggregation == "own" and not goal.grouping.levels):
        # Only the notation of a summary of one observation has changed.
        return Check("symbolic", make_sentence(description), value=())
    return check_on_instances(goal.grouping, restored, compute_reference, conditions, description)


def ask_in_single_group(
    question: Question, grouping: Grouping, single: StatisticalModel, aggregation: Aggregation
) -> Question:
    """Return `question` of the model `single` as one about the whole sample."""
    goal = SingleGroupAnswer(grouping, single, question, question.name, aggregation)
    return Question(
        question.kind,
        question.caption,
        goal,
        random=question.random,
        arguments=question.arguments,
        auxiliary_symbols=question.auxiliary_symbols,
        symbol=question.symbol if aggregation == "own" else None,
    )

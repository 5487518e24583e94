"""Routing the questions about data censored by a status or at a failure.

Each goes to the uncensored model in which it has the same answer: that of the likelihood, of the
spaced values or of the lifetimes.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

import sympy as sp

from symstat.algebra.functions import Indicator
from symstat.algebra.sample import SampleSum, Summary
from symstat.algebra.simplify import compute_cost, simplify
from symstat.engine.result import Answer, Plan, Question, list_components
from symstat.engine.solver import DeclinedError, Goal, RefutedError, UnsupportedGoal
from symstat.engine.step import Step
from symstat.models.model import StatisticalModel
from symstat.probability.exponential_form import compute_joint_form
from symstat.results import kinds
from symstat.results.kind import Basis, ResultKind
from symstat.theory.censoring.information import MISSING_TIMES_REASON
from symstat.theory.censoring.spacings import find_spacings
from symstat.theory.hypothesis_tests.goal import BestTest
from symstat.theory.hypothesis_tests.large_sample import AsymptoticTest
from symstat.theory.intervals.topic import ConfidenceInterval
from symstat.theory.transforms.censoring import (
    LifetimeTransform,
    find_spacings_transform,
    list_censored_summaries,
)
from symstat.theory.transforms.indicators import IndicatorTransform
from symstat.theory.transforms.transform import TransformedGoal, iter_formulas, map_leaves
from symstat.verification.numeric_equality import check_equal


@runtime_checkable
class SelfRoutingGoal(Protocol):
    """A goal of a higher layer that wraps another goal, and so decides how to route it."""

    def route_censored(self, question: Question, model: StatisticalModel) -> Question | None:
        """Return `question`, whose goal this is, routed. None leaves it out of the plan."""


def route_plan(plan: Plan) -> Plan:
    """Return `plan` with each question asked of the model in which it has the same answer."""
    model = plan.model

    def route_one_question(question: Question) -> Question | None:
        if isinstance(question.goal, SelfRoutingGoal):
            return question.goal.route_censored(question, model)
        return route_question(question, question.kind, model)

    topics = (
        replace(t, questions=tuple(filter(None, map(route_one_question, t.questions))))
        for t in plan.topics
    )
    return replace(plan, topics=tuple(topics), transform=IndicatorTransform(model, model))


def map_to_spacings(goal: Goal[Any], model: StatisticalModel) -> TransformedGoal | None:
    """Return `goal` as solved for the spaced values, if its statistics are functions of them."""
    transform = find_spacings_transform(model)
    return transform.transform_goal(goal) if transform else None


def map_to_lifetimes(goal: Goal[Any], model: StatisticalModel) -> Goal[Any] | None:
    """Return `goal` about the lifetimes, if its statistics are ordered failure times."""
    return LifetimeTransform(model, model.uncensored).map_goal(goal)


def route_subgoal(goal: Goal[Any], model: StatisticalModel) -> Goal[Any]:
    """Return `goal`, which needs the distribution of the sample, as it can be solved."""
    return map_to_spacings(goal, model) or UnsupportedGoal(_explain_unsupported(goal, model))


def route_question(question: Question, kind: ResultKind, model: StatisticalModel) -> Question:
    """Return `question` asked of the model that the basis of `kind` selects, or refused."""
    goal, stops = question.goal, is_failure_censored(model)
    if kind.basis is Basis.LIKELIHOOD:
        return question
    if kind.basis is Basis.IID_SAMPLE:
        return reject_question(
            question,
            "it is derived only for observations that are independent and identically distributed",
        )
    of_lifetimes = kind.basis is Basis.OBSERVATION or (kind.basis is Basis.FAMILY and stops)
    if not of_lifetimes and (spaced := route_to_spacings(question, kind, model)):
        return spaced
    if isinstance(goal, ConfidenceInterval) and goal.method is None:
        return replace(question, goal=replace(goal, method="wald"))
    if _is_likelihood_based(goal, kind, model):
        return _rewrite_in_failure_counts(question, model) if kind == kinds.SUFFICIENT else question
    of_statistic = stops and kind.basis is Basis.STATISTIC
    if (of_lifetimes or of_statistic) and (restated := map_to_lifetimes(goal, model)):
        return replace(question, goal=restated)
    return reject_question(question, _explain_unsupported(goal, model))


def _rewrite_in_failure_counts(question: Question, model: StatisticalModel) -> Question:
    """Return `question` with the count of failures in place of the count of censored units."""

    def replace_count(statistic: sp.Basic) -> sp.Basic:
        if not (isinstance(statistic, SampleSum) and isinstance(statistic.term, Indicator)):
            return statistic
        for sample in (s for s in model.samples if s.observations == statistic.observations):
            if sample.censoring and statistic.term.has(sample.censoring.time):
                return SampleSum(sample.failed, sample.observations)
        return statistic

    def check_statistic(answer: tuple[sp.Expr, ...], step: Step[Any]) -> None:
        """Check that each component is the checked one, or the sample size minus it."""
        for component, checked in zip(answer, step.value, strict=True):
            if component != checked:
                check_equal(component + checked, checked.observations.size, model)

    return replace(
        question,
        read=lambda value: map_leaves(question.read(value), replace_count),
        check=check_statistic,
    )


def is_failure_censored(model: StatisticalModel) -> bool:
    return all(s.censoring.failures is not None for s in model.samples if s.censoring)


def reject_question(question: Question, reason: str) -> Question:
    return replace(question, goal=UnsupportedGoal(reason))


def _explain_unsupported(goal: Goal[Any], model: StatisticalModel) -> str:
    if not is_failure_censored(model):
        return MISSING_TIMES_REASON
    if list_censored_summaries(goal, model):
        return (
            "of a sample that stops at a failure, this is derived only for functions of the "
            "total time on test and the first failure, or of one or two failure times"
        )
    return (
        "it needs the distribution of the censored sample, which is derived only "
        "where a fixed function of "
        "the lifetime is exponential"
    )


def _is_likelihood_based(goal: Goal[Any], kind: ResultKind, model: StatisticalModel) -> bool:
    """Return whether the likelihood, with the information if there is one, determines `goal`."""
    if kind.basis is Basis.EXPONENTIAL_FORM and not is_failure_censored(model):
        form, times = (
            compute_joint_form(model),
            (s.censoring.time for s in model.samples if s.censoring),
        )
        return not (form.has_mixed_terms or form.log_partition.has(*times))
    if isinstance(goal, ConfidenceInterval):
        return goal.method in ("wald", "score", "likelihood")
    return kind.basis in (Basis.INFORMATION, Basis.POSTERIOR) or isinstance(
        goal, BestTest | AsymptoticTest
    )


def route_to_spacings(
    question: Question, kind: ResultKind, model: StatisticalModel
) -> Question | None:
    if (goal := map_to_spacings(question.goal, model)) is None:
        return None
    spacings, scale = find_spacings(model), sp.S.One
    if kind == kinds.MARGINAL and any(
        abs(s.hazard.diff(s.stopped.variable)) != 1 for s in spacings
    ):
        # The density of the spaced values differs from that of the data by a Jacobian.
        return None
    if kind.basis is Basis.LIMIT:
        units = [s.stopped.size for s in spacings if s.stopped.size.is_Symbol]
        tied = any(formula.has(*units) for formula in iter_formulas(goal.inner))
        if tied or not all(s.spaced.size.is_Symbol for s in spacings):
            return reject_question(question, "it depends on how the failures grow with the units")
        if kind == kinds.ASYMPTOTIC_VARIANCE:
            if len(model.samples) > 1:
                return reject_question(question, "it depends on each sample's fraction of failures")
            # From a variance at the rate √r to one at the rate √n.
            scale = model.samples[0].size / spacings[0].spaced.size

    def read_in_recorded_values(value: Any) -> Answer:
        answer = question.read(value)
        if any(f.has(s.spaced.variable) for f in iter_formulas(answer) for s in spacings):
            raise DeclinedError("what was found is not a simple function of the recorded values")
        if kind == kinds.SUFFICIENT and isinstance(answer, tuple):
            return tuple(part.as_independent(Summary, as_Add=False)[1] for part in answer)
        return scale * answer if isinstance(answer, sp.Expr) else answer

    def check_multiple(answer: Answer, step: Step[Any]) -> None:
        """Check that each formula is a checked one times `scale`; if sufficient, times any
        constant.
        """
        checked = list_components(step.value)
        for part in list_components(answer):
            ratios = (part / c for c in checked if isinstance(c, sp.Expr))
            if not any(
                r == scale or (kind == kinds.SUFFICIENT and not r.has(Summary)) for r in ratios
            ):
                raise RefutedError("the formula is not a multiple of the one that was checked")

    def format_answer(answer: Answer) -> Answer:
        if isinstance(answer, sp.Expr) and any(spacing.start != 0 for spacing in spacings):
            answer = _cancel_size_ratios(answer, model)
        return question.present(answer)

    check = check_multiple if kind == kinds.SUFFICIENT or scale != 1 else question.check
    return replace(
        question, goal=goal, read=read_in_recorded_values, check=check, present=format_answer
    )


def _cancel_size_ratios(answer: sp.Expr, model: StatisticalModel) -> sp.Expr:
    """Simplify `answer` termwise: a restored first failure has a factor n/r, which usually
    cancels.
    """
    terms = (simplify(term, model.uncensored.domain) for term in sp.Add.make_args(answer))
    return min(answer, sp.Add(*terms), key=compute_cost)

"""Routing the questions about a sample of tuples that need a univariate theorem."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from symstat.engine.result import Plan, Question
from symstat.engine.solver import Goal
from symstat.models.model import StatisticalModel
from symstat.probability.exponential_form import compute_joint_form
from symstat.probability.separation import list_parametric_endpoints, separate_log_density
from symstat.results import kinds
from symstat.results.kind import Basis, ResultKind
from symstat.theory.transforms.transform import TransformedGoal

_REDUCED_KINDS = (
    *(kinds.UMVUE, kinds.UMVUE_VARIANCE, kinds.IS_SUFFICIENT, kinds.IS_COMPLETE),
    *(kinds.RAO_BLACKWELL, kinds.BAYES_RISK, kinds.BAYES_ESTIMATOR_RISK, kinds.MINIMAX),
)
# The general theorems give these in an exponential family.
_FACTORIZATION_KINDS = (kinds.EXPONENTIAL_FAMILY, kinds.IDENTIFIABLE)
_POSTERIOR_KINDS = (kinds.POSTERIOR_MEAN, kinds.POSTERIOR_VARIANCE)
# The results of a test or of a confidence interval.
_INFERENCE_KINDS = (
    *(kinds.STATISTIC, kinds.NULL_DISTRIBUTION, kinds.REJECTION_REGION, kinds.CRITICAL_VALUE),
    *(kinds.RANDOMIZATION, kinds.P_VALUE, kinds.POWER, kinds.OPTIMAL, kinds.SAMPLE_SIZE),
    *(kinds.LOWER, kinds.UPPER, kinds.COVERAGE, kinds.PIVOT),
)


def route_plan(plan: Plan) -> Plan:
    """Return `plan` with each question that needs it asked of a univariate equivalent."""
    topics = (
        replace(topic, questions=tuple(route_question(q, plan.model) for q in topic.questions))
        for topic in plan.topics
    )
    return replace(plan, topics=tuple(topics))


def route_question(question: Question, model: StatisticalModel) -> Question:
    goal = _route_goal(question, model) if len(model.index_sets) == 1 else None
    return question if goal is None else replace(question, goal=goal)


def _route_goal(question: Question, model: StatisticalModel) -> Goal[Any] | None:
    goal, kind = question.goal, question.kind
    if kind in _INFERENCE_KINDS and (exact := _route_exact_inference(goal, kind, model)):
        return exact
    is_limit = kind.basis is Basis.LIMIT
    if kind in (kinds.SUFFICIENT, kinds.COMPLETE):
        # Both take the same route, so that a page factorizes the likelihood once.
        if not model.has_tuples or model.indexed_parameters or _is_full_exponential_family(model):
            return None
    elif not (kind in _REDUCED_KINDS or kind.basis is Basis.STATISTIC or is_limit):
        if kind not in (*_FACTORIZATION_KINDS, *_POSTERIOR_KINDS) or model.indexed_parameters:
            return None
        is_regular = not any(list_parametric_endpoints(f, model) for f in model.factors)
        if is_regular and (
            kind in _POSTERIOR_KINDS
            or separate_log_density(model.factors[0], model).mixed_terms == 0
        ):
            return None
    from symstat.theory.joint.reductions import find_reduction

    reduction = find_reduction(model)
    # A limit for several samples counts the observations of each.
    if reduction is None or (is_limit and len(reduction.target.factors) > 1):
        return None
    return reduction.transform_goal(goal)


def _is_full_exponential_family(model: StatisticalModel) -> bool:
    if any(list_parametric_endpoints(factor, model) for factor in model.factors):
        return False
    form = compute_joint_form(model)
    return bool(form.is_open) and not form.has_mixed_terms


def _route_exact_inference(
    goal: Any, kind: ResultKind, model: StatisticalModel
) -> Goal[Any] | None:
    """Return the goal of a best test or an exact interval in a univariate model, or None."""
    from symstat.theory.hypothesis_tests.goal import BestTest
    from symstat.theory.hypothesis_tests.large_sample import AsymptoticTest
    from symstat.theory.intervals.topic import ConfidenceInterval
    from symstat.theory.joint import cuts
    from symstat.theory.joint.reductions import find_reduction

    is_interval = isinstance(goal, ConfidenceInterval)
    if kind in (kinds.LOWER, kinds.UPPER) and not is_interval:
        return None  # The goal computes the endpoint from the data of this model.
    if isinstance(goal, AsymptoticTest) or (
        is_interval and goal.method in ("wald", "score", "likelihood")
    ):
        return None
    reduction = find_reduction(model)
    if reduction is not None and len(reduction.target.factors) == 1:
        return reduction.transform_goal(goal)
    if isinstance(goal, BestTest) and (test_cut := cuts.find_test_cut(goal.problem)):
        return TransformedGoal(test_cut[0], BestTest(test_cut[1]))
    if is_interval and (cut := cuts.find_interval_cut(model, goal.requested.target.value)):
        target = replace(goal.requested.target, value=cut[1])
        request = replace(goal.requested, model=cut[0].target, target=target)
        return TransformedGoal(cut[0], replace(goal, requested=request))
    return None if reduction is None else reduction.transform_goal(goal)

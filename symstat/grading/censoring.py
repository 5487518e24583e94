"""Grading an answer about censored data, in the model that its result is derived in."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from symstat.algebra.sample import SampleMean, SampleProduct, SampleSum
from symstat.engine.result import Question
from symstat.engine.solver import Goal
from symstat.models.model import StatisticalModel
from symstat.results import kinds
from symstat.results.kind import ResultKind
from symstat.theory.censoring.routing import (
    is_failure_censored,
    reject_question,
    route_question,
    route_to_spacings,
)
from symstat.theory.transforms.censoring import list_censored_summaries
from symstat.theory.transforms.indicators import IndicatorTransform
from symstat.theory.transforms.transform import map_leaves


def route_grading(
    question: Question,
    kind: ResultKind,
    given: Any,
    replace_given: Callable[[Any], Goal[Any]],
    model: StatisticalModel,
) -> Question:
    """Return the routed `question`, which grades the answer `given` to a result of `kind`.

    `replace_given` returns its goal with another answer.
    """
    if kind == kinds.ASYMPTOTIC_VARIANCE and is_failure_censored(model):
        return reject_question(question, "it depends on how the failures grow with the units")
    spaced = route_to_spacings(question, kind, model) if kind == kinds.MLE else None
    routed = spaced or route_question(question, kind, model)
    if routed.goal is not question.goal:
        return routed
    sums = SampleSum | SampleMean | SampleProduct
    if is_failure_censored(model) and not all(
        isinstance(s, sums) for s in list_censored_summaries(given, model)
    ):
        return reject_question(question, "write the answer in sums, with the indicator of failure")
    transform = IndicatorTransform(model, model)
    return replace(
        question,
        goal=replace_given(map_leaves(given, transform.map_part)),
        read=lambda verdict: question.read(map_leaves(verdict, transform.restore_part)),
    )

"""The goal of an interval by a chosen method, and its section."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

import sympy as sp

from symstat.engine.result import Implicit, Nonexistent, Question, Topic
from symstat.engine.solver import Goal, Rule
from symstat.engine.step import Check, Sentence, Step, make_sentence
from symstat.models.model import StatisticalModel
from symstat.records import record
from symstat.results import kinds
from symstat.theory.intervals import approximate, exact, hoeffding, inversion
from symstat.theory.intervals.conclusion import conclude_interval
from symstat.theory.intervals.records import IntervalEstimate, IntervalRequest, format_percent
from symstat.theory.intervals.restriction import restrict_rule
from symstat.verification.intervals import check_coverage, check_implicit_limits

_EXACT_RULES = (
    exact.derive_interval_by_equal_tails,
    inversion.derive_interval_by_cdf,
    inversion.derive_interval_by_fisher,
)
_RULES_BY_METHOD: dict[str | None, Sequence[Rule[Any, IntervalEstimate]]] = {
    None: (*_EXACT_RULES, approximate.derive_wald_interval),
    "exact": _EXACT_RULES,
    "shortest": (exact.derive_shortest_interval,),
    "hoeffding": (hoeffding.derive_interval_by_hoeffding,),
    "wald": (approximate.derive_wald_interval,),
    "score": (approximate.derive_score_interval,),
    "likelihood": (approximate.derive_likelihood_interval,),
}


@record
class ConfidenceInterval(Goal[IntervalEstimate]):
    """Without a method, an exact interval if one is found, and else Wald's.

    With `within_range`, the interval is intersected with the range of the target.
    """

    requested: IntervalRequest
    method: str | None
    within_range: bool = False

    matrix_theory = "symstat.theory.matrix.intervals:INTERVAL"

    @property
    def model(self) -> StatisticalModel:
        return self.requested.model

    def list_rules(self) -> Sequence[Rule[Any, IntervalEstimate]]:
        rules = _RULES_BY_METHOD[self.method]
        return tuple(map(restrict_rule, rules)) if self.within_range else rules

    def check(self, step: Step[IntervalEstimate]) -> Sequence[Check]:
        interval, request = step.value, self.requested
        endpoints = [
            e.value if isinstance(e, Implicit) else e for e in (interval.lower, interval.upper)
        ]
        covers, conditions = interval.covers, request.fix_conditions(step.conditions)
        implicit = [
            endpoint
            for endpoint in (interval.lower, interval.upper)
            if isinstance(endpoint, Implicit)
        ]
        if covers is not None and interval.inverted is None:
            equations = [request.fix_level(e) for endpoint in implicit for e in endpoint.equations]
            check_implicit_limits(request.model, equations, request.fix_level(covers), conditions)
        if covers is None and (
            interval.implicit_unknown or not isinstance(interval.lower, Implicit)
        ):
            target = request.target.value
            covers = sp.And(
                sp.Le(endpoints[0], target, evaluate=False),
                sp.Le(target, endpoints[1], evaluate=False),
            )
        if covers is None:
            # Each simulated sample would need its own fit, so rely on the checks of the steps used.
            return () if step.checks else step.checks_of_uses
        if unknown := interval.implicit_unknown:
            span = replace(unknown.span, high=request.fix_level(unknown.span.high))
            unknown = replace(unknown, equation=request.fix_level(unknown.equation), span=span)
        level = float(request.fix_level(1 - 2 * request.tail))
        return check_coverage(
            request.model, request.fix_level(covers), level, interval.guarantee, conditions, unknown
        )


_PIVOT_HINT = "Look for a pivot: a function of a sufficient statistic with a known distribution."
_METHOD_DESCRIPTIONS = {
    "shortest": ", as short as its pivot allows",
    "wald": " by Wald's method",
    "score": " from the score",
    "likelihood": " from the likelihood ratio",
    "hoeffding": " that holds for every bounded distribution",
}
_HINTS = {
    "wald": "Use the asymptotic normality of the MLE, and the delta method.",
    "score": "Invert the score test, whose limit comes from the central limit theorem.",
    "likelihood": "Invert the likelihood ratio test, using Wilks's theorem.",
    "hoeffding": "Invert Hoeffding's inequality.",
}


def _get_pivot(interval: IntervalEstimate) -> sp.Expr | Nonexistent:
    return (
        Nonexistent(make_sentence("this interval is not built on one"))
        if interval.pivot is None
        else interval.pivot
    )


def make_limit_caption(request: IntervalRequest, side: str, adjective: str = "") -> Sentence:
    """Return the caption of a limit. The first one's is that of the whole interval."""
    if request.side or side == "lower":
        return request.describe(adjective)
    return make_sentence("Upper limit for {}", request.target.value)


def build_interval_topic(
    request: IntervalRequest,
    method: str | None,
    interval_count: int,
    build_endpoint_goal: Callable[[ConfidenceInterval, str], Goal[Any]] | None = None,
) -> Topic:
    """Build the topic for one of `interval_count` simultaneous intervals.

    `build_endpoint_goal` returns a goal that computes an endpoint from the data, as the `answer` of
    its value.
    """
    goal, target = ConfidenceInterval(request, method, method is None), request.target
    arguments = (target,) if interval_count > 1 else ()
    questions = []
    for kind, name in ((kinds.LOWER, "lower"), (kinds.UPPER, "upper")):
        if request.side in (None, name):
            caption = make_limit_caption(request, name)
            endpoint_goal, attribute = (
                (build_endpoint_goal(goal, name), "answer") if build_endpoint_goal else (goal, name)
            )
            questions.append(
                Question(
                    kind,
                    caption,
                    endpoint_goal,
                    attrgetter(attribute),
                    random=True,
                    arguments=arguments,
                )
            )
    conclude = partial(conclude_interval, request, tuple(questions))
    questions.append(
        Question(
            kinds.COVERAGE,
            make_sentence("Coverage of {}", format_percent(request.level)),
            goal,
            attrgetter("guarantee"),
            arguments=arguments,
        )
    )
    if method in (None, "exact", "shortest"):
        questions.append(
            Question(
                kinds.PIVOT,
                make_sentence("Pivot"),
                goal,
                _get_pivot,
                random=True,
                arguments=arguments,
            )
        )
    joint = (
        f", one of {interval_count} that hold together by Bonferroni's inequality"
        if interval_count > 1
        else ""
    )
    return Topic(
        "interval",
        make_sentence("A {}{}", request.describe(), joint),
        tuple(questions),
        exercise=make_sentence(
            "Find a {}{}.", request.describe(), _METHOD_DESCRIPTIONS.get(method or "", "")
        ),
        conclude=conclude,
        hint=make_sentence(_HINTS.get(method or "", _PIVOT_HINT)),
    )

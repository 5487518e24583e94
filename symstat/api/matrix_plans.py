"""The plans of `estimator`, `compare` and `fit` for a model with vectors or matrices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symstat.algebra.matrix.nodes import get_shape
from symstat.algebra.matrix.operations import describe_shape
from symstat.api.planning import load_request_data, read_targets
from symstat.api.requests import Request
from symstat.api.statistics import read_statistics
from symstat.engine.result import Plan, Topic
from symstat.engine.step import make_sentence
from symstat.errors import InputError
from symstat.models.model import StatisticalModel, Target


def _reject_options(request: Request, *names: str) -> None:
    for name in filter(request.values.get, names):
        raise InputError(f"--{name} is not supported for a model with vectors")


def _read_target(
    model: StatisticalModel, request: Request, statistics: Sequence[sp.Expr]
) -> Target:
    texts: list[Any] = [] if request["target"] is None else [request["target"]]
    target, *others = read_targets(model, texts) or (None,)
    if target is None or others:
        raise InputError("name what the estimators are for with --target")
    for statistic in statistics:
        if get_shape(statistic) != get_shape(target.value) and statistic != 0:
            raise InputError(
                f"shape mismatch: the statistic is {describe_shape(statistic)}, and the target is "
                f"{describe_shape(target.value)}"
            )
    return target


def plan_estimator(request: Request) -> Plan:
    from symstat.theory.matrix.estimator_topics import build_estimator_topics

    _reject_options(request, "loss")
    texts = [request["statistic"], *filter(None, [request["independent-of"]])]
    model, (statistic, *others) = read_statistics(request, texts)
    target = None if request["target"] is None else _read_target(model, request, [statistic])
    return Plan(model, build_estimator_topics(model, statistic, target, next(iter(others), None)))


def plan_comparison(request: Request) -> Plan:
    from symstat.theory.matrix.comparison import build_comparison_topics

    _reject_options(request, "loss")
    model, statistics = read_statistics(request, request["statistics"])
    target = _read_target(model, request, statistics)
    return Plan(model, build_comparison_topics(model, statistics, target))


def plan_fit(request: Request, model: StatisticalModel) -> Plan:
    from symstat.fitting.matrix.fit import iter_fit_questions

    _reject_options(request, "bias", "bootstrap", "versus")
    data: Any = load_request_data(model, request)
    targets = read_targets(model, request["target"])
    exercise = make_sentence(
        "Find the maximum likelihood estimate of {} from these data, with its standard errors.",
        [target.value for target in targets],
    )
    questions = tuple(iter_fit_questions(model, data, targets))
    return Plan(model, (Topic("fit", make_sentence("Fit"), questions, exercise),), data)

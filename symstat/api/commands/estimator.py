"""The plan of `estimator`."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.sample import OrderStatistic, SampleMedian
from symstat.api.planning import split_statistic
from symstat.api.requests import Request
from symstat.api.statistics import read_statistics, read_target_and_loss
from symstat.builder.sources import find_matrix_declaration
from symstat.engine.result import Plan
from symstat.errors import InputError
from symstat.models.model import StatisticalModel
from symstat.theory.estimators import topics

# A larger number in a statistic may stand for the size, as in sum(x)/1000.
_MAX_SIZE_FREE_NUMBER = 10


def plan(request: Request) -> Plan:
    if find_matrix_declaration(request.declaration):
        from symstat.api.matrix_plans import plan_estimator

        return plan_estimator(request)
    parts, others = (
        split_statistic(request["statistic"]),
        [*filter(None, [request["independent-of"]])],
    )
    model, statistics = read_statistics(request, [*parts, *others])
    statistic = statistics[0] if len(parts) == 1 else sp.Tuple(*statistics[: len(parts)])
    others = list(statistics[len(parts) :])
    has_target = request["target"] is not None or request["loss"] is not None
    if not all(map(topics.is_scalar_statistic, (statistic, *others))) and (has_target or others):
        raise InputError(
            "a target, a loss or --independent-of needs statistics that are one number"
        )
    reduction = topics.build_reduction_topic(
        model, statistic, has_target and bool(model.parameters), *(others or [None])
    )
    sections = (
        [topics.build_distribution_topic(model, statistic)]
        if topics.is_scalar_statistic(statistic)
        else []
    )
    reductions = [reduction] if reduction.questions else []
    if not has_target:
        return Plan(model, (*sections, *reductions))
    target, loss = read_target_and_loss(model, request)
    sections.append(
        topics.build_accuracy_topic(
            model, statistic, target, None if request["loss"] is None else loss
        )
    )
    if model.parameters:
        sections.append(topics.build_efficiency_topic(model, statistic, target))
    sections += reductions
    if all(sample.size.is_Symbol for sample in model.factors):
        sections.append(topics.build_large_sample_topic(model, statistic, target))
    return Plan(model, tuple(sections))


def allows_symbolic_size(request: Request, model: StatisticalModel) -> bool:
    """Exclude a statistic that may be written for the fixed size, since its meaning depends on
    n.
    """
    if len(model.index_sets) > 1:
        return False
    texts = [*split_statistic(request["statistic"]), request["independent-of"] or "0"]
    statistics = sp.Tuple(*read_statistics(request, texts)[1])
    magnitudes = (max(abs(number.p), number.q) for number in statistics.atoms(sp.Rational))
    has_large_number = max(magnitudes, default=0) > _MAX_SIZE_FREE_NUMBER
    return not (has_large_number or statistics.has(SampleMedian, OrderStatistic))

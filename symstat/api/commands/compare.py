"""The plan of `compare`."""

from __future__ import annotations

from symstat.api.requests import Request
from symstat.api.statistics import read_statistics, read_target_and_loss
from symstat.builder.sources import find_matrix_declaration
from symstat.engine.result import Plan
from symstat.errors import InputError
from symstat.theory.estimators import topics
from symstat.theory.estimators.comparison import EstimatorComparison


def plan(request: Request) -> Plan:
    if find_matrix_declaration(request.declaration):
        from symstat.api.matrix_plans import plan_comparison

        return plan_comparison(request)
    model, statistics = read_statistics(request, request["statistics"])
    if not all(map(topics.is_scalar_statistic, statistics)):
        raise InputError("each estimator must be one number")
    _, loss = read_target_and_loss(model, request)
    fixed = loss.value.free_symbols.union(*(sample.family.free_symbols for sample in model.factors))
    if model.censored:
        fixed |= {sample.censoring.failures for sample in model.samples if sample.censoring}
    comparison = EstimatorComparison(
        model, statistics, loss, tuple(c for c in model.known if c not in fixed)
    )
    return Plan(
        model, (topics.build_risk_topic(comparison), topics.build_comparison_topic(comparison))
    )

"""Reading the statistics, target and loss of a request."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.sample import Observation, OrderStatistic, Summary
from symstat.api.losses import build_model_with_loss, read_losses
from symstat.api.planning import read_targets
from symstat.api.requests import Request
from symstat.builder.build import read_statistic
from symstat.errors import InputError
from symstat.models.loss import Loss
from symstat.models.model import StatisticalModel, Target
from symstat.notation.printers.source_printer import format_source

_INDEXED_SUMMARIES = (Observation, OrderStatistic)


def read_statistics(
    request: Request, texts: Sequence[Any]
) -> tuple[StatisticalModel, tuple[sp.Expr, ...]]:
    """Return the model, with n large enough to define the statistics in `texts`, and the
    statistics.
    """
    model = build_model_with_loss(request, [*texts, request["target"]])
    statistics = tuple(read_statistic(model, text) for text in texts)
    indices = (summary.args[2] for summary in sp.Tuple(*statistics).atoms(*_INDEXED_SUMMARIES))
    if ranks := sorted({k.name for k in indices if k.is_Symbol and not k.is_integer}):
        where = (*request.declaration.where, *(f"{k} integer" for k in ranks))
        integer_request = replace(request, declaration=replace(request.declaration, where=where))
        model = build_model_with_loss(integer_request, [*texts, request["target"]])
        statistics = tuple(read_statistic(model, text) for text in texts)
    assumptions = model.assumptions
    for statistic in statistics:
        if unknown := [theta.name for theta in model.parameters if theta in statistic.free_symbols]:
            advice = f"use --known {unknown[0]} if its value is given"
            raise InputError(
                f"a statistic cannot depend on the unknown {unknown[0]}: {advice}",
                format_source(statistic),
            )
        for summary in sp.ordered(statistic.atoms(Summary)):
            size = summary.observations.size
            for condition in _list_size_conditions(summary, size):
                if assumptions.decide(condition) is False:
                    raise InputError(
                        f"{format_source(summary)} is not defined in a sample of {size}"
                    )
                assumptions = assumptions.add_conditions(
                    *assumptions.remove_implied_conditions([condition])
                )
    return replace(model, assumptions=_assume_distinct_indices(statistics, assumptions)), statistics


def _assume_distinct_indices(
    statistics: Sequence[sp.Expr], assumptions: Assumptions
) -> Assumptions:
    """Extend `assumptions` so that observations such as x[1] and x[n] have different indices."""
    for a, b in combinations(sp.ordered(sp.Tuple(*statistics).atoms(Observation)), 2):
        if a.observations == b.observations and (difference := b.args[2] - a.args[2]) != 0:
            side = (
                1
                if assumptions.is_nonnegative(difference)
                else -1
                if assumptions.is_nonpositive(difference)
                else 0
            )
            assumptions = assumptions.add_conditions(
                *assumptions.remove_implied_conditions(
                    [side * difference >= 1 if side else sp.Ne(difference, 0)]
                )
            )
    return assumptions


def _list_size_conditions(summary: Summary, size: sp.Expr) -> list[sp.Basic]:
    if len(summary.args) > 2:
        return [size >= summary.args[2], summary.args[2] >= 1]
    return [size >= 2] if summary.function_name == "var" else []


def read_target_and_loss(model: StatisticalModel, request: Request) -> tuple[Target, Loss]:
    """Return the single target and its loss. A one-parameter model has a default target."""
    target_texts = [] if request["target"] is None else [request["target"]]
    losses = read_losses(model, read_targets(model, target_texts), request)
    if len(losses) != 1:
        raise InputError("name what the estimators are for with --target")
    return losses[0]

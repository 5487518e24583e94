"""The numerical maximum of a likelihood: from the derived formulas, or the derived equations."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from symstat.algebra.deadline import check_deadline
from symstat.fitting.initial_values import list_variable_columns
from symstat.fitting.likelihood import get_likelihood, list_endpoints
from symstat.fitting.optimizer import LikelihoodOptimizer
from symstat.fitting.roots import find_root_in_high_precision
from symstat.fitting.standardization import standardize_data
from symstat.fitting.statistics import evaluate_on_data
from symstat.io.load import DataSet, compute_sample_sizes
from symstat.models.model import StatisticalModel
from symstat.numeric.chebyshev_summation import is_narrow
from symstat.numeric.maximization import Array
from symstat.records import record
from symstat.theory.likelihood import build_loglikelihood
from symstat.theory.mle.estimate import MleSolution


@record
class LikelihoodMaximum:
    """The parameters at the maximum, and the log-likelihood there.

    A value is infinite if the likelihood keeps increasing in that direction, so that there is no
    maximum. `on_boundary` lists the parameters at an endpoint of their range. `ties` are other
    maximizers, and `lower_maximum_count` counts the lower local maxima.
    """

    values: dict[sp.Symbol, float]
    loglikelihood: float
    on_boundary: tuple[sp.Symbol, ...] = ()
    lower_maximum_count: int = 0
    ties: tuple[dict[sp.Symbol, float], ...] = ()

    @property
    def divergent_parameters(self) -> list[sp.Symbol]:
        return [theta for theta, value in self.values.items() if np.isinf(value)]


def find_maximum(
    model: StatisticalModel,
    estimate: MleSolution,
    data: DataSet,
    previous_maximum: LikelihoodMaximum | None = None,
    local: bool = False,
) -> LikelihoodMaximum:
    """Return the maximum on `data`. A refit starts from `previous_maximum`, that of similar data.

    With `local`, only a root of the equations is accepted.
    """
    check_deadline()
    sizes = compute_sample_sizes(model, data)
    if estimate.is_closed_form:
        values = {t: evaluate_on_data(estimate.values[t], sizes, data) for t in model.parameters}
        ties, lower_maximum_count = list[dict[sp.Symbol, float]](), 0
    else:
        (values, *ties), lower_maximum_count = _maximize_by_search(
            model, estimate, data, previous_maximum, local
        )
    if previous_maximum is not None or (
        not estimate.is_closed_form and np.isinf(list(values.values())).any()
    ):
        return LikelihoodMaximum(values, np.nan)
    if not estimate.is_closed_form:
        values, *ties = (
            _round_to_endpoints(model, data, maximizer) for maximizer in (values, *ties)
        )
    loglikelihood_value = evaluate_on_data(build_loglikelihood(model), sizes | values, data)
    return LikelihoodMaximum(
        values,
        loglikelihood_value,
        _list_boundary_parameters(model, sizes | values, data),
        lower_maximum_count,
        tuple(ties),
    )


def _maximize_by_search(
    model: StatisticalModel,
    estimate: MleSolution,
    data: DataSet,
    previous_maximum: LikelihoodMaximum | None,
    local: bool,
) -> tuple[list[dict[sp.Symbol, float]], int]:
    standardization = standardize_data(model, data)
    data, start = (
        standardization.data,
        standardization.to_standardized(previous_maximum.values) if previous_maximum else None,
    )
    with np.errstate(all="ignore"):
        narrow = any(is_narrow(data[sample.variable]) for sample in model.factors)
        if narrow and not any(theta.is_integer for theta in estimate.unknowns):
            points, lower_maximum_count = (
                [find_root_in_high_precision(model, estimate, data, start)],
                0,
            )
        else:
            points, lower_maximum_count = LikelihoodOptimizer(
                model, estimate, data, local
            ).find_maximizers(start)

    def complete_values(point: Array) -> dict[sp.Symbol, float]:
        values = dict(zip(estimate.unknowns, map(float, point), strict=True))
        if np.isfinite(point).all():
            known = compute_sample_sizes(model, data) | values
            values |= {
                t: evaluate_on_data(value, known, data) for t, value in estimate.values.items()
            }
        return standardization.to_original({t: values[t] for t in model.parameters if t in values})

    return list(map(complete_values, points)), lower_maximum_count


def _round_to_endpoints(
    model: StatisticalModel, data: DataSet, values: dict[sp.Symbol, float]
) -> dict[sp.Symbol, float]:
    """Replace a value by 0 or an endpoint if it differs from it only by the root finder's error."""
    likelihood = get_likelihood(model, data)
    point = likelihood.to_point(values)
    scale = max(
        1, *(np.abs(column).max() for column in list_variable_columns(likelihood.subsample))
    )
    for index, theta in enumerate(model.parameters):
        for target in (0.0, *list_endpoints(model, theta)):
            if 0 < abs(error := point[index] - target) < 1e-12 * scale:
                # It is rounding error only if 1e11 times as much is within a few standard errors.
                trials = np.repeat(point[:, None], 3, axis=1)
                trials[index, 1:] = target, target + 1e11 * error
                current, rounded, magnified = likelihood.evaluate(trials)
                if abs(rounded - current) < 1e-9 * (1 + abs(current)) and magnified > current - 2:
                    point[index] = target
    return dict(zip(model.parameters, map(float, point), strict=True))


def _list_boundary_parameters(
    model: StatisticalModel, values: Mapping[sp.Symbol, float], data: DataSet
) -> tuple[sp.Symbol, ...]:
    def is_binding(condition: sp.Basic) -> bool:
        if not isinstance(
            condition, sp.Gt | sp.Ge | sp.Lt | sp.Le
        ) or not condition.free_symbols <= set(values):
            return False
        left, right = (evaluate_on_data(side, values, data) for side in condition.args)
        return abs(left - right) <= 1e-13 * max(abs(left), abs(right))

    relations = sp.Tuple(*model.assumptions.conditions).atoms(Relational)
    binding = [c for c in relations if model.has_parameter(c) and is_binding(c)]
    return tuple(theta for theta in model.parameters if any(c.has(theta) for c in binding))

"""Convert data with a status column, or type II censoring, to a censoring time for each unit."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import sympy as sp

from symstat.errors import InputError
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import Censoring, UnivariateSample
from symstat.notation.printers.source_printer import format_source
from symstat.numeric.censoring import apply_type_two_censoring, compute_censoring_times
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.values import Array, Data
from symstat.numeric.weights import count_observations, get_weights_key, has_fractional_weights


def build_recorded_model(model: StatisticalModel) -> StatisticalModel:
    """Return the model whose variables are the columns of the data."""
    return replace(model.uncensored, factors=tuple(map(_build_recorded_sample, model.samples)))


def _build_recorded_sample(sample: UnivariateSample) -> UnivariateSample:
    if (censoring := sample.censoring) is None:
        return sample
    status = () if censoring.status is None else (censoring.status.lhs,)
    # The experiment may be reported by its failures alone, beside a fixed size.
    size = sample.size if status else sp.Dummy(integer=True, positive=True)
    return UnivariateSample.create(
        censoring.lifetime, size, (*sample.uncensored.covariates, *status)
    )


def add_censoring_times(model: StatisticalModel, recorded: Data) -> dict[sp.Symbol, Array]:
    """Return the data of `model`, given the `recorded` data of `build_recorded_model(model)`."""
    data = dict(recorded)
    for sample in model.samples:
        if (censoring := sample.censoring) is None:
            continue
        x = sample.variable
        if censoring.status is None and get_weights_key(x) in data:
            columns, censored = _stop_weighted_sample(sample, censoring, data)
            data |= columns
        elif censoring.status is None:
            data[x], censored = _stop_sample(sample, censoring, data[x])
        else:
            censored = _compute_censoring_mask(censoring.status, data.pop(censoring.status.lhs))
            if model.has_parameter(censoring.start):
                _require_within_support(censoring, data[x], censored)
        data[censoring.time] = compute_censoring_times(data[x], censored, censoring.side)
    return data


def _compute_censoring_mask(status: sp.Basic, column: Array) -> Array:
    censored = evaluate(status, {status.lhs: column})
    if isinstance(status, sp.Eq) and len(others := np.unique(column[~censored])) > 1:
        codes = ", ".join(f"{code:g}" for code in others[:5])
        raise InputError(
            f"{format_source(status)} marks the censored units, but the others have several codes "
            f"({codes}): mark the failures instead, as {status.lhs} != 1"
        )
    return censored


def _require_within_support(censoring: Censoring, values: Array, censored: Array) -> None:
    """Reject a censored value that would bound a parameter-dependent endpoint, as only exact ones
    do.
    """
    first = (censoring.side * values)[~censored].min(initial=np.inf)
    if (is_early := censored & (censoring.side * values < first)).any():
        raise InputError(
            f"a unit is censored at {values[is_early][0]:.15g}, "
            "beyond every exact value, and may lie "
            f"outside the support, whose endpoint is {format_source(censoring.start)}: "
            "leave such units out, "
            "or give that endpoint a number"
        )


def _count_units(
    sample: UnivariateSample, censoring: Censoring, value_count: int
) -> tuple[int, int]:
    """Return the numbers of failures and of units, if `value_count` values can describe them."""
    failures = censoring.failures
    if failures is None or not failures.is_Integer:
        raise InputError(f"with data the number of failures must be a number, not {failures}")
    count, size = int(failures), int(sample.size) if sample.size.is_Integer else value_count
    has_only_failures = (
        value_count == count and sample.size.is_Integer and len(sample.covariates) == 1
    )
    if count > size or not (has_only_failures or value_count == size):
        raise InputError(
            f"there are {value_count} values for {count} failures: give a value for every unit, "
            "or the failures alone with the number of units as --n"
        )
    return count, size


def _stop_sample(
    sample: UnivariateSample, censoring: Censoring, values: Array
) -> tuple[Array, Array]:
    """Return the values observed at the last failure, and the mask of units still running."""
    count, size = _count_units(sample, censoring, len(values))
    running = np.full(size - len(values), censoring.side * np.inf)
    return apply_type_two_censoring(np.concatenate([values, running]), count, censoring.side)


def _stop_weighted_sample(
    sample: UnivariateSample, censoring: Censoring, data: Data
) -> tuple[dict[sp.Symbol, Array], Array]:
    """Split each row's count into its failures and the units still running at the last failure."""
    x, key = sample.variable, get_weights_key(sample.variable)
    if has_fractional_weights({key: data[key]}):
        raise InputError("an experiment that stops at a failure needs integer counts, not weights")
    count, size = _count_units(sample, censoring, count_observations(data, x))
    order = np.argsort(censoring.side * data[x], kind="stable")
    weights = data[key][order]
    failed = np.clip(count - (np.cumsum(weights) - weights), 0, weights)
    running = weights - failed
    running[-1] += size - weights.sum()
    rows = np.concatenate([order[failed > 0], order[running > 0]])
    censored = np.arange(len(rows)) >= np.count_nonzero(failed)
    columns = {v: data[v][rows] for v in sample.uncensored.observations.variables}
    columns[x] = np.where(censored, columns[x][~censored][-1], columns[x])
    columns[key] = np.concatenate([failed[failed > 0], running[running > 0]])
    return columns, censored

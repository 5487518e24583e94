"""Initial values and unconstrained coordinates for a numerical search."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp

from symstat.models.model import StatisticalModel
from symstat.numeric.maximization import Array, ObjectiveFunction
from symstat.numeric.weights import (
    EmpiricalDistribution,
    get_weights,
    get_weights_key,
    is_weights_key,
)
from symstat.records import record

# Local maxima are located on this many observations, and then refined on all of them.
SUBSAMPLE_SIZE = 300
_CANDIDATE_COUNT = 600
_DIMENSIONLESS_VALUES = np.array([0, 0.03, 0.1, 0.3, 0.5, 0.8, 1, 1.5, 2, 4, 10, 50])


@record
class UnconstrainedTransform:
    """Unconstrained coordinates: the logarithms of the distances from a range's finite
    endpoints.
    """

    low: Array
    high: Array

    def _broadcast_bounds(self, template: Array) -> tuple[Array, Array, Any, Any]:
        low, high = (
            endpoint.reshape(-1, *[1] * (template.ndim - 1)) for endpoint in (self.low, self.high)
        )
        return low, high, np.isfinite(low), np.isfinite(high)

    def to_unconstrained(self, points: Array) -> Array:
        low, high, has_low, has_high = self._broadcast_bounds(points)
        with np.errstate(all="ignore"):
            logs = np.where(has_low, np.log(points - low), 0) - np.where(
                has_high, np.log(high - points), 0
            )
        return np.where(has_low | has_high, logs, points)

    def to_parameters(self, z: Array) -> Array:
        low, high, has_low, has_high = self._broadcast_bounds(z)
        with np.errstate(all="ignore"):
            between = low + (high - low) / (1 + np.exp(-z))
            choices = [between, low + np.exp(z), high - np.exp(-z)]
        return np.asarray(np.select([has_low & has_high, has_low, has_high], choices, z))

    def compute_derivatives(self, z: Array) -> Array:
        """Return the derivative of each parameter in its coordinate `z`."""
        low, high, has_low, has_high = self._broadcast_bounds(z)
        point = self.to_parameters(z)
        with np.errstate(all="ignore"):
            between = (point - low) * (high - point) / (high - low)
            return np.select(
                [has_low & has_high, has_low, has_high], [between, point - low, high - point], 1.0
            )


def build_subsample(
    model: StatisticalModel, data: Mapping[sp.Symbol, Array]
) -> dict[sp.Symbol, Array]:
    """Return evenly spaced order statistics, including the extremes, which bound the support.

    A sample of at most `SUBSAMPLE_SIZE` rows is returned in full, with any weights.
    """
    subsample: dict[sp.Symbol, Array] = {}
    for sample in (model.get_factors(units)[0] for units in model.index_sets):
        x, keys = sample.variable, [v for v in sample.observations.variables if v in data]
        column, weights = data[x], get_weights(data, x)
        rows = np.arange(0, len(column), max(1, len(column) // (100 * SUBSAMPLE_SIZE)))
        rows = np.union1d(rows, [column.argmin(), column.argmax()])
        if len(rows) > SUBSAMPLE_SIZE and sample.size.is_Symbol and weights is not None:
            order = np.argsort(column, kind="stable")
            positions = EmpiricalDistribution.from_column(np.arange(len(order)), weights[order])
            rows = order[positions.compute_quantiles(np.linspace(0, 1, SUBSAMPLE_SIZE))]
        elif len(rows) > SUBSAMPLE_SIZE and sample.size.is_Symbol:
            ranks = np.round(np.linspace(0, len(rows) - 1, SUBSAMPLE_SIZE)).astype(int)
            rows = rows[np.argsort(column[rows], kind="stable")[ranks]]
        elif weights is not None:
            keys += map(get_weights_key, sample.index_set.get_symbols("observed"))
        subsample |= {key: data[key][rows] for key in keys}
    return subsample


def list_variable_columns(data: Mapping[sp.Symbol, Array]) -> list[Array]:
    """Return the columns of `data` other than weights."""
    return [column for key, column in data.items() if not is_weights_key(key)]


def list_reference_values(columns: Sequence[Array]) -> Array:
    """Return candidate values for a location, a scale, a rate or a shape."""
    reference_values: list[Any] = [_DIMENSIONLESS_VALUES, -_DIMENSIONLESS_VALUES[1:9:2]]
    with np.errstate(all="ignore"):
        for column in columns:
            for values in (column, np.log(column[column > 0])):
                if values.size:
                    minimum, lower, median, upper, maximum = np.quantile(
                        values, [0, 0.25, 0.5, 0.75, 1]
                    )
                    spread = (upper - lower) or values.std() or 1
                    sizes = np.abs(
                        [spread, spread / 4, spread**2, median, median**2, median / spread]
                    )
                    margins = np.array([0.05, 1]) * (maximum - minimum + spread)
                    reference_values += [
                        [lower, median, median, upper],
                        minimum - margins,
                        maximum + margins,
                        sizes,
                        1 / sizes,
                    ]
    combined = np.concatenate(reference_values)
    return np.asarray(combined[np.isfinite(combined)])


def choose_starting_points(
    objective: ObjectiveFunction,
    transform: UnconstrainedTransform,
    columns: Sequence[Array],
    count: int,
    endpoints: Sequence[Sequence[float]],
) -> list[Array]:
    """Return up to `count` of the best candidates, if possible one for each local maximum.

    `endpoints` has, for each coordinate, those of the intervals that make up its range.
    """
    generator, reference_values = np.random.default_rng(0), list_reference_values(columns)
    if len(transform.low) == 1:
        reference_values = np.concatenate([reference_values, *columns])
    candidate_lists = []
    for low, high, component_endpoints in zip(
        transform.low, transform.high, endpoints, strict=True
    ):
        interior_values = (
            low + (high - low) * np.linspace(0.05, 0.95, 10) if np.isfinite(high - low) else []
        )
        candidates = np.concatenate(
            [
                reference_values,
                interior_values,
                low + np.abs(reference_values),
                high - np.abs(reference_values),
            ]
        )
        if len(component_endpoints) > 2 or not set(component_endpoints) <= {low, high}:
            between = [
                np.linspace(a, b, 7)
                for a, b in pairwise(
                    [component_endpoints[0] - 1, *component_endpoints, component_endpoints[-1] + 1]
                )
            ]
            candidates = np.concatenate([candidates, *between])
        candidate_lists.append(candidates[(candidates > low) & (candidates < high)])
    if len(candidate_lists) == 1:
        return _find_grid_maxima(objective, np.unique(candidate_lists[0]))[:count]
    guesses = np.array(
        [generator.choice(candidates, _CANDIDATE_COUNT) for candidates in candidate_lists]
    )
    objective_values = objective(guesses)
    best = [
        k
        for k in np.argsort(-objective_values, kind="stable")[:count]
        if np.isfinite(objective_values[k])
    ]
    starts = (_improve_by_coordinates(objective, guesses[:, k], candidate_lists) for k in best)
    return list({start.tobytes(): start for start in starts}.values())


def _find_grid_maxima(objective: ObjectiveFunction, grid: Array) -> list[Array]:
    """Return the local maxima of `objective` on the increasing `grid`, the highest first."""
    objective_values = objective(grid[None])
    padded = np.concatenate([[-np.inf], objective_values, [-np.inf]])
    maxima = np.flatnonzero((objective_values > padded[:-2]) & (objective_values >= padded[2:]))
    return [grid[k : k + 1] for k in maxima[np.argsort(-objective_values[maxima], kind="stable")]]


def _improve_by_coordinates(
    objective: ObjectiveFunction, start: Array, candidate_lists: list[Array]
) -> Array:
    """Return `start` after setting each coordinate in turn to the best of its candidates."""
    for k, candidates in enumerate(candidate_lists):
        line = np.repeat(start[:, None], len(candidates) + 1, axis=1)
        line[k, 1:] = candidates
        start = line[:, np.argmax(objective(line))]
    return start


def compute_step_sizes(objective: ObjectiveFunction, z: Array) -> Array:
    """Return, for each coordinate, the largest step that changes the log-likelihood by under 2."""
    lengths, current_value = 4.0 ** np.arange(-24, 2), objective(z[:, None])[0]
    steps = []
    for k, axis in enumerate(np.eye(len(z))):
        sizes = lengths * max(abs(z[k]), 1) / 4
        perturbed = objective(z[:, None] + np.outer(axis, np.concatenate([sizes, -sizes]))).reshape(
            2, -1
        )
        is_acceptable = np.abs(perturbed.mean(axis=0) - current_value) < 2
        steps.append(
            sizes[is_acceptable].max() if is_acceptable.any() else 1e-3 * max(abs(z[k]), 1)
        )
    return np.array(steps)

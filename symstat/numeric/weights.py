"""Frequency weights: each row of a sample counts as that many observations.

A sample's weights are one more column of its data, under `get_weights_key(response)`. So code that
copies a data set or selects its rows keeps them. Every weight is positive.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symstat.records import record

_KEY_PREFIX = "weights of "
# Relative to the total weight, the rounding error of a cumulative sum of fractional weights.
_RANK_TOLERANCE = 1e-12


@lru_cache(maxsize=256)
def get_weights_key(response: sp.Symbol) -> sp.Symbol:
    """Return the key of the weights. No variable can have its name, which contains spaces."""
    return sp.Symbol(_KEY_PREFIX + response.name, positive=True)


def is_weights_key(symbol: sp.Symbol) -> bool:
    return bool(symbol.name.startswith(_KEY_PREFIX))


def get_weights(data: Mapping[sp.Symbol, Any], response: sp.Symbol) -> Any:
    """Return the weights of the sample of `response` as a vector, or `None` if it has none."""
    weights = data.get(get_weights_key(response))
    return None if weights is None else np.asarray(weights, float).reshape(-1)


def has_fractional_weights(data: Mapping[sp.Symbol, Any]) -> bool:
    return any(np.any(column % 1) for key, column in data.items() if is_weights_key(key))


def count_observations(data: Mapping[sp.Symbol, Any], response: sp.Symbol) -> Any:
    """Return the sample size: the total weight, which is an `int` unless it is fractional."""
    if (weights := get_weights(data, response)) is None:
        return np.shape(data[response])[-1]
    total = float(weights.sum())
    total = total if total.is_integer() else float(f"{total:.15g}")
    return int(total) if total.is_integer() else total


def sum_weighted(terms: Any, weights: Any) -> Any:
    """Sum `terms` along the last axis. `weights` may be `None`."""
    return np.sum(terms if weights is None else terms * weights, axis=-1)


def find_median_indexes(cumulative_weights: Any) -> tuple[Any, Any]:
    """Return the indexes of the sorted rows at which half the weight is reached and exceeded."""
    half = cumulative_weights[..., -1:] / 2
    tolerance = np.minimum(_RANK_TOLERANCE * half, 0.25)
    lower = np.sum(cumulative_weights < half - tolerance, axis=-1)
    return lower, np.sum(cumulative_weights <= half + tolerance, axis=-1)


@record
class EmpiricalDistribution:
    """The sorted `values` of a column, and the total weight of those before each index."""

    values: Any
    cumulative_weights: Any

    @classmethod
    def from_column(cls, values: Any, weights: Any) -> EmpiricalDistribution:
        if weights is None:
            return cls(np.sort(values), np.arange(len(values) + 1.0))
        order = np.argsort(values, kind="stable")
        return cls(values[order], np.concatenate([[0], np.cumsum(weights[order])]))

    @property
    def size(self) -> float:
        return float(self.cumulative_weights[-1])

    def compute_cdf(self, points: Any, is_strict: bool = False) -> Any:
        """Return the fraction of the weight at or below each point, or strictly below it."""
        indexes = np.searchsorted(self.values, points, "left" if is_strict else "right")
        return self.cumulative_weights[indexes] / self.size

    def compute_quantiles(self, probabilities: Any) -> Any:
        """Return the least value at which the distribution function reaches each probability."""
        indexes = np.searchsorted(
            self.cumulative_weights[1:], np.asarray(probabilities) * self.size
        )
        return self.values[np.minimum(indexes, len(self.values) - 1)]

"""The numerical search for a parameter that is an integer."""

from __future__ import annotations

import numpy as np

from symstat.numeric.maximization import Array, ObjectiveFunction


def maximize_over_integers(loglikelihood: ObjectiveFunction, low: float, high: float) -> Array:
    """Return the best integer from `low` to `high`, or the infinite endpoint if there is none."""
    low, high = np.ceil(low), np.floor(high)
    origin = next(endpoint for endpoint in (low, high, 0) if np.isfinite(endpoint))
    offsets = np.concatenate(
        [np.arange(40), np.round(np.geomspace(40, 1e6 * max(abs(origin), 1), 80))]
    )
    grid = np.unique(np.clip(origin + np.concatenate([-offsets, offsets]), low, high))
    loglikelihoods = loglikelihood(grid[None])
    for edge_index, endpoint in ((0, low), (-1, high)):
        if np.isinf(endpoint) and loglikelihoods[edge_index] >= loglikelihoods.max() - 1e-6:
            return np.array([endpoint])
    while True:
        best = int(np.argmax(loglikelihoods))
        left, right = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
        if right - left <= 2:
            return np.array([grid[best]])
        grid = np.unique(np.round(np.linspace(left, right, 21)))
        loglikelihoods = loglikelihood(grid[None])

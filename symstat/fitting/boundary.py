"""Moving the result of a search onto the boundary of the range, or onto a breakpoint."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from symstat.numeric.maximization import ObjectiveFunction
from symstat.numeric.values import Array

# Log-likelihoods that differ by less than this count as equal.
LOGLIKELIHOOD_TOLERANCE = 1e-7


def snap_to_boundary(
    loglikelihood: ObjectiveFunction, start: Array, list_candidates: Callable[[Array, int], Array]
) -> tuple[Array, Array]:
    """Move each coordinate to its best candidate value, if that does not lower the likelihood.

    Returns that point and an allowed point next to it, since the likelihood is −∞ at an open
    endpoint itself.
    """
    point, allowed = start.copy(), start
    for index in range(len(start)):
        candidates = list_candidates(allowed, index)
        if not candidates.size:
            continue
        offsets = 1e-9 * (allowed[index] - candidates)
        is_reached = np.abs(offsets) <= 1e-15 * np.abs(candidates)
        inner = np.where(is_reached, allowed[index], candidates + offsets)
        trials = np.repeat(allowed[:, None], 3 * len(candidates), axis=1)
        trials[index] = np.concatenate([candidates, inner, candidates - offsets])
        values = loglikelihood(trials)
        best = int(np.argmax(values))
        threshold = loglikelihood(allowed[:, None])[0] - LOGLIKELIHOOD_TOLERANCE
        if np.isfinite(values[best]) and values[best] >= threshold:
            point[index], allowed = candidates[best % len(candidates)], trials[:, best]
    return point, allowed


def solve_on_boundary(
    compute_residuals: Callable[[Array], Array], point: Array, is_free: Array, scales: Array
) -> Array:
    """Return `point` with the equations of its free coordinates solved, or unchanged on failure."""
    from scipy.optimize import root

    def apply_steps(steps: Array) -> Array:
        perturbed = point.copy()
        perturbed[is_free] += (steps - 1) * scales[is_free]
        return perturbed

    solved = root(
        lambda u: compute_residuals(apply_steps(u))[is_free], np.ones(is_free.sum()), tol=1e-13
    )
    return apply_steps(solved.x) if np.abs(solved.x - 1).max() < 0.1 else point

"""The profile log-likelihood of one parameter, as numbers."""

from __future__ import annotations

import numpy as np
import sympy as sp

from symstat.algebra.deadline import check_deadline
from symstat.fitting.initial_values import compute_step_sizes
from symstat.numeric.loglikelihood_function import LoglikelihoodFunction
from symstat.numeric.maximization import Array

_STEPS_PER_SIDE = 30
# A drop large enough to show an interval at any usual level.
_MAX_LOGLIKELIHOOD_DROP = 5


def compute_profile(loglikelihood: LoglikelihoodFunction, theta: sp.Symbol) -> tuple[Array, Array]:
    """Return values of `theta` around the maximum in `loglikelihood.values`, and the profile at
    each.
    """
    maximizer, k = (
        loglikelihood.evaluate_parameters({}),
        loglikelihood.model.parameters.index(theta),
    )
    steps = compute_step_sizes(loglikelihood.evaluate_loglikelihood, maximizer)
    max_loglikelihood = loglikelihood.evaluate_loglikelihood(maximizer[:, None])[0]
    profile = {maximizer[k]: max_loglikelihood}
    for side in (-1, 1):
        point, step = maximizer, 1 if theta.is_integer else steps[k] / 5
        for _ in range(_STEPS_PER_SIDE):
            check_deadline()
            previous, point = profile[point[k]], point + side * step * np.eye(len(maximizer))[k]
            point, current = _maximize_along_axes(
                loglikelihood, point, np.delete(np.diag(steps), k, axis=1)
            )
            if not np.isfinite(current):
                break
            profile[point[k]] = current
            if current < max_loglikelihood - _MAX_LOGLIKELIHOOD_DROP:
                break
            step *= 2 if abs(previous - current) < 0.03 else 1
    xs = np.array(sorted(profile))
    return xs, np.array([profile[x] for x in xs])


def _maximize_along_axes(
    loglikelihood: LoglikelihoodFunction, start: Array, axes: Array
) -> tuple[Array, float]:
    from scipy.optimize import minimize

    def compute_negative_loglikelihood(u: Array) -> float:
        return float(-loglikelihood.evaluate_loglikelihood((start + axes @ u)[:, None])[0])

    count = axes.shape[1]
    if not count:
        return start, -compute_negative_loglikelihood(np.zeros(0))
    options = {"initial_simplex": np.eye(count + 1, count, -1) / 4, "xatol": 0.03, "fatol": 1e-3}
    with np.errstate(invalid="ignore"):
        solution = minimize(
            compute_negative_loglikelihood, np.zeros(count), method="Nelder-Mead", options=options
        )
    return start + axes @ solution.x, -float(solution.fun)

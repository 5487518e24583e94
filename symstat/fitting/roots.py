"""The root of the likelihood equations, for data too narrow to compare likelihoods in floats."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
import sympy as sp

from symstat.engine.solver import DeclinedError
from symstat.fitting.optimizer import LikelihoodOptimizer, build_jacobian
from symstat.fitting.statistics import evaluate_on_data
from symstat.io.load import DataSet, compute_sample_sizes
from symstat.models.model import StatisticalModel
from symstat.numeric.maximization import Array
from symstat.theory.mle.estimate import MleSolution

_NEWTON_STEPS = 12
_BRACKET_STEP, _MAX_BRACKET_STEPS = 0.7, 150


def find_root_in_high_precision(
    model: StatisticalModel,
    estimate: MleSolution,
    data: DataSet,
    initial_values: Mapping[sp.Symbol, float] | None,
) -> Array:
    """Return the root: by bracketing if it is unique, or else by a search and Newton's method."""
    optimizer, sizes = (
        LikelihoodOptimizer(model, estimate, data, local=False),
        compute_sample_sizes(model, data),
    )

    def evaluate_formulas(formulas: list[sp.Expr], point: Array) -> Array:
        values = sizes | dict(zip(estimate.unknowns, map(float, point), strict=True))
        if data.chebyshev_evaluator is None:
            return np.array([evaluate_on_data(formula, values, data) for formula in formulas])
        return np.array([data.chebyshev_evaluator(formula, values) for formula in formulas])

    equations, transform = list(estimate.equations), optimizer.transform
    start = (
        np.array([initial_values[theta] for theta in estimate.unknowns]) if initial_values else None
    )
    if (
        estimate.unique
        and len(equations) == 1
        and data.chebyshev_evaluator
        and np.isfinite(transform.low[0])
    ):
        z = 0.0 if start is None else transform.to_unconstrained(start)[0]
        if (
            z := _bracket_and_solve(
                lambda z: evaluate_formulas(equations, transform.to_parameters(np.array([z])))[0], z
            )
        ) is not None:
            return transform.to_parameters(np.array([z]))
    point = optimizer.find_maximizers(initial_values)[0][0]
    jacobian_formulas = build_jacobian(estimate.equations, estimate.unknowns)
    for _ in range(_NEWTON_STEPS):
        if not ((transform.low < point) & (point < transform.high)).all():
            break
        jacobian, residuals = (
            evaluate_formulas(jacobian_formulas, point).reshape(len(point), -1),
            evaluate_formulas(equations, point),
        )
        if not np.isfinite([*jacobian.flat, *residuals]).all() or not np.linalg.det(jacobian):
            break
        step = np.linalg.solve(jacobian, residuals)
        point = point - step
        if (np.abs(step) <= 1e-9 * np.abs(point)).all():
            return point
    raise DeclinedError("the data have too little spread, relative to their size, for the search")


def _bracket_and_solve(score: Callable[[float], float], z: float) -> float | None:
    """Return the one root of `score`, which is positive below it and negative above, or None."""
    from scipy.optimize import brentq

    direction = np.sign(score(z))
    for _ in range(_MAX_BRACKET_STEPS):
        z += direction * _BRACKET_STEP
        if not np.isfinite(score_value := score(z)):
            break
        if score_value * direction <= 0:
            return float(brentq(score, z - direction * _BRACKET_STEP, z, xtol=1e-13))
    return None

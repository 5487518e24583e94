"""Check that univariate samples of functions of a tuple have its likelihood and distribution."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import sympy as sp

from symstat.engine.solver import RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.models.model import StatisticalModel
from symstat.numeric.density import compute_loglikelihood
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.sampling import draw_data, tabulate_distribution
from symstat.numeric.test_points.probes import build_parameter_probes, convert_to_floats
from symstat.numeric.values import Array, Point
from symstat.verification.trial_evaluation import build_numeric_check, describe_point

_DRAW_COUNT = 1000
_LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])


def check_reduction(
    source: StatisticalModel, target: StatisticalModel, definitions: Mapping[sp.Symbol, sp.Expr]
) -> Check:
    """Check `target`, whose new variables and parameters `definitions` gives in those of `source`.

    Each variable without covariates must have its simulated quantiles. If `target` keeps every
    parameter, the log-likelihoods must differ by a function of the data alone. Otherwise
    `target` is one factor of `source`, and its scores must have the simulated mean 0.
    """
    points = [convert_to_floats(probe) for probe in build_parameter_probes(source, 3)]
    is_complete = set(source.parameters) <= set(target.parameters)
    variables = {f.variable: definitions.get(f.variable, f.variable) for f in target.factors}
    count = 0
    for seed, point in enumerate(points[:2]):
        data = draw_data(source, point, _DRAW_COUNT, seed)
        data |= {u: evaluate(value, point | data) for u, value in variables.items()}
        data |= {
            c: evaluate(definitions[c], point | data) for c in _list_new_covariates(target, data)
        }
        values = [_add_new_parameters(p, target, definitions) for p in (point, *points)]
        for factor in (factor for factor in target.factors if not factor.covariates):
            quantiles = tabulate_distribution(factor.family, values[0]).invert(_LEVELS)
            _require_quantiles(data[factor.variable].reshape(-1, 1), quantiles, point)
        rows = {
            symbol: column[:20] if column.ndim > 1 else column for symbol, column in data.items()
        }
        if is_complete:
            _require_proportional_likelihoods(source, target, values, rows)
        else:
            _require_centered_score(target, values[0], data)
        count += 1
    claim = make_sentence("the distribution and the likelihood of the new variables")
    return build_numeric_check(count, claim)


def _list_new_covariates(target: StatisticalModel, data: Point) -> list[sp.Symbol]:
    return [c for factor in target.factors for c in factor.covariates if c not in data]


def _add_new_parameters(
    point: Point, target: StatisticalModel, definitions: Mapping[sp.Symbol, sp.Expr]
) -> Point:
    new = (theta for theta in target.parameters if theta in definitions)
    return point | {theta: float(evaluate(definitions[theta], point)) for theta in new}


def _require_quantiles(draws: Array, quantiles: Array, point: Point) -> None:
    tolerance, slack = 2.5 / np.sqrt(len(draws)) + 0.005, 1e-9 * (1 + np.abs(quantiles))
    below, at_most = (draws < quantiles - slack).mean(0), (draws <= quantiles + slack).mean(0)
    if (below > _LEVELS + tolerance).any() or (at_most < _LEVELS - tolerance).any():
        raise RefutedError("the simulated quantiles differ {}", describe_point(point))


def _require_proportional_likelihoods(
    source: StatisticalModel, target: StatisticalModel, points: list[Point], data: Point
) -> None:
    constants = {s: v for s, v in points[0].items() if s not in source.parameters}
    original, reduced = (
        np.array([compute_loglikelihood(model, point | constants, data) for point in points])
        for model in (source, target)
    )
    is_finite = np.isfinite(original) & np.isfinite(original[0])
    difference = np.where(is_finite, original - original[0] - reduced + reduced[0], 0)
    is_close = np.abs(difference) <= 1e-6 * (1 + np.abs(np.where(is_finite, original, 0)))
    if not is_close.all() or ((original == -np.inf) & np.isfinite(reduced)).any():
        raise RefutedError("the likelihoods are not proportional {}", describe_point(points[0]))


def _require_centered_score(target: StatisticalModel, point: Point, data: Point) -> None:
    """Require that each score of `target` has mean 0 on `data`, which were drawn at `point`."""
    for theta in (theta for theta in target.parameters if not theta.is_integer):
        step = 1e-5 * max(abs(point[theta]), 0.1)
        above, below = (
            compute_loglikelihood(target, point | {theta: point[theta] + s}, data)
            for s in (step, -step)
        )
        scores = ((above - below) / (2 * step))[np.isfinite(above - below)]
        has_moving_support = any(
            sp.Tuple(*factor.family.support).has(theta) for factor in target.factors
        )
        tolerance = 5 * scores.std() / np.sqrt(max(len(scores), 1)) + 1e-6
        if not has_moving_support and abs(scores.mean()) > tolerance:
            raise RefutedError("the score of {} is not centered {}", theta, describe_point(point))

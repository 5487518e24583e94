"""Checks of the two steps of EM against the likelihood of the observed data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import sympy as sp

from symstat.engine.solver import RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.models.model import StatisticalModel
from symstat.numeric.density import compute_loglikelihood
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.sampling import draw_datasets
from symstat.numeric.values import Point
from symstat.verification.trial_evaluation import build_numeric_check, describe_point

_SAMPLE_SIZE = 12
Formulas = Mapping[sp.Symbol, sp.Expr]


def _iter_weighted_samples(
    model: StatisticalModel, weights: Formulas, conditions: Sequence[sp.Basic]
) -> Iterator[tuple[Point, Point, Point]]:
    """Yield a point, a sample drawn there, and that sample with the columns of `weights`."""
    for point, data in draw_datasets(model, conditions, n=_SAMPLE_SIZE):
        yield point, data, data | {w: evaluate(g, point | data) for w, g in weights.items()}


def _evaluate_objective(term: sp.Expr, point: Point, columns: Point) -> float:
    return float(np.sum(evaluate(term, point | columns)))


def check_expected_loglikelihood(
    model: StatisticalModel, term: sp.Expr, weights: Formulas, conditions: Sequence[sp.Basic]
) -> Check:
    """Check Fisher's identity: at the current parameters, Q has the gradient of ℓ."""
    count = 0
    for point, data, columns in _iter_weighted_samples(model, weights, conditions):
        differences = []
        for theta in (theta for theta in model.parameters if not theta.is_integer):
            step = 1e-5 * max(abs(point[theta]), 0.01)
            ends = [point | {theta: point[theta] + sign * step} for sign in (1, -1)]
            totals = [
                (_evaluate_objective(term, end, columns), compute_loglikelihood(model, end, data))
                for end in ends
            ]
            differences.append(np.subtract(*np.array(totals, float)) / (2 * step))
        derivatives = np.array(differences).reshape(-1, 2)
        if derivatives.size and np.isfinite(derivatives).all():
            if not np.allclose(derivatives[:, 0], derivatives[:, 1], rtol=1e-4, atol=1e-4):
                raise RefutedError("Q and the likelihood differ in slope {}", describe_point(point))
            count += 1
    return build_numeric_check(count, make_sentence("that Q has the slope of the log-likelihood"))


def check_em_update(
    model: StatisticalModel,
    term: sp.Expr,
    weights: Formulas,
    updates: Formulas,
    conditions: Sequence[sp.Basic],
) -> Check:
    """Check that `updates` maximize Q locally, and do not lower the likelihood."""
    count = 0
    for point, data, columns in _iter_weighted_samples(model, weights, conditions):
        new = point | {t: float(evaluate(update, point, data)) for t, update in updates.items()}
        maximum = _evaluate_objective(term, new, columns)
        if not np.isfinite(maximum):
            continue
        neighbors = (
            new | {theta: new[theta] + step * max(abs(new[theta]), 0.01)}
            for theta in updates
            for step in (-0.1, -1e-4, 1e-4, 0.1)
        )
        tolerance = 1e-11 * (1 + abs(maximum))
        if any(_evaluate_objective(term, p, columns) > maximum + tolerance for p in neighbors):
            raise RefutedError("the update does not maximize Q {}", describe_point(point))
        before, after = (float(compute_loglikelihood(model, p, data)) for p in (point, new))
        if after < before - 1e-7 * (1 + abs(before)):
            raise RefutedError("the update lowers the likelihood {}", describe_point(point))
        count += 1
    claim = make_sentence("that the update maximizes Q and does not lower the likelihood")
    return build_numeric_check(count, claim)

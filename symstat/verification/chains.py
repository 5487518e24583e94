"""Checking a limiting covariance against the score of a simulated chain in equilibrium."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import sympy as sp

from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.models.model import StatisticalModel
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.sampling import draw_data
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.values import Array, Point

_LENGTH, _WINDOW, _REPLICATES = 90, 30, 1500
_STEP, _TOLERANCE, _POINT_COUNT = 1e-5, 0.08, 2


def check_chain_covariance(
    model: StatisticalModel,
    targets: Sequence[sp.Expr],
    covariance: sp.ImmutableMatrix,
    conditions: Iterable[sp.Basic],
) -> Check:
    """Check the limiting `covariance` of the MLEs of `targets`, where the chain mixes fast."""
    size, confirmed = model.index_sets[0].size, 0
    jacobian = sp.ImmutableMatrix([[tau.diff(t) for t in model.parameters] for tau in targets])
    symbols = [*model.parameters, *model.known]
    simulated = model if size.is_Symbol else None
    for point in choose_test_points(
        model.assumptions, tuple(conditions), relevant_formulas=symbols, count=8
    ):
        if simulated is None or confirmed == _POINT_COUNT:
            break
        values = point | {size: _LENGTH}
        if (inverses := _estimate_inverse_information(model, values)) is None:
            continue
        gradient = evaluate(jacobian, values)
        early, late = (gradient @ inverse @ gradient.T for inverse in inverses)
        scale = np.sqrt(np.outer(np.diag(late), np.diag(late)))
        if not (np.abs(early - late) <= _TOLERANCE / 2 * scale).all():
            continue
        error = np.abs(evaluate(covariance, values) - (early + late) / 2) / scale
        if (error > 4 * _TOLERANCE).any():
            raise RefutedError("the limiting variance differs from that of a simulated chain")
        confirmed += bool((error <= _TOLERANCE).all())
    if not confirmed:
        raise DeclinedError("no simulated chain reached its stationary distribution")
    text = "the limiting variance agrees with the score of {} simulated chains"
    return Check("simulation", make_sentence(text, _REPLICATES))


def _estimate_inverse_information(model: StatisticalModel, values: Point) -> list[Array] | None:
    """Return the inverse covariance of the score in each of the last two windows of a chain."""
    data = draw_data(model, values, _REPLICATES)
    log_density = sp.Add(*(sp.log(factor.family.density) for factor in model.factors))
    scores = np.array(
        [
            evaluate(log_density, {**values, **data, theta: values[theta] + _STEP})
            - evaluate(log_density, {**values, **data, theta: values[theta] - _STEP})
            for theta in model.parameters
        ]
    ) / (2 * _STEP)
    windows = (
        scores[..., start : start + _WINDOW] for start in (_LENGTH - 2 * _WINDOW, _LENGTH - _WINDOW)
    )
    matrices = [np.einsum("arn,brn->ab", w, w) / (_WINDOW * _REPLICATES) for w in windows]
    is_regular = all(np.isfinite(m).all() and np.linalg.det(m) > 0 for m in matrices)
    return [np.linalg.inv(matrix) for matrix in matrices] if is_regular else None

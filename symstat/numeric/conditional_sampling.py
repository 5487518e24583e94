"""Quantiles of a continuous conditional distribution at many values of its parents at once."""

from __future__ import annotations

import numpy as np

from symstat.algebra.deadline import check_deadline
from symstat.models.family import Family, Piece
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.values import Array, Data, UnevaluableError, Values

# The nodes of a double exponential map. The cdf on them has an error of about 1e-3.
_NODES = np.linspace(-3.6, 3.6, 129)
_BATCH_ROWS = 512
_MAX_MASS_ERROR = 0.02


def compute_conditional_quantiles(
    family: Family, values: Values, parents: Data, levels: Array
) -> Array:
    """Return the quantile at each of `levels`, given `parents` that broadcast with them.

    It is nan where the nodes do not resolve the density.
    """
    columns = {s: np.broadcast_to(c, levels.shape).reshape(-1, 1) for s, c in parents.items()}
    flat_levels, quantiles = levels.reshape(-1, 1), np.empty(levels.size)
    for start in range(0, levels.size, _BATCH_ROWS):
        check_deadline()
        rows = slice(start, start + _BATCH_ROWS)
        bindings = {**values, **{symbol: column[rows] for symbol, column in columns.items()}}
        with np.errstate(all="ignore"):
            quantiles[rows] = _invert_batch(family, bindings, flat_levels[rows])[:, 0]
    return quantiles.reshape(levels.shape)


def _invert_batch(family: Family, values: Values, levels: Array) -> Array:
    step, masses = _NODES[1] - _NODES[0], []
    for piece in family.pieces:
        x, derivative = _map_to_piece(piece, values, _NODES[None, :])
        weights = evaluate(piece.density, {**values, family.variable: x}) * derivative
        weights = np.where(np.isfinite(weights), weights, 0) * np.ones_like(levels)
        masses.append((weights[:, 1:] + weights[:, :-1]) * step / 2)
    mass = np.hstack(masses)
    if (mass < -1e-9).any():
        raise UnevaluableError(f"the density of {family.variable} is negative")
    cumulative = mass.cumsum(axis=1)
    thresholds = levels * cumulative[:, -1:]
    cells = np.minimum((cumulative < thresholds).sum(axis=1, keepdims=True), mass.shape[1] - 1)
    upper, width = (np.take_along_axis(array, cells, 1) for array in (cumulative, mass))
    piece_indexes, offsets = np.divmod(cells, len(_NODES) - 1)
    t = _NODES[offsets + 1] - step * (upper - thresholds) / width
    candidates = [_map_to_piece(piece, values, t)[0] for piece in family.pieces]
    is_resolved = np.abs(cumulative[:, -1:] - 1) < _MAX_MASS_ERROR
    return np.where(is_resolved, np.choose(piece_indexes, candidates), np.nan)


def _map_to_piece(piece: Piece, values: Values, t: Array) -> tuple[Array, Array]:
    """Return the point of `piece` for each real `t`, and its derivative in `t`."""
    u, u_derivative = np.pi / 2 * np.sinh(t), np.pi / 2 * np.cosh(t)
    low, high = evaluate(piece.low, values), evaluate(piece.high, values)
    if piece.low.is_infinite and piece.high.is_infinite:
        return np.sinh(u), np.cosh(u) * u_derivative
    if piece.high.is_infinite:
        return low + np.exp(u), np.exp(u) * u_derivative
    if piece.low.is_infinite:
        return high - np.exp(-u), np.exp(-u) * u_derivative
    width = high - low
    return low + width / (1 + np.exp(-2 * u)), width * u_derivative / (2 * np.cosh(u) ** 2)

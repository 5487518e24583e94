"""Log-densities and log-likelihoods that do not overflow."""

from __future__ import annotations

import numpy as np
import sympy as sp

from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.numeric.evaluation import special_functions
from symstat.numeric.evaluation.evaluate import create_float_evaluator, create_mpmath_evaluator
from symstat.numeric.evaluation.float import FloatEvaluator
from symstat.numeric.evaluation.log import LogEvaluator
from symstat.numeric.values import Array, Data, Values
from symstat.numeric.weights import get_weights, sum_weighted

_MAX_REFINEMENTS = 200
# Above this many counts, the density is computed once for each value in their range.
_TABULATION_THRESHOLD = 5000


def compute_log_density(family: Family, values: Values, x: Array, refine: bool = True) -> Array:
    """Return log f(x), or −inf off the closed support. An atom takes precedence over a density.

    With `refine`, values that floats give inaccurately are recomputed in higher precision.
    """
    x = np.asarray(x, float)
    if (
        family.discrete
        and x.size > _TABULATION_THRESHOLD
        and all(np.size(v) == 1 for v in values.values())
    ):
        minimum, maximum = x.min(), x.max()
        if maximum - minimum < _TABULATION_THRESHOLD and np.all(x == np.round(x)):
            table = compute_log_density(family, values, np.arange(minimum, maximum + 1), refine)
            return table.take((x - minimum).astype(np.intp))
    floats = create_float_evaluator({**values, family.variable: x})
    result = np.full(x.shape, -np.inf)
    with np.errstate(all="ignore"):
        for piece in sorted(family.pieces, key=lambda piece: piece.discrete):
            inside = (floats(piece.low) <= x) & (x <= floats(piece.high))
            if piece.discrete and not piece.is_point:
                inside = inside & (x == np.round(x))
            result = np.where(
                inside, _evaluate_log_piece(piece.density, floats, inside & refine), result
            )
    return result


def compute_loglikelihood(model: StatisticalModel, values: Values, data: Data) -> Array:
    """Return the log-likelihood. Arrays in `values` broadcast with all but the last data axis."""
    bindings = {symbol: np.asarray(value, float)[..., None] for symbol, value in values.items()}
    columns = (symbol for units in model.index_sets for symbol in units.observations.variables)
    bindings |= {symbol: data[symbol] for symbol in columns if symbol in data}
    with np.errstate(all="ignore"):
        return sum(
            sum_weighted(
                compute_log_density(s.family, bindings, data[s.variable]),
                get_weights(data, s.variable),
            )
            for s in model.factors
        )


def _evaluate_log_piece(density: sp.Expr, floats: FloatEvaluator, refine_mask: Array) -> Array:
    scaled = LogEvaluator(floats)(density)
    log = np.where(scaled.sign >= 0, scaled.log, np.nan)
    is_inaccurate = refine_mask & ~(scaled.error <= 1e-10 * np.maximum(np.abs(log), 1))
    if not is_inaccurate.any():
        return log
    # Cancellation on the log scale, as in x − μ far from 0, may not arise in plain floats.
    float_log = np.log(floats(density))
    agree = np.abs(float_log - log) <= 4 * scaled.error
    log = np.array(
        np.broadcast_to(np.where(agree & (float_log > -700), float_log, log), is_inaccurate.shape)
    )
    is_inaccurate &= ~np.isnan(scaled.sign + log) | (scaled.error == np.inf)
    if is_inaccurate.sum() <= _MAX_REFINEMENTS:
        columns = {s: np.broadcast_to(floats(s), is_inaccurate.shape) for s in density.free_symbols}
        mp = special_functions.get_mp_context()
        with mp.workdps(40):
            for index in map(tuple, np.argwhere(is_inaccurate)):
                value = create_mpmath_evaluator(
                    {s: column[index] for s, column in columns.items()}
                ).evaluate_real(density)
                log[index] = float(mp.log(value)) if value >= 0 else log[index]
    return log

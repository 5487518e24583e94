"""Evaluation of the statistics of a group, at the level of each unit."""

from __future__ import annotations

import numpy as np
import sympy as sp

from symstat.algebra.groups import GroupMean, GroupStatistic
from symstat.algebra.sample import Observations
from symstat.numeric.evaluation.float import FloatEvaluator
from symstat.numeric.values import Array, UnevaluableError
from symstat.numeric.weights import get_weights


def evaluate_group_statistic(statistic: GroupStatistic, evaluator: FloatEvaluator) -> Array:
    """Return `statistic` at the current levels. Every replicate of the data has the same levels."""
    if missing := [g for g in statistic.levels if g not in evaluator.data]:
        raise UnevaluableError(f"there are no levels of {missing[0]}")
    columns = np.stack([np.ravel(evaluator.data[g]) for g in statistic.levels], axis=-1)
    levels, codes, counts = np.unique(columns, axis=0, return_inverse=True, return_counts=True)
    candidates = (get_weights(evaluator.data, variable) for variable in evaluator.data)
    weights = np.ravel(next((w for w in candidates if w is not None), np.ones(len(columns))))
    values: Array = np.bincount(np.ravel(codes), weights)
    if isinstance(statistic, GroupMean):
        units = Observations(1, *statistic.levels, *sp.ordered(statistic.term.free_symbols))
        terms = evaluator.bind_observations(units)(statistic.term) * weights
        order, starts = np.argsort(np.ravel(codes)), np.cumsum(counts) - counts
        values = np.add.reduceat(terms[..., order], starts, axis=-1) / values
    is_current = np.True_
    for g, level in zip(statistic.levels, levels.T, strict=True):
        is_current = is_current & (np.asarray(evaluator(g))[..., None] == level)
    return np.asarray(np.where(is_current, values, 0.0).sum(axis=-1))

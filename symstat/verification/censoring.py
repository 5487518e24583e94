"""Check claims about type II censoring against simulated censored samples."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
import sympy as sp

from symstat.algebra.sample import Summary
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.numeric.censoring import apply_type_two_censoring, compute_censoring_times
from symstat.numeric.density import compute_loglikelihood
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.sampling import draw_data, draw_from_family, evaluate_size
from symstat.numeric.statistic import estimate_statistic_means
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.values import Array, Data, NumericEstimate, Point, UnevaluableError
from symstat.verification.trial_evaluation import describe_point

_REPLICATES = 10_000
# Smirnov: two such samples from one distribution differ by more with probability 1e-6.
_MAX_KS_DISTANCE = 2.7 * np.sqrt(2 / _REPLICATES)
_STEP = 1e-5


def censor_lifetimes(samples: Sequence[UnivariateSample], values: Point, lifetimes: Data) -> Point:
    """Return the data that `lifetimes` give when each experiment stops at its failure count."""
    data = dict(lifetimes)
    for sample in samples:
        if (censoring := sample.censoring) and censoring.failures is not None:
            x, failure_count = sample.variable, int(evaluate(censoring.failures, values))
            data[x], censored = apply_type_two_censoring(
                lifetimes[x], failure_count, censoring.side
            )
            data[censoring.time] = compute_censoring_times(data[x], censored, censoring.side)
    return data


def estimate_censored_information(
    model: StatisticalModel, parameters: Sequence[sp.Symbol], values: Point
) -> list[NumericEstimate]:
    """Return the upper triangle of the variance of the censored sample's score, row by row."""
    # Every entry is averaged over the same lifetimes.
    scores: dict[sp.Symbol, Array] = {}

    def compute_score_product(a: sp.Symbol, b: sp.Symbol, lifetimes: Data) -> Array:
        for theta in (theta for theta in (a, b) if theta not in scores):
            data, step = (
                censor_lifetimes(model.samples, values, lifetimes),
                _STEP * (abs(values[theta]) or 1),
            )
            up, down = (values | {theta: values[theta] + direction * step} for direction in (1, -1))
            scores[theta] = compute_loglikelihood(model, up, data) - compute_loglikelihood(
                model, down, data
            )
            scores[theta] /= 2 * step
        return scores[a] * scores[b]

    pairs = combinations_with_replacement(parameters, 2)
    return estimate_statistic_means(
        model.uncensored, [partial(compute_score_product, *p) for p in pairs], values
    )


def check_spacings(
    lifetimes: StatisticalModel, sample: UnivariateSample, hazard: sp.Expr, spaced: UnivariateSample
) -> Check:
    """Check that the normalized spacings of censored samples, and their sum, match `spaced`."""
    assert sample.censoring is not None
    unequal = [sp.Lt(spaced.size, sample.size), sp.Gt(spaced.size, 1)]
    test_points = choose_test_points(
        lifetimes, [c for c in unequal if c.is_Relational], count=2
    ) or choose_test_points(lifetimes)
    if not test_points:
        raise DeclinedError("no values were found at which to simulate")
    for values in test_points[:2]:
        x, r = sample.variable, int(evaluate(spaced.size, values))
        observed = censor_lifetimes([sample], values, draw_data(lifetimes, values, _REPLICATES))[x]
        hazards = evaluate(hazard, {**values, x: observed})
        spaced_values = _compute_spaced_values(hazards, r)
        drawn = np.sort(draw_from_family(spaced.family, values, (_REPLICATES, r), seed=1), axis=-1)
        pairs = [
            *zip(spaced_values.T, drawn.T, strict=True),
            (hazards.sum(axis=-1), drawn.sum(axis=-1)),
        ]
        if any(_compute_ks_distance(*pair) > _MAX_KS_DISTANCE for pair in pairs):
            raise RefutedError(
                "the rescaled spacings of censored samples have another distribution {}",
                describe_point(values),
            )
    description = (
        "the values, and the total time on test, have these distributions in {} censored samples"
    )
    return Check("simulation", make_sentence(description, _REPLICATES))


def check_spaced_formulas(
    model: StatisticalModel,
    spacings: Sequence[tuple[UnivariateSample, sp.Expr, UnivariateSample]],
    pairs: Sequence[tuple[sp.Basic, sp.Basic]],
    conditions: Sequence[sp.Basic],
) -> None:
    """Require that each formula in the recorded values equals its counterpart in the spaced ones.

    `spacings` has each censored sample with its hazard and its spaced sample. A formula that has
    no numerical value on the data alone, such as a density in a new variable, is not compared.
    """
    usable = [c for c in conditions if not c.has(Summary)]
    for values in choose_test_points(model.uncensored, usable, count=1, n=5):
        data = censor_lifetimes(model.samples, values, draw_data(model.uncensored, values))
        for sample, hazard, spaced in spacings:
            hazards = evaluate(hazard, values | {sample.variable: data[sample.variable]})
            data[spaced.variable] = _compute_spaced_values(hazards, evaluate_size(spaced, values))
            # Outside a statistic, the two variables stand for one value and its hazard.
            values |= {sample.variable: data[sample.variable][0], spaced.variable: hazards[0]}
        for pair in pairs:
            with suppress(UnevaluableError):
                recorded, original = (evaluate(formula, values, data) for formula in pair)
                if not np.allclose(recorded, original, rtol=1e-6, equal_nan=True):
                    raise RefutedError(
                        "the formula changes value in the recorded data {}", describe_point(values)
                    )


def _compute_spaced_values(hazards: Array, failure_count: int) -> Array:
    """Return the ordered complete sample that has the same normalized spacings."""
    ranks, size = np.arange(failure_count), hazards.shape[-1]
    spacings = np.diff(np.sort(hazards, axis=-1)[..., :failure_count], axis=-1, prepend=0)
    return np.cumsum(spacings * (size - ranks) / (failure_count - ranks), axis=-1)


def _compute_ks_distance(first: Array, second: Array) -> float:
    """Return the Kolmogorov–Smirnov distance between two samples of equal size."""
    fractions = np.searchsorted(np.sort(second), np.sort(first)) / len(first)
    return float(np.abs(fractions - np.arange(len(first)) / len(first)).max())

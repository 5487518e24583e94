"""Check claims about a given statistic against samples drawn from the density."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import sympy as sp

from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.models.model import StatisticalModel
from symstat.numeric.density import compute_loglikelihood
from symstat.numeric.evaluation.evaluate import evaluate, satisfies_conditions
from symstat.numeric.matched_samples import iter_matched_samples
from symstat.numeric.sampling import draw_data
from symstat.numeric.simulation import simulate_statistics
from symstat.numeric.statistic import estimate_statistic_means
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.test_points.probes import draw_parameter_values
from symstat.numeric.values import Array, NumericEstimate, Point
from symstat.verification.trial_evaluation import (
    Trial,
    confirm_trials,
    describe_point,
    evaluate_claimed_value,
)

_DRAW_COUNT = 6000
_LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)
# In standard errors. Some thirty such comparisons exceed it by chance once in 50,000 times.
_MAX_Z_SCORE = 5


def _simulate_outcomes(
    model: StatisticalModel, values: Point, *statistics: sp.Expr, seed: int = 0
) -> Array:
    return simulate_statistics(model, statistics, values, _DRAW_COUNT, seed).round(10)


def _compute_quantile_indicators(outcomes: Array, reference: Array) -> Array:
    """Return indicators of `outcomes` < q and ≤ q at quantiles q of `reference`: both, for ties."""
    cuts = np.nanquantile(reference, _LEVELS, method="lower")[:, None]
    return np.vstack([outcomes < cuts, outcomes <= cuts]).astype(float)


def check_ancillary(
    model: StatisticalModel, statistic: sp.Expr, claimed: bool, conditions: Sequence[sp.Basic]
) -> Check:
    if not (test_points := choose_test_points(model, conditions, 4, 4, [statistic])):
        raise DeclinedError("no values were found at which to simulate the statistic")
    start, *others = test_points
    reference, compared = _simulate_outcomes(model, start, statistic)[0], 0
    for other in others:
        values = start | {theta: other[theta] for theta in model.parameters}
        if all(
            evaluate(c, values, draw_data(model, start)).all()
            for c in (*model.assumptions.conditions, *conditions)
        ):
            # The same seed gives the same covariates.
            (outcomes,) = _simulate_outcomes(model, values, statistic)
            a, b = (
                _compute_quantile_indicators(o, reference).mean(axis=1)
                for o in (reference, outcomes)
            )
            if np.abs(a - b).max() > _MAX_Z_SCORE * np.sqrt(0.5 / _DRAW_COUNT):
                if claimed:
                    raise RefutedError(
                        "its simulated distributions {} and {} differ",
                        describe_point(start),
                        describe_point(values),
                    )
                return Check(
                    "simulation",
                    make_sentence("its simulated distributions differ at two parameter values"),
                )
            compared += 1
    if not (claimed and compared):
        raise DeclinedError("simulation could not tell whether its distribution changes")
    return Check(
        "simulation",
        make_sentence("its simulated distribution is the same at several values of the parameters"),
    )


def check_independence(
    model: StatisticalModel,
    first: sp.Expr,
    second: sp.Expr,
    claimed: bool,
    conditions: Sequence[sp.Basic],
) -> Check:
    test_points = choose_test_points(model, conditions, 3, 3, [first, second])
    for seed, values in enumerate(test_points):
        a, b = (
            _compute_quantile_indicators(o, o)
            for o in _simulate_outcomes(model, values, first, second, seed=seed)
        )
        a, b = (events[events.std(axis=1) > 0.15] for events in (a, b))
        correlations = np.corrcoef(a, b)[: len(a), len(a) :] if len(a) and len(b) else np.zeros(1)
        if np.abs(correlations).max() > _MAX_Z_SCORE / np.sqrt(_DRAW_COUNT):
            if claimed:
                raise RefutedError(
                    "they are associated in simulated samples {}", describe_point(values)
                )
            return Check("simulation", make_sentence("they are associated in simulated samples"))
    if not (claimed and test_points):
        raise DeclinedError("simulation could not tell whether they are independent")
    return Check(
        "simulation", make_sentence("events about the two are uncorrelated in simulated samples")
    )


def _does_likelihood_ratio_vary(
    model: StatisticalModel, values: Point, first: Point, second: Point
) -> bool:
    """Return whether the likelihood ratio of two samples changes with the parameters."""
    parameter_values = draw_parameter_values(model)[1]
    grid: dict[Any, Any] = values | {
        theta: np.append(parameter_values[theta], values[theta]) for theta in model.parameters
    }
    allowed = satisfies_conditions(model.assumptions.conditions, grid) & np.ones(
        len(grid[model.parameters[0]]), bool
    )
    a, b = (compute_loglikelihood(model, grid, data)[allowed] for data in (first, second))
    both = (np.abs(a) < 1e4) & (np.abs(b) < 1e4)
    only_one = (np.isneginf(a) & (np.abs(b) < 500)) | (np.isneginf(b) & (np.abs(a) < 500))
    return bool(only_one.any() or (both.any() and np.ptp(a[both] - b[both]) > 1e-4))


def check_not_sufficient(
    model: StatisticalModel, values: Point, first: Point, second: Point
) -> Check:
    if not _does_likelihood_ratio_vary(model, values, first, second):
        raise RefutedError("the two samples have proportional likelihoods")
    return Check(
        "numeric",
        make_sentence("the likelihood ratio of the two samples changes with the parameters"),
    )


def check_sufficient(model: StatisticalModel, statistics: Sequence[sp.Expr]) -> Check | None:
    """Check sufficiency on samples that agree in `statistics`. Return None if there are none."""
    pairs = list(islice(iter_matched_samples(model, statistics), 6))
    if any(_does_likelihood_ratio_vary(model, *pair) for pair in pairs):
        raise RefutedError(
            "two samples that agree in it have likelihoods that are not proportional"
        )
    if not pairs:
        return None
    return Check("numeric", make_sentence("samples that agree in it have proportional likelihoods"))


def check_bhattacharyya(
    model: StatisticalModel, target: sp.Expr, bound: sp.Expr, conditions: Sequence[sp.Basic]
) -> Check:
    """Check `bound` against finite differences of the likelihood, averaged over small samples."""
    (theta,) = model.parameters

    def generate_trials() -> Iterator[Trial]:
        for values in choose_test_points(model, conditions, 2, 2, [bound]):
            step = 1e-3 * max(abs(values[theta]), 0.1)
            perturbed = [values | {theta: values[theta] + k * step} for k in (-1, 0, 1)]

            def compute_differences(function_values: Any, step: float = step) -> Any:
                low, midpoint, high = function_values
                return np.array([(high - low) / (2 * step), (high - 2 * midpoint + low) / step**2])

            def build_product_statistic(
                j: int, k: int, perturbed: Any = perturbed, differences: Any = compute_differences
            ) -> Any:
                def evaluate_product(data: Any) -> Any:
                    logs = [compute_loglikelihood(model, point, data) for point in perturbed]
                    derivatives = differences(
                        [np.exp(loglikelihood - logs[1]) for loglikelihood in logs]
                    )
                    return derivatives[j] * derivatives[k]

                return evaluate_product

            a, b, c = means = estimate_statistic_means(
                model,
                [
                    build_product_statistic(0, 0),
                    build_product_statistic(0, 1),
                    build_product_statistic(1, 1),
                ],
                values,
            )
            d = compute_differences([float(evaluate(target, point)) for point in perturbed])
            weights = np.linalg.lstsq([[a.value, b.value], [b.value, c.value]], d)[0]
            bound_value = float(d @ weights)
            error = np.abs(weights) @ [[a.error, b.error], [b.error, c.error]] @ np.abs(weights)
            estimate = NumericEstimate(
                bound_value,
                error + 2e-3 * bound_value,
                bound_value,
                means[0].method,
                resolution=0.04,
            )
            yield values, estimate, evaluate_claimed_value(bound, values, estimate)

    return confirm_trials(
        generate_trials(), make_sentence("the bound from differences of the likelihood")
    )

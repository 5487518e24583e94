"""Check consistency and limit distributions against large simulated samples."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import sympy as sp

from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.models.model import StatisticalModel
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.simulation import simulate_statistics
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.values import Array, Point
from symstat.verification.trial_evaluation import describe_point

# Sample sizes and replicates. The second stage is drawn only if the first is inconclusive.
_STAGES = ((256, 1200), (4096, 1200))
_LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])


def _simulate_at_size(
    model: StatisticalModel, statistic: sp.Expr, values: Point, size: int, replicates: int
) -> Array:
    sizes = {sample.size: size for sample in model.factors}
    return simulate_statistics(model, [statistic], values | sizes, replicates)[0]


def _choose_points(
    model: StatisticalModel, conditions: Sequence[sp.Basic], formula: sp.Expr
) -> list[Point]:
    test_points = choose_test_points(model, conditions, 3, 8, sorted(formula.free_symbols, key=str))
    if not test_points:
        raise DeclinedError("no values were found at which to simulate the statistic")
    # Values near 1 make no event rare and no tail long.
    return sorted(
        test_points, key=lambda point: sum(abs(np.log(abs(v) + 0.05)) for v in point.values())
    )


def _iter_error_ratios(model: StatisticalModel, error: sp.Expr, values: Point) -> Iterator[float]:
    """Yield, for each stage, the ratio of a typical error to that in a sample 1/16 of the size."""
    for size, replicates in _STAGES:
        errors = (
            np.abs(_simulate_at_size(model, error, values, k, replicates))
            for k in (size // 16, size)
        )
        small, large = (np.quantile(np.nan_to_num(e, nan=1e300, posinf=1e300), 0.9) for e in errors)
        yield 0.0 if large < 1e-12 else float(large / max(small, 1e-300))


def _require_at_first_or_others(
    predicate: Callable[[Point], bool], test_points: Sequence[Point], failure: str
) -> None:
    """Require `predicate` at the first point or at all others: 4096 is small for a rare event."""
    first, *others = test_points
    if not (predicate(first) or (others and all(map(predicate, others)))):
        raise RefutedError(f"{failure} {{}}", describe_point(first))


def check_convergence(
    model: StatisticalModel, statistic: sp.Expr, target: sp.Expr, conditions: Sequence[sp.Basic]
) -> Check:
    def does_error_shrink(values: Point) -> bool:
        return any(ratio < 0.6 for ratio in _iter_error_ratios(model, statistic - target, values))

    test_points = _choose_points(model, conditions, statistic - target)
    _require_at_first_or_others(
        does_error_shrink, test_points, "its simulated error does not shrink"
    )
    return Check("simulation", make_sentence("its error shrinks as simulated samples grow"))


def check_no_convergence(
    model: StatisticalModel, statistic: sp.Expr, target: sp.Expr, conditions: Sequence[sp.Basic]
) -> Check:
    for values in _choose_points(model, conditions, statistic - target):
        if any(ratio > 0.42 for ratio in _iter_error_ratios(model, statistic - target, values)):
            return Check(
                "simulation", make_sentence("its error does not shrink as simulated samples grow")
            )
    raise RefutedError("its simulated error shrinks as that of a consistent estimator does")


def check_limit_distribution(
    model: StatisticalModel,
    scaled: sp.Expr,
    t: sp.Symbol,
    cdf: sp.Expr,
    conditions: Sequence[sp.Basic],
) -> Check:
    """Check that `cdf` has the right mass below the simulated deciles, and between them."""

    def does_cdf_match(values: Point) -> bool:
        for size, replicates in _STAGES:
            outcomes = _simulate_at_size(model, scaled, values, size, replicates)
            deviations = evaluate(cdf, values | {t: np.nanquantile(outcomes, _LEVELS)}) - _LEVELS
            if np.abs(deviations).max() < 0.065 and abs(deviations[-1] - deviations[0]) < 0.04:
                return True
        return False

    _require_at_first_or_others(
        does_cdf_match,
        _choose_points(model, conditions, scaled),
        "the limiting distribution does not fit simulation",
    )
    return Check(
        "simulation", make_sentence("the limiting distribution fits large simulated samples")
    )

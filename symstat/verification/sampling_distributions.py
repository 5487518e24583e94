"""Check the distribution of a statistic against samples drawn from the model's density."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.intervals import choose_interior_point
from symstat.algebra.sample import Observation, Summary
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.sampling import draw_covariates
from symstat.numeric.simulation import simulate_statistics
from symstat.numeric.test_points.points import choose_test_points
from symstat.verification.trial_evaluation import describe_point, describe_point_count

_REPLICATES = 20_000
_STANDARD_ERRORS = 5.0
# Dense enough in the tails for a few nodes to integrate a power between neighbors.
_LEVELS = 1 / (1 + np.exp(-np.linspace(-5, 5, 27)))
_MAX_SUPPORT_POINTS = 20_000

# The claimed probabilities, and the observed frequencies of the same events.
FrequencyComparison = tuple[Any, Any]
FormulaEvaluator = Callable[[sp.Expr, Any], Any]


def check_sampling_distribution(
    model: StatisticalModel,
    statistic: sp.Expr,
    family: Family,
    value: sp.Expr,
    cdf: sp.Expr | None,
    quantile: Callable[[sp.Expr], sp.Expr | None],
    conditions: Sequence[sp.Basic] = (),
) -> Check:
    """Check that `statistic` is distributed as `value` under `family`, with `cdf` and
    `quantile`.
    """
    if not (family.discrete or family.continuous):
        raise DeclinedError("a distribution with both atoms and a density has no check")
    statistic = statistic.subs(
        {s.variable: Observation(s.variable, s.observations, 1) for s in model.samples}
    )
    trials = choose_test_points(model, conditions, count=2, n=3, relevant_formulas=(statistic,))
    if not trials:
        raise DeclinedError("no values were found at which to check the distribution")
    for values in trials:
        drawn = np.sort(simulate_statistics(model, [statistic], values, _REPLICATES)[0])
        if np.isnan(drawn).mean() > 1e-3:
            raise DeclinedError("the statistic could not be computed {}", describe_point(values))
        evaluate_formula = _create_evaluator(model, family.variable, values)
        if family.discrete:
            comparisons = _iter_mass_comparisons(drawn, family, value, cdf, evaluate_formula)
        else:
            comparisons = _iter_interval_comparisons(
                drawn, family, cdf, quantile(sp.Rational(4, 5)), evaluate_formula
            )
        for expected, observed in comparisons:
            if not np.isfinite(expected).all():
                raise DeclinedError(
                    "the distribution could not be computed {}", describe_point(values)
                )
            spread = np.sqrt(np.abs(expected * (1 - expected)) / _REPLICATES)
            if (np.abs(expected - observed) > _STANDARD_ERRORS * spread + 5e-4).any():
                raise RefutedError(
                    "simulated values do not follow the distribution {}", describe_point(values)
                )
    description = (
        f"the distribution agrees with {{}} simulated samples{describe_point_count(len(trials))}"
    )
    return Check("simulation", make_sentence(description, _REPLICATES))


def check_printed_density(
    model: StatisticalModel,
    family: Family,
    value: sp.Expr,
    density: sp.Expr,
    conditions: Sequence[sp.Basic] = (),
) -> None:
    """Require that `density`, the formula that is printed, agrees with each piece of `family`.

    The statistic is `value` under `family`. The first values of each discrete piece are included.
    """
    t, pieces = family.variable, family.pieces
    if value == t and len(pieces) == 1 and density == pieces[0].density:
        return
    for values in choose_test_points(model, conditions, count=2, n=3):
        evaluate_formula = _create_evaluator(model, t, values)
        for piece in pieces:
            low, high = (
                float(evaluate_formula(endpoint, 0.0)) for endpoint in (piece.low, piece.high)
            )
            point = piece.low if piece.is_point else t
            printed = density.xreplace({t: value.xreplace({t: point})})
            if piece.discrete:
                start = low if np.isfinite(low) else min(high, 2) - 3
                grid = np.arange(start, min(high, start + 3) + 0.5)
            else:
                grid = np.array([float(choose_interior_point(sp.Float(low), sp.Float(high)))])
            expected = evaluate_formula(piece.density, grid)
            is_equal: Any = np.isclose(
                evaluate_formula(printed, grid), expected, rtol=1e-6, atol=1e-12
            )
            if low <= high and not is_equal[np.isfinite(expected)].all():
                raise RefutedError(
                    "the printed density differs from the distribution {}", describe_point(values)
                )


def _create_evaluator(
    model: StatisticalModel, variable: sp.Symbol, values: Mapping[sp.Symbol, Any]
) -> FormulaEvaluator:
    fixed = draw_covariates(model, values)

    def evaluate_formula(expr: sp.Expr, point: Any) -> Any:
        sums = {s: sp.Float(float(evaluate(s, values, fixed))) for s in expr.atoms(Summary)}
        result = evaluate(expr.xreplace(sums), {**values, variable: point})
        return np.broadcast_to(result, np.shape(point))

    return evaluate_formula


def _compute_empirical_cdf(drawn: Any, cuts: Any) -> Any:
    return np.searchsorted(drawn, cuts, side="right") / len(drawn)


def _iter_interval_comparisons(
    drawn: Any,
    family: Family,
    cdf: sp.Expr | None,
    upper_quintile: sp.Expr | None,
    evaluate_formula: FormulaEvaluator,
) -> Iterator[FrequencyComparison]:
    endpoints = np.array(
        [float(evaluate_formula(e, 0.0)) for p in family.pieces for e in (p.low, p.high)]
    )
    tolerance = 1e-9 * np.abs(endpoints[[0, -1]])
    yield (
        np.array([0.0, 1.0]),
        _compute_empirical_cdf(drawn, endpoints[[0, -1]] + [-tolerance[0], tolerance[1]]),
    )
    cuts = drawn[(_LEVELS * len(drawn)).astype(int)]
    grid = np.array(sorted({*cuts, *endpoints[(endpoints > cuts[0]) & (endpoints < cuts[-1])]}))
    nodes, weights = np.polynomial.legendre.leggauss(8)
    midpoint, half = (grid[1:] + grid[:-1]) / 2, np.diff(grid) / 2
    densities = evaluate_formula(family.density, midpoint[:, None] + half[:, None] * nodes)
    yield (
        np.cumsum(densities @ weights * half),
        _compute_empirical_cdf(drawn, grid[1:]) - _compute_empirical_cdf(drawn, grid[0]),
    )
    if cdf is not None:
        yield evaluate_formula(cdf, cuts[4::9]), _compute_empirical_cdf(drawn, cuts[4::9])
    if upper_quintile is not None:
        yield np.array(0.8), _compute_empirical_cdf(drawn, evaluate_formula(upper_quintile, 0.0))


def _iter_mass_comparisons(
    drawn: Any,
    family: Family,
    value: sp.Expr,
    cdf: sp.Expr | None,
    evaluate_formula: FormulaEvaluator,
) -> Iterator[FrequencyComparison]:
    observed, counts = np.unique(drawn.round(9), return_counts=True)
    # Select values by rank: the most frequent of many would be too frequent by chance.
    picked = sorted(set(np.searchsorted(np.cumsum(counts), _LEVELS * len(drawn))))
    observed, frequencies = observed[picked], counts[picked] / len(drawn)
    preimages = observed
    if value != family.variable:
        start = max(float(evaluate_formula(family.low, 0.0)), -_MAX_SUPPORT_POINTS / 2)
        grid = np.arange(
            start, min(float(evaluate_formula(family.high, 0.0)), start + _MAX_SUPPORT_POINTS) + 1
        )
        with np.errstate(invalid="ignore"):
            differences = np.nan_to_num(
                np.abs(evaluate_formula(value, grid) - observed[:, None]), nan=np.inf
            )
        finite = np.isfinite(observed)
        yield frequencies[finite] * (differences.min(axis=1) < 1e-7)[finite], frequencies[finite]
        preimages, observed, frequencies = (
            grid[differences.argmin(axis=1)][finite],
            observed[finite],
            frequencies[finite],
        )
    masses = _evaluate_masses(preimages, family, evaluate_formula)
    yield masses, frequencies
    yield masses.sum(), frequencies.sum()
    if value != family.variable:
        return
    if cdf is not None:
        yield (
            evaluate_formula(cdf, observed[::4]),
            _compute_empirical_cdf(drawn, observed[::4] + 1e-7),
        )
    if np.all(observed % 1 == 0) and np.ptp(observed) < _MAX_SUPPORT_POINTS:
        # In a wide distribution each mass is too small to test, but their cumulative sum is not.
        integer_range = np.arange(observed[0], observed[-1] + 1)
        integer_values = drawn[drawn.round(9) % 1 == 0].round()
        totals = np.searchsorted(integer_values, integer_range, side="right") - np.searchsorted(
            integer_values, integer_range[0]
        )
        yield (
            np.cumsum(_evaluate_masses(integer_range, family, evaluate_formula)),
            totals / len(drawn),
        )


def _evaluate_masses(locations: Any, family: Family, evaluate_formula: FormulaEvaluator) -> Any:
    masses = np.zeros(len(locations))
    for piece in family.pieces:
        low, high = (evaluate_formula(endpoint, 0.0) for endpoint in (piece.low, piece.high))
        inside = (locations >= low - 1e-7) & (locations <= high + 1e-7)
        masses[inside] = evaluate_formula(piece.density, locations[inside])
    return masses

"""Check pivots and the coverage of intervals against samples drawn from the density."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import sympy as sp

from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.models.model import StatisticalModel
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.posterior import ImplicitUnknown
from symstat.numeric.sampling import draw_datasets
from symstat.numeric.simulation import simulate_statistics
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.values import Point
from symstat.verification.trial_evaluation import describe_point, format_number

_DRAW_COUNT, _LIMIT_DRAW_COUNT = 20_000, 400
_STANDARD_ERRORS = 4.5
# For a level that holds only in the limit: the sample size, the draws, and the allowance.
_LARGE_SIZE, _LARGE_DRAW_COUNT, _ALLOWANCE = 300, 2500, 0.01
_COVERAGE_TEMPLATE = "within sampling error, its coverage {} that level in {} simulated samples{}"
_LARGE_SIZE_SUFFIX = f" of {_LARGE_SIZE}"


def _choose_points(
    model: StatisticalModel, conditions: Sequence[sp.Basic], formula: sp.Basic, count: int
) -> list[Point]:
    test_points = choose_test_points(
        model,
        conditions,
        count,
        3,
        sorted(formula.free_symbols & set(model.symbols.values()), key=str),
    )
    if not test_points:
        raise DeclinedError("no values were found at which to simulate")
    return test_points


def _compute_sampling_tolerance(level: float, draw_count: int) -> float:
    return float(_STANDARD_ERRORS * np.sqrt(level * (1 - level) / draw_count) + 1 / draw_count)


def check_pivot(
    model: StatisticalModel,
    pivot: sp.Expr,
    quantile: Callable[[sp.Expr], sp.Expr],
    conditions: Sequence[sp.Basic],
) -> Check:
    for seed, values in enumerate(_choose_points(model, conditions, pivot, 2)):
        (outcomes,) = simulate_statistics(model, [pivot], values, _DRAW_COUNT, seed)
        for level in (sp.Rational(k, 20) for k in (1, 10, 19)):
            frequency = np.mean(outcomes <= evaluate(quantile(level), values))
            if abs(frequency - float(level)) > _compute_sampling_tolerance(
                float(level), _DRAW_COUNT
            ):
                raise RefutedError(
                    "the simulated pivot has another distribution {}", describe_point(values)
                )
    return Check(
        "simulation", make_sentence("the pivot has that distribution in simulated samples")
    )


def check_coverage(
    model: StatisticalModel,
    covers: sp.Basic,
    level: float,
    guarantee: str,
    conditions: Sequence[sp.Basic],
    implicit_unknown: ImplicitUnknown | None = None,
) -> list[Check]:
    """Check the coverage. `guarantee` is "exactly", "at least" or, for a symbolic size, "in the
    limit".
    """
    limiting = guarantee == "in the limit"
    sizes = {s.size: _LARGE_SIZE for s in model.factors if limiting and s.size.is_Symbol}
    if limiting and len(sizes) < len(model.factors):
        return []
    draw_count = (
        _LARGE_DRAW_COUNT
        if limiting
        else _DRAW_COUNT
        // (10 if covers.has(sp.Integral, sp.Sum) else 4 if guarantee == "at least" else 1)
    )
    failures = []
    for seed, values in enumerate(_choose_points(model, conditions, covers, 3)):
        values = values | sizes
        if implicit_unknown:
            values[implicit_unknown.unknown] = implicit_unknown.solve_numerically(values, {})
        coverage = float(simulate_statistics(model, [covers], values, draw_count, seed).mean())
        difference = max(level - coverage, 0) if guarantee == "at least" else abs(coverage - level)
        if difference > _compute_sampling_tolerance(level, draw_count) + _ALLOWANCE * limiting:
            failures.append(
                make_sentence(
                    "it covers {} of simulated samples {}",
                    format_number(coverage),
                    describe_point(values),
                )
            )
        elif limiting:
            # Near the boundary of the range even 300 observations may be too few, so one point
            # suffices.
            return [
                Check(
                    "simulation",
                    make_sentence(
                        _COVERAGE_TEMPLATE, "agrees with", draw_count, _LARGE_SIZE_SUFFIX
                    ),
                )
            ]
    if failures:
        raise RefutedError("{}", failures[0])
    comparison = "is at least" if guarantee == "at least" else "agrees with"
    return [Check("simulation", make_sentence(_COVERAGE_TEMPLATE, comparison, draw_count, ""))]


def check_target_range(
    model: StatisticalModel, target: sp.Expr, low: sp.Expr, high: sp.Expr
) -> None:
    """Require that `target` stays between `low` and `high`, to which an interval is clipped."""
    for values in choose_test_points(model, count=8, relevant_formulas=[target]):
        least, value, greatest = evaluate([low, target, high], values)
        if value < least or value > greatest:
            raise RefutedError(
                "the target lies outside the stated range {}", describe_point(values)
            )


def check_implicit_limits(
    model: StatisticalModel,
    equations: Sequence[sp.Expr],
    covers: sp.Basic,
    conditions: Sequence[sp.Basic],
) -> None:
    """Require that `covers` holds on just the samples where `equations` have one pair of signs."""
    (values, *_) = _choose_points(model, conditions, covers, 1)
    is_covered, *residuals = simulate_statistics(
        model, [covers, *equations], values, _LIMIT_DRAW_COUNT
    )
    is_positive = np.array(residuals) > 0
    pattern = is_positive[:, np.argmax(is_covered), None]
    if (
        (is_positive == pattern).all(axis=0) != is_covered.astype(bool)
    ).mean() > 1 / _LIMIT_DRAW_COUNT:
        raise RefutedError("the equations do not delimit the interval {}", describe_point(values))


def sort_endpoints(
    model: StatisticalModel, pair: Sequence[sp.Expr], constants: dict[sp.Symbol, sp.Expr]
) -> tuple[sp.Expr, sp.Expr]:
    """Return `pair`, the formulas for the endpoints of an interval, with the lower first."""
    difference = (pair[1] - pair[0]).subs(constants)
    differences = [
        float(evaluate(difference, values, data))
        for values, data in draw_datasets(model, n=8, relevant_formulas=[difference])
    ]
    signs = {
        np.sign(difference) for difference in differences if np.isfinite(difference) and difference
    }
    if len(signs) != 1:
        raise DeclinedError("which of the two solutions is the lower depends on the sample")
    return (pair[0], pair[1]) if signs.pop() > 0 else (pair[1], pair[0])

"""Check the pseudo-true value and the sandwich by quadrature under the true distribution."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.engine.solver import RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.numeric.density import compute_log_density
from symstat.numeric.evaluation.evaluate import evaluate, satisfies_conditions
from symstat.numeric.expectation import estimate_expectations
from symstat.numeric.maximization import maximize_by_random_search
from symstat.numeric.sampling import tabulate_distribution
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.values import Array, NumericEstimate, Point
from symstat.verification.asymptotics import invert_symmetric, propagate_errors
from symstat.verification.information import (
    build_score_products,
    build_symmetric_matrix,
    differentiate_log_density,
)
from symstat.verification.trial_evaluation import (
    Trial,
    confirm_trials,
    describe_point,
    evaluate_claimed_value,
)

_NODE_COUNT = 500
_STEP = 1e-4


def _estimate_mean_score(
    model: StatisticalModel, true_family: Family, values: Point
) -> list[NumericEstimate]:
    density = model.samples[0].family.density
    return estimate_expectations(
        true_family,
        [differentiate_log_density(density, theta) for theta in model.parameters],
        values,
    )


def _iter_pseudo_true_points(
    model: StatisticalModel,
    true_family: Family,
    assumptions: Assumptions,
    formulas: Mapping[sp.Symbol, sp.Expr],
    equations: Sequence[sp.Expr],
) -> Iterator[Point]:
    """Yield seeded true values, each with the pseudo-true value from `formulas` and `equations`."""
    free = [theta for theta in model.parameters if theta not in formulas]
    relevant_formulas = [*sp.ordered(true_family.free_symbols), *model.parameters, *model.known]
    system = sp.Tuple(*equations)
    for values in choose_test_points(assumptions, count=3, relevant_formulas=relevant_formulas):
        if free:

            def compute_objective(trial_points: Array, values: Point = values) -> Array:
                trial = values | dict(zip(free, trial_points, strict=True))
                trial |= {theta: evaluate(formula, trial) for theta, formula in formulas.items()}
                return _approximate_mean_log_density(model, true_family, values, trial)

            start, _ = maximize_by_random_search(
                compute_objective, np.array([[values[theta]] for theta in free]), 4, size=60
            )
            root = _solve_equations(system, free, values, start)
            if root is None:
                continue
            values = values | dict(zip(free, map(float, root), strict=True))
        yield values | {
            theta: float(evaluate(formula, values)) for theta, formula in formulas.items()
        }


def _solve_equations(
    system: sp.Tuple, free: Sequence[sp.Symbol], values: Point, start: Array
) -> Array | None:
    from scipy.optimize import root

    def compute_residuals(point: Array) -> Array:
        return evaluate(system, values | dict(zip(free, point, strict=True)))

    solution = root(compute_residuals, start, tol=1e-11, options={"eps": 1e-12})
    is_root = solution.success or np.abs(solution.fun).max() < 1e-12
    return solution.x if is_root else None


def _approximate_mean_log_density(
    model: StatisticalModel, true_family: Family, values: Point, trial: Point
) -> Array:
    """Return the approximate true mean of log f at arrays of parameter values; −inf out of
    range.
    """
    nodes = tabulate_distribution(true_family, values).invert(
        (np.arange(_NODE_COUNT) + 0.5) / _NODE_COUNT
    )
    columns = {symbol: np.asarray(value, float)[..., None] for symbol, value in trial.items()}
    with np.errstate(all="ignore"):
        means = compute_log_density(model.samples[0].family, columns, nodes).mean(axis=-1)
    return np.where(
        satisfies_conditions(model.assumptions.conditions, trial) & ~np.isnan(means), means, -np.inf
    )


def _is_better_fit(
    model: StatisticalModel, true_family: Family, alternative: Point, values: Point
) -> bool:
    """Compare the fits by quadrature, since the search's approximate mean misses a heavy tail."""
    log = sp.log(model.samples[0].family.density, evaluate=False)
    alternative_mean, claimed_mean = (
        estimate_expectations(true_family, [log], point)[0] for point in (alternative, values)
    )
    return bool(
        alternative_mean.value - alternative_mean.error
        > claimed_mean.value + claimed_mean.error + 1e-6 * claimed_mean.scale
    )


def _is_interior(model: StatisticalModel, values: Point) -> bool:
    """Return whether `values` is interior. On the boundary the mean score need not be zero."""
    interior_conditions = (
        c for c in model.assumptions.make_strict().conditions if model.has_parameter(c)
    )
    return bool(satisfies_conditions(interior_conditions, values))


def check_pseudo_true(
    model: StatisticalModel,
    true_family: Family,
    assumptions: Assumptions,
    formulas: Mapping[sp.Symbol, sp.Expr],
    equations: Sequence[sp.Expr] = (),
) -> Check:
    """Check that the mean score vanishes at the fit, and that a search finds no clearly better
    one.
    """
    theta = model.parameters

    def generate_trials() -> Iterator[Trial]:
        for values in _iter_pseudo_true_points(
            model, true_family, assumptions, formulas, equations
        ):

            def compute_objective(trial_points: Array, values: Point = values) -> Array:
                return _approximate_mean_log_density(
                    model, true_family, values, values | dict(zip(theta, trial_points, strict=True))
                )

            center = np.array([[values[a]] for a in theta])
            best, best_value = maximize_by_random_search(compute_objective, center, 2, size=40)
            alternative = values | dict(zip(theta, map(float, best), strict=True))
            if best_value > compute_objective(center)[0] and _is_better_fit(
                model, true_family, alternative, values
            ):
                raise RefutedError(
                    "another value is closer to the true distribution {}", describe_point(values)
                )
            inside = _is_interior(model, values)
            for score in _estimate_mean_score(model, true_family, values):
                if inside or abs(score.value) <= score.error + 1e-9 * score.scale:
                    yield values, score, 0.0

    return confirm_trials(
        generate_trials(), make_sentence("that the mean score vanishes at the pseudo-true value")
    )


def check_sandwich(
    model: StatisticalModel,
    true_family: Family,
    assumptions: Assumptions,
    formulas: Mapping[sp.Symbol, sp.Expr],
    equations: Sequence[sp.Expr],
    covariance: sp.ImmutableMatrix,
) -> Check:
    """Check `covariance`, with the mean score differenced numerically, which tolerates
    breakpoints.
    """
    theta, size = model.parameters, len(model.parameters)
    pairs = list(combinations_with_replacement(theta, 2))

    def compute_sandwich(moments: Array) -> Array:
        bread = invert_symmetric(moments[: len(pairs)], size)
        return bread @ build_symmetric_matrix(moments[len(pairs) :], size) @ bread

    def generate_trials() -> Iterator[Trial]:
        for values in _iter_pseudo_true_points(
            model, true_family, assumptions, formulas, equations
        ):
            derivatives = {
                a: _differentiate_mean_score(model, true_family, values, a) for a in theta
            }
            meat = estimate_expectations(
                true_family, build_score_products(model.samples[0].family, pairs), values
            )
            estimates = propagate_errors(
                compute_sandwich, [*(derivatives[a][theta.index(b)] for a, b in pairs), *meat]
            )
            for estimate, formula in zip(estimates, covariance, strict=True):
                yield values, estimate, evaluate_claimed_value(formula, values, estimate)

    return confirm_trials(generate_trials(), make_sentence("the sandwich variance"))


def _differentiate_mean_score(
    model: StatisticalModel, true_family: Family, values: Point, theta: sp.Symbol
) -> list[NumericEstimate]:
    step = _STEP * (abs(values[theta]) if theta.is_positive else max(abs(values[theta]), 0.1))
    below, above = (
        _estimate_mean_score(model, true_family, values | {theta: values[theta] + s})
        for s in (-step, step)
    )
    derivatives = []
    for low, high in zip(below, above, strict=True):
        derivative = (high.value - low.value) / (2 * step)
        scale = abs(derivative) + _STEP * high.scale / step * 1e-2
        error = (low.error + high.error) / step + 1e-6 * scale
        derivatives.append(
            replace(high, value=derivative, error=error, scale=scale, resolution=1e-3)
        )
    return derivatives

"""Check large-sample formulas against numerical moments of the score and linear algebra."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement, product

import numpy as np
import sympy as sp

from symstat.engine.solver import RefutedError
from symstat.engine.step import Check, Sentence, make_sentence
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.numeric.evaluation.evaluate import evaluate, evaluate_precisely
from symstat.numeric.sampling import draw_covariates, draw_data, draw_datasets, evaluate_size
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.values import Array, Data, NumericEstimate, Point
from symstat.verification.information import (
    build_symmetric_matrix,
    choose_information_points,
    differentiate_log_density,
    estimate_score_variance,
    estimate_summed_means,
)
from symstat.verification.trial_evaluation import (
    Trial,
    confirm_trials,
    describe_point,
    evaluate_claimed_value,
)

_LARGE_SIZE = 10**8


def propagate_errors(
    function: Callable[[Array], Array], inputs: Sequence[NumericEstimate]
) -> list[NumericEstimate]:
    """Return a smooth `function` of `inputs`, with their errors propagated to first order."""
    values, errors, scales = (
        np.array([getattr(e, k) for e in inputs]) for k in ("value", "error", "scale")
    )
    steps = 1e-9 * scales + 1e-300
    with np.errstate(all="ignore"):
        center = np.ravel(function(values))
        perturbed = np.array([np.ravel(function(values + step)) for step in np.diag(steps)])
        sensitivities = np.abs(perturbed - center).T / steps
        bounds, sizes = sensitivities @ (errors + 1e-13 * scales), sensitivities @ scales
    least_precise = max(inputs, key=lambda estimate: estimate.resolution)
    # However ill-conditioned the function, agreement must mean four digits of a nonzero value.
    sizes = np.where(np.abs(center) > 1e-9 * sizes, np.minimum(sizes, 1e3 * np.abs(center)), sizes)
    return [
        replace(
            least_precise, value=float(value), error=float(bound), scale=float(size), diverges=False
        )
        for value, bound, size in zip(center, bounds, sizes, strict=True)
    ]


def invert_symmetric(triangle: Array, size: int) -> Array:
    matrix = build_symmetric_matrix(triangle, size)
    regular = np.isfinite(matrix).all() and np.linalg.det(matrix) != 0
    return np.linalg.inv(matrix) if regular else np.full_like(matrix, np.nan)


def _confirm_estimates(
    model: StatisticalModel,
    formulas: Sequence[sp.Expr],
    conditions: Iterable[sp.Basic],
    compute_estimates: Callable[[Point], Sequence[NumericEstimate]],
    claim: Sentence,
    relevant_formulas: Sequence[sp.Expr] = (),
) -> Check:
    def generate_trials() -> Iterator[Trial]:
        for values in choose_information_points(model, conditions, (*formulas, *relevant_formulas)):
            fixed = draw_covariates(model, values)
            for estimate, formula in zip(compute_estimates(values), formulas, strict=True):
                yield values, estimate, evaluate_claimed_value(formula, values, estimate, fixed)

    return confirm_trials(generate_trials(), claim)


def _count_units(model: StatisticalModel, values: Point) -> int:
    return sum(int(evaluate(units.size, values)) for units in model.index_sets)


def check_covariance(
    model: StatisticalModel,
    parameters: Sequence[sp.Symbol],
    covariance: sp.ImmutableMatrix,
    conditions: Iterable[sp.Basic] = (),
) -> Check:
    if model.lag_symbols:
        from symstat.verification.chains import check_chain_covariance

        return check_chain_covariance(model, parameters, covariance, conditions)

    def estimate_covariance(values: Point) -> list[NumericEstimate]:
        return propagate_errors(
            lambda triangle: (
                _count_units(model, values) * invert_symmetric(triangle, len(parameters))
            ),
            estimate_score_variance(model, parameters, values),
        )

    claim = make_sentence("the limiting variance as the inverse of that of the score")
    return _confirm_estimates(model, list(covariance), conditions, estimate_covariance, claim)


def check_asymptotic_variance(
    model: StatisticalModel,
    parameters: Sequence[sp.Symbol],
    target: sp.Expr,
    variance: sp.Expr,
    conditions: Iterable[sp.Basic] = (),
) -> Check:
    if model.lag_symbols:
        from symstat.verification.chains import check_chain_covariance

        return check_chain_covariance(model, [target], sp.ImmutableMatrix([variance]), conditions)
    gradient = sp.Tuple(*(target.diff(theta) for theta in parameters))

    def estimate_variance(values: Point) -> list[NumericEstimate]:
        gradient_values = evaluate(gradient, values, draw_covariates(model, values))
        return propagate_errors(
            lambda t: (
                _count_units(model, values)
                * gradient_values
                @ invert_symmetric(t, len(parameters))
                @ gradient_values
            ),
            estimate_score_variance(model, parameters, values),
        )

    claim = make_sentence("the limiting variance for {} from that of the score", target)
    return _confirm_estimates(model, [variance], conditions, estimate_variance, claim, [target])


def check_bias(
    model: StatisticalModel, bias: Sequence[sp.Expr], conditions: Iterable[sp.Basic] = ()
) -> Check:
    """Check `bias` against McCullagh's −½ Σ IʳˢIᵗᵘ E[ℓ_s(ℓ_tℓ_u + ℓ_tu)], without third
    derivatives.
    """
    theta, size = model.parameters, len(model.parameters)
    pairs = list(combinations_with_replacement(theta, 2))

    def list_score_moments(family: Family) -> list[sp.Expr]:
        score = {a: differentiate_log_density(family.density, a) for a in theta}
        return [
            score[s] * (score[t] * score[u] + score[t].diff(u))
            for s, (t, u) in product(theta, pairs)
        ]

    def compute_bias(moments: Array) -> Array:
        inverse, *others = moments.reshape(size + 1, -1)
        inverse = invert_symmetric(inverse, size)
        return (
            -inverse @ [np.sum(inverse * build_symmetric_matrix(row, size)) for row in others] / 2
        )

    def estimate_bias(values: Point) -> list[NumericEstimate]:
        moments = [
            *estimate_score_variance(model, theta, values),
            *estimate_summed_means(model, list_score_moments, values),
        ]
        return propagate_errors(compute_bias, moments)

    return _confirm_estimates(
        model, bias, conditions, estimate_bias, make_sentence("the bias by McCullagh's formula")
    )


def _sum_over_data(
    model: StatisticalModel, function: Callable[[Family], sp.Expr], values: Point, data: Data
) -> NumericEstimate:
    """Return the sum of `function`, of one observation, over `data`."""
    terms = np.concatenate(
        [
            evaluate(function(s.family), {**values, **data}) * np.ones(evaluate_size(s, values))
            for s in model.factors
        ]
    )
    scale = float(np.abs(terms).sum())
    return NumericEstimate(float(terms.sum()), 1e-9 * scale, scale, "summation")


def check_observed_information(model: StatisticalModel, matrix: sp.ImmutableMatrix) -> Check:
    def generate_trials() -> Iterator[Trial]:
        for values, data in draw_datasets(model, count=2, n=4):
            for (i, a), (j, b) in combinations_with_replacement(enumerate(model.parameters), 2):

                def build_curvature(family: Family, a: sp.Symbol = a, b: sp.Symbol = b) -> sp.Expr:
                    return -differentiate_log_density(family.density, a).diff(b)

                estimate = _sum_over_data(model, build_curvature, values, data)
                yield values, estimate, evaluate_claimed_value(matrix[i, j], values, estimate, data)

    return confirm_trials(
        generate_trials(), make_sentence("the observed information on random samples")
    )


def check_scoring_step(
    model: StatisticalModel, steps: Sequence[sp.Expr], conditions: Iterable[sp.Basic] = ()
) -> Check:
    theta, size = model.parameters, len(model.parameters)

    def generate_trials() -> Iterator[Trial]:
        for values in choose_information_points(model, conditions, steps):
            data = draw_data(model, values)
            start = np.array([values[a] for a in theta])
            score = [_sum_over_data(model, partial(_build_score, a), values, data) for a in theta]
            estimates = propagate_errors(
                lambda m, start=start: start + invert_symmetric(m[size:], size) @ m[:size],  # type: ignore[misc]
                [*score, *estimate_score_variance(model, theta, values)],
            )
            for estimate, step in zip(estimates, steps, strict=True):
                yield values, estimate, evaluate_claimed_value(step, values, estimate, data)

    return confirm_trials(generate_trials(), make_sentence("the step on random samples"))


def _build_score(theta: sp.Symbol, family: Family) -> sp.Expr:
    return differentiate_log_density(family.density, theta)


def check_leading_bias(
    model: StatisticalModel,
    means: Sequence[sp.Expr],
    biases: Sequence[sp.Expr],
    conditions: Sequence[sp.Basic],
) -> None:
    """Require that n times each exact bias, from `means`, is near n times its leading term."""
    size = model.samples[0].size
    for values in choose_test_points(model, conditions, count=2):
        large = values | {size: _LARGE_SIZE}
        for theta, mean, bias in zip(model.parameters, means, biases, strict=True):
            exact, leading = (
                float(evaluate_precisely(size * e, large, digits=50)) for e in (mean - theta, bias)
            )
            if not abs(exact - leading) <= 1e-4 * (abs(leading) + abs(values[theta])):
                raise RefutedError(
                    "the exact bias has another leading term {}", describe_point(values)
                )

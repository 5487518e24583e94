"""Check Cramér–Rao bounds against the variance of the score, computed from the density."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
import sympy as sp

from symstat.algebra.sample import SampleSum
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.models.instantiate import instantiate
from symstat.models.model import StatisticalModel
from symstat.numeric.density import compute_loglikelihood
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.sampling import draw_covariates, draw_data
from symstat.numeric.values import Array, Data, NumericEstimate, Point
from symstat.records import record
from symstat.verification.information import (
    build_symmetric_matrix,
    choose_information_points,
    differentiate_log_density,
    estimate_score_variance,
)
from symstat.verification.trial_evaluation import (
    Trial,
    confirm_trials,
    describe_point,
    describe_point_count,
    evaluate_claimed_value,
)

_SAMPLE_COUNT = 8


@record
class _ScoreProjection:
    """I⁻¹∇τ, with the `residual` of ∇τ outside the range of I, and its relative error."""

    weights: Array
    gradient: Array
    residual: float
    error: float
    estimate: NumericEstimate


def _compute_projection(
    model: StatisticalModel, target: sp.Expr, values: Point
) -> _ScoreProjection | None:
    count = len(model.parameters)
    estimates = estimate_score_variance(model, model.parameters, values)
    matrix, errors = (
        build_symmetric_matrix(np.array([getattr(e, part) for e in estimates]), count)
        for part in ("value", "error")
    )
    gradient = np.array([float(evaluate(target.diff(theta), values)) for theta in model.parameters])
    if not np.isfinite([*gradient, matrix.sum(), errors.sum()]).all():
        return None
    sizes = np.sqrt(np.where(np.diag(matrix) > 0, np.diag(matrix), 1))
    scaled, scaled_gradient = matrix / np.outer(sizes, sizes), gradient / sizes
    inverse = np.linalg.pinv(scaled, rcond=1e-9, hermitian=True)
    residual = np.abs(scaled @ inverse @ scaled_gradient - scaled_gradient).max() / (
        np.abs(scaled_gradient).max() or 1
    )
    error = np.abs(inverse).sum() * (np.abs(errors / np.outer(sizes, sizes)).max() + 1e-12)
    return _ScoreProjection(
        inverse @ scaled_gradient / sizes, gradient, residual, error, estimates[0]
    )


def _iter_projections(
    model: StatisticalModel, target: sp.Expr, conditions: Iterable[sp.Basic]
) -> Iterator[tuple[Point, _ScoreProjection]]:
    for values in choose_information_points(model, conditions, [target]):
        if projection := _compute_projection(model, target, values):
            yield values, projection


def check_cramer_rao_bound(
    model: StatisticalModel, target: sp.Expr, bound: sp.Expr, conditions: Iterable[sp.Basic]
) -> Check:
    """Check that `bound` is ∇τᵀ I⁻¹ ∇τ. Points with degenerate information are skipped."""
    if model.indexed_parameters:
        instance = instantiate(model, 3)
        target, bound, *converted = map(instance.convert, (target, bound, *conditions))
        return check_cramer_rao_bound(instance.model, target, bound, converted)

    def generate_trials() -> Iterator[Trial]:
        for k, (values, projection) in enumerate(_iter_projections(model, target, conditions)):
            number = float(projection.gradient @ projection.weights)
            estimate = NumericEstimate(
                number,
                projection.error * number,
                number,
                projection.estimate.method,
                resolution=max(1e-3, projection.estimate.resolution),
            )
            if not (projection.residual < 1e-6 and (k == 0 or number > 0)):
                continue
            formula = evaluate_claimed_value(
                bound, values, estimate, draw_covariates(model, values)
            )
            if k == 0 or formula is None or np.isfinite(formula):
                yield values, estimate, formula

    return confirm_trials(
        generate_trials(), make_sentence("the bound from the variance of the score")
    )


def check_inestimable(
    model: StatisticalModel, target: sp.Expr, conditions: Iterable[sp.Basic]
) -> Check:
    """Check that `target` changes in a direction in which the score has zero variance."""
    is_outside_range = [
        projection.residual > 1e-4 for _, projection in _iter_projections(model, target, conditions)
    ]
    if not any(is_outside_range):
        raise RefutedError("the gradient of {} is in the range of the information", target)
    description = (
        "the gradient is outside the range of the numerical "
        f"information{describe_point_count(sum(is_outside_range))}"
    )
    return Check("numeric", make_sentence(description))


def _compute_efficient_estimates(
    model: StatisticalModel,
    target: sp.Expr,
    values: Point,
    projection: _ScoreProjection,
    data: Data,
) -> Array:
    """Return τ + ∇τᵀ I⁻¹ U on each sample, which an estimator that attains the bound must equal."""
    scores = [
        sum(
            evaluate(
                SampleSum(differentiate_log_density(s.family.density, theta), s.observations),
                values,
                data,
            )
            for s in model.factors
        )
        for theta in model.parameters
    ]
    return evaluate(target, values) + sum(
        w * u for w, u in zip(projection.weights, scores, strict=True)
    )


def check_efficient(
    model: StatisticalModel, target: sp.Expr, estimator: sp.Expr, conditions: Iterable[sp.Basic]
) -> Check:
    """Check that `estimator` is linear in the score, with the weights that give equality."""
    count = 0
    for values, projection in _iter_projections(model, target, conditions):
        if (
            projection.residual < 1e-6
            and projection.error < 1e-4
            and (projection.gradient.any() or not count)
        ):
            data = draw_data(model, values, _SAMPLE_COUNT)
            expected = _compute_efficient_estimates(model, target, values, projection, data)
            differences = np.abs(evaluate(estimator, values, data) - expected)
            if (
                differences > (1e-6 + 10 * projection.error) * (np.abs(expected).max() + 1e-6)
            ).any():
                raise RefutedError(
                    "{} is not linear in the score {}", estimator, describe_point(values)
                )
            count += bool(np.isfinite(differences).any())
    if not count:
        raise DeclinedError("the estimator that attains the bound could not be checked")
    return Check(
        "numeric",
        make_sentence(
            "the estimator meets the condition for equality on random "
            f"samples{describe_point_count(count)}"
        ),
    )


def _iter_parameter_pairs(
    model: StatisticalModel, conditions: Iterable[sp.Basic]
) -> Iterator[tuple[Point, Point, Data]]:
    """Yield two values of θ with the same constants, and samples that are possible at both."""
    conditions = tuple(conditions)
    first, *others = choose_information_points(model, conditions, ())
    data = draw_data(model, first, 4 * _SAMPLE_COUNT)
    for fraction in (1, 0.1):
        for other in others:
            perturbed = first | {
                p: first[p] + fraction * (other[p] - first[p]) for p in model.parameters
            }
            applicable_conditions = (
                c for c in (*model.assumptions.conditions, *conditions) if model.has_parameter(c)
            )
            if all(
                np.all(evaluate(c, perturbed | draw_covariates(model, first), data))
                for c in applicable_conditions
            ):
                possible = np.isfinite(compute_loglikelihood(model, perturbed, data))
                responses = [sample.variable for sample in model.factors]
                kept = {
                    v: c[possible][:_SAMPLE_COUNT] if v in responses else c for v, c in data.items()
                }
                yield from [(first, perturbed, kept)] * bool(possible.any())


def _are_different(a: Array, b: Array, tolerance: float) -> bool:
    with np.errstate(invalid="ignore"):
        return bool((np.abs(a - b) > tolerance * (np.abs(a) + np.abs(b) + 1e-3)).any())


def does_vary_with_parameters(
    formula: sp.Expr, model: StatisticalModel, conditions: Iterable[sp.Basic]
) -> bool:
    """Return whether, on some sample, `formula` differs between two values of θ."""
    pairs = _iter_parameter_pairs(model, conditions)
    return any(
        _are_different(evaluate(formula, a, data), evaluate(formula, b, data), 1e-6)
        for a, b, data in pairs
    )


def check_unattained(
    model: StatisticalModel, target: sp.Expr, conditions: Iterable[sp.Basic]
) -> Check:
    """Check that the only estimator that could attain the bound differs between two values of θ."""
    compared = False
    for a, b, data in _iter_parameter_pairs(model, conditions):
        first, second = (_compute_projection(model, target, values) for values in (a, b))
        if first and second and first.residual + second.residual < 1e-6:
            first_estimates = _compute_efficient_estimates(model, target, a, first, data)
            second_estimates = _compute_efficient_estimates(model, target, b, second, data)
            if _are_different(
                first_estimates, second_estimates, 1e-6 + 10 * (first.error + second.error)
            ):
                description = "on one sample, equality requires different estimates at two points"
                return Check("numeric", make_sentence(description))
            compared |= first.error + second.error < 1e-5
    if compared:
        raise RefutedError("equality requires the same estimates at every value tried")
    raise DeclinedError("the condition for equality could not be examined numerically")

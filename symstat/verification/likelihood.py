"""Check the likelihood and the score against the product of densities on seeded samples."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import groupby
from typing import Any, TypeAlias

import mpmath
import numpy as np
import sympy as sp

from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.models.instantiate import instantiate
from symstat.models.model import StatisticalModel
from symstat.numeric.density import compute_loglikelihood
from symstat.numeric.evaluation.evaluate import evaluate, evaluate_log, evaluate_precisely
from symstat.numeric.sampling import draw_datasets
from symstat.numeric.values import Array, Data, Values
from symstat.verification.trial_evaluation import describe_point

# Values, data, the number that the density gives there, and its error.
ReferenceValue: TypeAlias = tuple[Any, Any, float, float]

_STEP = 1e-4
# A log-likelihood below this counts as that of an impossible sample.
_MIN_LOGLIKELIHOOD = -1e6


@lru_cache(maxsize=8)
def _build_trials(model: StatisticalModel) -> list[tuple[Any, Any, float]]:
    """Return each sample at its true values, and at the others', where it may be impossible."""
    samples = list(draw_datasets(model, count=4, n=4))
    trials = []
    for drawn_at, data in samples:
        crossed = (drawn_at | {t: other[t] for t in model.parameters} for other, _ in samples)
        points = [
            values
            for values in crossed
            if all(evaluate(c, values, data).all() for c in model.assumptions.conditions)
        ]
        loglikelihoods = _evaluate_loglikelihoods(model, points, data)
        trials += [(v, data, float(ll)) for v, ll in zip(points, loglikelihoods, strict=True)]
    return trials


def _evaluate_loglikelihoods(
    model: StatisticalModel, points: Sequence[Values], data: Data
) -> Array:
    """Return the log-likelihood at each of `points`, which differ only in the parameters."""
    if not points:
        return np.empty(0)
    columns = {theta: np.array([point[theta] for point in points]) for theta in model.parameters}
    return compute_loglikelihood(model, {**points[0], **columns}, data) * np.ones(len(points))


def _confirm_formula(
    formula: sp.Expr,
    references: Iterable[ReferenceValue],
    description: str,
    evaluators: Sequence[Callable[..., Any]] = (
        evaluate,
        evaluate_precisely,
        partial(evaluate_precisely, digits=150),
    ),
) -> Check:
    count = 0
    for values, data, expected, error in references:
        # A correct formula may be inaccurate in floats, as in log(1 − exp(−tiny)).
        actual_values = (float(compute(formula, values, data)) for compute in evaluators)
        if not any(abs(actual - expected) <= error for actual in actual_values):
            raise RefutedError(
                "the formula differs from the density's own value {}", describe_point(values)
            )
        count += 1
    if count < 2:
        raise DeclinedError(
            "the density could not be evaluated on enough samples to check the formula"
        )
    return Check("numeric", make_sentence(description))


def check_likelihood(model: StatisticalModel, likelihood: sp.Expr) -> Check:
    """Check `likelihood` by its logarithm, since for a large sample it underflows to 0."""

    def evaluate_log_in_floats(*arguments: Any) -> Any:
        return np.maximum(evaluate_log(*arguments), _MIN_LOGLIKELIHOOD)

    def evaluate_log_precisely(expr: sp.Expr, values: Values, data: Data | None) -> Any:
        value = evaluate_precisely(expr, values, data, digits=150)
        return max(mpmath.log(value), _MIN_LOGLIKELIHOOD) if value >= 0 else np.nan

    references = (
        (
            values,
            data,
            max(expected, _MIN_LOGLIKELIHOOD),
            1e-6 * max(1, min(abs(expected), -_MIN_LOGLIKELIHOOD) / 300),
        )
        for values, data, expected in _build_trials(model)
        if abs(expected) < 300
        or (expected < np.inf and not np.isnan(evaluate_log_in_floats(likelihood, values, data)))
    )
    description = "equals the product of the densities on random samples"
    return _confirm_formula(
        likelihood, references, description, (evaluate_log_in_floats, evaluate_log_precisely)
    )


def check_loglikelihood(model: StatisticalModel, loglikelihood: sp.Expr) -> Check:
    references = (
        (values, data, expected, 1e-6 * (1 + abs(expected)))
        for values, data, expected in _build_trials(model)
        if np.isfinite(expected)
    )
    return _confirm_formula(
        loglikelihood, references, "equals the sum of the log-densities on random samples"
    )


def check_score(model: StatisticalModel, scores: Mapping[sp.Symbol, sp.Expr]) -> Check:
    if model.indexed_parameters:
        instance = instantiate(model, 3)
        return check_score(instance.model, instance.convert_by_parameter(scores))

    def iter_references(theta: sp.Symbol) -> Iterator[ReferenceValue]:
        for _, group in groupby(_build_trials(model), key=lambda trial: id(trial[1])):
            points, (data, *_), loglikelihoods = zip(*group, strict=True)
            steps = [_STEP * max(abs(values[theta]), 0.1) for values in points]
            nearby = [
                values | {theta: values[theta] + offset * step}
                for values, step in zip(points, steps, strict=True)
                for offset in (-2, -1, 1, 2)
            ]
            rows = _evaluate_loglikelihoods(model, nearby, data).reshape(-1, 4)
            for values, step, center, row in zip(points, steps, loglikelihoods, rows, strict=True):
                if estimate := _estimate_derivative(center, row, step):
                    yield values, data, *estimate

    description = "agrees with numerical derivatives of the log-likelihood on random samples"
    return [
        _confirm_formula(score, iter_references(theta), description)
        for theta, score in scores.items()
    ][-1]


def _estimate_derivative(center: float, nearby: Array, step: float) -> tuple[float, float] | None:
    """Return a derivative and its error, from the values at −2, −1, 1 and 2 times `step`.

    Return None if there is a breakpoint or a jump among them.
    """
    if not np.isfinite([center, *nearby]).all():
        return None
    far_left, left, right, far_right = nearby
    derivative, coarse = (right - left) / (2 * step), (far_right - far_left) / (4 * step)
    rounding = 1e-12 * (1 + abs(center)) / step
    error = 2 * abs(derivative - coarse) + 1e-6 * abs(derivative) + rounding
    return (derivative, error) if error < 1e-3 * abs(derivative) + 2 * rounding else None

"""Invariants of sufficient statistics, bounds and estimators."""

from __future__ import annotations

import numpy as np
import sympy as sp

from symstat.algebra.sample import Sorted
from symstat.engine.result import NotUnique
from symstat.engine.solver import RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.numeric.density import compute_loglikelihood
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.sampling import draw_data, draw_datasets
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.values import Array, Data, Point
from symstat.results import kinds
from symstat.verification.expectation import check_statistic_mean
from symstat.verification.invariants.derived_results import DerivedResults, InapplicableError
from symstat.verification.invariants.inequalities import check_inequalities
from symstat.verification.numeric_equality import check_equal
from symstat.verification.trial_evaluation import build_numeric_check, describe_point, format_number


def check_likelihood_factorizes(derived: DerivedResults) -> Check:
    """Check that samples with the same sufficient statistic have the same likelihood ratios."""
    model, family, statistic = derived.model, derived.family, derived[kinds.SUFFICIENT]
    if any(part.has(Sorted) for part in statistic):
        raise InapplicableError("the sufficient statistic is not of a fixed size")
    claim = make_sentence("the likelihood depends on the sample through the sufficient statistic")
    count = 0
    for values in choose_test_points(model, derived.conditions, 2, n=len(statistic) + 3):
        data = draw_data(model, values, 300 if family.discrete else 3)
        if not family.discrete:
            data = {
                family.variable: _append_matched_samples(statistic, values, data, family.variable)
            }
        rows = np.round(evaluate(statistic, values, data).T, 9)
        _, first, group = np.unique(rows, axis=0, return_index=True, return_inverse=True)
        for other in _list_neighbors(derived, values, {}, 0.1):
            with np.errstate(all="ignore"):
                ratio = compute_loglikelihood(model, other, data) - compute_loglikelihood(
                    model, values, data
                )
                if np.any(np.abs(ratio - ratio[first[group.ravel()]]) > 1e-6):
                    raise RefutedError("{} fails {}", claim, describe_point(values))
        count += len(first) < len(rows)
    return build_numeric_check(count, claim)


def _append_matched_samples(
    statistic: tuple[sp.Expr, ...], values: Point, data: Data, x: sp.Symbol
) -> Array:
    """Return the samples and, near each, another with the same `statistic`, by Newton's method."""

    def evaluate_statistic(samples: Array) -> Array:
        return evaluate(statistic, values, {x: samples}).T

    perturbed = []
    for sample in data[x]:
        differences = np.abs(sample[:, None] - sample) + np.diag(np.abs(sample))
        steps = 1e-3 * differences.min(axis=1)
        other = sample + 20 * steps * np.cos(np.arange(len(sample)))
        jacobian = (
            evaluate_statistic(sample + np.diag(steps))
            - evaluate_statistic(sample - np.diag(steps))
        ).T / 2
        for _ in range(30 if np.isfinite(jacobian).all() else 0):
            excess = np.nan_to_num(evaluate_statistic(other) - evaluate_statistic(sample))
            other = other - steps * np.linalg.lstsq(jacobian, excess, rcond=1e-9)[0]
        perturbed.append(other)
    return np.vstack([data[x], *perturbed])


def _list_neighbors(derived: DerivedResults, values: Point, data: Data, step: float) -> list[Point]:
    """Return the feasible points at which one parameter is slightly larger or smaller."""
    model = derived.model
    changed = (
        {
            **values,
            theta: values[theta]
            + direction * (1 if theta.is_integer else step * (abs(values[theta]) or 1)),
        }
        for theta in model.parameters
        for direction in (-1, 1)
    )
    applicable_conditions = model.assumptions.conditions
    return [
        point
        for point in changed
        if all(evaluate(c, {**point, **data}).all() for c in applicable_conditions)
    ]


def check_bound_inverts_information(derived: DerivedResults) -> Check:
    claim = make_sentence("the Cramér–Rao bounds are the diagonal of the inverse information")
    information, bounds, count = derived.information, derived.get_all_answers(kinds.CRLB), 0
    for values in choose_test_points(derived.model, derived.conditions, relevant_formulas=bounds):
        matrix = evaluate(information, values)
        if np.isfinite(matrix).all() and np.linalg.cond(matrix) < 1e8:
            expected = np.diag(np.linalg.inv(matrix))
            if not np.allclose(evaluate(bounds, values), expected, rtol=1e-5, atol=0):
                raise RefutedError("{} fails {}", claim, describe_point(values))
            count += 1
    return build_numeric_check(count, claim)


def _get_mle_formulas(derived: DerivedResults) -> list[sp.Expr]:
    return [e.value if isinstance(e, NotUnique) else e for e in derived.get_all_answers(kinds.MLE)]


def _draw_fitted_samples(derived: DerivedResults) -> list[tuple[Point, Point, Point]]:
    """Return seeded points, each with a sample and its estimate, if that is an interior point."""
    model, estimates = derived.model, _get_mle_formulas(derived)
    fits = []
    for values, data in draw_datasets(model, derived.conditions, n=5, relevant_formulas=estimates):
        numbers = evaluate(estimates, values, data)
        fitted = values | dict(zip(model.parameters, map(float, numbers), strict=True))
        if np.isfinite(numbers).all() and np.all(
            evaluate(model.assumptions.make_strict().conditions, fitted)
        ):
            fits.append((values, data, fitted))
    return fits


def check_mle_is_maximum(derived: DerivedResults) -> Check:
    claim = make_sentence("no neighbour of the MLE, nor the true value, has a higher likelihood")
    count = 0
    for values, data, fitted in _draw_fitted_samples(derived):
        # Rounding may put an estimated endpoint of the support just inside an observation.
        nearest = [
            fitted,
            *_list_neighbors(derived, fitted, data, 1e-13)[: 2 * len(derived.model.parameters)],
        ]
        best = max(
            float(compute_loglikelihood(derived.model, point, data))
            for point in nearest
            if all(point[s] == fitted[s] for s in point if s.is_integer)
        )
        alternatives = [
            values,
            *_list_neighbors(derived, fitted, data, 1e-3),
            *_list_neighbors(derived, fitted, data, 0.2),
        ]
        for alternative in alternatives:
            loglikelihood = float(compute_loglikelihood(derived.model, alternative, data))
            if loglikelihood > best + 1e-8 * (1 + abs(loglikelihood)):
                loglikelihoods = format_number(loglikelihood), format_number(best)
                raise RefutedError(
                    "{} fails {}: {} exceeds {}",
                    claim,
                    describe_point(alternative),
                    *loglikelihoods,
                )
        count += 1
    return build_numeric_check(count, claim)


def check_mle_solves_score(derived: DerivedResults) -> Check:
    pieces = [piece for sample in derived.model.samples for piece in sample.family.pieces]
    derived.require_fixed_endpoints(
        *(endpoint for piece in pieces for endpoint in (piece.low, piece.high))
    )
    claim = make_sentence("the score vanishes at the MLE")
    scores, count = derived.get_all_answers(kinds.SCORE), 0
    for values, data, fitted in _draw_fitted_samples(derived):
        size = 1 + np.abs(evaluate(scores, values, data)).max()
        score_magnitudes = np.abs(evaluate(scores, fitted, data))
        if np.any(score_magnitudes > 1e-6 * size):
            raise RefutedError(
                "{} fails {}: it is {}",
                claim,
                describe_point(fitted),
                format_number(float(score_magnitudes.max())),
            )
        count += bool(np.isfinite(score_magnitudes).all())
    return build_numeric_check(count, claim)


def check_umvue_is_unbiased(derived: DerivedResults) -> Check:
    parameters, estimators = zip(*derived.get_available_answers(kinds.UMVUE), strict=True)
    claim = make_sentence("the UMVUE is unbiased")
    # In the smallest samples an estimator may have no variance, and then simulation misleads.
    larger = [sample.size >= 7 for sample in derived.model.samples if sample.size.is_Symbol]
    conditions = (*derived.conditions, *larger)
    return check_statistic_mean(derived.model, estimators, parameters, conditions, claim)


def check_umvue_respects_bound(derived: DerivedResults) -> Check:
    pairs = [
        (variance, bound)
        for _, variance, bound in derived.get_available_answers(kinds.UMVUE_VARIANCE, kinds.CRLB)
    ]
    claim = make_sentence("the variance of the UMVUE is at least the Cramér–Rao bound")
    return check_inequalities(derived, pairs, claim)


def check_attainment_is_equality(derived: DerivedResults) -> Check:
    claim = make_sentence("the bound is attained just when the variance of the UMVUE equals it")
    for theta, variance, bound, attained in derived.get_available_answers(
        kinds.UMVUE_VARIANCE, kinds.CRLB, kinds.ATTAINED
    ):
        try:
            check_equal(variance, bound, derived.model, derived.conditions)
            is_equal = True
        except RefutedError:
            is_equal = False
        # An estimator that needs a condition does not attain the bound at every sample size.
        if attained != is_equal and (attained or not derived.conditions):
            raise RefutedError("{} fails for {}", claim, theta)
    return build_numeric_check(1, claim)


def check_asymptotic_efficiency(derived: DerivedResults) -> Check:
    family, rows = (
        derived.family,
        derived.get_available_answers(kinds.ASYMPTOTIC_VARIANCE, kinds.CRLB),
    )
    derived.require_fixed_endpoints(family.low, family.high)
    limits, bounds = [row[1] for row in rows], [derived.size * row[2] for row in rows]
    claim = make_sentence("the MLE is asymptotically efficient")
    return check_equal(limits, bounds, derived.model, derived.conditions, claim)

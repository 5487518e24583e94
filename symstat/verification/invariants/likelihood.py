"""Invariants of the density, the likelihood, the score and the information."""

from __future__ import annotations

import numpy as np
import sympy as sp

from symstat.engine.solver import RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.numeric.density import compute_loglikelihood
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.expectation import compute_total_mass
from symstat.numeric.sampling import draw_datasets
from symstat.numeric.test_points.points import choose_test_points
from symstat.results import kinds
from symstat.verification.expectation import check_expectation
from symstat.verification.invariants.derived_results import DerivedResults
from symstat.verification.numeric_equality import check_equal
from symstat.verification.trial_evaluation import (
    build_numeric_check,
    confirm_trials,
    describe_point,
    format_number,
)


def check_total_mass(derived: DerivedResults) -> Check:
    families = [sample.family for sample in derived.model.samples]
    totals = [
        (v, compute_total_mass(f, v)) for v in choose_test_points(derived.model) for f in families
    ]
    # The absolute value has the same total only if the density is nowhere negative.
    trials = ((v, total, claimed) for v, total in totals for claimed in (1.0, total.scale))
    return confirm_trials(trials, make_sentence("the density is nonnegative and totals 1"))


def check_loglikelihood_is_sum(derived: DerivedResults) -> Check:
    claim = make_sentence("the log-likelihood is the sum of the log-densities")
    stated, count = [derived[kinds.LOGLIKELIHOOD], sp.log(derived[kinds.LIKELIHOOD])], 0
    for values, data in draw_datasets(
        derived.model, derived.conditions, relevant_formulas=stated[:1]
    ):
        expected = float(compute_loglikelihood(derived.model, values, data))
        actual = evaluate(stated, values, data)
        for value in actual[np.abs(actual - expected) > 1e-7 * (1 + abs(expected))]:
            sides = format_number(float(value)), format_number(expected)
            raise RefutedError(
                "{} fails {}: they are {} and {}", claim, describe_point(values), *sides
            )
        count += bool(np.isfinite([expected, *actual]).all())
    return build_numeric_check(count, claim)


def check_score_is_gradient(derived: DerivedResults) -> Check:
    rows = derived.get_available_answers(kinds.SCORE)
    gradient = [sp.Derivative(derived[kinds.LOGLIKELIHOOD], theta) for theta, _ in rows]
    claim = make_sentence("the score is the gradient of the log-likelihood")
    return check_equal(gradient, [s for _, s in rows], derived.model, derived.conditions, claim)


def _list_unit_scores(derived: DerivedResults) -> list[sp.Expr]:
    return [derived.extract_unit_term(score) for score in derived.get_all_answers(kinds.SCORE)]


def check_mean_score_is_zero(derived: DerivedResults) -> Check:
    family, scores = derived.family, _list_unit_scores(derived)
    derived.require_fixed_endpoints(family.low, family.high)
    if any(derived.model.has_parameter(piece.low) for piece in family.pieces):
        # With a parameter-dependent breakpoint, the invariant holds where the information is
        # finite.
        derived.get_available_answers(kinds.CRLB)
    claim = make_sentence("the score has mean 0")
    zeros = [0] * len(scores)
    return check_expectation(family, scores, zeros, derived.model, derived.conditions, claim)


def _list_upper_triangle_indexes(derived: DerivedResults) -> list[tuple[int, int]]:
    count = len(derived.model.parameters)
    return [(i, j) for i in range(count) for j in range(i, count)]


def check_information_is_variance(derived: DerivedResults) -> Check:
    family, scores, cells = (
        derived.family,
        _list_unit_scores(derived),
        _list_upper_triangle_indexes(derived),
    )
    products = [scores[i] * scores[j] for i, j in cells]
    information = derived.information
    entries = [information[cell] / derived.size for cell in cells]
    claim = make_sentence("the information is the second moment of the score")
    return check_expectation(family, products, entries, derived.model, derived.conditions, claim)


def check_information_is_curvature(derived: DerivedResults) -> Check:
    family, scores, cells = (
        derived.family,
        _list_unit_scores(derived),
        _list_upper_triangle_indexes(derived),
    )
    derived.require_fixed_endpoints(
        *(endpoint for piece in family.pieces for endpoint in (piece.low, piece.high))
    )
    information = derived.information
    entries = [information[cell] / derived.size for cell in cells]
    curvatures = [-scores[i].diff(derived.model.parameters[j]) for i, j in cells]
    claim = make_sentence("the information is the mean curvature of the log-likelihood")
    return check_expectation(family, curvatures, entries, derived.model, derived.conditions, claim)


def check_information_semidefinite(derived: DerivedResults) -> Check:
    claim = make_sentence("the information is symmetric and positive semidefinite")
    information, count = derived.information, 0
    for values in choose_test_points(
        derived.model, derived.conditions, relevant_formulas=information
    ):
        matrix = evaluate(information, values)
        if np.isfinite(matrix).all():
            tolerance = 1e-8 * np.abs(matrix).max()
            if (
                np.abs(matrix - matrix.T).max() > tolerance
                or np.linalg.eigvalsh(matrix)[0] < -tolerance
            ):
                raise RefutedError("{} fails {}", claim, describe_point(values))
            count += 1
    return build_numeric_check(count, claim)


def check_exponential_form(derived: DerivedResults) -> Check:
    family = derived.family
    pairs = zip(derived[kinds.NATURAL_PARAMETER], derived[kinds.NATURAL_STATISTIC], strict=True)
    exponent = sp.Add(*(eta * statistic for eta, statistic in pairs)) - derived[kinds.LOG_PARTITION]
    base, x = derived[kinds.BASE_MEASURE], family.variable
    claim = make_sentence("the exponential form multiplies out to the density")
    data_parts = (base, *derived[kinds.NATURAL_STATISTIC])
    if any(map(derived.model.has_parameter, data_parts)) or any(
        x in e.free_symbols
        for e in (derived[kinds.LOG_PARTITION], *derived[kinds.NATURAL_PARAMETER])
    ):
        raise RefutedError("{} fails: a part mixes the observation with a parameter", claim)
    product = base * sp.exp(exponent, evaluate=False)
    return check_equal(product, family.density, derived.model, derived.conditions, claim)

"""Check the information against the variance of the score, by quadrature from the density."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import combinations_with_replacement, product

import numpy as np
import sympy as sp

from symstat.algebra.derivative import compute_derivative
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.models.family import Family
from symstat.models.instantiate import ModelInstance, instantiate
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.numeric.ancestral_quadrature import estimate_unit_sums
from symstat.numeric.density import compute_log_density
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.expectation import estimate_expectations
from symstat.numeric.sampling import draw_covariates, evaluate_size
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.values import Array, NumericEstimate, Point
from symstat.verification.trial_evaluation import (
    Trial,
    confirm_divergence,
    confirm_trials,
    describe_point,
    describe_point_count,
    evaluate_claimed_value,
)


@lru_cache(maxsize=512)
def differentiate_log_density(density: sp.Expr, theta: sp.Symbol) -> sp.Expr:
    """Return ∂ log f/∂θ factor by factor, which avoids dividing a tail's density by itself."""
    if not density.has(theta):
        return sp.S.Zero
    if density.is_Mul:
        return sp.Add(*(differentiate_log_density(factor, theta) for factor in density.args))
    if isinstance(density, sp.Piecewise):
        return sp.Piecewise(
            *(
                (differentiate_log_density(value, theta), condition)
                for value, condition in density.args
            )
        )
    base, exponent = density.as_base_exp()
    if exponent == 1:
        return compute_derivative(density, theta) / density
    exponent_derivative = compute_derivative(exponent, theta)
    return exponent * differentiate_log_density(base, theta) + (
        exponent_derivative * sp.log(base) if exponent_derivative != 0 else 0
    )


def estimate_summed_means(
    model: StatisticalModel, functions: Callable[[Family], Sequence[sp.Expr]], values: Point
) -> list[NumericEstimate]:
    """Return the mean of each function of an observation, summed over all the observations."""
    fixed = draw_covariates(model, values)
    contributions: list[tuple[int, list[NumericEstimate]]] = []
    for index_set in model.index_sets:
        sample, *_ = factors = model.get_factors(index_set)
        size, unit_functions = evaluate_size(sample, values), functions(sample.family)
        if not isinstance(sample, UnivariateSample):
            integrands = {factor: functions(factor.family) for factor in factors}
            contributions.append((1, estimate_unit_sums(integrands, values, fixed, size)))
        elif sample.covariates:
            covariate_rows = ({c: fixed[c][i] for c in sample.covariates} for i in range(size))
            contributions += [
                (1, estimate_expectations(sample.family, unit_functions, values | covariate_row))
                for covariate_row in covariate_rows
            ]
        else:
            contributions.append(
                (size, estimate_expectations(sample.family, unit_functions, values))
            )
    counts = np.array([count for count, _ in contributions])
    totals = []
    for column in zip(*(estimates for _, estimates in contributions), strict=True):
        value, error, scale = map(float, counts @ [(e.value, e.error, e.scale) for e in column])
        totals.append(
            NumericEstimate(value, error, scale, column[0].method, any(e.diverges for e in column))
        )
    return totals


def build_score_products(
    family: Family, pairs: Iterable[tuple[sp.Symbol, sp.Symbol]]
) -> list[sp.Expr]:
    return [
        differentiate_log_density(family.density, a) * differentiate_log_density(family.density, b)
        for a, b in pairs
    ]


def estimate_score_variance(
    model: StatisticalModel, parameters: Sequence[sp.Symbol], values: Point
) -> list[NumericEstimate]:
    """Return the upper triangle of the variance of the full sample's score, row by row."""
    return _estimate_score_variance_cached(model, tuple(parameters), tuple(values.items()))


@lru_cache(maxsize=64)
def _estimate_score_variance_cached(
    model: StatisticalModel,
    parameters: tuple[sp.Symbol, ...],
    point: tuple[tuple[sp.Symbol, float], ...],
) -> list[NumericEstimate]:
    if model.censored:
        from symstat.verification.censoring import estimate_censored_information

        return estimate_censored_information(model, parameters, dict(point))
    pairs = list(combinations_with_replacement(parameters, 2))
    return estimate_summed_means(
        model, lambda family: build_score_products(family, pairs), dict(point)
    )


def build_symmetric_matrix(triangle: Array, size: int) -> Array:
    """Return the symmetric matrix whose upper triangle is `triangle`."""
    matrix = np.zeros((size, size))
    matrix[np.triu_indices(size)] = triangle
    return matrix + np.triu(matrix, 1).T


def choose_information_points(
    model: StatisticalModel, conditions: Iterable[sp.Basic], relevant_formulas: Iterable[sp.Expr]
) -> list[Point]:
    """Return only a few test points: each costs a quadrature for every observation with
    covariates.
    """
    return choose_test_points(
        model,
        conditions,
        count=3,
        n=len(model.parameters) + 1,
        relevant_formulas=list(relevant_formulas),
    )


def check_information(
    model: StatisticalModel,
    entries: Mapping[tuple[sp.Symbol, sp.Symbol], sp.Expr],
    conditions: Iterable[sp.Basic] = (),
) -> Check:
    """Check that `entries`, the upper triangle for some parameters, are the score's variance."""
    if model.indexed_parameters:
        instance = instantiate(model, 3)
        converted = [instance.convert(c, k) for c in conditions for k in range(len(instance.units))]
        return check_information(instance.model, _convert_entries(entries, instance), converted)
    parameters = [a for a, b in entries if a == b]
    formulas = [entries[pair] for pair in combinations_with_replacement(parameters, 2)]

    def generate_trials() -> Iterator[Trial]:
        for values in choose_information_points(model, conditions, formulas):
            fixed, estimates = (
                draw_covariates(model, values),
                estimate_score_variance(model, parameters, values),
            )
            for estimate, formula in zip(estimates, formulas, strict=True):
                yield values, estimate, evaluate_claimed_value(formula, values, estimate, fixed)

    return confirm_trials(
        generate_trials(), make_sentence("the information as the variance of the score")
    )


def _convert_entries(
    entries: Mapping[tuple[sp.Symbol, sp.Symbol], sp.Expr], instance: ModelInstance
) -> dict[tuple[sp.Symbol, sp.Symbol], sp.Expr]:
    """Return the entries for `instance`. Those between parameters of different units are 0."""
    converted = {}
    for (a, b), entry in entries.items():
        for (i, first), (j, second) in product(enumerate(instance.units), repeat=2):
            is_across_units = a in first and b in second and i != j
            value = (
                sp.S.Zero if is_across_units else instance.convert(entry, i if a in first else j)
            )
            pair = (first.get(a, a), second.get(b, b))
            converted[pair] = converted[pair[::-1]] = value
    return converted


def check_infinite_variance(model: StatisticalModel, theta: sp.Symbol) -> Check:
    trials = (
        (v, estimate_score_variance(model, [theta], v)[0])
        for v in choose_information_points(model, (), ())
    )
    return confirm_divergence(trials, make_sentence("that the score for {} has no variance", theta))


def check_irregularity(family: Family, point: sp.Expr, model: StatisticalModel) -> Check:
    """Check that the density jumps at `point`, or changes at least in proportion to the distance.

    Across a regular endpoint it changes by less than any multiple of the distance. A breakpoint
    inside the support is also regular, so there the change must not tend to 0.
    """
    test_points = choose_information_points(model, (), ())
    for values in test_points:
        values = values | {c: column[0] for c, column in draw_covariates(model, values).items()}
        center = float(evaluate(point, values))
        steps = np.array([1e-7, 1e-9]) * max(1, abs(center))
        below, above = (
            np.exp(compute_log_density(family, values, center + s * steps)) for s in (-1, 1)
        )
        coarse, fine = (
            np.abs(above - below) if below.all() and above.all() else (above + below) / steps
        )
        if np.isnan(coarse + fine):
            raise DeclinedError("the density could not be evaluated near {}", point)
        if not fine > 0.9 * coarse:
            raise RefutedError(
                "the density is not irregular at {} {}", point, describe_point(values)
            )
    if not test_points:
        raise DeclinedError("no values were found at which to examine the density near {}", point)
    description = (
        f"the break in the density at {{}}, confirmed "
        f"numerically{describe_point_count(len(test_points))}"
    )
    return Check("numeric", make_sentence(description, point))

"""Check witnesses of incompleteness against the density."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import sympy as sp

from symstat.algebra.display_nodes import Expectation
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_equation, make_sentence
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.expectation import estimate_expectations
from symstat.numeric.sampling import draw_data
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.test_points.probes import (
    build_parameter_probes,
    build_support_probes,
    compute_rank,
    convert_to_floats,
    evaluate_at_probes,
)
from symstat.numeric.values import Point
from symstat.verification.expectation import check_statistic_mean
from symstat.verification.numeric_equality import check_equal
from symstat.verification.trial_evaluation import describe_point, describe_point_count

_REPLICATES = 400


def check_ancillary_witness(model: StatisticalModel, statistic: sp.Expr) -> Check:
    """Check that `statistic` is not constant and, on the same uniform draws, is equal at each θ."""
    first, *others = (
        np.sort(evaluate(statistic, values, draw_data(model, values, _REPLICATES)))
        for values in map(convert_to_floats, build_parameter_probes(model, 3))
    )
    low, high = np.quantile(first, [0.1, 0.9])
    if not others or np.isnan(high - low):
        raise DeclinedError("the ancillary statistic could not be simulated")
    if not high - low > 1e-9 * abs(high):
        raise RefutedError("the ancillary statistic is constant")
    for other in others:
        # The Kolmogorov–Smirnov distance, which is nearly 0 unless a reflection is involved.
        distance = (
            np.abs(np.searchsorted(first, other) - np.arange(_REPLICATES)).max() / _REPLICATES
        )
        if distance > 0.12:
            raise RefutedError("the distribution of {} changes with the parameters", statistic)
    description = "its distribution is the same at {} values of the parameters, by simulation"
    return Check("simulation", make_sentence(description, 1 + len(others)))


def check_zero_mean(
    model: StatisticalModel,
    statistic: sp.Expr,
    conditions: Iterable[sp.Basic],
    displayed: sp.Expr | None = None,
) -> Check:
    """Check that `statistic` has mean zero and is not identically zero."""
    conditions = tuple(conditions)
    for values in choose_test_points(model, conditions, 1, n=1):
        spread = np.abs(evaluate(statistic, values, draw_data(model, values, _REPLICATES)))
        if not spread.max() > 1e-9:
            raise RefutedError(
                "the unbiased estimator of zero is itself zero {}", describe_point(values)
            )
    claim = make_equation(Expectation(statistic if displayed is None else displayed), 0)
    return check_statistic_mean(model, statistic, sp.S.Zero, conditions, claim)


def check_relation(
    model: StatisticalModel, polynomial: sp.Expr, values: Mapping[sp.Symbol, sp.Expr]
) -> Check:
    """Check that `polynomial` vanishes at `values`, which are functions of the parameters."""
    first, *other_terms = (term.xreplace(values) for term in sp.Add.make_args(polynomial))
    return check_equal(
        first, -sp.Add(*other_terms), model.assumptions, claim=make_equation(polynomial, 0)
    )


def check_product_of_means(
    model: StatisticalModel,
    family: Family,
    polynomial: sp.Expr,
    functions: Mapping[sp.Symbol, sp.Expr],
    conditions: Iterable[sp.Basic] = (),
) -> Check:
    """Check that `polynomial` vanishes at the means of `functions` of one observation."""
    count = 0
    for values in choose_test_points(model, tuple(conditions), count=3):
        estimates = estimate_expectations(family, list(functions.values()), values)
        if all(estimate.is_consistent_with(estimate.value) for estimate in estimates):
            means = values | {s: e.value for s, e in zip(functions, estimates, strict=True)}
            terms = np.array([evaluate(term, means) for term in sp.Add.make_args(polynomial)])
            sizes = values | {s: e.scale for s, e in zip(functions, estimates, strict=True)}
            scale = sum(abs(evaluate(term, sizes)) for term in sp.Add.make_args(polynomial))
            if not abs(terms.sum()) <= 1e-5 * scale:
                raise RefutedError(
                    "the estimator of zero has a mean that is not zero {}", describe_point(values)
                )
            count += 1
    if not count:
        raise DeclinedError("the mean of the estimator of zero could not be found numerically")
    return Check(
        "numeric",
        make_sentence(f"its mean is zero, confirmed from the density{describe_point_count(count)}"),
    )


def check_dependence(
    model: StatisticalModel,
    sample: UnivariateSample,
    cdf: sp.Expr,
    scale: tuple[sp.Expr, sp.Lambda],
    polynomials: Sequence[sp.Expr],
    density_symbols: Sequence[sp.Symbol],
    cdf_symbols: Sequence[sp.Symbol],
) -> Check:
    """Check that `polynomials` in f and F, at a point and its shifts, are linearly dependent.

    `scale` is the u(x) on which the shifts are made, with its inverse. `density_symbols` stand for
    the density of u.
    """
    x, (forward, inverse), count = sample.variable, scale, len(polynomials) + 2
    density, u = sample.family.density / forward.diff(x), sp.Dummy(real=True)
    probes = build_parameter_probes(model, 2)
    for probe in probes:
        first, *_, last = build_support_probes(sample, model, probe, 4)
        low, high = (
            sp.Rational(f"{float(forward.xreplace(probe | p)):.6g}") for p in (first, last)
        )
        locations = [low + (high - low) * sp.Rational(k, 2 * count) for k in range(count)]
        rows: list[Point] = [{} for _ in locations]
        for k, symbols in enumerate(zip(density_symbols, cdf_symbols, strict=True)):
            shift = (high - low) * sp.Rational(
                k**2 + 3 * k, 2 * len(density_symbols) * (len(density_symbols) + 3)
            )
            perturbed = [probe | {u: location + shift} for location in locations]
            for symbol, formula in zip(symbols, (density, cdf), strict=True):
                values = evaluate_at_probes(formula.xreplace({x: inverse(u)}), perturbed)
                rows = [row | {symbol: value} for row, value in zip(rows, values, strict=True)]
        if compute_rank(
            [evaluate_at_probes(polynomial, rows) for polynomial in polynomials]
        ) == len(polynomials):
            raise RefutedError(
                "the functions are linearly independent {}",
                describe_point(convert_to_floats(probe)),
            )
    return Check(
        "numeric",
        make_sentence(
            f"the determinant is zero, confirmed to 30 digits{describe_point_count(len(probes))}"
        ),
    )

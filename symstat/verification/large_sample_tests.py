"""Check large-sample statistics against their definitions and the χ² distribution."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from statistics import NormalDist
from typing import Protocol

import mpmath
import numpy as np
import sympy as sp

from symstat.algebra.functions import Law
from symstat.algebra.sample import SampleSum
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.models.model import StatisticalModel
from symstat.numeric.density import compute_loglikelihood
from symstat.numeric.evaluation.evaluate import evaluate, satisfies_conditions
from symstat.numeric.evaluation.operators import evaluate_quantile
from symstat.numeric.sampling import draw_data
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.values import Data, Point
from symstat.verification.hypothesis_tests import ParameterSubstitution, TestDescription
from symstat.verification.information import (
    build_symmetric_matrix,
    differentiate_log_density,
    estimate_score_variance,
)
from symstat.verification.trial_evaluation import describe_point

_INVERSION_REPLICATES = 400


def _iter_fitted_samples(
    model: StatisticalModel, fits: Sequence[ParameterSubstitution], conditions: Iterable[sp.Basic]
) -> Iterator[tuple[Point, Point, list[Point]]]:
    """Yield samples with the values of `fits`. An unknown of an implicit fit keeps its drawn
    value.
    """
    relevant_formulas = [value for fit in fits for value in fit.values()]
    for values in choose_test_points(model, conditions, 3, 25, relevant_formulas):
        data = draw_data(model, values)
        fitted = [
            values | {p: float(evaluate(v, values, data)) for p, v in fit.items()} for fit in fits
        ]
        if all(
            satisfies_conditions(model.assumptions.make_strict().conditions, fitted_point)
            for fitted_point in fitted
        ):
            yield values, data, fitted


def _compute_reference_statistic(
    model: StatisticalModel,
    method: str,
    fitted: list[Point],
    data: Data,
    restrictions: Sequence[sp.Expr],
) -> float:
    if method == "lr":
        return 2 * float(
            compute_loglikelihood(model, fitted[0], data)
            - compute_loglikelihood(model, fitted[1], data)
        )
    (values,), parameters = fitted, model.parameters
    scores = [
        sp.Add(
            *(
                SampleSum(differentiate_log_density(s.family.density, p), s.observations)
                for s in model.factors
            )
        )
        for p in parameters
    ]
    if model.censored:
        information = -np.array(
            [[evaluate(u.diff(p), values, data) for p in parameters] for u in scores]
        )
    else:
        variances = [e.value for e in estimate_score_variance(model, parameters, values)]
        information = build_symmetric_matrix(np.array(variances), len(parameters))
    inverse = np.linalg.pinv(information)
    if method == "score":
        score = np.array([float(evaluate(u, values, data)) for u in scores])
        return float(score @ inverse @ score)
    restriction_values = np.array(
        [float(evaluate(restriction, values)) for restriction in restrictions]
    )
    jacobian = np.array(
        [
            [float(evaluate(restriction.diff(p), values)) for p in parameters]
            for restriction in restrictions
        ]
    )
    return float(
        restriction_values @ np.linalg.pinv(jacobian @ inverse @ jacobian.T) @ restriction_values
    )


def check_test_statistic(
    model: StatisticalModel,
    method: str,
    statistic: sp.Expr,
    fits: Sequence[ParameterSubstitution],
    restrictions: Sequence[sp.Expr],
    conditions: Iterable[sp.Basic],
) -> Check:
    """Check that `statistic` equals its definition, computed from the density at `fits`."""
    count = 0
    for values, data, fitted in _iter_fitted_samples(model, fits, conditions):
        with np.errstate(all="ignore"):
            expected, actual = (
                _compute_reference_statistic(model, method, fitted, data, restrictions),
                float(evaluate(statistic, values, data)),
            )
        if np.isfinite(expected):
            if not abs(actual - expected) <= 1e-4 * abs(expected) + 1e-7:
                raise RefutedError(
                    "the statistic differs from its definition {}", describe_point(values)
                )
            count += 1
    if not count:
        raise DeclinedError("the statistic could not be evaluated to check it")
    return Check(
        "numeric",
        make_sentence(
            "the statistic equals its definition, computed from the density on random samples"
        ),
    )


def check_chi_squared(null: StatisticalModel, statistic: sp.Expr, df: int) -> Check | None:
    """Check that in large samples half of the values of `statistic` are below the median of χ²."""
    if any(sample.covariates or sample.size.is_number for sample in null.factors):
        return None
    test_points = choose_test_points(null, count=1, relevant_formulas=[statistic])
    if not test_points or statistic.has(sp.Integral, sp.Sum):
        return None
    # Each draw from an unnamed conditional density takes a quadrature.
    is_slow = any(
        f.random_parents and f.named_distribution is None and f.family.continuous
        for f in null.factors
    )
    size, replicate_count, tolerance = (100, 160, 0.2) if is_slow else (200, 500, 0.16)
    values = test_points[0] | {sample.size: size for sample in null.factors}
    with np.errstate(all="ignore"):
        outcomes = evaluate(statistic, values, draw_data(null, values, replicate_count))
    if np.isfinite(outcomes).mean() < 0.9:
        return None
    frequency = (outcomes <= evaluate_quantile("chi_squared", [float(df)], 0.5)).mean()
    if abs(frequency - 0.5) > tolerance:
        raise RefutedError(
            "the statistic is not χ² with {} degrees of freedom {}",
            df,
            describe_point(values),
        )
    return Check(
        "simulation",
        make_sentence(
            f"in simulated null samples of {size} it has the median of that χ² distribution"
        ),
    )


class LargeSampleTestDescription(TestDescription, Protocol):
    @property
    def df(self) -> int | None: ...
    @property
    def reported_statistic(self) -> sp.Expr: ...


def check_decision(
    model: StatisticalModel,
    test: LargeSampleTestDescription,
    size: sp.Expr,
    is_one_sided: bool,
    conditions: Iterable[sp.Basic],
) -> None:
    """Require that the p-value is the χ² tail of the statistic, and at most `size` in the region.

    A one-sided p-value is half of that tail, or one minus that half.
    """
    assert test.p_value is not None and test.region is not None and test.df is not None
    if test.null_distribution not in (None, Law("chi_squared", sp.Integer(test.df))):
        raise RefutedError("the null distribution is not χ² with {} degrees of freedom", test.df)
    formulas = (test.statistic, test.reported_statistic, test.p_value, test.region, size)
    for values in choose_test_points(model, conditions, 2, 25, [*test.unknowns, size]):
        data = draw_data(model, values)
        statistic, reported, p_value, rejects, level = (
            float(evaluate(formula, values, data)) for formula in formulas
        )
        if not (statistic >= 0 and np.isfinite(p_value)):
            continue
        tail = float(mpmath.gammainc(test.df / 2, statistic / 2, mpmath.inf, regularized=True))
        two_sided = 2 * min(p_value, 1 - p_value) if is_one_sided else p_value
        if abs(two_sided - tail) > 1e-6 or bool(rejects) != (p_value < level):
            raise RefutedError(
                "the p-value and the region do not match the statistic {}", describe_point(values)
            )
        if test.reported_statistic != test.statistic and reported != (
            statistic if p_value < 0.5 else 0
        ):
            raise RefutedError(
                "the one-sided statistic does not match its p-value {}", describe_point(values)
            )


def check_wald_limits(
    model: StatisticalModel,
    target: sp.Expr,
    limits: tuple[sp.Expr, sp.Expr],
    fit: ParameterSubstitution,
    tail: float,
    conditions: Iterable[sp.Basic],
) -> Check:
    """Check that Wald's statistic, computed from the density, is z² at both `limits`."""
    critical_value = NormalDist().inv_cdf(1 - tail) ** 2
    count = 0
    for values, data, fitted in islice(_iter_fitted_samples(model, [fit], conditions), 2):
        endpoints = [float(evaluate(limit, values, data)) for limit in limits]
        if not np.isfinite(endpoints).all():
            continue
        estimate = float(evaluate(target, fitted[0]))
        statistic = _compute_reference_statistic(
            model, "wald", fitted, data, [target - sp.Float(endpoints[1])]
        )
        if np.isfinite(statistic):
            is_centered = np.isclose(
                estimate - endpoints[0], endpoints[1] - estimate, rtol=1e-6, atol=0
            )
            if not (is_centered and np.isclose(statistic, critical_value, rtol=1e-3)):
                raise RefutedError(
                    "the limits differ from Wald's definition {}", describe_point(values)
                )
            count += 1
    if not count:
        raise DeclinedError("the limits could not be evaluated to check them")
    return Check(
        "numeric", make_sentence("the limits equal their definition, computed from the density")
    )


def check_inversion(
    model: StatisticalModel,
    statistic: sp.Expr,
    covers: sp.Basic,
    tail: float,
    conditions: Iterable[sp.Basic],
) -> None:
    """Require that `covers` holds on just those samples whose `statistic` is at most z²."""
    critical_value = NormalDist().inv_cdf(1 - tail) ** 2
    for values in choose_test_points(model, conditions, 1, 25, [statistic]):
        data = draw_data(model, values, _INVERSION_REPLICATES)
        statistics, is_covered = (evaluate(e, values, data) for e in (statistic, covers))
        is_clear = np.abs(statistics - critical_value) > 1e-6
        if ((statistics <= critical_value) != is_covered)[is_clear].any():
            raise RefutedError(
                "the limits are not where the test starts to reject {}", describe_point(values)
            )

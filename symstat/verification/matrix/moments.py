"""Checks of the mean, variance and distribution of a statistic in a matrix model."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import sympy as sp

from symstat.algebra.matrix.moments import find_degree
from symstat.algebra.matrix.nodes import is_matrix
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check
from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel
from symstat.numeric.matrix.distribution import NormalUnits, QuadratureRule, build_normal_cubature
from symstat.numeric.matrix.evaluation import convert_to_matrix
from symstat.numeric.matrix.instances import MatrixInstance, draw_instances
from symstat.numeric.values import Array
from symstat.verification.matrix.equality import (
    evaluate_formula,
    make_instance_check,
    require_close,
)

_CUBATURE_DEGREE = 5
_MAX_CUBATURE_DIMENSION = 90
_SIMULATION_SIZE = 8000
# A simulation has this many more units, so that a ratio or an inverse has a finite variance.
_EXTRA_UNIT_COUNT = 12


def sample_statistic(
    model: StatisticalModel,
    instance: MatrixInstance,
    statistic: sp.Expr,
    is_polynomial: bool = False,
) -> QuadratureRule:
    """Return values of `statistic`, as matrices, with their weights.

    If it `is_polynomial` and the samples are normal, the rule is exact up to degree 5.
    """
    normal = [d for d in instance.distributions if isinstance(d, NormalUnits)]
    ends = np.cumsum([distribution.mean.size for distribution in normal])
    is_exact = (
        is_polynomial and len(normal) == len(model.factors) and ends[-1] <= _MAX_CUBATURE_DIMENSION
    )
    if is_exact:
        nodes, weights, _ = build_normal_cubature(int(ends[-1]))
        pairs = zip(normal, np.split(nodes, ends[:-1], axis=1), strict=True)
        samples = [d.transform_noise(noise.reshape(-1, *d.mean.shape[:2])) for d, noise in pairs]
    else:
        generator, weights = (
            np.random.default_rng(2),
            np.full(_SIMULATION_SIZE, 1 / _SIMULATION_SIZE),
        )
        samples = [d.draw_samples(generator, _SIMULATION_SIZE) for d in instance.distributions]
    data = {factor.variable: sample for factor, sample in zip(model.factors, samples, strict=True)}
    values = convert_to_matrix(instance.evaluate(statistic, data), statistic)
    return QuadratureRule(
        np.broadcast_to(values, (len(weights), *values.shape[-2:])), weights, not is_exact
    )


def _check_average(
    model: StatisticalModel,
    statistic: sp.Expr,
    formula: sp.Expr,
    conditions: Iterable[sp.Basic],
    order: int,
) -> Check:
    """Check `formula` as the mean of `statistic`, or if `order` is 2 as its covariance matrix."""
    degree = find_degree(statistic)
    extra_size = 0 if degree < sp.oo else _EXTRA_UNIT_COUNT
    is_simulation = False
    for instance in draw_instances(model, conditions, [statistic, formula], extra_size):
        values, weights, is_simulated = sample_statistic(
            model, instance, statistic, order * degree <= _CUBATURE_DEGREE
        )
        if order == 2:
            deviations = values - np.tensordot(weights, values, 1)
            values = deviations @ deviations.swapaxes(1, 2)
        expected: Array = np.tensordot(weights, values, 1)
        error = (
            5 * values.std(axis=0) / np.sqrt(len(values))
            if is_simulated
            else 1e-10 * np.abs(values).max(axis=0)
        )
        expected, error = (e if is_matrix(statistic) else e[0, 0] for e in (expected, error))
        reference = "the simulated moment" if is_simulated else "the moment by cubature"
        require_close(evaluate_formula(instance, formula), expected, reference, error)
        is_simulation |= is_simulated
    if is_simulation:
        return make_instance_check("agrees with a simulation from the density", "simulation")
    return make_instance_check("agrees with exact Gaussian cubature over the whole sample")


def check_matrix_mean(
    model: StatisticalModel, statistic: sp.Expr, mean: sp.Expr, conditions: Iterable[sp.Basic] = ()
) -> Check:
    return _check_average(model, statistic, mean, conditions, 1)


def check_matrix_variance(
    model: StatisticalModel,
    statistic: sp.Expr,
    variance: sp.Expr,
    conditions: Iterable[sp.Basic] = (),
) -> Check:
    """Check the variance of a scalar, or the covariance matrix of a vector."""
    return _check_average(model, statistic, variance, conditions, 2)


def check_matrix_cdf(
    model: StatisticalModel, probability: sp.Expr, conditions: Iterable[sp.Basic] = ()
) -> Check:
    """Check that `probability`, a cdf at a statistic, is uniform, by Kolmogorov's distance."""
    for instance in draw_instances(model, conditions, [probability]):
        values = np.sort(sample_statistic(model, instance, probability).nodes.ravel())
        if not np.abs(values - np.linspace(0, 1, len(values))).max() < 2.5 / np.sqrt(len(values)):
            raise RefutedError("the simulated statistic has another distribution")
    return make_instance_check("agrees with the distribution of a simulation", "simulation")


def check_unit_mean(model: StatisticalModel, factor: Factor, term: sp.Expr, mean: sp.Expr) -> Check:
    """Check that the scalar `term` of one unit of `factor` has `mean`, at any covariates."""
    is_simulation = False
    for instance in draw_instances(model):
        distribution = instance.distributions[model.factors.index(factor)]
        nodes, weights, is_simulation = distribution.build_unit_rule(np.random.default_rng(3))
        values = np.where(
            np.abs(weights) > 1e-30, instance.evaluate(term, {factor.variable: nodes}), 0
        )
        expected = (weights * values).sum(axis=0)
        error = 5 * values.std(axis=0) / np.sqrt(len(values)) * is_simulation
        actual = evaluate_formula(instance, mean) + np.zeros_like(expected)
        require_close(actual, expected, "the numerical mean", error)
    return make_instance_check(
        "agrees with the numerical mean", "simulation" if is_simulation else "numeric"
    )


def check_uncorrelated(
    model: StatisticalModel,
    first: sp.Expr,
    second: sp.Expr,
    is_independent: bool,
    conditions: Iterable[sp.Basic],
) -> Check:
    """Check that the entries of two statistics and their squares are uncorrelated, or are not."""
    for instance in draw_instances(model, conditions, [first, second]):
        scores = []
        for statistic in (first, second):
            values = sample_statistic(model, instance, statistic).nodes.reshape(
                _SIMULATION_SIZE, -1
            )
            values = np.hstack([values, np.abs(values - values.mean(axis=0))])
            scores.append((values - values.mean(axis=0)) / values.std(axis=0))
        is_correlated = np.nanmax(np.abs(scores[0].T @ scores[1])) > 5.5 * np.sqrt(_SIMULATION_SIZE)
        if is_correlated and is_independent:
            raise RefutedError("the simulated statistics are correlated")
        if not (is_correlated or is_independent):
            raise DeclinedError("a simulation did not show the dependence")
    return make_instance_check("agrees with the correlations in a simulation", "simulation")

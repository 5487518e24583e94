"""Checks of the likelihood, the score and the information of a matrix model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial

import numpy as np
import sympy as sp

from symstat.algebra.matrix.differentials import make_differential_variable
from symstat.algebra.matrix.nodes import get_shape, is_matrix
from symstat.engine.step import Check
from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel
from symstat.numeric.matrix.evaluation import convert_to_matrix, evaluate_logarithm
from symstat.numeric.matrix.instances import MatrixInstance, draw_instances, list_directions
from symstat.numeric.values import Array, Point
from symstat.verification.matrix.equality import (
    evaluate_formula,
    make_instance_check,
    require_close,
)

_STEP = 1e-5


def compute_loglikelihood(model: StatisticalModel, values: Point) -> Array:
    """Return the sum of the log-densities. Parameters and data may have a first axis of trials."""
    total = 0.0
    for factor in model.factors:
        constants = {
            symbol: np.expand_dims(value, -3 if is_matrix(symbol) else -1)
            for symbol, value in values.items()
            if symbol in model.parameters
        }
        total = total + _evaluate_log_density(factor, values | constants).sum(axis=-1)
    return total


def _evaluate_log_density(factor: Factor, values: Point) -> Array:
    return evaluate_logarithm(factor.family.density, values)


def differentiate_numerically(
    function: Callable[[Point], Array], values: Point, parameter: sp.Symbol, direction: Array
) -> Array:
    above, below = (
        function(values | {parameter: values[parameter] + step * direction})
        for step in (_STEP, -_STEP)
    )
    return (above - below) / (2 * _STEP)


def check_matrix_loglikelihood(model: StatisticalModel, formula: sp.Expr, is_log: bool) -> Check:
    """Check the log-likelihood or, if not `is_log`, the likelihood."""
    for instance in draw_instances(model):
        actual = (
            evaluate_formula(instance, formula)
            if is_log
            else evaluate_logarithm(formula, instance.values)
        )
        expected = compute_loglikelihood(model, instance.values)
        require_close(actual, expected, "the density's own value", tolerance=1e-9)
    noun = "sum of the log-densities" if is_log else "product of the densities"
    return make_instance_check(f"equals the {noun} on random samples")


def check_matrix_score(model: StatisticalModel, scores: Mapping[sp.Symbol, sp.Expr]) -> Check:
    """Check that dℓ = tr(Gᵀ dθ) for every direction dθ, and that G is symmetric if θ is."""
    for instance in draw_instances(model):
        for parameter, score in scores.items():
            directions = list_directions(parameter, instance.values)
            derivatives = differentiate_numerically(
                partial(compute_loglikelihood, model), instance.values, parameter, directions
            )
            expected = np.tensordot(derivatives, directions, 1)
            require_close(
                evaluate_formula(instance, score), expected, "the numerical derivative", 1e-6
            )
    return make_instance_check("agrees with numerical derivatives of the log-likelihood")


def compute_information(model: StatisticalModel, instance: MatrixInstance) -> tuple[Array, Array]:
    """Return the covariance matrix of the scores in all the directions, and its error."""
    total, error = 0.0, 0.0
    for factor, distribution in zip(model.factors, instance.distributions, strict=True):
        nodes, weights, is_simulation = distribution.build_unit_rule(np.random.default_rng(1))
        evaluate = partial(_evaluate_log_density, factor)
        values = instance.values | {factor.variable: nodes}
        with np.errstate(all="ignore"):
            scores = np.array(
                [
                    differentiate_numerically(evaluate, values, parameter, direction)
                    for parameter in model.parameters
                    for direction in list_directions(parameter, values)
                ]
            )
        scores = np.where(np.abs(weights) > 1e-30, scores, 0).reshape(len(scores), -1)
        weighted = scores * np.broadcast_to(weights, nodes.shape[:2]).reshape(-1)
        information = weighted @ scores.T
        total = total + information
        scale = np.sqrt(np.abs(np.outer(*[np.diag(information)] * 2)))
        # A score may jump between two nodes of a grid.
        is_smooth = len(factor.family.pieces) == 1
        error = error + scale * (0.06 if is_simulation else 1e-5 if is_smooth else 1e-2)
    return total, error


def locate_parameters(model: StatisticalModel, values: Point) -> dict[sp.Symbol, slice]:
    """Return the rows of each parameter in the matrix of `compute_information`."""
    ends = np.cumsum([len(list_directions(parameter, values)) for parameter in model.parameters])
    return dict(zip(model.parameters, map(slice, [0, *ends], ends), strict=False))


def check_matrix_information(
    model: StatisticalModel,
    blocks: Mapping[tuple[sp.Symbol, sp.Symbol], sp.Expr],
    conditions: Iterable[sp.Basic],
) -> Check:
    """Check each block. One for a matrix parameter Σ is a form in dΣ."""
    is_simulation = False
    for instance in draw_instances(model, conditions, blocks.values()):
        information, error = compute_information(model, instance)
        is_simulation |= bool(error.max() > 0.03 * information.max())
        rows = locate_parameters(model, instance.values)
        for (a, b), block in blocks.items():
            left, right = (_get_coordinates(p, instance, rows[p], len(information)) for p in (a, b))
            expected, bound = left @ information @ right.T, np.abs(left) @ error @ np.abs(right.T)
            actual = evaluate_formula(instance, block)
            actual = actual if block == 0 else convert_to_matrix(actual, block)
            require_close(actual, expected, "the variance of the score", bound)
    return make_instance_check(
        "equals the covariance of numerical derivatives of the log-density",
        "simulation" if is_simulation else "numeric",
    )


def _get_coordinates(
    parameter: sp.Symbol, instance: MatrixInstance, rows: slice, size: int
) -> Array:
    """Return a row for each entry of a vector, or one row for the instance's value of dΣ."""
    selection = np.eye(size)[rows]
    if get_shape(parameter)[1] == 1:
        return selection
    change = instance.values.get(make_differential_variable(parameter), instance.values[parameter])
    return (list_directions(parameter, instance.values) * change).sum(axis=(1, 2))[None] @ selection

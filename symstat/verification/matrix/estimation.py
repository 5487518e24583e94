"""Checks of maximizers, Cramér–Rao bounds and natural parameters in a matrix model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np
import sympy as sp

from symstat.algebra.matrix.nodes import get_shape, is_matrix
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check
from symstat.models.model import StatisticalModel
from symstat.numeric.matrix.evaluation import evaluate_matrix, is_positive_definite
from symstat.numeric.matrix.instances import draw_direction, draw_instances
from symstat.numeric.matrix.parameter_search import ParameterCoordinates
from symstat.numeric.values import Array, Point
from symstat.verification.matrix.equality import (
    evaluate_formula,
    make_instance_check,
    require_close,
)
from symstat.verification.matrix.likelihood import (
    compute_information,
    compute_loglikelihood,
)

_TRIAL_SCALES = np.repeat([1e-5, 1e-3, 0.03, 0.3, 1.0], 12)


def is_in_parameter_space(model: StatisticalModel, values: Point) -> bool:
    """Return whether the parameters in `values` have their structure and meet the assumptions."""
    for parameter in model.parameters:
        value = values[parameter]
        structure = getattr(parameter, "structure", "general")
        if not np.isfinite(value).all() or (
            structure != "general" and not np.allclose(value, value.T)
        ):
            return False
        if structure == "positive definite" and not is_positive_definite(value):
            return False
    return all(np.all(evaluate_matrix(c, values)) for c in model.assumptions.conditions)


def require_local_maximum(model: StatisticalModel, values: Point) -> None:
    """Refute the parameters in `values` if a point near or far has a greater likelihood."""
    if not is_in_parameter_space(model, values):
        raise RefutedError("the estimate is outside the parameter space")
    generator = np.random.default_rng(0)
    trials = {}
    for theta in model.parameters:
        value = np.asarray(values[theta])
        changes = draw_direction(theta, (len(_TRIAL_SCALES), *value.shape), generator)
        changes *= _TRIAL_SCALES.reshape(-1, *[1] * value.ndim)
        changes = np.concatenate([changes, -changes])
        if getattr(theta, "structure", "") == "positive definite":
            root = np.linalg.cholesky(value) @ (np.eye(len(value)) + changes)
            trials[theta] = root @ root.swapaxes(1, 2)
        else:
            trials[theta] = value * np.exp(changes) if theta.is_positive else value + changes
    best = compute_loglikelihood(model, values)
    if not np.isfinite(best):
        raise DeclinedError("the likelihood could not be evaluated at the estimate")
    if (compute_loglikelihood(model, values | trials) > best + 1e-11 * (1 + abs(best))).any():
        raise RefutedError("another value of the parameters has a greater likelihood")


def check_matrix_maximum(
    model: StatisticalModel, estimates: Mapping[sp.Symbol, sp.Expr], conditions: Iterable[sp.Basic]
) -> Check:
    for instance in draw_instances(model, conditions):
        values = {theta: evaluate_formula(instance, value) for theta, value in estimates.items()}
        if any(np.shape(value) != np.shape(instance.values[t]) for t, value in values.items()):
            raise RefutedError("an estimate and its parameter have different shapes")
        require_local_maximum(model, instance.values | values)
    return make_instance_check(
        "has a greater likelihood than random points near it and far from it"
    )


def compute_jacobian(model: StatisticalModel, formulas: Sequence[sp.Expr], values: Point) -> Array:
    """Return the derivative of each entry of `formulas` in each direction of the parameters."""
    coordinates = ParameterCoordinates(model.parameters, values)
    return coordinates.compute_jacobian(formulas, np.zeros(coordinates.count))


def _evaluate_entries(formulas: Sequence[sp.Expr], values: Point) -> Array:
    return np.concatenate([np.ravel(evaluate_matrix(formula, values)) for formula in formulas])


def check_matrix_bound(
    model: StatisticalModel, target: sp.Expr, bound: sp.Expr, conditions: Iterable[sp.Basic]
) -> Check:
    """Check that `bound` is J I⁻¹ Jᵀ for the scalar or vector `target`."""
    is_simulation = False
    for instance in draw_instances(model, conditions, [target, bound]):
        information, error = compute_information(model, instance)
        is_simulation |= bool(error.max() > 0.03 * information.max())
        solution = (
            np.linalg.pinv(information, 1e-9)
            @ (jacobian := compute_jacobian(model, [target], instance.values)).T
        )
        expected = jacobian @ solution
        bound_error = np.abs(solution.T) @ error @ np.abs(solution)
        bound_error = np.minimum(bound_error, 0.12 * np.abs(expected).max())
        expected, bound_error = (
            e if is_matrix(target) else e[0, 0] for e in (expected, bound_error)
        )
        require_close(
            evaluate_formula(instance, bound), expected, "the numerical bound", bound_error
        )
    return make_instance_check(
        "agrees with the inverse of the numerical information",
        "simulation" if is_simulation else "numeric",
    )


@lru_cache(maxsize=16)
def measure_natural_space(
    model: StatisticalModel, natural: tuple[sp.Expr, ...]
) -> tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]:
    """Return the number of free entries of `natural`, the dimension of their affine span, and the
    rank of their Jacobian. Each is a tuple with a value for each instance.
    """
    measures = []
    for instance in draw_instances(model):
        values, generator = instance.values, np.random.default_rng(0)
        size = 0
        for eta in natural:
            value = np.atleast_2d(instance.evaluate(eta))
            is_symmetric = len(set(get_shape(eta))) == 1 and np.allclose(value, value.T)
            size += len(value) * (len(value) + 1) // 2 if is_symmetric else value.size
        rank = span = _compute_rank(compute_jacobian(model, natural, values))
        if rank < size:
            moved = (
                {
                    t: values[t] + 0.05 * draw_direction(t, np.shape(values[t]), generator)
                    for t in model.parameters
                }
                for _ in range(size + 5)
            )
            points = np.array([_evaluate_entries(natural, values | point) for point in moved])
            span = _compute_rank(points[1:] - points[0])
        measures.append((size, span, rank))
    sizes, spans, ranks = zip(*measures, strict=True)
    return sizes, spans, ranks


def _compute_rank(matrix: Array) -> int:
    singular_values = np.linalg.svd(np.nan_to_num(matrix), compute_uv=False)
    return int((singular_values > 1e-7 * singular_values.max()).sum())


def check_full_information(model: StatisticalModel, conditions: Iterable[sp.Basic]) -> Check:
    """Check that no direction of the parameters leaves the distribution unchanged."""
    for instance in draw_instances(model, conditions):
        information, _ = compute_information(model, instance)
        if _compute_rank(information) < len(information):
            raise RefutedError("the numerical information is singular")
    return make_instance_check("the numerical information is nonsingular")


def check_equivalent_parameters(
    model: StatisticalModel, change: Mapping[sp.Symbol, sp.Expr]
) -> Check:
    """Check that `change` moves the parameters within their space, and keeps the likelihood."""
    for instance in draw_instances(model):
        moved = {theta: instance.evaluate(value) for theta, value in change.items()}
        is_moved = any(not np.allclose(value, instance.values[t]) for t, value in moved.items())
        if not (is_moved and is_in_parameter_space(model, instance.values | moved)):
            raise RefutedError("the second point is not another point of the parameter space")
        first, second = (compute_loglikelihood(model, instance.values | c) for c in ({}, moved))
        require_close(second, first, "the likelihood at the first point", tolerance=1e-9)
    return make_instance_check("the two points give the same likelihood on random samples")

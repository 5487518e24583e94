"""The root of the score equations of a matrix model, by Newton's method."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import sympy as sp

from symstat.algebra.deadline import check_deadline
from symstat.algebra.matrix.differentials import compute_differential
from symstat.algebra.matrix.nodes import get_shape, has_structure, is_matrix
from symstat.engine.solver import DeclinedError
from symstat.io.load import DataSet
from symstat.io.matrix_data import find_dimensions
from symstat.models.model import StatisticalModel
from symstat.numeric.matrix.evaluation import evaluate_matrix
from symstat.numeric.matrix.instances import list_directions
from symstat.numeric.values import Array, Point
from symstat.theory.likelihood import build_loglikelihood
from symstat.verification.matrix.estimation import is_in_parameter_space

_MAX_ITERATIONS = 300
_MAX_DECREMENT = 1e-10
# Near a maximum the decrement falls quadratically. Toward a limit it falls by a factor of about e.
_MAX_DECREMENT_RATIO = 0.02


@lru_cache(maxsize=4)
def solve_score_equations(
    model: StatisticalModel, data: DataSet, scores: tuple[sp.Expr, ...]
) -> Point:
    """Return the data, the sizes and the parameters at a local maximum, or decline."""
    loglikelihood = build_loglikelihood(model)

    def evaluate_objective(point: Point) -> float:
        value = (
            float(evaluate_matrix(loglikelihood, point))
            if is_in_parameter_space(model, point)
            else np.nan
        )
        return value if np.isfinite(value) else -np.inf

    values = max(
        _iter_initial_values(model, {**data, **find_dimensions(model, data)}),
        key=evaluate_objective,
    )
    objective, previous = evaluate_objective(values), np.inf
    if objective == -np.inf:
        raise DeclinedError("no initial value with a positive likelihood was found")
    for _ in range(_MAX_ITERATIONS):
        check_deadline()
        gradient = _compute_coordinates(model, scores, values)
        hessian = _compute_hessian(model, scores, values)
        if not (np.isfinite(hessian).all() and np.isfinite(gradient).all()):
            break
        step, is_concave = _compute_ascent_step(gradient, hessian)
        decrement = float(gradient @ step)
        if decrement < _MAX_DECREMENT:
            if is_concave and decrement <= _MAX_DECREMENT_RATIO * previous:
                return _move_parameters(model, values, step)
            break
        candidates = (_move_parameters(model, values, step * 0.5**k) for k in range(50))
        floor = objective - 1e-13 * abs(objective)
        moved = next((point for point in candidates if evaluate_objective(point) >= floor), None)
        if moved is None:
            break
        values, objective, previous = moved, evaluate_objective(moved), decrement
    raise DeclinedError(
        "no maximum was found inside the parameter space: the likelihood keeps increasing toward "
        "a limit, as it does when a covariate separates the responses, or is flat"
    )


def _iter_initial_values(model: StatisticalModel, values: Point) -> Iterator[Point]:
    """Yield points at which each linear predictor is about constant, and each scalar is typical."""
    factor = model.factors[0]
    designs = {get_shape(z)[0]: values[z][..., 0] for z in factor.covariates if is_matrix(z)}
    level = np.abs(values[factor.variable]).mean() or 1.0
    for predictor in (0.0, 0.5, level, 1 / level, np.log(level), -np.log(level)):
        for scalar in (1.0, 0.5, 5.0, level, level**2):
            point = dict(values)
            for theta in model.parameters:
                rows, columns = (int(evaluate_matrix(size, values)) for size in get_shape(theta))
                if not is_matrix(theta):
                    point[theta] = scalar
                elif has_structure(theta, "positive definite"):
                    point[theta] = scalar * np.eye(rows)
                elif columns == 1 and (design := designs.get(get_shape(theta)[0])) is not None:
                    constant = np.full((len(design), 1), predictor)
                    point[theta] = np.linalg.lstsq(design, constant, rcond=None)[0]
                else:
                    point[theta] = (
                        np.full((rows, 1), predictor) if columns == 1 else np.eye(rows, columns)
                    )
            yield point


def _compute_coordinates(
    model: StatisticalModel, gradients: Sequence[sp.Expr], values: Point
) -> Array:
    """Return the component of each of `gradients` along each direction of its parameter."""
    parts = []
    for theta, gradient in zip(model.parameters, gradients, strict=True):
        directions = list_directions(theta, values)
        parts.append(
            (directions * evaluate_matrix(gradient, values))
            .reshape(len(directions), -1)
            .sum(axis=1)
        )
    return np.concatenate(parts)


def _compute_hessian(model: StatisticalModel, scores: Sequence[sp.Expr], values: Point) -> Array:
    rows: list[Array] = []
    for theta in model.parameters:
        change = theta.rename("~change", "general") if is_matrix(theta) else sp.Symbol("~change")
        differentials = [compute_differential(score, theta, change) for score in scores]
        rows += (
            _compute_coordinates(model, differentials, values | {change: direction})
            for direction in list_directions(theta, values)
        )
    return np.array(rows)


def _compute_ascent_step(gradient: Array, hessian: Array) -> tuple[Array, bool]:
    """Return Newton's step with each curvature made negative, and whether all already were."""
    scale = np.sqrt(np.abs(np.diag(hessian)))
    scale = np.where(scale > 0, scale, 1)
    curvatures, axes = np.linalg.eigh(-hessian / np.outer(scale, scale))
    step = axes @ (axes.T @ (gradient / scale) / np.maximum(np.abs(curvatures), 1e-12))
    return step / scale, bool(curvatures.min() > 1e-12)


def _move_parameters(model: StatisticalModel, values: Point, step: Array) -> Point:
    moved = dict(values)
    for theta in model.parameters:
        directions = list_directions(theta, values)
        moved[theta] = values[theta] + np.tensordot(step[: len(directions)], directions, 1)
        step = step[len(directions) :]
    return moved

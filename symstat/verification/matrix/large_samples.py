"""Checks of large-sample tests and intervals in a matrix model, against numerical maxima."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from statistics import NormalDist

import numpy as np
import sympy as sp

from symstat.algebra.functions import Cdf, Law
from symstat.engine.solver import RefutedError
from symstat.engine.step import Check
from symstat.models.model import StatisticalModel
from symstat.numeric.matrix.distribution import find_unit_distribution
from symstat.numeric.matrix.evaluation import evaluate_matrix
from symstat.numeric.matrix.instances import MatrixInstance, draw_instances
from symstat.numeric.matrix.parameter_search import ParameterCoordinates
from symstat.numeric.values import Array, Point
from symstat.verification.matrix.equality import (
    evaluate_formula,
    make_instance_check,
    require_close,
)
from symstat.verification.matrix.inference import TestFormulas
from symstat.verification.matrix.likelihood import compute_information, compute_loglikelihood

# In a smaller sample, a binary regression often has no maximum.
_MIN_SAMPLE_SIZE = 30
_STEP = 1e-5


def _iter_maxima(
    model: StatisticalModel, conditions: Iterable[sp.Basic], formulas: Sequence[sp.Basic]
) -> Iterator[tuple[ParameterCoordinates, Array]]:
    """Yield the coordinates of each instance, and the numerical MLE in them."""
    sizes = [sp.Ge(u.size, _MIN_SAMPLE_SIZE) for u in model.index_sets if u.size.is_Symbol]
    for instance in draw_instances(model, (*conditions, *sizes), formulas):
        coordinates = ParameterCoordinates(model.parameters, instance.values)
        yield coordinates, coordinates.maximize(partial(compute_loglikelihood, model))


def _invert_information(model: StatisticalModel, values: Point) -> Array:
    distributions = tuple(find_unit_distribution(factor, values) for factor in model.factors)
    return np.linalg.inv(compute_information(model, MatrixInstance(values, distributions))[0])


def _compute_statistic(
    model: StatisticalModel,
    differences: Sequence[sp.Expr],
    method: str,
    coordinates: ParameterCoordinates,
    maximum: Array,
) -> Array:
    """Return the statistic of `method` by its definition."""
    objective = partial(compute_loglikelihood, model)
    if method == "wald":
        jacobian = coordinates.compute_jacobian(differences, maximum)
        covariance = jacobian @ _invert_information(model, coordinates.locate(maximum)) @ jacobian.T
        residuals = coordinates.evaluate_entries(differences, maximum)
        return residuals @ np.linalg.pinv(covariance) @ residuals
    restricted = coordinates.maximize(objective, differences)
    if method == "lr":
        return 2 * (
            objective(coordinates.locate(maximum)) - objective(coordinates.locate(restricted))
        )
    changes = _STEP * np.eye(coordinates.count)
    above, below = (objective(coordinates.locate(restricted + sign * changes)) for sign in (1, -1))
    score = (above - below) / (2 * _STEP)
    return score @ _invert_information(model, coordinates.locate(restricted)) @ score


def check_large_sample_test(
    model: StatisticalModel,
    differences: Sequence[sp.Expr],
    method: str,
    size: sp.Expr,
    test: TestFormulas,
    conditions: Iterable[sp.Basic],
) -> Check:
    """Check a test of the hypothesis that `differences` are 0. A parameter stands for its MLE."""
    formulas = [test.statistic, test.region, test.p_value, size, *differences]
    for coordinates, maximum in _iter_maxima(model, conditions, formulas):
        fitted = MatrixInstance(coordinates.locate(maximum), ())
        expected = _compute_statistic(model, differences, method, coordinates, maximum)
        actual = evaluate_formula(fitted, test.statistic)
        require_close(actual, expected, "the statistic at the numerical maxima", tolerance=2e-3)
        rank = np.linalg.matrix_rank(coordinates.compute_jacobian(differences, maximum), 1e-6)
        limit = Law("chi_squared", sp.sympify(test.df))
        if fitted.evaluate(limit.arguments[0]) != rank or test.null_distribution != limit:
            raise RefutedError("the degrees of freedom are not the number of constraints")
        p_value = 1 - fitted.evaluate(Cdf(limit, sp.Float(actual)))
        require_close(fitted.evaluate(test.p_value), p_value, "the upper tail")
        assert test.region is not None
        level = 1 - fitted.evaluate(Cdf(limit, test.region.lts))
        require_close(level, fitted.evaluate(size), "the size")
        require_close(fitted.evaluate(test.region.gts), actual, "the statistic")
    return make_instance_check(
        "the statistic and its degrees of freedom agree with numerical maxima"
    )


def check_wald_limits(
    model: StatisticalModel,
    target: sp.Expr,
    tail: sp.Expr,
    limits: Sequence[sp.Expr],
    conditions: Iterable[sp.Basic],
) -> Check:
    """Check the two `limits`, in which a parameter stands for its MLE."""
    for coordinates, maximum in _iter_maxima(model, conditions, [*limits, tail]):
        values = coordinates.locate(maximum)
        (gradient,) = coordinates.compute_jacobian([target], maximum)
        error = np.sqrt(gradient @ _invert_information(model, values) @ gradient)
        margin = error * NormalDist().inv_cdf(1 - float(evaluate_matrix(tail, values)))
        actual = [evaluate_formula(MatrixInstance(values, ()), limit - target) for limit in limits]
        require_close(
            actual, np.array([-margin, margin]), "the numerical Wald limits", tolerance=2e-3
        )
    return make_instance_check("agrees with the numerical maximum and information")

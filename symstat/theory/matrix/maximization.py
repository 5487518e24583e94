"""The global maximum of a function of vectors and matrices, one parameter at a time."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symstat.algebra.matrix.nodes import (
    MatrixVariable,
    PositiveDefinite,
    get_shape,
    is_matrix,
    is_scale_parameter,
)
from symstat.algebra.matrix.normal_form import normalize, split_content
from symstat.algebra.matrix.operations import invert, is_semidefinite
from symstat.engine.solver import NotApplicableError
from symstat.models.model import StatisticalModel
from symstat.records import record
from symstat.theory.matrix.kernels import (
    NormalKernel,
    WishartKernel,
    find_normal_kernel,
    find_wishart_kernel,
)
from symstat.theory.matrix.statistics import list_definiteness_conditions


@record
class ProfileStage:
    """The maximum in `parameter` of the objective, with the earlier parameters at theirs.

    `value` may contain the later parameters.
    """

    parameter: sp.Symbol
    kernel: NormalKernel | WishartKernel
    value: sp.Expr


@record
class MatrixMaximum:
    """The maximizer and the maximum, in normal form.

    They hold under `conditions`, and if the `rate` of each Wishart kernel is positive definite.
    """

    values: dict[sp.Symbol, sp.Expr]
    objective_value: sp.Expr
    stages: tuple[ProfileStage, ...]
    conditions: tuple[sp.Basic, ...]


def maximize_objective(
    objective: sp.Expr,
    parameters: Sequence[sp.Symbol],
    model: StatisticalModel,
    is_concave: bool = False,
) -> MatrixMaximum:
    """Maximize by completing squares, and then by log det B ≤ tr B − d, or decline.

    The objective is a normal or Wishart log-density, unless the caller knows that it `is_concave`.
    """
    scales, locations = sp.sift(parameters, is_scale_parameter, binary=True)
    _require_unconstrained(parameters, model)
    if not is_concave:
        locations.sort(key=is_matrix)
        for parameter in locations:
            _require_concave(_mask_definite_matrices(objective, model), parameter, locations)
    stages, conditions = [], list[sp.Basic]()
    for parameter in (*locations, *sorted(scales, key=lambda scale: not is_matrix(scale))):
        kernel: NormalKernel | WishartKernel | None
        if parameter in scales:
            kernel = find_wishart_kernel(objective, parameter)
            value = kernel and _maximize_wishart_kernel(kernel, model)
        elif kernel := find_normal_kernel(objective, parameter):
            value = kernel.mean
            for precision in (kernel.precision, kernel.column_precision):
                conditions += list_definiteness_conditions(precision, model)
        if kernel is None:
            raise NotApplicableError
        stages.append(ProfileStage(parameter, kernel, value))
        objective = objective.xreplace({parameter: value})
    values: dict[sp.Symbol, sp.Expr] = {}
    for stage in reversed(stages):
        values[stage.parameter] = normalize(stage.value.xreplace(values))
    return MatrixMaximum(
        {parameter: values[parameter] for parameter in parameters},
        objective,
        tuple(stages),
        tuple(dict.fromkeys(conditions)),
    )


def _require_unconstrained(parameters: Sequence[sp.Symbol], model: StatisticalModel) -> None:
    """Decline unless each parameter ranges over a whole space, or over the positive values."""
    allowed = [
        sp.Gt(parameter, 0, evaluate=False) for parameter in parameters if not is_matrix(parameter)
    ]
    conditions = (c for c in model.assumptions.conditions if c not in allowed)
    if any(c.has(*parameters) for c in conditions) or any(p.is_integer for p in parameters):
        raise NotApplicableError


def _mask_definite_matrices(objective: sp.Expr, model: StatisticalModel) -> sp.Expr:
    """Return `objective` with a variable for each constant matrix assumed positive definite."""
    stated = (c.args[0] for c in model.assumptions.conditions if isinstance(c, PositiveDefinite))
    masks = {
        matrix: MatrixVariable(f"~definite{k}", *get_shape(matrix), "positive definite")
        for k, matrix in enumerate(stated)
        if not model.has_parameter(matrix)
    }
    return objective.xreplace(masks)


def _require_concave(
    objective: sp.Expr, parameter: sp.Symbol, locations: Sequence[sp.Symbol]
) -> None:
    """Decline unless the curvature in `parameter` is a constant and semidefinite matrix."""
    kernel = find_normal_kernel(objective, parameter)
    if kernel is None or sp.Tuple(kernel.precision, kernel.column_precision).has(*locations):
        raise NotApplicableError
    for precision in (kernel.precision, kernel.column_precision):
        if not is_semidefinite(sp.Mul(*split_content(precision))):
            raise NotApplicableError


def _maximize_wishart_kernel(kernel: WishartKernel, model: StatisticalModel) -> sp.Expr:
    """Return the X at which the eigenvalues of `rate`·X^`power` all equal 2·`exponent`/`power`."""
    multiplier = 2 * kernel.exponent / kernel.power
    if not model.assumptions.is_positive(multiplier):
        raise NotApplicableError
    reciprocal = normalize(kernel.rate / multiplier)
    if get_shape(reciprocal)[0] == 1:
        return reciprocal ** (-1 / kernel.power)
    return reciprocal if kernel.power == -1 else normalize(invert(reciprocal))

"""Evaluation of matrix expressions with NumPy.

A matrix has two last axes, also if it is a column. A variable of a sample has the unit's axis
before those, so x is (n, d, 1) and y is (n,). Any earlier axes broadcast.
"""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.matrix import nodes
from symstat.algebra.matrix.nodes import (
    get_shape,
    is_matrix,
    mask_scalars,
    split_product,
    split_scalar_runs,
)
from symstat.algebra.sample import Observations, Summary
from symstat.numeric.evaluation.evaluate import evaluate, evaluate_log
from symstat.numeric.values import Array, UnevaluableError, Values

_REDUCTIONS: dict[str, Any] = {
    "sum": np.sum, "mean": np.mean, "prod": np.prod, "min": np.min, "max": np.max,
    "median": np.median,
}  # fmt: skip


def evaluate_matrix(expr: sp.Basic, values: Values) -> Array:
    """Return the value of a scalar, a matrix or a condition. `values` has the data as well."""
    with np.errstate(all="ignore"):
        return _MatrixEvaluator(values)(expr)


def evaluate_logarithm(product: sp.Expr, values: Values) -> Array:
    """Return the logarithm of the scalar `product`, even if that underflows."""
    with np.errstate(all="ignore"):
        masked, arguments = _MatrixEvaluator(values).bind_masks(product)
        return evaluate_log(masked, arguments, {})


def convert_to_matrix(value: Array, expr: sp.Expr) -> Array:
    """Return the `value` of `expr` with the two axes of a matrix, also if it is a scalar."""
    return value if is_matrix(expr) else np.asarray(value, dtype=float)[..., None, None]


class _MatrixEvaluator:
    """Inside a summary, `outer` evaluates whatever does not vary over `observations`."""

    def __init__(
        self,
        values: Values,
        outer: _MatrixEvaluator | None = None,
        observations: Observations | None = None,
    ) -> None:
        self._values, self._outer, self._observations = values, outer, observations
        self._cache: dict[sp.Basic, Array] = {}

    def __call__(self, expr: sp.Basic) -> Array:
        if expr not in self._cache:
            if self._outer and self._observations and not self._observations.is_varying(expr):
                value = np.expand_dims(self._outer(expr), -3 if is_matrix(expr) else -1)
            else:
                value = np.asarray(self._evaluate_node(expr))
            self._cache[expr] = value
        return self._cache[expr]

    def bind_masks(self, scalar: sp.Basic) -> tuple[sp.Basic, Values]:
        masked, masks = mask_scalars(scalar)
        return masked, {symbol: self(masks.get(symbol, symbol)) for symbol in masked.free_symbols}

    def _get_size(self, size: sp.Expr) -> int:
        return int(self(size).item())

    def _evaluate_node(self, expr: sp.Basic) -> Array:
        if isinstance(expr, sp.Symbol):
            if expr not in self._values:
                raise UnevaluableError(f"{expr} has no value")
            return np.asarray(self._values[expr], dtype=float)
        if isinstance(expr, Summary):
            return self._evaluate_summary(expr)
        if hasattr(expr, "is_matrix_node"):
            return self._evaluate_operation(expr)
        if isinstance(expr, sp.Eq | sp.Ne) and any(map(is_matrix, expr.args)):
            is_equal = np.isclose(*map(self, expr.args)).all(axis=(-1, -2))
            return is_equal == isinstance(expr, sp.Eq)
        if not is_matrix(expr):
            return evaluate(*self.bind_masks(expr))
        if expr.is_Add:
            return reduce(np.add, map(self, expr.args))
        scalar, chain = split_product(expr)
        runs, remaining = split_scalar_runs(chain)
        products = [reduce(np.matmul, map(self, run)) for run in (*runs, remaining) if run]
        return reduce(np.multiply, products, self(scalar)[..., None, None])

    def _evaluate_operation(self, node: sp.Basic) -> Array:
        match node:
            case nodes.IdentityMatrix():
                return np.eye(self._get_size(node.operand))
            case nodes.UnitVector():
                position, size = map(self._get_size, node.args)
                return np.eye(size)[:, position - 1 : position]
            case nodes.MultivariateLogGamma():
                size = sp.Integer(self._get_size(node.args[1]))
                return self(node.func(node.operand, size, node.args[2]).rewrite_as_sum())
        operand = convert_to_matrix(self(node.args[0]), node.args[0])
        match node:
            case nodes.Transpose():
                return operand.swapaxes(-1, -2)
            case nodes.Trace():
                return np.trace(operand, axis1=-2, axis2=-1)
            case nodes.Determinant():
                return np.linalg.det(operand)
            case nodes.Diagonal():
                return operand * np.eye(operand.shape[-2])
            case nodes.Rank():
                norms = np.linalg.norm(operand, axis=-2, keepdims=True)
                return np.linalg.matrix_rank(operand / np.where(norms > 0, norms, 1))
            case nodes.PositiveDefinite():
                return is_positive_definite(operand)
            case nodes.MatrixInverse():
                try:
                    return np.linalg.inv(operand)
                except np.linalg.LinAlgError:
                    return np.full_like(operand, np.nan)
        raise UnevaluableError(f"{type(node).__name__} has no numerical value")

    def _evaluate_summary(self, summary: Summary) -> Array:
        term, name = summary.term, summary.function_name
        size = self._get_size(summary.observations.size)
        units = _MatrixEvaluator(self._values, self, summary.observations)(term)
        units = convert_to_matrix(units, term)
        units = np.broadcast_to(units, (*units.shape[:-3], size, *units.shape[-2:]))
        if name == "stack":
            return units[..., 0]
        if name in _REDUCTIONS:
            value = _REDUCTIONS[name](units, axis=-3)
        elif name == "var":
            deviations = (units - units.mean(axis=-3, keepdims=True))[..., 0]
            value = deviations.swapaxes(-1, -2) @ deviations / (size - 1)
        elif name in ("observation", "order"):
            ordered = np.sort(units, axis=-3) if name == "order" else units
            value = ordered[..., self._get_size(summary.args[2]) - 1, :, :]
        else:
            raise UnevaluableError(f"{name} has no numerical value")
        return value if get_shape(summary) != nodes.SCALAR_SHAPE else value[..., 0, 0]


def is_positive_definite(matrix: Array) -> Array:
    """Return whether `matrix`, scaled to a unit diagonal, has eigenvalues above rounding error."""
    diagonal = np.diagonal(matrix, axis1=-2, axis2=-1)
    scale = np.sqrt(np.where(diagonal > 0, diagonal, 1))
    scaled = np.nan_to_num(matrix / scale[..., :, None] / scale[..., None, :], posinf=0, neginf=0)
    return np.linalg.eigvalsh(scaled)[..., 0] > 1e-12

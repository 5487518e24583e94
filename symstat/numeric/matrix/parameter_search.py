"""The parameters of a matrix model as one vector of coordinates: constraints and maxima in it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, reduce

import numpy as np
import sympy as sp

from symstat.algebra.matrix.nodes import has_structure, is_matrix
from symstat.numeric.matrix.evaluation import (
    convert_to_matrix,
    evaluate_matrix,
    is_positive_definite,
)
from symstat.numeric.matrix.instances import list_directions
from symstat.numeric.maximization import maximize_by_newton
from symstat.numeric.values import Array, Point, UnevaluableError

_STEP = 1e-5
# The search starts here, because its steps are relative to the coordinates.
_OFFSET = 3.0
_PROJECTION_ITERATIONS = 8


class ParameterCoordinates:
    """Coordinates for the changes of `parameters` from their values in `origin`."""

    def __init__(self, parameters: Sequence[sp.Symbol], origin: Point) -> None:
        self.parameters, self.origin = parameters, origin
        self._directions = [list_directions(parameter, origin) for parameter in parameters]

    @cached_property
    def count(self) -> int:
        return sum(map(len, self._directions))

    def locate(self, coordinates: Array) -> Point:
        """Return the values at `coordinates`, whose last axis is the coordinate."""
        boundaries = np.cumsum([len(basis) for basis in self._directions])[:-1]
        blocks = zip(
            self.parameters, np.split(coordinates, boundaries, -1), self._directions, strict=True
        )
        return self.origin | {
            p: self.origin[p] + np.tensordot(c, basis, 1) for p, c, basis in blocks
        }

    def evaluate_entries(self, formulas: Sequence[sp.Expr], coordinates: Array) -> Array:
        """Return the entries of all of `formulas` as one vector."""
        values = self.locate(coordinates)
        return np.concatenate(
            [convert_to_matrix(evaluate_matrix(f, values), f).ravel() for f in formulas]
        )

    def compute_jacobian(self, formulas: Sequence[sp.Expr], coordinates: Array) -> Array:
        columns = [
            self.evaluate_entries(formulas, coordinates + change)
            - self.evaluate_entries(formulas, coordinates - change)
            for change in _STEP * np.eye(self.count)
        ]
        return np.transpose(columns) / (2 * _STEP)

    def solve_constraints(self, differences: Sequence[sp.Expr]) -> tuple[Array, Array]:
        """Return a point at which `differences` are 0, and the directions that keep them so."""
        point = np.zeros(self.count)
        for _ in range(_PROJECTION_ITERATIONS):
            jacobian = self.compute_jacobian(differences, point)
            residuals = self.evaluate_entries(differences, point)
            if not np.isfinite(jacobian).all():
                break
            if np.abs(residuals).max() < 1e-9:
                return point, np.linalg.svd(jacobian)[2][np.linalg.matrix_rank(jacobian, 1e-6) :]
            point = point - np.linalg.lstsq(jacobian, residuals, rcond=1e-6)[0]
        raise UnevaluableError("no parameter value that meets the constraints was found")

    def _is_feasible(self, values: Point) -> Array:
        """Return where the parameters have the sign or the definiteness of their symbols."""
        masks = (
            is_positive_definite(values[p]) if is_matrix(p) else values[p] > 0
            for p in self.parameters
            if p.is_positive or has_structure(p, "positive definite")
        )
        return reduce(np.logical_and, masks, np.True_)

    def maximize(
        self, objective: Callable[[Point], Array], constraints: Sequence[sp.Expr] = ()
    ) -> Array:
        """Return the coordinates of a local maximum at which the affine `constraints` are 0."""
        start, basis = (
            self.solve_constraints(constraints)
            if constraints
            else (np.zeros(self.count), np.eye(self.count))
        )
        if not len(basis):
            return start

        def evaluate_columns(columns: Array) -> Array:
            values = self.locate(start + (columns.T - _OFFSET) @ basis)
            objective_values = objective(values)
            is_valid = self._is_feasible(values) & ~np.isnan(objective_values)
            return np.where(is_valid, objective_values, -np.inf)

        if (solution := maximize_by_newton(evaluate_columns, np.full(len(basis), _OFFSET))) is None:
            raise UnevaluableError("no maximum was found numerically")
        return start + (solution - _OFFSET) @ basis

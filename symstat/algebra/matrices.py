"""Determinants, inverses and linear systems, for matrices with explicit entries."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.simplify import is_zero


def compute_determinant(rows: list[list[sp.Expr]]) -> sp.Expr:
    """Return the determinant by cofactors, without expanding any product."""
    if not rows:
        return sp.S.One
    nonzero = ((j, entry) for j, entry in enumerate(rows[0]) if entry != 0)
    return sp.Add(*(entry * _compute_cofactor(rows, 0, j) for j, entry in nonzero))


def _compute_cofactor(rows: list[list[sp.Expr]], i: int, j: int) -> sp.Expr:
    minor = [[*row[:j], *row[j + 1 :]] for k, row in enumerate(rows) if k != i]
    return (-1) ** (i + j) * compute_determinant(minor)


def invert_matrix(
    matrix: Any,
    assumptions: Assumptions,
    simplify_determinant: Callable[[sp.Expr], sp.Expr] = lambda determinant: determinant,
) -> Any:
    """Return the inverse of `matrix`, or None if it is singular throughout `assumptions`.

    It is inverted one diagonal block at a time.
    """
    inverse = sp.zeros(*matrix.shape)
    for block in matrix.connected_components():
        rows = [[matrix[i, j] for j in block] for i in block]
        determinant = compute_determinant(rows)
        if is_zero(determinant, assumptions):
            return None
        determinant = simplify_determinant(determinant)
        for i, row in enumerate(block):
            for j, column in enumerate(block):
                inverse[row, column] = _compute_cofactor(rows, j, i) / determinant
    return sp.ImmutableMatrix(inverse)


def solve_linear(matrix: Any, right_side: Any, assumptions: Assumptions) -> Any:
    """Return the x with `matrix`·x = `right_side`, or None if `matrix` is singular."""
    inverse = invert_matrix(matrix, assumptions)
    return None if inverse is None else inverse * right_side

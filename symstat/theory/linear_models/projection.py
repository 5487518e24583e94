"""The least-squares projection of a response on some columns, from their inner products."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.deadline import check_deadline
from symstat.algebra.matrices import compute_determinant, invert_matrix
from symstat.algebra.sample import Observations, SampleMean, SampleSum
from symstat.engine.solver import DeclinedError
from symstat.records import record


@record
class Projection:
    """The coefficients of the columns, and the squared norm of the fitted vector.

    The formulas hold where `determinant`, that of the Gram matrix, is positive.
    """

    coefficients: tuple[sp.Expr, ...]
    explained: sp.Expr
    determinant: sp.Expr


def compute_projection(gram: sp.MatrixBase, moments: Sequence[sp.Expr]) -> Projection:
    """Solve the normal equations `gram`·β = `moments`, one diagonal block at a time.

    Each coefficient is a ratio of expanded polynomials in the entries, which stay unexpanded.
    """
    masks = {entry: sp.Dummy() for entry in dict.fromkeys((*gram, *moments)) if entry != 0}
    entries = {mask: entry for entry, mask in masks.items()}
    masked_gram = gram.applyfunc(lambda entry: masks.get(entry, entry))
    coefficients: dict[int, sp.Expr] = {}
    explained, determinant = sp.S.Zero, sp.S.One
    for block in masked_gram.connected_components():
        check_deadline()
        matrix = masked_gram.extract(block, block)
        right_side = sp.Matrix([masks.get(moments[k], sp.S.Zero) for k in block])
        denominator = sp.expand(compute_determinant(matrix.tolist()))
        inverse = invert_matrix(matrix, Assumptions(), sp.expand)
        if inverse is None:
            raise DeclinedError("the columns of the design are linearly dependent")
        numerators = (inverse * denominator * right_side).expand()
        coefficients |= {
            k: numerator / denominator for k, numerator in zip(block, numerators, strict=True)
        }
        explained += sp.expand(numerators.dot(right_side)) / denominator
        determinant *= denominator
    return Projection(
        tuple(coefficients[k].xreplace(entries) for k in range(gram.rows)),
        explained.xreplace(entries),
        determinant.xreplace(entries),
    )


def compute_weighted_mean(
    column: sp.Expr, observations: Observations, weight: sp.Expr = sp.S.One
) -> sp.Expr:
    """Return the coefficient of the projection of `column` on the intercept."""
    if weight == 1:
        return SampleMean(column, observations)
    return SampleSum(weight * column, observations) / SampleSum(weight, observations)


def build_gram_matrix(
    columns: Sequence[sp.Expr], observations: Observations, weight: sp.Expr = sp.S.One
) -> sp.Matrix:
    """Return the matrix of the weighted sums of products of `columns`."""
    return sp.Matrix([[SampleSum(weight * a * b, observations) for b in columns] for a in columns])

"""Constructors of matrix expressions. They check shapes, and expand nothing."""

from __future__ import annotations

from functools import lru_cache, reduce

import sympy as sp

from symstat.algebra.matrix.nodes import (
    SCALAR_SHAPE,
    Determinant,
    Diagonal,
    IdentityMatrix,
    MatrixInverse,
    MatrixMean,
    MatrixSum,
    SampleCovariance,
    Stack,
    Trace,
    Transpose,
    UnitVector,
    get_shape,
    has_structure,
    is_matrix,
    split_product,
)
from symstat.algebra.sample import Observations, SampleMean, SampleSum, SampleVariance


class ShapeError(ValueError):
    """The operands of an operation have shapes that do not conform."""


def describe_shape(expr: sp.Expr) -> str:
    """Return words such as "a vector of length p" for the shape of `expr`."""
    rows, columns = get_shape(expr)
    if columns == 1:
        return "a scalar" if rows == 1 else f"a column vector of length {rows}"
    return f"a row vector of length {columns}" if rows == 1 else f"a {rows} x {columns} matrix"


def add(*terms: sp.Expr) -> sp.Expr:
    first, *others = [term for term in terms if term != 0] or [sp.S.Zero]
    for term in others:
        if get_shape(term) != get_shape(first):
            raise ShapeError(
                f"shape mismatch: cannot add {describe_shape(first)} and {describe_shape(term)}"
            )
    return sp.Add(*terms)


def multiply(*factors: sp.Expr) -> sp.Expr:
    """Return the product, from left to right. A 1×1 result is a scalar."""
    matrices = [factor for factor in factors if is_matrix(factor)]
    scalars = [factor for factor in factors if not is_matrix(factor)]
    return sp.Mul(*scalars, reduce(_multiply_pair, matrices, sp.S.One))


def _multiply_pair(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    if not is_matrix(left):
        return left * right
    (rows, inner), (right_rows, columns) = get_shape(left), get_shape(right)
    if inner != right_rows:
        advice = ": for the inner product write dot(a, b)" if inner == 1 == columns else ""
        raise ShapeError(
            f"shape mismatch: cannot multiply {describe_shape(left)} by "
            f"{describe_shape(right)}{advice}"
        )
    (left_scalar, left_chain), (right_scalar, right_chain) = map(split_product, (left, right))
    chain = [f for f in (*left_chain, *right_chain) if not isinstance(f, IdentityMatrix)]
    product = sp.Mul(*chain) if chain else IdentityMatrix(rows)
    is_scalar = (rows, columns) == SCALAR_SHAPE
    return sp.Mul(left_scalar, right_scalar, Trace(product) if is_scalar else product)


def transpose(matrix: sp.Expr) -> sp.Expr:
    if not is_matrix(matrix) or is_symmetric(matrix):
        return matrix
    if isinstance(matrix, Transpose):
        return matrix.operand
    scalar, chain = split_product(matrix)
    if chain == (matrix,):
        return Transpose(matrix)
    return sp.Mul(scalar, *map(transpose, reversed(chain)))


def dot(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    if left == 0 or right == 0:
        return sp.S.Zero
    if get_shape(left) != get_shape(right) or get_shape(left)[1] != 1:
        raise ShapeError(
            "shape mismatch: dot needs two vectors of the same length; got "
            f"{describe_shape(left)} and {describe_shape(right)}"
        )
    return multiply(transpose(left), right)


def make_outer_product(vector: sp.Expr) -> sp.Expr:
    return multiply(vector, transpose(vector))


def make_quadratic_form(vector: sp.Expr, matrix: sp.Expr) -> sp.Expr:
    return multiply(transpose(vector), matrix, vector)


def _require_square(matrix: sp.Expr, operation: str) -> sp.Expr:
    rows, columns = get_shape(matrix)
    if rows != columns:
        raise ShapeError(f"{operation} needs a square matrix; got {describe_shape(matrix)}")
    return rows


def invert(matrix: sp.Expr) -> sp.Expr:
    """Return the inverse. That it exists is a condition for the caller to state."""
    _require_square(matrix, "inverse")
    scalar, chain = split_product(matrix)
    match chain:
        case ():
            return 1 / scalar
        case (IdentityMatrix() as identity,):
            return identity / scalar
        case (MatrixInverse() as inverse,):
            return inverse.operand / scalar
    return MatrixInverse(sp.Mul(*chain)) / scalar


def make_determinant(matrix: sp.Expr) -> sp.Expr:
    size = _require_square(matrix, "det")
    scalar, chain = split_product(matrix)
    if any(get_shape(factor) != (size, size) for factor in chain):
        return scalar**size * Determinant(sp.Mul(*chain))
    return sp.Mul(scalar**size, *map(_make_factor_determinant, chain))


def _make_factor_determinant(factor: sp.Expr) -> sp.Expr:
    match factor:
        case IdentityMatrix():
            return sp.S.One
        case Transpose():
            return make_determinant(factor.operand)
        case MatrixInverse():
            return 1 / make_determinant(factor.operand)
    return Determinant(factor)


def make_trace(matrix: sp.Expr) -> sp.Expr:
    size = _require_square(matrix, "trace")
    scalar, chain = split_product(matrix)
    if not chain or chain == (IdentityMatrix(size),):
        return scalar * size
    return scalar * Trace(sp.Mul(*chain))


def make_diagonal(vector: sp.Expr) -> sp.Expr:
    if not is_matrix(vector) or get_shape(vector)[1] != 1:
        raise ShapeError(f"diag needs a vector; got {describe_shape(vector)}")
    return Diagonal(vector)


def make_identity(size: sp.Expr) -> sp.Expr:
    return sp.S.One if size == 1 else IdentityMatrix(size)


def select_entry(matrix: sp.Expr, position: sp.Expr) -> sp.Expr:
    """Return the entry of a vector, or the row of a matrix, at `position`, counted from 1."""
    rows, columns = get_shape(matrix)
    size = columns if rows == 1 else rows
    if not is_matrix(matrix):
        raise ShapeError("a scalar has no entries")
    if not position.is_Integer or position < 1 or (position - size).is_positive:
        raise ShapeError(f"an entry's index is an integer from 1 to {size}; got {position}")
    unit = UnitVector(position, size)
    return multiply(matrix, unit) if rows == 1 else multiply(Transpose(unit), matrix)


def make_sum(term: sp.Expr, observations: Observations) -> sp.Expr:
    """Return Σ `term` over the sample, for a term of any shape."""
    return (MatrixSum if is_matrix(term) else SampleSum)(term, observations)


def make_mean(term: sp.Expr, observations: Observations) -> sp.Expr:
    return (MatrixMean if is_matrix(term) else SampleMean)(term, observations)


def make_sample_variance(term: sp.Expr, observations: Observations) -> sp.Expr:
    if get_shape(term)[1] != 1:
        raise ShapeError(f"var needs a scalar or a vector; got {describe_shape(term)}")
    return (SampleCovariance if is_matrix(term) else SampleVariance)(term, observations)


def make_stack(term: sp.Expr, observations: Observations) -> sp.Expr:
    if get_shape(term)[1] != 1:
        raise ShapeError(f"stack needs a scalar or a vector; got {describe_shape(term)}")
    return term if observations.size == 1 and not is_matrix(term) else Stack(term, observations)


@lru_cache(maxsize=4096)
def is_symmetric(matrix: sp.Expr) -> bool:
    """Return whether the form of `matrix` shows that it is symmetric."""
    rows, columns = get_shape(matrix)
    if rows != columns:
        return False
    if rows == 1 or isinstance(matrix, IdentityMatrix | Diagonal | SampleCovariance):
        return True
    if isinstance(matrix, MatrixInverse | Transpose | MatrixSum | MatrixMean):
        return is_symmetric(matrix.args[0])
    if matrix.is_Add:
        return all(_transpose_chain(term) in matrix.args for term in matrix.args)
    if matrix.is_Mul or matrix.is_Pow:
        return bool(_transpose_chain(matrix) == matrix)
    return has_structure(matrix, "symmetric", "positive definite")


def _transpose_chain(product: sp.Expr) -> sp.Expr:
    scalar, chain = split_product(product)
    return sp.Mul(scalar, *map(transpose, reversed(chain)))


def list_rank_requirements(matrix: sp.Expr) -> list[sp.Expr] | None:
    """Return matrices whose full column rank makes `matrix` positive definite.

    The list is empty if it always is. None means that the form of `matrix` does not even show that
    it is positive semidefinite.
    """
    if matrix.is_Add and is_matrix(matrix):
        options = [list_rank_requirements(term) for term in matrix.args]
        known = [option for option in options if option is not None]
        return min(known, key=len) if len(known) == len(options) else None
    scalar, chain = split_product(matrix)
    if not scalar.is_positive:
        return None
    match chain:
        case () | (IdentityMatrix(),):
            return []
        case (MatrixInverse() | sp.Add() as factor,):
            return list_rank_requirements(factor if factor.is_Add else factor.operand)
        case (SampleCovariance() as summary,):
            return [Stack(summary.term - MatrixMean(*summary.args), summary.observations)]
        case (MatrixSum() | MatrixMean() as summary,):
            inner = list_rank_requirements(summary.term)
            return inner and [Stack(transpose(row), summary.observations) for row in inner]
        case (factor,):
            return [] if has_structure(factor, "positive definite") else None
    half = len(chain) // 2
    right = sp.Mul(*chain[-half:])
    middle = list_rank_requirements(sp.Mul(*chain[half:-half]))
    if middle is None or transpose(right) != sp.Mul(*chain[:half]):
        return None
    return middle if list_rank_requirements(right) == [] else [*middle, right]


def is_semidefinite(expr: sp.Expr) -> bool:
    """Return whether the form of `expr` shows that it is nonnegative, or positive semidefinite."""
    if expr.is_Add:
        return all(map(is_semidefinite, expr.args))
    if isinstance(expr, Trace):
        chain = split_product(expr.operand)[1]
        rotations = (sp.Mul(*chain[k:], *chain[:k]) for k in range(len(chain)))
        return any(list_rank_requirements(rotation) is not None for rotation in rotations)
    scalar, chain = split_product(expr)
    bases = (f.as_base_exp()[0] for f in sp.Mul.make_args(scalar) if not f.is_nonnegative)
    return list_rank_requirements(sp.Mul(*chain)) is not None and all(
        isinstance(base, Trace) and is_semidefinite(base) for base in bases
    )

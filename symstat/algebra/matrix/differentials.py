"""Matrix calculus by differentials: d log det A = tr(A⁻¹dA) and dA⁻¹ = −A⁻¹ dA A⁻¹."""

from __future__ import annotations

from functools import lru_cache

import sympy as sp

from symstat.algebra.derivative import compute_derivative
from symstat.algebra.matrix.network import COLUMN, ROW, Edge, fold_edges, unfold_product
from symstat.algebra.matrix.nodes import (
    Determinant,
    Diagonal,
    DifferentialVariable,
    IdentityMatrix,
    MatrixInverse,
    MatrixMean,
    MatrixSum,
    MatrixVariable,
    MultivariateLogGamma,
    ScalarNode,
    Stack,
    Structure,
    Trace,
    Transpose,
    get_shape,
    is_matrix,
    mask_scalars,
    split_product,
)
from symstat.algebra.matrix.normal_form import list_terms, normalize
from symstat.algebra.matrix.operations import invert, is_symmetric, make_trace, multiply, transpose
from symstat.algebra.sample import SampleMean, SampleSum, Summary

_LINEAR_NODES = (Transpose, Trace, Diagonal, Stack, MatrixSum, MatrixMean, SampleSum, SampleMean)


def make_differential_variable(parameter: sp.Symbol) -> sp.Expr:
    """Return dθ: 1 for a scalar, and otherwise a variable that is symmetric if θ is."""
    if not isinstance(parameter, MatrixVariable):
        return sp.S.One
    structure: Structure = "symmetric" if is_symmetric(parameter) else "general"
    return DifferentialVariable(f"d{parameter.name}", *parameter.dimensions, structure)


@lru_cache(maxsize=1024)
def compute_differential(expr: sp.Expr, parameter: sp.Symbol, change: sp.Expr) -> sp.Expr:
    """Return the derivative of `expr` in the direction `change` of `parameter`, unexpanded."""

    def differentiate(part: sp.Expr) -> sp.Expr:
        return compute_differential(part, parameter, change)

    if parameter not in expr.free_symbols:
        return sp.S.Zero
    if expr == parameter:
        return change
    if expr.is_Add:
        return sp.Add(*map(differentiate, expr.args))
    if isinstance(expr, _LINEAR_NODES):
        inner = differentiate(expr.args[0])
        if isinstance(expr, Trace | Transpose):
            return (make_trace if isinstance(expr, Trace) else transpose)(inner)
        number, inner = inner.as_coeff_Mul()
        return number * expr.func(inner, *expr.args[1:])
    if isinstance(expr, MatrixInverse):
        return -expr * differentiate(expr.operand) * expr
    if isinstance(expr, Determinant):
        return expr * make_trace(multiply(invert(expr.operand), differentiate(expr.operand)))
    if isinstance(expr, MultivariateLogGamma):
        return MultivariateLogGamma(*expr.args[:2], expr.args[2] + 1) * differentiate(expr.operand)
    if is_matrix(expr) and (expr.is_Mul or expr.is_Pow):
        scalar, chain = split_product(expr)
        factors = (scalar, *chain)
        return sp.Add(
            *(
                sp.Mul(*factors[:k], differentiate(f), *factors[k + 1 :])
                for k, f in enumerate(factors)
            )
        )
    if isinstance(expr, Summary | ScalarNode) or is_matrix(expr):
        raise NotImplementedError(f"cannot differentiate {type(expr).__name__}")
    masked, nodes = mask_scalars(expr)
    variables = {parameter: parameter} | nodes if not is_matrix(parameter) else nodes
    return sp.Add(
        *(
            compute_derivative(masked, symbol).xreplace(nodes) * differentiate(node)
            for symbol, node in variables.items()
            if parameter in node.free_symbols
        )
    )


def compute_matrix_gradient(scalar: sp.Expr, parameter: sp.Symbol) -> sp.Expr:
    """Return the G with d`scalar` = tr(Gᵀ d`parameter`), symmetric if `parameter` is."""
    change = make_differential_variable(parameter)
    return read_coefficient(compute_differential(scalar, parameter, change), change)


def compute_jacobian(vector: sp.Expr, parameter: sp.Symbol) -> sp.Expr:
    """Return the J with d`vector` = J d`parameter`. Either may be a scalar."""
    if get_shape(vector)[1] != 1 or get_shape(parameter)[1] != 1:
        raise NotImplementedError("a Jacobian needs two vectors")
    change = make_differential_variable(parameter)
    differential = compute_differential(vector, parameter, change)
    return _remove_variable(differential, change, (COLUMN,))


def read_coefficient(linear_form: sp.Expr, variable: sp.Expr) -> sp.Expr:
    """Return the G with `linear_form` = tr(Gᵀ `variable`), symmetric if `variable` is."""
    gradient = _remove_variable(linear_form, variable, (ROW, COLUMN))
    is_square = is_matrix(variable) and is_symmetric(variable)
    return normalize((gradient + transpose(gradient)) / 2) if is_square else gradient


def _remove_variable(linear_form: sp.Expr, variable: sp.Expr, indices: tuple[int, ...]) -> sp.Expr:
    """Return `linear_form` with `variable` removed, so that its indices become `indices`."""
    if not is_matrix(variable):
        return normalize(linear_form)
    terms = []
    for scalar, chain in list_terms(linear_form):
        factors, edges = unfold_product(scalar, chain, lambda trace: trace.has(variable))
        removed, kept = sp.sift(edges, lambda edge: edge.matrix == variable, binary=True)
        if len(removed) != 1 or sp.Tuple(*factors, *(edge.matrix for edge in kept)).has(variable):
            raise NotImplementedError(f"cannot isolate {variable}")
        sides = zip(get_shape(variable), removed[0].indices, indices, strict=False)
        kept += [Edge(IdentityMatrix(size), old, new) for size, old, new in sides]
        terms.append(sp.Mul(*factors, fold_edges(kept)))
    return normalize(sp.Add(*terms))

"""Matrix formulas as SymPy's matrix expressions, which Python callers receive, and back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import sympy as sp
from sympy.core.symbol import Str
from sympy.matrices.expressions.matexpr import MatrixElement

from symstat.algebra.matrix import nodes, operations
from symstat.algebra.matrix.nodes import get_shape, has_matrices, is_matrix, split_product
from symstat.errors import InputError

_SUMMARIES = {
    summary.function_name: summary
    for summary in (
        nodes.MatrixSum,
        nodes.MatrixMean,
        nodes.SampleCovariance,
        nodes.MatrixObservation,
        nodes.Stack,
    )
}
_OPERATIONS = {
    nodes.Transpose: sp.Transpose,
    nodes.MatrixInverse: sp.Inverse,
    nodes.Determinant: sp.Determinant,
    nodes.Trace: sp.Trace,
    nodes.Diagonal: sp.DiagMatrix,
    nodes.IdentityMatrix: sp.Identity,
}
_INVERSE_OPERATIONS = {theirs: ours for ours, theirs in _OPERATIONS.items()}


class SampleMatrix(sp.MatrixExpr):
    """`SampleMatrix(name, term, observations)` is a `sum`, `mean`, `var` or `stack` of a term."""

    def __new__(cls, name: str | Str, *arguments: sp.Basic) -> Any:
        return sp.Basic.__new__(cls, Str(name) if isinstance(name, str) else name, *arguments)

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return get_shape(import_formula(self))

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return set().union(*(a.free_symbols for a in self.args)) - set(self.args[2].variables)

    def doit(self, **hints: Any) -> sp.MatrixExpr:
        return self

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        return MatrixElement(self, i, j)

    def _sympystr(self, printer: Any) -> str:
        name, term, _, *position = self.args
        text = printer._print(term)
        return f"{text}[{printer._print(position[0])}]" if position else f"{name.name}({text})"

    def _latex(self, printer: Any) -> str:
        return rf"\operatorname{{{self.args[0].name}}}\left({printer._print(self.args[1])}\right)"


def export_matrix_formula(expr: sp.Basic) -> sp.Basic:
    """Return `expr` with each vector and matrix as a `sympy.MatrixExpr`."""
    if not has_matrices(expr):
        return expr
    if isinstance(expr, nodes.MatrixVariable):
        return sp.MatrixSymbol(expr.name, *expr.dimensions)
    if isinstance(expr, nodes.UnitVector):
        position, size = expr.args
        return sp.Identity(size)[:, position - 1 : position]
    if isinstance(expr, nodes.MultivariateLogGamma):
        return expr.rewrite_as_sum()
    if is_matrix(expr) and (expr.is_Mul or expr.is_Pow):
        scalar, chain = split_product(expr)
        return sp.MatMul(*map(export_matrix_formula, ([scalar] if scalar != 1 else []) + [*chain]))
    arguments = list(map(export_matrix_formula, expr.args))
    if isinstance(expr, nodes.MatrixSummary):
        return SampleMatrix(expr.function_name, *arguments)
    if is_matrix(expr) and expr.is_Add:
        return sp.MatAdd(*arguments)
    return _rebuild(_OPERATIONS.get(type(expr), expr.func), expr, arguments)


def _rebuild(head: Any, expr: sp.Basic, arguments: list[sp.Basic]) -> sp.Basic:
    return head(*arguments, evaluate=False) if expr.is_Relational else head(*arguments)


def import_formula(expr: sp.Basic, symbols: Mapping[str, sp.Basic] | None = None) -> sp.Basic:
    """Return `expr` in symstat's nodes. A `MatrixSymbol` is looked up in `symbols`."""
    if not expr.has(sp.MatrixExpr):
        return expr
    if isinstance(expr, sp.MatrixSymbol):
        return (symbols or {}).get(expr.name) or nodes.MatrixVariable(expr.name, *expr.shape)
    if isinstance(expr, sp.ZeroMatrix):
        return sp.S.Zero
    if isinstance(expr, sp.MatrixSlice) and isinstance(expr.parent, sp.Identity):
        return nodes.UnitVector(expr.colslice[1], expr.rows)
    arguments = [import_formula(argument, symbols) for argument in expr.args]
    match expr:
        case SampleMatrix():
            return _SUMMARIES[arguments[0].name](*arguments[1:])
        case sp.MatAdd():
            return sp.Add(*arguments)
        case sp.MatMul():
            return operations.multiply(*arguments)
        case sp.Inverse():
            return operations.invert(arguments[0])
        case sp.MatPow():
            return arguments[0] ** arguments[1]
        case MatrixElement():
            entry = arguments[0]
            for size, position in zip(get_shape(entry), arguments[1:], strict=True):
                entry = entry if size == 1 else operations.select_entry(entry, position + 1)
            return entry
        case sp.Trace() if not is_matrix(arguments[0]):
            return arguments[0]
        case sp.MatrixExpr() if type(expr) not in _INVERSE_OPERATIONS:
            raise InputError(f"{type(expr).__name__} is not supported in a formula")
    return _rebuild(_INVERSE_OPERATIONS.get(type(expr), expr.func), expr, arguments)

"""The layout of vectors and matrices. A display writes Σzzᵀ as ZᵀZ, and Σwzy as ZᵀWy."""

from __future__ import annotations

from itertools import groupby
from typing import Protocol

import sympy as sp

from symstat.algebra.matrix import nodes
from symstat.algebra.matrix.nodes import FactorChain, get_shape, split_product
from symstat.algebra.matrix.operations import transpose
from symstat.algebra.sample import Summary
from symstat.notation.layout import tree
from symstat.notation.layout.term_ordering import SymbolRoles
from symstat.notation.layout.tree import FunctionCall, Node

# The name of each node in the input language, and in a display.
_HEADS = {
    nodes.Transpose: ("transpose", "transposed"),
    nodes.MatrixInverse: ("inverse", "inverse"),
    nodes.Determinant: ("det", "det"),
    nodes.Trace: ("trace", "tr"),
    nodes.Rank: ("rank", "rank"),
    nodes.Diagonal: ("diag", "diag"),
    nodes.IdentityMatrix: ("identity", "identity"),
    nodes.UnitVector: ("unit_vector", "unit_vector"),
}
_MAX_NUMERATOR_LEAVES = 2


class LayoutBuilder(Protocol):
    @property
    def roles(self) -> SymbolRoles: ...

    @property
    def as_source(self) -> bool: ...

    @property
    def random(self) -> bool: ...

    def convert_expr(self, expr: sp.Basic) -> Node: ...


def convert_matrix_expr(builder: LayoutBuilder, expr: sp.Basic) -> Node:
    """Convert a product of matrices, or a matrix node other than a summary."""
    convert, as_source = builder.convert_expr, builder.as_source
    match expr:
        case sp.Mul() | sp.Pow():
            return _convert_product(builder, *split_product(expr))
        case nodes.MatrixLabel():
            return convert(expr.operand)
        case nodes.PositiveDefinite():
            return FunctionCall("positive_definite", (convert(expr.args[0]),))
        case nodes.MultivariateLogGamma():
            if as_source:
                return convert(expr.rewrite_as_sum())
            return FunctionCall("multivariate_loggamma", tuple(map(convert, expr.args)))
        case nodes.Trace() if get_shape(expr.operand) == nodes.SCALAR_SHAPE:
            return _convert_scalar_product(builder, *split_product(expr.operand))
        case nodes.Transpose() if design := _convert_design_sum(builder, expr.operand, True):
            return design
    return FunctionCall(_HEADS[type(expr)][not as_source], tuple(map(convert, expr.args)))


def _convert_chain(builder: LayoutBuilder, chain: FactorChain) -> Node:
    runs = ((builder.convert_expr(factor), len(list(run))) for factor, run in groupby(chain))
    return tree.make_product(
        *(node if count == 1 else tree.Power(node, tree.Number(str(count))) for node, count in runs)
    )


def _convert_product(builder: LayoutBuilder, scalar: sp.Expr, chain: FactorChain) -> Node:
    is_mean = len(chain) == 1 and isinstance(chain[0], nodes.MatrixMean)
    if is_mean and not (builder.as_source or chain[0].term.is_Symbol):
        scalar, chain = scalar / chain[0].observations.size, (nodes.MatrixSum(*chain[0].args),)
    negative, coefficient = tree.split_sign(builder.convert_expr(scalar))
    product = _convert_chain(builder, chain)
    is_short = builder.as_source or tree.count_leaves(product) <= _MAX_NUMERATOR_LEAVES
    if isinstance(coefficient, tree.Fraction) and is_short:
        numerator = tree.make_product(coefficient.numerator, product)
        body: Node = tree.Fraction(numerator, coefficient.denominator)
    else:
        body = tree.make_product(coefficient, product)
    return tree.negate_node(body) if negative else body


def _convert_scalar_product(builder: LayoutBuilder, scalar: sp.Expr, chain: FactorChain) -> Node:
    """Convert a 1×1 product. Unit vectors at its ends become subscripts."""
    ends = (transpose(chain[0]), chain[-1])
    has_row, has_column = (isinstance(end, nodes.UnitVector) for end in ends)
    if scalar == 1 and (has_row or has_column):
        inner = sp.Mul(*chain[has_row : len(chain) - has_column]) or sp.S.One
        inner = inner if has_row else transpose(inner)
        positions = [end.operand for end in ends if isinstance(end, nodes.UnitVector)]
        if nodes.is_matrix(inner):
            return FunctionCall("entry", tuple(map(builder.convert_expr, (inner, *positions))))
    if builder.as_source and scalar == 1 and len(chain) == 2:
        return FunctionCall("dot", tuple(map(builder.convert_expr, ends)))
    return _convert_product(builder, scalar, chain)


def convert_matrix_summary(builder: LayoutBuilder, summary: Summary) -> Node | None:
    """Convert `summary` for display, or return None if it is laid out as a scalar one is."""
    term = summary.term
    match summary:
        case nodes.Stack() if term.is_Symbol and (name := _name_stack(builder, term)):
            return name
        case nodes.SampleCovariance() if term.is_Symbol:
            index = builder.convert_expr(term) if len(builder.roles.responses) > 1 else None
            return FunctionCall("sample_covariance", (index,) if index else ())
        case nodes.MatrixMean() if not term.is_Symbol:
            return _convert_product(builder, sp.S.One, (summary,))
    return _convert_design_sum(builder, summary)


def get_stack_name(variable: sp.Symbol, roles: SymbolRoles) -> str | None:
    """Return the capital letter for the matrix of the rows or weights `variable`, if unused."""
    name = variable.name.capitalize()
    return None if name in roles.names else str(name)


def _name_stack(builder: LayoutBuilder, variable: sp.Symbol) -> Node | None:
    if variable.is_commutative:
        return tree.Name(
            variable.name, capital=builder.random and variable in builder.roles.responses
        )
    name = get_stack_name(variable, builder.roles)
    return tree.Name(name) if name else None


def _convert_design_sum(
    builder: LayoutBuilder, total: sp.Expr, is_transposed: bool = False
) -> Node | None:
    """Convert a sum of products of a vector covariate and one other variable, with any weight."""
    if builder.as_source or not isinstance(total, nodes.MatrixSum) or total.observations.size == 1:
        return None
    roles = builder.roles
    scalar, chain = split_product(total.term)
    responses = [response for response in roles.responses if response in sp.Mul.make_args(scalar)]
    weight, exponent = (scalar / sp.Mul(*responses)).as_base_exp()
    variables = [*chain[:1], *map(transpose, chain[1:]), *responses]
    if len(variables) != 2 or not all(v.is_Symbol and get_shape(v)[1] == 1 for v in variables):
        return None
    if not any(v in roles.covariates for v in variables):
        return None
    left, right = (_name_stack(builder, v) for v in variables[:: -1 if is_transposed else 1])
    middle: Node = tree.ONE
    if weight != 1:
        is_weight = weight in roles.covariates and abs(exponent) == 1
        if not (name := is_weight and get_stack_name(weight, roles)):
            return None
        middle = tree.Name(name) if exponent == 1 else FunctionCall("inverse", (tree.Name(name),))
    return left and right and tree.make_product(FunctionCall("transposed", (left,)), middle, right)

"""A product of matrices and traces in index notation.

Each factor is an edge between its row index and its column index, and a shared index is summed.
Pulling a constant out of a sum, reading off a gradient and pairing two normal vectors each replace
a few edges; `fold_edges` then finds the products and traces again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import NamedTuple, TypeAlias

import sympy as sp

from symstat.algebra.matrix.nodes import FactorChain, Trace, Transpose, get_shape, split_product

# None is the absent index of a dimension 1.
Index: TypeAlias = int | None

# The free indices of the whole product.
ROW, COLUMN = -1, -2


class Edge(NamedTuple):
    matrix: sp.Expr
    row: Index
    column: Index

    @property
    def indices(self) -> list[int]:
        return [index for index in (self.row, self.column) if index is not None]


def unfold_product(
    scalar: sp.Expr, chain: FactorChain, is_selected: Callable[[sp.Expr], bool]
) -> tuple[list[sp.Expr], list[Edge]]:
    """Return the other factors of `scalar`, and the edges of `chain` and of each selected trace."""
    indices = count()
    edges, factors = list(_connect_factors(chain, ROW, COLUMN, indices)), []
    for factor in sp.Mul.make_args(scalar):
        base, exponent = factor.as_base_exp()
        if isinstance(base, Trace) and exponent.is_Integer and exponent > 0 and is_selected(base):
            for _ in range(exponent):
                index = next(indices)
                edges += _connect_factors(split_product(base.operand)[1], index, index, indices)
        else:
            factors.append(factor)
    return factors, edges


def _connect_factors(
    chain: FactorChain, first: int, last: int, indices: Iterator[int]
) -> Iterator[Edge]:
    junctions = [first, *(next(indices) for _ in chain[1:]), last]
    for k, factor in enumerate(chain):
        rows, columns = get_shape(factor)
        row, column = (
            None if rows == 1 else junctions[k],
            None if columns == 1 else junctions[k + 1],
        )
        is_transposed = isinstance(factor, Transpose)
        yield Edge(factor.operand, column, row) if is_transposed else Edge(factor, row, column)


def fold_edges(edges: Sequence[Edge]) -> sp.Expr:
    """Return the product that `edges` denote, not in normal form."""
    remaining = list(edges)
    left = _take_path(remaining, ROW)
    right = _take_path(remaining, COLUMN)
    traces = []
    while remaining:
        first = next((edge for edge in remaining if len(edge.indices) == 1), remaining[0])
        remaining.remove(first)
        head = Transpose(first.matrix) if first.column is None else first.matrix
        traces.append(Trace(sp.Mul(head, *_take_path(remaining, first.indices[-1]))))
    return sp.Mul(*traces, *left, *map(Transpose, reversed(right)))


def _take_path(edges: list[Edge], index: Index) -> list[sp.Expr]:
    """Remove the path that starts at `index` from `edges`, and return its oriented factors."""
    path = []
    while edge := next((edge for edge in edges if index in edge.indices), None):
        edges.remove(edge)
        path.append(edge.matrix if edge.row == index else Transpose(edge.matrix))
        index = edge.column if edge.row == index else edge.row
    return path

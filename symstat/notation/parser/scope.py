"""The bindings of names during parsing, and the interface that reads a node in them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import field, replace
from functools import cached_property
from typing import Protocol

import sympy as sp

from symstat.algebra.functions import Law
from symstat.algebra.sample import Observations
from symstat.errors import InputError
from symstat.notation.parser.syntax import (
    ParseNode,
)
from symstat.records import record


def _make_positional_distribution(
    name: str, arguments: list[sp.Expr], named: dict[str, sp.Expr]
) -> Law:
    if named:
        raise InputError("a distribution takes positional arguments here")
    distribution: Law = Law(name, *arguments)
    return distribution


@record
class Scope:
    """The bindings of names. Any other name becomes a real symbol.

    `make_distribution` builds a distribution from a family's name and its positional and named
    arguments. `indices` are those of the enclosing summaries, the innermost last.
    """

    symbols: Mapping[str, sp.Expr] = field(default_factory=dict)
    samples: tuple[Observations, ...] = ()
    make_distribution: Callable[[str, list[sp.Expr], dict[str, sp.Expr]], Law] = (
        _make_positional_distribution
    )
    indices: tuple[str, ...] = ()
    allows_matrices: bool = False

    @cached_property
    def has_matrices(self) -> bool:
        """Whether the operations of vectors and matrices are read."""
        return self.allows_matrices or not all(s.is_commutative for s in self.symbols.values())

    def bind_symbols(self, symbols: Mapping[str, sp.Expr]) -> Scope:
        return replace(self, symbols={**self.symbols, **symbols})

    @property
    def observed(self) -> dict[str, sp.Symbol]:
        """The variables of the samples, by name and by uppercase name."""
        variables = {v.name: v for sample in self.samples for v in sample.variables}
        return {
            k.upper(): v for k, v in variables.items() if k.upper() not in self.symbols
        } | variables


class NodeReader(Protocol):
    """The interface through which calls and conditions read their operands."""

    @property
    def scope(self) -> Scope: ...

    def replace_scope(self, scope: Scope) -> NodeReader: ...

    def bind_symbols(self, symbols: Mapping[str, sp.Expr]) -> NodeReader: ...

    def read_expression(self, node: ParseNode) -> sp.Expr: ...

    def make_error(self, cause: str, node: ParseNode) -> InputError: ...

    def is_current_index(self, name: str) -> bool: ...

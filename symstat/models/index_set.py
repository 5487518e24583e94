"""An index i = 1, …, n, and the variables that have a value at each i."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Literal, TypeAlias

import sympy as sp

from symstat.algebra.sample import Observations
from symstat.records import record

Role: TypeAlias = Literal["observed", "lag", "covariate", "parameter"]


@record
class Variable:
    """A quantity with one value for each unit. Formulas write it as `symbol`, without the index.

    A `lag` is the value of the observed variable `source` at the previous unit, and equals the
    constant `start` at the first. A `parameter` with `levels` has only `count` values, and those
    variables select the unit's own.
    """

    symbol: sp.Symbol
    role: Role
    source: sp.Symbol | None = None
    start: sp.Expr | None = None
    levels: tuple[sp.Symbol, ...] = ()
    count: sp.Expr | None = None


@record
class IndexSet:
    """`size` units and their variables. The observed variables come first, parents before children.

    Variables of different index sets are independent.
    """

    size: sp.Expr
    variables: tuple[Variable, ...]

    @cached_property
    def observations(self) -> Observations:
        """The node by which a sum over the units binds the variables."""
        observations: Observations = Observations(self.size, *(v.symbol for v in self.variables))
        return observations

    @property
    def lags(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if variable.role == "lag")

    def get_symbols(self, *roles: Role) -> tuple[sp.Symbol, ...]:
        return tuple(variable.symbol for variable in self.variables if variable.role in roles)

    def rename_variables(self, symbols: Mapping[sp.Symbol, sp.Symbol]) -> IndexSet:
        """Return the index set with each variable in `symbols` replaced by its new symbol."""
        renamed = (
            replace(
                v, symbol=symbols.get(v.symbol, v.symbol), source=symbols.get(v.source, v.source)
            )
            for v in self.variables
        )
        return IndexSet(self.size, tuple(renamed))

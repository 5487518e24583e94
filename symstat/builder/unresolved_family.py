"""A distribution as parsed, before the assumptions on its symbols are resolved."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import Law
from symstat.errors import InputError
from symstat.models.family import Family
from symstat.models.index_set import Variable
from symstat.models.joint_density import JointDensity
from symstat.models.mixing import Mixing
from symstat.models.univariate_sample import Censoring
from symstat.records import record


@record
class InputLocation:
    """The position in the user's text that an error message points to."""

    text: str | None = None
    position: int | None = None

    def make_error(self, cause: str) -> InputError:
        return InputError(cause, self.text, self.position)


@record
class SymbolRequirement:
    """A condition on the symbols. One that the user did not state has a `reason`.

    One that `is_default` is dropped if another contradicts it.
    """

    condition: sp.Basic
    location: InputLocation = InputLocation()
    reason: str = ""
    is_default: bool = False


@record
class SymbolResolution:
    """The resolved assumptions, and the replacement for each symbol as first parsed."""

    assumptions: Assumptions = field(default_factory=Assumptions)
    symbols: Mapping[sp.Symbol, sp.Expr] = field(default_factory=dict)

    def __call__(self, expr: Any) -> Any:
        return replace_symbols(expr, self.symbols)


@record
class ConditionalFamily:
    """The family of one variable of a tuple, given the earlier ones. See `Factor`."""

    family: Family
    named_distribution: Law | None = None
    joint: JointDensity | None = None

    def has_name(self, symbol: sp.Symbol) -> bool:
        return bool(self.family.variable.name == symbol.name)


@record
class UnresolvedTuple:
    """The `variables` of one observation. `build_families` returns parents before children.

    `unit_variables` are the lags and indexed parameters of the sample.
    """

    variables: tuple[sp.Symbol, ...]
    build_families: Callable[[SymbolResolution], Sequence[ConditionalFamily]]
    unit_variables: tuple[Variable, ...] = ()


@record
class UnresolvedFamily:
    """`symbols` are in their natural order, and `arguments` are the formulas that contain them.

    `build_family` builds the family once the assumptions are known; its support lies between the
    `endpoints`. `size` is the sample size, if the distribution itself gives one. The distribution
    may add `covariates`, and `names` that denote formulas. `lifetime` is the distribution before
    any censoring at fixed points. `build_mixing` builds the two stages of a mixture. If an
    observation is a tuple, `joint` describes it, and `variable` is its first component.
    """

    variable: sp.Symbol
    symbols: tuple[sp.Symbol, ...]
    requirements: tuple[SymbolRequirement, ...]
    build_family: Callable[[SymbolResolution], Family]
    name: str = ""
    arguments: tuple[sp.Expr, ...] = ()
    known: tuple[sp.Symbol, ...] = ()
    named_distribution: Law | None = None
    endpoints: tuple[sp.Expr, sp.Expr] = (-sp.oo, sp.oo)
    discrete: bool = False
    size: sp.Expr | None = None
    min_size: sp.Expr | None = None
    build_censoring: Callable[[SymbolResolution], Censoring] | None = None
    covariates: tuple[sp.Symbol, ...] = ()
    names: Mapping[str, sp.Expr] = field(default_factory=dict)
    lifetime: UnresolvedFamily | None = None
    build_mixing: Callable[[SymbolResolution], Mixing] | None = None
    joint: UnresolvedTuple | None = None

    @property
    def variables(self) -> tuple[sp.Symbol, ...]:
        return self.joint.variables if self.joint else (self.variable,)


def replace_symbols(expr: Any, values: Mapping[sp.Symbol, sp.Expr]) -> Any:
    """Like `xreplace`, but keep a condition even if the new symbols' assumptions imply it."""
    if isinstance(expr, sp.And | sp.Or):
        return expr.func(*(replace_symbols(part, values) for part in expr.args))
    if expr.is_Relational or isinstance(expr, sp.Contains):
        sides = [side.xreplace(values) for side in expr.args]
        return expr.func(*sides, evaluate=not any(side.free_symbols for side in sides))
    return expr.xreplace(values)


def make_real_symbol(name: str) -> sp.Symbol:
    """Return the real symbol that the parser creates for `name`."""
    return sp.Symbol(name, real=True)


def sort_conventionally(symbols: Iterable[sp.Symbol]) -> tuple[sp.Symbol, ...]:
    """Sort `symbols`: a location μ first, then alphabetically; γ before δ, and p2 before p10."""

    def make_sort_key(symbol: sp.Symbol) -> tuple[bool, str, int, str]:
        stem = symbol.name.rstrip("0123456789_")
        word = "c" if stem == "gamma" else stem.lower()
        return stem not in ("mu", "loc", "location"), word, len(symbol.name), symbol.name

    return tuple(sorted(symbols, key=make_sort_key))


def list_symbols(expressions: Iterable[sp.Basic]) -> tuple[sp.Symbol, ...]:
    """Return the symbols of `expressions`, in order of first occurrence."""
    return tuple(dict.fromkeys(s for e in expressions for s in sort_conventionally(e.free_symbols)))

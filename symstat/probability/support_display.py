"""The support of a family, as it is displayed after a density or a distribution function."""

from __future__ import annotations

import sympy as sp

from symstat.models.family import Family
from symstat.notation.annotation_nodes import Run, Values

ELLIPSIS = sp.Symbol("...")


def format_support(family: Family) -> tuple[sp.Basic, ...]:
    """Return the support as conditions: 0 < t and t < θ, or t = 0, 1, 2, …."""
    if family.discrete and len(family.pieces) == 1:
        return (format_integer_range(family.variable, family.low, family.high),)
    return family.support


def format_integer_range(variable: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Basic:
    """Return `variable` = `low`, `low` + 1, …, `high`."""
    return Run(variable, "=", Values(*_list_integer_range(low, high)))


def _list_integer_range(low: sp.Expr, high: sp.Expr) -> list[sp.Expr]:
    if (high - low).is_Integer and high - low < 4:
        return [low + k for k in range(high - low + 1)]
    if low.is_infinite:
        return (
            [ELLIPSIS, *map(sp.Integer, (-1, 0, 1)), ELLIPSIS]
            if high.is_infinite
            else [ELLIPSIS, high - 1, high]
        )
    return [low, low + 1, *([low + 2, ELLIPSIS] if high.is_infinite else [ELLIPSIS, high])]

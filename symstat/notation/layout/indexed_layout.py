"""The display of lags, indexed parameters and the statistics of a group."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.groups import GroupMean, GroupStatistic
from symstat.notation.layout import tree
from symstat.notation.layout.tree import ONE, FunctionCall, Name, Node
from symstat.notation.parser.indices import find_lag_source, split_indexed_name

UNIT_INDEX = Name("i")


def convert_indexed_name(builder: Any, symbol: sp.Symbol, plain: Name, is_square: bool) -> Node:
    """Return the node of a lag or an indexed parameter, whose name prints as `plain` in source."""
    if builder.as_source:
        return Name(plain.name)
    index = builder.indices.get(symbol) or UNIT_INDEX
    if source := find_lag_source(plain.name):
        return replace(plain, name=source, index=tree.make_sum([index, tree.negate_node(ONE)]))
    stem, indices = split_indexed_name(plain.name)
    subscripts = [index if name == "i" else _convert_index(builder, name) for name in indices]
    return replace(plain, name=stem, index=_join_subscripts(subscripts), square=is_square)


def _convert_index(builder: Any, name: str) -> Node:
    """Return a level or a cell: that of the current unit inside a sum over the units."""
    bound = next((symbol for symbol in builder.indices if symbol.name == name), None)
    node: Node = Name(name) if bound is None else builder.convert_expr(bound)
    return node


def _join_subscripts(subscripts: list[Node]) -> Node:
    return tree.CommaList(tuple(subscripts), bare=True) if subscripts[1:] else subscripts[0]


def convert_group_statistic(builder: Any, statistic: GroupStatistic) -> Node:
    """Return n_g for a size, ȳ_g for the mean of a variable, and [mean(…)]_g for another mean."""
    if builder.as_source:
        return FunctionCall(statistic.function_name, builder.convert_all(statistic.args))
    subscript = _join_subscripts([_convert_index(builder, g.name) for g in statistic.levels])
    if not isinstance(statistic, GroupMean):
        return Name("n", subscript)
    term = replace(builder, indices={}).convert_expr(statistic.term)
    if isinstance(term, Name):
        return FunctionCall("bar", (replace(term, index=subscript),))
    return FunctionCall("entry", (FunctionCall("mean", (term,)), subscript))

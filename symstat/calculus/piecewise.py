"""Splitting an interval at the breakpoints of formulas that are defined by cases."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.deadline import check_deadline
from symstat.algebra.functions import Indicator
from symstat.algebra.refine import refine_branches
from symstat.records import record

_SIGN_FUNCTIONS = (sp.Abs, sp.sign, sp.Heaviside)
BRANCHING_NODES = (*_SIGN_FUNCTIONS, sp.Max, sp.Min, sp.Piecewise, Indicator)


@record
class Segment:
    """The factors of a product on an interval or a range of integers.

    `conditions` state what is known of the variable there.
    """

    factors: tuple[sp.Expr, ...]
    low: sp.Expr
    high: sp.Expr
    discrete: bool
    conditions: tuple[sp.Basic, ...]

    @property
    def is_point(self) -> bool:
        return bool(self.discrete and self.low == self.high)

    def resolve_branches(self, selector: sp.Expr, sign: int) -> Segment:
        """Return this segment with the branches that hold where `selector` has `sign`."""
        return replace(
            self, factors=tuple(_resolve_selector(f, selector, sign) for f in self.factors)
        )


# Given a segment and a selector, return subsegments, or the segment with that selector resolved.
# None means that the selector was not handled.
SplitPolicy: TypeAlias = Callable[[Segment, sp.Expr], "list[Segment] | None"]


def split_piecewise(
    segment: Segment,
    x: sp.Symbol,
    base_assumptions: Assumptions,
    split_at: SplitPolicy,
    max_depth: float = float("inf"),
) -> Iterator[Segment]:
    """Yield the subsegments of `segment`, in order, on which each factor is one formula in `x`.

    A selector is an expression in `x` whose sign selects a branch. `split_at` locates its zeros,
    and decides what happens if their position depends on the parameters. Points, and segments on
    which the product is 0, are yielded without further splitting.
    """
    check_deadline()
    if not segment.is_point:
        assumptions = base_assumptions.add_conditions(*segment.conditions)
        factors = (
            refine_branches(f, assumptions) if f.has(*BRANCHING_NODES) else f
            for f in segment.factors
        )
        segment = replace(segment, factors=tuple(factors))
    if max_depth > 0 and not segment.is_point and 0 not in segment.factors:
        for selector in _list_selectors(sp.Tuple(*segment.factors), x):
            if (parts := split_at(segment, selector)) is not None:
                for part in parts:
                    yield from split_piecewise(part, x, base_assumptions, split_at, max_depth - 1)
                return
    yield segment


def has_branches(expr: sp.Basic, x: sp.Symbol) -> bool:
    """Return whether `expr` has an absolute value, an extremum or cases that contain `x`."""
    return any(node.has(x) for node in expr.atoms(*BRANCHING_NODES))


def _list_selectors(expr: sp.Basic, x: sp.Symbol) -> Iterator[sp.Expr]:
    """Yield the selectors of `expr` that have no branches themselves."""
    for node in sp.postorder_traversal(expr):
        if isinstance(node, _SIGN_FUNCTIONS):
            selectors = [node.args[0]]
        elif isinstance(node, sp.Max | sp.Min):
            selectors = [a - b for a, b in combinations(node.args, 2)]
        else:
            selectors = [node.lhs - node.rhs] if node.is_Relational else []
        yield from (s for s in selectors if x in s.free_symbols and not has_branches(s, x))


def _resolve_selector(expr: sp.Expr, selector: sp.Expr, sign: int) -> sp.Expr:
    signs = {selector: sign, -selector: -sign}

    def resolve_node(node: sp.Basic) -> sp.Basic:
        if isinstance(node, sp.Max | sp.Min):
            pair = next((p for p in combinations(node.args, 2) if p[0] - p[1] in signs), None)
            if pair is None:
                return node
            discarded = pair[(signs[pair[0] - pair[1]] > 0) == isinstance(node, sp.Max)]
            return node.func(*(arg for arg in node.args if arg != discarded))
        node_sign = signs.get(node.lhs - node.rhs if node.is_Relational else node.args[0])
        if node_sign is None:
            return node
        if node.is_Relational:
            return node.func(node_sign, 0)
        return (node_sign or 1) * node.args[0] if isinstance(node, sp.Abs) else node.func(node_sign)

    node_types = (*_SIGN_FUNCTIONS, sp.Max, sp.Min)
    return expr.replace(lambda n: n.is_Relational or isinstance(n, node_types), resolve_node)

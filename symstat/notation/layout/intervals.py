"""An interval as one formula."""

from __future__ import annotations

from symstat.notation.layout import tree
from symstat.notation.layout.tree import FunctionCall, Node


def merge_endpoints(lower: Node, upper: Node) -> Node:
    """Return a ± b if `lower` is a − b and `upper` is a + b, and otherwise [lower, upper]."""
    if isinstance(lower, tree.Sum) and isinstance(upper, tree.Sum):
        center = tuple(term for term in lower.terms if term in upper.terms)
        differences = [
            [term for term in side.terms if term not in center] for side in (lower, upper)
        ]
        match differences:
            case [[(True, subtracted)], [(False, added)]] if center and subtracted == added:
                is_single = len(center) == 1 and not center[0][0]
                return FunctionCall(
                    "plus_minus", (center[0][1] if is_single else tree.Sum(center), added)
                )
    infinity = tree.Constant("inf")
    left = "(" if lower == tree.negate_node(infinity) else "["
    return FunctionCall(left + (")" if upper == infinity else "]"), (lower, upper))

"""The gradient of a scalar in a scalar or an indexed parameter."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from symstat.algebra.derivative import compute_derivative
from symstat.algebra.sample import SampleMean, SampleSum, Summary


def compute_gradient(expr: sp.Expr, parameter: sp.Symbol) -> sp.Expr:
    """Return the gradient of the scalar `expr` in `parameter`.

    For a parameter that a sum over the units binds, it is the derivative in the value at one unit,
    written in that unit's variables.
    """
    if not any(parameter in s.observations.variables for s in expr.atoms(Summary)):
        return compute_derivative(expr, parameter)
    terms = [compute_derivative(expr, parameter)]
    for summary, outer in _apply_chain_rule(expr, Summary, parameter):
        if parameter not in summary.term.atoms(sp.Symbol):
            continue
        if not isinstance(summary, SampleSum | SampleMean) or summary.term.has(Summary):
            raise NotImplementedError(f"cannot differentiate {summary} in {parameter}")
        # The Kronecker delta leaves one term of the sum.
        divisor = summary.observations.size if isinstance(summary, SampleMean) else 1
        terms.append(outer * compute_derivative(summary.term, parameter) / divisor)
    return sp.Add(*terms)


def _apply_chain_rule(
    expr: sp.Expr, node_types: type | tuple[type, ...], parameter: sp.Basic
) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Yield each outermost node of `node_types` with `parameter`, and ∂`expr`/∂node."""
    symbols: dict[sp.Expr, sp.Dummy] = {}
    traversal = sp.preorder_traversal(expr)
    for node in traversal:
        if isinstance(node, node_types):
            symbols.setdefault(node, sp.Dummy(real=True))
            traversal.skip()
    masked, nodes = expr.xreplace(symbols), {symbol: node for node, symbol in symbols.items()}
    for node, symbol in symbols.items():
        if node.has(parameter):
            yield node, compute_derivative(masked, symbol).xreplace(nodes)

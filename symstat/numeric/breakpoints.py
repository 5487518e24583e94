"""Where a formula changes branch or may be singular."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, pairwise
from typing import Literal, NamedTuple

import numpy as np
import sympy as sp

from symstat.algebra.functions import Cdf, Quantile
from symstat.algebra.sample import Summary
from symstat.numeric.double_exponential_map import DoubleExponentialMap
from symstat.numeric.evaluation.float import FloatEvaluator
from symstat.numeric.integrands import Integrands
from symstat.numeric.roots import find_root
from symstat.numeric.values import Array

_MAX_BREAKPOINTS = 80


class Switch(NamedTuple):
    """A possible breakpoint where `left` equals `right`. SymPy would be slow to subtract them."""

    kind: Literal["branch", "equality", "pole", "steps"]
    left: sp.Expr
    right: sp.Expr = sp.S.Zero

    def evaluate_difference(self, floats: FloatEvaluator) -> Array:
        return floats(self.left) - floats(self.right)

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return set(self.left.free_symbols | self.right.free_symbols)


@lru_cache(maxsize=2048)
def list_switches(expr: sp.Basic) -> tuple[Switch, ...]:
    """Return the switches of `expr`, except those inside a summary, an integral or a sum."""
    if (
        expr.is_Atom
        or isinstance(expr, Summary | sp.Derivative | sp.Subs)
        or hasattr(expr, "limits")
    ):
        return ()
    inner = (switch for arg in expr.args for switch in list_switches(arg))
    return tuple(dict.fromkeys((*inner, *_iter_node_switches(expr))))


def _iter_node_switches(expr: sp.Basic) -> Iterator[Switch]:
    if expr.is_Relational:
        yield Switch("equality" if expr.rel_op in ("==", "!=") else "branch", *expr.args)
    elif isinstance(expr, sp.Abs | sp.sign | sp.Heaviside):
        yield Switch("branch", expr.args[0])
    elif isinstance(expr, sp.Max | sp.Min):
        yield from (Switch("branch", *pair) for pair in combinations(expr.args, 2))
    elif isinstance(expr, sp.floor | sp.ceiling):
        yield Switch("steps", expr.args[0])
    elif isinstance(expr, Cdf | Quantile):
        yield Switch("pole", expr.args[1])
    elif isinstance(expr, sp.log | sp.Pow) and not expr.args[0].is_number:
        is_polynomial = expr.is_Pow and expr.exp.is_Integer and expr.exp.p > 0
        yield from () if is_polynomial else [Switch("pole", expr.args[0])]


def find_breakpoints(
    integrands: Integrands, low: float, high: float, discrete: bool = False
) -> list[tuple[float, sp.Expr]]:
    """Return the points in (`low`, `high`) where a switch changes sign, as floats and exactly."""
    x = integrands.variable
    all_switches = (s for e in (integrands.weight, *integrands.factors) for s in list_switches(e))
    relevant = [
        s
        for s in dict.fromkeys(all_switches)
        if _depends_on(s, x) and not (discrete and _is_between_integers(s))
    ]
    breakpoints: dict[float, sp.Expr] = {}
    # A second pass, between the first breakpoints, separates roots that lie close together.
    for _ in range(2 if relevant else 0):
        for a, b in pairwise([low, *sorted(breakpoints), high]):
            breakpoints |= _find_sign_changes(integrands, relevant, a, b)
        if not breakpoints or len(breakpoints) > 8:
            break
    ordered = sorted(breakpoints.items())
    distinct = [
        k
        for k, previous in zip(ordered, [(low, 0), *ordered], strict=False)
        if _are_distinct(k[0], previous[0])
    ]
    return sorted(
        sorted(distinct, key=lambda breakpoint_pair: abs(breakpoint_pair[0]))[:_MAX_BREAKPOINTS]
    )


def _is_between_integers(switch: Switch) -> bool:
    """Return whether `switch` acts only between integers, like the zeros of I_x(z) at x < 0."""
    return switch.kind == "steps" or (switch.kind == "pole" and isinstance(switch.left, sp.besseli))


@lru_cache(maxsize=2048)
def _depends_on(switch: Switch, variable: sp.Symbol) -> bool:
    return variable in switch.free_symbols


def _are_distinct(a: float, b: float) -> bool:
    return abs(a - b) > 1e-12 * min(abs(a), abs(b))


def _find_sign_changes(
    integrands: Integrands, relevant: list[Switch], low: float, high: float
) -> dict[float, sp.Expr]:
    chart = DoubleExponentialMap(low, high)
    x = chart.compute_nodes(chart.build_grid(1 / 16, 30)).x
    floats = integrands.bind_variable(x)
    breakpoints = {}
    for switch in relevant:
        for level in _expand_step_switch(switch, floats):
            difference = level.evaluate_difference(floats)
            nonzero = np.flatnonzero(np.abs(difference) > 0)
            for k in np.flatnonzero(np.diff(np.sign(difference[nonzero])))[:_MAX_BREAKPOINTS]:
                root, exact = _find_switch_root(integrands, level, x[nonzero[k]], x[nonzero[k + 1]])
                if low < root < high and _are_distinct(root, low) and _are_distinct(root, high):
                    breakpoints[root] = exact
    return breakpoints


def _expand_step_switch(switch: Switch, floats: FloatEvaluator) -> list[Switch]:
    """Return one switch for each integer that a floor's argument crosses, the smallest first."""
    if switch.kind != "steps":
        return [switch]
    difference = switch.evaluate_difference(floats)
    crossed_integers = (
        k
        for k in sorted(range(-_MAX_BREAKPOINTS, _MAX_BREAKPOINTS), key=abs)
        if difference.min() < k < difference.max()
    )
    return [Switch("branch", switch.left, sp.Integer(k)) for k in crossed_integers]


def _find_switch_root(
    integrands: Integrands, switch: Switch, low: float, high: float
) -> tuple[float, sp.Expr]:
    exact = _solve_linear_switch(switch, integrands.variable)
    if exact is not None:
        return float(integrands.bind_variable()(exact)), exact
    root = find_root(lambda x: switch.evaluate_difference(integrands.bind_variable(x)), low, high)
    return root, sp.Rational(root) if np.isfinite(root) else sp.nan


@lru_cache(maxsize=512)
def _solve_linear_switch(switch: Switch, x: sp.Symbol) -> sp.Expr | None:
    difference = switch.left - switch.right
    if not difference.is_polynomial(x) or (derivative := difference.diff(x)).has(x):
        return None
    return -difference.subs(x, 0) / derivative

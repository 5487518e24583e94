"""The density of a function of a variable: images, inverses, Jacobians and overlapping branches."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.equations import find_roots
from symstat.algebra.intervals import choose_interior_point
from symstat.algebra.limits import LimitSide, compute_limit
from symstat.algebra.simplify import is_zero, simplify, simplify_logarithms
from symstat.calculus.integration.inversion import MonotoneBranch, OpenInterval
from symstat.engine.solver import DeclinedError
from symstat.engine.step import make_equation
from symstat.models.family import Piece
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.test_points.points import choose_test_points


def compute_pushforward(
    density: sp.Expr,
    branch: MonotoneBranch,
    simplify_jacobian: Callable[[sp.Expr], sp.Expr] = lambda jacobian: jacobian,
) -> sp.Expr:
    """Return f(g⁻¹(y))·|dg⁻¹/dy|, the contribution of `branch` to the density of Y = g(X)."""
    return branch.substitute_inverse(density) * simplify_jacobian(branch.jacobian)


def find_monotone_branch(
    function: sp.Expr,
    source: OpenInterval,
    image: OpenInterval,
    direction: int,
    assumptions: Assumptions,
) -> MonotoneBranch:
    """Invert `function`, which maps `source` onto `image`, increasing if `direction` is 1."""
    x, y = source.variable, image.variable
    if affine := match_affine(function, x, assumptions):
        return MonotoneBranch(source, image, function, (y - affine[0]) / affine[1], direction > 0)
    interior = choose_interior_point(*source.endpoints)
    for root in (
        find_roots(
            function - y, x, source.extend_assumptions(image.extend_assumptions(assumptions))
        )
        or ()
    ):
        if _are_close(root.subs(y, function.subs(x, interior)), interior, assumptions):
            return MonotoneBranch(source, image, function, root, direction > 0)
    raise DeclinedError("{} could not be solved for {}", make_equation(function, y), x)


def _are_close(a: sp.Expr, b: sp.Expr, assumptions: Assumptions) -> bool:
    if a == b or a.has(sp.I):
        return bool(a == b)
    trials = choose_test_points(assumptions, count=1, relevant_formulas=(a, b))
    return all(np.isclose(evaluate(a, values), evaluate(b, values)) for values in trials)


def sum_overlapping_pieces(
    pieces: Sequence[Piece], endpoints: Sequence[sp.Expr], assumptions: Assumptions
) -> Iterator[Piece]:
    """Yield the total mass at each of `endpoints`, and the total density between adjacent ones.

    `pieces` are intervals and atoms, and `endpoints` lists all their endpoints in increasing order.
    """

    def find_index(value: sp.Expr) -> int:
        if value in endpoints:
            return endpoints.index(value)
        return next(k for k, other in enumerate(endpoints) if is_zero(other - value, assumptions))

    spans = [(piece, find_index(piece.low), find_index(piece.high)) for piece in pieces]
    for k, endpoint in enumerate(endpoints):
        if atoms := [piece for piece, first, _ in spans if piece.is_point and first == k]:
            yield replace(
                atoms[0], density=simplify(sp.Add(*(a.density for a in atoms)), assumptions)
            )
        if densities := [piece.density for piece, first, last in spans if first <= k < last]:
            yield Piece(sp.Add(*densities), endpoint, endpoints[k + 1])


def match_affine(
    expr: sp.Expr, x: sp.Symbol, assumptions: Assumptions
) -> tuple[sp.Expr, sp.Expr] | None:
    """Return (shift, scale) if `expr` is shift + scale·`x`."""
    if expr == x:
        return sp.S.Zero, sp.S.One
    if not expr.is_polynomial(x):
        return None
    scale = expr.diff(x)
    scale = sp.expand_mul(scale) if scale.has(x) else scale
    return (
        None
        if x in scale.free_symbols
        else (simplify(expr.subs(x, 0), assumptions), simplify(scale, assumptions))
    )


def compute_endpoint_value(
    expr: sp.Expr, x: sp.Symbol, endpoint: sp.Expr, side: LimitSide, assumptions: Assumptions
) -> sp.Expr:
    """Return the limit of the continuous `expr` as `x` tends to `endpoint` from `side`."""
    value = sp.nan if endpoint.is_infinite else expr.subs(x, endpoint)
    is_undefined = value.has(sp.zoo, sp.nan, sp.oo, -sp.oo)
    if not is_undefined and all(power.base != 0 for power in value.atoms(sp.Pow)):
        return simplify_logarithms(value, assumptions)
    value = compute_limit(expr, x, endpoint, side, assumptions)
    if value is None:
        raise DeclinedError("the limit of {} as {} tends to {} was not found", expr, x, endpoint)
    return simplify(value, assumptions)


def compute_image(
    expr: sp.Expr,
    x: sp.Symbol,
    low: sp.Expr,
    high: sp.Expr,
    direction: int,
    assumptions: Assumptions,
) -> tuple[sp.Expr, sp.Expr]:
    """Return the sorted endpoints of the image of (`low`, `high`) under the monotone `expr`."""
    first = compute_endpoint_value(expr, x, low, "+", assumptions)
    last = compute_endpoint_value(expr, x, high, "-", assumptions)
    return (first, last) if direction > 0 else (last, first)


def find_preimage(
    expr: sp.Expr, x: sp.Symbol, value: sp.Expr, assumptions: Assumptions
) -> sp.Expr | None:
    """Return the only `x` within `assumptions` at which `expr` equals `value`, or None."""
    if affine := match_affine(expr, x, assumptions):
        return (value - affine[0]) / affine[1]
    solutions = find_roots(expr - value, x, assumptions)
    return solutions[0] if solutions and len(solutions) == 1 else None

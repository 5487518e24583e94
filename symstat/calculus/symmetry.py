"""Centers of symmetry, folding a density about one, and the interval helpers that this needs."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise, product

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.equations import factor_rational, find_roots
from symstat.algebra.refine import compute_log, refine_branches
from symstat.algebra.simplify import is_zero, simplify
from symstat.calculus.integration.inversion import MonotoneBranch, OpenInterval
from symstat.calculus.pushforward import compute_pushforward, match_affine, sum_overlapping_pieces
from symstat.engine.solver import DeclinedError
from symstat.models.family import Family, Piece


def assume_between(
    x: sp.Symbol, low: sp.Expr, high: sp.Expr, assumptions: Assumptions
) -> Assumptions:
    """Return `assumptions` extended with `low` < `x` < `high`."""
    sides = ((sp.Gt, low), (sp.Lt, high))
    return assumptions.add_conditions(
        *(side(x, endpoint, evaluate=False) for side, endpoint in sides if not endpoint.is_infinite)
    )


def simplify_square_root(square: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Return the square root of `square`, with every square factor extracted."""
    factors = sp.Mul.make_args(factor_rational(simplify(square, assumptions)))
    squares = [f for f in factors if f.is_Pow and f.exp.is_even]
    outside = sp.Mul(*(sp.Abs(f.base) ** (f.exp / 2) for f in squares))
    return refine_branches(
        outside * sp.sqrt(sp.Mul(*(f for f in factors if f not in squares))), assumptions
    )


def find_center_of_symmetry(
    expr: sp.Expr, x: sp.Symbol, assumptions: Assumptions
) -> sp.Expr | None:
    """Return the point c such that `expr` depends on `x` only through |x − c|, or None."""
    even_power_bases = [p.base for p in expr.atoms(sp.Pow) if p.exp.is_even]
    inner = [a.args[0] for a in expr.atoms(sp.Abs, sp.cosh)] + even_power_bases + [expr.diff(x)]
    for candidate in sp.ordered(inner):
        if x in candidate.free_symbols and (affine := match_affine(candidate, x, assumptions)):
            center, y = simplify(-affine[0] / affine[1], assumptions), sp.Dummy(positive=True)
            if is_zero(expr.subs(x, center + y) - expr.subs(x, center - y), assumptions):
                return center
    return None


def find_distribution_center(family: Family, assumptions: Assumptions) -> sp.Expr | None:
    """Return the point about which `family` is symmetric, or None."""
    x, density, support_assumptions = (
        family.variable,
        family.density,
        assumptions.add_conditions(*family.support),
    )
    is_disconnected = any(
        b.low != a.high + int(family.discrete) for a, b in pairwise(family.pieces)
    )
    if is_disconnected or family.low.is_infinite != family.high.is_infinite:
        return None
    candidates = [(family.low + family.high) / 2]
    if family.low.is_infinite:
        if (center := find_center_of_symmetry(density, x, assumptions)) is not None:
            return center if family.continuous or (2 * center).is_integer else None
        stationary_points = (
            find_roots(compute_log(density, support_assumptions).diff(x), x, support_assumptions)
            if family.continuous
            else None
        )
        candidates = stationary_points or []
    for center in candidates:
        if is_zero(density.subs(x, 2 * center - x) - density, support_assumptions):
            return simplify(center, assumptions)
    return None


def fold_distribution(
    family: Family, center: sp.Expr, y: sp.Symbol, assumptions: Assumptions
) -> Family:
    """Return the distribution of |X − `center`|, for a continuous X."""
    x = family.variable
    images = []
    for piece, side in product(family.pieces, (1, -1)):
        low, high = (side * (endpoint - center) for endpoint in (piece.low, piece.high)[::side])
        if not is_at_most(high, sp.S.Zero, assumptions):
            image = OpenInterval(
                y, sp.S.Zero if is_at_most(low, sp.S.Zero, assumptions) else low, high
            )
            source = OpenInterval(
                x, *(center + side * endpoint for endpoint in image.endpoints[::side])
            )
            branch = MonotoneBranch(source, image, side * (x - center), center + side * y, side > 0)
            images.append(Piece(compute_pushforward(piece.density, branch), *image.endpoints))
    endpoints: list[sp.Expr] = []
    for endpoint in dict.fromkeys(
        endpoint for piece in images for endpoint in (piece.low, piece.high)
    ):
        if not any(
            other == endpoint or is_zero(other - endpoint, assumptions) for other in endpoints
        ):
            endpoints.insert(
                sum(is_at_most(other, endpoint, assumptions) for other in endpoints), endpoint
            )
    pieces = (
        replace(
            piece,
            density=simplify(piece.density, assume_between(y, piece.low, piece.high, assumptions)),
        )
        for piece in sum_overlapping_pieces(images, endpoints, assumptions)
    )
    return build_family_from_pieces(y, [piece for piece in pieces if piece.density != 0])


def is_at_most(a: sp.Expr, b: sp.Expr, assumptions: Assumptions) -> bool:
    """Return whether `a` ≤ `b`. Raises `DeclinedError` if that depends on the parameters."""
    if a == b or a == -sp.oo or b == sp.oo:
        return True
    if a == sp.oo or b == -sp.oo:
        return False
    if assumptions.is_nonnegative(b - a) or assumptions.is_nonpositive(b - a):
        return assumptions.is_nonnegative(b - a)
    raise DeclinedError("the answer depends on which of {} and {} is greater", a, b)


def build_family_from_pieces(variable: sp.Symbol, pieces: list[Piece]) -> Family:
    """Return the family that consists of `pieces`, which are in increasing order."""
    if len({piece.density for piece in pieces}) == 1 and all(
        a.high == b.low for a, b in pairwise(pieces)
    ):
        first, last = pieces[0], pieces[-1]
        return Family.create_smooth(variable, first.density, first.low, last.high, first.discrete)
    branches = []
    for piece, following in pairwise(pieces):
        branches.append((piece.density, sp.Le(variable, piece.high)))
        if following.low not in (piece.high, piece.high + int(piece.discrete)):
            branches.append((sp.S.Zero, sp.Lt(variable, following.low)))
    return Family(variable, sp.Piecewise(*branches, (pieces[-1].density, True)), tuple(pieces))

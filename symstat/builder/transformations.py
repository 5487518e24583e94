"""The distribution of a function of an observation."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.equations import find_roots
from symstat.algebra.refine import refine_branches
from symstat.algebra.simplify import simplify
from symstat.builder.measures import NoFormulaError, compute_probability
from symstat.builder.pieces import (
    assemble_family,
    choose_piece_point,
    get_piece_conditions,
    split_piece,
)
from symstat.builder.support import sort_values
from symstat.calculus.integration.inversion import OpenInterval
from symstat.calculus.pushforward import (
    compute_image,
    compute_pushforward,
    find_monotone_branch,
    sum_overlapping_pieces,
)
from symstat.engine.solver import DeclinedError
from symstat.models.family import Family, Piece

_MAX_ENUMERATED_POINTS = 200


def transform_family(family: Family, function: sp.Expr, assumptions: Assumptions) -> Family:
    """Return the distribution of g(X): f(g⁻¹(y))·|dg⁻¹/dy| on each interval where g is monotone."""
    x = family.variable
    y = sp.Dummy("y", real=True)
    images = [
        image
        for piece in family.pieces
        for branch in split_piece(replace(piece, density=function), x, assumptions)
        for image in _iter_images(
            replace(branch, density=piece.density), branch.density, family, y, assumptions
        )
    ]
    is_integer_valued = all(p.discrete and (p.low.is_integer or not p.is_point) for p in images)
    variable = sp.Symbol(x.name, **{"integer" if is_integer_valued else "real": True})
    pieces = [
        replace(p, density=p.density.subs(y, variable)) for p in _sum_images(images, y, assumptions)
    ]
    return assemble_family(variable, None, pieces, assumptions)


def _iter_images(
    piece: Piece, function: sp.Expr, family: Family, y: sp.Symbol, assumptions: Assumptions
) -> Iterator[Piece]:
    x, length = family.variable, piece.high - piece.low
    if piece.is_point:
        yield _make_atom(piece.density.subs(x, piece.low), function.subs(x, piece.low))
    elif not function.has(x):
        yield _make_atom(
            compute_probability(family, sp.And(*get_piece_conditions(piece, x)), assumptions),
            function,
        )
    elif not piece.discrete:
        for monotone_piece in _split_monotone(piece, function, x, assumptions):
            yield _transform_piece(monotone_piece, function, x, y, assumptions)
    elif abs(coefficient := function.diff(x)) == 1 and (shift := function.subs(x, 0)).is_integer:
        low, high = (
            coefficient * endpoint + shift for endpoint in (piece.low, piece.high)[::coefficient]
        )
        yield Piece(piece.density.subs(x, coefficient * (y - shift)), low, high, discrete=True)
    elif length.is_Integer and length <= _MAX_ENUMERATED_POINTS:
        for value in (piece.low + k for k in range(length + 1)):
            yield _make_atom(piece.density.subs(x, value), function.subs(x, value))
    else:
        raise NoFormulaError("is derived for a count only if it is shifted, reflected or bounded")


def _make_atom(mass: sp.Expr, value: sp.Expr) -> Piece:
    if value.has(sp.zoo, sp.nan, sp.I):
        raise NoFormulaError(
            "does not exist, for the function has no value at a point of the support"
        )
    return Piece(mass, value, value, discrete=True)


def _split_monotone(
    piece: Piece, function: sp.Expr, x: sp.Symbol, assumptions: Assumptions
) -> list[Piece]:
    """Split `piece` at each stationary point and pole of `function`."""
    piece_assumptions = assumptions.add_conditions(*get_piece_conditions(piece, x))
    parts = [part for part in sp.together(function.diff(x)).as_numer_denom() if part.has(x)]
    root_lists = [
        [] if piece_assumptions.is_nonzero(part) else find_roots(part, x, assumptions)
        for part in parts
    ]
    if None in root_lists:
        raise NoFormulaError("could not be derived, for it is not known where the function turns")
    cuts = {
        cut
        for cuts in root_lists
        for cut in cuts or ()
        if not piece_assumptions.is_nonzero(x - cut)
    }
    endpoints = sort_values([piece.low, *sp.ordered(cuts), piece.high], assumptions)
    return [replace(piece, low=low, high=high) for low, high in pairwise(endpoints)]


def _transform_piece(
    piece: Piece, function: sp.Expr, x: sp.Symbol, y: sp.Symbol, base_assumptions: Assumptions
) -> Piece:
    derivative = function.diff(x)
    direction = base_assumptions.add_conditions(*get_piece_conditions(piece, x)).find_sign(
        derivative
    ) or base_assumptions.find_sign(derivative.subs(x, choose_piece_point(piece)))
    if not direction:
        raise NoFormulaError(
            "depends on whether the function is increasing or decreasing: give signs with --where"
        )
    no_inverse = NoFormulaError(
        "could not be derived, for the function has no real inverse that was found"
    )
    try:
        image = OpenInterval(
            y, *compute_image(function, x, piece.low, piece.high, direction, base_assumptions)
        )
        if sp.Tuple(*image.endpoints).has(sp.I, sp.zoo, sp.nan):
            raise no_inverse
        source = OpenInterval(x, piece.low, piece.high)
        branch = find_monotone_branch(function, source, image, direction, base_assumptions)
    except DeclinedError:
        raise no_inverse from None
    assumptions = image.extend_assumptions(base_assumptions)
    density = compute_pushforward(piece.density, branch, lambda e: simplify(e, assumptions))
    return Piece(sp.powsimp(refine_branches(density, assumptions), combine="exp"), *image.endpoints)


def _sum_images(images: list[Piece], y: sp.Symbol, assumptions: Assumptions) -> Iterator[Piece]:
    """Yield the pieces of `images`, summed where they overlap."""
    if len(images) == 1:
        yield from images
        return
    if any(image.discrete and not image.is_point for image in images):
        yield from _sum_integer_images(images, y, assumptions)
        return
    endpoints = sort_values(
        list(dict.fromkeys(e for p in images for e in (p.low, p.high))), assumptions
    )
    yield from sum_overlapping_pieces(images, endpoints, assumptions)


def _sum_integer_images(
    images: list[Piece], y: sp.Symbol, assumptions: Assumptions
) -> Iterator[Piece]:
    if not all(image.discrete and (image.low.is_integer or not image.is_point) for image in images):
        raise NoFormulaError("is derived for a count only if its values stay integers")
    starts = sort_values(
        list(dict.fromkeys(e for p in images for e in (p.low, p.high + 1))), assumptions
    )
    for k, (start, after) in enumerate(pairwise(starts)):
        covering = [p for p in images if starts.index(p.low) <= k < starts.index(p.high + 1)]
        mass = sp.Add(*(p.density for p in covering))
        yield Piece(mass.subs(y, start) if after == start + 1 else mass, start, after - 1, True)

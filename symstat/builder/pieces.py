"""A density split at its breakpoints, jumps and atoms into smooth pieces."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.equations import find_roots
from symstat.algebra.intervals import choose_interior_point
from symstat.algebra.refine import expand_log, refine_branches
from symstat.calculus.piecewise import Segment, has_branches, split_piecewise
from symstat.errors import InputError
from symstat.models.family import Family, Piece

# A finite support up to this size is enumerated point by point if its mass is piecewise.
_MAX_ENUMERATED_POINTS = 200
_MAX_DEPTH = 12


def split_piece(
    piece: Piece, x: sp.Symbol, assumptions: Assumptions, enumerate_points: bool = True
) -> list[Piece]:
    """Return the smooth pieces of `piece` in increasing order, including those with density 0.

    If `enumerate_points`, a short range of integers with a piecewise formula becomes points.
    """
    if not has_branches(piece.density, x):
        return [replace(piece, density=refine_branches(piece.density, assumptions))]
    if piece.is_point:
        return [make_point_mass(piece.density, x, piece.low, assumptions)]
    length = piece.high - piece.low
    is_short = piece.low.is_number and length.is_Integer and length <= _MAX_ENUMERATED_POINTS
    if enumerate_points and piece.discrete and is_short:
        refined = refine_branches(
            piece.density, assumptions.add_conditions(*get_piece_conditions(piece, x))
        )
        if has_branches(refined, x):
            return [
                make_point_mass(refined, x, piece.low + k, assumptions) for k in range(length + 1)
            ]
    initial = Segment(
        (piece.density,), piece.low, piece.high, piece.discrete, get_piece_conditions(piece, x)
    )
    pieces = [
        make_point_mass(s.factors[0], x, s.low, assumptions)
        if s.is_point
        else Piece(
            refine_branches(s.factors[0], assumptions.add_conditions(*s.conditions)),
            s.low,
            s.high,
            s.discrete,
        )
        for s in split_piecewise(
            initial, x, assumptions, partial(_split_clamped, x, assumptions), _MAX_DEPTH
        )
    ]
    return _merge_adjacent_pieces(pieces, x)


def make_point_mass(
    density: sp.Expr, x: sp.Symbol, value: sp.Expr, assumptions: Assumptions
) -> Piece:
    try:
        mass = refine_branches(density.subs(x, value), assumptions)
    except TypeError:  # A case compares an expression that is undefined here.
        mass = sp.nan
    return Piece(mass, value, value, discrete=True)


def get_piece_conditions(piece: Piece, x: sp.Symbol) -> tuple[sp.Basic, ...]:
    return Family(x, piece.density, (piece,)).support


def _split_clamped(
    x: sp.Symbol, base_assumptions: Assumptions, segment: Segment, selector: sp.Expr
) -> list[Segment] | None:
    """Split at a zero of `selector`, clamped so that the pieces hold for all parameter values."""
    if (zeros := _list_sign_changes(selector, x, base_assumptions)) is None:
        return None
    assumptions = base_assumptions.add_conditions(*segment.conditions)
    zero = next((zero for zero in zeros if not assumptions.is_nonzero(x - zero)), None)
    if zero is None:
        sign = _find_constant_sign(selector, segment, x, base_assumptions)
        return [segment.resolve_branches(selector, sign)] if sign else None
    below, above = (
        replace(segment, conditions=(*segment.conditions, relation(x, zero, evaluate=False)))
        for relation in (sp.Lt, sp.Gt)
    )
    position = clamp_value(zero, segment.low, segment.high, base_assumptions)
    if not segment.discrete:
        return [replace(below, high=position), replace(above, low=position)]
    if not (zero.is_integer or zero.is_number) or position != zero:
        return None
    parts = [
        replace(below, high=sp.ceiling(zero) - 1),
        *([replace(segment, low=zero, high=zero)] if zero.is_integer else []),
        replace(above, low=sp.floor(zero) + 1),
    ]
    return [part for part in parts if not is_empty_piece(part, base_assumptions)] or None


def _list_sign_changes(
    difference: sp.Expr, x: sp.Symbol, assumptions: Assumptions
) -> list[sp.Expr] | None:
    """Return every point where `difference` can change sign, including its poles."""
    root_lists = [
        find_roots(part, x, assumptions)
        for part in sp.together(difference).as_numer_denom()
        if part.has(x)
    ]
    if None in root_lists or difference.has(sp.floor, sp.ceiling):
        return None
    return [zero for zeros in root_lists for zero in zeros or ()]


def clamp_value(value: sp.Expr, low: sp.Expr, high: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    return refine_branches(
        sp.Max(low, refine_branches(sp.Min(value, high), assumptions)), assumptions
    )


def is_empty_piece(piece: Piece | Segment, assumptions: Assumptions) -> bool:
    if piece.low.is_infinite or piece.high.is_infinite:
        return piece.low is sp.oo or piece.high is -sp.oo
    length = piece.high - piece.low
    return assumptions.is_negative(length) if piece.discrete else assumptions.is_nonpositive(length)


def _find_constant_sign(
    difference: sp.Expr, piece: Segment, x: sp.Symbol, assumptions: Assumptions
) -> int | None:
    """Return the sign of `difference`, which has no zero on `piece`, from one point of it."""
    # Inside a logarithm, twice an endpoint decides more signs than the endpoint plus 1.
    doubled = piece.high is sp.oo and assumptions.is_positive(piece.low)
    points = [choose_piece_point(piece), *([2 * piece.low] if doubled else [])]
    signs = (
        assumptions.find_sign(expand_log(difference.subs(x, point), assumptions))
        for point in points
    )
    return next((sign for sign in signs if sign is not None), None)


def choose_piece_point(piece: Piece | Segment) -> sp.Expr:
    return choose_interior_point(piece.low, piece.high)


def _merge_adjacent_pieces(pieces: list[Piece], x: sp.Symbol) -> list[Piece]:
    """Merge adjacent `pieces` where a single formula is valid on both."""
    joined = pieces[:1]
    for piece in pieces[1:]:
        last = joined[-1]
        if last.density == piece.density or _can_absorb_point(last, piece, x):
            joined[-1] = replace(last, high=piece.high)
        elif _can_absorb_point(piece, last, x):
            joined[-1] = replace(piece, low=last.low)
        else:
            joined.append(piece)
    return joined


def _can_absorb_point(piece: Piece, point_piece: Piece, x: sp.Symbol) -> bool:
    fits = point_piece.is_point and not piece.is_point and piece.density != 0
    return fits and bool(piece.density.subs(x, point_piece.low) == point_piece.density)


def assemble_family(
    x: sp.Symbol,
    density: sp.Expr | None,
    pieces: Sequence[Piece],
    assumptions: Assumptions,
    open_endpoints: tuple[bool, bool] = (False, False),
) -> Family:
    """Return the family on the `pieces` of nonzero probability; piecewise if `density` is None."""
    kept = tuple(
        piece for piece in pieces if piece.density != 0 and not is_empty_piece(piece, assumptions)
    )
    if not kept:
        raise InputError("the density is 0 everywhere on its support, so its total is 0, not 1")
    if len(kept) == 1:
        return Family(x, kept[0].density, kept, open_endpoints)
    family = Family(
        x, build_piecewise_density(kept, x) if density is None else density, kept, open_endpoints
    )
    return replace(
        family, density=refine_branches(family.density, assumptions.add_conditions(*family.support))
    )


def build_piecewise_density(pieces: Sequence[Piece], x: sp.Symbol) -> sp.Expr:
    """Return one formula for all `pieces`, which is 0 between nonadjacent intervals."""
    cases = [(piece.density, sp.Eq(x, piece.low)) for piece in pieces if piece.is_point]
    intervals = [piece for piece in pieces if not piece.is_point]
    for previous, piece in zip([None, *intervals], intervals, strict=False):
        if previous is not None and piece.low != previous.high + int(piece.discrete):
            cases.append((sp.S.Zero, x < piece.low))
        cases.append((piece.density, x <= piece.high))
    return sp.Piecewise(*cases[:-1], (cases[-1][0], True))


def refine_variable(family: Family, assumptions: Assumptions) -> Family:
    """Return `family` in a variable that assumes the sign and integrality of its values."""
    first, low = family.pieces[0], family.low
    facts = {"real": True}
    if family.discrete and all(p.low.is_integer or not p.is_point for p in family.pieces):
        facts["integer"] = True
    if not low.is_infinite and assumptions.is_nonnegative(low):
        facts[
            "nonnegative" if first.discrete and not assumptions.is_positive(low) else "positive"
        ] = True
    return family.subs({family.variable: sp.Symbol(family.variable.name, **facts)})

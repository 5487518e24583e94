"""Enumeration of a small finite support."""

from __future__ import annotations

import sympy as sp

from symstat.models.family import Family, Piece

_MAX_ATOM_COUNT = 8


def split_into_points(piece: Piece, max_count: int) -> list[Piece]:
    """Return a piece for each integer of a discrete `piece` with at most `max_count`, or else
    `piece`.
    """
    length = piece.high - piece.low
    if piece.discrete and length.is_Integer and length < max_count:
        return [Piece(piece.density, piece.low + k, piece.low + k, True) for k in range(length + 1)]
    return [piece]


def list_atoms(
    family: Family, max_count: int = _MAX_ATOM_COUNT
) -> list[tuple[sp.Expr, sp.Expr]] | None:
    """Return each point of the support with its mass, or None if there are more than
    `max_count`.
    """
    points = [point for piece in family.pieces for point in split_into_points(piece, max_count)]
    if len(points) > max_count or not all(point.is_point for point in points):
        return None
    return [(point.low, point.density.subs(family.variable, point.low)) for point in points]

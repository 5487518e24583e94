"""Quadrature or summation over the pieces of a support, split at their breakpoints."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import sympy as sp

from symstat.models.family import Piece
from symstat.numeric.breakpoints import find_breakpoints
from symstat.numeric.evaluation.float import FloatEvaluator
from symstat.numeric.integrands import IntegralTotals, Integrands
from symstat.numeric.quadrature import Mesh, integrate_interval
from symstat.numeric.summation import Atoms, sum_over_integers, sum_over_values
from symstat.numeric.values import NumericEstimate, NumericMethod
from symstat.records import record


@record
class DistributionPart:
    """A part of a distribution. If `rounded`, the mesh represents the nearest integers."""

    shape: Atoms | Mesh
    rounded: bool


def integrate_between(
    floats: FloatEvaluator,
    integrand: sp.Expr,
    variable: sp.Symbol,
    low: sp.Expr,
    high: sp.Expr,
    discrete: bool,
) -> NumericEstimate:
    """Return the integral or sum from `low` to `high`, at the values of `floats`."""
    integrand, low, high = (sp.S.One * e for e in (integrand, low, high))
    with np.errstate(all="ignore"):
        is_reversed = not discrete and floats(low) > floats(high)
    piece = Piece(integrand, *((high, low) if is_reversed else (low, high)), discrete)
    totals, _ = integrate_pieces(floats, [piece], (), variable)
    estimate = convert_to_estimates(totals, discrete)[0]
    return replace(estimate, value=-estimate.value) if is_reversed else estimate


def convert_to_estimates(totals: IntegralTotals, discrete: bool) -> list[NumericEstimate]:
    method: NumericMethod = "summation" if discrete else "quadrature"
    rows = zip(totals.value, totals.error, totals.scale, totals.diverges, strict=True)
    return [
        NumericEstimate(
            float(value),
            np.inf if diverges else 2 * float(error),
            float(scale),
            method,
            bool(diverges),
        )
        for value, error, scale, diverges in rows
    ]


def integrate_pieces(
    floats: FloatEvaluator, pieces: Sequence[Piece], factors: tuple[sp.Expr, ...], x: sp.Symbol
) -> tuple[IntegralTotals, list[DistributionPart]]:
    """Return the totals of the density and of its product with each factor, and the nodes."""
    factors = tuple(f if isinstance(f, sp.Basic) else sp.S.One * f for f in factors)
    total, parts = IntegralTotals.create_zero(1 + len(factors)), []
    with np.errstate(all="ignore"):
        for piece in pieces:
            integrands = Integrands(piece.density, factors, x, floats)
            for totals, shapes in _integrate_piece(integrands, piece):
                total += totals
                parts += [DistributionPart(shape, piece.discrete) for shape in shapes]
    return total, parts


def _integrate_piece(
    integrands: Integrands, piece: Piece
) -> list[tuple[IntegralTotals, list[Atoms | Mesh]]]:
    low, high = (
        integrands.evaluate_endpoint(piece.low)[0],
        integrands.evaluate_endpoint(piece.high)[0],
    )
    if np.isnan(low) or np.isnan(high):
        zero_totals = IntegralTotals.create_zero(integrands.row_count)
        return [(replace(zero_totals, error=zero_totals.error + np.inf), [])]
    if piece.is_point:
        totals, atoms = sum_over_values(integrands, np.array([low]))
        return [(totals, [atoms])]
    if piece.discrete:
        low, high = np.ceil(low - 1e-9), np.floor(high + 1e-9)
        breakpoints = (
            find_breakpoints(integrands, low, high, discrete=True) if high - low > 300 else []
        )
        cuts = sorted({np.floor(location) for location, _ in breakpoints if low + 300 < location})
        return [
            sum_over_integers(integrands, a, b - 1) for a, b in pairwise([low, *cuts, high + 1])
        ]
    if low >= high:
        return []
    endpoints = [
        piece.low,
        *(exact for _, exact in find_breakpoints(integrands, low, high)),
        piece.high,
    ]
    results = (integrate_interval(integrands, a, b) for a, b in pairwise(endpoints))
    return [(totals, [mesh]) for totals, mesh in results]

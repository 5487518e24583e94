"""A family from a formula and the conditions that define its support."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cmp_to_key

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.derivative import compute_derivative
from symstat.algebra.functions import Indicator
from symstat.algebra.refine import refine_branches
from symstat.algebra.simplify import simplify
from symstat.builder.pieces import assemble_family, make_point_mass, split_piece
from symstat.builder.unresolved_family import replace_symbols
from symstat.errors import InputError
from symstat.models.family import Family, Piece
from symstat.notation.parser.conditions import evaluate_condition
from symstat.notation.printers.source_printer import format_source
from symstat.records import record


@record
class ParsedSupport:
    """Two endpoints and any `extra_conditions`, or else a list of `points`."""

    low: sp.Expr
    high: sp.Expr
    open_endpoints: tuple[bool, bool]
    extra_conditions: tuple[sp.Basic, ...] = ()
    points: tuple[sp.Expr, ...] = ()


def parse_support(conditions: Sequence[sp.Basic], x: sp.Symbol, discrete: bool) -> ParsedSupport:
    lows, highs, extra_conditions = [(-sp.oo, False)], [(sp.oo, False)], list[sp.Basic]()
    for condition in conditions:
        if points := _extract_points(condition, x):
            return ParsedSupport(points[0], points[-1], (False, False), points=points)
        if bounds := _extract_bounds(condition, x):
            for is_low, endpoint, strict in bounds:
                endpoint = round_endpoint(endpoint, is_low, strict) if discrete else endpoint
                (lows if is_low else highs).append((endpoint, strict and not discrete))
        elif condition != sp.true and not isinstance(condition, sp.Contains):
            extra_conditions.append(condition)
    low, high = (
        sp.Max(*(endpoint for endpoint, _ in lows)),
        sp.Min(*(endpoint for endpoint, _ in highs)),
    )
    return ParsedSupport(
        low, high, ((low, True) in lows, (high, True) in highs), tuple(extra_conditions)
    )


def is_discrete_support(conditions: Sequence[sp.Basic], x: sp.Symbol) -> bool:
    """Return whether the support is written as integers or as separate points."""
    return any(isinstance(c, sp.Contains) or _extract_points(c, x) for c in conditions)


def _extract_points(condition: sp.Basic, x: sp.Symbol) -> tuple[sp.Expr, ...]:
    options = condition.args if isinstance(condition, sp.Or) else (condition,)
    if not all(isinstance(option, sp.Eq) and x in option.args for option in options):
        return ()
    return tuple(option.rhs if option.lhs == x else option.lhs for option in options)


def _extract_bounds(condition: sp.Basic, x: sp.Symbol) -> list[tuple[bool, sp.Expr, bool]]:
    """Return (is lower, endpoint, is strict) for an inequality linear in `x`, or |x − a| < b."""
    if not isinstance(condition, sp.Lt | sp.Le | sp.Gt | sp.Ge):
        return []
    lesser, greater, strict = condition.lts, condition.gts, "=" not in condition.rel_op
    sides = (lesser.args[0], -lesser.args[0]) if isinstance(lesser, sp.Abs) else (lesser,)
    coefficients = [compute_derivative(greater - side, x) for side in sides]
    if not all(coefficient.is_number and coefficient != 0 for coefficient in coefficients):
        return []
    return [
        (bool(coefficient > 0), -(greater - side).subs(x, 0) / coefficient, strict)
        for side, coefficient in zip(sides, coefficients, strict=True)
    ]


def round_endpoint(endpoint: sp.Expr, is_low: bool, strict: bool) -> sp.Expr:
    if is_low:
        return sp.floor(endpoint) + 1 if strict else sp.ceiling(endpoint)
    return sp.ceiling(endpoint) - 1 if strict else sp.floor(endpoint)


def build_family_on(
    formula: sp.Expr,
    x: sp.Symbol,
    conditions: Sequence[sp.Basic],
    discrete: bool,
    assumptions: Assumptions,
    cumulative: bool = False,
) -> Family:
    """Return the family whose density or, if `cumulative`, distribution function is `formula`."""
    support = parse_support(conditions, x, discrete)
    if support.points:
        values = sort_values(support.points, assumptions)
        pieces = [make_point_mass(formula, x, value, assumptions) for value in values]
        return (
            assemble_family(x, None, _compute_jumps(pieces), assumptions)
            if cumulative
            else assemble_family(x, formula, pieces, assumptions)
        )
    if discrete and not x.is_integer:
        integer_variable = {x: sp.Symbol(x.name, integer=True)}
        integer_conditions = [
            replace_symbols(condition, integer_variable) for condition in conditions
        ]
        return build_family_on(
            formula.xreplace(integer_variable),
            integer_variable[x],
            integer_conditions,
            True,
            assumptions,
            cumulative,
        )
    low, high = (refine_branches(endpoint, assumptions) for endpoint in (support.low, support.high))
    if cumulative and discrete:
        formula = _compute_cdf_difference(formula, x, low, assumptions)
    density = formula * Indicator(evaluate_condition(sp.And(*support.extra_conditions)))
    pieces = split_piece(Piece(density, low, high, discrete), x, assumptions)
    if cumulative and not discrete:
        density_pieces = [
            replace(p, density=simplify(p.density.diff(x), assumptions)) for p in pieces
        ]
        return assemble_family(x, None, density_pieces, assumptions, support.open_endpoints)
    family = assemble_family(x, density, pieces, assumptions)
    endpoints = zip((family.low, family.high), (low, high), support.open_endpoints, strict=True)
    first, last = (
        was_open
        if endpoint == declared
        else not discrete and make_point_mass(density, x, endpoint, assumptions).density == 0
        for endpoint, declared, was_open in endpoints
    )
    return replace(family, open_endpoints=(bool(first), bool(last)))


def sort_values(values: Sequence[sp.Expr], assumptions: Assumptions) -> list[sp.Expr]:
    def compare_values(a: sp.Expr, b: sp.Expr) -> int:
        if a.is_infinite or b.is_infinite:
            return 0 if a == b else 1 if sp.oo in (a, -b) else -1
        if (sign := assumptions.find_sign(a - b)) is None:
            raise InputError(
                f"say which of {format_source(a)} and {format_source(b)} "
                "is the smaller, with --where"
            )
        return sign

    return sorted(values, key=cmp_to_key(compare_values))


def _compute_jumps(points: list[Piece]) -> list[Piece]:
    previous = [sp.S.Zero, *(piece.density for piece in points)]
    return [replace(p, density=p.density - b) for p, b in zip(points, previous, strict=False)]


def _compute_cdf_difference(
    cdf: sp.Expr, x: sp.Symbol, low: sp.Expr, assumptions: Assumptions
) -> sp.Expr:
    """Return F(x) − F(x − 1), where F is 0 below the support regardless of its formula."""
    mass = simplify(cdf - cdf.subs(x, x - 1), assumptions)
    if low.is_infinite or simplify(cdf.subs(x, low - 1), assumptions) == 0:
        return mass
    return sp.Piecewise((cdf.subs(x, low), sp.Eq(x, low)), (mass, True))

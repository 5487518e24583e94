"""Truncated and censored families."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import Indicator
from symstat.algebra.simplify import compute_cost, simplify
from symstat.builder.measures import NoFormulaError, compute_cdf, compute_probability
from symstat.builder.pieces import assemble_family, make_point_mass, split_piece
from symstat.builder.support import ParsedSupport, parse_support
from symstat.models.family import Family, Piece
from symstat.notation.parser.conditions import evaluate_condition


def truncate_family(
    family: Family, conditions: Sequence[sp.Basic], assumptions: Assumptions
) -> Family:
    """Return the distribution of X given that `conditions` hold."""
    x, event = family.variable, evaluate_condition(sp.And(*conditions))
    kept = _restrict_pieces(family, event, assumptions)
    if not kept:
        raise NoFormulaError("is 0")
    probability = compute_probability(family, event, assumptions)
    pieces = [
        replace(piece, density=_divide_density(piece.density, probability, x, assumptions))
        for piece in kept
    ]
    window = parse_support(conditions, x, family.discrete)
    endpoints = zip((kept[0].low, kept[-1].high), (family.low, family.high), strict=True)
    first, last = (
        before if new == old else after
        for (new, old), before, after in zip(
            endpoints, family.open_endpoints, window.open_endpoints, strict=True
        )
    )
    density = _divide_density(family.density, probability, x, assumptions) * Indicator(event)
    return assemble_family(x, density, pieces, assumptions, (first, last))


def _divide_density(
    density: sp.Expr, probability: sp.Expr, x: sp.Symbol, assumptions: Assumptions
) -> sp.Expr:
    constant, kernel = density.as_independent(x, as_Add=False)
    return (
        min(constant / probability, simplify(constant / probability, assumptions), key=compute_cost)
        * kernel
    )


def _restrict_pieces(family: Family, event: sp.Basic, assumptions: Assumptions) -> list[Piece]:
    """Return the parts of the pieces of `family` on which `event` occurs."""
    x, restricted = family.variable, list[Piece]()
    # Split at the event before the breakpoints, which may lie on either side of its endpoints.
    pieces = (
        [Piece(family.density, family.low, family.high)] if family.continuous else family.pieces
    )
    for piece in pieces:
        for part in split_piece(
            replace(piece, density=Indicator(event)), x, assumptions, enumerate_points=False
        ):
            if part.density != 0:
                restricted += split_piece(
                    replace(part, density=part.density * piece.density), x, assumptions
                )
    return [
        make_point_mass(p.density, x, p.low, assumptions) if p.is_point else p for p in restricted
    ]


def censor_family(
    family: Family, observed_range: ParsedSupport, assumptions: Assumptions
) -> Family:
    """Return the distribution of X clamped to `observed_range`."""
    x = family.variable
    # Each censoring point, the event of being censored there, and its complement.
    sides = [
        (
            endpoint,
            evaluate_condition(censored_event(x, endpoint, evaluate=False)),
            evaluate_condition(observed_event(x, endpoint, evaluate=False)),
        )
        for endpoint, censored_event, observed_event in (
            (observed_range.low, sp.Le, sp.Gt),
            (observed_range.high, sp.Ge, sp.Lt),
        )
        if not endpoint.is_infinite
    ]
    exact = sp.And(*(observed_event for _, _, observed_event in sides))
    atoms = {
        endpoint: Piece(
            compute_probability(family, censored_event, assumptions),
            endpoint,
            endpoint,
            discrete=True,
        )
        for endpoint, censored_event, _ in sides
    }
    ordered = (
        atoms.get(observed_range.low),
        *_restrict_pieces(family, exact, assumptions),
        atoms.get(observed_range.high),
    )
    pieces = [piece for piece in ordered if piece is not None]
    density = family.density ** Indicator(exact) * sp.Mul(
        *(
            atoms[endpoint].density ** Indicator(censored_event)
            for endpoint, censored_event, _ in sides
        )
    )
    if len(sides) == 1 and len(family.pieces) == 1:
        density = (
            _find_hazard_form(family, observed_range.low.is_infinite, exact, assumptions) or density
        )
    first, last = (
        was_open and endpoint.is_infinite
        for was_open, endpoint in zip(
            family.open_endpoints, (observed_range.low, observed_range.high), strict=True
        )
    )
    return assemble_family(x, density, pieces, assumptions, (bool(first), bool(last)))


def _find_hazard_form(
    family: Family, on_right: bool, exact: sp.Basic, assumptions: Assumptions
) -> sp.Expr | None:
    """Return h(x)^δ S(x) if the hazard h = f/S is simpler than f. On the left, F replaces S."""
    support_assumptions = assumptions.add_conditions(*family.support)
    try:
        cdf = compute_cdf(family, assumptions)
    except NoFormulaError:
        return None
    survival = 1 - cdf + (family.density if family.discrete else 0)
    tail = simplify(survival if on_right else cdf, support_assumptions)
    hazard = simplify(family.density / tail, support_assumptions)
    return (
        hazard ** Indicator(exact) * tail
        if compute_cost(hazard) < compute_cost(family.density)
        else None
    )

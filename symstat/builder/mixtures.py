"""The marginal distribution of an observation whose parameter is itself random."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import Indicator
from symstat.algebra.limits import LimitSide, compute_limit
from symstat.algebra.refine import refine_branches
from symstat.builder.measures import NoFormulaError, compute_mean
from symstat.builder.pieces import assemble_family, split_piece
from symstat.models.family import Family, Piece
from symstat.notation.parser.conditions import evaluate_condition


def build_mixture(family: Family, mixing: Family, assumptions: Assumptions) -> Family:
    """Return the family with f(x) = E f(x | θ), where θ is the variable of `mixing`."""
    x, theta = family.variable, mixing.variable
    if not (family.discrete or family.continuous):
        raise NoFormulaError("is not derived for a distribution that has both atoms and a density")
    if len(family.pieces) > 1 and all(p.is_point and not p.low.has(theta) for p in family.pieces):
        atoms = [
            replace(p, density=compute_mean(mixing, p.density, assumptions)) for p in family.pieces
        ]
        return assemble_family(x, None, atoms, assumptions)
    low = _find_extreme_endpoint(family.low, mixing, assumptions, sp.Min)
    high = _find_extreme_endpoint(family.high, mixing, assumptions, sp.Max)
    hull = Family.create_smooth(x, family.density, low, high, family.discrete)
    parametric_bounds = [evaluate_condition(c) for c in family.support if c.has(theta)]
    joint = family.density * sp.Mul(*map(Indicator, parametric_bounds))
    squares = name_constant_squares(joint, theta)
    density = compute_mean(
        mixing, joint.xreplace(squares), assumptions.add_conditions(*hull.support)
    ).xreplace({name: square for square, name in squares.items()})
    pieces = split_piece(Piece(density, low, high, family.discrete), x, assumptions)
    return assemble_family(x, density, pieces, assumptions, family.open_endpoints)


def _find_extreme_endpoint(
    endpoint: sp.Expr, mixing: Family, assumptions: Assumptions, extreme: type
) -> sp.Expr:
    """Return the `extreme` value of `endpoint` as θ ranges over the support of `mixing`."""
    theta = mixing.variable
    if not endpoint.has(theta):
        return endpoint
    approaches: tuple[tuple[sp.Expr, LimitSide], ...] = ((mixing.low, "+"), (mixing.high, "-"))
    limits = [
        compute_limit(endpoint, theta, point, side, assumptions) for point, side in approaches
    ]
    if None in limits or not assumptions.add_conditions(*mixing.support).is_nonzero(
        endpoint.diff(theta)
    ):
        raise NoFormulaError("is derived only if each endpoint of the support is monotone")
    return refine_branches(extreme(*limits), assumptions)


def name_constant_squares(expr: sp.Expr, variable: sp.Symbol) -> dict[sp.Expr, sp.Symbol]:
    """Return a symbol for each square of a sum without `variable`: expanding it hides its sign."""
    squares = (p for p in sp.ordered(expr.atoms(sp.Pow)) if p.exp == 2 and p.base.is_Add)
    return {p: sp.Dummy(nonnegative=True) for p in squares if not p.has(variable)}

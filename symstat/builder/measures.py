"""The checked probabilities and means that building a model or a target requires."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import Indicator, Phi
from symstat.algebra.simplify import compute_cost, simplify
from symstat.calculus.summation.summation import DefiniteSum
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, Solver
from symstat.models.family import Family
from symstat.notation.parser.conditions import evaluate_condition
from symstat.notation.printers.source_printer import format_source
from symstat.probability.expectation import DefiniteIntegral, FamilyExpectation
from symstat.probability.moments import FamilyCdf


class NoFormulaError(Exception):
    """A quantity has no formula under the assumptions. The message completes a sentence about
    it.
    """


def compute_mean(family: Family, function: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    if not function.has(family.variable):
        return function
    return _solve_for_value(
        FamilyExpectation(family, function, assumptions, everywhere=True), assumptions
    )


def compute_probability(family: Family, event: sp.Basic, assumptions: Assumptions) -> sp.Expr:
    x, event = family.variable, evaluate_condition(event)
    if isinstance(event, sp.Or):
        first, others = event.args[0], sp.Or(*event.args[1:])
        both = sp.And(first, others)
        overlap = (
            0
            if _are_exclusive(first, others, assumptions)
            else compute_probability(family, both, assumptions)
        )
        either = compute_probability(family, first, assumptions) + compute_probability(
            family, others, assumptions
        )
        return simplify(either - overlap, assumptions)
    if family.continuous and isinstance(event, sp.Eq) and event.has(x):
        return sp.S.Zero
    probability = compute_mean(family, Indicator(event), assumptions)
    if probability.has(sp.hyper, sp.Sum) and event.is_Relational:
        with suppress(NoFormulaError):
            probability = min(
                probability,
                1 - compute_mean(family, Indicator(~event), assumptions),
                key=compute_cost,
            )
    return min(probability, _rewrite_with_upper_tails(probability, assumptions), key=compute_cost)


def _rewrite_with_upper_tails(probability: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Apply Φ(z) = 1 − Φ(−z) and γ(a, z) = Γ(a) − Γ(a, z), which may cancel a leading 1."""
    flipped = probability.xreplace(
        {node: 1 - Phi(-node.args[0]) for node in probability.atoms(Phi)}
    )
    flipped = flipped.replace(sp.lowergamma, lambda a, z: sp.gamma(a) - sp.uppergamma(a, z))
    return probability if flipped == probability else simplify(flipped, assumptions)


def _are_exclusive(first: sp.Basic, second: sp.Basic, assumptions: Assumptions) -> bool:
    if isinstance(first, sp.Eq) and first.lhs.is_Symbol:
        return assumptions.decide(second.subs(*first.args)) is False
    return assumptions.add_conditions(first).decide(second) is False


def compute_cdf(family: Family, assumptions: Assumptions) -> sp.Expr:
    return _solve_for_value(FamilyCdf(family, assumptions), assumptions)


def compute_total(family: Family, assumptions: Assumptions) -> sp.Expr:
    """Return the total of a formula that need not be a density, in closed form."""
    total = sp.S.Zero
    for piece in family.pieces:
        goal = DefiniteSum if piece.discrete else DefiniteIntegral
        piece_goal = goal(piece.density, family.variable, piece.low, piece.high, assumptions)
        at_point = piece.density.subs(family.variable, piece.low) if piece.is_point else None
        total += _solve_for_value(piece_goal, assumptions) if at_point is None else at_point
    if total.has(sp.Integral, sp.Sum):
        raise NoFormulaError("has no closed form")
    return total


def _solve_for_value(goal: Goal[Any], assumptions: Assumptions) -> sp.Expr:
    step = Solver().solve_or_decline(goal)
    if isinstance(step, DeclinedError):
        raise NoFormulaError("could not be derived")
    if isinstance(step.value, Nonexistent):
        raise NoFormulaError("does not exist: its integral or sum diverges")
    if conditions := assumptions.remove_implied_conditions(step.conditions):
        stated = ", ".join(map(format_source, conditions))
        raise NoFormulaError(f"has a formula only under a condition: add --where '{stated}'")
    return step.value

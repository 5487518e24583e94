"""The change from the parameters of a model to the coordinates of its parts."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symstat.algebra.equations import solve_simplest_first
from symstat.algebra.signs import list_symbol_inequalities
from symstat.algebra.simplify import simplify_logarithms
from symstat.engine.solver import DeclinedError
from symstat.models.model import StatisticalModel
from symstat.theory.umvue.part import CoordinateContext, StatisticPart


def build_coordinate_context(
    parts: Sequence[StatisticPart], model: StatisticalModel
) -> CoordinateContext:
    coordinates = tuple(pair for part in parts for pair in part.coordinates)
    unknowns = [p for p in model.parameters if any(value.has(p) for _, value in coordinates)]
    limits = [
        sp.Lt(c, 1)
        for c, value in coordinates
        if c.is_positive and model.assumptions.make_strict().is_positive(1 - value)
    ]
    equations, interior = [value - c for c, value in coordinates], model.assumptions.make_strict()
    is_square = len(unknowns) == len(equations)
    solutions = (
        solve_simplest_first(equations, unknowns, interior.add_conditions(*limits))
        if is_square
        else None
    )
    if not solutions or len(solutions) > 1:
        raise DeclinedError(
            "the parameters could not be written in terms of {}",
            [value for _, value in coordinates],
        )
    (inverse,) = solutions
    implied = [
        (sp.Gt if b.strict and not p.is_integer else sp.Ge)(b.difference, 0, evaluate=False)
        for p in unknowns
        for b in list_symbol_inequalities(p)
    ]
    base_assumptions = model.assumptions.drop_conditions_on(*unknowns).add_conditions(*limits)
    transformed_conditions = (
        c.func(*(simplify_logarithms(side.xreplace(inverse), base_assumptions) for side in c.args))
        if c.is_Relational
        else c.xreplace(inverse)
        for c in (*model.assumptions.conditions, *implied)
        if c.has(*unknowns)
    )
    assumptions = base_assumptions.add_conditions(
        *base_assumptions.remove_implied_conditions(transformed_conditions)
    )
    return CoordinateContext(
        model, assumptions, tuple((p, inverse[p]) for p in unknowns), coordinates
    )

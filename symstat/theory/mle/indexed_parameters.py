"""Maximizing over the parameters that have one value for each unit."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symstat.algebra.display_nodes import Hat
from symstat.algebra.simplify import simplify
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Line, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.theory.likelihood import compute_log_density, list_support_conditions, sum_and_collect
from symstat.theory.mle.parameter_sums import factor_out_constants
from symstat.theory.mle.problem import MleProblem
from symstat.theory.mle.profile import compute_profile


def eliminate_indexed_parameters(
    problem: MleProblem, model: StatisticalModel
) -> tuple[MleProblem, dict[sp.Symbol, sp.Expr], tuple[Line, ...]]:
    """Return the profile problem in the other parameters, the maximizers, and the argument.

    An indexed parameter occurs in the term of its own unit only, so each term is maximized alone.
    """
    indexed = model.indexed_parameters
    if list_support_conditions(model):
        raise DeclinedError(
            "the support depends on a parameter, and {} has a value for each unit", indexed
        )
    log_densities = {
        factors[0]: sp.Add(*(compute_log_density(factor, model) for factor in factors))
        for factors in map(model.get_factors, model.index_sets)
    }
    unit_objective = sp.Add(*(term for term in log_densities.values() if term.has(*indexed)))
    unit = replace(problem, objective=unit_objective, unknowns=indexed, samples=(), counts=())
    profile = compute_profile(replace(unit, parameters=indexed))
    if (
        profile.remaining.unknowns
        or profile.conditions
        or any(maximum.span for _, maximum in profile.maxima)
    ):
        raise DeclinedError("no unique maximum over {} was found for one unit", indexed)
    values = profile.compute_values()
    profiled = {
        f: simplify(term.xreplace(values), problem.closure_assumptions)
        for f, term in log_densities.items()
    }
    objective = sp.Add(*(sum_and_collect(term, factor, model) for factor, term in profiled.items()))
    remaining = replace(
        problem,
        objective=factor_out_constants(objective),
        unknowns=tuple(theta for theta in problem.unknowns if theta not in indexed),
        region=problem.region.drop_conditions_on(*indexed),
    )
    lines = [
        make_sentence(
            "Each unit has its own {}, so maximize the term of that unit alone.", indexed
        ),
        *profile.build_lines(),
    ]
    if remaining.unknowns:
        estimates = [make_equation(Hat(theta), value) for theta, value in values.items()]
        lines += [
            make_sentence("With {} for each unit,", estimates),
            make_equation(remaining.name, objective),
        ]
    return remaining, values, tuple(lines)

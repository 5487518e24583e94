"""The likelihood ratio, written as a function of a test statistic."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Factors, Hat, Terms, make_label
from symstat.algebra.equations import find_roots
from symstat.algebra.sample import SampleSum, Summary
from symstat.algebra.simplify import compute_cost, simplify, simplify_sample_sums
from symstat.algebra.sums import split_sums
from symstat.builder.hypotheses import TestingProblem
from symstat.engine.solver import Solver
from symstat.engine.step import Line, make_equation, make_relation, make_sentence
from symstat.theory.hypothesis_tests.monotone import create_statistic_symbol
from symstat.theory.hypothesis_tests.null_fit import NullFit, ParameterFit
from symstat.theory.likelihood import LogLikelihood
from symstat.verification.numeric_equality import is_verified_identity


def express_ratio_in_statistic(
    ratio: sp.Expr, statistic: sp.Expr, symbol: sp.Symbol, is_signed: bool, assumptions: Assumptions
) -> sp.Expr | None:
    """Solve for one sum in terms of `statistic`; return `ratio` in `symbol` if the other sums
    cancel.
    """
    ratio, level = split_sums(ratio), sp.Dummy(positive=True)
    equation = split_sums(statistic**2 if is_signed else statistic)
    for total in sorted(sp.ordered(equation.atoms(SampleSum)), key=compute_cost, reverse=True)[:3]:
        unknown = sp.Dummy(real=True)
        solutions = find_roots(equation.xreplace({total: unknown}) - level, unknown, assumptions)
        if solutions and len(solutions) == 1:
            function = simplify(ratio.xreplace({total: solutions[0]}), assumptions)
            if not function.has(Summary):
                return function.xreplace({level: symbol**2 if is_signed else symbol})
    return None


def explain_statistic_by_ratio(
    problem: TestingProblem,
    fit: ParameterFit,
    statistic: sp.Expr,
    conditions: tuple[sp.Basic, ...],
    solver: Solver,
) -> list[Line]:
    """Return −2 log Λ as a convex function of the positive `statistic`, or [] if it is not one.

    `fit` has the unrestricted estimates.
    """
    model = problem.model
    loglikelihood = solver.try_solve(LogLikelihood(model))
    null = solver.try_solve(NullFit(problem))
    if loglikelihood is None or null is None or null.value.unknowns:
        return []
    maxima = [simplify_sample_sums(f(loglikelihood.value), model.domain) for f in (fit, null.value)]
    ratio = simplify_sample_sums(2 * (maxima[0] - maxima[1]), model.domain)
    symbol = create_statistic_symbol(model, positive=True)
    assumptions = model.assumptions.add_conditions(*conditions)
    function = express_ratio_in_statistic(ratio, statistic, symbol, False, assumptions)
    if function is None or not assumptions.is_positive(function.diff(symbol, 2)):
        return []
    minima = find_roots(function.diff(symbol), symbol, assumptions)
    if not minima or not is_verified_identity(
        ratio, function.subs(symbol, statistic), model, conditions
    ):
        return []
    estimates = [make_equation(Hat(theta), fit.values[theta]) for theta in model.parameters]
    restricted = [null.value.values[theta] for theta in model.parameters]
    unrestricted_label, null_label = (
        make_label("loglikelihood", *point) for point in (map(Hat, model.parameters), restricted)
    )
    name = model.create_unique_symbol("Lambda", "R")
    return [
        make_sentence(
            "The maximum of {} is at {}, and given {} it is at {}. So the likelihood ratio {} has",
            *(loglikelihood, estimates, make_equation(*problem.constraints[0].args)),
            *(sp.Tuple(*restricted), name),
        ),
        make_equation(
            -2 * sp.log(name, evaluate=False),
            Factors(2, Terms(unrestricted_label, -null_label)),
            function,
        ),
        make_sentence(
            "which increases with the distance from {} on each side.",
            make_relation(symbol, "=", minima[0]),
        ),
    ]

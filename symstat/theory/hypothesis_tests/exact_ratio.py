"""The generalized likelihood ratio as a function of a statistic with a known exact null
distribution.
"""

from __future__ import annotations

import sympy as sp

from symstat.algebra.display_nodes import Factors, Terms
from symstat.algebra.functions import Quantile
from symstat.algebra.sample import SampleMean, SampleSum, SampleVariance, Summary
from symstat.builder.hypotheses import TestingProblem, restrict_model
from symstat.distributions.standard.real_line import NormalDistribution, StudentTDistribution
from symstat.distributions.standard.registry import find_distribution
from symstat.engine.solver import Solver
from symstat.engine.step import (
    Chain,
    Line,
    make_equation,
    make_relation,
    make_sentence,
)
from symstat.models.model import StatisticalModel
from symstat.probability.exponential_form import compute_joint_form
from symstat.theory.hypothesis_tests.general_distribution import find_general_distribution
from symstat.theory.hypothesis_tests.monotone import create_statistic_symbol
from symstat.theory.hypothesis_tests.nuisance import convert_moments_to_sums
from symstat.theory.hypothesis_tests.ratio_display import express_ratio_in_statistic
from symstat.theory.hypothesis_tests.reduced import RejectionShapeGoal
from symstat.theory.hypothesis_tests.setting import format_region, make_tail_event
from symstat.theory.hypothesis_tests.statements import NULL_LABEL, ShortForms, substitute_statistic
from symstat.theory.hypothesis_tests.tails import substitute_distribution
from symstat.verification.numeric_equality import is_verified_identity


def explain_exact_statistic(
    problem: TestingProblem, name: sp.Expr, ratio: sp.Expr, solver: Solver
) -> tuple[list[Line], ShortForms]:
    """Return lines that reduce −2 log Λ to a t, χ² or F statistic, and the short form of the exact
    rejection region if they derive one. Both are empty if no reduction is found.
    """
    model = problem.model
    if len(model.parameters) == 1 or compute_joint_form(model).has_mixed_terms:
        return [], {}
    reduced = solver.try_solve(RejectionShapeGoal(problem))
    distribution = (
        find_general_distribution(model, reduced.value.statistic, solver) if reduced else None
    )
    if not reduced or not distribution or not reduced.short_forms:
        return [], {}
    statistic, values = reduced.value.statistic, reduced.value.null
    assumptions = restrict_model(model, values).assumptions.add_conditions(*distribution.conditions)
    null = substitute_distribution(distribution.value, values, assumptions).name
    if null is None:
        return [], {}
    is_signed = isinstance(find_distribution(null), StudentTDistribution | NormalDistribution)
    symbol = create_statistic_symbol(model, **({} if is_signed else {"positive": True}))
    function = express_ratio_in_statistic(
        ratio,
        statistic,
        symbol,
        is_signed,
        model.assumptions.add_conditions(*distribution.conditions),
    )
    if function is None or not is_verified_identity(
        ratio, function.subs(symbol, statistic), model, distribution.conditions
    ):
        return [], {}
    named = [line for line in reduced.lines if isinstance(line, Chain) and line.defines]
    lines: list[Line] = [make_sentence("To find its exact distribution, let"), *named]
    coefficient, logarithm = function.as_independent(symbol, as_Add=False)
    excess = sp.factor(logarithm.args[0] - 1) if isinstance(logarithm, sp.log) else sp.S.Zero
    factor, power = excess.as_independent(symbol, as_Add=False)
    null_statement = make_relation(symbol, "~", null)
    is_increasing = power == (symbol**2 if is_signed else symbol) and all(
        assumptions.is_positive(constant) for constant in (coefficient, factor)
    )
    if is_increasing:
        function = Factors(coefficient, sp.log(Terms(1, excess)))
        lines += _explain_sum_of_squares(
            ratio, excess.subs(symbol, statistic), model, distribution.conditions
        )
    else:
        is_increasing = function == (symbol**2 if is_signed else symbol)
    lines += [make_sentence("Then"), make_equation(name, function, key=True)]
    if not is_increasing:
        text = "Under {}, {} exactly, which determines the exact critical values."
        return [*lines, make_sentence(text, NULL_LABEL, null_statement)], {}
    compared, tail = (sp.Abs(symbol), problem.size / 2) if is_signed else (symbol, problem.size)
    region = make_tail_event(compared, 1, Quantile(null, 1 - tail))
    return [
        *lines,
        make_sentence(
            "This is increasing in {}, and {} under {}. So the likelihood ratio test of exact "
            "size {} rejects {} when",
            *(compared, null_statement, NULL_LABEL, problem.size, NULL_LABEL),
        ),
        format_region(region),
    ], {substitute_statistic(region, {symbol: statistic}): region}


def _explain_sum_of_squares(
    ratio: sp.Expr, excess: sp.Expr, model: StatisticalModel, conditions: tuple[sp.Basic, ...]
) -> list[Line]:
    """Return the identity A = B + B·`excess` for a `ratio` in log(A/B); empty unless verified."""
    if len(logarithms := ratio.atoms(sp.log)) != 1:
        return []
    restricted, residual = sp.fraction(convert_moments_to_sums(logarithms.pop().args[0]))

    def expand_variance(term: sp.Expr, observations: sp.Basic) -> sp.Expr:
        squares = SampleSum((term - SampleMean(term, observations)) ** 2, observations)
        return squares / (observations.size - 1)

    between = residual * excess.replace(SampleVariance, expand_variance)
    is_cancelled = residual.has(Summary) and not sp.denom(between).has(residual)
    if not (
        is_cancelled and is_verified_identity(restricted, residual + between, model, conditions)
    ):
        return []
    return [
        make_sentence("The restricted sum of squares decomposes as"),
        make_equation(restricted, Terms(residual, between), key=True),
    ]

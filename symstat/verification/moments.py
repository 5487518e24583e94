"""Check variances, distribution functions and moment estimators against the density."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Variance
from symstat.algebra.functions import Indicator
from symstat.algebra.sample import SampleMean
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_equation, make_sentence
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.expectation import estimate_expectation
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.values import Point
from symstat.verification.expectation import check_expectation
from symstat.verification.trial_evaluation import (
    Trial,
    confirm_trials,
    describe_point,
    describe_point_count,
    evaluate_claimed_value,
)


def check_variance(
    family: Family,
    g: sp.Expr,
    variance: sp.Expr,
    assumptions: Assumptions,
    conditions: Iterable[sp.Basic],
) -> Check:
    """Check that the mean square deviation of g(X) from its numerical mean equals `variance`."""
    center = sp.Dummy("centre", real=True)
    constants = sp.ordered(family.free_symbols | g.free_symbols - {family.variable})

    def generate_trials() -> Iterator[Trial]:
        for values in choose_test_points(
            assumptions, conditions, relevant_formulas=[variance, *constants]
        ):
            mean = estimate_expectation(family, g, values)
            spread = estimate_expectation(family, (g - center) ** 2, values | {center: mean.value})
            spread = replace(spread, error=spread.error + mean.error**2)
            yield values, spread, evaluate_claimed_value(variance, values, spread)

    return confirm_trials(generate_trials(), make_equation(Variance(g), variance))


def check_cdf(
    family: Family, cdf: sp.Expr, assumptions: Assumptions, conditions: Iterable[sp.Basic]
) -> Check:
    x = family.variable
    y = sp.Dummy("y", **x.assumptions0)
    inside = assumptions.add_conditions(*family.support)
    claim = make_sentence("the distribution function")
    return check_expectation(family.subs({x: y}), Indicator(y <= x), cdf, inside, conditions, claim)


def check_moment_estimates(
    model: StatisticalModel, equations: Sequence[sp.Expr], conditions: Iterable[sp.Basic]
) -> Check:
    """Check that `equations` vanish when each sample mean is replaced by the model's mean."""
    test_points = choose_test_points(
        model.assumptions.make_strict(),
        conditions,
        relevant_formulas=[*model.parameters, *model.known],
    )
    count = 0
    for values in test_points:
        population = dict(values)
        formulas = [
            _substitute_population_means(residual, model, population) for residual in equations
        ]
        means = [symbol for symbol in population if symbol not in values]
        perturbed_points = [population | {m: population[m] * (1 + 1e-6) + 1e-9} for m in means]
        decided = True
        for formula in formulas:
            residual = float(evaluate(formula, population))
            tolerance = 1e-8 + sum(
                abs(float(evaluate(formula, perturbed)) - residual)
                for perturbed in perturbed_points
            )
            if abs(residual) > tolerance:
                raise RefutedError(
                    "the model's own moments do not recover the parameters {}",
                    describe_point(values),
                )
            decided &= bool(np.isfinite([residual, tolerance]).all())
        count += decided
    if not count or 2 * count < len(test_points):
        raise DeclinedError("the estimators could not be confirmed numerically")
    description = (
        "the model's own moments, found numerically, give back the "
        f"parameters{describe_point_count(count)}"
    )
    return Check("numeric", make_sentence(description))


def _substitute_population_means(expr: sp.Expr, model: StatisticalModel, values: Point) -> sp.Expr:
    """Return `expr` with a symbol for each sample mean, and add its expectation to `values`."""
    factors = {factor.observations: factor for factor in model.factors}

    def create_mean_symbol(term: sp.Expr, observations: sp.Basic) -> sp.Symbol:
        if isinstance(factor := factors[observations], UnivariateSample):
            estimate = estimate_expectation(factor.family, term, values)
        else:
            from symstat.verification.expected_value import estimate_unit_mean

            estimate = estimate_unit_mean(model, term, (), values)
        symbol = sp.Dummy("mean", real=True)
        is_precise = estimate.error <= 1e-7 * estimate.scale
        values[symbol] = estimate.value if is_precise else np.nan
        return symbol

    return expr.replace(SampleMean, create_mean_symbol)

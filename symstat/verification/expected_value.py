"""Expectations and conditional densities of dependent variables, against quadrature."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from symstat.algebra.display_nodes import Expectation
from symstat.algebra.functions import Indicator
from symstat.algebra.sample import SampleSum
from symstat.algebra.sums import rewrite_as_sums
from symstat.engine.step import Check, make_sentence
from symstat.models.factor import Factor
from symstat.models.family import Family
from symstat.models.index_set import IndexSet
from symstat.models.model import StatisticalModel
from symstat.numeric.ancestral_quadrature import estimate_unit_sums
from symstat.numeric.density import compute_log_density
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.expectation import estimate_expectation
from symstat.numeric.sampling import draw_datasets
from symstat.numeric.values import NumericEstimate, Point
from symstat.verification.trial_evaluation import Trial, confirm_trials, evaluate_claimed_value


def check_expected_value(
    model: StatisticalModel,
    expression: sp.Expr,
    given: Sequence[sp.Symbol],
    mean: sp.Expr,
    conditions: Sequence[sp.Basic],
) -> Check:
    """Check that `mean` is E[`expression` | `given`], as `ExpectedValue` defines it."""

    def generate_trials() -> Iterator[Trial]:
        for values, data in draw_datasets(
            model, conditions, count=3, n=3, relevant_formulas=[mean]
        ):
            # The last unit has lags that differ from the start.
            values = values | {symbol: float(column[-1]) for symbol, column in data.items()}
            if rewrite_as_sums(expression).has(SampleSum):
                estimate = _estimate_linear_form(model, rewrite_as_sums(expression), values, data)
            else:
                estimate = estimate_unit_mean(model, expression, given, values)
            yield values, estimate, evaluate_claimed_value(mean, values, estimate, data)

    return confirm_trials(
        generate_trials(), make_sentence("the value of {}", Expectation(expression))
    )


def _assign_to_last(factors: Sequence[Factor], term: sp.Expr) -> dict[Factor, list[sp.Expr]]:
    """Return `term` as the integrand of the last factor whose variable it contains."""
    last = next((factor for factor in reversed(factors) if term.has(factor.variable)), factors[0])
    return {factor: [term if factor == last else sp.S.Zero] for factor in factors}


def estimate_unit_mean(
    model: StatisticalModel, expression: sp.Expr, given: Sequence[sp.Symbol], values: Point
) -> NumericEstimate:
    random = [factor for factor in model.factors if factor.variable not in given]
    if not random:
        value = float(evaluate(expression, values))
        return NumericEstimate(value, 0, abs(value), "enumeration")
    variables = (v for units in model.index_sets for v in units.variables if v.role == "observed")
    unit = IndexSet(sp.S.One, tuple(variables))
    factors = [Factor(factor.family, unit) for factor in random]
    return estimate_unit_sums(_assign_to_last(factors, expression), values, {}, 1)[0]


def _estimate_linear_form(
    model: StatisticalModel, form: sp.Expr, values: Point, data: Point
) -> NumericEstimate:
    symbols = {total: sp.Dummy() for total in sp.ordered(form.atoms(SampleSum))}
    masked = form.xreplace(symbols)
    constant = float(evaluate(masked, values | dict.fromkeys(symbols.values(), 0.0)))
    result = NumericEstimate(constant, 0, abs(constant), "quadrature")
    for total, symbol in symbols.items():
        factors = [f for f in model.factors if f.observations == total.observations]
        fixed = {s: data[s] for s in factors[0].index_set.get_symbols("covariate", "parameter")}
        size = len(data[factors[0].variable])
        (part,) = estimate_unit_sums(_assign_to_last(factors, total.term), values, fixed, size)
        weight = float(evaluate(masked.diff(symbol), values))
        result = replace(
            result,
            value=result.value + weight * part.value,
            error=result.error + abs(weight) * part.error,
            scale=result.scale + abs(weight) * part.scale,
        )
    return result


def check_conditional_density(
    model: StatisticalModel, family: Family, conditions: Sequence[sp.Basic]
) -> Check:
    """Check that `family` is the joint density divided by its integral over the variable."""
    x = family.variable
    prior_family, *children = (
        f.family for f in model.factors if x in (f.variable, *f.random_parents)
    )
    supports = (Indicator(condition) for child in children for condition in child.support)
    likelihood = sp.Mul(*supports, *(child.density for child in children))

    def generate_trials() -> Iterator[Trial]:
        for values, data in draw_datasets(
            model, conditions, count=3, n=1, relevant_formulas=[family.density]
        ):
            values = values | {symbol: float(column[0]) for symbol, column in data.items()}
            others = {symbol: value for symbol, value in values.items() if symbol != x}
            marginal = estimate_expectation(prior_family, likelihood, others)
            joint = float(evaluate(prior_family.density * likelihood, values))
            density = float(np.exp(compute_log_density(family, others, values[x])))
            yield values, marginal, joint / density if density else np.inf

    return confirm_trials(generate_trials(), make_sentence("the conditional density"))

"""Invariants of one observation's moments, distribution function and divergence."""

from __future__ import annotations

import math

import numpy as np
import sympy as sp

from symstat.algebra.functions import Indicator
from symstat.engine.solver import RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.numeric.evaluation.evaluate import evaluate, evaluate_precisely
from symstat.numeric.expectation import estimate_expectation
from symstat.numeric.sampling import draw_datasets
from symstat.numeric.test_points.points import choose_test_points
from symstat.results import kinds
from symstat.verification.expectation import check_expectation
from symstat.verification.invariants.derived_results import DerivedResults, InapplicableError
from symstat.verification.invariants.inequalities import check_inequalities
from symstat.verification.trial_evaluation import (
    build_numeric_check,
    confirm_trials,
    describe_point,
    evaluate_claimed_value,
    format_number,
)


def check_mean_and_variance(derived: DerivedResults) -> Check:
    family, mean = derived.family, derived[kinds.MEAN]
    powers, moments = (
        [family.variable, (family.variable - mean) ** 2],
        [mean, derived[kinds.VARIANCE]],
    )
    claim = make_sentence("the variance is the second moment about the mean")
    return check_expectation(family, powers, moments, derived.model, derived.conditions, claim)


def check_mgf_generates_mean(derived: DerivedResults) -> Check:
    model, mgf, mean = derived.model, derived[kinds.MGF], derived[kinds.MEAN]
    claim = make_sentence("the moment generating function starts at 1, with the mean as its slope")
    t = next(sp.ordered(mgf.free_symbols - set(model.symbols.values())), sp.Dummy())
    t_conditions = [c for c in derived.conditions if t in c.free_symbols]
    # The derivative is taken just beside 0, where a formula such as (eᵗ − 1)/t is defined.
    step, count = 1e-12, 0
    for values in choose_test_points(
        model, [c for c in derived.conditions if c not in t_conditions], relevant_formulas=[mean]
    ):
        if not np.all(evaluate(t_conditions, {**values, t: np.array([-step, step])})):
            raise InapplicableError(
                "the moment generating function is finite on one side of 0 only"
            )
        derivative = float(evaluate_precisely((mgf - 1) / t, {**values, t: step}, digits=90))
        expected = float(evaluate(mean, values))
        if abs(derivative - expected) > 1e-6 * (1 + abs(expected)):
            raise RefutedError(
                "{} fails {}: the slope is {}",
                claim,
                describe_point(values),
                format_number(derivative),
            )
        count += math.isfinite(derivative)
    return build_numeric_check(count, claim)


def check_cdf_integrates_density(derived: DerivedResults) -> Check:
    family, cdf = derived.family, derived[kinds.CDF]
    x, endpoint = family.variable, sp.Dummy(real=True)
    trials = []
    for values, _ in draw_datasets(derived.model, derived.conditions, relevant_formulas=[x, cdf]):
        estimate = estimate_expectation(
            family, Indicator(x <= endpoint), {**values, endpoint: values[x]}
        )
        trials.append((values, estimate, evaluate_claimed_value(cdf, values, estimate)))
    return confirm_trials(
        trials, make_sentence("the distribution function accumulates the density")
    )


def check_divergence_nonnegative(derived: DerivedResults) -> Check:
    claim = make_sentence("the Kullback–Leibler divergence is nonnegative")
    divergence, model = derived[kinds.KL], derived.model
    second_symbols = {s.name: s for s in divergence.free_symbols - set(model.symbols.values())}
    other = {
        p: second_symbols[name]
        for p in model.parameters
        if (name := f"{p.name}_1") in second_symbols
    }
    derived.conditions += [c.xreplace(other) for c in model.assumptions.conditions]
    return check_inequalities(derived, [(divergence, sp.S.Zero)], claim)

"""The two cutoffs of an unbiased test, when the null distribution is not symmetric."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import sympy as sp

from symstat.algebra.functions import Cdf, Phi
from symstat.algebra.simplify import simplify
from symstat.engine.solver import DeclinedError
from symstat.numeric.unbiased_cutoffs import find_balanced_cutoffs
from symstat.theory.hypothesis_tests.records import HypothesisTest
from symstat.theory.hypothesis_tests.setting import (
    CutoffContext,
    create_base_test,
)
from symstat.theory.hypothesis_tests.tails import (
    MassTable,
    simplify_probability,
)


def _differentiate_cdf_at_null(context: CutoffContext, c: sp.Symbol) -> sp.Expr:
    """Return a multiple of the derivative of P(T ≤ `c`) across the boundary of the null
    hypothesis.
    """
    distribution, null, values = context.distribution, context.null, context.reduction.null
    theta, t = next(iter(values)), null.variable
    if (
        distribution is not None
        and distribution.cdf_formula is not None
        and len(inner := distribution.cdf_formula.atoms(Cdf, Phi)) == 1
    ):
        *form, pivot = inner.pop().args
        if not any(part.has(theta) for part in form):
            derivative = simplify(
                (pivot.diff(theta) / pivot.diff(t)).subs(values), context.assumptions
            )
            cdf_derivative = sp.powsimp(
                simplify(
                    derivative * null.family.density,
                    context.assumptions.add_conditions(*null.family.support),
                )
            )
            return cdf_derivative.as_independent(t, as_Add=False)[1].subs(t, c)
    if distribution is None:
        raise DeclinedError(
            "the distribution of {} away from the null hypothesis was not found", context.statistic
        )
    if distribution.cdf_formula is not None and not distribution.cdf_formula.has(Cdf):
        return simplify(
            distribution.cdf_formula.diff(theta).subs(values), context.assumptions
        ).subs(t, c)
    return sp.Integral(
        distribution.density.diff(theta).subs(values), (t, distribution.family.low, c)
    )


def build_unbiased_test(context: CutoffContext) -> HypothesisTest:
    """Return the test whose two cutoffs give the size and zero power derivative at the null
    value.
    """
    null, size = context.null, context.problem.size
    low, high = context.create_symbols(
        "c", 2, **({"positive": True} if null.variable.is_positive else {})
    )
    acceptance_probability = simplify_probability(
        null.compute_cdf(high) - null.compute_cdf(low), context.assumptions
    )
    left, right = (
        _differentiate_cdf_at_null(context, low),
        _differentiate_cdf_at_null(context, high),
    )
    lower_tail = sp.Dummy("a", positive=True)
    quantiles = (null.compute_quantile(lower_tail), null.compute_quantile(1 - size + lower_tail))
    cutoff_formulas = {} if None in quantiles else dict(zip((low, high), quantiles, strict=True))
    return replace(
        create_base_test(context),
        cutoffs=(low, high),
        unknowns=(low, high),
        equations=(acceptance_probability - 1 + size, left - right),
        cutoff_formulas=cutoff_formulas,
    )


def build_unbiased_lattice_test(context: CutoffContext) -> HypothesisTest:
    """Return the unbiased randomized test; both conditions are linear in the rejection
    probabilities.
    """
    null, size, statistic = context.null, context.problem.size, context.statistic
    table = MassTable.from_distribution(null) if size.is_number else None
    if table is None:
        raise DeclinedError(
            "two-sided critical values need numbers for the sample size and the hypothesis"
        )
    low, high = map(sp.Integer, find_balanced_cutoffs(table.values, table.masses, float(size)))
    if low == high:
        raise DeclinedError("one value of {} has nearly all the probability", statistic)
    interior_masses = [(k, table.compute_mass(k)) for k in range(low + 1, high)]
    mean = _compute_table_mean(table)
    cutoff_masses = [table.compute_mass(int(endpoint)) for endpoint in (low, high)]
    # The probabilities of accepting at the two cutoffs have this sum and this moment.
    total = 1 - size - sp.Add(*(p for _, p in interior_masses))
    moment = (1 - size) * mean - sp.Add(*(k * p for k, p in interior_masses))
    upper = (moment - low * total) / (high - low)
    rejection_probabilities = tuple(
        _round_long_fraction(1 - accepted_mass / endpoint)
        for accepted_mass, endpoint in zip((total - upper, upper), cutoff_masses, strict=True)
    )
    return replace(
        create_base_test(context),
        cutoffs=(low, high),
        rejection_probabilities=rejection_probabilities,
    )


def _compute_table_mean(table: MassTable) -> sp.Expr:
    number = float(np.dot(table.values, table.masses))
    guess = sp.Rational(repr(number)).limit_denominator(10**5)
    return guess if abs(float(guess) - number) < 1e-11 * (1 + number) else sp.Float(number, 15)


def _round_long_fraction(number: sp.Expr) -> sp.Expr:
    """Return `number` unchanged if it is a short fraction, and otherwise to 12 digits."""
    return number if number.is_Rational and number.q < 10**12 else sp.Float(number.evalf(30), 12)

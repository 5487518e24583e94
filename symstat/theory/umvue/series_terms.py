"""Targets that are not monomials in a power-series family, but whose series are known."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.display_nodes import Probability
from symstat.algebra.functions import Cdf, Law
from symstat.algebra.simplify import simplify
from symstat.algebra.stirling import Stirling2
from symstat.calculus.integration.monomials import Monomial, convert_monomial
from symstat.engine.step import make_equation, make_relation, make_sentence
from symstat.theory.umvue.part import CoordinateContext, DerivedFormula
from symstat.theory.umvue.series_statistic import SeriesStatistic


def estimate_poisson_cdf(
    part: SeriesStatistic, term: Monomial, context: CoordinateContext
) -> DerivedFormula | None:
    """Estimate Γ(k + 1, jμ), which is k! times P(Y ≤ k) for a Poisson count Y of mean jμ."""
    (tail, power), *others = term
    if others or power != 1 or not isinstance(tail, sp.uppergamma | sp.lowergamma):
        return None
    t, k, fraction = (
        part.symbol,
        tail.args[0] - 1,
        simplify(tail.args[1] / part.coordinate, context.assumptions),
    )
    if not k.is_integer or fraction.has(part.coordinate):
        return None
    cdf = Cdf(Law("binomial", t, fraction), k)
    count = (
        part.build_partial_sum(1, sp.S.One)
        if part.count and fraction * part.count == 1
        else context.model.create_unique_symbol("Y", "W")
    )
    event = sp.Le(count, k, evaluate=False)
    lines = (
        make_sentence(
            "The target is a function of {}, where {} is a part of {}. Given {}, that part is "
            "binomial, so conditioning (Rao–Blackwell) gives",
            Probability(event),
            make_relation(count, "~", Law("poisson", context.format_in_parameters(tail.args[1]))),
            t,
            t,
        ),
        make_equation(Probability(event, t), cdf),
    )
    value = sp.gamma(k + 1) * (cdf if isinstance(tail, sp.uppergamma) else 1 - cdf)
    return DerivedFormula(value, lines, (sp.Gt(fraction, 0), sp.Le(fraction, 1), sp.Ge(k, 0)))


def estimate_sinusoid(
    part: SeriesStatistic, term: Monomial, context: CoordinateContext
) -> DerivedFormula | None:
    """Estimate a sine or cosine: for a Poisson count the mean of zᵀ is e^(μ(z − 1)), also at z = 1
    + ib.
    """
    (base, power), *others = term
    c, t = part.coordinate, part.symbol
    if others or power != 1 or not isinstance(base, sp.sin | sp.cos):
        return None
    start, coefficient = base.args[0].subs(c, 0), base.args[0].diff(c)
    value = (1 + coefficient**2) ** (t / 2) * base.func(start + t * sp.atan(coefficient))
    lines = part.explain_coefficient_match(convert_monomial(term), value, context)
    return None if coefficient.has(c) else DerivedFormula(value, lines)


def estimate_exponential(
    part: SeriesStatistic, term: Monomial, context: CoordinateContext
) -> DerivedFormula | None:
    """Estimate e^(bλ), expanding its product with the total (e^λ − 1)ᴺ by the binomial theorem."""
    (base, b), *others = term
    if others or base != sp.exp(part.coordinate):
        return None
    t, size, j = (
        part.symbol,
        part.size,
        context.model.create_unique_symbol("j", "i", integer=True, nonnegative=True),
    )
    summand = (-1) ** (size - j) * sp.binomial(size, j) * (j + b) ** t
    if size.is_Integer and size <= 6:
        total = sp.Add(*(summand.subs(j, i) for i in range(size + 1) if i + b != 0))
    else:
        total = sp.Sum(summand, (j, 0, size))
    value = total if size == 1 else total / (sp.factorial(size) * Stirling2(t, size))
    return DerivedFormula(
        value, part.explain_coefficient_match(convert_monomial(term), value, context)
    )


def estimate_by_convolution(
    part: SeriesStatistic, term: Monomial, context: CoordinateContext
) -> DerivedFormula | None:
    """Estimate a monomial times (1 + bw)ᵐ by multiplying their power series."""
    c, assumptions, t = part.coordinate, context.assumptions, part.symbol
    extra = [(b, m) for b, m in term if b.is_Add and b != 1 - c and not b.diff(c).has(c)]
    if len(extra) != 1:
        return None
    (base, power), i = (
        extra[0],
        context.model.create_unique_symbol("i", "j", integer=True, nonnegative=True),
    )
    start, coefficient = base.subs(c, 0), base.diff(c) / base.subs(c, 0)
    exponents = part.match_series_exponents(
        convert_monomial(tuple(pair for pair in term if pair != extra[0])), assumptions
    )
    if exponents is None or not (
        assumptions.is_nonnegative(1 - coefficient) and assumptions.is_nonnegative(1 + coefficient)
    ):
        return None
    constant, k, j = exponents
    weight = coefficient**i * sp.binomial(power, i) if power != -1 else (-coefficient) ** i
    summand = weight * part.series.coefficient(part.size - j, t - k - i)
    total = sp.Sum(summand, (i, 0, t - k)) / part.series.coefficient(part.size, t)
    value = (
        constant * start**power * (total if k == 0 else sp.Piecewise((total, t >= k), (0, True)))
    )
    return DerivedFormula(
        value,
        part.explain_coefficient_match(convert_monomial(term), value, context),
        (sp.Gt(part.size, j),),
    )

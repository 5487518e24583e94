"""Series with a digamma or Bessel function in their terms."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symstat.algebra.coefficients import list_polynomial_coefficients
from symstat.algebra.normal_form import rewrite_as_gammas
from symstat.algebra.simplify import simplify
from symstat.calculus.summation.hypergeometric import create_unused_symbol, sum_known_series
from symstat.calculus.summation.monomials import SeriesSum, WeightedSeries
from symstat.engine.step import make_equation, make_sentence


def sum_by_parameter_derivative(series: WeightedSeries) -> SeriesSum | None:
    """Γ(u)ψ(u) is the derivative of Γ(u + ε) at ε = 0, so a factor ψ(u) differentiates the sum."""
    factors = [f for f in sp.Mul.make_args(series.core) if isinstance(f, sp.polygamma)]
    if len(factors) != 1 or factors[0].args[0] != 0:
        return None
    (digamma,), assumptions = factors, series.assumptions
    gamma, core = sp.gamma(digamma.args[1]), rewrite_as_gammas(series.core / digamma, deep=True)
    power = core.as_powers_dict().get(gamma, 0)
    if power not in (1, -1):
        return None
    epsilon = create_unused_symbol("hdeuv", series)
    perturbation = (sp.gamma(digamma.args[1] + epsilon) / gamma) ** power
    kernel = rewrite_as_gammas(series.kernel / digamma, deep=True) * perturbation
    perturbed = replace(series, core=core * perturbation, kernel=kernel)
    summed = sum_known_series(perturbed)
    if summed is None:
        return None
    value = (power * summed.value.diff(epsilon)).xreplace({epsilon: sp.S.Zero})
    if value.has(sp.nan, sp.zoo):
        return None
    lines = (
        make_sentence(
            "The factor {} comes from differentiating, at {}, the sum",
            digamma,
            make_equation(epsilon, 0),
        ),
        make_equation(perturbed.build_sum(), simplify(summed.value, assumptions)),
    )
    return SeriesSum(value, lines)


def sum_by_bessel_identity(series: WeightedSeries) -> SeriesSum | None:
    """Over all the integers, Σ sᵏ Iₖ(z) = exp(z(s + 1/s)/2)."""
    k, core = series.index, series.core
    if not (isinstance(core, sp.besseli) and core.order in (k, abs(k))):
        return None
    if core.argument.has(k) or not series.weight.is_polynomial(k):
        return None
    s = create_unused_symbol("suvw", series)
    generating = moment = sp.exp(core.argument * (s + 1 / s) / 2)
    total = sp.S.Zero
    for multiple in list_polynomial_coefficients(series.weight, k):
        total, moment = total + multiple * moment, s * moment.diff(s)
    lines = (
        make_sentence("Differentiate the generating function of the Bessel functions,"),
        make_equation(series.build_sum(s**k * core), generating),
        make_sentence("and put {}.", make_equation(s, series.ratio)),
    )
    return SeriesSum(series.scale * total.xreplace({s: series.ratio}), lines)

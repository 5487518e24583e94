"""Series Σ (θ + λj)^(j − p) yʲ/j!, summed by Lagrange inversion in the root u of u = y·exp(λu)."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.coefficients import list_polynomial_coefficients
from symstat.algebra.normal_form import rewrite_as_gammas
from symstat.algebra.simplify import simplify
from symstat.calculus.summation.hypergeometric import create_unused_symbol
from symstat.calculus.summation.monomials import (
    SeriesSum,
    WeightedSeries,
    build_polynomial,
    decompose_weight,
    match_linear,
)
from symstat.calculus.summation.products import MAX_INTEGER_SHIFT, simplify_gamma_product
from symstat.engine.step import Chain, Line, make_equation, make_sentence
from symstat.records import record


@record
class _AbelForm:
    """The term as weight(j) · (θ + λj)ʲ yʲ/j!, for j = 0, 1, …"""

    weight: sp.Expr
    theta: sp.Expr
    rate: sp.Expr
    y: sp.Expr


def sum_by_lagrange_inversion(series: WeightedSeries) -> SeriesSum | None:
    """If u = y·exp(λu), then Σ (θ + λj)ʲ yʲ/j! = exp(θu)/(1 − λu)."""
    form = _match_abel_form(series) if series.high is sp.oo else None
    j, assumptions = series.index, series.assumptions
    weight = None if form is None else decompose_weight(form.weight, j)
    if form is None or weight is None:
        return None
    theta, rate, y = form.theta, form.rate, form.y
    if any(sp.cancel(shift - theta / rate) != 0 for shift in weight[1]):
        return None
    root = _find_least_root(rate, y, series)
    # A section may sum both a moment and a generating function, whose roots differ.
    letters = "vwz" if root.has(sp.LambertW) else "uwz"
    u, depth = create_unused_symbol(letters, series), len(weight[1])
    powers = list_polynomial_coefficients(build_polynomial(weight[0], (j - theta) / rate), j)
    multiples = {depth - p: c for p, c in enumerate(powers) if c != 0}
    sums = {p: _sum_abel_series(p, theta, rate, u) for p in multiples}
    factor = sp.Add(*(c * sums[p] for p, c in multiples.items()))
    at_root = rate**depth * factor.xreplace({u: root})
    # exp(λu) = u/y, which avoids an exponential of the Lambert function.
    growth = (
        (root / y) ** sp.cancel(theta / rate) if root.has(sp.LambertW) else sp.exp(theta * root)
    )
    lines = _explain_abel_sums(form, u, simplify(root, assumptions), sums, series)
    return SeriesSum(
        simplify(at_root, assumptions) * simplify_gamma_product(growth, assumptions), lines
    )


def _explain_abel_sums(
    form: _AbelForm, u: sp.Symbol, root: sp.Expr, sums: dict[int, sp.Expr], series: WeightedSeries
) -> tuple[Line, ...]:
    """Return Lagrange's identity, and the identity for each other power p in `sums`.

    `sums` maps p to the value of `_sum_abel_series`, and `root` is the value of `u`.
    """
    theta, rate, y = form.theta, form.rate, form.y
    j = sp.Symbol(create_unused_symbol("jkm", series).name, integer=True)

    def build_identity(p: int, factor: sp.Expr) -> Chain:
        term = (theta + rate * j) ** (j - p) * y**j / sp.factorial(j)
        return make_equation(sp.Sum(term, (j, 0, sp.oo)), factor * sp.exp(theta * u))

    identities: list[Line] = [
        build_identity(p, simplify(factor, series.assumptions)) for p, factor in sums.items() if p
    ]
    lead_in = make_sentence("Differentiating this series or shifting its index gives")
    return (
        make_sentence(
            "By the Lagrange inversion formula, {}, where {} is the smallest root of {}.",
            build_identity(0, 1 / (1 - rate * u)),
            u,
            make_equation(u, y * sp.exp(rate * u)),
        ),
        *([lead_in, *identities] if identities else []),
        make_sentence("Here {}.", make_equation(u, root)),
    )


def _match_abel_form(series: WeightedSeries) -> _AbelForm | None:
    k, start = series.index, series.low
    core = sp.powsimp(rewrite_as_gammas(series.core, deep=True).xreplace({k: k + start}))
    weight = series.weight.xreplace({k: k + start}) * series.scale * series.ratio**start
    y, affine_bases, factorials = series.ratio, [], 0
    for factor in sp.Mul.make_args(core):
        base, exponent = factor.as_base_exp()
        affine, power = match_linear(base, k), match_linear(exponent, k)
        if not factor.has(k):
            weight *= factor
        elif isinstance(base, sp.gamma) and exponent == -1 and (base.args[0] - k).is_Integer:
            excess = int(base.args[0] - k - 1)
            if not 0 <= excess <= MAX_INTEGER_SHIFT:
                return None
            weight /= sp.Mul(*(k + 1 + i for i in range(excess)))
            factorials += 1
        elif affine is None or power is None:
            return None
        elif affine[0] == 0:
            y, weight = y * base ** power[0], weight * base ** power[1]
        elif power[0] == 1 and power[1].is_Integer:
            weight *= base ** power[1]
            affine_bases.append(affine)
        else:
            return None
    if (
        factorials != 1
        or len(affine_bases) != 1
        or not series.assumptions.is_positive(affine_bases[0][0])
    ):
        return None
    return _AbelForm(weight, affine_bases[0][1], affine_bases[0][0], y)


def _sum_abel_series(p: int, theta: sp.Expr, rate: sp.Expr, u: sp.Symbol) -> sp.Expr:
    """Return exp(−θu) Σ (θ + λj)^(j − p) yʲ/j!, a rational function of `u`."""
    if p == 0:
        return 1 / (1 - rate * u)
    if p > 0:
        shifted = rate * u * _sum_abel_series(p - 1, theta + rate, rate, u)
        return sp.cancel((_sum_abel_series(p - 1, theta, rate, u) - shifted) / theta)
    lower = _sum_abel_series(p + 1, theta, rate, u)
    return theta * lower + rate * u / (1 - rate * u) * (theta * lower + lower.diff(u))


def _find_least_root(rate: sp.Expr, y: sp.Expr, series: WeightedSeries) -> sp.Expr:
    """Return the smallest root of u = y·exp(λu): −W(−λy)/λ, where W(−w·exp(−w)) = −w for w ≤ 1."""
    product = sp.powsimp(rate * y)
    w = -sp.Add(*(f.args[0] for f in sp.Mul.make_args(product) if isinstance(f, sp.exp)))
    if sp.cancel(sp.powsimp(product * sp.exp(w)) - w) == 0 and series.assumptions.is_nonnegative(
        1 - w
    ):
        return sp.cancel(w / rate)
    return -sp.LambertW(-product) / rate

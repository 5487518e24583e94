"""Partial sums: Gosper's reduction to a difference, and the tail of a known series for the rest."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.coefficients import list_polynomial_coefficients
from symstat.algebra.display_nodes import Terms, make_label
from symstat.algebra.refine import compute_log
from symstat.algebra.simplify import is_zero, simplify
from symstat.calculus.summation.closed_forms import sum_named_series, sum_series_tail
from symstat.calculus.summation.convergence import find_convergence_conditions, find_growth_order
from symstat.calculus.summation.hypergeometric import (
    GammaForm,
    convert_to_gamma_form,
    find_natural_start,
    find_natural_stop,
)
from symstat.calculus.summation.monomials import SeriesSum, WeightedSeries
from symstat.calculus.summation.products import simplify_gamma_product
from symstat.engine.step import Line, make_equation, make_sentence


def match_difference(
    term: sp.Expr, k: sp.Symbol, assumptions: Assumptions
) -> tuple[sp.Expr, sp.Expr] | None:
    """Return (P, g) if `term` is written as a polynomial P times g(k) − g(k + 1)."""
    factors = sp.Mul.make_args(term)
    weight = sp.Mul(*(factor for factor in factors if factor.is_polynomial(k)))
    cofactor = sp.Mul(*(factor for factor in factors if not factor.is_polynomial(k)))
    if isinstance(cofactor, sp.log):
        cofactor = compute_log(sp.together(cofactor.args[0]), assumptions)
    pair = cofactor.args if cofactor.is_Add and len(cofactor.args) == 2 else ()
    for g, other in zip(pair, reversed(pair), strict=True):
        if g.has(k) and other.has(k) and is_zero(g.xreplace({k: k + 1}) + other, assumptions):
            return weight, g
    return None


def sum_by_telescoping(series: WeightedSeries) -> SeriesSum | None:
    """If a term is S(k + 1) − S(k), its sum is S(high + 1) − S(low)."""
    form = convert_to_gamma_form(series)
    if form is None:
        return None
    k, assumptions = series.index, series.assumptions
    multiplier, remainder, divisors = _reduce_by_gosper(form)
    if remainder.has(k):
        return None

    def compute_partial_sum(point: sp.Expr) -> sp.Expr:
        if point is sp.oo or multiplier == 0:
            return sp.S.Zero
        return simplify_gamma_product(
            _evaluate_antidifference(form, multiplier, point), assumptions
        )

    value = compute_partial_sum(series.high + 1) - compute_partial_sum(series.low)
    conditions = tuple(sp.Ne(d, 0) for d in divisors if not assumptions.is_nonzero(d))
    lines: tuple[Line, ...] = ()
    if multiplier != 0:
        steps = [make_label("S", k + 1), -make_label("S", k)]
        difference = Terms(*steps, *([remainder * form.kernel] if remainder != 0 else []))
        closed = make_equation(make_label("S", k), simplify(compute_partial_sum(k), assumptions))
        lines = (
            make_sentence(
                "The sum telescopes: {} with {}.", make_equation(series.term, difference), closed
            ),
        )
    if remainder != 0:
        kernel_sum = _sum_kernel_by_tails(form)
        if kernel_sum is None:
            return None
        value += remainder * kernel_sum.value
        lines, conditions = lines + kernel_sum.lines, conditions + kernel_sum.conditions
    return None if value.has(sp.zoo, sp.nan) else SeriesSum(value, lines, conditions)


def _evaluate_antidifference(form: GammaForm, multiplier: sp.Expr, point: sp.Expr) -> sp.Expr:
    """Return Q(k) B(k − 1) t(k) at `point`, arranged so that a zero never multiplies a pole."""
    k = form.series.index
    numerator, denominator = form.compute_term_ratio()
    at_point = multiplier.xreplace({k: point})
    if point == form.series.high + 1:
        return at_point * numerator.xreplace({k: point - 1}) * form.evaluate_kernel(point - 1)
    return at_point * denominator.xreplace({k: point - 1}) * form.evaluate_kernel(point)


def _reduce_by_gosper(form: GammaForm) -> tuple[sp.Expr, sp.Expr, list[sp.Expr]]:
    """Return Q, and R of least degree, with P = A(k) Q(k + 1) − B(k − 1) Q(k) + R.

    Here t(k + 1)/t(k) = A/B. The third value lists the divisors that were used.
    """
    k = form.series.index
    numerator, denominator = form.compute_term_ratio()
    shifted_denominator = denominator.xreplace({k: k - 1})
    residual = [sp.cancel(c) for c in list_polynomial_coefficients(form.polynomial, k)]
    multiplier, divisors = sp.S.Zero, []
    for degree in range(len(residual), -1, -1):
        image = [
            sp.factor(c)
            for c in list_polynomial_coefficients(
                numerator * (k + 1) ** degree - shifted_denominator * k**degree, k
            )
        ]
        while image and image[-1] == 0:
            image.pop()
        if not image or len(image) > len(residual) or residual[len(image) - 1] == 0:
            continue
        quotient = sp.cancel(residual[len(image) - 1] / image[-1])
        residual[: len(image)] = [
            sp.cancel(a - quotient * b) for a, b in zip(residual, image, strict=False)
        ]
        multiplier += quotient * k**degree
        divisors.append(image[-1])
    remainder = sp.Add(*(c * k**power for power, c in enumerate(residual)))
    return sp.factor(multiplier), remainder, list(dict.fromkeys(divisors))


def _sum_kernel_by_tails(form: GammaForm) -> SeriesSum | None:
    """Return the sum of the kernel alone, as the difference of two tails."""
    series, assumptions = form.series, form.series.assumptions
    last_index = find_natural_stop(form, require_nearby=False)
    conditions: tuple[sp.Basic, ...] = ()
    if series.high is not sp.oo and last_index is None:
        order = find_growth_order(series)
        requirements = None if order is None else find_convergence_conditions(order, assumptions)
        if requirements != []:
            return None
    starts = [series.low]
    if series.high is not sp.oo and series.high != last_index:
        starts.append(series.high + 1)
        conditions = () if last_index is None else (series.high < last_index,)
    tails, name = [], ""
    if isinstance(series.low, sp.Max):
        return None
    for start in starts:
        origin = find_natural_start(form) if start == series.low else start
        tail = form.build_series_from(origin, last_index)
        named_sum = sum_named_series(tail, assumptions) or sum_series_tail(tail, assumptions)
        if named_sum is None:
            return None
        name = named_sum[0]
        head = sp.Add(*(form.evaluate_kernel(origin + j) for j in range(start - origin)))
        tails.append(
            simplify_gamma_product(form.evaluate_kernel(origin) * named_sum[1] - head, assumptions)
        )
    last = sp.oo if last_index is None else last_index
    equation = make_equation(
        series.replace_limits(starts[-1], last).build_sum(form.kernel),
        simplify(tails[-1], assumptions),
    )
    lead = "Beyond the last term lies {}:" if len(tails) == 2 else "This leaves {}:"
    return SeriesSum(tails[0] - sum(tails[1:]), (make_sentence(lead, name), equation), conditions)

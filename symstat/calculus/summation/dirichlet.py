"""Series of powers of the index, times zᵏ or powers of a logarithm: the zeta family."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symstat.algebra.coefficients import list_polynomial_coefficients
from symstat.algebra.partial_fractions import compute_polynomial_part, list_pole_terms
from symstat.calculus.summation.hypergeometric import sum_known_series
from symstat.calculus.summation.monomials import (
    SeriesSum,
    WeightedSeries,
    build_polynomial,
    decompose_weight,
    match_linear,
)
from symstat.calculus.summation.products import MAX_INTEGER_SHIFT
from symstat.calculus.summation.telescoping import sum_by_telescoping
from symstat.engine.step import Line, make_equation, make_sentence

_SERIES_NAMES = {
    sp.zeta: "the zeta function",
    sp.polylog: "the polylogarithm",
    sp.lerchphi: "the Lerch transcendent",
    sp.harmonic: "the harmonic numbers",
}


def sum_zeta_series(series: WeightedSeries) -> SeriesSum | None:
    """Σ (k + c)⁻ˢ logʲ(k + c) is (−1)ʲ times the j-th derivative of the Hurwitz zeta function."""
    k = series.index
    matched = _match_power_and_logs(series)
    if matched is None:
        return None
    constant, shift, s, logs = matched
    weight = decompose_weight(series.weight, k)
    if weight is None or any(other != shift for other in weight[1]):
        return None
    powers = list_polynomial_coefficients(build_polynomial(weight[0], k - shift), k)
    sums = {}
    for power, multiple in enumerate(powers):
        exponent = s + len(weight[1]) - power
        if multiple != 0:
            value = _sum_powers(series, shift, exponent, logs)
            if value is None:
                return None
            sums[(k + shift) ** -exponent * sp.log(k + shift) ** logs] = multiple, value
    total = series.scale * constant * sp.Add(*(m * value for m, value in sums.values()))
    equations = (
        make_equation(series.build_sum(t * series.ratio**k), v) for t, (_, v) in sums.items()
    )
    if logs:
        opening = "Each logarithm of {} comes from differentiating with respect to the exponent:"
        return SeriesSum(total, (make_sentence(opening, k + shift), *equations))
    lines = [_describe_power_sums([value for _, value in sums.values()]), *equations]
    if len(sums) > 1:
        powers_sum = sp.Add(*(multiple * term for term, (multiple, _) in sums.items()))
        expansion = make_equation(series.weight * (k + shift) ** -s, powers_sum)
        lines.insert(0, make_sentence("In powers of {}, we have {}.", k + shift, expansion))
    return SeriesSum(total, tuple(lines))


def _describe_power_sums(values: list[sp.Expr]) -> Line:
    """Return the lead-in that names the special functions whose series have these `values`."""
    names = [name for function, name in _SERIES_NAMES.items() if sp.Tuple(*values).has(function)]
    if not names:
        return make_sentence("Summing the powers,")
    return make_sentence("By the definition of {},", names)


def sum_by_partial_fractions(series: WeightedSeries) -> SeriesSum | None:
    """A rational function times zᵏ is a polynomial part and multiples of zᵏ/(k + c)ᵖ."""
    k = series.index
    weight = decompose_weight(series.weight, k) if series.core == 1 else None
    if weight is None or not weight[1]:
        return None
    polynomial_part = build_polynomial(compute_polynomial_part(*weight, series.assumptions), k)
    total, pieces = sp.S.Zero, []
    for coefficient, shift, order in list_pole_terms(*weight, series.assumptions):
        value = _sum_powers(series, shift, sp.Integer(order), 0)
        if value is None:
            return None
        total += coefficient * value
        pieces.append(coefficient / (k + shift) ** order)
    name = "polygamma" if series.ratio == 1 else "logarithmic"
    lines = (
        make_sentence("Each partial fraction gives a {} series:", name),
        make_equation(series.build_sum(sp.Add(*pieces) * series.ratio**k), total),
    )
    total *= series.scale
    if polynomial_part == 0:
        return SeriesSum(total, lines)
    polynomial_series = replace(series, weight=polynomial_part)
    summed = sum_known_series(polynomial_series) or sum_by_telescoping(polynomial_series)
    if summed is None:
        return None
    division_line = make_sentence(
        "For each {}, polynomial division gives {}.",
        k,
        make_equation(series.weight, polynomial_part + sp.Add(*pieces)),
    )
    return replace(summed, value=total + summed.value, lines=(*summed.lines, division_line, *lines))


def _match_power_and_logs(series: WeightedSeries) -> tuple[sp.Expr, sp.Expr, sp.Expr, int] | None:
    """Match the core of `series` as constant · (k + shift)⁻ˢ · logʲ(k + shift)."""
    k = series.index
    constant, s, logs, shifts = sp.S.One, sp.S.Zero, 0, []
    for factor in sp.Mul.make_args(series.core):
        base, exponent = factor.as_base_exp()
        is_log = isinstance(base, sp.log)
        affine = match_linear(base.args[0] if is_log else base, k)
        if affine is None or exponent.has(k) or not series.assumptions.is_positive(affine[0]):
            return None
        shifts.append(affine[1] / affine[0])
        if not is_log:
            constant, s = constant * affine[0] ** exponent, s - exponent
        elif affine[0] == 1 and exponent.is_Integer and exponent > 0:
            logs += int(exponent)
        else:
            return None
    return (constant, shifts[0], s, logs) if len(set(shifts)) == 1 else None


def _sum_powers(series: WeightedSeries, shift: sp.Expr, s: sp.Expr, logs: int) -> sp.Expr | None:
    """Return Σ zᵏ (k + shift)⁻ˢ logʲ(k + shift) over the range of `series`."""
    z, first, last = series.ratio, series.low + shift, series.high + shift
    if not series.assumptions.is_positive(first) or (logs and z != 1):
        return None
    if z == 1 and s == 0 and logs == 1 and last is not sp.oo:
        return sp.loggamma(last + 1) - sp.loggamma(first)
    if last.is_Integer and not s.is_number:
        # SymPy would expand the harmonic number, which is longer than the sum.
        return None
    exponent = sp.Dummy("s", real=True) if logs else s
    if z == 1 and first.is_integer and last is not sp.oo and _has_single_pole(series):
        total = sp.harmonic(last, exponent) - sp.harmonic(first - 1, exponent)
    else:
        total = sum_power_tail(z, exponent, first)
        if last is not sp.oo:
            if not (z == 1 or series.assumptions.is_positive(1 - abs(z))):
                return None
            total -= z ** (last + 1 - first) * sum_power_tail(z, exponent, last + 1)
    if not logs:
        return z**series.low * total
    return (
        (-1) ** logs * z**series.low * _differentiate_in_exponent(total, exponent, s, logs, series)
    )


def _has_single_pole(series: WeightedSeries) -> bool:
    weight = decompose_weight(series.weight, series.index)
    return weight is not None and len(set(weight[1])) <= 1


def sum_power_tail(z: sp.Expr, s: sp.Expr, first: sp.Expr) -> sp.Expr:
    """Return Σ zʲ (j + first)⁻ˢ over j ≥ 0; at z = s = 1, the part that does not cancel in a
    sum.
    """
    if z == 1:
        if s.is_Integer and s >= 1 and (s == 1 or not first.is_Integer):
            return (-1) ** s * sp.polygamma(s - 1, first) / sp.factorial(s - 1)
        return sp.zeta(s) if first == 1 else sp.zeta(s, first)
    if not (first.is_Integer and first <= MAX_INTEGER_SHIFT):
        return sp.lerchphi(z, s, first)
    if s.is_Integer and s <= 1:
        full_sum = sp.expand_func(sp.polylog(s, z, evaluate=False))
    else:
        full_sum = (2 ** (1 - s) - 1) * sp.zeta(s) if z == -1 else sp.polylog(s, z, evaluate=False)
    return (full_sum - sp.Add(*(z**j * sp.Integer(j) ** -s for j in range(1, first)))) / z**first


def _differentiate_in_exponent(
    total: sp.Expr, dummy: sp.Symbol, s: sp.Expr, order: int, series: WeightedSeries
) -> sp.Expr:
    """Return the derivative of `total` in the exponent `s`, taken in a symbol of `s` if
    possible.
    """
    for symbol in sp.ordered(s.free_symbols - total.free_symbols):
        coefficient = s.diff(symbol)
        if coefficient.is_Number and not symbol.is_integer:
            return sp.Derivative(total.xreplace({dummy: s}), (symbol, order)) / coefficient**order
    return sp.Subs(sp.Derivative(total, (dummy, order)), dummy, s)

"""Series in which the ratio of successive terms is a rational function of the index."""

from __future__ import annotations

from collections.abc import Callable

import sympy as sp
from sympy.functions.combinatorial.numbers import stirling

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.coefficients import list_polynomial_coefficients
from symstat.algebra.display_nodes import Factors, Terms, choose_unused_name
from symstat.algebra.normal_form import rewrite_as_gammas
from symstat.algebra.simplify import simplify
from symstat.calculus.summation.closed_forms import (
    HypergeometricSeries,
    NamedSum,
    sum_as_hypergeometric,
    sum_named_series,
)
from symstat.calculus.summation.monomials import (
    GeneratingSum,
    SeriesSum,
    WeightedSeries,
    build_polynomial,
    decompose_weight,
    match_linear,
)
from symstat.calculus.summation.products import (
    MAX_INTEGER_SHIFT,
    compute_rising_factorial,
    simplify_gamma_product,
)
from symstat.engine.step import Line, make_equation, make_sentence
from symstat.records import record

SeriesEvaluator = Callable[[HypergeometricSeries, Assumptions], NamedSum | None]


@record
class GammaForm:
    """A term as polynomial · kernel, where kernel = constant · ratio^k · ΠΓ(a)/ΠΓ(b).

    a ranges over `numerator_arguments`, and b over `denominator_arguments`.
    """

    series: WeightedSeries
    polynomial: sp.Expr
    kernel: sp.Expr
    constant: sp.Expr
    numerator_arguments: tuple[sp.Expr, ...]
    denominator_arguments: tuple[sp.Expr, ...]

    def evaluate_kernel(self, point: sp.Expr) -> sp.Expr:
        def multiply_gammas(arguments: tuple[sp.Expr, ...]) -> sp.Expr:
            return sp.Mul(*(sp.gamma(a.xreplace({self.series.index: point})) for a in arguments))

        return (
            self.constant
            * self.series.ratio**point
            * multiply_gammas(self.numerator_arguments)
            / multiply_gammas(self.denominator_arguments)
        )

    def compute_term_ratio(self) -> tuple[sp.Expr, sp.Expr]:
        """Return the ratio of successive values of the kernel, as two polynomials."""
        k = self.series.index
        ratio = sp.Mul(
            *(compute_rising_factorial(a, int(a.diff(k))) for a in self.numerator_arguments)
        )
        ratio /= sp.Mul(
            *(compute_rising_factorial(b, int(b.diff(k))) for b in self.denominator_arguments)
        )
        numerator, denominator = sp.fraction(ratio)
        return self.series.ratio * numerator, denominator

    def list_support_bounds(self, index_coefficient: int) -> list[sp.Expr]:
        """Return the points below (`index_coefficient` 1) or above (−1) which a factor 1/Γ
        vanishes.
        """
        k = self.series.index
        return [
            sp.expand_mul(k + index_coefficient * (1 - b))
            for b in self.denominator_arguments
            if b.diff(k) == index_coefficient
        ]

    def build_series_from(
        self, origin: sp.Expr, last_index: sp.Expr | None
    ) -> HypergeometricSeries:
        """Return the series of the kernel from `origin` on, divided by its first term."""
        k, z = self.series.index, self.series.ratio
        upper, lower = [sp.S.One], list[sp.Expr]()
        for arguments, power in ((self.numerator_arguments, 1), (self.denominator_arguments, -1)):
            for argument in arguments:
                index_coefficient, start = (
                    int(argument.diff(k)),
                    sp.expand_mul(argument.xreplace({k: origin})),
                )
                start = start if index_coefficient > 0 else 1 - start
                side = upper if index_coefficient * power > 0 else lower
                side += [
                    (start + i) / abs(index_coefficient) for i in range(abs(index_coefficient))
                ]
                z *= sp.Integer(index_coefficient) ** (index_coefficient * power)
        for parameter in list(lower):
            if parameter in upper:
                upper.remove(parameter)
                lower.remove(parameter)
        last = None if last_index is None else sp.expand_mul(last_index - origin)
        return HypergeometricSeries(tuple(upper), tuple(lower), z, last)


def convert_to_gamma_form(series: WeightedSeries) -> GammaForm | None:
    k = series.index
    constant, core = rewrite_as_gammas(series.core, deep=True).as_independent(k, as_Add=False)
    weight = decompose_weight(series.weight, k)
    if weight is None:
        return None
    numerator_arguments: list[sp.Expr] = []
    denominator_arguments: list[sp.Expr] = []
    for factor in sp.Mul.make_args(core) if core != 1 else ():
        base, power = factor.as_base_exp()
        affine = match_linear(base.args[0], k) if isinstance(base, sp.gamma) else None
        if affine is None or not (affine[0].is_Integer and power.is_Integer):
            return None
        if abs(affine[0] * power) > MAX_INTEGER_SHIFT:
            return None
        (numerator_arguments if power > 0 else denominator_arguments).extend(
            [sp.expand_mul(base.args[0])] * abs(int(power))
        )
    polynomial, kernel = build_polynomial(weight[0], k), series.kernel
    for shift in weight[1]:
        leftover = _absorb_divisor(k + shift, numerator_arguments, denominator_arguments, k)
        polynomial, kernel = polynomial * leftover, kernel / (leftover * (k + shift))
    return GammaForm(
        series,
        polynomial,
        kernel,
        series.scale * constant,
        tuple(numerator_arguments),
        tuple(denominator_arguments),
    )


def _absorb_divisor(
    divisor: sp.Expr,
    numerator_arguments: list[sp.Expr],
    denominator_arguments: list[sp.Expr],
    k: sp.Symbol,
) -> sp.Expr:
    """Absorb 1/`divisor` into a gamma function, and return the polynomial that remains."""
    for position, argument in enumerate(numerator_arguments):
        index_coefficient = argument.diff(k)
        offset = sp.expand(argument - index_coefficient * divisor)
        if offset.is_Integer and 1 <= offset <= MAX_INTEGER_SHIFT:
            numerator_arguments[position] = argument - offset
            return index_coefficient * compute_rising_factorial(
                argument - offset + 1, int(offset) - 1
            )
    for position, argument in enumerate(denominator_arguments):
        index_coefficient = argument.diff(k)
        offset = sp.expand(index_coefficient * divisor - argument)
        if offset.is_Integer and 0 <= offset <= MAX_INTEGER_SHIFT:
            denominator_arguments[position] = argument + offset + 1
            return index_coefficient * compute_rising_factorial(argument, int(offset))
    numerator_arguments.append(divisor)
    denominator_arguments.append(divisor + 1)
    return sp.S.One


def find_natural_start(form: GammaForm) -> sp.Expr:
    """Return the index below which the kernel is 0, if near the lower limit; else that limit."""
    low, zeros = form.series.low, form.list_support_bounds(1)
    if isinstance(low, sp.Max) and all(argument in zeros for argument in low.args):
        return min(low.args, key=sp.default_sort_key)
    nearby_zeros = [
        zero for zero in zeros if (low - zero).is_Integer and low - zero <= MAX_INTEGER_SHIFT
    ]
    start = min(nearby_zeros, key=lambda zero: low - zero, default=low)
    return low if form.evaluate_kernel(start).has(sp.zoo, sp.nan) else start


def find_natural_stop(form: GammaForm, require_nearby: bool = True) -> sp.Expr | None:
    """Return the index above which the kernel is 0: near the upper limit, or anywhere beyond it."""
    high, zeros = form.series.high, form.list_support_bounds(-1)
    if isinstance(high, sp.Min) and all(argument in zeros for argument in high.args):
        return high.args[0]
    integer_zeros = [zero for zero in zeros if zero.is_integer or (zero - high).is_Integer]
    nearby_zeros = [
        zero
        for zero in integer_zeros
        if (zero - high).is_Integer and zero - high <= MAX_INTEGER_SHIFT
    ]
    if nearby_zeros:
        return min(nearby_zeros, key=lambda zero: zero - high)
    if high is sp.oo or not require_nearby:
        return integer_zeros[0] if integer_zeros else None
    return None


def sum_known_series(series: WeightedSeries) -> SeriesSum | None:
    """Sum a polynomial times the terms of a known series: each factorial moment is a derivative."""
    return _sum_by_factorial_moments(series, sum_named_series)


def sum_general_series(series: WeightedSeries) -> SeriesSum | None:
    if isinstance(series.low, sp.Max):
        # A lower parameter would be a negative integer for some values of the constants.
        return None
    return _sum_by_factorial_moments(
        series,
        lambda f, assumptions: (
            sum_named_series(f, assumptions) or sum_as_hypergeometric(f, assumptions)
        ),
    )


def _sum_by_factorial_moments(
    series: WeightedSeries, evaluate_series: SeriesEvaluator
) -> SeriesSum | None:
    form = convert_to_gamma_form(series)
    if form is None:
        return None
    k, assumptions = series.index, series.assumptions
    origin, last_index = find_natural_start(form), find_natural_stop(form)
    if last_index is None and series.high is not sp.oo:
        return None
    full_series = form.build_series_from(origin, last_index)
    multiples = _convert_to_falling_factorials(form.polynomial.xreplace({k: k + origin}), k)
    moments, name = {}, ""
    for r in (r for r, multiple in enumerate(multiples) if multiple != 0):
        factor, shifted = full_series.differentiate_series(r)
        named_sum = evaluate_series(shifted, assumptions) if factor != 0 else (name, sp.S.Zero)
        if named_sum is None:
            return None
        name = name or (evaluate_series(full_series, assumptions) or named_sum)[0]
        moments[r] = simplify(
            simplify_gamma_product(
                form.evaluate_kernel(origin) * factor * named_sum[1], assumptions
            ),
            assumptions,
        )
    value = sp.Add(*(multiples[r] * moment for r, moment in moments.items()))
    extra_indices = _list_extra_indices(series, origin, last_index)
    extra = sp.Add(
        *(form.polynomial.xreplace({k: j}) * form.evaluate_kernel(j) for j in extra_indices)
    )
    if (value - extra).has(sp.zoo, sp.nan):
        return None
    extended_series = series.replace_limits(
        origin, series.high if last_index is None else last_index
    )
    lines, generating = _explain_factorial_moments(
        form, extended_series, full_series, name, moments
    )
    if extra_indices:
        lines += (
            make_sentence(
                "Subtract the terms with {}.", [make_equation(k, j) for j in extra_indices]
            ),
        )
    return SeriesSum(
        value - simplify_gamma_product(extra, assumptions), lines, generating=generating
    )


def _list_extra_indices(
    series: WeightedSeries, origin: sp.Expr, last_index: sp.Expr | None
) -> list[sp.Expr]:
    before = series.low - origin
    after = sp.S.Zero if last_index is None else last_index - series.high
    head = [origin + j for j in range(before)] if before.is_Integer else []
    return head + ([series.high + 1 + j for j in range(after)] if after.is_Integer else [])


def _convert_to_falling_factorials(polynomial: sp.Expr, k: sp.Symbol) -> list[sp.Expr]:
    powers = list_polynomial_coefficients(polynomial, k)
    return [
        sp.Add(*(c * stirling(power, r) for power, c in enumerate(powers)))
        for r in range(len(powers))
    ]


def _identify_series(
    form: GammaForm, extended_series: WeightedSeries, full_series: HypergeometricSeries, name: str
) -> Line:
    """Return a sentence that shows the kernel to be a multiple of the terms of the series `name`.

    An exponential or binomial term is written out. Any other is identified by its term ratio.
    """
    assumptions, j = extended_series.assumptions, extended_series.index - extended_series.low
    if full_series.shape not in ((0, 0), (1, 0)):
        numerator, denominator = form.compute_term_ratio()
        text = "Successive values of {} have the ratio {}, so they are the terms of {}."
        return make_sentence(
            text, form.kernel, simplify(numerator / denominator, assumptions), name
        )
    sign = 1 if full_series.last is None else -1
    power = Terms(simplify(sign * full_series.argument, assumptions)) ** j
    first = simplify_gamma_product(form.evaluate_kernel(extended_series.low), assumptions)
    first = simplify(first, assumptions)
    term = Factors(first, power) / sp.factorial(j)
    for a in full_series.upper:
        coefficient = sp.binomial(a + j - 1 if sign > 0 else -a, j) if a != 1 else sp.S.One
        term = Factors(first, coefficient, power)
    return make_sentence("The terms are {}, which form {}.", term, name)


def _explain_factorial_moments(
    form: GammaForm,
    extended_series: WeightedSeries,
    full_series: HypergeometricSeries,
    name: str,
    moments: dict[int, sp.Expr],
) -> tuple[tuple[Line, ...], GeneratingSum | None]:
    k, assumptions = extended_series.index, extended_series.assumptions
    if max(moments, default=0) == 0:
        return (_identify_series(form, extended_series, full_series, name),), None

    def build_moment_sum(r: int) -> sp.Expr:
        falling = [k - extended_series.low - i for i in range(r)]
        return extended_series.build_sum(Factors(*falling, form.kernel) if r else form.kernel)

    equations = tuple(make_equation(build_moment_sum(r), value) for r, value in moments.items())
    s = create_unused_symbol("szuvw", extended_series)
    tilted = HypergeometricSeries(
        full_series.upper, full_series.lower, full_series.argument * s, full_series.last
    )
    if sum_named_series(tilted, assumptions) is None:
        shift = make_sentence(
            "A falling factorial shifts the index and leaves a series of the same kind:"
        )
        opening = _identify_series(form, extended_series, full_series, name)
        return (opening, shift, *equations), None
    return equations, GeneratingSum(
        s, s ** (k - extended_series.low) * form.kernel, extended_series.low, extended_series.high
    )


def create_unused_symbol(letters: str, series: WeightedSeries) -> sp.Symbol:
    """Return a positive symbol whose name occurs neither in `series` nor in its assumptions."""
    parts = (series.build_sum(), series.index, *series.assumptions.conditions)
    used_names = {symbol.name for part in parts for symbol in part.free_symbols}
    return sp.Symbol(choose_unused_name(letters, used_names), positive=True)

"""One-sided limits and leading orders. A result holds under the assumptions, or it is `None`.

`side` is "+" for an approach from above and "-" from below. It is ignored at ±∞.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate
from typing import Literal, TypeAlias, TypeVar

import sympy as sp

from symstat.algebra import transseries
from symstat.algebra.assumptions import Assumptions
from symstat.algebra.derivative import compute_derivative
from symstat.algebra.functions import Indicator, Phi
from symstat.algebra.normal_form import GAMMA_REWRITES
from symstat.algebra.sample import SampleMean, SampleSum
from symstat.algebra.transseries import (
    ONE,
    GrowthScale,
    SeriesArithmetic,
    SeriesTooShortError,
    Transseries,
    UndecidedSeriesError,
)
from symstat.records import record

LimitSide: TypeAlias = Literal["+", "-"]
T = TypeVar("T")

_SERIES_LENGTHS = (2, 3, 6)
_LARGE_ARGUMENT = sp.Dummy("u", positive=True)


@record
class LeadingOrder:
    """e ~ coefficient · t^power · |log t|^log_power, where t is the distance from a finite point,
    or the absolute value of the variable at an infinite one.

    If `exponential` is 1 or −1 there is also a factor that grows or decays faster than any power.
    """

    coefficient: sp.Expr
    power: sp.Expr
    log_power: sp.Expr
    exponential: int


def compute_limit(
    e: sp.Expr, symbol: sp.Symbol, point: sp.Expr, side: LimitSide, assumptions: Assumptions
) -> sp.Expr | None:
    """Return the limit of `e` as `symbol` tends to `point`, which may be ±∞."""
    return evaluate_on_series(SeriesArithmetic.evaluate_limit, e, symbol, point, side, assumptions)


def find_sign_near(
    e: sp.Expr, symbol: sp.Symbol, point: sp.Expr, side: LimitSide, assumptions: Assumptions
) -> int | None:
    """Return the sign of `e` in a sufficiently small one-sided neighborhood of `point`."""
    return evaluate_on_series(SeriesArithmetic.determine_sign, e, symbol, point, side, assumptions)


def find_leading_order(
    e: sp.Expr, symbol: sp.Symbol, point: sp.Expr, side: LimitSide, assumptions: Assumptions
) -> LeadingOrder | None:
    """Return the leading order of `e` at `point`, with a coefficient that is proved nonzero."""

    def extract_leading_order(arithmetic: SeriesArithmetic, series: Transseries) -> LeadingOrder:
        scale, coefficient = arithmetic.find_leading_term(series)
        exponents = dict(scale)
        power, log_power = (exponents.pop(depth, sp.S.Zero) for depth in (1, 2))
        exponential = arithmetic.classify_growth(frozenset(exponents.items()))
        if exponential is None or (
            exponents and not any(arithmetic.is_dominant(m, 1) for m in exponents)
        ):
            raise UndecidedSeriesError
        return LeadingOrder(
            coefficient, power if point.is_infinite else -power, log_power, exponential
        )

    return evaluate_on_series(extract_leading_order, e, symbol, point, side, assumptions)


def evaluate_on_series(
    extract: Callable[[SeriesArithmetic, Transseries], T],
    e: sp.Expr,
    symbol: sp.Symbol,
    point: sp.Expr,
    side: LimitSide,
    assumptions: Assumptions,
) -> T | None:
    if point.is_infinite:
        variable = Transseries({transseries.W: sp.sign(point)})
    else:
        step = {
            transseries.multiply_scales(ONE, transseries.W, sp.S.NegativeOne): sp.Integer(
                f"{side}1"
            )
        }
        variable = Transseries(transseries.make_constant_series(point).terms | step)
    for length in _SERIES_LENGTHS:
        expansion = _SeriesExpander(assumptions, length, symbol, variable)
        try:
            return extract(expansion, expansion.get_series(e))
        except SeriesTooShortError:
            continue
        except UndecidedSeriesError:
            return None
    return None


class _Bounded(sp.Function):  # type: ignore[misc,unused-ignore]
    """A remainder term of the order of its argument."""


_REWRITES: dict[type, Callable[..., sp.Expr]] = {
    sp.sinh: lambda z: (sp.exp(z) - sp.exp(-z)) / 2,
    sp.cosh: lambda z: (sp.exp(z) + sp.exp(-z)) / 2,
    sp.tanh: lambda z: 1 - 2 / (sp.exp(2 * z) + 1),
    sp.coth: lambda z: 1 + 2 / (sp.exp(2 * z) - 1),
    sp.sech: lambda z: 1 / sp.cosh(z),
    sp.csch: lambda z: 1 / sp.sinh(z),
    sp.tan: lambda z: sp.sin(z) / sp.cos(z),
    sp.cot: lambda z: sp.cos(z) / sp.sin(z),
    sp.sec: lambda z: 1 / sp.cos(z),
    sp.csc: lambda z: 1 / sp.sin(z),
    sp.asinh: lambda z: sp.log(z + sp.sqrt(z**2 + 1)),
    sp.atanh: lambda z: (sp.log(1 + z) - sp.log(1 - z)) / 2,
    **GAMMA_REWRITES,
}
# Analytic in the last argument on the real line, and on the positive reals, respectively.
_ENTIRE = (sp.sin, sp.cos, sp.atan, sp.erf, sp.erfc, Phi)
_ANALYTIC_ON_POSITIVES = (
    sp.gamma,
    sp.loggamma,
    sp.polygamma,
    sp.besseli,
    sp.besselk,
    sp.lowergamma,
    sp.uppergamma,
)


class _SeriesExpander(SeriesArithmetic):
    """Expands expressions in `symbol`, given the series of `symbol` itself."""

    def __init__(
        self, assumptions: Assumptions, length: int, symbol: sp.Symbol, variable: Transseries
    ) -> None:
        super().__init__(assumptions, length)
        self.symbol = symbol
        self._series_cache = {symbol: variable}

    def get_series(self, e: sp.Expr) -> Transseries:
        if e not in self._series_cache:
            varies = self.symbol in e.free_symbols
            self._series_cache[e] = (
                self._expand_node(e) if varies else transseries.make_constant_series(e)
            )
        return self._series_cache[e]

    def _expand_node(self, e: sp.Expr) -> Transseries:
        if e.is_Add:
            return self.add(*map(self.get_series, e.args))
        if e.is_Mul:
            first, other_factors = e.as_two_terms()
            return self.multiply(self.get_series(first), self.get_series(other_factors))
        if e.is_Pow and self.symbol in e.exp.free_symbols:
            return self.compute_exp(
                self.multiply(self.get_series(e.exp), self.compute_log(self.get_series(e.base)))
            )
        if e.is_Pow:
            return self.compute_power(self.get_series(e.base), e.exp)
        if isinstance(e, sp.exp | sp.log):
            return (self.compute_exp if isinstance(e, sp.exp) else self.compute_log)(
                self.get_series(e.args[0])
            )
        if isinstance(e, _Bounded):
            argument_series = self.get_series(e.args[0])
            return self.build_series((), (*argument_series.terms, *argument_series.errors))
        if isinstance(e, SampleSum | SampleMean):
            return self._expand_sample_sum(e)
        if e.func in _REWRITES:
            return self.get_series(_REWRITES[e.func](*e.args))
        if isinstance(e, sp.Abs | sp.sign | sp.Max | sp.Min | sp.Piecewise | Indicator):
            return self.get_series(self._select_branch(e))
        if isinstance(e, (*_ENTIRE, *_ANALYTIC_ON_POSITIVES, sp.zeta, sp.floor, sp.ceiling)):
            return self._expand_special_function(e)
        raise UndecidedSeriesError

    def _expand_sample_sum(self, e: SampleSum | SampleMean) -> Transseries:
        """Expand a sample sum term by term, if every observation has the same scales."""

        def depends_on_observation(scale: int | GrowthScale) -> bool:
            if isinstance(scale, int):
                return False
            return any(e.observations.is_varying(c) or depends_on_observation(m) for m, c in scale)

        term = self.get_series(e.term)
        if self.symbol in e.observations.free_symbols or any(
            map(depends_on_observation, (*term.terms, *term.errors))
        ):
            raise UndecidedSeriesError
        return Transseries({s: _summarize_term(e, c) for s, c in term.terms.items()}, term.errors)

    def _select_branch(self, e: sp.Expr) -> sp.Expr:
        """Return the branch of `e` that applies sufficiently close to the point."""
        if isinstance(e, sp.Piecewise):
            return (
                next(
                    (value for value, condition in e.args if self._is_true_near_point(condition)),
                    None,
                )
                or sp.S.Zero
            )
        if isinstance(e, Indicator):
            return sp.Integer(self._is_true_near_point(e.condition))
        if isinstance(e, sp.Abs | sp.sign):
            sign = sp.Integer(self.determine_sign(self.get_series(e.args[0])))
            return sign * e.args[0] if isinstance(e, sp.Abs) else sign
        first, others = e.args[0], e.func(*e.args[1:])
        return (
            first
            if (self.determine_sign(self.get_series(first - others)) > 0) == isinstance(e, sp.Max)
            else others
        )

    def _is_true_near_point(self, condition: sp.Basic) -> bool:
        if isinstance(condition, sp.And | sp.Or):
            return (all if isinstance(condition, sp.And) else any)(
                map(self._is_true_near_point, condition.args)
            )
        if self.symbol not in condition.free_symbols:
            if (holds := self.assumptions.decide(condition)) is None:
                raise UndecidedSeriesError
            return bool(holds)
        if not condition.is_Relational:
            raise UndecidedSeriesError
        return bool(
            condition.func(self.determine_sign(self.get_series(condition.lhs - condition.rhs)), 0)
        )

    def _expand_special_function(self, e: sp.Expr) -> Transseries:
        *orders, z = e.args
        if any(self.symbol in order.free_symbols for order in orders):
            raise UndecidedSeriesError
        argument_limit = self.evaluate_limit(self.get_series(z))
        if argument_limit.is_infinite:
            return self.get_series(
                _expand_at_infinity(e, z * sp.sign(argument_limit), argument_limit > 0, self.length)
            )
        if isinstance(e, sp.zeta) and not orders and argument_limit == 1:
            return self.get_series(1 / (z - 1) + sp.EulerGamma + _Bounded(z - 1))
        if (
            isinstance(e, _ANALYTIC_ON_POSITIVES)
            and argument_limit == 0
            and self.determine_sign(self.get_series(z)) > 0
        ):
            return self.get_series(_expand_at_zero(e, self.assumptions))
        if isinstance(e, sp.zeta):
            analytic = not orders and self.assumptions.is_positive(argument_limit - 1)
        else:
            analytic = isinstance(e, _ENTIRE) or (
                isinstance(e, _ANALYTIC_ON_POSITIVES)
                and self.assumptions.is_positive(argument_limit)
            )
        if not analytic:
            raise UndecidedSeriesError
        u = sp.Dummy("u", real=True)
        derivatives = _list_derivatives(e.func(*orders, u), u, self.length)
        taylor = [
            derivative_term.subs(u, argument_limit) / sp.factorial(k)
            for k, derivative_term in enumerate(derivatives)
        ]
        return self.compose(taylor, self.split_by_growth(self.get_series(z))[2])


def _list_derivatives(f: sp.Expr, u: sp.Symbol, count: int) -> list[sp.Expr]:
    """Return f, f′, f″ and so on: `count` expressions in all."""
    return list(accumulate([u] * (count - 1), compute_derivative, initial=f))


def _summarize_term(summary: SampleSum | SampleMean, term: sp.Expr) -> sp.Expr:
    """Return `summary` applied to `term`, with the constant factors moved outside."""
    constant = sp.Mul(
        *(f for f in sp.Mul.make_args(term) if not summary.observations.is_varying(f))
    )
    return constant * summary.replace_term(term / constant)


def _expand_log_gamma(z: sp.Expr, length: int) -> tuple[sp.Expr, sp.Expr]:
    """Return the first terms of Stirling's series for log Γ(`z`), and the order of the
    remainder.
    """
    corrections = (
        sp.bernoulli(2 * k) / (2 * k * (2 * k - 1) * z ** (2 * k - 1)) for k in range(1, length)
    )
    leading_terms = (z - sp.S.Half) * sp.log(z) - z + sp.log(2 * sp.pi) / 2
    return leading_terms + sp.Add(*corrections), z ** (1 - 2 * length)


def _expand_at_infinity(e: sp.Expr, z: sp.Expr, is_positive: bool, length: int) -> sp.Expr:
    """Return the expansion of `e` for large `z`. Its argument is z if `is_positive`, else −z."""
    order, sign = e.args[0], 1 if is_positive else -1
    if isinstance(e, sp.sin | sp.cos):
        return _Bounded(2 + 1 / z)
    if isinstance(e, sp.floor | sp.ceiling):
        return sign * z + _Bounded(2 + 1 / z)
    if isinstance(e, sp.atan):
        return sign * (sp.pi / 2 - sp.atan(1 / z))
    if isinstance(e, sp.erf | sp.erfc | Phi):
        u = z / sp.sqrt(2) if isinstance(e, Phi) else z
        terms = (sp.factorial2(2 * k - 1) / (-2 * u**2) ** k for k in range(length))
        tail = (
            sp.exp(-(u**2)) / (u * sp.sqrt(sp.pi)) * (sp.Add(*terms) + _Bounded(z ** (-2 * length)))
        )
        erf = sign * (1 - tail)
        return {sp.erf: erf, sp.erfc: 1 - erf, Phi: (1 + erf) / 2}[e.func]
    if not is_positive:
        raise UndecidedSeriesError
    if isinstance(e, sp.gamma):
        expansion, remainder = _expand_log_gamma(z, length)
        return sp.exp(expansion + _Bounded(remainder))
    if isinstance(e, sp.loggamma) or (
        isinstance(e, sp.polygamma) and order.is_Integer and order >= 0
    ):
        derivative_order = int(order) + 1 if isinstance(e, sp.polygamma) else 0
        expansion, remainder = (
            _list_derivatives(f, _LARGE_ARGUMENT, derivative_order + 1)[-1]
            for f in _expand_log_gamma(_LARGE_ARGUMENT, length)
        )
        return expansion.xreplace({_LARGE_ARGUMENT: z}) + _Bounded(
            remainder.xreplace({_LARGE_ARGUMENT: z})
        )
    if isinstance(e, sp.besseli | sp.besselk):
        bessel_sign = -1 if isinstance(e, sp.besseli) else 1
        terms = (
            sp.Mul(
                *(
                    bessel_sign * (4 * order**2 - (2 * j - 1) ** 2) / (8 * j * z)
                    for j in range(1, k + 1)
                )
            )
            for k in range(length)
        )
        prefactor = sp.exp(-bessel_sign * z) * sp.sqrt(sp.pi**bessel_sign / (2 * z))
        return prefactor * (sp.Add(*terms) + _Bounded(z**-length))
    if isinstance(e, sp.uppergamma | sp.lowergamma):
        tail = z ** (order - 1) * sp.exp(-z) * (1 + (order - 1) / z + _Bounded(z**-2))
        return tail if isinstance(e, sp.uppergamma) else sp.gamma(order) - tail
    if isinstance(e, sp.zeta) and len(e.args) == 1:
        return 1 + 2**-z + _Bounded(3**-z)
    raise UndecidedSeriesError


def _expand_at_zero(e: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Return the expansion of `e` for a small positive argument."""
    order, z = e.args[0], e.args[-1]
    if isinstance(e, sp.gamma):
        return sp.gamma(z + 1) / z
    if isinstance(e, sp.loggamma):
        return sp.loggamma(z + 1) - sp.log(z)
    if isinstance(e, sp.polygamma) and order.is_Integer:
        return sp.polygamma(order, z + 1) + sp.factorial(order) / (-z) ** (order + 1)
    if isinstance(e, sp.besseli) and assumptions.is_positive(order + 1):
        series = 1 + z**2 / (4 * (order + 1)) + _Bounded(z**4)
        return (z / 2) ** order / sp.gamma(order + 1) * series
    if isinstance(e, sp.besselk) and order == 0:
        return sp.log(2 / z) - sp.EulerGamma + _Bounded(z)
    if isinstance(e, sp.besselk) and assumptions.is_nonzero(order):
        magnitude = order * sign if (sign := assumptions.find_sign(order)) else sp.Abs(order)
        return sp.gamma(magnitude) / 2 * (2 / z) ** magnitude * (1 + _Bounded(z**magnitude + z))
    if isinstance(e, sp.lowergamma | sp.uppergamma) and assumptions.is_positive(order):
        lower_integral = z**order * (1 / order - z / (order + 1) + _Bounded(z**2))
        return lower_integral if isinstance(e, sp.lowergamma) else sp.gamma(order) - lower_integral
    raise UndecidedSeriesError

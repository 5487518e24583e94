"""The log backend: a value as a sign and a logarithm, with a bound on its rounding error.

Nothing overflows on this scale, and 1 − x stays accurate however near x is to 1. Other cancellation
increases the bound, and the caller can then use `precise`.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache, reduce
from typing import NamedTuple, Self

import numpy as np
import sympy as sp

from symstat.algebra.functions import Cdf, Indicator, Phi, Quantile
from symstat.algebra.sample import SampleProduct, Summary
from symstat.numeric.evaluation import special_functions
from symstat.numeric.evaluation.float import FloatEvaluator
from symstat.numeric.evaluation.mpmath import MpmathEvaluator
from symstat.numeric.evaluation.traversal import Evaluator
from symstat.numeric.finite_differences import differentiate_log, is_simple_derivative
from symstat.numeric.values import EPSILON, Array, Values
from symstat.numeric.weights import get_weights, sum_weighted

_HUGE = 1e300


class SignedLog(NamedTuple):
    """The number sign · exp(log). `error` bounds the error of `log`, so it is a relative error.

    An error of 1 means rounding noise with a known magnitude; nan or inf means an unknown value.
    """

    sign: Array
    log: Array
    error: Array

    @classmethod
    def from_float(cls, value: Array, error: Array = 0.0) -> SignedLog:
        log = np.log(np.abs(value))
        return cls(np.sign(value), log, error + _compute_rounding_error(log))

    @property
    def value(self) -> Array:
        return self.sign * np.exp(self.log)

    def negate(self) -> SignedLog:
        return SignedLog(-self.sign, self.log, self.error)

    def multiply(self, other: SignedLog) -> SignedLog:
        return SignedLog(self.sign * other.sign, self.log + other.log, self.error + other.error)

    def add(self, other: SignedLog) -> SignedLog:
        max_log = np.maximum(self.log, other.log)
        difference = np.fmin(-np.abs(self.log - other.log), 0.0)
        ratio = np.exp(difference)
        first = self.log >= other.log
        error = np.where(first, self.error + other.error * ratio, other.error + self.error * ratio)
        opposed = self.sign * other.sign < 0
        change = np.log1p(np.where(opposed, -ratio, ratio))
        if np.count_nonzero(opposed):
            remainder = np.maximum(-np.expm1(difference), np.minimum(error, 1.0))
            change = np.where(opposed & (ratio > 0.5), np.log(remainder), change)
        log = max_log + change
        error = np.where(error == 0, 0.0, error * np.exp(-change)) + _compute_rounding_error(log)
        return SignedLog(np.where(first, self.sign, other.sign), log, error)

    def select(self, condition: Array, other: SignedLog) -> SignedLog:
        return SignedLog(*(np.where(condition, a, b) for a, b in zip(self, other, strict=True)))


ZERO = SignedLog(np.float64(0), np.float64(-np.inf), np.float64(0))
_UNDEFINED = SignedLog(np.float64(np.nan), np.float64(np.nan), np.float64(np.nan))


def _compute_rounding_error(log: Array) -> Array:
    size = np.abs(log)
    return EPSILON * np.where(size < np.inf, size, 0.0)


@lru_cache(maxsize=256)
def _convert_number(number: float) -> SignedLog:
    return SignedLog.from_float(np.float64(number))


def _is_outside_float_range(expr: sp.Basic) -> bool:
    if expr.is_Float:
        return not 1 / _HUGE < abs(float(expr)) < _HUGE
    return bool(expr.is_Rational and max(abs(expr.p), expr.q) > _HUGE)


class LogEvaluator(Evaluator[SignedLog]):
    """The log backend, at the values of `floats`. `given` holds values that a float would round."""

    def __init__(
        self, floats: FloatEvaluator, given: Mapping[sp.Basic, SignedLog] | None = None
    ) -> None:
        super().__init__(given)
        self.floats, self._given = floats, given or {}

    def bind(self, values: Values) -> Self:
        given = {s: value for s, value in self._given.items() if s.free_symbols.isdisjoint(values)}
        return type(self)(self.floats.bind(values), given)

    def evaluate_real(self, expr: sp.Basic) -> Array:
        """Return the float value, which keeps integers exact, wherever it is no less accurate."""
        float_value = self.floats(expr)
        if expr.is_Atom:
            return float_value
        scaled = self(expr)
        value = scaled.value
        return np.where(
            np.abs(float_value - value) > 4 * (scaled.error + EPSILON) * np.abs(value),
            value,
            np.where(np.isfinite(float_value), float_value, value),
        )

    def _convert_exact(self, expr: sp.Basic) -> SignedLog:
        return SignedLog.from_float(self.floats(expr))

    def _convert_rounded(self, expr: sp.Basic) -> SignedLog:
        value = self.floats(expr)
        return SignedLog.from_float(value, np.where(np.isfinite(value), 1e-14, np.inf))

    def visit_symbol(self, expr: sp.Symbol) -> SignedLog:
        return self._convert_exact(expr)

    def visit_constant(self, expr: sp.Basic) -> SignedLog:
        if not _is_outside_float_range(expr):
            return (
                _convert_number(float(self.floats(expr)))
                if expr.is_Rational
                else self._convert_exact(expr)
            )
        mp = special_functions.get_mp_context()
        number = MpmathEvaluator(self.floats.evaluate_operator, {})(expr)
        log = np.float64(mp.log(abs(number)))
        return SignedLog(np.float64(mp.sign(number)), log, _compute_rounding_error(log))

    def visit_sum(self, expr: sp.Expr) -> SignedLog:
        return reduce(SignedLog.add, map(self, expr.args))

    def visit_exp(self, expr: sp.exp) -> SignedLog:
        return _compute_exp(self(expr.args[0]))

    def visit_log(self, expr: sp.log) -> SignedLog:
        return _compute_log(self(expr.args[0]))

    def visit_extremum(self, expr: sp.Expr) -> SignedLog:
        result, *others = map(self, expr.args)
        for other in others:
            is_greater = result.add(other.negate()).sign > 0
            result = result.select(is_greater == isinstance(expr, sp.Max), other)
        return result

    def visit_connective(self, expr: sp.Basic) -> SignedLog:
        return SignedLog.from_float(1.0 * self.floats(expr))

    def visit_indicator(self, expr: Indicator) -> SignedLog:
        return self._convert_exact(expr)

    def visit_piecewise(self, expr: sp.Piecewise) -> SignedLog:
        result = _UNDEFINED
        for branch, condition in reversed(expr.args):
            result = self(branch).select(self.floats(condition), result)
        return result

    def visit_summary(self, expr: Summary) -> SignedLog:
        variable = expr.observations.variables[0]
        if not isinstance(expr, SampleProduct) or variable not in self.floats.data:
            return self._convert_rounded(expr)
        terms = LogEvaluator(self.floats.bind_observations(expr.observations))(expr.term)
        sign, log, error = np.broadcast_arrays(*terms)
        weights = get_weights(self.floats.data, variable)
        sign = np.prod(sign if weights is None else sign**weights, axis=-1)
        return SignedLog(sign, sum_weighted(log, weights), sum_weighted(error, weights))

    def visit_distribution_function(self, expr: Cdf | Quantile) -> SignedLog:
        return self._convert_rounded(expr)

    def visit_substitution(self, expr: sp.Subs) -> SignedLog:
        values = dict(zip(expr.variables, map(self.floats, expr.point), strict=True))
        return self.bind(values)(expr.expr)

    def visit_derivative(self, expr: sp.Derivative) -> SignedLog:
        if is_simple_derivative(expr):
            return self._evaluate_derivative(expr.expr, expr.variables[0])
        return self._convert_rounded(expr)

    def visit_accumulation(self, expr: sp.Expr) -> SignedLog:
        return self._convert_rounded(expr)

    def visit_function(self, expr: sp.Expr) -> SignedLog:
        if ratio := special_functions.GAMMA_RATIOS.get(expr.func):
            arguments = ratio(*map(self.evaluate_real, expr.args))
            sign, log, size = special_functions.compute_log_gamma_ratio(*arguments)
            return SignedLog(np.where(log == -np.inf, 0.0, sign), log, 4 * EPSILON * (size + 1))
        match expr:
            case sp.Abs():
                inner = self(expr.args[0])
                return inner._replace(sign=np.abs(inner.sign))
            case sp.besseli():
                return self._evaluate_bessel_i(expr)
            case sp.cosh() | sp.sinh():
                return self._evaluate_hyperbolic(expr)
            case sp.besselk():
                return self._evaluate_bessel_k(expr)
            case Phi():
                return self._evaluate_normal_cdf(expr.args[0], 1.0)
            case sp.erfc():
                return self._evaluate_normal_cdf(expr.args[0], -np.sqrt(2)).multiply(
                    SignedLog.from_float(2.0, EPSILON)
                )
        return (
            self._convert_exact(expr)
            if expr.func in _STEP_FUNCTIONS
            else self._evaluate_function(expr)
        )

    def _evaluate_derivative(self, body: sp.Expr, symbol: sp.Symbol) -> SignedLog:
        derivative, error = differentiate_log(
            lambda at: self.bind({symbol: at})(body), self.floats(symbol)
        )
        size = np.maximum(np.abs(derivative), error)
        relative_error = np.where(error == 0, 0.0, np.where(error < np.inf, error / size, np.inf))
        return self(body).multiply(
            SignedLog.from_float(np.copysign(size, derivative), relative_error)
        )

    def visit_product(self, expr: sp.Expr) -> SignedLog:
        product = reduce(SignedLog.multiply, map(self, expr.args))
        for factor in expr.args:
            if isinstance(factor, Indicator):
                product = ZERO.select(self.floats(factor) == 0, product)
        return product

    def visit_power(self, expr: sp.Pow) -> SignedLog:
        base, exponent = self(expr.base), expr.exp
        p = self.evaluate_real(exponent)
        log, error = p * base.log, np.abs(p) * base.error
        if not exponent.is_Rational:
            error = error + _compute_rounding_error(log) * (1 + self(exponent).error / EPSILON)
        if np.count_nonzero(noise := base.error > 0.5):
            error = np.where(noise, np.where(p > 0, np.maximum(error, 1.0), np.inf), error)
        sign = np.where(base.sign < 0, np.power(-1.0, p), np.where(p < 0, 1.0, base.sign))
        if np.count_nonzero(p == 0):
            return SignedLog.from_float(np.float64(1)).select(p == 0, SignedLog(sign, log, error))
        return SignedLog(sign, log, error)

    def _evaluate_normal_cdf(self, argument: sp.Expr, factor: float) -> SignedLog:
        z = factor * self.evaluate_real(argument)
        tail = special_functions.compute_normal_cdf(-np.abs(z))
        log = np.where(z > 0, np.log1p(-tail), np.log(tail))
        if np.any(underflows := z < -35):
            from scipy.special import log_ndtr

            log = np.where(underflows, np.maximum(log_ndtr(z), -_HUGE), log)
        steepness = np.minimum(np.abs(z), 40) * np.where(z > 0, np.minimum(z, 40) + 1, 1 / 20) + 1
        error = np.abs(log) * steepness * (self(argument).error + EPSILON)
        return SignedLog(np.float64(1), log, np.where(z > 37, 1e-300, error))

    def _evaluate_bessel_i(self, expr: sp.besseli) -> SignedLog:
        """At a large order I_k(z) underflows, but its series is short."""
        order, z = map(self.evaluate_real, expr.args)
        k = np.where(order == np.round(order), np.abs(order), order)
        series = 1.0
        for j in range(20, 0, -1):
            series = 1 + series * z * z / (4 * j * (k + j))
        _, log_factorial, size = special_functions.compute_log_gamma_ratio([k + 1], [])
        power = k * np.log(z / 2)
        error = 4 * EPSILON * (size + np.abs(power)) + k * self(expr.args[1]).error
        by_series = SignedLog(np.float64(1), power - log_factorial + np.log(series), error)
        uses_series = (k > 30) & (z > 0) & (z * z < 4 * k)
        if np.all(uses_series):
            return by_series
        large = (z > 500) & (z > 4 * order**2)
        if not np.any(large):
            return by_series.select(uses_series, self._evaluate_function(expr))
        # I_k(z) overflows above z = 713, where its asymptotic expansion has full precision.
        log = z + np.log(_sum_hankel_series(order, -z) / np.sqrt(2 * np.pi * z))
        asymptotic = SignedLog(np.float64(1), log, z * (self(expr.args[1]).error + EPSILON))
        return asymptotic.select(
            large, by_series.select(uses_series, self._evaluate_function(expr))
        )

    def _evaluate_hyperbolic(self, expr: sp.cosh | sp.sinh) -> SignedLog:
        """Return cosh z or sinh z, which equal ±exp(|z|)/2 to full precision for |z| > 30."""
        z = self.evaluate_real(expr.args[0])
        sign = np.sign(z) if isinstance(expr, sp.sinh) else np.float64(1)
        error = np.abs(z) * (self(expr.args[0]).error + EPSILON)
        asymptotic = SignedLog(sign, np.abs(z) - np.log(2), error)
        return asymptotic.select(np.abs(z) > 30, self._evaluate_function(expr))

    def _evaluate_bessel_k(self, expr: sp.besselk) -> SignedLog:
        """Return K(z). It underflows at large z, where its asymptotic expansion is short."""
        order, z = map(self.evaluate_real, expr.args)
        series = _sum_hankel_series(order, z)
        log = np.maximum(np.log(series * np.sqrt(np.pi / (2 * z))) - z, -_HUGE)
        asymptotic = SignedLog(
            np.float64(1), log, np.abs(log) * (self(expr.args[1]).error + EPSILON)
        )
        return asymptotic.select((z > 500) & (z > 4 * order**2), self._evaluate_function(expr))

    def _evaluate_function(self, expr: sp.Basic) -> SignedLog:
        parts = special_functions.get_arguments(expr)
        args = [self.evaluate_real(part) for part in parts]
        inherited = sum(self(part).error for part in parts) + 4 * EPSILON
        value = special_functions.apply_function(expr, args)
        if expr.func in special_functions.ELEMENTARY:
            perturbed = special_functions.apply_function(
                expr, [arg * (1 + inherited) for arg in args]
            )
            error = np.where(perturbed == value, 0.0, np.abs(perturbed / value - 1)) + EPSILON
        else:
            error = inherited * (16 + np.abs(np.log(np.abs(value))))
        # A 0 or an infinity may be an underflow or an overflow.
        out_of_range = ~np.isfinite(value) | ((value == 0) & (self(parts[-1]).sign != 0))
        return SignedLog.from_float(
            value, np.where(out_of_range, np.inf, np.where(value == 0, 0.0, error))
        )


_STEP_FUNCTIONS = (sp.sign, sp.floor, sp.ceiling, sp.Mod, sp.Heaviside, sp.KroneckerDelta)


def _sum_hankel_series(order: Array, z: Array) -> Array:
    """Return the series in the asymptotic expansion of K(z), which at −z is that of I(z)."""
    series = 1.0
    for j in range(12, 0, -1):
        series = 1 + series * (4 * order**2 - (2 * j - 1) ** 2) / (8 * j * z)
    return series


def _compute_exp(argument: SignedLog) -> SignedLog:
    log = np.clip(argument.value, -_HUGE, _HUGE)
    return SignedLog(np.float64(1), log, np.abs(log) * (argument.error + EPSILON))


def _compute_log(argument: SignedLog) -> SignedLog:
    size = np.maximum(np.abs(argument.log), argument.error)
    sign = np.where(argument.sign < 0, np.nan, np.where(argument.log < 0, -1.0, 1.0 * (size > 0)))
    error = np.where(argument.error == 0, 0.0, argument.error / size)
    noise = (argument.error > 0.5) & (argument.error > 1e-3 * size)
    log = np.log(size)
    return SignedLog(sign, log, np.where(noise, np.inf, error + _compute_rounding_error(log)))

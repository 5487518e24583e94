"""The mpmath backend: the value of an expression at one point, to any precision."""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any, Self

import numpy as np
import sympy as sp

from symstat.algebra import sample
from symstat.algebra.deadline import check_deadline
from symstat.algebra.functions import Cdf, Indicator, Quantile
from symstat.algebra.groups import GroupStatistic
from symstat.numeric.evaluation import special_functions
from symstat.numeric.evaluation.float import FloatEvaluator, OperatorFunction
from symstat.numeric.evaluation.traversal import Evaluator, is_logarithmic, split_outermost_limits
from symstat.numeric.values import Data, UnevaluableError, Values
from symstat.numeric.weights import find_median_indexes, get_weights_key

_MAX_LOOP_LENGTH = 5000
# Above this, the exponent of exp(z) is itself too large to compute in time.
_MAX_EXPONENT = 1e300


@lru_cache(maxsize=4096)
def _evaluate_function_cached(node: sp.Basic, mp: Any, precision: int, *args: Any) -> Any:
    """Return a special function's value. `mp` and `precision` serve only as cache keys."""
    return special_functions.get_mpmath_function(node)(*args)


class MpmathEvaluator(Evaluator[Any]):
    """The mpmath backend, at one point and at the precision of the thread's context."""

    undefined_errors = special_functions.MPMATH_ERRORS

    def __init__(
        self,
        evaluate_operator: OperatorFunction,
        values: Values,
        data: Data | None = None,
        known: Mapping[sp.Basic, Any] | None = None,
    ) -> None:
        super().__init__(known)
        self.evaluate_operator, self.values, self.data = evaluate_operator, values, data or {}
        self.mp = special_functions.get_mp_context()

    def bind(self, values: Values) -> Self:
        return type(self)(self.evaluate_operator, {**self.values, **values}, self.data)

    def evaluate_real(self, expr: sp.Basic) -> Any:
        return special_functions.convert_to_real(self(expr))

    def visit_symbol(self, expr: sp.Symbol) -> Any:
        if expr not in self.values:
            raise UnevaluableError(f"{expr} has no value")
        return self._convert_number(self.values[expr])

    def visit_sum(self, expr: sp.Expr) -> Any:
        return self.mp.fsum(map(self, expr.args))

    def visit_power(self, expr: sp.Pow) -> Any:
        base, exponent = self(expr.base), self(expr.exp)
        if base and abs(exponent) > 1e9 and not base.imag and base > 0:
            return self._compute_exp(exponent * self.mp.log(base))
        return base**exponent if abs(exponent) < _MAX_EXPONENT else self.mp.nan

    def visit_exp(self, expr: sp.exp) -> Any:
        return self._compute_exp(self(expr.args[0]))

    def visit_log(self, expr: sp.log) -> Any:
        return self.mp.log(*map(self, expr.args))

    def visit_extremum(self, expr: sp.Expr) -> Any:
        choose = max if isinstance(expr, sp.Max) else min
        return self._select(choose, map(self.evaluate_real, expr.args))

    def visit_connective(self, expr: sp.Basic) -> Any:
        match expr:
            case sp.Not():
                return not self(expr.args[0])
            case sp.ITE():
                return self(expr.args[1 if self(expr.args[0]) else 2])
            case sp.Xor():
                return sum(map(self, expr.args)) % 2 == 1
        return (all if isinstance(expr, sp.And) else any)(map(self, expr.args))

    def visit_indicator(self, expr: Indicator) -> Any:
        return self.mp.mpf(int(self(expr.condition)))

    def visit_piecewise(self, expr: sp.Piecewise) -> Any:
        return next((self(value) for value, where in expr.args if self(where)), self.mp.nan)

    def visit_distribution_function(self, expr: Cdf | Quantile) -> Any:
        if isinstance(expr, GroupStatistic):
            data = {s: np.asarray(column, float) for s, column in self.data.items()}
            values = {s: float(self(s)) for s in expr.free_symbols if s in self.values}
            return self.mp.mpf(float(FloatEvaluator(self.evaluate_operator, values, data)(expr)))
        distribution, point = expr.args
        known = {a: np.float64(self.evaluate_real(a)) for a in (*distribution.arguments, point)}
        return self._convert_number(FloatEvaluator(self.evaluate_operator, {}, known=known)(expr))

    def visit_function(self, expr: sp.Expr) -> Any:
        function = special_functions.get_mpmath_function(expr)
        args = [self(arg) for arg in special_functions.get_arguments(expr)]
        if any(self.mp.isnan(arg) or _MAX_EXPONENT < abs(arg) < self.mp.inf for arg in args):
            return self.mp.nan
        if expr.func in special_functions.ELEMENTARY:
            return function(*args)
        return _evaluate_function_cached(expr, self.mp, self.mp.prec, *args)

    def _convert_number(self, value: Any) -> Any:
        if isinstance(value, Fraction):
            return self.mp.mpf(value.numerator) / value.denominator
        if isinstance(value, sp.Basic):
            return self(value)
        return self.mp.convert(
            value.item() if isinstance(value, np.ndarray | np.generic) else value
        )

    def visit_constant(self, expr: sp.Basic) -> Any:
        mp = self.mp
        if expr.is_Rational:
            return mp.mpf(expr.p) / expr.q
        if expr in (sp.true, sp.false):
            return bool(expr)
        named = {sp.oo: mp.inf, -sp.oo: -mp.inf, sp.zoo: mp.nan, sp.nan: mp.nan, sp.I: mp.j}
        if expr in named:
            return named[expr]
        if not (expr.is_Number or expr.is_NumberSymbol):
            raise UnevaluableError(f"{expr} is not a number")
        return mp.make_mpf(expr._as_mpf_val(mp.prec))

    def visit_product(self, expr: sp.Expr) -> Any:
        """Return the product. A zero indicator overrides an undefined factor, and 0 log 0 is 0."""
        if any(isinstance(factor, Indicator) and not self(factor) for factor in expr.args):
            return self.mp.zero
        product = self.mp.fprod(map(self, expr.args))
        if self.mp.isnan(product):
            remainder = (
                a for a in expr.args if not (is_logarithmic(a) and self(a) == -self.mp.inf)
            )
            return self.mp.zero if self.mp.fprod(map(self, remainder)) == 0 else product
        return product

    def _compute_exp(self, z: Any) -> Any:
        if abs(z) > _MAX_EXPONENT:
            return self.mp.inf if z.real > 0 else self.mp.zero
        return self.mp.exp(z)

    def _select(self, choose: Any, numbers: Any) -> Any:
        numbers = list(numbers)
        return self.mp.nan if any(map(self.mp.isnan, numbers)) else choose(numbers)

    def visit_summary(self, expr: sample.Summary) -> Any:
        mp = self.mp
        given = [v for v in expr.observations.variables if v in self.data]
        if not given:
            raise UnevaluableError(f"there are no observations of {expr.observations.variables[0]}")
        # An inner summary is the same at every observation.
        inner = {
            s: self(s)
            for s in expr.term.atoms(sample.Summary)
            if s.free_symbols <= set(self.values) - set(given)
        }
        rows = zip(*(self.data[v] for v in given), strict=True)
        bindings = ({**self.values, **dict(zip(given, row, strict=True))} for row in rows)
        evaluators = (
            MpmathEvaluator(self.evaluate_operator, v, self.data, inner) for v in bindings
        )
        terms = [evaluator.evaluate_real(expr.term) for evaluator in evaluators]
        weights = self.data.get(get_weights_key(expr.observations.variables[0]))
        if weights is not None and not isinstance(expr, sample.SampleMin | sample.SampleMax):
            return self._summarize_weighted(expr, terms, list(map(self._convert_number, weights)))
        size = len(terms)
        match expr:
            case sample.SampleSum():
                return mp.fsum(terms)
            case sample.SampleMean():
                return mp.fsum(terms) / size
            case sample.SampleProduct():
                return mp.fprod(terms)
            case sample.SampleVariance():
                mean = mp.fsum(terms) / size
                return mp.fsum((term - mean) ** 2 for term in terms) / (size - 1)
            case sample.SampleMin() | sample.SampleMax():
                return self._select(min if isinstance(expr, sample.SampleMin) else max, terms)
            case sample.SampleMedian():
                return self._select(
                    lambda t: (t[size // 2] + t[(size - 1) // 2]) / 2, sorted(terms)
                )
            case sample.OrderStatistic() | sample.Observation():
                k = self(expr.args[2])
                ordered = sorted(terms) if isinstance(expr, sample.OrderStatistic) else terms
                return ordered[int(k) - 1] if mp.isint(k) and 1 <= k <= size else mp.nan
        raise UnevaluableError("the order statistics are not one number")

    def _summarize_weighted(
        self, expr: sample.Summary, terms: list[Any], weights: list[Any]
    ) -> Any:
        mp, size = self.mp, self.mp.fsum(weights)
        match expr:
            case sample.SampleSum():
                return mp.fdot(terms, weights)
            case sample.SampleMean():
                return mp.fdot(terms, weights) / size
            case sample.SampleProduct():
                return mp.fprod(map(pow, terms, weights))
            case sample.SampleVariance():
                mean = mp.fdot(terms, weights) / size
                return mp.fdot([(term - mean) ** 2 for term in terms], weights) / (size - 1)
            case sample.Sorted():
                raise UnevaluableError("the order statistics are not one number")
        if not isinstance(expr, sample.Observation):
            if any(map(mp.isnan, terms)):
                return mp.nan
            terms, weights = map(list, zip(*sorted(zip(terms, weights, strict=True)), strict=True))
        cumulative = np.cumsum(np.array(weights, float))
        if isinstance(expr, sample.SampleMedian):
            return mp.fsum(terms[index] for index in find_median_indexes(cumulative)) / 2
        rank = self(expr.args[2])
        has_rank = all(map(mp.isint, [rank, *weights])) and 1 <= rank <= size
        return terms[np.searchsorted(cumulative, float(rank))] if has_rank else mp.nan

    def visit_derivative(self, expr: sp.Derivative) -> Any:
        *inner, (symbol, count) = expr.variable_count
        body = sp.Derivative(expr.expr, *inner) if inner else expr.expr
        order = int(self(count))
        # A body with only float precision needs a larger step than mpmath's default.
        has_float_precision = body.has(sp.Integral, Cdf, Quantile) or (
            body.has(sp.Sum) and body.has(sp.oo)
        )
        step = {"h": self.mp.mpf(10) ** (-15 / (order + 2))} if has_float_precision else {}
        return self.mp.diff(
            lambda bindings: self.bind({symbol: bindings})(body), self(symbol), order, **step
        )

    def visit_accumulation(self, expr: sp.Expr) -> Any:
        term, index, low, high = split_outermost_limits(expr)
        first, last = self.evaluate_real(low), self.evaluate_real(high)
        if not isinstance(expr, sp.Integral) and last - first <= _MAX_LOOP_LENGTH:
            check_deadline()
            steps = range(int(self.mp.floor(last - first)) + 1)
            terms = (self.bind({index: first + step})(term) for step in steps)
            return self.mp.fsum(terms) if isinstance(expr, sp.Sum) else self.mp.fprod(terms)
        values = {s: float(self.evaluate_real(s)) for s in expr.free_symbols}
        floats = FloatEvaluator(self.evaluate_operator, values, self.data)
        with np.errstate(all="ignore"):
            return self._convert_number(self.evaluate_operator(expr, floats))

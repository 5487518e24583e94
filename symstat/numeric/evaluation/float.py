"""The float backend: the value of an expression on NumPy arrays."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from functools import lru_cache, reduce
from typing import Any, Self, TypeAlias

import numpy as np
import sympy as sp

from symstat.algebra import sample
from symstat.algebra.deadline import check_deadline
from symstat.algebra.functions import Cdf, Indicator, Quantile
from symstat.numeric.evaluation import special_functions
from symstat.numeric.evaluation.traversal import Evaluator, is_logarithmic, split_outermost_limits
from symstat.numeric.values import Array, Data, UnevaluableError, Values
from symstat.numeric.weights import find_median_indexes, get_weights, sum_weighted

# Returns the value of an integral, long sum, derivative or distribution function. Those need
# quadrature, which itself evaluates expressions, so an evaluator receives this as an argument.
OperatorFunction: TypeAlias = Callable[[sp.Basic, "FloatEvaluator"], Array]

_CONNECTIVES: dict[Any, Callable[[Array, Array], Array]] = {
    sp.And: np.logical_and, sp.Or: np.logical_or, sp.Xor: np.logical_xor,
}  # fmt: skip

_REDUCTIONS: dict[Any, Callable[[Array], Array]] = {
    sample.SampleSum: lambda terms: terms.sum(axis=-1),
    sample.SampleMean: lambda terms: terms.mean(axis=-1),
    sample.SampleProduct: lambda terms: terms.prod(axis=-1),
    sample.SampleMin: lambda terms: terms.min(axis=-1),
    sample.SampleMax: lambda terms: terms.max(axis=-1),
    sample.SampleMedian: lambda terms: np.median(terms, axis=-1),
    sample.SampleVariance: lambda terms: (
        terms.var(axis=-1) * terms.shape[-1] / np.float64(terms.shape[-1] - 1)
    ),
    sample.Sorted: lambda terms: np.sort(terms, axis=-1),
}

_MAX_LOOP_LENGTH = 2000


class FloatEvaluator(Evaluator[Array]):
    """The NumPy backend, on arrays that broadcast. Call it under `np.errstate`."""

    def __init__(
        self,
        evaluate_operator: OperatorFunction,
        values: Values,
        data: Data | None = None,
        known: Mapping[sp.Basic, Array] | None = None,
    ) -> None:
        super().__init__(known)
        self.evaluate_operator, self.values, self.data = evaluate_operator, values, data or {}

    def bind(self, values: Values) -> Self:
        return type(self)(self.evaluate_operator, {**self.values, **values}, self.data)

    def evaluate_real(self, expr: sp.Basic) -> Array:
        return self(expr)

    def visit_constant(self, expr: sp.Basic) -> Array:
        return _convert_constant(expr)

    def visit_sum(self, expr: sp.Expr) -> Array:
        if expr.is_Add and (power := _match_power_minus_one(expr)) is not None:
            return -self(expr.args[0]) * self._evaluate_power_minus_one(power)
        return reduce(operator.add, map(self, expr.args))

    def visit_power(self, expr: sp.Pow) -> Array:
        return np.power(self(expr.base), self(expr.exp))

    def visit_exp(self, expr: sp.exp) -> Array:
        return np.exp(self(expr.args[0]))

    def visit_log(self, expr: sp.log) -> Array:
        return self._evaluate_log(expr.args[0])

    def _evaluate_log(self, argument: sp.Expr) -> Array:
        if not _is_one_plus(argument):
            return np.log(self(argument))
        remainder = reduce(operator.add, map(self, argument.args[1:]))
        if not np.any(cancels := remainder < -0.5):
            return np.log1p(remainder)
        return np.where(cancels, np.log(self(argument)), np.log1p(remainder))

    def _evaluate_power_minus_one(self, power: sp.Expr) -> Array:
        if power.func is sp.exp:
            return np.expm1(self(power.exp))
        log = self(power.exp) * self._evaluate_log(power.base)
        return np.where(np.abs(log) < 1e-3, np.expm1(log), self(power) - 1)

    def visit_extremum(self, expr: sp.Expr) -> Array:
        return reduce(np.maximum if isinstance(expr, sp.Max) else np.minimum, map(self, expr.args))

    def visit_connective(self, expr: sp.Basic) -> Array:
        if isinstance(expr, sp.Not):
            return np.logical_not(self(expr.args[0]))
        if isinstance(expr, sp.ITE):
            return np.where(*map(self, expr.args))
        return reduce(_CONNECTIVES[expr.func], map(self, expr.args))

    def visit_indicator(self, expr: Indicator) -> Array:
        return 1.0 * self(expr.condition)

    def visit_piecewise(self, expr: sp.Piecewise) -> Array:
        values, conditions = zip(*(map(self, pair.args) for pair in expr.args), strict=True)
        return np.select(conditions, values, np.nan)

    def visit_function(self, expr: sp.Expr) -> Array:
        arguments = [self(argument) for argument in special_functions.get_arguments(expr)]
        return special_functions.apply_function(expr, arguments)

    def visit_distribution_function(self, expr: Cdf | Quantile) -> Array:
        return self.evaluate_operator(expr, self)

    def visit_derivative(self, expr: sp.Derivative) -> Array:
        return self.evaluate_operator(expr, self)

    def visit_symbol(self, expr: sp.Symbol) -> Array:
        value = self.values.get(expr, self.data.get(expr))
        if value is None:
            raise UnevaluableError(f"{expr} has no value")
        return np.asarray(value, float)[()]

    def visit_product(self, expr: sp.Expr) -> Array:
        """Return the product. A zero indicator overrides an undefined factor, and 0 log 0 is 0."""
        product = reduce(operator.mul, map(self, expr.args))
        for factor in expr.args:
            if isinstance(factor, Indicator):
                product = np.where(self(factor) == 0, 0.0, product)
            elif is_logarithmic(factor) and np.any(np.isinf(self(factor))):
                remainder = reduce(operator.mul, (self(a) for a in expr.args if a is not factor))
                product = np.where((remainder == 0) & np.isinf(self(factor)), 0.0, product)
        return product

    def bind_observations(self, observations: sample.Observations) -> FloatEvaluator:
        """Return the evaluator for a summary's term, with one more axis: the observation."""
        if missing := [v for v in observations.variables[:1] if v not in self.data]:
            raise UnevaluableError(f"there are no observations of {missing[0]}")
        data = {v: np.asarray(column, float) for v, column in self.data.items()}
        values = {s: np.asarray(value, float)[..., None] for s, value in self.values.items()}
        values |= {v: data[v] for v in observations.variables if v in data}
        nested_data = {v: column[..., None, :] for v, column in data.items()}
        return FloatEvaluator(self.evaluate_operator, values, nested_data)

    def visit_summary(self, expr: sample.Summary) -> Array:
        observations = expr.observations
        if observations.variables[0] not in self.data:
            # A sum over the covariates alone needs no response.
            given = [v for v in observations.variables if v in self.data]
            observations = sample.Observations(observations.size, *given) if given else observations
        terms = np.atleast_1d(self.bind_observations(observations)(expr.term))
        size = np.shape(self.data[observations.variables[0]])[-1]
        terms = np.broadcast_to(terms, (*terms.shape[:-1], size))
        weights = get_weights(self.data, expr.observations.variables[0])
        if weights is not None and not isinstance(expr, sample.SampleMin | sample.SampleMax):
            return self._summarize_weighted(expr, terms, weights)
        if expr.func in _REDUCTIONS:
            return _REDUCTIONS[expr.func](terms)
        if isinstance(expr, sample.OrderStatistic):
            terms = np.sort(terms, axis=-1)
        chosen = np.asarray(self(expr.args[2]))[..., None] == np.arange(1, size + 1)
        return np.where(chosen.any(axis=-1), np.where(chosen, terms, 0).sum(axis=-1), np.nan)

    def _summarize_weighted(self, expr: sample.Summary, terms: Array, weights: Array) -> Array:
        size = weights.sum()
        match expr:
            case sample.SampleSum():
                return sum_weighted(terms, weights)
            case sample.SampleMean():
                return sum_weighted(terms, weights) / size
            case sample.SampleProduct():
                return np.power(terms, weights).prod(axis=-1)
            case sample.SampleVariance():
                deviations = terms - sum_weighted(terms, weights)[..., None] / size
                return sum_weighted(deviations**2, weights) / (size - 1)
            case sample.SampleMedian() | sample.OrderStatistic():
                order = np.argsort(terms, axis=-1)
                terms, weights = np.take_along_axis(terms, order, -1), weights[order]
            case sample.Sorted():
                raise UnevaluableError("the order statistics of weighted data are not listed")
        cumulative = np.cumsum(weights, axis=-1)
        if isinstance(expr, sample.SampleMedian):
            indexes = np.stack(find_median_indexes(cumulative), axis=-1)
            median = np.take_along_axis(terms, indexes, -1).mean(axis=-1)
            return np.where(np.isnan(terms).any(axis=-1), np.nan, median)
        rank = np.asarray(self(expr.args[2]))[..., None]
        # A rank exists only where every weight is an integer.
        has_rank = (rank % 1 == 0) & ~np.any(weights % 1)
        chosen = has_rank & (cumulative - weights < rank) & (rank <= cumulative)
        return np.where(chosen.any(axis=-1), np.where(chosen, terms, 0).sum(axis=-1), np.nan)

    def visit_accumulation(self, expr: sp.Expr) -> Array:
        if not isinstance(expr, sp.Integral):
            term, index, low, high = split_outermost_limits(expr)
            first, last = self(low), self(high)
            if np.any(last - first <= _MAX_LOOP_LENGTH):
                return self._accumulate_by_loop(expr, term, index, first, last)
        return self.evaluate_operator(expr, self)

    def _accumulate_by_loop(
        self, expr: sp.Basic, term: sp.Expr, k: sp.Symbol, low: Array, high: Array
    ) -> Array:
        combine, identity = (np.add, 0.0) if isinstance(expr, sp.Sum) else (np.multiply, 1.0)
        short = high - low <= _MAX_LOOP_LENGTH
        total = np.where(short, identity, np.nan)
        steps = np.floor(np.where(short, high - low, -1) + 1e-9)
        for step in range(int(steps.max()) + 1):
            check_deadline()
            value = self.bind({k: low + np.minimum(step, steps)})(term)
            total = combine(total, np.where(step <= steps, value, identity))
        return total


def _is_one_plus(expr: sp.Expr) -> bool:
    return bool(expr.is_Add) and expr.args[0] is sp.S.One


def _match_power_minus_one(total: sp.Add) -> sp.Expr | None:
    """Return the power in ±(eᵘ − 1) or ±((1 + u)ᵖ − 1), which cancel near u = 0, or None."""
    unit, term, *others = total.args
    if (
        unit is sp.S.One
        and term.is_Mul
        and term.args[0] is sp.S.NegativeOne
        and len(term.args) == 2
    ):
        term = term.args[1]
    elif unit is not sp.S.NegativeOne:
        return None
    near_one = term.func is sp.exp or (term.is_Pow and _is_one_plus(term.base))
    return term if near_one and not others else None


@lru_cache(maxsize=4096)
def _convert_constant(atom: sp.Basic) -> Array:
    if atom in (sp.true, sp.false):
        return np.bool_(bool(atom))
    if atom in (sp.zoo, sp.nan):
        return np.float64(np.nan)
    if not (atom.is_Number or atom.is_NumberSymbol):
        raise UnevaluableError(f"{atom} is not a real number")
    return np.float64(float(atom))

"""The nodes that need a numerical method: integrals, long sums, derivatives, cdfs and quantiles."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import sympy as sp

from symstat.algebra.deadline import check_deadline
from symstat.algebra.functions import Cdf, Quantile
from symstat.algebra.groups import GroupStatistic
from symstat.algebra.sample import Summary
from symstat.numeric.catalog_distributions import load_catalog_distribution
from symstat.numeric.distribution_functions import CLOSED_FORM_DISTRIBUTIONS, NumericDistribution
from symstat.numeric.evaluation.float import FloatEvaluator
from symstat.numeric.evaluation.log import LogEvaluator
from symstat.numeric.evaluation.mpmath import MpmathEvaluator
from symstat.numeric.evaluation.special_functions import get_mp_context
from symstat.numeric.evaluation.traversal import split_outermost_limits
from symstat.numeric.finite_differences import is_simple_derivative
from symstat.numeric.integration import integrate_between
from symstat.numeric.values import Array, Data, UnevaluableError, Values, add_sample_sizes

_MAX_ELEMENTS = 3000


def evaluate_operator(expr: sp.Basic, floats: FloatEvaluator) -> Array:
    """Return the value of the node at each element of the arrays that it depends on."""
    if isinstance(expr, GroupStatistic):
        from symstat.numeric.evaluation.groups import evaluate_group_statistic

        return evaluate_group_statistic(expr, floats)
    if isinstance(expr, Cdf | Quantile):
        distribution, point = expr.args
        function = evaluate_cdf if isinstance(expr, Cdf) else evaluate_quantile
        return function(
            distribution.family, [floats(a) for a in distribution.arguments], floats(point)
        )
    if is_simple_derivative(expr) and any(np.ndim(floats(s)) for s in expr.free_symbols):
        with np.errstate(all="ignore"):
            return _differentiate_numerically(expr, floats)
    return _evaluate_elementwise(expr, floats)


def evaluate_cdf(name: str, arguments: Sequence[Array], t: Array) -> Array:
    """Return P(X ≤ t) for the catalog distribution `name`."""
    return _find_numeric_distribution(name).compute_cdf(arguments, t)


def evaluate_quantile(name: str, arguments: Sequence[Array], p: Array) -> Array:
    """Return the least t with P(X ≤ t) ≥ p for the catalog distribution `name`."""
    return _find_numeric_distribution(name).compute_quantile(arguments, p)


def _find_numeric_distribution(name: str) -> NumericDistribution:
    return CLOSED_FORM_DISTRIBUTIONS.get(name) or load_catalog_distribution(name, evaluate_operator)


def _evaluate_accumulation(expr: sp.Basic, floats: FloatEvaluator) -> float:
    """Return an integral, sum or product at one point, or nan unless six digits are accurate."""
    body, variable, low, high = split_outermost_limits(expr)
    if isinstance(expr, sp.Product):
        return float(
            np.exp(_evaluate_accumulation(sp.Sum(sp.log(body), (variable, low, high)), floats))
        )
    estimate = integrate_between(floats, body, variable, low, high, isinstance(expr, sp.Sum))
    is_accurate = not estimate.diverges and estimate.error <= 1e-6 * estimate.scale + 1e-14
    return estimate.value if is_accurate else math.nan


def _differentiate_numerically(expr: sp.Derivative, floats: FloatEvaluator) -> Array:
    """Differentiate all elements at once, then recompute those with fewer than nine digits."""
    scaled = LogEvaluator(floats)
    derivative, size = scaled(expr), scaled(expr.expr).log
    value = np.array(derivative.value)
    is_inaccurate = ~(derivative.error * np.exp(np.minimum(derivative.log - size, 0)) < 1e-9)
    is_inaccurate &= ~np.isnan(size)
    if is_inaccurate.any():
        columns = {
            s: np.broadcast_to(floats(s), value.shape)[is_inaccurate] for s in expr.free_symbols
        }
        value[is_inaccurate] = _evaluate_elementwise(
            expr, FloatEvaluator(evaluate_operator, columns)
        )
    return value


@lru_cache(maxsize=256)
def _extract_summaries(expr: sp.Basic) -> tuple[sp.Basic, dict[sp.Symbol, sp.Basic]]:
    """Return `expr` with a symbol for each summary that it does not vary, and each symbol's
    source.
    """
    free = expr.free_symbols
    bound = free if isinstance(expr, sp.Derivative) else expr.atoms(sp.Symbol) - free
    summaries = (s for s in expr.atoms(Summary) if bound.isdisjoint(s.free_symbols))
    placeholders = {summary: sp.Dummy(real=True) for summary in sp.ordered(summaries)}
    masked = expr.xreplace(placeholders)
    inputs = {s: s for s in sp.ordered(free & masked.free_symbols if placeholders else free)}
    return masked, inputs | {dummy: summary for summary, dummy in placeholders.items()}


def _evaluate_elementwise(expr: sp.Basic, floats: FloatEvaluator) -> Array:
    (expr, inputs), data = _extract_summaries(expr), floats.data
    columns = {symbol: floats(source) for symbol, source in inputs.items()}
    samples = {v: np.asarray(data[v]) for v in data} if expr.has(Summary) else {}
    shapes = [*map(np.shape, columns.values()), *(s.shape[:-1] for s in samples.values())]
    shape = np.broadcast_shapes(*shapes)
    columns = {s: np.broadcast_to(column, shape) for s, column in columns.items()}
    samples = {v: np.broadcast_to(s, (*shape, s.shape[-1])) for v, s in samples.items()}
    keys = {
        index: tuple(np.asarray(a[index]).tobytes() for a in (*columns.values(), *samples.values()))
        for index in np.ndindex(shape)
    }
    distinct = {key: index for index, key in keys.items()}
    if len(distinct) > _MAX_ELEMENTS:
        raise UnevaluableError(
            f"at most {_MAX_ELEMENTS} integrals can be evaluated; got {len(distinct)}"
        )
    results = {}
    for key, index in distinct.items():
        check_deadline()
        point = {s: float(column[index]) for s, column in columns.items()}
        point_data = {v: s[index] for v, s in samples.items()}
        results[key] = (
            _evaluate_at_point(expr, point, point_data)
            if point_data
            else _evaluate_at_point_cached(expr, *point.items())
        )
    return np.reshape([results[key] for key in keys.values()], shape)


@lru_cache(maxsize=1024)
def _evaluate_at_point_cached(expr: sp.Basic, *point: tuple[sp.Symbol, float]) -> float:
    """Cached, because the same integrals recur in the information and in each bound."""
    return _evaluate_at_point(expr, dict(point), {})


def _evaluate_at_point(expr: sp.Basic, values: Values, data: Data) -> float:
    if any(map(math.isnan, values.values())):
        return math.nan
    if isinstance(expr, sp.Derivative):
        with get_mp_context().workdps(17):
            evaluator = MpmathEvaluator(
                evaluate_operator, add_sample_sizes(expr, values, data), data
            )
            return float(evaluator.evaluate_real(expr))
    return _evaluate_accumulation(expr, FloatEvaluator(evaluate_operator, values, data))

"""The values of formulas on one data set, accurately if it is small and quickly if it is large."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.groups import GroupStatistic
from symstat.algebra.sample import SampleMean, SampleSum, Summary
from symstat.io.load import DataSet
from symstat.numeric.evaluation.evaluate import create_float_evaluator, evaluate, evaluate_precisely
from symstat.numeric.maximization import Array
from symstat.numeric.weights import count_observations, get_weights, sum_weighted

# Up to this many observations, a formula is evaluated in high precision, against cancellation.
MAX_HIGH_PRECISION_ROWS = 500
# Small enough to stay in the cache, and to keep the memory that a formula takes bounded.
_BLOCK_SIZE = 16384


def count_rows(data: Mapping[sp.Symbol, Array]) -> int:
    """Return the number of rows of the longest column, which is the cost of a summary."""
    return max(map(len, data.values()))


def evaluate_on_data(
    expr: sp.Expr, values: Mapping[sp.Symbol, Any], data: Mapping[sp.Symbol, Array]
) -> float:
    """Return the value of `expr` on `data`, or NaN if it is not real."""
    if count_rows(data) <= MAX_HIGH_PRECISION_ROWS:
        result = float(evaluate_precisely(expr, values, data, digits=40))
        if 0 < abs(result) < 1e-12:
            return _remove_rounding_error(expr, values, data, result)
        if not np.isnan(result):
            return result
    elif (
        isinstance(data, DataSet)
        and not expr.has(GroupStatistic)
        and data.chebyshev_evaluator
        and not np.isnan(result := data.chebyshev_evaluator(expr, values))
    ):
        return result
    return float(DataFormulaEvaluator([expr], data)(values)[0])


def convert_to_decimals(values: Mapping[sp.Symbol, Any]) -> dict[sp.Symbol, Any]:
    """Return each float, alone or in an array, as the exact decimal that it prints as."""

    def convert(value: Any) -> Any:
        if np.ndim(value):
            return list(map(convert, value))
        return Fraction(repr(float(value))) if np.isfinite(value) else value

    return {symbol: convert(value) for symbol, value in values.items()}


def _remove_rounding_error(
    expr: sp.Expr, values: Mapping[sp.Symbol, Any], data: Mapping[sp.Symbol, Array], value: float
) -> float:
    """Reevaluate a small `value` on decimal data, so that mean(0.1, 0.2, −0.3) is exactly 0."""
    exact = float(
        evaluate_precisely(expr, convert_to_decimals(values), convert_to_decimals(data), digits=80)
    )
    if abs(exact) < 1e-25 * abs(value):
        return 0.0
    return value if np.isnan(exact) else exact


class DataFormulaEvaluator:
    """Evaluates formulas repeatedly. A summary that is free of the symbols is computed once."""

    def __init__(self, formulas: Sequence[sp.Expr], data: Mapping[sp.Symbol, Array]) -> None:
        self._formulas, self._data = formulas, data
        self._constants: dict[sp.Symbol, Any] = {}
        self._stages: list[dict[sp.Symbol, Summary]] = []
        outer = sp.Tuple(*formulas)
        while innermost := [s for s in outer.atoms(Summary) if not s.term.has(Summary)]:
            named = {sp.Dummy(real=True): summary for summary in sp.ordered(innermost)}
            outer = outer.xreplace({summary: name for name, summary in named.items()})
            fixed = {name: s for name, s in named.items() if self._is_fixed(s)}
            self._constants |= self._evaluate_summaries(fixed, self._constants)
            self._stages.append({name: s for name, s in named.items() if name not in fixed})
        self._outer = outer

    def _is_fixed(self, summary: Summary) -> bool:
        needed = summary.term.free_symbols.union(*(k.free_symbols for k in summary.args[2:]))
        return bool(needed <= {*self._data, *self._constants})

    def __call__(self, values: Mapping[sp.Symbol, Any]) -> Array:
        known = {**values, **self._constants}
        for stage in self._stages:
            known |= self._evaluate_summaries(stage, known)
        result = np.asarray(evaluate(self._outer, known), dtype=float)
        if np.isfinite(result).all() and all(
            np.isfinite(v) and v != 0 for v in (known[k] for s in self._stages for k in s)
        ):
            return result
        # A sum may overflow or underflow although the formula does not.
        return np.asarray(evaluate(list(self._formulas), values, self._data), dtype=float)

    def _evaluate_summaries(
        self, named: dict[sp.Symbol, Summary], known: Mapping[sp.Symbol, Any]
    ) -> dict[sp.Symbol, Any]:
        additive = {
            k: s
            for k, s in named.items()
            if isinstance(s, SampleSum | SampleMean) and not s.has(GroupStatistic)
        }
        result = {k: evaluate(s, known, self._data) for k, s in named.items() if k not in additive}
        for observations in dict.fromkeys(summary.observations for summary in additive.values()):
            sample_summaries = {k: s for k, s in additive.items() if s.observations == observations}
            response, blocks = observations.variables[0], []
            weights = get_weights(self._data, response)
            for start in range(0, len(self._data[response]), _BLOCK_SIZE):
                block_weights = None if weights is None else weights[start : start + _BLOCK_SIZE]
                block = {
                    v: self._data[v][start : start + _BLOCK_SIZE] for v in observations.variables
                }
                floats = create_float_evaluator({**known, **block})
                with np.errstate(all="ignore"):
                    blocks.append(
                        [
                            sum_weighted(floats(s.term), block_weights)
                            for s in sample_summaries.values()
                        ]
                    )
            count = count_observations(self._data, response)
            for (name, summary), total in zip(
                sample_summaries.items(), np.sum(blocks, axis=0), strict=True
            ):
                result[name] = total / count if isinstance(summary, SampleMean) else total
        return result

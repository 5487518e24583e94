"""Evaluation on a sample whose range is tiny relative to its values, where floats cancel.

A smooth term is effectively a polynomial on such a range, so its sum over any number of values is a
weighted sum over a few Chebyshev points, which can be computed in high precision.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.deadline import check_deadline
from symstat.algebra.functions import Indicator
from symstat.algebra.sample import SampleMean, SampleSum, Summary
from symstat.numeric.evaluation import special_functions
from symstat.numeric.evaluation.evaluate import create_mpmath_evaluator, evaluate
from symstat.numeric.values import Array, Data, Values
from symstat.numeric.weights import get_weights, is_weights_key, sum_weighted

_MAX_RELATIVE_RANGE = 1e-2
_DEGREE = 32
_DIGITS = 60
_BLOCK_SIZE = 16384
_NONSMOOTH_FUNCTIONS = (
    Indicator,
    sp.Abs,
    sp.sign,
    sp.Piecewise,
    sp.Max,
    sp.Min,
    sp.floor,
    sp.ceiling,
)


def is_narrow(column: Array) -> bool:
    low, high = column.min(), column.max()
    return bool(0 < high - low < _MAX_RELATIVE_RANGE * abs(low))


class ChebyshevEvaluator:
    """Evaluates formulas on one sample without covariates, by Chebyshev points and weights."""

    def __init__(self, variable: sp.Symbol, data: Data) -> None:
        self._variable, self._data, self._mp = (
            variable,
            dict(data),
            special_functions.get_mp_context(),
        )
        column, weights = data[variable], get_weights(data, variable)
        low, half = column.min(), (column.max() - column.min()) / 2
        blocks = [slice(start, start + _BLOCK_SIZE) for start in range(0, len(column), _BLOCK_SIZE)]
        chebyshev = np.polynomial.chebyshev.chebvander
        block_moments = [
            sum_weighted(
                chebyshev((column[block] - low) / half - 1, _DEGREE).T,
                None if weights is None else weights[block],
            )
            for block in blocks
        ]
        moments = np.sum(block_moments, axis=0)
        self._size = float(moments[0])
        with self._mp.workdps(_DIGITS):
            cosines = [self._mp.cospi(self._mp.mpf(j) / _DEGREE) for j in range(2 * _DEGREE)]
            endpoint_weights = [0.5, *[1] * (_DEGREE - 1), 0.5]
            self._points = [float(low) + float(half) * (1 + cosines[j]) for j in range(_DEGREE + 1)]
            # Row k maps the values at the points to the coefficient of the k-th polynomial.
            self._rows = [
                [
                    a * b * cosines[j * k % len(cosines)] * 2 / _DEGREE
                    for j, b in enumerate(endpoint_weights)
                ]
                for k, a in enumerate(endpoint_weights)
            ]
            self._weights = [
                self._mp.fdot(moments.tolist(), coefficients)
                for coefficients in zip(*self._rows, strict=True)
            ]

    @classmethod
    def from_data(cls, data: Data) -> ChebyshevEvaluator | None:
        variable, *others = (key for key in data if not is_weights_key(key))
        return None if others or not is_narrow(data[variable]) else cls(variable, data)

    def __call__(self, expr: sp.Expr, values: Values) -> float:
        check_deadline()
        known = dict(values)
        with self._mp.workdps(_DIGITS):
            while innermost := [s for s in expr.atoms(Summary) if not s.term.has(Summary)]:
                placeholders = {summary: sp.Dummy(real=True) for summary in innermost}
                known |= {
                    name: self._evaluate_summary(s, known) for s, name in placeholders.items()
                }
                expr = expr.xreplace(placeholders)
            return float(create_mpmath_evaluator(known).evaluate_real(expr))

    def _evaluate_summary(self, summary: Summary, known: Values) -> Any:
        mp, x = self._mp, self._variable
        if isinstance(summary, SampleSum | SampleMean) and not summary.term.has(
            *_NONSMOOTH_FUNCTIONS
        ):
            terms = [
                create_mpmath_evaluator({**known, x: node}).evaluate_real(summary.term)
                for node in self._points
            ]
            truncation_error = max(abs(mp.fdot(row, terms)) for row in self._rows[-2:])
            if truncation_error <= 1e-12 * max(abs(term - terms[0]) for term in terms) < mp.inf:
                total = mp.fdot(self._weights, terms)
                return total if isinstance(summary, SampleSum) else total / self._size
        floats = {symbol: float(value) for symbol, value in known.items()}
        return float(evaluate(summary, floats, self._data))

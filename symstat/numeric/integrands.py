"""Several integrands that share a weight, evaluated together at the same nodes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.deadline import check_deadline
from symstat.numeric.evaluation import special_functions
from symstat.numeric.evaluation.float import FloatEvaluator
from symstat.numeric.evaluation.log import ZERO, LogEvaluator, SignedLog
from symstat.numeric.evaluation.mpmath import MpmathEvaluator
from symstat.numeric.values import Array, Values
from symstat.records import record

# Terms below the first relative size are omitted; mpmath recomputes those above the second error.
NEGLIGIBLE = 1e-14
_MAX_RELATIVE_ERROR = 1e-9
_MAX_REFINEMENTS = 700
_NOISE_PROBE_COUNT = 8


@record
class Integrands:
    """Row 0 is the weight, and each further row is the weight times a factor."""

    weight: sp.Expr
    factors: tuple[sp.Expr, ...]
    variable: sp.Symbol
    evaluator: FloatEvaluator

    @property
    def row_count(self) -> int:
        return 1 + len(self.factors)

    def bind_variable(self, x: Array = np.nan) -> FloatEvaluator:
        return self.evaluator.bind({self.variable: x})

    def evaluate_endpoint(self, expr: sp.Expr) -> tuple[float, SignedLog]:
        """Return an endpoint as a float and on the log scale. It may use the variable's outer
        value.
        """
        return float(self.evaluator(expr)), LogEvaluator(self.evaluator)(expr)

    def evaluate_rows(
        self, x: Array, known: Mapping[sp.Basic, SignedLog] | None = None
    ) -> SignedLog:
        """Return every row at the nodes `x`.

        `known` has the variable, and expressions in it, more accurately than floats give them.
        """
        check_deadline()
        evaluator = LogEvaluator(self.bind_variable(x), known)
        weight = evaluator(self.weight)
        rows = [weight, *(weight.multiply(evaluator(factor)) for factor in self.factors)]
        terms = SignedLog(*np.empty((3, self.row_count, len(x))))
        for k, row in enumerate(rows):
            terms.sign[k], terms.log[k], terms.error[k] = row
        terms.error[np.isnan(terms.sign) | np.isnan(terms.error) | ~(terms.log < np.inf)] = np.inf
        vanishes = (terms.log[0] == -np.inf) & (terms.error[0] < 1)
        return ZERO.select(vanishes, terms) if vanishes.any() else terms

    def evaluate_precisely(self, anchor: sp.Expr, sign: float, log_offset: float) -> SignedLog:
        """Return every row at `anchor + sign · exp(log_offset)`, at the precision that it needs."""
        check_deadline()
        mp = special_functions.get_mp_context()
        constants = self._constants
        with mp.workdps(30 + int(abs(log_offset)) if np.isfinite(log_offset) else 30):
            x = self._create_mpmath_evaluator({}, constants)(anchor) + sign * mp.exp(log_offset)
            evaluator = self._create_mpmath_evaluator({self.variable: x}, constants)
            weight = evaluator.evaluate_real(self.weight)
            rows = [weight, *(weight and weight * evaluator.evaluate_real(f) for f in self.factors)]
        with mp.workdps(17):
            signs = np.array([float(mp.sign(row)) for row in rows])
            logs = np.array([float(mp.log(abs(row))) for row in rows])
        return SignedLog(signs, logs, np.where(logs < np.inf, 1e-14, np.inf))

    def _create_mpmath_evaluator(
        self, values: Values, known: dict[sp.Basic, Any]
    ) -> MpmathEvaluator:
        floats = self.evaluator.bind(values)
        return MpmathEvaluator(floats.evaluate_operator, floats.values, floats.data, known)

    @cached_property
    def _constants(self) -> dict[sp.Basic, Any]:
        """Special functions of the parameters alone, which would be slow at hundreds of digits."""
        calls = set().union(*(e.atoms(sp.Function) for e in (self.weight, *self.factors)))
        given = set(self.evaluator.values) - {self.variable}
        slow = [
            c
            for c in calls
            if c.func not in special_functions.ELEMENTARY and c.free_symbols <= given
        ]
        with special_functions.get_mp_context().workdps(30):
            evaluator = self._create_mpmath_evaluator({}, {})
            return {call: evaluator(call) for call in slow if isinstance(call, sp.Expr)}


@record
class IntegralTotals:
    """For each row: the integral, its error, that of the absolute value, and any divergence."""

    value: Array
    error: Array
    scale: Array
    diverges: Array

    @classmethod
    def create_zero(cls, rows: int) -> IntegralTotals:
        return cls(np.zeros(rows), np.zeros(rows), np.zeros(rows), np.zeros(rows, bool))

    def __add__(self, other: IntegralTotals) -> IntegralTotals:
        return IntegralTotals(
            self.value + other.value,
            self.error + other.error,
            self.scale + other.scale,
            self.diverges | other.diverges,
        )


def normalize_terms(terms: SignedLog) -> tuple[Array, Array, Array]:
    """Return the log of each row's largest term, and each term's size and error relative to it."""
    bounded = terms.error <= 1.5
    max_log = np.where(bounded, terms.log, -np.inf).max(axis=1, keepdims=True)
    max_log = np.where(np.isfinite(max_log), max_log, 0.0)
    size = np.where(bounded, np.exp(terms.log - max_log), 0.0)
    error_bound = np.exp(terms.log - max_log + terms.error) * np.minimum(terms.error, 1.0)
    # An inexact 0, such as one from a pole caused by rounding, has an unknown value.
    unknown = np.isnan(error_bound) | (~bounded & (terms.log == -np.inf))
    return max_log[:, 0], size, np.where(unknown, np.inf, error_bound)


def replace_column(terms: SignedLog, column: int, refined: SignedLog) -> None:
    improved = refined.error < terms.error[:, column]
    for old, new in zip(terms, refined, strict=True):
        old[improved, column] = new[improved]


def mask_significant_terms(size: Array) -> Array:
    """Return a mask of each row's range of significant terms, with a margin of two terms."""
    is_significant = (size > NEGLIGIBLE) | (size[0] > NEGLIGIBLE)
    count = size.shape[1]
    first, last = (
        is_significant.argmax(axis=1)[:, None],
        count - 1 - is_significant[:, ::-1].argmax(axis=1)[:, None],
    )
    return (np.arange(count) >= first - 2) & (np.arange(count) <= last + 2)


def _clear_noise(terms: SignedLog, tried: Array, recompute: Callable[[int], None]) -> None:
    """Zero each row that is all rounding noise and vanishes at higher precision at several nodes.

    An example is the score for a mixture's weights where the components are equal.
    """
    present = terms.log > -np.inf
    for row in np.flatnonzero(~(present & (terms.error < 0.3)).any(axis=1)):
        noisy = np.flatnonzero(present[row] & (terms.error[row] <= 1.5) & ~tried)
        if len(noisy) < 4 * _NOISE_PROBE_COUNT:
            continue
        largest = np.sort(noisy[np.argsort(-terms.log[row, noisy])[: len(noisy) // 2]])
        probes = largest[np.linspace(0, len(largest) - 1, _NOISE_PROBE_COUNT).astype(int)]
        noise = terms.log[row, probes]
        for column in probes:
            recompute(int(column))
        if np.all(terms.log[row, probes] < noise - 20):
            terms.sign[row], terms.log[row], terms.error[row] = ZERO


def refine_terms(
    terms: SignedLog,
    tried: Array,
    recompute: Callable[[int], None],
    rows: Array = ...,
    used_count: int = 0,
) -> bool:
    """Recompute each term with significant rounding error. Return False if there are too many."""
    budget = _MAX_REFINEMENTS - used_count
    _clear_noise(terms, tried, recompute)
    while True:
        _, size, error_bound = normalize_terms(terms)
        is_significant = mask_significant_terms(size) & (
            error_bound > _MAX_RELATIVE_ERROR * size.sum(axis=1, keepdims=True)
        )
        # Even small noise at an endpoint would be mistaken for a tail that does not decay.
        is_significant[:, [0, -1]] |= (error_bound > NEGLIGIBLE)[:, [0, -1]] & (size > 0)[
            :, [0, -1]
        ]
        columns = np.flatnonzero(is_significant[rows].any(axis=0) & ~tried)
        budget -= columns.size
        if not columns.size or budget < 0:
            return not columns.size
        tried[columns] = True
        for column in columns:
            recompute(int(column))

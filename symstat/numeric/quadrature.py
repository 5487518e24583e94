"""Trapezoidal integration of smooth integrands under a `DoubleExponentialMap`."""

from __future__ import annotations

import numpy as np
import sympy as sp

from symstat.numeric.double_exponential_map import DoubleExponentialMap
from symstat.numeric.evaluation.log import SignedLog
from symstat.numeric.integrands import (
    NEGLIGIBLE,
    IntegralTotals,
    Integrands,
    mask_significant_terms,
    normalize_terms,
    refine_terms,
    replace_column,
)
from symstat.numeric.values import Array
from symstat.records import record

_FIRST_STEP, _LAST_STEP = 1 / 32, 1 / 512
# The range of the nodes, in log distance to an endpoint: initially, and for the slowest tails.
_INITIAL_LOG_DISTANCE, _MAX_LOG_DISTANCE = 690.0, 1e9
_TOLERANCE = 1e-8


@record
class Mesh:
    """The weight as a density in t, by its log at equally spaced t."""

    mapping: DoubleExponentialMap
    t: Array
    log_density: Array


def integrate_interval(
    integrands: Integrands, low: sp.Expr, high: sp.Expr
) -> tuple[IntegralTotals, Mesh]:
    """Center the nodes on the weight's peak, then halve the step until the totals converge."""
    rule = _TrapezoidalRule(integrands, low, high)
    for _ in range(16):
        if not rule.center_on_peak():
            break
    coarser: tuple[IntegralTotals, Mesh] | None = None
    while True:
        diverges = rule.detect_divergence(0) | rule.detect_divergence(-1)
        repaired = refine_terms(
            rule.terms, rule.tried, rule.recompute_column, ~diverges, len(rule.repaired)
        )
        totals, step_error, tail = rule.compute_totals(diverges)
        if coarser and not repaired:
            return coarser
        allowed = np.where(diverges, np.inf, _TOLERANCE * totals.scale)
        if np.any(tail > allowed) and rule.max_log_distance == _INITIAL_LOG_DISTANCE:
            rule.evaluate_nodes(rule.step, _MAX_LOG_DISTANCE)
        elif (
            np.any(step_error > allowed + 4 * (totals.error - step_error))
            and rule.step > _LAST_STEP
        ):
            coarser = totals, rule.build_mesh()
            rule.evaluate_nodes(rule.step / 2, rule.max_log_distance)
        else:
            return totals, rule.build_mesh()


class _TrapezoidalRule:
    """The nodes in use, and the terms at them."""

    def __init__(self, integrands: Integrands, low: sp.Expr, high: sp.Expr) -> None:
        self.integrands, self.endpoints = integrands, (low, high)
        (a, self.low), (b, self.high) = (
            integrands.evaluate_endpoint(low),
            integrands.evaluate_endpoint(high),
        )
        self.mapping = DoubleExponentialMap(a, b)
        self.repaired: dict[float, SignedLog] = {}
        self.evaluate_nodes(_FIRST_STEP, _INITIAL_LOG_DISTANCE)

    def evaluate_nodes(self, step: float, max_log_distance: float) -> None:
        self.step, self.max_log_distance, self.t = (
            step,
            max_log_distance,
            self.mapping.build_grid(step, max_log_distance),
        )
        self.nodes = self.mapping.compute_nodes(self.t)
        self.terms = self.integrands.evaluate_rows(self.nodes.x, self._compute_known_values())
        self.terms.log[:] += self.nodes.log_jacobian
        self.tried = np.abs(self.nodes.log_offset) > _INITIAL_LOG_DISTANCE + 10
        for column in np.flatnonzero(np.isin(self.t, list(self.repaired))) if self.repaired else ():
            self.recompute_column(int(column))

    def _compute_known_values(self) -> dict[sp.Basic, SignedLog]:
        """Return the variable at the nodes, and its difference from each endpoint that is a sum.

        Evaluating 1 − x − y near y = 1 − x loses every digit, but it is the offset of the node.
        """
        nodes, variable = self.nodes, self.integrands.variable
        scaled = self.mapping.convert_to_log_scale(nodes, self.low, self.high)
        known: dict[sp.Basic, SignedLog] = {variable: scaled}
        for is_high, value in enumerate((self.low, self.high)):
            endpoint = self.endpoints[is_high]
            if endpoint.is_Add and np.isfinite(value.value) and not endpoint.has(variable):
                difference = nodes.offset.select(
                    nodes.from_high == is_high, scaled.add(value.negate())
                )
                known[variable - endpoint] = difference
                known[endpoint - variable] = difference.negate()
        return known

    def center_on_peak(self) -> bool:
        """Center the map on the weight's peak if it has too few nodes. Return whether it moved."""
        log, error = self.terms.log[0], self.terms.error[0]
        informative = np.flatnonzero((error < 0.3) | (error < 0.01 * np.abs(log)))
        if not informative.size:
            return False
        peak = informative[log[informative] >= log[informative].max() - 3]
        if peak.size >= 24 or peak[0] == informative[0] or peak[-1] == informative[-1]:
            return False
        self.mapping = self.mapping.center_on(self.t[peak[0] - 1], self.t[peak[-1] + 1])
        self.evaluate_nodes(self.step, self.max_log_distance)
        return True

    def recompute_column(self, column: int) -> None:
        t, nodes = float(self.t[column]), self.nodes
        if t not in self.repaired:
            endpoint = self.endpoints[int(nodes.from_high[column])]
            anchor = sp.Rational(self.mapping.center) if self.mapping.is_line else endpoint
            exact = self.integrands.evaluate_precisely(
                anchor, nodes.sign[column], nodes.log_offset[column]
            )
            self.repaired[t] = exact._replace(log=exact.log + nodes.log_jacobian[column])
        replace_column(self.terms, column, self.repaired[t])
        self.tried[column] = True

    def detect_divergence(self, endpoint: int) -> Array:
        """Return whether each row, as a density in the log distance, fails to decay at
        `endpoint`.
        """
        outward = np.flatnonzero(self.t > 0) if endpoint else np.flatnonzero(self.t < 0)[::-1]
        log, is_accurate = self.terms.log, self.terms.error < 1e-3
        min_log = np.where(is_accurate, log, -np.inf).max(axis=1) + np.log(NEGLIGIBLE)
        is_divergent = np.zeros(self.integrands.row_count, bool)
        for row in range(self.integrands.row_count):
            accurate = outward[is_accurate[row, outward]]
            is_contiguous = accurate.size and accurate.size > 0.9 * abs(accurate[-1] - outward[0])
            if is_contiguous and log[row, accurate[-1]] > min_log[row]:
                is_divergent[row] = self._is_nondecaying(row, outward, accurate)
        return is_divergent

    def _is_nondecaying(self, row: int, outward: Array, accurate: Array) -> bool:
        distance = self.mapping.log_distance_scale * np.abs(np.sinh(self.t))
        terms = self.terms

        def find_nearest_column(columns: Array, target_distance: float) -> int:
            return int(columns[np.abs(distance[columns] - target_distance).argmin()])

        def bound_log_change(inner: int, outer: int) -> float:
            """Return an upper bound on the change in the log, excluding that of the Jacobian."""
            error_bound = terms.error[row, inner] + terms.error[row, outer]
            log_jacobian_change = (
                0.0 if distance[outer] > 1e6 else np.log(distance[outer] / distance[inner])
            )
            change = (
                terms.log[row, outer]
                - terms.log[row, inner]
                - log_jacobian_change
                + error_bound
                + 1e-4
            )
            return float(change) if error_bound < 1e-2 and inner != outer else -np.inf

        outer = int(accurate[-1])
        inner = find_nearest_column(accurate, distance[outer] / 2)
        if len(set(terms.sign[row, accurate[distance[accurate] >= distance[inner]]])) > 1:
            return False
        if distance[outer] > 250:
            return bound_log_change(inner, outer) >= 0
        # At this distance a power of a logarithm can outweigh a slow decay, so test farther out.
        gradient = bound_log_change(inner, outer) / (distance[outer] - distance[inner])
        if gradient > 0.8 and (distance[outer] > 10 or gradient > 1e3):
            return True
        if not gradient > -0.05:
            return False
        inner, outer = find_nearest_column(outward, 150), find_nearest_column(outward, 300)
        self.recompute_column(inner)
        self.recompute_column(outer)
        return bound_log_change(inner, outer) >= 0

    def compute_totals(self, diverges: Array) -> tuple[IntegralTotals, Array, Array]:
        """Return the totals, and the parts of their error due to the step and to the tails."""
        max_log, size, error_bound = normalize_terms(self.terms)
        signed = np.where(size > 0, self.terms.sign * size, 0.0)
        value = signed.sum(axis=1)
        step_error = np.abs(value - 2 * signed[:, ::2].sum(axis=1))
        # At a breakpoint convergence is slow, and two step sizes may agree by chance, so use three.
        coarse_step_error = np.abs(value - 4 * signed[:, ::4].sum(axis=1))
        step_error = np.maximum(
            step_error,
            coarse_step_error * np.minimum(30 * coarse_step_error / size.sum(axis=1), 1 / 16),
        )
        step_error = np.nan_to_num(step_error)
        tail = _estimate_tail_sum(size[:, -1], size[:, -2]) + _estimate_tail_sum(
            size[:, 0], size[:, 1]
        )
        error = (
            step_error + tail + np.where(mask_significant_terms(size), error_bound, 0.0).sum(axis=1)
        )
        unit = self.step * np.exp(max_log)
        totals = IntegralTotals(
            value * unit, _scale_error(error, unit), size.sum(axis=1) * unit, diverges
        )
        return totals, step_error * unit, tail * unit

    def build_mesh(self) -> Mesh:
        log, error = self.terms.log[0], self.terms.error[0]
        accurate = (error <= 1.5) & np.isfinite(log)
        kept = np.flatnonzero(accurate & (log > np.where(accurate, log, -np.inf).max() - 200))
        t = self.t[kept[0] : kept[-1] + 1] if kept.size else self.t[:0]
        return Mesh(self.mapping, t, np.interp(t, self.t[kept], log[kept]) if kept.size else t)


def _estimate_tail_sum(last: Array, previous: Array) -> Array:
    """Return twice the sum of the terms after `last`, if they keep decaying at least as fast."""
    return np.where(last > NEGLIGIBLE, 2 * last / np.maximum(1 - last / previous, 0.0), 0.0)


def _scale_error(error: Array, unit: Array) -> Array:
    return np.where(np.isinf(error), np.inf, error * unit)

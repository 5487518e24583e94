"""The change of variable that makes an integrand decay doubly exponentially at both endpoints."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symstat.numeric.evaluation.log import SignedLog
from symstat.numeric.values import EPSILON, Array
from symstat.records import record


class QuadratureNodes(NamedTuple):
    """Each node is `sign · exp(log_offset)` from the nearer endpoint, or from the line's center."""

    x: Array
    from_high: Array
    sign: Array
    log_offset: Array
    log_jacobian: Array

    @property
    def offset(self) -> SignedLog:
        error = EPSILON * np.minimum(np.abs(self.log_offset), 1e300) * np.abs(self.sign)
        return SignedLog(self.sign, self.log_offset, error)


@record
class DoubleExponentialMap:
    """Maps all real t onto the interval, through u = center + width · sinh t.

    u is the logit of the position in a finite interval, and the log of the distance from the
    endpoint of a half-line. On the real line x = center + width · sinh(sinh t).
    """

    low: float
    high: float
    center: float = 0.0
    width: float = 1.0

    @property
    def is_line(self) -> bool:
        return self.low == -np.inf and self.high == np.inf

    @property
    def log_distance_scale(self) -> float:
        """The change in the log of the distance to an endpoint for each unit of sinh t."""
        return 1.0 if self.is_line else self.width

    def build_grid(self, step: float, max_log_distance: float) -> Array:
        """Return equally spaced t, with 0 at an even index, out to exp(±`max_log_distance`)."""
        count = 2 * int(np.arcsinh(max_log_distance / self.log_distance_scale) / (2 * step))
        return np.arange(-count, count + 1) * step

    def compute_nodes(self, t: Array) -> QuadratureNodes:
        s, log_derivative = np.sinh(t), np.log(self.width * np.cosh(t))
        if self.is_line:
            size = np.abs(s)
            log_offset = np.log(self.width / 2) + size + np.log(-np.expm1(-2 * size))
            log_jacobian = log_derivative + size + np.log1p(np.exp(-2 * size)) - np.log(2)
            x = self.center + self.width * np.sinh(s)
            return QuadratureNodes(x, np.zeros(s.shape, bool), np.sign(s), log_offset, log_jacobian)
        u = self.center + self.width * s
        if np.isfinite(self.high - self.low):
            softplus = np.log1p(np.exp(-np.abs(u)))
            from_high, log_offset = u > 0, np.log(self.high - self.low) - np.abs(u) - softplus
            log_jacobian = log_derivative + log_offset - softplus
        else:
            from_high = np.full(s.shape, self.low == -np.inf)
            log_offset = -u if self.low == -np.inf else u
            log_jacobian = log_derivative + log_offset
        sign = np.where(from_high, -1.0, 1.0)
        x = np.where(from_high, self.high, self.low) + sign * np.exp(log_offset)
        inside = np.clip(x, np.nextafter(self.low, np.inf), np.nextafter(self.high, -np.inf))
        return QuadratureNodes(
            np.where(np.isinf(x), x, inside), from_high, sign, log_offset, log_jacobian
        )

    def convert_to_log_scale(
        self, nodes: QuadratureNodes, low: SignedLog, high: SignedLog
    ) -> SignedLog:
        """Return `nodes` on the log scale, given the endpoints `low` and `high` on that scale."""
        anchor = (
            SignedLog.from_float(self.center) if self.is_line else high.select(nodes.from_high, low)
        )
        return anchor.add(nodes.offset)

    def center_on(self, first: float, last: float) -> DoubleExponentialMap:
        """Return the map that has most of its nodes between t = `first` and t = `last`."""
        s = np.sinh([first, last])
        a, b = self.center + self.width * (np.sinh(np.clip(s, -600, 600)) if self.is_line else s)
        return replace(self, center=float(a + b) / 2, width=max(float(b - a) / 4, 1e-300))

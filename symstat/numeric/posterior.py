"""Quadrature of an unnormalized density, on a grid that adapts to the location of its mass."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.equations import find_roots
from symstat.numeric.breakpoints import list_switches
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.roots import find_root
from symstat.numeric.values import Array, Data, NumericEstimate, Point, UnevaluableError, Values
from symstat.records import record

# By the number of dimensions: the nodes on each axis, and the undetectable relative error.
_NODE_COUNTS = {1: 2401, 2: 121, 3: 41}
_ERROR_FLOORS = {1: 2e-5, 2: 5e-4, 3: 3e-3}
_MAX_REGIONS = 16


@record
class VariableRange:
    """The range of one variable. Its endpoints may contain the variables of later ranges."""

    variable: sp.Symbol
    low: sp.Expr
    high: sp.Expr
    discrete: bool = False


@record
class ImplicitUnknown:
    """An unknown within `span`, defined as the point where `equation` changes sign."""

    equation: sp.Expr
    span: VariableRange

    @property
    def unknown(self) -> sp.Symbol:
        return self.span.variable

    def solve_numerically(self, values: Values, data: Data) -> float:
        low, high = (
            evaluate(endpoint, values, data) for endpoint in (self.span.low, self.span.high)
        )
        is_real_line = self.span.low.is_infinite and self.span.high.is_infinite

        def map_to_unknown(z: Array) -> Array:
            return _map_to_range(np.sinh(z) if is_real_line else z, low, high, self.span)[0]

        def compute_residual(z: Array) -> Array:
            return evaluate(self.equation, {**values, self.unknown: map_to_unknown(z)}, data)

        with np.errstate(all="ignore"):
            for radius in (1.5, 4.0, 9.0, 18.0, 30.0):
                left, right = compute_residual(-radius), compute_residual(radius)
                if left * right <= 0:
                    # An equation that contains an integral is no more accurate than this.
                    tolerance = 1e-11 * min(abs(left), abs(right))
                    rounded_residual = partial(_round_small_to_zero, compute_residual, tolerance)
                    return float(map_to_unknown(find_root(rounded_residual, -radius, radius)))
        return float("nan")


def _round_small_to_zero(function: Callable[[Array], Array], tolerance: float, z: Array) -> Array:
    value = function(z)
    return np.where(np.abs(value) < tolerance, 0.0, value)


@record
class QuadratureGrid:
    """Nodes for each variable, and their weights after division by the `total`."""

    nodes: Point
    weights: Array
    total: float
    spans: tuple[VariableRange, ...]

    def compute_mean(self, function_values: Array) -> NumericEstimate:
        """Return the mean of a function, given its `function_values` at the nodes."""
        with np.errstate(all="ignore"):
            terms = np.where(self.weights > 0, self.weights * function_values, 0.0)
        terms = np.where(np.isfinite(terms) | (self.weights > 1e-30), terms, 0.0)
        value, scale = float(terms.sum()), float(np.abs(terms).sum())
        error = self._estimate_error(terms) + self._estimate_error(self.weights) * abs(value)
        floor = _ERROR_FLOORS[len(self.spans)]
        return NumericEstimate(value, error + floor * scale, scale, "quadrature", resolution=0.02)

    def _estimate_error(self, terms: Array) -> float:
        """Estimate the error from the difference of odd and even nodes, and from the edge terms."""
        error = 0.0
        for axis, span in enumerate(self.spans):
            marginal = np.moveaxis(terms, axis, 0).reshape(terms.shape[axis], -1).sum(axis=1)
            edge = max(1, len(marginal) // 50)
            if not span.discrete:
                error += 3 * abs(marginal[::2].sum() - marginal[1::2].sum())
                error += 20 * (np.abs(marginal[:edge]).sum() + np.abs(marginal[-edge:]).sum())
            else:
                error += 200 * np.abs(marginal[-edge:]).sum()
        return error


def build_grid(
    log_density: Callable[[Point], Array],
    spans: Sequence[VariableRange],
    values: Values,
    data: Data,
) -> QuadratureGrid:
    """Return a trapezoidal grid in t, with center + scale·sinh t on a log, logit or linear scale.

    The center and scale of each variable are refitted at every node of the later ones.
    """
    count = _NODE_COUNTS.get(len(spans))
    if count is None:
        raise UnevaluableError(f"grid quadrature supports at most 3 parameters; got {len(spans)}")
    ts = [_build_abscissae(span, axis, len(spans), count) for axis, span in enumerate(spans)]
    frames = [(np.zeros(()), np.ones(()))] * len(spans)
    with np.errstate(all="ignore"):
        for _ in range(1 + 2 * len(spans)):
            nodes, logs = _compute_nodes(spans, ts, frames, values, data)
            logs = logs + log_density(nodes)
            logs = np.where(np.isfinite(logs), logs, -np.inf)
            frames = [_refit_frame(logs, axis, t, *frames[axis]) for axis, t in enumerate(ts)]
        weights = np.exp(logs - logs.max())
        total = float(weights.sum() * np.exp(logs.max()))
        return QuadratureGrid(nodes, np.nan_to_num(weights / weights.sum()), total, tuple(spans))


def split_at_breakpoints(
    spans: Sequence[VariableRange], function: sp.Expr
) -> list[tuple[VariableRange, ...]]:
    """Return regions that partition `spans`, and on which `function` has fewer breakpoints.

    The trapezoidal rule has an error of first order at a jump. A region may be empty.
    """
    regions = [tuple(spans)]
    for switch in (switch for switch in list_switches(function) if switch.kind == "branch"):
        index = next((k for k, s in enumerate(spans) if s.variable in switch.free_symbols), None)
        if index is None or spans[index].discrete:
            continue
        for cut in (
            find_roots(switch.left - switch.right, spans[index].variable, Assumptions()) or ()
        ):
            if len(regions) < _MAX_REGIONS:
                regions = [
                    (*region[:index], part, *region[index + 1 :])
                    for region in regions
                    for part in _split_span(region[index], cut)
                ]
    return regions


def _split_span(span: VariableRange, cut: sp.Expr) -> tuple[VariableRange, VariableRange]:
    for endpoint, extreme in ((span.low, sp.Max), (span.high, sp.Min)):
        cut = cut if endpoint.is_infinite else extreme(cut, endpoint, evaluate=False)
    return replace(span, high=cut), replace(span, low=cut)


def average_over_grids(
    grids: Sequence[QuadratureGrid], evaluate_on: Callable[[QuadratureGrid], Array]
) -> NumericEstimate:
    """Return the mean of a function over the union of the disjoint regions of `grids`."""
    weights = np.array([grid.total for grid in grids]) if len(grids) > 1 else np.ones(1)
    weights = weights / weights.sum()
    means = [grid.compute_mean(evaluate_on(grid)) for grid in grids]
    value, error, scale = weights @ np.array([(m.value, m.error, m.scale) for m in means])
    if len(grids) > 1:
        # The error of a region's total shifts weight between that region and the others.
        error += weights @ [grid.compute_mean(1.0).error * abs(value) for grid in grids]
    return replace(means[0], value=float(value), error=float(error), scale=float(scale))


def _build_abscissae(span: VariableRange, axis: int, dimensions: int, count: int) -> Array:
    is_real_line = span.low.is_infinite and span.high.is_infinite
    radius = 20.0 if is_real_line and dimensions == 1 else 5.5 if dimensions < 3 else 4.0
    shape = [count if other == axis else 1 for other in range(dimensions)]
    return np.linspace(-radius, radius, count).reshape(shape)


def _compute_nodes(
    spans: Sequence[VariableRange], ts: list[Array], frames: list[Array], values: Values, data: Data
) -> tuple[Point, Array]:
    """Return the nodes and the logarithm of the volume of each node's cell."""
    nodes: Point = {}
    logs = np.zeros(())
    for span, t, (center, scale) in reversed(list(zip(spans, ts, frames, strict=True))):
        low, high = (
            evaluate(endpoint, {**values, **nodes}, data) for endpoint in (span.low, span.high)
        )
        if span.discrete:
            steps = np.arange(t.size).reshape(t.shape)
            start = -(t.size // 2) if span.low.is_infinite else np.ceil(low - 1e-9)
            nodes[span.variable] = start + steps * 1.0
            logs = logs + np.where(start + steps <= high + 1e-9, 0.0, -np.inf)
            continue
        z = center + scale * np.sinh(t)
        nodes[span.variable], log_jacobian = _map_to_range(z, low, high, span)
        inside = (low < nodes[span.variable]) & (nodes[span.variable] < high)
        width = np.log(scale * np.cosh(t) * (t.flat[1] - t.flat[0]))
        logs = logs + np.where(inside, log_jacobian + width, -np.inf)
    return nodes, logs


def _map_to_range(z: Array, low: Array, high: Array, span: VariableRange) -> tuple[Array, Array]:
    if span.low.is_infinite:
        return (z, 0 * z) if span.high.is_infinite else (high - np.exp(z), z)
    if span.high.is_infinite:
        return low + np.exp(z), z
    log_jacobian = np.log(high - low) - np.logaddexp(0, z) - np.logaddexp(0, -z)
    return low + (high - low) / (1 + np.exp(-z)), log_jacobian


def _refit_frame(
    logs: Array, axis: int, t: Array, center: Array, scale: Array
) -> tuple[Array, Array]:
    inner = tuple(range(axis + 1))
    weights = np.exp(logs - logs.max(axis=inner, keepdims=True))
    weights = weights / weights.sum(axis=inner, keepdims=True)
    midpoint = np.nan_to_num((weights * t).sum(axis=inner, keepdims=True))
    spread = np.sqrt((weights * (t - midpoint) ** 2).sum(axis=inner, keepdims=True))
    spread = np.maximum(np.nan_to_num(spread, nan=0.9), (t.flat[1] - t.flat[0]) / 2)
    width = (np.sinh(midpoint + spread) - np.sinh(midpoint - spread)) / 2
    return center + scale * np.sinh(midpoint), scale * width

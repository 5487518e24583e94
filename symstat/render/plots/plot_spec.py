"""The specification of a plot in the model's symbols, and round values at which to evaluate it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import islice, product
from typing import TypeAlias

import numpy as np
import sympy as sp

from symstat.engine.solver import DeclinedError
from symstat.engine.step import Sentence, make_numeric_value, make_relation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.numeric.evaluation.evaluate import evaluate, satisfies_conditions
from symstat.numeric.values import Array
from symstat.records import record
from symstat.render.plots.figure import Axis, Stroke

PlotValues: TypeAlias = dict[sp.Symbol, float]

POINT_COUNT = 301
_ROUND_VALUES: tuple[float, ...] = (
    1,
    2,
    4,
    0.5,
    0.2,
    0.8,
    3,
    5,
    10,
    0.3,
    0.1,
    0,
    -1,
    -0.5,
    -2,
    20,
    100,
)
_ROUND_INTEGERS = (10, 5, 20, 3, 2, 1, 0, 50, 100)
_MAX_COMBINATIONS = 20_000


@record
class PlotCurve:
    label: Sentence
    y_values: Array
    stroke: Stroke = "line"


@record
class PlotMark:
    axis: Axis
    position: float
    label: Sentence


def create_mark(axis: Axis, symbol: sp.Basic, position: float) -> PlotMark:
    return PlotMark(axis, position, make_sentence("{}", make_numeric_value(symbol, position)))


@record
class PlotSpec:
    caption: Sentence
    x_label: sp.Basic
    y_label: Sentence
    xs: Array
    curves: tuple[PlotCurve, ...]
    marks: tuple[PlotMark, ...] = ()


def are_values_valid(model: StatisticalModel, values: dict[sp.Symbol, Array] | PlotValues) -> Array:
    """Return a mask of where `values` satisfy each condition that involves only their symbols."""
    return satisfies_conditions(model.assumptions.make_strict().conditions, values)


def list_round_values(model: StatisticalModel, symbol: sp.Symbol) -> tuple[float, ...]:
    """Return the valid round values of `symbol`, in order of preference."""
    if symbol in model.defined_sizes:
        return (int(model.defined_sizes[symbol]),)
    if symbol.is_integer:
        return _ROUND_INTEGERS
    bounds = model.assumptions.compute_bounds(symbol)
    preferred = (
        (0, *_ROUND_VALUES) if bounds.low.is_infinite and bounds.high.is_infinite else _ROUND_VALUES
    )
    if symbol not in model.parameters and (bounds.low, bounds.high) == (0, 1):
        preferred = (0.05, *preferred) if symbol.name == "alpha" else preferred
    return tuple(w for w in dict.fromkeys(preferred) if are_values_valid(model, {symbol: w}))


def choose_round_point(model: StatisticalModel, formulas: Iterable[sp.Basic] = ()) -> PlotValues:
    """Return valid round values for the model's symbols and any others in `formulas`."""
    observed = {v for sample in model.factors for v in sample.observations.variables}
    symbols = set(model.symbols.values()).union(*(f.free_symbols for f in formulas)) - observed
    ordered = sorted(symbols, key=sp.default_sort_key)
    rows = np.array(
        list(
            islice(
                _iter_combinations([list_round_values(model, s) for s in ordered]),
                _MAX_COMBINATIONS,
            )
        )
    )
    if len(rows):
        fits = are_values_valid(model, dict(zip(ordered, rows.T, strict=True)))
        for row in rows[np.broadcast_to(fits, len(rows))][:1]:
            return dict(zip(ordered, map(float, row), strict=True))
    raise DeclinedError("no round values satisfy the constraints")


def _iter_combinations(options: list[tuple[float, ...]]) -> Iterator[tuple[float, ...]]:
    """Yield every combination of `options`, those of the earliest values first."""
    for depth in range(1, len(_ROUND_VALUES) + 2):
        yield from product(*(values[:depth] for values in options))


def describe_values(values: PlotValues, symbols: Iterable[sp.Symbol]) -> Sentence:
    """Describe the `values` of `symbols`, as in "θ = 2, n = 10"."""
    numbers = ((s, values[s]) for s in symbols)
    equations = [
        make_relation(s, "=", int(v) if v == int(v) else sp.Float(f"{v:.3g}")) for s, v in numbers
    ]
    return make_sentence(", ".join(["{}"] * len(equations)), *equations)


def build_centered_grid(model: StatisticalModel, symbol: sp.Symbol, values: PlotValues) -> Array:
    """Return a grid over the range of `symbol`, around its entry in `values`."""
    bounds, center = model.assumptions.compute_bounds(symbol), values[symbol]
    radius = max(3.0, abs(center))
    low, high = (float(evaluate(endpoint, values)) for endpoint in (bounds.low, bounds.high))
    return _build_grid(symbol, max(low, center - radius), min(high, center + radius))


def build_weighted_grid(
    symbol: sp.Symbol, center: float, weight: Callable[[Array], Array]
) -> Array:
    """Return a grid over the interval in which `weight` exceeds 0.5% of its maximum."""
    steps = np.geomspace(1e-7, 1e4, 700) * max(abs(center), 1.0)
    xs = np.concatenate([center - steps[::-1], [center], center + steps])
    xs = np.unique(np.round(xs)) if symbol.is_integer else xs
    for _ in range(2):
        weights = np.nan_to_num(np.broadcast_to(weight(xs), xs.shape), posinf=0.0)
        inside = np.flatnonzero(weights > 0.005 * weights.max())
        if not len(inside):
            raise DeclinedError("the curve is zero wherever it was looked at")
        low, high = xs[max(inside[0] - 1, 0)], xs[min(inside[-1] + 1, len(xs) - 1)]
        xs = _build_grid(symbol, low - 0.05 * (high - low), high + 0.05 * (high - low))
    return xs


def _build_grid(symbol: sp.Symbol, low: float, high: float) -> Array:
    xs = np.linspace(low, high, POINT_COUNT)
    return np.unique(np.round(xs)) if symbol.is_integer else xs

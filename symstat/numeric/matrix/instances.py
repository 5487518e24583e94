"""Seeded instances of a matrix model: sizes, parameters, constants, covariates and data.

All sizes of an instance differ, and a matrix is symmetric only if it is declared so. A formula with
a misplaced transpose or dimension therefore has a wrong value or shape.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np
import sympy as sp

from symstat.algebra.deadline import check_deadline
from symstat.algebra.matrix.nodes import MatrixVariable, UnitVector, has_matrices
from symstat.algebra.sample import Summary
from symstat.models.model import StatisticalModel
from symstat.numeric.matrix.distribution import UnitDistribution, find_unit_distribution
from symstat.numeric.matrix.evaluation import evaluate_matrix
from symstat.numeric.values import Array, Point, UnevaluableError
from symstat.records import record

_INSTANCE_COUNT = 2
_MAX_ATTEMPTS = 120


@record
class MatrixInstance:
    """`values` has every symbol, with data drawn from `distributions`, one for each factor."""

    values: Point
    distributions: tuple[UnitDistribution, ...]

    def evaluate(self, expr: sp.Basic, changes: Point | None = None) -> Array:
        return evaluate_matrix(expr, self.values | (changes or {}))


def draw_instances(
    model: StatisticalModel,
    conditions: Iterable[sp.Basic] = (),
    formulas: Iterable[sp.Basic] = (),
    extra_size: int = 0,
) -> tuple[MatrixInstance, ...]:
    """Return instances that meet `conditions`, with values for the free symbols of `formulas` too.

    Each sample of symbolic size gets `extra_size` more units. Raises `UnevaluableError` if there
    are none.
    """
    conditions = tuple(conditions)
    parts = sp.Tuple(*formulas, *conditions, *(factor.family.density for factor in model.factors))
    extra = tuple(sp.ordered(parts.free_symbols - set(model.symbols.values())))
    bounds = (sp.Le(*unit.args) for unit in sp.ordered(parts.atoms(UnitVector)))
    return _draw_instances(model, (*conditions, *bounds), extra, extra_size)


@lru_cache(maxsize=64)
def _draw_instances(
    model: StatisticalModel,
    conditions: tuple[sp.Basic, ...],
    extra: tuple[sp.Symbol, ...],
    extra_size: int,
) -> tuple[MatrixInstance, ...]:
    responses = [factor.variable for factor in model.factors]
    symbols = [s for s in (*model.symbols.values(), *extra) if s not in responses]
    on_data, on_symbols = sp.sift(
        (*model.assumptions.conditions, *conditions),
        lambda c: c.has(*responses) and any(s.term.has(*responses) for s in c.atoms(Summary)),
        binary=True,
    )
    instances: list[MatrixInstance] = []
    for attempt in range(_MAX_ATTEMPTS):
        check_deadline()
        generator = np.random.default_rng(attempt)
        values = _draw_sizes(model, [*symbols, *responses], attempt, generator)
        for size in {units.size for units in model.index_sets if units.size.is_Symbol}:
            values[size] += extra_size
        for symbol in sorted((s for s in symbols if s not in values), key=has_matrices):
            values[symbol] = _draw_value(symbol, model, values, attempt, generator)
        with suppress(UnevaluableError, np.linalg.LinAlgError):
            if _are_satisfied(on_symbols, values):
                distributions = tuple(find_unit_distribution(f, values) for f in model.factors)
                for response, distribution in zip(responses, distributions, strict=True):
                    values[response] = distribution.draw_samples(generator, 1)[0]
                if _are_satisfied(on_data, values):
                    instances.append(MatrixInstance(values, distributions))
        if len(instances) == _INSTANCE_COUNT:
            return tuple(instances)
    raise UnevaluableError("no instance of the model meets the conditions")


def _are_satisfied(conditions: Sequence[sp.Basic], values: Point) -> bool:
    return all(np.all(evaluate_matrix(condition, values)) for condition in conditions)


def _draw_sizes(
    model: StatisticalModel,
    symbols: Sequence[sp.Symbol],
    attempt: int,
    generator: np.random.Generator,
) -> Point:
    shapes = (size for s in symbols if isinstance(s, MatrixVariable) for size in s.dimensions)
    numbers, dimensions = sp.sift(dict.fromkeys(shapes), lambda size: size.is_number, binary=True)
    sample_sizes = [units.size for units in model.index_sets if units.size.is_Symbol]
    free = [size for size in range(2, 99) if size not in numbers]
    # Later attempts are larger, in case the conditions need it.
    offset = attempt % 2 + attempt // 8 % 4
    chosen = free[offset : offset + len(dimensions)]
    order = generator.permutation(chosen) if attempt > 1 else chosen[:: 1 - 2 * attempt]
    smallest = int(max(*chosen, *numbers, 2)) + 3 + offset + 10 * (attempt // 32)
    return dict(zip(dimensions, map(int, order), strict=True)) | {
        size: smallest + 2 * k for k, size in enumerate(sample_sizes)
    }


def draw_direction(
    parameter: sp.Symbol, shape: Sequence[int], generator: np.random.Generator
) -> Array:
    """Return random changes of `parameter` in an array of `shape`, symmetric if it must be."""
    change = generator.standard_normal(shape)
    is_symmetric = isinstance(parameter, MatrixVariable) and parameter.structure != "general"
    return (change + change.swapaxes(-1, -2)) / 2 if is_symmetric else change


def _draw_value(
    symbol: sp.Symbol,
    model: StatisticalModel,
    values: Point,
    attempt: int,
    generator: np.random.Generator,
) -> Array:
    sizes = [units.size for units in model.index_sets if symbol in units.observations.variables]
    shape = [
        int(evaluate_matrix(size, values)) for size in (*sizes, *getattr(symbol, "dimensions", ()))
    ]
    if not isinstance(symbol, MatrixVariable):
        return _draw_scalar(symbol, model, values, shape, generator)
    if symbol.structure == "positive definite":
        root = generator.standard_normal(shape)
        return root @ root.swapaxes(-1, -2) / shape[-1] + np.eye(shape[-1]) / 2
    entries = 0.6 * draw_direction(symbol, shape, generator)
    # A condition such as zᵀβ > 0 rarely holds unless the entries are positive.
    return 0.1 + np.abs(entries) / 2 if attempt % 8 > 3 else entries


def _draw_scalar(
    symbol: sp.Symbol,
    model: StatisticalModel,
    values: Point,
    shape: Sequence[int],
    generator: np.random.Generator,
) -> Array:
    bounds = model.assumptions.drop_conditions_on(MatrixVariable).compute_bounds(symbol)
    low, high = (
        float(np.max(evaluate_matrix(endpoint, values)))
        if endpoint.free_symbols <= set(values)
        else default
        for endpoint, default in ((bounds.low, -np.inf), (bounds.high, np.inf))
    )
    fraction = generator.uniform(0.2, 0.8, shape)
    # A bound that depends on a dimension, as ν > d − 1, also limits the moments near it.
    width = 30 if bounds.low.free_symbols else 8 if symbol.is_integer else 3
    if np.isinf(low):
        low = high - width if np.isfinite(high) else -width / 2
    value = low + fraction * min(high - low, width) + (width == 30 and np.isinf(high)) * 6
    return np.round(value) if symbol.is_integer else value


def list_directions(parameter: sp.Symbol, values: Point) -> Array:
    """Return an orthonormal basis of the changes of `parameter`, along the first axis."""
    shape = np.shape(values[parameter])
    basis = np.eye(np.size(values[parameter])).reshape(-1, *shape)
    if not isinstance(parameter, MatrixVariable) or parameter.structure == "general":
        return basis
    upper = np.triu(np.ones(shape, dtype=bool)).reshape(-1)
    symmetric = (basis + basis.swapaxes(1, 2))[upper]
    return symmetric / np.linalg.norm(symmetric, axis=(1, 2), keepdims=True)

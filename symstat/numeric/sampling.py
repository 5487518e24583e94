"""Seeded samples from a density, by inverting its numerical integral."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.deadline import SizeLimitError
from symstat.algebra.functions import Quantile
from symstat.algebra.sample import Summary
from symstat.models.factor import Factor
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.numeric.breakpoints import list_switches
from symstat.numeric.evaluation.evaluate import create_float_evaluator, evaluate
from symstat.numeric.expectation import tabulate_parts
from symstat.numeric.inverse_cdf_table import InverseCdfTable
from symstat.numeric.test_points.candidates import GENERIC, draw_candidates
from symstat.numeric.test_points.points import choose_test_points, select_covering_rows
from symstat.numeric.values import Array, Data, Point, UnevaluableError, Values

_REPLICATES = 24
_TAIL_PROBABILITY = 0.04
# In observations: of one sample, and of all the replicates together.
_MAX_SAMPLE_SIZE, _MAX_TOTAL_DRAWS = 20_000, 25_000_000


def tabulate_distribution(family: Family, values: Values) -> InverseCdfTable:
    """Return the inverse cdf table of `family` at `values`."""
    symbols = _list_free_symbols(family)
    if missing := [symbol for symbol in symbols if symbol not in values]:
        raise UnevaluableError(f"{missing[0]} has no value")
    return _tabulate_cached(family, tuple(float(values[symbol]) for symbol in symbols))


@lru_cache(maxsize=64)
def _list_free_symbols(family: Family) -> tuple[sp.Symbol, ...]:
    return tuple(sp.ordered(family.free_symbols))


@lru_cache(maxsize=128)
def _tabulate_cached(family: Family, numbers: tuple[float, ...]) -> InverseCdfTable:
    return InverseCdfTable(
        tabulate_parts(family, dict(zip(_list_free_symbols(family), numbers, strict=True)))
    )


def draw_from_family(
    family: Family, values: Values, shape: int | tuple[int, ...], seed: int = 0
) -> Array:
    """Return independent draws from `family` at `values`."""
    return tabulate_distribution(family, values).invert(np.random.default_rng(seed).random(shape))


def evaluate_size(sample: Factor, values: Values) -> int:
    return int(evaluate(sample.size, values))


def draw_covariates(model: StatisticalModel, values: Values, seed: int = 0) -> Point:
    """Return seeded values of each covariate and indexed parameter that meet the assumptions."""
    drawn: Point = {}
    for sample in model.factors:
        fixed_columns = sample.index_set.get_symbols("covariate", "parameter")
        if symbols := [c for c in fixed_columns if c not in drawn]:
            fixed = {s: value for s, value in values.items() if s not in symbols}
            applicable_conditions = [
                c
                for c in model.assumptions.conditions
                if not c.has(Summary) and c.has(*symbols) and c.free_symbols <= {*symbols, *fixed}
            ]
            pool = draw_candidates(symbols, applicable_conditions, fixed, seed + 1, {})
            pool = pool.select_rows(np.argsort(pool.kinds != GENERIC, kind="stable"))
            if not len(pool.kinds):
                raise UnevaluableError("no values of the covariates were found within their ranges")
            drawn |= {c: np.resize(pool.columns[c], evaluate_size(sample, values)) for c in symbols}
        for g in {g for variable in sample.index_set.variables for g in variable.levels}:
            drawn[g] = np.arange(evaluate_size(sample, values)) // 2 + 1.0
    return drawn


def tabulate_unit_distributions(
    sample: Factor, values: Values, fixed: Data
) -> list[InverseCdfTable]:
    """Return the distribution of each observation, at its covariates in `fixed`."""
    size = evaluate_size(sample, values)
    if not sample.covariates:
        return [tabulate_distribution(sample.family, values)] * size
    unit_covariates = ({c: fixed[c][i] for c in sample.covariates} for i in range(size))
    return [
        tabulate_distribution(sample.family, {**values, **unit_values})
        for unit_values in unit_covariates
    ]


def require_drawable(size: int, replicates: int) -> None:
    if size > _MAX_SAMPLE_SIZE or size * replicates > _MAX_TOTAL_DRAWS:
        raise SizeLimitError(f"samples of {size} are too large for a check by simulation")


def draw_data(
    model: StatisticalModel,
    values: Values,
    replicates: int | None = None,
    seed: int = 0,
    generator: np.random.Generator | None = None,
) -> Point:
    """Return data from `model`, of shape (n,) or (replicates, n). Covariates have shape (n,).

    With a `generator` the responses continue its stream, and the covariates still use `seed`.
    """
    require_drawable(
        sum(evaluate_size(sample, values) for sample in model.factors), replicates or 1
    )
    generator = generator or np.random.default_rng(seed)
    data = draw_covariates(model, values, seed)
    rows = () if replicates is None else (replicates,)
    uniforms = [
        generator.random((*rows, evaluate_size(factor, values))) for factor in model.factors
    ]
    return invert_uniforms(model, values, data, uniforms)


def invert_uniforms(
    model: StatisticalModel, values: Values, fixed: Data, uniforms: Sequence[Array]
) -> Point:
    """Return `fixed` with the random variables, from an array of `uniforms` for each factor."""
    data, levels = dict(fixed), dict(zip(model.factors, uniforms, strict=True))
    for index_set in model.index_sets:
        first, *_ = factors = model.get_factors(index_set)
        if len(index_set.variables) == 1:
            data[first.variable] = tabulate_distribution(first.family, values).invert(levels[first])
            continue
        shape = levels[first].shape
        data |= {symbol: np.empty(shape) for symbol in index_set.get_symbols("observed", "lag")}
        # Only a chain has to be drawn one unit at a time.
        units: Sequence[Any] = range(shape[-1]) if index_set.lags else [slice(None)]
        for unit in units:
            for lag in index_set.lags:
                start = evaluate(lag.start, values)
                data[lag.symbol][..., unit] = data[lag.source][..., unit - 1] if unit else start
            for factor in factors:
                symbols = [
                    s
                    for s in _list_free_symbols(factor.family)
                    if factor.observations.is_varying(s)
                ]
                parents = {symbol: data[symbol][..., unit] for symbol in symbols}
                drawn = _invert_conditional(factor, values, parents, levels[factor][..., unit])
                data[factor.variable][..., unit] = drawn
    return data


def _invert_conditional(factor: Factor, values: Values, parents: Data, levels: Array) -> Array:
    """Return the quantiles of `factor` at `levels`, given arrays of `parents` that broadcast."""
    if factor.random_parents and factor.named_distribution is not None:
        # A table for each distinct value of a random parent would make a long chain too slow.
        level = sp.Dummy()
        return evaluate(
            Quantile(factor.named_distribution, level), {**values, **parents, level: levels}
        )
    if factor.random_parents and factor.family.continuous:
        from symstat.numeric.conditional_sampling import compute_conditional_quantiles

        quantiles = compute_conditional_quantiles(factor.family, values, parents, levels)
        if (is_missing := np.isnan(quantiles)).any():
            rest = {s: np.broadcast_to(c, levels.shape)[is_missing] for s, c in parents.items()}
            quantiles[is_missing] = _invert_by_tables(factor, values, rest, levels[is_missing])
        return quantiles
    return _invert_by_tables(factor, values, parents, levels)


def _invert_by_tables(factor: Factor, values: Values, parents: Data, levels: Array) -> Array:
    """Return the quantiles from one table for each distinct row of `parents`."""
    # Covariates are the same in every replicate, so group along only the axes that parents have.
    parent_ndim = max(map(np.ndim, parents.values()), default=0)
    parent_shape = levels.shape[levels.ndim - parent_ndim :]
    columns = (np.broadcast_to(column, parent_shape).ravel() for column in parents.values())
    rows = np.column_stack([*columns, np.zeros(parent_shape).ravel()])
    distinct, indexes = np.unique(rows, axis=0, return_inverse=True)
    level_rows = levels.reshape(-1, len(rows))
    drawn = np.empty(level_rows.shape)
    for index, row in enumerate(distinct):
        table = tabulate_distribution(
            factor.family, {**values, **dict(zip(parents, row, strict=False))}
        )
        drawn[:, indexes == index] = table.invert(level_rows[:, indexes == index])
    return drawn.reshape(levels.shape)


def draw_datasets(
    model: StatisticalModel,
    conditions: Iterable[sp.Basic] = (),
    count: int = 4,
    n: int | None = None,
    relevant_formulas: Iterable[sp.Basic] = (),
    seed: int = 0,
) -> list[tuple[Point, Point]]:
    """Return seeded points, each with a sample drawn there that meets `conditions`.

    A point recurs where further samples reach other branches of `relevant_formulas`. A response
    that is free in those or `conditions` takes the first observation's value.
    """
    conditions, relevant_formulas = tuple(conditions), tuple(relevant_formulas)
    free = set().union(*(e.free_symbols for e in (*conditions, *relevant_formulas)))
    unindexed = [v for s in model.factors if s.variable in free for v in s.observations.variables]
    responses = [s for units in model.index_sets for s in units.get_symbols("observed", "lag")]
    data_conditions = [c for c in conditions if c.has(Summary, *responses)]
    branch_switches = [
        s for e in relevant_formulas for s in list_switches(e) if s.kind in ("branch", "equality")
    ]
    datasets = []
    for k, point in enumerate(
        choose_test_points(model, conditions, count, n, relevant_formulas, seed)
    ):
        try:
            data = draw_data(model, point, _REPLICATES, seed + k)
        except UnevaluableError:
            continue
        floats = create_float_evaluator({**point, **{v: data[v][..., 0] for v in unindexed}}, data)
        with np.errstate(all="ignore"):
            holds = np.ones(_REPLICATES, bool)
            for condition in data_conditions:
                holds &= floats(condition)
            sides = [
                holds & (np.sign(s.evaluate_difference(floats)) == side)
                for s in branch_switches
                for side in (-1, 0, 1)
            ]
        for row in select_covering_rows(sides, [], 1, holds, extra=2) if holds.any() else ():
            dataset = {v: column[row] if v in responses else column for v, column in data.items()}
            datasets.append(({**point, **{v: float(dataset[v][0]) for v in unindexed}}, dataset))
    return datasets


def draw_extreme_samples(
    model: StatisticalModel,
    conditions: Sequence[sp.Basic],
    size: int,
    relevant_formulas: Sequence[sp.Basic] = (),
) -> list[tuple[Point, Point]]:
    """Return samples that meet `conditions` and lie wholly in the lower or the upper tail.

    Such samples are possible but rare: all negative, or all zero.
    """
    samples = []
    for values in choose_test_points(model, conditions, 1, size, relevant_formulas):
        with suppress(UnevaluableError):
            fixed = draw_covariates(model, values)
            for level in (_TAIL_PROBABILITY, 1 - _TAIL_PROBABILITY):
                offsets = (np.linspace(-0.9, 0.8, evaluate_size(f, values)) for f in model.factors)
                levels = [level + _TAIL_PROBABILITY * offset for offset in offsets]
                data = invert_uniforms(model, values, fixed, levels)
                if all(np.all(evaluate(c, values | data, data)) for c in conditions):
                    samples.append((values, data))
    return samples

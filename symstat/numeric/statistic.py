"""The mean of a statistic, from the observations' density and never from its own distribution."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TypeAlias

import numpy as np
import sympy as sp

from symstat.algebra.deadline import check_deadline
from symstat.algebra.sample import Observation
from symstat.models.model import StatisticalModel
from symstat.numeric.inverse_cdf_table import InverseCdfTable
from symstat.numeric.sampling import (
    draw_covariates,
    draw_data,
    evaluate_size,
    invert_uniforms,
    tabulate_unit_distributions,
)
from symstat.numeric.simulation import evaluate_on_replicates, iter_batches, simulate_statistics
from symstat.numeric.summation import Atoms
from symstat.numeric.values import Array, Data, NumericEstimate, NumericMethod, Values
from symstat.records import record

NumericStatistic: TypeAlias = sp.Expr | Callable[[Data], Array]

# Rank-1 lattice rules, by their number of points; built component by component.
_LATTICES = {
    2039: (1, 790, 965, 494, 414, 694, 810, 721),
    16381: (1, 6011, 3977, 3249, 882, 6824, 5707, 4998),
}
# How much to oversample the tails, by dimension: the weights' variance multiplies with each one.
_SPREADS = (2.0, 2.0, 1.8, 1.8, 1.5, 1.4, 1.2, 1.15)
_SHIFT_COUNT = 10
_MAX_SAMPLES = 60_000
# Ten shifts give Student's t on 9 degrees of freedom, which exceeds 7 about once in 16,000.
_STANDARD_ERRORS = 7
_CONDITIONAL_CDF_ERROR = 5e-3


@record
class _WeightedSamples:
    """Weighted samples. `near_threshold` masks those that an enumeration almost dropped."""

    data: Data
    weights: Array
    method: NumericMethod
    near_threshold: Array = None


def estimate_statistic_mean(
    model: StatisticalModel,
    statistic: NumericStatistic,
    values: Values,
    seed: int = 0,
    thorough: bool = False,
) -> NumericEstimate:
    """Return E T at `values`. A callable `statistic` receives arrays of shape (replicates, n)."""
    return estimate_statistic_means(model, [statistic], values, seed, thorough)[0]


def estimate_statistic_means(
    model: StatisticalModel,
    statistics: Sequence[NumericStatistic],
    values: Values,
    seed: int = 0,
    thorough: bool = False,
) -> list[NumericEstimate]:
    """Return the mean of each statistic on the same samples; `thorough` uses eight times as many.

    Discrete samples are enumerated if few enough are significant. Up to eight observations are
    integrated by a randomly shifted lattice rule, whose shifts measure its error even at
    breakpoints and poles. More are simulated. The covariates are those of `draw_covariates` for
    `seed`.
    """
    fixed = draw_covariates(model, values, seed)
    if not model.is_univariate:
        samples = _build_dependent_samples(model, values, fixed, seed, thorough)
        with np.errstate(all="ignore"):
            outcomes = [_evaluate_outcomes(t, values, fixed, samples) for t in statistics]
            means = [_compute_weighted_mean(outcome, samples) for outcome in outcomes]
        return [replace(m, error=m.error + _CONDITIONAL_CDF_ERROR * m.scale) for m in means]
    distributions = {
        s.variable: tabulate_unit_distributions(s, values, fixed) for s in model.samples
    }
    symmetric = not fixed and all(
        isinstance(t, sp.Basic) and not t.has(Observation) for t in statistics
    )
    design = _enumerate_samples(distributions, symmetric, _MAX_SAMPLES * (8 if thorough else 1))
    if design is None and sum(map(len, distributions.values())) <= len(_LATTICES[2039]):
        design = _build_lattice_samples(distributions, 16381 if thorough else 2039, seed)
    max_size = max(map(len, distributions.values()))
    count = _SHIFT_COUNT * min(2000, 100_000 // max_size + 1) * (8 if thorough else 1)
    formulas = [t for t in statistics if isinstance(t, sp.Basic)]
    with np.errstate(all="ignore"):
        if design is None and len(formulas) == len(statistics):
            design = _WeightedSamples({}, np.ones(count), "simulation")
            outcomes = list(simulate_statistics(model, formulas, values, count, seed))
        else:
            design = design or _WeightedSamples(
                draw_data(model, values, count, seed), np.ones(count), "simulation"
            )
            outcomes = [_evaluate_outcomes(t, values, fixed, design) for t in statistics]
        means = [_compute_weighted_mean(outcome, design) for outcome in outcomes]
    unresolved_mass = sum(
        distribution.unresolved_mass
        for unit_tables in distributions.values()
        for distribution in unit_tables
    )
    return [replace(mean, error=mean.error + 30 * unresolved_mass * mean.scale) for mean in means]


def _build_dependent_samples(
    model: StatisticalModel, values: Values, fixed: Data, seed: int, thorough: bool
) -> _WeightedSamples:
    """Return samples in which each variable is drawn given its parents, by a lattice if small."""
    sizes = [evaluate_size(factor, values) for factor in model.factors]
    if sum(sizes) > len(_LATTICES[2039]):
        count = _SHIFT_COUNT * min(2000, 100_000 // sum(sizes) + 1) * (8 if thorough else 1)
        return _WeightedSamples(draw_data(model, values, count, seed), np.ones(count), "simulation")
    axes, weights = _build_shifted_lattice(sum(sizes), 16381 if thorough else 2039, seed)
    levels = np.column_stack([u[order] for u, order in axes]).clip(1e-14, 1 - 1e-14)
    uniforms = np.split(levels, np.cumsum(sizes)[:-1], axis=1)
    return _WeightedSamples(invert_uniforms(model, values, fixed, uniforms), weights, "quadrature")


def _evaluate_outcomes(
    statistic: NumericStatistic, values: Values, fixed: Data, design: _WeightedSamples
) -> Array:
    if not isinstance(statistic, sp.Basic):
        return np.asarray(statistic({**fixed, **design.data}), float)
    responses = {v: column for v, column in design.data.items() if v not in fixed}
    outcomes = np.empty(len(design.weights))
    for rows in iter_batches(len(outcomes), sum(column.shape[1] for column in responses.values())):
        data = {v: column[rows] for v, column in responses.items()}
        outcomes[rows] = evaluate_on_replicates(statistic, values, {**fixed, **data})
    return outcomes


def _compute_weighted_mean(outcomes: Array, design: _WeightedSamples) -> NumericEstimate:
    weights = design.weights
    undefined = ~np.isfinite(outcomes * np.ones_like(weights))
    terms = np.where(undefined, 0.0, outcomes * weights)
    total = weights.sum()
    value, scale = float(terms.sum() / total), float(np.abs(terms).sum() / total)
    # An observation may round to an endpoint, where a statistic may be undefined.
    undefined_mass = float(weights[undefined].sum() / total)
    error = np.inf if undefined_mass > 1e-5 else 100 * undefined_mass * scale
    if design.near_threshold is not None:
        error += 3 * float(np.abs(terms[design.near_threshold]).sum()) + abs(total - 1) * scale
        return NumericEstimate(value, error, scale, design.method, resolution=1e-3)
    means = terms.reshape(_SHIFT_COUNT, -1).sum(axis=1) / weights.reshape(_SHIFT_COUNT, -1).sum(
        axis=1
    )
    error += _STANDARD_ERRORS * float(means.std(ddof=1)) / np.sqrt(_SHIFT_COUNT) + 3e-4 * scale
    # Where a few samples dominate the mean, as for a rare event, the shifts understate its error.
    largest = float(np.abs(terms).max() / total)
    error += 2 * largest if largest > 0.01 * scale else 0.0
    error = float(error) if scale > 0 or undefined_mass else 10 / len(weights)
    is_approximate = design.method == "simulation" or error > 2e-3 * scale
    method = "simulation" if is_approximate else design.method
    is_heavy_tailed = is_approximate and _estimate_tail_index(np.abs(terms)) < 2
    return NumericEstimate(
        value, error, scale, method, resolution=0.04, is_heavy_tailed=is_heavy_tailed
    )


def _estimate_tail_index(magnitudes: Array) -> float:
    """Return Hill's estimate of the order from which moments of `magnitudes` are infinite."""
    count = int(np.sqrt(len(magnitudes)))
    threshold, *largest = np.sort(np.partition(magnitudes, -count)[-count:])
    return float(1 / np.log(largest / threshold).mean()) if largest[-1] > threshold > 0 else np.inf


def _build_lattice_samples(
    distributions: dict[sp.Symbol, list[InverseCdfTable]], size: int, seed: int
) -> _WeightedSamples:
    axes, weights = _build_shifted_lattice(sum(map(len, distributions.values())), size, seed)
    remaining, data = iter(axes), {}
    for variable, unit_tables in distributions.items():
        check_deadline()
        columns = np.empty((len(unit_tables), len(weights)))
        for column, distribution, (u, order) in zip(columns, unit_tables, remaining, strict=False):
            np.take(distribution.invert(u), order, out=column)
        data[variable] = columns.T
    return _WeightedSamples(data, weights, "quadrature")


@lru_cache(maxsize=6)
def _build_shifted_lattice(
    dimension: int, size: int, seed: int
) -> tuple[list[tuple[Array, Array]], Array]:
    """Return each coordinate in sorted runs, which invert faster, with its order; and the
    weights.
    """
    generator = np.random.default_rng(seed)
    k, runs = np.arange(size), size * np.arange(_SHIFT_COUNT)[:, None]
    axes, weights = [], np.ones(_SHIFT_COUNT * size)
    for step in _LATTICES[size][:dimension]:
        v = (k + generator.random((_SHIFT_COUNT, 1))) / size
        u, weight = _transform_toward_tails(v.ravel(), _SPREADS[dimension - 1])
        order = (
            (k * step + generator.integers(size, size=(_SHIFT_COUNT, 1))) % size + runs
        ).ravel()
        axes.append((u, order.astype(np.int32)))
        weights *= weight[order]
    return axes, weights


def _transform_toward_tails(v: Array, power: float) -> tuple[Array, Array]:
    """Return `v` moved toward 0 and 1, with weights that damp a pole or a long tail."""
    v = np.clip(v, 1e-9, 1 - 1e-9)
    u = 1 / (1 + (1 / v - 1) ** power)
    return u, power * u * (1 - u) / (v * (1 - v))


def _enumerate_samples(
    distributions: dict[sp.Symbol, list[InverseCdfTable]], symmetric: bool, max_count: int
) -> _WeightedSamples | None:
    if sum(map(len, distributions.values())) > 40:
        return None
    tables = {
        variable: [distribution.list_atoms() for distribution in unit_tables]
        for variable, unit_tables in distributions.items()
    }
    atoms = {
        v: [table for table in unit_tables if table is not None]
        for v, unit_tables in tables.items()
    }
    if any(
        len(atoms[variable]) < len(unit_tables) for variable, unit_tables in distributions.items()
    ):
        return None
    designs = (
        _enumerate_above_threshold(atoms, min_probability, symmetric, max_count)
        for min_probability in (1e-20, 1e-12)
    )
    return next((design for design in designs if design is not None), None)


def _enumerate_above_threshold(
    atoms: dict[sp.Symbol, list[Atoms]], min_probability: float, symmetric: bool, max_count: int
) -> _WeightedSamples | None:
    """Enumerate the samples of at least `min_probability`, in one order only if `symmetric`."""
    columns: list[Array] = []
    probability, orderings, is_truncated = np.ones(1), np.ones(1), False
    for unit_tables in atoms.values():
        previous, run = np.zeros(len(probability), int), np.zeros(len(probability))
        for position, table in enumerate(unit_tables, 1):
            check_deadline()
            order = np.argsort(-table.mass, kind="stable")
            x, mass = table.x[order], table.mass[order]
            start = previous if symmetric else np.zeros_like(previous)
            # In order of falling mass, no later observation is more likely than this one.
            power = len(unit_tables) - position + 1 if symmetric else 1
            stop = np.searchsorted(
                -mass, -((min_probability / probability) ** (1 / power)), side="right"
            )
            counts = np.maximum(stop - start, 0)
            is_truncated = is_truncated or bool((stop < len(mass)).any())
            if not 0 < counts.sum() <= max_count:
                return None
            parent = np.repeat(np.arange(len(counts)), counts)
            index = start[parent] + np.arange(len(parent)) - (counts.cumsum() - counts)[parent]
            run = np.where(index == previous[parent], run[parent] + 1, 1)
            orderings = orderings[parent] * (position / run if symmetric else 1)
            probability, previous = probability[parent] * mass[index], index
            columns = [*(column[parent] for column in columns), x[index]]
    weights = probability * orderings
    if weights.sum() < 1 - 1e-6:
        return None
    remaining = iter(columns)
    data = {
        v: np.stack([next(remaining) for _ in unit_tables]).T for v, unit_tables in atoms.items()
    }
    return _WeightedSamples(
        data, weights, "enumeration", is_truncated & (probability < 1000 * min_probability)
    )

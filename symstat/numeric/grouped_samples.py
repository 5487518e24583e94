"""Samples from a model with indexed parameters, whose groups have unequal sizes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np
import sympy as sp

from symstat.algebra.groups import GroupStatistic
from symstat.algebra.sample import Summary
from symstat.models.grouping import Grouping
from symstat.numeric.evaluation.evaluate import evaluate, satisfies_conditions
from symstat.numeric.sampling import draw_covariates, invert_uniforms
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.values import Array, Point
from symstat.records import record

_GROUP_SIZES = ((9, 14), (8, 12, 17), (10, 7, 15, 11))
_UNIT_COUNTS = (8, 11, 9)
_MAX_UNIT_COUNT = 200


@record
class GroupedSample:
    """`data` has a column for each variable and indexed parameter, and `codes` each unit's group.

    A vector of parameters has the groups' values of each indexed parameter, then the shared ones.
    """

    grouping: Grouping
    values: Point
    data: Point
    codes: Array

    @cached_property
    def first_units(self) -> Array:
        return np.unique(self.codes, return_index=True)[1]

    @cached_property
    def slots(self) -> dict[sp.Symbol, Array]:
        """For each parameter, the index in the vector of its value at each unit."""
        count, indexed = len(self.first_units), self.grouping.model.indexed_parameters
        slots = {theta: k * count + self.codes for k, theta in enumerate(indexed)}
        shared = enumerate(self.grouping.shared_parameters, count * len(indexed))
        return slots | {theta: np.full_like(self.codes, k) for k, theta in shared}

    def evaluate_at_units(self, formula: sp.Basic) -> Array:
        value = evaluate(formula, self.values, self.data)
        return np.broadcast_to(value, self.codes.shape)

    def build_vector(self, formulas: Mapping[sp.Symbol, sp.Expr]) -> Array:
        """Return the vector of `formulas`, with the true value of any other parameter."""
        vector = np.zeros(1 + max(int(slot.max()) for slot in self.slots.values()))
        for theta, slot in self.slots.items():
            vector[slot] = self.evaluate_at_units(formulas.get(theta, theta))
        return vector

    def compute_loglikelihood(self, vectors: Array) -> Array:
        """Return the log-likelihood at each column of `vectors`, and −∞ outside the range."""
        model = self.grouping.model
        columns = {theta: vectors[slot].T for theta, slot in self.slots.items()}
        values = {**self.values, **self.data, **columns}
        terms = sum(np.log(evaluate(factor.family.density, values)) for factor in model.factors)
        conditions = [
            *model.assumptions.conditions,
            *(c for f in model.factors for c in f.family.support),
        ]
        is_valid = satisfies_conditions(conditions, {**values, **columns}) & ~np.isnan(terms)
        return np.asarray(np.where(is_valid, terms, -np.inf).sum(axis=-1))

    def draw_replicates(self, count: int, seed: int = 0) -> Point:
        """Return `count` new samples at the same parameters, levels and covariates."""
        model, generator = self.grouping.model, np.random.default_rng(seed)
        observed = {factor.variable for factor in model.factors}
        fixed = {s: column for s, column in self.data.items() if s not in observed}
        uniforms = [generator.random((count, len(self.codes))) for _ in model.factors]
        return invert_uniforms(model, self.values, fixed, uniforms)


def iter_grouped_samples(
    grouping: Grouping, conditions: Iterable[sp.Basic] = (), draw_count: int = 1
) -> Iterator[GroupedSample]:
    """Yield `draw_count` samples for each of several numbers of groups that meet `conditions`."""
    model, size, conditions = grouping.model, grouping.units.size, tuple(conditions)
    on_data = [
        c for c in conditions if c.has(Summary, GroupStatistic, *grouping.observations.variables)
    ]
    relevant = [*model.parameters, *model.known]
    points = choose_test_points(
        grouping.single_model,
        [c for c in conditions if c not in on_data and not c.has(size, grouping.count)],
        count=len(_GROUP_SIZES),
        relevant_formulas=relevant,
    )
    for index, point in enumerate(points[: len(_GROUP_SIZES)]):
        if (codes := _assign_groups(grouping, index)) is None:
            continue
        values = {s: v for s, v in point.items() if s not in grouping.observations.variables}
        counts = {size: len(codes), grouping.count: int(codes.max()) + 1}
        values |= {symbol: value for symbol, value in counts.items() if symbol.is_Symbol}
        fixed = draw_covariates(model, values, index)
        first = np.unique(codes, return_index=True)[1]
        fixed |= {theta: fixed[theta][first][codes] for theta in model.indexed_parameters}
        fixed |= dict.fromkeys(grouping.levels, codes + 1.0)
        template = GroupedSample(grouping, values, fixed, codes)
        replicates, accepted_count = template.draw_replicates(8 * draw_count, index), 0
        for row in range(8 * draw_count):
            data = {
                s: column[row] if np.ndim(column) > 1 else column
                for s, column in replicates.items()
            }
            sample = GroupedSample(grouping, values, data, codes)
            stated = (
                *conditions,
                *(c for c in model.assumptions.conditions if c.free_symbols <= set(counts)),
            )
            if accepted_count < draw_count and all(
                sample.evaluate_at_units(c).all() for c in stated
            ):
                accepted_count += 1
                yield sample


def _assign_groups(grouping: Grouping, index: int) -> Array | None:
    """Return the group of each unit in instance number `index`, or None if n is too large."""
    size, count = grouping.units.size, grouping.count
    if size.is_Integer and size > _MAX_UNIT_COUNT:
        return None
    if not grouping.levels:
        return np.arange(int(size) if size.is_Integer else _UNIT_COUNTS[index])
    sizes = _GROUP_SIZES[index]
    group_count = int(count) if count.is_Integer else len(sizes)
    codes = np.repeat(np.arange(group_count), np.resize(sizes, group_count))
    if size.is_Integer:
        codes = np.arange(int(size)) % min(group_count, max(int(size) // 2, 1))
    return np.random.default_rng(index).permutation(codes)

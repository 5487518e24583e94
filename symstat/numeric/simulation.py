"""Statistics on many seeded samples, in memory that does not grow with their number."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import sympy as sp

from symstat.algebra.deadline import check_deadline
from symstat.algebra.sample import SampleMean, SampleSum, Summary
from symstat.models.model import StatisticalModel
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.sampling import (
    draw_data,
    evaluate_size,
    require_drawable,
    tabulate_distribution,
)
from symstat.numeric.values import Array, Data, Values

# In observations. Arrays of this size stay in the processor's cache.
_BATCH_SIZE = 2**16
_MIN_SIZE_FOR_COUNTS = 50


def iter_batches(replicates: int, size: int) -> Iterator[slice]:
    """Yield slices of the replicates, of `size` observations each, that fit in one batch."""
    rows = max(_BATCH_SIZE // size, 1)
    for start in range(0, replicates, rows):
        check_deadline()
        yield slice(start, min(start + rows, replicates))


def evaluate_on_replicates(statistic: sp.Basic, values: Values, data: Data) -> Array:
    """Return `statistic` on each replicate. A single observation may be written without an
    index.
    """
    unindexed = {v: column[:, 0] for v, column in data.items() if np.shape(column)[1:] == (1,)}
    return evaluate(statistic, {**values, **unindexed}, data)


def simulate_statistics(
    model: StatisticalModel,
    statistics: Sequence[sp.Basic],
    values: Values,
    replicates: int,
    seed: int = 0,
) -> Array:
    """Return a row of outcomes for each statistic, all on the same samples."""
    size = sum(evaluate_size(sample, values) for sample in model.factors)
    generator, statistic_tuple = np.random.default_rng(seed), sp.Tuple(*statistics)
    counted = _simulate_by_counts(model, statistic_tuple, values, replicates, generator)
    if counted is not None:
        return counted
    require_drawable(size, replicates)
    outcomes = np.empty((len(statistics), replicates))
    for rows in iter_batches(replicates, size):
        data = draw_data(model, values, rows.stop - rows.start, seed, generator)
        outcomes[:, rows] = evaluate_on_replicates(statistic_tuple, values, data).reshape(
            len(statistics), -1
        )
    return outcomes


def _simulate_by_counts(
    model: StatisticalModel,
    statistics: sp.Tuple,
    values: Values,
    replicates: int,
    generator: np.random.Generator,
) -> Array | None:
    """Simulate sums over a discrete sample from multinomial counts, or return None."""
    sample, sums = model.iid, list(sp.ordered(statistics.atoms(Summary)))
    has_only_sums = all(s.func in (SampleSum, SampleMean) and not s.term.has(Summary) for s in sums)
    if (
        sample is None
        or not has_only_sums
        or (size := evaluate_size(sample, values)) < _MIN_SIZE_FOR_COUNTS
    ):
        return None
    if (atoms := tabulate_distribution(sample.family, values).list_atoms()) is None:
        return None
    x, mass = (column[atoms.mass > 1e-15] for column in (atoms.x, atoms.mass))
    terms = [evaluate(s.term, {**values, sample.variable: x}) * np.ones(len(x)) for s in sums]
    if not np.isfinite(terms).all():
        return None
    totals = np.empty((len(sums), replicates))
    for rows in iter_batches(replicates, len(x)):
        counts = generator.multinomial(size, mass / mass.sum(), rows.stop - rows.start)
        totals[:, rows] = np.reshape(terms, (-1, len(x))) @ counts.T
    placeholders = {s: sp.Dummy(real=True) for s in sums}
    pairs = zip(sums, totals, strict=True)
    sum_values = {
        placeholders[s]: total / (size if s.func is SampleMean else 1) for s, total in pairs
    }
    outcomes = evaluate(statistics.xreplace(placeholders), {**values, **sum_values})
    return outcomes.reshape(len(statistics), -1) * np.ones(replicates)

"""Checks of a model with indexed parameters, on instances with 2 to 4 groups of unequal sizes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import sympy as sp

from symstat.algebra.sample import SampleSum
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.models.grouping import Grouping
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.grouped_samples import GroupedSample, iter_grouped_samples
from symstat.numeric.maximization import maximize_by_random_search
from symstat.numeric.values import Array

Estimates = Mapping[sp.Symbol, sp.Expr]
Conditions = Iterable[sp.Basic]

_REPLICATES, _MAX_STANDARD_ERRORS = 20_000, 5.0


def check_on_instances(
    grouping: Grouping,
    formula: sp.Expr,
    compute_reference: Callable[[GroupedSample], Array | float],
    conditions: Conditions,
    description: str,
) -> Check:
    """Check that `formula` equals the reference at every unit, wherever that is finite."""
    count = 0
    for sample in iter_grouped_samples(grouping, conditions, 2):
        try:
            expected = np.asarray(compute_reference(sample), float)
        except np.linalg.LinAlgError:
            continue
        if not np.isfinite(expected).all():
            continue
        if not np.allclose(sample.evaluate_at_units(formula), expected, rtol=1e-5, atol=1e-7):
            raise RefutedError(
                "on {} groups, it is false that {}", len(sample.first_units), description
            )
        count += 1
    if count < 2:
        raise DeclinedError("too few samples could be drawn to check the formula")
    return Check(
        "numeric", make_sentence("on samples with several numbers of groups, {}", description)
    )


def evaluate_by_group(sample: GroupedSample, formula: sp.Expr) -> Array:
    """Return `formula` of the model of one group on the data of each group."""
    grouping, results = sample.grouping, []
    for code, first in enumerate(sample.first_units):
        data = {s: column[sample.codes == code] for s, column in sample.data.items()}
        values = sample.values | {s: float(column[first]) for s, column in sample.data.items()}
        values |= {s: (sample.codes == code).sum() for s in grouping.size_symbol.free_symbols}
        results.append(evaluate(formula, values, data))
    return np.array(results, float)


def check_grouped_maximum(
    grouping: Grouping, estimates: Estimates, conditions: Conditions
) -> Check:
    count = 0
    for seed, sample in enumerate(iter_grouped_samples(grouping, conditions)):
        claimed, true = sample.build_vector(estimates), sample.build_vector({})
        if not np.isfinite(claimed).all():
            continue
        # The estimate may lie on the boundary, which is approached from the true value.
        near = claimed[:, None] + np.outer(true - claimed, [0, 1e-12, 1e-9])
        value = sample.compute_loglikelihood(near).max()
        starts = np.column_stack([true, near[:, -1]])
        _, best = maximize_by_random_search(sample.compute_loglikelihood, starts, 2, seed)
        if best > value + 1e-7 * (1 + abs(best)):
            raise RefutedError(
                "a higher likelihood was found on {} groups", len(sample.first_units)
            )
        count += 1
    if count < 2:
        raise DeclinedError("too few samples could be drawn to check the estimator")
    text = "a numerical search finds no higher likelihood, for several numbers of unequal groups"
    return Check("numeric", make_sentence(text))


def assemble_information(sample: GroupedSample, blocks: sp.ImmutableMatrix, vector: Array) -> Array:
    """Return the information of all the parameters at `vector`, from the `blocks` of one group."""
    parameters, indexed = sample.grouping.model.parameters, sample.grouping.model.indexed_parameters
    data = sample.data | {theta: vector[sample.slots[theta]] for theta in indexed}
    shared = {theta: vector[sample.slots[theta][0]] for theta in parameters if theta not in indexed}
    moved = GroupedSample(sample.grouping, sample.values | shared, data, sample.codes)
    matrix = np.zeros((len(vector), len(vector)))
    for row, a in enumerate(parameters):
        for column, b in enumerate(parameters):
            indexes = tuple(sample.slots[theta][sample.first_units] for theta in (a, b))
            np.add.at(matrix, indexes, evaluate_by_group(moved, blocks[row, column]))
    return matrix


def compute_score(sample: GroupedSample, vector: Array) -> Array:
    steps = np.diag(1e-6 * np.maximum(np.abs(vector), 0.01))
    high, low = (sample.compute_loglikelihood(vector[:, None] + side * steps) for side in (1, -1))
    return np.asarray((high - low) / (2 * np.diag(steps)))


def check_means_by_simulation(
    grouping: Grouping,
    pairs: Sequence[tuple[sp.Expr, sp.Expr]],
    conditions: Conditions,
    description: str,
    restriction: Estimates | None = None,
) -> Check:
    """Check that each statistic in `pairs` has its claimed mean, both summed over the units.

    `restriction` gives the parameters that a null hypothesis fixes.
    """
    count = 0
    for seed, sample in enumerate(iter_grouped_samples(grouping, conditions)):
        fixed = {theta: sample.evaluate_at_units(v) for theta, v in (restriction or {}).items()}
        data = sample.data | {theta: v for theta, v in fixed.items() if theta in sample.data}
        values = sample.values | {theta: v[0] for theta, v in fixed.items() if theta not in data}
        replicates = GroupedSample(grouping, values, data, sample.codes).draw_replicates(
            _REPLICATES * 10 // max(len(sample.codes), 10), seed
        )
        for statistic, mean in pairs:
            draws = evaluate(SampleSum(statistic, grouping.observations), values, replicates)
            claimed = evaluate(SampleSum(mean, grouping.observations), values, data)
            error = _MAX_STANDARD_ERRORS * np.std(draws) / np.sqrt(np.size(draws)) + 1e-9 * abs(
                claimed
            )
            if np.isfinite(error) and not abs(np.mean(draws) - claimed) <= error + 1e-12:
                raise RefutedError("in a simulation it is false that {}", description)
            count += bool(np.isfinite(error))
    if count < 2 * len(pairs):
        raise DeclinedError("too few samples could be simulated to check the formula")
    return Check("simulation", make_sentence("for several numbers of units, {}", description))


def check_grouped_sufficiency(grouping: Grouping, statistic: Sequence[sp.Expr]) -> Check:
    """Check that the log-likelihood ratios of random samples and `statistic` span one space."""
    count = 0
    for sample in iter_grouped_samples(grouping):
        true, replicate_count = sample.build_vector({}), 6 * len(sample.build_vector({})) + 20
        vectors = true[:, None] * np.random.default_rng(0).uniform(
            0.8, 1, (len(true), 3 * len(true))
        )
        replicates, ratios, values = sample.draw_replicates(replicate_count), [], []
        for row in range(replicate_count):
            data = {s: c[row] if np.ndim(c) > 1 else c for s, c in replicates.items()}
            drawn = GroupedSample(grouping, sample.values, data, sample.codes)
            ratios.append(np.diff(drawn.compute_loglikelihood(vectors)))
            values.append(np.ravel([drawn.evaluate_at_units(part) for part in statistic]))
        if not (np.isfinite(ratios).all() and np.isfinite(values).all()):
            continue
        first, second = (np.array(m) - np.mean(m, axis=0) for m in (ratios, values))
        first, second = (m / np.linalg.norm(m) for m in (first, second))
        ranks = {
            np.linalg.matrix_rank(m, 1e-10) for m in (first, second, np.hstack([first, second]))
        }
        if len(ranks) > 1:
            raise RefutedError(
                "the statistic and the likelihood ratios tell different samples apart"
            )
        if (count := count + 1) == 2:
            text = "on random samples, it is equivalent to the log-likelihood ratios"
            return Check("numeric", make_sentence(text))
    raise DeclinedError("too few samples could be drawn to check the statistic")

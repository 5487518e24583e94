"""The cutoffs of an unbiased two-sided test, found by moving probability from tail to tail."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import sympy as sp

from symstat.algebra.functions import Indicator
from symstat.models.family import Family
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.expectation import estimate_expectation
from symstat.numeric.roots import find_root, find_root_near_zero
from symstat.numeric.sampling import tabulate_distribution
from symstat.numeric.values import Array, Point, UnevaluableError, Values

_TABLE_CORRECTIONS = 2
_LOGIT_RADII = (0.5, 2.0, 6.0, 15.0, 30.0)


def solve_for_cutoffs(
    equation: sp.Expr, cutoff_formulas: Mapping[sp.Symbol, sp.Expr], size: sp.Expr, values: Values
) -> Point:
    """Return the cutoffs, each a function of the lower tail's probability, that solve
    `equation`.
    """
    (lower_tail,) = {s for formula in cutoff_formulas.values() for s in formula.atoms(sp.Dummy)}
    total_size = float(evaluate(size, values))

    def evaluate_unknowns(a: float) -> Point:
        return {
            c: float(evaluate(formula, {**values, lower_tail: a}))
            for c, formula in cutoff_formulas.items()
        }

    def compute_residual(a: float) -> float:
        return float(evaluate(equation, {**values, **evaluate_unknowns(a)}))

    def convert_logit(z: float) -> float:
        return float(total_size / (1 + np.exp(-z)))

    # The logit scale keeps the lower tail's probability inside (0, size).
    logit = find_root_near_zero(lambda z: compute_residual(convert_logit(z)), _LOGIT_RADII)
    if np.isnan(logit):
        raise UnevaluableError("the cutoffs were not found")
    return evaluate_unknowns(convert_logit(logit))


def find_balanced_cutoffs(values: Array, masses: Array, size: float) -> tuple[int, int]:
    """Return the cutoffs of two tails of total `size` whose joint mean is the distribution's."""
    totals = np.concatenate([[0], np.cumsum(masses)])
    moments = np.concatenate([[0], np.cumsum(masses * (values - values @ masses))])

    def compute_tail_moment(lower_tail: float) -> float:
        return float(
            np.interp(lower_tail, totals, moments)
            - np.interp(1 - size + lower_tail, totals, moments)
        )

    lower_tail = find_root(compute_tail_moment, 0, size)
    if np.isnan(lower_tail):
        raise UnevaluableError(
            f"no two tails of total size {size} have the mean of the distribution"
        )
    indexes = np.searchsorted(totals, [lower_tail, 1 - size + lower_tail]).clip(1, len(values)) - 1
    return int(values[indexes[0]]), int(values[indexes[1]])


def find_upper_level_set(term: sp.Expr, family: Family, size: float) -> list[tuple[float, float]]:
    """Return the intervals on which `term` is largest and whose total probability is `size`."""
    distribution = tabulate_distribution(family, {})
    probabilities = np.linspace(0, 1, 4001).clip(1e-9, 1 - 1e-9)

    def evaluate_term(u: Array) -> Array:
        return evaluate(term, {family.variable: distribution.invert(u)})

    table = evaluate_term(probabilities)

    def find_intervals_above(level: float) -> Array:
        above = table > level
        cells = np.flatnonzero(above[:-1] != above[1:])
        cuts = [
            find_root(lambda u: evaluate_term(u) - level, probabilities[k], probabilities[k + 1])
            for k in cells
        ]
        return np.concatenate([[0.0] * int(above[0]), cuts, [1.0] * int(above[-1])]).reshape(-1, 2)

    def solve_for_intervals(probability: float) -> list[tuple[float, float]]:
        def compute_excess(level: float) -> float:
            return float(np.diff(find_intervals_above(level)).sum()) - probability

        low, high = np.quantile(table, [max(1 - size - 0.005, 0), min(1 - size + 0.005, 1)])
        level = find_root(compute_excess, low, high)
        if not abs(compute_excess(level)) <= 1e-8:
            raise UnevaluableError("the function is constant at the level that is needed")
        endpoints = {0.0: -np.inf, 1.0: np.inf}
        return [
            (
                endpoints.get(a) or float(distribution.invert(a)),
                endpoints.get(b) or float(distribution.invert(b)),
            )
            for a, b in find_intervals_above(level)
        ]

    # The inverse cdf table has about seven digits, so its error is measured by quadrature.
    x, target, intervals = family.variable, size, solve_for_intervals(size)
    for _ in range(_TABLE_CORRECTIONS):
        event = sp.Or(*(sp.And(x > sp.Float(a), x < sp.Float(b)) for a, b in intervals))
        probability = estimate_expectation(family, Indicator(event), {})
        if not probability.error < abs(probability.value - size):
            break
        target -= probability.value - size
        intervals = solve_for_intervals(target)
    return intervals

"""Search for a point at which a submitted formula differs from the derived one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import mpmath
import numpy as np
import sympy as sp

from symstat.algebra.functions import Cdf, Indicator, Quantile
from symstat.algebra.sample import Summary
from symstat.engine.solver import DeclinedError
from symstat.numeric.evaluation.evaluate import create_float_evaluator, evaluate_precisely
from symstat.numeric.evaluation.log import LogEvaluator
from symstat.numeric.evaluation.special_functions import ELEMENTARY
from symstat.numeric.values import Array, Point
from symstat.verification.answer_cases import DRAWN_SIZES, AnswerCase
from symstat.verification.edge_cases import EdgeCases
from symstat.verification.numeric_equality import compare_at_point

# These have the precision of a float at best.
_APPROXIMATE = (sp.Integral, sp.Sum, Cdf, Quantile, sp.Float)
_MAX_CONFIRMED_ROWS = 4
# Enough to add the smallest float to 1.
_FLOAT_RANGE_DIGITS = 360


def find_counterexample(
    answer: sp.Expr, low: sp.Expr, high: sp.Expr, cases: Iterable[AnswerCase]
) -> AnswerCase | None:
    """Return a case in which `answer` is outside [`low`, `high`]. Usually `low` equals `high`."""
    agreement_count = 0
    for case in cases:
        expanded, *endpoints = map(case.expand_copies, (answer, *dict.fromkeys((low, high))))
        agreements = [
            compare_at_point(expanded, endpoint, case.values, case.data) for endpoint in endpoints
        ]
        value = case.evaluate(answer)
        # `compare_at_point` has an absolute tolerance, within which 0 equals a very small value.
        if abs(value) < 1e-30 and _confirm_outside(answer, low, high, case):
            return case
        if True in agreements or case.evaluate(low) < value < case.evaluate(high):
            agreement_count += 1
        elif None not in agreements and np.isfinite(case.evaluate(low)):
            return case
    if agreement_count < len(DRAWN_SIZES):
        raise DeclinedError("the two formulas could not be compared at enough points")
    return None


def search_edge_cases(
    answer: sp.Expr, low: sp.Expr, high: sp.Expr, edge_cases: EdgeCases
) -> tuple[AnswerCase | None, int]:
    """Return a case in which `answer` is outside [low, high], if any, and the count searched."""
    case_count = 0
    for batch in edge_cases.generate_batches():
        signs = edge_cases.classify_rows(batch)
        case_count += signs.shape[1]
        is_outside = ~np.isnan(_measure_log_excess(answer, low, high, batch))
        rows = np.flatnonzero(np.broadcast_to(is_outside, signs.shape[1]))
        # Each combination of branches is confirmed, so rounding noise in one cannot hide another.
        by_branch = {tuple(signs[:, row]): row for row in reversed(rows)}
        for row in sorted({*rows[:_MAX_CONFIRMED_ROWS], *by_branch.values()}):
            case = batch.select_rows(row)
            if _confirm_outside(answer, low, high, case):
                rounded = (
                    candidate
                    for candidate in map(case.round_data, (3, 6))
                    if candidate.evaluate_conditions(edge_cases.constraints)
                    and _confirm_outside(answer, low, high, candidate)
                )
                return next(rounded, case), case_count
        if undefined := _find_undefined(answer, low, batch):
            return undefined, case_count
    return None, case_count


def _measure_log_excess(answer: sp.Expr, low: sp.Expr, high: sp.Expr, batch: AnswerCase) -> Array:
    """Return the log of the distance from `answer` to [low, high], or nan if within rounding."""
    is_approximate = sp.Tuple(answer, low, high).has(*_APPROXIMATE)
    evaluator, log_excess = (
        LogEvaluator(create_float_evaluator(batch.values, batch.data)),
        np.array(np.nan),
    )
    with np.errstate(all="ignore"):
        value = evaluator(batch.expand_copies(answer))
        for sign, endpoint in ((-1, low), (1, high)):
            bound = evaluator(batch.expand_copies(endpoint))
            difference, size = value.add(bound.negate()), np.maximum(value.log, bound.log)
            tolerance = np.maximum(size, -7) - 12 if is_approximate else size - 22
            is_significant = (difference.error < 0.01) & (difference.log > tolerance)
            is_outside = is_significant & (difference.sign == sign)
            log_excess = np.where(is_outside, difference.log, log_excess)
    return log_excess


def _confirm_outside(answer: sp.Expr, low: sp.Expr, high: sp.Expr, case: AnswerCase) -> bool:
    """Return whether `answer` is outside [low, high] on the log scale and in high precision."""
    log_excess = _measure_log_excess(answer, low, high, case)
    if np.isnan(log_excess):
        return False
    # The log scale does not track rounding inside a sample sum, where 1 − p may lose all digits.
    has_sum = any(
        summary.has(sp.Function) for summary in sp.Tuple(answer, low, high).atoms(Summary)
    )
    digits = _FLOAT_RANGE_DIGITS if has_sum else 50
    formulas = map(case.expand_copies, (answer, low, high))
    value, *endpoints = (
        evaluate_precisely(formula, case.values, case.data, digits) for formula in formulas
    )
    if not all(map(mpmath.isfinite, (value, *endpoints))):
        return False
    excess = max(endpoints[0] - value, value - endpoints[1])
    if not excess > 1e-11 * abs(value):
        return False
    # Rounding noise is not the same at both precisions.
    return bool(abs(mpmath.log(excess) - float(log_excess)) < 0.1)


def _find_undefined(answer: sp.Expr, expected: sp.Expr, batch: AnswerCase) -> AnswerCase | None:
    """Return a generic, moderate case in which only `expected` has a value.

    Ties, counts and small sizes are skipped, because a singularity there may be removable.
    """
    functions = answer.atoms(sp.Function) - answer.atoms(sp.Piecewise, sp.Max, sp.Min)
    if (
        batch.copy_counts
        or answer.has(*_APPROXIMATE)
        or any(f.func not in ELEMENTARY for f in functions)
    ):
        return None
    with np.errstate(all="ignore"):
        floats = create_float_evaluator(batch.values, batch.data)
        is_candidate = np.isnan(floats(answer)) & np.isfinite(floats(expected))
    for column in batch.data.values():
        is_generic = (column != np.round(column)) & (np.abs(column) < 100)
        is_distinct = (np.diff(np.sort(column), axis=1) > 0).all(axis=1)
        is_candidate = is_candidate & is_generic.all(axis=1) & is_distinct & (column.shape[1] > 4)
    cases = map(batch.select_rows, np.flatnonzero(is_candidate)[:_MAX_CONFIRMED_ROWS])
    return next(
        (
            case
            for case in cases
            if mpmath.isnan(evaluate_precisely(answer, case.values, case.data))
            and compare_at_point(answer, expected, case.values, case.data) is False
        ),
        None,
    )


def find_degenerate_sizes(
    statistic: sp.Tuple, edge_cases: EdgeCases
) -> Iterator[tuple[Point, sp.Tuple]]:
    """Yield sample sizes at which a part of `statistic`, such as n − 1, is 0, with what is left."""
    parts = {
        part
        for part in statistic.atoms(sp.Add, sp.Function, Indicator)
        if part.free_symbols
        and part.free_symbols <= set(edge_cases.sizes)
        and not part.has(Summary)
    }
    for batch in edge_cases.generate_batches() if parts else ():
        sizes = {size: int(batch.values[size][0]) for size in edge_cases.sizes}
        remainder = statistic.xreplace(
            {p: sp.S.Zero for p in parts if evaluate_precisely(p, sizes) == 0}
        )
        if remainder != statistic and not remainder.has(sp.zoo, sp.nan):
            yield sizes, remainder


def move_cases_to_root(
    cases: Iterable[AnswerCase],
    equations: Sequence[sp.Expr],
    unknowns: Sequence[sp.Symbol],
    dependent_formulas: dict[sp.Symbol, sp.Expr],
) -> Iterator[AnswerCase]:
    """Yield each case with its parameters set to a root of `equations`, where one is found."""
    from scipy.optimize import root

    for case in cases:

        def move_case(point: Sequence[float], case: AnswerCase = case) -> AnswerCase:
            values = dict(zip(unknowns, map(float, point), strict=True))
            return replace(case, values=case.values | values)

        def compute_residuals(point: Sequence[float]) -> list[float]:
            return [move_case(point).evaluate(equation) for equation in equations]

        solution = root(compute_residuals, [case.values[u] for u in unknowns], tol=1e-13).x
        if np.abs(compute_residuals(solution)).max() < 1e-11 and np.abs(solution).max() < 1e3:
            solved = move_case(solution)
            others = {p: solved.evaluate(f) for p, f in dependent_formulas.items()}
            yield replace(case, values=solved.values | others)


def are_affinely_equivalent(
    first: Sequence[sp.Expr], second: Sequence[sp.Expr], cases: Sequence[AnswerCase]
) -> bool:
    """Return whether `first` and `second` are affine functions of each other over `cases`."""
    table = np.array([[1.0, *map(case.evaluate, (*first, *second))] for case in cases])
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < len(first) + len(second) + 2:
        raise DeclinedError("the two could not be compared at enough points")
    table /= np.abs(table).max(axis=0) + 1e-300
    parts = (table[:, : len(first) + 1], np.delete(table, range(1, len(first) + 1), 1), table)
    return len({np.linalg.matrix_rank(part, rtol=1e-10) for part in parts}) == 1

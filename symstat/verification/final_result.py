"""The last check of a result: what is printed has the value that the earlier checks examined."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from symstat.algebra.functions import Indicator, Law
from symstat.algebra.sample import Sorted, Summary
from symstat.engine.result import Implicit, Nonexistent, NotUnique, Result
from symstat.engine.solver import RefutedError
from symstat.engine.step import make_sentence
from symstat.models.model import StatisticalModel
from symstat.numeric.censoring import apply_type_two_censoring, compute_censoring_times
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.sampling import draw_datasets, draw_extreme_samples
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.values import Point
from symstat.verification.numeric_equality import (
    FormulaPair,
    choose_trial_points,
    compare_at_points,
)

_MISMATCH_REASON = "the value to be printed differs from the one that was checked"
_CENSORED_SAMPLE_SIZE = 6


def check_final_result(result: Result, model: StatisticalModel) -> None:
    """Raise `RefutedError` unless the answer and conditions of `result` equal those examined."""
    examined = result.examined
    if examined is None or (result.status == "none") != isinstance(result.answer, Nonexistent):
        raise RefutedError(_MISMATCH_REASON)
    for printed, expected in _pair_formulas(result.answer, examined.answer):
        _require_equal(printed, expected, model, examined.conditions)
    if isinstance(result.answer, Implicit) and isinstance(examined.answer, Implicit):
        for printed, expected in zip(
            result.answer.equations, examined.answer.equations, strict=True
        ):
            if printed != expected:
                _require_same_roots(printed, expected, model, examined.conditions)
    if set(result.conditions) != set(examined.conditions):
        _require_equivalent(result.conditions, examined.conditions, model)


def _pair_formulas(printed: Any, expected: Any) -> Iterator[FormulaPair]:
    """Yield the corresponding formulas that differ, except equations. Any other difference
    refutes.
    """
    if type(printed) is type(expected) and printed == expected:
        return
    parts: Sequence[tuple[Any, Any]]
    match printed, expected:
        case Nonexistent(), Nonexistent():
            return
        case Implicit(), Implicit() if len(printed.equations) == len(expected.equations):
            parts = [(printed.value, expected.value)]
        case NotUnique(value, low, high), NotUnique():
            parts = [(value, expected.value), (low, expected.low), (high, expected.high)]
        case sp.Expr(), NotUnique(value, low, high):
            parts = [(printed, value), (printed, low), (printed, high)]
        case (tuple(), tuple()) | (sp.Tuple(), sp.Tuple()) if len(printed) == len(expected):
            parts = list(zip(printed, expected, strict=True))
        case Law(), Law() if printed.family == expected.family:
            parts = [(printed.arguments, expected.arguments)]
        case Sorted(), Sorted():
            parts = [(printed.term, expected.term)]
        case sp.Expr(), sp.Expr() if not (isinstance(printed, Law) or isinstance(expected, Law)):
            yield printed, expected.term if _is_sorted_singleton(expected) else expected
            return
        case Boolean(), Boolean():
            yield Indicator(printed), Indicator(expected)
            return
        case _:
            raise RefutedError(_MISMATCH_REASON)
    for printed_part, expected_part in parts:
        yield from _pair_formulas(printed_part, expected_part)


def _is_sorted_singleton(expr: sp.Expr) -> bool:
    return isinstance(expr, Sorted) and expr.observations.size == 1


def _require_same_roots(
    printed: sp.Expr, expected: sp.Expr, model: StatisticalModel, conditions: tuple[sp.Basic, ...]
) -> None:
    """Require that two equations are equal, up to a factor n that cleared a sample mean."""
    for size in (
        (sample.size for sample in model.samples if sample.censoring) if model.censored else ()
    ):
        with suppress(RefutedError):
            return _require_equal(printed, size * expected, model, conditions)
    return _require_equal(printed, expected, model, conditions)


def _require_equal(
    printed: sp.Expr, expected: sp.Expr, model: StatisticalModel, conditions: tuple[sp.Basic, ...]
) -> None:
    if model.has_matrices:
        from symstat.verification.matrix.equality import check_matrices_equal

        check_matrices_equal(printed, expected, model, conditions)
        return
    if model.defined_sizes:
        _require_equal_at_fixed_sizes(printed, expected, model, conditions)
        return
    if model.censored:
        recorded = {sample.recorded: sample.observations for sample in model.samples}
        indicators = {s.censoring.indicator: s.failed for s in model.samples if s.censoring}
        if printed.xreplace(recorded | indicators) == expected:
            return
        samples = _draw_censored_samples(model, conditions, [printed, expected])
    else:
        samples = choose_trial_points(model, conditions, [printed, expected])
    compare_at_points([(printed, expected)], samples, make_sentence("the printed form"))


def _require_equal_at_fixed_sizes(
    printed: sp.Expr, expected: sp.Expr, model: StatisticalModel, conditions: tuple[sp.Basic, ...]
) -> None:
    """Compare the formulas with a symbol for each statistic: the sample is too large to draw."""
    sizes = model.defined_sizes
    if printed == expected.subs(sizes):
        return
    symbols: dict[sp.Basic, sp.Dummy] = {}

    def replace_statistic(statistic: Summary) -> sp.Dummy:
        return symbols.setdefault(statistic.subs(sizes), sp.Dummy(positive=True))

    first, second = (
        side.replace(lambda node: isinstance(node, Summary), replace_statistic)
        for side in (printed, expected)
    )
    values = {size: int(value) for size, value in sizes.items()}
    drawn = choose_test_points(model.domain, conditions, relevant_formulas=[first, second])
    trials: list[tuple[Point, Point]] = [(point | values, {}) for point in drawn]
    compare_at_points([(first, second)], trials, make_sentence("the printed form"))


def _draw_censored_samples(
    model: StatisticalModel,
    conditions: tuple[sp.Basic, ...],
    formulas: list[sp.Basic],
    period: int = 3,
) -> list[tuple[Point, Point]]:
    """Return samples with both a column of failure indicators and one of censoring times.

    Under censoring by a status, one unit in each `period` is censored.
    """
    censored = [(s.variable, s.censoring) for s in model.samples if s.censoring]
    columns = {symbol for _, c in censored for symbol in (c.time, c.indicator)}
    usable = [c for c in conditions if not c.has(Summary, *columns)]
    responses = {sample.variable for sample in model.samples}
    free = set().union(*(formula.free_symbols for formula in formulas)) - columns
    relevant_formulas = [*sp.ordered(free - responses), *sp.ordered(responses)]
    trials = []
    for values, data in draw_datasets(
        model.uncensored, usable, n=_CENSORED_SAMPLE_SIZE, relevant_formulas=relevant_formulas
    ):
        for x, censoring in censored:
            if censoring.failures is None:
                is_censored = np.arange(len(data[x])) % period == 0
            else:
                failure_count = int(evaluate(censoring.failures, values))
                data[x], is_censored = apply_type_two_censoring(
                    data[x], failure_count, censoring.side
                )
            data[censoring.time] = compute_censoring_times(data[x], is_censored, censoring.side)
            data[censoring.indicator] = 1.0 - is_censored
            values |= {v: float(data[v][0]) for v in (x, censoring.time, censoring.indicator)}
        trials.append((values, data))
    return trials


@lru_cache(maxsize=64)
def _require_equivalent(
    printed: tuple[sp.Basic, ...], expected: tuple[sp.Basic, ...], model: StatisticalModel
) -> None:
    """Require that two lists of conditions hold at the same points, n = 1 among them."""
    shared = tuple(condition for condition in printed if condition in expected)
    first, second = (
        sp.Mul(*(Indicator(condition) for condition in side if condition not in shared))
        for side in (printed, expected)
    )
    if model.has_matrices:
        _require_equal(first, second, model, shared)
        # An instance meets a condition such as n > d anyway, so it would not miss one.
        required = () if model.defined_sizes else model.domain.remove_implied_conditions(expected)
        if not set(required) <= set(printed):
            raise RefutedError("a condition of the result is missing")
        return
    if model.defined_sizes:
        _require_equal_at_fixed_sizes(first, second, model, shared)
        return
    if model.censored:
        draw = partial(_draw_censored_samples, model, shared, [first, second])
        samples = [*draw(period=3), *draw(period=1)]
    else:
        samples = [
            trial
            for size in (None, 1)
            for trial in choose_trial_points(model, shared, [first, second], size)
        ]
        if sp.Tuple(first, second).has(Summary):
            samples += draw_extreme_samples(model, shared, 3, [first, second])
    compare_at_points(
        [(first, second)], samples, make_sentence("the printed form of the conditions")
    )

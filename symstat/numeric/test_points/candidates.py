"""Many random points within given ranges, drawn one symbol at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import sympy as sp

from symstat.numeric.evaluation.evaluate import create_float_evaluator
from symstat.numeric.evaluation.float import FloatEvaluator
from symstat.numeric.values import Array, Values
from symstat.records import record

MaskedComparison: TypeAlias = tuple[sp.Basic, Array]

GENERIC, INTEGER, HALF_INTEGER = 0, 1, 2
_ROW_COUNT = 300
# Tried in order, for ranges that contain no moderate numbers.
_SPREADS = (1.0, 6.0, 1 / 30, 100.0, 1e-4, 1e5)


@record
class CandidatePoints:
    """A column of values for each symbol, and the kind of each row."""

    columns: dict[sp.Symbol, Array]
    kinds: Array

    def select_rows(self, rows: Array) -> CandidatePoints:
        return CandidatePoints(
            {s: column[rows] for s, column in self.columns.items()}, self.kinds[rows]
        )


def draw_candidates(
    symbols: Sequence[sp.Symbol],
    conditions: Sequence[sp.Basic],
    fixed: Values,
    seed: int,
    lower_bounds: Mapping[sp.Symbol, int],
    scale: float = 1.0,
) -> CandidatePoints:
    """Return points that satisfy `conditions`, with a margin if possible.

    A condition that is linear in the last of its symbols bounds that symbol's draw; any other is
    met by rejection. `scale` multiplies the spread of the real symbols.
    """
    generator = np.random.default_rng(seed)
    kinds = np.resize([GENERIC, INTEGER, GENERIC, INTEGER, GENERIC, HALF_INTEGER], _ROW_COUNT)
    clauses = [
        c
        for condition in conditions
        for c in _iter_comparisons(condition, np.ones(_ROW_COUNT, bool), generator)
    ]
    best = CandidatePoints({s: np.zeros(0) for s in symbols}, kinds[:0])
    with np.errstate(all="ignore"):
        for spread in _SPREADS:
            columns: dict[sp.Symbol, Array] = {}
            for symbol in symbols:
                low, high = _compute_bounds(symbol, clauses, {**fixed, **columns})
                low = np.maximum(low, lower_bounds.get(symbol, -np.inf))
                symbol_spread = spread if symbol.is_integer else spread * scale
                columns[symbol] = _draw_column(symbol, low, high, symbol_spread, kinds, generator)
            holds, has_margin = _evaluate_conditions(
                conditions, create_float_evaluator({**fixed, **columns}), spread * scale
            )
            for symbol, column in columns.items():
                holds &= _satisfies_symbol_assumptions(symbol, column) & (
                    column >= lower_bounds.get(symbol, -np.inf)
                )
            kept = holds & has_margin if (holds & has_margin).sum() >= 10 else holds
            if (kinds[kept] == GENERIC).sum() >= (best.kinds == GENERIC).sum() and kept.any():
                best = CandidatePoints(columns, kinds).select_rows(kept)
            if (best.kinds == GENERIC).sum() >= 6:
                break
    return best


def _iter_comparisons(
    condition: sp.Basic, rows: Array, generator: np.random.Generator
) -> Iterator[MaskedComparison]:
    """Yield each comparison with the rows that must meet it. Each row picks one branch of an Or."""
    if condition.is_Relational:
        yield condition, rows
    elif isinstance(condition, sp.And | sp.Or):
        choice = generator.integers(len(condition.args), size=_ROW_COUNT)
        for k, part in enumerate(condition.args):
            chosen = rows & (choice == k) if isinstance(condition, sp.Or) else rows
            yield from _iter_comparisons(part, chosen, generator)


def _compute_bounds(
    symbol: sp.Symbol, clauses: Sequence[MaskedComparison], drawn: Values
) -> tuple[Array, Array]:
    """Return the bounds of `symbol` given the `drawn` values; they are closed for an integer."""
    is_integer = bool(symbol.is_integer)
    low = np.full(
        _ROW_COUNT,
        is_integer * bool(symbol.is_positive) if symbol.is_nonnegative else -np.inf,
        float,
    )
    high = np.full(
        _ROW_COUNT,
        -is_integer * bool(symbol.is_negative) if symbol.is_nonpositive else np.inf,
        float,
    )
    floats = create_float_evaluator({**drawn, symbol: np.array([[1.0], [2.0], [-2.7]])})
    for condition, rows in clauses:
        free = condition.free_symbols
        if symbol not in free or free - {symbol, *drawn}:
            continue
        one, two, other = floats(condition.lhs) - floats(condition.rhs)
        coefficient, relation = two - one, condition.rel_op
        linear = (
            rows
            & (coefficient != 0)
            & (np.abs(one - 3.7 * coefficient - other) <= 1e-9 * np.abs(coefficient))
        )
        root = np.round(1 - one / coefficient, 12)
        if relation == "==" and symbol in condition.args:
            # A value such as 1/3 must compare equal, so it is not rounded.
            value = condition.rhs if condition.lhs == symbol else condition.lhs
            root = root if value.has(symbol) else floats(value)
        is_lower_bound = (coefficient > 0) == (relation in (">", ">="))
        above, below = root, root
        if is_integer:
            strict = relation in ("<", ">")
            above = np.floor(root) + 1 if strict else np.ceil(root)
            below = np.ceil(root) - 1 if strict else np.floor(root)
        if relation != "!=":
            low = np.where(
                linear & (is_lower_bound | (relation == "==")), np.maximum(low, above), low
            )
            high = np.where(
                linear & (~is_lower_bound | (relation == "==")), np.minimum(high, below), high
            )
    return low, high


def _draw_column(
    symbol: sp.Symbol,
    low: Array,
    high: Array,
    spread: float,
    kinds: Array,
    generator: np.random.Generator,
) -> Array:
    u, side = generator.random(_ROW_COUNT), generator.choice([-1.0, 1.0], _ROW_COUNT)
    length = high - low
    around_zero = (low < -3 * spread) & (high > 3 * spread)
    upward = np.abs(low) <= np.abs(high)
    if symbol.is_integer:
        offset = np.floor(u**1.3 * np.minimum(6 * max(spread, 1), length + 1))
        return np.where(around_zero, side * offset, np.where(upward, low + offset, high - offset))
    offset = spread * 0.3 * 13**u
    value = np.where(upward, low + offset, high - offset)
    value = np.where(length < 5 * spread, low + length * (0.12 + 0.76 * u), value)
    value = np.where(around_zero, side * spread * (0.2 + 2 * u), value)
    unit = 10 ** (3 - np.floor(np.log10(np.minimum(length, min(spread, 1)) * 1.01) + 0.7))
    value = np.where(length > 0, np.round(value * unit) / unit, low)
    nearest_integer = np.sign(value) * np.maximum(np.round(np.abs(value)), 1)
    special = np.where(kinds == INTEGER, nearest_integer, np.trunc(2 * value) / 2)
    return np.where((kinds != GENERIC) & (low < special) & (special < high), special, value)


def _evaluate_conditions(
    conditions: Sequence[sp.Basic], floats: FloatEvaluator, spread: float
) -> tuple[Array, Array]:
    """Return masks of the rows that meet `conditions`, and that meet strict ones with a margin."""
    holds, has_margin = np.ones(_ROW_COUNT, bool), np.ones(_ROW_COUNT, bool)
    for condition in conditions:
        if not condition.is_Relational:
            holds &= floats(condition)
            continue
        difference = np.abs(floats(condition.lhs) - floats(condition.rhs))
        holds &= (
            difference < 1e-11
            if condition.rel_op == "=="
            else floats(condition) & (difference >= 0)
        )
        if condition.rel_op in ("<", ">", "!="):
            holds &= difference > 1e-12 * spread
            has_margin &= difference > 0.08 * min(spread, 1)
    return holds, has_margin


def _satisfies_symbol_assumptions(symbol: sp.Symbol, column: Array) -> Array:
    holds = np.isfinite(column)
    for assumed, test in (
        (symbol.is_nonnegative, column >= 0),
        (symbol.is_nonpositive, column <= 0),
        (symbol.is_zero is False, column != 0),
        (symbol.is_even, column % 2 == 0),
        (symbol.is_odd, column % 2 == 1),
    ):
        holds &= test | (not assumed)
    return holds

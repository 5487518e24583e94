"""Test cases that sampling at moderate parameters does not reach.

These are n = 1 and large n, values at the scale of each constant, samples at the boundary of the
support, and both sides of each condition. They are made in batches, by transforming drawn cases.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import product

import numpy as np
import sympy as sp

from symstat.algebra.deadline import check_deadline
from symstat.algebra.functions import Cdf, Quantile
from symstat.algebra.sample import Observation, Summary
from symstat.engine.solver import DeclinedError
from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel
from symstat.numeric.breakpoints import Switch, list_switches
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.test_points.scales import list_scales
from symstat.numeric.values import Array, Point
from symstat.verification.answer_cases import AnswerCase

_SMALL_SIZES = (1, 2, 3, 5, 12)
_LARGE_SIZES = (101, 3000, 3 * 10**6, 3 * 10**12)
_DEFAULT_SCALES = (0.5, 1, 2, 5, 10, 100, 1e3, 1e6, 1e12, 0.1, 1e-3, 1e-6, 1e-12, 0.999)
_MAX_MAGNITUDE = 1e15
# A larger sample is stored as repetitions of a short one.
_MAX_STORED_SIZE = 300
_MAX_ROWS, _MAX_BATCH_ELEMENTS = 400, 30_000
# These are evaluated row by row, and lose accuracy at extreme values.
_SLOW_NODES = (sp.Integral, sp.Sum, sp.Product, sp.Derivative, sp.hyper, sp.lerchphi, sp.polylog)
_MAX_SLOW_ROWS, _MAX_SLOW_MAGNITUDE = 16, 300
_MAX_DISTRIBUTION_MAGNITUDE = 1e5
_BISECTION_PAIRS, _BISECTION_STEPS = 6, 24
_KEEP, _SCALE, _SHIFT, _CONCENTRATE, _OUTLIER, _LOWER_ENDPOINT, _UPPER_ENDPOINT = range(7)


class EdgeCases:
    """Seeded batches of cases for `formulas`, derived from `drawn_cases`, within `constraints`."""

    def __init__(
        self,
        model: StatisticalModel,
        constraints: Sequence[sp.Basic],
        formulas: Sequence[sp.Expr],
        drawn_cases: Sequence[AnswerCase],
    ) -> None:
        if not drawn_cases:
            raise DeclinedError("no sample was found that meets the conditions of the result")
        self._model, self._drawn_cases = model, drawn_cases
        self._random = np.random.default_rng(0)
        self.sizes = list(dict.fromkeys(s.size for s in model.factors if s.size.is_Symbol))
        self._supports = {s.variable: _build_support(s, constraints) for s in model.factors}
        self.constraints = (*constraints, *self._supports.values())
        combined = sp.Tuple(*formulas)
        self._is_slow = combined.has(*_SLOW_NODES)
        self._max_magnitude = _MAX_SLOW_MAGNITUDE if self._is_slow else _MAX_MAGNITUDE
        if combined.has(Cdf, Quantile):
            self._max_magnitude = min(self._max_magnitude, _MAX_DISTRIBUTION_MAGNITUDE)
        self._constants = _list_constants(sp.Tuple(combined, *self.constraints))
        self._switches = _list_switches(combined, drawn_cases[0])
        # Repeated observations are ties, which have probability 0 in a continuous sample.
        self._allows_ties = all(s.family.discrete for s in model.factors) or not any(
            relation.has(Summary)
            for summary in combined.atoms(Summary)
            for relation in summary.term.atoms(sp.Rel, sp.sign)
        )

    def generate_batches(self) -> Iterator[AnswerCase]:
        """Yield batches in order of sample size. In each, the most moderate rows come first."""
        for index, sizes in enumerate(self._list_sample_sizes()):
            check_deadline()
            with np.errstate(all="ignore"):
                batch = self._select_valid_rows(
                    self._transform_rows(*self._resize_cases(sizes, index))
                )
                if _count_rows(batch):
                    batch = batch.select_rows(np.argsort(_measure_magnitude(batch), kind="stable"))
                    batch = _concatenate_batches([batch, *self._bisect_switches(batch)])
            if _count_rows(batch):
                yield batch

    def classify_rows(self, batch: AnswerCase) -> Array:
        """Return the sign of each switch in each row, with shape (switches, rows)."""
        signs = [self._evaluate_sign(switch, batch) for switch in self._switches]
        return np.reshape(signs, (len(signs), _count_rows(batch)))

    def select_branch_cases(self) -> list[AnswerCase]:
        """Return moderate cases that together reach each reachable side of each switch."""
        selected, seen = list[AnswerCase](), set[tuple[int, int]]()
        for batch in self.generate_batches() if self._switches else ():
            for row, signs in enumerate(self.classify_rows(batch).T):
                if not seen.issuperset(enumerate(signs)):
                    seen.update(enumerate(signs))
                    selected.append(batch.select_rows(row))
        return selected

    def _list_sample_sizes(self) -> list[dict[sp.Symbol, int]]:
        counts = {*_SMALL_SIZES, *_LARGE_SIZES}
        for constant in self._constants:
            counts |= {math.floor(constant), math.floor(constant) + 1, math.ceil(3 * constant)}
        scan = np.arange(1, 10_000)
        for switch in self._switches:
            if switch.free_symbols <= set(self.sizes) and not sp.Tuple(*switch[1:]).has(Summary):
                difference = evaluate(switch.left - switch.right, dict.fromkeys(self.sizes, scan))
                changes = np.flatnonzero(np.diff(np.sign(np.nan_to_num(difference + 0 * scan))))
                counts |= {int(scan[k + step]) for k in changes[:4] for step in (0, 1)}
        limit = self._max_magnitude if self._allows_ties else min(self._max_magnitude, 5000)
        combinations = (
            {size: count if size == varied or equal else 3 for size in self.sizes}
            for count in sorted(count for count in counts if 1 <= count <= limit)
            for varied, equal in product(self.sizes, (True, False))
        )
        # Several drawn cases serve a model whose sizes are all fixed.
        return list({tuple(c.values()): c for c in combinations}.values()) or [{}] * 4

    def _resize_cases(self, sizes: dict[sp.Symbol, int], index: int) -> tuple[AnswerCase, int]:
        """Return a batch of drawn cases, cycled to the lengths `sizes`, and its row count."""
        first = self._drawn_cases[0]
        lengths, copy_counts = dict[sp.Symbol, int](), dict[sp.Symbol, int]()
        for sample in self._model.factors:
            size = sizes.get(sample.size, len(first.data[sample.variable]))
            length = size
            if size > _MAX_STORED_SIZE and sample.size in sizes and self._allows_ties:
                length = next((k for k in range(3, 5000) if size % k == 0), 1)
                copy_counts[sample.variable] = size // length
            lengths |= dict.fromkeys(sample.observations.variables, length)
        row_count = max(16, min(_MAX_ROWS, _MAX_BATCH_ELEMENTS // max(lengths.values())))
        row_count = _MAX_SLOW_ROWS if self._is_slow else row_count
        rows = (index + np.arange(row_count)) % len(self._drawn_cases)
        values = {
            s: np.array([c.values[s] for c in self._drawn_cases], float) for s in first.values
        }
        data = {
            v: np.array([np.resize(case.data[v], lengths[v]) for case in self._drawn_cases]) * 1.0
            for v in first.data
        }
        batch = AnswerCase(values, data, copy_counts).select_rows(rows)
        fixed = {size: np.full(row_count, float(count)) for size, count in sizes.items()}
        return replace(batch, values=batch.values | fixed), row_count

    def _draw_scales(self, row_count: int) -> Array:
        near = [c * f + s for c in self._constants for f, s in ((1, 0), (1, 1), (2, 0), (0.5, 0))]
        scales = np.array([s for s in (*_DEFAULT_SCALES, *near) if s <= self._max_magnitude])
        signs = self._random.choice([1, 1, -1], row_count)
        return signs * self._random.choice(scales, row_count)

    def _transform_rows(self, batch: AnswerCase, row_count: int) -> AnswerCase:
        """Apply a random transformation to each row. Symbols may follow the data, as θ must."""
        moves, scales = self._random.integers(7, size=row_count), self._draw_scales(row_count)

        def apply_move(column: Array, moves: Array, scales: Array) -> Array:
            return np.select(
                [moves == _KEEP, moves == _SCALE], [column, column * scales], column + scales
            )

        values = dict(batch.values)
        for symbol in [s for s in values if s not in self.sizes]:
            column = values[symbol]
            options = [
                column,
                column,
                apply_move(column, moves, scales),
                self._draw_scales(row_count),
            ]
            transformed: Array = np.choose(self._random.integers(4, size=row_count), options)
            transformed = np.round(transformed) if symbol.is_integer else transformed
            symbol_constraints = [
                c for c in self.constraints if c.free_symbols == {symbol} and not c.has(Summary)
            ]
            values[symbol] = np.where(
                AnswerCase({symbol: transformed}, {}).evaluate_conditions(symbol_constraints),
                transformed,
                column,
            )
        data = dict(batch.data)
        for sample in self._model.factors:
            for covariate in sample.covariates:
                transformed = apply_move(data[covariate], moves[:, None], scales[:, None])
                transformed = np.round(transformed) if covariate.is_integer else transformed
                is_moved = self._random.random((row_count, 1)) < 0.25
                data[covariate] = np.where(is_moved, transformed, data[covariate])
            x, current = sample.variable, AnswerCase(values, data, batch.copy_counts)
            transformed = self._move_responses(sample, current, moves[:, None], scales[:, None])
            support = self._supports[x]
            is_possible = replace(current, data=data | {x: transformed}).evaluate_at_observations(
                support
            )
            data[x] = np.where(is_possible, transformed, data[x])
            # The other samples move independently in half of the rows.
            is_shared = self._random.random(row_count) < 0.5
            moves = np.where(is_shared, moves, self._random.permutation(moves))
        return AnswerCase(values, data, batch.copy_counts)

    def _move_responses(
        self, sample: Factor, batch: AnswerCase, moves: Array, scales: Array
    ) -> Array:
        x, family = batch.data[sample.variable], sample.family
        # Noise keeps continuous data off ties and off the constants, which have probability 0.
        noise = 0 if family.discrete else self._random.uniform(-0.05, 0.05, x.shape)
        noisy = x * (1 + noise)
        values = {s: column[:, None] for s, column in batch.values.items()} | batch.data
        low, high = (evaluate(endpoint, values) for endpoint in (family.low, family.high))
        distance = np.minimum(np.abs(scales), 1 / np.abs(scales))

        def move_to_endpoint(endpoint: Array, sign: int, is_attained: bool) -> Array:
            near = endpoint + (0 if is_attained else distance) * (noisy - endpoint)
            return np.where(np.isfinite(endpoint), near, sign * np.abs(noisy))

        candidates = {
            _KEEP: noisy,
            _SCALE: noisy * scales,
            _SHIFT: noisy + scales,
            _CONCENTRATE: scales * (1 + noise),
            _OUTLIER: np.where(np.arange(x.shape[-1]) == 0, scales * (1 + noise), noisy),
            _LOWER_ENDPOINT: move_to_endpoint(low, -1, family.pieces[0].discrete),
            _UPPER_ENDPOINT: move_to_endpoint(high, 1, family.pieces[-1].discrete),
        }
        transformed = np.select([moves == move for move in candidates], list(candidates.values()))
        return (
            np.floor(transformed + self._random.random(x.shape))
            if _is_lattice(sample)
            else transformed
        )

    def _select_valid_rows(self, batch: AnswerCase) -> AnswerCase:
        # A variable that is free in a formula, as in a cdf, takes the first observation's value.
        first = {v: column[:, 0] for v, column in batch.data.items() if v in batch.values}
        batch = replace(batch, values=batch.values | first)
        is_valid = batch.evaluate_conditions(self.constraints)
        return batch.select_rows(is_valid & np.isfinite(_measure_magnitude(batch)))

    def _evaluate_sign(self, switch: Switch, batch: AnswerCase) -> Array:
        left, right = (
            evaluate(batch.expand_copies(e), batch.values, batch.data) for e in switch[1:]
        )
        with np.errstate(all="ignore"):
            return np.broadcast_to(np.nan_to_num(np.sign(left - right), nan=2), _count_rows(batch))

    def _bisect_switches(self, batch: AnswerCase) -> Iterator[AnswerCase]:
        """Yield cases next to each switch, found between rows that lie on opposite sides of it."""
        for switch in self._switches:
            signs = self._evaluate_sign(switch, batch)
            below, above = np.flatnonzero(signs == -1), np.flatnonzero(signs == 1)
            count = min(len(below), len(above), _BISECTION_PAIRS)
            if count:
                start, stop = batch.select_rows(below[:count]), batch.select_rows(above[:count])
                yield from map(self._select_valid_rows, self._bisect_rows(switch, start, stop))

    def _bisect_rows(
        self, switch: Switch, start: AnswerCase, stop: AnswerCase
    ) -> tuple[AnswerCase, AnswerCase]:
        integers = {s.variable for s in self._model.factors if _is_lattice(s)}
        # With a different offset for each count, their total changes in steps of 1.
        offsets = {
            symbol: self._random.random(column.shape)
            for symbol, column in (start.values | start.data).items()
            if symbol.is_integer or symbol in integers
        }

        def interpolate(first: Point, last: Point, fraction: Array) -> Point:
            point = {s: (a.T + fraction * (last[s] - a).T).T for s, a in first.items()}
            return {
                s: np.floor(v + offsets[s]) if s in offsets and offsets[s].shape == v.shape else v
                for s, v in point.items()
            }

        def build_case(fraction: Array) -> AnswerCase:
            values = interpolate(start.values, stop.values, fraction)
            return AnswerCase(
                values, interpolate(start.data, stop.data, fraction), start.copy_counts
            )

        low, high = np.zeros(_count_rows(start)), np.ones(_count_rows(start))
        for _ in range(_BISECTION_STEPS):
            midpoint = (low + high) / 2 + (high - low) * 0.01 * self._random.random()
            is_below = self._evaluate_sign(switch, build_case(midpoint)) < 0
            low, high = np.where(is_below, midpoint, low), np.where(is_below, high, midpoint)
        return build_case(low), build_case(high)


def _measure_magnitude(batch: AnswerCase) -> Array:
    """Return, for each row, how far its nonzero values are from 1, as a sum of |log| values."""
    columns = [*batch.values.values(), *batch.data.values()]
    logs = [np.abs(np.log(np.abs(np.where(c == 0, 1, c)))) for c in columns]
    return reduce(np.add, (log.max(axis=1) if log.ndim > 1 else log for log in logs))


def _count_rows(batch: AnswerCase) -> int:
    return len(next(iter(batch.data.values())))


def _concatenate_batches(batches: Sequence[AnswerCase]) -> AnswerCase:
    first = batches[0]
    values = {s: np.concatenate([batch.values[s] for batch in batches]) for s in first.values}
    data = {v: np.concatenate([batch.data[v] for batch in batches]) for v in first.data}
    return AnswerCase(values, data, first.copy_counts)


def _is_lattice(sample: Factor) -> bool:
    """Return whether every possible observation is an integer."""
    pieces = sample.family.pieces
    return all(p.discrete and (p.low.is_integer or not p.is_point) for p in pieces)


def _build_support(sample: Factor, constraints: Sequence[sp.Basic]) -> sp.Basic:
    """Return the condition that an observation lies in a piece of the support.

    An endpoint is left open if `constraints` omit it, as they do for a likelihood.
    """
    x, family = sample.variable, sample.family
    omitted = {condition.rhs for condition in family.support if condition not in constraints}
    alternatives = []
    for piece in family.pieces:
        above, below = (sp.Ge, sp.Le) if piece.discrete else (sp.Gt, sp.Lt)
        bounds = [
            relation(x, endpoint, evaluate=False)
            for relation, endpoint in ((above, piece.low), (below, piece.high))
            if not endpoint.is_infinite and endpoint not in omitted
        ]
        if piece.discrete and not piece.is_point and not _is_lattice(sample):
            bounds.append(sp.Eq(sp.floor(x, evaluate=False), x, evaluate=False))
        alternatives.append(sp.And(*bounds))
    return sp.Or(*alternatives)


def _list_constants(expr: sp.Basic) -> list[float]:
    """Return the scales of `expr` and of its numerators and denominators, with reciprocals."""
    integers = [part for number in expr.atoms(sp.Rational) for part in number.as_numer_denom()]
    scales = list_scales([expr, *integers], _MAX_MAGNITUDE)
    return sorted({*scales, *(1 / scale for scale in scales)})


def _list_switches(expr: sp.Basic, case: AnswerCase) -> list[Switch]:
    """Return the conditions in `expr`. One inside a summary is applied to the first observation."""
    collected = list(list_switches(expr))
    for summary in sp.ordered(expr.atoms(Summary)):
        observations = summary.observations
        first = [(v, Observation(v, observations, 1)) for v in observations.variables]
        for kind, *sides in list_switches(summary.term):
            collected.append(Switch(kind, *(side.subs(first) for side in sides)))
    branches = (switch for switch in collected if switch.kind in ("branch", "equality"))
    return [s for s in dict.fromkeys(branches) if s.free_symbols <= set(case.values)]

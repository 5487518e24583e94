"""Pairs of samples on which some statistics agree."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import sympy as sp

from symstat.models.model import StatisticalModel
from symstat.numeric.density import compute_loglikelihood
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.sampling import draw_data
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.values import Array, Point

_DRAW_COUNT = 400
_NEWTON_STEPS = 25


def iter_matched_samples(
    model: StatisticalModel, agreeing: Sequence[sp.Expr], differing: Sequence[sp.Expr] = ()
) -> Iterator[tuple[Point, Point, Point]]:
    """Yield values and two samples that are possible there and agree in the `agreeing` statistics.

    If `differing` is given, the samples differ in one of those statistics.
    """
    min_size = len(agreeing) + 2
    for seed, values in enumerate(
        choose_test_points(model, count=3, n=min_size, relevant_formulas=agreeing)
    ):
        matcher = _SampleMatcher(model, values, seed)
        continuous = all(sample.family.continuous for sample in model.samples)
        for a, b in (matcher.match_by_projection if continuous else matcher.match_by_value)(
            agreeing
        ):
            before, after = (
                matcher.evaluate_statistics(differing, np.array([a, b])) if differing else (a, b)
            )
            if not np.allclose(before, after, rtol=1e-3, atol=0):
                yield values, matcher.convert_to_data(a), matcher.convert_to_data(b)


class _SampleMatcher:
    """Samples as rows, with the responses of all the model's samples side by side."""

    def __init__(self, model: StatisticalModel, values: Point, seed: int) -> None:
        self.model, self.values, self.drawn = (
            model,
            values,
            draw_data(model, values, _DRAW_COUNT, seed),
        )
        columns = [self.drawn[sample.variable] for sample in model.samples]
        self.rows, self.cuts = np.hstack(columns), np.cumsum([c.shape[1] for c in columns])[:-1]

    def convert_to_data(self, rows: Array) -> Point:
        parts = np.split(rows, self.cuts, axis=-1)
        return self.drawn | {s.variable: p for s, p in zip(self.model.samples, parts, strict=True)}

    def evaluate_statistics(self, statistics: Sequence[sp.Expr], rows: Array) -> Array:
        results = (
            evaluate(statistic, self.values, self.convert_to_data(rows)) for statistic in statistics
        )
        return np.column_stack([v if v.ndim else np.full(len(rows), v) for v in results]).astype(
            float
        )

    def match_by_value(self, statistics: Sequence[sp.Expr]) -> Iterator[tuple[Array, Array]]:
        first: dict[tuple[str, ...], Array] = {}
        rows = np.unique(self.rows, axis=0)
        for row, value in zip(rows, self.evaluate_statistics(statistics, rows), strict=True):
            matching_row = first.setdefault(tuple(f"{v:.11g}" for v in value), row)
            if matching_row is not row:
                yield matching_row, row

    def match_by_projection(self, statistics: Sequence[sp.Expr]) -> Iterator[tuple[Array, Array]]:
        """Yield pairs by projecting one sample onto another's level set with Newton's method."""
        # A negated start finds the matched sample that differs only in sign.
        starts = np.vstack([self.rows[8:14], -self.rows[14:16]])
        for a, b in zip(self.rows[:8], starts, strict=True):
            target = self.evaluate_statistics(statistics, a[None])[0]
            for _ in range(_NEWTON_STEPS):
                step = 1e-7 * (np.abs(b) + 1e-3)
                nearby_values = self.evaluate_statistics(
                    statistics, np.vstack([b, b + np.diag(step)])
                )
                if not np.isfinite(nearby_values).all():
                    break
                if np.allclose(nearby_values[0], target, rtol=1e-12, atol=1e-13):
                    if np.isfinite(
                        compute_loglikelihood(self.model, self.values, self.convert_to_data(b))
                    ):
                        yield a, b
                    break
                b = b + np.linalg.pinv((nearby_values[1:] - nearby_values[0]).T / step) @ (
                    target - nearby_values[0]
                )

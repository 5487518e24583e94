"""The roots of a function of one variable between a start and an endpoint of its range."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from symstat.algebra.deadline import check_deadline
from symstat.numeric.maximization import Array

_EDGE_BISECTIONS = 20


def map_distances(start: float, endpoint: float, distances: Array) -> Array:
    """Return the points at `distances` from `start`, contracted to stay short of `endpoint`."""
    if np.isinf(endpoint):
        return np.asarray(start + np.sign(endpoint) * distances)
    return start + (endpoint - start) * distances / (distances + abs(endpoint - start))


def iterate_roots(
    function: Callable[[float], float], start: float, points: Iterable[float]
) -> Iterator[float]:
    """Yield the roots at which `function` changes sign, in order from `start` through `points`.

    Where |function| has a local minimum on the grid, it is minimized between the neighboring
    points, which finds a pair of roots that the grid steps over.
    """
    from scipy.optimize import brentq, minimize_scalar

    def refine_root(a: float, b: float) -> float:
        return float(brentq(function, a, b, xtol=1e-15 * abs(b - a), rtol=1e-14))

    visited: list[tuple[float, float]] = []
    for point, value in _iterate_finite_values(function, (start, *points)):
        visited.append((point, value))
        if len(visited) > 1 and (value > 0) != (visited[-2][1] > 0):
            yield refine_root(visited[-2][0], point)
        elif len(visited) > 2:
            (a, first), (_, middle_value), (b, last) = visited[-3:]
            sign = 1 if middle_value > 0 else -1
            # A parabola through the three values must be able to reach 0.
            increments = sign * (first - middle_value), sign * (last - middle_value)
            if min(increments) > 0 and sign * middle_value < 4 * max(increments):
                minimum = minimize_scalar(
                    lambda t, a=a, b=b, sign=sign: sign * function(a + t * (b - a)),
                    bounds=(0, 1),
                    method="bounded",
                )
                if minimum.fun < 0:
                    yield refine_root(a, a + minimum.x * (b - a))
                    yield refine_root(a + minimum.x * (b - a), b)


def _iterate_finite_values(
    function: Callable[[float], float], points: Iterable[float]
) -> Iterator[tuple[float, float]]:
    """Yield each point with its finite value. The first edge of the domain is approached too."""
    previous, has_met_edge = None, False
    for point in points:
        check_deadline()
        if np.isfinite(value := function(point)):
            previous = point
            yield point, value
        elif previous is not None and not has_met_edge:
            has_met_edge, outside = True, point
            for _ in range(_EDGE_BISECTIONS):
                midpoint = (previous + outside) / 2
                if np.isfinite(value := function(midpoint)):
                    previous = midpoint
                    yield midpoint, value
                else:
                    outside = midpoint

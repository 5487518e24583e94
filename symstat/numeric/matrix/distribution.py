"""The distribution of a factor's units at numerical values, found from its density alone."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
import sympy as sp

from symstat.algebra.matrix.nodes import get_shape, is_matrix
from symstat.models.factor import Factor
from symstat.numeric.matrix.evaluation import evaluate_logarithm, evaluate_matrix
from symstat.numeric.values import Array, UnevaluableError, Values

_SIMULATION_SIZE = 6000
_GRID_SIZE = 3001
_MAX_COUNT = 400


class QuadratureRule(NamedTuple):
    """`nodes` and `weights` for a mean, along their first axis. A simulation has equal weights."""

    nodes: Array
    weights: Array
    is_simulation: bool = False


class UnitDistribution(ABC):
    """The independent units of one factor. Arrays have the unit's axis after the first."""

    @abstractmethod
    def draw_samples(self, generator: np.random.Generator, count: int) -> Array: ...

    def build_unit_rule(self, generator: np.random.Generator) -> QuadratureRule:
        """Return a rule for the mean of a function of each unit."""
        weights = np.full((_SIMULATION_SIZE, 1), 1 / _SIMULATION_SIZE)
        return QuadratureRule(self.draw_samples(generator, _SIMULATION_SIZE), weights, True)


class NormalUnits(UnitDistribution):
    def __init__(self, mean: Array, covariance: Array, is_scalar: bool) -> None:
        self.mean, self.root, self.is_scalar = mean, np.linalg.cholesky(covariance), is_scalar

    def transform_noise(self, noise: Array) -> Array:
        """Return the units for standard normal `noise` of shape (count, n or 1, d)."""
        units = self.mean + self.root @ noise[..., None]
        return units[..., 0, 0] if self.is_scalar else units

    def draw_samples(self, generator: np.random.Generator, count: int) -> Array:
        return self.transform_noise(generator.standard_normal((count, *self.mean.shape[:2])))

    def build_unit_rule(self, generator: np.random.Generator) -> QuadratureRule:
        nodes, weights, _ = build_normal_cubature(self.mean.shape[1])
        return QuadratureRule(self.transform_noise(nodes[:, None, :]), weights[:, None])


class _WishartUnits(UnitDistribution):
    """Units that are Wishart, or whose inverses are, drawn by Bartlett's decomposition."""

    def __init__(self, degrees: Array, scale: Array, is_inverse: bool) -> None:
        self._degrees, self._root, self._is_inverse = degrees, np.linalg.cholesky(scale), is_inverse

    def draw_samples(self, generator: np.random.Generator, count: int) -> Array:
        shape = (count, *self._root.shape)
        squares = generator.chisquare(self._degrees[:, None] - np.arange(shape[-1]), shape[:-1])
        diagonal = np.sqrt(squares)[..., None] * np.eye(shape[-1])
        root = self._root @ (np.tril(generator.standard_normal(shape), -1) + diagonal)
        units = root @ root.swapaxes(-1, -2)
        return np.linalg.inv(units) if self._is_inverse else units


class _TabulatedUnits(UnitDistribution):
    def __init__(self, rule: QuadratureRule) -> None:
        self._rule = rule

    def draw_samples(self, generator: np.random.Generator, count: int) -> Array:
        pairs = zip(self._rule.nodes.T, self._rule.weights.T, strict=True)
        return np.transpose([generator.choice(x, count, p=w / w.sum()) for x, w in pairs])

    def build_unit_rule(self, generator: np.random.Generator) -> QuadratureRule:
        return self._rule


@lru_cache(maxsize=16)
def build_normal_cubature(dimension: int) -> QuadratureRule:
    """Return a rule for the standard normal vector that is exact for polynomials of degree 5."""
    axes = np.sqrt(3) * np.eye(dimension)
    pairs = np.array(list(combinations(range(dimension), 2)), dtype=int).reshape(-1, 2)
    first, second = axes[pairs[:, 0]], axes[pairs[:, 1]]
    half = np.concatenate([axes, first + second, first - second])
    weights = np.repeat([(4 - dimension) / 18, 1 / 36], [dimension, 2 * len(pairs)])
    return QuadratureRule(
        np.concatenate([np.zeros((1, dimension)), half, -half]),
        np.concatenate([[1 - 2 * weights.sum()], weights, weights]),
    )


def find_unit_distribution(factor: Factor, values: Values) -> UnitDistribution:
    """Return the distribution of `factor` at `values`, or raise `UnevaluableError`."""
    variable, family = factor.variable, factor.family
    size, rows, columns = (
        int(evaluate_matrix(e, values)) for e in (factor.size, *get_shape(variable))
    )

    def evaluate_log_density(points: Array) -> Array:
        units = points[:, None] if is_matrix(variable) else points[:, None, 0, 0]
        logarithms = evaluate_logarithm(family.density, {**values, variable: units})
        return np.broadcast_to(logarithms, (len(points), size))

    distribution: UnitDistribution | None = None
    if columns > 1:
        distribution = _fit_wishart(evaluate_log_density, rows)
    elif family.continuous and (family.low, family.high) == (-sp.oo, sp.oo):
        distribution = _fit_normal(evaluate_log_density, rows, not is_matrix(variable))
    if distribution is None and not is_matrix(variable):
        distribution = _tabulate_density(factor, values, size)
    if distribution is None:
        raise UnevaluableError(f"cannot draw from the density of {variable}")
    return distribution


def _fit_exactly(features: Array, logarithms: Array) -> Array | None:
    """Return the coefficients of `features` for each unit, or None if they leave a residual."""
    if not np.isfinite(logarithms).all():
        return None
    design = np.column_stack([features, np.ones(len(features))])
    coefficients = np.linalg.lstsq(design, logarithms, rcond=None)[0]
    return coefficients.T if np.allclose(design @ coefficients, logarithms, 1e-9, 1e-9) else None


def _fit_normal(
    evaluate_log_density: Callable[[Array], Array], dimension: int, is_scalar: bool
) -> NormalUnits | None:
    points = np.random.default_rng(0).standard_normal(
        (dimension * (dimension + 2) + 9, dimension, 1)
    )
    products = (points @ points.swapaxes(1, 2)).reshape(len(points), -1)
    fitted = _fit_exactly(np.hstack([points[..., 0], products]), evaluate_log_density(points))
    if fitted is None:
        return None
    covariance = np.linalg.inv(-2 * fitted[:, dimension:-1].reshape(-1, dimension, dimension))
    return NormalUnits(covariance @ fitted[:, :dimension, None], covariance, is_scalar)


def _fit_wishart(
    evaluate_log_density: Callable[[Array], Array], dimension: int
) -> _WishartUnits | None:
    roots = np.random.default_rng(0).standard_normal((dimension**2 + 9, dimension, dimension + 4))
    points = roots @ roots.swapaxes(1, 2) / dimension
    logarithms = evaluate_log_density(points)
    for sign, matrices in ((1, points), (-1, np.linalg.inv(points))):
        features = np.column_stack(
            [np.linalg.slogdet(matrices)[1], matrices.reshape(len(points), -1)]
        )
        if (fitted := _fit_exactly(features, logarithms)) is not None:
            scale = np.linalg.inv(-2 * fitted[:, 1:-1].reshape(-1, dimension, dimension))
            return _WishartUnits(2 * fitted[:, 0] + sign * (dimension + 1), scale, sign < 0)
    return None


def _tabulate_density(factor: Factor, values: Values, size: int) -> _TabulatedUnits | None:
    """Return the masses on the integers, or on a double-exponential grid, of each piece."""
    nodes, weights = [], []
    for piece in factor.family.pieces:
        low, high = (evaluate_matrix(endpoint, values) for endpoint in (piece.low, piece.high))
        if piece.discrete:
            steps = np.arange(1 if piece.is_point else _MAX_COUNT)[:, None]
            start = np.where(np.isinf(low), np.minimum(high, _MAX_COUNT // 2) - _MAX_COUNT + 1, low)
            points, widths = start + steps, 1.0 * (start + steps <= high)
        else:
            points, widths = _build_grid(low, high)
        points = np.broadcast_to(points, (len(points), size))
        masses = widths * evaluate_matrix(piece.density, {**values, factor.variable: points})
        nodes.append(points)
        weights.append(np.broadcast_to(np.nan_to_num(masses, posinf=0), points.shape))
    rule = QuadratureRule(np.concatenate(nodes), np.concatenate(weights))
    return _TabulatedUnits(rule) if np.allclose(rule.weights.sum(axis=0), 1, 0, 1e-6) else None


def _build_grid(low: Array, high: Array) -> tuple[Array, Array]:
    steps, spacing = np.linspace(-4.5, 4.5, _GRID_SIZE, retstep=True)
    exponents, widths = np.sinh(steps)[:, None], spacing * np.cosh(steps)[:, None]
    match bool(np.isinf(low).any()), bool(np.isinf(high).any()):
        case True, True:
            return np.sinh(exponents), widths * np.cosh(exponents)
        case False, False:
            fractions = 1 / (1 + np.exp(-exponents))
            return low + (high - low) * fractions, widths * (high - low) * fractions * (
                1 - fractions
            )
        case False, True:
            return low + np.exp(exponents), widths * np.exp(exponents)
    return high - np.exp(exponents), widths * np.exp(exponents)

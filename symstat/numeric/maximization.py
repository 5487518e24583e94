"""Vectorized numerical maximization from function values alone."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
# Maps points, as columns, to objective values, with −∞ for an infeasible point.
ObjectiveFunction: TypeAlias = Callable[[Array], Array]


def maximize_by_random_search(
    objective: ObjectiveFunction, centers: Array, rounds: int, seed: int = 0, size: int = 400
) -> tuple[Array, float]:
    """Return the best point and value of a multiscale random search that starts at `centers`."""
    generator = np.random.default_rng(seed)
    best, best_value = centers[:, 0], -np.inf
    for round_index in range(rounds):
        origins = centers[:, generator.integers(centers.shape[1], size=size)]
        scale = 10 ** generator.uniform(-4, 1 if round_index < 2 else 0, size)
        # Some steps keep some coordinates fixed, so that they stay on a boundary.
        step = generator.standard_normal(origins.shape) * scale
        step *= generator.random(origins.shape) < 0.75
        relative = generator.random(size) < 0.5
        trial_points = np.where(
            relative, origins * np.exp(step), origins + step * (1 + np.abs(origins))
        )
        trial_points = np.column_stack([centers, trial_points])
        objective_values = objective(trial_points)
        order = np.argsort(-objective_values, kind="stable")[:4]
        centers = trial_points[:, order]
        if objective_values[order[0]] > best_value:
            best, best_value = centers[:, 0], float(objective_values[order[0]])
    return best, best_value


def compute_gradient_and_hessian(
    objective: ObjectiveFunction, point: Array, steps: Array
) -> tuple[Array, Array]:
    """Return the gradient and the Hessian by central differences, in units of `steps`."""
    basis = np.diag(steps)
    signs = np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])
    offsets = np.einsum("s,ki->ksi", signs[:, 0], basis)[..., None]
    offsets = offsets + np.einsum("s,kj->ksj", signs[:, 1], basis)[:, :, None, :]
    trial_points = point[:, None] + offsets.reshape(len(point), -1) / 2
    up, mixed, back, down = objective(trial_points).reshape(4, len(point), len(point))
    with np.errstate(invalid="ignore"):
        return np.diag(up - down) / 2, up - mixed - back + down


def maximize_by_newton(
    objective: ObjectiveFunction, start: Array, iterations: int = 40
) -> Array | None:
    """Return a smooth, strict local maximum near `start`, by Newton's method, or `None`."""
    point, lengths = start, 2.0 ** -np.arange(-2.0, 16.0)
    for _ in range(iterations):
        steps = 1e-4 * np.maximum(np.abs(point), 0.05)
        gradient, hessian = compute_gradient_and_hessian(objective, point, steps)
        if not np.isfinite(hessian).all() or not np.isfinite(gradient).all():
            return None
        eigenvalues, eigenvectors = np.linalg.eigh(hessian)
        newton = eigenvectors @ (eigenvectors.T @ gradient / np.maximum(np.abs(eigenvalues), 1e-13))
        if eigenvalues.max() < -1e-11 and np.abs(newton).max() < 0.05:
            # At a breakpoint, halving the step divides the second difference by 2 instead of 4.
            finer = 4 * compute_gradient_and_hessian(objective, point, steps / 2)[1]
            smooth = np.allclose(np.diag(finer), np.diag(hessian), rtol=0.02, atol=0)
            return point + newton * steps if smooth else None
        trial_points = point[:, None] + np.outer(newton * steps, [0, *lengths])
        best = int(np.argmax(objective(trial_points)))
        if best == 0:
            return None
        point = trial_points[:, best]
    return None

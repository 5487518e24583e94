"""Inverse cdf tables of a distribution, which map uniform numbers to observations."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from symstat.numeric.integration import DistributionPart
from symstat.numeric.quadrature import Mesh
from symstat.numeric.summation import Atoms
from symstat.numeric.values import Array, UnevaluableError

_SUBDIVISIONS = 16
_LOOKUP_STEPS = 2**14


class _AtomTable:
    """The inverse cdf of a list of atoms."""

    def __init__(self, atoms: Atoms) -> None:
        kept = atoms.mass > 0
        self.x, self.masses = atoms.x[kept], atoms.mass[kept]
        self.mass = float(self.masses.sum())

    def invert(self, u: Array) -> Array:
        return self.x[np.searchsorted(np.cumsum(self.masses[:-1]), u * self.mass, side="right")]


class _ContinuousTable:
    """The inverse cdf on a smooth interval, from the log-density interpolated in t."""

    def __init__(self, mesh: Mesh, rounded: bool) -> None:
        self.mesh, self.rounded = mesh, rounded
        self.step = mesh.t[1] - mesh.t[0]
        self.mass = float(np.exp(mesh.log_density).sum() * self.step)

    def _interpolate_density(self, t: Array) -> Array:
        log = self.mesh.log_density
        position = (t - self.mesh.t[0]) / self.step
        k = np.clip(position, 1, len(log) - 3).astype(int)
        s = position - k
        outer = s * (s - 1) * (log[k + 2] * (s + 1) - log[k - 1] * (s - 2)) / 6
        inner = (s + 1) * (s - 2) * (log[k] * (s - 1) - log[k + 1] * s) / 2
        return np.exp(outer + inner)

    @cached_property
    def _quantiles(self) -> tuple[Array, Array]:
        """The distribution function at the edges of many narrow cells, and those edges."""
        t = np.linspace(self.mesh.t[0], self.mesh.t[-1], (len(self.mesh.t) - 1) * _SUBDIVISIONS + 1)
        totals = np.concatenate([[0.0], np.cumsum(self._interpolate_density((t[:-1] + t[1:]) / 2))])
        return totals / totals[-1], np.clip(self.mesh.mapping.compute_nodes(t).x, -1e300, 1e300)

    @cached_property
    def unresolved_mass(self) -> float:
        """The mass at which a float overflows, or rounds to an endpoint."""
        totals, x = self._quantiles
        is_unresolved = (np.diff(x) == 0) & (not self.rounded or np.abs(x[1:]) > 1e299)
        return self.mass * float(np.diff(totals)[is_unresolved].sum())

    def invert(self, u: Array) -> Array:
        x = (
            np.interp(u, *self._quantiles)
            if np.size(u) < _LOOKUP_STEPS / 4
            else self._invert_by_lookup(u)
        )
        return np.round(x) if self.rounded else x

    @cached_property
    def _even_quantiles(self) -> tuple[Array, Array]:
        """The quantiles at equal steps and their increments, with nan where curvature is high."""
        x = np.interp(np.arange(_LOOKUP_STEPS + 1) / _LOOKUP_STEPS, *self._quantiles)
        increment = np.diff(x)
        curvature = np.abs(np.diff(increment, prepend=np.inf)) + np.abs(
            np.diff(increment, append=np.inf)
        )
        return x, np.append(np.where(curvature < 0.02 * increment, increment, np.nan), np.nan)

    def _invert_by_lookup(self, u: Array) -> Array:
        """Invert `u` by direct indexing: for many numbers a binary search would dominate the
        cost.
        """
        start, increment = self._even_quantiles
        x = u * _LOOKUP_STEPS
        step = x.astype(np.intp)
        x -= step
        x *= increment.take(step)
        x += start.take(step)
        is_curved = np.isnan(x)
        x[is_curved] = np.interp(u[is_curved], *self._quantiles)
        return x


class InverseCdfTable:
    """The parts of a distribution, scaled to a total of 1."""

    def __init__(self, parts: Sequence[DistributionPart]) -> None:
        tables: list[_AtomTable | _ContinuousTable] = []
        with np.errstate(all="ignore"):
            for part in parts:
                if isinstance(part.shape, Atoms):
                    tables.append(_AtomTable(part.shape))
                elif len(part.shape.t) >= 4:
                    tables.append(_ContinuousTable(part.shape, part.rounded))
        self._total = sum(part.mass for part in tables)
        if not abs(self._total - 1) < 1e-3:
            raise UnevaluableError("the density could not be integrated at a test point")
        self._parts = [part for part in tables if part.mass > 1e-16]
        self._masses = np.array([part.mass for part in self._parts])

    @property
    def unresolved_mass(self) -> float:
        """The probability of observations that floats cannot distinguish."""
        with np.errstate(all="ignore"):
            return sum(
                part.unresolved_mass for part in self._parts if isinstance(part, _ContinuousTable)
            )

    def list_atoms(self) -> Atoms | None:
        """Return the atoms, or None if the distribution has non-negligible mass outside them."""
        tables = [part for part in self._parts if isinstance(part, _AtomTable)]
        if self._total - sum(table.mass for table in tables) > 1e-13:
            return None
        x, masses = ([getattr(table, name) for table in tables] for name in ("x", "masses"))
        return Atoms(np.concatenate(x), np.concatenate(masses))

    def invert(self, u: Array) -> Array:
        """Return observations with this distribution, from the uniform numbers `u`."""
        with np.errstate(all="ignore"):
            if len(self._parts) == 1:
                return self._parts[0].invert(u)
            index, within = map(np.asarray, _locate_cells(self._masses, u))
            x = np.empty(np.shape(u))
            for k, part in enumerate(self._parts):
                x[index == k] = part.invert(within[index == k])
            return x


def _locate_cells(masses: Array, u: Array) -> tuple[Array, Array]:
    """Return the index of the cell of each uniform number, and its relative position in it."""
    if len(masses) == 1:
        return np.zeros(np.shape(u), int), u
    edges = np.concatenate([[0.0], np.cumsum(masses)])
    at = u * edges[-1]
    index = np.clip(np.searchsorted(edges, at, side="right") - 1, 0, len(masses) - 1)
    return index, np.clip((at - edges[index]) / masses[index], 0.0, 1.0)

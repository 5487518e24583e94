"""Sums over the integers: directly near each endpoint, and as an integral in between."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import sympy as sp

from symstat.numeric.evaluation.log import SignedLog
from symstat.numeric.integrands import (
    NEGLIGIBLE,
    IntegralTotals,
    Integrands,
    mask_significant_terms,
    normalize_terms,
    refine_terms,
    replace_column,
)
from symstat.numeric.quadrature import Mesh, integrate_interval
from symstat.numeric.values import Array
from symstat.records import record

_WINDOW = 400
# Euler–Maclaurin: the correction from the four terms around a junction of sum and integral.
_THIRD_DIFFERENCE = np.array([1, -3, 3, -1]) * 17 / 5760
_JUNCTION_WEIGHTS = np.array([0, -1, 1, 0]) / 24 + _THIRD_DIFFERENCE


@record
class Atoms:
    """Values and their weights."""

    x: Array
    mass: Array


def sum_over_values(integrands: Integrands, x: Array) -> tuple[IntegralTotals, Atoms]:
    """Return the sum over the values `x`, and the weight's atoms."""
    totals, terms = _sum_terms(integrands, x, integrands.evaluate_rows(x))
    return totals, Atoms(x, terms[0])


def sum_over_integers(
    integrands: Integrands, low: float, high: float, may_split: bool = True
) -> tuple[IntegralTotals, list[Atoms | Mesh]]:
    """Return the sum over the integers from `low` to `high`, and the parts of the weight."""
    if high - low < 3 * _WINDOW:
        totals, atoms = sum_over_values(integrands, np.arange(low, high + 1))
        return totals, [atoms]
    if np.isinf(low) and np.isinf(high):
        return _sum_in_two_parts(integrands, low, 0.0, high, may_split)
    endpoints = [
        (endpoint, direction)
        for endpoint, direction in ((low, 1), (high, -1))
        if np.isfinite(endpoint)
    ]
    x = np.concatenate(
        [endpoint + direction * np.arange(_WINDOW + 2) for endpoint, direction in endpoints]
    )
    is_included = np.tile(np.arange(_WINDOW + 2) < _WINDOW, len(endpoints))
    offsets = np.round(_WINDOW * 1.5 ** np.arange(50))
    offsets = offsets[offsets < high - low]
    probes = np.concatenate([endpoint + direction * offsets for endpoint, direction in endpoints])
    all_terms = integrands.evaluate_rows(np.concatenate([x, probes]))
    window_totals, terms = _sum_terms(
        integrands, x, SignedLog(*(a[:, : len(x)] for a in all_terms)), is_included
    )
    atoms = Atoms(x[is_included], terms[0, is_included])
    log_probe_terms = (all_terms.log + all_terms.error)[:, len(x) :] + np.log(
        np.tile(offsets, len(endpoints))
    )
    log_probe_terms = np.where(all_terms.error[:, len(x) :] < np.inf, log_probe_terms, -np.inf)
    tail_bound = np.exp(log_probe_terms).sum(axis=1) + _WINDOW * np.abs(terms[:, ~is_included]).sum(
        axis=1
    )
    if window_totals.scale[0] > 0 and np.all(tail_bound <= 100 * NEGLIGIBLE * window_totals.scale):
        return replace(window_totals, error=window_totals.error + tail_bound), [atoms]
    inner = (_convert_to_exact(low + _WINDOW - 0.5), _convert_to_exact(high - _WINDOW + 0.5))
    interior, mesh = integrate_interval(integrands, *inner)
    if (
        interior.scale[0] > NEGLIGIBLE * window_totals.scale[0]
        and (peak := _find_sharp_peak(mesh)) is not None
    ):
        if may_split:
            return _sum_in_two_parts(integrands, low, peak, high, False)
        interior = replace(interior, error=interior.error + interior.scale)
    junction_terms = terms.reshape(integrands.row_count, len(endpoints), -1)[..., -4:]
    junction_error = np.abs(junction_terms @ _THIRD_DIFFERENCE).sum(axis=1)
    interior = replace(
        interior,
        value=interior.value + (junction_terms @ _JUNCTION_WEIGHTS).sum(axis=1),
        error=interior.error + junction_error,
    )
    return window_totals + _bound_unintegrable_terms(interior, tail_bound, log_probe_terms), [
        atoms,
        mesh,
    ]


def _bound_unintegrable_terms(
    interior: IntegralTotals, tail_bound: Array, log_probe_terms: Array
) -> IntegralTotals:
    """Bound terms without an integral, such as (−1)ˣ, by their magnitude at the probes."""
    unknown = (
        ~(interior.error < np.inf) & ~interior.diverges & np.isfinite(log_probe_terms).any(axis=1)
    )
    growing = (
        unknown
        & (log_probe_terms[:, -1] > 1e3)
        & (log_probe_terms[:, -1] >= log_probe_terms.max(axis=1))
    )
    value, scale = (np.where(unknown, 0.0, a) for a in (interior.value, interior.scale))
    return IntegralTotals(
        value, np.where(unknown, 4 * tail_bound, interior.error), scale, interior.diverges | growing
    )


def _sum_in_two_parts(
    integrands: Integrands, low: float, cut: float, high: float, may_split: bool
) -> tuple[IntegralTotals, list[Atoms | Mesh]]:
    below, lower = sum_over_integers(integrands, low, cut - 1, may_split)
    above, upper = sum_over_integers(integrands, cut, high, may_split)
    return below + above, [*lower, *upper]


def _convert_to_exact(endpoint: float) -> sp.Expr:
    return sp.Rational(endpoint) if np.isfinite(endpoint) else int(np.sign(endpoint)) * sp.oo


def _find_sharp_peak(mesh: Mesh) -> float | None:
    """Return the integer at which the terms peak, if too sharply to be summed as an integral."""
    if len(mesh.t) < 2:
        return None
    nodes = mesh.mapping.compute_nodes(mesh.t)
    log_terms = mesh.log_density - nodes.log_jacobian
    log_total = np.logaddexp.reduce(mesh.log_density) + np.log(mesh.t[1] - mesh.t[0])
    peak = log_terms.argmax()
    return float(np.round(nodes.x[peak])) if log_terms[peak] - log_total > np.log(0.2) else None


def _sum_terms(
    integrands: Integrands, x: Array, terms: SignedLog, is_included: Array = True
) -> tuple[IntegralTotals, Array]:
    """Return the totals of the terms selected by `is_included`, and all the terms."""
    if not len(x):
        return IntegralTotals.create_zero(integrands.row_count), np.zeros((integrands.row_count, 0))

    def recompute_column(column: int) -> None:
        replace_column(
            terms, column, integrands.evaluate_precisely(sp.Rational(x[column]), 0.0, -np.inf)
        )

    refine_terms(terms, ~np.isfinite(x), recompute_column)
    max_log, size, error_bound = normalize_terms(terms)
    unit = np.exp(max_log)
    signed = np.where(size > 0, terms.sign * size, 0.0) * unit[:, None]
    error = np.where(mask_significant_terms(size), error_bound, 0.0).sum(axis=1)
    totals = IntegralTotals(
        (signed * is_included).sum(axis=1),
        np.where(np.isinf(error), np.inf, error * unit),
        np.abs(signed * is_included).sum(axis=1),
        (
            (terms.log == np.inf)
            & ~np.isnan(terms.sign)
            & (size[0] > 0)
            & np.isfinite(terms.log[0])
        ).any(axis=1),
    )
    return totals, signed

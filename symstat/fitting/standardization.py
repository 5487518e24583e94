"""Shifting or rescaling the data, so that a search does not depend on their origin or unit."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import sympy as sp

from symstat.algebra.derivative import compute_derivative
from symstat.algebra.simplify import is_zero
from symstat.io.load import DataSet
from symstat.models.model import StatisticalModel
from symstat.records import record
from symstat.theory.likelihood import compute_log_density


@record
class Standardization:
    """`parameter` is `shift` plus `factor` times its value for the standardized `data`."""

    data: DataSet
    parameter: sp.Symbol | None = None
    shift: float = 0.0
    factor: float = 1.0

    def to_standardized(self, values: dict[sp.Symbol, float]) -> dict[sp.Symbol, float]:
        affected = (theta for theta in values if theta == self.parameter)
        return values | {theta: (values[theta] - self.shift) / self.factor for theta in affected}

    def to_original(self, values: dict[sp.Symbol, float]) -> dict[sp.Symbol, float]:
        affected = (theta for theta in values if theta == self.parameter)
        return values | {theta: self.shift + self.factor * values[theta] for theta in affected}


def standardize_data(model: StatisticalModel, data: DataSet) -> Standardization:
    """Center data far from 0 if `model` has a location parameter, or rescale them if it has a
    scale.
    """
    if not model.is_univariate:
        return Standardization(data)
    sample, *others = model.samples
    x = sample.variable
    lower, median, upper = np.quantile(data[x][:1000], [0.1, 0.5, 0.9])
    if others or not median:
        return Standardization(data)
    shifted_columns = (x, *([sample.censoring.time] if sample.censoring else []))
    lifetimes = model.uncensored
    is_offset = abs(median) > 10 * (upper - lower)
    if is_offset and (mu := _find_location_parameter(lifetimes)) is not None:
        return Standardization(
            DataSet(data | {v: data[v] - median for v in shifted_columns}), mu, shift=float(median)
        )
    if (is_offset or not 0.1 < abs(median) < 10) and (
        scale := _find_scale_parameter(lifetimes)
    ) is not None:
        scaled = DataSet(data | {v: data[v] / abs(median) for v in shifted_columns})
        return Standardization(scaled, scale[0], factor=float(abs(median)) ** scale[1])
    return Standardization(data)


@lru_cache(maxsize=32)
def _find_location_parameter(model: StatisticalModel) -> sp.Symbol | None:
    """Return a free parameter μ that enters the family only through x − μ, or None."""
    family = model.samples[0].family
    for mu in model.parameters:
        shifted = family.density.xreplace({family.variable: family.variable + mu})
        endpoints = [
            endpoint - mu for endpoint in (family.low, family.high) if not endpoint.is_infinite
        ]
        free = not any(condition.has(mu) for condition in model.assumptions.conditions)
        if free and family.continuous and not sp.Tuple(shifted, *endpoints).has(mu):
            return mu
    return None


@lru_cache(maxsize=32)
def _find_scale_parameter(model: StatisticalModel) -> tuple[sp.Symbol, int] | None:
    """Return θ and a power p that satisfy Euler's identity x·∂ℓ/∂x + pθ·∂ℓ/∂θ = −1, or None."""
    sample = model.samples[0]
    x, (piece, *others) = sample.variable, sample.family.pieces
    if others or piece.discrete or not {piece.low, piece.high} <= {-sp.oo, 0, sp.oo}:
        return None
    logarithm = compute_log_density(sample, model)
    for theta in model.parameters:
        if [c for c in model.assumptions.conditions if c.has(theta)] == [
            sp.Gt(theta, 0, evaluate=False)
        ]:
            x_term, theta_term = (s * compute_derivative(logarithm, s) for s in (x, theta))
            for power in (1, -1, 2):
                if is_zero(x_term + power * theta_term + 1, model.domain):
                    return theta, power
    return None

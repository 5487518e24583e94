"""Numerical integrals, sums and expectations, each with an error bound."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from symstat.models.family import Family
from symstat.numeric.evaluation.evaluate import create_float_evaluator
from symstat.numeric.integrands import IntegralTotals
from symstat.numeric.integration import (
    DistributionPart,
    convert_to_estimates,
    integrate_between,
    integrate_pieces,
)
from symstat.numeric.values import Data, NumericEstimate, Values

__all__ = [
    "NumericEstimate",
    "compute_total_mass",
    "estimate_expectation",
    "estimate_expectations",
    "integrate",
    "tabulate_parts",
]


def estimate_expectation(family: Family, g: sp.Expr, values: Values) -> NumericEstimate:
    """Return an estimate of E g(X)."""
    return estimate_expectations(family, [g], values)[0]


def estimate_expectations(
    family: Family, functions: Sequence[sp.Expr], values: Values
) -> list[NumericEstimate]:
    """Return E g(X) for each of `functions`. Mass that the nodes miss adds to the error."""
    totals, _ = _integrate_family(family, functions, values)
    mass, *estimates = convert_to_estimates(totals, family.discrete)
    missing_mass = abs(mass.value - 1)
    if mass.diverges or not missing_mass < 1e-3:
        return [replace(e, error=np.inf, diverges=False) for e in estimates]
    return [replace(e, error=e.error + missing_mass * e.scale) for e in estimates]


def compute_total_mass(family: Family, values: Values) -> NumericEstimate:
    totals, _ = _integrate_family(family, (), values)
    return convert_to_estimates(totals, family.discrete)[0]


def tabulate_parts(family: Family, values: Values) -> list[DistributionPart]:
    """Return the distribution as tables for sampling or enumeration."""
    return _integrate_family(family, (), values)[1]


def integrate(
    integrand: sp.Expr,
    variable: sp.Symbol,
    low: sp.Expr,
    high: sp.Expr,
    values: Values,
    discrete: bool = False,
    data: Data | None = None,
) -> NumericEstimate:
    """Return the integral from `low` to `high`, or the sum over the integers between them."""
    floats = create_float_evaluator(values, data)
    return integrate_between(floats, integrand, variable, low, high, discrete)


def _integrate_family(
    family: Family, functions: Sequence[sp.Expr], values: Values
) -> tuple[IntegralTotals, list[DistributionPart]]:
    return integrate_pieces(
        create_float_evaluator(values), family.pieces, tuple(functions), family.variable
    )

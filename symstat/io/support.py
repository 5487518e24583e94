"""Checking data against the support of a model and the constraints on its covariates."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp

from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel
from symstat.notation.printers.source_printer import format_source
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.values import Array

# The largest error of a proportion that was rounded to two decimals.
_ROUNDING_ERROR = 0.005 + 1e-12


def find_violations(
    sample: Factor, model: StatisticalModel, arrays: dict[sp.Symbol, Array]
) -> Iterator[tuple[sp.Symbol, Any, str]]:
    """Yield the variable, the mask of violating values and the cause, for each constraint."""
    x, family = sample.variable, sample.family
    for variable, values in arrays.items():
        yield variable, np.isinf(values), "is not a finite number, or is too large"
    outside_message = f"is outside the support, {_format_support(sample)}"
    inside = np.zeros(len(arrays[x]), dtype=bool)
    for piece in family.pieces:
        within = np.ones_like(inside)
        for endpoint, side in ((piece.low, 1), (piece.high, -1)):
            within &= _satisfies_bound(endpoint, side, sample, model, arrays)
        if piece.discrete and not piece.is_point:
            within &= arrays[x] == np.floor(arrays[x])
        inside |= within
    yield x, ~inside, outside_message
    for endpoint, piece in ((family.low, family.pieces[0]), (family.high, family.pieces[-1])):
        if (
            not piece.discrete
            and endpoint.is_number
            and endpoint.is_finite
            and (is_at_endpoint := arrays[x] == float(endpoint)).any()
        ):
            density = piece.density.subs(x, endpoint)
            vanishing = any(power.base == 0 for power in density.atoms(sp.Pow))
            if density == 0 or vanishing or density.has(sp.nan, sp.zoo, sp.oo):
                yield (
                    x,
                    is_at_endpoint,
                    "is not in the support but at its endpoint, where the density is 0 or infinite",
                )
    for condition in model.assumptions.conditions:
        if condition.free_symbols and condition.free_symbols <= set(sample.covariates):
            covariate = min(condition.free_symbols, key=str)
            yield (
                covariate,
                ~evaluate(condition, arrays),
                f"is outside the range {format_source(condition)}",
            )


def find_total_violations(
    last: sp.Symbol, remainder: sp.Expr, arrays: dict[sp.Symbol, Array], is_discrete: bool
) -> tuple[Any, str]:
    """Return the mask of rows where `last` is not `remainder`, and the cause for the first.

    `remainder` is the total minus the other components. A symbolic total must be the same in every
    row. A row where `last` is missing is valid.
    """
    components = [*(x for x in arrays if remainder.coeff(x) == -1), last]
    total = remainder + sp.Add(*components[:-1])
    actual = np.sum([arrays[x] for x in components], axis=0)
    is_known = total.free_symbols <= set(arrays)
    expected = evaluate(total, arrays) if is_known else actual[np.argmax(~np.isnan(actual))]
    tolerance = 0 if is_discrete else _ROUNDING_ERROR * len(components)
    is_invalid = np.abs(actual - expected) > tolerance
    first = np.argmax(is_invalid)
    return is_invalid, (
        f"the total {' + '.join(map(str, components))} is {actual[first]:.12g}; expected "
        f"{np.broadcast_to(expected, actual.shape)[first]:.12g}"
        + ("" if is_known else f", since {format_source(total)} is the same in every row")
    )


def _satisfies_bound(
    endpoint: sp.Expr,
    side: int,
    sample: Factor,
    model: StatisticalModel,
    arrays: dict[sp.Symbol, Array],
) -> Any:
    """Return the mask of values that `endpoint` allows for some parameter value."""
    values = side * arrays[sample.variable]
    if endpoint.is_infinite:
        return True
    if endpoint.free_symbols <= set(arrays):
        return values >= side * evaluate(endpoint, arrays)
    if model.assumptions.is_positive(side * endpoint):
        return values > 0
    return values >= 0 if model.assumptions.is_nonnegative(side * endpoint) else True


def _format_support(sample: Factor) -> str:
    family = sample.family
    signs = ["<" if is_open and not family.discrete else "<=" for is_open in family.open_endpoints]
    low = "" if family.low.is_infinite else f"{format_source(family.low)} {signs[0]} "
    high = "" if family.high.is_infinite else f" {signs[1]} {format_source(family.high)}"
    return f"{'the integers ' * family.discrete}{low}{sample.variable}{high}"

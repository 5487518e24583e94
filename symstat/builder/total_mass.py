"""Deciding whether a formula totals 1 over its support, with a fixed bound on the work."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.deadline import check_deadline
from symstat.algebra.functions import Phi
from symstat.algebra.simplify import is_zero, simplify
from symstat.models.family import Family
from symstat.numeric.density import compute_log_density
from symstat.numeric.evaluation.evaluate import (
    UnevaluableError,
    evaluate,
    evaluate_precisely,
    satisfies_conditions,
)
from symstat.numeric.expectation import compute_total_mass
from symstat.numeric.test_points.scales import list_extreme_scales
from symstat.numeric.values import NumericEstimate, Point
from symstat.records import record

# Quadrature that fails takes a hundred times as long as quadrature that converges.
_MAX_INCONCLUSIVE_TOTALS = 2
_MAX_CONSTANTS = 4
# A density whose logarithm is below this at an endpoint may have lost a tail that floats miss.
_NEGLIGIBLE_LOG_DENSITY = -12


@record
class WrongTotal:
    """The total at `values` is not 1. `estimate` is None if only the closed form shows that."""

    values: Point
    estimate: NumericEstimate | None


def find_wrong_total(
    family: Family,
    assumptions: Assumptions,
    base_points: Sequence[Point],
    extra_points: Sequence[Point],
) -> WrongTotal | None:
    """Test the total at `base_points`, `extra_points`, and the scale of each constant.

    At any one point a slow tail can look divergent, and quadrature can miss a narrow peak.
    """
    diverging, inconclusive_count = list[WrongTotal](), 0
    for values in (
        *base_points,
        *extra_points,
        *_iterate_scaled_points(family, assumptions, base_points[0]),
    ):
        check_deadline()
        total, is_base_point = compute_total_mass(family, values), values in base_points
        if total.diverges or math.isinf(total.value):
            diverging += [WrongTotal(values, total)] * is_base_point
        elif abs(total.value - 1) > 1e-7 + 100 * total.error and (
            total.value > 1e-3 or is_base_point
        ):
            return WrongTotal(values, total)
        elif not total.error < 1e-4:
            inconclusive_count += 1
            if inconclusive_count == _MAX_INCONCLUSIVE_TOTALS:
                break
    if diverging and 2 * len(diverging) >= len(base_points):
        return diverging[0]
    if any(_has_negligible_endpoint(family, values) for values in base_points):
        formula = compute_symbolic_total(family, assumptions)
        if formula is not None and _is_different_from_one(formula, assumptions, base_points[0]):
            return WrongTotal(base_points[0], None)
    return None


def _iterate_scaled_points(
    family: Family, assumptions: Assumptions, values: Point
) -> Iterator[Point]:
    """Yield `values` with one symbol as a location, rate or variance of a constant's size."""
    endpoints = [endpoint for piece in family.pieces for endpoint in (piece.low, piece.high)]
    for scale in list_extreme_scales([*endpoints, family.density])[:_MAX_CONSTANTS]:
        for symbol in values:
            for value in (scale, -scale, 1 / scale, scale**2, 1 - 1 / scale):
                scaled_point = {**values, symbol: round(value) if symbol.is_integer else value}
                if scaled_point[symbol] not in (0, 1) and satisfies_conditions(
                    assumptions.conditions, scaled_point
                ):
                    yield scaled_point


def _has_negligible_endpoint(family: Family, values: Point) -> bool:
    """Return whether the support is cut off where the density is positive but tiny."""
    endpoints = [endpoint for endpoint in (family.low, family.high) if not endpoint.is_infinite]
    logs = (
        compute_log_density(family, values, evaluate(endpoint, values)) for endpoint in endpoints
    )
    return any(-math.inf < log < _NEGLIGIBLE_LOG_DENSITY for log in logs)


def _is_different_from_one(total: sp.Expr, assumptions: Assumptions, values: Point) -> bool:
    """Return whether `total` − 1 has the same nonzero value at `values` in two precisions."""
    if is_zero(total - 1, assumptions):
        return False
    # In terms of its small tail, each distribution function cancels against the 1 exactly.
    tails = {
        node: 1 - Phi(-node.args[0]) if isinstance(node, Phi) else 1 - sp.erfc(node.args[0])
        for node in total.atoms(Phi, sp.erf)
        if evaluate(node.args[0], values) > 0
    }
    difference = sp.expand_mul(total.xreplace(tails) - 1)
    try:
        coarse, fine = (
            evaluate_precisely(difference, values, digits=digits) for digits in (300, 400)
        )
    except UnevaluableError:
        return False
    return bool(fine != 0 and abs(coarse / fine - 1) < 1e-30)


def compute_symbolic_total(family: Family, assumptions: Assumptions) -> sp.Expr | None:
    """Return the total in closed form, if the integrator finds one."""
    from symstat.builder.measures import NoFormulaError, compute_total

    try:
        return simplify(compute_total(family, assumptions), assumptions)
    except NoFormulaError:
        return None

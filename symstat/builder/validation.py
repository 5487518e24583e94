"""Rejection of a typed formula that is not a density. An inconclusive test never rejects."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.deadline import check_deadline
from symstat.algebra.refine import refine_branches
from symstat.algebra.simplify import compute_cost, is_zero
from symstat.builder.pieces import get_piece_conditions, make_point_mass
from symstat.builder.total_mass import compute_symbolic_total, find_wrong_total
from symstat.builder.unresolved_family import InputLocation, sort_conventionally
from symstat.errors import InputError
from symstat.models.family import Family, Piece
from symstat.notation.printers.source_printer import format_source
from symstat.numeric.evaluation.evaluate import evaluate, evaluate_precisely
from symstat.numeric.expectation import compute_total_mass
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.values import Array, NumericEstimate, Point, UnevaluableError
from symstat.records import record

# A longer closed form of the total is reported by its value at one point.
_MAX_TOTAL_COST = 80
# The distance moved toward an infinite endpoint, and the fraction moved toward a finite one.
_PERTURBATIONS = ((4, 0.8), (30, 0.97), (1000, 0.999))


@record
class DensityViolation:
    """At `values`, the density is negative or not real at `x`, or else has the wrong `total`."""

    values: Point
    x: float | None = None
    density_value: float = 0.0
    total: NumericEstimate | None = None


def validate_density(
    family: Family, assumptions: Assumptions, function_kind: str, location: InputLocation
) -> None:
    """Raise `InputError` if the family's density is negative somewhere or does not total 1."""
    _check_first_masses(family, location)
    violation = _find_violation(family, assumptions)
    if violation is None:
        return
    total = None if violation.x is not None else compute_symbolic_total(family, assumptions)
    if total is not None and is_zero(total - 1, assumptions):
        return
    advice = _describe_missing_conditions(family, assumptions, total)
    noun = {"density": "density", "mass": "mass function", "cdf": "distribution function"}[
        function_kind
    ]
    if violation.x is not None:
        state = "negative" if violation.density_value < 0 else "not a real number"
        state = "decreasing" if function_kind == "cdf" and violation.density_value < 0 else state
        cause = (
            f"the {noun} is {state} at "
            f"{_format_values({family.variable: violation.x, **violation.values})}"
        )
    else:
        verb = (
            "increases by"
            if function_kind == "cdf"
            else "sums to"
            if family.discrete
            else "integrates to"
        )
        cause = (
            f"the {noun} must total 1, but over its support it "
            f"{_describe_total(violation, total, verb)}"
        )
    if not advice and family.low.is_infinite and family.high.is_infinite:
        advice = f"; if {family.variable} is restricted, say so with --support"
    raise location.make_error(cause + advice)


def require_unit_total(family: Family, assumptions: Assumptions, values: Point) -> None:
    """Raise `InputError` if the density does not total 1 at `values`, such as an estimate."""
    values = {symbol: values[symbol] for symbol in sort_conventionally(family.free_symbols)}
    try:
        total = compute_total_mass(family, values)
    except UnevaluableError:
        return
    # Quadrature that misses a narrow peak gives almost 0.
    if not (total.value > 1e-3 and abs(total.value - 1) > 1e-5 + 100 * total.error):
        return
    formula = compute_symbolic_total(family, assumptions)
    if formula is None or abs(evaluate_precisely(formula, values, digits=60) - 1) > 1e-6:
        raise InputError(
            "the density must total 1, but at the estimate "
            f"{_format_values(values)} its total over the "
            f"support is {total.value:.7g}"
        )


def _check_first_masses(family: Family, location: InputLocation) -> None:
    """Reject a mass function that is undefined at an endpoint of its support, such as 0."""
    x = family.variable
    for piece in (piece for piece in family.pieces if piece.discrete):
        for value in (endpoint for endpoint in (piece.low, piece.high) if not endpoint.is_infinite):
            if make_point_mass(piece.density, x, value, Assumptions()).density.has(sp.zoo, sp.nan):
                raise location.make_error(
                    f"the mass function has no value at {x} = {format_source(value)}"
                )


def check_cdf_start(
    cdf: sp.Expr, family: Family, assumptions: Assumptions, location: InputLocation
) -> None:
    """Check that a continuous `cdf` starts from 0, which its derivative cannot show."""
    x, first = family.variable, family.pieces[0]
    for values in choose_test_points(
        assumptions, count=1, relevant_formulas=(sp.Tuple(*family.free_symbols, *cdf.free_symbols),)
    ):
        endpoints = _evaluate_endpoints(first, values)
        middle = float(np.median(_build_grid(first, *endpoints)))
        part = Family.create_smooth(x, first.density, first.low, sp.Float(middle), discrete=False)
        below, stated = (
            compute_total_mass(part, values),
            float(evaluate(cdf, {**values, x: middle})),
        )
        if abs(stated - below.value) > 1e-6 + 10 * below.error:
            start = f"{stated - below.value:.4g}"
            raise location.make_error(
                f"a distribution function starts at 0, but this one at {start}"
            )


def _find_violation(family: Family, assumptions: Assumptions) -> DensityViolation | None:
    x, symbols = family.variable, family.free_symbols
    base_points = [
        {symbol: values[symbol] for symbol in sort_conventionally(symbols)}
        for values in choose_test_points(assumptions, relevant_formulas=(sp.Tuple(*symbols),))
    ]
    if not base_points:
        return None
    try:
        for piece in family.pieces:
            if not _is_provably_nonnegative(piece, x, assumptions):
                for values in (
                    *base_points,
                    *_iter_perturbed_points(base_points[0], assumptions, _PERTURBATIONS),
                ):
                    if violation := _find_invalid_value(piece, x, values):
                        return violation
        extra_points = list(_iter_perturbed_points(base_points[0], assumptions, _PERTURBATIONS[:1]))
        wrong = find_wrong_total(family, assumptions, base_points, extra_points)
        return None if wrong is None else DensityViolation(wrong.values, total=wrong.estimate)
    except UnevaluableError:
        return None


def _list_radicands(density: sp.Expr) -> list[sp.Expr]:
    """Return the subexpressions that must be nonnegative for `density` to be real."""
    bases = [power.base for power in density.atoms(sp.Pow) if not power.exp.is_integer]
    return [*bases, *(node.args[0] for node in density.atoms(sp.log))]


def _is_provably_nonnegative(piece: Piece, x: sp.Symbol, assumptions: Assumptions) -> bool:
    """Prove the density nonnegative, and its radicands too: signs hold only where it is real."""
    piece_assumptions = assumptions.add_conditions(*get_piece_conditions(piece, x))
    return all(
        piece_assumptions.is_nonnegative(part)
        for part in (piece.density, *_list_radicands(piece.density))
    )


def _iter_perturbed_points(
    values: Point, assumptions: Assumptions, perturbations: Sequence[tuple[float, float]]
) -> Iterator[Point]:
    """Yield `values` with one symbol at a time moved toward each endpoint of its range."""
    evaluable = [c for c in assumptions.conditions if c.free_symbols <= set(values)]
    for symbol, value in values.items():
        bounds = Assumptions(tuple(evaluable)).compute_bounds(symbol)
        for side, endpoint in ((-1, bounds.low), (1, bounds.high)):
            bound = math.inf if endpoint.is_infinite else float(evaluate(endpoint, values))
            for distance, fraction in perturbations:
                step = side * distance if endpoint.is_infinite else fraction * (bound - value)
                perturbed = {
                    **values,
                    symbol: round(value + step, None if symbol.is_integer else 4),
                }
                linked = (c for c in assumptions.conditions if c.has(symbol))
                if all(
                    c in evaluable and evaluate(c, perturbed) for c in linked
                ) and _is_regular_value(symbol, perturbed):
                    yield perturbed


def _is_regular_value(symbol: sp.Symbol, values: Point) -> bool:
    """Reject exactly 0 and 1, where a formula is often 0/0."""
    return bool(symbol.is_integer and values[symbol] > 0) or values[symbol] not in (0, 1)


def _evaluate_endpoints(piece: Piece, values: Point) -> tuple[float, float]:
    return float(evaluate(piece.low, values)), float(evaluate(piece.high, values))


def _build_grid(piece: Piece, low: float, high: float) -> Array:
    """Return points of `piece` at every scale of distance from its endpoints."""
    if piece.is_point:
        return np.array([low])
    distances = np.concatenate([np.linspace(0.05, 10, 200), np.geomspace(1e-6, 1e6, 121)])
    if piece.discrete:
        distances = np.concatenate([np.arange(100.0), np.round(np.geomspace(100, 1e5, 30))])
    starts = [endpoint for endpoint in (low, high) if math.isfinite(endpoint)] or [0.0]
    grid = np.concatenate([start + side * distances for start in starts for side in (1, -1)])
    if piece.discrete:
        return grid[(grid >= low) & (grid <= high)]
    if math.isfinite(high - low):
        grid = np.concatenate([np.linspace(low, high, 201), grid])
    return grid[(grid > low) & (grid < high)]


def _find_invalid_value(piece: Piece, x: sp.Symbol, values: Point) -> DensityViolation | None:
    check_deadline()
    grid = _build_grid(piece, *_evaluate_endpoints(piece, values))
    densities = np.broadcast_to(evaluate(piece.density, {**values, x: grid}), grid.shape)
    negative, undefined = np.flatnonzero(densities < 0), np.flatnonzero(np.isnan(densities))
    candidates = sorted(negative, key=lambda k: len(f"{grid[k]:.9g}"))[:1]
    candidates += [*negative[np.argsort(densities[negative])][:1]]
    # An isolated NaN is a removable singularity, and a distant one is an overflow.
    candidates += [*undefined[len(undefined) // 4 :][:1]] if len(undefined) > len(grid) / 10 else []
    for x_value in map(float, grid[candidates]):
        density, refined = (
            evaluate_precisely(piece.density, {**values, x: x_value}, digits=d) for d in (50, 100)
        )
        if (density < -1e-14 and abs(refined / density - 1) < 1e-6) or _is_non_real(
            piece, x, values, x_value
        ):
            return DensityViolation(values, x_value, float(density))
    return None


def _is_non_real(piece: Piece, x: sp.Symbol, values: Point, x_value: float) -> bool:
    """Return whether the formula takes a logarithm or fractional power of a negative number."""
    point = {**values, x: x_value}
    undefined = math.isnan(evaluate_precisely(piece.density, point))
    return undefined and any(
        evaluate_precisely(base, point, digits=60) < -1e-12
        for base in _list_radicands(piece.density)
    )


def _describe_missing_conditions(
    family: Family, assumptions: Assumptions, total: sp.Expr | None
) -> str:
    """Return advice on the usual conditions that would make the formula a density, or ""."""
    required: list[sp.Basic] = []
    symbols = sort_conventionally(family.free_symbols)
    for relation, endpoint in ((sp.Gt, 0), (sp.Lt, 1)):
        new = (relation(symbol, endpoint, evaluate=False) for symbol in symbols)
        required += [condition for condition in new if assumptions.decide(condition) is None]
        if required and _is_valid_under(family, assumptions, required, total):
            for condition in required[::-1]:
                fewer = [c for c in required if c != condition]
                required = (
                    fewer
                    if fewer and _is_valid_under(family, assumptions, fewer, total)
                    else required
                )
            return f"; it is valid with --where '{', '.join(map(format_source, required))}'"
    return ""


def _is_valid_under(
    family: Family, assumptions: Assumptions, conditions: list[sp.Basic], total: sp.Expr | None
) -> bool:
    narrowed = assumptions.add_conditions(*conditions)
    if total is not None and not is_zero(refine_branches(total, narrowed) - 1, narrowed):
        return False
    return bool(choose_test_points(narrowed)) and _find_violation(family, narrowed) is None


def _describe_total(violation: DensityViolation, total: sp.Expr | None, verb: str) -> str:
    if total is not None and (violation.total is None or compute_cost(total) <= _MAX_TOTAL_COST):
        return f"{verb} {format_source(total)}"
    suffix = f" at {_format_values(violation.values)}" if violation.values else ""
    if violation.total is None or violation.total.diverges or math.isinf(violation.total.value):
        return f"diverges{suffix}"
    return f"{verb} {violation.total.value:.7g}{suffix}"


def _format_values(values: Point) -> str:
    return ", ".join(f"{symbol} = {value:.6g}" for symbol, value in values.items())

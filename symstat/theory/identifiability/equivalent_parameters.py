"""Two values of the parameters with the same distribution."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, islice, product
from typing import TypeAlias

import numpy as np
import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.equations import find_roots, solve_system
from symstat.algebra.simplify import compute_cost, is_zero, simplify
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.roots import find_root
from symstat.numeric.test_points.probes import build_parameter_probes, compute_jacobian_rank
from symstat.probability.separation import separate_log_density
from symstat.verification.identifiability import has_same_distribution

ParameterMapping: TypeAlias = dict[sp.Symbol, sp.Expr]

_MAX_PERMUTED_PARAMETERS = 6
_MAX_SUPPORT_POINTS = 12
_SIMPLE_VALUES = [
    sp.Rational(text) for text in ("1", "2", "1/2", "3", "1/4", "-1", "1/3", "-1/2", "4", "-2")
]


def list_parameter_combinations(model: StatisticalModel) -> list[sp.Expr]:
    """Return functions of θ through which alone the distribution depends on it, simplest first."""
    subexpressions: list[sp.Expr] = []
    for sample in model.factors:
        part, variables = separate_log_density(sample, model), sample.observations.variables
        endpoints = [
            endpoint for piece in sample.family.pieces for endpoint in (piece.low, piece.high)
        ]
        subexpressions += part.natural
        # The log-partition function only normalizes the density, so it is a function of the others.
        for expr in (part.mixed_terms, *endpoints):
            subexpressions += _iter_parameter_subexpressions(expr, variables)
    unwrapped = (
        _strip_invertible_function(part, model)
        for part in subexpressions
        if model.has_parameter(part)
    )
    return sorted(dict.fromkeys(unwrapped), key=compute_cost)


def _iter_parameter_subexpressions(
    expr: sp.Basic, variables: Sequence[sp.Symbol]
) -> Iterator[sp.Expr]:
    if isinstance(expr, sp.Expr) and not expr.has(*variables):
        yield expr
    elif expr.is_Add or expr.is_Mul:
        fixed, varying = expr.as_independent(*variables)
        yield fixed
        for part in expr.func.make_args(varying):
            yield from _iter_parameter_subexpressions(part, variables)
    else:
        for part in expr.args:
            yield from _iter_parameter_subexpressions(part, variables)


def _strip_invertible_function(part: sp.Expr, model: StatisticalModel) -> sp.Expr:
    """Return `part` without its invertible outer functions."""
    inner = part.as_independent(*model.parameters, as_Add=True)[1]
    inner = inner.as_independent(*model.parameters, as_Add=False)[1]
    if isinstance(inner, sp.log | sp.exp) or (inner.is_Pow and inner.exp == -1):
        inner = inner.args[0]
    return part if inner == part else _strip_invertible_function(inner, model)


def list_independent_combinations(model: StatisticalModel) -> list[sp.Expr]:
    independent_combinations: list[sp.Expr] = []
    for combination in list_parameter_combinations(model):
        if compute_jacobian_rank([*independent_combinations, combination], model) > len(
            independent_combinations
        ):
            independent_combinations.append(combination)
    return independent_combinations


def iter_simple_points(model: StatisticalModel) -> Iterator[ParameterMapping]:
    """Yield points of the parameter space with simple coordinates, avoiding repeated values."""
    count = len(model.parameters)
    allowed = [
        [v for v in _SIMPLE_VALUES if _can_take_value(theta, v, model.assumptions)]
        for theta in model.parameters
    ]
    for values in product(*(choices[: 4 if count < 5 else 3] for choices in allowed)):
        point = dict(zip(model.parameters, values, strict=True))
        if len(set(values)) >= min(count, 3) and is_in_parameter_space(point, model):
            yield point
    for probe in build_parameter_probes(model, 6):
        point = {theta: probe[theta] for theta in model.parameters}
        yield from [point] * is_in_parameter_space(point, model)


def _can_take_value(theta: sp.Symbol, value: sp.Expr, assumptions: Assumptions) -> bool:
    facts = (fact for fact in ("positive", "nonnegative", "negative", "nonpositive", "integer"))
    if any(getattr(theta, f"is_{fact}") and not getattr(value, f"is_{fact}") for fact in facts):
        return False
    return all(c.xreplace({theta: value}) != sp.false for c in assumptions.make_strict().conditions)


def is_in_parameter_space(point: ParameterMapping, model: StatisticalModel) -> bool:
    if not all(
        v.is_real and _can_take_value(theta, v, Assumptions()) for theta, v in point.items()
    ):
        return False
    known_assumptions = model.constant_assumptions
    return all(known_assumptions.decide(c.xreplace(point)) for c in model.assumptions.conditions)


def find_point_on_level_set(
    point: ParameterMapping, independent_combinations: Sequence[sp.Expr], model: StatisticalModel
) -> ParameterMapping | None:
    """Return another point at which `independent_combinations` have the same values, or None."""
    equations = [
        combination - combination.xreplace(point) for combination in independent_combinations
    ]
    for solved in combinations(model.parameters, len(independent_combinations)):
        for other in list(islice(iter_simple_points(model), 8)):
            fixed = {theta: other[theta] for theta in model.parameters if theta not in solved}
            if all(point[theta] == value for theta, value in fixed.items()):
                continue
            assumptions = Assumptions().add_conditions(
                *(c.xreplace(fixed) for c in model.assumptions.conditions)
            )
            for solution in (
                solve_system([e.xreplace(fixed) for e in equations], solved, assumptions) or ()
            ):
                equivalent_point = {
                    theta: (fixed | solution).get(theta, theta) for theta in model.parameters
                }
                if is_in_parameter_space(equivalent_point, model) and is_same_distribution(
                    point, equivalent_point, model
                ):
                    return equivalent_point
    return None


def iter_candidate_symmetries(model: StatisticalModel) -> Iterator[ParameterMapping]:
    """Yield maps that often preserve a distribution: sign flips, relabelings, periods, other
    roots.
    """
    parameters = model.parameters
    for theta in parameters:
        yield from ({theta: image} for image in (-theta, 1 - theta, 1 / theta))
        if any(sample.family.density.has(sp.sin, sp.cos, sp.tan) for sample in model.factors):
            yield from ({theta: theta + period} for period in (sp.pi, 2 * sp.pi))
        yield {theta: theta + sp.Rational(1, 8)}
        for combination in (
            c for c in list_parameter_combinations(model) if c.has(theta) and c != theta
        ):
            other = sp.Dummy(real=True)
            solutions = (
                find_roots(combination.subs(theta, other) - combination, other, model.assumptions)
                or ()
            )
            yield from ({theta: simplify(root, model.assumptions)} for root in solutions)
    if len(parameters) > _MAX_PERMUTED_PARAMETERS:
        return
    for size in range(2, len(parameters) + 1):
        yield from (
            {theta: -theta for theta in subset} for subset in combinations(parameters, size)
        )
    pairs = list(combinations(parameters, 2))
    double = [both for both in combinations(pairs, 2) if len({*both[0], *both[1]}) == 4]
    for swaps in [(pair,) for pair in pairs] + double:
        swapped = dict(swaps) | {b: a for a, b in swaps}
        yield swapped
        yield from (swapped | {p: 1 - p} for p in parameters if p not in swapped)
    for theta, other in product(parameters, repeat=2):
        if theta != other:
            yield from ({theta: -theta, other: image} for image in (other + sp.pi, 1 - other))


def is_same_distribution(
    point: ParameterMapping, equivalent_point: ParameterMapping, model: StatisticalModel
) -> bool:
    """Return whether the two points give one distribution: screened numerically, then proved."""
    if point == equivalent_point or not has_same_distribution(model, point, equivalent_point):
        return False
    for family in (sample.family for sample in model.factors):
        first, second = family.subs(point), family.subs(equivalent_point)
        assumptions = model.constant_assumptions.add_conditions(*first.support)
        if _are_equal_on_finite_support(first, second):
            continue
        pairs = (
            (first.density, second.density),
            (first.low, second.low),
            (first.high, second.high),
        )
        if family.discrete:
            endpoints = ((sp.ceiling, first.low, second.low), (sp.floor, first.high, second.high))
            pairs = (pairs[0], *((rounding(a), rounding(b)) for rounding, a, b in endpoints))  # type: ignore[assignment]
        if not all(a == b or is_zero(drop_trivial_series(a - b), assumptions) for a, b in pairs):
            return False
    return True


def _are_equal_on_finite_support(first: Family, second: Family) -> bool:
    """Return whether two distributions on a few integers give each of them the same probability."""
    tables = []
    for family in (first, second):
        if not family.discrete or not all(
            endpoint.is_Integer for endpoint in (family.low, family.high)
        ):
            return False
        values = range(family.low, family.high + 1)
        masses = {k: family.density.subs(family.variable, k) for k in values[:_MAX_SUPPORT_POINTS]}
        tables.append({k: mass for k, mass in masses.items() if mass != 0})
    return tables[0] == tables[1] and sum(tables[0].values()) == 1


def drop_trivial_series(expr: sp.Expr) -> sp.Expr:
    """Replace by 1 each hypergeometric series in `expr` that terminates at its first term."""
    return expr.replace(
        lambda e: isinstance(e, sp.hyper) and 0 in (e.argument, *e.ap), lambda _: sp.S.One
    )


def iter_degenerate_pairs(
    model: StatisticalModel,
) -> Iterator[tuple[ParameterMapping, ParameterMapping]]:
    """Yield pairs of points at which one parameter is 0, 1, an endpoint of its range, or equal to
    another.

    That may remove the effect of a third, or leave only the product or the ratio of two.
    """
    for point in islice(iter_simple_points(model), 1):
        for theta in model.parameters:
            # The two endpoints of a range may be equivalent, as those of an angle are.
            bounds = model.assumptions.compute_bounds(theta)
            low, high = (
                point | {theta: endpoint.xreplace(point)} for endpoint in (bounds.low, bounds.high)
            )
            if is_in_parameter_space(low, model) and is_in_parameter_space(high, model):
                yield low, high
        for theta, other in product(model.parameters, repeat=2):
            other_values = [point[p] for p in model.parameters if p not in (theta, other)]
            bounds = model.assumptions.compute_bounds(theta)
            endpoints = [
                endpoint.xreplace(point)
                for endpoint in (bounds.low, bounds.high)
                if endpoint.is_finite
            ]
            for value in dict.fromkeys(
                (sp.S.Zero, sp.S.One, *other_values, *endpoints) if theta != other else ()
            ):
                special = point | {theta: value}
                if not is_in_parameter_space(special, model):
                    continue
                changes = [{other: 2 * point[other]}, {other: point[other] / 2}]
                thirds = (p for p in model.parameters if p not in (theta, other))
                changes += [changes[0] | {p: k * point[p]} for p in thirds for k in (sp.S.Half, 2)]
                equivalent_points = (special | change for change in changes)
                yield from (
                    (special, equivalent_point)
                    for equivalent_point in equivalent_points
                    if is_in_parameter_space(equivalent_point, model)
                )


def find_pair_across_extremum(
    model: StatisticalModel,
) -> tuple[sp.Expr, ParameterMapping, ParameterMapping] | None:
    """Return a single parameter's only combination, and equivalent points around a local extremum
    of it.
    """
    candidates, theta = list_parameter_combinations(model), model.parameters[0]
    if len(model.parameters) > 1 or len(candidates) != 1 or theta.is_integer:
        return None
    (combination,), bounds = candidates, model.assumptions.compute_bounds(theta)
    if sp.Tuple(combination, bounds.low, bounds.high).free_symbols != {theta}:
        return None
    sinh_grid = np.sinh(np.linspace(-8, 8, 801))
    low, high = float(bounds.low), float(bounds.high)
    grid = (
        np.linspace(low, high, 201)
        if np.isfinite(high - low)
        else sinh_grid + np.clip(0, low, high)
    )
    grid = grid[(low < grid) & (grid < high)]
    values = evaluate(combination, {theta: grid})
    increments = np.diff(values)
    for k in np.flatnonzero(increments[:-1] * increments[1:] < -1e-16)[:3]:
        # Of the extremum's two neighbors, the one closer in value has an equivalent point on the
        # other side.
        near, far = (k, k + 2) if abs(increments[k]) < abs(increments[k + 1]) else (k + 2, k)
        equivalent_point = _find_zero_between(
            combination - values[near], theta, grid[k + 1], grid[far]
        )
        pair = ({theta: sp.Float(grid[near], 15)}, {theta: sp.Float(equivalent_point, 15)})
        if all(is_in_parameter_space(point, model) for point in pair) and has_same_distribution(
            model, *pair
        ):
            return combination, *pair
    return None


def _find_zero_between(difference: sp.Expr, theta: sp.Symbol, low: float, high: float) -> float:
    return find_root(lambda value: evaluate(difference, {theta: value}), low, high)

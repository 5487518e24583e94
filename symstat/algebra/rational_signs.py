"""Signs of rational functions on a region defined by inequalities.

A chart writes each generator in terms of a variable that is only positive (p = u/(1 + u) for 0 < p
< 1). A polynomial in such variables whose coefficients agree in sign has that sign.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from itertools import product
from typing import TypeAlias

import sympy as sp

from symstat.algebra.deadline import ComputationAbortedError
from symstat.algebra.derivative import compute_derivative
from symstat.algebra.rational_functions import (
    Polynomial,
    RationalFunction,
    convert_to_fraction,
    factorize_polynomial,
    get_polynomial_ring,
    list_generators,
    wrap_polynomial,
)
from symstat.records import record

# The signs that a quantity may take where it is defined.
Signs: TypeAlias = frozenset[int]
ANY, POSITIVE, NEGATIVE, ZERO = (frozenset(s) for s in ((-1, 0, 1), (1,), (-1,), (0,)))
NONNEGATIVE, NONPOSITIVE, NONZERO = POSITIVE | ZERO, NEGATIVE | ZERO, POSITIVE | NEGATIVE

_MAX_CHARTS = 8
_UNKNOWN = sp.Dummy("unknown", real=True)


def multiply_signs(*factors: Signs) -> Signs:
    result = POSITIVE
    for signs in factors:
        result = frozenset(a * b for a in result for b in signs)
    return result


def raise_signs(base: Signs, k: int) -> Signs:
    return frozenset(s ** abs(k) for s in base if s or k > 0) or ANY


def add_signs(*terms: Signs) -> Signs:
    for strict in (POSITIVE, NEGATIVE):
        if all(signs <= strict | ZERO for signs in terms):
            return strict if strict in terms else frozenset().union(*terms)
    return ANY


@record
class Inequality:
    """`difference > 0`, or `difference >= 0` if it is not strict."""

    difference: sp.Expr
    strict: bool


@record
class BoundValue:
    value: sp.Expr
    closed: bool


@lru_cache(maxsize=4096)
def solve_inequality(inequality: Inequality, gen: sp.Expr) -> tuple[int, BoundValue] | None:
    """Solve `inequality`, if linear in `gen`, for a lower (1) or upper (−1) bound."""
    unknown = _UNKNOWN
    difference = _replace_generator(inequality.difference, gen, unknown)
    coefficient = compute_derivative(difference, unknown)
    if coefficient.has(unknown) or not (coefficient.is_positive or coefficient.is_negative):
        return None
    side = 1 if coefficient.is_positive else -1
    value = -difference.xreplace({unknown: sp.S.Zero}) / coefficient
    if gen.is_integer and (value.is_integer or value.is_number):
        inner = sp.floor(side * value) + 1 if inequality.strict else sp.ceiling(side * value)
        return side, BoundValue(side * inner, True)
    return side, BoundValue(value, not inequality.strict)


def _replace_generator(expr: sp.Expr, gen: sp.Expr, new: sp.Expr) -> sp.Expr:
    return expr.xreplace({g: new if g == gen else g for g in list_generators(expr)})


def compute_rational_signs(
    expr: sp.Expr, inequalities: Iterable[Inequality], order: list[sp.Expr]
) -> Signs:
    """Return the signs of the rational function `expr`.

    Each generator in `order` is bounded in terms of earlier ones.
    """
    endpoints = _compute_generator_bounds(tuple(inequalities), tuple(order))
    signs = ANY
    # Any one lower and one upper bound define a superset of the true region.
    unbounded: list[BoundValue | None] = [None]
    choices = product(*(product(low or unbounded, high or unbounded) for low, high in endpoints))
    for _, choice in zip(range(_MAX_CHARTS), choices, strict=False):
        try:
            signs &= _compute_signs_in_chart(expr, order, choice)
        except ComputationAbortedError:
            break
        if len(signs) <= 1:
            break
    return signs or ANY


@lru_cache(maxsize=1024)
def _compute_generator_bounds(
    inequalities: tuple[Inequality, ...], order: tuple[sp.Expr, ...]
) -> list[tuple[list[BoundValue], list[BoundValue]]]:
    """Return the bounds of each generator by Fourier–Motzkin elimination, from last to first."""
    pending, endpoints = list(inequalities), []
    for gen in reversed(order):
        relevant = [i for i in pending if gen in list_generators(i.difference)]
        pending = [i for i in pending if i not in relevant]
        earlier = set(order[: order.index(gen)])
        solutions = filter(None, (solve_inequality(inequality, gen) for inequality in relevant))
        solved = [
            (side, endpoint)
            for side, endpoint in solutions
            if earlier.issuperset(list_generators(endpoint.value))
        ]
        lows, highs = (
            select_tightest_bounds([endpoint for s, endpoint in solved if s == side], side)
            for side in (1, -1)
        )
        pending += [
            Inequality(high.value - low.value, not (low.closed and high.closed))
            for low, high in product(lows, highs)
        ]
        endpoints.append((lows, highs))
    return endpoints[::-1]


def select_tightest_bounds(endpoints: list[BoundValue], side: int) -> list[BoundValue]:
    """Return the `endpoints` that no other one trivially implies, the symbolic ones first."""

    def is_at_least_as_tight(a: BoundValue, b: BoundValue) -> bool:
        difference = side * (a.value - b.value)
        return bool(
            difference.is_positive or (difference.is_nonnegative and (b.closed or not a.closed))
        )

    distinct = list(dict.fromkeys(endpoints))
    kept = [b for b in distinct if not any(a != b and is_at_least_as_tight(a, b) for a in distinct)]
    return sorted(kept or distinct, key=lambda endpoint: bool(endpoint.value.is_number))


def _compute_signs_in_chart(
    expr: sp.Expr,
    order: list[sp.Expr],
    choice: tuple[tuple[BoundValue | None, BoundValue | None], ...],
) -> Signs:
    signs = _compute_half_open_signs(expr, order, choice)
    # The chart of a closed interval does not cover its upper endpoint.
    for k, (low, high) in enumerate(choice):
        if signs != ANY and low and high and low.closed and high.closed and low is not high:
            pinned = (*choice[:k], (high, high), *choice[k + 1 :])
            signs |= _compute_signs_in_chart(expr, order, pinned)
    return signs


def _compute_half_open_signs(
    expr: sp.Expr,
    order: list[sp.Expr],
    choice: tuple[tuple[BoundValue | None, BoundValue | None], ...],
) -> Signs:
    ring = get_polynomial_ring(len(order))
    minus_one = wrap_polynomial(-ring.one)
    values: dict[sp.Expr, RationalFunction] = {}
    variable_signs: list[Signs] = []
    for gen, variable, (low, high) in zip(order, ring.gens, choice, strict=False):
        near, far = (
            (high, low) if not low or (high and high.closed and not low.closed) else (low, high)
        )
        u = wrap_polynomial(variable)
        variable_signs.append(ANY if near is None else NONNEGATIVE if near.closed else POSITIVE)
        if near is None:
            values[gen] = u
            continue
        start = convert_to_fraction(near.value, values, ring)
        if far is None:
            values[gen] = start + (u if near is low else minus_one * u)
        else:
            endpoint = convert_to_fraction(far.value, values, ring)
            values[gen] = (
                (start + endpoint * u) * wrap_polynomial(1 + variable) ** -1
            ).cancel_factors()
    try:
        fraction = convert_to_fraction(expr, values, ring)
    except ComputationAbortedError:
        return ANY
    denominator_signs = (
        raise_signs(_compute_polynomial_signs(f, variable_signs), -k)
        for f, k in fraction.denominator.items()
    )
    return multiply_signs(
        _compute_polynomial_signs(fraction.numerator, variable_signs), *denominator_signs
    )


def _compute_polynomial_signs(poly: Polynomial, variable_signs: list[Signs]) -> Signs:
    signs = _infer_signs_from_coefficients(poly, variable_signs)
    if signs != ANY or _has_opposite_extreme_terms(poly):
        return signs
    constant, factors = factorize_polynomial(poly)
    factor_signs = (
        raise_signs(
            _infer_signs_from_coefficients(f, variable_signs)
            & _infer_signs_from_roots(f, variable_signs),
            k,
        )
        for f, k in factors
    )
    return multiply_signs(POSITIVE if constant > 0 else NEGATIVE, *factor_signs)


def _has_opposite_extreme_terms(poly: Polynomial) -> bool:
    """Return whether the first and last monomials of `poly` have opposite signs.

    Each of them dominates all the others along some path.
    """
    return bool(poly[max(poly)] * poly[min(poly)] < 0)


def _infer_signs_from_coefficients(poly: Polynomial, variable_signs: list[Signs]) -> Signs:
    signed = [k for k, variable_sign in enumerate(variable_signs) if variable_sign == ANY]
    vanishing = [k for k, variable_sign in enumerate(variable_signs) if 0 in variable_sign]
    sides = {coefficient.numerator > 0 for coefficient in poly.values()}
    if len(sides) != 1 or any(monomial[k] % 2 for monomial in poly for k in signed):
        return ANY if poly else ZERO
    strict = POSITIVE if sides.pop() else NEGATIVE
    return strict | ZERO if all(any(m[k] for k in vanishing) for m in poly) else strict


def _infer_signs_from_roots(poly: Polynomial, variable_signs: list[Signs]) -> Signs:
    """Return the leading sign of a univariate `poly` with no root in its range; otherwise `ANY`."""
    used = [k for k, degree in enumerate(poly.degrees()) if degree]
    if len(used) != 1 or not 2 <= poly.degree(used[0]) <= 12:
        return ANY
    univariate = sp.Poly(poly.as_expr(), poly.ring.symbols[used[0]])
    if univariate.count_roots(None if variable_signs[used[0]] == ANY else 0):
        return ANY
    return POSITIVE if univariate.LC() > 0 else NEGATIVE

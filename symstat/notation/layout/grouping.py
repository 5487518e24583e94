"""Regrouping for printing: numerators and denominators, shared roots, and chained inequalities."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import permutations

import sympy as sp

from symstat.algebra.sample import SampleMean, SampleSum, Summary
from symstat.notation.layout import tree
from symstat.notation.layout.term_ordering import SymbolRoles, is_negative

_REVERSED = {">": "<", ">=": "<="}


def split_quotient(
    expr: sp.Expr, roles: SymbolRoles, means_as_sums: bool
) -> tuple[bool, list[sp.Expr], list[sp.Expr]]:
    """Return whether `expr` is negative, its numerator factors, and its denominator factors."""
    factors = list(_flatten_factors(expr))
    if means_as_sums:
        factors = _replace_means_with_sums(factors)
    factors = [part for factor in factors for part in _extract_sign(factor, roles)]
    negative = False
    numerator: list[sp.Expr] = []
    denominator: list[sp.Expr] = []
    for factor in _merge_half_powers(factors):
        if factor.is_Number:
            negative ^= bool(factor.is_extended_negative)
            number_numerator, number_denominator = abs(factor).as_numer_denom()
            numerator.append(number_numerator)
            denominator.append(number_denominator)
        elif factor.is_Pow and _is_denominator_factor(factor):
            denominator.append(_make_power(factor.base, -factor.exp))
        else:
            numerator.append(factor)
    if (
        negative
        and (reversed_factor := next(filter(roles.is_reversed_difference, numerator), None))
        is not None
    ):
        negative, numerator[numerator.index(reversed_factor)] = False, -reversed_factor
    numerator, denominator = _merge_numeric_roots(
        *_move_root_to_denominator(numerator, denominator)
    )
    return negative, _merge_roots(numerator), _merge_roots(denominator)


def _flatten_factors(expr: sp.Expr) -> Iterator[sp.Expr]:
    for factor in sp.Mul.make_args(expr):
        yield from _flatten_factors(factor) if factor.is_Mul else (factor,)


def _make_power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    return base if exponent == 1 else sp.Pow(base, exponent, evaluate=False)


def _make_product(factors: list[sp.Expr]) -> sp.Expr:
    return sp.Mul(*factors, evaluate=False)


def _extract_sign(factor: sp.Expr, roles: SymbolRoles) -> list[sp.Expr]:
    """Rewrite (−α − 1) as −(α + 1), and sgn(μ − x) as −sgn(x − μ)."""
    if isinstance(factor, sp.sign) and roles.is_reversed_difference(factor.args[0]):
        return [sp.S.NegativeOne, sp.sign(-factor.args[0], evaluate=False)]
    base, exponent = factor.args if factor.is_Pow else (factor, sp.S.One)
    if not (base.is_Add and exponent.is_Integer and all(map(is_negative, base.args))):
        return [factor]
    return [sp.S.NegativeOne**exponent, _make_power(-base, exponent)]


def _is_denominator_factor(power: sp.Pow) -> bool:
    """Return whether `power` goes in the denominator: 1/θⁿ, 1/√θ, 1/x^(α+1), but (2πσ²)^(−n/2)."""
    coefficient, remainder = power.exp.as_coeff_Mul()
    if remainder.is_Add and coefficient == 1:
        return all(map(is_negative, remainder.args))
    return bool(
        coefficient < 0 and (remainder == 1 or (coefficient.is_Integer and remainder.is_Symbol))
    )


def _replace_means_with_sums(factors: list[sp.Expr]) -> list[sp.Expr]:
    """Rewrite the mean of a non-symbol as its sum over n, because only a variable takes a bar."""
    for index, factor in enumerate(factors):
        base, exponent = factor.as_base_exp()
        if isinstance(base, SampleMean) and not base.term.is_Symbol and exponent in (1, -1):
            remainder = sp.Mul(
                *factors[:index], *factors[index + 1 :], base.args[1].size ** -exponent
            )
            return [
                *_replace_means_with_sums(list(_flatten_factors(remainder))),
                SampleSum(*base.args) ** exponent,
            ]
    return factors


def _merge_half_powers(factors: list[sp.Expr]) -> list[sp.Expr]:
    """Rewrite 2^(−n/2) π^(−n/2) σ^(−n) as (2πσ²)^(−n/2)."""
    exponent = next((f.exp for f in factors if f.is_Pow and f.base.has(sp.pi)), sp.S.One)
    if exponent.is_number:
        return factors
    bases, remainder = [], []
    for factor in factors:
        ratio = factor.exp / exponent if factor.is_Pow and factor.base.is_positive else None
        if ratio == 1 or (ratio == 2 and exponent.as_coeff_Mul()[0].q == 2):
            bases.append(_make_power(factor.base, ratio))
        else:
            remainder.append(factor)
    return [*remainder, _make_power(_make_product(bases), exponent)] if len(bases) > 1 else factors


def _is_root(factor: sp.Expr) -> bool:
    return bool(factor.is_Pow and factor.exp == sp.S.Half)


def _move_root_to_denominator(
    numerator: list[sp.Expr], denominator: list[sp.Expr]
) -> tuple[list[sp.Expr], list[sp.Expr]]:
    """Restore 1/√(2π), which SymPy writes as √2/(2√π)."""
    root = next((f for f in numerator if _is_root(f) and f.base.is_Integer), None)
    integer_factor = next((f for f in denominator if f.is_Integer and f != 1), None)
    if root is None or integer_factor is None or integer_factor % root.base:
        return numerator, denominator
    numerator, denominator = list(numerator), list(denominator)
    numerator.remove(root)
    denominator.remove(integer_factor)
    return numerator, [*denominator, integer_factor // root.base, root]


def _merge_numeric_roots(
    numerator: list[sp.Expr], denominator: list[sp.Expr]
) -> tuple[list[sp.Expr], list[sp.Expr]]:
    """Rewrite √2/√π as √(2/π), and √X̄/√2 as √(X̄/2)."""
    numerator_roots, denominator_roots = (
        [f for f in side if _is_root(f)] for side in (numerator, denominator)
    )
    if not (
        numerator_roots
        and denominator_roots
        and all(root.is_number for root in denominator_roots)
        and all(root.is_number or isinstance(root.base, SampleMean) for root in numerator_roots)
    ):
        return numerator, denominator
    radicand = sp.Mul(*(root.base for root in numerator_roots)) / sp.Mul(
        *(root.base for root in denominator_roots)
    )
    remainder = [factor for factor in numerator if factor not in numerator_roots]
    return [*remainder, _make_power(radicand, sp.S.Half)], [
        f for f in denominator if f not in denominator_roots
    ]


def find_common_denominator(total: sp.Add) -> int:
    """Return the denominator that SymPy distributed over `total`: the 2 of (n + 1)/2."""
    parts = [term.as_coeff_Mul() for term in total.args]
    denominators = {c.q if c.is_Rational else 1 for c, _ in parts}
    simple = all(remainder.is_Atom or isinstance(remainder, Summary) for _, remainder in parts)
    all_negative = all(c.is_negative for c, _ in parts)
    return int(denominators.pop()) if simple and len(denominators) == 1 and not all_negative else 1


def eliminate_subs(subs: sp.Subs) -> sp.Expr | None:
    """Rewrite f′(g(s)) as a derivative of f(g(s)) in s, where the chain rule makes that simple."""
    if len(subs.variables) > 1 or not isinstance(subs.expr, sp.Derivative):
        return None
    (dummy,), (point,), order = subs.variables, subs.point, subs.expr.derivative_count
    if set(subs.expr.variables) != {dummy}:
        return None
    for symbol in sp.ordered(point.free_symbols - subs.expr.free_symbols):
        inner_derivative = point.diff(symbol)
        if inner_derivative != 0 and (order == 1 or not inner_derivative.has(symbol)):
            derivative = sp.Derivative(subs.expr.expr.xreplace({dummy: point}), (symbol, order))
            return derivative / inner_derivative**order
    return None


def _merge_roots(factors: list[sp.Expr]) -> list[sp.Expr]:
    """Rewrite √a √b as √(ab), if at most one of the radicands may be negative."""
    factors = [factor for factor in factors if factor != 1]
    roots = [factor for factor in factors if _is_root(factor)]
    if len(roots) < 2 or sum(not root.base.is_nonnegative for root in roots) > 1:
        return factors
    root = _make_power(_make_product([root.base for root in roots]), sp.S.Half)
    return [*(factor for factor in factors if not _is_root(factor)), root]


def chain_inequalities(conditions: Iterable[tree.Node]) -> list[tree.Node]:
    """Return `conditions`, with a < x and x < b joined as a < x < b."""
    parts = list(conditions)
    for i, j in permutations(range(len(parts)), 2):
        left, right = _orient_ascending(parts[i]), _orient_ascending(parts[j])
        if (
            left
            and right
            and left.links[-1][1] == right.first
            and any(isinstance(part, tree.Name) for part in right.first.walk())
        ):
            parts[min(i, j)] = tree.Relation(left.first, left.links + right.links)
            del parts[max(i, j)]
            return chain_inequalities(parts)
    return parts


def _orient_ascending(node: tree.Node) -> tree.Relation | None:
    match node:
        case tree.Relation(first, ((sign, second),)) if sign in _REVERSED:
            return tree.Relation(second, ((_REVERSED[sign], first),))
        case tree.Relation(_, links) if all(sign in _REVERSED.values() for sign, _ in links):
            return node
    return None

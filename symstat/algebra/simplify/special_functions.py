"""Identities of special functions that shorten the value of an integral or a sum."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import combinations

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import STANDARD_NORMAL, Phi, Quantile
from symstat.algebra.normal_form import (
    align_gammas,
    list_denominators,
    map_generators,
    rewrite_as_gammas,
)
from symstat.algebra.rational_functions import list_generators
from symstat.algebra.simplify.powers import merge_powers
from symstat.algebra.simplify.printed_width import compute_cost

_MAX_ORDER_SHIFT = 4
_MAX_TERMS = 12
_MAX_GAMMA_SHIFT = 8
_PYTHAGOREAN_IDENTITIES: dict[type, Callable[[sp.Expr], sp.Expr]] = {
    sp.cos: lambda z: 1 - sp.sin(z) ** 2,
    sp.sin: lambda z: 1 - sp.cos(z) ** 2,
    sp.cosh: lambda z: 1 + sp.sinh(z) ** 2,
}


def reduce_to_elementary(value: sp.Expr, _: Assumptions | None = None) -> sp.Expr:
    """Rewrite the special functions in `value` that are elementary at their arguments."""
    special = value.atoms(sp.betainc, sp.besseli, Phi)
    return value.xreplace({node: _reduce_node(node) for node in special}) if special else value


def _reduce_node(node: sp.Expr) -> sp.Expr:
    if isinstance(node, Phi):
        (z,) = node.args
        return z.args[1] if isinstance(z, Quantile) and z.args[0] == STANDARD_NORMAL else node
    if isinstance(node, sp.besseli):
        hyperbolic = {sp.S.Half: sp.sinh, -sp.S.Half: sp.cosh}.get(node.order)
        z = node.argument
        return (
            node
            if hyperbolic is None or not z.is_positive
            else sp.sqrt(2 / (sp.pi * z)) * hyperbolic(z)
        )
    p, q, low, high = node.args
    if not (p.is_Integer and q.is_Integer and p > 0 and 0 < q <= _MAX_TERMS):
        return node
    return sp.Add(
        *(
            (-1) ** k * sp.binomial(q - 1, k) * (high ** (p + k) - low ** (p + k)) / (p + k)
            for k in range(q)
        )
    )


def reflect_polygammas(value: sp.Expr, _: Assumptions) -> Iterator[sp.Expr]:
    """Yield `value` rewritten by ψ(1 − z) − ψ(z) = π cot πz and ψ′(1 − z) + ψ′(z) = π²/sin² πz."""
    present = [
        g for g in list_generators(value) if isinstance(g, sp.polygamma) and g.args[0] in (0, 1)
    ]
    reflected = {}
    for first, second in combinations(present, 2):
        (order, z), (other, w) = first.args, second.args
        if order == other and sp.expand(z + w) == 1:
            angle = sp.expand(sp.pi * z)
            reflected[second] = (
                (sp.pi / sp.sin(angle)) ** 2 - first if order else first + sp.pi / sp.tan(angle)
            )
    if reflected:
        yield value.xreplace(reflected).replace(sp.cot, lambda z: 1 / sp.tan(z))


def align_incomplete_gammas(value: sp.Expr, assumptions: Assumptions) -> Iterator[sp.Expr]:
    """Yield forms with orders that differ by integers lowered by Γ(a + 1, z) = aΓ(a, z) + zᵃe⁻ᶻ."""
    present = [g for g in list_generators(value) if isinstance(g, sp.uppergamma | sp.lowergamma)]
    lowered = {}
    for gen in present:
        order, z = gen.args
        differences = (sp.expand(order - g.args[0]) for g in present if g == gen.func(g.args[0], z))
        steps = max((difference for difference in differences if difference.is_Integer), default=0)
        if 0 < steps <= _MAX_ORDER_SHIFT:
            a, sign = sp.expand(order - steps), 1 if isinstance(gen, sp.uppergamma) else -1
            form = next(
                g for g in present if g == gen.func(g.args[0], z) and _are_equal(g.args[0], a)
            )
            for k in range(steps):
                form = (a + k) * form + sign * z ** (a + k) * sp.exp(-z)
            lowered[gen] = form
    if present and len(present) <= _MAX_ORDER_SHIFT:
        for form in dict.fromkeys((value, value.xreplace(lowered))):
            yield _expand_and_merge_powers(form, assumptions)


def _are_equal(first: sp.Expr, second: sp.Expr) -> bool:
    return bool(sp.expand(first - second) == 0)


def _expand_and_merge_powers(value: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Expand `value`, and merge the powers of each base within each term."""
    terms = sp.Add.make_args(value)
    while len(terms) <= _MAX_TERMS * _MAX_ORDER_SHIFT:
        expanded = sp.Add.make_args(sp.Add(*(sp.expand_mul(term, deep=False) for term in terms)))
        if expanded == terms:
            return sp.Add(*(merge_powers(term, assumptions) for term in terms))
        terms = expanded
    return value


def rewrite_erf_as_phi(value: sp.Expr, _: Assumptions) -> sp.Expr:
    """Rewrite erf and erfc in terms of Φ, and Φ(−z) as 1 − Φ(z) if both occur."""
    if not value.has(sp.erf, sp.erfc, Phi):
        return value
    value = value.replace(sp.erfc, lambda z: 2 * Phi(-sp.sqrt(2) * z))
    value = value.replace(sp.erf, lambda z: 2 * Phi(sp.sqrt(2) * z) - 1)
    points = {sp.expand(gen.args[0]): gen for gen in list_generators(value) if isinstance(gen, Phi)}
    mirrored = (z for z in points if -z in points and z.could_extract_minus_sign())
    return value.xreplace({points[z]: 1 - points[-z] for z in mirrored})


def shift_gammas_past_poles(value: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Rewrite `value` so that no gamma or polygamma function has a pole within `assumptions`."""
    if not value.has(sp.gamma, sp.polygamma, sp.beta):
        return value
    return map_generators(rewrite_as_gammas(value), lambda gen: _shift_past_poles(gen, assumptions))


def _shift_past_poles(gen: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Shift the argument of Γ or ψ up by an integer until it is provably positive."""
    if not isinstance(gen, sp.gamma | sp.polygamma) or assumptions.is_positive(z := gen.args[-1]):
        return gen
    steps = next((k for k in range(1, _MAX_GAMMA_SHIFT) if assumptions.is_positive(z + k)), 0)
    if not steps:
        return gen
    raised, marker = gen.func(*gen.args[:-1], z + steps), sp.Dummy()
    return align_gammas(gen + marker * raised, max).xreplace({marker: 0})


def align_bessel_orders(value: sp.Expr, _: Assumptions) -> sp.Expr:
    """Reduce Bessel functions whose orders differ by integers to two orders, by the recurrence.

    The first of the two is that of a normalizing constant, if one is in a denominator.
    """
    if not value.has(sp.besselk, sp.besseli):
        return value
    present = [g for g in list_generators(value) if isinstance(g, sp.besselk | sp.besseli)]
    arguments_by_square = {
        sp.expand(z**2): z
        for z in sorted((g.argument for g in present), key=compute_cost, reverse=True)
    }
    normalized = {
        g: g.func(g.order, arguments_by_square[sp.expand(g.argument**2)]) for g in present
    }
    value, present = value.xreplace(normalized), list(normalized.values())
    divisors = [
        g
        for denominator in list_denominators(value)
        for g in list_generators(denominator)
        if g in present
    ]

    def align_order(gen: sp.Expr) -> sp.Expr:
        if gen not in present:
            return gen
        related = [
            b for b in (*divisors, *present) if b.func == gen.func and b.argument == gen.argument
        ]
        related = [b for b in related if (gen.order - b.order).is_Integer]
        if len(set(related)) < 3:
            return gen
        return apply_recurrence(
            gen.func,
            sp.S.Zero if gen.order.is_Integer else related[0].order,
            gen.order,
            gen.argument,
        )

    def apply_recurrence(bessel_type: type, anchor: sp.Expr, order: sp.Expr, z: sp.Expr) -> sp.Expr:
        if order - anchor in (0, 1):
            return bessel_type(order, z)
        step = 1 if order - anchor < 0 else -1
        near, far = (apply_recurrence(bessel_type, anchor, order + k * step, z) for k in (1, 2))
        return far + (1 if bessel_type == sp.besseli else -1) * step * 2 * (order + step) / z * near

    return map_generators(value, align_order)


def list_identity_forms(value: sp.Expr, assumptions: Assumptions) -> Iterator[sp.Expr]:
    """Yield forms of `value` by reflection and Pythagorean identities, and with beta functions."""
    gammas = [gen for gen in list_generators(value) if isinstance(gen, sp.gamma)]
    reflected = {}
    for first, second in combinations(gammas, 2):
        (z,), (w,) = first.args, second.args
        argument_sum = sp.expand(z + w)
        if not (argument_sum.is_Integer and 0 < argument_sum < _MAX_GAMMA_SHIFT):
            continue
        shift_product = sp.Mul(*(k - z for k in range(1, argument_sum)))
        if assumptions.is_nonzero(shift_product):
            reflected[second] = shift_product * sp.pi / (sp.sin(sp.expand(sp.pi * z)) * first)
    if reflected:
        yield value.xreplace(reflected)
    for normal in (g for g in list_generators(value) if isinstance(g, Phi)):
        if all(term.could_extract_minus_sign() for term in sp.Add.make_args(normal.args[0])):
            yield value.xreplace({normal: 1 - Phi(-normal.args[0])})
    for square, identity in _PYTHAGOREAN_IDENTITIES.items():
        if squares := [
            p for p in sp.ordered(value.atoms(sp.Pow)) if p.base.func == square and p.exp == 2
        ]:
            yield value.xreplace({p: identity(p.base.args[0]) for p in squares})
    if len(gammas) >= 3 and (beta_form := _rewrite_gammas_as_betas(value)) != value:
        yield beta_form


def _rewrite_gammas_as_betas(value: sp.Expr) -> sp.Expr:
    if value.is_Add:
        return sp.Add(*map(_rewrite_gammas_as_betas, value.args))
    powers = {g: e for g, e in value.as_powers_dict().items() if isinstance(g, sp.gamma)}
    for first, second in combinations(sp.ordered(powers), 2):
        p, q, k = first.args[0], second.args[0], powers[first]
        gamma_of_sum = next((g for g in powers if sp.expand(g.args[0] - p - q) == 0), None)
        if powers[second] == k and gamma_of_sum is not None and powers[gamma_of_sum] == -k:
            beta_function = sp.beta(p, q, evaluate=False)
            return (
                _rewrite_gammas_as_betas(value * (gamma_of_sum / (first * second)) ** k)
                * beta_function**k
            )
    return value

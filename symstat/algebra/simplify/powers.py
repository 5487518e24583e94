"""Canonical exponents, and products with one power of each base."""

from __future__ import annotations

from functools import lru_cache

import sympy as sp

from symstat.algebra.assumptions import Assumptions


@lru_cache(maxsize=4096)
def canonicalize_exponent(constant: sp.Expr) -> sp.Expr:
    """Return a canonical form of a rational function, so that equal exponents compare equal."""
    if constant.is_Atom:
        return constant
    if any(p.base.is_Add and p.exp.is_negative for p in constant.atoms(sp.Pow)):
        constant = sp.cancel(constant)
    return sp.expand(constant, power_exp=False, power_base=False, log=False)


def merge_powers(constant: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Merge the powers of each base in a product: s^(a−1) (t/s)^a becomes t^a/s."""
    factors = sp.Mul.make_args(constant)
    if all(factor.as_base_exp()[1].is_Integer for factor in factors):
        return constant
    powers: dict[sp.Expr, sp.Expr] = {}
    pending = [factor.as_base_exp() for factor in factors]
    while pending:
        base, exponent = pending.pop()
        if base.is_Add and not exponent.is_Integer:
            base = sp.factor(base)
        parts = _list_positive_factors(base, assumptions)
        if parts:
            pending += [(b, e * exponent) for b, e in parts]
        else:
            powers[base] = powers.get(base, 0) + exponent
    return sp.Mul(
        *(base ** canonicalize_exponent(sp.S(exponent)) for base, exponent in powers.items())
    )


def _list_positive_factors(
    base: sp.Expr, assumptions: Assumptions
) -> list[tuple[sp.Expr, sp.Expr]]:
    """Return `base` as (positive base, exponent) pairs, or an empty list if that is not proved."""
    if base.is_Rational and base > 0 and base.q != 1:
        return [(sp.Integer(base.p), sp.S.One), (sp.Integer(base.q), sp.S.NegativeOne)]
    if not (base.is_Mul or base.is_Pow or isinstance(base, sp.exp)):
        return []
    parts, sign = [], 1
    for factor in sp.Mul.make_args(base):
        inner, exponent = (factor, sp.S.One) if factor.is_Number else factor.as_base_exp()
        if exponent.is_Integer and assumptions.is_negative(inner):
            inner, sign = -inner, sign * (-1) ** int(exponent % 2)
        elif exponent.is_Integer and not assumptions.is_positive(inner):
            return []
        parts += [(inner, exponent)] if inner != 1 else []
    return parts if sign == 1 and parts != [(base, 1)] else []

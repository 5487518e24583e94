"""Cancellation in products of gamma functions and of powers with symbolic exponents."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.normal_form import rewrite_as_gammas

# Gamma functions whose arguments differ by an integer up to this are merged.
MAX_INTEGER_SHIFT = 12


def compute_rising_factorial(start: sp.Expr, count: int) -> sp.Expr:
    """Return Γ(`start` + `count`)/Γ(`start`), for an integer `count` of either sign."""
    if count < 0:
        return 1 / compute_rising_factorial(start + count, -count)
    return sp.Mul(*(start + step for step in range(count)))


def simplify_gamma_product(expr: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Merge the powers of each base in `expr`, and cancel gamma functions at nearby arguments."""
    if expr.is_Add:
        return sp.Add(*(simplify_gamma_product(addend, assumptions) for addend in expr.args))
    powers: dict[sp.Expr, sp.Expr] = {}
    gammas: dict[sp.Expr, sp.Expr] = {}
    for factor in sp.Mul.make_args(rewrite_as_gammas(expr, deep=True)):
        base, exponent = factor.as_base_exp()
        if isinstance(base, sp.gamma):
            argument = sp.expand_mul(base.args[0])
            gammas[argument] = gammas.get(argument, 0) + exponent
            continue
        for part, multiplicity in _split_base(base, exponent, assumptions):
            powers[part] = powers.get(part, 0) + multiplicity * exponent
    product = sp.Mul(*(base ** _normalize_exponent(base, power) for base, power in powers.items()))
    return product * _cancel_gammas(gammas, assumptions)


def _normalize_exponent(base: sp.Expr, power: sp.Expr) -> sp.Expr:
    expanded = sp.expand_mul(power)
    return min(expanded, power, key=sp.count_ops) if base is sp.E else expanded


def _split_base(
    base: sp.Expr, exponent: sp.Expr, assumptions: Assumptions
) -> list[tuple[sp.Expr, sp.Expr]]:
    """Split `base` into powers over which `exponent` distributes: all positive except one."""
    if base.is_Atom:
        return [(base, sp.S.One)]
    powers, remainder = [], sp.S.One
    for factor in sp.Mul.make_args(_factor_base(base)):
        part, multiplicity = factor.as_base_exp()
        sign = (
            assumptions.find_sign(part)
            if multiplicity.is_integer or assumptions.is_positive(part)
            else None
        )
        if sign in (1, -1) and part != -1:
            powers.append((sign * part, multiplicity))
            remainder *= sign**multiplicity
        elif exponent.is_Integer and multiplicity.is_Integer:
            powers.append((part, multiplicity))
        else:
            remainder *= factor
    return powers if remainder == 1 else [*powers, (remainder, sp.S.One)]


def _factor_base(base: sp.Expr) -> sp.Expr:
    if base.is_Add and not any(sp.denom(a).free_symbols or a.has(sp.Add) for a in base.args):
        return base
    if any(
        power.exp.is_Integer and abs(power.exp) > MAX_INTEGER_SHIFT for power in base.atoms(sp.Pow)
    ):
        return base
    masks = {
        part: sp.Dummy()
        for part in sp.ordered(base.atoms(sp.Function, sp.Pow))
        if not (part.is_Pow and part.exp.is_Integer)
    }
    return sp.factor(base.xreplace(masks)).xreplace({v: k for k, v in masks.items()})


def _cancel_gammas(gammas: dict[sp.Expr, sp.Expr], assumptions: Assumptions) -> sp.Expr:
    """Apply Γ(a + j)/Γ(a) = a(a + 1)…(a + j − 1) to each such pair in `gammas`."""
    product = sp.S.One
    for upper in gammas:
        for lower in gammas:
            offset = upper - lower
            if not (offset.is_Integer and abs(offset) <= MAX_INTEGER_SHIFT):
                continue
            if gammas[upper].is_positive and gammas[lower].is_negative:
                multiplicity = sp.Min(gammas[upper], -gammas[lower])
                gammas[upper] -= multiplicity
                gammas[lower] += multiplicity
                product *= compute_rising_factorial(lower, int(offset)) ** multiplicity
    return product * sp.Mul(
        *(_make_gamma_or_factorial(a, assumptions) ** power for a, power in gammas.items() if power)
    )


def _make_gamma_or_factorial(argument: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    if argument.is_integer and argument.as_coeff_Add()[0] > 0:
        return sp.factorial(argument - 1)
    return sp.gamma(argument)

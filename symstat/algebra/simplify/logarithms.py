"""Passes that combine logarithms, or cancel them against exponentials."""

from __future__ import annotations

from collections import defaultdict

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.refine import expand_log, refine_branches


def combine_logarithms(total: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Rewrite c·log a ± c·log b as c·log(ab) or c·log(a/b)."""
    if sum(isinstance(f, sp.log) for t in sp.Add.make_args(total) for f in sp.Mul.make_args(t)) < 2:
        return total
    groups: dict[sp.Expr, list[sp.Expr]] = defaultdict(list)
    others = []
    for term in sp.Add.make_args(total):
        logs = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log)]
        if len(logs) != 1 or not assumptions.is_nonnegative(argument := logs[0].args[0]):
            others.append(term)
        elif -(weight := term / logs[0]) in groups:
            groups[-weight].append(1 / argument)
        else:
            groups[weight].append(argument)
    if all(len(arguments) == 1 for arguments in groups.values()):
        return total
    for weight, arguments in groups.items():
        side = -1 if len(arguments) > 1 and weight.could_extract_minus_sign() else 1
        inverted = sp.Mul(*arguments) ** side
        side = 1 if inverted.as_numer_denom()[0] == 1 else side
        others.append(side * weight * sp.log(sp.Mul(*arguments) ** side))
    return sp.Add(*others)


def _convert_exponential_to_powers(exponent: sp.Expr) -> sp.Expr:
    powers, other_terms = [], []
    for term in sp.Add.make_args(sp.expand_mul(exponent)):
        logs = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log)]
        if len(logs) == 1 and not (term / logs[0]).has(sp.log):
            powers.append(logs[0].args[0] ** (term / logs[0]))
        else:
            other_terms.append(term)
    return sp.Mul(*powers) * sp.exp(sp.Add(*other_terms)) if powers else sp.exp(exponent)


def cancel_logarithms(expr: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Expand the logarithms of `expr`, and rewrite exp(c·log a) as a^c."""
    return expand_log(refine_branches(expr, assumptions), assumptions).replace(
        sp.exp, _convert_exponential_to_powers
    )

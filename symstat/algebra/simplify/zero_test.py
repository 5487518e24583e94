"""Proof that an expression vanishes, by reduction to a canonical rational form."""

from __future__ import annotations

from functools import lru_cache

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.deadline import ComputationAbortedError
from symstat.algebra.normal_form import (
    align_gammas,
    map_generators,
    rewrite_as_gammas,
    split_powers,
    unwrap_atoms,
)
from symstat.algebra.rational_functions import (
    decompose_rational,
)
from symstat.algebra.refine import expand_log, refine_branches
from symstat.algebra.sums import split_sums


@lru_cache(maxsize=4096)
def is_zero(expr: sp.Expr, assumptions: Assumptions) -> bool:
    """Return whether `expr` is proved to be 0 under `assumptions`."""
    if expr == 0 or not expr.args:
        return bool(expr == 0)
    if expr.has(sp.oo, -sp.oo, sp.nan, sp.zoo):
        return False
    expr = split_sums(expand_log(refine_branches(expr, assumptions), assumptions))
    try:
        # A second pass expands the sums that the roots of the first pass produced.
        for _ in range(2):
            expr = _canonicalize_expression(expr, assumptions)
    except ComputationAbortedError:
        return False
    return bool(expr == 0)


def _canonicalize_expression(expr: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    def canonicalize_generator(gen: sp.Expr) -> sp.Expr:
        if isinstance(gen, sp.tan):
            return sp.sin(*gen.args) / sp.cos(*gen.args)
        if isinstance(gen, sp.sinh | sp.cosh | sp.tanh):
            return gen.rewrite(sp.exp, deep=False)
        if not isinstance(gen, sp.Function | sp.Pow) or isinstance(gen, sp.Piecewise):
            return gen
        return gen.func(
            *(
                _canonicalize_expression(a, assumptions) if isinstance(a, sp.Expr) else a
                for a in gen.args
            )
        )

    if not expr.args:
        return expr
    expr = align_gammas(map_generators(rewrite_as_gammas(expr), canonicalize_generator))
    expr = expr.replace(
        lambda e: e.is_Pow and isinstance(e.base, sp.sin) and e.exp.is_Integer and e.exp > 1,
        lambda e: (1 - sp.cos(*e.base.args) ** 2) ** (e.exp // 2) * e.base ** (e.exp % 2),
    )
    fraction, gens = decompose_rational(split_powers(expr, assumptions))
    reciprocals = (factor.as_expr(*gens) ** -k for factor, k in fraction.denominator.items())
    return unwrap_atoms(sp.Mul(fraction.numerator.as_expr(*gens), *reciprocals))

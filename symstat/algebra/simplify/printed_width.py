"""The measure that the simplifier minimizes."""

from __future__ import annotations

from functools import lru_cache

import sympy as sp

from symstat.algebra.sample import SampleMean, Summary


@lru_cache(maxsize=32768)
def compute_cost(expr: sp.Basic) -> float:
    """Return the estimated printed width of `expr`."""
    if expr.is_Rational:
        numerator = int(expr.p)
        return (1 if expr.q == 1 else 1.8) + 0.1 * (numerator < 0) + 0.02 * numerator.bit_length()
    if not expr.args:
        return 1
    if isinstance(expr, Summary):
        # A centered sum is long but familiar, so its cost is discounted.
        term_cost = compute_cost(expr.term) * (0.55 if expr.term.has(SampleMean) else 1)
        return term_cost + (1.3 if isinstance(expr, SampleMean) else 1.6)
    if expr.is_Pow and expr.exp.is_Rational:
        return _compute_operand_cost(expr.base) + (0.3 if expr.exp == -1 else 0.7)
    if expr.is_Pow:
        return _compute_operand_cost(expr.base) + compute_cost(expr.exp) + 0.5
    if expr.is_Mul:
        return sum(0.4 if arg == -1 else _compute_operand_cost(arg) for arg in expr.args)
    if expr.is_Add:
        # Penalize a common factor that is not extracted.
        bases = ({f.as_base_exp()[0] for f in sp.Mul.make_args(term)} for term in expr.args)
        has_common_factor = any(not base.is_number for base in set.intersection(*bases))
        return (
            sum(map(compute_cost, expr.args)) + 0.9 * (len(expr.args) - 1) + 1.5 * has_common_factor
        )
    return 1.5 + sum(map(compute_cost, expr.args))


def _compute_operand_cost(expr: sp.Basic) -> float:
    return compute_cost(expr) + (0.3 if expr.is_Add else 0)

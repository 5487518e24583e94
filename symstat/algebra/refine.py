"""Rewriting that is valid only under assumptions: resolving branches and expanding logarithms."""

from __future__ import annotations

from functools import lru_cache

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import Indicator
from symstat.algebra.sample import SampleProduct, SampleSum
from symstat.algebra.sums import sum_over

_BRANCHING_TYPES = (sp.Abs, sp.sign, sp.Max, sp.Min, sp.Piecewise, Indicator, sp.Pow)


@lru_cache(maxsize=8192)
def refine_branches(expr: sp.Basic, assumptions: Assumptions) -> sp.Basic:
    """Resolve each absolute value, extremum, case and nested power that `assumptions` decide."""
    if not expr.args or not expr.has(*_BRANCHING_TYPES):
        return expr
    if isinstance(expr, sp.Piecewise):
        return _refine_cases(expr, assumptions)
    args = tuple(refine_branches(arg, assumptions) for arg in expr.args)
    expr = expr if args == expr.args else expr.func(*args)
    match expr:
        case sp.Abs() if assumptions.is_nonnegative(expr.args[0]):
            return expr.args[0]
        case sp.Abs() if assumptions.is_nonpositive(expr.args[0]):
            return -expr.args[0]
        case sp.sign() if (argument_sign := assumptions.find_sign(expr.args[0])) is not None:
            return sp.Integer(argument_sign)
        case Indicator() if (truth_value := assumptions.decide(expr.condition)) is not None:
            return Indicator(truth_value)
        case sp.Max() | sp.Min():
            side, kept = 1 if isinstance(expr, sp.Max) else -1, list(expr.args)
            for arg in expr.args:
                if any(
                    other != arg and assumptions.is_nonnegative(side * (other - arg))
                    for other in kept
                ):
                    kept.remove(arg)
            return expr if len(kept) == len(expr.args) else expr.func(*kept)
        case sp.Pow() if expr.base.is_Pow and assumptions.is_nonnegative(expr.base.base):
            return expr.base.base ** (expr.base.exp * expr.exp)
    return expr


def _refine_cases(cases: sp.Piecewise, assumptions: Assumptions) -> sp.Expr:
    branches = []
    for value, condition in cases.args:
        truth_value = assumptions.decide(condition)
        if truth_value is not False:
            branch_assumptions = (
                assumptions if truth_value else assumptions.add_conditions(condition)
            )
            branches.append(
                (refine_branches(value, branch_assumptions), True if truth_value else condition)
            )
        if truth_value:
            break
        assumptions = assumptions.add_conditions(~condition)
    return sp.Piecewise(*branches) if branches else cases


@lru_cache(maxsize=4096)
def compute_log(expr: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Return the logarithm of a positive `expr`, as a sum where the signs of its factors allow."""
    if expr.is_Add:
        expr = _extract_common_factors(expr)
    parts, remainder = [], sp.S.One
    for factor in sp.Mul.make_args(expr):
        base, exponent = factor.as_base_exp()
        if base is sp.E:
            parts.append(expand_log(exponent, assumptions))
        elif isinstance(base, sp.Piecewise):
            cases = sp.Piecewise(
                *((compute_log(v, assumptions.add_conditions(c)), c) for v, c in base.args)
            )
            parts.append(exponent * cases)
        elif assumptions.is_nonnegative(base) or not (
            exponent.is_integer or assumptions.is_nonpositive(base)
        ):
            # A non-integer real power is defined only where its base is positive.
            parts.append(
                expand_log(exponent, assumptions) * _compute_log_of_base(base, assumptions)
            )
        elif assumptions.is_nonpositive(base) and exponent.is_Integer:
            remainder *= (-1) ** exponent
            parts.append(exponent * sp.log(-base))
        elif exponent.is_even:
            parts.append(exponent * sp.log(sp.Abs(base)))
        else:
            remainder *= factor
    return sp.Add(*parts, sp.log(remainder))


def _extract_common_factors(total: sp.Expr) -> sp.Expr:
    """Factor out only what every term of `total` has explicitly: log(1 + x/θ) is unchanged."""
    terms = [set(sp.Mul.make_args(term)) for term in total.args]
    common = sp.Mul(*(f for f in set.intersection(*terms) if not f.is_number))
    return common * sp.Add(*(term / common for term in total.args))


def _compute_log_of_base(base: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    if isinstance(base, SampleProduct) and assumptions.is_nonnegative(base.term):
        return sum_over(compute_log(base.term, assumptions), base.observations)
    if base.is_Rational and base.q != 1 and base > 0:
        return sp.log(base.p) - sp.log(base.q)
    if base.is_Mul or base.is_Pow or isinstance(base, sp.exp):
        return compute_log(base, assumptions)
    return sp.log(base)


def expand_log(expr: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Expand every logarithm of a product or power that the signs allow."""
    if not expr.has(sp.log):
        return expr
    expanded = expr.replace(sp.log, lambda argument: compute_log(argument, assumptions))
    return expanded.replace(SampleSum, sum_over) if expanded != expr else expr

"""Regrouping of cdfs and quantiles for printing: upper tails, point masses and −z for z₁₋α."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import takewhile

import sympy as sp

from symstat.algebra.functions import STANDARD_NORMAL, Cdf, Law, Quantile
from symstat.notation.annotation_nodes import DistributionEvent
from symstat.notation.layout.term_ordering import ARGUMENT, SymbolRoles

_INTEGER_FAMILIES = {"bernoulli", "binomial", "geometric", "negative_binomial", "poisson"}
_TABULATED_FAMILIES = {"student_t", "chi_squared", "f"}


def is_critical_value(expr: sp.Basic, roles: SymbolRoles) -> bool:
    """Return whether `expr` is a z, t, χ² or F quantile at a constant level."""
    if not isinstance(expr, Quantile) or not isinstance(distribution := expr.args[0], Law):
        return False
    level = expr.args[1]
    return (
        (distribution == STANDARD_NORMAL or distribution.family in _TABULATED_FAMILIES)
        and roles.compute_rank(level) < ARGUMENT
        and not level.has(*roles.parameters)
    )


def reflect_lower_quantile(term: sp.Expr, roles: SymbolRoles) -> sp.Expr:
    """Return `term` with a lower z or t quantile among its factors as minus the upper one."""
    factors = sp.Mul.make_args(term)
    for index, factor in enumerate(factors):
        if is_critical_value(factor, roles):
            distribution, level = factor.args
            is_symmetric = distribution == STANDARD_NORMAL or distribution.family == "student_t"
            constant = level if level.is_number else level.as_coeff_Add()[0]
            if is_symmetric and constant < sp.S.Half:
                others = (*factors[:index], *factors[index + 1 :])
                return -sp.Mul(*others, Quantile(distribution, 1 - level))
    return term


def move_quantiles_forward(factors: list[sp.Expr], roles: SymbolRoles) -> list[sp.Expr]:
    """Return the sorted `factors` with each quantile right after the leading constants: 2σz√n."""
    quantiles = [factor for factor in factors if isinstance(factor.as_base_exp()[0], Quantile)]
    others = [factor for factor in factors if factor not in quantiles]
    constants = list(takewhile(lambda f: f.is_Atom and roles.compute_rank(f) < ARGUMENT, others))
    return [*constants, *quantiles, *others[len(constants) :]]


def merge_cdf_terms(terms: Iterable[sp.Expr]) -> list[sp.Expr]:
    """Rewrite F(c) − F(c − 1) as P(D = c) if D is an integer, and 1 − F(t) as P(D > t)."""
    merged = list(terms)
    for term in [term for term in merged if isinstance(-term, Cdf)]:
        distribution, point = (-term).args
        if distribution == STANDARD_NORMAL or not isinstance(distribution, Law):
            continue
        is_integer = distribution.family in _INTEGER_FAMILIES
        if is_integer and _is_integer(point) and Cdf(distribution, point + 1) in merged:
            merged.remove(Cdf(distribution, point + 1))
            event = DistributionEvent(distribution, "=", point + 1)
        elif 1 in merged:
            merged.remove(sp.S.One)
            is_shifted = is_integer and point.is_Add and point.as_coeff_Add()[0] == -1
            event = (
                DistributionEvent(distribution, ">=", point + 1)
                if is_shifted and _is_integer(point)
                else DistributionEvent(distribution, ">", point)
            )
        else:
            continue
        merged[merged.index(term)] = event
    return merged


def _is_integer(point: sp.Expr) -> bool:
    integer_quantiles = {
        quantile: sp.Dummy(integer=True)
        for quantile in point.atoms(Quantile)
        if getattr(quantile.args[0], "family", None) in _INTEGER_FAMILIES
    }
    return bool(point.xreplace(integer_quantiles).is_integer)

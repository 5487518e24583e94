"""Simplifying sums over the units that contain the means of groups."""

from __future__ import annotations

from collections.abc import Callable

import sympy as sp

from symstat.algebra.groups import GroupMean
from symstat.algebra.sample import SampleMean, SampleSum, Summary
from symstat.algebra.simplify import simplify
from symstat.models.grouping import Grouping


def apply_masked(
    function: Callable[[sp.Expr], sp.Expr], expr: sp.Expr, heads: tuple[type, ...]
) -> sp.Expr:
    """Return `function(expr)`, with each outermost node of a class in `heads` as a symbol."""
    masks = {
        node: sp.Dummy(real=True, positive=node.is_positive or None)
        for node in sp.ordered(expr.atoms(*heads))
    }
    return function(expr.xreplace(masks)).xreplace({v: k for k, v in masks.items()})


def simplify_grouped(expr: sp.Expr, grouping: Grouping) -> sp.Expr:
    """Simplify `expr` without entering its sums and group means."""
    assumptions = grouping.model.assumptions
    return apply_masked(lambda e: simplify(e, assumptions), expr, (Summary, GroupMean))


def _expand(term: sp.Expr) -> sp.Expr:
    return apply_masked(
        lambda e: sp.expand(e, log=False, power_exp=False), term, (Summary, GroupMean)
    )


def _sum_monomials(term: sp.Expr, grouping: Grouping) -> sp.Expr:
    """Return Σ `term` in a canonical form: each summand is constant within a group."""
    total, observations = sp.S.Zero, grouping.observations
    for summand in sp.Add.make_args(_expand(grouping.average_in_group(_expand(term)))):
        varying, constant = sp.sift(sp.Mul.make_args(summand), observations.is_varying, binary=True)
        total += sp.Mul(*constant) * SampleSum(sp.Mul(*varying), observations)
    return total


def is_zero_sum(expr: sp.Expr, grouping: Grouping) -> bool:
    """Return whether `expr` is 0 by linearity, and because Σ h(g)·u = Σ h(g)·ū for a group's mean
    ū.
    """
    canonical = expr.replace(
        lambda e: isinstance(e, SampleSum | SampleMean),
        lambda e: (
            _sum_monomials(e.term, grouping) / (1 if e.func is SampleSum else e.observations.size)
        ),
    )
    return bool(apply_masked(sp.cancel, canonical, (Summary, GroupMean)) == 0)


def sum_over_units(term: sp.Expr, grouping: Grouping) -> sp.Expr:
    """Return Σ `term`, with a variance within the groups written as a sum of squared deviations."""

    def center(mean: GroupMean) -> sp.Expr:
        factors = [
            b for b, k in mean.term.as_powers_dict().items() if k in (1, 2) for _ in range(k)
        ]
        if len(factors) != 2 or sp.Mul(*factors) != mean.term:
            return mean
        means = [GroupMean(factor, *mean.levels) for factor in factors]
        deviations = sp.Mul(*(u - m for u, m in zip(factors, means, strict=True)))
        return GroupMean(deviations, *mean.levels) + sp.Mul(*means)

    centered = term.xreplace({mean: center(mean) for mean in term.atoms(GroupMean)})
    forms = [simplify_grouped(form, grouping) for form in (term, centered)]
    shortest = min(
        forms,
        key=lambda e: int(apply_masked(lambda m: sp.Integer(sp.count_ops(m)), e, (GroupMean,))),
    )
    is_varying = grouping.observations.is_varying
    varying, constant = sp.sift(
        sp.Mul.make_args(sp.factor_terms(shortest)), is_varying, binary=True
    )
    summands = (summand.as_coeff_Mul() for summand in sp.Add.make_args(sp.Mul(*varying)))
    inner = sp.Add(*(c * (u.term if isinstance(u, GroupMean) else u) for c, u in summands))
    return sp.Mul(*constant) * SampleSum(inner, grouping.observations)

"""The mean of a polynomial in sample sums and single observations, from those of one observation.

A moment is a sum over partitions of products of cumulants, and a joint cumulant of sums adds over
independent observations.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from math import factorial
from typing import TypeAlias

import sympy as sp
from sympy.utilities.iterables import multiset_partitions

from symstat.algebra.sample import Observation, SampleSum, Summary
from symstat.algebra.sums import split_sums, sum_over
from symstat.engine.solver import DeclinedError, NotApplicableError
from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel
from symstat.theory.sampling_distributions.statistics import (
    list_random_summaries,
    match_single_observation,
    split_constant,
)

# The first factor of an index set, and one position in it or None for the sum over all of them.
Unit: TypeAlias = tuple[Factor, sp.Expr | None]
ProductFactor: TypeAlias = tuple[Unit, sp.Expr]
MomentFunction: TypeAlias = Callable[[Factor, sp.Expr], sp.Expr]

_MAX_DEGREE = 6


def list_monomials(
    statistic: sp.Expr, model: StatisticalModel
) -> list[tuple[sp.Expr, list[ProductFactor]]]:
    """Return (coefficient, factors) pairs; a factor is a sample sum or a term at one
    observation.
    """
    expr = split_sums(statistic)
    sums = {s: sp.Dummy() for s in list_random_summaries(expr, model) if isinstance(s, SampleSum)}
    if any(list_random_summaries(total.term, model) for total in sums):
        raise NotApplicableError
    masked = expr.xreplace(sums)
    if not masked.is_polynomial(*sums.values()) and sums:
        raise NotApplicableError
    original_sums = {dummy: total for total, dummy in sums.items()}
    expanded = sp.expand(masked, power_base=False, power_exp=False, log=False)
    split_terms = (
        split_constant(term.xreplace(original_sums), model) for term in sp.Add.make_args(expanded)
    )
    return [
        (coefficient, _list_product_factors(product, model)) for coefficient, product in split_terms
    ]


def _get_leading_factor(summary: Summary, model: StatisticalModel) -> Factor:
    factor = next(f for f in model.factors if f.observations == summary.observations)
    if factor.index_set.lags:
        raise DeclinedError("the units of a chain are not independent")
    return factor


def _match_single_unit(expr: sp.Expr, model: StatisticalModel) -> ProductFactor | None:
    """Return the unit and `expr` in its variables, if `expr` involves a single unit."""
    if model.is_univariate:
        return match_single_observation(expr, model)
    summaries = list_random_summaries(expr, model)
    if not all(isinstance(summary, Observation) for summary in summaries):
        return None
    units = {(_get_leading_factor(summary, model), summary.args[2]) for summary in summaries}
    terms = {summary: summary.term for summary in summaries}
    return (units.pop(), expr.xreplace(terms)) if len(units) == 1 else None


def _list_product_factors(product: sp.Expr, model: StatisticalModel) -> list[ProductFactor]:
    totals: list[ProductFactor] = []
    singles: dict[Unit, sp.Expr] = {}
    for factor in sp.Mul.make_args(product) if product != 1 else ():
        base, power = factor.as_base_exp()
        if isinstance(base, SampleSum):
            totals += [((_get_leading_factor(base, model), None), base.term)] * int(power)
        elif single := _match_single_unit(factor, model):
            singles[single[0]] = singles.get(single[0], 1) * single[1]
        else:
            raise NotApplicableError
    if len(totals) + len(singles) > _MAX_DEGREE:
        raise DeclinedError("the degree of the statistic is too high to multiply out")
    return [*totals, *singles.items()]


def compute_product_mean(factors: Sequence[ProductFactor], moment: MomentFunction) -> sp.Expr:
    """Return the mean of the product of `factors`. `moment` gives means for one observation."""

    @cache
    def compute_cumulant(block: tuple[ProductFactor, ...]) -> sp.Expr:
        samples = {sample for (sample, _), _ in block}
        indices = [index for (_, index), _ in block if index is not None]
        if len(samples) > 1 or len(indices) > 1:
            return sp.S.Zero
        sample = samples.pop()
        unit_cumulant = sp.Add(
            *(
                (-1) ** (len(parts) - 1)
                * factorial(len(parts) - 1)
                * sp.Mul(*(moment(sample, sp.Mul(*(g for _, g in part))) for part in parts))
                for parts in _list_partitions(block)
            )
        )
        if not indices:
            return sum_over(sp.expand_mul(unit_cumulant), sample.observations)
        return unit_cumulant.subs(
            {c: Observation(c, sample.observations, *indices) for c in sample.covariates}
        )

    return sp.Add(*(sp.Mul(*map(compute_cumulant, parts)) for parts in _list_partitions(factors)))


def _list_partitions(factors: Sequence[ProductFactor]) -> list[list[tuple[ProductFactor, ...]]]:
    index_partitions = multiset_partitions(len(factors)) if factors else [[]]
    return [[tuple(factors[k] for k in block) for block in parts] for parts in index_partitions]

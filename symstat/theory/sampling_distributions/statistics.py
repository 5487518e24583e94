"""The structure of a statistic: which observations it uses, and how."""

from __future__ import annotations

from typing import TypeAlias

import sympy as sp

from symstat.algebra.sample import Observation, SampleSum, Summary
from symstat.algebra.sums import rewrite_as_sums, split_sums
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample

# A sample, and one position in it or `None` for all of them.
ObservationUnit: TypeAlias = tuple[UnivariateSample, sp.Expr | None]


def get_summary_sample(summary: Summary, model: StatisticalModel) -> UnivariateSample:
    return next(s for s in model.samples if s.observations == summary.observations)


def is_random(expr: sp.Basic, model: StatisticalModel) -> bool:
    """Return whether `expr` depends on the responses, and not only on covariates and parameters."""
    responses = {factor.variable for factor in model.factors}.union(model.lag_symbols)
    term_symbols = (summary.term.free_symbols for summary in expr.atoms(Summary))
    return any(not responses.isdisjoint(symbols) for symbols in (expr.free_symbols, *term_symbols))


def list_random_summaries(expr: sp.Basic, model: StatisticalModel) -> list[Summary]:
    """Return the outermost random summaries in `expr`, in order of appearance."""
    if isinstance(expr, Summary):
        return [expr] if is_random(expr, model) else []
    return list(
        dict.fromkeys(summary for arg in expr.args for summary in list_random_summaries(arg, model))
    )


def split_constant(
    expr: sp.Expr, model: StatisticalModel, kind: type = sp.Mul
) -> tuple[sp.Expr, sp.Expr]:
    """Split the product or sum `expr` into its non-random part and its random part."""
    args = kind.make_args(expr)  # type: ignore[attr-defined]
    random = [arg for arg in args if is_random(arg, model)]
    return kind(*(arg for arg in args if arg not in random)), kind(*random)


def match_single_observation(
    expr: sp.Expr, model: StatisticalModel
) -> tuple[ObservationUnit, sp.Expr] | None:
    """Return the unit and `expr` in the sample's variable, if it involves a single observation."""
    random_summaries = list_random_summaries(expr, model)
    free = [sample for sample in model.samples if sample.variable in expr.free_symbols]
    if not random_summaries and len(free) == 1:
        return (free[0], sp.S.One), expr
    if free or not all(isinstance(summary, Observation) for summary in random_summaries):
        return None
    units = {(get_summary_sample(summary, model), summary.args[2]) for summary in random_summaries}
    if len(units) != 1:
        return None
    return units.pop(), expr.xreplace({summary: summary.term for summary in random_summaries})


def split_independent_terms(
    statistic: sp.Expr, model: StatisticalModel
) -> tuple[sp.Expr, dict[ObservationUnit, sp.Expr]] | None:
    """Return a constant and a term for each unit, if `statistic` is a sum of terms on disjoint
    observations.
    """
    expr = rewrite_as_sums(statistic)
    if any(
        list_random_summaries(summary.term, model) for summary in list_random_summaries(expr, model)
    ):
        expr = split_sums(expr)
    constant, terms = sp.S.Zero, dict[ObservationUnit, sp.Expr]()
    pending = list(sp.Add.make_args(expr))
    while pending:
        weight, random_part = split_constant(pending.pop(0), model)
        unit: ObservationUnit
        if random_part == 1:
            constant += weight
            continue
        if random_part.is_Add:
            pending += [weight * summand for summand in random_part.args]
            continue
        if isinstance(random_part, SampleSum) and not list_random_summaries(
            random_part.term, model
        ):
            unit, term = (get_summary_sample(random_part, model), None), random_part.term
        elif single := match_single_observation(random_part, model):
            unit, term = single
        else:
            return None
        terms[unit] = terms.get(unit, 0) + weight * term
    overlapping = any((sample, None) in terms for sample, k in terms if k is not None)
    return None if overlapping or not terms else (constant, terms)


def list_observation_units(statistic: sp.Expr, model: StatisticalModel) -> list[ObservationUnit]:
    random_summaries = (s for s in sp.ordered(statistic.atoms(Summary)) if is_random(s, model))
    return [
        (get_summary_sample(s, model), s.args[2] if isinstance(s, Observation) else None)
        for s in random_summaries
    ]


def are_disjoint_statistics(first: sp.Expr, second: sp.Expr, model: StatisticalModel) -> bool:
    return not any(
        a == b and (j is None or k is None or not (j - k).is_nonzero)
        for a, j in list_observation_units(first, model)
        for b, k in list_observation_units(second, model)
    )

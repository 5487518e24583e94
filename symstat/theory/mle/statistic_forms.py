"""Simplifying estimates, and conditions on the data, to their textbook forms."""

from __future__ import annotations

from dataclasses import field
from itertools import permutations

import sympy as sp

from symstat.algebra.sample import SampleMean, SampleSum, Summary
from symstat.algebra.simplify import compute_cost, simplify
from symstat.algebra.sums import rewrite_as_means, rewrite_as_sums, split_sums
from symstat.calculus.maximization.context import MaximizationContext
from symstat.records import record
from symstat.theory.mle.problem import MleProblem

_MAX_SIMPLIFIED_COST = 30


@record
class _LikelihoodContext(MaximizationContext):
    problem: MleProblem = field(kw_only=True)

    def simplify(self, expr: sp.Expr) -> sp.Expr:
        return simplify_statistic(expr, self.problem)

    def make_positivity_condition(self, expr: sp.Expr, strict: bool = True) -> sp.Basic:
        return build_positivity_condition(expr, self.problem, strict)


def create_context(problem: MleProblem) -> MaximizationContext:
    """Return the context for maximizing the objective of `problem` in one parameter."""
    return _LikelihoodContext(problem.assumptions, problem.closure_assumptions, problem=problem)


def simplify_statistic(value: sp.Expr, problem: MleProblem) -> sp.Expr:
    """Return the statistic `value` in its textbook form."""
    if compute_cost(value) > _MAX_SIMPLIFIED_COST and any(
        s.term.has(Summary) for s in value.atoms(Summary)
    ):
        return value
    for counts in problem.counts:
        if rewrite_as_sums(value).atoms(SampleSum) >= set(counts):
            remainder = counts[0].observations.size - sp.Add(*counts[:-1])
            forms = [value, rewrite_as_sums(value).xreplace({counts[-1]: remainder})]
            value = min(
                (simplify(form, problem.closure_assumptions) for form in forms), key=compute_cost
            )
    forms = [value]
    if any(s.term.has(sp.Add) and s.term.has(SampleMean) for s in value.atoms(SampleSum)):
        forms.append(rewrite_as_means(split_sums(value)))
    value = min(
        (simplify(form, problem.closure_assumptions) for form in forms), key=_compute_statistic_cost
    )
    return (
        value.replace(lambda e: e.is_Add and e.has(SampleMean), _combine_mean_logarithms)
        if value.has(sp.log)
        else value
    )


def _compute_statistic_cost(value: sp.Expr) -> float:
    """Return the cost of `value`, with a penalty for each sum of quotients with a nested
    summary.
    """
    quotients = (
        s for s in value.atoms(Summary) if s.term.has(Summary) and s.term.as_numer_denom()[1] != 1
    )
    return compute_cost(value) + 3 * sum(1 for _ in quotients)


def _combine_mean_logarithms(total: sp.Expr) -> sp.Expr:
    """Rewrite mean(log x) − log c as mean(log(x/c)), which shows its sign and avoids
    cancellation.
    """
    for sign in (1, -1):
        for mean, other in (
            permutations(sp.Add.make_args(sign * total), 2) if len(total.args) == 2 else ()
        ):
            if (
                isinstance(mean, SampleMean)
                and isinstance(mean.term, sp.log)
                and isinstance(-other, sp.log)
                and not mean.observations.is_varying(other)
            ):
                return sign * mean.replace_term(sp.log(mean.term.args[0] / (-other).args[0]))
    return total


def build_positivity_condition(
    difference: sp.Expr, problem: MleProblem, strict: bool = True
) -> sp.Basic:
    """Return the condition that the statistic `difference` is positive, in its textbook form."""
    difference = simplify_statistic(difference, problem)
    if compute_cost(difference) > _MAX_SIMPLIFIED_COST:
        return (sp.Gt if strict else sp.Ge)(difference, 0, evaluate=False)
    forms = (
        (sp.Gt if strict else sp.Ge)(g, 0, evaluate=False)
        for g in (difference, rewrite_as_means(difference))
    )
    return min(
        (sp.And(*problem.closure_assumptions.remove_implied_conditions([form])) for form in forms),
        key=compute_cost,
    )

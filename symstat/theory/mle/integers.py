"""Integer parameters, by the ratio of the likelihoods at consecutive values."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions, Bounds
from symstat.algebra.display_nodes import Hat, make_label
from symstat.algebra.normal_form import rewrite_as_gammas
from symstat.algebra.refine import expand_log
from symstat.algebra.sample import SampleSum
from symstat.algebra.simplify import compute_cost
from symstat.algebra.sums import sum_over
from symstat.calculus.maximization.maximize import (
    find_unimodal_maximum,
)
from symstat.engine.step import make_equation, make_relation, make_sentence
from symstat.theory.mle.comparison import select_best_candidate
from symstat.theory.mle.estimate import CoordinateMaximum
from symstat.theory.mle.parameter_sums import factor_out_parameter, has_parameter_in_summary
from symstat.theory.mle.problem import MleProblem, list_interval_conditions
from symstat.theory.mle.statistic_forms import create_context, simplify_statistic

_MAX_DIFFERENCE_COST = 90
GAMMA_FUNCTIONS = (sp.gamma, sp.factorial, sp.binomial, sp.beta)


def convert_to_real_problem(
    problem: MleProblem, k: sp.Symbol, interval: Bounds
) -> tuple[MleProblem, sp.Symbol]:
    """Return `problem` with a real symbol in place of `k`, within `interval`, and that symbol."""
    real = sp.Symbol(k.name, real=True)
    conditions = [c.xreplace({k: real}) for c in problem.region.conditions]
    conditions += list_interval_conditions(Bounds(interval.low, interval.high), real)
    return replace(problem, region=Assumptions().add_conditions(*conditions)), real


def compute_backward_difference(problem: MleProblem, k: sp.Symbol) -> sp.Expr:
    """Return ℓ(k) − ℓ(k − 1), using Γ(z + 1) = zΓ(z) to cancel the gamma functions."""
    recurrences: dict[sp.Expr, sp.Expr] = {}

    def expand_log_gammas(argument: sp.Expr) -> sp.Expr:
        parts = []
        for base, power in (f.as_base_exp() for f in sp.Mul.make_args(rewrite_as_gammas(argument))):
            parts.append(
                power
                * (
                    sp.loggamma(*base.args, evaluate=False)
                    if isinstance(base, sp.gamma)
                    else sp.log(base)
                )
            )
        return sp.Add(*parts)

    objective = problem.objective.replace(
        lambda e: isinstance(e, sp.log) and e.has(*GAMMA_FUNCTIONS) and k in e.free_symbols,
        lambda e: expand_log_gammas(e.args[0]),
    )
    for node in objective.atoms(sp.loggamma):
        z, step = node.args[0], node.args[0].diff(k)
        if step.is_Integer:
            between = [z - j for j in range(1, step + 1)] or [z + j for j in range(-step)]
            recurrences[node] = node - sp.sign(step) * sp.Add(*map(sp.log, between))
    previous = objective.xreplace(recurrences | {k: k - 1})
    difference = objective.replace(SampleSum, sum_over) - previous.replace(SampleSum, sum_over)
    return sp.expand_mul(factor_out_parameter(difference, k), deep=False)


def make_difference_label(problem: MleProblem, k: sp.Symbol) -> sp.Expr:
    return problem.name - problem.name.xreplace({k: k - 1})


def maximize_by_likelihood_ratio(
    problem: MleProblem, k: sp.Symbol, interval: Bounds
) -> CoordinateMaximum | None:
    """Return the maximum at ⌊r⌋, if L(k) ≥ L(k − 1) exactly when k ≤ r."""
    interval = replace(interval, low=sp.ceiling(interval.low), high=sp.floor(interval.high))
    continuous, real = convert_to_real_problem(problem, k, interval)
    difference = compute_backward_difference(problem, k).xreplace({k: real})
    if (
        not has_parameter_in_summary(difference, real)
        and compute_cost(difference) < _MAX_DIFFERENCE_COST
    ):
        name, deciding = make_difference_label(problem, k), difference
        ratio = simplify_statistic(sp.exp(sp.expand_mul(difference)), continuous)
        if difference.has(sp.log) and ratio.is_rational_function(real):
            arguments = [p if p in problem.unknowns else Hat(p) for p in problem.parameters]
            current = make_label("likelihood", *arguments)
            name, deciding = current / current.xreplace({k: k - 1}) - 1, ratio - 1
        if maximum := find_unimodal_maximum(deciding, real, interval, create_context(continuous)):
            lines = (
                make_sentence("As {} is an integer, compare neighboring values:", k),
                make_equation(name, simplify_statistic(deciding, continuous)),
                make_sentence(
                    "This {}. Hence the likelihood increases for {} and decreases for larger {}, "
                    "so the maximum is at {}{}. If {} is an integer, the integer below it has the "
                    "same likelihood, where both are in the parameter space.",
                    maximum.reason,
                    make_relation(k, "<=", maximum.root),
                    k,
                    sp.floor(maximum.root, evaluate=False),
                    ""
                    if maximum.location == maximum.root
                    else ", or at the nearer endpoint if that is outside the parameter space",
                    maximum.root,
                ),
            )
            return CoordinateMaximum(
                _apply_floor(maximum.location), lines, conditions=maximum.conditions
            )
    count = interval.high - interval.low
    if not count.is_Integer or count > 3:
        return None
    points = [interval.low + j for j in range(count + 1)]
    objective_values = {
        p: expand_log(problem.objective.subs(k, p), problem.assumptions) for p in points
    }
    return select_best_candidate(
        problem,
        k,
        objective_values,
        (make_sentence("The parameter {} takes finitely many values.", k),),
    )


def _apply_floor(value: sp.Expr) -> sp.Expr:
    if isinstance(value, sp.Max | sp.Min):
        return value.func(*map(_apply_floor, value.args))
    return sp.floor(value)

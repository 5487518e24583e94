"""The limiting variance of the MLE of a function of the parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Factors, Hat, Prime, Transposed, make_label
from symstat.algebra.functions import Law
from symstat.algebra.simplify import simplify
from symstat.engine.result import Nonexistent
from symstat.engine.solver import Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import (
    Chain,
    Check,
    Line,
    Step,
    make_equation,
    make_sentence,
)
from symstat.models.model import StatisticalModel, Target
from symstat.probability.derived_means import MeanValue
from symstat.records import record
from symstat.theory.asymptotics.limit_distribution import (
    MleLimitDistribution,
    count_observations,
    make_covariance_symbol,
    make_scaled_error,
)
from symstat.theory.cramer_rao import CramerRaoBound
from symstat.theory.estimators.large_samples import LimitingErrorDistribution
from symstat.theory.inverse import compute_inverse_quadratic_form
from symstat.theory.mle.goal import MaximumLikelihood
from symstat.theory.regularity import (
    RegularityConditions,
    iter_smoothness_conditions,
    simplify_on_smooth_region,
)
from symstat.verification.asymptotics import check_asymptotic_variance
from symstat.verification.numeric_equality import check_combination


@record
class AsymptoticVariance(Goal[MeanValue]):
    """The variance of the normal limit of √n(τ̂ − τ)."""

    model: StatisticalModel
    target: Target

    def list_rules(self) -> Sequence[Rule[Any, MeanValue]]:
        if self.model.lag_symbols:
            return (derive_variance_by_delta_method,)
        return (
            derive_variance_by_delta_method,
            refute_normality_by_irregularity,
            derive_variance_from_bound,
        )

    def check(self, step: Step[MeanValue]) -> Sequence[Check]:
        if isinstance(step.value, Nonexistent):
            return step.uses[0].checks
        if step.rule != derive_variance_by_delta_method.name:
            (bound,) = step.uses
            definition = count_observations(self.model) * bound.value
            return check_combination(step, definition, self.model, bound.checks)
        parameters, target = step.uses[0].value.parameters, self.target.value
        return (
            check_asymptotic_variance(self.model, parameters, target, step.value, step.conditions),
        )


def get_closed_form_mle(fit: Step[Any], target: sp.Expr) -> sp.Expr | None:
    """Return the MLE of `target`, if it is unique and has a closed form."""
    if isinstance(fit.value, Nonexistent) or not fit.value.is_closed_form or fit.value.spans:
        return None
    return target.xreplace(dict(fit.value.values))


@rule("Delta method")
def derive_variance_by_delta_method(goal: AsymptoticVariance, solver: Solver) -> Step[MeanValue]:
    """If √n(θ̂ − θ) → N(0, Σ) and τ is differentiable, √n(τ(θ̂) − τ(θ)) → N(0, ∇τᵀ Σ ∇τ)."""
    model, tau = goal.model, goal.target.value
    step = solver(MleLimitDistribution(model))
    normal_limit = step.value
    if isinstance(normal_limit, Nonexistent) or tau.free_symbols.isdisjoint(
        normal_limit.parameters
    ):
        raise NotApplicableError
    if tau in normal_limit.parameters:
        k = normal_limit.parameters.index(tau)
        return Step(
            normal_limit.covariance[k, k], conditions=model.space.build_interior_conditions()
        )
    smoothness_conditions = model.assumptions.remove_implied_conditions(
        (
            *model.space.build_interior_conditions(),
            *iter_smoothness_conditions(tau, normal_limit.parameters),
        )
    )
    assumptions = model.assumptions.add_conditions(*step.conditions, *smoothness_conditions)
    gradient = [
        simplify(simplify_on_smooth_region(tau.diff(t), assumptions), assumptions)
        for t in normal_limit.parameters
    ]
    variance = simplify_on_smooth_region(
        compute_inverse_quadratic_form(gradient, normal_limit.unit, assumptions), assumptions
    )
    is_scalar = len(gradient) == 1
    name = make_label("g" if "tau" in model.symbols else "tau")
    distribution = Law("normal", sp.S.Zero, variance)
    if is_scalar:
        derivative = Prime(make_label(str(name.args[0]), *normal_limit.parameters), 1)
        derivative_text = make_sentence("derivative {}", make_equation(derivative, gradient[0]))
        information = make_label("unit_information", *normal_limit.parameters)
        general = derivative**2 / information
    else:
        vector = model.create_unique_symbol("d", "b")
        derivative_text = make_sentence("gradient {}", make_equation(vector, sp.Tuple(*gradient)))
        general = Factors(Transposed(vector), make_covariance_symbol(model), vector)
    lines = (
        make_sentence(
            "The function {} has the {}. By the delta method and {}, its MLE satisfies",
            make_equation(name, tau),
            derivative_text,
            step,
        ),
        Chain(
            make_scaled_error(Hat(name), name, model),
            (("->d", Law("normal", sp.S.Zero, general)), ("=", distribution)),
            key=True,
        ),
    )
    return Step(variance, lines, smoothness_conditions)


@rule("No normal limit without regularity")
def refute_normality_by_irregularity(goal: AsymptoticVariance, solver: Solver) -> Step[MeanValue]:
    """The observations nearest to a break in the density locate it faster than at the rate √n."""
    model, tau = goal.model, goal.target.value
    regularity = solver(RegularityConditions(model)).value
    obstacles = [regularity.find_violation(theta) for theta in model.parameters if tau.has(theta)]
    if not obstacles or None in obstacles or solver.try_solve(MleLimitDistribution(model)) is None:
        raise NotApplicableError
    reason = make_sentence("the normal limit needs a regular parameter, but {}", obstacles[0])
    lines: list[Line] = [make_sentence("The usual normal limit does not apply to {}.", tau)]
    fit = solver.try_solve(MaximumLikelihood(model))
    if fit is not None and (estimate := get_closed_form_mle(fit, tau)) is not None:
        error_limit = solver.try_solve(LimitingErrorDistribution(model, estimate, goal.target))
        if error_limit is not None and not isinstance(error_limit.value, Nonexistent):
            solver.use_step(fit)
            solver.use_step(error_limit)
            lines = [make_sentence("This replaces the usual normal limit for the MLE of {}.", tau)]
    return Step(Nonexistent(reason), tuple(lines))


@rule("Limiting variance where the information is singular")
def derive_variance_from_bound(goal: AsymptoticVariance, solver: Solver) -> Step[MeanValue]:
    """A target that the likelihood determines is estimated efficiently in the limit."""
    model, tau = goal.model, goal.target.value
    regular = solver.try_solve(RegularityConditions(model))
    if regular is None or regular.value.violations:
        raise NotApplicableError
    bound = solver(CramerRaoBound(model, goal.target))
    if isinstance(bound.value, Nonexistent):
        return Step(bound.value, (make_sentence("So the MLE of {} has no normal limit.", tau),))
    variance = simplify(count_observations(model) * bound.value, model.assumptions)
    lines = (
        make_sentence(
            "In the limit the MLE of {} attains the bound {}, so its asymptotic variance is",
            tau,
            bound,
        ),
        make_equation(make_label("v"), variance, key=True),
    )
    return Step(variance, lines, model.space.build_interior_conditions())

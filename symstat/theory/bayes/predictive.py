"""The distribution of a new observation, given the data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symstat.algebra.functions import Indicator
from symstat.algebra.refine import compute_log
from symstat.distributions.recognition.catalog_matching import identify_distribution
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import Chain, Check, Line, Step, make_equation, make_sentence
from symstat.models.atoms import list_atoms
from symstat.models.family import Family
from symstat.models.univariate_sample import UnivariateSample
from symstat.probability.support_display import format_support
from symstat.records import record
from symstat.theory.bayes.joint_distribution import (
    ParameterDistribution,
    compute_mean_under,
)
from symstat.theory.bayes.kernel import convert_log_to_product
from symstat.theory.bayes.labels import (
    make_predictive_label,
    make_sampling_label,
)
from symstat.theory.bayes.normalization import integrate_named_kernels
from symstat.theory.bayes.posterior import BayesUpdate
from symstat.theory.bayes.summaries import PosteriorGoal
from symstat.verification.bayes import check_predictive


@record
class PredictiveDensity(PosteriorGoal[sp.Expr]):
    """The density, at `point`, of one more observation of a sample, given the data."""

    sample: UnivariateSample
    point: sp.Symbol

    def list_specific_rules(self) -> Sequence[Rule[Any, Any]]:
        return (
            derive_predictive_pointwise,
            derive_predictive_from_kernel,
            derive_predictive_by_mixing,
        )

    def verify_value(self, update: BayesUpdate, value: sp.Expr, conditions: Any) -> Sequence[Check]:
        family = self.sample.family
        return (check_predictive(update.experiment, family, self.point, value, conditions),)


@rule("Predictive probabilities")
def derive_predictive_pointwise(
    goal: PredictiveDensity, solver: Solver
) -> Step[sp.Expr | Nonexistent]:
    """The predictive probability of each of a few values is the posterior mean of its mass."""
    step = goal.solve_posterior(solver)
    posterior, t = step.value.distribution, goal.point
    atoms = list_atoms(goal.sample.family, max_count=4)
    if atoms is None or any(posterior.model.has_parameter(point) for point, _ in atoms):
        raise NotApplicableError
    lines: list[Line] = [
        make_sentence(
            "The predictive probability {} that a new observation equals {} is the mean of {} "
            "under {}:",
            make_predictive_label(posterior.model, goal.sample.variable, t),
            t,
            make_sampling_label(posterior.model, goal.sample.variable, t),
            step,
        )
    ]
    masses, conditions = [], list[sp.Basic]()
    for point, mass in atoms:
        mean = compute_mean_under(posterior, mass, solver)
        if isinstance(mean.value, Nonexistent):
            raise NotApplicableError
        masses.append(posterior.expand_and_simplify(mean.value))
        conditions += mean.conditions
        name = make_predictive_label(posterior.model, goal.sample.variable, point)
        lines.append(
            make_equation(name, posterior.make_mean_label(mass), mean.value, masses[-1], key=True)
        )
    cases = [(mass, sp.Eq(t, point)) for mass, (point, _) in zip(masses, atoms, strict=True)]
    return Step(
        sp.Piecewise(*cases[:-1], (masses[-1], True)),
        tuple(lines),
        posterior.expand_conditions(conditions),
    )


@rule("Predictive density from a known kernel")
def derive_predictive_from_kernel(
    goal: PredictiveDensity, solver: Solver
) -> Step[sp.Expr | Nonexistent]:
    """If posterior times density is a multiple of a named density, that is its integral."""
    step = goal.solve_posterior(solver)
    posterior, t = step.value.distribution, goal.point
    new_family = goal.sample.family.subs({goal.sample.variable: t})
    are_named = all(factor.named_distribution is not None for factor in posterior.factors)
    if not are_named or posterior.model.has_parameter(sp.Tuple(new_family.low, new_family.high)):
        raise NotApplicableError
    assumptions = posterior.assumptions.add_conditions(*new_family.support)
    logarithm = compute_log(
        posterior.density * new_family.density,
        posterior.assume_later_supports(-1).add_conditions(*new_family.support),
    )
    normalized = integrate_named_kernels(logarithm, posterior.factors, assumptions)
    if normalized is None:
        raise NotApplicableError
    value = convert_log_to_product(normalized.logarithm, assumptions)
    density = make_sampling_label(posterior.model, goal.sample.variable, t)
    unchanged = [factor.named_distribution for factor in posterior.factors]
    updated = [f for f in normalized.factors if f.named_distribution not in unchanged]
    kernel_phrases = [
        make_sentence("of {} in {}", factor.named_distribution, factor.variable)
        for factor in updated or normalized.factors
    ]
    intro = make_sentence(
        "Let {} be the value of a new observation. The product of {} and the posterior {} is "
        "proportional to the density {}, so its integral is a ratio of normalizing constants:",
        t,
        density,
        step,
        kernel_phrases,
    )
    name = make_predictive_label(posterior.model, goal.sample.variable, t)
    chain = make_equation(
        name, posterior.make_mean_label(density), value, key=True, where=format_support(new_family)
    )
    expanded = (
        posterior.expand_and_simplify(value)
        if len(posterior.factors) == 1
        else posterior.expand_abbreviations(value)
    )
    return Step(expanded, (intro, chain, *_describe_named_predictive(value, new_family, posterior)))


def _describe_named_predictive(
    density: sp.Expr, new_family: Family, posterior: ParameterDistribution
) -> list[Line]:
    if len(new_family.pieces) > 1 or posterior.model.has_parameter(
        sp.Tuple(new_family.low, new_family.high)
    ):
        return []
    distribution = identify_distribution(
        Family.create_smooth(
            new_family.variable, density, new_family.low, new_family.high, new_family.discrete
        ),
        posterior.assumptions,
    )
    return (
        []
        if distribution is None
        else [make_sentence("So the predictive distribution is {}.", distribution)]
    )


@rule("Predictive density")
def derive_predictive_by_mixing(
    goal: PredictiveDensity, solver: Solver
) -> Step[sp.Expr | Nonexistent]:
    """The predictive density is the posterior mean of the density of a new observation."""
    step = goal.solve_posterior(solver)
    posterior, t = step.value.distribution, goal.point
    model = posterior.model
    new_family = goal.sample.family.subs({goal.sample.variable: t})
    parameter_conditions = [c for c in new_family.support if model.has_parameter(c)]
    fixed_conditions = [c for c in new_family.support if c not in parameter_conditions]
    mean = compute_mean_under(
        posterior,
        new_family.density * sp.Mul(*map(Indicator, parameter_conditions)),
        solver,
        fixed_conditions,
    )
    if isinstance(mean.value, Nonexistent):
        raise DeclinedError("the posterior mean of the density was not found to be finite")
    value = posterior.expand_abbreviations(mean.value)
    name = make_predictive_label(posterior.model, goal.sample.variable, t)
    density = make_sampling_label(posterior.model, goal.sample.variable, t)
    *derivation_lines, last = mean.build_concluding_lines(name, mean.value)
    assert isinstance(last, Chain)
    sides = (posterior.make_mean_label(density), *(side for _, side in last.links))
    lines: list[Line] = [
        make_sentence(
            "Let {} be the value of a new observation, and average {} over {}.", t, density, step
        ),
        *derivation_lines,
        make_equation(name, *sides, key=True, where=tuple(fixed_conditions)),
    ]
    lines += _describe_named_predictive(mean.value, new_family, posterior)
    conditions = posterior.expand_conditions(
        posterior.assumptions.add_conditions(*fixed_conditions).remove_implied_conditions(
            mean.conditions
        )
    )
    return Step(value, tuple(lines), conditions)

"""The prior: as given, flat, Jeffreys', or conjugate, and whether it is proper."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Factors, Terms, make_label
from symstat.algebra.functions import Indicator
from symstat.algebra.refine import compute_log
from symstat.algebra.sample import SampleMax, SampleMin
from symstat.algebra.simplify import simplify
from symstat.builder.priors import PriorFamilies
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import (
    Check,
    Line,
    Sentence,
    Step,
    make_equation,
    make_relation,
    make_sentence,
)
from symstat.models.model import StatisticalModel
from symstat.numeric.posterior import VariableRange
from symstat.probability.exponential_form import compute_joint_form
from symstat.probability.support_display import format_support
from symstat.records import record
from symstat.theory.bayes.joint_distribution import ParameterDistribution, ParameterFactor
from symstat.theory.bayes.kernel import create_abbreviation, split_kernel
from symstat.theory.bayes.normalization import DivergentKernel, normalize_kernel
from symstat.theory.information import FisherInformation
from symstat.verification.bayes import BayesExperiment, check_prior_mean
from symstat.verification.numeric_equality import check_equal
from symstat.verification.priors import check_conjugate_prior, check_jeffreys_prior


@record
class BayesProblem:
    """A model and its prior. Each of `distributions` may depend on the parameters of later ones.

    The Bayes estimators are numbered in the order of `targets`, if there are several.
    """

    model: StatisticalModel
    kind: Literal["given", "conjugate", "jeffreys", "flat"]
    distributions: PriorFamilies = ()
    targets: tuple[sp.Expr, ...] = ()


@record
class Prior:
    """The prior density, and the model with its hyperparameters and range.

    A proper prior has a `distribution`. `is_improper` means that it was proved to have none.
    """

    model: StatisticalModel
    density: sp.Expr
    distribution: ParameterDistribution | None = None
    is_improper: bool = False

    @property
    def discrete_parameters(self) -> list[sp.Symbol]:
        """The parameters that range over integers."""
        factors = self.distribution.factors if self.distribution else ()
        discrete_variables = [factor.variable for factor in factors if factor.family.discrete]
        return [
            theta
            for theta in self.model.parameters
            if theta.is_integer or theta in discrete_variables
        ]


@record
class PriorDistribution(Goal[Prior | Nonexistent]):
    problem: BayesProblem

    def list_rules(self) -> Sequence[Rule[Any, Any]]:
        rules_by_kind: dict[str, Rule[Any, Any]] = {
            "given": derive_prior_from_input,
            "flat": derive_flat_prior,
            "jeffreys": derive_jeffreys_prior,
            "conjugate": derive_conjugate_prior,
        }
        return (rules_by_kind[self.problem.kind],)

    def check(self, step: Step[Prior | Nonexistent]) -> Sequence[Check]:
        prior, checks = step.value, list[Check]()
        if isinstance(prior, Nonexistent):
            return checks
        if self.problem.kind == "flat" and prior.distribution is None:
            gradient = [prior.density.diff(theta) for theta in prior.model.parameters]
            claim = make_sentence("that the density is constant")
            checks.append(check_equal(gradient, [0] * len(gradient), prior.model, claim=claim))
        if self.problem.kind == "jeffreys":
            checks.append(check_jeffreys_prior(prior.model, prior.density))
        if self.problem.kind == "conjugate":
            checks.append(
                check_conjugate_prior(prior.model, prior.density, self.problem.model.known)
            )
        if prior.distribution is not None:
            experiment = BayesExperiment(prior.model, prior.density, prior.distribution.spans)
            claim = make_sentence("that the prior integrates to one")
            checks.append(check_prior_mean(experiment, sp.S.One, sp.S.One, (), claim))
        return checks


def make_prior_label(model: StatisticalModel) -> sp.Expr:
    return make_label("pi", *model.parameters)


def restrict_density(
    density: sp.Expr, spans: Sequence[VariableRange], assumptions: Assumptions
) -> sp.Expr:
    """Multiply `density` by an indicator for each endpoint that `assumptions` do not imply."""
    limits = (
        side(span.variable, endpoint, evaluate=False)
        for span in spans
        for side, endpoint in ((sp.Ge, span.low), (sp.Le, span.high))
        if not endpoint.is_infinite
    )
    return sp.Mul(density, *(Indicator(limit) for limit in limits if not assumptions.decide(limit)))


def assume_prior_support(
    model: StatisticalModel, factors: Sequence[ParameterFactor]
) -> StatisticalModel:
    support = (c for factor in factors for c in factor.family.support)
    return replace(
        model,
        assumptions=model.assumptions.add_conditions(
            *(c for c in support if not model.assumptions.decide(c))
        ),
    )


@rule("Prior")
def derive_prior_from_input(goal: PriorDistribution, solver: Solver) -> Step[Prior]:
    """The joint prior is the product of each parameter's density given the later ones."""
    model, distributions = goal.problem.model, goal.problem.distributions
    factors = tuple(ParameterFactor(family, distribution) for family, distribution in distributions)
    others = (c for c in model.assumptions.conditions if not model.has_parameter(c))
    joint_prior = ParameterDistribution(
        assume_prior_support(model, factors),
        factors,
        replace(model.assumptions, conditions=tuple(others)),
    )
    densities = [factor.family.density for factor in factors]
    displayed = Factors(*densities) if len(densities) > 1 else densities[0]
    support = tuple(c for factor in factors for c in format_support(factor.family))
    distribution_relations = [
        make_relation(family.variable, "~", distribution)
        for family, distribution in distributions
        if distribution is not None
    ]
    intro = (
        make_sentence("With {}, the prior density is", distribution_relations)
        if distribution_relations
        else make_sentence("The prior density is")
    )
    lines = (
        intro,
        make_equation(make_prior_label(model), displayed, key=True, where=support),
    )
    return Step(Prior(joint_prior.model, joint_prior.density, joint_prior), lines)


@rule("Flat prior")
def derive_flat_prior(goal: PriorDistribution, solver: Solver) -> Step[Prior]:
    """A flat prior has a constant density on the range of the parameters."""
    model = goal.problem.model
    intro = (
        make_sentence("The flat prior is"),
        make_relation(make_prior_label(model), "propto", 1, key=True),
    )
    return _normalize_prior(model, sp.S.One, intro, solver)


@rule("Jeffreys' prior")
def derive_jeffreys_prior(goal: PriorDistribution, solver: Solver) -> Step[Prior | Nonexistent]:
    """Jeffreys' prior is proportional to the square root of the determinant of the information."""
    model = goal.problem.model
    assumptions = model.assumptions.make_strict()
    information = solver(FisherInformation(model))
    for entry in (entry for row in information.value for entry in row):
        if isinstance(entry, Nonexistent):
            return _build_undefined_prior_step(
                make_sentence("there is no Fisher information, since {}", entry.reason)
            )
    determinant = simplify(sp.Matrix(information.value).det(method="berkowitz"), assumptions)
    if determinant == 0:
        return _build_undefined_prior_step(make_sentence("the information is singular"))
    kernel = split_kernel(compute_log(determinant, assumptions) / 2, model.parameters, assumptions)[
        1
    ]
    size = make_label("information", *model.parameters)
    size = size if len(model.parameters) == 1 else make_label("det", size)
    chain = make_relation(make_prior_label(model), "propto", sp.sqrt(size), key=True)
    chain = replace(chain, links=(*chain.links, ("propto", kernel)))
    return _normalize_prior(
        model, kernel, (make_sentence("By {}, Jeffreys' prior is", information), chain), solver
    )


def _build_undefined_prior_step(cause: Sentence) -> Step[Nonexistent]:
    reason = make_sentence("Jeffreys' prior is not defined: {}", cause)
    return Step(Nonexistent(reason), (make_sentence("{}.", reason),))


@rule("Conjugate prior")
def derive_conjugate_prior(goal: PriorDistribution, solver: Solver) -> Step[Prior]:
    """The likelihood of a hypothetical earlier sample is a prior that a real one only updates."""
    model = goal.problem.model
    form = compute_joint_form(model)
    if form.has_mixed_terms or any(sample.covariates for sample in model.samples):
        raise DeclinedError(
            "the likelihood was not brought to a form with a fixed number of statistics"
        )
    has_multiple = len(form.totals) > 1
    names = (f"t_{j + 1}" if has_multiple else "t_0" for j in range(len(form.totals)))
    totals = [
        create_abbreviation(
            model.create_unique_symbol(name).name, total, model.domain, allow_integer=False
        )
        for name, total in zip(names, form.totals, strict=True)
    ]
    sizes = [
        model.create_unique_symbol(
            f"m_{s.variable.name}" if len(model.samples) > 1 else "n_0", positive=True
        )
        for s in model.samples
    ]
    terms = [eta * t for eta, t in zip(form.natural, totals, strict=True)]
    terms += [-m * part.log_partition for m, part in zip(sizes, form.parts, strict=True)]
    extremes, limits = _create_extreme_hyperparameters(model)
    extended_model = replace(
        model,
        known=(*model.known, *totals, *sizes, *extremes),
        assumptions=model.assumptions.add_conditions(*limits),
    )
    interior_assumptions = extended_model.assumptions.make_strict()
    kernel = split_kernel(
        compute_log(sp.exp(sp.Add(*terms)), interior_assumptions),
        model.parameters,
        interior_assumptions,
    )[1]
    observed_values = [*form.totals, *(sample.size for sample in model.samples)]
    chain = make_relation(make_prior_label(model), "propto", sp.exp(Terms(*terms)), key=True)
    chain = replace(chain, links=(*chain.links, ("=", kernel)), where=tuple(limits))
    intro = make_sentence(
        "A conjugate prior has the form of the likelihood, with {} in place of {}:",
        [*totals, *sizes, *extremes],
        [*observed_values, *extremes.values()],
    )
    step = _normalize_prior(extended_model, kernel, (intro, chain), solver)
    restricted_model = replace(
        step.value.model, assumptions=step.value.model.assumptions.add_conditions(*step.conditions)
    )
    joint_prior = step.value.distribution and replace(
        step.value.distribution, model=restricted_model
    )
    return replace(
        step, value=replace(step.value, model=restricted_model, distribution=joint_prior)
    )


def _create_extreme_hyperparameters(
    model: StatisticalModel,
) -> tuple[dict[sp.Symbol, sp.Expr], list[sp.Basic]]:
    """Return a hyperparameter for each parameter-dependent support endpoint, with the sample
    extreme that it replaces, and the constraints.
    """
    symbols, limits = {}, []
    for sample in model.samples:
        family = sample.family
        for endpoint, name, side in ((family.low, "l", sp.Lt), (family.high, "u", sp.Gt)):
            if model.has_parameter(endpoint):
                suffix = sample.variable.name if len(model.samples) > 1 else "0"
                name = model.create_unique_symbol(f"{name}_{suffix}").name
                symbol = create_abbreviation(name, sample.variable, model.domain)
                extreme = SampleMin if side is sp.Lt else SampleMax
                symbols[symbol] = extreme(sample.variable, sample.observations)
                limits.append(side(endpoint, symbol))
    return symbols, limits


def _normalize_prior(
    model: StatisticalModel, kernel: sp.Expr, intro: Sequence[Line], solver: Solver
) -> Step[Prior]:
    """Return the prior with `kernel`, normalized if its integral is finite."""
    discrete_parameters = [theta for theta in model.parameters if theta.is_integer]
    logarithm = compute_log(kernel, model.assumptions.make_strict())
    try:
        normalized = normalize_kernel(
            logarithm, model.parameters, discrete_parameters, model.assumptions, solver
        )
    except DeclinedError:
        return Step(Prior(model, kernel), tuple(intro))
    if isinstance(normalized, DivergentKernel):
        theta, reason = normalized.kernel.variable, normalized.proof.value.reason
        if not normalized.kernel.density.has(theta):
            reason = make_sentence("it is constant in {}, whose range is unbounded", theta)
        conclusion = make_sentence("It is improper, since {}.", reason)
        return Step(
            Prior(model, kernel, is_improper=True),
            (*intro, conclusion),
            checks=normalized.proof.checks,
        )
    if normalized.unevaluated_count:
        return Step(Prior(model, kernel), tuple(intro))
    joint_prior = ParameterDistribution(model, normalized.factors, normalized.assumptions)
    distribution_relations = [
        make_relation(f.variable, "~", f.named_distribution)
        for f in normalized.factors
        if f.named_distribution is not None
    ]
    lines: list[Line] = [
        make_sentence("It is proper, with {}:", distribution_relations)
        if distribution_relations
        else make_sentence("It is proper, with density"),
        make_equation(make_prior_label(model), joint_prior.density, key=True),
    ]
    return Step(
        Prior(model, joint_prior.density, joint_prior), (*intro, *lines), normalized.conditions
    )

"""The posterior of one parameter given the others, from which a Gibbs sampler draws."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field, replace
from operator import attrgetter
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Given, make_label
from symstat.algebra.functions import Law
from symstat.algebra.refine import compute_log, expand_log
from symstat.algebra.sample import SampleMax, SampleMin, Summary
from symstat.algebra.simplify import simplify
from symstat.builder.named_families import build_named_density
from symstat.engine.result import Nonexistent, Question, Topic
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import Check, Step, make_sentence
from symstat.models.family import Family
from symstat.numeric.posterior import VariableRange
from symstat.records import record
from symstat.results import kinds
from symstat.theory.bayes.conditional import normalize_conditional, state_conditional
from symstat.theory.bayes.joint_distribution import ParameterFactor
from symstat.theory.bayes.kernel import create_abbreviation, separate_parameters
from symstat.theory.bayes.labels import list_data_symbols
from symstat.theory.bayes.prior import BayesProblem, Prior, PriorDistribution, restrict_density
from symstat.theory.likelihood import Likelihood, build_loglikelihood, list_support_conditions
from symstat.verification.full_conditionals import check_full_conditional


@record
class ConditionalPosterior:
    """`answer` is the named distribution, or else `density`, which is 0 off the range of `span`."""

    answer: Law | sp.Expr
    density: sp.Expr
    span: Family = field(compare=False)
    prior: Prior = field(compare=False)


@record
class FullConditional(Goal[ConditionalPosterior]):
    problem: BayesProblem
    parameter: sp.Symbol

    def list_rules(self) -> Sequence[Rule[Any, ConditionalPosterior]]:
        return (derive_full_conditional,)

    def check(self, step: Step[ConditionalPosterior]) -> Sequence[Check]:
        value = step.value
        forms = dict.fromkeys((value.density, value.answer))
        densities = [
            build_named_density(form, value.span.variable) if isinstance(form, Law) else form
            for form in forms
        ]
        prior = value.prior
        return (
            check_full_conditional(
                prior.model, prior.density, value.span, densities, step.conditions
            ),
        )


def _make_conditional_name(problem: BayesProblem, theta: sp.Symbol) -> sp.Expr:
    others = (other for other in problem.model.parameters if other != theta)
    return Given(theta, *others, *list_data_symbols(problem.model))


@rule("Full conditional")
def derive_full_conditional(goal: FullConditional, solver: Solver) -> Step[ConditionalPosterior]:
    """It is proportional to the factors of prior times likelihood that contain the parameter."""
    theta, prior = goal.parameter, solver(PriorDistribution(goal.problem)).value
    if isinstance(prior, Nonexistent):
        raise DeclinedError("there is no prior")
    solver(Likelihood(goal.problem.model))
    model = prior.model
    loglikelihood = separate_parameters(
        build_loglikelihood(model), replace(model, parameters=(theta,))
    )
    joint = expand_log(loglikelihood, model.domain.make_strict()) + compute_log(
        prior.density, model.assumptions.make_strict()
    )
    limits = sp.Tuple(*list_support_conditions(model))
    summaries = list(sp.ordered(sp.Tuple(joint, limits).atoms(Summary)))
    if mixed := [summary for summary in summaries if summary.has(theta)]:
        raise DeclinedError("{} does not separate from the data in {}", theta, mixed[0])
    masks = {s: create_abbreviation(f"S_{k}_", s, model.domain) for k, s in enumerate(summaries)}
    ordered_extremes = (
        sp.Le(masks[least], masks[SampleMax(*least.args)])
        for least in summaries
        if isinstance(least, SampleMin) and SampleMax(*least.args) in masks
    )
    support = Assumptions().add_conditions(*limits.xreplace(masks))
    # A continuous parameter is almost surely not at an observation.
    support = support if prior.discrete_parameters else support.make_strict()
    assumptions = model.assumptions.add_conditions(*support.conditions, *ordered_extremes)
    is_discrete = theta in prior.discrete_parameters
    kernel, factor, conditions = normalize_conditional(
        joint.xreplace(masks), theta, is_discrete, assumptions, solver
    )
    restored = {mask: summary for summary, mask in masks.items()}
    if not factor.has_closed_form:
        raise DeclinedError("no closed form normalizes its kernel {}", kernel.xreplace(restored))
    family, law = factor.family.subs(restored), factor.named_distribution
    if law is not None:
        arguments = (simplify(a, assumptions).xreplace(restored) for a in law.arguments)
        law = Law(law.family, *arguments)
    span = VariableRange(theta, family.low, family.high, family.discrete)
    density = restrict_density(family.density, [span], model.assumptions)
    name = _make_conditional_name(goal.problem, theta)
    lines = (
        make_sentence("Keep the factors of prior times likelihood that contain {}:", theta),
        *state_conditional(
            name, make_label("pi", name), kernel.xreplace(restored), ParameterFactor(family, law)
        ),
    )
    conditions = model.domain.remove_implied_conditions(c.xreplace(restored) for c in conditions)
    return Step(ConditionalPosterior(law or density, density, family, prior), lines, conditions)


def build_gibbs_topic(problem: BayesProblem) -> Topic:
    questions = []
    for theta in problem.model.parameters:
        goal, caption = FullConditional(problem, theta), "Full conditional of {}"
        questions += [
            Question(
                kinds.FULL_CONDITIONAL,
                make_sentence(caption, theta),
                goal,
                attrgetter("answer"),
                arguments=(theta,),
            ),
            Question(
                kinds.FULL_CONDITIONAL_DENSITY,
                None,
                goal,
                attrgetter("density"),
                arguments=(theta,),
            ),
        ]
    return Topic(
        "full-conditionals",
        make_sentence("Full conditionals"),
        tuple(questions),
        exercise=make_sentence("Find the full conditionals for a Gibbs sampler."),
        hint=make_sentence("In prior times likelihood, treat the other parameters as constants."),
    )

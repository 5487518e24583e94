"""Posterior summaries: the mean, the variance, and the marginal density of the data."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import sympy as sp

from symstat.algebra.display_nodes import Factors, Terms, Variance, make_label
from symstat.algebra.functions import Indicator, Law
from symstat.algebra.simplify import simplify
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import BriefForm, Check, Line, Step, make_equation, make_sentence
from symstat.records import record
from symstat.theory.bayes.joint_distribution import (
    ParameterDistribution,
    compute_mean_under,
    make_conditional,
)
from symstat.theory.bayes.kernel import convert_log_to_product, has_unevaluated_integral
from symstat.theory.bayes.labels import (
    make_marginal_label,
    make_posterior_label,
)
from symstat.theory.bayes.posterior import BayesUpdate, Posterior
from symstat.theory.bayes.prior import BayesProblem, make_prior_label
from symstat.theory.bayes.propriety import find_endpoint_conditions
from symstat.theory.bayes.weighted_average import explain_weighted_average
from symstat.theory.mle.goal import MaximumLikelihood
from symstat.verification.bayes import (
    check_marginal,
    check_posterior_mean,
    check_posterior_variance,
)

V = TypeVar("V")


@record
class PosteriorGoal(Goal[V | Nonexistent], Generic[V]):
    """A goal that has no value if the posterior is improper, and otherwise is checked against
    it.
    """

    problem: BayesProblem

    def list_rules(self) -> Sequence[Rule[Any, V | Nonexistent]]:
        return (refute_by_improper_posterior, *self.list_specific_rules())

    @abstractmethod
    def list_specific_rules(self) -> Sequence[Rule[Any, Any]]:
        """Return the rules for a proper posterior. Each must use the posterior step first."""

    @abstractmethod
    def verify_value(
        self, update: BayesUpdate, value: V, conditions: tuple[sp.Basic, ...]
    ) -> Sequence[Check]:
        """Check `value` against prior times likelihood."""

    def check(self, step: Step[V | Nonexistent]) -> Sequence[Check]:
        if isinstance(step.value, Nonexistent):
            return ()
        update = step.uses[0].value
        return self.verify_value(
            update,
            step.value,
            update.distribution.model.domain.remove_implied_conditions(step.conditions),
        )

    def solve_posterior(self, solver: Solver) -> Step[BayesUpdate]:
        step: Step[Any] = solver(Posterior(self.problem))
        return step


@rule("No posterior")
def refute_by_improper_posterior(goal: PosteriorGoal[Any], solver: Solver) -> Step[Any]:
    """An improper posterior has no summaries."""
    step = solver(Posterior(goal.problem))
    if not isinstance(step.value, Nonexistent):
        raise NotApplicableError
    return Step(Nonexistent(make_sentence("there is no proper posterior")), routine=True)


@record
class MarginalDensity(PosteriorGoal[sp.Expr]):
    """The density of the whole ordered sample, with the parameters integrated out."""

    def list_specific_rules(self) -> Sequence[Rule[Any, Any]]:
        return (derive_marginal_from_evidence,)

    def verify_value(self, update: BayesUpdate, value: sp.Expr, conditions: Any) -> Sequence[Check]:
        return (check_marginal(update.experiment, value, conditions),)


@record
class PosteriorMean(PosteriorGoal[sp.Expr]):
    target: sp.Expr

    def list_specific_rules(self) -> Sequence[Rule[Any, Any]]:
        return (derive_posterior_mean,)

    def verify_value(self, update: BayesUpdate, value: sp.Expr, conditions: Any) -> Sequence[Check]:
        claim = make_sentence("the posterior mean")
        return (check_posterior_mean(update.experiment, self.target, value, conditions, claim),)


@record
class PosteriorVariance(PosteriorGoal[sp.Expr]):
    target: sp.Expr

    def list_specific_rules(self) -> Sequence[Rule[Any, Any]]:
        return (derive_posterior_variance,)

    def verify_value(self, update: BayesUpdate, value: sp.Expr, conditions: Any) -> Sequence[Check]:
        return (check_posterior_variance(update.experiment, self.target, value, conditions),)


@rule("Marginal density")
def derive_marginal_from_evidence(
    goal: MarginalDensity, solver: Solver
) -> Step[sp.Expr | Nonexistent]:
    """The marginal density of the data is the constant by which Bayes' theorem divides."""
    step = goal.solve_posterior(solver)
    prior, posterior = step.value.prior, step.value.distribution
    if prior.is_improper:
        reason = make_sentence("the prior is improper, so the data have no marginal distribution")
        return Step(Nonexistent(reason), routine=True)
    if prior.distribution is None:
        raise DeclinedError("the constant of the prior was not found")
    value = convert_log_to_product(step.value.log_evidence, posterior.model.domain)
    joint = Factors(
        make_prior_label(posterior.model), make_label("likelihood", *posterior.model.parameters)
    )
    intro = make_sentence(
        "The marginal density of the sample is the normalizing constant of {}:", step
    )
    ratio = joint / make_posterior_label(posterior.model)
    return Step(
        value, (intro, make_equation(make_marginal_label(posterior.model), ratio, value, key=True))
    )


@rule("Posterior mean")
def derive_posterior_mean(goal: PosteriorMean, solver: Solver) -> Step[sp.Expr | Nonexistent]:
    """The posterior mean is the integral against the posterior density."""
    step = goal.solve_posterior(solver)
    posterior = step.value.distribution
    mean = compute_mean_under(posterior, goal.target, solver)
    intro = make_sentence("Take the mean of {} under {}.", goal.target, step)
    if distribution := _find_named_posterior(posterior, goal.target):
        is_finite = isinstance(mean.value, sp.Expr)
        intro = make_sentence("The mean of {} is", distribution) if is_finite else intro
    if isinstance(mean.value, Nonexistent):
        return Step(mean.value, (intro, *mean.lines), checks=mean.checks)
    value = posterior.expand_and_simplify(mean.value)
    lines: tuple[Line, ...] = (
        intro,
        *mean.build_concluding_lines(posterior.make_mean_label(goal.target), value),
    )
    brief = None
    if distribution and not mean.conditions:
        # The step that uses this mean substitutes the arguments of the distribution.
        equation = make_equation(posterior.make_mean_label(goal.target), mean.value, key=True)
        brief = BriefForm((intro, equation)) if len(lines) == 2 else None
        mle_goal = MaximumLikelihood(goal.problem.model)
        lines += explain_weighted_average(step.value, mle_goal, value, solver)
    return Step(
        value,
        lines,
        (
            *posterior.expand_conditions(mean.conditions),
            *_find_finite_mean_conditions(step.value, goal.target),
        ),
        brief=brief,
    )


def _find_named_posterior(posterior: ParameterDistribution, target: sp.Expr) -> Law | None:
    """Return the name of the marginal posterior of `target`, if it is a parameter that has one."""
    named = (f.named_distribution for f in posterior.factors if f.variable == target)
    distribution = next(named, None)
    return (
        None
        if distribution is None or posterior.model.has_parameter(distribution)
        else distribution
    )


def _find_finite_mean_conditions(update: BayesUpdate, g: sp.Expr) -> tuple[sp.Basic, ...]:
    """Return the conditions for the posterior mean of `g` to be finite, if it has no closed
    form.
    """
    posterior = update.distribution
    if len(posterior.factors) > 1 or posterior.factors[0].has_closed_form:
        return ()
    endpoint_conditions = find_endpoint_conditions(
        posterior.model, update.prior.density * g, posterior.spans[0]
    ).values()
    if sp.false in endpoint_conditions:
        raise DeclinedError("the posterior mean of {} was not shown to be finite", g)
    return posterior.model.domain.remove_implied_conditions(
        c for c in endpoint_conditions if c is not None
    )


@rule("Posterior variance")
def derive_posterior_variance(
    goal: PosteriorVariance, solver: Solver
) -> Step[sp.Expr | Nonexistent]:
    """A variance is the second moment minus the squared mean."""
    update, tau = goal.solve_posterior(solver).value, goal.target
    posterior = update.distribution
    mean_step = solver(PosteriorMean(goal.problem, tau))
    if isinstance(mean_step.value, Nonexistent):
        return Step(Nonexistent(make_sentence("there is no posterior mean")), routine=True)
    mean, square = (
        compute_mean_under(posterior, tau, solver),
        compute_mean_under(posterior, tau**2, solver),
    )
    if isinstance(square.value, Nonexistent):
        return Step(square.value, square.lines, checks=square.checks)
    assert isinstance(mean.value, sp.Expr)
    abbreviated = square.value - mean.value**2
    if not has_unevaluated_integral(abbreviated):
        abbreviated = simplify(
            abbreviated, posterior.assumptions.add_conditions(*square.conditions)
        )
    value = posterior.expand_and_simplify(abbreviated)
    name = Variance(make_conditional(tau, *posterior.data))
    lines: tuple[Line, ...]
    if distribution := _find_named_posterior(posterior, tau):
        intro = make_sentence("The variance of {} is", distribution)
        lines = (intro, make_equation(name, abbreviated, value, key=True))
    else:
        definition = Terms(
            posterior.make_mean_label(tau**2), -(posterior.make_mean_label(tau) ** 2)
        )
        second_moment = (
            (make_sentence("An indicator equals its square."),)
            if isinstance(tau, Indicator)
            else (make_sentence("The variance of {} needs its second moment.", tau), *square.lines)
        )
        lines = (
            *second_moment,
            make_sentence("With {},", mean_step),
            make_equation(name, definition, abbreviated, value, key=True),
        )
    return Step(
        value,
        lines,
        (
            *posterior.expand_conditions(square.conditions),
            *_find_finite_mean_conditions(update, tau**2),
        ),
    )

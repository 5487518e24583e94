"""The Bayes risk: the minimum posterior expected loss, averaged over the data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Variance
from symstat.algebra.simplify import compute_cost, is_zero, simplify
from symstat.algebra.simplify.special_functions import reduce_to_elementary
from symstat.algebra.sums import rewrite_as_sums
from symstat.calculus.integration.monomials import simplify_exponential
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import Chain, Check, Line, Step, make_equation, make_sentence
from symstat.models.family import Family
from symstat.models.loss import Loss
from symstat.models.model import StatisticalModel
from symstat.probability.expectation import FamilyExpectation
from symstat.probability.moments import relabel_conclusion, solve_inline
from symstat.records import record
from symstat.theory.bayes.decisions import (
    compute_expected_loss,
    require_bayes_decision,
)
from symstat.theory.bayes.joint_distribution import ParameterDistribution, compute_mean_under
from symstat.theory.bayes.kernel import (
    has_unevaluated_integral,
    list_data_statistics,
    require_single_statistic,
)
from symstat.theory.bayes.labels import (
    condition_on_data,
    make_bayes_risk_label,
    make_marginal_label,
    make_minimum_loss_label,
    make_rule_label,
)
from symstat.theory.bayes.posterior import BayesUpdate
from symstat.theory.bayes.summaries import PosteriorGoal, PosteriorVariance
from symstat.theory.sampling_distributions.statistics import is_random
from symstat.verification.bayes import BayesExperiment, check_posterior_mean, check_prior_mean

_MAX_FORMULA_COST = 90
# Differences of these functions cancel catastrophically in a tail, so no check can confirm them.
_INCOMPLETE_FUNCTIONS = (sp.lowergamma, sp.uppergamma, sp.betainc, sp.hyper)


@record
class MinimumLoss:
    """A rule's posterior expected loss, in full and abbreviated, and the loss that it incurs."""

    value: sp.Expr
    abbreviated: sp.Expr
    incurred_loss: sp.Expr


@record
class MinimumPosteriorLoss(PosteriorGoal[MinimumLoss]):
    loss: Loss

    def list_specific_rules(self) -> Sequence[Rule[Any, Any]]:
        return (derive_loss_from_bayes_rule,)

    def verify_value(
        self, update: BayesUpdate, value: MinimumLoss, conditions: Any
    ) -> Sequence[Check]:
        claim = make_sentence("the posterior expected loss")
        arguments = (value.incurred_loss, value.value, conditions, claim)
        return (check_posterior_mean(update.experiment, *arguments),)


@record
class BayesRiskValue:
    """A Bayes risk, optionally the prior mean of a `witness` with posterior mean `minimum_loss`."""

    value: sp.Expr
    witness: sp.Expr | None = None
    minimum_loss: sp.Expr | None = None


@record
class BayesRisk(PosteriorGoal[BayesRiskValue]):
    """The loss of the Bayes rule, averaged over the prior and the data."""

    loss: Loss

    def list_specific_rules(self) -> Sequence[Rule[Any, Any]]:
        return (
            refute_risk_by_improper_prior,
            derive_risk_by_tower_property,
            derive_risk_from_marginal,
        )

    def verify_value(
        self, update: BayesUpdate, value: BayesRiskValue, conditions: Any
    ) -> Sequence[Check]:
        if value.witness is None or value.minimum_loss is None:
            return ()
        prior, claim = update.prior, make_sentence("the Bayes risk")
        check_posterior_mean(
            update.experiment, value.witness, value.minimum_loss, conditions, claim
        )
        prior_experiment = BayesExperiment(
            prior.model, prior.density, _require_proper_prior(update).spans
        )
        data_free_conditions = tuple(
            c for c in conditions if not list_data_statistics(c, prior.model)
        )
        factors = sp.Mul.make_args(value.witness)
        design = sp.Mul(
            *(factor for factor in factors if list_data_statistics(factor, prior.model))
        )
        return (
            check_prior_mean(
                prior_experiment,
                value.witness / design,
                value.value / design,
                data_free_conditions,
                claim,
            ),
        )


@rule("Posterior expected loss")
def derive_loss_from_bayes_rule(
    goal: MinimumPosteriorLoss, solver: Solver
) -> Step[MinimumLoss | Nonexistent]:
    """The least posterior expected loss is that of the Bayes rule."""
    posterior, loss = goal.solve_posterior(solver).value.distribution, goal.loss
    decision = require_bayes_decision(goal.problem, loss, solver)
    abbreviated, incurred_loss = (
        decision.value.abbreviated,
        loss.substitute_action(decision.value.estimator),
    )
    is_squared_error = is_zero(loss.value - (loss.action - loss.target) ** 2, posterior.assumptions)
    if is_squared_error:
        mean = compute_mean_under(posterior, loss.target**2, solver)
    else:
        mean = compute_expected_loss(posterior, loss, solver, everywhere=False)
    if isinstance(mean.value, Nonexistent) or has_unevaluated_integral(mean.value):
        raise DeclinedError("no closed form was found for the posterior expected loss")
    conditions = [c for c in mean.conditions if not c.has(loss.action)]
    minimum_loss = (
        mean.value - abbreviated**2
        if is_squared_error
        else mean.value.xreplace({loss.action: abbreviated})
    )
    minimum_loss = simplify(
        _rewrite_exp_as_powers(reduce_to_elementary(minimum_loss)),
        posterior.assumptions.add_conditions(*conditions),
    )
    result, name = (
        MinimumLoss(posterior.expand_and_simplify(minimum_loss), minimum_loss, incurred_loss),
        make_minimum_loss_label(goal.problem, goal.loss.target),
    )
    lines: list[Line]
    if is_squared_error:
        variance = solver(PosteriorVariance(goal.problem, loss.target))
        relation = make_equation(name, Variance(condition_on_data(posterior.model, loss.target)))
        lines = [make_sentence("The minimum is {}, given by {}.", relation, variance)]
    else:
        displayed = posterior.make_mean_label(
            loss.substitute_action(make_rule_label(goal.problem, loss.target))
        )
        intro = "The minimum, attained by {}, is"
        lines = [
            make_sentence(intro, decision),
            make_equation(name, displayed, minimum_loss, result.value, key=True),
        ]
    required_conditions = posterior.expand_conditions(conditions)
    if not decision.conditions:
        # If the data violate a condition only at its boundary, the rule's action keeps the loss
        # finite.
        required_conditions = tuple(
            c
            for c in required_conditions
            if not (
                is_random(c, posterior.model)
                and posterior.model.domain.is_nonnegative(c.gts - c.lts)
            )
        )
    return Step(result, tuple(lines), required_conditions)


@rule("No Bayes risk")
def refute_risk_by_improper_prior(
    goal: BayesRisk, solver: Solver
) -> Step[BayesRiskValue | Nonexistent]:
    """An improper prior gives no average."""
    if not goal.solve_posterior(solver).value.prior.is_improper:
        raise NotApplicableError
    reason = make_sentence("the prior is improper, so the risk has no prior mean")
    return Step(Nonexistent(reason), routine=True)


def _rewrite_exp_as_powers(expr: sp.Expr) -> sp.Expr:
    """Rewrite exp(c log b) as bᶜ in `expr`."""
    return expr.replace(
        sp.exp, lambda z: simplify_exponential(z).replace(sp.Pow, lambda b, c: sp.factor(b) ** c)
    )


def _require_proper_prior(update: BayesUpdate) -> ParameterDistribution:
    if update.prior.distribution is None:
        raise DeclinedError("the constant of the prior was not found")
    return update.prior.distribution


def _solve_minimum_loss(
    goal: BayesRisk, solver: Solver
) -> tuple[ParameterDistribution, ParameterDistribution, MinimumLoss, tuple[sp.Basic, ...]]:
    """Return the posterior, the prior, the minimum expected loss and its data-free conditions."""
    update = goal.solve_posterior(solver).value
    prior = _require_proper_prior(update)
    step = solver(MinimumPosteriorLoss(goal.problem, goal.loss))
    assert isinstance(step.value, MinimumLoss)
    required_conditions = tuple(
        _eliminate_data_from_condition(condition, prior.model) for condition in step.conditions
    )
    return (
        update.distribution,
        replace(prior, assumptions=prior.assumptions.add_conditions(*required_conditions)),
        step.value,
        required_conditions,
    )


def _eliminate_data_from_condition(condition: sp.Basic, model: StatisticalModel) -> sp.Basic:
    """Return `condition` in its worst case over all samples, where every statistic is zero."""
    if not is_random(condition, model):
        return condition
    symbols = {s: sp.Dummy(nonnegative=True) for s in list_data_statistics(condition, model)}
    difference = (condition.gts - condition.lts).xreplace(symbols)
    monotonicity = (
        model.domain.is_nonnegative(s) and model.assumptions.is_nonnegative(difference.diff(t))
        for s, t in symbols.items()
    )
    worst_case = condition.xreplace(dict.fromkeys(symbols, sp.S.Zero))
    if not all(monotonicity) or model.assumptions.decide(worst_case) is False:
        raise DeclinedError("the posterior expected loss was found for some samples only")
    return worst_case


@rule("Bayes risk by the tower property")
def derive_risk_by_tower_property(
    goal: BayesRisk, solver: Solver
) -> Step[BayesRiskValue | Nonexistent]:
    """If the least expected loss is E[h(θ) | x], its mean over the data is the prior mean of h."""
    posterior, prior, minimum_loss, required_conditions = _solve_minimum_loss(goal, solver)
    risk_label = make_bayes_risk_label(goal.problem, goal.loss.target)
    name = make_minimum_loss_label(goal.problem, goal.loss.target)
    if not is_random(minimum_loss.value, posterior.model):
        constant_loss_line = make_sentence(
            "Since {} does not depend on the data, the Bayes risk is", name
        )
        lines: tuple[Line, ...] = (
            constant_loss_line,
            make_equation(risk_label, minimum_loss.value, key=True),
        )
        checks = solver(MinimumPosteriorLoss(goal.problem, goal.loss)).checks
        return Step(BayesRiskValue(minimum_loss.value), lines, required_conditions, checks=checks)
    for candidate in (
        _iter_witness_candidates(posterior, goal.loss)
        if compute_cost(minimum_loss.abbreviated) <= _MAX_FORMULA_COST
        else ()
    ):
        mean = compute_mean_under(posterior, candidate, solver).value
        if isinstance(mean, Nonexistent) or has_unevaluated_integral(mean):
            continue
        factor = posterior.expand_and_simplify(minimum_loss.abbreviated / mean)
        if is_random(factor, posterior.model):
            continue
        witness = factor * candidate
        tower = make_sentence(
            "The Bayes risk is the mean of this over the data. Since {}, by the tower property it "
            "is a prior mean.",
            make_equation(name, posterior.make_mean_label(witness)),
        )
        # Sums of covariates are constants, and stay outside the integral.
        constant_factor = factor if list_data_statistics(factor, posterior.model) else sp.S.One
        prior_mean = compute_mean_under(prior, witness / constant_factor, solver)
        if isinstance(prior_mean.value, Nonexistent):
            reason = make_sentence("the prior mean of {} is infinite", candidate)
            return Step(Nonexistent(reason), (tower, *prior_mean.lines), checks=prior_mean.checks)
        risk = constant_factor * prior_mean.value
        *derivation_lines, last = prior_mean.build_concluding_lines(Expectation(witness), risk)
        assert isinstance(last, Chain)
        forms = [side for _, side in last.links] if constant_factor == 1 else [risk]
        chain = make_equation(risk_label, last.first, *forms, key=True)
        lines = (tower, *derivation_lines, chain)
        return Step(
            BayesRiskValue(risk, witness, minimum_loss.value),
            lines,
            (*required_conditions, *prior_mean.conditions),
        )
    raise NotApplicableError


def _iter_witness_candidates(posterior: ParameterDistribution, loss: Loss) -> Iterator[sp.Expr]:
    """Yield functions whose posterior mean is often a constant multiple of the expected loss."""
    candidates = []
    for factor in posterior.factors:
        theta = factor.variable
        candidates += [theta, theta**2]
        if posterior.assume_later_supports(-1).is_positive(theta * (1 - theta)):
            candidates.append(theta * (1 - theta))
    yield from dict.fromkeys((*candidates, loss.target**2, loss.target))


@rule("Bayes risk from the marginal distribution")
def derive_risk_from_marginal(
    goal: BayesRisk, solver: Solver
) -> Step[BayesRiskValue | Nonexistent]:
    """The data enter the least expected loss through a statistic, whose distribution the prior
    mixes.
    """
    from symstat.theory.sampling_distributions.goal import SamplingDistribution

    posterior, prior, minimum_loss, required_conditions = _solve_minimum_loss(goal, solver)
    risk_label = make_bayes_risk_label(goal.problem, goal.loss.target)
    if (
        len(list_data_statistics(rewrite_as_sums(minimum_loss.value), posterior.model)) > 1
        or compute_cost(minimum_loss.abbreviated) > _MAX_FORMULA_COST
    ):
        raise DeclinedError("the mean of the posterior expected loss over the data was not found")
    formula, statistic = require_single_statistic(minimum_loss.value, posterior.model)
    distribution = solver(SamplingDistribution(posterior.model, statistic))
    conditional_family, t = distribution.value.family, distribution.value.variable
    if len(conditional_family.pieces) > 1 or posterior.model.has_parameter(
        sp.Tuple(conditional_family.low, conditional_family.high)
    ):
        raise DeclinedError("the marginal distribution of {} was not found", statistic)
    mixture = compute_mean_under(
        prior, conditional_family.density, solver, conditional_family.support
    )
    if (
        isinstance(mixture.value, Nonexistent)
        or has_unevaluated_integral(mixture.value)
        or mixture.conditions
    ):
        raise DeclinedError("the marginal distribution of {} was not found", statistic)
    family = Family.create_smooth(
        t,
        mixture.value,
        conditional_family.low,
        conditional_family.high,
        conditional_family.discrete,
    )
    g = formula.xreplace({statistic: distribution.value.value})
    if (
        g.has(*_INCOMPLETE_FUNCTIONS)
        and (conditional_family.high - conditional_family.low).is_infinite
    ):
        raise DeclinedError("the mean of the posterior expected loss over the data was not found")
    intro = make_sentence(
        "Average {} over the prior to obtain the marginal distribution of {}, at a value {}.",
        *(distribution, statistic, t),
    )
    marginal = mixture.build_concluding_lines(
        make_marginal_label(posterior.model, t), mixture.value, key=False
    )
    marginal_step = solver.use_step(Step(mixture.value, (intro, *marginal)))
    mean = solve_inline(FamilyExpectation(family, g, prior.assumptions), solver)
    loss_label = make_minimum_loss_label(goal.problem, goal.loss.target)
    lines = (
        make_sentence("The Bayes risk is the mean of {} under {}.", loss_label, marginal_step),
        *relabel_conclusion(mean, risk_label, Expectation(g)),
    )
    value = mean.value if isinstance(mean.value, Nonexistent) else BayesRiskValue(mean.value)
    return Step(value, lines, (*required_conditions, *mean.conditions), checks=mean.checks)

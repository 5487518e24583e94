"""Accuracy of a statistic for its target: variance, bias, mean squared error, efficiency, risk."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import (
    Expectation,
    Factors,
    Terms,
    Variance,
    make_difference,
    make_label,
)
from symstat.algebra.sample import Summary
from symstat.algebra.simplify import compute_cost
from symstat.algebra.sums import sum_over
from symstat.calculus.singularities import finalize_formula
from symstat.engine.result import Nonexistent
from symstat.engine.solver import Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import (
    BriefForm,
    Chain,
    Check,
    Line,
    Sentence,
    Step,
    make_equation,
    make_sentence,
)
from symstat.models.loss import Loss
from symstat.models.model import StatisticalModel, Target
from symstat.probability.moments import FamilyVariance
from symstat.records import record
from symstat.theory.cramer_rao import CramerRaoBound
from symstat.theory.estimators.mean import (
    VALUE,
    MeanValue,
    StatisticMean,
    build_nonexistent_step,
    require_finite,
)
from symstat.theory.estimators.quoted_moments import Citation, solve_moment, solve_without_using
from symstat.theory.estimators.statistic_moments import quote_named_moment
from symstat.theory.sampling_distributions.distribution import StatisticDistribution
from symstat.theory.sampling_distributions.statistics import is_random, split_independent_terms
from symstat.verification.expectation import check_statistic_mean
from symstat.verification.numeric_equality import check_combination

# Terms that cost more than this are not displayed a second time, substituted into a formula.
_MAX_SUBSTITUTED_COST = 40


def _list_short_forms(value: sp.Expr, *forms: sp.Expr) -> list[sp.Expr]:
    """Return those of the sums `forms` that are short, and are more than `value` reordered."""
    return [
        form
        for form in forms
        if compute_cost(form) <= _MAX_SUBSTITUTED_COST and sp.Add(*form.args) != value
    ]


def get_inherited_checks(step: Step[Any]) -> Sequence[Check]:
    """Return the last check of the steps used by `step`, which only combines checked results."""
    return step.checks_of_uses[-1:]


def simplify_under_conditions(
    value: sp.Expr, model: StatisticalModel, sources: Sequence[Step[Any]]
) -> sp.Expr:
    """Return `value` in its final form under the conditions of `sources`."""
    conditions = [condition for source in sources for condition in source.conditions]
    return finalize_formula(value, model.assumptions.add_conditions(*conditions))


def check_definition(
    step: Step[Any], definition: Callable[..., sp.Expr], model: StatisticalModel
) -> Sequence[Check]:
    """Compare the step's value with `definition` applied to the values of the steps it uses."""
    if isinstance(step.value, Nonexistent):
        return get_inherited_checks(step)
    expected = definition(*(used.value for used in step.uses))
    return check_combination(step, expected, model, get_inherited_checks(step))


@record
class StatisticVariance(Goal[MeanValue]):
    model: StatisticalModel
    statistic: sp.Expr
    matrix_theory = "symstat.theory.matrix.estimators:VARIANCE"

    def list_rules(self) -> Sequence[Rule[Any, MeanValue]]:
        return (derive_variance_by_additivity, derive_variance_from_moments)

    def check(self, step: Step[MeanValue]) -> Sequence[Check]:
        if isinstance(step.value, Nonexistent) or step.rule == derive_variance_from_moments.name:
            return check_definition(step, lambda mean, square: square - mean**2, self.model)
        deviation = self.statistic - step.uses[0].value
        claim = make_sentence("the variance")
        return (check_statistic_mean(self.model, deviation**2, step.value, step.conditions, claim),)


@rule("Variance of a sum of independent terms")
def derive_variance_by_additivity(goal: StatisticVariance, solver: Solver) -> Step[MeanValue]:
    """The variances of independent terms add."""
    model, name = goal.model, Variance(goal.statistic)
    mean = solver(StatisticMean(model, goal.statistic))
    if isinstance(mean.value, Nonexistent):
        return build_nonexistent_step("variance", mean)
    if not is_random(goal.statistic, model):
        return Step(
            sp.S.Zero,
            (make_sentence("The statistic is a constant, so"), make_equation(name, 0, key=True)),
        )
    decomposition = split_independent_terms(goal.statistic, model)
    if decomposition is None:
        raise NotApplicableError
    value, displayed, steps = sp.S.Zero, [], []
    citations: list[Citation] = []
    for (sample, index), term in decomposition[1].items():
        if sample.covariates and index is not None:
            raise NotApplicableError
        weight, term = sp.factor_terms(term).as_independent(sample.variable, as_Add=False)
        variance, citation = solve_moment(
            FamilyVariance(sample.family, model.assumptions, term), solver
        )
        steps.append(variance)
        citations.append(citation)
        if isinstance(variance.value, Nonexistent):
            return build_nonexistent_step("variance", variance)
        term_variance = weight**2 * variance.value
        value += sum_over(term_variance, sample.observations) if index is None else term_variance
        displayed.append((sample.size if index is None else 1) * weight**2 * Variance(term))
    intermediate_forms = (
        [] if any(sample.covariates for sample in model.samples) else [Terms(*displayed)]
    )
    value = simplify_under_conditions(value, model, steps)
    is_single = all(index is not None for _, index in decomposition[1]) and len(steps) == 1
    reasons = [*([] if is_single else ["independence"]), *dict.fromkeys(citations)]
    intro = make_sentence("By {},", reasons)
    return Step(
        value, (intro, make_equation(name, *intermediate_forms, value, key=True)), random=True
    )


@rule("Variance from two moments")
def derive_variance_from_moments(goal: StatisticVariance, solver: Solver) -> Step[MeanValue]:
    """Var T = E T² − (E T)²."""
    model, statistic = goal.model, goal.statistic
    mean, square_goal = (
        solver(StatisticMean(model, statistic)),
        StatisticMean(model, statistic, VALUE**2),
    )
    quoted = quote_named_moment(statistic, 2, mean.uses[0], model) if len(mean.uses) == 1 else None
    checked = solver.try_solve(square_goal) if quoted else None
    square = solver.use_value(checked) if checked else solver(square_goal)
    if isinstance(square.value, Nonexistent):
        return build_nonexistent_step("variance", square)
    value = simplify_under_conditions(
        square.value - require_finite(mean) ** 2, model, (mean, square)
    )
    if quoted:
        chain = make_equation(Variance(statistic), *quoted[1], value, key=True)
        return Step(value, (quoted[0], chain), random=True)
    definition = Terms(Expectation(statistic**2), -(Expectation(statistic) ** 2))
    substituted = Terms(square.value, -(require_finite(mean) ** 2))
    chain = make_equation(
        Variance(statistic), *_list_short_forms(value, definition, substituted), value, key=True
    )
    return Step(value, (make_sentence("By {},", [mean, square]), chain), random=True)


@record
class AccuracyGoal(Goal[MeanValue]):
    """A quantity that follows algebraically from the mean and variance of an estimator of
    `target`.
    """

    model: StatisticalModel
    statistic: sp.Expr
    target: Target


class EstimatorBias(AccuracyGoal):
    matrix_theory = "symstat.theory.matrix.estimators:BIAS"

    def list_rules(self) -> Sequence[Rule[Any, MeanValue]]:
        return (derive_bias_from_mean,)

    def check(self, step: Step[MeanValue]) -> Sequence[Check]:
        return check_definition(step, lambda mean: mean - self.target.value, self.model)


class MeanSquaredError(AccuracyGoal):
    matrix_theory = "symstat.theory.matrix.estimators:SQUARED_ERROR"

    def list_rules(self) -> Sequence[Rule[Any, MeanValue]]:
        return (derive_mse_by_decomposition,)

    def check(self, step: Step[MeanValue]) -> Sequence[Check]:
        return check_definition(step, lambda variance, bias: variance + bias**2, self.model)


class EstimatorEfficiency(AccuracyGoal):
    matrix_theory = "symstat.theory.matrix.accuracy:EFFICIENCY"

    def list_rules(self) -> Sequence[Rule[Any, MeanValue]]:
        return (derive_efficiency_from_bound,)

    def check(self, step: Step[MeanValue]) -> Sequence[Check]:
        return check_definition(step, lambda variance, bound: bound / variance, self.model)


@rule("Bias")
def derive_bias_from_mean(goal: EstimatorBias, solver: Solver) -> Step[MeanValue]:
    """The bias is the estimator's mean less the target."""
    mean, target = solver(StatisticMean(goal.model, goal.statistic)), goal.target.value
    if isinstance(mean.value, Nonexistent):
        return build_nonexistent_step("bias", mean)
    value = simplify_under_conditions(mean.value - target, goal.model, [mean])
    if value == 0:
        text = "By {}, {} is unbiased for {}."
        return Step(value, (make_sentence(text, mean, goal.statistic, target),), random=True)
    definition = make_difference(Expectation(goal.statistic), target)
    lines = (
        make_sentence("By {}, as an estimator of {} it has", mean, target),
        make_equation(make_label("Bias", goal.statistic), definition, value, key=True),
    )
    return Step(value, lines, random=True)


@rule("Decomposition of the mean squared error")
def derive_mse_by_decomposition(goal: MeanSquaredError, solver: Solver) -> Step[MeanValue]:
    """The mean squared error is the variance plus the square of the bias."""
    model, statistic = goal.model, goal.statistic
    variance = solver(StatisticVariance(model, statistic))
    if isinstance(variance.value, Nonexistent):
        return build_nonexistent_step("finite mean squared error", variance)
    bias = solver(EstimatorBias(model, statistic, goal.target))
    value = simplify_under_conditions(
        variance.value + require_finite(bias) ** 2, model, (variance, bias)
    )
    if bias.value == 0:
        intro, forms = make_sentence("The bias is zero, so by {},", variance), [Variance(statistic)]
    else:
        intro = make_sentence("By {},", [variance, bias])
        forms = [
            Terms(Variance(statistic), make_label("Bias", statistic) ** 2),
            *_list_short_forms(value, Terms(variance.value, require_finite(bias) ** 2)),
        ]
    chain = make_equation(make_label("MSE", statistic), *forms, value, key=True)
    brief = _build_direct_mse(goal, variance, value)
    return Step(value, (intro, chain), random=True, brief=brief)


def _build_direct_mse(
    goal: MeanSquaredError, variance: Step[MeanValue], value: sp.Expr
) -> BriefForm | None:
    """Return the `value` as one integral, if the raw moments behind `variance` contain a location
    parameter that cancels.
    """
    statistic, target = goal.statistic, goal.target.value
    if variance.rule != derive_variance_from_moments.name or not isinstance(statistic, Summary):
        return None
    mean, square = variance.uses
    is_shifted = require_finite(square).is_Add and not value.has(*target.free_symbols)
    distribution = mean.uses[0].value if len(mean.uses) == 1 else None
    if not (is_shifted and isinstance(distribution, StatisticDistribution)):
        return None
    family = distribution.family
    if not family.continuous or len(family.pieces) > 1:
        return None
    error, deviation = (make_difference(t, target) for t in (statistic, distribution.value))
    integrand = Factors(deviation**2, family.density)
    integral = sp.Integral(integrand, (family.variable, family.low, family.high))
    chain = make_equation(
        make_label("MSE", statistic), Expectation(error**2), integral, value, key=True
    )
    return BriefForm((make_sentence("By {},", mean.uses[0]), chain), (variance,), can_answer=True)


@rule("Efficiency")
def derive_efficiency_from_bound(goal: EstimatorEfficiency, solver: Solver) -> Step[MeanValue]:
    """The efficiency is the Cramér–Rao bound over the variance."""
    model = goal.model
    variance = solver(StatisticVariance(model, goal.statistic))
    if isinstance(variance.value, Nonexistent):
        return build_nonexistent_step("efficiency", variance)
    if variance.value == 0:
        reason = make_sentence("the variance is zero")
        return Step(Nonexistent(reason), (make_sentence("There is no efficiency: {}.", reason),))
    bound = solver(CramerRaoBound(model, goal.target))
    if isinstance(bound.value, Nonexistent):
        return Step(bound.value, (make_sentence("So the efficiency is not defined."),))
    value = simplify_under_conditions(bound.value / variance.value, model, (variance, bound))
    lines: list[Line] = [
        make_sentence(
            "The efficiency is the bound {} divided by the variance {}:", bound, variance
        ),
        make_equation(make_label("eff", goal.statistic), value, key=True),
    ]
    bias = solver.try_solve(EstimatorBias(model, goal.statistic, goal.target))
    if bias and bias.value != 0:
        lines.append(make_sentence("The bound is for unbiased estimators, so this may exceed 1."))
    return Step(value, tuple(lines), random=True)


@record
class EstimatorRisk(Goal[MeanValue]):
    """The expected loss as a function of the parameters. `number` labels it in a comparison."""

    model: StatisticalModel
    statistic: sp.Expr
    loss: Loss
    number: int = 0

    def list_rules(self) -> Sequence[Rule[Any, MeanValue]]:
        return (derive_risk_from_mse, derive_risk_from_expected_loss)

    def check(self, step: Step[MeanValue]) -> Sequence[Check]:
        return () if step.checks else check_definition(step, lambda mean: mean, self.model)

    @property
    def label(self) -> sp.Expr:
        if self.number:
            return make_label("R", sub=[self.number])
        return make_label("R", *self.model.parameters)


@rule("Risk under squared error")
def derive_risk_from_mse(goal: EstimatorRisk, solver: Solver) -> Step[MeanValue]:
    """A loss that is a multiple of the squared error has that multiple of its mean as the risk."""
    loss = goal.loss
    weight = finalize_formula(loss.value / (loss.action - loss.target) ** 2, goal.model.assumptions)
    if weight.has(loss.action):
        raise NotApplicableError
    model, statistic = goal.model, goal.statistic
    error = solve_without_using(MeanSquaredError(model, statistic, Target("", loss.target)), solver)
    if isinstance(error.value, Nonexistent):
        return build_nonexistent_step("finite risk", solver.use_step(error))
    value = simplify_under_conditions(weight * error.value, model, [error])
    if goal.number:
        intro, forms = _decompose_squared_error(goal, error, solver)
    else:
        intro = make_sentence("By {}, the risk is", solver.use_step(error))
        forms = [make_label("MSE", statistic)]
    weighted = (form if weight == 1 else Factors(weight, form) for form in forms)
    lines = (intro, make_equation(goal.label, *weighted, value, key=True))
    step = Step(value, lines, error.conditions, random=True)
    # A multiple of the squared error has that multiple as its value at a unit error.
    definition = loss.substitute_action(loss.target + 1) * error.value
    return replace(step, checks=tuple(check_combination(step, definition, model, error.checks)))


def _decompose_squared_error(
    goal: EstimatorRisk, error: Step[MeanValue], solver: Solver
) -> tuple[Line, list[sp.Expr]]:
    """Return a sentence on the moments behind the step `error`, and the forms of its value.

    Moments that follow by linearity from quoted ones are stated. The steps of others are used.
    """
    statistic, target = goal.statistic, goal.loss.target
    if not is_random(statistic, goal.model):
        intro = make_sentence("The constant estimator {} has the risk", statistic)
        return intro, []
    variance, bias = error.uses
    (mean,) = bias.uses
    is_quoted = variance.uses == (mean,) and not mean.uses
    premises = [
        part
        for line in (*mean.lines[:1], *variance.lines[:1])
        if isinstance(line, Sentence)
        for part in line.parts
        if isinstance(part, Chain)
    ]
    subject = make_sentence("Since {}, the estimator", premises) if premises else "The estimator"
    if bias.value == 0 and is_quoted:
        chain = variance.lines[-1]
        assert isinstance(chain, Chain), "a variance's step must end in its equation"
        intro = make_sentence("{} {} is unbiased, and its risk is", subject, statistic)
        return intro, [Variance(statistic), *(side for _, side in chain.links[:-1])]
    if is_quoted:
        text = "{} {} has mean {} and variance {}, so its risk is"
        intro = make_sentence(text, subject, statistic, mean.value, variance.value)
    else:
        sources = [solver.use_step(mean), solver.use_step(variance)]
        intro = make_sentence("By {}, the risk of {} is", sources, statistic)
    if bias.value == 0:
        return intro, [Variance(statistic)]
    definition = Terms(Variance(statistic), make_difference(Expectation(statistic), target) ** 2)
    return intro, [
        definition,
        *_list_short_forms(error.value, Terms(variance.value, bias.value**2)),
    ]


@rule("Risk")
def derive_risk_from_expected_loss(goal: EstimatorRisk, solver: Solver) -> Step[MeanValue]:
    """The risk is the mean of the loss when the estimator is the action."""
    mean = solver(StatisticMean(goal.model, goal.statistic, goal.loss.substitute_action(VALUE)))
    if isinstance(mean.value, Nonexistent):
        return build_nonexistent_step("finite risk", mean)
    intro = make_sentence("The risk of {} is the expected loss {}:", goal.statistic, mean)
    return Step(mean.value, (intro, make_equation(goal.label, mean.value, key=True)), random=True)

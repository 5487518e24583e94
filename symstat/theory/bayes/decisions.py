"""Bayes estimators: the action that minimizes the posterior expected loss."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import (
    Expectation,
    Factors,
    Partial,
    Probability,
    Terms,
    Variance,
)
from symstat.algebra.equations import find_roots
from symstat.algebra.functions import Indicator
from symstat.algebra.limits import find_sign_near
from symstat.algebra.refine import compute_log, expand_log
from symstat.algebra.simplify import is_zero, simplify
from symstat.calculus.symmetry import find_distribution_center
from symstat.engine.result import Implicit, Nonexistent
from symstat.engine.solver import DeclinedError, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import (
    Chain,
    Check,
    Line,
    Step,
    make_equation,
    make_sentence,
)
from symstat.models.loss import Loss
from symstat.numeric.posterior import ImplicitUnknown, VariableRange
from symstat.probability.tower_property import IteratedMean, build_unevaluated_integral
from symstat.records import record
from symstat.theory.bayes.joint_distribution import (
    ParameterDistribution,
    compute_mean_under,
)
from symstat.theory.bayes.kernel import has_unevaluated_integral
from symstat.theory.bayes.labels import (
    condition_on_data,
    make_expected_loss_label,
    make_posterior_label,
    make_rule_label,
)
from symstat.theory.bayes.mode import PosteriorMode
from symstat.theory.bayes.normalization import DivergentKernel, normalize_kernel
from symstat.theory.bayes.posterior import BayesUpdate
from symstat.theory.bayes.prior import BayesProblem
from symstat.theory.bayes.quantiles import (
    compute_marginal,
    compute_posterior_quantile,
    require_monotone_parameter,
)
from symstat.theory.bayes.summaries import PosteriorGoal, PosteriorMean
from symstat.verification.bayes import check_bayes_rule


@record
class BayesDecision:
    """The estimator, in full and abbreviated, or the unknown of the equation `implicit_unknown`."""

    estimator: sp.Expr
    abbreviated: sp.Expr
    implicit_unknown: ImplicitUnknown | None = None

    @property
    def answer(self) -> sp.Expr | Implicit:
        return (
            Implicit((self.implicit_unknown.equation,), self.estimator)
            if self.implicit_unknown
            else self.estimator
        )


@record
class BayesRule(PosteriorGoal[BayesDecision]):
    loss: Loss

    def list_specific_rules(self) -> Sequence[Rule[Any, Any]]:
        return (
            derive_rule_for_quadratic_loss,
            derive_rule_for_linear_loss,
            derive_rule_for_zero_one_loss,
            derive_rule_for_margin_loss,
            derive_rule_by_minimization,
            derive_rule_as_implicit_root,
        )

    def verify_value(
        self, update: BayesUpdate, value: BayesDecision, conditions: Any
    ) -> Sequence[Check]:
        loss = self.loss
        arguments = (
            loss.value,
            loss.action,
            loss.target,
            value.estimator,
            value.implicit_unknown,
            conditions,
        )
        return (check_bayes_rule(update.experiment, *arguments),)


def require_bayes_decision(
    problem: BayesProblem, loss: Loss, solver: Solver
) -> Step[BayesDecision]:
    step: Step[Any] = solver(BayesRule(problem, loss))
    if isinstance(step.value, Nonexistent):
        raise DeclinedError("there is no Bayes estimator")
    if step.value.implicit_unknown is not None or has_unevaluated_integral(step.value.estimator):
        raise DeclinedError("the Bayes estimator has no closed form to average")
    return step


def compute_expected_loss(
    posterior: ParameterDistribution, loss: Loss, solver: Solver, everywhere: bool
) -> IteratedMean:
    """Return the posterior mean of `loss`, term by term if the action factors out of each term."""
    support_assumptions, parameters = (
        posterior.assume_later_supports(-1),
        posterior.model.parameters,
    )
    given = [loss.action > 0] if support_assumptions.is_positive(loss.target) else []
    terms = sp.Add.make_args(
        sp.expand(expand_log(loss.value, support_assumptions.add_conditions(*given)), log=False)
    )
    pairs = [term.as_independent(*parameters, as_Add=False) for term in terms]
    if not any(varying.has(loss.action) for _, varying in pairs):
        means = {varying: compute_mean_under(posterior, varying, solver) for _, varying in pairs}
        if not any(isinstance(mean.value, Nonexistent) for mean in means.values()):
            value = sp.Add(*(constant * means[varying].value for constant, varying in pairs))
            lines = (
                *(line for mean in means.values() for line in mean.lines),
                make_sentence("Hence"),
            )
            return IteratedMean(
                value, lines, tuple(c for m in means.values() for c in m.conditions)
            )
    return compute_mean_under(posterior, loss.value, solver, given, everywhere)


def _define_expected_loss(
    goal: BayesRule, *forms: sp.Expr, key: bool = False
) -> tuple[Line, Chain]:
    """Return the lines that introduce ρ(a | x), and equate it to each of `forms`."""
    model, loss = goal.problem.model, goal.loss
    mean = Expectation(condition_on_data(model, loss.value))
    return (
        make_sentence("The posterior expected loss of an action {} is", loss.action),
        make_equation(make_expected_loss_label(model, loss.action), mean, *forms, key=key),
    )


def _build_decision_step(
    goal: BayesRule,
    posterior: ParameterDistribution,
    abbreviated: sp.Expr,
    lines: Sequence[Line],
    conditions: Sequence[sp.Basic] = (),
    intermediate_forms: Sequence[sp.Expr] = (),
) -> Step[BayesDecision | Nonexistent]:
    value = posterior.expand_and_simplify(abbreviated)
    chain = make_equation(
        make_rule_label(goal.problem, goal.loss.target),
        *intermediate_forms,
        abbreviated,
        value,
        key=True,
    )
    return Step(
        BayesDecision(value, abbreviated), (*lines, chain), posterior.expand_conditions(conditions)
    )


def _build_infinite_loss_step(
    mean: IteratedMean, action: sp.Symbol
) -> Step[BayesDecision | Nonexistent]:
    reason = make_sentence("every action has an infinite posterior expected loss")
    introduction = make_sentence("Let {} be any action.", action)
    return Step(
        Nonexistent(reason),
        (introduction, *mean.lines, make_sentence("So {}.", reason)),
        checks=mean.checks,
    )


@rule("Bayes rule for a quadratic loss")
def derive_rule_for_quadratic_loss(
    goal: BayesRule, solver: Solver
) -> Step[BayesDecision | Nonexistent]:
    """The mean of w(θ)(a − g(θ))² is least at a = E[wg | x]/E[w | x]."""
    posterior, a = goal.solve_posterior(solver).value.distribution, goal.loss.action
    loss, support_assumptions = goal.loss.value, posterior.assume_later_supports(-1)
    if not loss.is_polynomial(a) or loss.diff(a, 3) != 0:
        raise NotApplicableError
    weight = simplify(loss.diff(a, 2) / 2, support_assumptions)
    if not support_assumptions.is_positive(weight):
        raise DeclinedError("the loss was not shown to be convex in the action")
    minimizer = simplify(-loss.diff(a).xreplace({a: sp.S.Zero}) / (2 * weight), support_assumptions)
    if not posterior.model.has_parameter(weight):
        mean_step = solver(PosteriorMean(goal.problem, minimizer))
        if isinstance(mean_step.value, Nonexistent):
            return _build_infinite_loss_step(IteratedMean(mean_step.value), goal.loss.action)
        abbreviated = compute_mean_under(posterior, minimizer, solver).value
        assert isinstance(abbreviated, sp.Expr)
        variance = Variance(condition_on_data(posterior.model, minimizer))
        decomposition = Terms(variance, Terms(a, -posterior.make_mean_label(minimizer)) ** 2)
        remainder = simplify(loss - weight * (a - minimizer) ** 2, support_assumptions)
        scaled = decomposition if weight == 1 else Factors(weight, decomposition)
        expansion = (
            *_define_expected_loss(
                goal,
                scaled if remainder == 0 else Terms(scaled, posterior.make_mean_label(remainder)),
            ),
            make_sentence("which is minimized at the posterior mean {}:", mean_step),
        )
        is_first = goal.loss.target not in goal.problem.targets[1:]
        lines: list[Line] = (
            [*expansion] if is_first else [make_sentence("Likewise, by {},", mean_step)]
        )
        chain = make_equation(
            make_rule_label(goal.problem, goal.loss.target),
            posterior.make_mean_label(minimizer),
            mean_step.value,
            key=True,
        )
        return Step(BayesDecision(mean_step.value, abbreviated), (*lines, chain))
    product = simplify(weight * minimizer, support_assumptions)
    numerator, denominator = (compute_mean_under(posterior, g, solver) for g in (product, weight))
    if isinstance(numerator.value, Nonexistent) or isinstance(denominator.value, Nonexistent):
        raise DeclinedError("the weight {} does not leave a finite posterior mean", weight)
    conditions = (*numerator.conditions, *denominator.conditions)
    weighted_mean, mean_weight = (
        posterior.make_mean_label(g) if posterior.model.has_parameter(g) else g
        for g in (product, weight)
    )
    derivative = Factors(2, Terms(Factors(a, mean_weight), -weighted_mean))
    ratio = simplify(
        numerator.value / denominator.value, posterior.assumptions.add_conditions(*conditions)
    )
    lines = [
        *_define_expected_loss(goal),
        make_sentence("It is a convex quadratic in {}, so it is minimized at the root of", a),
        make_equation(Partial(make_expected_loss_label(posterior.model, a), a), derivative),
        make_sentence("Under the posterior,"),
        *numerator.lines,
        *denominator.lines,
    ]
    boundary_conditions = [
        c
        for c in posterior.assumptions.remove_implied_conditions(conditions)
        if _is_boundary_case(c, ratio, minimizer, posterior)
    ]
    if boundary_conditions:
        conditions = tuple(
            c
            for c in posterior.assumptions.remove_implied_conditions(conditions)
            if c not in boundary_conditions
        )
        lines.append(
            make_sentence(
                "Unless {}, the weight has an infinite mean, and only the action at an endpoint "
                "has a finite expected loss. The ratio gives that action too.",
                posterior.expand_conditions(boundary_conditions),
            )
        )
    lines.append(make_sentence("Hence"))
    return _build_decision_step(
        goal, posterior, ratio, lines, conditions, [weighted_mean / mean_weight]
    )


def _is_boundary_case(
    condition: sp.Basic, estimator: sp.Expr, minimizer: sp.Expr, posterior: ParameterDistribution
) -> bool:
    """Return whether `condition` fails only at its boundary, with `estimator` then at an
    endpoint.
    """
    family, *others = (factor.family for factor in posterior.factors)
    if others or not isinstance(condition, sp.Gt) or not condition.lhs.is_Symbol:
        return False
    if not posterior.model.domain.is_nonnegative(
        posterior.expand_abbreviations(condition.lhs - condition.rhs)
    ):
        return False
    boundary_estimate = estimator.xreplace({condition.lhs: condition.rhs})
    endpoints = (
        minimizer.xreplace({family.variable: endpoint}) for endpoint in (family.low, family.high)
    )
    return any(
        is_zero(boundary_estimate - endpoint, posterior.assumptions) for endpoint in endpoints
    )


@rule("Bayes rule for a linear loss")
def derive_rule_for_linear_loss(
    goal: BayesRule, solver: Solver
) -> Step[BayesDecision | Nonexistent]:
    """If a unit too low costs k₀ and one too high k₁, take the k₀/(k₀ + k₁) quantile."""
    step = goal.solve_posterior(solver)
    posterior, loss = step.value.distribution, goal.loss
    a, tau, support_assumptions = loss.action, loss.target, posterior.assume_later_supports(-1)
    underestimate_rate, overestimate_rate = (
        simplify(
            side * loss.restrict_to_side(side, support_assumptions).diff(a), support_assumptions
        )
        for side in (-1, 1)
    )
    if (
        underestimate_rate.has(a)
        or overestimate_rate.has(a)
        or not (
            support_assumptions.is_positive(underestimate_rate)
            and support_assumptions.is_positive(overestimate_rate)
        )
    ):
        raise NotApplicableError
    level = simplify(
        underestimate_rate / (underestimate_rate + overestimate_rate), support_assumptions
    )
    if posterior.model.has_parameter(level):
        raise NotApplicableError
    theta, is_increasing = require_monotone_parameter(tau, posterior)
    quantile_name = "the median" if level == sp.S.Half else make_sentence("the {} quantile", level)
    lines: list[Line] = [
        *_define_expected_loss(goal),
        *_explain_quantile_minimum(goal, underestimate_rate, overestimate_rate),
    ]
    is_weighted = posterior.model.has_parameter(overestimate_rate)
    lines.append(
        make_sentence(
            "This is increasing in {}, and changes sign at {} of {} under {}{}.",
            *(a, quantile_name, tau, step),
            make_sentence(" weighted by {}", overestimate_rate) if is_weighted else "",
        )
    )
    weighted, conditions = _apply_loss_weight(posterior, overestimate_rate, lines, solver)
    marginal_posterior, explanation_lines = compute_marginal(weighted, theta, solver)
    point, reason = compute_posterior_quantile(
        marginal_posterior.factors[0],
        level if is_increasing else 1 - level,
        marginal_posterior.assumptions,
        solver,
    )
    lines += [*explanation_lines, *([reason] if reason.parts else []), make_sentence("Hence")]
    return _build_decision_step(goal, posterior, tau.xreplace({theta: point}), lines, conditions)


def _explain_quantile_minimum(
    goal: BayesRule, underestimate_rate: sp.Expr, overestimate_rate: sp.Expr
) -> tuple[Line, Line]:
    """Return the lines that differentiate the posterior mean of a piecewise linear loss."""
    model, a, tau = goal.problem.model, goal.loss.action, goal.loss.target

    def average_rate(rate: sp.Expr, event: sp.Basic) -> sp.Expr:
        if model.has_parameter(rate):
            return Expectation(condition_on_data(model, rate * Indicator(event)))
        return rate * Probability(condition_on_data(model, event))

    derivative = Terms(
        average_rate(overestimate_rate, sp.Le(tau, a, evaluate=False)),
        -average_rate(underestimate_rate, sp.Gt(tau, a, evaluate=False)),
    )
    name = Partial(make_expected_loss_label(model, a), a)
    return make_sentence("Its derivative is"), make_equation(name, derivative, key=True)


def _apply_loss_weight(
    posterior: ParameterDistribution, weight: sp.Expr, lines: list[Line], solver: Solver
) -> tuple[ParameterDistribution, tuple[sp.Basic, ...]]:
    """Return `posterior` multiplied by `weight` and renormalized, and the conditions required."""
    if not posterior.model.has_parameter(weight):
        return posterior, ()
    support_assumptions = posterior.assume_later_supports(-1)
    discrete_parameters = [
        factor.variable for factor in posterior.factors if factor.family.discrete
    ]
    weighted_log_density = compute_log(weight * posterior.density, support_assumptions)
    normalized = normalize_kernel(
        weighted_log_density,
        posterior.model.parameters,
        discrete_parameters,
        support_assumptions,
        solver,
    )
    if isinstance(normalized, DivergentKernel):
        raise DeclinedError("the weight {} does not leave a finite posterior mean", weight)
    distributions = [
        make_sentence("{} for {}", f.named_distribution, f.variable)
        for f in normalized.factors
        if f.named_distribution
    ]
    if distributions:
        lines.append(make_sentence("The weighted posterior is {}.", distributions))
    return replace(
        posterior, factors=normalized.factors, assumptions=normalized.assumptions
    ), normalized.conditions


@rule("Bayes rule for a zero–one loss")
def derive_rule_for_zero_one_loss(
    goal: BayesRule, solver: Solver
) -> Step[BayesDecision | Nonexistent]:
    """The probability of error is least at the most probable value."""
    posterior, loss = goal.solve_posterior(solver).value.distribution, goal.loss
    a, (factor, *others) = loss.action, posterior.factors
    theta = factor.variable
    inequality_forms = [
        Indicator(sp.Ne(*pair, evaluate=False)) for pair in ((a, theta), (theta, a))
    ]
    equality_forms = [
        1 - Indicator(sp.Eq(*pair, evaluate=False)) for pair in ((a, theta), (theta, a))
    ]
    if (
        others
        or not factor.family.discrete
        or loss.value not in (*inequality_forms, *equality_forms)
    ):
        raise NotApplicableError
    mode = solver(PosteriorMode(goal.problem))
    assert not isinstance(mode.value, Nonexistent)
    lines = (
        *_define_expected_loss(goal, Terms(1, -make_posterior_label(posterior.model, a))),
        make_sentence("which is minimized at the posterior mode {}:", mode),
    )
    return _build_decision_step(goal, posterior, mode.value[theta], lines)


@rule("Bayes rule for missing by a margin")
def derive_rule_for_margin_loss(
    goal: BayesRule, solver: Solver
) -> Step[BayesDecision | Nonexistent]:
    """Under a symmetric unimodal density, the most probable interval of a given length is
    central.
    """
    posterior, loss = goal.solve_posterior(solver).value.distribution, goal.loss
    (factor, *others), a = posterior.factors, loss.action
    test = loss.value.condition if isinstance(loss.value, Indicator) else None
    if others or not isinstance(test, sp.Gt | sp.Ge | sp.Lt | sp.Le):
        raise NotApplicableError
    if test.gts != sp.Abs(a - factor.variable) or test.lts.has(a, factor.variable):
        raise NotApplicableError
    center = (
        find_distribution_center(factor.family, posterior.assumptions)
        if factor.family.continuous
        else None
    )
    if center is None:
        raise DeclinedError("the posterior density was not shown to be symmetric")
    mode = solver(PosteriorMode(goal.problem))
    lines = (
        *_define_expected_loss(goal, Probability(condition_on_data(posterior.model, test))),
        make_sentence(
            "The posterior is symmetric and unimodal, so this is minimized at its mode {}:", mode
        ),
    )
    return _build_decision_step(goal, posterior, center, lines)


@rule("Bayes rule by minimizing the expected loss")
def derive_rule_by_minimization(
    goal: BayesRule, solver: Solver
) -> Step[BayesDecision | Nonexistent]:
    """An expected loss that decreases up to a point and increases after it is minimized there."""
    step = goal.solve_posterior(solver)
    posterior, loss = step.value.distribution, goal.loss
    support_assumptions = posterior.assume_later_supports(-1)
    given = [loss.action > 0] if support_assumptions.is_positive(loss.target) else []
    a, name = loss.action, make_expected_loss_label(posterior.model, loss.action)
    mean = compute_expected_loss(posterior, loss, solver, everywhere=True)
    if isinstance(mean.value, Nonexistent):
        return _build_infinite_loss_step(mean, goal.loss.action)
    assumptions = posterior.assumptions.add_conditions(*given, *mean.conditions)
    if has_unevaluated_integral(mean.value) or any(c.has(a) for c in mean.conditions):
        raise DeclinedError("no closed form was found for the posterior expected loss")
    derivative = mean.value.diff(a)
    stationary_points = find_roots(derivative, a, assumptions)
    if stationary_points is None or len(stationary_points) != 1:
        raise DeclinedError("the equation for the best action was not solved")
    endpoints = ((sp.S.Zero if given else -sp.oo, "+", -1), (sp.oo, "-", 1))
    if support_assumptions.add_conditions(*given).is_nonnegative(
        simplify(loss.value.diff(a, 2), support_assumptions)
    ):
        reason = "The loss is convex in the action, so"
    elif all(
        find_sign_near(derivative, a, endpoint, side, assumptions) == sign  # type: ignore[arg-type]
        for endpoint, side, sign in endpoints
    ):
        reason = "It is first decreasing and then increasing, so"
    else:
        raise DeclinedError(
            "the stationary point of the expected loss was not shown to be its minimum"
        )
    lines = (
        *_define_expected_loss(goal),
        make_sentence("Under {},", step),
        *mean.build_concluding_lines(name, mean.value, key=False),
        make_sentence(f"{reason} the minimum is at the root of"),
        make_equation(Partial(name, a), derivative, 0, key=True),
        make_sentence("which is"),
    )
    return _build_decision_step(
        goal, posterior, simplify(stationary_points[0], assumptions), lines, mean.conditions
    )


@rule("Bayes rule as the root of an equation")
def derive_rule_as_implicit_root(
    goal: BayesRule, solver: Solver
) -> Step[BayesDecision | Nonexistent]:
    """The mean of a convex loss is least where the mean of its derivative changes sign."""
    step = goal.solve_posterior(solver)
    posterior, loss = step.value.distribution, goal.loss
    a, support_assumptions = loss.action, posterior.assume_later_supports(-1)
    is_positive = support_assumptions.is_positive(loss.target)
    assumptions = support_assumptions.add_conditions(a > 0) if is_positive else support_assumptions
    derivatives = {side: loss.restrict_to_side(side, assumptions).diff(a) for side in (-1, 1)}
    for side, derivative in derivatives.items():
        side_assumptions = assumptions.add_conditions(side * (a - loss.target) > 0)
        if derivative == 0 or not (
            side_assumptions.is_nonnegative(side * derivative)
            and side_assumptions.is_nonnegative(derivative.diff(a))
        ):
            raise DeclinedError("the loss was not shown to be convex in the action")
    if len(posterior.factors) > 1 or not posterior.factors[0].family.continuous:
        raise NotApplicableError
    family = posterior.factors[0].family
    derivative = simplify(derivatives[1], assumptions)
    if not is_zero(derivatives[1] - derivatives[-1], assumptions):
        below, above = Indicator(a < loss.target), Indicator(a >= loss.target)
        derivative = simplify(derivatives[-1], assumptions) * below + derivative * above
    kernel = sp.Mul(
        *(f for f in sp.Mul.make_args(family.density) if family.variable in f.free_symbols)
    )
    mean = build_unevaluated_integral(derivative * kernel, family)
    implicit_equation = ImplicitUnknown(
        posterior.expand_abbreviations(mean),
        VariableRange(a, sp.S.Zero if is_positive else -sp.oo, sp.oo),
    )
    intro = make_sentence(
        "The loss is convex in the action, so its mean under {} is minimized where its derivative "
        "has mean zero. No closed form was found, and {} is the action {} that solves",
        step,
        make_rule_label(goal.problem, goal.loss.target),
        a,
    )
    return Step(BayesDecision(a, a, implicit_equation), (intro, make_equation(mean, 0, key=True)))

"""The posterior of vector and matrix parameters, its full conditionals and its summaries."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field, replace
from operator import attrgetter
from typing import Any, Literal

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Factors, Variance, make_label
from symstat.algebra.functions import Law
from symstat.algebra.matrix.differentials import compute_jacobian
from symstat.algebra.matrix.nodes import (
    PositiveDefinite,
    get_shape,
    is_matrix,
    is_scale_parameter,
)
from symstat.algebra.matrix.normal_form import expand_logarithm, normalize
from symstat.algebra.matrix.operations import invert, multiply, transpose
from symstat.engine.result import Question, Topic
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import Check, Line, Step, make_equation, make_relation, make_sentence
from symstat.models.model import StatisticalModel, Target
from symstat.records import record
from symstat.results import kinds
from symstat.theory.bayes.labels import (
    condition_on_data,
    make_marginal_label,
    make_mode_label,
    make_posterior_label,
)
from symstat.theory.bayes.prior import BayesProblem
from symstat.theory.likelihood import LogLikelihood
from symstat.theory.matrix.kernels import find_normal_kernel
from symstat.theory.matrix.normal_estimate import is_affine
from symstat.theory.matrix.posterior_factors import (
    KernelFactorization,
    NormalFactor,
    ScaleFactor,
    build_density,
)
from symstat.theory.matrix.statistics import (
    define_covariances,
    list_inverse_conditions,
    list_residual_sums,
    simplify_matrix,
)
from symstat.verification.matrix.posterior import (
    check_posterior_density,
    check_posterior_mode,
    check_posterior_moment,
)

Statistic = Literal["mean", "variance", "mode"]


@record
class MatrixUpdate:
    """The posterior `density` is the product of `conditionals`, each given the later parameters.

    `distributions` names those in the model's order. `marginal` is None under an improper prior.
    """

    distributions: tuple[Law, ...]
    density: sp.Expr
    marginal: sp.Expr | None
    conditionals: tuple[tuple[sp.Symbol, sp.Expr], ...]
    factorization: Any = field(compare=False, repr=False)


def _build_prior_density(problem: BayesProblem) -> sp.Expr:
    if problem.kind not in ("given", "flat"):
        raise DeclinedError("with vectors, the prior must be flat or a named distribution")
    return sp.Mul(*(family.density for family, _ in problem.distributions))


@record
class MatrixPosterior(Goal[MatrixUpdate]):
    """The posterior of all the parameters, or of `parameter` given all the others."""

    problem: BayesProblem
    parameter: sp.Symbol | None = None

    def list_rules(self) -> Sequence[Rule[Any, MatrixUpdate]]:
        return (derive_posterior_by_kernels,)

    def check(self, step: Step[MatrixUpdate]) -> Sequence[Check]:
        model, update = self.problem.model, step.value
        parameters = [theta for theta, _ in update.conditionals]
        claim = (parameters, update.density, update.marginal, step.conditions)
        return (check_posterior_density(model, _build_prior_density(self.problem), *claim),)


def _require_full_support(problem: BayesProblem, parameters: Sequence[sp.Symbol]) -> None:
    """Decline if a prior or a condition truncates the range of one of `parameters`."""
    conditions = [
        *problem.model.assumptions.conditions,
        *(c for family, _ in problem.distributions for c in family.support),
    ]
    for theta in parameters:
        bounds = (c for c in conditions if c.has(theta))
        is_truncated = any(
            not (is_scale_parameter(theta) and c.args == (theta, 0) and c.gts == theta)
            for c in bounds
        )
        is_smooth = all(f.continuous and len(f.pieces) == 1 for f, _ in problem.distributions)
        if is_truncated or theta.is_integer or not is_smooth:
            raise DeclinedError("the range of {} is restricted", theta)


@record
class _JointKernel(Goal[sp.Expr]):
    """The logarithm of the prior density times the likelihood."""

    problem: BayesProblem

    def list_rules(self) -> Sequence[Rule[Any, sp.Expr]]:
        return (derive_joint_kernel,)

    def check(self, step: Step[sp.Expr]) -> Sequence[Check]:
        # Each posterior that is read from this kernel is checked against the densities.
        return ()


@rule("Bayes' theorem in vectors")
def derive_joint_kernel(goal: _JointKernel, solver: Solver) -> Step[sp.Expr]:
    """The posterior density is proportional to the prior density times the likelihood."""
    problem, model = goal.problem, goal.problem.model
    prior, label = _build_prior_density(problem), make_label("pi", *model.parameters)
    loglikelihood = solver(LogLikelihood(model))
    priors = [
        make_relation(f.variable, "~", distribution)
        for f, distribution in problem.distributions
        if distribution
    ]
    likelihood = sp.exp(make_label("loglikelihood", *model.parameters))
    lines = (
        make_sentence("With {}, the prior density is", priors or "a flat prior"),
        make_equation(label, prior),
        make_sentence("By Bayes' theorem and {},", loglikelihood),
        make_relation(make_posterior_label(model), "propto", Factors(label, likelihood)),
    )
    return Step(loglikelihood.value + expand_logarithm(prior), lines)


@rule("Posterior by normal and Wishart kernels")
def derive_posterior_by_kernels(goal: MatrixPosterior, solver: Solver) -> Step[MatrixUpdate]:
    """A kernel whose exponent is quadratic is normal, and one of the form det Xᵃ exp(−tr AX/2) is
    Wishart. Integrating out one parameter leaves the marginal kernel of the others.
    """
    problem, model = goal.problem, goal.problem.model
    unknown = model.parameters if goal.parameter is None else (goal.parameter,)
    fixed = [theta for theta in model.parameters if theta not in unknown]
    _require_full_support(problem, unknown)
    joint = solver(_JointKernel(problem))
    conditional_model = replace(model, parameters=unknown, known=(*model.known, *fixed))
    groups = _list_groups(
        problem, conditional_model, solver.require_step(LogLikelihood(model)).value
    )
    subscript = str(model.parameters.index(goal.parameter) + 1) if fixed else "n"
    factorization = KernelFactorization(conditional_model, joint.value, fixed, subscript, groups)
    if fixed:
        factorization.lines.append(make_sentence("Hold {} fixed in {}.", fixed, joint))
    for theta in sorted(unknown, key=is_scale_parameter):
        (
            factorization.integrate_scale
            if is_scale_parameter(theta)
            else factorization.integrate_location
        )(theta)
    lines, expand = list[Line](factorization.lines), factorization.expand_names
    distributions = {factor.parameter: factor.distribution for factor in factorization.factors}
    densities = {
        theta: build_density(distribution, theta) for theta, distribution in distributions.items()
    }
    named, marginal_lines = [sp.Mul(*densities.values()), *distributions.values()], list[Line]()
    marginal = None
    if problem.kind == "given" and not fixed:
        named.append(marginal := factorization.compute_integral())
        marginal_lines = [
            make_sentence("The normalizing constants give the marginal density of the sample:"),
            make_equation(make_marginal_label(model), marginal),
        ]
    update = MatrixUpdate(
        tuple(expand(distributions[theta]) for theta in unknown),
        expand(named[0]),
        marginal and expand(marginal),
        tuple((theta, expand(density)) for theta, density in densities.items()),
        factorization,
    )
    named.append(sp.Tuple(*(distributions[theta] for theta in unknown)))
    return Step(
        update,
        (*lines, *define_covariances(update.density), *marginal_lines),
        _list_propriety_conditions(factorization) if problem.kind == "flat" else (),
        short_forms={expand(formula): formula for formula in named},
        result_lines={kinds.MARGINAL.name: marginal_lines},
    )


def _list_groups(
    problem: BayesProblem, model: StatisticalModel, loglikelihood: sp.Expr
) -> list[sp.Expr]:
    """Return the residual sums of squares, and the deviations of the estimates from the prior."""
    estimates = {
        theta: simplify_matrix(kernel.mean, model)
        for theta in model.parameters
        if not is_scale_parameter(theta) and (kernel := find_normal_kernel(loglikelihood, theta))
    }
    deviations = (
        total.xreplace(estimates)
        for family, _ in problem.distributions
        for total in sp.ordered(family.density.atoms(sp.Add))
        if is_matrix(total) and family.variable in total.args
    )
    return [*list_residual_sums(model, estimates), *deviations]


def _list_propriety_conditions(factorization: KernelFactorization) -> tuple[sp.Basic, ...]:
    """Return the conditions under which each factor is a distribution."""
    conditions = list(
        list_inverse_conditions(factorization.model, *factorization.definitions.values())
    )
    for factor in factorization.factors:
        if isinstance(factor, ScaleFactor):
            rate = factorization.expand_names(factor.rate)
            conditions.append(sp.Gt(factor.degrees, get_shape(rate)[0] - 1))
            conditions.append(
                PositiveDefinite(rate) if is_matrix(rate) else sp.Gt(rate, 0, evaluate=False)
            )
    return tuple(conditions)


@record
class PosteriorStatistic(Goal[sp.Expr]):
    problem: BayesProblem
    target: sp.Expr
    statistic: Statistic

    def list_rules(self) -> Sequence[Rule[Any, sp.Expr]]:
        return (derive_statistic_from_factors,)

    def check(self, step: Step[sp.Expr]) -> Sequence[Check]:
        model, claim = self.problem.model, (self.target, step.value, step.conditions)
        if self.statistic == "mode":
            return (check_posterior_mode(model, _build_prior_density(self.problem), *claim),)
        conditionals = step.uses[0].value.conditionals
        return (check_posterior_moment(model, conditionals, self.statistic == "variance", *claim),)

    @property
    def label(self) -> sp.Expr:
        model = self.problem.model
        if self.statistic == "mode":
            return make_mode_label(model, self.target)
        return (Expectation if self.statistic == "mean" else Variance)(
            condition_on_data(model, self.target)
        )


@rule("Moments and mode of normal and Wishart factors")
def derive_statistic_from_factors(goal: PosteriorStatistic, solver: Solver) -> Step[sp.Expr]:
    """A Wishart matrix with ν degrees of freedom and scale V has mean νV, and its inverse has mean
    V⁻¹/(ν − d − 1). By the tower property, a conditional moment is averaged over those.
    """
    model, target = goal.problem.model, goal.target
    posterior = solver(MatrixPosterior(goal.problem))
    factors, conditions = posterior.value.factorization.factors, list[sp.Basic]()
    involved = [factor for factor in factors if target.has(factor.parameter)]
    sides = []
    match goal.statistic, involved:
        case "mean", _:
            value = _average_over_factors(target, factors, model, conditions)
        case "mode", [NormalFactor() as factor]:
            value = factor.mean
        case "mode", [ScaleFactor(_, power, _, rate, degrees)]:
            multiplier = sp.expand(degrees - power * (get_shape(rate)[0] + 1))
            value = multiplier * invert(rate) if power == 1 else rate / multiplier
            conditions += [sp.Gt(multiplier, 0)] * (power == 1)
        case "variance", [NormalFactor() as factor] if is_affine(
            target, model, (factor.parameter,)
        ):
            jacobian = compute_jacobian(target, factor.parameter)
            covariance = normalize(multiply(jacobian, factor.covariance, transpose(jacobian)))
            value = _average_over_factors(covariance, factors, model, conditions)
            sides = [Expectation(condition_on_data(model, covariance))] * model.has_parameter(
                covariance
            )
        case "variance", [ScaleFactor(theta, power, degrees, rate)] if target == theta:
            value = 2 * degrees / rate**2
            if power == -1:
                value = 2 * rate**2 / ((degrees - 2) ** 2 * (degrees - 4))
                conditions.append(sp.Gt(degrees, 4))
        case _:
            raise DeclinedError("the target is not linear in one parameter")
    opening = "By {} and the tower property," if sides else "By {},"
    lines = (make_sentence(opening, posterior), make_equation(goal.label, *sides, value, key=True))
    expanded = posterior.value.factorization.expand_names(value)
    return Step(
        expanded,
        lines,
        model.assumptions.remove_implied_conditions(conditions),
        short_forms={expanded: value},
    )


def _average_over_factors(
    expr: sp.Expr,
    factors: Sequence[NormalFactor | ScaleFactor],
    model: StatisticalModel,
    conditions: list[sp.Basic],
) -> sp.Expr:
    """Return the posterior mean of `expr`, and add the `conditions` under which it is finite."""
    for factor in (factor for factor in factors if expr.has(factor.parameter)):
        theta = factor.parameter
        only_theta = replace(model, parameters=(theta,))
        if isinstance(factor, NormalFactor):
            options = [(expr, factor.mean, sp.true)]
        else:
            size = get_shape(theta)[0]
            excess = sp.expand(factor.degrees - size - 1)
            means = [
                (factor.degrees * invert(factor.rate), sp.true),
                (factor.rate / excess, sp.Gt(excess, 0)),
            ][:: int(factor.power)]
            options = [
                (expr, *means[0]),
                (normalize(expr.xreplace({theta: invert(theta)})), *means[1]),
            ]
        for form, mean, condition in options:
            if is_affine(form, only_theta, (theta,)):
                expr = form.xreplace({theta: mean})
                conditions.append(condition)
                break
        else:
            raise DeclinedError("the target is not linear in {} or in its inverse", theta)
    return expr


def _get_distributions(update: MatrixUpdate) -> Any:
    return update.distributions if update.distributions[1:] else update.distributions[0]


def build_matrix_bayes_topics(problem: BayesProblem, targets: Sequence[Target]) -> list[Topic]:
    model, posterior = problem.model, MatrixPosterior(problem)
    questions = [
        Question(
            kinds.POSTERIOR,
            make_sentence("Posterior of {}", model.parameters),
            posterior,
            _get_distributions,
        ),
        Question(kinds.POSTERIOR_DENSITY, None, posterior, attrgetter("density")),
    ]
    if problem.kind == "given":
        caption, label = make_sentence("Marginal density of the sample"), make_marginal_label(model)
        questions.append(
            Question(kinds.MARGINAL, caption, posterior, attrgetter("marginal"), symbol=label)
        )
    requests: list[tuple[Any, Statistic, Any, sp.Expr]] = []
    for target in targets:
        requests.append((kinds.POSTERIOR_MEAN, "mean", target, target.value))
        if get_shape(target.value)[1] == 1:
            requests.append((kinds.POSTERIOR_VARIANCE, "variance", target, target.value))
    requests += [(kinds.POSTERIOR_MODE, "mode", theta, theta) for theta in model.parameters]
    summaries = []
    for kind, statistic, argument, value in requests:
        goal = PosteriorStatistic(problem, value, statistic)
        is_joint = statistic == "mode" and len(model.parameters) > 1
        caption = make_sentence(
            "{} at the joint posterior mode" if is_joint else f"Posterior {statistic} of {{}}",
            value,
        )
        summaries.append(Question(kind, caption, goal, arguments=(argument,), symbol=goal.label))
    conditionals = [
        Question(kind, caption, MatrixPosterior(problem, theta), read, arguments=(theta,))
        for theta in model.parameters * (len(model.parameters) > 1)
        for kind, caption, read in (
            (
                kinds.FULL_CONDITIONAL,
                make_sentence("Full conditional of {}", theta),
                _get_distributions,
            ),
            (kinds.FULL_CONDITIONAL_DENSITY, None, attrgetter("density")),
        )
    ]
    hint = make_sentence(
        "Multiply prior by likelihood, and recognize the kernel in each parameter."
    )
    sections = (
        ("posterior", "Prior and posterior", questions, "posterior"),
        (
            "posterior-summaries",
            "Posterior mean, variance and mode",
            summaries,
            "posterior mean, variance and mode",
        ),
        ("full-conditionals", "Full conditionals", conditionals, "full conditional distributions"),
    )
    return [
        Topic(
            name,
            make_sentence(title),
            tuple(section),
            make_sentence(f"Find the {subject} of {{}}.", model.parameters),
            hint,
        )
        for name, title, section, subject in sections
        if section
    ]

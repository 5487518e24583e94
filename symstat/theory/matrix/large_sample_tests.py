"""Likelihood ratio, Wald and score tests in a model with vectors, and the choice of a test."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import sympy as sp

from symstat.algebra.display_nodes import Factors, Terms, Tilde, make_label
from symstat.algebra.matrix.nodes import get_shape, is_matrix, make_matrix_label
from symstat.algebra.matrix.normal_form import normalize
from symstat.algebra.matrix.operations import invert, is_symmetric, make_quadratic_form, make_trace
from symstat.builder.hypotheses import TestingProblem
from symstat.engine.result import Nonexistent
from symstat.engine.solver import (
    DeclinedError,
    MatrixTheory,
    NotApplicableError,
    Solver,
    rule,
)
from symstat.engine.step import (
    Chain,
    Check,
    Line,
    Relation,
    Step,
    make_definition,
    make_sentence,
)
from symstat.models.model import StatisticalModel, Target
from symstat.theory.cramer_rao import CramerRaoBound
from symstat.theory.hypothesis_tests.chi_squared_limit import (
    LargeSampleStatistic,
    assemble_chi_squared_test,
)
from symstat.theory.hypothesis_tests.goal import BestTest
from symstat.theory.hypothesis_tests.large_sample import AsymptoticTest
from symstat.theory.hypothesis_tests.null_fit import ParameterFit
from symstat.theory.hypothesis_tests.records import HypothesisTest
from symstat.theory.hypothesis_tests.statements import NULL_LABEL, state_hypotheses
from symstat.theory.likelihood import LogLikelihood, Score
from symstat.theory.matrix.exact_tests import (
    derive_linear_hypothesis_test,
    derive_variance_test,
    find_side,
    list_differences,
)
from symstat.theory.matrix.kernels import WishartKernel
from symstat.theory.matrix.maximization import MatrixMaximum, maximize_objective
from symstat.theory.matrix.normal_estimate import (
    compute_quadratic_form,
    estimate_linear_target,
    fit_least_squares,
    is_affine,
)
from symstat.theory.matrix.statistics import (
    define_covariances,
    list_inverse_conditions,
    list_residual_sums,
    mark_estimates,
    simplify_matrix,
)
from symstat.theory.mle.estimate import MleSolution
from symstat.theory.mle.goal import MaximumLikelihood
from symstat.verification.matrix.inference import check_exact_test
from symstat.verification.matrix.large_samples import check_large_sample_test

_THEOREMS = {"lr": "By Wilks's theorem", "wald": "By the asymptotic normality of the MLE"}


def _start_test(problem: TestingProblem, solver: Solver) -> tuple[sp.Expr, ...]:
    """State the hypotheses, and return the differences that are 0 under the null hypothesis."""
    if find_side(problem):
        raise DeclinedError("with vectors, a large-sample test must be two-sided")
    model, differences = problem.model, list_differences(problem)
    # Otherwise the constraints may be singular, or on the boundary, where the χ² limit fails.
    if not all(is_affine(difference, model, model.parameters) for difference in differences):
        raise DeclinedError("with vectors, a large-sample test needs linear constraints")
    for theta in (theta for theta in model.parameters if problem.null.has(theta)):
        bounds = (c for c in model.assumptions.conditions if c.is_Relational and c.has(theta))
        if any(not (theta.is_positive and c.args == (theta, 0)) for c in bounds):
            raise DeclinedError("the null value of {} was not shown to be inside its range", theta)
    state_hypotheses(problem, solver)
    return differences


def _count_constraints(difference: sp.Expr) -> sp.Expr:
    rows, columns = get_shape(difference)
    return rows * (rows + 1) / 2 if is_symmetric(difference) else rows * columns


def _make_statistic_name(goal: AsymptoticTest) -> sp.Expr:
    model = goal.problem.model
    if goal.method == "lr":
        return -2 * sp.log(model.create_unique_symbol("Lambda", "R"), evaluate=False)
    return model.create_unique_symbol(*(("W", "W_n") if goal.method == "wald" else ("R", "R_n")))


def _finish_test(
    goal: AsymptoticTest,
    value: sp.Expr,
    lines: Sequence[Line],
    conditions: Sequence[sp.Basic] = (),
    solution: MleSolution | None = None,
) -> Step[HypothesisTest]:
    """Return the test of the statistic `value`, which may contain the unknowns of `solution`."""
    problem, model = goal.problem, goal.problem.model
    fits = (
        [ParameterFit(solution.values, solution.unknowns, solution.equations)] if solution else []
    )
    accents = {u: mark_estimates(u, model) for fit in fits for u in fit.unknowns}
    statistic = LargeSampleStatistic(
        value, _make_statistic_name(goal), tuple(fits), tuple(lines), sp.S.Zero, accents
    )
    df = sp.Add(*map(_count_constraints, list_differences(problem)))
    theorem = _THEOREMS.get(goal.method, "By the central limit theorem")
    step = assemble_chi_squared_test(problem, statistic, theorem, {}, df, 0)
    return replace(step, conditions=tuple(conditions), random=False)


@rule("Large-sample tests of a linear hypothesis")
def derive_test_from_residuals(goal: AsymptoticTest, solver: Solver) -> Step[HypothesisTest]:
    """A linear constraint adds a quadratic form to the residual sum of squares. The likelihood
    ratio, Wald and score statistics are increasing functions of it.
    """
    problem, model = goal.problem, goal.problem.model
    fit = fit_least_squares(model, solver)
    estimate = estimate_linear_target(fit, *_start_test(problem, solver))
    form, scale = model.create_unique_symbol("Q", "D"), estimate.scale
    value = compute_quadratic_form(estimate.estimate, estimate.estimated_covariance)
    lines = [*estimate.describe(), make_sentence("Let"), make_definition(form, value)]
    if scale is None:
        statistic = form
        lines.append(make_sentence("The log-likelihood is quadratic in the means."))
    else:
        ratio = 1 + form / scale.degrees
        statistic = {
            "lr": scale.divisor * sp.log(ratio),
            "wald": scale.divisor * form / scale.degrees,
            "score": scale.divisor * form / (scale.degrees + form),
        }[goal.method]
        subject = (
            "the determinant of the MLE of {}" if is_matrix(scale.variance) else "the MLE of {}"
        )
        template = f"The constraint multiplies {subject}, whose divisor is {{}}, by {{}}."
        lines.append(make_sentence(template, scale.variance, scale.divisor, ratio))
    name = _make_statistic_name(goal)
    opening = (
        make_sentence("the likelihood ratio {} has", name.args[-1].args[0])
        if goal.method == "lr"
        else "the statistic is"
    )
    lines += [make_sentence("So {}", opening), make_definition(name, statistic, key=True)]
    expanded = fit.expand_names(statistic.xreplace({form: value}))
    return _finish_test(goal, expanded, lines, estimate.conditions)


def solve_mle(model: StatisticalModel, solver: Solver) -> MleSolution:
    solution = solver(MaximumLikelihood(model)).value
    if isinstance(solution, Nonexistent):
        raise DeclinedError("{}", solution.reason)
    return solution


def solve_asymptotic_covariance(
    model: StatisticalModel, target: sp.Expr, solver: Solver
) -> Step[sp.Expr]:
    """Return the step of the covariance of the MLE of `target`, at the true parameters."""
    if get_shape(target)[1] != 1:
        raise DeclinedError("this method needs a scalar or a vector, and {} is a matrix", target)
    bound = solver(CramerRaoBound(model, Target("", target)))
    if isinstance(bound.value, Nonexistent):
        raise DeclinedError("{}", bound.value.reason)
    return replace(bound, value=bound.value)


@rule("Wald test in vectors")
def derive_vector_wald_test(goal: AsymptoticTest, solver: Solver) -> Step[HypothesisTest]:
    """The estimated constraint, in the metric of its estimated covariance, tends to χ²."""
    model = goal.problem.model
    difference, *others = _start_test(goal.problem, solver) if goal.method == "wald" else (None,)
    if difference is None:
        raise NotApplicableError
    if others:
        raise DeclinedError("write the constraints as one equation, such as C*beta = 0")
    solution = solve_mle(model, solver)
    covariance = solve_asymptotic_covariance(model, difference, solver).value
    form = compute_quadratic_form(difference, covariance)
    lines: list[Line] = [
        make_sentence("That bound is the asymptotic covariance of the MLE. At the MLE, it gives"),
        make_definition(_make_statistic_name(goal), mark_estimates(form, model), key=True),
    ]
    conditions = [c for c in list_inverse_conditions(model, form) if not model.has_parameter(c)]
    return _finish_test(goal, form.xreplace(solution.values), lines, conditions, solution)


def _fit_under_null(
    problem: TestingProblem, loglikelihood: sp.Expr
) -> tuple[dict[sp.Symbol, sp.Expr], dict[sp.Symbol, sp.Expr], sp.Expr]:
    """Return the parameters that the null hypothesis fixes, the MLEs of the others under it, and
    the maximum.
    """
    model, fixed = problem.model, dict[sp.Symbol, sp.Expr]()
    for equation in sp.And.make_args(problem.null):
        for theta, value in (equation.args, equation.args[::-1]):
            if theta in model.parameters and theta not in fixed and not value.has(theta, *fixed):
                fixed = {p: v.xreplace({theta: value}) for p, v in fixed.items()} | {theta: value}
                break
        else:
            raise DeclinedError("the fit under this constraint was not found; try --method wald")
    free = tuple(theta for theta in model.parameters if theta not in fixed)
    objective = loglikelihood.xreplace(fixed)
    if not free:
        return fixed, {}, objective
    assumptions = model.assumptions.drop_conditions_on(*fixed)
    maximum = maximize_objective(objective, free, replace(model, assumptions=assumptions))
    groups = list_residual_sums(
        model, {p: fixed.get(p, p).xreplace(maximum.values) for p in model.parameters}
    )
    fitted = {p: simplify_matrix(value, model, groups) for p, value in maximum.values.items()}
    return fixed, fitted, _evaluate_maximum(objective, maximum)


def _evaluate_maximum(objective: sp.Expr, maximum: MatrixMaximum) -> sp.Expr:
    """Return the maximum of `objective`, in which each scale parameter stands for its maximizer.

    There the trace in a Wishart kernel is a constant.
    """
    for stage in maximum.stages:
        theta, kernel = stage.parameter, stage.kernel
        if isinstance(kernel, WishartKernel):
            power = invert(theta) if kernel.power == -1 else theta**kernel.power
            constant = get_shape(theta)[0] * kernel.exponent / kernel.power
            objective += make_trace(power * kernel.rate) / 2 - constant
        else:
            objective = objective.xreplace({theta: stage.value})
    return normalize(objective)


def _add_tildes(parameters: Iterable[sp.Symbol]) -> dict[sp.Symbol, sp.Expr]:
    return {theta: make_matrix_label(Tilde(theta), theta) for theta in parameters}


def _describe_null_fit(fitted: dict[sp.Symbol, sp.Expr]) -> list[Line]:
    definitions = [make_definition(name, fitted[p]) for p, name in _add_tildes(fitted).items()]
    opening = make_sentence("Under {}, maximizing in the other parameters gives", NULL_LABEL)
    return [opening, *definitions] if fitted else []


@rule("Likelihood ratio test in vectors")
def derive_vector_ratio_test(goal: AsymptoticTest, solver: Solver) -> Step[HypothesisTest]:
    """Under the null hypothesis, −2 log Λ tends to χ² with as many degrees as constraints."""
    problem, model = goal.problem, goal.problem.model
    if goal.method != "lr":
        raise NotApplicableError
    _start_test(problem, solver)
    loglikelihood = solver(LogLikelihood(model))
    fixed, fitted, restricted = _fit_under_null(problem, loglikelihood.value)
    solution, unrestricted = solve_mle(model, solver), loglikelihood.value
    hats, tildes = {p: mark_estimates(p, model) for p in model.parameters}, _add_tildes(fitted)
    scales = []
    if solution.is_closed_form:
        maximum = maximize_objective(unrestricted, model.parameters, model)
        unrestricted = _evaluate_maximum(unrestricted, maximum)
        scales = [p for p in model.parameters if unrestricted.has(p)]
    difference = 2 * (unrestricted.xreplace(hats) - restricted.xreplace(tildes))
    named = simplify_matrix(difference, model, [solution.values[p] for p in scales])
    named = named.xreplace({solution.values[p]: hats[p] for p in scales})
    values = {hats[p]: v for p, v in solution.values.items()} | {
        tildes[p]: v for p, v in fitted.items()
    }
    null_point = (fixed.get(p, p).xreplace(tildes) for p in model.parameters)
    first, second = (make_label("loglikelihood", *point) for point in (hats.values(), null_point))
    name = _make_statistic_name(goal)
    sides: tuple[tuple[Relation, sp.Expr], ...] = (
        ("=", Factors(2, Terms(first, -second))),
        ("=", named),
    )
    lines = [
        *_describe_null_fit(fitted),
        make_sentence("By {}, the likelihood ratio {} has", loglikelihood, name.args[-1].args[0]),
        Chain(name, sides, key=True, defines=True),
        *define_covariances(named),
    ]
    return _finish_test(
        goal,
        named.xreplace(values),
        lines,
        list_inverse_conditions(model, *fitted.values()),
        solution,
    )


@rule("Score test in vectors")
def derive_vector_score_test(goal: AsymptoticTest, solver: Solver) -> Step[HypothesisTest]:
    """At the null fit, the score in the metric of the inverse information tends to χ²."""
    problem, model = goal.problem, goal.problem.model
    if goal.method != "score":
        raise NotApplicableError
    _start_test(problem, solver)
    fixed, fitted, _ = _fit_under_null(problem, solver.require_step(LogLikelihood(model)).value)
    (theta, value), *others = fixed.items()
    if others or model.has_parameter(value):
        raise DeclinedError("with vectors, a score test must fix one parameter at a constant")
    score = solver(Score(model))
    covariance = solve_asymptotic_covariance(model, theta, solver).value
    form = make_quadratic_form(score.value[model.parameters.index(theta)], covariance)
    lines = [
        *_describe_null_fit(fitted),
        make_sentence(
            "That bound is a block of the inverse information. With the score {} at {},",
            score,
            NULL_LABEL,
        ),
        make_definition(
            _make_statistic_name(goal), form.xreplace(fixed | _add_tildes(fitted)), key=True
        ),
    ]
    return _finish_test(
        goal, form.xreplace(fixed | fitted), lines, list_inverse_conditions(model, *fitted.values())
    )


@rule("Large-sample test in vectors")
def derive_test_in_large_samples(goal: BestTest, solver: Solver) -> Step[HypothesisTest]:
    """Where no exact test is found, the likelihood ratio or Wald test has the size in the limit."""
    ratio_test = solver.try_solve(AsymptoticTest(goal.problem, "lr"))
    step = (
        solver.use_step(ratio_test) if ratio_test else solver(AsymptoticTest(goal.problem, "wald"))
    )
    remark = make_sentence("No exact test was found, so this large-sample test is used.")
    return Step(step.value, (remark,), short_forms=step.short_forms)


def _check_best_test(goal: BestTest, step: Step[HypothesisTest]) -> Sequence[Check]:
    if step.value.df is not None:
        return step.checks_of_uses
    problem = goal.problem
    claim = (list_differences(problem), problem.size, step.value, step.conditions)
    return (check_exact_test(problem.model, *claim),)


def _check_asymptotic_test(goal: AsymptoticTest, step: Step[HypothesisTest]) -> Sequence[Check]:
    problem = goal.problem
    claim = (list_differences(problem), goal.method, problem.size, step.value, step.conditions)
    return (check_large_sample_test(problem.model, *claim),)


BEST_TEST = MatrixTheory(
    (derive_linear_hypothesis_test, derive_variance_test, derive_test_in_large_samples),
    _check_best_test,
)
ASYMPTOTIC_TEST = MatrixTheory(
    (
        derive_test_from_residuals,
        derive_vector_wald_test,
        derive_vector_ratio_test,
        derive_vector_score_test,
    ),
    _check_asymptotic_test,
)

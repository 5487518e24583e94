"""The standard errors of a fit, and its correction for bias."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.derivative import compute_derivative
from symstat.algebra.display_nodes import (
    Factors,
    Hat,
    Tilde,
    Transposed,
    make_difference,
    make_label,
)
from symstat.algebra.functions import Cdf, Quantile
from symstat.algebra.sample import Summary
from symstat.algebra.simplify import compute_cost, simplify
from symstat.engine.result import Nonexistent, Question
from symstat.engine.solver import DeclinedError, Goal, RefutedError, Rule, Solver, rule
from symstat.engine.step import (
    Chain,
    Check,
    Line,
    Relation,
    Sentence,
    Step,
    make_equation,
    make_sentence,
)
from symstat.fitting.likelihood import get_likelihood
from symstat.fitting.model_fit import (
    FitNumberGoal,
    FitOnData,
    FitRequest,
    ModelFit,
    NumberOutcome,
    add_hats,
    format_decimal,
    get_used_value,
    propagate_nonexistence,
)
from symstat.fitting.reevaluation import EvaluationBackend, check_formula_value, require_agreement
from symstat.fitting.result_numbers import NumericResult
from symstat.fitting.statistics import evaluate_on_data
from symstat.io.load import DataSet
from symstat.models.model import StatisticalModel, Target
from symstat.notation.annotation_nodes import Inverse
from symstat.numeric.evaluation.evaluate import evaluate, evaluate_precisely
from symstat.records import record
from symstat.theory.information import FisherInformation
from symstat.theory.likelihood import list_support_conditions
from symstat.theory.mle.breakpoints import find_breakpoint
from symstat.theory.mle.problem_setup import build_mle_setup

_MAX_FORMULA_COST = 70
_DIGITS = 60
# A formula that contains one of these has only float precision.
_FLOAT_PRECISION_NODES = (Summary, sp.Integral, sp.Sum, Cdf, Quantile)


@record
class EstimateCovariance:
    """The inverse of the information at the estimate, for the parameters that have one."""

    parameters: tuple[sp.Symbol, ...]
    matrix: sp.ImmutableMatrix
    exclusion_reasons: dict[sp.Symbol, Sentence]
    information: tuple[tuple[sp.Expr, ...], ...] = ()


@record
class FitCovariance(Goal[EstimateCovariance]):
    fitting: FitRequest

    def list_rules(self) -> Sequence[Rule[Any, EstimateCovariance]]:
        return (
            derive_covariance_from_observed
            if self.fitting.model.censored
            else derive_covariance_from_expected,
        )

    def check(self, step: Step[EstimateCovariance]) -> Sequence[Check]:
        if not self.fitting.model.censored:
            return ()  # The rule carries the checks of the expected information.
        return (_check_curvature(self.fitting, get_used_value(step, ModelFit), step.value),)


def _check_curvature(fitting: FitRequest, fit: ModelFit, covariance: EstimateCovariance) -> Check:
    """Check the covariance C by second differences: the curvature along Lu is −|u|², if C = LLᵀ."""
    model, count = fitting.model, len(covariance.parameters)
    likelihood = get_likelihood(model, fitting.data)
    symmetric = (covariance.matrix + covariance.matrix.T) / 2
    factor = np.array(symmetric.cholesky(hermitian=False), dtype=float)
    axes = np.eye(count)
    units = np.array([axes[i] + axes[j] for i in range(count) for j in range(i + 1)]).T
    units /= np.linalg.norm(units, axis=0)
    center = np.array([[fit.values[theta]] for theta in covariance.parameters])
    originals = build_mle_setup(model, use_endpoints=False).substitutions
    formulas = [originals.get(theta, theta) for theta in model.parameters]
    for step_size in (0.02, 0.001):
        steps = step_size * factor @ units
        points = center + np.hstack([0 * center, steps, -steps])
        values = dict(zip(covariance.parameters, points, strict=True))
        center_value, *others = likelihood.evaluate(evaluate(formulas, values))
        curvatures = (
            np.reshape(np.subtract(others, center_value), (2, -1)).sum(axis=0) / step_size**2
        )
        if np.allclose(curvatures, -1, 0, 5e-3):
            text = "second differences of the log-likelihood, from the density alone, agree"
            return Check("numeric", make_sentence(text))
    if not np.isfinite(curvatures).all():
        raise DeclinedError("the log-likelihood is not finite around the estimate")
    raise RefutedError("second differences of the log-likelihood give another information")


def _describe_boundary_estimate(theta: sp.Symbol) -> Sentence:
    text = "the estimate of {} is on the boundary of its range, so it is not approximately normal"
    return make_sentence(text, theta)


@rule("Standard errors")
def derive_covariance_from_expected(
    goal: FitCovariance, solver: Solver
) -> Step[EstimateCovariance]:
    """At an interior estimate of a regular model, Cov θ̂ ≈ I(θ̂)⁻¹."""
    fitted, data = solver(FitOnData(goal.fitting)), goal.fitting.data
    model = build_mle_setup(goal.fitting.model, use_endpoints=False).reduce_model(
        goal.fitting.model
    )
    fit = fitted.value
    assert isinstance(fit, ModelFit)
    information = solver(FisherInformation(model))
    exclusion_reasons = {}
    for k, theta in enumerate(model.parameters):
        if isinstance(entry := information.value[k][k], Nonexistent):
            exclusion_reasons[theta] = entry.reason
        elif theta in fit.maximum.on_boundary:
            exclusion_reasons[theta] = _describe_boundary_estimate(theta)
    for condition in information.conditions:
        if evaluate_on_data(sp.Piecewise((1, condition), (0, True)), fit.values, data) == 0:
            raise DeclinedError("the information needs {}, which fails at the estimate", condition)
    kept = [k for k, theta in enumerate(model.parameters) if theta not in exclusion_reasons]
    parameters = tuple(model.parameters[k] for k in kept)
    if not kept:
        return Step(
            EstimateCovariance((), sp.ImmutableMatrix(), exclusion_reasons),
            checks=information.checks,
        )
    entries = [[information.value[i][j] for j in kept] for i in kept]
    if any(isinstance(entry, Nonexistent) for row in entries for entry in row):
        raise DeclinedError("an entry of the information does not exist")
    inverse = _invert_information(entries, fit, data)
    lines = (
        make_sentence(
            "In large samples the {} of the MLE is the inverse of the information {} at the "
            "estimate{}:",
            "covariance matrix" if kept[1:] else "variance",
            information,
            make_sentence(", for {}", parameters) if exclusion_reasons else "",
        ),
        *_list_inverse_lines("information", model, inverse),
    )
    return Step(
        EstimateCovariance(parameters, inverse, exclusion_reasons, tuple(map(tuple, entries))),
        lines,
        checks=information.checks,
    )


@rule("Standard errors from the observed information")
def derive_covariance_from_observed(
    goal: FitCovariance, solver: Solver
) -> Step[EstimateCovariance]:
    """Cov θ̂ ≈ (−∇²ℓ(θ̂))⁻¹, which needs only the likelihood."""
    fitted, model = solver(FitOnData(goal.fitting)), goal.fitting.model
    fit = fitted.value
    assert isinstance(fit, ModelFit)
    problem = build_mle_setup(model, use_endpoints=False).problem
    has_breakpoint = any(
        theta.is_integer or find_breakpoint(problem, theta) for theta in problem.unknowns
    )
    if has_breakpoint or fit.maximum.on_boundary or list_support_conditions(model):
        raise DeclinedError("the log-likelihood is not smooth around the estimate")
    entries = [[-problem.objective.diff(a, b) for b in problem.unknowns] for a in problem.unknowns]
    inverse = _invert_information(entries, fit, goal.fitting.data)
    lines = (
        *_explain_observed_information(entries, model),
        *_list_inverse_lines("J", model, inverse),
    )
    return Step(
        EstimateCovariance(problem.unknowns, inverse, {}, tuple(map(tuple, entries))), lines
    )


def _explain_observed_information(
    entries: Sequence[Sequence[sp.Expr]], model: StatisticalModel
) -> tuple[Line, ...]:
    """Return the lines that define the observed information, with its `entries` if short."""
    matrix, name = sp.ImmutableMatrix(entries), make_label("J", *model.parameters)
    intro = make_sentence(
        "The data are censored, so use the observed information {}, which is minus the {} of the "
        "log-likelihood",
        name,
        "Hessian" if matrix.rows > 1 else "second derivative",
    )
    if sum(map(compute_cost, matrix)) > _MAX_FORMULA_COST:
        return (make_sentence("{}. Its inverse at the estimate is", intro),)
    return (
        make_sentence("{}:", intro),
        make_equation(name, matrix if matrix.rows > 1 else matrix[0, 0]),
        make_sentence("Its inverse at the estimate is"),
    )


def _list_inverse_lines(
    name: str, model: StatisticalModel, inverse: sp.ImmutableMatrix
) -> tuple[Line, ...]:
    displayed = inverse.applyfunc(lambda entry: format_decimal(float(entry)))
    left = Inverse(make_label(name, *map(Hat, model.parameters)))
    chain = Chain(left, (("approx", displayed if inverse.rows > 1 else displayed[0, 0]),), key=True)
    if inverse.rows == 1:
        return chain, make_sentence("The standard error is its square root.")
    return chain, make_sentence("The standard errors are the square roots of its diagonal entries.")


def make_error_label(target: sp.Expr, model: StatisticalModel) -> sp.Expr:
    """Return se(θ̂), or its counterpart for a function of the parameters."""
    return make_label("s.e.", add_hats(target, model))


def _evaluate_at_estimate(
    formulas: Sequence[Sequence[sp.Expr]], fit: ModelFit, data: DataSet
) -> sp.ImmutableMatrix:
    """Evaluate `formulas` in high precision if possible: narrow data give near-singular
    information.
    """

    def evaluate_entry(formula: sp.Expr) -> sp.Expr:
        if formula.has(*_FLOAT_PRECISION_NODES):
            return sp.Float(evaluate_on_data(formula, fit.values, data), _DIGITS)
        return sp.Float(evaluate_precisely(formula, fit.values, digits=_DIGITS), _DIGITS)

    return sp.ImmutableMatrix(formulas).applyfunc(evaluate_entry)


def _invert_information(
    entries: Sequence[Sequence[sp.Expr]], fit: ModelFit, data: DataSet
) -> sp.ImmutableMatrix:
    """Invert `entries` at the estimate. Pivots are relative to the diagonal, so units do not
    matter.
    """
    matrix = _evaluate_at_estimate(entries, fit, data)
    min_pivot_ratio = (
        1e-11
        if sp.ImmutableMatrix(entries).has(*_FLOAT_PRECISION_NODES)
        else 10.0 ** (20 - _DIGITS)
    )
    if not all(entry.is_finite for entry in matrix):
        raise DeclinedError("the information has no value at the estimate")
    schur_complement = matrix
    for diagonal_entry in matrix.diagonal():
        if not schur_complement[0, 0] > min_pivot_ratio * abs(diagonal_entry):
            raise DeclinedError("the information at the estimate is singular, or too nearly so")
        schur_complement = (
            schur_complement[1:, 1:]
            - schur_complement[1:, :1] * schur_complement[:1, 1:] / schur_complement[0, 0]
        )
    return matrix.inv(method="LU")


@record
class StandardError(FitNumberGoal):
    fitting: FitRequest
    target: Target

    def list_rules(self) -> Sequence[Rule[Any, NumberOutcome]]:
        return (derive_error_by_delta_method,)

    def check_number(self, numbered: NumericResult, step: Step[NumberOutcome]) -> Check:
        """Solve with the reevaluated information, and a gradient by central differences."""
        model, data, values = self.fitting.model, self.fitting.data, numbered.solution.values
        covariance = get_used_value(step, EstimateCovariance)
        tau = self.target.value.xreplace(build_mle_setup(model, use_endpoints=False).substitutions)

        def compute_derivative(index: int, theta: sp.Symbol) -> Any:
            scale = math.sqrt(covariance.matrix[index, index])
            has_float_precision = tau.has(*_FLOAT_PRECISION_NODES)
            width = sp.Float(scale * (1e-4 if has_float_precision else 1e-25), 2 * _DIGITS)
            above, below = (
                evaluate_precisely(
                    tau,
                    values | {theta: sp.Float(values[theta], 2 * _DIGITS) + h},
                    data,
                    2 * _DIGITS,
                )
                for h in (width, -width)
            )
            return (sp.Float(above, 2 * _DIGITS) - sp.Float(below, 2 * _DIGITS)) / (2 * width)

        gradient = sp.Matrix(
            [compute_derivative(*pair) for pair in enumerate(covariance.parameters)]
        )

        def compute_standard_error(backend: EvaluationBackend) -> float:
            information = sp.Matrix(covariance.information).applyfunc(
                lambda entry: sp.Float(backend.evaluate(entry, values), 2 * _DIGITS)
            )
            if not all(entry.is_finite for entry in information) or not information.det("lu"):
                return math.nan
            variance = gradient.dot(information.LUsolve(gradient))
            return math.sqrt(variance) if variance >= 0 else math.nan

        require_agreement(model, data, compute_standard_error, numbered.number)
        check_formula_value(model, data, numbered.answer, values, numbered.number)
        text = (
            "a second evaluation of the information, with a numerical gradient, gives this number"
        )
        return Check("numeric", make_sentence(text))


@rule("Standard error")
def derive_error_by_delta_method(goal: StandardError, solver: Solver) -> Step[NumberOutcome]:
    """Var τ(θ̂) ≈ ∇τᵀ I⁻¹ ∇τ."""
    fitted, model = solver(FitOnData(goal.fitting)), goal.fitting.model
    if not isinstance(fit := fitted.value, ModelFit):
        return propagate_nonexistence(fitted)
    for theta in fit.maximum.on_boundary:
        if theta in goal.target.value.free_symbols:
            return Step(Nonexistent(_describe_boundary_estimate(theta)), checks=fitted.checks)
    covariance_step = solver(FitCovariance(goal.fitting))
    covariance, target = covariance_step.value, goal.target.value
    tau = target.xreplace(build_mle_setup(model, use_endpoints=False).substitutions)
    for theta, reason in covariance.exclusion_reasons.items():
        if theta in tau.free_symbols:
            return Step(Nonexistent(reason), checks=covariance_step.checks)
    gradient = _evaluate_at_estimate(
        [[tau.diff(t)] for t in covariance.parameters], fit, goal.fitting.data
    )
    if not all(derivative_value.is_finite for derivative_value in gradient):
        raise DeclinedError("{} has no derivative at the estimate", target)
    number = float(sp.sqrt(sum(gradient.T * covariance.matrix * gradient)))
    formula = None if model.censored else _build_error_formula(covariance, tau, model)
    if formula is None or not np.isclose(
        evaluate_on_data(formula, fit.values, goal.fitting.data), number, 1e-6, 0
    ):
        formula = sp.Float(number)
    is_coordinate = tau in covariance.parameters
    return Step(
        NumericResult(formula, number, fit.to_solution()),
        () if is_coordinate else _explain_delta_method(target, tau, covariance, gradient, model),
        short_forms={formula: add_hats(formula, model)},
    )


def _explain_delta_method(
    target: sp.Expr,
    tau: sp.Expr,
    covariance: EstimateCovariance,
    gradient: sp.ImmutableMatrix,
    model: StatisticalModel,
) -> tuple[Line, ...]:
    """Return the lines for the standard error of `target`, or `tau` in the free parameters."""
    g = model.create_unique_symbol("g", "h", "v")
    inverse = Inverse(
        make_label("J" if model.censored else "information", *map(Hat, covariance.parameters))
    )
    derivatives = sp.ImmutableMatrix([add_hats(tau.diff(t), model) for t in covariance.parameters])
    numbers = gradient.applyfunc(lambda entry: format_decimal(float(entry)))
    is_scalar = gradient.rows == 1
    exact, rounded = (m[0, 0] if is_scalar else m for m in (derivatives, numbers))
    links: list[tuple[Relation, sp.Basic]] = []
    if (
        not derivatives.has(sp.Derivative, sp.Subs)
        and compute_cost(sp.Add(*derivatives)) <= _MAX_FORMULA_COST
    ):
        links.append(("=", exact))
    if derivatives.free_symbols or not links:
        links.append(("approx", rounded))
    variance = Factors(g**2, inverse) if is_scalar else Factors(Transposed(g), inverse, g)
    return (
        make_sentence(
            "At the estimate, the {} of {} is", "derivative" if is_scalar else "gradient", target
        ),
        Chain(g, tuple(links)),
        make_sentence("so by the delta method"),
        make_equation(make_error_label(target, model), sp.sqrt(variance), key=True),
    )


def _build_error_formula(
    covariance: EstimateCovariance, tau: sp.Expr, model: StatisticalModel
) -> sp.Expr | None:
    """Return the standard error as a formula in the parameters, or None if it is too long."""
    entries = sp.Tuple(*(entry for row in covariance.information for entry in row))
    if len(entries) not in (1, 4) or entries.has(sp.Integral, sp.Sum):
        return None
    if sum(map(compute_cost, entries)) > _MAX_FORMULA_COST:
        return None
    a, b, _, d = entries if len(entries) > 1 else (entries[0], 0, 0, 1)
    g, h, *_ = *(compute_derivative(tau, theta) for theta in covariance.parameters), 0
    determinant = simplify(a * d - b**2, model.assumptions)
    return sp.sqrt(simplify((d * g**2 - 2 * b * g * h + a * h**2) / determinant, model.assumptions))


@record
class BiasCorrectedEstimate(FitNumberGoal):
    """An estimate minus its bias of order 1/n."""

    fitting: FitRequest
    parameter: sp.Symbol
    bias: Goal[Any]

    def list_rules(self) -> Sequence[Rule[Any, NumberOutcome]]:
        return (derive_estimate_by_bias_removal,)

    def route_censored(self, question: Question, model: StatisticalModel) -> Question:
        from symstat.theory.censoring import routing

        return replace(question, goal=replace(self, bias=routing.route_subgoal(self.bias, model)))

    def check_number(self, numbered: NumericResult, step: Step[NumberOutcome]) -> Check:
        model, data, values = self.fitting.model, self.fitting.data, numbered.solution.values
        return check_formula_value(model, data, numbered.answer, values, numbered.number)


@rule("Bias correction")
def derive_estimate_by_bias_removal(
    goal: BiasCorrectedEstimate, solver: Solver
) -> Step[NumberOutcome]:
    """θ̂ − b(θ̂) has a bias of order 1/n², where b is the term of order 1/n."""
    fitted, model, theta = solver(FitOnData(goal.fitting)), goal.fitting.model, goal.parameter
    if not isinstance(fit := fitted.value, ModelFit):
        return propagate_nonexistence(fitted)
    if fit.maximum.on_boundary:
        raise DeclinedError("the expansion of the bias is not valid on the boundary")
    bias = solver(goal.bias)
    formula = theta - bias.value[model.parameters.index(theta)]
    number = evaluate_on_data(formula, fit.values, goal.fitting.data)
    if not np.isfinite(number):
        raise DeclinedError("the bias is not defined at the estimate")
    displayed = make_difference(Hat(theta), add_hats(theta - formula, model))
    lines = (
        make_sentence("Subtract the bias {} at the estimate:", bias),
        make_equation(Tilde(theta), displayed, key=True),
    )
    return Step(
        NumericResult(formula, number, fit.to_solution()), lines, short_forms={formula: displayed}
    )

"""The results of `fit` for a matrix model: estimates, the maximum, and standard errors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.display_nodes import make_label
from symstat.algebra.matrix.differentials import compute_differential, make_differential_variable
from symstat.algebra.matrix.nodes import get_shape, is_matrix
from symstat.engine.result import Question
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import Check, Line, Step, make_decimal, make_equation, make_sentence
from symstat.fitting.matrix.numbers import collect_data_values, find_maximum, require_conditions
from symstat.io.load import DataSet
from symstat.models.model import StatisticalModel, Target
from symstat.numeric.matrix.evaluation import convert_to_matrix, evaluate_matrix
from symstat.numeric.matrix.instances import list_directions
from symstat.numeric.values import Array, Point
from symstat.records import record
from symstat.results import kinds
from symstat.theory.information import FisherInformation, InformationRows
from symstat.theory.likelihood import LogLikelihood
from symstat.theory.matrix.statistics import mark_estimates
from symstat.theory.matrix.topics import build_matrix_topic
from symstat.theory.mle.goal import MaximumLikelihood
from symstat.theory.mle.topic import build_mle_topic
from symstat.verification.matrix.equality import require_close
from symstat.verification.matrix.estimation import compute_jacobian
from symstat.verification.matrix.likelihood import compute_loglikelihood

_DIGITS = 12
_AIC_LABEL = make_label("AIC")


@record
class _FitGoal(Goal[Any]):
    model: StatisticalModel
    data: DataSet
    matrix_theory = ""

    def find_maximum(self, solver: Solver) -> Point:
        fitted: Step[Any] = solver.require_step(MaximumLikelihood(self.model))
        require_conditions(fitted.conditions, collect_data_values(self.model, self.data))
        return find_maximum(self.model, self.data, fitted.value)


@record
class MaximizedLoglikelihood(_FitGoal):
    """The greatest log-likelihood or, if `is_penalized`, Akaike's criterion."""

    is_penalized: bool

    def list_rules(self) -> Sequence[Rule[Any, sp.Expr]]:
        return (evaluate_maximized_loglikelihood,)

    def check(self, step: Step[sp.Expr]) -> Sequence[Check]:
        return ()

    def apply_penalty(self, loglikelihood: Array, values: Point) -> float:
        count = sum(len(list_directions(theta, values)) for theta in self.model.parameters)
        return float(2 * count - 2 * loglikelihood if self.is_penalized else loglikelihood)


@rule("Maximized log-likelihood of vectors")
def evaluate_maximized_loglikelihood(goal: MaximizedLoglikelihood, solver: Solver) -> Step[sp.Expr]:
    """AIC is twice the number of free parameters, less twice the greatest log-likelihood."""
    model, values = goal.model, goal.find_maximum(solver)
    formula = solver(LogLikelihood(model)).value
    number = make_decimal(goal.apply_penalty(evaluate_matrix(formula, values), values), _DIGITS)
    expected = goal.apply_penalty(compute_loglikelihood(model, values), values)
    require_close(float(number), expected, "the sum of the log-densities")
    check = Check("numeric", make_sentence("equals the value from the log-densities of the data"))
    lines: tuple[Line, ...] = ()
    if goal.is_penalized:
        count = sp.Integer(sum(len(list_directions(theta, values)) for theta in model.parameters))
        definition = make_equation(_AIC_LABEL, 2 * count - 2 * _make_maximum_label(model))
        lines = (make_sentence("With {} free parameters, {}.", count, definition),)
    return Step(number, lines, checks=(check,))


def _make_maximum_label(model: StatisticalModel) -> sp.Expr:
    return make_label("loglikelihood", *(mark_estimates(p, model) for p in model.parameters))


@record
class StandardErrors(_FitGoal):
    """The standard error of each entry of `target`, from the expected information."""

    target: Target

    def list_rules(self) -> Sequence[Rule[Any, Any]]:
        return (derive_standard_errors,)

    def check(self, step: Step[Any]) -> Sequence[Check]:
        return ()


@rule("Standard errors of a vector")
def derive_standard_errors(goal: StandardErrors, solver: Solver) -> Step[Any]:
    """The MLE of τ is approximately normal with covariance J I⁻¹ Jᵀ, where J is the Jacobian."""
    model, target, values = goal.model, goal.target.value, goal.find_maximum(solver)
    information = solver(FisherInformation(model))
    matrix = _assemble_information(model, information.value, values)
    scale = np.sqrt(np.diag(matrix))
    correlation = matrix / np.outer(scale, scale)
    if not np.isfinite(correlation).all() or np.linalg.eigvalsh(correlation)[0] < 1e-11:
        raise DeclinedError("the information is singular at the estimate")
    jacobian = _evaluate_jacobian(model, target, values) / scale
    errors = np.sqrt((jacobian.T * np.linalg.solve(correlation, jacobian.T)).sum(axis=0))
    # The second route inverts by singular values, with a numerical Jacobian.
    numerical = compute_jacobian(model, [target], values) / scale
    expected = np.sqrt(np.diag(numerical @ np.linalg.pinv(correlation, 1e-14) @ numerical.T))
    require_close(errors, expected, "the value from a numerical Jacobian", tolerance=1e-3)
    entries = [make_decimal(error, _DIGITS) for error in errors]
    shape = np.shape(evaluate_matrix(target, values))
    value = sp.ImmutableMatrix(*shape, entries) if shape else entries[0]
    line = make_sentence(
        "Invert the information {} at the estimate, and take the square root of each variance.",
        information,
    )
    check = Check(
        "numeric", make_sentence("agrees with a second inversion and a numerical Jacobian")
    )
    return Step(value, (line,), checks=(check,))


def _evaluate_jacobian(model: StatisticalModel, target: sp.Expr, values: Point) -> Array:
    columns = []
    size = np.size(evaluate_matrix(target, values))
    for theta in model.parameters:
        change = make_differential_variable(theta)
        differential = compute_differential(target, theta, change)
        for direction in list_directions(theta, values):
            point = values | ({change: direction} if is_matrix(theta) else {})
            columns.append(np.ravel(evaluate_matrix(differential, point)) + np.zeros(size))
    return np.transpose(columns)


def _assemble_information(model: StatisticalModel, rows: InformationRows, values: Point) -> Array:
    """Return the information in every direction. A form in dΣ gives its entries by polarization."""

    def evaluate_block(block: sp.Expr, a: sp.Symbol, b: sp.Symbol) -> Array:
        left, right = (list_directions(theta, values) for theta in (a, b))
        if block == 0:
            return np.zeros((len(left), len(right)))
        da, db = map(make_differential_variable, (a, b))
        left, right = left[:, None], right[None, :]
        if get_shape(a)[1] != 1 and a == b:
            return (
                sum(s * evaluate_matrix(block, values | {da: left + s * right}) for s in (1, -1))
                / 4
            )
        changes = {d: u for d, u in ((da, left), (db, right)) if get_shape(d)[1] != 1}
        value = convert_to_matrix(evaluate_matrix(block, values | changes), block)
        return value.swapaxes(1, 2).reshape(len(left), -1) if changes else value

    parameters = model.parameters
    return np.block(
        [
            [evaluate_block(block, a, b) for b, block in zip(parameters, row, strict=True)]
            for a, row in zip(parameters, rows, strict=True)
        ]
    )


def iter_fit_questions(
    model: StatisticalModel, data: DataSet, targets: Sequence[Target]
) -> Iterator[Question]:
    for question, target in zip(
        build_matrix_topic(build_mle_topic, model, targets).questions, targets, strict=True
    ):
        yield replace(
            question,
            kind=kinds.ESTIMATE,
            caption=make_sentence("Estimate of {}", target.value),
            random=False,
        )
    yield Question(
        kinds.LOGLIKELIHOOD,
        make_sentence("Log-likelihood"),
        MaximizedLoglikelihood(model, data, False),
        symbol=_make_maximum_label(model),
    )
    yield Question(
        kinds.AIC,
        make_sentence("AIC"),
        MaximizedLoglikelihood(model, data, True),
        symbol=_AIC_LABEL,
    )
    for target in targets:
        yield Question(
            kinds.STDERR,
            make_sentence("Standard error for {}", target.value),
            StandardErrors(model, data, target),
            arguments=(target,),
            symbol=make_label("s.e.", mark_estimates(target.value, model)),
        )

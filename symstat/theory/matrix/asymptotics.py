"""The limiting variance of the MLE in a matrix model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import sympy as sp

from symstat.engine.result import Question
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import Check, Step, make_equation, make_sentence
from symstat.models.model import StatisticalModel, Target
from symstat.records import record
from symstat.results import kinds
from symstat.theory.exponential_family import ExponentialFamily
from symstat.theory.information import FisherInformation
from symstat.theory.matrix.information import compute_bound
from symstat.theory.matrix.statistics import describe_as_vector, reduce_to_vector, simplify_matrix
from symstat.verification.matrix.estimation import check_matrix_bound


@record
class LimitingCovariance(Goal[sp.Expr]):
    """The covariance matrix of the limit of √n(τ̂ − τ)."""

    model: StatisticalModel
    target: Target
    matrix_theory = ""

    def list_rules(self) -> Sequence[Rule[Any, sp.Expr]]:
        return (derive_limiting_covariance,)

    def check(self, step: Step[sp.Expr]) -> Sequence[Check]:
        model, vector = self.model, reduce_to_vector(self.model, self.target.value)
        bound = step.value / model.factors[0].size
        return (check_matrix_bound(model, vector, bound, step.conditions),)


@rule("Asymptotic normality of a vector MLE")
def derive_limiting_covariance(goal: LimitingCovariance, solver: Solver) -> Step[sp.Expr]:
    """In a sample from a full exponential family, √n(τ̂ − τ) is asymptotically normal with
    covariance J I₁⁻¹ Jᵀ, where J is the Jacobian of τ.
    """
    model, (factor, *others) = goal.model, goal.model.factors
    if others or factor.covariates or not factor.size.is_Symbol:
        raise DeclinedError("a limit needs one sample of identically distributed observations")
    form: Step[Any] = solver.require_step(ExponentialFamily(model))
    if form.value.exponential_family != "full":
        raise DeclinedError("the exponential family is curved")
    information = solver(FisherInformation(model))
    bound, conditions = compute_bound(model, goal.target.value, information.value)
    value = simplify_matrix(factor.size * bound, model)
    template = (
        "In a full exponential family the MLE is asymptotically normal. By the delta method and "
        "the inverse of {} for one observation, the asymptotic variance for {} is"
    )
    subject = describe_as_vector(model, goal.target.value)
    lines = (make_sentence(template, information, subject), make_equation(value, key=True))
    return Step(value, lines, conditions)


def iter_asymptotic_questions(
    model: StatisticalModel, targets: Sequence[Target]
) -> Iterator[Question]:
    for target in targets:
        caption = make_sentence(
            "Asymptotic variance for {}", describe_as_vector(model, target.value)
        )
        goal = LimitingCovariance(model, target)
        yield Question(kinds.ASYMPTOTIC_VARIANCE, caption, goal, arguments=(target,))

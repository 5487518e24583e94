"""The observed information, and the steps of Newton–Raphson and of Fisher's scoring."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import sympy as sp

from symstat.algebra.display_nodes import Factors, Partial, Tilde, make_label
from symstat.algebra.simplify import compute_cost, simplify
from symstat.engine.result import Nonexistent
from symstat.engine.solver import Goal, Rule, Solver, rule
from symstat.engine.step import Check, Line, Step, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.notation.annotation_nodes import Inverse
from symstat.records import record
from symstat.theory.information import (
    FisherInformation,
    convert_to_matrix,
    differentiate_log_density,
)
from symstat.theory.inverse import compute_inverse
from symstat.theory.likelihood import Score, sum_and_collect
from symstat.theory.regularity import RegularityConditions
from symstat.verification.asymptotics import check_observed_information, check_scoring_step

ObservedInformationValue: TypeAlias = sp.ImmutableMatrix | Nonexistent
ScoringUpdates: TypeAlias = tuple[sp.Expr, ...] | Nonexistent

_MAX_SIMPLIFY_COST = 70


@record
class ObservedInformation(Goal[ObservedInformationValue]):
    """Minus the matrix of second derivatives of the log-likelihood."""

    model: StatisticalModel

    def list_rules(self) -> Sequence[Rule[Any, ObservedInformationValue]]:
        return (derive_observed_information,)

    def check(self, step: Step[ObservedInformationValue]) -> Sequence[Check]:
        if isinstance(step.value, Nonexistent):
            return ()
        return (check_observed_information(self.model, step.value),)


@record
class OneStepEstimator(Goal[ScoringUpdates]):
    """One step of Fisher's scoring, as a function of the parameter values that it starts from."""

    model: StatisticalModel

    def list_rules(self) -> Sequence[Rule[Any, ScoringUpdates]]:
        return (derive_one_step_by_scoring,)

    def check(self, step: Step[ScoringUpdates]) -> Sequence[Check]:
        if isinstance(step.value, Nonexistent):
            return ()
        return (check_scoring_step(self.model, step.value, step.conditions),)


@rule("Observed information")
def derive_observed_information(
    goal: ObservedInformation, solver: Solver
) -> Step[ObservedInformationValue]:
    """J(θ) = −∂²ℓ/∂θ∂θᵀ, and a step of Newton–Raphson takes θ to θ + J(θ)⁻¹U(θ)."""
    model, theta = goal.model, goal.model.parameters
    if (reason := solver(RegularityConditions(model)).value.explain_nonsmoothness()) is not None:
        return Step(
            Nonexistent(
                make_sentence("the log-likelihood is not smooth at its maximum: {}", reason)
            )
        )
    score = solver(Score(model))

    def compute_entry(i: int, j: int) -> sp.Expr:
        a, b = theta[min(i, j)], theta[max(i, j)]
        return sp.Add(
            *(
                sum_and_collect(-differentiate_log_density(s, model, a, b), s, model)
                for s in model.factors
            )
        )

    matrix = sp.ImmutableMatrix(len(theta), len(theta), compute_entry)
    name = make_label("J", *theta)
    lines: list[Line] = [
        make_sentence("The observed information is minus the derivative of the score {}.", score)
    ]
    if len(theta) == 1:
        curvature = -Partial(make_label("loglikelihood"), *theta, *theta)
        lines.append(make_equation(name, curvature, matrix[0, 0], key=True))
    else:
        pairs = [(i, j) for i in range(len(theta)) for j in range(i, len(theta))]
        lines += [
            make_equation(make_label("J", sub=[theta[i], theta[j]]), matrix[i, j]) for i, j in pairs
        ]
    lines.append(
        make_sentence(
            "Each step of Newton–Raphson adds {} to the current value, where {} is the score. At "
            "the MLE, {} estimates its {}.",
            Factors(Inverse(make_label("J")), make_label("score")),
            make_label("score"),
            Inverse(make_label("J")),
            "variance" if len(theta) == 1 else "covariance matrix",
        )
    )
    return Step(matrix, tuple(lines))


@rule("One-step estimator")
def derive_one_step_by_scoring(goal: OneStepEstimator, solver: Solver) -> Step[ScoringUpdates]:
    """One step θ̃ + I(θ̃)⁻¹U(θ̃) from a √n-consistent θ̃ has the limiting distribution of the MLE
    (Le Cam).
    """
    model = goal.model
    if (
        reason := solver(RegularityConditions(model)).value.find_violation(*model.parameters)
    ) is not None:
        return Step(Nonexistent(make_sentence("scoring needs the information, but {}", reason)))
    information, score = solver(FisherInformation(model)), solver(Score(model))
    assumptions = model.assumptions.add_conditions(*information.conditions)
    inverted = compute_inverse(convert_to_matrix(information.value), assumptions)
    if inverted is None:
        return Step(
            Nonexistent(make_sentence("scoring inverts the information, which is singular"))
        )
    increments = inverted * sp.ImmutableMatrix(score.value)
    steps = [
        theta + increment for theta, increment in zip(model.parameters, increments, strict=True)
    ]
    steps = [
        simplify(step, model.domain) if compute_cost(step) < _MAX_SIMPLIFY_COST else step
        for step in steps
    ]
    lines: list[Line] = [
        make_sentence(
            "Fisher scoring adds {} instead, with the information {} and the score {}. From an "
            "initial estimate whose error is of the order of the MLE's, one step has the limiting "
            "distribution of the MLE (Le Cam). Starting at {} it gives",
            Factors(Inverse(make_label("information")), make_label("score")),
            information,
            score,
            model.parameters,
        )
    ]
    lines += [
        make_equation(Tilde(theta), step, key=True)
        for theta, step in zip(model.parameters, steps, strict=True)
    ]
    return Step(tuple(steps), tuple(lines))

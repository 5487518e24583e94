"""The questions about a misspecified model, for each target."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.simplify import simplify_special_functions
from symstat.engine.result import Answer, Implicit, Question, Topic
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Step, make_sentence
from symstat.errors import InputError
from symstat.models.model import StatisticalModel, Target
from symstat.results import kinds
from symstat.theory.misspecification.pseudo_true import (
    MisspecifiedModel,
    PseudoTrueSolution,
    PseudoTrueValue,
)
from symstat.theory.misspecification.sandwich import SandwichCovariance
from symstat.theory.regularity import (
    iter_smoothness_conditions,
    simplify_on_smooth_region,
)
from symstat.verification.numeric_equality import check_equal


def _evaluate_target_limit(
    model: StatisticalModel, tau: sp.Expr, assumptions: Assumptions, solution: PseudoTrueSolution
) -> Answer:
    return solution.build_answer(
        simplify_special_functions(
            solution.substitute_root(tau.xreplace(dict(solution.clipped))), assumptions
        ),
        model,
    )


def _compute_target_variance(
    model: StatisticalModel,
    tau: sp.Expr,
    assumptions: Assumptions,
    sandwich: tuple[PseudoTrueSolution, sp.ImmutableMatrix],
) -> Answer:
    solution, covariance = sandwich
    if any(
        not assumptions.decide(solution.substitute_root(c))
        for c in iter_smoothness_conditions(tau, model.parameters)
    ):
        raise DeclinedError("{} may not be differentiable at the pseudo-true value", tau)
    derivatives = (
        simplify_on_smooth_region(tau.diff(theta), assumptions) for theta in model.parameters
    )
    gradient = sp.ImmutableMatrix(
        [solution.substitute_root(partial_derivative) for partial_derivative in derivatives]
    )
    return solution.build_answer(
        simplify_special_functions((gradient.T * covariance * gradient)[0, 0], assumptions), model
    )


def _check_answer(
    tau: sp.Expr, model: StatisticalModel, assumptions: Assumptions, answer: Answer, step: Step[Any]
) -> None:
    """Require that `answer` is `tau` at the pseudo-true value, or its delta-method variance."""
    solution, covariance = step.value if isinstance(step.value, tuple) else (step.value, None)
    expected = solution.substitute_root(tau.xreplace(dict(solution.clipped)))
    if covariance is not None:
        gradient = sp.Matrix(
            [simplify_on_smooth_region(tau.diff(t), assumptions) for t in model.parameters]
        )
        expected = (
            solution.substitute_root(gradient).T * covariance * solution.substitute_root(gradient)
        )[0, 0]
    if isinstance(answer, Implicit):
        if answer.equations != solution.equations:
            raise RefutedError("the equations are not those of the pseudo-true value")
        answer = expected if answer.value is None and expected.is_Symbol else answer.value
    if answer != expected:
        check_equal(answer, expected, assumptions, step.conditions)


def build_misspecification_topic(
    model: StatisticalModel, targets: Sequence[Target], truth: StatisticalModel
) -> Topic:
    """Return the topic `misspecification`. The parameters of `truth` are treated as constants."""
    if truth.iid is None:
        raise InputError("the true distribution must be that of one sample, without covariates")
    shared = [theta.name for theta in model.parameters if theta.name in truth.symbols]
    if shared:
        raise InputError(f"--truth and the fitted model both use the name {shared[0]}: rename one")
    renaming = {
        symbol: model.symbols[name]
        for name, symbol in truth.symbols.items()
        if name in model.symbols
    }
    renaming[truth.iid.variable] = model.samples[0].variable
    assumptions = model.assumptions.add_conditions(
        *(c.xreplace(renaming) for c in truth.assumptions.conditions)
    )
    problem = MisspecifiedModel(model, truth.iid.family.subs(renaming), assumptions)
    questions = [
        Question(
            kind,
            make_sentence(caption, target.value),
            goal,
            partial(read, model, target.value, assumptions),
            check=partial(_check_answer, target.value, model, assumptions),
            arguments=(target,),
        )
        for kind, caption, goal, read in (
            (
                kinds.PSEUDO_TRUE,
                "Limit of the MLE of {}",
                PseudoTrueValue(problem),
                _evaluate_target_limit,
            ),
            (
                kinds.SANDWICH_VARIANCE,
                "Sandwich variance for {}",
                SandwichCovariance(problem),
                _compute_target_variance,
            ),
        )
        for target in targets
    ]
    return Topic(
        "misspecification",
        make_sentence("Misspecified model"),
        tuple(questions),
        exercise=make_sentence(
            "The true density is {}. Find the limit and the asymptotic distribution of the MLE "
            "of {}.",
            problem.truth.density,
            model.parameters,
        ),
        hint=make_sentence(
            "Set the true mean of the score to zero, then use the sandwich formula."
        ),
    )

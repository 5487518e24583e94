"""The topic `mle`: the estimator of each target, by the invariance of maximum likelihood."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Bounds
from symstat.algebra.display_nodes import Hat, Random
from symstat.algebra.limits import compute_limit
from symstat.algebra.sample import Summary
from symstat.algebra.simplify import is_zero
from symstat.calculus.maximization.derivative_signs import list_endpoint_sides
from symstat.engine.result import Answer, Implicit, Nonexistent, NotUnique, Question, Topic
from symstat.engine.solver import Goal, RefutedError, Rule, Solver, rule
from symstat.engine.step import Check, Line, Step, make_equation, make_sentence
from symstat.models.model import StatisticalModel, Target
from symstat.records import record
from symstat.results import kinds
from symstat.theory.mle.domain import find_domain_conditions
from symstat.theory.mle.estimate import MleSolution
from symstat.theory.mle.goal import MaximumLikelihood
from symstat.theory.mle.problem_setup import build_mle_setup
from symstat.theory.mle.statistic_forms import simplify_statistic
from symstat.verification.mle import check_maximizer_range
from symstat.verification.numeric_equality import check_equal


@record
class TargetMle(Goal[Answer]):
    """The maximum likelihood estimator of a function of the parameters."""

    model: StatisticalModel
    target: Target
    matrix_theory = "symstat.theory.matrix.mle:TARGET_MLE"

    def list_rules(self) -> Sequence[Rule[Any, Answer]]:
        return (derive_mle_by_invariance,)

    def check(self, step: Step[Answer]) -> Sequence[Check]:
        (fitted,) = step.uses
        if not isinstance(step.value, Nonexistent):
            check_invariance(
                self.model,
                self.target.value,
                step.value,
                replace(fitted, conditions=step.conditions),
            )
        return [replace(check, value=step.value) for check in fitted.checks]


@rule("Invariance of maximum likelihood")
def derive_mle_by_invariance(goal: TargetMle, solver: Solver) -> Step[Answer]:
    """The maximum likelihood estimator of τ(θ) is τ(θ̂)."""
    model, tau = goal.model, goal.target.value
    fitted = solver(MaximumLikelihood(model))
    if isinstance(fitted.value, Nonexistent):
        line = make_sentence("Since the likelihood has no maximum, {} has no MLE.", tau)
        return Step(fitted.value, (line,))
    answer = evaluate_target_at_mle(tau, model, fitted.value)
    value = answer if isinstance(answer, sp.Expr) else getattr(answer, "value", None)
    hats = {theta: Hat(theta) for theta in model.parameters}
    lines: list[Line] = [
        make_sentence(
            "By {} and the invariance of maximum likelihood, the MLE of {} is", fitted, tau
        ),
        make_equation(
            tau.xreplace(hats),
            *([Random(value.xreplace(hats))] if value is not None else []),
            key=True,
        ),
    ]
    if isinstance(answer, NotUnique):
        lines.append(
            make_sentence("Every value from {} to {} is also an MLE.", answer.low, answer.high)
        )
    stated_already = {condition.args[0] for condition in fitted.conditions}
    conditions = find_domain_conditions([] if value is None else [value], model, stated_already)
    short_forms = (
        {value: value.xreplace(hats)} if value is not None and model.has_parameter(value) else {}
    )
    return Step(answer, tuple(lines), conditions, short_forms=short_forms)


def check_invariance(
    model: StatisticalModel, tau: sp.Expr, answer: Answer, fitted: Step[Any]
) -> None:
    """Require that `answer` is `tau` at the maximum in `fitted`, with its equations or range."""
    estimate, conditions = fitted.value, fitted.conditions
    floors = {k: sp.floor(k, evaluate=False) for k in estimate.unknowns if k.is_integer}
    expected = tau.xreplace(estimate.values).xreplace(floors)
    value = answer.value if isinstance(answer, Implicit | NotUnique) else answer
    equations = answer.equations if isinstance(answer, Implicit) else None
    if equations not in (None, estimate.equations) or (
        equations is None and model.has_parameter(value)
    ):
        raise RefutedError("the equations are not those of the maximum")
    if (value := tau if value is None else value) != expected:
        check_equal(value, expected, model, conditions)
    if isinstance(answer, NotUnique):
        general = tau.xreplace(estimate.general)
        check_maximizer_range(model, answer.low, answer.high, general, estimate.spans, conditions)


def evaluate_target_at_mle(tau: sp.Expr, model: StatisticalModel, estimate: MleSolution) -> Answer:
    """Return `tau` at the maximum: a formula, an interval of maximizers, or equations."""
    problem = build_mle_setup(model).problem
    value = tau.xreplace(estimate.values)
    value = value if tau.is_Symbol else simplify_statistic(value, problem)
    if not value.free_symbols.isdisjoint(estimate.unknowns):
        value = value.xreplace(
            {k: sp.floor(k, evaluate=False) for k in estimate.unknowns if k.is_integer}
        )
        return Implicit(
            estimate.equations,
            None if value == tau and tau.is_Symbol else value,
            estimate.otherwise,
        )
    general = (
        simplify_statistic(tau.xreplace(estimate.general), problem) if estimate.spans else value
    )
    free = [
        t
        for t in estimate.spans
        if t in general.free_symbols and not is_zero(general.diff(t), model.assumptions)
    ]
    if not free:
        return value
    low = high = general
    for theta in free:
        direction = problem.assumptions.find_sign(general.diff(theta))
        endpoints = list_endpoint_sides(Bounds(*estimate.spans[theta]))[:: direction or 1]
        low, high = (
            compute_limit(e, theta, endpoint, side, problem.assumptions)
            if not endpoint.has(Summary)
            else e.xreplace({theta: endpoint})
            for e, (endpoint, side) in zip((low, high), endpoints, strict=True)
        )
        if not direction or low is None or high is None:
            # The conventional maximizer is still valid, though the set of all maximizers is
            # unknown.
            return value
    return NotUnique(value, simplify_statistic(low, problem), simplify_statistic(high, problem))


def build_mle_topic(model: StatisticalModel, targets: Sequence[Target]) -> Topic:
    def create_question(target: Target) -> Question:
        caption = make_sentence("MLE of {}", target.value)
        symbol = target.value.xreplace({theta: Hat(theta) for theta in model.parameters})
        create = partial(
            Question, kinds.MLE, caption, random=True, arguments=(target,), symbol=symbol
        )
        if target.value in model.parameters:
            read = partial(evaluate_target_at_mle, target.value, model)
            check = partial(check_invariance, model, target.value)
            return create(MaximumLikelihood(model), read, check=check)
        return create(TargetMle(model, target))

    return Topic(
        "mle",
        make_sentence("Maximum likelihood"),
        tuple(map(create_question, targets)),
        exercise=make_sentence(
            "Find the maximum likelihood estimator of {}, and show that the maximum is global.",
            [target.value for target in targets],
        ),
        hint=make_sentence(
            "Study the sign of the score, and do not forget the endpoints of the parameter space. "
            "The invariance principle gives the MLE of any function of the parameters."
        ),
    )

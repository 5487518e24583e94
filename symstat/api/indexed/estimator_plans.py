"""The plans of `estimator` and `compare`, for a model with parameters for each unit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.api.indexed.grouped_plans import map_questions, replace_goal
from symstat.api.losses import build_model_with_loss, read_losses
from symstat.api.planning import read_targets
from symstat.api.requests import Request
from symstat.builder.build import read_formula_in
from symstat.engine.result import Plan, Question, Topic
from symstat.engine.step import make_sentence
from symstat.errors import InputError
from symstat.models.grouping import Grouping
from symstat.models.loss import Loss
from symstat.models.model import Target
from symstat.results import kinds
from symstat.theory.indexed.risks import SummedDominance, SummedRisk
from symstat.theory.indexed.unit_statistics import UnitStatisticAnswer, list_statistic_questions


def _read_estimators(request: Request, texts: Sequence[Any]) -> tuple[Grouping, list[sp.Expr]]:
    model = build_model_with_loss(request, [*texts, request["target"]])
    if Grouping(model).levels:
        raise InputError(f"{request.command} does not support a model with --factor")
    estimators = [read_formula_in(model, text) for text in texts]
    for theta in model.parameters:
        if any(theta in _list_symbols(estimator) for estimator in estimators):
            raise InputError(
                f"a statistic cannot depend on the unknown {theta}: use --known if its value is "
                "given"
            )
    return Grouping(model), estimators


def _list_symbols(formula: sp.Basic) -> set[sp.Symbol]:
    """Return the symbols of `formula`, also those that its sums bind."""
    terms = (node.term for node in sp.preorder_traversal(formula) if hasattr(node, "observations"))
    return set(formula.free_symbols).union(*(term.free_symbols for term in terms))


def _read_loss(grouping: Grouping, request: Request) -> tuple[Target, Loss]:
    model = grouping.model
    targets = read_targets(model, [] if request["target"] is None else [request["target"]])
    losses = read_losses(model, targets, request)
    if len(losses) != 1:
        raise InputError("name what the estimators are for with --target")
    return losses[0]


def _build_risk_topic(questions: Sequence[Question], loss: Loss) -> Topic:
    return Topic(
        "risks",
        make_sentence("Risk, summed over the units"),
        tuple(questions),
        exercise=make_sentence(
            "Find the risk under the loss {}, summed over the units.", loss.value
        ),
        hint=make_sentence(
            "For an estimator that pools normal observations, use Stein's identity."
        ),
    )


def plan_estimator(request: Request) -> Plan:
    grouping, (statistic,) = _read_estimators(request, [request["statistic"]])
    model, target = grouping.model, None
    if request["independent-of"] is not None:
        raise InputError("--independent-of is not supported with indexed parameters")
    if request["target"] is not None or request["loss"] is not None:
        target, loss = _read_loss(grouping, request)
        if grouping.observations.is_varying(target.value):
            goal = SummedRisk(grouping, statistic, loss)
            squared = SummedRisk(
                grouping, statistic, replace(loss, value=(loss.action - target.value) ** 2)
            )
            is_squared = sp.expand(loss.value - squared.loss.value) == 0
            questions = [Question(kinds.RISK, make_sentence("Risk"), goal)]
            questions += [Question(kinds.MSE, None, goal)] * is_squared
            return Plan(model, (_build_risk_topic(questions, loss),))
        if request["loss"] is not None:
            raise InputError("with indexed parameters, --loss is for a target of each unit")
    if grouping.observations.is_varying(statistic):
        theta = model.indexed_parameters[0].name
        raise InputError(
            f"this formula has a value for each unit: give --target '{theta}', or summarize it "
            "with sum or mean"
        )

    def convert_question(question: Question) -> Question:
        return replace_goal(
            question, UnitStatisticAnswer(grouping, statistic, target, question.name)
        )

    return Plan(
        model, map_questions(list_statistic_questions(model, statistic, target), convert_question)
    )


def plan_comparison(request: Request) -> Plan:
    grouping, estimators = _read_estimators(request, request["statistics"])
    target, loss = _read_loss(grouping, request)
    if not grouping.observations.is_varying(target.value):
        raise InputError(
            "with indexed parameters, compare needs a target of each unit: use estimator for a "
            "shared one"
        )
    risks = tuple(SummedRisk(grouping, e, loss, k) for k, e in enumerate(estimators, 1))
    questions = [
        Question(
            kinds.RISK,
            make_sentence("Risk of {}", goal.estimator),
            goal,
            random=True,
            arguments=(k,),
        )
        for k, goal in enumerate(risks, 1)
    ]
    dominant = Question(
        kinds.DOMINANT, make_sentence("Dominant estimator"), SummedDominance(risks), random=True
    )
    comparison = Topic(
        "comparison",
        make_sentence("Comparison"),
        (dominant,),
        exercise=make_sentence("Does one estimator dominate?"),
    )
    return Plan(
        grouping.model, (_build_risk_topic(questions, loss), *[comparison] * (len(risks) > 1))
    )

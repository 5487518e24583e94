"""The plan of each command, for a model with parameters for each unit or each level of a factor."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from operator import itemgetter
from typing import Any

import sympy as sp

from symstat.algebra.sample import SampleSum
from symstat.api.losses import build_model_with_loss
from symstat.api.planning import load_request_data, read_level, read_targets
from symstat.api.requests import Request
from symstat.builder.build import build_model
from symstat.builder.sympy_input import convert_to_text
from symstat.engine.result import Plan, Question, Topic
from symstat.engine.solver import Goal, RefutedError, UnsupportedGoal
from symstat.engine.step import Step, make_sentence
from symstat.errors import InputError
from symstat.models.grouping import Grouping
from symstat.models.model import StatisticalModel, Target
from symstat.numeric.weights import has_fractional_weights
from symstat.results import kinds
from symstat.results.kind import Basis
from symstat.theory.indexed.estimation import GroupedBound, GroupedMle
from symstat.theory.indexed.normal_linear import NormalInterval, NormalUmvue
from symstat.theory.indexed.single_group import Aggregation, ask_in_single_group
from symstat.theory.indexed.sufficiency import GroupedSufficient

_WHOLE_SAMPLE_NOTATION = re.compile(
    r"(?<![A-Za-z_])(?:n(?![A-Za-z0-9])|(?:sum|mean|prod|var)\b(?!\s*=))"
)
_ADDITIVE_KINDS = (kinds.SCORE, kinds.INFORMATION, kinds.OBSERVED_INFORMATION)
_SEPARABLE_KINDS = (
    kinds.SUFFICIENT, kinds.COMPLETE, kinds.CRLB, kinds.ATTAINED, kinds.MLE, kinds.UMVUE,
    kinds.UMVUE_VARIANCE, kinds.MOM, kinds.MLE_BIAS, kinds.IDENTIFIABLE,
)  # fmt: skip
_BAYES_AGGREGATIONS: dict[Any, Aggregation] = {
    kinds.MARGINAL: "product", kinds.BAYES_RISK: "sum", kinds.BAYES_ESTIMATOR_RISK: "sum",
}  # fmt: skip


def replace_goal(question: Question, goal: Goal[Any], **fields: Any) -> Question:
    """Return a question with the name and caption of `question`, which `goal` answers."""
    plain = Question(
        question.kind,
        question.caption,
        goal,
        random=question.random,
        arguments=question.arguments,
        symbol=question.symbol,
    )
    return replace(plain, **fields)


def map_questions(
    topics: Sequence[Topic], change: Callable[[Question], Question]
) -> tuple[Topic, ...]:
    return tuple(
        replace(t, questions=tuple(map(change, t.questions)), conclude=None) for t in topics
    )


def _list_summed_targets(request: Request) -> list[str]:
    """Return the targets of `derive` that are one sum over units with no shared parameter."""
    if request.command != "derive":
        return []
    model = build_model(request.declaration, request["target"])
    return [
        target.text
        for target in read_targets(model, request["target"])
        if isinstance(target.value, SampleSum)
        and not Grouping(model).shared_parameters
        and len(_WHOLE_SAMPLE_NOTATION.findall(target.text)) == 1
    ]


def _plan_single_group(request: Request) -> Plan:
    """Return the command's own plan for one group, without the data."""
    sources = [*request["target"], request.values.get("prior"), request.values.get("loss")]
    totals = _list_summed_targets(request)
    for text in (convert_to_text(source) for source in sources if source is not None):
        # In the model of one group, these words would refer to that group alone.
        if text not in totals and _WHOLE_SAMPLE_NOTATION.search(text):
            raise InputError(
                "with indexed parameters, this formula must be about one unit or group, so it "
                "cannot have n or a summary",
                text,
            )
    declaration = replace(request.declaration, is_single_group=True)
    single = replace(request, declaration=declaration, values={**request.values, "data": None})
    plan: Plan = import_module(f"symstat.api.commands.{request.command}").plan(single)
    return plan


def load_grouped_data(
    request: Request, build: Callable[[Request], StatisticalModel]
) -> tuple[Request, StatisticalModel, dict[Any, Any]]:
    """Return the request, model and data, with the number of levels fixed at that in the data."""
    model = build(request)
    data, grouping = load_request_data(model, request), Grouping(model)
    if not (data and grouping.levels):
        return request, model, data
    if has_fractional_weights(data):
        raise InputError("with --factor, the weights must be integer counts")
    count = len(set(zip(*(data[g].tolist() for g in grouping.levels), strict=True)))
    if count < 2 or (grouping.count.is_number and grouping.count != count):
        expected = grouping.count if grouping.count.is_number else "at least 2"
        raise InputError(f"the data have {count} levels of the factor; expected {expected}")
    if grouping.count.is_Symbol:
        where = (*request.declaration.where, f"{grouping.count} = {count}")
        request = replace(request, declaration=replace(request.declaration, where=where))
        model = build(request)
    return request, model, load_request_data(model, request)


def _get_target(question: Question) -> sp.Expr:
    (argument,) = question.arguments
    return argument.value if isinstance(argument, Target) else argument


def _check_invariance(target: sp.Expr, answer: sp.Expr, step: Step[Any]) -> None:
    if answer != target.xreplace(step.value):
        raise RefutedError("the estimator is not the target at the maximum")


def _plan_derive(request: Request) -> Plan:
    request, model, data = load_grouped_data(
        request, lambda r: build_model(r.declaration, r["target"])
    )
    grouping, single = Grouping(model), _plan_single_group(request)
    general: dict[str, Question] = {}
    shared, totals = set(grouping.shared_parameters), _list_summed_targets(request)
    if not grouping.levels or any(t.name == "likelihood" for t in single.topics):
        plan = import_module("symstat.api.commands.derive").plan(
            replace(request, values={**request.values, "data": None})
        )
        general = {q.name: q for topic in plan.topics for q in topic.questions}

    def convert_question(question: Question) -> Question:
        kind, ask = question.kind, partial(ask_in_single_group, question, grouping, single.model)
        if not set(totals).isdisjoint(question.labels):
            unsupported = UnsupportedGoal("this is not derived for a sum over the units")
            is_additive = kind in (kinds.MLE, kinds.CRLB, kinds.UMVUE, kinds.UMVUE_VARIANCE)
            total = ask("sum") if is_additive else replace_goal(question, unsupported)
            caption = make_sentence("{}, summed over the {}s", total.caption or "", grouping.noun)
            return replace(total, caption=caption)
        is_general = kind in (kinds.LIKELIHOOD, kinds.LOGLIKELIHOOD) or (
            not grouping.levels and kind in (kinds.SCORE, kinds.INFORMATION, kinds.MLE, kinds.CRLB)
        )
        if is_general and question.name in general:
            return general[question.name]
        if kind in _ADDITIVE_KINDS and question.arguments:
            return ask("sum" if shared.issuperset(question.arguments) else "own")
        if kind.basis == Basis.OBSERVATION or (kind in _SEPARABLE_KINDS and not shared):
            return ask("own")
        if kind == kinds.SUFFICIENT:
            return replace_goal(question, GroupedSufficient(grouping))
        if kind == kinds.MLE:
            tau = _get_target(question)
            return replace_goal(
                question,
                GroupedMle(grouping),
                read=tau.xreplace,
                check=partial(_check_invariance, tau),
            )
        if kind == kinds.CRLB:
            return replace_goal(question, GroupedBound(grouping, _get_target(question)))
        if kind in (kinds.UMVUE, kinds.UMVUE_VARIANCE):
            goal = NormalUmvue(grouping, _get_target(question))
            return replace_goal(
                question, goal, read=itemgetter(int(kind == kinds.UMVUE_VARIANCE)), symbol=None
            )
        return replace_goal(
            question, UnsupportedGoal("this is not derived for a model with indexed parameters")
        )

    return Plan(model, map_questions(single.topics, convert_question), data)


def _plan_interval(request: Request) -> Plan:
    single = _plan_single_group(request)
    constants = [c.name for c in single.model.known]
    request, model, data = load_grouped_data(
        request, lambda r: build_model(r.declaration, [*r["target"], *constants])
    )
    grouping = Grouping(model)
    if not grouping.shared_parameters and (grouping.levels or request["method"] in (None, "exact")):
        convert = partial(
            ask_in_single_group, grouping=grouping, single=single.model, aggregation="own"
        )
        if not grouping.levels:
            # One unit is no large sample.
            single = _plan_single_group(
                replace(request, values={**request.values, "method": "exact"})
            )
        return Plan(
            replace(
                model,
                assumptions=model.assumptions.add_conditions(*single.model.assumptions.conditions),
            ),
            map_questions(single.topics, convert),
            data,
        )
    if request["method"] not in (None, "exact"):
        raise InputError(
            "with these indexed parameters only exact intervals are derived: leave out --method"
        )
    targets, level = read_targets(model, request["target"]), read_level(model, request["level"])
    tail = (1 - level) / len(targets) / (1 if request["side"] else 2)
    fields = (kinds.LOWER, kinds.UPPER, kinds.PIVOT, kinds.COVERAGE)

    def convert_question(target: Target, question: Question) -> Question:
        goal = NormalInterval(grouping, target.value, tail)
        return replace_goal(question, goal, read=itemgetter(fields.index(question.kind)))

    pairs = zip(targets, single.topics, strict=True)
    return Plan(
        model,
        tuple(map_questions([topic], partial(convert_question, t))[0] for t, topic in pairs),
        data,
    )


def _plan_bayes(request: Request) -> Plan:
    if Grouping(build_model(request.declaration)).shared_parameters:
        raise InputError(
            "with indexed parameters, every other parameter must be known: give --known"
        )
    single = _plan_single_group(request)
    if request["minimax"]:
        raise InputError("--minimax is not supported with indexed parameters")
    prior = (
        [request["prior"]]
        if any(sign in str(request["prior"]) for sign in ("~", "∼", "\\sim"))
        else []
    )
    request, model, data = load_grouped_data(
        request, lambda r: build_model_with_loss(r, [*prior, *r["target"]])
    )
    extra = tuple(c for c in single.model.known if c.name not in model.symbols)
    assumptions = model.assumptions.add_conditions(*single.model.assumptions.conditions)
    grouping = Grouping(replace(model, known=(*model.known, *extra), assumptions=assumptions))

    def convert_question(question: Question) -> Question:
        return ask_in_single_group(
            question, grouping, single.model, _BAYES_AGGREGATIONS.get(question.kind, "own")
        )

    return Plan(grouping.model, map_questions(single.topics, convert_question), data)


def _load_planner(module: str, name: str) -> Callable[[Request], Plan]:
    def plan(request: Request) -> Plan:
        result: Plan = getattr(import_module(f"symstat.api.indexed.{module}"), name)(request)
        return result

    return plan


PLANNERS: dict[str, Callable[[Request], Plan]] = {
    "derive": _plan_derive,
    "interval": _plan_interval,
    "bayes": _plan_bayes,
    "test": _load_planner("testing_plans", "plan_test"),
    "fit": _load_planner("testing_plans", "plan_fit"),
    "estimator": _load_planner("estimator_plans", "plan_estimator"),
    "compare": _load_planner("estimator_plans", "plan_comparison"),
}

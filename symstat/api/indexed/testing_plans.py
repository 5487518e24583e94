"""The plans of `test` and `fit`, for a model with a parameter for each level of a factor."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from symstat.api.commands.test import read_test_size
from symstat.api.indexed.grouped_plans import load_grouped_data
from symstat.api.planning import read_targets
from symstat.api.requests import Request
from symstat.builder.build import build_model, read_condition_in
from symstat.builder.hypotheses import TestingProblem, is_unsatisfiable, negate_condition
from symstat.engine.result import Plan, Question, Topic
from symstat.engine.solver import Goal
from symstat.engine.step import make_equation, make_sentence
from symstat.errors import InputError
from symstat.models.grouping import Grouping
from symstat.models.model import StatisticalModel, Target
from symstat.notation.printers.source_printer import format_source
from symstat.numeric.values import Data
from symstat.results import kinds
from symstat.theory.hypothesis_tests.records import HypothesisTest
from symstat.theory.hypothesis_tests.topic import build_test_topic
from symstat.theory.indexed.group_tests import GroupedTest
from symstat.theory.indexed.level_fit import LevelFit
from symstat.theory.likelihood import build_loglikelihood

_MAX_FITTED_LEVELS = 100
_OMITTED_KINDS = (kinds.CRITICAL_VALUE, kinds.RANDOMIZATION, kinds.POWER, kinds.OPTIMAL)


def reject_test_options(request: Request) -> None:
    for name in ("alternative", "reject", "power", "at"):
        if request[name] is not None:
            raise InputError(f"--{name} is not supported with indexed parameters")


def build_upper_tail_topic(
    problem: TestingProblem, method: str | None, goal: Goal[HypothesisTest]
) -> Topic:
    topic = build_test_topic(problem, method, goal)
    return replace(
        topic, questions=tuple(q for q in topic.questions if q.kind not in _OMITTED_KINDS)
    )


def plan_test(request: Request) -> Plan:
    reject_test_options(request)
    names = {name.strip() for text in request.declaration.unknown for name in str(text).split(",")}
    plain = build_model(replace(request.declaration, unknown=()))
    declaration = replace(request.declaration, unknown=tuple(sorted(names & set(plain.symbols))))
    request, model, data = load_grouped_data(
        replace(request, declaration=declaration), lambda r: build_model(r.declaration, [r["null"]])
    )
    if not Grouping(model).levels:
        raise InputError(
            "tests are not derived where each unit has its own parameter, because large-sample "
            "theory fails: test a function of each unit, such as a difference, as a sample"
        )
    if missing := sorted(names - set(model.symbols)):
        raise InputError(f"--unknown {missing[0][:60]}: the null hypothesis has no such name")
    free = tuple(model.symbols[name] for name in sorted(names - set(plain.symbols)))
    null = read_condition_in(model, request["null"])
    values = _read_null_values(null, model, free)
    size = read_test_size(model, request)
    if not size.is_number:
        raise InputError("with indexed parameters, the size must be a number")
    problem = TestingProblem(model, null, negate_condition(null), size)
    goal = GroupedTest(problem, values, free, request["method"])
    return Plan(model, (build_upper_tail_topic(problem, request["method"], goal),), data)


def _read_null_values(
    null: sp.Basic, model: StatisticalModel, free: tuple[sp.Symbol, ...]
) -> tuple[tuple[sp.Symbol, sp.Expr], ...]:
    """Return each parameter that `null` fixes, with its value."""
    equations = list(sp.ordered(sp.And.make_args(null)))
    values = {}
    for equation in (e for e in equations if isinstance(e, sp.Eq)):
        theta, value = equation.args if equation.lhs in model.parameters else equation.args[::-1]
        is_constant = not (
            model.has_parameter(value) or model.index_sets[0].observations.is_varying(value)
        )
        # An unknown value is free only as the common value of an indexed parameter.
        is_common = not value.has(*free) or (value in free and theta in model.indexed_parameters)
        if theta in model.parameters and is_constant and is_common:
            values[theta] = value
    if len(values) < len(equations):
        theta = model.indexed_parameters[0].name
        raise InputError(
            f"the null hypothesis must give parameters constant values, as in '{theta} = c'; for "
            "equality at an unknown value, add --unknown c"
        )
    if is_unsatisfiable(null, model):
        raise InputError(
            "the null hypothesis is empty: it lies outside the range of the parameters"
        )
    return tuple(values.items())


def plan_fit(request: Request) -> Plan:
    request, model, data = load_grouped_data(
        request, lambda r: build_model(r.declaration, r["target"])
    )
    grouping = Grouping(model)
    if not grouping.levels:
        raise InputError("fit does not support a parameter for each unit: use derive with --data")
    for name in ("bias", "bootstrap", "versus", "method"):
        if request.values.get(name):
            raise InputError(f"--{name} is not supported with --factor")
    if model.known:
        raise InputError(f"a fit needs a number for {model.known[0]}: write it in the model")
    columns = (data[g].tolist() for g in grouping.levels)
    levels = [
        tuple(sp.Rational(repr(v)) for v in row) for row in sorted(set(zip(*columns, strict=True)))
    ]
    if len(levels) > _MAX_FITTED_LEVELS:
        raise InputError(f"fit lists at most {_MAX_FITTED_LEVELS} levels; got {len(levels)}")
    targets = read_targets(model, request["target"])
    questions = list(_iter_level_questions(grouping, targets, levels, data))
    loglikelihood = build_loglikelihood(model)
    count = len(levels) * len(model.indexed_parameters) + len(grouping.shared_parameters)
    for kind, caption, formula in (
        (kinds.LOGLIKELIHOOD, "Log-likelihood", loglikelihood),
        (kinds.AIC, "AIC", 2 * count - 2 * loglikelihood),
    ):
        questions.append(
            Question(
                kind, make_sentence(caption), LevelFit(grouping, formula, "estimate", (), data)
            )
        )
    return Plan(model, (Topic("fit", make_sentence("Fit"), tuple(questions)),), data)


def _iter_level_questions(
    grouping: Grouping, targets: Sequence[Target], levels: Sequence[tuple[sp.Expr, ...]], data: Data
) -> Iterator[Question]:
    """Yield the estimate and standard error of each target, at each level if it is indexed."""
    index = f"[{', '.join(g.name for g in grouping.levels)}]"
    for target in targets:
        is_indexed = grouping.observations.is_varying(target.value)
        for level in levels if is_indexed else [()]:
            at_level = f"[{', '.join(map(str, level))}]"
            named = Target(format_source(target.value).replace(index, at_level), target.value)
            equations = [make_equation(g, v) for g, v in zip(grouping.levels, level, strict=False)]
            subject = make_sentence("{} at {}" if level else "{}{}", target.value, equations)
            for kind, caption in (
                (kinds.ESTIMATE, "Estimate of {}"),
                (kinds.STDERR, "Standard error for {}"),
            ):
                goal = LevelFit(
                    grouping,
                    target.value,
                    "estimate" if kind == kinds.ESTIMATE else "error",
                    level,
                    data,
                )
                yield Question(
                    kind,
                    make_sentence(caption, subject),
                    goal,
                    arguments=(named if level else target,),
                )

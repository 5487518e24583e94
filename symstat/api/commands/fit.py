"""The plan of `fit`: estimates, standard errors and optionally intervals and model ranking."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Tilde
from symstat.api.planning import read_level, read_targets
from symstat.api.requests import Request
from symstat.builder.build import build_model
from symstat.builder.declaration import Declaration
from symstat.engine.answer import create_text_question
from symstat.engine.result import Plan, Question, ResultArgument, Topic
from symstat.engine.solver import Goal
from symstat.engine.step import Sentence, make_sentence
from symstat.errors import InputError
from symstat.fitting.bootstrap import BootstrapEstimates, BootstrapPercentile
from symstat.fitting.conclusions import conclude_bootstrap, conclude_fit, conclude_ranking
from symstat.fitting.model_fit import (
    AicRanking,
    AlternativeModelAic,
    FitRequest,
    MaximizedLoglikelihood,
    TargetEstimate,
    add_hats,
)
from symstat.fitting.standard_errors import BiasCorrectedEstimate, StandardError, make_error_label
from symstat.io.load import load_data
from symstat.io.read_options import ReadOptions
from symstat.models.model import StatisticalModel, Target
from symstat.numeric.weights import get_weights_key
from symstat.results import kinds
from symstat.results.kind import ResultKind
from symstat.theory.asymptotics.bias import MleBias
from symstat.theory.intervals.records import format_percent

_MAX_RESAMPLES = 10**6


def plan(request: Request) -> Plan:
    model = build_model(request.declaration, request["target"])
    _require_numeric_constants(model)
    if model.has_matrices:
        from symstat.api.matrix_plans import plan_fit

        return plan_fit(request, model)
    data = load_data(model, request["data"], ReadOptions.from_values(request.values))
    fitting, targets = (
        FitRequest(model, data, request["local"], request["method"] == "em"),
        read_targets(model, request["target"]),
    )
    exercise = make_sentence(
        "Find the maximum likelihood estimate of {} from these data, with its standard error.",
        [target.value for target in targets],
    )
    hint = make_sentence(
        "By the asymptotic normality of the MLE, invert the information at the estimate."
    )
    topics = [
        Topic(
            "fit",
            make_sentence("Fit"),
            tuple(_iter_fit_questions(fitting, targets)),
            exercise,
            hint,
            partial(conclude_fit, targets),
        )
    ]
    if request["bias"]:
        corrected = (
            _create_question(
                kinds.CORRECTED,
                make_sentence("Bias-corrected estimate of {}", t),
                BiasCorrectedEstimate(fitting, t, MleBias(model)),
                arguments=(t,),
                symbol=Tilde(t),
            )
            for t in model.parameters
        )
        exercise, hint = (
            make_sentence("Correct it for bias."),
            make_sentence("Use the formula of Cox and Snell."),
        )
        topics.append(
            Topic("bias", make_sentence("Correction for bias"), tuple(corrected), exercise, hint)
        )
    if request["bootstrap"]:
        level = read_level(model, request["level"])
        questions = tuple(_iter_bootstrap_questions(fitting, targets, level, request))
        conclude = partial(conclude_bootstrap, targets, level)
        exercise = make_sentence(
            "Find a percentile interval from {} resamples.", request["bootstrap"]
        )
        topics.append(
            Topic("bootstrap", make_sentence("Bootstrap"), questions, exercise, conclude=conclude)
        )
    if request["versus"]:
        topics.append(_build_ranking_topic(fitting, request))
    return Plan(model, tuple(topics), data)


def _require_numeric_constants(model: StatisticalModel) -> None:
    if not model.parameters:
        raise InputError("the model has no unknown parameter to fit")
    # The data determine the covariates, and the dimensions of the vectors among them.
    variables = [v for sample in model.factors for v in sample.observations.variables]
    covariates = {*variables, *(size for v in variables for size in getattr(v, "dimensions", ()))}
    if constants := [symbol.name for symbol in model.known if symbol not in covariates]:
        raise InputError(
            f"a fit needs a number for {', '.join(constants)}: write it in the model, or estimate "
            f"it with --unknown {','.join(constants)}"
        )


def _create_question(
    kind: ResultKind,
    caption: Sentence,
    goal: Goal[Any],
    arguments: tuple[ResultArgument, ...] = (),
    symbol: sp.Basic | None = None,
) -> Question:
    return Question(kind, caption, goal, attrgetter("answer"), arguments=arguments, symbol=symbol)


def _iter_fit_questions(fitting: FitRequest, targets: tuple[Target, ...]) -> Iterator[Question]:
    for target in targets:
        caption = make_sentence("Estimate of {}", target.value)
        yield _create_question(
            kinds.ESTIMATE,
            caption,
            TargetEstimate(fitting, target),
            arguments=(target,),
            symbol=add_hats(target.value, fitting.model),
        )
    yield _create_question(
        kinds.LOGLIKELIHOOD, make_sentence("Log-likelihood"), MaximizedLoglikelihood(fitting)
    )
    yield _create_question(
        kinds.AIC, make_sentence("AIC"), MaximizedLoglikelihood(fitting, penalized=True)
    )
    for target in targets:
        caption = make_sentence("Standard error for {}", target.value)
        yield _create_question(
            kinds.STDERR,
            caption,
            StandardError(fitting, target),
            arguments=(target,),
            symbol=make_error_label(target.value, fitting.model),
        )


def _iter_bootstrap_questions(
    fitting: FitRequest, targets: tuple[Target, ...], level: sp.Expr, request: Request
) -> Iterator[Question]:
    if request["bootstrap"] > _MAX_RESAMPLES:
        raise InputError(f"the bootstrap takes at most {_MAX_RESAMPLES} resamples")
    resampled = BootstrapEstimates(fitting, request["bootstrap"])
    for target in targets:
        interval = make_sentence(
            "{} bootstrap interval for {}", format_percent(level), target.value
        )
        upper = make_sentence("Upper bootstrap limit for {}", target.value)
        for kind, caption, order in (
            (kinds.BOOTSTRAP_LOWER, interval, (1 - level) / 2),
            (kinds.BOOTSTRAP_UPPER, upper, (1 + level) / 2),
        ):
            yield _create_question(
                kind, caption, BootstrapPercentile(resampled, target, float(order)), (target,)
            )


def _build_ranking_topic(fitting: FitRequest, request: Request) -> Topic:
    model_name = (
        request.declaration.model
        if isinstance(request.declaration.model, str)
        else "the typed model"
    )
    recorded = fitting.data.recorded or fitting.data
    fittings, by_name = (
        {model_name: fitting},
        {key.name: column for key, column in recorded.items()},
    )
    keys = {s.variable: get_weights_key(s.variable) for s in fitting.model.factors}
    weights = ",".join(f"{x}={key}" for x, key in keys.items() if key in recorded)
    options = ReadOptions(weights=weights or "none")
    for name in request["versus"]:
        alternative_model = build_model(
            Declaration(model=name, covariates=_select_covariates(request, name))
        )
        _require_numeric_constants(alternative_model)
        if _list_variable_types(alternative_model) != _list_variable_types(fitting.model):
            raise InputError(
                f"{name} cannot be ranked against {model_name}: AIC "
                "compares densities with densities "
                "and masses with masses, of the same variables"
            )
        try:
            fittings[name] = replace(
                fitting,
                model=alternative_model,
                uses_em=False,
                data=load_data(alternative_model, by_name, options),
            )
        except InputError as error:
            raise InputError(f"for {name}, {error}") from None
    questions = [
        create_text_question(
            kinds.RANKING,
            make_sentence("Models by AIC, the best first"),
            AicRanking(tuple(fittings.items())),
            ", ".join,
        )
    ]
    questions += [
        Question(
            kinds.AIC,
            make_sentence("AIC of {}", name),
            AlternativeModelAic(candidate),
            attrgetter("answer"),
            arguments=(name,),
        )
        for name, candidate in fittings.items()
    ]
    exercise = make_sentence("Rank {} by Akaike's criterion.", list(fittings))
    title, conclude = (
        make_sentence("Comparison of models"),
        partial(conclude_ranking, list(fittings)),
    )
    return Topic("ranking", title, tuple(questions), exercise, conclude=conclude)


def _select_covariates(request: Request, name: str) -> tuple[str, ...]:
    return tuple(
        c for c in request.declaration.covariates if re.search(rf"\b{re.escape(c)}\b", name)
    )


def _list_variable_types(model: StatisticalModel) -> list[tuple[str, bool, bool]]:
    return [(s.variable.name, s.family.discrete, s.family.continuous) for s in model.factors]

"""The plan of `interval`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from operator import attrgetter

import sympy as sp

from symstat.api.planning import build_model_with_level, load_request_data, read_level, read_targets
from symstat.api.requests import Request
from symstat.builder.build import build_model, require_parameters
from symstat.engine.result import Plan, Question, Topic
from symstat.engine.step import make_sentence
from symstat.errors import InputError
from symstat.models.model import StatisticalModel
from symstat.results import kinds
from symstat.theory.intervals.conclusion import conclude_interval
from symstat.theory.intervals.records import IntervalRequest
from symstat.theory.intervals.topic import (
    ConfidenceInterval,
    build_interval_topic,
    make_limit_caption,
)

_RESAMPLES = 2000


def plan(request: Request) -> Plan:
    method, side = request["method"], request["side"]
    model = build_model_with_level(
        request,
        lambda r, names: build_model(r.declaration, [*r["target"], *names]),
        sp.S.Half if side else sp.S.Zero,
    )
    require_parameters(model)
    targets, data = read_targets(model, request["target"]), load_request_data(model, request)
    if data and method not in ("wald", "score", "likelihood"):
        from symstat.io.load import require_integer_weights

        require_integer_weights(data, "wald, score or likelihood")
    if constant := next((t.text for t in targets if not model.has_parameter(t.value)), None):
        raise InputError("the target must depend on an unknown parameter", constant)
    if side and method == "shortest":
        raise InputError("a one-sided bound has no length to shorten: leave out --side or --method")
    level = read_level(model, request["level"], allows_symbol=method != "bootstrap")
    tail = (1 - level) / len(targets) / (1 if side else 2)
    if tail.is_number and tail >= sp.S.Half:
        raise InputError("the level of a one-sided bound must be above 0.5")
    specs = [IntervalRequest(model, target, tail, side) for target in targets]
    if model.has_matrices:
        return Plan(model, _build_matrix_topics(specs, method), data)
    if not (
        method == "bootstrap" or (data and level.is_number and method in ("score", "likelihood"))
    ):
        return Plan(
            model, tuple(build_interval_topic(spec, method, len(specs)) for spec in specs), data
        )
    from symstat.io.load import DataSet

    if not isinstance(data, DataSet):
        raise InputError("the bootstrap needs --data")
    from symstat.fitting.bootstrap import BootstrapEstimates, BootstrapPercentile
    from symstat.fitting.intervals import InvertedTestLimit
    from symstat.fitting.model_fit import FitRequest

    fitting = FitRequest(model, data)

    def create_inverted_endpoint(goal: ConfidenceInterval, endpoint: str) -> InvertedTestLimit:
        return InvertedTestLimit(goal, goal.requested, endpoint, fitting)

    def build_bootstrap_topic(spec: IntervalRequest) -> Topic:
        questions = tuple(
            Question(
                kind,
                make_limit_caption(spec, endpoint, "bootstrap"),
                BootstrapPercentile(
                    BootstrapEstimates(fitting, _RESAMPLES), spec.target, float(order)
                ),
                attrgetter("answer"),
                arguments=(spec.target,) if len(specs) > 1 else (),
            )
            for kind, endpoint, order in (
                (kinds.BOOTSTRAP_LOWER, "lower", tail),
                (kinds.BOOTSTRAP_UPPER, "upper", 1 - tail),
            )
            if side in (None, endpoint)
        )
        title = make_sentence("A {}", spec.describe("bootstrap"))
        conclude = partial(conclude_interval, spec, questions)
        return Topic("interval", title, questions, conclude=conclude)

    topics = (
        build_bootstrap_topic(w)
        if method == "bootstrap"
        else build_interval_topic(w, method, len(specs), create_inverted_endpoint)
        for w in specs
    )
    return Plan(model, tuple(topics), data)


def _build_matrix_topics(specs: Sequence[IntervalRequest], method: str | None) -> tuple[Topic, ...]:
    """Return an interval for each scalar target, and a region for each other one."""
    from symstat.theory.matrix.intervals import build_region_topic

    if method not in (None, "exact", "wald"):
        raise InputError(f"--method {method} does not support a model with vectors")
    topics = []
    for spec in specs:
        if spec.target.value.is_commutative:
            topics.append(build_interval_topic(spec, method, len(specs)))
        elif spec.side or method == "wald":
            cause = "--side and --method wald need a scalar target, such as beta[1]"
            raise InputError(cause, spec.target.text)
        else:
            topics.append(build_region_topic(spec, len(specs)))
    return tuple(topics)


def allows_symbolic_size(request: Request, model: StatisticalModel) -> bool:
    """Return True: an interval for symbolic n is valid for each fixed n."""
    return True

"""The plan of `derive`. The module of each topic is imported only if it is requested."""

from __future__ import annotations

import pkgutil

from symstat.api.planning import load_request_data, read_targets, split_terms
from symstat.api.requests import Request
from symstat.builder.build import build_model, read_formula_in, require_parameters
from symstat.builder.declaration import Declaration
from symstat.engine.result import Plan, Question, Topic
from symstat.engine.solver import UnsupportedGoal
from symstat.engine.step import Sentence, make_sentence
from symstat.errors import InputError
from symstat.models.model import NotUnivariateError, StatisticalModel
from symstat.results import kinds
from symstat.results.kind import TopicKind
from symstat.results.names import find_topic
from symstat.theory.transforms.restatement import build_topic_with_fallbacks


def plan(request: Request) -> Plan:
    topic_kinds, moments = _select_topics(request), split_terms(request["moments"])
    model = build_model(request.declaration, (*request["target"], *moments))
    if any(kind.needs_parameters for kind in topic_kinds):
        require_parameters(model)
    targets = read_targets(model, request["target"])
    options: dict[str | None, object] = {}
    if moments:
        options["moments"] = tuple(read_formula_in(model, term) for term in moments)
    if request["truth"] is not None:
        options["truth"] = build_model(Declaration(model=request["truth"]))
    topics = []
    for kind in topic_kinds:
        create_topic = pkgutil.resolve_name(kind.factory)
        try:
            if kind.option in options:
                topics.append(create_topic(model, targets, options[kind.option]))
            else:
                topics.append(build_topic_with_fallbacks(create_topic, model, targets))
        except NotUnivariateError as error:
            topics.append(_build_unsupported_topic(kind, str(error)))
    return Plan(model, tuple(topics), load_request_data(model, request))


def _build_unsupported_topic(kind: TopicKind, reason: str) -> Topic:
    """Return a topic whose results are all unsolved for `reason`."""

    def make_title(name: str) -> Sentence:
        return make_sentence(name.replace("-", " ").replace("_", " ").capitalize())

    questions = (Question(k, make_title(k.name), UnsupportedGoal(reason)) for k in kind.results)
    return Topic(kind.name, make_title(kind.name), tuple(questions))


def _select_topics(request: Request) -> list[TopicKind]:
    """Return the topics that `request` names, or implies with a topic's own option."""
    named_topics = {find_topic(name) for name in request["only"]}

    def is_selected(topic: TopicKind) -> bool:
        is_named = topic in named_topics if named_topics else topic.is_default
        if topic.option and request[topic.option] is not None:
            return True
        if topic.option != "truth":
            applies = bool(request.declaration.latent) or not topic.needs_latent_variable
            return is_named or (bool(request["all"]) and applies)
        if is_named:
            raise InputError(f"{topic.name} needs the true distribution of the data: --truth MODEL")
        return False

    return list(filter(is_selected, kinds.TOPICS.values()))


def allows_symbolic_size(request: Request, model: StatisticalModel) -> bool:
    """Exclude several samples, whose sufficient statistic may be smaller at equal sizes."""
    return len(model.index_sets) == 1

"""`--only`: the topics and results that a request names, in its order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from symstat.api.requests import COMMANDS, Request
from symstat.engine.result import Plan, Question, Topic
from symstat.errors import require_known
from symstat.results import kinds
from symstat.results.names import normalize_name


def list_selected_names(request: Request) -> list[str]:
    """Return the names in `--only`, and those that the rest of `request` implies beside them."""
    if request.command not in COMMANDS or not request["only"] or request.values.get("all"):
        return []
    implied = [t.name for t in kinds.TOPICS.values() if t.option and request.values.get(t.option)]
    # The verdict is the exit status of `check`.
    return [*request["only"], *implied, *[kinds.CORRECT.name] * (request.command == "check")]


def select_questions(plan: Plan, names: Sequence[str], prefers_results: bool = False) -> Plan:
    """Return `plan` with only the questions that `names` select.

    A name is that of a topic, of a kind of result (`mle`), or of one result (`mle[p]`). A name of
    both a topic and a kind selects the topic, unless `prefers_results`. Topics are ordered by the
    last name that selects from each, so in `bias,variance,mse` the variance precedes its use.
    """
    selected: dict[int, dict[str, Question]] = {}
    for name in names:
        matches = _find_questions(plan, name, prefers_results)
        if not matches:
            questions = [question for topic in plan.topics for question in topic.questions]
            choices = (*(topic.name for topic in plan.topics), *(q.name for q in questions))
            require_known("topic or result", name, list(dict.fromkeys(choices)))
        for index, question in matches:
            selected[index] = selected.pop(index, {})
            selected[index].setdefault(question.name, question)
    topics = (_narrow_topic(plan.topics[k], tuple(q.values())) for k, q in selected.items())
    return replace(plan, topics=tuple(topics))


def _narrow_topic(topic: Topic, questions: tuple[Question, ...]) -> Topic:
    """Return `topic` with `questions`. If one is left, its caption replaces a list as title."""
    lists_results = any(isinstance(part, str) and " and " in part for part in topic.title.parts)
    is_narrowed = len(questions) == 1 < len(topic.questions)
    caption = questions[0].caption if lists_results and is_narrowed else None
    return replace(topic, title=caption or topic.title, questions=questions)


def _find_questions(plan: Plan, name: str, prefers_results: bool) -> list[tuple[int, Question]]:
    """Return each question that `name` selects, with the index of its topic."""
    questions = [(k, q) for k, topic in enumerate(plan.topics) for q in topic.questions]
    is_kind = prefers_results and any(question.kind.name == name for _, question in questions)
    name = normalize_name(name)
    in_topic = [(k, q) for k, q in questions if normalize_name(plan.topics[k].name) == name]
    if in_topic and not is_kind:
        return in_topic
    return [
        (index, replace(question, is_requested=True))
        for index, question in questions
        if name in map(normalize_name, _list_names(question))
    ]


def _list_names(question: Question) -> list[str]:
    """Return the names that select `question`. The posterior comes with its value on the data."""
    is_numeric_posterior = question.kind == kinds.POSTERIOR_FOR_DATA
    return [question.name, question.kind.name, *[kinds.POSTERIOR.name] * is_numeric_posterior]

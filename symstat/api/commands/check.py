"""The plan of `check`."""

from __future__ import annotations

import logging
from dataclasses import replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import sympy as sp

from symstat.algebra.deadline import DeadlineExceededError
from symstat.api.answer_input import AnswerReader, read_word
from symstat.api.class_grading import RowAnswer
from symstat.api.commands import derive
from symstat.api.planning import read_targets, split_statistic
from symstat.api.requests import Request, make_request
from symstat.builder.build import read_formula_in
from symstat.builder.sympy_input import convert_to_text
from symstat.engine.answer import create_text_question
from symstat.engine.result import Plan, Question, Topic
from symstat.engine.solver import UnsupportedGoal
from symstat.engine.step import make_sentence
from symstat.errors import InputError, require_known
from symstat.grading.grade import AnswerGrade, SubmittedAnswer, UnreadableAnswer
from symstat.models.model import StatisticalModel, Target
from symstat.render.sentence_renderer import format_sentence_text
from symstat.results import kinds
from symstat.results.kind import ArgumentType, ResultKind

if TYPE_CHECKING:
    from symstat.grading.matrix_grade import MatrixAnswerGrade

_log = logging.getLogger(__name__)


def plan(request: Request) -> Plan:
    model, question, target = _find_question(request)
    answer = request["answer"]
    title = make_sentence("Grading: {}", question.caption or question.name)
    if model.has_matrices:
        return Plan(
            model, (Topic("check", title, _create_matrix_questions(model, question, answer)),)
        )
    reader = AnswerReader(model, question.kind, target, question.auxiliary_symbols)
    is_row = isinstance(answer, RowAnswer)
    given = _read_row_answer(reader, str(answer)) if is_row else reader.read_answer(answer)
    questions = _create_questions(AnswerGrade(model, question, target, given, not is_row))
    return Plan(model, (Topic("check", title, questions),))


def _create_matrix_questions(
    model: StatisticalModel, question: Question, answer: Any
) -> tuple[Question, ...]:
    from symstat.grading.matrix_grade import MatrixAnswerGrade

    scope = replace(model, known=(*model.known, *question.auxiliary_symbols))
    try:
        given = read_word(answer)
        if given is None:
            parts = tuple(read_formula_in(scope, part) for part in split_statistic(answer))
            for symbol in sp.ordered(sp.Tuple(*parts).free_symbols - set(scope.symbols.values())):
                raise InputError(f"the model has no {symbol}", convert_to_text(answer))
            for x in sp.Tuple(*parts).free_symbols & {f.variable for f in model.factors}:
                raise InputError(f"{x} alone is not a statistic: use a summary such as mean({x})")
    except InputError as error:
        if not isinstance(answer, RowAnswer):
            raise
        return (Question(kinds.CORRECT, make_sentence("Correct"), UnsupportedGoal(error.cause)),)
    return _create_questions(MatrixAnswerGrade(model, question, parts if given is None else given))


def _read_row_answer(reader: AnswerReader, text: str) -> SubmittedAnswer:
    """Read one student's answer. Any error affects that row alone."""
    try:
        return reader.read_answer(text)
    except InputError as error:
        return UnreadableAnswer(error.cause)
    except DeadlineExceededError:
        raise
    except Exception as error:  # noqa: BLE001
        _log.debug("reading the answer %r failed", text, exc_info=True)
        return UnreadableAnswer(f"internal error: {type(error).__name__}")


def _create_questions(goal: AnswerGrade | MatrixAnswerGrade) -> tuple[Question, ...]:
    return (
        Question(kinds.CORRECT, make_sentence("Correct"), goal, attrgetter("correct")),
        create_text_question(
            kinds.FEEDBACK,
            None,
            goal,
            lambda verdict: format_sentence_text(verdict.feedback, goal.model),
        ),
    )


def _parse_result_name(text: str) -> tuple[str, ResultKind, str]:
    """Return the topic, the kind and the text in brackets of a name that a user typed."""
    name, _, argument_text = text.strip().removesuffix("]").partition("[")
    name = name.strip().lower().replace("-", "_")
    gradable = {
        kind.name: (topic.name, kind)
        for topic in kinds.TOPICS.values()
        for kind in topic.results
        if kind.is_gradable
    }
    require_known("result", name, gradable)
    return (*gradable[name], argument_text)


def _find_question(request: Request) -> tuple[StatisticalModel, Question, Target]:
    """Return the question of `derive` that `request` names. A sole one needs no arguments."""
    topic_name, kind, argument_text = _parse_result_name(str(request["result"]))
    takes_symbols = not {ArgumentType.PARAMETER, ArgumentType.VARIABLE}.isdisjoint(kind.signature)
    targets = [argument_text] if argument_text and not takes_symbols else []
    derive_request = make_request("derive", {"only": topic_name, "target": targets})
    derivation = derive.plan(replace(derive_request, declaration=request.declaration))
    model = derivation.model
    matches = candidates = [q for q in derivation.topics[0].questions if q.kind == kind]
    if argument_text and takes_symbols:
        symbols = tuple(read_formula_in(model, part) for part in argument_text.split(","))
        matches = [q for q in candidates if q.arguments in (symbols, ())]
    if not candidates:
        raise InputError(f"this model has no result {kind.name}")
    if len(matches) != 1:
        names = " or ".join(question.name for question in candidates)
        raise InputError(f"say which result the answer is for: {names}")
    if model.has_tuples:
        from symstat.theory.joint.routing import route_question

        matches = [route_question(matches[0], model)]
    # A model without parameters has no default target, and its results need none.
    return model, matches[0], next(iter(read_targets(model, targets)), Target("", sp.S.Zero))

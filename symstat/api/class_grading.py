"""Grading a file of answers. Each distinct answer is a request of its own, with the full timeout.

So an answer that stalls or terminates the worker affects only the rows that give it.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from symstat.api.requests import Request
from symstat.errors import InputError
from symstat.render.page import Section
from symstat.results import kinds
from symstat.results.kind import ResultKind
from symstat.runtime.worker_client import Report

# The last two are listed so that they are refused as files, and not as formulas.
_EXTENSIONS = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")


class RowAnswer(str):
    """An answer from a file. It is never a path, and an error in it is not an input error."""


def is_class_request(request: Request) -> bool:
    answer = request.values.get("answer")
    if isinstance(answer, RowAnswer) or not isinstance(answer, str | os.PathLike):
        return False
    return not isinstance(answer, str) or answer.lower().endswith(_EXTENSIONS)


def grade_class(
    request: Request,
    run_request: Callable[[Request], Sequence[Report]],
    directory: Path | None = None,
) -> Iterator[Report]:
    """Yield a report before each distinct answer, and a last one with the page of the class."""
    from symstat.io.answers import read_answers
    from symstat.render.class_page import create_class_page

    def run_answer(answer: str) -> Sequence[Report]:
        return run_request(replace(request, values={**request.values, "answer": RowAnswer(answer)}))

    path = (directory or Path()) / request["answer"]
    answers, data_report = read_answers(path, request["column"], request["sheet"])
    # A blank answer needs no derivation, so an error here is in the model or the result's name.
    blank_reports = run_answer("")
    template = blank_reports[-1].page
    row_kinds = [kinds.ANSWER, *(entry.kind for entry in template.entries.values())]
    yield Report(
        template, tuple(k.format_name(student) for student in answers for k in row_kinds), {}, False
    )
    remaining = list(dict.fromkeys(answers.values()))
    sections: dict[str, Section] = {}
    values: dict[str, dict[str, Any]] = {}
    while remaining:
        yield Report(template, tuple(remaining), {}, False)
        answer = remaining.pop(0)
        try:
            reports = run_answer(answer)
        except InputError as error:
            reason = f"the answer could not be read: {error.cause}"
            sections[answer] = _replace_reasons(template.sections[0], reason)
            values[answer] = {
                k: replace(v, reason=reason) for k, v in _merge_values(blank_reports).items()
            }
        else:
            sections[answer], values[answer] = reports[-1].page.sections[0], _merge_values(reports)
    page = create_class_page(template, answers, sections, data_report)
    yield Report(
        page,
        (),
        _attribute_values(answers, values, row_kinds) if _merge_values(blank_reports) else {},
        False,
    )


def _replace_reasons(section: Section, reason: str) -> Section:
    return replace(section, entries=tuple(replace(e, reason=(reason,)) for e in section.entries))


def _merge_values(reports: Sequence[Report]) -> dict[str, Any]:
    return {name: value for report in reports for name, value in report.values.items()}


def _attribute_values(
    answers: Mapping[str, str],
    values: Mapping[str, Mapping[str, Any]],
    row_kinds: Sequence[ResultKind],
) -> dict[str, Any]:
    """Return the values for Python callers, under the name of each student."""
    from symstat.api.values import Value

    attributed: dict[str, Any] = {}
    for student, answer in answers.items():
        row = {kinds.ANSWER.name: Value("closed", answer), **values[answer]}
        attributed |= {k.format_name(student): row[k.name] for k in row_kinds if k.name in row}
    return attributed

"""The page of a class's grades, from the page of each distinct answer."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from symstat.io.data_report import DataReport
from symstat.render.page import Equation, Page, Passage, ResultEntry, Section, prefix_labels
from symstat.results import kinds


def create_class_page(
    template: Page,
    answers: Mapping[str, str],
    sections: Mapping[str, Section],
    report: DataReport,
) -> Page:
    """Return `template` with the grade of each student in `answers`.

    `sections` has the section of `check` for each distinct answer.
    """
    passages: list[Passage] = []
    entries: list[ResultEntry] = []
    for index, (student, answer) in enumerate(answers.items()):
        section = prefix_labels(sections[answer], f"{index}-")
        passages += (_attribute_passage(p, student, answer) for p in section.passages)
        entries += _attribute_entries(section, student, answer)
    (section,) = template.sections
    return replace(
        template,
        opening=(*template.opening, *((text,) for text in report.describe())),
        sections=(replace(section, passages=tuple(passages), entries=tuple(entries)),),
        data_report=report,
    )


def _format_answer(answer: str) -> str:
    text = " ".join("".join(c if c.isprintable() else " " for c in answer).split())
    return f"“{text[:200]}{'…' * (len(text) > 200)}”"


def _attribute_passage(passage: Passage, student: str, answer: str) -> Passage:
    if not (passage.answers and passage.lines):
        return passage
    first, prefix = passage.lines[0], f"{student} answered {_format_answer(answer)}. "
    lines = ((prefix,), first) if isinstance(first, Equation) else ((prefix, *first),)
    return replace(passage, lines=(*lines, *passage.lines[1:]))


def _attribute_entries(section: Section, student: str, answer: str) -> Iterator[ResultEntry]:
    yield ResultEntry(kinds.ANSWER, (student,), None, "closed", word=answer, data={"value": answer})
    for entry in section.entries:
        caption = entry.caption and (f"{student}, {_format_answer(answer)}: correct",)
        yield replace(entry, labels=(student,), caption=caption)

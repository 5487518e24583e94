"""The three documents of a course: its notes, its problem sheet and the solutions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from string import ascii_lowercase

from symstat.documents.course import Course, CourseSection
from symstat.errors import InputError, prefix_errors
from symstat.render.blocks import Block, Chapter, Document, Paragraph, ProblemPart, RawBlock
from symstat.render.document_builder import BlockBuilder, DocumentHistory
from symstat.render.glossary import insert_definitions
from symstat.render.numbering import number_blocks
from symstat.render.options import RenderOptions
from symstat.render.page import Page, Prose, Section
from symstat.render.paragraphs import merge_into_paragraphs
from symstat.render.writers.text import format_prose_text

DOCUMENT_KINDS = ("notes", "problems", "solutions")


def build_course_document(
    course: Course, pages: Mapping[int, Page], kind: str, detail: str | None, options: RenderOptions
) -> Document:
    """Build the document of `kind`. `detail`, if given, overrides the levels in the file.

    `options` can hide the checks and summaries that the file shows.
    """
    history = DocumentHistory()
    blocks = list(_iter_prose_blocks(course))
    for course_section in course.sections:
        page = pages.get(course_section.number)
        section_options = replace(
            options,
            detail=detail or course_section.detail or course.detail or "full",
            checks=options.checks and course_section.checks,
            summary=options.summary and course_section.summary,
        )
        scope = f"{course_section.number}-"
        builder = BlockBuilder(page, section_options, scope, history) if page else None
        with prefix_errors(course_section.location):
            blocks += (
                _iter_notes_blocks(course_section, builder)
                if kind == "notes"
                else _iter_problem_blocks(course_section, builder, kind)
            )
    title = course.title
    if kind == "solutions":
        title = f"{title}: solutions" if title else "Solutions"
    contents = kind == "notes" and len(course.sections) > 1
    return Document(
        title, number_blocks(insert_definitions(blocks), options), course.byline, contents
    )


def _iter_prose_blocks(source: Course | CourseSection) -> Iterator[Block]:
    for paragraph in re.split(r"\n\s*\n", source.prose):
        if words := " ".join(paragraph.split()):
            yield Paragraph((words,))
    if source.raw_prose.strip():
        yield RawBlock(source.raw_prose)


def _iter_notes_blocks(
    course_section: CourseSection, builder: BlockBuilder | None
) -> Iterator[Block]:
    default_title = _get_default_title(builder.page) if builder else ""
    yield Chapter(course_section.number, course_section.title or default_title)
    yield from _iter_prose_blocks(course_section)
    if builder:
        yield from builder.render_opening()
        yield from builder.render_body()


def _get_default_title(page: Page) -> str:
    """Return the model's name or, for a typed density, the title of the first section."""
    return page.title or format_prose_text(page.sections[0].title)


def _iter_problem_blocks(
    course_section: CourseSection, builder: BlockBuilder | None, kind: str
) -> Iterator[Block]:
    sections = builder.page.sections if builder else ()
    points = course_section.points
    if len(points) not in (0, 1, len(sections)):
        parts = ", ".join(section.name for section in sections)
        raise InputError(f"points has {len(points)} numbers, but the parts are: {parts or 'none'}")
    yield Chapter(
        course_section.number,
        course_section.title,
        "Problem",
        _format_points(sum(points)) if points else "",
    )
    yield from _iter_prose_blocks(course_section)
    if builder is None:
        return
    is_solved = kind == "solutions"
    yield from (
        builder.render_opening() if is_solved else merge_into_paragraphs(builder.page.opening)
    )
    for index, section in enumerate(sections):
        points_text = _format_points(points[index]) if len(points) > 1 else ""
        hint = section.hint if course_section.hints and kind == "problems" else ()
        yield ProblemPart(ascii_lowercase[index % 26], _get_exercise(section), points_text, hint)
        if is_solved:
            yield from builder.render_solution(section)


def _get_exercise(section: Section) -> Prose:
    return section.exercise or (*section.title, ".")


def _format_points(points: float) -> str:
    return f"{points:g} point{'s' * (points != 1)}"

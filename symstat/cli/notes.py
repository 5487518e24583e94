"""`symstat notes`: notes, a problem sheet or its solutions, from one file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import click

from symstat.cli.output import OutputSettings, add_document_options
from symstat.cli.progress import display_progress
from symstat.documents.course import Course, load_course
from symstat.documents.course_documents import DOCUMENT_KINDS, build_course_document
from symstat.documents.parallel_derivation import derive_pages
from symstat.errors import prefix_errors
from symstat.render.destination import require_matplotlib
from symstat.render.page import Page


@click.command("notes", epilog="\b\nExample:\n  symstat notes examples/course.toml -o course.pdf")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--as", "kind", type=click.Choice(DOCUMENT_KINDS), default="notes", show_default=True,
    help="Which document to make of the file.",
)  # fmt: skip
@add_document_options
def command(file: Path, kind: str, output: OutputSettings) -> None:
    """Build notes, a problem sheet or its solutions from a TOML file of sections."""
    course = load_course(file)
    output = output.protect_inputs([file, *course.list_input_files()])
    if output.format not in ("text", "json") and any(
        section.figures for section in course.sections
    ):
        require_matplotlib()
    if course.notation and "notation" not in output.explicit_options:
        output = replace(output, options=replace(output.options, notation=course.notation))
    with display_progress() as show_pending, prefix_errors(str(file)):
        pages = derive_pages(course, show_pending)
        course_document = build_course_document(course, pages, kind, output.detail, output.options)
    output.emit_document(course_document, [pages[number] for number in sorted(pages)])
    _warn_of_missing_results(course, pages)


def _warn_of_missing_results(course: Course, pages: Mapping[int, Page]) -> None:
    """List unsolved results and empty figures on standard error: a long document hides them."""
    for section in course.sections:
        if page := pages.get(section.number):
            missing = [name for name, entry in page.entries.items() if entry.status == "unsolved"]
            missing += [f"the {figure.name} figure" for figure in page.figures if not figure.traces]
            if missing:
                click.echo(
                    f"Warning: {section.location}: not found: {', '.join(missing)}", err=True
                )

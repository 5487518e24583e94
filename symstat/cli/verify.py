"""`symstat verify`: check derived results against their invariants."""

from __future__ import annotations

import click

from symstat.cli.output import OutputSettings, add_document_options
from symstat.cli.progress import display_progress
from symstat.cli.requests import complete_family, create_completer, create_timeout_option
from symstat.distributions.catalog import list_entries
from symstat.documents.parallel_derivation import derive_pages
from symstat.documents.verification import (
    build_verification_course,
    build_verification_report,
    has_violation,
)
from symstat.results import kinds


@click.command("verify", epilog="\b\nExample:\n  symstat verify gamma 'uniform(0, theta)'")
@click.argument("models", nargs=-1, metavar="[MODEL]...", shell_complete=complete_family)
@click.option(
    "--only",
    multiple=True,
    metavar="TOPICS",
    help="Derive only these topics first.",
    shell_complete=create_completer(tuple(kinds.TOPICS)),
)
@create_timeout_option("The time allowed for each model.", default=60.0)
@add_document_options
def command(
    models: tuple[str, ...], only: tuple[str, ...], timeout: float, output: OutputSettings
) -> None:
    """Derive these models, or the whole catalog, and test every identity among the results.

    The exit status is 1 if one is false. For several models, only invariants that did not pass are
    listed, unless --detail full asks for all.
    """
    names = models or tuple(entry.key for entry in list_entries())
    course = build_verification_course(names, only, timeout)
    output = output.protect_inputs(course.list_input_files())
    with display_progress() as show_pending:
        pages = list(derive_pages(course, show_pending).values())
    is_detailed = output.detail == "full" if output.detail else len(names) == 1
    output.emit_document(build_verification_report(names, pages, is_detailed), pages)
    if any(map(has_violation, pages)):
        raise SystemExit(1)

"""`symstat handbook`: the derived results of the catalog."""

from __future__ import annotations

from dataclasses import replace

import click

from symstat.cli.output import OutputSettings, add_document_options, figure_option
from symstat.cli.progress import display_progress
from symstat.cli.requests import complete_family, create_timeout_option
from symstat.distributions.catalog import get_entry, list_entries
from symstat.documents.handbook import build_handbook, build_handbook_course
from symstat.documents.parallel_derivation import derive_pages


@click.command("handbook", epilog="\b\nExample:\n  symstat handbook -o handbook.html")
@click.argument("names", nargs=-1, metavar="[FAMILY]...", shell_complete=complete_family)
@create_timeout_option("The time allowed for each family.")
@figure_option
@add_document_options
def command(names: tuple[str, ...], timeout: float, output: OutputSettings) -> None:
    """Write a handbook of the whole catalog, or of these families: a table, then a page each.

    It gives the results alone, unless --detail asks for the steps.
    """
    families = list(map(get_entry, names)) or list(list_entries())
    with display_progress() as show_pending:
        pages = derive_pages(build_handbook_course(families, output.figures, timeout), show_pending)
    options = replace(output.options, detail=output.detail or "answer")
    output.emit_document(build_handbook(families, pages, options), list(pages.values()))

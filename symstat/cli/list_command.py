"""`symstat list`: the catalog."""

from __future__ import annotations

import json
import shutil
import textwrap
from collections.abc import Iterator

import click

from symstat.cli.printing import is_terminal, write_stdout
from symstat.distributions.catalog import CatalogEntry, get_entry, list_entries, search_entries
from symstat.distributions.joint_catalog import search_joint_entries
from symstat.distributions.matrix_catalog import search_matrix_entries


@click.command("list")
@click.argument("word", required=False)
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
def command(word: str | None, form: str) -> None:
    """List the catalog's families, or those with WORD in a name or an alias."""
    entries = list_entries() if word is None else search_entries(word)
    matches = (*entries, *search_joint_entries(word or ""), *search_matrix_entries(word or "")) or (
        get_entry(word or ""),
    )
    if form == "json":
        write_stdout(json.dumps([_convert_to_json(entry) for entry in matches], indent=2) + "\n")
    else:
        write_stdout(
            "".join(f"{line}\n" for entry in matches for line in _format_entry(entry, bool(word)))
        )


def _format_entry(entry: CatalogEntry, is_detailed: bool) -> Iterator[str]:
    signature = click.style(entry.signature, bold=True) if is_terminal() else entry.signature
    yield f"{signature}{' ' * max(2, 44 - len(entry.signature))}{entry.name}"
    for line in _format_details(entry) if is_detailed else ():
        width = shutil.get_terminal_size((100, 24)).columns
        yield textwrap.fill(line, width, initial_indent="    ", subsequent_indent="      ")


def _format_details(entry: CatalogEntry) -> list[str]:
    forms = [f"{entry.key}({', '.join(form.arguments)})" for form in entry.alternatives]
    lines = {
        entry.kind: f"{entry.formula} for {entry.support}" if entry.support else entry.formula,
        "where": ", ".join(entry.where),
        "known": ", ".join(entry.known),
        "by keyword": ", ".join(forms),
        "also called": ", ".join(entry.aliases),
    }
    return [f"{heading}: {text}" for heading, text in lines.items() if text]


def _convert_to_json(entry: CatalogEntry) -> dict[str, object]:
    fields = ("key", "name", "aliases", "kind", "formula", "support", "arguments", "where", "known")
    return {field: getattr(entry, field) for field in fields}

"""The output options, and writing a result according to them."""

from __future__ import annotations

import functools
import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import click
from click.core import ParameterSource

from symstat.cli.printing import is_terminal, write_stdout
from symstat.notation.conventions import Notation
from symstat.records import record
from symstat.render.destination import (
    FILE_FORMATS,
    infer_format,
    require_matplotlib,
    require_not_input,
    require_writable,
)
from symstat.render.notation_file import load_notation
from symstat.render.options import DETAILS, FIGURES, RenderOptions

if TYPE_CHECKING:
    from symstat.render.blocks import Document
    from symstat.render.formats import Content
    from symstat.render.page import Page

Callback: TypeAlias = Callable[..., None]

_MAX_LINE_WIDTH = 100


@record
class OutputSettings:
    """Where and how to write. Typed options, in `explicit_options`, override a notes file."""

    format: str
    path: Path | None
    options: RenderOptions
    figures: tuple[str, ...] = ()
    explicit_options: frozenset[str] = frozenset()
    input_files: tuple[Path | int, ...] = ()

    def protect_inputs(self, input_files: Iterable[Path | int]) -> OutputSettings:
        """Return this output with more files that it may not overwrite, or refuse it at once."""
        protected = (*self.input_files, *input_files)
        require_not_input(self.path, protected)
        return replace(self, input_files=protected)

    @property
    def detail(self) -> str | None:
        return self.options.detail if "detail" in self.explicit_options else None

    def load_writer(self) -> None:
        """Import the writer. Call this while the worker is busy, to overlap the import time."""
        from symstat.render.formats import import_writer

        import_writer("latex" if self.format == "pdf" else self.format)

    def emit(self, content: Content) -> None:
        from symstat.render.formats import write_page

        if self.path is not None:
            from symstat.render.files import save_content

            save_content(content, self.path, self.format, self.options, self.input_files)
        elif self.format == "text" and is_terminal():
            width = min(shutil.get_terminal_size().columns - 1, _MAX_LINE_WIDTH)
            styled = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
            write_stdout(
                write_page(content, "text", replace(self.options, width=width, styled=styled))
            )
        else:
            write_stdout(write_page(content, self.format, self.options), allow_ascii=False)

    def emit_document(self, document: Document, pages: Sequence[Page]) -> None:
        """Write `document` or, in JSON format, the `pages` that it was built from."""
        self.emit(list(pages) if self.format == "json" else document)


figure_option = click.option(
    "--figure",
    "figures",
    type=click.Choice(FIGURES),
    multiple=True,
    help="Add a figure; needs matplotlib. Repeatable.",
)

_OPTIONS = (
    click.option(
        "--format",
        type=click.Choice(FILE_FORMATS),
        help="By default text, or what the extension of the output file says.",
    ),
    click.option(
        "-o",
        "--output",
        "path",
        type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
        metavar="FILE",
        help="Write to a file: .txt, .tex, .md, .html, .json, .csv or .pdf.",
    ),
    click.option(
        "--detail",
        type=click.Choice(DETAILS),
        default="full",
        help="The results alone, the key steps, or every line.",
    ),
    click.option("--hide-checks", is_flag=True, help="Omit the lines on checks, which still run."),
    click.option("--no-summary", is_flag=True, help="Omit the table of results after the steps."),
    click.option(
        "--notation",
        type=click.Path(dir_okay=False, path_type=Path),
        envvar="SYMSTAT_NOTATION",
        metavar="FILE",
        help="A TOML file of your own notation; or set SYMSTAT_NOTATION.",
    ),
    click.option(
        "--standalone/--fragment",
        default=None,
        help="LaTeX as a whole document, or as a piece to paste into one.",
    ),
    click.option("--label-prefix", default="", metavar="WORD", help="How LaTeX labels start."),
)


def add_output_options(command: Callback) -> Callback:
    """Add the output options to `command`, which receives them as one `output`."""
    return figure_option(_wrap_with_output(command, is_document=False))


def add_document_options(command: Callback) -> Callback:
    """Add the output options to a `command` whose LaTeX is standalone by default."""
    return _wrap_with_output(command, is_document=True)


def _wrap_with_output(command: Callback, is_document: bool) -> Callback:
    @functools.wraps(command)
    def run_with_output(
        *,
        format: str | None,
        path: Path | None,
        detail: str,
        hide_checks: bool,
        no_summary: bool,
        notation: Path | None,
        standalone: bool | None,
        label_prefix: str,
        figures: tuple[str, ...] = (),
        **keywords: Any,
    ) -> None:
        path = None if path == Path("-") else path
        format = infer_format(path, format)
        require_writable(path, format)
        if is_document and format == "csv":
            raise click.UsageError("CSV holds the results of one request, and not a document")
        if figures and format not in ("text", "json"):
            require_matplotlib()
        options = RenderOptions(
            detail=detail,
            checks=not hide_checks,
            summary=not no_summary,
            standalone=is_document if standalone is None else standalone,
            prefix=label_prefix,
            notation=load_notation(notation) if notation else Notation(),
        )
        source = click.get_current_context().get_parameter_source
        explicit_options = {
            n for n in ("detail", "notation") if source(n) is ParameterSource.COMMANDLINE
        }
        output = OutputSettings(format, path, options, figures, frozenset(explicit_options))
        command(output=output.protect_inputs([notation] if notation else []), **keywords)

    return functools.reduce(lambda f, option: option(f), reversed(_OPTIONS), run_with_output)

"""A click command for each entry in the table of requests."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import click
from click.shell_completion import CompletionItem

from symstat.api.process_worker import ProcessWorker
from symstat.api.requests import (
    DEFAULT_TIMEOUT,
    MODEL_OPTIONS,
    Command,
    Option,
    Request,
    make_request,
)
from symstat.cli.output import Callback, OutputSettings, add_output_options
from symstat.cli.progress import display_progress
from symstat.cli.suggestions import require_model_first
from symstat.errors import InputError
from symstat.io.content import STANDARD_INPUT, read_stream
from symstat.render.page import Cite, Page
from symstat.results import kinds
from symstat.runtime.worker_client import Report

# A minus sign and then a number or something with an operation in it; -oFILE stays an option.
_NEGATIVE_FORMULA = re.compile(r"-(?!-|o[^r])([\d.]|.*[-+*/^(\[])")


def create_timeout_option(
    help: str, default: float = DEFAULT_TIMEOUT
) -> Callable[[Callback], Callback]:
    return click.option(
        "--timeout", type=float, default=default, show_default=True, metavar="SECONDS", help=help
    )


def build_click_command(spec: Command) -> click.Command:
    @create_timeout_option("Then keep what was derived, and mark the rest unsolved.")
    @add_output_options
    def run_command(output: OutputSettings, **parsed: Any) -> None:
        request = parse_request(spec, parsed)
        output = output.protect_inputs(request.list_input_files())
        if request.values.get("data") == "-":
            output = output.protect_inputs([0])  # The file descriptor of standard input.
            # The worker's standard input carries requests, so the data are sent as bytes.
            content = read_stream(sys.stdin.buffer, STANDARD_INPUT) if sys.stdin else b""
            request = replace(request, values={**request.values, "data": content})
        with display_progress() as show_pending:

            def handle_report(report: Report) -> None:
                show_pending(report.pending)
                output.load_writer()

            context = click.get_current_context()
            worker = context.obj or context.with_resource(ProcessWorker())
            page = worker.run(request, handle_report, figures=output.figures)
        output.emit(page)
        _warn_of_ungraded_rows(page)
        if any(verdict.data.get("value") is False for verdict in page.list_results(kinds.CORRECT)):
            context.exit(1)

    usage = " ".join(["[MODEL]", *(argument.metavar for argument in spec.arguments)])
    parameters = [
        click.Argument(["words"], nargs=-1, metavar=usage, shell_complete=complete_family),
        *map(_build_click_option, (*spec.options, *MODEL_OPTIONS)),
    ]
    epilog = f"\b\nExample:\n  symstat {spec.example}"
    attributes = {"params": parameters, "help": spec.summary, "epilog": epilog}
    return click.command(spec.name, _FormulaCommand, **attributes)(run_command)


def _warn_of_ungraded_rows(page: Page) -> None:
    """List on standard error each row of a class that has no grade, which a file would hide."""
    if page.data_report is None:
        return
    grades = page.list_results(kinds.CORRECT)
    if ungraded := [spec for spec in grades if spec.status == "unsolved"]:
        from symstat.notation.conventions import Notation
        from symstat.render.writers.text import format_prose_text

        click.echo(f"Warning: {len(ungraded)} of {len(grades)} rows were not graded:", err=True)
        for spec in ungraded:
            reason = tuple(part for part in spec.reason if not isinstance(part, Cite))
            (student,) = spec.labels
            click.echo(f"  {student}: {format_prose_text(reason, Notation(), {})}", err=True)


class _FormulaCommand(click.Command):
    """A command that reads -n/sum(log(x)) or -0.3,1.2 as an argument, not as short options."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        def is_formula(word: str, before: str) -> bool:
            return before not in value_options and bool(_NEGATIVE_FORMULA.match(word))

        options = (p for p in self.params if isinstance(p, click.Option) and not p.is_flag)
        value_options = {name for option in options for name in option.opts}
        pairs = zip(args, ["", *args], strict=False)
        return super().parse_args(ctx, [f" {w}" if is_formula(w, b) else w for w, b in pairs])


def parse_request(spec: Command, parsed: dict[str, Any]) -> Request:
    """Return the request for the `parsed` command line."""
    options = {o.name: parsed[o.name.replace("-", "_")] for o in (*spec.options, *MODEL_OPTIONS)}
    typed = any(options[kind] is not None for kind in ("density", "mass", "cdf"))
    arguments = _bind_arguments(spec, parsed["words"], typed)
    return make_request(spec.name, {**options, **arguments, "timeout": parsed["timeout"]})


def _bind_arguments(
    spec: Command, tokens: tuple[str, ...], has_typed_density: bool
) -> dict[str, Any]:
    """Map positional `tokens` to names. MODEL is first, unless `has_typed_density`."""
    names = [
        *([] if has_typed_density else ["model"]),
        *(argument.name for argument in spec.arguments),
    ]
    if names == ["model", "data"]:
        require_model_first(spec.name, tokens)
    arguments: dict[str, Any] = dict(zip(names, tokens, strict=False))
    if spec.arguments and spec.arguments[-1].kind == "many":
        arguments[names[-1]] = tokens[len(names) - 1 :]
    elif len(tokens) > len(names):
        cause = (
            "a typed density takes the place of MODEL"
            if has_typed_density
            else "put formulas in quotes"
        )
        raise InputError(f"unexpected argument '{tokens[len(names)][:60]}': {cause}")
    return arguments


def _build_click_option(option: Option) -> click.Option:
    if option.kind == "flag":
        return click.Option([f"--{option.name}"], is_flag=True, help=option.help)
    completer: Any = complete_family if option.metavar == "MODEL" else None
    lists_choices = option.choices and option.kind == "text"
    return click.Option(
        [f"--{option.name}"],
        type=int if option.kind == "count" else click.Path() if option.metavar == "FILE" else str,
        multiple=option.kind in ("many", "names", "results"),
        metavar=option.metavar,
        help=f"{option.help} One of: {', '.join(option.choices)}."
        if lists_choices
        else option.help,
        shell_complete=create_completer(option.choices) if option.choices else completer,
    )


def create_completer(choices: Sequence[str]) -> Callable[..., list[str]]:
    """Return a callback that completes the last item of a comma-separated list from `choices`."""

    def complete_choice(
        context: click.Context, parameter: click.Parameter, typed: str
    ) -> list[str]:
        before, comma, last = typed.rpartition(",")
        return [before + comma + choice for choice in choices if choice.startswith(last)]

    return complete_choice


def complete_family(
    context: click.Context, parameter: click.Parameter, prefix: str
) -> list[CompletionItem]:
    """Complete `prefix` as a catalog family or, if none matches, as a file name."""
    from symstat.distributions.catalog import list_entries

    matches = [entry for entry in list_entries() if entry.key.startswith(prefix.lower())]
    return [CompletionItem(e.key, help=e.name) for e in matches] or [CompletionItem(prefix, "file")]

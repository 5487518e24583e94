"""The `symstat` command."""

from __future__ import annotations

import importlib
import signal
import sys

import click

from symstat.api.requests import COMMANDS
from symstat.cli import OTHER_COMMANDS
from symstat.cli.requests import build_click_command
from symstat.cli.suggestions import suggest_command
from symstat.errors import InputError


class BadInputError(click.ClickException):
    exit_code = 2


class LazyCommandGroup(click.Group):
    """A click group that builds only the requested command."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*COMMANDS, *OTHER_COMMANDS]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            return build_click_command(COMMANDS[cmd_name])
        if cmd_name not in OTHER_COMMANDS:
            return None
        module = importlib.import_module(f"symstat.cli.{OTHER_COMMANDS[cmd_name]}")
        command: click.Command = module.command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        commands = self.list_commands(ctx)
        if not (args[0] in commands or args[0].startswith("-") or ctx.resilient_parsing):
            ctx.fail(f"No such command {args[0][:60]!r}. {suggest_command(args, commands)}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        # Turn SIGTERM into `SystemExit`, so that unwinding the stack stops the worker process.
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise BadInputError(str(error)) from None


@click.group(cls=LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="symstat")
def main() -> None:
    """Checked, step-by-step derivations for mathematical statistics.

    MODEL is a catalog family (gamma, 'uniform(0, theta)') or a family file, or is typed in place
    with --density and --support. Try: symstat derive gamma
    """

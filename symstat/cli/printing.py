"""Writing to standard output: a terminal, a pipe or a file."""

from __future__ import annotations

import os
import sys

import click

from symstat.errors import InputError


def is_terminal() -> bool:
    return sys.stdout is not None and sys.stdout.isatty()


def write_stdout(text: str, allow_ascii: bool = True) -> None:
    """Write `text` as UTF-8 in any locale. With `allow_ascii`, use a terminal's encoding or
    ASCII.
    """
    try:
        if allow_ascii and is_terminal():
            click.echo(_make_encodable(text), nl=False)
        else:
            click.echo(text.encode(errors="replace"), nl=False)
    except BrokenPipeError:
        raise
    except OSError as error:
        # Redirect to the null device, or flushing the buffer would fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise InputError(f"cannot write the output: {error.strerror}") from None


def _make_encodable(text: str) -> str:
    try:
        text.encode(sys.stdout.encoding)
    except UnicodeEncodeError:
        from symstat.render.writers.ascii import convert_to_ascii

        return convert_to_ascii(text)
    return text

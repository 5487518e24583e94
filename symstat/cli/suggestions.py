"""Suggestions for the command lines that new users mistype."""

from __future__ import annotations

import difflib
import os
import re
import shlex
from collections.abc import Sequence

from symstat.errors import InputError
from symstat.results import kinds


def is_model(word: str) -> bool:
    """Return whether `word` is a catalog family, with or without arguments, or a model file."""
    from symstat.distributions.catalog import get_entry

    if "~" in word or word.lower().endswith(".toml"):
        return True
    try:
        get_entry(word.partition("(")[0].strip())
    except InputError:
        return False
    return True


def _format_command(*arguments: str) -> str:
    return shlex.join(["symstat", *(argument.strip() for argument in arguments)])


def suggest_command(arguments: Sequence[str], commands: Sequence[str]) -> str:
    """Return advice for `arguments`, of which the first is not among `commands`."""
    name, *rest = arguments
    if name.lower() in kinds.TOPICS:
        return f"Try: {_format_command('derive', *(rest or ['MODEL']), '--only', name.lower())}"
    if is_model(name):
        has_command = bool(rest) and rest[0] in commands
        command, rest = (rest[0], rest[1:]) if has_command else ("derive", rest)
        return f"The command comes first: {_format_command(command, name, *rest)}"
    if matches := difflib.get_close_matches(name[:60].lower(), commands, n=1):
        return f"Did you mean '{matches[0]}'?"
    return f"The commands are {', '.join(commands)}."


def require_model_first(command: str, words: Sequence[str]) -> None:
    """Raise `InputError` if `words` start with data, and the model comes after them."""
    if len(words) < 2 or words[0].lower().endswith(".toml"):
        return
    first, last = words[:2]
    is_data = re.search(r"^\s*(-$|[-+]?\.?\d)|^\w+=|\.[A-Za-z]{2,4}$", first) or (
        os.path.isfile(first) and not is_model(first)  # noqa: PTH113
    )
    if is_data and is_model(last):
        corrected = _format_command(command, last, first)
        raise InputError(f"the model comes before the data: {corrected}")

"""Reading the TOML files that users keep: families, models, notes and notations."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from symstat.errors import InputError, require_known

VERSION = 1
# The limit on a list of conditions, names or targets, in a file or a request.
MAX_LIST_LENGTH = 200
_MAX_FILE_BYTES = 2**20
# The TOML reader's time and memory grow as the square of the number of a key's parts.
_OVERLONG_KEY = re.compile(
    r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){50}"""
)
_OVERLONG_NUMBER = re.compile(r"(?<![0-9A-Fa-f_])[0-9A-Fa-f_]{3001}")
# What TOML makes of \beta, \frac, \rho and \theta between double quotes.
_ESCAPED_LATEX = re.compile(r"[\x08\x0c]|\r[a-z]|\t(heta|au|ext|imes|ilde)")
_ADVICE_BY_CHARACTERS = (
    ("\u00a0\u202f", "that is a no-break space, so type an ordinary one"),
    ("“”‘’", "use straight quotes"),
)
_TYPE_DESCRIPTIONS = {
    str: "text in quotes",
    int: "an integer",
    bool: "true or false",
    list: "a list",
    dict: "a table",
    float: "a number",
}


def read_toml(path: Path) -> dict[str, Any]:
    """Return the file's table without its `format`, which must be a supported version."""
    text = _read_text(path)
    if _OVERLONG_KEY.search(text):
        raise InputError(f"{path} nests too deeply: a key may have at most 50 parts")
    if _OVERLONG_NUMBER.search(text):
        raise InputError(f"{path} has too large a number: the limit is 3,000 digits")
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise _create_syntax_error(path, text, str(error)) from None
    except RecursionError:
        raise InputError(f"{path} nests too deeply") from None
    version = str(table.pop("format", VERSION))
    if version != str(VERSION):
        raise InputError(
            f"{path} has format = {version[:20]}, but this symstat reads format = {VERSION}"
        )
    return table


def _create_syntax_error(path: Path, text: str, message: str) -> InputError:
    """Return the parser's `message` as an error, with its line and advice on the usual causes."""
    cause = f"{path} is not valid TOML: {message}"
    location = re.search(r"at line (\d+), column (\d+)", message)
    if location is None:
        return InputError(cause)
    line, column = text.split("\n")[int(location[1]) - 1], int(location[2]) - 1
    advice = next(
        (
            hint
            for characters, hint in _ADVICE_BY_CHARACTERS
            if set(characters) & set(line[column:][:1])
        ),
        "",
    )
    return InputError(f"{cause}; {advice}" if advice else cause, line, column)


def _read_text(path: Path) -> str:
    if "\0" in str(path):
        raise InputError(f"{str(path)[:60]!r} cannot be the name of a file")
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > _MAX_FILE_BYTES:
        raise InputError(f"{path} is too large: the limit is 1 MB")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it again as UTF-8") from None


def require_fields(table: Mapping[str, Any], kinds: Mapping[str, tuple[type, ...]]) -> None:
    """Require that each key of `table` is in `kinds`, and its value has one of that key's types."""
    for key, value in table.items():
        require_known("key", key, kinds)
        if type(value) not in kinds[key]:
            named = (
                _TYPE_DESCRIPTIONS[k] for k in kinds[key] if k is not int or float not in kinds[key]
            )
            raise InputError(f"{key} must be {' or '.join(named)}")
        if isinstance(value, str) and _ESCAPED_LATEX.search(value):
            raise InputError(f"{key} has a backslash in double quotes: put LaTeX in single quotes")


def require_choice(key: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{key} must be one of: {', '.join(map(repr, choices))}")


def reject_unknown_fields(fields: dict[str, Any], accepted: tuple[str, ...]) -> None:
    for name in fields:
        require_known("field", name, accepted)


def get_text_field(fields: dict[str, Any], name: str) -> str:
    value = fields.get(name, "")
    if not isinstance(value, str):
        raise InputError(f"'{name}' must be a text in quotes")
    return value


def get_text_list_field(fields: dict[str, Any], name: str) -> tuple[str, ...]:
    value = fields.get(name, [])
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in values):
        raise InputError(f"'{name}' must be a text in quotes, or a list of them")
    if len(values) > MAX_LIST_LENGTH:
        raise InputError(f"'{name}' has too many entries: the limit is {MAX_LIST_LENGTH}")
    return tuple(values)


def get_table_field(fields: dict[str, Any], name: str) -> dict[str, str]:
    value = fields.get(name, {})
    if not isinstance(value, dict) or not all(isinstance(item, str) for item in value.values()):
        raise InputError(f"""'{name}' must be a table of texts, as {name} = {{ a = "b" }}""")
    return dict(value)

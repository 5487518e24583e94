"""A lecturer's notation, read from a file."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from symstat.distributions.toml_files import read_toml, require_choice, require_fields
from symstat.errors import InputError, prefix_errors
from symstat.notation.conventions import Notation
from symstat.notation.letters import LETTERS

_CHOICES = {
    "separator": (";", "|"),
    "log": ("log", "ln"),
    "paper": ("a4", "letter"),
    "information_of": ("sample", "observation"),
    "quantiles": ("upper", "lower", "inverse-cdf"),
}
_LETTER_FIELDS = ("density", "likelihood", "loglikelihood", "score", "information")
_MACROS = ("expectation", "variance", "covariance", "probability")
_NAME_OF_LETTER = {letter: name for name, (letter, _) in LETTERS.items()}


def load_notation(path: Path) -> Notation:
    table = read_toml(path)
    with prefix_errors(str(path)):
        return parse_notation(table)


def parse_notation(table: Mapping[str, Any]) -> Notation:
    require_fields(table, {field.name: (str,) for field in fields(Notation)})
    values = dict(table)
    for key, value in table.items():
        if key in _CHOICES:
            require_choice(key, value, _CHOICES[key])
        elif key in _LETTER_FIELDS:
            values[key] = _parse_letter(key, value)
        elif key in _MACROS and not re.fullmatch(r"(\\[A-Za-z]+)+(\{[A-Za-z]+\})?|[A-Za-z]", value):
            raise InputError(rf"{key} must be a LaTeX command, such as '\E' or '\mathbb{{E}}'")
    return Notation(**values)


def _parse_letter(key: str, value: str) -> str:
    name = _NAME_OF_LETTER.get(value, value.removeprefix("\\"))
    if not (name in LETTERS or re.fullmatch("[A-Za-z]", name)):
        raise InputError(f"{key} must be one letter, or the name of one such as 'ell' or 'Lambda'")
    return name

"""Parsing numbers in the formats of spreadsheets and locales."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import numpy as np

from symstat.errors import InputError
from symstat.numeric.values import Array

_MISSING = frozenset(
    [
        "",
        "na",
        "n/a",
        "nan",
        "-nan",
        "+nan",
        "null",
        "none",
        "#n/a",
        "#null!",
        "<na>",
        ".",
        "-",
        "?",
    ]
)
_COMMON_MISSING = dict.fromkeys(["", " ", "NA", "N/A", "NULL", "null", "#N/A", ".", "-"], "nan")
_BOOLEANS = {"true": "1", "false": "0"}
_TO_ASCII = str.maketrans(
    dict.fromkeys("−–—", "-")
    | dict.fromkeys("\u00a0\u202f\u2009", " ")
    | dict.fromkeys("\u200b\u200e\u200f\ufeff", "")
    | {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # fullwidth forms
)
_CURRENCY = re.compile(r"^([+-]?)[$€£¥] ?(?=[-\d.])|(?<=\d) ?[$€£¥]$")
_NUMBER_BY_MARK = {
    decimal_mark: re.compile(
        rf"[+-]?(((\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{decimal_mark}]\d+|\.(?!.))?|[{decimal_mark}]\d+)"
        r"(\.?e[+-]?\d+)?|inf|infinity)",
        re.ASCII,
    )
    for decimal_mark, group in (".,", ",.")
}
_SPACE_GROUPED = re.compile(r"[+-]?\d{1,3}([ '’]\d{3})+([.,]\d+)?", re.ASCII)
_DATE_OR_TIME = re.compile(r"\d+([-/. ])\w+\1\d+([ t].*)?|\d+:\d\d.*|\d{4}-\d\d", re.ASCII)
_SPREADSHEET_ERROR = re.compile(r"#[a-z/0]+[!?]|#{5,20}")


@lru_cache(maxsize=4096)
def _normalize_cell(cell: str) -> str:
    cell = _CURRENCY.sub(r"\1", cell.translate(_TO_ASCII).strip().lower())
    cell = re.sub("[ '’]", "", cell) if _SPACE_GROUPED.fullmatch(cell) else cell
    return _BOOLEANS.get(cell, cell)


@lru_cache(maxsize=4096)
def _list_valid_marks(cell: str) -> Sequence[str]:
    """Return the decimal marks under which `cell` is a number."""
    normalized = _normalize_cell(cell)
    return [
        decimal_mark
        for decimal_mark, pattern in _NUMBER_BY_MARK.items()
        if pattern.fullmatch(normalized)
    ]


def is_missing(cell: str) -> bool:
    return _normalize_cell(cell) in _MISSING


def is_number(cell: str) -> bool:
    return bool(_list_valid_marks(cell))


def is_date(cell: str) -> bool:
    return not is_number(cell) and bool(_DATE_OR_TIME.fullmatch(_normalize_cell(cell)))


def is_spreadsheet_error(cell: str) -> bool:
    return not is_missing(cell) and bool(_SPREADSHEET_ERROR.fullmatch(cell.lower()))


def is_value(cell: str) -> bool:
    """Return whether `cell` could be a measurement: a number, or text such as `<0.5` or `6+`."""
    if is_number(cell) or is_spreadsheet_error(cell):
        return True
    has_digit = any(map(str.isdecimal, cell))
    is_label = cell[:1].isalpha() or cell.startswith("#")
    return has_digit and not is_label and sum(map(str.isalpha, cell)) <= 3


def is_text(cell: str) -> bool:
    return not (is_value(cell) or is_missing(cell))


def find_decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark of the first cell that is a number under only one mark."""
    for cell in cells:
        if ("." in cell or "," in cell) and len(decimal_marks := _list_valid_marks(cell)) == 1:
            return decimal_marks[0]
    return None


def quote_cell(cell: str) -> str:
    """Return `cell` in quotes for a message, truncated and without control characters."""
    return "'" + "".join(c if c.isprintable() else " " for c in cell.strip()[:40]) + "'"


def describe_ambiguous_mark(cell: str) -> str:
    """Return the error message for a cell such as `1,234`, with both readings."""
    normalized = _normalize_cell(cell)
    decimals, thousands = ("comma", "point") if "," in normalized else ("point", "comma")
    return (
        f"in {quote_cell(cell)} the {decimals} may mark decimals or thousands: choose "
        f"--decimal {decimals} for {normalized.replace(',', '.')}, or --decimal {thousands} for "
        f"{re.sub('[.,]', '', normalized)}"
    )


def parse_numbers(
    cells: Sequence[str], decimal_mark: str | None, locate: Callable[[int], str]
) -> Array:
    """Return the value of each cell, with NaN for a missing one.

    `decimal_mark` is the decimal mark, or `None` if no cell of the column determines it.
    `locate(index)` describes the location of a cell for an error message.
    """
    joined = "\n".join(map(_COMMON_MISSING.get, cells, cells))
    has_other_mark = ("." if decimal_mark == "," else ",") in joined
    if not (has_other_mark or "_" in joined) and joined.count("\n") == len(cells) - 1:
        with contextlib.suppress(ValueError):
            return np.fromiter(map(float, joined.replace(",", ".").split("\n")), float)
    values, currencies = np.empty(len(cells)), set[str]()
    for index, cell in enumerate(cells):
        try:
            values[index] = _parse_number(cell, decimal_mark)
            currencies.update(symbol for symbol in "$€£¥" if symbol in cell)
            if len(currencies) > 1:
                raise InputError(f"the column mixes currencies: {', '.join(sorted(currencies))}")
        except InputError as error:
            raise InputError(f"{locate(index)}: {error.cause}") from None
    return values


def _parse_number(cell: str, decimal_mark: str | None) -> float:
    normalized = _normalize_cell(cell)
    if normalized in _MISSING:
        return math.nan
    if not _NUMBER_BY_MARK[decimal_mark or "."].fullmatch(normalized):
        detail = f" with '{decimal_mark}' as its decimal mark" if is_number(cell) else ""
        raise InputError(f"{quote_cell(cell)} is not a number{detail}")
    if decimal_mark is None and "," in normalized:
        raise InputError(describe_ambiguous_mark(cell))
    return float(normalized.replace("." if decimal_mark == "," else ",", "").replace(",", "."))

"""Tables of numbers from any source, and the tables that are typed as lists."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from typing import Any, Literal

from symstat.errors import InputError
from symstat.io.number_parsing import find_decimal_mark, is_number, parse_numbers, quote_cell
from symstat.numeric.values import Array
from symstat.records import record

IN_MEMORY = "the data"


@record
class ColumnValues:
    """The values of the requested columns by index, with NaN for a missing one.

    In a file, `row_numbers` has the row of each value, and `skipped_rows` has the numbers of all
    other nonblank rows by cause.
    """

    values: Mapping[int, Array]
    row_numbers: Any = None
    skipped_rows: Mapping[str, Sequence[int]] = field(default_factory=dict)


@record
class DataTable:
    """`read(indexes)` parses only those columns, so text in the others is not an error.

    `previews` has the first cells of each column. `count_columns` maps a column that was typed as
    `value:count` pairs to the column of its counts. With `has_quoted_labels`, each row starts with
    an integer in quotes, as R writes row names.
    """

    name: str
    kind: Literal["file", "frame", "lists"]
    headers: tuple[str, ...]
    previews: tuple[Sequence[str], ...]
    read: Callable[[Sequence[int]], ColumnValues]
    sheet: str | None = None
    count_columns: Mapping[int, int] = field(default_factory=dict)
    has_quoted_labels: bool = False


def locate_item(index: int) -> str:
    return f"item {index + 1} of {IN_MEMORY}"


def parse_typed_table(text: str, decimal_mark: str | None) -> DataTable:
    """Parse `1.2, 3.4`, `x=1,2; y=3,4,5`, or values with their counts, as in `0:12, 1:30`."""
    prefix, *parts = re.split(r"(?<![^\s;,])([^\W\d]\w*)\s*=", text)
    if parts and prefix.strip():
        raise InputError(f"the list {quote_cell(prefix)} needs a name, as in 'x=1,2; y=3,4'")
    if len(set(parts[::2])) < len(parts[::2]):
        raise InputError("the data have two lists with the same name")
    headers: list[str] = []
    columns: list[list[str]] = []
    count_columns = {}
    for name, items in zip(parts[::2] or [""], parts[1::2] or [text], strict=True):
        cells = _split_items(items)
        if cells and all(":" in cell for cell in cells):
            count_columns[len(columns)] = len(columns) + 1
            pairs = [cell.split(":", 1) for cell in cells]
            headers += [name, ""]
            columns += [[value for value, _ in pairs], [count for _, count in pairs]]
        else:
            headers.append(name)
            columns.append(cells)

    def read(indexes: Sequence[int]) -> ColumnValues:
        return ColumnValues({index: parse_items(columns[index], decimal_mark) for index in indexes})

    previews = (["0"],) * len(columns)  # Every typed list is a candidate for the data.
    return DataTable(
        IN_MEMORY, "lists", tuple(headers), previews, read, count_columns=count_columns
    )


def parse_items(cells: Sequence[str], decimal_mark: str | None) -> Array:
    return parse_numbers(cells, decimal_mark or find_decimal_mark(cells), locate_item)


def _split_items(text: str) -> list[str]:
    text = re.sub(r"\s*:\s*", ":", text.strip().strip("[](){},;").strip().strip("[](){}"))
    if ";" in text or (re.search(r"\d\s+[-+\d]", text) and not re.search(r",\s", text)):
        return re.split(r"\s*;\s*|\s+", text)
    spaced_items = re.split(r",\s+", text)
    with_comma = [item for item in spaced_items if "," in item]
    if len(spaced_items) > 1 and with_comma and all(map(is_number, with_comma)):
        raise InputError(
            f"{quote_cell(with_comma[0])} in the data may be one number or several: separate "
            "the numbers with semicolons, or put a space after every comma"
        )
    return re.split(r"\s*,\s*|\s+", text) if text else []

"""The record of what was read: the file, its columns, and the use of each of its rows."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from symstat.records import record

_MAX_RANGES_IN_TEXT = 10
_MAX_RANGES = 1000
_MAX_COLUMNS_IN_TEXT = 20


@record
class SkippedRows:
    """The rows that were not used for one `cause`. `ranges` has at most the first 1000 runs."""

    cause: str
    count: int
    ranges: tuple[tuple[int, int], ...]

    @classmethod
    def from_numbers(cls, cause: str, numbers: Collection[int]) -> SkippedRows:
        row_ranges: list[tuple[int, int]] = []
        for number in map(int, numbers):
            if row_ranges and number <= row_ranges[-1][1] + 1:
                row_ranges[-1] = row_ranges[-1][0], number
            elif len(row_ranges) == _MAX_RANGES:
                break
            else:
                row_ranges.append((number, number))
        return cls(cause, len(numbers), tuple(row_ranges))

    def describe(self, noun: str) -> str:
        displayed = self.ranges[:_MAX_RANGES_IN_TEXT]
        text = ", ".join(str(a) if a == b else f"{a}–{b}" for a, b in displayed)
        if len(self.ranges) > len(displayed):
            text += f" and {self.count - sum(b - a + 1 for a, b in displayed):,} more"
        return f"{noun}{'s' * (self.count > 1)} {text} ({self.cause})"


@record
class DataReport:
    """`file` is `None` for data in memory, whose rows are the items of their lists.

    `columns_used` maps each role, such as a variable, to the name of its column.
    """

    file: str | None
    sheet: str | None
    columns_used: Mapping[str, str]
    columns_unused: tuple[str, ...]
    rows_read: int
    rows_used: int
    skipped_rows: tuple[SkippedRows, ...]
    notes: tuple[str, ...] = ()

    def describe(self) -> Iterator[str]:
        """Yield the report as paragraphs. Lists that were used in full need none."""
        sentences = []
        if self.file is not None:
            sheet = "" if self.sheet is None else f", sheet '{self.sheet}'"
            sentences.append(f"The data are from {self.file}{sheet}.")
        if self.file is not None or self.columns_unused:
            used = ", ".join(f"{name} for {role}" for role, name in self._quote_used_columns())
            unused = [_quote_name(name) for name in self.columns_unused[:_MAX_COLUMNS_IN_TEXT]]
            if omitted_count := len(self.columns_unused) - len(unused):
                unused.append(f"{omitted_count:,} more")
            sentences.append(f"Columns used: {used}; not used: {', '.join(unused) or 'none'}.")
        if self.file is not None or self.skipped_rows:
            noun = "item" if self.file is None else "row"
            skipped = ", ".join(rows.describe(noun) for rows in self.skipped_rows)
            sentences.append(
                f"{noun.capitalize()}s read: {self.rows_read:,}; used: {self.rows_used:,}"
                + (f"; not used: {skipped}." if skipped else ".")
            )
        if sentences:
            yield " ".join(sentences)
        yield from self.notes

    def _quote_used_columns(self) -> Iterator[tuple[str, str]]:
        return ((role, _quote_name(name)) for role, name in self.columns_used.items())

    def to_json(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "sheet": self.sheet,
            "columns_used": dict(self.columns_used),
            "columns_unused": list(self.columns_unused),
            "rows_read": self.rows_read,
            "rows_used": self.rows_used,
            "rows_skipped": [
                {"cause": rows.cause, "count": rows.count, "ranges": list(map(list, rows.ranges))}
                for rows in self.skipped_rows
            ],
            "notes": list(self.describe()),
        }


def get_column_name(headers: Sequence[str], index: int) -> str:
    """Return the header of a column without control characters, or else `column 3`."""
    return "".join(filter(str.isprintable, headers[index])) or f"column {index + 1}"


def _quote_name(name: str) -> str:
    return name if name.removeprefix("column ").isdecimal() and " " in name else f"'{name[:60]}'"

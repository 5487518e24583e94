"""The options that select the data in a file and resolve its ambiguities."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from symstat.errors import InputError
from symstat.records import record

DELIMITERS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " ", "none": ""}
_DECIMAL_MARKS = {"point": ".", "comma": ","}
_ROW_RANGE = re.compile(r"(\d{1,9})(?:(-)(\d{1,9})?)?", re.ASCII)


@record
class ReadOptions:
    """Each field is the request option of the same name. `weights` is a column or an array."""

    column: str | None = None
    weights: Any = None
    sheet: str | None = None
    header: str | None = None
    rows: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    comments: str | None = None

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> ReadOptions:
        given = {f.name: values[f.name] for f in fields(cls) if values.get(f.name) is not None}
        return cls(**{k: v if k == "weights" else str(v) for k, v in given.items()})

    @property
    def decimal_mark(self) -> str | None:
        return _DECIMAL_MARKS[self.decimal] if self.decimal else None

    def parse_header(self) -> int | None:
        """Return the row number of the header, 0 for `none`, or `None` if it is not given."""
        if self.header is None:
            return None
        if self.header.lower() == "none":
            return 0
        if not re.fullmatch(r"[1-9]\d{0,8}", self.header, re.ASCII):
            raise InputError(f"--header must be a row number or 'none'; got '{self.header[:40]}'")
        return int(self.header)

    def parse_rows(self) -> list[tuple[float, float]]:
        """Return the first and last row number of each range in `rows`."""
        row_ranges: list[tuple[float, float]] = []
        for part in () if self.rows is None else self.rows.replace(" ", "").split(","):
            match = _ROW_RANGE.fullmatch(part)
            if match:
                last = int(match[3]) if match[3] else math.inf if match[2] else int(match[1])
                row_ranges.append((int(match[1]), last))
            if not match or not 1 <= row_ranges[-1][0] <= row_ranges[-1][1]:
                raise InputError(
                    f"--rows must be ranges of row numbers, as in 2-40,45-; got '{part[:40]}'"
                )
        return row_ranges


def split_assignments(text: str, variable_names: list[str]) -> dict[str, str] | None:
    """Parse `y=weight,t=age` into a column name for each variable; `None` for any other text."""
    pairs = [[side.strip() for side in part.split("=", 1)] for part in text.split(",")]
    if all(len(pair) == 2 and pair[0] in variable_names for pair in pairs):
        return {variable: column for variable, column in pairs}  # noqa: C416
    return None

"""The layout of a file: its header, its columns, and the row where its data begin."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NoReturn

from symstat.errors import InputError
from symstat.io.number_parsing import is_missing, is_number, is_text, is_value, quote_cell
from symstat.io.read_options import ReadOptions
from symstat.io.rows import FileRow
from symstat.records import record

_BRACKETED = r"\(.*\)|\[.*\]"
_UNIT = re.compile(rf"{_BRACKETED}|[%$€£-]?|°?[CFK]|[kcmµμn]?[gmslL]|min|h|(day|hour|year)s?")
# Text that stands in for a measurement, and so is never a column name.
_PLACEHOLDER = re.compile(
    r"n\.?[dr]\.?|[<>].*|b(dl|lo[dq])|(not|below|above) .*|missing|unknown|trace"
    r"|(about|approx|ca|circa|over|under|less than|more than)\.? ?[\d.,]+|[a-z.]+ \d+[.,]\d+",
    re.IGNORECASE,
)
_LABEL_COLUMN_NAMES = ("id", "name", "site", "group", "sample", "subject", "country", "region")


@record
class FileLayout:
    """`body` holds the first rows from `first_data_number` on, and `preamble` those above it."""

    headers: tuple[str, ...]
    header: FileRow | None
    preamble: Sequence[FileRow]
    body: Sequence[FileRow]
    first_data_number: int


def normalize_name(name: str) -> str:
    """Return a column name without differences of case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def infer_layout(
    rows: Sequence[FileRow], name: str, names: Collection[str], options: ReadOptions, delimiter: str
) -> FileLayout:
    """Infer the layout from the first `rows`. A row that has one of `names` is the header."""
    if not rows:
        raise InputError(f"{name} is empty: it has no data")
    row_ranges, header_number = options.parse_rows(), options.parse_header()
    first_selected = min((first for first, _ in row_ranges), default=0)
    inference = _HeaderInference(rows, name, names)
    if header_number is not None:
        header = next((row for row in rows if row.number == header_number), None)
        if header_number and header is None:
            raise InputError(f"--header {header_number} is not one of the first rows of {name}")
    else:
        header = inference.find_header()
    start = rows.index(header) + 1 if header else 0
    if header_number is None and not header:
        start = inference.count_title_rows()
    elif header and start < len(rows) and _is_units_row(rows[start]):
        start += 1
    body = [row for row in rows[start:] if row.number >= first_selected] or rows[start:]
    if not body:
        raise InputError(f"{name} has no numbers")
    headers = _align_headers(header, _exclude_comments(body), delimiter, options)
    return FileLayout(headers, header, rows[:start], body, rows[start].number)


def _exclude_comments(rows: Sequence[FileRow]) -> Sequence[FileRow]:
    """Return the rows without a `#`, unless none of them has a value."""
    uncommented = [row for row in rows if not row.has_comment_prefix]
    return uncommented if any(any(map(is_value, row.cells)) for row in uncommented) else rows


def _find_usual_width(rows: Sequence[FileRow]) -> int:
    widths = Counter(row.width for row in rows)
    return max(widths, key=lambda width: (widths[width], width))


def _has_pandas_names(row: FileRow) -> bool:
    """Return whether `row` is `,0,1`, which pandas writes above an index and unnamed columns."""
    return row.cells == ["", *map(str, range(len(row.cells) - 1))]


def _is_units_row(row: FileRow) -> bool:
    cells = [cell for cell in row.cells if not is_missing(cell)]
    return bool(cells) and all(_UNIT.fullmatch(cell) and not is_value(cell) for cell in cells)


def _align_headers(
    header: FileRow | None, body: Sequence[FileRow], delimiter: str, options: ReadOptions
) -> tuple[str, ...]:
    """Return a name for each column, which is empty if the column has none."""
    width = _find_usual_width(body)
    if header is None:
        return ("",) * max(row.width for row in body)
    names = [" ".join(cell.split()) for cell in header.cells]
    if header.has_comment_prefix and delimiter == " " and names[0] == "#":
        names = names[1:]  # NumPy's savetxt writes the header as a comment.
    if len(names) == width - 1 and all(row.width >= width - 1 for row in body):
        # R's write.table gives the column of row names no header. Between commas, an extra cell
        # may instead come from an unquoted decimal comma.
        labels = [row.cells[0] for row in body]
        is_unique = len(set(labels)) == len(labels)
        is_label = all(cell.isdecimal() or is_text(cell) for cell in labels)
        has_decimals = any("." in cell for row in body for cell in row.cells)
        if is_unique and is_label and (delimiter != "," or has_decimals or options.delimiter):
            return ("", *names)
    if not delimiter:
        # A row of a worksheet ends at its last nonempty cell.
        names += [""] * (max(row.width for row in body) - len(names))
    return tuple(names)


class _HeaderInference:
    """Classifies the first rows by the columns in which most cells are values."""

    def __init__(self, rows: Sequence[FileRow], name: str, names: Collection[str]) -> None:
        self._rows, self._name = rows, name
        self._names = set(map(normalize_name, names))
        self._uncommented = _exclude_comments(rows)
        value_rows = [row for row in self._uncommented if any(map(is_value, row.cells))]
        if not value_rows:
            raise InputError(f"{name} has no numbers")
        self._width = _find_usual_width(value_rows)
        self._value_columns = [
            index
            for index in range(max(row.width for row in value_rows))
            if sum(is_value(row.get_cell(index)) for row in value_rows)
            >= max(1, sum(is_text(row.get_cell(index)) for row in value_rows))
        ]

    def _has_values(self, row: FileRow) -> bool:
        return any(is_value(row.get_cell(index)) for index in self._value_columns)

    def _has_names(self, row: FileRow) -> bool:
        """Return whether `row` has text above a column of values, or no values at all."""
        if _has_pandas_names(row):
            return True
        if not self._has_values(row):
            return any(map(is_text, row.cells))
        return any(is_text(row.get_cell(index)) for index in self._value_columns)

    def _is_complete(self, row: FileRow) -> bool:
        """Return whether `row` has a cell above each column of values, except row names."""
        indexes = [index for index in self._value_columns if 0 < index < self._width] or [0]
        return row.width >= self._width and all(row.get_cell(index) for index in indexes)

    def _is_title(self, row: FileRow) -> bool:
        """Return whether `row` starts with text and is too short to be a row of the table."""
        is_short = row.width < self._width and is_text(next(filter(None, row.cells)))
        return row.has_comment_prefix or (is_short and not self._has_last_value(row))

    def _has_last_value(self, row: FileRow) -> bool:
        return self._has_values(row) and len(row.cells) >= self._width and not self._has_header

    @property
    def _has_header(self) -> bool:
        return any(self._is_complete(row) and not self._has_values(row) for row in self._rows)

    def count_title_rows(self) -> int:
        """Return the number of rows above the data of a file that has no header."""
        is_data = [self._has_values(row) or not any(map(is_text, row.cells)) for row in self._rows]
        return is_data.index(True) if True in is_data else 0

    def find_header(self) -> FileRow | None:
        return self._find_named_header() or self._find_first_header() or self._find_comment_header()

    def _find_named_header(self) -> FileRow | None:
        """Return the first row with a requested name, if only titles and metadata are above."""
        for row in self._rows:
            indexes = self._value_columns if self._has_values(row) else range(len(row.cells))
            has_name = any(normalize_name(row.get_cell(k)) in self._names for k in indexes)
            if has_name and row.width >= self._width - 1:
                return row
            if not (row.has_comment_prefix or is_text(next(filter(None, row.cells)))):
                break
        return None

    def _find_first_header(self) -> FileRow | None:
        """Return the first complete row of names above the data, or else the last partial one."""
        rows, partial = self._uncommented, None
        for index, row in enumerate(rows):
            if self._is_complete(row) and self._has_names(row):
                following = rows[index + 1 : index + 2]
                if following and self._is_title_of(row, following[0]):
                    continue
                self._reject_second_header(row, rows[index + 1 :])
                return row
            if self._has_values(row) and not self._is_title(row):
                break
            partial = row if self._has_names(row) and not self._has_values(row) else partial
        if partial is None or len(partial.cells) < self._width - 1:
            return None
        is_separated = all(row.number != partial.number + 1 for row in self._rows)
        return None if is_separated and partial.width == 1 else partial

    def _is_title_of(self, row: FileRow, following: FileRow) -> bool:
        """Return whether `row`, which spans the table, is a title above the header `following`."""
        if self._has_values(following) or not self._is_complete(following):
            return False
        cells = [cell for cell in following.cells if cell]
        later_cells = {c for r in self._rows if r.number > following.number for c in r.cells}
        if _is_units_row(following) or not all(map(is_text, cells)):
            return False
        if any(_PLACEHOLDER.fullmatch(cell) or cell in later_cells for cell in cells):
            return False
        word_count = len(re.sub(_BRACKETED, "", row.cells[0]).split())
        is_separated = following.number > row.number + 1
        has_merged_cells = len(cells) > sum(map(bool, row.cells)) + (not row.cells[0])
        name_count = sum(bool(following.get_cell(index)) for index in self._value_columns)
        is_directive = row.cells[0].startswith("sep=")
        return is_separated or has_merged_cells or is_directive or max(word_count, name_count) > 1

    def _reject_second_header(self, header: FileRow, rows: Sequence[FileRow]) -> None:
        """Reject a second row of names below a blank row: the first table may be metadata."""
        for previous, row in zip([header, *rows], rows, strict=False):
            is_header = self._is_complete(row) and all(map(is_text, filter(None, row.cells)))
            if is_header and row.number > previous.number + 1 and self._width > 1:
                raise InputError(
                    f"the header of {self._name} is ambiguous: it may be row {header.number} or "
                    f"row {row.number}. Choose with --header {row.number}, or --header "
                    f"{header.number} --rows {header.number + 1}-{previous.number}"
                )

    def _find_comment_header(self) -> FileRow | None:
        """Return the `#` line directly above the data if it has a name for each column."""
        index = self.count_title_rows()
        row = self._rows[index - 1] if index else None
        if row and row.has_comment_prefix and not row.cells[0].startswith("```"):
            return row if row.width - (row.cells[0] == "#") == self._width else None
        return None


def require_unambiguous_header(
    layout: FileLayout, indexes: Sequence[int], name: str, names: Collection[str]
) -> None:
    """Reject a header that could be data, or a first row that could be a header.

    Only the columns at `indexes` are used, so only they are examined.
    """
    requested = set(map(normalize_name, names))
    is_named = not requested.isdisjoint(map(normalize_name, layout.headers))
    if layout.header and not (is_named or _has_pandas_names(layout.header)):
        for index in indexes:
            if is_value(cell := layout.headers[index]) or _PLACEHOLDER.fullmatch(cell):
                _raise_ambiguous_header(layout.header, cell, name)
    first, *others = _exclude_comments(layout.body)
    cells = [first.get_cell(index) for index in indexes]
    if layout.header and all(map(is_text, cells)) and not any(map(is_value, first.cells)):
        raise InputError(
            f"row {first.number} of {name}: {quote_cell(cells[0])} is not a number. If that row "
            f"is the header, give --header {first.number}"
        )
    if layout.header is None:
        for index in indexes:
            cells = [cell for row in others if is_number(cell := row.get_cell(index))]
            if cells and _is_numeric_name(first, index, cells, others):
                _raise_ambiguous_header(first, first.cells[index], name)


def _is_numeric_name(
    row: FileRow, index: int, cells: Sequence[str], below: Sequence[FileRow]
) -> bool:
    """Return whether an integer in the first `row` may name the column of `cells` below it."""
    cell = row.get_cell(index)
    if not (cell.isascii() and cell.isdecimal()):
        return False
    for position, label in enumerate(row.cells):
        is_unnumbered = (
            label.isalpha()
            and len(below) > 1
            and all(other.get_cell(position)[-1:].isdecimal() for other in below)
        )
        if is_unnumbered or label.lower() in _LABEL_COLUMN_NAMES:
            return True
    has_no_integers = not any(other.lstrip("-").isdecimal() for other in cells)
    if re.fullmatch(r"(19|20)\d\d", cell):
        return has_no_integers or not any(re.match(r"[12],?\d{3}(?!\d)", other) for other in cells)
    digit_count = max(len(re.split(r"[.,]", other)[0]) for other in cells)
    is_outlier = len(cell) > digit_count + 1 and not any("e" in other.lower() for other in cells)
    has_default_names = row.cells == [str(k) for k in range(len(row.cells))]  # from pandas
    return has_no_integers and len(cells) > 2 and (is_outlier or has_default_names)


def _raise_ambiguous_header(row: FileRow, cell: str, name: str) -> NoReturn:
    raise InputError(
        f"row {row.number} of {name} is ambiguous: {quote_cell(cell)} may be a column name "
        f"(--header {row.number}) or an observation (--header none)"
    )

"""Delimited text: splitting it into rows, and choosing the delimiter."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from symstat.errors import InputError
from symstat.io.number_parsing import is_missing, is_number, is_value
from symstat.io.read_options import DELIMITERS, ReadOptions
from symstat.io.rows import FileRow, has_comment_prefix, iterate_rows, sample_rows
from symstat.records import record

_BLOCK_LENGTH = 2**17
_MAX_SAMPLED_COLUMNS = 20
_DELIMITER_DIRECTIVE = re.compile(r'"?sep=([\t;|, ])"?\n')
# No line contains the delimiter of a file with one column.
_NO_DELIMITER = "\x1f"


class UnclosedQuoteError(InputError):
    """A quoted cell extends over lines that are rows of their own."""


@record
class TextBlock:
    """Lines of `file`, the first of which is line `first_number`."""

    file: DelimitedFile
    text: str
    first_number: int

    def iterate_rows(self) -> Iterator[FileRow]:
        lines = self.text.split("\n")
        if self.file.delimiter == " ":
            lines = [line.replace("\t", " ").strip() for line in lines]
        reader = self._create_reader([line + "\n" for line in lines])
        start = 0
        try:
            for cells in reader:
                if reader.line_num > start + 1:
                    self._require_closed_quote(lines[start : reader.line_num], start)
                if any(cells := [cell.strip() for cell in cells]):
                    is_prefixed = has_comment_prefix(lines[start], cells[0])
                    yield FileRow(self.first_number + start, cells, is_prefixed)
                start = reader.line_num
        except csv.Error:
            raise self._create_quote_error(start) from None

    def _create_reader(self, lines: list[str], strict: bool = False) -> csv.Reader:  # type: ignore[name-defined]
        delimiter = self.file.delimiter or _NO_DELIMITER
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)

    def _require_closed_quote(self, lines: list[str], start: int) -> None:
        """Reject a multiline record whose quote is unclosed, or is closed by a later row."""
        (cells,) = self._create_reader([line + "\n" for line in lines], strict=True)
        delimiter = self.file.delimiter
        if not delimiter or sum(line.count(delimiter) + 1 >= len(cells) for line in lines) < 2:
            return
        quoted_text = delimiter.join(cell for cell in cells if "\n" in cell)
        fields = quoted_text.replace("\n", delimiter).split(delimiter)
        if len(cells) > 1 and (self.file.has_text_data or any(map(is_number, fields))):
            raise self._create_quote_error(start)

    def _create_quote_error(self, start: int) -> InputError:
        return UnclosedQuoteError(
            f"row {self.first_number + start} of {self.file.name} has an unclosed quote, which "
            "would put the rows below it into one cell: close the quote or remove it"
        )


@record
class DelimitedFile:
    """`delimiter` is a space for runs of whitespace, and empty for a file with one column.

    With `has_text_data`, a line can be a row of data although it has no number.
    """

    name: str
    text: str
    delimiter: str
    has_text_data: bool = False

    def iterate_blocks(self) -> Iterator[TextBlock]:
        """Split the text at line ends that are outside quotes."""
        start, number, text = 0, 1, self.text
        while start < len(text):
            end = self._find_line_end(start + _BLOCK_LENGTH)
            quote_count = text.count('"', start, end)
            while quote_count % 2 and end < min(len(text), start + 2 * _BLOCK_LENGTH):
                next_end = self._find_line_end(end + 1)
                quote_count, end = quote_count + text.count('"', end, next_end), next_end
            block = TextBlock(self, text[start:end], number)
            yield block
            start, number = end + 1, number + block.text.count("\n") + 1

    def _find_line_end(self, start: int) -> int:
        end = self.text.find("\n", start)
        return len(self.text) if end < 0 else end


def open_delimited_file(name: str, text: str, options: ReadOptions) -> DelimitedFile:
    """Return the file with the delimiter from `options`, from a `sep=` line, or from its rows."""
    if options.delimiter:
        return DelimitedFile(name, text, DELIMITERS[options.delimiter])
    if directive := _DELIMITER_DIRECTIVE.match(text):
        return DelimitedFile(name, text, directive[1])
    samples = {
        d: _sample_uncommented_rows(DelimitedFile(name, text, d)) for d in DELIMITERS.values()
    }
    scores = {d: _score_delimiter(rows) for d, rows in samples.items() if d}
    # `max` returns the first of equal scores, so `1;2,5` is split at the semicolon.
    delimiter = max(scores, key=scores.__getitem__)
    if not scores[delimiter]:
        return DelimitedFile(name, text, "")
    lines = [row for row in samples[""] if is_value(row.cells[0])]
    if delimiter in ", " and 2 * sum(is_number(row.cells[0]) for row in lines) > len(lines):
        # A line such as `1,5` or `1 200` is one number or two, and the header decides.
        header, body = _split_header(samples[delimiter])
        if options.decimal == "comma" and delimiter == ",":
            return DelimitedFile(name, text, "")
        # Above a blank row, several words may be the title of a table with two columns.
        is_title = header and " " in header.cells[0] and header.number + 1 < body[0].number
        if header and header.width == 1 and not is_title:
            _reject_row_names(samples[delimiter], name, delimiter)
            return DelimitedFile(name, text, "")
    return DelimitedFile(name, text, delimiter)


def _sample_uncommented_rows(file: DelimitedFile) -> Sequence[FileRow]:
    try:
        rows = sample_rows(iterate_rows(file), file.name)
    except UnclosedQuoteError:
        # The quote may be misplaced only under this delimiter. If not, the final read reports it.
        text = file.text[:_BLOCK_LENGTH].replace('"', "'")
        rows = sample_rows(iterate_rows(replace(file, text=text)), file.name)
    uncommented = [row for row in rows if not row.has_comment_prefix]
    return uncommented if any(map(_has_value, uncommented)) else rows


def _has_value(row: FileRow) -> bool:
    return any(map(is_value, row.cells[:_MAX_SAMPLED_COLUMNS])) or is_value(row.cells[-1])


def _split_header(rows: Sequence[FileRow]) -> tuple[FileRow | None, Sequence[FileRow]]:
    """Return the row above the first row with a value, and all rows with a value."""
    indexes = [index for index, row in enumerate(rows) if _has_value(row)]
    header = rows[indexes[0] - 1] if indexes and indexes[0] else None
    return header, [rows[index] for index in indexes]


def _score_delimiter(rows: Sequence[FileRow]) -> int:
    """Return 0 if most rows are not split, and otherwise from 1 to 3 by how regular they are."""
    header, body = _split_header(rows)
    split_rows = [row for row in body if len(row.cells) > 1]
    is_header_split = header is not None and len(header.cells) > 1
    if not split_rows or 2 * len(split_rows) < len(body) + (not is_header_split):
        return 0
    if not any(is_number(cell) for row in split_rows for cell in row.cells):
        return int(len({len(row.cells) for row in rows}) == 1)
    widths = Counter(len(row.cells) for row in body)
    width = max(widths, key=lambda width: (widths[width], width))
    if header is not None:
        is_regular = width in (len(header.cells), header.width)
    else:
        is_regular = all(is_number(c) or is_missing(c) for row in split_rows for c in row.cells)
    return 3 if is_regular else 2 if len(widths) == 1 else 1


def _reject_row_names(rows: Sequence[FileRow], name: str, delimiter: str) -> None:
    """Reject `1 200`, `2 350`, `3 410` under one name: R writes row numbers and values so."""
    _, body = _split_header(rows)
    if len(body) > 2 and all(row.cells[0] == str(k) for k, row in enumerate(body, 1)):
        line, option = delimiter.join(body[0].cells), "comma" if delimiter == "," else "space"
        raise InputError(
            f"row {body[0].number} of {name} is ambiguous: '{line}' may be one number "
            f"(--delimiter none), or a row number and a value (--delimiter {option})"
        )

"""The columns of a file. Every nonblank row is read as data, skipped with a cause, or rejected."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from symstat.errors import InputError
from symstat.io.columns import ColumnValues, DataTable, parse_items
from symstat.io.content import decode_text, is_zip_archive
from symstat.io.delimited_files import DelimitedFile, TextBlock, open_delimited_file
from symstat.io.layout import FileLayout, infer_layout, require_unambiguous_header
from symstat.io.number_parsing import (
    describe_ambiguous_mark,
    find_decimal_mark,
    is_number,
    is_value,
    parse_numbers,
    quote_cell,
)
from symstat.io.read_options import ReadOptions
from symstat.io.rows import FileRow, RowBlock, RowSource, iterate_rows, sample_rows
from symstat.io.summary_rows import (
    can_contain_label,
    create_label_error,
    find_label,
    reject_unlabeled_summary,
    require_summary,
    split_footer,
)
from symstat.io.workbooks import Worksheet, open_worksheet
from symstat.numeric.values import Array

HEADER, ABOVE_DATA, COMMENT = "header", "above the data", "comment"
_CELL_SEPARATOR = "\x1f"


def open_file_table(
    content: bytes, name: str, names: Collection[str], options: ReadOptions
) -> DataTable:
    source: DelimitedFile | Worksheet
    if is_zip_archive(content):
        source = open_worksheet(content, name, options.sheet, is_value)
    elif options.sheet is not None:
        raise InputError(f"--sheet applies to an .xlsx workbook, and {name} is not one")
    else:
        source = open_delimited_file(name, decode_text(content, name), options)
    delimiter = source.delimiter if isinstance(source, DelimitedFile) else ""
    rows = sample_rows(iterate_rows(source), name)
    if table := _create_row_table(rows, name, options):
        return table
    layout = infer_layout(rows, name, names, options, delimiter)
    body = [row for row in layout.body if not row.has_comment_prefix] or layout.body
    body = split_footer(body)[0]
    previews = tuple([row.get_cell(k) for row in body] for k in range(len(layout.headers)))

    def read(indexes: Sequence[int]) -> ColumnValues:
        if options.header is None:
            require_unambiguous_header(layout, indexes, name, names)
        return _ColumnReader(source, delimiter, layout, previews, indexes, options).read()

    sheet = source.title if isinstance(source, Worksheet) else None
    start = source.text[:1000] if isinstance(source, DelimitedFile) else ""
    is_quoted = re.search(r'\n"\d+"[,; \t]\d', start) is not None
    return DataTable(
        name, "file", layout.headers, previews, read, sheet, has_quoted_labels=is_quoted
    )


def _create_row_table(rows: Sequence[FileRow], name: str, options: ReadOptions) -> DataTable | None:
    """Return the table of a file whose only row, besides comments, is a list of numbers."""
    uncommented = [row for row in rows if not row.has_comment_prefix]
    if len(uncommented) != 1 or options.column is not None:
        return None
    (row,) = uncommented
    cells = row.cells[: row.width]
    if cells[0].startswith("[") and cells[-1].endswith("]") and len(cells) > 1:
        cells = [cells[0][1:], *cells[1:-1], cells[-1][:-1]]
    comments = [other for other in rows if other is not row]
    has_header = any(other.width - (other.cells[0] == "#") == row.width for other in comments)
    if has_header or len(cells) < 2 or not all(map(is_number, cells)):
        return None
    values = parse_items(cells, options.decimal_mark)
    skipped = {COMMENT: [other.number for other in comments]} if comments else {}
    columns = ColumnValues({0: values}, np.full(len(values), row.number), skipped)
    return DataTable(name, "file", ("",), (["0"],), lambda indexes: columns)


class _RowChunk(NamedTuple):
    """The data rows of a block. A column is parsed already, or is its cells joined into text."""

    row_numbers: Any
    columns: dict[int, Array | str]


class _ColumnReader:
    """Reads the columns at `indexes`, block by block.

    NumPy tokenizes a block of regular rows. A block that needs a decision about some row, and the
    first and last ones, are read row by row. So one irregular row slows only its own block.
    """

    def __init__(
        self,
        source: RowSource,
        delimiter: str,
        layout: FileLayout,
        previews: Sequence[Sequence[str]],
        indexes: Sequence[int],
        options: ReadOptions,
    ) -> None:
        self._source, self._delimiter, self._layout = source, delimiter, layout
        self._previews, self._indexes, self._options = previews, indexes, options
        self._row_ranges = options.parse_rows()
        self._decimal_marks = {
            k: options.decimal_mark or find_decimal_mark(previews[k]) for k in indexes
        }
        self._skipped_rows: dict[str, list[int]] = defaultdict(list)
        self._parses_floats = True
        body = layout.body
        self._is_prefix_data = options.comments == "keep" or (
            options.comments is None and all(row.has_comment_prefix for row in body)
        )
        # A label that every row has, such as sex = Total, marks no row as a summary.
        self._is_label_data = len(body) > 1 and all(map(find_label, body))

    def read(self) -> ColumnValues:
        chunks, last_rows, footer = self._read_chunks()
        for index in (k for k in self._indexes if self._decimal_marks[k] is None):
            texts = [text for chunk in chunks if isinstance(text := chunk.columns[index], str)]
            if len(texts) < len(chunks) and any("," in text for text in texts):
                # A late comma makes the decimal mark depend on cells that were already parsed.
                self._parses_floats = False
                self._skipped_rows.clear()
                return self.read()
            self._decimal_marks[index] = self._infer_decimal_mark(chunks, index)
        values = {
            k: np.concatenate([self._parse_column(chunk, k) for chunk in chunks])
            for k in self._indexes
        }
        if footer:
            require_summary(footer, values, self._source.name)
            self._skipped_rows["total or other summary"] += [row.number for row in footer]
        elif last_rows and not self._is_listed(last_rows[-1]):
            reject_unlabeled_summary(last_rows, values, self._source.name)
        row_numbers = np.concatenate([np.asarray(c.row_numbers, np.int32) for c in chunks])
        return ColumnValues(values, row_numbers, dict(self._skipped_rows))

    def _read_chunks(self) -> tuple[list[_RowChunk], Sequence[FileRow], Sequence[FileRow]]:
        """Return the chunks, the last data rows, and the summary rows below them."""
        *blocks, last_block = self._source.iterate_blocks()
        final_blocks = [*blocks[-1:], last_block]
        chunks = [
            self._tokenize_block(block) or self._create_chunk(self._select_rows([block]))
            for block in blocks[:-1]
        ]
        rows: Sequence[FileRow] = self._select_rows(final_blocks)
        footer: Sequence[FileRow] = ()
        if rows and not (self._is_label_data or self._is_listed(rows[-1])):
            rows, footer = split_footer(rows)
        return [*chunks, self._create_chunk(rows)], rows, footer

    def _is_listed(self, row: FileRow) -> bool:
        """Return whether a closed range of `--rows` declares `row` to be an observation."""
        return any(first <= row.number <= last < np.inf for first, last in self._row_ranges)

    def _select_rows(self, blocks: Sequence[RowBlock]) -> list[FileRow]:
        selected = []
        for row in chain.from_iterable(block.iterate_rows() for block in blocks):
            if cause := self._find_skip_cause(row):
                self._skipped_rows[cause].append(row.number)
            else:
                self._require_width(row)
                selected.append(row)
        return selected

    def _find_skip_cause(self, row: FileRow) -> str | None:
        layout = self._layout
        if layout.header and row.number == layout.header.number:
            return HEADER
        if row.number < layout.first_data_number:
            return COMMENT if row.has_comment_prefix else ABOVE_DATA
        if self._row_ranges and not any(
            first <= row.number <= last for first, last in self._row_ranges
        ):
            return "outside --rows"
        if not row.has_comment_prefix or self._is_prefix_data:
            return None
        cells = [row.get_cell(index) for index in self._indexes]
        is_data = all(map(is_value, cells)) and row.cells[0] != "#"
        if self._options.comments is None and is_data and row.width <= len(layout.headers):
            raise InputError(
                f"row {row.number} of {self._source.name} is ambiguous: {quote_cell(row.cells[0])} "
                "starts with #, so the row may be a comment (--comments skip) or an observation "
                "(--comments keep)"
            )
        return COMMENT

    def _require_width(self, row: FileRow) -> None:
        width = len(self._layout.headers)
        # Between spaces an empty cell is invisible, so the others would change columns.
        is_shifted = self._delimiter == " " and row.width < width
        if is_shifted or (len(row.cells) > width and row.width > width):
            advice = "write NA for a missing value" if is_shifted else "name every column"
            if self._delimiter == ",":
                advice += ", and quote a cell that has a comma"
            raise InputError(
                f"row {row.number} of {self._source.name} has {row.width} "
                f"cell{'s' * (row.width != 1)}; expected {width}: {advice}"
            )

    def _create_chunk(self, rows: Sequence[FileRow]) -> _RowChunk:
        if not self._is_label_data:
            for row in filter(find_label, rows):
                if not self._is_listed(row):
                    raise create_label_error(row, self._source.name)
        columns: dict[int, Array | str] = {
            k: _CELL_SEPARATOR.join(row.get_cell(k).replace(_CELL_SEPARATOR, "?") for row in rows)
            for k in self._indexes
        }
        return _RowChunk([row.number for row in rows], columns)

    def _tokenize_block(self, block: RowBlock) -> _RowChunk | None:
        """Return the chunk of a block of regular data rows, or `None` for any other block."""
        if not isinstance(block, TextBlock) or not self._is_regular(block):
            return None
        lines = block.text.replace("NA", "nan").split("\n")
        first, last = block.first_number, block.first_number + len(lines) - 1
        if self._row_ranges and not any(
            low <= first and last <= high for low, high in self._row_ranges
        ):
            return None
        numbers = np.arange(first, last + 1, dtype=np.int32)
        has_ambiguous_point = "." in block.text and self._suspects_decimal_comma
        is_float_syntax = all(
            m == "." or not (m or has_ambiguous_point) for m in self._decimal_marks.values()
        )
        if (
            is_float_syntax
            and self._parses_floats
            and (columns := self._load_columns(lines, float))
        ):
            return _RowChunk(numbers, columns)
        lines = block.text.split("\n")
        blank_lines = ("", '""', self._delimiter * (len(self._layout.headers) - 1))
        if any(line in lines for line in blank_lines):
            numbers = numbers[[line not in blank_lines for line in lines]]
            lines = [line for line in lines if line not in blank_lines]
        columns = self._load_columns(lines, object) if lines else None
        return _RowChunk(numbers, columns) if columns else None

    def _is_regular(self, block: TextBlock) -> bool:
        text = block.text
        if block.first_number <= self._layout.first_data_number or _CELL_SEPARATOR in text:
            return False
        if not text.strip() or ("#" in text and re.search(r"^\s*#(?!N/A)", text, re.MULTILINE)):
            return False
        if '"' in text and self._delimiter != " " and ' "' in text:
            return False  # NumPy does not skip a space before an opening quote.
        has_labels = len(self._indexes) < len(self._layout.headers) and not self._is_label_data
        return "```" not in text and not (has_labels and can_contain_label(text))

    def _load_columns(self, lines: list[str], kind: type) -> dict[int, Array | str] | None:
        width = len(self._layout.headers)
        fields = [(f"c{k}", kind if k in self._indexes else "U1") for k in range(width)]
        delimiter = {" ": None, "": _CELL_SEPARATOR}.get(self._delimiter, self._delimiter)
        try:
            table = np.loadtxt(
                lines, fields, comments=None, delimiter=delimiter, quotechar='"', ndmin=1
            )
        except ValueError:
            return None
        if len(table) != len(lines):
            return None
        if kind is float:
            return {k: table[f"c{k}"].copy() for k in self._indexes}
        return {k: _CELL_SEPARATOR.join(table[f"c{k}"].tolist()) for k in self._indexes}

    @cached_property
    def _suspects_decimal_comma(self) -> bool:
        """Return whether the file may come from a locale in which `1.200` is an integer."""
        return self._delimiter == ";" or "," in map(find_decimal_mark, self._previews)

    def _infer_decimal_mark(self, chunks: Sequence[_RowChunk], index: int) -> str | None:
        """Return the decimal mark of a column, from its own cells and the delimiter.

        Another column can make it ambiguous, but never decides it.
        """

        def iterate_marked_cells() -> Iterator[tuple[int, str]]:
            for chunk in chunks:
                text = chunk.columns[index]
                if isinstance(text, str) and ("." in text or "," in text):
                    pairs = zip(chunk.row_numbers, text.split(_CELL_SEPARATOR), strict=True)
                    yield from ((n, c) for n, c in pairs if "." in c or "," in c)

        if decimal_mark := find_decimal_mark(cell for _, cell in iterate_marked_cells()):
            return decimal_mark
        number, cell = next((p for p in iterate_marked_cells() if is_number(p[1])), (0, ""))
        if "," in cell and self._delimiter == ";":
            return ","
        if "." in cell and (self._suspects_decimal_comma or self._has_thousands_grouping(index)):
            location = f"row {number} of {self._source.name}"
            raise InputError(f"{location}: {describe_ambiguous_mark(cell)}")
        return None

    def _has_thousands_grouping(self, index: int) -> bool:
        """Return whether a column is like `950`, `1.200`: its integers exceed all its decimals."""
        cells = [cell for cell in self._previews[index] if re.fullmatch(r"\d+(\.\d+)?", cell)]
        integers = [float(cell) for cell in cells if "." not in cell]
        largest_decimal = max((float(cell) for cell in cells if "." in cell), default=np.inf)
        return self._delimiter != "," and max(100, largest_decimal) <= max([0, *integers]) < 1000

    def _parse_column(self, chunk: _RowChunk, index: int) -> Array:
        column = chunk.columns[index]
        if not isinstance(column, str):
            return column
        cells = column.split(_CELL_SEPARATOR) if len(chunk.row_numbers) else []
        return parse_numbers(cells, self._decimal_marks[index], partial(self._locate_row, chunk))

    def _locate_row(self, chunk: _RowChunk, offset: int) -> str:
        return f"row {chunk.row_numbers[offset]} of {self._source.name}"

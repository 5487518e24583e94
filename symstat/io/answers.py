"""A class's answers, from a delimited file or a workbook."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from symstat.errors import InputError
from symstat.io.content import decode_text, is_zip_archive, read_file
from symstat.io.data_report import DataReport, SkippedRows, get_column_name
from symstat.io.delimited_files import DelimitedFile, UnclosedQuoteError
from symstat.io.layout import normalize_name
from symstat.io.number_parsing import quote_cell
from symstat.io.rows import FileRow, iterate_rows
from symstat.io.workbooks import Worksheet, open_worksheet

MAX_ANSWERS = 2000
_MAX_BYTES = 5_000_000


def read_answers(
    path: Path, column: str | None = None, sheet: str | None = None
) -> tuple[dict[str, str], DataReport]:
    """Return each answer under the other cells of its row, such as a name, and the report."""
    column, errors = column or "answer", list[InputError]()
    for source in _iterate_sources(path, sheet, column):
        try:
            header = _find_header(source, column)
        except UnclosedQuoteError as error:  # A quote may be misplaced only under this delimiter.
            errors.append(error)
            continue
        if header:
            return _read_table(source, header, column)
    if errors:
        raise errors[0]
    raise InputError(
        f"{path.name} has no column headed {quote_cell(column)}: name one with --column"
    )


def _iterate_sources(
    path: Path, sheet: str | None, column: str
) -> Iterator[DelimitedFile | Worksheet]:
    """Yield the worksheet, or the text under each delimiter."""
    content = read_file(path)
    if len(content) > _MAX_BYTES:
        raise InputError(f"{path.name} is too long: the limit is {_MAX_BYTES // 10**6} MB")
    if is_zip_archive(content):
        name = normalize_name(column)
        yield open_worksheet(content, path.name, sheet, lambda cell: normalize_name(cell) == name)
    elif sheet is not None:
        raise InputError(f"--sheet applies to an .xlsx workbook, and {path.name} is not one")
    else:
        text = decode_text(content, path.name)
        yield from (
            DelimitedFile(path.name, text, delimiter, has_text_data=True) for delimiter in ",;\t"
        )


def _find_header(source: DelimitedFile | Worksheet, column: str) -> FileRow | None:
    rows = islice(iterate_rows(source), MAX_ANSWERS)
    name = normalize_name(column)
    return next((row for row in rows if name in map(normalize_name, row.cells)), None)


def _read_table(
    source: DelimitedFile | Worksheet, header: FileRow, column: str
) -> tuple[dict[str, str], DataReport]:
    indexes = [k for k, c in enumerate(header.cells) if normalize_name(c) == normalize_name(column)]
    if len(indexes) > 1:
        raise InputError(
            f"{source.name} has {len(indexes)} columns headed {quote_cell(column)}: rename all "
            "but one"
        )
    rows: list[FileRow] = []
    skipped: dict[str, list[int]] = {"above the header": [], "header": [], "comment": []}
    for row in iterate_rows(source):
        if row.number <= header.number:
            cause = "header" if row.number == header.number else "above the header"
            skipped[cause].append(row.number)
        elif row.has_comment_prefix and _is_comment(row, header):
            skipped["comment"].append(row.number)
        elif len(rows) == MAX_ANSWERS:
            raise InputError(f"{source.name} is too long: the limit is {MAX_ANSWERS} answers")
        elif row.width > header.width and isinstance(source, DelimitedFile):
            raise InputError(
                f"row {row.number} of {source.name} has too many cells: put an answer with a "
                "comma in quotes"
            )
        else:
            rows.append(row)
    if not rows:
        raise InputError(f"{source.name} has no answers")
    roles = {"answers": get_column_name(header.cells, indexes[0])}
    name_indexes = [k for k in range(header.width) if k != indexes[0]]
    for position, index in enumerate(name_indexes, 1):
        role = f"part {position} of the name" if len(name_indexes) > 1 else "names"
        roles[role] = get_column_name(header.cells, index)
    report = DataReport(
        source.name,
        source.title if isinstance(source, Worksheet) else None,
        roles,
        tuple(f"column {k + 1}" for k in range(header.width, max(row.width for row in rows))),
        len(rows) + sum(map(len, skipped.values())),
        len(rows),
        tuple(SkippedRows.from_numbers(*item) for item in skipped.items() if item[1]),
    )
    answers = (row.get_cell(indexes[0]) for row in rows)
    return dict(zip(_create_unique_names(rows, name_indexes), answers, strict=True)), report


def _is_comment(row: FileRow, header: FileRow) -> bool:
    """Return whether a row that starts with `#` cannot be a student's, such as `#ab12,n/2`."""
    is_prose = row.cells[0].startswith(("# ", "```")) or not row.cells[0].strip("#")
    return is_prose and (row.width != header.width or header.width == 1)


def _create_unique_names(rows: Sequence[FileRow], indexes: Sequence[int]) -> list[str]:
    """Return the name in each row, with the row number if the name is empty or repeated."""
    names = [" ".join(map(row.get_cell, indexes)) for row in rows]
    names = [" ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", name).split()) for name in names]
    counts = Counter(names)
    return [
        name
        if name and counts[name] == 1 and "(row " not in name
        else f"{name} (row {row.number})".strip()
        for name, row in zip(names, rows, strict=True)
    ]

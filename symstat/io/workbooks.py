"""A worksheet of an .xlsx workbook, as rows of text cells."""

from __future__ import annotations

import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from typing import Any

from symstat.errors import InputError
from symstat.io.number_parsing import quote_cell
from symstat.io.rows import FileRow, has_comment_prefix
from symstat.records import record

_MAX_UNCOMPRESSED_BYTES = 10_000_000
_MAX_CELLS = 5_000_000


@record
class Worksheet:
    """A `RowSource` that consists of one block."""

    name: str
    title: str
    rows: tuple[FileRow, ...]

    def iterate_blocks(self) -> Iterator[Worksheet]:
        yield self

    def iterate_rows(self) -> Iterator[FileRow]:
        return iter(self.rows)


def open_worksheet(
    content: bytes, name: str, sheet: str | None, is_relevant: Callable[[str], bool]
) -> Worksheet:
    """Return the worksheet with the title or number `sheet`.

    Without `sheet`, return the only worksheet that has a cell for which `is_relevant` is true.
    """
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNCOMPRESSED_BYTES:
                raise InputError(
                    f"{name} is too large: a workbook may hold {_MAX_UNCOMPRESSED_BYTES // 10**6} "
                    "MB uncompressed, so save the sheet as CSV"
                )
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            worksheet = _select_worksheet(workbook.worksheets, name, sheet, is_relevant)
            return Worksheet(name, worksheet.title, tuple(_read_rows(worksheet, name)))
    except InputError:
        raise
    except Exception as error:  # noqa: BLE001 (openpyxl passes on its parsers' own exceptions)
        raise InputError(
            f"{name} is not a readable .xlsx workbook ({type(error).__name__}): save it as CSV "
            "or .xlsx"
        ) from None


def _select_worksheet(
    worksheets: list[Any], name: str, sheet: str | None, is_relevant: Callable[[str], bool]
) -> Any:
    if sheet is None:
        candidates = [
            worksheet
            for worksheet in worksheets
            if any(is_relevant(cell) for row in _read_rows(worksheet, name) for cell in row.cells)
        ] or worksheets[:1]
        if len(candidates) == 1:
            return candidates[0]
        titles = ", ".join(quote_cell(w.title) for w in candidates[:20])
        raise InputError(f"{name} has several sheets with data: {titles}. Choose with --sheet NAME")
    for worksheet in worksheets:
        if worksheet.title.casefold() == sheet.casefold():
            return worksheet
    if sheet in map(str, range(1, len(worksheets) + 1)):
        return worksheets[int(sheet) - 1]
    titles = ", ".join(quote_cell(w.title) for w in worksheets[:20])
    raise InputError(f"{name} has no sheet {quote_cell(sheet)}: its sheets are {titles}")


def _read_rows(worksheet: Any, name: str) -> Iterator[FileRow]:
    # Some programs record a wrong range, and openpyxl would omit the cells outside it.
    worksheet.reset_dimensions()
    cell_count = 0
    for number, values in enumerate(worksheet.iter_rows(values_only=True), 1):
        if (cell_count := cell_count + max(len(values), 1)) > _MAX_CELLS:
            raise InputError(f"{name} is too large: a sheet may have {_MAX_CELLS:,} cells")
        if any(cells := list(map(_format_cell, values))):
            yield FileRow(number, cells, has_comment_prefix(cells[0], cells[0]))


def _format_cell(value: Any) -> str:
    text = "" if value is None else str(value).strip()
    if isinstance(value, float) and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text):
        return text + "0"  # A fourth decimal prevents reading the point as a thousands separator.
    return text.removesuffix(".0") if isinstance(value, float) else text

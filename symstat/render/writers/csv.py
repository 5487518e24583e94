"""The results as a table for a spreadsheet: a row for each subject, such as a student."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from symstat.io.data_report import DataReport
from symstat.render.options import RenderOptions
from symstat.render.page import Page
from symstat.render.writers.json import convert_page_to_dict

_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?", re.ASCII)


def write(page: Page, options: RenderOptions) -> str:
    """`mle[p]` goes in the column `mle` of the row `p`. Each row ends with the data's source."""
    rows: dict[str, dict[str, str]] = {}
    columns = {"subject": None}
    detail_columns: dict[str, None] = {}
    entries = page.entries
    for name, result in convert_page_to_dict(page, options)["results"].items():
        column, subject = entries[name].kind.name, ",".join(entries[name].labels)
        row = rows.setdefault(subject, {"subject": subject})
        for suffix, cell in _list_cells(result):
            (detail_columns if suffix else columns)[column + suffix] = None
            row[column + suffix] = cell
    source = _describe_source(page.data_report) if page.data_report else {}
    stream = io.StringIO()
    table = csv.DictWriter(stream, [*columns, *detail_columns, *source], quoting=csv.QUOTE_ALL)
    table.writeheader()
    table.writerows(
        {k: _escape_cell(v) for k, v in (row | source).items()} for row in rows.values()
    )
    # Without the byte-order mark, Excel misreads Greek letters.
    return "\ufeff" + stream.getvalue()


def _list_cells(result: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the column suffix and the text of each cell. A number displaces its formula."""
    if result["status"] in ("none", "unsolved"):
        yield "", f"{result['status']}: {result['reason']}"
        return
    if "number" in result:
        yield "", str(result["number"])
    yield "_formula" if "number" in result else "", _format_value(result)
    if "reason" in result:
        yield "_note", result["reason"]


def _format_value(result: dict[str, Any]) -> str:
    value = result.get("value")
    if isinstance(value, bool):
        return "yes" if value else "no"
    parts = [*value] if isinstance(value, list) else [value] if value else []
    parts += [f"{equation} = 0" for equation in result.get("equations", [])]
    if "range" in result:
        parts.append("or any value from {} to {}".format(*result["range"]))
    return "; ".join(parts + [f"for {condition}" for condition in result.get("conditions", [])])


def _describe_source(report: DataReport) -> dict[str, str]:
    return {
        "file": report.file or "",
        **({} if report.sheet is None else {"sheet": report.sheet}),
        "columns_used": "; ".join(f"{role} = {name}" for role, name in report.columns_used.items()),
        "columns_unused": "; ".join(report.columns_unused),
        "rows_read": str(report.rows_read),
        "rows_used": str(report.rows_used),
        "rows_skipped": "; ".join(rows.describe("row") for rows in report.skipped_rows),
        **({"data_notes": " ".join(report.notes)} if report.notes else {}),
    }


def _escape_cell(cell: str) -> str:
    """Prefix an apostrophe to a cell that a spreadsheet would run as a formula."""
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell

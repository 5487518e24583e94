"""Rows that hold a total or another statistic of the observations above them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from symstat.errors import InputError
from symstat.io.number_parsing import find_decimal_mark, is_number, parse_numbers, quote_cell
from symstat.io.rows import FileRow
from symstat.numeric.values import Array

_TOTAL_WORDS = ("total", "sum", "gesamt", "somme", "suma")
_MEAN_WORDS = ("mean", "average", "avg", "mittelwert", "moyenne")
_OTHER_WORDS = ("median", "std", "stdev", "deviation", "variance", "minimum", "maximum")
_WORDS = (*_TOTAL_WORDS, *_MEAN_WORDS, *_OTHER_WORDS)
_LABEL = re.compile(
    rf"(grand |sub-?|overall |sample |standard |column )?({'|'.join(_WORDS)})(s|e|me)?"
    r"([:.]|\.? ?(dev|deviation|error)\.?| ?\(.*\):?| of .*)?|.* total:?",
    re.IGNORECASE,
)
# These labels may also be names or codes, so a row is a summary only if its value agrees.
_STATISTICS_BY_SHORT_LABEL: dict[str, tuple[Callable[[Array], Any], ...]] = {
    "n": (len,),
    "count": (len,),
    "min": (np.min,),
    "max": (np.max,),
    "range": (np.ptp,),
    "sd": (np.std, lambda values: np.std(values, ddof=1)),
    "var": (np.var, lambda values: np.var(values, ddof=1)),
    "se": (lambda values: np.std(values, ddof=1) / len(values) ** 0.5,),
    "all": (np.sum, np.mean),
    "overall": (np.sum, np.mean),
}


def can_contain_label(text: str) -> bool:
    """Return `False` if no row of `text` can have a summary label. This is a fast prefilter."""
    lowered = text.lower()
    return any(word in lowered for word in _WORDS if word[0] in lowered)


def find_label(row: FileRow) -> str | None:
    """Return the cell that labels `row` as a summary, such as `SumValue` or `Std. dev.`."""
    return next((c for c in row.cells if c[:1].isalpha() and _LABEL.fullmatch(c)), None)


def _find_short_label(row: FileRow) -> str | None:
    labels = (cell.lower().replace(".", "").rstrip(":") for cell in row.cells)
    return next((label for label in labels if label in _STATISTICS_BY_SHORT_LABEL), None)


def split_footer(rows: Sequence[FileRow]) -> tuple[Sequence[FileRow], Sequence[FileRow]]:
    """Split off the last rows, from the first labeled one on, if all of them have labels."""
    start = len(rows)
    while start and (find_label(rows[start - 1]) or _find_short_label(rows[start - 1])):
        start -= 1
    if start and any(map(find_label, rows[start:])):
        return rows[:start], rows[start:]
    return rows, ()


def _is_rounded_statistic(cell: str, statistics: Iterable[float], values: Array) -> bool:
    """Return whether `cell` is one of the `statistics` of `values`, rounded to its digits.

    Rounding may not exceed 1% of the range of `values`, or an observation would often match.
    """
    if not is_number(cell):
        return False
    decimal_mark = find_decimal_mark([cell])
    for candidate in decimal_mark or ".,":
        (value,) = parse_numbers([cell], candidate, str)
        decimal_count = len(re.sub(r"\D.*", "", cell.partition(candidate)[2]))
        tolerance = min(0.5 * 10.0**-decimal_count, 0.01 * np.ptp(values)) + 1e-9 * abs(value)
        if any(abs(value - statistic) <= tolerance for statistic in statistics):
            return True
    return False


def require_summary(footer: Sequence[FileRow], columns: Mapping[int, Array], name: str) -> None:
    """Reject `footer` unless one of its rows is the sum or the mean of a column above it."""
    for index, values in columns.items():
        if (present := values[~np.isnan(values)]).size > 1:
            statistics = (present.sum(), present.mean())
            if any(
                _is_rounded_statistic(row.get_cell(index), statistics, present) for row in footer
            ):
                return
    if any(is_number(row.get_cell(index)) for row in footer for index in columns):
        raise create_label_error(next(filter(find_label, footer)), name)


def create_label_error(row: FileRow, name: str) -> InputError:
    return InputError(
        f"row {row.number} of {name} is ambiguous: it is labeled "
        f"{quote_cell(find_label(row) or '')}, so it may be a total or other summary, or an "
        f"observation. List the rows of data, as in --rows 1-{row.number - 1} or --rows "
        f"1-{row.number}"
    )


def reject_unlabeled_summary(
    last_rows: Sequence[FileRow], columns: Mapping[int, Array], name: str
) -> None:
    """Reject a last row that equals a statistic of the rows above and has no explicit label."""
    if len(last_rows) < 3:
        return
    for index, values in columns.items():
        largest = np.fmax.reduce(values)
        for offset in range(1, min(len(last_rows), 6)):
            row, previous = last_rows[-offset], last_rows[-offset - 1]
            label = _find_short_label(row)
            has_lost_label = bool(previous.cells[0]) and not row.cells[0]
            is_separated = has_lost_label or row.number > previous.number + 1
            if not (label or is_separated or values[-offset] == largest):
                continue
            above = values[:-offset][~np.isnan(values[:-offset])]
            if len(above) > 2 and _is_summary(row.get_cell(index), above, label, is_separated):
                raise InputError(
                    f"row {row.number} of {name} is ambiguous: {quote_cell(row.cells[index])} may "
                    f"be a total or other summary of the rows above (--rows 1-{previous.number}) "
                    f"or an observation (--rows 1-{last_rows[-1].number})"
                )


def _is_summary(cell: str, above: Array, label: str | None, is_separated: bool) -> bool:
    if label:
        statistics = [compute(above) for compute in _STATISTICS_BY_SHORT_LABEL[label]]
        return np.ptp(above) > 0 and _is_rounded_statistic(cell, statistics, above)
    total = above.sum()
    has_decimals = not cell.isdecimal()
    if is_separated and np.ptp(above) > 0:
        # An integer may equal the mean, or a sum of zeros and one value, by chance.
        if not has_decimals and total <= above.max():
            return False
        statistics = [total, above.mean()] if has_decimals else [total]
        return _is_rounded_statistic(cell, statistics, above)
    # By chance, a value is seldom the exact sum of many positive values.
    is_distinctive = above.min() >= 0 and np.count_nonzero(above) > 3 and total > 1.5 * above.max()
    is_distinctive = is_distinctive and (has_decimals or total >= 50)
    return bool(is_distinctive) and _is_rounded_statistic(cell, [total], above)

"""The rows of a delimited file or a worksheet, as text cells with their row numbers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from symstat.errors import InputError
from symstat.io.number_parsing import is_missing, is_spreadsheet_error

_MIN_SAMPLED_ROWS, _MAX_SAMPLED_ROWS = 12, 200
_CELL_BUDGET = 20_000
_MAX_SAMPLED_CELLS = 1_000_000


class FileRow(NamedTuple):
    """A nonblank row. `has_comment_prefix` is true if it starts with an unquoted `#`."""

    number: int
    cells: list[str]
    has_comment_prefix: bool

    @property
    def width(self) -> int:
        """The number of cells, without empty ones at the end."""
        width = len(self.cells)
        while width and not self.cells[width - 1]:
            width -= 1
        return width

    def get_cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


class RowBlock(Protocol):
    """Consecutive rows of a file, which are parsed together."""

    def iterate_rows(self) -> Iterator[FileRow]: ...


class RowSource(Protocol):
    """A delimited file or a worksheet. `name` identifies it in messages."""

    @property
    def name(self) -> str: ...

    def iterate_blocks(self) -> Iterator[RowBlock]: ...


def iterate_rows(source: RowSource) -> Iterator[FileRow]:
    return (row for block in source.iterate_blocks() for row in block.iterate_rows())


def has_comment_prefix(line: str, first_cell: str) -> bool:
    """Return whether `line` starts with `#` or a Markdown fence, and not with `#N/A` or `#REF!`."""
    if not line.lstrip().startswith(("#", "```")):
        return False
    is_rule = len(line) > 20 and not line.strip("# ")
    return is_rule or not (is_spreadsheet_error(first_cell) or is_missing(first_cell))


def sample_rows(rows: Iterable[FileRow], name: str) -> Sequence[FileRow]:
    """Return the first rows, from which the layout is inferred. Comments do not count."""
    sample, cell_count, row_count = [], 0, 0
    for row in rows:
        sample.append(row)
        if (cell_count := cell_count + len(row.cells)) > _MAX_SAMPLED_CELLS:
            raise InputError(
                f"{name} is too wide: its first {_MAX_SAMPLED_ROWS} rows may have "
                f"{_MAX_SAMPLED_CELLS:,} cells"
            )
        row_count += not row.has_comment_prefix
        if row_count == _MAX_SAMPLED_ROWS or len(sample) == 10 * _MAX_SAMPLED_ROWS:
            break
    # Classifying a cell is slow, so a wide file is sampled in fewer rows.
    width = max((len(row.cells) for row in sample), default=1)
    return sample[: max(_MIN_SAMPLED_ROWS, _CELL_BUDGET // width)]

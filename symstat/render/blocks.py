"""A document as a flat sequence of blocks: the only input that a writer must handle."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Literal, TypeAlias

from symstat.records import record
from symstat.render.page import Equation, PageLine, Prose
from symstat.render.plots.figure import Figure

# Formulas and remarks, stacked vertically.
TableCell: TypeAlias = tuple[PageLine, ...]


@record
class Chapter:
    """A numbered section of a document. With a `kind`, its heading has the form "Problem 3".

    The search box matches its `title` and `keywords`.
    """

    number: int
    title: str
    kind: str = ""
    remark: str = ""
    keywords: str = ""
    new_page: bool = False

    @property
    def heading(self) -> str:
        name = f"{self.kind} {self.number}".strip()
        heading = f"{name}. {self.title}" if self.title else name
        return f"{heading} ({self.remark})" if self.remark else heading


@record
class Heading:
    """The title of a topic."""

    words: Prose


@record
class Paragraph:
    words: Prose
    kind: Literal["prose", "check", "aside"] = "prose"


@record
class Theorem:
    name: str
    statement: Prose


@record
class RawBlock:
    """Prose that is already in the markup of the output format."""

    source: str


@record
class ProblemPart:
    """A part of a problem, with its letter and its points."""

    letter: str
    words: Prose
    points: str = ""
    hint: Prose = ()

    @property
    def question(self) -> Prose:
        return (*self.words, f" [{self.points}]") if self.points else self.words


@record
class SummaryRow:
    """A line of a summary: a result under its caption."""

    caption: Prose
    lines: TableCell


@record
class SummaryTable:
    rows: tuple[SummaryRow, ...]


@record
class ChapterIndex:
    """A table with a row for each chapter, which the first column names."""

    columns: tuple[str, ...]
    rows: tuple[tuple[Chapter, tuple[TableCell, ...]], ...]


_OtherBlock: TypeAlias = (
    Chapter
    | Heading
    | Paragraph
    | Theorem
    | RawBlock
    | ProblemPart
    | SummaryTable
    | ChapterIndex
    | Figure
)
Block: TypeAlias = _OtherBlock | Equation
GroupedBlock: TypeAlias = _OtherBlock | tuple[Equation, ...]


@record
class Document:
    title: str
    blocks: tuple[Block, ...]
    byline: tuple[str, ...] = ()
    contents: bool = False

    @property
    def chapters(self) -> list[Chapter]:
        return [block for block in self.blocks if isinstance(block, Chapter)]


def group_equations(blocks: Iterable[Block]) -> Iterator[GroupedBlock]:
    """Yield `blocks`, with each run of displays as a tuple that a writer aligns."""
    for key, run in groupby(blocks, lambda b: b.boxed if isinstance(b, Equation) else None):
        if key is None:
            yield from (block for block in run if not isinstance(block, Equation))
        else:
            equations = (block for block in run if isinstance(block, Equation))
            # A box has no punctuation inside it.
            yield tuple(replace(e, stop="") if e.boxed else e for e in equations)

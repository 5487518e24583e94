"""A document for a terminal: fitted to its width, and styled only if asked."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from symstat.notation.conventions import Notation
from symstat.notation.layout import line_breaking
from symstat.notation.layout.line_breaking import Fragment, Fragments
from symstat.notation.printers.unicode import UnicodePrinter, count_columns
from symstat.render import blocks
from symstat.render.equations import AlignedLine, align_equations, fit_equation
from symstat.render.numbering import number_equations
from symstat.render.options import RenderOptions
from symstat.render.page import Cite, Equation, Prose
from symstat.render.plots.figure import Figure

_BOLD, _DIM, _GREEN, _CYAN = "1", "2", "32", "36"
_MARGIN, _DISPLAY, _TAG = 2, 6, 7
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def format_prose_text(
    prose: Prose, notation: Notation | None = None, numbers: Mapping[str, str] | None = None
) -> str:
    """Return `prose` as one line of text."""
    return line_breaking.join_text(_layout_prose(prose, notation or Notation(), numbers or {}))


def _layout_prose(prose: Prose, notation: Notation, numbers: Mapping[str, str]) -> Fragments:
    run: Fragments = []
    for part in prose:
        if isinstance(part, Cite):
            part = f"({numbers[part.label]})" if part.label in numbers else "an earlier result"
        if isinstance(part, str):
            words = re.split("( )", _CONTROL.sub(" ", part))
            run += [
                Fragment(w, count_columns(w), depth=-2 if w == " " else None) for w in words if w
            ]
        else:
            run += line_breaking.increase_break_depth(
                UnicodePrinter(notation, inline=True).render_node(part)
            )
    return run


def write(document: blocks.Document, options: RenderOptions) -> str:
    writer = TextWriter(options, number_equations(document.blocks))
    lines = list(writer.write_title(document))
    before: blocks.GroupedBlock | None = None
    for block in blocks.group_equations(document.blocks):
        if lines and not _is_continuation(before, block):
            lines.append("")
        lines += writer.write_block(block)
        before = block
    return "".join(line.rstrip() + "\n" for line in lines)


def _is_continuation(before: blocks.GroupedBlock | None, block: blocks.GroupedBlock) -> bool:
    if isinstance(before, blocks.Paragraph) and isinstance(block, blocks.Paragraph):
        return before.kind == block.kind == "check"
    return False


class TextWriter:
    def __init__(self, options: RenderOptions, numbers: Mapping[str, str]) -> None:
        self._options, self._numbers = options, numbers
        self._width = max(options.width, 40)

    def _apply_style(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self._options.styled and text else text

    def _wrap_prose(self, prose: Prose, width: int) -> list[str]:
        run = _layout_prose(prose, self._options.notation, self._numbers)
        return [
            line_breaking.join_text(line) for line in line_breaking.break_into_lines(run, width, 0)
        ]

    def write_title(self, document: blocks.Document) -> Iterator[str]:
        if document.title:
            yield from self._write_heading((document.title,), "═")
        for line in document.byline:
            yield from self._wrap_prose((line,), self._width)

    def _write_heading(self, words: Prose, rule: str) -> Iterator[str]:
        lines = self._wrap_prose(words, self._width)
        yield from (self._apply_style(line, _BOLD) for line in lines)
        yield self._apply_style(rule * max(map(count_columns, lines)), _DIM)

    def write_block(self, block: blocks.GroupedBlock) -> Iterator[str]:
        match block:
            case blocks.Chapter():
                yield from self._write_heading((block.heading,), "━")
            case blocks.Heading(words):
                yield from self._write_heading(words, "─")
            case blocks.RawBlock(source):
                yield from (" " * _MARGIN + _CONTROL.sub(" ", s) for s in source.splitlines())
            case blocks.ProblemPart(letter, _, _, hint):
                lines = self._wrap_prose(block.question, self._width - _DISPLAY)
                lines += self._wrap_prose(("Hint: ", *hint), self._width - _DISPLAY) if hint else []
                for index, line in enumerate(lines):
                    yield ("" if index else f"({letter}) ").rjust(_DISPLAY) + line
            case blocks.ChapterIndex(_, rows):
                yield from (" " * _MARGIN + format_prose_text((row.heading,)) for row, _ in rows)
            case Figure(_, caption):
                yield from self.write_block(
                    blocks.Paragraph(("[A figure, not shown in text: ", *caption, "]"))
                )
            case blocks.Paragraph(words, "check"):
                for index, line in enumerate(self._wrap_prose(words, self._width - _MARGIN - 2)):
                    check_mark = " " if index else self._apply_style("✓", _GREEN)
                    yield f"{' ' * _MARGIN}{check_mark} {self._apply_style(line, _DIM)}"
            case blocks.Paragraph(words):
                yield from (
                    " " * _MARGIN + s for s in self._wrap_prose(words, self._width - _MARGIN)
                )
            case blocks.Theorem(name, statement):
                for line in self._wrap_prose((f"{name}. ", *statement), self._width - 2 * _MARGIN):
                    yield f"{' ' * _MARGIN}│ {line}"
            case tuple():
                yield from self._write_displays(block)
            case blocks.SummaryTable():
                yield from self._write_summary(block.rows)

    def _write_displays(self, equations: tuple[Equation, ...]) -> Iterator[str]:
        is_boxed = equations[0].boxed
        printer = self._create_printer(self._width - _DISPLAY - _TAG - 4 * is_boxed)
        # A terminal has no punctuation after a formula.
        groups = align_equations([replace(e, stop="") for e in equations], printer, indent=4)
        remaining = iter(equations)
        rows: list[tuple[str, Equation | None, str]] = []
        for group in groups:
            left_width = max(_measure_left_width(member) for member in group)
            for member, equation in zip(group, remaining, strict=False):
                lines = _format_lines(member, left_width)
                is_apart = (
                    member is group[0]
                    or len(lines) > 1
                    or (len(rows) > 1 and rows[-2][1] is rows[-1][1])
                )
                rows += [("", None, "")] * (bool(rows) and is_apart)
                tagged = len(lines) - 1 - (lines[-1].lstrip()[:1] in "⎣⎩" and len(lines) > 2)
                rows += [(s, equation, equation.label * (k == tagged)) for k, s in enumerate(lines)]
        if is_boxed:
            width = max(count_columns(line) for line, *_ in rows)
            rows = [
                (f"│ {s}{' ' * (width - count_columns(s))} │", e, label) for s, e, label in rows
            ]
            rule = "─" * (width + 2)
            rows = [(f"┌{rule}┐", equations[0], ""), *rows, (f"└{rule}┘", equations[0], "")]
        for line, source, label in rows:
            text = " " * _DISPLAY + (
                self._apply_style(line, _CYAN) if source and source.key else line
            )
            if label:
                tag = f"({self._numbers[label]})"
                padding = max(1, self._width - _DISPLAY - count_columns(line) - len(tag))
                text += " " * padding + self._apply_style(tag, _DIM)
            yield text

    def _create_printer(self, width: int) -> UnicodePrinter:
        return UnicodePrinter(self._options.notation, max_width=width)

    def _layout_equation(self, equation: Equation, available_width: int) -> list[str]:
        rows = fit_equation(equation, self._create_printer(available_width), indent=4)
        return _format_lines(rows, _measure_left_width(rows))

    def _write_summary(self, rows: tuple[blocks.SummaryRow, ...]) -> Iterator[str]:
        captions = [self._wrap_prose(row.caption, self._width * 2 // 5) for row in rows]
        left_width = max(count_columns(line) for caption in captions for line in caption) + 3
        available_width = self._width - _MARGIN - left_width
        for row, caption in zip(rows, captions, strict=True):
            values = [
                text
                for line in row.lines
                for text in (
                    [
                        self._apply_style(s, _CYAN)
                        for s in self._layout_equation(line, available_width)
                    ]
                    if isinstance(line, Equation)
                    else self._wrap_prose(line, available_width)
                )
            ]
            for index in range(max(len(caption), len(values))):
                left = (" " * bool(index) + caption[index]) if index < len(caption) else ""
                right = values[index] if index < len(values) else ""
                yield " " * _MARGIN + left + " " * (left_width - count_columns(left)) + right


def _measure_left_width(rows: list[AlignedLine]) -> float:
    return max(line_breaking.measure_width(row.left) for row in rows)


def _format_lines(rows: list[AlignedLine], left_width: float) -> list[str]:
    lines = []
    for left, right, continues in rows:
        padding = int(left_width - line_breaking.measure_width(left)) + 4 * continues
        lines += _align_tall_pieces([Fragment(" " * padding, padding), *left, *right])
    return lines


def _align_tall_pieces(run: Fragments) -> list[str]:
    """Return the rows of `run`, centering short pieces vertically beside tall ones such as a
    matrix.
    """
    cells = [piece.text.split("\n") for piece in run]
    line_count = max(map(len, cells))
    rows = [""] * line_count
    for cell in cells:
        top = (line_count - 1) // 2 - (len(cell) - 1) // 2
        for index in range(line_count):
            inside = 0 <= index - top < len(cell)
            rows[index] += cell[index - top] if inside else " " * count_columns(cell[0])
    return [row.rstrip() for row in rows]

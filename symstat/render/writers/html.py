"""A document as one HTML file that needs no network."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from html import escape
from importlib import resources
from itertools import pairwise

from symstat.notation.conventions import Notation
from symstat.notation.layout.line_breaking import Fragments
from symstat.notation.layout.tree import Node
from symstat.notation.printers.latex import join_source
from symstat.render import blocks
from symstat.render.equations import AlignedLine, align_equations, fit_equation
from symstat.render.numbering import number_equations
from symstat.render.options import RenderOptions
from symstat.render.page import Cite, Equation, Prose
from symstat.render.plots.figure import Figure
from symstat.render.plots.matplotlib_backend import encode_data_uri
from symstat.render.writers.mathml import WebLatex, convert_to_mathml
from symstat.render.writers.text import format_prose_text

_WIDTH, _SUMMARY_WIDTH, _INLINE_WIDTH = 38.0, 26.0, 16.0
_MATH = re.compile(r"(?<!\\)(\$\$?)(.+?)(?<!\\)\1", re.DOTALL)


def write(document: blocks.Document, options: RenderOptions) -> str:
    writer = HtmlWriter(options.notation, number_equations(document.blocks))
    searchable = any(isinstance(block, blocks.ChapterIndex) for block in document.blocks)
    title = escape(document.title)
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title or 'symstat'}</title>\n<style>\n{_read_asset('page.css')}</style>",
        f"</head>\n<body>\n<header>\n<h1>{title}</h1>",
        *(f"<p>{escape(line)}</p>" for line in document.byline),
        "</header>",
        _SEARCH_BOX if searchable else "",
        _format_contents(document) if document.contents else "",
        "<main>\n<section>",
        *map(writer.write_block, blocks.group_equations(document.blocks)),
        "</section>\n</main>",
        f"<script>\n{_read_asset('search.js')}</script>" if searchable else "",
        "</body>\n</html>\n",
    ]
    return "\n".join(line for line in lines if line)


_SEARCH_BOX = '<input id="search" type="search" placeholder="Search by name" aria-label="Search">'


def _read_asset(name: str) -> str:
    return resources.files("symstat.render.writers").joinpath(name).read_text("utf-8")


def _format_contents(document: blocks.Document) -> str:
    items = "".join(f"<li>{_format_link(c, c.heading)}</li>\n" for c in document.chapters)
    return f'<nav aria-label="Contents">\n<ul>\n{items}</ul>\n</nav>'


def _format_link(chapter: blocks.Chapter, words: str) -> str:
    return f'<a href="#section-{chapter.number}">{escape(words)}</a>'


def _format_keywords(chapter: blocks.Chapter) -> str:
    return f'data-keywords="{escape(f"{chapter.title} {chapter.keywords}".strip())}"'


class HtmlWriter:
    def __init__(self, notation: Notation, numbers: Mapping[str, str]) -> None:
        self._notation, self._numbers = notation, numbers
        self._in_chapter = False

    def write_prose(self, prose: Prose) -> str:
        return "".join(map(self._write_part, prose))

    def _write_part(self, part: str | Node | Cite) -> str:
        if isinstance(part, Cite):
            number = self._numbers[part.label]
            return f'<a href="#eq-{number}">({number})</a>'
        if isinstance(part, str):
            return escape(part)
        # A browser never breaks a line within one formula.
        run = WebLatex(self._notation, inline=True).render_node(part)
        return "<wbr>".join(
            convert_to_mathml(join_source(line)) for line in _split_at_operators(run)
        )

    def write_block(self, block: blocks.GroupedBlock) -> str:
        match block:
            case blocks.Chapter(number):
                self._in_chapter = True
                prefix_text = f'<section id="section-{number}" {_format_keywords(block)}>'
                return f"</section>\n{prefix_text}\n<h2>{escape(block.heading)}</h2>"
            case blocks.Heading(words):
                tag = "h3" if self._in_chapter else "h2"
                return f"<{tag}>{self.write_prose(words)}</{tag}>"
            case blocks.Paragraph(words, kind):
                return f'<p class="{kind}">{self.write_prose(words)}</p>'
            case blocks.RawBlock(text):
                return "\n".join(
                    f"<p>{_convert_inline_math(p)}</p>" for p in re.split(r"\n\s*\n", text)
                )
            case blocks.ProblemPart(letter, _, _, hint):
                hint_html = f"<br><em>Hint.</em> {self.write_prose(hint)}" if hint else ""
                return (
                    f'<p class="part"><b>({letter})</b> '
                    f"{self.write_prose(block.question)}{hint_html}</p>"
                )
            case blocks.Theorem(name, statement):
                return (
                    f'<p class="theorem"><b>{escape(name)}.</b> {self.write_prose(statement)}</p>'
                )
            case tuple():
                # A number stands beside the last line of a group, so it ends the group.
                cuts = [
                    0,
                    *(k for k, equation in enumerate(block, 1) if equation.label),
                    len(block),
                ]
                return "\n".join(
                    s for a, b in pairwise(cuts) for s in self._write_displays(block[a:b])
                )
            case blocks.SummaryTable(rows):
                return "\n".join(
                    ['<table class="summary">', *map(self._write_row, rows), "</table>"]
                )
            case blocks.ChapterIndex():
                return "\n".join(self._write_index(block))
        return self._write_figure(block)

    def _write_displays(self, equations: tuple[Equation, ...]) -> Iterator[str]:
        """Yield each aligned group of `equations`, of which only the last may have a label."""
        groups = align_equations(equations, WebLatex(self._notation, max_width=_WIDTH), 2)
        for group in groups:
            lines = _format_lines([row for member in group for row in member], equations[0].boxed)
            if group is groups[-1] and equations[-1].label:
                number = self._numbers[equations[-1].label]
                yield f'<div class="equation" id="eq-{number}">{lines}<span>({number})</span></div>'
            else:
                yield f'<div class="equation">{lines}</div>'

    def _write_cell(self, cell: blocks.TableCell) -> str:
        lines = (
            _format_lines(fit_equation(line, WebLatex(self._notation, max_width=_SUMMARY_WIDTH), 2))
            if isinstance(line, Equation)
            else f"<div>{self.write_prose(line)}</div>"
            for line in cell
        )
        return f"<td>{''.join(lines)}</td>"

    def _write_row(self, row: blocks.SummaryRow) -> str:
        return (
            "<tr><th "
            f'scope="row">{self.write_prose(row.caption)}</th>{self._write_cell(row.lines)}</tr>'
        )

    def _write_index(self, index: blocks.ChapterIndex) -> Iterator[str]:
        heads = "".join(f'<th scope="col">{escape(column)}</th>' for column in index.columns)
        yield f'<div class="wide"><table class="index">\n<tr>{heads}</tr>'
        for chapter, cells in index.rows:
            rest = "".join(map(self._write_cell, cells))
            yield (
                f"<tr {_format_keywords(chapter)}><td>"
                f"{_format_link(chapter, chapter.title)}</td>{rest}</tr>"
            )
        yield "</table></div>"

    def _write_figure(self, figure: Figure) -> str:
        described = escape(format_prose_text(figure.caption, self._notation))
        image = f'<img alt="{described}" src="{encode_data_uri(figure, "svg", self._notation)}">'
        return (
            f"<figure>{image}<figcaption>{self.write_prose(figure.caption)}</figcaption></figure>"
        )


def _format_lines(rows: list[AlignedLine], is_boxed: bool = False) -> str:
    cells = (
        f"<span>{convert_to_mathml(join_source(left), True) if left else ''}</span>"
        f"<span{' class=more' * more}>{convert_to_mathml('{}' + join_source(right), True)}</span>"
        for left, right, more in rows
    )
    return f'<div class="lines{" boxed" * is_boxed}">{"".join(cells)}</div>'


def _split_at_operators(run: Fragments) -> Iterator[Fragments]:
    """Split the formula `run` after its operators, into segments short enough to wrap."""
    segment: Fragments = []
    width = 0.0
    for piece in run:
        segment.append(piece)
        width += piece.width
        if piece.depth is not None and width > _INLINE_WIDTH:
            yield [*segment, piece._replace(text="{}")]
            segment, width = [], 0.0
    yield segment


def _convert_inline_math(text: str) -> str:
    """Convert the LaTeX between dollar signs in raw `text` to MathML, and keep the rest."""

    def convert_match(match: re.Match[str]) -> str:
        try:
            formula = convert_to_mathml(match[2], displayed=match[1] == "$$")
        except Exception:  # noqa: BLE001 (the converter's errors have no common base)
            return f"<code>{escape(match[0])}</code>"
        return f'<span class="equation">{formula}</span>' if match[1] == "$$" else formula

    return _MATH.sub(convert_match, text)

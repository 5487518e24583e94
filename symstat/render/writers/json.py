"""A page as JSON, in which every formula is valid input."""

from __future__ import annotations

import json
import math
from typing import Any

from symstat.notation.layout import tree
from symstat.notation.printers.latex import LatexPrinter, join_source
from symstat.render import blocks
from symstat.render.document_builder import BlockBuilder
from symstat.render.editing.prose import convert_to_inline
from symstat.render.numbering import find_cited_labels, number_equations, remove_uncited_labels
from symstat.render.options import RenderOptions
from symstat.render.page import Equation, Page, PageLine, Prose, ResultEntry, Section
from symstat.render.paragraphs import merge_into_paragraphs
from symstat.render.plots.figure import Figure
from symstat.render.writers.latex import TexWriter
from symstat.render.writers.text import format_prose_text


def write(content: Page | list[Page], options: RenderOptions) -> str:
    data = (
        convert_page_to_dict(content, options)
        if isinstance(content, Page)
        else [convert_page_to_dict(p, options) for p in content]
    )
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"


def convert_page_to_dict(page: Page, options: RenderOptions) -> dict[str, Any]:
    writer = _JsonWriter(page, options)
    page = writer.page
    sections = () if options.detail == "answer" else page.sections
    return {
        "model": {
            **page.model,
            "text": writer.format_blocks(list(merge_into_paragraphs(page.opening))),
        },
        **({"data": page.data_report.to_json()} if page.data_report else {}),
        "results": {name: writer.serialize_result(entry) for name, entry in page.entries.items()},
        "derivations": [writer.serialize_derivation(section) for section in sections],
        **({"figures": list(map(writer.serialize_figure, page.figures))} if page.figures else {}),
    }


class _JsonWriter:
    def __init__(self, page: Page, options: RenderOptions) -> None:
        self._notation = options.notation
        self._builder = BlockBuilder(page, options)
        self.page = self._builder.page
        self._tex = TexWriter(options, options.prefix or "symstat")
        runs = {
            passage.label: list(merge_into_paragraphs(self._builder.list_lines(passage)))
            for section in self.page.sections
            for passage in section.passages
        }
        cited_labels = find_cited_labels(block for run in runs.values() for block in run)
        self._blocks = {k: remove_uncited_labels(run, cited_labels) for k, run in runs.items()}
        self._numbers = number_equations(block for run in self._blocks.values() for block in run)

    def _format_prose(self, prose: Prose) -> str:
        return format_prose_text(
            self._builder.resolve_citations(prose), self._notation, self._numbers
        )

    def format_blocks(self, run: list[blocks.Block]) -> str:
        lines: list[PageLine] = [
            b.words if isinstance(b, blocks.Paragraph) else b
            for b in run
            if isinstance(b, blocks.Paragraph | Equation)
        ]
        return "\n".join(
            format_prose_text(self._flatten_line(line), self._notation, self._numbers)
            for line in lines
        )

    def _flatten_line(self, line: PageLine) -> Prose:
        if not isinstance(line, Equation):
            return line
        tag = (f"  ({self._numbers[line.label]})",) if line.label else ()
        return (*convert_to_inline(line), *tag)

    def serialize_result(self, entry: ResultEntry) -> dict[str, Any]:
        result = {"status": entry.status, **entry.data}
        display = LatexPrinter(self._notation)
        equations = [tree.Relation(side, (("=", tree.Number("0")),)) for side in entry.equations]
        shown = entry.formula or (
            tree.CommaList(tuple(equations), bare=True) if equations else None
        )
        if shown or entry.word:
            result["latex"] = join_source(display.render_node(shown or tree.Text(entry.word)))
        if entry.otherwise:
            result["otherwise"] = self._format_prose(entry.otherwise)
        if entry.reason:
            result["reason"] = self._format_prose(entry.reason)
        return result

    def serialize_figure(self, figure: Figure) -> dict[str, Any]:
        curves = [
            {
                "label": self._format_prose(t.label),
                "x": t.xs,
                "y": [y if math.isfinite(y) else None for y in t.ys],
            }
            for t in figure.traces
        ]
        return {
            "name": figure.name,
            "caption": self._format_prose(figure.caption),
            "curves": curves,
        }

    def serialize_derivation(self, section: Section) -> dict[str, Any]:
        runs = [(passage.rule, self._blocks[passage.label]) for passage in section.passages]
        runs.append(("Conclusion", tuple(merge_into_paragraphs(section.conclusion))))
        steps = [
            {
                "rule": rule,
                "text": self.format_blocks(list(run)),
                "latex": self._tex.write_blocks(run),
            }
            for rule, run in runs
            if run
        ]
        checks = dict.fromkeys(check for passage in section.passages for check in passage.checks)
        return {
            "topic": section.name,
            "title": self._format_prose(section.title),
            "steps": steps,
            "checks": [
                {"kind": kind, "text": self._format_prose(description)}
                for kind, description in checks
            ],
        }

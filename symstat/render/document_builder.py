"""Selecting and ordering the blocks of a page at each level of detail."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from symstat.render.blocks import Block, Document, Heading, Paragraph, SummaryTable, Theorem
from symstat.render.editing.edit_page import edit_page
from symstat.render.editing.prose import replace_citations
from symstat.render.editing.repeats import ShownSteps
from symstat.render.glossary import insert_definitions
from symstat.render.numbering import number_blocks
from symstat.render.options import RenderOptions
from symstat.render.page import (
    Cite,
    Equation,
    Page,
    PageLine,
    Passage,
    Prose,
    ResultEntry,
    Section,
    capitalize_prose,
    join_phrases,
)
from symstat.render.paragraphs import merge_into_paragraphs, split_long_equations
from symstat.render.plots.figure import Figure
from symstat.render.summary import SummaryBuilder, select_listed_entries


def build_document(page: Page, options: RenderOptions) -> Document:
    """Build the document of one `page`: the model, a section for each topic, and the results."""
    builder = BlockBuilder(page, options)
    blocks = [*builder.render_opening(), *builder.render_body()]
    return Document(page.title, number_blocks(insert_definitions(blocks), options))


@dataclass
class DocumentHistory:
    """What the earlier pages of a document have shown: the steps of each model, and theorems."""

    steps_by_model: dict[object, ShownSteps] = field(default_factory=dict)
    theorem_names: set[str] = field(default_factory=set)
    equation_labels: set[str] = field(default_factory=set)

    def get_steps(self, page: Page) -> ShownSteps:
        densities = (line for line in page.opening if isinstance(line, Equation))
        return self.steps_by_model.setdefault((*page.opening[:1], *densities), ShownSteps())


class BlockBuilder:
    """Builds the blocks of a page. `scope` prefixes each label, to separate a document's pages.

    Every display has a label, and `number_blocks` removes those that nothing cites.
    """

    def __init__(
        self,
        page: Page,
        options: RenderOptions,
        scope: str = "",
        history: DocumentHistory | None = None,
    ) -> None:
        self._options, self._history = options, history or DocumentHistory()
        self.page = edit_page(page, options.detail, scope, self._history.get_steps(page))
        self._section_by_label = {p.label: s for s in self.page.sections for p in s.passages}
        lines = (line for s in self.page.sections for p in s.passages for line in p.lines)
        self._history.equation_labels.update(e.label for e in lines if isinstance(e, Equation))
        self._reported_checks: set[Prose] = set()
        has_reasons = options.detail == "answer"
        self._summary_builder = SummaryBuilder(self._describe_citations, has_reasons)

    def render_opening(self) -> Iterator[Block]:
        yield from merge_into_paragraphs(self.page.opening)
        yield from self._render_figures(f for f in self.page.figures if not f.result_name)

    def render_body(self) -> Iterator[Block]:
        has_steps = self._options.detail != "answer"
        for section in self.page.sections if has_steps else ():
            if blocks := list(self.render_section(section)):
                yield from (Heading(section.title), *blocks)
        summary = self.build_summary(self.page.entries.values())
        if summary and has_steps and self._options.summary:
            yield from (Heading(("Summary",)), summary)
        elif summary and not has_steps:
            yield summary
        if not has_steps:
            yield from self.render_result_figures(self.page.entries.values())

    def build_summary(self, entries: Iterable[ResultEntry]) -> SummaryTable | None:
        return self._summary_builder.build_table(entries)

    def render_result_figures(self, entries: Iterable[ResultEntry]) -> Iterator[Block]:
        names = {entry.name for entry in entries}
        return self._render_figures(f for f in self.page.figures if f.result_name in names)

    def _render_figures(self, figures: Iterable[Figure]) -> Iterator[Block]:
        return (f if f.traces else Paragraph(f.caption, "aside") for f in figures)

    def render_section(self, section: Section) -> Iterator[Block]:
        """Yield the steps of `section`, each with its theorems before it and its figures after."""
        entries = list(section.entries)
        lines: list[PageLine] = []
        is_paragraph_open = False
        for passage in (passage for passage in section.passages if passage.lines):
            theorems = list(self._render_theorems(passage))
            continues_run = isinstance(passage.lines[0], Equation)
            if theorems or not (is_paragraph_open or continues_run):
                yield from (*merge_into_paragraphs(lines), *theorems)
                lines = []
            lines += self.list_lines(passage)
            is_paragraph_open = passage.is_run_in
            answered = [entry for entry in entries if entry.source == passage.label]
            entries = [entry for entry in entries if entry.source != passage.label]
            remarks = [
                *self._render_checks(passage),
                *self.render_result_figures(answered),
            ]
            if remarks:
                yield from (*merge_into_paragraphs(lines), *remarks)
                lines = []
        yield from merge_into_paragraphs(lines)
        yield from self._render_unstated_results(section)
        yield from self.render_result_figures(entries)
        yield from merge_into_paragraphs(section.conclusion)

    def render_solution(self, section: Section) -> Iterator[Block]:
        """Yield the steps of one part of a problem or, at the detail `answer`, only its results."""
        if self._options.detail != "answer":
            yield from self.render_section(section if section.conclusion else _box_answers(section))
            return
        if summary := self.build_summary(section.entries):
            yield summary
        yield from self.render_result_figures(section.entries)

    def list_lines(self, passage: Passage) -> list[PageLine]:
        return [
            part
            for line in passage.lines
            for part in (
                [line]
                if isinstance(line, Equation)
                else split_long_equations(self.resolve_citations(line, passage))
            )
        ]

    def _render_theorems(self, passage: Passage) -> Iterator[Block]:
        for name, statement in passage.theorems:
            if name not in self._history.theorem_names:
                self._history.theorem_names.add(name)
                yield Theorem(name, statement)

    def _render_checks(self, passage: Passage) -> Iterator[Block]:
        """Yield the checks of `passage` that the page has not reported."""
        reported = self._reported_checks
        descriptions = [d for d in dict.fromkeys(d for _, d in passage.checks) if d not in reported]
        if descriptions and passage.answers and self._options.checks:
            reported.update(descriptions)
            sentences = (
                (" ", *capitalize_prose(self.resolve_citations(d)), ".") for d in descriptions
            )
            yield Paragraph(tuple(part for s in sentences for part in s)[1:], "check")

    def resolve_citations(self, prose: Prose, within: Passage | None = None) -> Prose:
        """Return `prose` with a phrase for each citation of a step that displays no equation."""

        def resolve_label(label: str) -> Prose:
            if label in self._history.equation_labels:
                return (Cite(label),)
            source = self._section_by_label.get(label)
            if source and within and source is not self._section_by_label[within.label]:
                return ("the argument under “", *source.title, "”")
            return ("the argument above",)

        return replace_citations(prose, resolve_label)

    def _describe_citations(self, prose: Prose) -> Prose:
        return replace_citations(prose, lambda label: ("the argument above",))

    def _render_unstated_results(self, section: Section) -> Iterator[Block]:
        """Yield the results that no step of `section` states."""
        earlier = [entry for entry in section.entries if entry.source]
        if not any(p.lines for p in section.passages) and (summary := self.build_summary(earlier)):
            sources = dict.fromkeys(self.resolve_citations((Cite(e.source),)) for e in earlier)
            yield Paragraph(("By ", *join_phrases(list(sources)), ":"))
            yield summary
        listed = select_listed_entries(section.entries)
        for reason in dict.fromkeys(e.reason for e in listed if e.status == "unsolved"):
            names = [
                e.caption or () for e in listed if (e.status, e.reason) == ("unsolved", reason)
            ]
            which = () if len(names) == len(listed) else (*join_phrases(names), ": ")
            explanation = capitalize_prose(self._describe_citations(reason))
            yield Paragraph(capitalize_prose((*which, "not found. ", *explanation, ".")), "aside")


def _box_answers(section: Section) -> Section:
    """Return `section` with a box around each display that ends in one of its results."""

    def box_lines(passage: Passage) -> Sequence[PageLine]:
        entries = [entry for entry in section.entries if entry.source == passage.label]
        answers = {formula for e in entries for formula in (e.formula, e.named_formula)}
        return [
            replace(line, boxed=True)
            if isinstance(line, Equation)
            and line.key
            and (line is passage.result or (line.links and line.links[-1][1] in answers))
            else line
            for line in passage.lines
        ]

    passages = (replace(p, lines=tuple(box_lines(p))) if p.answers else p for p in section.passages)
    return replace(section, passages=tuple(passages))

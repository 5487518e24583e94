"""A handbook of the catalog: a summary table, then a page for each family."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from symstat.api.requests import make_request
from symstat.distributions.catalog import CatalogEntry
from symstat.documents.course import Course, CourseSection
from symstat.notation.layout import line_breaking, tree
from symstat.notation.printers.latex import LatexPrinter
from symstat.render.blocks import Block, Chapter, ChapterIndex, Document, Paragraph, TableCell
from symstat.render.document_builder import BlockBuilder
from symstat.render.glossary import insert_definitions
from symstat.render.numbering import number_blocks
from symstat.render.options import RenderOptions
from symstat.render.page import Equation, Page, PageLine
from symstat.render.page import ResultEntry as Result
from symstat.results import kinds
from symstat.results.kind import ResultKind

_TITLE = "A handbook of distributions"
_CELL_WIDTH = 8.4
_MAX_FORMULA_SIZE = 250
# In the order of a family's page when it shows no steps.
_TOPICS = (kinds.TOPICS["moments"], *(t for t in kinds.TOPICS.values() if t.is_default))
_PAGE_KINDS = [kind for topic in _TOPICS for kind in topic.results if kind.is_in_handbook]
_COLUMNS = {kind: kind.handbook_heading for kind in _PAGE_KINDS if kind.handbook_heading}


def build_handbook_course(
    families: Sequence[CatalogEntry], figures: tuple[str, ...], timeout: float
) -> Course:
    def create_section(number: int, family: CatalogEntry) -> CourseSection:
        options = {
            "model": format_example_model(family),
            "only": [topic.name for topic in _TOPICS],
            "timeout": timeout,
        }
        return CourseSection(
            number, family.name, request=make_request("derive", options), figures=figures
        )

    return Course(_TITLE, tuple(create_section(k, family) for k, family in enumerate(families, 1)))


def format_example_model(family: CatalogEntry) -> str:
    """Return the model text for `family`. A variable number of categories is set to three."""
    p = family.formula
    return f"{family.key}({p}1, {p}2, 1 - {p}1 - {p}2)" if family.kind == "table" else family.key


def build_handbook(
    families: Sequence[CatalogEntry], pages: Mapping[int, Page], options: RenderOptions
) -> Document:
    chapters = [
        Chapter(k, family.name, keywords=" ".join((family.key, *family.aliases)), new_page=True)
        for k, family in enumerate(families, 1)
    ]
    rows = tuple(
        (chapter, tuple(_build_cell(pages[chapter.number], kind) for kind in _COLUMNS))
        for chapter in chapters
    )
    blocks: list[Block] = [ChapterIndex(("Family", *_COLUMNS.values()), rows)]
    for chapter, family in zip(chapters, families, strict=True):
        # Pages are read independently, so each defines the special functions that it uses.
        blocks += insert_definitions(
            _iter_family_blocks(chapter, family, pages[chapter.number], options)
        )
    return Document(_TITLE, number_blocks(blocks, options))


def _iter_family_blocks(
    chapter: Chapter, family: CatalogEntry, page: Page, options: RenderOptions
) -> Iterator[Block]:
    yield chapter
    aliases = f" Also called {', '.join(family.aliases)}." if family.aliases else ""
    yield Paragraph((f"Typed as {family.signature}.{aliases}",), "aside")
    detail = options.detail
    options = replace(options, detail="outline") if detail == "answer" else options
    builder = BlockBuilder(page, options, f"{chapter.number}-")
    yield from builder.render_opening()
    if detail != "answer":
        yield from builder.render_body()
    elif summary := builder.build_summary(
        _truncate_long_result(r) for kind in _PAGE_KINDS for r in page.list_results(kind)
    ):
        yield summary
        yield from builder.render_result_figures(page.entries.values())


def _truncate_long_result(result: Result) -> Result:
    formulas = (*([result.formula] if result.formula else []), *result.equations)
    if sum(map(tree.count_leaves, formulas)) <= _MAX_FORMULA_SIZE:
        return result
    return replace(result, word="too long to print here; symstat derive gives it", conditions=())


def _build_cell(page: Page, kind: ResultKind) -> TableCell:
    results = page.list_results(kind)
    statuses = {result.status for result in results}
    if statuses != {"closed"}:
        status_texts = {"none": "none", "implicit": "no closed form"}
        return ((next((status_texts[s] for s in status_texts if s in statuses), "not found"),),)
    lines = [line for result in results for line in _iter_cell_lines(result)]
    fitted = tuple(line for line in lines if line)
    return fitted if len(fitted) == len(lines) else (("see its page",),)


def _iter_cell_lines(result: Result) -> Iterator[PageLine | None]:
    """Yield each formula of `result` in a form that fits a column, or None if no form fits."""
    formula = result.formula
    for part in formula.items if isinstance(formula, tree.CommaList) else (formula,):
        if part and _is_within_cell_width(part, inline=True):
            yield (part,)
        else:
            yield Equation(part) if part and _is_within_cell_width(part, inline=False) else None
    for condition in result.conditions:
        yield ("if ", condition) if _is_within_cell_width(condition, inline=True) else None


def _is_within_cell_width(formula: tree.Node, inline: bool) -> bool:
    return (
        line_breaking.measure_width(LatexPrinter(inline=inline).render_node(formula)) <= _CELL_WIDTH
    )

"""Editing the steps of a page: the order of the passes, and the labels that they share."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from symstat.notation.layout import tree
from symstat.render.editing import prose
from symstat.render.editing.abbreviations import abbreviate_section
from symstat.render.editing.conclusions import box_stated_answers, remove_repeated_statistics
from symstat.render.editing.estimator_names import name_estimators
from symstat.render.editing.merging import inline_short_steps, remove_near_citations
from symstat.render.editing.outline import reduce_to_outline
from symstat.render.editing.premises import select_brief_labels, shorten_premises
from symstat.render.editing.repeats import RepeatRemover, ShownSteps
from symstat.render.editing.symbols import find_used_symbols, list_formulas
from symstat.render.page import (
    Cite,
    Equation,
    Page,
    PageLine,
    Passage,
    Prose,
    Section,
    join_phrases,
    prefix_labels,
)


def edit_page(page: Page, detail: str, scope: str, earlier_pages: ShownSteps) -> Page:
    """Return `page` with the lines that a reader needs at `detail`, and a label on each display.

    `scope` prefixes the labels. The steps that are shown are added to `earlier_pages`.
    """
    sections = [_map_passages(prefix_labels(s, scope), _label_equations) for s in page.sections]
    displayed_labels = {p.label for section in sections for p in section.passages if p.result}
    identities = earlier_pages.identify_passages(
        p for section in sections for p in section.passages
    )
    brief_labels = select_brief_labels(
        sections, {label for label, k in identities.items() if k in earlier_pages.passages}
    )
    sections = shorten_premises(sections, brief_labels)
    # A brief form has an identity of its own, because it cannot stand for the full step.
    identities |= {label: -1 - identities[label] for label in brief_labels}
    remover = RepeatRemover(
        {k: earlier_pages.passages[v] for k, v in identities.items() if v in earlier_pages.passages}
    )
    sections = list(map(remover.edit_section, sections))
    sections = [_redirect_citations(section, remover.replacements) for section in sections]
    if detail == "outline":
        known_symbols = {name for line in page.opening for name in find_used_symbols(line)}
        sections = reduce_to_outline(sections, known_symbols)
    sections = [remove_near_citations(_map_passages(s, _attach_conditions)) for s in sections]
    cited_labels = set(prose.iter_citations(_list_lines(sections)))
    sections = [inline_short_steps(section, cited_labels) for section in sections]
    for passage in (passage for section in sections for passage in section.passages):
        # A later page can cite a step only by the number of its result.
        is_citable = passage.result is not None or passage.label not in displayed_labels
        if passage.lines and is_citable and detail != "answer" and not passage.states_problem:
            earlier_pages.passages.setdefault(identities[passage.label], passage)
    sections = list(remove_repeated_statistics(list(map(box_stated_answers, sections))))
    used_letters = _list_letters((*page.opening, *_list_lines(sections)))
    sections = name_estimators(sections, used_letters)
    return replace(page, sections=tuple(abbreviate_section(s, used_letters) for s in sections))


def _map_passages(section: Section, edit: Callable[[Passage], Passage]) -> Section:
    return replace(section, passages=tuple(map(edit, section.passages)))


def _list_lines(sections: Iterable[Section]) -> list[PageLine]:
    return [
        line
        for section in sections
        for lines in (*(passage.lines for passage in section.passages), section.conclusion)
        for line in lines
    ]


def _list_letters(lines: Iterable[PageLine]) -> set[str]:
    """Return the initial, in upper case, of every symbol and function in `lines`."""
    nodes = (node for line in lines for formula in list_formulas(line) for node in formula.walk())
    named = (n for n in nodes if isinstance(n, tree.Name | tree.Labeled | tree.FunctionCall))
    # B(a, b) and K_ν(z) are the beta and Bessel functions.
    return {
        {"Beta": "B", "besselk": "K"}.get(n.name, n.name.partition("_")[0].upper()) for n in named
    }


def _label_equations(passage: Passage) -> Passage:
    """Label each display. The last key one, or else the last, takes the label of `passage`."""
    equations = {k: line for k, line in enumerate(passage.lines) if isinstance(line, Equation)}
    result_indices = ([k for k, line in equations.items() if line.key] or list(equations))[-1:]
    lines = (
        replace(equations[k], label=passage.label + ("" if k in result_indices else f"-{k}"))
        if k in equations
        else line
        for k, line in enumerate(passage.lines)
    )
    brief = passage.brief and _label_equations(passage.brief)
    return replace(passage, lines=tuple(line for line in lines if line), brief=brief)


def _redirect_citations(section: Section, replacements: dict[str, Prose]) -> Section:
    def replace_label(label: str) -> Prose:
        return replacements.get(label, (Cite(label),))

    def edit_passage(passage: Passage) -> Passage:
        lines = (
            line if isinstance(line, Equation) else prose.replace_citations(line, replace_label)
            for line in passage.lines
        )
        return replace(passage, lines=tuple(lines))

    return _map_passages(section, edit_passage)


def _attach_conditions(passage: Passage) -> Passage:
    """Attach the conditions to the key equation if there is exactly one, or else add a sentence."""
    if not (passage.lines and passage.conditions):
        return passage
    match [line for line in passage.lines if isinstance(line, Equation) and line.key]:
        case [key]:
            where = tuple(dict.fromkeys((*key.where, *passage.conditions)))
            lines = [replace(key, where=where) if line is key else line for line in passage.lines]
        case _:
            conditions = join_phrases([(node,) for node in passage.conditions])
            lines = [*passage.lines, ("This requires ", *conditions, ".")]
    return replace(passage, lines=tuple(lines))

"""Removing from the conclusions of a page the numbers that it has already stated."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from symstat.notation.layout import tree
from symstat.render.page import Equation, PageLine, Prose, Section

_DATA_OPENING = "For these data, "


def box_stated_answers(section: Section) -> Section:
    """Move each boxed answer of the conclusion to the sentence of a step that ends in it."""
    boxes = {
        tree.Relation(line.first, line.links): line
        for line in section.conclusion
        if isinstance(line, Equation) and line.boxed and line.links
    }
    moved: list[PageLine] = []

    def split_line(line: PageLine) -> list[PageLine]:
        if isinstance(line, Equation) or line[-1:] != (".",):
            return [line]
        start = next((k for k, part in enumerate(line) if part in boxes), 0)
        answers = [part for part in line[start:-1] if part not in (", ", " and ")]
        opening = line[:start]
        if not (opening and all(a in boxes and boxes[a] not in moved for a in answers)):
            return [line]
        displays = [boxes[answer] for answer in answers if isinstance(answer, tree.Relation)]
        moved.extend(displays)
        return [_strip_end(opening), *displays]

    if not boxes:
        return section
    passages = tuple(
        replace(p, lines=tuple(part for line in p.lines for part in split_line(line)))
        for p in section.passages
    )
    conclusion = tuple(line for line in section.conclusion if line not in moved)
    has_answers = any(isinstance(line, Equation) for line in conclusion)
    # Without an answer left, the lead-in of the conclusion has nothing to introduce.
    return replace(section, passages=passages, conclusion=conclusion[0 if has_answers else 1 :])


def _strip_end(prose: Prose) -> Prose:
    """Return `prose` without its trailing spaces."""
    while prose[-1:] == (" ",):
        prose = prose[:-1]
    return (*prose[:-1], prose[-1].rstrip()) if isinstance(prose[-1], str) else prose


def remove_repeated_statistics(sections: Sequence[Section]) -> Iterator[Section]:
    """Yield `sections`, without the observed statistics that the previous conclusion listed."""
    previous: set[tree.Node] = set()
    for section in sections:
        opening = section.conclusion[0] if section.conclusion else None
        if not isinstance(opening, tuple) or opening[:1] != (_DATA_OPENING,):
            yield section
            continue
        statistics = {part for part in opening if isinstance(part, tree.Node)}
        if opening[-1] == ", so" and statistics <= previous:
            section = replace(
                section, conclusion=((_DATA_OPENING.strip(),), *section.conclusion[1:])
            )
        previous = statistics
        yield section

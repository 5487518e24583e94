"""Showing the brief form of each step that is only a premise of the requested results."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from symstat.render.editing import prose
from symstat.render.page import Passage, Section


def select_brief_labels(sections: Sequence[Section], shown_labels: Collection[str]) -> set[str]:
    """Return the labels of the steps to show in brief. Earlier pages show `shown_labels` in full.

    A brief form must not repeat a premise that the reader sees anyway, nor cite a step that does
    not precede it.
    """
    passages = _index_passages(sections)
    indices = {label: index for index, label in enumerate(passages)}
    requested = _list_requested_labels(passages)
    requested -= {label for label, p in passages.items() if p.brief and p.brief.answers}
    selected = {label for label, p in passages.items() if p.brief} - {*requested, *shown_labels}
    while True:
        needed = _list_needed_labels(_list_roots(sections, passages), passages, selected)

        def is_unsuitable(passage: Passage, needed: set[str] = needed) -> bool:
            assert passage.brief is not None
            omitted = set(passage.uses) - set(passage.brief.uses)
            return not omitted.isdisjoint({*needed, *shown_labels}) or not all(
                cited in needed and indices[cited] < indices[passage.label]
                for cited in prose.iter_citations(passage.brief.lines)
            )

        rejected = {label for label in selected & needed if is_unsuitable(passages[label])}
        if not rejected:
            return selected
        selected -= rejected


def shorten_premises(sections: Sequence[Section], brief_labels: set[str]) -> list[Section]:
    """Return `sections` with the brief form of each of `brief_labels`.

    A step that its section no longer needs moves to the first one that does, or loses its lines.
    """
    passages = _index_passages(sections)
    needed = [
        _list_needed_labels(_list_roots([s], passages), passages, brief_labels) for s in sections
    ]
    placed: list[list[Passage]] = [[] for _ in sections]
    for index, section in enumerate(sections):
        for passage in section.passages:
            users = [k for k in range(index, len(sections)) if passage.label in needed[k]]
            if not users:
                passage = replace(passage, lines=(), checks=(), conditions=(), theorems=())
            elif passage.brief and passage.label in brief_labels:
                passage = replace(passage.brief, answers=passage.answers)
            placed[users[0] if users else index].append(passage)
    return [replace(s, passages=tuple(p)) for s, p in zip(sections, placed, strict=True)]


def _index_passages(sections: Sequence[Section]) -> dict[str, Passage]:
    return {passage.label: passage for section in sections for passage in section.passages}


def _list_requested_labels(passages: Mapping[str, Passage]) -> set[str]:
    """Return the steps that answer a question. One without lines defers to its last premises."""
    labels = [label for label, passage in passages.items() if passage.answers]
    for label in labels:
        if not passages[label].lines:
            premises = [used for used in passages[label].uses if used in passages]
            indirect = {earlier for used in premises for earlier in passages[used].uses}
            labels += [used for used in premises if used not in indirect]
    return set(labels)


def _list_roots(sections: Sequence[Section], passages: Mapping[str, Passage]) -> list[str]:
    """Return the steps that `sections` show in any case: all but the premises of `passages`."""
    premises = {label for passage in passages.values() for label in passage.uses}
    return [
        label
        for section in sections
        for label in (
            *(p.label for p in section.passages if p.answers or p.label not in premises),
            *prose.iter_citations((*section.conclusion, *(e.reason for e in section.entries))),
        )
    ]


def _list_needed_labels(
    roots: Iterable[str], passages: Mapping[str, Passage], brief_labels: set[str]
) -> set[str]:
    needed: set[str] = set()
    pending = list(roots)
    while pending:
        label = pending.pop()
        if label in passages and label not in needed:
            needed.add(label)
            passage = passages[label]
            if passage.brief and label in brief_labels:
                pending += passage.brief.uses
            else:
                pending += [*passage.uses, *prose.iter_citations(passage.lines)]
    return needed

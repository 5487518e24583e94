"""Merging one-line steps, and removing citations of what the reader has just seen."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

from symstat.render.editing import prose
from symstat.render.editing.repeats import fits_inline
from symstat.render.page import Cite, Equation, PageLine, Prose, Section

# A display is in view while at most this many others have followed it.
_MAX_DISPLAY_DISTANCE = 2
_MAX_MERGED_SIZE = 13


def remove_near_citations(section: Section) -> Section:
    """Remove citations of displays that are in view, and a lead-in that repeats the one before."""
    labels: list[str] = []
    passages = []
    previous: PageLine | None = None
    previous_lead_in: PageLine | None = None
    for passage in section.passages:
        lines: list[PageLine] = []
        for line in passage.lines:
            if isinstance(line, Equation):
                labels.append(line.label)
            else:
                follows = isinstance(previous, Equation) and Cite(previous.label) in line
                in_view = labels[-1 - _MAX_DISPLAY_DISTANCE :]
                line = prose.remove_citations(line, in_view, "Hence" * follows)
            lines.append(line)
            previous = line
        if lines:
            is_one_line = len(lines) == 2 and isinstance(lines[1], Equation)
            lead_in = lines[0] if is_one_line else None
            lines = lines[1:] if is_one_line and lead_in == previous_lead_in else lines
            previous_lead_in = lead_in
        passages.append(replace(passage, lines=tuple(lines)))
    return replace(section, passages=tuple(passages))


def inline_short_steps(section: Section, cited_labels: set[str]) -> Section:
    """Set each short, uncited one-line step inside the paragraph of the step that follows it."""
    shown = [passage for passage in section.passages if passage.lines]
    passages = {passage.label: passage for passage in section.passages}
    for passage, following in pairwise(shown):
        match passage.lines:
            case (tuple(lead_in), Equation() as equation, *remarks) if (
                not passage.answers
                and equation.label not in cited_labels
                and fits_inline(equation, _MAX_MERGED_SIZE)
                and not isinstance(following.lines[0], Equation)
                and _is_brief(remarks)
            ):
                stop = prose.choose_punctuation(remarks[0] if remarks else None)
                line = (*_open_sentence(lead_in), *prose.convert_to_inline(equation), stop)
                lines = (tuple(part for part in line if part), *remarks)
                is_used = passage.label in following.uses
                passages[passage.label] = replace(passage, lines=lines, is_run_in=is_used)
    return replace(section, passages=tuple(passages.values()))


def _is_brief(remarks: list[PageLine]) -> bool:
    """Return whether `remarks` are at most one sentence."""
    match remarks:
        case [tuple(words)]:
            return len(prose.split_sentences(words)) == 1
    return not remarks


def _open_sentence(lead_in: Prose) -> Prose:
    """Return `lead_in` with the punctuation and space that an inline formula needs after it."""
    if prose.get_final_character(lead_in) == ".":
        return (*lead_in[:-1], str(lead_in[-1]).rstrip()[:-1] + ": ")
    return (*lead_in, " ")

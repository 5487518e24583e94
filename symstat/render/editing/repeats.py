"""Removing what is trivial, and what a page or an earlier page of its document has shown."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from symstat.notation.layout import tree
from symstat.render.editing import prose
from symstat.render.editing.symbols import find_used_symbols
from symstat.render.page import Cite, Equation, PageLine, Passage, Prose, Section

Statement: TypeAlias = tuple[object, ...]

# In names and numbers, as `tree.count_leaves` counts them.
MAX_INLINE_SIZE = 18


@dataclass
class ShownSteps:
    """The steps that the earlier pages of a document show for one model, by their identity."""

    passages: dict[int, Passage] = field(default_factory=dict)
    _identities: dict[object, int] = field(default_factory=dict)

    def identify_passages(self, passages: Iterable[Passage]) -> dict[str, int]:
        """Return a number for each label, which is the same for equal steps with equal premises."""
        identities: dict[str, int] = {}
        for passage in passages:
            premises = tuple(identities.get(label, label) for label in passage.uses)
            content = _remove_labels(passage), passage.conditions, premises
            identities[passage.label] = self._identities.setdefault(content, len(self._identities))
        return identities


def get_statement(equation: Equation) -> Statement:
    """Return what `equation` asserts: its first and last sides, without the calculation."""
    signs = frozenset(sign for sign, _ in equation.links)
    return equation.first, signs, equation.links[-1][1] if equation.links else None, equation.where


def state_briefly(equation: Equation) -> Equation:
    """Keep only the last of each run of equalities in `equation`, and every other relation."""
    links = equation.links
    kept = (
        link
        for link, following in zip(links, (*links[1:], None), strict=False)
        if following is None or following[0] != "=" or link[0] != "="
    )
    return replace(equation, links=tuple(kept))


def count_leaves(equation: Equation) -> int:
    return tree.count_leaves(tree.Relation(equation.first, equation.links))


def fits_inline(equation: Equation, max_size: int = MAX_INLINE_SIZE) -> bool:
    parts = tree.Relation(equation.first, equation.links).walk()
    is_tall = any(isinstance(part, tree.Cases | tree.Matrix | tree.Binder) for part in parts)
    is_spaced = isinstance(equation.first, tree.FunctionCall) and equation.first.name == "spaced"
    return not (is_tall or is_spaced or equation.boxed) and count_leaves(equation) <= max_size


def _remove_labels(passage: Passage) -> tuple[PageLine, ...]:
    return tuple(
        replace(line, label="")
        if isinstance(line, Equation)
        else prose.replace_citations(line, lambda label: ())
        for line in passage.lines
    )


class RepeatRemover:
    """Removes steps and displays. `replacements` has the prose for a citation of each of them.

    `earlier_passages` maps the label of a step to the equal step on an earlier page.
    """

    def __init__(self, earlier_passages: Mapping[str, Passage]) -> None:
        self.replacements: dict[str, Prose] = {}
        self._earlier_passages = earlier_passages
        self._page_labels: dict[Statement, str] = {}

    def edit_section(self, section: Section) -> Section:
        new_passages = [p for p in section.passages if p.label not in self._earlier_passages]
        cited = set(prose.iter_citations(line for p in new_passages for line in p.lines))
        uncited = {label for passage in new_passages for label in passage.uses} - cited
        labels: dict[Statement, str] = {}
        sentences: set[Prose] = set()
        lead_ins: set[Prose] = set()
        passages = []
        for passage in section.passages:
            if earlier := self._earlier_passages.get(passage.label):
                is_needed = passage.answers or passage.label in uncited
                passages.append(self._recall(passage, earlier, is_needed))
            elif replacement := self._find_replacement(passage):
                self.replacements[passage.label] = replacement
                passages.append(replace(passage, lines=()))
            else:
                passage = _remove_sentences(_shorten_lead_in(passage, lead_ins), sentences)
                passages.append(replace(passage, lines=self._remove_displays(passage, labels)))
        return replace(section, passages=tuple(passages))

    def _recall(self, passage: Passage, earlier: Passage, is_needed: bool) -> Passage:
        """Return `passage` as a statement of what the `earlier` one proved, if it `is_needed`."""
        result, last_line = earlier.result, earlier.lines[-1]
        lines: tuple[PageLine, ...] = ()
        if result:
            self.replacements[passage.label] = (Cite(result.label),)
        if result and (isinstance(last_line, Equation) or not earlier.concludes_in_words):
            statement = replace(state_briefly(result), label="")
            lines = (("By ", Cite(result.label), ","), statement) if is_needed else ()
        elif passage.answers and not isinstance(last_line, Equation):
            conclusion = prose.split_sentences(last_line)[-1]
            lines = (("The argument given earlier for this model applies. ", *conclusion),)
        return replace(passage, lines=lines, checks=(), conditions=(), theorems=())

    def _find_replacement(self, passage: Passage) -> Prose | None:
        """Return the citation that stands for `passage` if it says nothing new, and else None."""
        result = passage.result
        if passage.answers or result is None or passage.lines[-1] is not result:
            return None
        if label := self._page_labels.get(get_statement(result)):
            return (Cite(label),)
        is_trivial = len(passage.lines) <= 2 and not find_used_symbols(result)
        return prose.convert_to_inline(state_briefly(result)) if is_trivial else None

    def _remove_displays(
        self, passage: Passage, labels: dict[Statement, str]
    ) -> tuple[PageLine, ...]:
        """Return the lines of `passage`, with a display that the section has shown set inline."""
        lines: list[PageLine] = []
        for line, following in zip(passage.lines, (*passage.lines[1:], None), strict=False):
            if not isinstance(line, Equation):
                lines.append(line)
            elif (label := labels.get(get_statement(line))) is None or len(line.links) > 1:
                labels.setdefault(get_statement(line), line.label)
                self._page_labels.setdefault(get_statement(line), line.label)
                lines.append(line)
            else:
                self.replacements[line.label] = (Cite(label),)
                words = prose.convert_to_inline(line)
                words = words if fits_inline(line) else (line.first, " as in ", Cite(label))
                lines.append((*words, *filter(None, [prose.choose_punctuation(following)])))
        return tuple(lines)


def _shorten_lead_in(passage: Passage, shown: set[Prose]) -> Passage:
    """Replace the reason of a one-line step if it has a formula, and the section has given it."""
    match passage.lines:
        case (tuple(lead_in), Equation() as equation) if any(
            isinstance(part, Cite) for part in lead_in
        ) and any(isinstance(part, tree.Node) for part in lead_in):
            if lead_in in shown:
                return replace(passage, lines=(("Similarly,",), equation))
            shown.add(lead_in)
    return passage


def _remove_sentences(passage: Passage, shown: set[Prose]) -> Passage:
    """Remove each sentence that cites a standard formula which the section has already stated."""

    def iter_new_sentences(line: Prose) -> Iterator[Prose]:
        for sentence in prose.split_sentences(line):
            is_fact = (
                str(sentence[0]).startswith("By the ")
                and prose.get_final_character(sentence) == "."
                and any(isinstance(part, tree.Relation) for part in sentence)
            )
            if not (is_fact and sentence in shown):
                yield sentence
            shown.add(sentence)

    lines = (
        line if isinstance(line, Equation) else prose.join_sentences(iter_new_sentences(line))
        for line in passage.lines
    )
    return replace(passage, lines=tuple(line for line in lines if line))

"""Joining the lines of steps into paragraphs and punctuated displays."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from symstat.notation.layout import tree
from symstat.render.blocks import Block, Paragraph
from symstat.render.editing.prose import choose_punctuation
from symstat.render.editing.repeats import MAX_INLINE_SIZE
from symstat.render.page import Equation, PageLine, Prose

_CLAUSE_END = re.compile(r"([.,])(?: |$)| (?=and )")


def merge_into_paragraphs(lines: Sequence[PageLine]) -> Iterator[Block]:
    """Merge consecutive sentences into paragraphs, and punctuate each equation to fit its
    sentence.
    """
    words: Prose = ()
    for line, following in zip(lines, (*lines[1:], None), strict=False):
        if not isinstance(line, Equation):
            words = (*words, " ", *line) if words else line
            continue
        if words:
            yield Paragraph(words)
        words = ()
        yield replace(line, stop=line.stop or choose_punctuation(following))
    if words:
        yield Paragraph(words)


def split_long_equations(prose: Prose) -> Iterator[PageLine]:
    """If `prose` has a long equation, display each moderately long one that ends a clause."""
    sizes = (tree.count_leaves(part) for part in prose if isinstance(part, tree.Relation))
    if max(sizes, default=0) <= MAX_INLINE_SIZE:
        return iter([prose] * bool(prose))
    return _extract_displays(prose)


def _extract_displays(prose: Prose) -> Iterator[PageLine]:
    for index, (part, after) in enumerate(pairwise(prose)):
        is_long = isinstance(part, tree.Relation) and tree.count_leaves(part) > MAX_INLINE_SIZE / 2
        if is_long and isinstance(after, str) and (ending := _CLAUSE_END.match(after)):
            assert isinstance(part, tree.Relation)
            yield from [prose[:index]] * bool(index)
            yield Equation(part.first, part.links, stop=ending[1] or "")
            rest = (after[ending.end() :], *prose[index + 2 :])
            yield from _extract_displays(tuple(piece for piece in rest if piece))
            return
    yield from [prose] * bool(prose)

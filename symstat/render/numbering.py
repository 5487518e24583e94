"""The numbers of a document's equations and figures."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from symstat.render.blocks import Block, Chapter, Paragraph
from symstat.render.editing.prose import iter_citations
from symstat.render.options import RenderOptions
from symstat.render.page import Equation
from symstat.render.plots.figure import Figure


def find_cited_labels(blocks: Iterable[Block]) -> set[str]:
    return set(iter_citations(block.words for block in blocks if isinstance(block, Paragraph)))


def remove_uncited_labels(blocks: Iterable[Block], cited_labels: set[str]) -> tuple[Block, ...]:
    return tuple(
        replace(block, label="")
        if isinstance(block, Equation) and block.label not in cited_labels
        else block
        for block in blocks
    )


def number_blocks(blocks: Iterable[Block], options: RenderOptions) -> tuple[Block, ...]:
    """Return `blocks` with a label on only the cited equations, and a number in each caption.

    An author who sets a label prefix cites equations too, so each key one then keeps its label.
    """
    blocks = list(blocks)
    figure_indices = [index for index, block in enumerate(blocks) if isinstance(block, Figure)]
    for number, index in enumerate(figure_indices, 1):
        figure = blocks[index]
        assert isinstance(figure, Figure)
        blocks[index] = replace(figure, caption=(f"Figure {number}. ", *figure.caption))
    keys = {b.label for b in blocks if isinstance(b, Equation) and b.key and options.prefix}
    return remove_uncited_labels(blocks, find_cited_labels(blocks) | keys)


def number_equations(blocks: Iterable[Block]) -> dict[str, str]:
    """Return the number of each labeled equation: 3, or 2.3 in the second chapter."""
    numbers: dict[str, str] = {}
    chapter, count = "", 0
    for block in blocks:
        if isinstance(block, Chapter):
            chapter, count = f"{block.number}.", 0
        elif isinstance(block, Equation) and block.label:
            count += 1
            numbers[block.label] = f"{chapter}{count}"
    return numbers

"""Printed formulas as lists of measured fragments, and breaking them into lines."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias


class Fragment(NamedTuple):
    """Output text and its size: in columns on a terminal, in ems and lines in LaTeX.

    A fragment with a `depth` is a possible line break; a lower depth is preferred. If the line
    breaks there, `continuation` starts the next one in place of `text`.
    """

    text: str
    width: float
    vertical_extent: float = 1.0
    depth: float | None = None
    continuation: str = ""


Fragments: TypeAlias = list[Fragment]


def join_text(fragments: Fragments) -> str:
    return "".join(fragment.text for fragment in fragments)


def measure_width(fragments: Fragments) -> float:
    return sum(fragment.width for fragment in fragments)


def measure_extent(fragments: Fragments) -> float:
    return max((fragment.vertical_extent for fragment in fragments), default=1.0)


def increase_break_depth(fragments: Fragments) -> Fragments:
    """Return `fragments` with each break penalized for being inside brackets."""
    return [p if p.depth is None else p._replace(depth=p.depth + 2) for p in fragments]


def remove_breaks(fragments: Fragments, available_width: float) -> Fragments:
    """Remove the breaks of `fragments` if they fit `available_width`; otherwise penalize them."""
    return (
        [fragment._replace(depth=None) for fragment in fragments]
        if measure_width(fragments) <= available_width
        else increase_break_depth(fragments)
    )


def join_fragments(parts: Iterable[Fragments], separator: Fragments) -> Fragments:
    fragments: Fragments = []
    for index, part in enumerate(parts):
        fragments += [*separator, *part] if index else part
    return fragments


def break_into_lines(fragments: Fragments, max_width: float, indent: float) -> list[Fragments]:
    """Break `fragments` into lines within `max_width` where possible.

    Lines after the first are narrower by `indent`.
    """
    lines: list[Fragments] = []
    remaining = deque(fragments)
    while (index := _find_best_break(remaining, max_width - indent * bool(lines))) is not None:
        lines.append([remaining.popleft() for _ in range(index)])
        remaining[0] = Fragment(remaining[0].continuation, remaining[0].width)
    return [*lines, list(remaining)]


def _find_best_break(fragments: Iterable[Fragment], available_width: float) -> int | None:
    """Return the index at which to break an overfull line, or None.

    The best break has a low depth and fills most of the line. If none fits, the first is used.
    """
    candidates: list[tuple[float, int]] = []
    used_width = 0.0
    for index, fragment in enumerate(fragments):
        if fragment.depth is not None and index:
            if used_width > available_width:
                return min(candidates)[1] if candidates else index
            candidates.append((fragment.depth + 4 * (1 - used_width / available_width) ** 2, index))
        used_width += fragment.width
    return min(candidates)[1] if candidates and used_width > available_width else None

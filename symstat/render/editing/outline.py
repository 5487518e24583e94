"""Reducing a page to its key calculations."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from symstat.render.editing import prose
from symstat.render.editing.repeats import state_briefly
from symstat.render.editing.symbols import find_introduced_symbols, find_used_symbols
from symstat.render.page import Equation, PageLine, Passage, Prose, Section, capitalize_prose

# Words that refer to the sentence before.
_ANAPHORS = ("This ", "It ", "Its ", "These ", "They ", "Then ", "That ")


def reduce_to_outline(sections: Sequence[Section], known_symbols: set[str]) -> list[Section]:
    """Keep the key lines of the steps that answer a question, and whatever those lines need.

    A line needs the displays that it must cite, and the lines that introduce its symbols.
    """
    passages = [passage for section in sections for passage in section.passages]
    lines = {p.label: _split_into_sentences(p.lines) for p in passages}
    first_introductions: dict[str, tuple[str, int]] = {}
    results: dict[str, tuple[str, int]] = {}
    for label, passage_lines in lines.items():
        for index, line in enumerate(passage_lines):
            for name in find_introduced_symbols(line) - known_symbols:
                first_introductions.setdefault(name, (label, index))
            if isinstance(line, Equation):
                results[line.label] = label, index
    direct_uses = {label for passage in passages if passage.answers for label in passage.uses}
    pending = [
        (passage.label, index)
        for passage in passages
        if passage.answers
        or passage.states_problem
        or (passage.label in direct_uses and not passage.routine)
        for index in _select_key_lines(passage, lines[passage.label])
    ]
    conclusions = (line for section in sections for line in section.conclusion)
    concluding_symbols = {name for line in conclusions for name in find_used_symbols(line)}
    pending += [first_introductions[name] for name in concluding_symbols & set(first_introductions)]
    kept: dict[tuple[str, int], PageLine] = {}
    while pending:
        label, index = position = pending.pop()
        if position in kept:
            continue
        line = kept[position] = _shorten_line(lines[label][index])
        pending += [(label, k) for k in _list_sentence_parts(lines[label], index)]
        pending += [results[cited] for cited in prose.iter_citations([line]) if cited in results]
        symbols = find_used_symbols(line) & set(first_introductions)
        pending += [first_introductions[name] for name in symbols]

    def shorten_passage(passage: Passage) -> Passage:
        positions = ((passage.label, index) for index in range(len(lines[passage.label])))
        shortened = (kept[position] for position in positions if kept.get(position))
        return replace(passage, lines=tuple(shortened), checks=())

    return [replace(s, passages=tuple(map(shorten_passage, s.passages))) for s in sections]


def _split_into_sentences(lines: Iterable[PageLine]) -> list[PageLine]:
    return [
        part
        for line in lines
        for part in ([line] if isinstance(line, Equation) else prose.split_sentences(line))
    ]


def _select_key_lines(passage: Passage, lines: Sequence[PageLine]) -> list[int]:
    """Return the indices of the key displays and, for an answer in words, its last sentence."""
    if passage.states_problem:
        return list(range(len(lines)))
    equations = [(k, line) for k, line in enumerate(lines) if isinstance(line, Equation)]
    keys = [k for k, line in equations if line.key] or [k for k, _ in equations[-1:]]
    ends_in_words = bool(lines) and not isinstance(lines[-1], Equation)
    return keys + [len(lines) - 1] * (ends_in_words and (passage.concludes_in_words or not keys))


def _list_sentence_parts(lines: Sequence[PageLine], index: int) -> list[int]:
    """Return the indices of the lines beside `index` without which it does not read."""
    line, parts = lines[index], []
    before = lines[index - 1] if index else None
    after = lines[index + 1] if index + 1 < len(lines) else None
    if isinstance(line, Equation):
        lead_ins = [k for k in range(index) if not isinstance(lines[k], Equation)]
        parts += lead_ins[-1:]
        parts += [index + 1] * prose.is_continuation(after)
    else:
        refers_back = prose.is_continuation(line) or str(line[0]).startswith(_ANAPHORS)
        parts += [index - 1] * (before is not None and refers_back)
        is_open = prose.get_final_character(line) not in (".", ")")
        keys = _list_following_keys(lines, index)
        parts += keys if is_open else []
    return parts


def _list_following_keys(lines: Sequence[PageLine], index: int) -> list[int]:
    """Return the key displays in the run of displays after `index`, or else its last one."""
    run: dict[int, Equation] = {}
    for position, line in enumerate(lines[index + 1 :], index + 1):
        if not isinstance(line, Equation):
            break
        run[position] = line
    return [k for k, line in run.items() if line.key] or list(run)[-1:]


def _shorten_line(line: PageLine) -> Equation | Prose:
    if isinstance(line, Equation):
        return state_briefly(line)
    first, *rest = prose.remove_citations(line, set(prose.iter_citations([line])), "Then")
    if first != line[0] and isinstance(first, str) and re.match("Then [a-z]", first):
        return capitalize_prose((first.removeprefix("Then "), *rest))
    return (first, *rest)

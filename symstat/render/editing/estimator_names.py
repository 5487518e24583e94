"""Naming a long statistic that is repeatedly the argument of E, Var, Bias or MSE."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from symstat.notation.layout import tree
from symstat.render.editing.symbols import list_formulas
from symstat.render.page import Equation, PageLine, Section

_LETTERS = "WVU"
_OPERATORS = ("E", "Var", "Bias", "MSE")
# The size is in names and numbers, as `tree.count_leaves` counts them.
_MIN_SIZE, _MIN_COUNT = 7, 4


def name_estimators(sections: Sequence[Section], used_letters: set[str]) -> list[Section]:
    """Return `sections` with a letter for each such statistic, defined before its first use."""
    lines = [line for section in sections for p in section.passages for line in p.lines]
    calls = [call for line in lines for call in _iter_operator_calls(line)]
    counts = Counter(call.arguments[0] for call in calls)
    # A statistic that occurs only in E[…] may be an integrand, and not an estimator.
    candidates = dict.fromkeys(call.arguments[0] for call in calls if call.name != "E")
    statistics = [
        statistic
        for statistic in candidates
        if counts[statistic] >= _MIN_COUNT
        and tree.count_leaves(statistic) >= _MIN_SIZE
        and any(isinstance(node, tree.StatisticNode) for node in statistic.walk())
    ]
    letters = [letter for letter in _LETTERS if letter not in used_letters]
    for statistic, letter in zip(statistics, letters, strict=False):
        used_letters.add(letter)
        sections = list(_insert_name(sections, tree.Name(letter), statistic))
    return list(sections)


def _iter_operator_calls(line: PageLine) -> Iterator[tree.FunctionCall | tree.Labeled]:
    for node in (node for formula in list_formulas(line) for node in formula.walk()):
        match node:
            case tree.FunctionCall(name, (_,)) | tree.Labeled(name, (_,)) if name in _OPERATORS:
                yield node


def _insert_name(
    sections: Sequence[Section], name: tree.Name, statistic: tree.Node
) -> Iterator[Section]:
    """Yield `sections` with `name` for `statistic` in each operator. The first section that uses
    it opens with the definition.
    """
    definition: tuple[PageLine, ...] = (("Let ", tree.Relation(name, (("=", statistic),)), "."),)
    for section in sections:
        passages = [
            replace(p, lines=tuple(_rename_in_line(line, statistic, name) for line in p.lines))
            for p in section.passages
        ]
        if definition and tuple(passages) != section.passages:
            index = next(k for k, passage in enumerate(passages) if passage.lines)
            passages[index] = replace(passages[index], lines=(*definition, *passages[index].lines))
            definition = ()
        yield replace(section, passages=tuple(passages))


def _rename_in_line(line: PageLine, statistic: tree.Node, name: tree.Name) -> PageLine:
    calls = [call for call in _iter_operator_calls(line) if call.arguments == (statistic,)]

    def rename(node: tree.Node) -> tree.Node:
        for call in calls:
            node = tree.replace_node(node, call, replace(call, arguments=(name,)))
        return node

    if isinstance(line, Equation):
        links = tuple((sign, rename(side)) for sign, side in line.links)
        return replace(line, first=rename(line.first), links=links)
    return tuple(rename(part) if isinstance(part, tree.Node) else part for part in line)

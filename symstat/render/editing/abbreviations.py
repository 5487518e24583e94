"""Naming a long subexpression that several displays of a section repeat."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from symstat.notation.layout import tree
from symstat.render.editing import prose
from symstat.render.editing.symbols import list_formulas
from symstat.render.page import Equation, PageLine, Passage, Section

# In names and numbers, as `tree.count_leaves` counts them.
_MIN_SIZE, _MIN_SAVING = 10, 30
_LETTERS = "ABCDGKQ"
_NAMEABLE = (tree.Sum, tree.Fraction, tree.FunctionCall)
_OPERATORS = ("E", "Var", "Cov", "P")


def abbreviate_section(section: Section, used_letters: set[str]) -> Section:
    """Return `section` with a new letter, defined at its first use, for each such subexpression."""
    while letter := next((letter for letter in _LETTERS if letter not in used_letters), None):
        equations = [e for p in section.passages for e in p.lines if isinstance(e, Equation)]
        counts = Counter(node for e in equations for node in _iter_subexpressions(e))
        savings = {node: (count - 1) * tree.count_leaves(node) for node, count in counts.items()}
        value = max(savings, key=savings.__getitem__, default=None)
        if value is None or savings[value] < _MIN_SAVING:
            break
        used_letters.add(letter)
        section = replace(section, passages=tuple(_insert_name(section, tree.Name(letter), value)))
    return section


def _iter_subexpressions(equation: Equation) -> Iterator[tree.Node]:
    """Yield the long proper parts of each side, outside any operator that binds a variable."""
    pending = [child for side in list_formulas(equation) for child in _list_operands(side)]
    while pending:
        node = pending.pop()
        if tree.count_leaves(node) >= _MIN_SIZE:
            yield from [node] * isinstance(node, _NAMEABLE)
            pending += _list_operands(node)


def _list_operands(node: tree.Node) -> list[tree.Node]:
    is_operator = isinstance(node, tree.FunctionCall) and node.name in _OPERATORS
    is_binding = isinstance(node, tree.Binder | tree.StatisticNode | tree.Derivative)
    return [] if is_operator or is_binding else node.list_children()


def _insert_name(section: Section, name: tree.Name, value: tree.Node) -> Iterator[Passage]:
    """Yield the passages with `name` for `value`, and its definition after the first use."""
    is_defined = False
    for passage in section.passages:
        lines: list[PageLine] = []
        is_pending = False
        for line, following in zip(passage.lines, (*passage.lines[1:], None), strict=False):
            if isinstance(line, Equation) and value in set(_iter_subexpressions(line)):
                line = _replace_value(line, value, name)
                is_pending, is_defined = is_pending or not is_defined, True
            lines.append(line)
            is_end = not isinstance(following, Equation) and not prose.is_continuation(following)
            if is_pending and is_end:
                lead_in = "where" if isinstance(line, Equation) else "Here"
                lines += [(lead_in,), Equation(name, (("=", value),))]
                is_pending = False
        yield replace(passage, lines=tuple(lines))


def _replace_value(equation: Equation, value: tree.Node, name: tree.Name) -> Equation:
    def replace_in_side(side: tree.Node) -> tree.Node:
        return tree.replace_node(side, value, name)

    links = tuple((sign, replace_in_side(side)) for sign, side in equation.links)
    return replace(equation, first=replace_in_side(equation.first), links=links)

"""Which symbols a line of a page uses, and which it introduces."""

from __future__ import annotations

from collections.abc import Iterator

from symstat.notation.layout import tree
from symstat.render.page import Equation, PageLine

_STANDARD_NAMES = (tree.DOTS.name, "Gamma", "det", "s.e.")
_RUNNING_INDICES = ("i", "j", "k")
_DECORATIONS = ("hat", "tilde", "star", "given", "transposed", "inverse")
_INTRODUCING_RELATIONS = ("=", "~", "propto", "approx", "in")


def list_formulas(line: PageLine) -> list[tree.Node]:
    if isinstance(line, Equation):
        return [line.first, *(side for _, side in line.links), *line.where]
    return [part for part in line if isinstance(part, tree.Node)]


def find_used_symbols(line: PageLine) -> set[str]:
    """Return the names of the symbols in `line`, except where a sum or an integral binds them."""
    return {name for formula in list_formulas(line) for name in _iter_free_names(formula)}


def find_introduced_symbols(line: PageLine) -> set[str]:
    """Return the names that `line` defines, gives a range, or mentions alone in a sentence."""
    if isinstance(line, Equation):
        formulas: list[tree.Node] = (
            [tree.Relation(line.first, line.links)] if line.links else _list_statements(line)
        )
        ranges = {name for condition in line.where for name in _iter_free_names(condition)}
        return ranges | {name for formula in formulas for name in _iter_subjects(formula)}
    return {name for formula in list_formulas(line) for name in _iter_mentions(formula)}


def _list_statements(equation: Equation) -> list[tree.Node]:
    """Return the relation that `equation` consists of, and its labeled statements."""
    calls = (node for node in equation.first.walk() if isinstance(node, tree.FunctionCall))
    relations = [equation.first] if isinstance(equation.first, tree.Relation) else []
    return [*relations, *(call for call in calls if call.name == "statement")]


def _iter_free_names(node: tree.Node) -> Iterator[str]:
    match node:
        case tree.Name(name, index):
            yield from [name] * (name not in _STANDARD_NAMES)
            subscripts = _iter_free_names(index) if index else ()
            yield from (name for name in subscripts if name not in _RUNNING_INDICES)
        case tree.Binder(_, body, variable, limits):
            bound = set(_iter_free_names(variable))
            yield from (name for name in _iter_free_names(body) if name not in bound)
            yield from (name for limit in limits for name in _iter_free_names(limit))
        case tree.StatisticNode(_, term):
            yield from _iter_free_names(term)
        case _:
            if isinstance(node, tree.Labeled) and node.name not in _STANDARD_NAMES:
                yield node.name
            yield from (name for child in node.list_children() for name in _iter_free_names(child))


def _iter_mentions(node: tree.Node) -> Iterator[str]:
    """Yield the names that the inline formula `node` introduces."""
    match node:
        case tree.CommaList(items):
            yield from (name for item in items for name in _iter_mentions(item))
        case tree.Relation(first, links):
            sides = (first, *(side for _, side in links))
            yield from _iter_subjects(node)
            if not any(sign in _INTRODUCING_RELATIONS for sign, _ in links):
                # A range, as in "for ε > 0" or "for 0 < u < 1".
                yield from (name for side in sides for name in _iter_mentions(side))
        case _:
            yield from _iter_subjects(node)


def _iter_subjects(node: tree.Node) -> Iterator[str]:
    """Yield the name that `node` stands for or defines, with its arguments."""
    match node:
        case tree.Name(name):
            yield name
        case tree.Labeled(name, arguments):
            yield name
            yield from (subject for argument in arguments for subject in _iter_subjects(argument))
        case tree.FunctionCall(name, arguments) if name in _DECORATIONS:
            yield from (subject for argument in arguments for subject in _iter_subjects(argument))
        case tree.FunctionCall("P", (tree.Relation(_, (("<=", tree.Name(name)),)),)):
            # The argument of a distribution function, as in P(T ≤ t) = ….
            yield name
        case tree.CommaList(items):
            yield from (subject for item in items for subject in _iter_subjects(item))
        case tree.FunctionCall("statement", (label, _)):
            yield from _iter_subjects(label)
        case tree.Power(base, tree.TWO):
            yield from _iter_subjects(base)
        case tree.Relation(first, links) if links and links[0][0] in _INTRODUCING_RELATIONS:
            yield from _iter_subjects(first)

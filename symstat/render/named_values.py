"""Writing a defined name, such as T or c, in place of its value."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import sympy as sp

from symstat.engine.step import Chain, Line, Sentence, Step

# The value of each name, in the order of definition.
Definitions: TypeAlias = Mapping[sp.Basic, sp.Basic]

# In nodes of the expression tree.
_MIN_LONG_SIZE = 12


def iter_definitions(line: Line) -> Iterator[Chain]:
    parts = (line,) if isinstance(line, Chain) else line.parts
    return (part for part in parts if isinstance(part, Chain) and part.defines)


def insert_names(expr: sp.Basic, definitions: Definitions, min_repeats: float = 2) -> sp.Basic:
    """Return `expr` with the name of each value that is long or occurs `min_repeats` times."""
    sizes = {name: sum(1 for _ in sp.preorder_traversal(v)) for name, v in definitions.items()}
    for name in sorted(definitions, key=lambda name: -sizes[name]):
        value = definitions[name]
        if not value.args or not isinstance(value, sp.Expr) or value == expr:
            continue
        count = sum(node == value for node in sp.preorder_traversal(expr))
        if count and (sizes[name] >= _MIN_LONG_SIZE or count >= min_repeats):
            expr = _replace_value(expr, value, name)
    return expr


def list_used_definitions(
    expr: sp.Basic, definitions: Definitions
) -> list[tuple[sp.Basic, sp.Basic]]:
    """Return the names that `expr` needs with their values, each written in the earlier names."""
    used: list[tuple[sp.Basic, sp.Basic]] = []
    earlier = dict(definitions)
    while earlier:
        name, value = earlier.popitem()
        symbol = name.base if isinstance(name, sp.Pow) else name
        if any(formula.has(symbol) for formula in (expr, *(later for _, later in used))):
            used.insert(0, (name, insert_names(value, earlier, min_repeats=math.inf)))
    return used


def _replace_value(expr: sp.Basic, value: sp.Basic, name: sp.Basic) -> sp.Basic:
    """Replace `value` by `name`, unless a node that contains it rejects a symbolic argument."""
    try:
        return expr.xreplace({value: name})
    except (TypeError, ValueError, AttributeError):
        return expr


class NameScopes:
    """The definitions that are visible in each step: its own, and those of the steps it uses."""

    def __init__(self) -> None:
        self._definitions: dict[Step[Any], Definitions] = {}

    def get_definitions(self, step: Step[Any]) -> Definitions:
        """Return the definitions that are visible at the end of `step`."""
        if step not in self._definitions:
            own = {d.first: d.links[-1][1] for line in step.lines for d in iter_definitions(line)}
            self._definitions[step] = {**self._get_inherited(step), **own}
        return self._definitions[step]

    def _get_inherited(self, step: Step[Any]) -> dict[sp.Basic, sp.Basic]:
        """Return the definitions in the steps that `step` uses, except names with two values."""
        pairs = {pair: None for used in step.uses for pair in self.get_definitions(used).items()}
        names = [name for name, _ in pairs]
        return {name: value for name, value in pairs if names.count(name) == 1}

    def iter_lines(self, step: Step[Any]) -> Iterator[Line]:
        """Yield the lines of `step`, each with the names that were defined before it."""
        redefined = {d.first for line in step.lines for d in iter_definitions(line)}
        visible = {k: v for k, v in self._get_inherited(step).items() if k not in redefined}
        for line in step.lines:
            own = {d.first: d.links[-1][1] for d in iter_definitions(line)}
            visible = {name: value for name, value in visible.items() if name not in own}
            yield _insert_in_line(line, visible) if visible else line
            visible |= own


def _insert_in_line(line: Line, definitions: Definitions) -> Line:
    if isinstance(line, Chain):
        return _insert_in_chain(line, definitions)
    return Sentence(
        tuple(
            _insert_in_chain(part, definitions)
            if isinstance(part, Chain)
            else insert_names(part, definitions)
            if isinstance(part, sp.Expr)
            else part
            for part in line.parts
        )
    )


def _insert_in_chain(chain: Chain, definitions: Definitions) -> Chain:
    """Insert the names, unless `chain` itself substitutes a value for its name."""
    sides = [chain.first, *(side for _, side in chain.links)]
    unused = {
        name: value
        for name, value in definitions.items()
        if not any(isinstance(side, sp.Basic) and side.has(name) for side in sides[:-1])
    }
    first, *rest = (insert_names(s, unused) if isinstance(s, sp.Basic) else s for s in sides)
    return replace(
        chain, first=first, links=tuple((r, s) for (r, _), s in zip(chain.links, rest, strict=True))
    )

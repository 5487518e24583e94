"""The layout nodes that every output format can render, and the precedence of each node type."""

from __future__ import annotations

from symstat.notation.layout import tree
from symstat.notation.layout.tree import FunctionCall, Node
from symstat.records import record

LOGIC, RELATION, SUM, PRODUCT, OPEN, POWER, ATOM = range(7)


@record
class UprightWord(Node):
    name: str


@record
class FunctionalName(Node):
    name: str


@record
class Glyph(Node):
    name: str


@record
class HorizontalBox(Node):
    parts: tuple[Node, ...]
    precedence: int = ATOM


@record
class Bracketed(Node):
    body: Node
    brackets: str = "()"


@record
class Scripted(Node):
    base: Node
    subscript: Node | None = None
    superscript: Node | None = None


@record
class Accented(Node):
    accent: str
    body: Node


@record
class BareApplication(Node):
    """A function without brackets: log x."""

    head: Node
    argument: Node


@record
class LargeOperator(Node):
    """A large operator, whose scope is the rest of its term. With `sample` it runs from 1 to n."""

    word: str
    body: Node
    subscript: Node | None = None
    superscript: Node | None = None
    sample: bool = False
    differential: Node | None = None


def get_precedence(node: Node) -> int:
    """Return the precedence of a shaped `node`: a higher one binds more tightly."""
    match node:
        case tree.Relation():
            return LOGIC if node.is_logical else RELATION
        case tree.Sum():
            return SUM
        case tree.Product() | tree.Fraction():
            return PRODUCT
        case BareApplication() | LargeOperator() | tree.Cases():
            return OPEN
        case tree.Power() | FunctionCall("sqrt", _):
            return POWER
        case Scripted(_, _, superscript) if superscript:
            return POWER
        case HorizontalBox(_, row_precedence):
            return row_precedence
    return ATOM

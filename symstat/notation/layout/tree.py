"""The layout tree of a formula: ordered and grouped, but independent of the output format.

The tree contains no SymPy objects, so a process that never imports SymPy can print it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import field
from typing import TypeVar, cast

from symstat.records import record

T = TypeVar("T")


class Node:
    """A part of a formula."""

    def list_field_values(self) -> list[object]:
        return [getattr(self, name) for name in getattr(self, "__match_args__", ())]

    def walk(self) -> tuple[Node, ...]:
        """Return this node and its descendants, in reading order."""
        if "_subtree" not in (state := self.__dict__):
            state["_subtree"] = (self, *(n for c in self.list_children() for n in c.walk()))
        return cast("tuple[Node, ...]", state["_subtree"])

    def render_cached(self, printer: object, render: Callable[[Node], T]) -> T:
        """Return `render(self)`, cached for each `printer`: line fitting renders a node many
        times.
        """
        cache = self.__dict__.setdefault("_render_cache", {})
        if (rendered := cache.get(printer)) is None:
            rendered = cache[printer] = render(self)
        return cast(T, rendered)

    def list_children(self) -> list[Node]:
        children: list[Node] = []
        pending = self.list_field_values()[::-1]
        while pending:
            value = pending.pop()
            if isinstance(value, Node):
                children.append(value)
            elif isinstance(value, tuple):
                pending.extend(reversed(value))
        return children


@record
class Number(Node):
    """Digits, with no sign."""

    digits: str


@record
class Name(Node):
    """A symbol. A `square` one, such as `sigma2`, stands for the square of its letter."""

    name: str
    index: Node | None = None
    capital: bool = False
    square: bool = False
    observed: bool = field(default=False, compare=False)


@record
class Constant(Node):
    name: str


@record
class Text(Node):
    words: str


@record
class Sum(Node):
    """Terms, each with whether it is subtracted. A single subtracted term is a negation."""

    terms: tuple[tuple[bool, Node], ...]


@record
class Product(Node):
    factors: tuple[Node, ...]


@record
class Fraction(Node):
    numerator: Node
    denominator: Node


@record
class Power(Node):
    base: Node
    exponent: Node


@record
class FunctionCall(Node):
    """A function under its name in the notation, or an operator such as `hat` or `E`."""

    name: str
    arguments: tuple[Node, ...]


@record
class DistributionNode(Node):
    family: str
    arguments: tuple[Node, ...]


@record
class StatisticNode(Node):
    """A summary of a term over a sample. If `named`, it must be distinguished from other
    samples.
    """

    function_name: str
    term: Node
    index: Node
    size: Node
    position: Node | None = None
    named: bool = False


@record
class Binder(Node):
    """An `integral`, `summation`, `make_product`, `limit` or `subs`, which binds a variable."""

    word: str
    body: Node
    variable: Node
    limits: tuple[Node, ...]


@record
class Derivative(Node):
    """A derivative. `orders` holds each variable with its order of differentiation."""

    body: Node
    orders: tuple[tuple[Node, Node], ...]


@record
class Labeled(Node):
    """A named quantity, such as f(x; θ), U₁(θ) or τ′(θ)."""

    name: str
    arguments: tuple[Node, ...] = ()
    given: tuple[Node, ...] = ()
    subscripts: tuple[Node, ...] = ()
    primes: int = 0


@record
class Relation(Node):
    """A chain of relations. `and` and `or` join conditions in the same way."""

    first: Node
    links: tuple[tuple[str, Node], ...]

    @property
    def is_logical(self) -> bool:
        return any(sign in ("and", "or") for sign, _ in self.links)


@record
class Cases(Node):
    """Values with their conditions. The last may have none."""

    branches: tuple[tuple[Node, Node | None], ...]


@record
class Matrix(Node):
    rows: tuple[tuple[Node, ...], ...]


@record
class CommaList(Node):
    """Items with commas between them, in parentheses unless `bare`."""

    items: tuple[Node, ...]
    bare: bool = False


ONE, TWO = Number("1"), Number("2")
DOTS = Name("...")


def negate_node(node: Node) -> Node:
    return Sum(((True, node),))


def split_sign(node: Node) -> tuple[bool, Node]:
    """Return whether `node` is a negation, and the node without its sign."""
    return node.terms[0] if isinstance(node, Sum) and len(node.terms) == 1 else (False, node)


def make_sum(terms: Sequence[Node]) -> Node:
    return terms[0] if len(terms) == 1 else Sum(tuple(map(split_sign, terms)))


def make_product(*factors: Node) -> Node:
    """Return the flattened product of `factors`, without factors of 1."""
    flat = tuple(part for factor in factors for part in list_factors(factor) if part != ONE)
    return Product(flat) if len(flat) > 1 else flat[0] if flat else ONE


def make_decimal(number: float, digits: int, max_digits: int = 15) -> Node:
    """Return `number` to `digits` significant digits, but never more than `max_digits`."""
    if number < 0:
        return negate_node(make_decimal(-number, digits, max_digits))
    # Use more digits for a large number: six would hide the end of 1000000003.7.
    digits = max(digits, len(str(int(number))) + 3) if 1e5 <= number < 1e13 else digits
    mantissa, _, exponent = f"{number:.{min(digits, max_digits)}g}".partition("e")
    if exponent:
        return make_product(
            Number(mantissa), Power(Number("10"), make_decimal(int(exponent), digits))
        )
    return (
        Constant("inf")
        if mantissa == "inf"
        else Text("undefined")
        if mantissa == "nan"
        else Number(mantissa)
    )


def list_factors(node: Node) -> tuple[Node, ...]:
    return node.factors if isinstance(node, Product) else (node,)


def count_leaves(node: Node) -> int:
    """Return the number of names, numbers and constants in `node`."""
    return sum(isinstance(part, Name | Number | Constant) for part in node.walk())


def replace_node(node: Node, old: Node, new: Node) -> Node:
    """Return `node` with each occurrence of `old` replaced by `new`."""

    def replace_in_field(value: object) -> object:
        if isinstance(value, Node):
            return replace_node(value, old, new)
        return tuple(map(replace_in_field, value)) if isinstance(value, tuple) else value

    return new if node == old else type(node)(*map(replace_in_field, node.list_field_values()))

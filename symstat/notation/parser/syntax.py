"""Texts parsed into trees by the grammar."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, TypeAlias

from lark import Token, Tree, UnexpectedToken

from symstat.errors import InputError
from symstat.notation.parser import grammar
from symstat.notation.parser.input_limits import MAX_FORMULA_DEPTH, TOO_DEEP_MESSAGE
from symstat.notation.parser.input_normalization import InputKind
from symstat.notation.parser.lexer import Lexeme
from symstat.notation.parser.operand_extents import insert_implicit_brackets
from symstat.notation.parser.tokens import Vocabulary, build_tokens

# A tree or a token. The grammar fixes the shape of each, which no static type can express.
ParseNode: TypeAlias = Any

_CONDITIONS = ("comparison", "either", "both", "negation")


@lru_cache(maxsize=512)
def parse_items(text: str, vocabulary: Vocabulary, input_kind: InputKind = "formula") -> ParseNode:
    """Parse `text` into an `list_items` node, whose children its commas and semicolons separate."""
    words = insert_implicit_brackets(build_tokens(text, vocabulary, input_kind), text)
    if not words:
        raise InputError("the text is empty")
    parser: Any = grammar.get_parser().parse_interactive()
    try:
        for word in words:
            parser.feed_token(Token(word.kind, word.text, start_pos=word.start))
    except UnexpectedToken:
        raise InputError(_describe_unexpected(word), text, word.start) from None
    try:
        tree = parser.feed_eof()
    except UnexpectedToken:
        cause = f"something is missing after {words[-1].text}"
        raise InputError(cause, text, len(text.rstrip())) from None
    _check_depth(tree, text)
    return tree


def _describe_unexpected(word: Lexeme) -> str:
    if word.kind == "CLOSE":
        return f"something is missing before {word.text}"
    if word.kind == "UNDER":
        return "unexpected subscript: only letters and digits make one, as in x_m or theta_{12}"
    return f"unexpected {word.text[:30]}"


def _check_depth(tree: ParseNode, text: str) -> None:
    pending = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > MAX_FORMULA_DEPTH:
            raise InputError(TOO_DEEP_MESSAGE, text, get_position(node))
        if isinstance(node, Tree):
            child_depth = depth + (node.data not in ("items", "group"))
            pending += [(child, child_depth) for child in node.children]


def get_kind(node: ParseNode) -> str:
    """Return the grammar rule of a tree, in lower case, or the type of a token, in upper case."""
    return str(node.data if isinstance(node, Tree) else node.type)


def get_position(node: ParseNode) -> int:
    while isinstance(node, Tree):
        node = node.children[0]
    return int(node.start_pos)


def list_names(node: ParseNode) -> list[str]:
    tokens = node.scan_values(bool) if isinstance(node, Tree) else [node]
    return [str(token) for token in tokens if get_kind(token) == "NAME"]


def list_items(node: ParseNode) -> list[ParseNode]:
    """Return the comma-separated items of a text or a group."""
    items_node = node.children[1] if get_kind(node) == "group" else node
    return list(items_node.children[::2])


def get_brackets(node: ParseNode) -> str:
    """Return the two brackets of a group, such as "[)", or "" for any other node."""
    return str(node.children[0] + node.children[2]) if get_kind(node) == "group" else ""


def strip_brackets(node: ParseNode) -> ParseNode:
    """Return `node` without the brackets that only group it."""
    while get_brackets(node) in ("()", "[]", "{}") and len(inner := list_items(node)) == 1:
        node = inner[0]
    return node


def is_condition(node: ParseNode) -> bool:
    node = strip_brackets(node)
    if get_brackets(node) in ("()", "{}", "[]"):
        return get_kind(list_items(node)[0]) == "comparison"
    return get_kind(node) in _CONDITIONS or (get_kind(node) == "NAME" and node in ("True", "False"))


def match_relation(node: ParseNode, relation: str = "=") -> tuple[ParseNode, ParseNode] | None:
    """Return the two sides of `node` if it is a single comparison by `relation`, or else None."""
    if get_kind(node) == "comparison" and len(node.children) == 3 and node.children[1] == relation:
        return node.children[0], node.children[2]
    return None

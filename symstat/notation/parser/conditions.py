"""Reading conditions, sets and definitions by cases.

`k integer` is read as `Contains(k, Integers)`, and `x = 0, 1, ..., m` as that with two bounds.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import pairwise

import sympy as sp

from symstat.notation.names import CONSTANTS
from symstat.notation.parser.functions import InvalidOperandError
from symstat.notation.parser.input_limits import MAX_COMPARISONS
from symstat.notation.parser.scope import NodeReader
from symstat.notation.parser.syntax import (
    ParseNode,
    get_brackets,
    get_kind,
    is_condition,
    list_items,
    list_names,
    match_relation,
    strip_brackets,
)

_RELATIONS = {
    "<": sp.Lt, "<=": sp.Le, "=<": sp.Le, ">": sp.Gt, ">=": sp.Ge,
    "=": sp.Eq, "==": sp.Eq, "!=": sp.Ne, "<>": sp.Ne,
}  # fmt: skip


def read_condition_list(
    reader: NodeReader, nodes: list[ParseNode], subject: sp.Expr | None = None
) -> list[sp.Basic]:
    """Read a list such as `x = 0, 1, ...; a, b > 0`. A set alone is a condition on `subject`."""
    conditions: list[sp.Basic] = []
    index = 0
    while index < len(nodes):
        node, end = nodes[index], index + 1
        while end < len(nodes) and not _is_statement(nodes[end]):
            end += 1
        following, closing = nodes[index + 1 : end], nodes[end] if end < len(nodes) else None
        if not _is_statement(node) and subject is not None and get_kind(node) != "NAME":
            values = [node, *following]
            conditions += (
                _read_value_set(reader, subject, values)
                if following
                else read_membership(reader, subject, node)
            )
        elif not _is_statement(node):
            if closing is None or get_kind(closing) not in ("comparison", "both"):
                raise reader.make_error("a condition is expected here, such as theta > 0", node)
            conditions += _read_shared_comparison(reader, [node, *following], None, closing)
        elif _is_shared_range(node, following, closing):
            names = [node.children[2], *following, nodes[end].children[0]]
            conditions += _read_shared_comparison(reader, names, node, closing)
            end += 1
        elif following and (sides := match_relation(node) or match_relation(node, "==")):
            following = _drop_trailing_subjects(following, closing)
            conditions += _read_value_set(
                reader, reader.read_expression(sides[0]), [sides[1], *following]
            )
            end = index + 1 + len(following)
        else:
            conditions += _read_single_condition(reader, node)
            end = index + 1
        index = end
    return conditions


def _is_statement(node: ParseNode) -> bool:
    """Return whether `node` is a condition or a case, and not a value, a set or a union of sets."""
    if get_kind(node) == "either":
        return any(map(_is_statement, node.children))
    return is_condition(node) or get_kind(node) == "case"


def _drop_trailing_subjects(values: list[ParseNode], closing: ParseNode | None) -> list[ParseNode]:
    """Drop the names that belong to the next condition, as in `x = 0, 1, a, b > 0`.

    The m of `x = 0, ..., m` is kept.
    """
    end = len(values)
    while closing is not None and end and get_kind(values[end - 1]) == "NAME":
        if end > 1 and get_kind(values[end - 2]) == "DOTS":
            break
        end -= 1
    return values[:end]


def _is_shared_range(node: ParseNode, between: list[ParseNode], closing: ParseNode | None) -> bool:
    """Return whether the nodes are the parts of a range such as `0 < a, b < 1`."""
    if closing is None or any(get_kind(n) != "NAME" for n in between):
        return False
    parts = [n.children for n in (node, closing) if get_kind(n) == "comparison"]
    if len(parts) < 2 or any(len(part) != 3 or part[1] not in ("<", "<=") for part in parts):
        return False
    (low, _, first), (last, _, high) = parts
    names = {name for bound in (low, high) for name in list_names(bound)}
    return names <= set(CONSTANTS) and get_kind(first) == get_kind(last) == "NAME" and first != last


def _read_shared_comparison(
    reader: NodeReader, names: list[ParseNode], low: ParseNode | None, closing: ParseNode
) -> list[sp.Basic]:
    """Apply a shared comparison, `a, b > 0` or with `low` `0 < a, b, c < 1`, to each of `names`."""
    comparison = closing.children[0] if get_kind(closing) == "both" else closing
    for name in names:
        if get_kind(name) != "NAME" or get_kind(comparison) != "comparison":
            raise reader.make_error("a condition is expected here, such as theta > 0", name)
    if get_kind(comparison.children[0]) != "NAME":
        raise reader.make_error("a condition is expected here, such as theta > 0", names[0])
    before = low.children[:2] if low else []
    return [
        c
        for name in names
        for c in _read_comparison_chain(reader, [*before, name, *comparison.children[1:]])
    ]


def _read_single_condition(reader: NodeReader, node: ParseNode) -> list[sp.Basic]:
    node = strip_brackets(node)
    match get_kind(node):
        case "NAME" if is_condition(node):
            return [sp.true if node == "True" else sp.false]
        case "comparison":
            return _read_comparison_chain(reader, node.children)
        case "both":
            return read_condition_list(reader, node.children)
        case "group" if is_condition(node):
            return read_condition_list(reader, list_items(node))
        case "case" if len(node.children) == 3:
            return read_condition_list(reader, node.children[::2])
        case "either":
            return [
                sp.Or(*(sp.And(*_read_single_condition(reader, child)) for child in node.children))
            ]
        case "negation":
            return [sp.Not(sp.And(*_read_single_condition(reader, node.children[1])))]
    raise reader.make_error("a condition is expected here, such as theta > 0", node)


def _read_comparison_chain(reader: NodeReader, parts: list[ParseNode]) -> list[sp.Basic]:
    conditions: list[sp.Basic] = []
    for left, relation, right in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
        if relation == "in":
            is_tuple = get_kind(strip_brackets(left)) == "group" and get_kind(right) == "SET"
            for subject in list_items(strip_brackets(left)) if is_tuple else [left]:
                conditions += read_membership(reader, reader.read_expression(subject), right)
        elif relation == "~":
            raise reader.make_error("a condition is expected here, not a distribution", relation)
        elif get_kind(right) == "signed" and right.children[0] == "+-":
            conditions += _read_value_set(reader, reader.read_expression(left), [right])
        else:
            conditions.append(
                make_comparison(
                    reader.read_expression(left), relation, reader.read_expression(right)
                )
            )
    return conditions


def make_comparison(left: sp.Expr, relation: str, right: sp.Expr) -> sp.Basic:
    """Return a comparison, evaluated only between numbers or against infinity."""
    if relation[0] in "<>" and relation != "<>" and left.is_infinite != right.is_infinite:
        finite = [side if side.is_infinite else sp.S.Zero for side in (left, right)]
        if any(side.is_infinite for side in finite):
            return _RELATIONS[relation](*finite)
    try:
        return _RELATIONS[relation](left, right, evaluate=left.is_number and right.is_number)
    except TypeError:
        raise InvalidOperandError("only real numbers can be compared") from None


def read_membership(reader: NodeReader, subject: sp.Expr, node: ParseNode) -> list[sp.Basic]:
    """Return conditions for `subject` to lie in a named set, an interval or a list of values."""
    if (
        get_brackets(node) == "{}"
        and len(list_items(node)) == 1
        and get_kind(list_items(node)[0]) in ("group", "SET")
    ):
        node = list_items(node)[0]
    if get_kind(node) == "SET":
        return _read_named_set(subject, str(node))
    if get_kind(node) == "either":
        return [sp.Or(*(sp.And(*read_membership(reader, subject, part)) for part in node.children))]
    if get_brackets(node) == "{}" or any(get_kind(n) == "DOTS" for n in _list_group_items(node)):
        return _read_value_set(reader, subject, list_items(node))
    if get_brackets(node) not in ("()", "[]", "[)", "(]") or len(list_items(node)) != 2:
        raise reader.make_error(
            "a set is expected here, such as (0, 1), [0, inf) or {0, 1, ...}", node
        )
    (low, high), (opening, closing) = (
        map(reader.read_expression, list_items(node)),
        tuple(get_brackets(node)),
    )
    above = make_comparison(subject, ">=" if opening == "[" else ">", low)
    return [above, make_comparison(subject, "<=" if closing == "]" else "<", high)]


def _list_group_items(node: ParseNode) -> list[ParseNode]:
    return list_items(node) if get_kind(node) == "group" else []


def make_integer_condition(subject: sp.Expr) -> sp.Basic:
    return sp.Contains(subject, sp.Integers, evaluate=False)


def _read_named_set(subject: sp.Expr, words: str) -> list[sp.Basic]:
    signs = {"non-?negative": ">=", "positive|natural": ">", "negative": "<", "whole": ">="}
    relation = next((sign for word, sign in signs.items() if re.search(word, words)), None)
    bound = [make_comparison(subject, relation, sp.S.Zero)] if relation else []
    return (
        [*bound, make_integer_condition(subject)]
        if re.search("integer|natural|whole", words)
        else bound
    )


def _read_value_set(reader: NodeReader, subject: sp.Expr, nodes: list[ParseNode]) -> list[sp.Basic]:
    """Return conditions for `subject` to be among `nodes`, where dots mean consecutive integers."""
    both_signs = [n for n in nodes if get_kind(n) == "signed" and n.children[0] == "+-"]
    values = [None if get_kind(node) == "DOTS" else reader.read_expression(node) for node in nodes]
    if both_signs:
        magnitudes = [abs(v) for v in values if v is not None]
        if values[-1] is None and magnitudes == list(range(len(magnitudes))):
            return [make_integer_condition(subject)]
        values += [-reader.read_expression(node) for node in both_signs]
    if any(value is not None and value.is_infinite for value in values[1:-1]):
        raise reader.make_error("infinity is not a value", nodes[0])
    if len(values) == 2 and None not in values and any(v.is_infinite for v in values if v):
        return [make_comparison(subject, ">", values[0]), make_comparison(subject, "<", values[1])]
    if None not in values:
        if len(values) > MAX_COMPARISONS:
            raise reader.make_error(f"too many values: the limit is {MAX_COMPARISONS}", nodes[0])
        return _make_value_conditions(subject, values)
    pairs = [(a, b) for a, b in pairwise(values) if a is not None and b is not None]
    if len(values) == 1 or any(b - a != 1 for a, b in pairs):
        raise reader.make_error(
            "dots can stand only for consecutive integers, as 0, 1, 2, ...", nodes[0]
        )
    bounds = zip((">=", "<="), (values[0], values[-1]), strict=True)
    return [
        *(make_comparison(subject, r, bound) for r, bound in bounds if bound is not None),
        make_integer_condition(subject),
    ]


def _make_value_conditions(subject: sp.Expr, values: list[sp.Expr]) -> list[sp.Basic]:
    if all(value.is_Integer for value in values):
        low, high = min(values), max(values)
        if 0 < high - low == len(set(values)) - 1:
            return [
                make_comparison(subject, ">=", low),
                make_comparison(subject, "<=", high),
                make_integer_condition(subject),
            ]
    return [sp.Or(*(make_comparison(subject, "==", value) for value in values))]


def evaluate_condition(condition: sp.Basic) -> sp.Basic:
    """Evaluate a `condition` inside a formula, which the symbols' assumptions may decide."""
    if isinstance(condition, sp.And | sp.Or | sp.Not):
        return condition.func(*map(evaluate_condition, condition.args))
    if isinstance(condition, sp.Contains):
        subject = condition.args[0]
        return evaluate_condition(sp.Eq(sp.floor(subject), subject, evaluate=False))
    return condition.func(*condition.args) if condition.is_Relational else condition


def read_event(reader: NodeReader, nodes: list[ParseNode]) -> sp.Basic:
    return evaluate_condition(sp.And(*read_condition_list(reader, nodes)))


@dataclass
class CaseRow:
    """A formula and its conditions. A row without conditions is the default case."""

    value: ParseNode
    conditions: list[ParseNode] = field(default_factory=list)


def split_case_rows(reader: NodeReader, parts: list[ParseNode]) -> list[CaseRow]:
    """Split `a if x < 0; b, x = 1, 2; 0 otherwise`, given with its separators, into rows."""
    case_rows: list[CaseRow] = []
    for separator, node in zip([";", *parts[1::2]], parts[::2], strict=True):
        if get_kind(node) == "case" and not is_condition(node.children[0]):
            case_rows.append(CaseRow(node.children[0], node.children[2:]))
        elif separator == ";" and not (case_rows and _is_statement(node)):
            case_rows.append(CaseRow(node))
        else:
            case_rows[-1].conditions.append(node)
    for row in case_rows[:-1]:
        if not row.conditions:
            raise reader.make_error("only the last case can go without a condition", row.value)
    return case_rows


def read_cases(reader: NodeReader, parts: list[ParseNode]) -> sp.Expr:
    case_rows = split_case_rows(reader, parts)
    return build_piecewise(
        [
            (reader.read_expression(row.value), read_event(reader, row.conditions))
            for row in case_rows
        ]
    )


def build_piecewise(branches: list[tuple[sp.Expr, sp.Basic]]) -> sp.Expr:
    """Return the piecewise function of `branches`, which is 0 where no condition holds."""
    if sum(len(condition.atoms(sp.Rel)) for _, condition in branches) > MAX_COMPARISONS:
        raise InvalidOperandError(f"too many cases: the limit is {MAX_COMPARISONS} comparisons")
    return sp.Piecewise(*branches, (0, True))

"""Formulas in the input language, so that whatever is printed can be typed back."""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp

from symstat.notation.layout import tree
from symstat.notation.layout.expression_layout import build_layout
from symstat.notation.layout.term_ordering import SymbolRoles
from symstat.notation.layout.tree import Node, Number

_LOGIC, _RELATION, _SUM, _PRODUCT, _POWER, _ATOM = range(6)
_HYPERGEOMETRIC = {(0, 1), (1, 1), (2, 1), (1, 2), (2, 2), (3, 2)}
_POLYGAMMAS = {"0": "digamma", "1": "trigamma"}


def format_source(expr: sp.Basic, roles: SymbolRoles | None = None) -> str:
    """Return `expr` in the input language."""
    return _format_node(build_layout(expr, roles, as_source=True))


def _get_precedence(node: Node) -> int:
    match node:
        case tree.Relation():
            return _LOGIC if node.is_logical else _RELATION
        case tree.FunctionCall("not", _):
            return _LOGIC
        case tree.Sum():
            return _SUM
        case tree.Product() | tree.Fraction():
            return _PRODUCT
    return _POWER if isinstance(node, tree.Power) else _ATOM


def _format_operand(node: Node, level: int) -> str:
    return _format_node(node) if _get_precedence(node) >= level else f"({_format_node(node)})"


def _format_call(name: str, arguments: Iterable[Node | None]) -> str:
    return f"{name}({', '.join(_format_node(a) for a in arguments if a is not None)})"


def _format_node(node: Node) -> str:
    match node:
        case Number(text) | tree.Constant(text) | tree.Text(text):
            return text
        case tree.Name(name, index, capital):
            name = name.capitalize() if capital else name
            return f"{name}[{_format_node(index)}]" if index else name
        case tree.Sum(((negative, first), *others)):
            formatted_tail = (
                f" {'-' if minus else '+'} {_format_operand(t, _PRODUCT)}" for minus, t in others
            )
            return "-" * negative + _format_operand(first, _PRODUCT) + "".join(formatted_tail)
        case tree.Product(factors):
            return "*".join(_format_operand(factor, _POWER) for factor in factors)
        case tree.Fraction(numerator, denominator):
            return f"{_format_operand(numerator, _PRODUCT)}/{_format_operand(denominator, _POWER)}"
        case tree.Power(base, exponent):
            return f"{_format_operand(base, _ATOM)}^{_format_operand(exponent, _ATOM)}"
        case tree.Relation(first, links):
            level = _RELATION if node.is_logical else _SUM
            formatted_tail = (
                f" {'==' if s == '=' else s} {_format_operand(side, level)}" for s, side in links
            )
            return _format_operand(first, level) + "".join(formatted_tail)
        case tree.CommaList(items):
            return _format_call("", items)
        case tree.Matrix(rows):
            return f"[{', '.join(map(_format_list, rows))}]"
    return _format_application(node)


def _format_list(items: Iterable[Node]) -> str:
    return f"[{', '.join(map(_format_node, items))}]"


def _format_application(node: Node) -> str:
    match node:
        case tree.FunctionCall("polygamma", (Number(order), point)) if order in _POLYGAMMAS:
            return _format_call(_POLYGAMMAS[order], [point])
        case tree.FunctionCall("hyper", (tree.CommaList(upper), tree.CommaList(lower), point)):
            if (len(upper), len(lower)) in _HYPERGEOMETRIC:
                return _format_call(f"hyp{len(upper)}f{len(lower)}", [*upper, *lower, point])
            return f"hyper({_format_list(upper)}, {_format_list(lower)}, {_format_node(point)})"
        case tree.FunctionCall("entry", (matrix, *positions)):
            return _format_operand(matrix, _ATOM) + _format_list(positions)
        case tree.FunctionCall("positive_definite", (matrix,)):
            return f"{_format_node(matrix)} positive definite"
        case tree.FunctionCall("not", (condition,)):
            return f"not ({_format_node(condition)})"
        case tree.FunctionCall(name, arguments) | tree.DistributionNode(name, arguments):
            return _format_call("quantile" if name == "quantile_of" else name, arguments)
        case tree.StatisticNode(word, term, index, _, position):
            return _format_call(word, [term, position]).replace(f"[{_format_node(index)}]", "")
        case tree.Binder(word, body, variable, limits):
            return _format_call(word, [body, variable, *limits])
        case tree.Derivative(body, orders):
            for variable, derivative_order in orders:
                body = tree.FunctionCall("diff", (body, variable, derivative_order))
            return _format_node(body)
        case tree.Cases(branches):
            pairs = (
                tree.CommaList((v, condition or tree.Text("True"))) for v, condition in branches
            )
            return _format_call("piecewise", pairs)
        case tree.Labeled(name, arguments, given, subscripts, primes):
            name = "_".join([name, *map(_format_node, subscripts)]) + "'" * primes
            return _format_call(name, arguments + given) if arguments or given else name
    raise TypeError(f"not a part of a formula: {node!r}")

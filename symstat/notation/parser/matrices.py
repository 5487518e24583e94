"""Reading vectors and matrices, in a scope that has one. Every operation checks its shapes."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache

import sympy as sp

from symstat.algebra.functions import Law
from symstat.algebra.matrix import nodes, operations
from symstat.algebra.matrix.nodes import is_matrix
from symstat.algebra.matrix.operations import ShapeError, describe_shape
from symstat.algebra.sample import Observation, Observations, Summary
from symstat.notation.parser import calls
from symstat.notation.parser.functions import InvalidOperandError, build_power, check_argument_count
from symstat.notation.parser.scope import NodeReader
from symstat.notation.parser.syntax import ParseNode, get_kind, list_items, strip_brackets

_MAX_POWER = 8
_SPELLINGS = (
    (r"\\(?:top\b|intercal\b|math(?:sf|rm)\s*(?:\{T\}|T))|(?<=\^)⊤", "T "),
    (r"[ᵀ⊤]", "^T "),
    (r"\\(?:operatorname|mathrm|text)\s*\{(tr|trace|det|diag|rank)\}|\\(det|tr)\b", r" \1\2"),
    (r"\^T(?=[a-z\\])", "^T "),
    (r"(?<=[\w)])\[\s*(\d+)\s*,\s*(\d+)\s*\]", r"[\1][\2]"),
)


def _make_dimension(size: sp.Expr) -> sp.Expr:
    if not (size.is_integer and size.is_positive and size.is_Atom):
        raise ShapeError(f"{size} is not a dimension: declare it as in 'v in R^d'")
    return size


_FUNCTIONS: dict[str, tuple[int, Callable[..., sp.Expr]]] = {
    "transpose": (1, operations.transpose),
    "inverse": (1, operations.invert),
    "inv": (1, operations.invert),
    "det": (1, operations.make_determinant),
    "trace": (1, operations.make_trace),
    "tr": (1, operations.make_trace),
    "dot": (2, operations.dot),
    "diag": (1, operations.make_diagonal),
    "rank": (1, nodes.Rank),
    "identity": (1, lambda size: operations.make_identity(_make_dimension(size))),
    "unit_vector": (2, lambda k, size: nodes.UnitVector(*map(_make_dimension, (k, size)))),
    "multigamma": (2, lambda a, d: sp.exp(nodes.MultivariateLogGamma(a, d, sp.S.Zero))),
}
_SUMMARIES = {
    "sum": operations.make_sum,
    "mean": operations.make_mean,
    "var": operations.make_sample_variance,
}


def normalize_matrix_text(text: str) -> str:
    """Return `text` with a transpose spelled ^T, and A[1, 2] as A[1][2]."""
    for pattern, replacement in _SPELLINGS:
        text = re.sub(pattern, replacement, text)
    return text


def read_matrix_value(
    reader: NodeReader, node: ParseNode, read_scalar: Callable[[ParseNode], sp.Expr]
) -> sp.Expr:
    """Return the value of `node`. `read_scalar` reads the forms that need no shapes."""
    try:
        value = _read_operation(reader, node)
        return _convert_summaries(read_scalar(node)) if value is None else value
    except ShapeError as error:
        raise InvalidOperandError(str(error)) from None


def _read_operation(reader: NodeReader, node: ParseNode) -> sp.Expr | None:
    read = reader.read_expression
    match get_kind(node):
        case "NAME" if node not in reader.scope.symbols and re.fullmatch(r"I_\w+", node):
            size = reader.scope.symbols.get(node[2:])
            return None if size is None else operations.make_identity(_make_dimension(size))
        case "sum":
            terms = zip(["+", *node.children[1::2]], node.children[::2], strict=True)
            return operations.add(*(-read(t) if "-" in sign else read(t) for sign, t in terms))
        case "signed":
            return read(node.children[1]) * (-1 if "-" in node.children[0] else 1)
        case "product":
            factors, divides = [], False
            for child in node.children:
                if get_kind(child) != "OPERATOR":
                    factors.append(_make_reciprocal(read(child)) if divides else read(child))
                divides = child == "/"
            return operations.multiply(*factors)
        case "power":
            return _read_power(reader, read(node.children[0]), node.children[2])
        case "index" if get_kind(node.children[2]) == "NUMBER":
            base = read(node.children[0])
            if base not in reader.scope.observed.values():
                return operations.select_entry(base, read(node.children[2]))
        case "call" if node.children[0] in (*_FUNCTIONS, "stack"):
            name, group = node.children
            arguments = [read(argument) for argument in list_items(group)]
            if name == "stack":
                check_argument_count(name, arguments, 1)
                sample = calls.find_sample(reader, arguments[0], name)
                return operations.make_stack(arguments[0], sample)
            count, build = _FUNCTIONS[name]
            check_argument_count(name, arguments, count)
            return build(*arguments)
    return None


def _make_reciprocal(divisor: sp.Expr) -> sp.Expr:
    if is_matrix(divisor):
        raise ShapeError(f"cannot divide by {describe_shape(divisor)}: use inverse(A)")
    return 1 / divisor


def _read_power(reader: NodeReader, base: sp.Expr, exponent_node: ParseNode) -> sp.Expr:
    if strip_brackets(exponent_node) == "T" and (
        is_matrix(base) or "T" not in reader.scope.symbols
    ):
        return operations.transpose(base)
    exponent = reader.read_expression(exponent_node)
    if is_matrix(exponent):
        raise ShapeError(f"an exponent must be a scalar; got {describe_shape(exponent)}")
    if not is_matrix(base):
        return build_power(base, exponent)
    if not exponent.is_Integer or not 0 < abs(exponent) <= _MAX_POWER:
        raise ShapeError(f"a matrix has only nonzero integer powers up to {_MAX_POWER}")
    factor = base if exponent > 0 else operations.invert(base)
    return operations.multiply(*[factor] * abs(int(exponent)))


@lru_cache(maxsize=1024)
def _convert_summaries(value: sp.Expr) -> sp.Expr:
    """Return `value`, as a matrix node if it summarizes a matrix. Other functions need scalars."""
    matrices = [argument for argument in value.args if is_matrix(argument)]
    if isinstance(value, Summary) and matrices and not is_matrix(value):
        if isinstance(value, Observation):
            return nodes.MatrixObservation(*value.args)
        if value.function_name in _SUMMARIES:
            return _SUMMARIES[value.function_name](*value.args)
    _require_scalar_arguments(value)
    return value


def _require_scalar_arguments(expr: sp.Basic) -> None:
    if hasattr(expr, "is_matrix_node") or isinstance(expr, Law | Observations):
        return
    for argument in expr.args:
        is_arithmetic = expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer)
        if is_matrix(argument) and not is_arithmetic:
            raise ShapeError(f"this function needs a scalar; got {describe_shape(argument)}")
        _require_scalar_arguments(argument)

"""Parsing of calls: functions, sample summaries, calculus, and functionals of a distribution."""

from __future__ import annotations

import difflib
import re
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Covariance, Expectation, Probability, QuantileOf, Variance
from symstat.algebra.functions import STANDARD_NORMAL, Cdf, Indicator, Quantile
from symstat.algebra.groups import GroupMean, GroupSize
from symstat.algebra.sample import Observation, Observations, OrderStatistic
from symstat.errors import InputError
from symstat.notation.names import SUMMARIES
from symstat.notation.parser import conditions, functions
from symstat.notation.parser.functions import InvalidOperandError, check_argument_count
from symstat.notation.parser.indices import DEFAULT_INDICES, split_indexed_name
from symstat.notation.parser.input_limits import MAX_ORDER
from symstat.notation.parser.scope import NodeReader
from symstat.notation.parser.syntax import (
    ParseNode,
    get_brackets,
    get_kind,
    list_items,
    list_names,
    match_relation,
    strip_brackets,
)
from symstat.notation.parser.tokens import FUNCTIONALS, SPECIAL_FORMS

_CALCULUS = {"integral": sp.Integral, "summation": sp.Sum, "sum": sp.Sum, "prod": sp.Product}
_MAX_DERIVATIVE_SIZE = 5000
_INVERTIBLE = ("sin", "cos", "tan", "sinh", "cosh", "tanh")


def read_application(reader: NodeReader, node: ParseNode) -> sp.Expr:
    first, *operands = node.children
    match get_kind(node):
        case "call":
            return _read_call(reader, functions.SYNONYMS.get(first, str(first)), operands[0])
        case "paired":
            return _read_binary_command(reader, first.lstrip("\\"), *operands)
        case "infix":
            return _read_binary_command(
                reader, "frac" if "over" in operands[0] else "binom", first, operands[1]
            )
        case "raised":
            return _read_function_power(
                functions.SYNONYMS.get(first, str(first)), *map(reader.read_expression, operands)
            )
        case "big":
            name, *letters = re.findall("[a-z]+", re.sub(r"\^\{?\s*n(_\w)?", "", first))
            return _read_summary(reader, name, operands[0], letters[0] if letters else None)
    return _read_observation(reader, first, operands[1])


def _read_observation(reader: NodeReader, variable: ParseNode, position: ParseNode) -> sp.Expr:
    """Read `x[k]`, which is the current observation if `k` is the index of the sum."""
    if get_kind(position) == "NAME" and reader.is_current_index(str(position)):
        return reader.read_expression(variable)
    return select_observation(
        reader, Observation, reader.read_expression(variable), reader.read_expression(position)
    )


def _read_summary(reader: NodeReader, name: str, node: ParseNode, index: str | None) -> sp.Expr:
    """Read a summary of the term `node`. Without limits, its `index` is the one the term uses."""
    letters = [index] if index else _find_indices(reader, node)
    scope = replace(reader.scope, indices=(*reader.scope.indices, *letters[:1]))
    return _build_summary(reader, name, reader.replace_scope(scope).read_expression(node))


def _find_indices(reader: NodeReader, node: ParseNode) -> list[str]:
    """Return the letters i and j that index an observation in `node`, outside inner summaries."""
    children: list[ParseNode] = getattr(node, "children", [])
    if get_kind(node) == "big" or (get_kind(node) == "call" and children[0] in SUMMARIES):
        return []
    if get_kind(node) == "NAME":
        stem, _, letter = node.partition("_")
        return [letter] if stem in reader.scope.observed and letter in DEFAULT_INDICES else []
    if get_kind(node) == "index" or (get_kind(node) == "paired" and children[0] == "subscript"):
        names = (name for name in list_names(children[2]) if name not in reader.scope.symbols)
        return [name for name in names if name in DEFAULT_INDICES]
    return sorted({letter for child in children for letter in _find_indices(reader, child)})


def _read_binary_command(
    reader: NodeReader, name: str, first: ParseNode, second: ParseNode
) -> sp.Expr:
    if name == "I":
        subject = reader.read_expression(second)
        return Indicator(
            conditions.evaluate_condition(
                sp.And(*conditions.read_membership(reader, subject, first))
            )
        )
    a, b = reader.read_expression(first), reader.read_expression(second)
    match name:
        case "frac":
            return a / b
        case "subscript":
            inner = list_items(second)[0] if get_brackets(second) == "{}" else second
            return select_observation(
                reader, OrderStatistic if get_brackets(inner) == "()" else Observation, a, b
            )
        case "root" | "log":
            return functions.build_call(name, [b, a])
    return functions.build_call(functions.SYNONYMS.get(name, name), [a, b])


def _read_function_power(name: str, exponent: sp.Expr, argument: sp.Expr) -> sp.Expr:
    """Read a function with an exponent: sin²x is a square, but sin⁻¹x and Φ⁻¹(p) are inverses."""
    if exponent != -1:
        return functions.build_power(functions.build_call(name, [argument]), exponent)
    if name == "Phi":
        return Quantile(STANDARD_NORMAL, argument)
    if name in (*_INVERTIBLE, "erf"):
        return functions.build_call("erfinv" if name == "erf" else "a" + name, [argument])
    raise InvalidOperandError(f"{name}^-1 is ambiguous: for the reciprocal write 1/{name}(...)")


def _read_call(reader: NodeReader, name: str, group: ParseNode) -> sp.Expr:
    arguments = list_items(group) if get_brackets(group)[0] in "([{" else [group]
    match name:
        case "I":
            return Indicator(conditions.read_event(reader, arguments))
        case "cases":
            return conditions.read_cases(reader, group.children[1].children)
        case "piecewise":
            return _read_piecewise(reader, arguments)
        case "diff":
            return _read_derivative(reader, arguments)
        case "integral" | "summation" | "sum" | "prod" if len(name) > 4 or len(arguments) > 1:
            return _read_binder(reader, name, arguments)
        case "cdf" | "quantile":
            return _read_cdf_or_quantile(reader, name, arguments)
        case "group_mean" | "group_size":
            return _read_group_statistic(reader, name, arguments)
        case "hyper":
            return _read_hypergeometric(reader, arguments)
        case _ if name in FUNCTIONALS:
            return _read_functional(reader, name, arguments)
        case _ if name not in (*functions.NAMES, *SPECIAL_FORMS):
            raise InvalidOperandError(_describe_unknown_function(name))
    if name in SUMMARIES and (len(arguments) == 1 or name not in functions.NAMES):
        check_argument_count(name, arguments, 1)
        return _read_summary(reader, name, arguments[0], None)
    values = [reader.read_expression(argument) for argument in arguments]
    if name == "order":
        check_argument_count(name, values, 2)
        return select_observation(reader, OrderStatistic, *values)
    return functions.build_call(name, values)


def _read_group_statistic(reader: NodeReader, name: str, arguments: list[ParseNode]) -> sp.Expr:
    values = [reader.read_expression(argument) for argument in arguments]
    levels = values[name == "group_mean" :]
    indices = {index for key in reader.scope.symbols for index in split_indexed_name(key)[1]}
    indices |= {name for name in reader.scope.observed if "j" in indices}
    if not levels or not all(g.is_Symbol and g.name in indices - {"i"} for g in levels):
        raise InvalidOperandError(
            f"the last argument of {name} is a name given to --factor, as in group_mean(y, g)"
        )
    return GroupMean(*values) if name == "group_mean" else GroupSize(*values)


def _describe_unknown_function(name: str) -> str:
    known = (*functions.NAMES, *SPECIAL_FORMS, *FUNCTIONALS)
    suggestions = difflib.get_close_matches(name[:40].lower(), known, n=1, cutoff=0.75)
    advice = (
        f"did you mean {suggestions[0]}?"
        if suggestions
        else f"for a product write {name[:40]}*(...)"
    )
    return f"unknown function {name[:40]}; {advice}"


def find_sample(reader: NodeReader, term: sp.Expr, name: str) -> Observations:
    """Return the sample over which `term` varies."""
    samples = reader.scope.samples
    if not samples:
        raise InvalidOperandError(
            f"{name} of one argument summarizes a sample, and there is none here"
        )
    varying = {v for sample in samples for v in sample.variables} & term.free_symbols
    matching_samples = [sample for sample in samples if varying <= set(sample.variables)]
    if not matching_samples or (not varying and len(samples) > 1):
        raise InvalidOperandError(f"{name} must run over the observations of exactly one sample")
    return matching_samples[0]


def _build_summary(reader: NodeReader, name: str, term: sp.Expr) -> sp.Expr:
    sample = find_sample(reader, term, name)
    if name == "prod" and not sample.is_varying(term):
        return functions.build_power(term, sample.size)
    return SUMMARIES[name](term, sample)


def select_observation(reader: NodeReader, head: Any, term: sp.Expr, position: sp.Expr) -> sp.Expr:
    """Return the observation or order statistic `head` of `term` at `position`."""
    sample = find_sample(reader, term, "order")
    is_invalid = position.is_number and not (position.is_Integer and position >= 1)
    if is_invalid or (position - sample.size).is_positive or sample.is_varying(position):
        raise InvalidOperandError(f"observations are numbered from 1 to {sample.size}")
    return head(term, sample, position)


def _read_piecewise(reader: NodeReader, arguments: list[ParseNode]) -> sp.Expr:
    branches = []
    for argument in arguments:
        if get_kind(argument) != "group" or len(list_items(argument)) < 2:
            raise reader.make_error("each case is written (formula, condition)", argument)
        formula, *condition = list_items(argument)
        is_default = get_kind(condition[0]) == "NAME" and condition[0] in ("true", "TRUE")
        holds = sp.true if is_default else conditions.read_event(reader, condition)
        branches.append((reader.read_expression(formula), holds))
    return conditions.build_piecewise(branches)


def _read_variable_name(reader: NodeReader, node: ParseNode) -> str:
    if get_kind(node) != "NAME":
        raise reader.make_error("the name of a variable is expected here", node)
    return str(node)


def _read_derivative(reader: NodeReader, arguments: list[ParseNode]) -> sp.Expr:
    check_argument_count("diff", arguments, 2, 3)
    _read_variable_name(reader, arguments[1])
    body, variable, order = (*map(reader.read_expression, arguments), sp.S.One)[:3]
    if order.is_number and not (order.is_Integer and 0 <= order <= MAX_ORDER):
        raise InvalidOperandError(f"the order of a derivative is an integer from 0 to {MAX_ORDER}")
    # A derivative grows fast with its order, so a large one stays unevaluated.
    should_evaluate = order.is_Integer and (2 + sp.count_ops(body)) ** order <= _MAX_DERIVATIVE_SIZE
    return sp.Derivative(body, (variable, order), evaluate=bool(should_evaluate))


def _read_binder(reader: NodeReader, name: str, arguments: list[ParseNode]) -> sp.Expr:
    check_argument_count(name, arguments, 4)
    letter = _read_variable_name(reader, arguments[1])
    symbol_assumptions = {"real": True} if name == "integral" else {"integer": True}
    known = reader.scope.symbols.get(letter)
    is_reusable = known is not None and known.is_Symbol and (name == "integral" or known.is_integer)
    variable = known if is_reusable else sp.Symbol(letter, **symbol_assumptions)
    body = reader.bind_symbols({letter: variable}).read_expression(arguments[0])
    limits = tuple(map(reader.read_expression, arguments[2:]))
    for sample in reader.scope.samples if name != "integral" else ():
        current = {Observation(v, sample, variable): v for v in sample.variables}
        term = body.xreplace(current)
        if (
            limits == (1, sample.size)
            and sample.is_varying(term)
            and variable not in term.free_symbols
        ):
            return _build_summary(reader, "prod" if name == "prod" else "sum", term)
    return _CALCULUS[name](body, (variable, *limits))


def _read_hypergeometric(reader: NodeReader, arguments: list[ParseNode]) -> sp.Expr:
    check_argument_count("hyper", arguments, 3)
    upper, lower = (list_items(a) if get_kind(a) == "group" else [a] for a in arguments[:2])
    lists = ([reader.read_expression(node) for node in nodes] for nodes in (upper, lower))
    return sp.hyper(*lists, reader.read_expression(arguments[2]))


def _read_cdf_or_quantile(reader: NodeReader, name: str, arguments: list[ParseNode]) -> sp.Expr:
    check_argument_count(name, arguments, 2)
    subject, point = arguments[0], reader.read_expression(arguments[1])
    if name == "quantile" and point.is_number and not 0 <= point <= 1:
        raise reader.make_error("the level of a quantile must lie between 0 and 1", arguments[1])
    named = get_kind(subject) == "law" and len(subject.children) == 1
    if named and (variable := reader.scope.observed.get(subject.children[0])) is not None:
        event = sp.Le(variable, point, evaluate=False)
        return QuantileOf(variable, point) if name == "quantile" else Probability(event)
    if get_kind(subject) != "law":
        raise reader.make_error("a distribution is expected here, such as normal(0, 1)", subject)
    positional, keywords = read_distribution_arguments(reader, subject)
    try:
        distribution = reader.scope.make_distribution(
            str(subject.children[0]), positional, keywords
        )
    except InputError as error:
        raise reader.make_error(error.cause, subject) from None
    return (Quantile if name == "quantile" else Cdf)(distribution, point)


def split_distribution_arguments(
    reader: NodeReader, distribution: ParseNode
) -> tuple[list[ParseNode], dict[str, ParseNode]]:
    """Return the unevaluated positional and named argument nodes of `distribution`."""
    positional, named = [], dict[str, ParseNode]()
    for node in list_items(distribution.children[1]) if len(distribution.children) > 1 else []:
        sides = match_relation(node)
        if sides and get_kind(sides[0]) == "NAME":
            if sides[0] in named:
                raise reader.make_error(f"the argument {sides[0]} is given twice", node)
            named[str(sides[0])] = sides[1]
        elif named:
            raise reader.make_error("positional arguments come before named ones", node)
        else:
            positional.append(node)
    return positional, named


def read_distribution_arguments(
    reader: NodeReader, distribution: ParseNode
) -> tuple[list[sp.Expr], dict[str, sp.Expr]]:
    positional, named = split_distribution_arguments(reader, distribution)
    return [reader.read_expression(a) for a in positional], {
        k: reader.read_expression(a) for k, a in named.items()
    }


def _read_functional(reader: NodeReader, name: str, arguments: list[ParseNode]) -> sp.Expr:
    """Read P, E, Var, SD or Cov of one observation. They stay unevaluated."""
    given: list[sp.Basic] = []
    if (
        name in ("P", "E")
        and len(arguments) == 1
        and get_kind(strip_brackets(arguments[0])) == "case"
    ):
        subject, _, *condition = strip_brackets(arguments[0]).children
        arguments, given = [subject], [sp.And(*conditions.read_condition_list(reader, condition))]
    if name == "P":
        return Probability(sp.And(*conditions.read_condition_list(reader, arguments)), *given)
    check_argument_count(name, arguments, 2 if name == "Cov" else 1)
    values = [reader.read_expression(argument) for argument in arguments]
    if name == "SD":
        return sp.sqrt(Variance(*values))
    return {"E": Expectation, "Var": Variance, "Cov": Covariance}[name](*values, *given)

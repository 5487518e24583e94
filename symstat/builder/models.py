"""Parsing of MODEL: a distribution with its arguments, or several samples, `x ~ ...; y ~ ...`."""

from __future__ import annotations

import re
from dataclasses import replace

import sympy as sp

from symstat.builder.density_parser import read_density_nodes, read_requirements
from symstat.builder.named_families import instantiate_entry
from symstat.builder.unresolved_family import (
    InputLocation,
    SymbolRequirement,
    UnresolvedFamily,
    make_real_symbol,
)
from symstat.distributions import catalog
from symstat.distributions.catalog_entry import FamilyCall
from symstat.errors import InputError
from symstat.notation.parser.calls import split_distribution_arguments
from symstat.notation.parser.parser import FormulaReader
from symstat.notation.parser.scope import Scope
from symstat.notation.parser.syntax import (
    ParseNode,
    get_kind,
    get_position,
    list_items,
    match_relation,
)
from symstat.notation.parser.tokens import CONSTRUCTIONS, list_declared_names

_NAME = r"\\?[^\W\d]\w*(?:_\{\w+\})?"
# The `| x, z` that precedes a tilde.
_PARENTS = re.compile(
    rf"(?:\||∣|\\mid\b|\\vert\b|\bgiven\b)\s*\(?\s*({_NAME}(?:\s*,\s*{_NAME})*)\s*\)?\s*(?=~|∼|\\sim)"
)


def read_samples(text: str, scope: Scope) -> tuple[list[UnresolvedFamily], list[SymbolRequirement]]:
    """Return the samples of `text`, and any conditions that follow them."""
    # Spaces replace the parents, so that every other word keeps its position in `text`.
    reader = FormulaReader(_PARENTS.sub(lambda match: " " * len(match[0]), text), scope)
    try:
        return _read_statements(reader, list(_PARENTS.finditer(text)))
    except InputError as error:
        if error.text != reader.text:
            raise
        raise InputError(error.cause, text, error.position) from None


def _read_statements(
    reader: FormulaReader, conditionings: list[re.Match[str]]
) -> tuple[list[UnresolvedFamily], list[SymbolRequirement]]:
    first, *others = list_items(reader.parse_text("law"))
    statements = [
        first,
        *(node for node in others if get_kind(node) == "law" or match_relation(node, "~")),
    ]
    families: list[UnresolvedFamily] = []
    parents: list[tuple[sp.Symbol, ...]] = []
    for statement in statements:
        subject, distribution = match_relation(statement, "~") or (None, statement)
        if subject is None and len(statements) > 1:
            raise reader.make_error("several samples are written x ~ family; y ~ family", statement)
        nodes = [] if subject is None else _list_subjects(subject)
        variables = [_read_variable(reader, node) for node in nodes] or [make_real_symbol("x")]
        used = [x for family in families for x in family.variables]
        if repeated := [x for k, x in enumerate(variables) if x in (*used, *variables[:k])]:
            raise reader.make_error(f"two samples are called {repeated[0]}", statement)
        span = range(get_position(statement), get_position(distribution))
        names = [n for m in conditionings if m.start() in span for n in list_declared_names([m[1]])]
        parents.append(tuple(map(_make_variable, names)))
        # A parent may be written as a capital, like the random variable.
        capitals = {x.name.upper(): x for x in parents[-1] if len(x.name) == 1}
        local_reader = reader.bind_symbols(capitals | dict(zip(names, parents[-1], strict=True)))
        if len(variables) == 1:
            families.append(read_distribution(local_reader, distribution, variables[0]))
        else:
            from symstat.builder.joint.named import read_named_tuple

            families.append(read_named_tuple(local_reader, distribution, variables))
    if conditionings:
        from symstat.builder.joint.linking import Statement, link_statements

        locations = (InputLocation(conditionings[0].string, get_position(s)) for s in statements)
        families = link_statements(list(map(Statement, families, parents, locations)))
    return families, read_requirements(reader, [node for node in others if node not in statements])


def _list_subjects(node: ParseNode) -> list[ParseNode]:
    return list_items(node) if get_kind(node) == "group" else [node]


def _make_variable(name: str) -> sp.Symbol:
    name = name.removesuffix("_i").removesuffix("_j")
    return make_real_symbol(name.lower() if len(name) == 1 else name)


def _read_variable(reader: FormulaReader, node: ParseNode) -> sp.Symbol:
    name = str(node).removesuffix("_i").removesuffix("_j")
    if get_kind(node) != "NAME" or not reader.resolve_name(name).is_Symbol:
        raise reader.make_error("the name of a variable is expected before ~", node)
    return _make_variable(name)


def read_distribution(
    reader: FormulaReader, node: ParseNode, variable: sp.Symbol
) -> UnresolvedFamily:
    if get_kind(node) != "law":
        advice = "a density is given with --density or --mass"
        raise reader.make_error(f"a family is expected, such as normal(mu, sigma2); {advice}", node)
    word = node.children[0].lower()
    if word in CONSTRUCTIONS:
        from symstat.builder.combinators import read_construction

        return read_construction(reader, node, variable, read_distribution)
    if word in ("density", "mass") and len(node.children) > 1:
        typed = read_density_nodes(word, reader, node.children[1].children[1].children, variable)
        return typed.build_unresolved(InputLocation(reader.text, get_position(node)))
    positional, named = split_distribution_arguments(reader, node)
    if word in ("multinomial", "mult", "multinom"):
        return _read_multinomial(reader, node, positional, variable)
    return _read_catalog_family(reader, node, positional, named, variable)


def _read_multinomial(
    reader: FormulaReader, node: ParseNode, arguments: list[ParseNode], variable: sp.Symbol
) -> UnresolvedFamily:
    """Read a multinomial: the counts of n trials are a categorical sample of size n."""
    size = reader.read_expression(arguments[0]) if arguments else None
    cells = arguments[1:]
    if len(cells) == 1 and get_kind(cells[0]) == "group":
        cells = list_items(cells[0])
    if size is None or len(cells) < 2 or not (size.is_Symbol or (size.is_Integer and size > 0)):
        example = "multinomial(n, p1, p2, 1 - p1 - p2)"
        raise reader.make_error(
            f"give the number of trials and then each cell, as in {example}", node
        )
    family = _read_catalog_family(reader, node, cells, {}, variable, "categorical")
    if size in family.symbols:
        raise reader.make_error(
            "the first argument is the number of trials, such as n", arguments[0]
        )
    return replace(family, size=size, name="Multinomial")


def _read_catalog_family(
    reader: FormulaReader,
    node: ParseNode,
    positional: list[ParseNode],
    named: dict[str, ParseNode],
    variable: sp.Symbol,
    name: str | None = None,
) -> UnresolvedFamily:
    try:
        call = catalog.get_entry(name or str(node.children[0])).bind(positional, named)
    except InputError as error:
        from symstat.distributions.joint_catalog import find_joint_entry

        if name is None and (joint := find_joint_entry(str(node.children[0]))):
            subject = "(x, y)" if joint.has_fixed_length else "(x, y, z)"
            cause = f"this is the distribution of a tuple: write {subject} ~ {joint.entry.key}(...)"
            raise reader.make_error(cause, node) from None
        raise reader.make_error(error.cause, node) from None
    values = {key: reader.read_expression(argument) for key, argument in call.values.items()}
    locations = {
        key: InputLocation(reader.text, get_position(argument))
        for key, argument in call.values.items()
    }
    for key, value in values.items():
        if value.has(variable):
            advice = f"call the response y, as y ~ {call.entry.key}(...)"
            raise locations[key].make_error(
                f"{variable} is the observation, not an argument; {advice}"
            )
        if value.has(sp.oo, -sp.oo):
            raise locations[key].make_error("an argument must be finite")
    return instantiate_entry(FamilyCall(call.entry, call.form, values), variable, locations)

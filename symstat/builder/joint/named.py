"""A tuple whose distribution is in the catalog: `(x, y) ~ bivariate_normal(...)`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symstat.builder.joint.typed import build_unresolved_tuple
from symstat.builder.named_families import iter_entry_requirements
from symstat.builder.unresolved_family import (
    InputLocation,
    UnresolvedFamily,
    list_symbols,
    make_real_symbol,
)
from symstat.distributions.joint_catalog import JointEntry, find_joint_entry, list_joint_entries
from symstat.errors import InputError
from symstat.models.joint_density import JointDensity
from symstat.notation.parser.calls import split_distribution_arguments
from symstat.notation.parser.parser import FormulaReader, read_conditions, read_formula
from symstat.notation.parser.scope import Scope
from symstat.notation.parser.syntax import ParseNode, get_kind, get_position, list_items


def read_named_tuple(
    reader: FormulaReader, node: ParseNode, variables: Sequence[sp.Symbol]
) -> UnresolvedFamily:
    """Return the tuple of `variables` that has the distribution of `node`."""
    joint = _get_entry(reader, node, len(variables))
    entry, location = joint.entry, InputLocation(reader.text, get_position(node))
    positional, named = split_distribution_arguments(reader, node)
    if positional and get_kind(positional[-1]) == "group":
        positional[-1:] = list_items(positional[-1])
    try:
        call = entry.bind(positional, named)
    except InputError as error:
        raise location.make_error(error.cause) from None
    values = {name: make_real_symbol(name) for name in entry.arguments}
    values |= {name: reader.read_expression(argument) for name, argument in call.values.items()}
    if used := [x for x in variables if sp.Tuple(*values.values()).has(x)]:
        raise location.make_error(f"{used[0]} is a component of the tuple, not an argument")

    components = dict(zip(joint.variables, variables, strict=True))
    determined: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()
    if joint.total:
        *variables, last = variables
        remainder = read_formula(joint.total, Scope(values)) - sp.Add(*variables)
        components[joint.variables[-1]], determined = remainder, ((last, remainder),)
    if len(variables) < 2:
        advice = "binomial(m, p)" if entry.discrete else "beta(a, b)"
        raise location.make_error(f"with two components, one determines the other: use {advice}")
    scope = Scope(values | components)
    density = JointDensity(
        tuple(variables),
        read_formula(entry.formula, scope),
        read_conditions(entry.support, scope) if entry.support else (),
        variables[-1],
        determined,
        entry.name,
        tuple(values.values()),
    )
    family = build_unresolved_tuple(density, entry.kind, location, is_trusted=True)
    symbols = list_symbols(values.values())
    free = list_symbols(value for name, value in values.items() if name not in entry.known)
    locations = dict.fromkeys(values, location)
    return replace(
        family,
        symbols=symbols,
        requirements=tuple(iter_entry_requirements(entry, entry.where, values, locations)),
        name=entry.name,
        arguments=tuple(values.values()),
        known=tuple(symbol for symbol in symbols if symbol not in free),
        names={name: value for z, value in determined for name in (z.name, z.name.upper())},
    )


def _get_entry(reader: FormulaReader, node: ParseNode, variable_count: int) -> JointEntry:
    joint = find_joint_entry(str(node.children[0])) if get_kind(node) == "law" else None
    if joint is None:
        names = ", ".join(joint.entry.key for joint in list_joint_entries())
        raise reader.make_error(
            f"the distribution of a tuple is one of {names}; or else write x ~ ...; y | x ~ ...",
            node,
        )
    if joint.has_fixed_length and len(joint.variables) != variable_count:
        raise reader.make_error(
            f"{joint.entry.key} has {len(joint.variables)} variables; got {variable_count}", node
        )
    return joint.expand_components(variable_count)

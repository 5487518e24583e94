"""Families from the catalog or from a file, given their arguments."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import Law
from symstat.builder.density_parser import read_typed_density
from symstat.builder.support import parse_support
from symstat.builder.unresolved_family import (
    InputLocation,
    SymbolRequirement,
    SymbolResolution,
    UnresolvedFamily,
    list_symbols,
    make_real_symbol,
)
from symstat.distributions import catalog
from symstat.distributions.catalog_entry import CatalogEntry, FamilyCall
from symstat.errors import InputError
from symstat.models.family import Family
from symstat.notation.parser.parser import read_conditions, read_formula
from symstat.notation.parser.scope import Scope
from symstat.notation.parser.tokens import list_declared_names


def build_named_family(
    distribution: Law, variable: sp.Symbol, assumptions: Assumptions | None = None
) -> Family:
    """Return the family that `distribution` names, in `variable`."""
    placeholder = (
        make_real_symbol("x")
        if all(s.name != "x" for s in distribution.free_symbols)
        else make_real_symbol("x_")
    )
    call = catalog.get_entry(distribution.family).bind(distribution.arguments)
    family = instantiate_entry(call, placeholder).build_family(
        SymbolResolution(assumptions or Assumptions())
    )
    return family.subs({family.variable: variable})


def build_named_density(distribution: Law, variable: sp.Symbol) -> sp.Expr:
    """Return the density of `distribution` at `variable`, without validating its arguments."""
    symbols = [sp.Dummy(real=True) for _ in distribution.arguments]
    density = build_named_family(Law(distribution.family, *symbols), variable).density
    return density.xreplace(dict(zip(symbols, distribution.arguments, strict=True)))


def make_named_distribution(name: str, positional: list[sp.Expr], named: dict[str, sp.Expr]) -> Law:
    """Return the distribution with its canonical name and positional arguments.

    Raises `InputError` if an argument is missing or out of range.
    """
    entry = catalog.get_entry(name)
    if not (positional or named) and (entry.arguments or entry.kind == "table"):
        raise InputError(f"{entry.key} needs its arguments here, as {entry.signature}")
    unresolved = instantiate_entry(entry.bind(positional, named), make_real_symbol("x_"))
    for requirement in unresolved.requirements:
        if requirement.condition == sp.false:
            raise InputError(f"an argument is outside its range: {requirement.reason}")
    assert unresolved.named_distribution is not None
    return unresolved.named_distribution


def instantiate_entry(
    call: FamilyCall[sp.Expr],
    variable: sp.Symbol,
    locations: Mapping[str, InputLocation] | None = None,
) -> UnresolvedFamily:
    """Return the family of `call`. `locations` maps each argument to its position in the input."""
    entry, form = call.entry, call.form
    given = {name: call.values.get(name, make_real_symbol(name)) for name in form.arguments}
    values = {**given, **{k: read_formula(text, Scope(given)) for k, text in form.sets.items()}}
    requirements = [
        *iter_entry_requirements(entry, form.where, given, locations or {}),
        *iter_entry_requirements(entry, entry.where, values, locations or {}),
    ]
    arguments = [values[name] for name in entry.arguments]
    distribution = Law(entry.key, *arguments)
    free = list_symbols(value for name, value in given.items() if name not in entry.known)
    symbols = list_symbols(given.values())

    def build_family(resolution: SymbolResolution) -> Family:
        # Parse the text with the values substituted, so that the input limits apply to them too.
        scope = Scope(
            {**{name: resolution(value) for name, value in values.items()}, "x": variable}
        )
        try:
            typed = read_typed_density(entry.kind, entry.formula, entry.support, scope, variable)
        except InputError as error:
            cause = f"the arguments of {entry.key} cannot be used: {error.cause}"
            raise next(iter((locations or {}).values()), InputLocation()).make_error(
                cause
            ) from None
        return typed.build_family(replace(resolution, symbols={}))

    known = tuple(symbol for symbol in symbols if symbol not in free)
    return UnresolvedFamily(
        variable,
        symbols,
        tuple(requirements),
        build_family,
        entry.name,
        tuple(given.values()),
        known,
        distribution,
        _compute_endpoints(entry, values),
        entry.discrete,
    )


def _compute_endpoints(
    entry: CatalogEntry, values: Mapping[str, sp.Expr]
) -> tuple[sp.Expr, sp.Expr]:
    low, high = parse_support_endpoints(entry.support)
    named = {make_real_symbol(name): value for name, value in values.items()}
    return low.xreplace(named), high.xreplace(named)


@lru_cache(maxsize=256)
def parse_support_endpoints(support: str) -> tuple[sp.Expr, sp.Expr]:
    """Return the endpoints of a catalog entry's `support`, in the entry's argument names."""
    bounds = parse_support(read_conditions(support), make_real_symbol("x"), discrete=False)
    return bounds.low, bounds.high


def iter_entry_requirements(
    entry: CatalogEntry,
    texts: Sequence[str],
    values: Mapping[str, sp.Expr],
    locations: Mapping[str, InputLocation],
) -> Iterator[SymbolRequirement]:
    for text in texts:
        argument_locations = [
            locations[name] for name in list_declared_names([text]) if name in locations
        ]
        location = next(iter((*argument_locations, *locations.values())), InputLocation())
        wording = re.sub(r"(\w+) integer", r"\1 to be an integer", text)
        for condition in read_conditions(text, Scope(values)):
            yield SymbolRequirement(condition, location, f"{entry.signature} needs {wording}")

"""Joining the variables that `|` links, as in `x ~ ...; y | x ~ ...`, into one observation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.builder.pieces import refine_variable
from symstat.builder.unresolved_family import (
    ConditionalFamily,
    InputLocation,
    SymbolRequirement,
    SymbolResolution,
    UnresolvedFamily,
    UnresolvedTuple,
    replace_symbols,
)
from symstat.models.atoms import list_atoms
from symstat.notation.printers.source_printer import format_source
from symstat.records import record

_MAX_ENUMERATED_VALUES = 8
_NON_STRICT = {sp.Gt: sp.Ge, sp.Lt: sp.Le}


@record
class Statement:
    """A distribution, and the `parents` that are written after its variable and `|`."""

    family: UnresolvedFamily
    parents: tuple[sp.Symbol, ...]
    location: InputLocation


def link_statements(statements: Sequence[Statement]) -> list[UnresolvedFamily]:
    """Return one family for each set of linked statements, in the order of their first ones."""
    variables = [x for statement in statements for x in statement.family.variables]
    for statement in statements:
        _check_parents(statement, variables)
    groups: list[list[Statement]] = []
    for statement in _sort_parents_first(statements):
        linked = [g for g in groups if not set(_list_variables(g)).isdisjoint(statement.parents)]
        merged = [*(member for group in linked for member in group), statement]
        groups = [*(group for group in groups if group not in linked), merged]
    groups.sort(key=lambda group: min(map(variables.index, _list_variables(group))))
    return [join_statements(group) if group[1:] else group[0].family for group in groups]


def _list_variables(statements: Sequence[Statement]) -> list[sp.Symbol]:
    return [x for statement in statements for x in statement.family.variables]


def _check_parents(statement: Statement, variables: Sequence[sp.Symbol]) -> None:
    x, make_error = statement.family.variable, statement.location.make_error
    for parent in statement.parents:
        if parent not in variables:
            raise make_error(
                f"{x} is conditional on {parent}, which has no distribution: give it one, as in "
                f"{parent} ~ normal(0, 1), or leave out `| {parent}` and use --covariate {parent}"
            )
    for symbol in statement.family.symbols:
        if symbol in variables and symbol not in statement.parents:
            parents = ", ".join(map(str, (*statement.parents, symbol)))
            raise make_error(
                f"the distribution of {x} depends on {symbol}: write {x} | {parents} ~"
            )


def _sort_parents_first(statements: Sequence[Statement]) -> list[Statement]:
    ordered, remaining = list[Statement](), list(statements)
    while remaining:
        defined = set(_list_variables(ordered))
        ready = next((s for s in remaining if defined.issuperset(s.parents)), None)
        if ready is None:
            names = ", ".join(map(str, _list_variables(remaining)))
            raise remaining[0].location.make_error(
                f"the conditioning of {names} has a cycle: one variable needs a distribution of "
                "its own, and each other one may depend only on earlier ones"
            )
        ordered.append(ready)
        remaining = [s for s in remaining if s is not ready]
    return ordered


def join_statements(statements: Sequence[Statement]) -> UnresolvedFamily:
    families, variables = [s.family for s in statements], tuple(_list_variables(statements))
    for statement in statements:
        if statement.family.build_censoring or statement.family.size is not None:
            raise statement.location.make_error(
                "a variable that is linked by | cannot be censored by a status or at a failure, "
                "or be a table of counts"
            )

    def build_families(resolution: SymbolResolution) -> list[ConditionalFamily]:
        built: list[ConditionalFamily] = []
        for family in families:
            supports = (c for parent in built for c in parent.family.support)
            symbols = {x: f.family.variable for x in variables for f in built if f.has_name(x)}
            given = SymbolResolution(
                resolution.assumptions.add_conditions(*supports), {**resolution.symbols, **symbols}
            )
            for requirement in family.requirements:
                if requirement.condition.has(*variables):
                    require_for_all_parents(requirement, family, given, built)
            built += _build_statement(family, given)
        return built

    symbols = [
        s for s in dict.fromkeys(s for f in families for s in f.symbols) if s not in variables
    ]
    return UnresolvedFamily(
        variables[0],
        tuple(symbols),
        tuple(r for family in families for r in iter_constant_requirements(family, families)),
        lambda resolution: build_families(resolution)[0].family,
        "–".join(family.name for family in families) if all(f.name for f in families) else "",
        tuple(argument for family in families for argument in family.arguments),
        tuple(s for s in symbols if all(s in f.known for f in families if s in f.symbols)),
        endpoints=families[0].endpoints,
        discrete=families[0].discrete,
        names={name: value for family in families for name, value in family.names.items()},
        joint=UnresolvedTuple(variables, build_families),
    )


def _build_statement(family: UnresolvedFamily, given: SymbolResolution) -> list[ConditionalFamily]:
    if family.joint:
        return list(family.joint.build_families(given))
    name = None if family.named_distribution is None else given(family.named_distribution)
    return [ConditionalFamily(refine_variable(family.build_family(given), given.assumptions), name)]


def iter_constant_requirements(
    family: UnresolvedFamily, families: Sequence[UnresolvedFamily]
) -> Iterator[SymbolRequirement]:
    """Yield what the requirements of `family` imply for the symbols other than the variables.

    For example, θx > 0 gives θ > 0 if x is positive, and qx + r(1 − x) > 0 gives q > 0 and r > 0
    if x is 0 or 1.
    """
    for requirement in family.requirements:
        condition = requirement.condition
        parents = [f for f in families if condition.has(*f.variables)]
        variables = [x for parent in parents for x in parent.variables]
        if not parents:
            yield requirement
            continue
        values = [_list_values(parent) for parent in parents]
        if all(values):
            points = (dict(zip(variables, point, strict=True)) for point in product(*values))
            implied = [replace_symbols(condition, point) for point in points]
        elif isinstance(condition, sp.Contains):
            implied = [replace_symbols(condition, dict.fromkeys(variables, sp.S.Zero))]
        else:
            implied = _remove_positive_parents(condition, parents)
        for part in implied:
            if part.free_symbols and not part.has(*variables):
                yield replace(requirement, condition=part)


def _list_values(family: UnresolvedFamily) -> list[sp.Expr]:
    """Return the values of a discrete variable that has a few fixed ones, or else none."""
    low, high = family.endpoints
    is_finite = family.discrete and not family.joint and low.is_Integer and high.is_Integer
    is_short = is_finite and high - low < _MAX_ENUMERATED_VALUES
    return [sp.Integer(k) for k in range(low, high + 1)] if is_short else []


def _remove_positive_parents(
    condition: sp.Basic, parents: Sequence[UnresolvedFamily]
) -> list[sp.Basic]:
    """Return `condition` without its factors that are positive parents."""
    positive = [
        x
        for f in parents
        for x in f.variables
        if f.joint or not f.endpoints[0].is_extended_negative
    ]
    if not isinstance(condition, sp.Gt | sp.Lt):
        return []
    margin = sp.factor_terms(condition.gts - condition.lts)
    constant, varying = margin.as_independent(
        *(x for f in parents for x in f.variables), as_Add=False
    )
    signs = Assumptions().add_conditions(*(sp.Gt(x, 0, evaluate=False) for x in positive))
    return [sp.Gt(constant, 0, evaluate=False)] if signs.is_positive(varying) else []


def require_for_all_parents(
    requirement: SymbolRequirement,
    family: UnresolvedFamily,
    given: SymbolResolution,
    built: Sequence[ConditionalFamily],
) -> None:
    """Raise `InputError` unless `requirement` holds at every value of the parents.

    A discrete `family` may be degenerate at some values, as a Poisson with mean 0 is.
    """
    condition, assumptions = given(requirement.condition), given.assumptions
    if isinstance(condition, sp.Contains):
        holds = bool(condition.args[0].is_integer)
    else:
        if family.discrete and isinstance(condition, sp.Ge) and condition.rhs == 1:
            condition = sp.Ge(condition.lhs, 0, evaluate=False)
        elif family.discrete and condition.func in _NON_STRICT:
            condition = _NON_STRICT[condition.func](*condition.args, evaluate=False)
        finite = {
            f.family.variable: [point for point, _ in atoms]
            for f in built
            if condition.has(f.family.variable) and (atoms := list_atoms(f.family))
        }
        points = (dict(zip(finite, point, strict=True)) for point in product(*finite.values()))
        holds = all(assumptions.decide(replace_symbols(condition, point)) for point in points)
    if not holds:
        names = [f.family.variable.name for f in built if condition.has(f.family.variable)]
        parents = ", ".join(names) or "the previous observation"
        raise requirement.location.make_error(
            f"{requirement.reason or format_source(condition)} at every value of {parents}: change "
            "the argument, or restrict the parameters with --where"
        )

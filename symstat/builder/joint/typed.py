"""A joint density or mass function that is typed as one formula, or comes from the catalog."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import Indicator
from symstat.builder.density_parser import read_density_nodes, read_requirements, split_heading
from symstat.builder.joint.factorization import factorize_density, list_nested_regions
from symstat.builder.joint.region import NestedRegion, nest_region
from symstat.builder.measures import NoFormulaError
from symstat.builder.named_families import build_named_family
from symstat.builder.pieces import refine_variable
from symstat.builder.support import parse_support
from symstat.builder.unresolved_family import (
    ConditionalFamily,
    InputLocation,
    SymbolRequirement,
    SymbolResolution,
    UnresolvedFamily,
    UnresolvedTuple,
    replace_symbols,
    sort_conventionally,
)
from symstat.builder.validation import validate_density
from symstat.errors import InputError
from symstat.models.joint_density import JointDensity
from symstat.notation.parser.conditions import make_integer_condition
from symstat.notation.parser.parser import FormulaReader
from symstat.notation.parser.scope import Scope
from symstat.notation.parser.syntax import list_items
from symstat.notation.printers.source_printer import format_source

_MAX_VARIABLES = 8


def read_joint_density(
    function_kind: str,
    text: str,
    support: str | None,
    scope: Scope,
    variables: Sequence[sp.Symbol],
    where: Sequence[SymbolRequirement],
) -> tuple[UnresolvedFamily, list[SymbolRequirement]]:
    """Return the tuple whose `function_kind` is `text`, and the conditions on the other symbols."""
    if function_kind == "cdf":
        raise InputError("a joint distribution is given by --density or --mass, not by --cdf")
    reader = FormulaReader(text, scope)
    _, parts = split_heading(reader.parse_text().children)
    typed = read_density_nodes(function_kind, reader, parts, variables[0])
    stated = [*where, *typed.requirements, *map(SymbolRequirement, typed.support)]
    if support is not None:
        support_reader = FormulaReader(support, scope)
        stated += read_requirements(support_reader, list_items(support_reader.parse_text()))
    formula, conditions = _extract_indicators(typed.formula)
    conditions += [r.condition for r in stated if r.condition.has(*variables)]
    for x in variables:
        if not any(part.has(x) for part in (formula, *conditions)):
            raise InputError(f"neither the {function_kind} nor its support contains {x}", text)
    joint = JointDensity(tuple(variables), formula, tuple(conditions), variables[-1])
    family = build_unresolved_tuple(joint, function_kind, InputLocation(text))
    return family, [r for r in stated if not r.condition.has(*variables)]


def _extract_indicators(formula: sp.Expr) -> tuple[sp.Expr, list[sp.Basic]]:
    """Return `formula` without the indicator factors of inequalities, and those inequalities."""
    kept, conditions = [], list[sp.Basic]()
    for factor in sp.Mul.make_args(formula):
        parts = sp.And.make_args(factor.condition) if isinstance(factor, Indicator) else ()
        if parts and all(isinstance(part, sp.Lt | sp.Le | sp.Gt | sp.Ge) for part in parts):
            conditions += sp.ordered(parts)
        else:
            kept.append(factor)
    return sp.Mul(*kept), conditions


def build_unresolved_tuple(
    joint: JointDensity, function_kind: str, location: InputLocation, is_trusted: bool = False
) -> UnresolvedFamily:
    """Return the tuple with the density `joint`, which is validated unless it `is_trusted`."""
    if not 1 < len(joint.variables) <= _MAX_VARIABLES:
        raise location.make_error(f"a joint density has from 2 to {_MAX_VARIABLES} variables")
    joint = _mark_discrete_variables(joint, function_kind == "mass", location)
    parts = (joint.density, *joint.support)
    symbols = set().union(*(part.free_symbols for part in parts)) - set(joint.variables)
    noun = "the joint mass function" if function_kind == "mass" else "the joint density"

    def build_families(resolution: SymbolResolution) -> list[ConditionalFamily]:
        values = {s: resolution(s) for s in sp.Tuple(*parts, *joint.arguments).free_symbols}
        try:
            return _build_conditionals(
                joint.subs(values), resolution.assumptions, function_kind, location, is_trusted
            )
        except NoFormulaError as reason:
            raise location.make_error(f"{noun} {reason}") from None

    variables = tuple(sp.Symbol(x.name, real=True) for x in joint.variables)
    return UnresolvedFamily(
        variables[0],
        sort_conventionally(symbols),
        tuple(_iter_support_requirements(joint, location)),
        lambda resolution: build_families(resolution)[0].family,
        arguments=parts,
        discrete=function_kind == "mass",
        joint=UnresolvedTuple(variables, build_families),
    )


def _mark_discrete_variables(
    joint: JointDensity, are_discrete: bool, location: InputLocation
) -> JointDensity:
    """Return `joint` in integer symbols for its discrete variables, with only inequalities."""
    integers, inequalities = set(joint.variables if are_discrete else ()), list[sp.Basic]()
    for condition in joint.support:
        x = next(x for x in joint.variables if condition.has(x))
        points = sorted(p for p in parse_support([condition], x, False).points if p.is_Integer)
        if isinstance(condition, sp.Contains) and condition.args[0] == x:
            integers.add(x)
        elif len(points) == len(sp.Or.make_args(condition)) > 1 and (
            points[-1] - points[0] == len(points) - 1
        ):
            integers.add(x)
            inequalities += [sp.Ge(x, points[0]), sp.Le(x, points[-1])]
        elif isinstance(condition, sp.Lt | sp.Le | sp.Gt | sp.Ge):
            inequalities.append(condition)
        else:
            raise location.make_error(
                "the support of a joint density is given by inequalities joined by `and`; "
                f"got {format_source(condition)}"
            )
    marked = {x: sp.Symbol(x.name, integer=True) for x in integers}
    return replace(joint, support=tuple(inequalities)).subs(marked)


def _iter_support_requirements(
    joint: JointDensity, location: InputLocation
) -> Iterator[SymbolRequirement]:
    """Yield the conditions under which the support is not empty and a count has integer bounds."""
    region = nest_region(joint.support, joint.variables, Assumptions())
    for condition in region.conditions if region else ():
        if condition.is_Relational and not condition.has(sp.floor, sp.ceiling):
            yield SymbolRequirement(
                replace_symbols(condition, {}), location, "the support must not be empty"
            )
    for condition in joint.support:
        variables = [x for x in joint.variables if condition.has(x)]
        bound = (condition.gts - condition.lts).xreplace(dict.fromkeys(variables, sp.S.Zero))
        for symbol in bound.free_symbols if all(x.is_integer for x in variables) else ():
            if abs(bound.diff(symbol)) == 1:
                reason = "a count has integer endpoints"
                yield SymbolRequirement(make_integer_condition(symbol), location, reason)


def _build_conditionals(
    joint: JointDensity,
    assumptions: Assumptions,
    function_kind: str,
    location: InputLocation,
    is_trusted: bool,
) -> list[ConditionalFamily]:
    regions = list_nested_regions(joint.support, joint.variables, assumptions)
    if regions:
        if unmet := [c for c in regions[0].conditions if not assumptions.decide(c)]:
            stated = ", ".join(map(format_source, unmet))
            raise NoFormulaError(f"has an empty support unless {stated}: state that with --where")
        signed = _create_signed_symbols(regions[0], assumptions)
        joint = joint.subs(signed)
        regions = [replace(r, ranges=tuple(f.subs(signed) for f in r.ranges)) for r in regions]
    families = factorize_density(joint.density, regions, assumptions)
    for family, _ in reversed(families) if not is_trusted else ():
        index = [f for f, _ in families].index(family)
        outer = assumptions.add_conditions(*(c for f, _ in families[:index] for c in f.support))
        validate_density(family, outer, function_kind, location)
    if (name := families[0][1]) is not None:
        # Its total is 1, so it equals the named density, whose formula is the simplest.
        families[0] = build_named_family(name, families[0][0].variable, assumptions), name
    joint = replace(joint, last_variable=families[-1][0].variable)
    return [ConditionalFamily(family, name, joint) for family, name in families]


def _create_signed_symbols(
    region: NestedRegion, assumptions: Assumptions
) -> dict[sp.Symbol, sp.Expr]:
    """Return, for each variable, a symbol that assumes the sign of its values."""
    signed: dict[sp.Symbol, sp.Expr] = {}
    for span in region.ranges:
        signed[span.variable] = refine_variable(span.subs(signed), assumptions).variable
        assumptions = assumptions.add_conditions(*span.subs(signed).support)
    return signed

"""Parsing of distributions built from others: truncated, censored, mixture and transformed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.builder.censoring import apply_unit_censoring, parse_side
from symstat.builder.constraints import resolve_symbols
from symstat.builder.measures import NoFormulaError
from symstat.builder.mixtures import build_mixture
from symstat.builder.pieces import refine_variable
from symstat.builder.support import ParsedSupport, parse_support
from symstat.builder.transformations import transform_family
from symstat.builder.truncation import censor_family, truncate_family
from symstat.builder.unresolved_family import (
    InputLocation,
    SymbolRequirement,
    SymbolResolution,
    UnresolvedFamily,
    list_symbols,
    make_real_symbol,
    replace_symbols,
)
from symstat.models.family import Family
from symstat.models.mixing import Mixing
from symstat.notation.parser import conditions
from symstat.notation.parser.parser import FormulaReader
from symstat.notation.parser.syntax import (
    ParseNode,
    get_kind,
    get_position,
    list_items,
    match_relation,
)
from symstat.notation.printers.source_printer import format_source

DistributionReader = Callable[[FormulaReader, ParseNode, sp.Symbol], UnresolvedFamily]

_EXAMPLES = {
    "truncated": "truncated(poisson(lambda), x >= 1)",
    "censored": "censored(exponential(theta), x >= c)",
    "mixture": "mixture(poisson(lambda), lambda ~ gamma(a, b))",
    "transformed": "transformed(normal(mu, sigma2), exp(x))",
}


def read_construction(
    reader: FormulaReader, node: ParseNode, variable: sp.Symbol, read_inner: DistributionReader
) -> UnresolvedFamily:
    word = node.children[0].lower()
    inner, *operands = list_items(node.children[1]) if len(node.children) > 1 else [None]
    if not operands or (word == "transformed" and len(operands) > 1):
        raise reader.make_error(f"{word} is written as in {_EXAMPLES[word]}", node)
    unresolved, location = (
        read_inner(reader, inner, variable),
        InputLocation(reader.text, get_position(operands[0])),
    )
    if unresolved.build_censoring:
        raise location.make_error(
            "censoring by a status or at a failure comes last, outside the rest"
        )
    if word == "mixture":
        for statement in operands:
            unresolved = _apply_mixture(
                unresolved,
                _read_mixing_distribution(reader, statement, unresolved, read_inner),
                location,
            )
        return unresolved
    # The variable may also be called x, or by its capital, inside the brackets.
    free = (
        name
        for name in ("x", variable.name.upper())
        if make_real_symbol(name) not in unresolved.symbols
    )
    reader = reader.bind_symbols(dict.fromkeys(free, variable))
    if side := parse_side(operands[-1]) if word == "censored" and operands[1:] else None:
        operands.pop()
    stated = (
        [reader.read_expression(operands[0])]
        if word == "transformed"
        else conditions.read_condition_list(reader, operands, variable)
    )
    if word == "censored" and not any(part.has(variable) for part in stated):
        return apply_unit_censoring(
            unresolved,
            stated,
            side or 1,
            location,
            reader.scope.symbols,
            lambda c: _apply_censoring(unresolved, [c], location),
        )
    if side:
        raise location.make_error(f"a condition on {variable} already says which side is censored")
    if not all(part.has(variable) or part == sp.true for part in stated):
        raise location.make_error(f"this must be about {variable}, as in {_EXAMPLES[word]}")
    build = {
        "truncated": _apply_truncation,
        "censored": _apply_censoring,
        "transformed": _apply_transformation,
    }[word]
    new = tuple(s for s in list_symbols(stated) if s not in (variable, *unresolved.symbols))
    derived = build(unresolved, stated, location)
    return replace(
        derived,
        symbols=(*unresolved.symbols, *new),
        known=(*unresolved.known, *new) if word == "censored" else unresolved.known,
        arguments=(*unresolved.arguments, *stated),
        name=f"{word.capitalize()} {unresolved.name}" if unresolved.name else "",
        named_distribution=None,
    )


def _wrap_family_builder(
    unresolved: UnresolvedFamily,
    subject: str,
    location: InputLocation,
    build: Callable[[Family, SymbolResolution], Family],
) -> UnresolvedFamily:
    """Return `unresolved` with `build` applied to its family.

    The resolution passed to `build` binds the variable of the inner family.
    """

    def build_family(resolution: SymbolResolution) -> Family:
        inner = refine_variable(unresolved.build_family(resolution), resolution.assumptions)
        symbols = {**resolution.symbols, unresolved.variable: inner.variable}
        try:
            return build(inner, replace(resolution, symbols=symbols))
        except NoFormulaError as reason:
            raise location.make_error(f"{subject} {reason}") from None

    return replace(unresolved, build_family=build_family, lifetime=None, build_mixing=None)


def _apply_truncation(
    unresolved: UnresolvedFamily, stated: list[sp.Basic], location: InputLocation
) -> UnresolvedFamily:
    window = parse_support(stated, unresolved.variable, discrete=False)
    derived = _wrap_family_builder(
        unresolved,
        "the probability of this condition",
        location,
        lambda family, resolution: truncate_family(
            family, [resolution(c) for c in stated], resolution.assumptions
        ),
    )
    required = (
        ()
        if window.points
        else tuple(_iter_window_requirements(unresolved, window, location, "truncation"))
    )
    endpoints = zip(unresolved.endpoints, (window.low, window.high), (sp.Max, sp.Min), strict=True)
    low, high = (new if new.free_symbols else join(old, new) for old, new, join in endpoints)
    return replace(
        derived, requirements=(*unresolved.requirements, *required), endpoints=(low, high)
    )


def _apply_censoring(
    unresolved: UnresolvedFamily, stated: list[sp.Basic], location: InputLocation
) -> UnresolvedFamily:
    x = unresolved.variable
    events = [part for c in stated for part in (c.args if isinstance(c, sp.Or) else (c,))]
    inequalities = all(isinstance(event, sp.Lt | sp.Le | sp.Gt | sp.Ge) for event in events)
    observed_range = parse_support(
        [event.negated for event in events] if inequalities else [], x, False
    )
    if not inequalities or observed_range.extra_conditions:
        raise location.make_error(
            f"say which values are censored: {x} >= c, {x} <= c, or {x} <= a or {x} >= b"
        )
    if unresolved.discrete and any(event.rel_op in "<>" for event in events):
        raise location.make_error(
            f"a censored count is recorded at the limit itself, so write {x} >= c or {x} <= c"
        )

    def build_censored(family: Family, resolution: SymbolResolution) -> Family:
        limits = replace(
            observed_range, low=resolution(observed_range.low), high=resolution(observed_range.high)
        )
        return censor_family(family, limits, resolution.assumptions)

    derived = _wrap_family_builder(
        unresolved, "the probability of censoring", location, build_censored
    )
    endpoints = zip(unresolved.endpoints, (observed_range.low, observed_range.high), strict=True)
    low, high = (old if new.is_infinite else new for old, new in endpoints)
    required = (
        *unresolved.requirements,
        *_iter_window_requirements(unresolved, observed_range, location, "censoring"),
    )
    return replace(
        derived,
        requirements=required,
        endpoints=(low, high),
        lifetime=unresolved.lifetime or unresolved,
    )


def _iter_window_requirements(
    unresolved: UnresolvedFamily, window: ParsedSupport, location: InputLocation, word: str
) -> Iterator[SymbolRequirement]:
    """Require `window` to intersect the support, and each limit to lie inside it.

    The second is omitted if it would constrain a parameter. A truncation at a number may leave the
    support unchanged.
    """
    (low, high), weak = unresolved.endpoints, "<=" if unresolved.discrete else "<"
    meets = weak if word == "truncation" else "<"
    required = [
        (window.low, meets, window.high),
        (window.low, meets, high),
        (low, meets, window.high),
    ]
    for limit in (endpoint for endpoint in (window.low, window.high) if not endpoint.is_infinite):
        if word == "censoring" or (limit.free_symbols and low.is_number and high.is_number):
            required += [(low, weak, limit), (limit, weak, high)]
        if unresolved.discrete and (word == "censoring" or limit.free_symbols):
            yield SymbolRequirement(
                conditions.make_integer_condition(limit),
                location,
                f"the {word} point of a count is an integer",
            )
    reason = f"the {word} point must lie inside the support"
    for a, relation, b in required:
        if not (a.is_infinite or b.is_infinite):
            yield SymbolRequirement(conditions.make_comparison(a, relation, b), location, reason)


def _apply_transformation(
    unresolved: UnresolvedFamily, stated: list[sp.Basic], location: InputLocation
) -> UnresolvedFamily:
    derived = _wrap_family_builder(
        unresolved,
        "the distribution of this function",
        location,
        lambda family, resolution: transform_family(
            family, resolution(stated[0]), resolution.assumptions
        ),
    )
    return replace(derived, endpoints=(-sp.oo, sp.oo))


def _read_mixing_distribution(
    reader: FormulaReader,
    node: ParseNode,
    unresolved: UnresolvedFamily,
    read_inner: DistributionReader,
) -> UnresolvedFamily:
    name, distribution = match_relation(node, "~") or (None, None)
    if name is None or get_kind(name) != "NAME":
        raise reader.make_error(
            f"a parameter and its distribution are expected, as in {_EXAMPLES['mixture']}", node
        )
    if (parameter := reader.resolve_name(name)) not in unresolved.symbols:
        parameter_names = ", ".join(map(str, unresolved.symbols)) or "none"
        raise reader.make_error(
            f"the family has no parameter {name}; it has {parameter_names}", name
        )
    return read_inner(reader, distribution, parameter)


def _apply_mixture(
    unresolved: UnresolvedFamily, mixing: UnresolvedFamily, location: InputLocation
) -> UnresolvedFamily:
    theta = mixing.variable
    theta_requirements = [r for r in unresolved.requirements if r.condition.has(theta)]

    def build_mixing(resolution: SymbolResolution) -> Mixing:
        prior = refine_variable(mixing.build_family(resolution), resolution.assumptions)
        symbols = {**resolution.symbols, theta: prior.variable}
        conditional = SymbolResolution(
            resolution.assumptions.add_conditions(*prior.support), symbols
        )
        for requirement in theta_requirements:
            if not _is_satisfied(conditional(requirement.condition), conditional.assumptions):
                requirement_text = requirement.reason or format_source(requirement.condition)
                raise location.make_error(
                    f"the distribution of {theta} must stay within its range: {requirement_text}"
                )
        family = refine_variable(unresolved.build_family(conditional), conditional.assumptions)
        names = (unresolved.named_distribution, mixing.named_distribution)
        return Mixing(
            family, prior, *(None if name is None else conditional(name) for name in names)
        )

    def build_family(resolution: SymbolResolution) -> Family:
        stages = build_mixing(resolution)
        try:
            return build_mixture(stages.conditional, stages.latent, resolution.assumptions)
        except NoFormulaError as reason:
            raise location.make_error(f"the marginal density {reason}") from None

    others = [r for r in unresolved.requirements if r not in theta_requirements]
    low, high = (
        bound if endpoint.has(theta) else endpoint
        for endpoint, bound in zip(unresolved.endpoints, (-sp.oo, sp.oo), strict=True)
    )
    return replace(
        unresolved,
        symbols=tuple(
            s for s in dict.fromkeys((*unresolved.symbols, *mixing.symbols)) if s != theta
        ),
        requirements=(
            *others,
            *_iter_implied_requirements(theta_requirements, theta),
            *mixing.requirements,
        ),
        build_family=build_family,
        build_mixing=build_mixing,
        lifetime=None,
        name="–".join(filter(None, (unresolved.name, mixing.name))) + " mixture",
        arguments=(*unresolved.arguments, *mixing.arguments),
        known=tuple(s for s in (*unresolved.known, *mixing.known) if s != theta),
        named_distribution=None,
        endpoints=(low, high),
    )


def _iter_implied_requirements(
    requirements: Sequence[SymbolRequirement], theta: sp.Symbol
) -> Iterator[SymbolRequirement]:
    """Yield what the conditions on `theta` require of the other symbols: θt > 0 requires t > 0."""
    if any(r.condition.free_symbols != {theta} for r in requirements):
        symbols = list_symbols(r.condition for r in requirements)
        resolution = resolve_symbols(symbols, requirements)
        original_symbols = {resolution(symbol): symbol for symbol in symbols}
        for condition in (
            replace_symbols(c, original_symbols) for c in resolution.assumptions.conditions
        ):
            if not condition.has(theta):
                yield replace(requirements[0], condition=condition)


def _is_satisfied(condition: sp.Basic, assumptions: Assumptions) -> bool:
    """Return whether `condition` holds. A random number of trials may be 0; a fixed one may not."""
    if isinstance(condition, sp.Contains):
        return bool(condition.args[0].is_integer)
    if isinstance(condition, sp.Ge) and condition.lhs.is_integer and condition.rhs == 1:
        return assumptions.is_nonnegative(condition.lhs)
    return bool(assumptions.decide(condition))

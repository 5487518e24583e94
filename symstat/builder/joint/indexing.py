"""Joining the variables that share a lag or an indexed parameter into one sample of units."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from symstat.algebra.display_nodes import choose_unused_name
from symstat.builder.joint.linking import (
    Statement,
    iter_constant_requirements,
    join_statements,
    require_for_all_parents,
)
from symstat.builder.unresolved_family import (
    ConditionalFamily,
    InputLocation,
    SymbolRequirement,
    SymbolResolution,
    UnresolvedFamily,
    UnresolvedTuple,
    make_real_symbol,
)
from symstat.errors import InputError
from symstat.models.family import Family
from symstat.models.index_set import Variable
from symstat.notation.parser.conditions import make_comparison, make_integer_condition
from symstat.notation.parser.indices import (
    describe_indexed_parameter,
    find_lag_source,
    make_lag_name,
    split_indexed_name,
)


def link_indexed_families(
    families: Sequence[UnresolvedFamily], factors: Sequence[str]
) -> list[UnresolvedFamily]:
    """Return `families`, with those that share a lag or an indexed parameter joined."""
    groups: list[list[UnresolvedFamily]] = []
    for family in families:
        names = _list_unit_names(family, factors)
        linked = [g for g in groups if any(names & _list_unit_names(f, factors) for f in g)]
        merged = [*(member for group in linked for member in group), family]
        groups = [*(group for group in groups if group not in linked), merged]
    linked_families = [_build_units(group, factors) for group in groups]
    symbols = [s for family in linked_families for s in family.covariates]
    for name in factors:
        if make_real_symbol(name) not in symbols:
            raise InputError(f"--factor {name}: no parameter has it as its index, as in mu[{name}]")
    return linked_families


def _list_unit_names(family: UnresolvedFamily, factors: Sequence[str]) -> set[str]:
    """Return the names that make another family with one of them share the units of `family`."""
    names = {make_lag_name(x.name) for x in family.variables}
    for symbol in family.symbols:
        indices = split_indexed_name(symbol.name)[1]
        names |= {symbol.name} if indices or find_lag_source(symbol.name) else set()
        names |= set(indices).intersection(factors)
    return names


def _build_units(families: Sequence[UnresolvedFamily], factors: Sequence[str]) -> UnresolvedFamily:
    symbols = list(dict.fromkeys(s for family in families for s in family.symbols))
    indexed = {s: indices for s in symbols if (indices := split_indexed_name(s.name)[1])}
    lags = {s: make_real_symbol(name) for s in symbols if (name := find_lag_source(s.name))}
    if not (indexed or lags):
        return families[0]
    if any(f.build_censoring or f.size is not None for f in families):
        raise InputError(
            "a sample with lags or indexed parameters cannot be censored by a status or at a "
            "failure, or be a table of counts"
        )
    if indexed and lags:
        raise InputError("a model cannot have both lags and indexed parameters")
    for symbol in indexed:
        stem = split_indexed_name(symbol.name)[0]
        if sum(split_indexed_name(s.name)[0] == stem for s in symbols) > 1:
            raise InputError(f"{stem} is written with different indices: use one name for each")
    joined = join_statements([Statement(family, (), InputLocation()) for family in families])
    if lags:
        return _add_lags(joined, families, lags)
    assert joined.joint is not None
    levels = tuple(make_real_symbol(g) for g in factors if any(g in i for i in indexed.values()))
    if known := [symbol.name for symbol in indexed if symbol in joined.known]:
        raise InputError(describe_indexed_parameter(split_indexed_name(known[0])[0]))
    if len(set(indexed.values())) > 1:
        raise InputError(
            f"{' and '.join(s.name for s in indexed)} have different indices, which is not "
            "supported: for two factors, give each cell its own parameter, as in mu[g, h]"
        )
    count = make_real_symbol(choose_unused_name(["k", "K"], {s.name for s in symbols}))
    counts, reason = (count,) * bool(levels), "a factor has at least two levels"
    conditions = [make_integer_condition(count), make_comparison(count, ">=", sp.Integer(2))]
    variables = tuple(Variable(s, "parameter", None, None, levels, *counts) for s in indexed)
    return replace(
        joined,
        symbols=(*joined.symbols, *(g for g in levels if g not in joined.symbols), *counts),
        known=(*joined.known, *counts),
        requirements=(
            *joined.requirements,
            *(SymbolRequirement(c, reason=reason) for c in conditions if levels),
        ),
        covariates=levels,
        joint=replace(joined.joint, unit_variables=variables),
    )


def _add_lags(
    joined: UnresolvedFamily, families: Sequence[UnresolvedFamily], lags: dict[sp.Symbol, sp.Symbol]
) -> UnresolvedFamily:
    """Return `joined` as a chain. `lags` maps each lag to the variable that it follows."""
    states = {lag: _describe_states(lag, source, families) for lag, source in lags.items()}
    starts = {lag: make_real_symbol(f"{source}0") for lag, source in lags.items()}
    assert joined.joint is not None
    build_joined = joined.joint.build_families

    def build_families(resolution: SymbolResolution) -> list[ConditionalFamily]:
        symbols = {lag: _create_lag_symbol(state) for lag, state in states.items()}
        bounds = (
            c
            for lag, state in states.items()
            for c in _iter_bounds(symbols[lag], state, resolution)
        )
        given = SymbolResolution(
            resolution.assumptions.add_conditions(*bounds), {**resolution.symbols, **symbols}
        )
        built = list(build_joined(given))
        parents = [
            ConditionalFamily(f.family.subs({f.family.variable: symbols[lag]}))
            for lag, source in lags.items()
            for f in built
            if f.has_name(source) and not sp.Tuple(f.family.low, f.family.high).free_symbols
        ]
        for family in families:
            for requirement in family.requirements:
                if requirement.condition.has(*lags):
                    require_for_all_parents(requirement, family, given, parents)
        binary = [symbols[lag] for lag, s in states.items() if s.discrete and s.endpoints == (0, 1)]
        return [_split_by_state(f, binary) for f in built]

    requirements = [
        *iter_constant_requirements(joined, list(states.values())),
        *(r for lag in lags for r in _iter_start_requirements(starts[lag], states[lag], joined)),
    ]
    variables = tuple(Variable(lag, "lag", source, starts[lag]) for lag, source in lags.items())
    symbols = (*(s for s in joined.symbols if s not in lags), *starts.values())
    return replace(
        joined,
        symbols=tuple(dict.fromkeys(symbols)),
        requirements=tuple(requirements),
        known=(*(s for s in joined.known if s not in lags), *starts.values()),
        names={**joined.names, **{lag.name: lag for lag in lags}},
        joint=UnresolvedTuple(joined.variables, build_families, variables),
    )


def _split_by_state(conditional: ConditionalFamily, lags: Sequence[sp.Symbol]) -> ConditionalFamily:
    """Write the mass as f(x | 1)^l f(x | 0)^(1 − l) for each lag l, which is 0 or 1."""

    def raise_factors(mass: sp.Expr, exponent: sp.Expr) -> sp.Expr:
        powers = (factor.as_base_exp() for factor in sp.Mul.make_args(mass))
        return sp.Mul(*(base ** (power * exponent) for base, power in powers))

    family = conditional.family
    if not (family.discrete and (family.low, family.high) == (0, 1)):
        return conditional
    for lag in (lag for lag in lags if family.density.has(lag)):
        one, zero = (family.density.subs(lag, state) for state in (1, 0))
        density = raise_factors(one, lag) * raise_factors(zero, 1 - lag)
        family = Family.create_smooth(family.variable, density, family.low, family.high, True)
    return replace(conditional, family=family)


def _describe_states(
    lag: sp.Symbol, source: sp.Symbol, families: Sequence[UnresolvedFamily]
) -> UnresolvedFamily:
    """Return the family of `source` as that of `lag`, with only its numeric endpoints."""
    family = next(f for f in families if source in f.variables)
    if family.joint:
        raise InputError(f"{source} is part of a tuple, so {lag} is not supported")
    low, high = family.endpoints
    endpoints = (low if low.is_number else -sp.oo, high if high.is_number else sp.oo)
    return replace(family, variable=lag, endpoints=endpoints)


def _create_lag_symbol(state: UnresolvedFamily) -> sp.Symbol:
    low = state.endpoints[0]
    facts = {"integer": True} if state.discrete else {}
    if low.is_nonnegative:
        facts["nonnegative" if state.discrete and low == 0 else "positive"] = True
    return sp.Symbol(state.variable.name, real=True, **facts)


def _iter_bounds(
    symbol: sp.Symbol, state: UnresolvedFamily, resolution: SymbolResolution
) -> Iterator[sp.Basic]:
    low, high = map(resolution, state.endpoints)
    if low.is_finite:
        yield make_comparison(symbol, ">=" if state.discrete else ">", low)
    if high.is_finite:
        yield make_comparison(symbol, "<=" if state.discrete else "<", high)


def _iter_start_requirements(
    start: sp.Symbol, state: UnresolvedFamily, joined: UnresolvedFamily
) -> Iterator[SymbolRequirement]:
    """Require that `start` is a state. A count does not start at 0 if it would stay there."""
    conditions = list(_iter_bounds(start, state, SymbolResolution()))
    if state.discrete:
        conditions.append(make_integer_condition(start))
        at_zero = (r.condition.xreplace({state.variable: sp.S.Zero}) for r in joined.requirements)
        if state.endpoints[0] == 0 and sp.false in at_zero:
            conditions.append(make_comparison(start, ">", sp.S.Zero))
    reason = f"{start} is the state in which the chain starts"
    return (SymbolRequirement(condition, reason=reason) for condition in conditions)

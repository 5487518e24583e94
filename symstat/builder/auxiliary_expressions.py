"""Expressions about a model, such as targets and hypotheses: parsing, and their new names."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import sympy as sp
from lark import Tree

from symstat.algebra.display_nodes import Expectation, Probability, QuantileOf
from symstat.algebra.functions import Quantile
from symstat.algebra.sample import Observation, OrderStatistic, SampleMax, SampleMin
from symstat.builder.censoring import rewrite_in_recorded_values
from symstat.builder.declaration import FormulaInput
from symstat.builder.models import read_distribution
from symstat.builder.named_families import make_named_distribution
from symstat.builder.support import parse_support
from symstat.builder.sympy_input import convert_floats, convert_to_text
from symstat.builder.unresolved_family import (
    InputLocation,
    SymbolRequirement,
    UnresolvedFamily,
    make_real_symbol,
    replace_symbols,
)
from symstat.errors import InputError
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.notation.parser import conditions
from symstat.notation.parser.parser import FormulaReader, read_condition, read_formula
from symstat.notation.parser.scope import Scope
from symstat.notation.parser.syntax import (
    ParseNode,
    get_kind,
    is_condition,
    list_items,
    match_relation,
)


def build_scope(model: StatisticalModel) -> Scope:
    first, *others = model.index_sets
    sizes = {f"n_{factor.variable}": factor.size for factor in model.factors}
    sizes |= {} if others else {"n": first.size}
    samples = tuple(units.observations for units in model.index_sets)
    censored = model.samples if model.censored else ()
    failed = {s.censoring.indicator.name: s.failed for s in censored if s.censoring}
    joints = (factor.joint for factor in model.factors if factor.joint)
    capitals = {z.name.upper(): value for joint in joints for z, value in joint.determined}
    return Scope(
        {**sizes, **failed, **capitals, **dict(model.definitions), **model.symbols},
        samples,
        make_named_distribution,
    )


def read_formula_in(model: StatisticalModel, source: FormulaInput) -> sp.Expr:
    """Read `source` as a formula in the model's symbols. Any other name becomes a real symbol."""
    if isinstance(source, sp.Expr) and not source.has(sp.MatrixSymbol):
        return _adopt_model_symbols(model, source)
    return _require_unambiguous_size(
        model, read_formula(convert_to_text(source), build_scope(model)), source
    )


def read_condition_in(model: StatisticalModel, source: FormulaInput) -> sp.Basic:
    if isinstance(source, sp.logic.boolalg.Boolean):
        return _adopt_model_symbols(model, source)
    return _require_unambiguous_size(
        model, read_condition(convert_to_text(source), build_scope(model)), source
    )


def read_statistic(model: StatisticalModel, source: FormulaInput) -> sp.Expr:
    """Read a function of the sample. A bare x is the observation if the sample size is 1."""
    statistic = read_formula_in(model, source)
    for sample in model.factors:
        x = sample.variable
        if not x.is_commutative and sample.size == 1:
            from symstat.algebra.matrix.nodes import MatrixSum

            statistic = statistic.subs(x, MatrixSum(x, sample.observations))
        if x in statistic.free_symbols and sample.size != 1:
            advice = f"use {x}[1] for one observation, or a summary such as mean({x})"
            raise InputError(f"{x} alone is not a statistic: {advice}", convert_to_text(source))
        statistic = statistic.subs(x, Observation(x, sample.observations, 1))
        if isinstance(sample, UnivariateSample):
            statistic = rewrite_in_recorded_values(statistic, sample)
    return statistic.replace(OrderStatistic, _normalize_order_statistic)


def _normalize_order_statistic(term: sp.Expr, observations: sp.Basic, position: sp.Expr) -> sp.Expr:
    extremes = {observations.size: SampleMax, sp.S.One: SampleMin}
    if position in extremes:
        return extremes[position](term, observations)
    return OrderStatistic(term, observations, position)


def _adopt_model_symbols(model: StatisticalModel, expr: sp.Basic) -> sp.Basic:
    """Replace each symbol of `expr` with the model's symbol of the same name."""
    known = build_scope(model).symbols
    return replace_symbols(
        convert_floats(expr), {s: known.get(s.name, s) for s in expr.free_symbols}
    )


def _require_unambiguous_size(
    model: StatisticalModel, value: sp.Basic, source: FormulaInput
) -> sp.Basic:
    if make_real_symbol("n") in value.free_symbols and "n" not in model.symbols:
        sizes = " and ".join(f"n_{sample.variable}" for sample in model.factors)
        raise InputError(
            f"n is ambiguous: the samples have the sizes {sizes}", convert_to_text(source)
        )
    return value


def read_mention(
    text: str,
    scope: Scope,
    families: Sequence[UnresolvedFamily],
    requirements: Sequence[SymbolRequirement],
) -> tuple[list[sp.Basic], list[SymbolRequirement]]:
    """Return the formulas in `text`, and the requirements that it implies for its new names.

    A prior's distribution constrains its arguments, and the θ₀ of `θ = θ₀` has the range of θ.
    """
    reader = FormulaReader(text, scope)
    nodes = list_items(reader.parse_text())
    if priors := [sides for node in nodes if (sides := match_relation(node, "~"))]:
        prior_families = [
            read_distribution(reader, distribution, reader.read_expression(name))
            for name, distribution in priors
        ]
        return [s for d in prior_families for s in d.symbols], [
            r for d in prior_families for r in d.requirements
        ]
    if any(is_condition(node) and get_kind(node) != "group" for node in nodes):
        stated = conditions.read_condition_list(reader, nodes)
        return stated, [
            r
            for condition in stated
            for r in _iter_inherited_requirements(condition, scope, requirements)
        ]
    formulas = [_read_formula_or_tuple(reader, node) for node in nodes]
    return formulas, [
        r
        for formula in formulas
        for r in _iter_functional_requirements(formula, scope, families, InputLocation(text))
    ]


def _iter_functional_requirements(
    formula: sp.Basic, scope: Scope, families: Sequence[UnresolvedFamily], location: InputLocation
) -> Iterator[SymbolRequirement]:
    """Require the c of P(X > c) to be within the support's fixed endpoints, and a level in (0,
    1).
    """
    for quantile in sp.ordered(formula.atoms(QuantileOf, Quantile)):
        for a, b in ((sp.S.Zero, quantile.args[1]), (quantile.args[1], sp.S.One)):
            yield SymbolRequirement(
                conditions.make_comparison(a, "<", b), location, "a level lies between 0 and 1"
            )
    functionals = formula.atoms(Probability, Expectation)
    for functional, family in product(sp.ordered(functionals), families):
        x, required = family.variable, list[sp.Basic]()
        for relation in sp.ordered(functional.atoms(sp.Rel)):
            point = relation.lhs if relation.rhs == x else relation.rhs
            if x in relation.args and point.is_Symbol and point.name not in scope.symbols:
                required += _iter_support_conditions(point, family)
        for event in sp.ordered(functional.atoms(sp.And)):
            window = parse_support(event.args, x, discrete=False)
            endpoints = (window.low, window.high)
            if all(
                endpoint.is_Symbol and endpoint.name not in scope.symbols for endpoint in endpoints
            ):
                required.append(conditions.make_comparison(window.low, "<", window.high))
        yield from (
            SymbolRequirement(c, location, "a point of the support", is_default=True)
            for c in required
        )


def _iter_support_conditions(point: sp.Symbol, family: UnresolvedFamily) -> Iterator[sp.Basic]:
    low, high = (family.lifetime or family).endpoints
    if family.discrete:
        yield conditions.make_integer_condition(point)
    for a, b, endpoint in ((low, point, low), (point, high, high)):
        if endpoint.is_number or endpoint in family.known:
            yield conditions.make_comparison(a, "<=" if family.discrete else "<", b)


def _read_formula_or_tuple(reader: FormulaReader, node: ParseNode) -> sp.Basic:
    """Read a formula, or a bracketed list of formulas."""
    if isinstance(node, Tree) and get_kind(node) == "group" and len(list_items(node)) > 1:
        return sp.Tuple(*map(reader.read_expression, list_items(node)))
    return reader.read_expression(node)


def _iter_inherited_requirements(
    condition: sp.Basic, scope: Scope, requirements: Sequence[SymbolRequirement]
) -> Iterator[SymbolRequirement]:
    if not condition.is_Relational or not all(side.is_Symbol for side in condition.args):
        return
    for old, new in (condition.args, condition.args[::-1]):
        if old.name in scope.symbols and new.name not in scope.symbols:
            matching = (r for r in requirements if r.condition.free_symbols == {old})
            reason = f"{new} is a value of {old}"
            for r in matching:
                yield replace(
                    r,
                    condition=replace_symbols(r.condition, {old: new}),
                    reason=reason,
                    is_default=True,
                )

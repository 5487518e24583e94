"""Describing a model with vectors or matrices: its samples, its design and its shapes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import sympy as sp

from symstat.algebra.display_nodes import Random, Transposed, make_label
from symstat.algebra.matrix.nodes import (
    MatrixVariable,
    PositiveDefinite,
    Stack,
    get_shape,
    is_matrix,
)
from symstat.algebra.matrix.operations import transpose
from symstat.algebra.sample import Observation
from symstat.engine.step import Chain, Line, Sentence, make_sentence
from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel
from symstat.notation.annotation_nodes import Conditions, RealSpace, Run, Values
from symstat.notation.layout.matrix_layout import get_stack_name
from symstat.probability.support_display import ELLIPSIS, format_integer_range
from symstat.render.sentence_renderer import get_symbol_roles


def describe_matrix_model(model: StatisticalModel) -> Iterator[Line]:
    if len(model.factors) > 1:
        yield make_sentence("The samples are independent of each other.")
    for factor in model.factors:
        yield _describe_sample(factor)
        yield _describe_density(factor, model)
        yield from _describe_design(factor, model)
    conditions = list(model.assumptions.conditions)
    dimensions = {size for symbol in model.symbols.values() for size in get_shape(symbol)}
    groups = {
        "unknown parameter": model.parameters,
        "known constant": [symbol for symbol in model.known if symbol not in dimensions],
    }
    for noun, symbols in groups.items():
        if symbols:
            ranges = [_describe_symbol(symbol, conditions) for symbol in symbols]
            yield make_sentence(f"The {noun}{'s are' if symbols[1:] else ' is'} {{}}.", ranges)
    vectors = [
        Run(model.symbols[name], "=", Transposed(value))
        for name, value in model.definitions
        if isinstance(value, sp.Tuple)
    ]
    if vectors:
        yield make_sentence("Here {}.", vectors)
    if conditions:
        yield make_sentence("It is given that {}.", Conditions(*conditions))


def _describe_symbol(symbol: sp.Symbol, conditions: list[sp.Basic]) -> Sentence:
    """Describe the range of `symbol`, and remove the condition that it uses from `conditions`."""
    if isinstance(symbol, MatrixVariable):
        structure = "" if symbol.structure == "general" else f" ({symbol.structure})"
        return make_sentence("{}{}", Run(symbol, "in", _make_space(symbol)), structure)
    bounds = [c for c in conditions if c.is_Relational and c.lhs == symbol and c.rhs.is_number]
    if len(bounds) == 1:
        conditions.remove(bounds[0])
    note = " (an integer)" if symbol.is_integer else ""
    return make_sentence("{}{}", bounds[0] if len(bounds) == 1 else symbol, note)


def _make_space(symbol: sp.Symbol) -> sp.Expr:
    return RealSpace(*(size for size in get_shape(symbol) if size != 1))


def _describe_sample(factor: Factor) -> Sentence:
    x, distribution = factor.variable, factor.named_distribution
    noun = "mass function" if factor.family.discrete else "density"
    source = make_sentence(" from {}", distribution) if distribution else ""
    if factor.size == 1:
        return make_sentence("Let {} be one observation{}, with {}", Random(x), source, noun)
    first, last = (Random(Observation(x, factor.observations, k)) for k in (1, factor.size))
    units = Values(first, ELLIPSIS, last)
    if not factor.covariates:
        return make_sentence("Let {} be a random sample{}, with {}", units, source, noun)
    covariates = [_describe_symbol(covariate, []) for covariate in factor.covariates]
    source = make_sentence(" the distribution {} and", distribution) if distribution else ""
    template = "Let {} be independent. At a fixed value of {}, an observation has{} {}"
    return make_sentence(template, units, covariates, source, noun)


def _describe_density(factor: Factor, model: StatisticalModel) -> Chain:
    x, family = factor.variable, factor.family
    parameters = [theta for theta in model.parameters if theta in family.free_symbols]
    name = make_label("density", x, given=parameters, sub=[Random(x)] * (len(model.factors) > 1))
    support: Sequence[sp.Basic]
    if is_matrix(x):
        support = [Run(x, "in", _make_space(x))]
        if get_shape(x)[1] != 1:
            support = [*support, PositiveDefinite(x)]
    elif family.discrete:
        support = [format_integer_range(x, family.low, family.high)]
    else:
        support = [Run(family.low, "<", x, "<", family.high)]
    return Chain(name, (("=", family.density),), where=tuple(support))


def _describe_design(factor: Factor, model: StatisticalModel) -> Iterator[Sentence]:
    """Introduce the letters Z, W and y that the layout uses for sums over the units."""
    roles, observations = get_symbol_roles(model), factor.observations
    if factor.size == 1 or not any(map(is_matrix, factor.covariates)):
        return
    index = sp.Symbol("i", integer=True)
    clauses = []
    for variable in (*factor.covariates, factor.variable):
        name, unit = get_stack_name(variable, roles), Observation(variable, observations, index)
        if is_matrix(variable) and name and get_shape(variable)[1] == 1:
            row = transpose(MatrixVariable(f"{variable.name}_i", *get_shape(variable)))
            clauses.append(make_sentence("{} for the matrix with rows {}", sp.Symbol(name), row))
        elif variable == factor.variable:
            stack = Stack(variable, observations)
            clauses.append(make_sentence("{} for the vector of the {}", stack, unit))
        elif name and variable.is_positive:
            clauses.append(
                make_sentence("{} for the diagonal matrix of the {}", sp.Symbol(name), unit)
            )
    if clauses:
        yield make_sentence("Write {}.", clauses)

"""Describing the model as it was parsed, so that a user can spot a misreading."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.display_nodes import Random, make_label
from symstat.algebra.functions import Law
from symstat.algebra.sample import Observation
from symstat.distributions.catalog import CatalogEntry, find_entry
from symstat.engine.step import Chain, Line, Sentence, make_sentence
from symstat.models.family import Family, Piece
from symstat.models.mixing import Mixing
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import Censoring, UnivariateSample
from symstat.notation.annotation_nodes import Conditions, Run, Values
from symstat.numeric.weights import get_weights, get_weights_key, is_weights_key
from symstat.probability.support_display import ELLIPSIS, format_integer_range

_MAX_LISTED_VALUES, _MAX_DISTINCT_VALUES, _MAX_COUNTED_VALUES = 40, 15, 100_000


def describe_model(model: StatisticalModel) -> Iterator[Line]:
    if model.has_matrices:
        from symstat.render.matrix_description import describe_matrix_model

        yield from describe_matrix_model(model)
        return
    if model.complete_factors and not (model.iid and model.iid.mixing):
        from symstat.render.joint_description import describe_latent_variables

        yield from describe_latent_variables(model)
    if len(model.index_sets) > 1:
        yield make_sentence("The samples are independent of each other.")
    for units in model.index_sets:
        sample, *_ = factors = model.get_factors(units)
        if not isinstance(sample, UnivariateSample):
            from symstat.render.joint_description import describe_units

            yield from describe_units(factors, model)
            continue
        if sample.mixing and not sample.censoring:
            yield from _describe_mixture(sample, sample.mixing, model)
            continue
        yield _describe_sample(sample.uncensored)
        yield _describe_density(sample.uncensored, model)
        if sample.censoring:
            yield _describe_censoring(sample.variable, sample.censoring)
    yield from _describe_symbols(model.uncensored)


def _describe_mixture(
    sample: UnivariateSample, mixing: Mixing, model: StatisticalModel
) -> Iterator[Line]:
    from symstat.render import mixture_description

    yield _introduce_mixture(sample)
    yield from mixture_description.describe_stages(mixing)
    verb = "Summing" if mixing.latent.discrete else "Integrating"
    noun = "mass function" if sample.family.discrete else "density"
    yield make_sentence("{} over {} gives the marginal {}", verb, mixing.latent.variable, noun)
    yield mixture_description.insert_marginalization(
        _describe_density(sample, model), mixing, sample.family, model.assumptions
    )
    yield from mixture_description.name_marginal(sample.family, model.assumptions)


def describe_data(model: StatisticalModel, data: Mapping[sp.Symbol, Any]) -> Iterator[Sentence]:
    """Yield sentences that list `data`, if it is small enough, so that a problem is
    self-contained.
    """
    columns = getattr(data, "recorded", None) or data
    columns = {key: column for key, column in columns.items() if key.is_commutative}
    has_only_responses = sum(not is_weights_key(key) for key in columns) == len(model.index_sets)
    leading = {get_weights_key(units.variables[0].symbol) for units in model.index_sets}
    for key, column in columns.items():
        if is_weights_key(key):
            if len(column) <= _MAX_LISTED_VALUES and key in leading:
                kind = "weights" if (column % 1).any() else "counts"
                yield make_sentence("Their {} are {}.", kind, _list_values(column))
        elif len(column) <= _MAX_LISTED_VALUES:
            yield make_sentence("The observed values of {} are {}.", key, _list_values(column))
        elif has_only_responses and len(column) <= _MAX_COUNTED_VALUES:
            values, indexes = np.unique(column, return_inverse=True)
            if len(values) <= _MAX_DISTINCT_VALUES:
                pairs = zip(values, np.bincount(indexes, get_weights(columns, key)), strict=True)
                listing = ", ".join(
                    f"{_format_number(v)} ({_format_number(count)})" for v, count in pairs
                )
                yield make_sentence(
                    "The observed values of {}, with their counts, are {}.", key, listing
                )


def _list_values(column: Any) -> str:
    return ", ".join(map(_format_number, column.tolist()))


def _format_number(value: float) -> str:
    return f"{value:.15g}".replace("-", "−")


def _list_observations(sample: UnivariateSample) -> sp.Basic:
    indices = [1, 2] if sample.size == 2 else [1, None, sample.size]
    names = [
        ELLIPSIS if k is None else Random(Observation(sample.variable, sample.observations, k))
        for k in indices
    ]
    return Values(*names)


def _introduce_mixture(sample: UnivariateSample) -> Sentence:
    if sample.size == 1:
        return make_sentence("Let {} be one observation from a mixture.", Random(sample.variable))
    return make_sentence("Let {} be independent.", _list_observations(sample))


def _describe_sample(sample: UnivariateSample) -> Sentence:
    family, size = sample.family, sample.size
    kind = "mass function" if family.discrete else "density"
    if not (family.discrete or family.continuous):
        kind = "this density on intervals and mass at points:"
    if size == 1:
        distribution_text = (
            make_sentence(" from {}", _describe_distribution(sample.named_distribution))
            if sample.named_distribution
            else ""
        )
        return make_sentence(
            "Let {} be one observation{}, with {}", Random(family.variable), distribution_text, kind
        )
    observations = _list_observations(sample)
    if sample.covariates:
        distribution_text = (
            make_sentence(
                " the distribution {} and", _describe_distribution(sample.named_distribution)
            )
            if sample.named_distribution
            else ""
        )
        template = "Let {} be independent. At a fixed value of {}, an observation has{} {}"
        return make_sentence(template, observations, sample.covariates, distribution_text, kind)
    distribution_text = (
        make_sentence(" from {}", _describe_distribution(sample.named_distribution))
        if sample.named_distribution
        else ""
    )
    return make_sentence(
        "Let {} be a random sample{}, with {}", observations, distribution_text, kind
    )


def _describe_censoring(x: sp.Symbol, censoring: Censoring) -> Sentence:
    d, side = censoring.indicator, "right" if censoring.side > 0 else "left"
    if censoring.status is not None:
        how = make_sentence("The units with {} are censored on the {}", censoring.status, side)
        if censoring.start.free_symbols:
            beyond = "below the least" if censoring.side > 0 else "above the greatest"
            how = make_sentence(f"{{}}, none of them {beyond} exact value", how)
    else:
        extreme = "smallest" if censoring.side > 0 else "largest"
        how = make_sentence(
            "Only the {} {} are seen, and the rest are censored there", censoring.failures, extreme
        )
    return make_sentence(
        "{}. From here on {} is the value recorded, with {} if it is exact and {} if censored.",
        how, x, Run(d, "=", 1), Run(d, "=", 0),
    )  # fmt: skip


def _describe_distribution(distribution: Law) -> Sentence:
    """Name `distribution`. A name of several words is text in the catalog's spelling, so it can
    wrap.
    """
    entry = find_entry(distribution.family)
    if entry is None or not distribution.arguments or not _is_several_words(entry):
        return make_sentence("{}", distribution)
    return make_sentence("{}({})", entry.name, Values(*distribution.arguments))


def _is_several_words(entry: CatalogEntry) -> bool:
    return "_" in entry.key and (len(entry.name) >= 12 or "–" in entry.name)


def _describe_density(sample: UnivariateSample, model: StatisticalModel) -> Chain:
    family = sample.family
    parameters = [theta for theta in model.parameters if theta in family.free_symbols]
    subscripts = [Random(family.variable)] if len(model.index_sets) > 1 else []
    name = make_label("density", family.variable, given=parameters, sub=subscripts)
    if family.discrete or family.continuous:
        is_contiguous = all(
            after.low - before.high == int(family.discrete)
            for before, after in zip(family.pieces, family.pieces[1:], strict=False)
        )
        if is_contiguous and not family.density.has(sp.Piecewise):
            merged = Piece(family.density, family.low, family.high, family.discrete)
            return Chain(
                name, (("=", family.density),), where=(_format_piece_support(family, merged),)
            )
    branches = [
        sp.Tuple(piece.density, _format_piece_support(family, piece)) for piece in family.pieces
    ]
    if len(branches) == 1:
        return Chain(name, (("=", branches[0][0]),), where=(branches[0][1],))
    return Chain(name, (("=", sp.Basic.__new__(sp.Piecewise, *branches)),))


def _format_piece_support(family: Family, piece: Piece) -> sp.Basic:
    """Return the support of `piece`: 0 < x < θ, or x = 0, 1, 2, …."""
    x, low, high = family.variable, piece.low, piece.high
    if piece.discrete:
        return format_integer_range(x, low, high)
    atoms = {p.low for p in family.pieces if p.is_point}
    left = (
        "<="
        if low == family.low and low.is_finite and not (family.open_endpoints[0] or low in atoms)
        else "<"
    )
    right = (
        "<"
        if high.is_infinite or high in atoms or (high == family.high and family.open_endpoints[1])
        else "<="
    )
    if high.is_infinite and not low.is_infinite:
        return Run(x, left.replace("<", ">"), low)
    return Run(low, left, x, right, high)


def _describe_symbols(model: StatisticalModel) -> Iterator[Sentence]:
    """Yield sentences on the unknown and known symbols with their ranges, then other conditions."""
    sizes = {symbol for sample in model.factors for symbol in sample.size.free_symbols}
    remaining = [c for c in model.assumptions.conditions if not _is_trivial_size_bound(c, sizes)]

    def describe_symbol(symbol: sp.Symbol) -> Sentence:
        bounds = [c for c in remaining if _is_numeric_bound(c, symbol)]
        if len(bounds) > 2 or (len(bounds) == 2 and bounds[0].rel_op[0] == bounds[1].rel_op[0]):
            bounds = []
        remaining[:] = [c for c in remaining if c not in bounds]
        integer_note = " (an integer)" if symbol.is_integer else ""
        return make_sentence("{}{}", _attach_range(symbol, bounds), integer_note)

    unknown, known = (
        list(map(describe_symbol, group)) for group in (model.parameters, model.known)
    )
    clauses = []
    if unknown:
        clauses.append(
            make_sentence("The unknown parameter{} {}", "s are" if unknown[1:] else " is", unknown)
        )
    if known:
        prefix_text = "the" if unknown else "The"
        clauses.append(
            make_sentence(
                "{} known constant{} {}", prefix_text, "s are" if known[1:] else " is", known
            )
        )
    if clauses:
        yield make_sentence("; ".join(["{}"] * len(clauses)) + ".", *clauses)
    definitions = [Run(sp.Symbol(name), "=", value) for name, value in model.definitions]
    if remaining or definitions:
        yield make_sentence(
            "It is given that {}.", [*definitions, *([Conditions(*remaining)] if remaining else [])]
        )


def _attach_range(symbol: sp.Symbol, bounds: list[sp.Basic]) -> sp.Basic:
    if len(bounds) < 2:
        return bounds[0] if bounds else symbol
    high, low = sorted(bounds, key=lambda bound: bound.rel_op)
    return Run(symbol, "in", sp.Interval(low.rhs, high.rhs, low.rel_op == ">", high.rel_op == "<"))


def _is_numeric_bound(condition: sp.Basic, symbol: sp.Symbol) -> bool:
    is_inequality = isinstance(condition, sp.Gt | sp.Ge | sp.Lt | sp.Le)
    return is_inequality and condition.lhs == symbol and bool(condition.rhs.is_number)


def _is_trivial_size_bound(condition: sp.Basic, sizes: set[sp.Symbol]) -> bool:
    return any(
        condition in (sp.Ge(n, 1, evaluate=False), sp.Gt(n, 0, evaluate=False)) for n in sizes
    )

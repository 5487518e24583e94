"""The factors of a sample of tuples, some of whose variables may be latent."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.builder.measures import NoFormulaError
from symstat.builder.unresolved_family import ConditionalFamily, SymbolResolution
from symstat.errors import InputError
from symstat.models.factor import Factor
from symstat.models.index_set import IndexSet, Variable
from symstat.models.mixing import Mixing
from symstat.models.univariate_sample import UnivariateSample


def build_tuple_factors(
    families: Sequence[ConditionalFamily], size: sp.Expr, covariates: Sequence[sp.Symbol]
) -> tuple[Factor, ...]:
    """Return a factor for each of `families`, all on one index set of `size` units."""
    variables = (
        *(Variable(f.family.variable, "observed") for f in families),
        *(Variable(symbol, "covariate") for symbol in covariates),
    )
    units = IndexSet(size, variables)
    return tuple(Factor(f.family, units, f.named_distribution, joint=f.joint) for f in families)


def build_indexed_factors(
    families: Sequence[ConditionalFamily],
    size: sp.Expr,
    covariates: Sequence[sp.Symbol],
    unit_variables: Sequence[Variable],
    resolution: SymbolResolution,
) -> tuple[Factor, ...]:
    """Return the factors of a sample with lags or indexed parameters, its `unit_variables`."""
    factors = build_tuple_factors(families, size, covariates)
    symbols = {s.name: s for f in factors for s in (*f.family.free_symbols, f.variable)}
    resolved = (
        Variable(
            symbols.get(v.symbol.name, resolution(v.symbol)),
            v.role,
            None if v.source is None else symbols[v.source.name],
            None if v.start is None else resolution(v.start),
            tuple(map(resolution, v.levels)),
            None if v.count is None else resolution(v.count),
        )
        for v in unit_variables
    )
    units = IndexSet(size, (*factors[0].index_set.variables, *resolved))
    return tuple(replace(factor, index_set=units) for factor in factors)


def build_observed_factors(
    families: Sequence[ConditionalFamily],
    size: sp.Expr,
    covariates: Sequence[sp.Symbol],
    latent_names: Collection[str],
    assumptions: Assumptions,
) -> tuple[Factor, ...]:
    """Return the factors of the variables that are not in `latent_names`."""
    latent = [f.family.variable for f in families if f.family.variable.name in latent_names]
    if not latent:
        return build_tuple_factors(families, size, covariates)
    if len(latent) == len(families):
        raise InputError(f"--latent leaves no observed variable beside {latent[0]}")
    from symstat.builder.joint.latent import marginalize_variables

    try:
        first, *others = marginalize_variables(families, latent, assumptions)
    except NoFormulaError as reason:
        raise InputError(f"the marginal density of the observed variables {reason}") from None
    if others:
        return build_tuple_factors([first, *others], size, covariates)
    sample = UnivariateSample.create(
        first.family, size, tuple(covariates), first.named_distribution
    )
    prior, child, *_ = families
    if len(families) == 2 and prior.family.variable in latent and not child.joint:
        names = (child.named_distribution, prior.named_distribution)
        sample = replace(sample, mixing=Mixing(child.family, prior.family, *names))
    return (sample,)

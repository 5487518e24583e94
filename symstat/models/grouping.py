"""The groups of a model with indexed parameters, each of which is an ordinary sample."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import sympy as sp

from symstat.algebra.groups import GroupMean, GroupSize
from symstat.algebra.sample import (
    Observations,
    SampleMean,
    SampleProduct,
    SampleSum,
    SampleVariance,
    Summary,
)
from symstat.errors import InputError
from symstat.models.factor import Factor
from symstat.models.index_set import IndexSet, Variable
from symstat.models.model import NotUnivariateError, StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.records import record


@record
class Grouping:
    """A group is the units at one level of the factors, or without factors a single unit."""

    model: StatisticalModel

    @cached_property
    def units(self) -> IndexSet:
        units, *others = self.model.index_sets
        if others:
            raise InputError("with indexed parameters, every sample must share one of them")
        return units

    @property
    def observations(self) -> Observations:
        return self.units.observations

    @cached_property
    def _parameter(self) -> Variable:
        return next(v for v in self.units.variables if v.role == "parameter")

    @property
    def levels(self) -> tuple[sp.Symbol, ...]:
        return self._parameter.levels

    @property
    def count(self) -> sp.Expr:
        """The number of groups."""
        return self._parameter.count if self.levels else self.units.size

    @property
    def size(self) -> sp.Expr:
        """The number of units in the current unit's group."""
        return GroupSize(*self.levels) if self.levels else sp.S.One

    @property
    def noun(self) -> str:
        return "group" if self.levels else "unit"

    @property
    def shared_parameters(self) -> tuple[sp.Symbol, ...]:
        return tuple(t for t in self.model.parameters if t not in self.model.indexed_parameters)

    @cached_property
    def size_symbol(self) -> sp.Expr:
        """The sample size in `single_model`."""
        name = "_".join(["n", *(g.name for g in self.levels)])
        return sp.Symbol(name, integer=True, positive=True) if self.levels else sp.S.One

    @cached_property
    def single_model(self) -> StatisticalModel:
        """The model of one group, in which each indexed parameter is a scalar."""
        return self.build_scalar_model(self.size_symbol)

    def build_scalar_model(self, size: sp.Expr) -> StatisticalModel:
        """Return the model of `size` units that share one value of each indexed parameter."""
        model, used = self.model, set().union(*(f.family.free_symbols for f in self.model.factors))
        covariates = tuple(c for c in self.units.get_symbols("covariate") if c in used)
        factors: tuple[Factor, ...]
        if len(model.factors) == 1 or (
            size == 1 and not any(f.random_parents for f in model.factors)
        ):
            factors = tuple(
                UnivariateSample.create(f.family, size, covariates, f.named_distribution)
                for f in model.factors
            )
        else:
            kept = (
                v for v in self.units.variables if v.role == "observed" or v.symbol in covariates
            )
            units = IndexSet(size, tuple(kept))
            factors = tuple(replace(factor, index_set=units) for factor in model.factors)
        counts = sp.Tuple(self.count, self.units.size).free_symbols - used - size.free_symbols
        return replace(
            model,
            factors=factors,
            known=tuple(c for c in model.known if c not in counts),
            assumptions=model.assumptions.drop_conditions_on(*counts),
        )

    def average_in_group(self, term: sp.Expr) -> sp.Expr:
        """Return the mean of `term` over the current unit's group, summand by summand."""
        if not self.levels:
            return term
        parts = (
            self.split_group_factor(summand) for summand in sp.Add.make_args(sp.expand_mul(term))
        )
        return sp.Add(*(c if u == 1 else c * GroupMean(u, *self.levels) for c, u in parts))

    def split_group_factor(self, product: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """Return the factor of `product` that is constant within a group, and the other factor."""
        varying = set(self.units.get_symbols("observed", "covariate")) - set(self.levels)

        def is_varying(factor: sp.Expr) -> bool:
            means = dict.fromkeys(factor.atoms(GroupMean), sp.Dummy())
            outer = factor.xreplace(dict.fromkeys(factor.atoms(Summary), sp.Dummy()) | means)
            return bool(outer.free_symbols & varying)

        inner, constant = sp.sift(sp.Mul.make_args(product), is_varying, binary=True)
        return sp.Mul(*constant), sp.Mul(*inner)

    def restore_formula(self, formula: sp.Basic) -> sp.Basic:
        """Return `formula` of `single_model` for the group of the current unit."""
        if not self.levels:
            return formula.replace(lambda e: isinstance(e, Summary), lambda e: e.term)
        return self._restore_summaries(formula).xreplace({self.size_symbol: self.size})

    def _restore_summaries(self, formula: sp.Basic) -> sp.Basic:
        if not formula.has(Summary):
            return formula
        if not isinstance(formula, Summary):
            return formula.func(*map(self._restore_summaries, formula.args))
        term, size = self._restore_summaries(formula.term), self.size_symbol
        if isinstance(formula, SampleMean | SampleSum):
            return self.average_in_group(term) * (size if formula.func is SampleSum else 1)
        if isinstance(formula, SampleProduct):
            return sp.exp(size * GroupMean(sp.log(term), *self.levels))
        if isinstance(formula, SampleVariance):
            square = (term - self.average_in_group(term)) ** 2
            return GroupMean(square, *self.levels) * size / (size - 1)
        raise NotUnivariateError(
            f"the {formula.function_name} of a group has no notation: analyze one group at a time"
        )

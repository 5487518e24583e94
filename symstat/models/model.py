"""A model: a product of conditional densities, its parameters, and the assumptions on them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import field, replace
from functools import cached_property

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.deadline import ComputationAbortedError
from symstat.algebra.display_nodes import choose_unused_name
from symstat.models.factor import Factor
from symstat.models.index_set import IndexSet
from symstat.models.parameter_space import ParameterSpace
from symstat.models.univariate_sample import UnivariateSample
from symstat.records import record


class NotUnivariateError(ComputationAbortedError):
    """A theorem about independent scalar observations was applied to another model."""


@record
class StatisticalModel:
    """The joint density is the product of `factors`, in which parents precede their children.

    A parameter that is a variable of an index set has one value for each unit. `assumptions`
    contains every condition on the parameters, constants, covariates and sizes. `name` is for
    printing: no rule may read it. `definitions` are the names that an equation such as b = 2a
    eliminated, which a target may still use. With latent variables, `factors` are those of the
    marginal distribution, and `complete_factors` those of the complete data.
    """

    factors: tuple[Factor, ...]
    parameters: tuple[sp.Symbol, ...]
    known: tuple[sp.Symbol, ...]
    assumptions: Assumptions
    name: str = field(default="", compare=False)
    definitions: tuple[tuple[str, sp.Expr], ...] = field(default=(), compare=False)
    complete_factors: tuple[Factor, ...] = field(default=(), compare=False, kw_only=True)

    @cached_property
    def is_univariate(self) -> bool:
        return all(isinstance(factor, UnivariateSample) for factor in self.factors)

    @cached_property
    def has_matrices(self) -> bool:
        """Whether a symbol is a vector or a matrix. Those are noncommutative."""
        return not all(symbol.is_commutative for symbol in self.symbols.values())

    @cached_property
    def samples(self) -> tuple[UnivariateSample, ...]:
        """The factors as independent univariate samples. Only this guard gives that view."""
        if not self.is_univariate:
            raise NotUnivariateError("this is derived only for independent scalar observations")
        return tuple(factor for factor in self.factors if isinstance(factor, UnivariateSample))

    @cached_property
    def index_sets(self) -> tuple[IndexSet, ...]:
        return tuple(dict.fromkeys(factor.index_set for factor in self.factors))

    @cached_property
    def indexed_parameters(self) -> tuple[sp.Symbol, ...]:
        """The parameters that have one value for each unit."""
        indexed = {s for units in self.index_sets for s in units.get_symbols("parameter")}
        return tuple(theta for theta in self.parameters if theta in indexed)

    @property
    def lag_symbols(self) -> tuple[sp.Symbol, ...]:
        return tuple(lag.symbol for units in self.index_sets for lag in units.lags)

    @property
    def has_tuples(self) -> bool:
        """Whether some unit has several observed variables."""
        return len(self.factors) > len(self.index_sets)

    @property
    def latent_variables(self) -> tuple[sp.Symbol, ...]:
        observed = {factor.variable.name for factor in self.factors}
        return tuple(f.variable for f in self.complete_factors if f.variable.name not in observed)

    @property
    def complete_data_model(self) -> StatisticalModel:
        """The model in which the latent variables are observed too."""
        return replace(self, factors=self.complete_factors or self.factors, complete_factors=())

    def get_factors(self, index_set: IndexSet) -> tuple[Factor, ...]:
        return tuple(factor for factor in self.factors if factor.index_set == index_set)

    def list_ancestral_factors(self, symbols: Iterable[sp.Symbol]) -> list[Factor]:
        """Return the factors of the variables in `symbols` and of their ancestors, in order."""
        needed = set(symbols)
        for factor in reversed(self.factors):
            if factor.variable in needed:
                needed.update(factor.random_parents)
        return [factor for factor in self.factors if factor.variable in needed]

    def get_support(self, symbol: sp.Symbol) -> tuple[sp.Basic, ...]:
        """Return the conditions that an observed variable, or a lag, satisfies almost surely.

        A lag inherits the bounds of its source that are the same for every unit and that its
        starting value satisfies.
        """
        for factor in self.factors:
            if factor.variable == symbol:
                return factor.family.support
            for lag in factor.index_set.lags:
                if (lag.symbol, lag.source) == (symbol, factor.variable):
                    return tuple(
                        bound.func(symbol, bound.rhs, evaluate=False)
                        for bound in factor.family.support
                        if not factor.observations.is_varying(bound.rhs)
                        and self.assumptions.decide(bound.func(lag.start, bound.rhs))
                    )
        return ()

    @property
    def iid(self) -> UnivariateSample | None:
        """The one sample, if the observations are identically distributed."""
        first, *others = self.factors
        return (
            first
            if isinstance(first, UnivariateSample) and not (others or first.covariates)
            else None
        )

    @property
    def leading_iid_factor(self) -> Factor | None:
        """The first factor, if the units are one random sample of scalars or of tuples."""
        units, *others = self.index_sets
        is_iid = not others and all(variable.role == "observed" for variable in units.variables)
        return self.factors[0] if is_iid else None

    @property
    def censored(self) -> bool:
        """Whether a sample is censored by a status or at a failure. Its family then gives the
        likelihood but not the distribution of the data.
        """
        return self.is_univariate and any(sample.censoring for sample in self.samples)

    @cached_property
    def uncensored(self) -> StatisticalModel:
        """The model of the uncensored lifetimes."""
        if not self.censored:
            return self
        times = [sample.censoring.time for sample in self.samples if sample.censoring]
        samples = tuple(sample.uncensored for sample in self.samples)
        return replace(
            self, factors=samples, assumptions=self.assumptions.drop_conditions_on(*times)
        )

    @property
    def space(self) -> ParameterSpace:
        return ParameterSpace(self.parameters, self.assumptions)

    @cached_property
    def constant_assumptions(self) -> Assumptions:
        """The assumptions on the constants and sizes that contain no parameter."""
        return self.assumptions.drop_conditions_on(*self.parameters)

    @cached_property
    def domain(self) -> Assumptions:
        """The assumptions, and that every observation lies in the support."""
        random = (s for units in self.index_sets for s in units.get_symbols("observed", "lag"))
        return self.assumptions.add_conditions(
            *(c for symbol in random for c in self.get_support(symbol))
        )

    @cached_property
    def symbols(self) -> dict[str, sp.Symbol]:
        """Every symbol of the model, by name."""
        unit_symbols = [
            symbol
            for units in self.index_sets
            for symbol in (*units.observations.variables, *units.size.free_symbols)
        ]
        return {symbol.name: symbol for symbol in (*self.parameters, *self.known, *unit_symbols)}

    @property
    def defined_sizes(self) -> dict[sp.Symbol, sp.Expr]:
        """The sizes that are fixed, but remain symbols while the results are derived."""
        values = dict(self.definitions)
        return {s.size: values[str(s.size)] for s in self.index_sets if str(s.size) in values}

    def has_parameter(self, expr: sp.Basic) -> bool:
        return not expr.free_symbols.isdisjoint(self.parameters)

    def create_unique_symbol(self, *names: str, **assumptions: bool) -> sp.Symbol:
        """Return a real symbol with the first of `names` that the model does not use."""
        used_names = {*self.symbols, *dict(self.definitions), *map(str, self.latent_variables)}
        if self.censored:
            used_names |= {s.censoring.indicator.name for s in self.samples if s.censoring}
        return sp.Symbol(choose_unused_name(names, used_names), **{"real": True, **assumptions})


@record
class Target:
    """A function of the parameters to estimate, and the `text` that the user typed for it.

    `number` counts from 1 among several targets of a request, and is None for a single target.
    """

    text: str
    value: sp.Expr
    number: int | None = field(default=None, compare=False)

    def create_name(self, model: StatisticalModel, *candidates: str) -> str:
        """Return an unused name from `candidates`, with the subscript `number` if there is one."""
        letter = model.create_unique_symbol(*candidates).name
        return str(model.create_unique_symbol(f"{letter}{self.number or ''}").name)

"""A small instance of a model with indexed parameters, on which the numerical checks can run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.sample import (
    Observations,
    SampleMax,
    SampleMean,
    SampleMin,
    SampleProduct,
    SampleSum,
    Summary,
)
from symstat.models.factor import Factor
from symstat.models.index_set import IndexSet, Variable
from symstat.models.model import StatisticalModel
from symstat.records import record

# The scalar that each variable of an index set becomes at one unit.
UnitSymbols: TypeAlias = dict[sp.Symbol, sp.Expr]

_REDUCTIONS = {
    SampleSum: sp.Add,
    SampleMean: lambda *terms: sp.Add(*terms) / len(terms),
    SampleProduct: sp.Mul,
    SampleMin: sp.Min,
    SampleMax: sp.Max,
}


@record
class ModelInstance:
    """`model` has one scalar for each unit of each variable in `observations`.

    Those scalars form the index set `index_set`, of size 1.
    """

    model: StatisticalModel
    observations: Observations
    units: tuple[UnitSymbols, ...]
    index_set: IndexSet

    def convert(self, formula: sp.Basic, unit_index: int = 0) -> sp.Basic:
        """Return `formula` in the instance. A free variable takes its value at `unit_index`."""
        scalar = self._expand_summaries(formula).xreplace(self.units[unit_index])
        if self.observations.size.is_Symbol:
            scalar = scalar.xreplace({self.observations.size: sp.Integer(len(self.units))})
        return self._bind_data(scalar)

    def convert_by_parameter(
        self, formulas: Mapping[sp.Symbol, sp.Expr]
    ) -> dict[sp.Symbol, sp.Expr]:
        """Return the formula of each scalar parameter, from one for each original parameter."""
        return {
            unit.get(theta, theta): self.convert(formula, index)
            for theta, formula in formulas.items()
            for index, unit in enumerate(self.units)
            if index == 0 or theta in unit
        }

    def _expand_summaries(self, formula: sp.Basic) -> sp.Basic:
        if not formula.has(self.observations):
            return formula
        if not (isinstance(formula, Summary) and formula.observations == self.observations):
            return formula.func(*map(self._expand_summaries, formula.args))
        if formula.func not in _REDUCTIONS:
            raise NotImplementedError(f"{formula.function_name} has no expansion over the units")
        term = self._expand_summaries(formula.term)
        return _REDUCTIONS[formula.func](*(term.xreplace(unit) for unit in self.units))

    def _bind_data(self, formula: sp.Basic) -> sp.Basic:
        if isinstance(formula, sp.Expr):
            return SampleSum(formula, self.index_set.observations)
        return formula.func(*map(self._bind_data, formula.args)) if formula.args else formula


@lru_cache(maxsize=32)
def instantiate(model: StatisticalModel, unit_count: int) -> ModelInstance:
    """Return the instance with `unit_count` units, or with their fixed number if there is one."""
    original, *others = (units for units in model.index_sets if units.get_symbols("parameter"))
    if others:
        raise NotImplementedError("only one index set may have parameters")
    count = int(original.size) if original.size.is_Integer else unit_count
    units = _create_unit_symbols(original, count)
    variables = (
        Variable(unit[variable.symbol], role)
        for role in ("observed", "covariate")
        for unit in units
        for variable in original.variables
        if variable.role == role
    )
    index_set = IndexSet(sp.S.One, tuple(variables))
    size = {original.size: sp.Integer(count)} if original.size.is_Symbol else {}
    factors = [
        Factor(factor.family.subs(unit | size), index_set)
        for unit in units
        for factor in model.get_factors(original)
    ]
    factors += (
        replace(factor, index_set=replace(factor.index_set, size=factor.size.xreplace(size)))
        for factor in model.factors
        if factor.index_set != original
    )
    parameters = (unit.get(theta, theta) for theta in model.parameters for unit in units)
    conditions = (c.xreplace(unit | size) for c in model.assumptions.conditions for unit in units)
    assumptions = Assumptions().add_conditions(*conditions)
    scalar = StatisticalModel(
        tuple(factors), tuple(dict.fromkeys(parameters)), model.known, assumptions
    )
    return ModelInstance(scalar, original.observations, units, index_set)


def _create_unit_symbols(index_set: IndexSet, count: int) -> tuple[UnitSymbols, ...]:
    units: list[UnitSymbols] = []
    for index in range(1, count + 1):
        symbols = index_set.get_symbols("observed", "covariate", "parameter")
        unit = {s: sp.Symbol(f"{s.name}[{index}]", **s.assumptions0) for s in symbols}
        unit |= {
            lag.symbol: units[-1][lag.source] if units else lag.start for lag in index_set.lags
        }
        units.append(unit)
    return tuple(units)

"""A sample that falls into k cells, each with its own probability."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.functions import Indicator
from symstat.algebra.groups import CellSum
from symstat.algebra.sample import SampleMean, SampleSum
from symstat.models.model import StatisticalModel
from symstat.records import record


@record
class Cells:
    """The cells are `index` = 1, …, `count`, and `own_probability` is that of a unit's cell."""

    model: StatisticalModel
    index: sp.Symbol
    count: sp.Symbol
    own_probability: sp.Symbol

    @property
    def probability(self) -> sp.Symbol:
        return self.model.parameters[0]

    @property
    def size(self) -> sp.Expr:
        return self.model.factors[0].size

    @property
    def frequency(self) -> sp.Expr:
        """The number of units in the cell."""
        sample = self.model.factors[0]
        return SampleSum(Indicator(sp.Eq(sample.variable, self.index)), sample.observations)

    @property
    def proportion(self) -> sp.Expr:
        return SampleMean(*self.frequency.args)

    def is_varying(self, formula: sp.Expr) -> bool:
        return any(s == self.index or s.name.endswith("[j]") for s in formula.free_symbols)

    def sum_over_cells(self, term: sp.Expr) -> sp.Expr:
        return CellSum(term, self.index, self.count) if self.is_varying(term) else self.count * term

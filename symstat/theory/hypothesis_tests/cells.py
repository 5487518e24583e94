"""Observed and expected counts, in a model that leaves the probability of each cell free."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.functions import Indicator
from symstat.algebra.sample import SampleMean, SampleSum, Summary
from symstat.algebra.simplify import simplify
from symstat.models.atoms import list_atoms
from symstat.models.model import StatisticalModel
from symstat.records import record
from symstat.theory.hypothesis_tests.null_fit import ParameterFit


@record
class CellCounts:
    """For each sample, the count of each of its values, and the mean of that count."""

    model: StatisticalModel
    counts: tuple[tuple[sp.Expr, ...], ...]
    means: tuple[tuple[sp.Expr, ...], ...]

    @classmethod
    def from_model(cls, model: StatisticalModel) -> CellCounts | None:
        """Return the cell counts, or None unless the parameters are coordinates for the cell
        probabilities and some sample has more than two cells.
        """
        if not model.is_univariate:
            return None
        counts, means = [], []
        for sample in model.samples:
            if sample.covariates or sample.size == 1 or not (atoms := list_atoms(sample.family)):
                return None
            events = (Indicator(sp.Eq(sample.variable, at)) for at, _ in atoms)
            counts.append(tuple(SampleSum(event, sample.observations) for event in events))
            means.append(tuple(sample.size * mass for _, mass in atoms))
        free_means = [mean for sample_cells in means for mean in sample_cells[:-1]]
        if len(free_means) != len(model.parameters) or len(free_means) == len(means):
            return None
        determinant = sp.Matrix(free_means).jacobian(model.parameters).det(method="berkowitz")
        is_nonsingular = model.assumptions.make_strict().is_nonzero(
            simplify(determinant, model.assumptions)
        )
        return cls(model, tuple(counts), tuple(means)) if is_nonsingular else None

    def list_observed_expected(self, fit: ParameterFit) -> list[tuple[sp.Expr, sp.Expr]]:
        """Return each observed count paired with its expected count under `fit`."""
        pairs = zip(sum(self.counts, ()), sum(self.means, ()), strict=True)
        return [(count, self._express_in_counts(fit(mean))) for count, mean in pairs]

    def _express_in_counts(self, expected: sp.Expr) -> sp.Expr:
        """Factor `expected` in the counts, writing 1 minus some proportions as the other cells'
        proportion.
        """
        if not expected.has(Summary):
            return expected
        totals = {
            sample_cells[0].observations: sp.Add(*sample_cells) for sample_cells in self.counts
        }
        sizes = {total: observations.size for observations, total in totals.items()}
        expected = expected.replace(SampleMean, lambda term, of: SampleSum(term, of) / totals[of])
        symbols = {count: sp.Dummy(positive=True) for count in expected.atoms(Summary)}
        symbols |= {
            count: sp.Dummy(positive=True) for sample_cells in self.counts for count in sample_cells
        }
        size_substitution = {
            n: total.xreplace(symbols) for total, n in sizes.items() if n.is_Symbol
        }
        product = sp.factor(expected.xreplace(symbols).xreplace(size_substitution))
        return product.xreplace({v: count for count, v in symbols.items()}).subs(sizes)

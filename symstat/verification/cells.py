"""Checks of formulas in the cell j, on instances with 3 and 4 cells."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import sympy as sp

from symstat.algebra.groups import CellSum
from symstat.algebra.sample import Observations
from symstat.engine.solver import RefutedError
from symstat.engine.step import Check, Verification, make_sentence
from symstat.models.cells import Cells
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.values import Array, Point
from symstat.records import record

_COUNTS = ((4, 1, 3), (2, 5, 1, 3))
_PRIOR_DRAWS = 200_000


@record
class CellInstance:
    """The `counts` of the cells, and the values of each symbol at every cell."""

    cells: Cells
    counts: Array
    values: Point

    @property
    def probabilities(self) -> Array:
        return self.values[self.cells.probability]

    def evaluate_at_cells(self, formula: sp.Expr) -> Array:
        cells, sample = self.cells, self.cells.model.factors[0]
        totals = {total: sp.Dummy() for total in formula.atoms(CellSum)}
        values = {s: self.evaluate_at_cells(total.args[0]).sum() for total, s in totals.items()}
        codes = np.repeat(np.arange(len(self.counts)), self.counts)
        data = {sample.variable: codes + 1.0, cells.own_probability: self.probabilities[codes]}
        size = sp.Integer(len(codes))
        scalar = formula.xreplace(totals).xreplace(dict.fromkeys(cells.size.free_symbols, size))
        return np.broadcast_to(evaluate(scalar, self.values | values, data), self.counts.shape)

    def compute_information(self, probabilities: Array) -> Array:
        """Return the covariance of the score for all the cells but the last."""
        scores = np.vstack(
            [
                np.diag(1 / probabilities[:-1]),
                np.full(len(probabilities) - 1, -1 / probabilities[-1]),
            ]
        )
        return np.asarray(self.counts.sum() * scores.T @ (probabilities[:, None] * scores))

    def draw_posterior(self, concentration: sp.Expr) -> tuple[Array, Array]:
        """Return draws from a Dirichlet prior, and the likelihood of each."""
        draws = np.random.default_rng(0).dirichlet(
            self.evaluate_at_cells(concentration), _PRIOR_DRAWS
        )
        return draws, np.prod(draws**self.counts, axis=1)


def check_on_cells(
    cells: Cells,
    formula: sp.Expr,
    compute_reference: Callable[[CellInstance], Array | float],
    description: str,
    kind: Verification = "numeric",
    totals_one: tuple[sp.Expr, ...] = (),
) -> Check:
    """Check that `formula` equals the reference at each cell. The symbols `totals_one` total 1."""
    generator = np.random.default_rng(1)
    symbols = formula.atoms(sp.Symbol).union(*(e.free_symbols for e in totals_one))
    variables = {v for units in formula.atoms(Observations) for v in units.variables}
    for pattern in _COUNTS:
        counts, k = np.array(pattern), len(pattern)
        if cells.size.is_Integer:
            counts = np.bincount(
                np.resize(np.repeat(np.arange(k), counts), int(cells.size)), minlength=k
            )
        values: Point = {}
        for symbol in sp.ordered(
            {*symbols, cells.probability} - variables - cells.size.free_symbols
        ):
            drawn = generator.uniform(1, 3, k if cells.is_varying(symbol) else None)
            values[symbol] = (
                drawn / np.sum(drawn) if symbol in (cells.probability, *totals_one) else drawn
            )
        instance = CellInstance(
            cells, counts, values | {cells.index: np.arange(1.0, k + 1), cells.count: k}
        )
        tolerance = 0.03 if kind == "simulation" else 1e-5
        if not np.allclose(
            instance.evaluate_at_cells(formula), compute_reference(instance), rtol=tolerance, atol=0
        ):
            raise RefutedError("with {} cells, it is false that {}", k, description)
    return Check(kind, make_sentence("with 3 and 4 cells, {}", description))


def check_table_statistic(observations: Observations, statistic: sp.Expr, method: str) -> Check:
    """Check `statistic` against its definition by `method`, on tables of two shapes."""
    x, g = observations.variables
    for shape in ((2, 3), (4, 2)):
        table = np.random.default_rng(shape[0]).integers(1, 9, shape)
        rows, columns = (
            np.repeat(index.ravel() + 1.0, table.ravel()) for index in np.indices(shape)
        )
        totals, common = table.sum(axis=1, keepdims=True), table.sum(axis=0) / table.sum()
        scores = (table / common)[:, :-1] - (table / common)[:, -1:]
        inverse = np.linalg.inv(np.diag(1 / common[:-1]) + 1 / common[-1])
        expected = (
            2 * (table * np.log(table / totals / common)).sum()
            if method == "lr"
            else (scores @ inverse * scores / totals).sum()
        )
        actual = evaluate(statistic, {observations.size: table.sum()}, {x: columns, g: rows})
        if not np.isclose(actual, expected):
            raise RefutedError("the statistic differs from its definition on a table")
    return Check("numeric", make_sentence("agrees with its definition on tables of two shapes"))

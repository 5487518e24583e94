"""A test statistic on one data set, as a function of the value under test."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.sample import Summary
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Check, make_sentence
from symstat.fitting.bracketing import map_distances
from symstat.fitting.implicit import NumericSolution
from symstat.fitting.initial_values import compute_step_sizes
from symstat.fitting.likelihood import get_likelihood
from symstat.fitting.model_fit import FitRequest, ModelFit
from symstat.fitting.statistics import DataFormulaEvaluator, evaluate_on_data
from symstat.numeric.maximization import Array


class InvertedTest:
    """`equations` are the statistic minus its cutoff, and then those of the fits that it needs.

    `null_symbol` stands for the value of `tested` under the null hypothesis. The null fit is
    continued from one evaluation to the next. While `is_constrained`, it may lie on the boundary.
    """

    def __init__(
        self,
        fitting: FitRequest,
        fit: ModelFit,
        equations: tuple[sp.Expr, ...],
        null_symbol: sp.Symbol,
        tested: sp.Expr,
    ) -> None:
        self.model, self.data, self._fit = fitting.model, fitting.data, fit
        self._null_symbol, self._tested = null_symbol, tested
        self._likelihood = get_likelihood(self.model, self.data)
        self.estimate = evaluate_on_data(tested, fit.values, self.data)
        # The equations of the unrestricted fit come first, and `fit` has their solution.
        count = len(fit.estimate.equations)
        count *= equations[1 : 1 + count] == fit.estimate.equations
        self._null_indices = tuple(range(1 + count, len(equations)))
        null_equations = equations[1 + count :]
        known = {null_symbol, *self._likelihood.sizes}
        self.unknowns = sorted(sp.Tuple(*null_equations).free_symbols - known, key=str)
        # The null fit names its unknowns after the parameters.
        names = [theta.name for theta in self.model.parameters]
        self._indices = [
            names.index(u.name if u.name in names else u.name.removesuffix("_0"))
            for u in self.unknowns
        ]
        self._excess = DataFormulaEvaluator(
            [_collect_logarithms(equations[0], null_symbol)], self.data
        )
        self._null_equations = DataFormulaEvaluator(null_equations, self.data)
        self.reset_null_fit()

    def reset_null_fit(self) -> None:
        self._point = self._likelihood.to_point(self._fit.values)
        self.is_constrained, self._is_root = True, True

    def _assign_values(self, value: float, nuisance: Array) -> dict[sp.Symbol, Any]:
        nuisance_values = dict(zip(self.unknowns, map(float, nuisance), strict=True))
        return self._fit.values | nuisance_values | {self._null_symbol: value}

    def compute_excess(self, value: float) -> float:
        """Return the statistic minus its cutoff, or NaN if the null fit was not found."""
        if self.unknowns and not self._update_null_fit(value):
            return np.nan
        return float(self._excess(self._assign_values(value, self._point[self._indices]))[0])

    def _update_null_fit(self, value: float) -> bool:
        from scipy.optimize import root

        solved = root(
            lambda nuisance: self._null_equations(self._assign_values(value, nuisance)),
            self._point[self._indices],
            tol=1e-11,
        )
        point = self._point.copy()
        point[self._indices] = solved.x
        is_parameter = self._tested in self.model.parameters
        if is_parameter:
            point[self.model.parameters.index(self._tested)] = value
        self._is_root = bool(
            np.abs(solved.fun).max() < 1e-7 and self._likelihood.is_in_closure(point[:, None])[0]
        )
        if self._is_root:
            self._point = point
            return True
        return self.is_constrained and is_parameter and self._maximize_profile(value)

    def _maximize_profile(self, value: float) -> bool:
        """Maximize the density's likelihood over the other parameters, boundary included."""
        from scipy.optimize import minimize

        index, start = self.model.parameters.index(self._tested), self._point.copy()
        start[index] = value
        if not np.isfinite(self._likelihood.evaluate_at(start)):
            return False
        axes = np.delete(
            np.diag(compute_step_sizes(self._likelihood.evaluate, start)), index, axis=1
        )
        count = axes.shape[1]
        options = {"initial_simplex": np.eye(count + 1, count, -1), "xatol": 1e-7, "fatol": 1e-11}
        solved = minimize(
            lambda u: -self._likelihood.evaluate_at(start + axes @ u),
            np.zeros(count),
            method="Nelder-Mead",
            options=options,
        )
        if solved.success:
            self._point = start + axes @ solved.x
        return bool(solved.success)

    def solve_at(self, value: float) -> NumericSolution:
        """Return the solution for a `value` at which the statistic equals its cutoff."""
        self.compute_excess(value)
        values = self._assign_values(value, self._point[self._indices])
        return NumericSolution(
            values, root_indices=(0, *(self._null_indices if self._is_root else ()))
        )

    def accept_endpoint(self, endpoint: float) -> NumericSolution:
        """Return `endpoint` as a limit, if the test accepts the values next to it."""
        distance = 1e12 * (abs(self.estimate) or 1)
        value = float(map_distances(self.estimate, endpoint, np.array(distance)))
        if endpoint == self.estimate:
            return NumericSolution(
                self._fit.values | {self._null_symbol: endpoint}, checks=(self._fit.check,)
            )
        if not self.compute_excess(value) < 0:
            raise DeclinedError("a limit of the interval was not found on these data")
        check = Check("numeric", make_sentence("the test accepts the values next to this endpoint"))
        return NumericSolution(self._fit.values | {self._null_symbol: endpoint}, checks=(check,))


def _collect_logarithms(expr: sp.Expr, null_symbol: sp.Symbol) -> sp.Expr:
    """Collect the coefficient of each logarithm of `null_symbol`, so that 0·log 0 evaluates to
    0.
    """
    summed = {log for summary in expr.atoms(Summary) for log in summary.atoms(sp.log)}
    names = {log: sp.Dummy() for log in expr.atoms(sp.log) - summed if log.has(null_symbol)}
    collected = sp.collect(sp.expand_mul(expr.xreplace(names)), list(names.values()))
    return collected.xreplace({name: log for log, name in names.items()})

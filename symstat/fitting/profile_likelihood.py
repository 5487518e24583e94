"""The profile log-likelihood of one data set, in the parameters that have no closed form."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.deadline import check_deadline
from symstat.engine.solver import DeclinedError
from symstat.fitting.initial_values import (
    SUBSAMPLE_SIZE,
    UnconstrainedTransform,
    build_subsample,
    compute_step_sizes,
    list_reference_values,
    list_variable_columns,
)
from symstat.fitting.statistics import DataFormulaEvaluator, count_rows, evaluate_on_data
from symstat.io.load import DataSet, compute_sample_sizes
from symstat.models.model import StatisticalModel
from symstat.numeric.loglikelihood_function import LoglikelihoodFunction
from symstat.numeric.maximization import Array, ObjectiveFunction
from symstat.numeric.weights import count_observations
from symstat.theory.likelihood import build_loglikelihood
from symstat.theory.mle.estimate import MleSolution
from symstat.theory.mle.problem_setup import build_mle_setup


class ProfileLikelihood:
    """The profile on a subsample or on all the data, with derivative-free local maximization."""

    def __init__(
        self, model: StatisticalModel, estimate: MleSolution, data: DataSet, local: bool
    ) -> None:
        self.model, self.estimate, self.data, self.local = model, estimate, data, local
        self.unknowns, self.sizes = estimate.unknowns, compute_sample_sizes(model, data)
        self._subsample = build_subsample(model, data)
        self._observation_count = max(count_observations(data, s.variable) for s in model.factors)
        self.transform = UnconstrainedTransform(
            *np.array([self._compute_range(theta) for theta in self.unknowns]).T
        )

    def _compute_range(self, theta: sp.Symbol) -> tuple[float, float]:
        """Return the endpoints of the range of `theta` that do not depend on other parameters."""
        try:
            intervals = build_mle_setup(self.model, use_endpoints=False).problem.list_intervals(
                theta
            )
        except DeclinedError:
            intervals = []
        declared = self.model.assumptions.compute_bounds(theta)

        def evaluate_fixed_bound(bound: sp.Expr, extremum: Any, default: sp.Expr) -> float:
            parts = bound.args if isinstance(bound, extremum) else (bound,)
            fixed = extremum(*(p for p in parts if not self.model.has_parameter(p)), default)
            return evaluate_on_data(fixed, self.sizes, self.data)

        # An endpoint solved from the support may hold only for some data. If it leaves no range,
        # search the declared one: the likelihood is 0 wherever the data are outside the support.
        for candidates in (intervals or [declared], [declared]):
            low = min(evaluate_fixed_bound(bounds.low, sp.Max, -sp.oo) for bounds in candidates)
            high = max(evaluate_fixed_bound(bounds.high, sp.Min, sp.oo) for bounds in candidates)
            if low <= high:
                break
        return low, high

    def _bind_unknowns(self, point: Array) -> dict[sp.Symbol, Array]:
        return dict(zip(self.unknowns, point, strict=True))

    def _evaluate_on_subsample(self, points: Array) -> Array:
        """Return the profile log-likelihood of the subsample at each column of `points`."""
        check_deadline()
        function = LoglikelihoodFunction(
            self.model, compute_sample_sizes(self.model, self._subsample), self._subsample
        )
        loglikelihoods = function.evaluate_loglikelihood(
            function.evaluate_parameters(
                self.estimate.values, function.values | self._bind_unknowns(points)
            )
        )
        # +∞ is an overflow or a pole of the density. Neither is a point to start from.
        return np.where(loglikelihoods == np.inf, -np.inf, loglikelihoods)

    @cached_property
    def _formulas(self) -> tuple[DataFormulaEvaluator, DataFormulaEvaluator]:
        profiled = [self.estimate.values.get(theta, theta) for theta in self.model.parameters]
        return DataFormulaEvaluator(profiled, self.data), DataFormulaEvaluator(
            [build_loglikelihood(self.model)], self.data
        )

    def _evaluate_on_data(self, points: Array) -> Array:
        """Return the profile log-likelihood of all the data at each column of `points`."""
        loglikelihoods = self._evaluate_on_subsample(points)
        if count_rows(self.data) <= SUBSAMPLE_SIZE:
            return loglikelihoods
        profiled, loglikelihood = self._formulas
        for k in np.flatnonzero(loglikelihoods > -np.inf):
            values = zip(
                self.model.parameters,
                profiled(self.sizes | self._bind_unknowns(points[:, k])),
                strict=True,
            )
            loglikelihoods[k] = loglikelihood(self.sizes | dict(values))[0]
        return np.where(np.isnan(loglikelihoods), -np.inf, loglikelihoods)

    @cached_property
    def _max_magnitude(self) -> float:
        """Beyond this magnitude, rounding error exceeds the differences between log-likelihoods."""
        return 1e5 * float(
            np.abs(list_reference_values(list_variable_columns(self._subsample))).max()
        )

    def _evaluate_precisely(self, point: Array) -> float:
        """Return the profile log-likelihood at `point`, in high precision if the data are small."""
        profile = build_loglikelihood(self.model).xreplace(self.estimate.values)
        return evaluate_on_data(profile, self.sizes | self._bind_unknowns(point), self.data)

    def _compose_with_transform(self, objective: ObjectiveFunction) -> ObjectiveFunction:
        return lambda z: objective(self.transform.to_parameters(z))

    def _maximize_by_simplex(
        self,
        objective: ObjectiveFunction,
        start: Array,
        tolerance: float,
        fixed_index: int | None = None,
    ) -> Array:
        """Return a local maximum by Nelder–Mead, which tolerates breakpoints and infeasible
        points.
        """
        from scipy.optimize import minimize

        z = self.transform.to_unconstrained(start)
        axes = np.diag(
            compute_step_sizes(self._compose_with_transform(self._evaluate_on_subsample), z)
        )
        axes = axes if fixed_index is None else np.delete(axes, fixed_index, axis=1)
        count = axes.shape[1]
        if not count or not np.isfinite(z).all():
            return start
        options = {
            "initial_simplex": np.eye(count + 1, count, -1),
            "xatol": tolerance**0.5 if tolerance > 1e-6 else tolerance,
            "fatol": tolerance,
            "maxfev": (100 if tolerance > 1e-6 else 250) * count,
        }
        max_magnitude = self._max_magnitude * (1 if fixed_index is None else 100)

        def compute_negative_objective(u: Array) -> float:
            point = self.transform.to_parameters(z + axes @ u)
            return (
                np.inf
                if np.abs(point).max() > max_magnitude
                else float(-objective(point[:, None])[0])
            )

        solution = minimize(
            compute_negative_objective, np.zeros(count), method="Nelder-Mead", options=options
        )
        return self.transform.to_parameters(z + axes @ solution.x)

    def _estimate_scales(self, point: Array) -> Array:
        """Return approximate standard errors at `point` for a fit to the subsample."""
        z = self.transform.to_unconstrained(point)
        return compute_step_sizes(
            self._compose_with_transform(self._evaluate_on_subsample), z
        ) * self.transform.compute_derivatives(z)

    def _maximize_at(self, point: Array, k: int, value: float) -> Array:
        """Return a local maximum with coordinate `k` at `value`, from rescalings of `point`."""
        starts = np.column_stack([point, 3 * point, point / 3])
        starts[k] = value
        return self._maximize_by_simplex(
            self._evaluate_on_data,
            starts[:, np.argmax(self._evaluate_on_data(starts))],
            1e-7,
            fixed_index=k,
        )

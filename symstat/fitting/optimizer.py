"""The numerical search for the parameters that have no closed form."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, cached_property, lru_cache
from itertools import product

import numpy as np
import sympy as sp

from symstat.algebra.deadline import check_deadline
from symstat.algebra.derivative import compute_derivative
from symstat.algebra.sample import SampleProduct
from symstat.engine.solver import DeclinedError
from symstat.errors import InputError
from symstat.fitting.boundary import LOGLIKELIHOOD_TOLERANCE, snap_to_boundary, solve_on_boundary
from symstat.fitting.initial_values import (
    SUBSAMPLE_SIZE,
    choose_starting_points,
    list_variable_columns,
)
from symstat.fitting.integer_search import maximize_over_integers
from symstat.fitting.likelihood import list_endpoints
from symstat.fitting.profile_likelihood import ProfileLikelihood
from symstat.fitting.statistics import MAX_HIGH_PRECISION_ROWS, DataFormulaEvaluator, count_rows
from symstat.io.load import DataSet
from symstat.numeric.evaluation.evaluate import evaluate, satisfies_conditions
from symstat.numeric.maximization import Array
from symstat.theory.likelihood import list_support_conditions

_START_COUNT = 5
_MAX_TRIPLINGS = 5
# On much larger data, a subsample of this size gives an approximate root and the Jacobian.
_PILOT_SIZE = 15_000


@lru_cache(maxsize=32)
def build_jacobian(
    equations: tuple[sp.Expr, ...], unknowns: tuple[sp.Symbol, ...]
) -> list[sp.Expr]:
    return [compute_derivative(equation, theta) for equation in equations for theta in unknowns]


class LikelihoodOptimizer(ProfileLikelihood):
    """Maximizes the profile log-likelihood over the parameters that have no formula."""

    def find_maximizers(
        self, initial_values: Mapping[sp.Symbol, float] | None
    ) -> tuple[list[Array], int]:
        """Return the maximizers in increasing order, and the number of lower local maxima."""
        if any(theta.is_integer for theta in self.unknowns):
            return [
                maximize_over_integers(
                    self._evaluate_on_data, self.transform.low[0], self.transform.high[0]
                )
            ], 0
        if initial_values is not None:
            start = np.array([initial_values[theta] for theta in self.unknowns])
            if (root := self._find_nearby_root(start, np.abs(start) * 1e-3 + 1e-300)) is not None:
                return [root], 0
        count = 1 if self.estimate.unique else _START_COUNT
        endpoints = [list_endpoints(self.model, theta) for theta in self.unknowns]
        columns = list_variable_columns(self._subsample)
        starts = choose_starting_points(
            self._evaluate_on_subsample, self.transform, columns, count, endpoints
        )
        if not starts and not list_support_conditions(self.model):
            raise DeclinedError(
                "no parameter value that was tried gives the data a finite likelihood"
            )
        if not starts:
            raise InputError(
                "the data are impossible under this model: no parameter value that was tried "
                "gives them a positive likelihood"
            )
        local_maxima = self._deduplicate_maxima(
            [
                self._maximize_by_simplex(self._evaluate_on_subsample, start, 1e-3)
                for start in starts
            ]
        )
        if self.local:
            roots = (
                self._find_improving_root(start_point, self._estimate_scales(start_point))
                for start_point in local_maxima
            )
            refined_maxima = [(root, root) for root in roots if root is not None]
        else:
            refined_maxima = [
                self._refine_local_maximum(start_point) for start_point in local_maxima
            ]
        if not refined_maxima:
            raise DeclinedError("the numerical search did not find a maximum")
        points, lower_maximum_count = (
            ([refined_maxima[0][0]], 0)
            if len(refined_maxima) == 1
            else self._select_maximizers(refined_maxima)
        )
        return points + self._find_ridge_maximizers(points[0]) if len(
            points
        ) == 1 else points, lower_maximum_count

    def _find_ridge_maximizers(self, point: Array) -> list[Array]:
        """Return another maximizer, if `point` is interior and lies on a curve of them."""
        is_interior = np.isfinite(self.transform.to_unconstrained(point)).all()
        if len(point) == 1 or self.estimate.unique or not is_interior:
            return []
        scales = self._estimate_scales(point)
        if (
            count_rows(self.data) > SUBSAMPLE_SIZE
            or self._find_nearby_root(point, scales) is not None
        ):
            return []
        for k, side in product(range(len(point)), (1, -1)):
            other = point + side * scales[k] / 5 * np.eye(len(point))[k]
            other = self._maximize_by_simplex(self._evaluate_on_data, other, 1e-11, fixed_index=k)
            if abs(np.diff(self._evaluate_on_data(np.column_stack([point, other])))[0]) < 1e-9:
                return [other]
        return []

    def _select_maximizers(
        self, refined_maxima: list[tuple[Array, Array]]
    ) -> tuple[list[Array], int]:
        """Return the distinct local maxima that tie for the highest, and the count of the rest."""
        loglikelihoods = self._evaluate_on_data(
            np.column_stack([allowed for _, allowed in refined_maxima])
        )
        order = np.argsort(-loglikelihoods, kind="stable")
        best, allowed = refined_maxima[order[0]]
        if not np.isfinite(best).all():
            return [best], 0
        scales, distinct = self._estimate_scales(allowed), list[int]()
        for index in order:
            if not any(
                (np.abs(refined_maxima[index][0] - refined_maxima[k][0]) < 0.02 * scales).all()
                for k in distinct
            ):
                distinct.append(index)
        threshold = loglikelihoods.max() - 1e-9 * (
            self._observation_count + abs(loglikelihoods.max())
        )
        tied = [refined_maxima[k][0] for k in distinct if loglikelihoods[k] >= threshold]
        finite = sorted((point for point in tied if np.isfinite(point).all()), key=tuple)
        return finite, len(distinct) - len(finite)

    def _deduplicate_maxima(self, points: list[Array]) -> list[Array]:
        """Deduplicate `points`: keep two only if the log-likelihood at their midpoint is lower."""
        loglikelihoods = self._evaluate_on_subsample(np.column_stack(points))
        kept: list[Array] = []
        for k in np.argsort(-loglikelihoods, kind="stable"):
            z = self.transform.to_unconstrained(points[k])
            between = [
                self.transform.to_parameters((z + self.transform.to_unconstrained(other)) / 2)
                for other in kept
            ]
            is_separate = (
                not kept
                or (
                    self._evaluate_on_subsample(np.column_stack(between)) < loglikelihoods[k] - 1e-3
                ).all()
            )
            if is_separate and loglikelihoods[k] > (
                -np.inf if self.local else loglikelihoods.max() - 5
            ):
                kept.append(points[k])
        return kept

    @cached_property
    def _equation_system(self) -> tuple[DataFormulaEvaluator, DataFormulaEvaluator]:
        equations = self.estimate.equations
        return DataFormulaEvaluator(equations, self.data), DataFormulaEvaluator(
            build_jacobian(equations, self.unknowns), self.data
        )

    def _find_nearby_root(self, start: Array, scales: Array) -> Array | None:
        """Return the root of the equations near `start`, or None if Newton's method does not
        converge.
        """
        from scipy.optimize import root

        equations = sp.Tuple(*self.estimate.equations)
        if (
            equations.has(SampleProduct, sp.sign, sp.Heaviside)
            or not np.isfinite(z := self.transform.to_unconstrained(start)).all()
        ):
            return None
        residuals, derivatives = self._equation_system
        steps = scales / self.transform.compute_derivatives(z)

        def evaluate_jacobian(point: Array) -> Array:
            check_deadline()
            return derivatives(self.sizes | self._bind_unknowns(point)).reshape(len(point), -1)

        with np.errstate(all="ignore"):
            weights = 1 / np.abs(evaluate_jacobian(start) * scales).max(axis=1)
            solution = root(
                lambda u: (
                    weights
                    * residuals(
                        self.sizes
                        | self._bind_unknowns(self.transform.to_parameters(z + steps * (u - 1)))
                    )
                ),
                np.ones(len(z)),
                jac=lambda u: (
                    weights[:, None]
                    * evaluate_jacobian(self.transform.to_parameters(z + steps * (u - 1)))
                    * self.transform.compute_derivatives(z + steps * (u - 1))
                    * steps
                ),
                tol=1e-7,
            )
            point = self.transform.to_parameters(z + steps * (solution.x - 1))
            matrix = weights[:, None] * evaluate_jacobian(point) * scales
            if (
                not np.isfinite([*matrix.flat, *solution.fun]).all()
                or not np.linalg.cond(matrix) < 1e11
            ):
                return None
        newton = -np.linalg.solve(matrix, solution.fun) * scales
        max_distance = np.minimum(
            np.minimum(point - self.transform.low, self.transform.high - point),
            np.abs(point) + scales,
        )
        return (
            point + newton
            if (
                np.abs(newton) <= 1e-5 * np.minimum(max_distance, scales) + 1e-14 * np.abs(point)
            ).all()
            else None
        )

    def _refine_local_maximum(self, start_point: Array) -> tuple[Array, Array]:
        """Return the local maximum, with ±∞ where it diverges, and a finite point of equal
        likelihood.
        """
        scales = self._estimate_scales(start_point)
        point = self._solve_from_pilot(start_point, scales)
        if point is None:
            point = self._find_improving_root(start_point, scales)
        if point is None:
            start_point = self._maximize_by_simplex(
                self._evaluate_on_data,
                self._maximize_by_simplex(self._evaluate_on_data, start_point, 1e-9),
                1e-9,
            )
            point = self._find_improving_root(start_point, scales)
        if point is None:
            point, allowed = snap_to_boundary(
                self._evaluate_on_data, start_point, self._list_candidates
            )
            if self._is_at_overflow(point):
                raise DeclinedError("the search reached numbers too large for floating point")
            is_free = np.array(
                [x not in self._list_candidates(point, k) for k, x in enumerate(point)]
            )
            point, allowed = self._refine_on_boundary(point, allowed, is_free, scales)
        elif np.abs(point).max() < self._max_magnitude / 1e3:
            return point, point
        else:
            allowed, is_free = point, np.full(len(point), True)
        for k in map(int, np.flatnonzero(is_free)):
            if not is_free.all() and self._is_constant_in(allowed, k):
                continue
            if (endpoint := self._find_unbounded_direction(allowed, k, scales[k])) is not None:
                return np.where(np.arange(len(point)) == k, endpoint, point), allowed
        return point, allowed

    def _refine_on_boundary(
        self, point: Array, allowed: Array, is_free: Array, scales: Array
    ) -> tuple[Array, Array]:
        """Solve the equations of the coordinates that are not on the boundary."""
        equations = sp.Tuple(*self.estimate.equations)
        if (
            is_free.all()
            or not is_free.any()
            or equations.has(SampleProduct, sp.sign, sp.Heaviside)
        ):
            return point, allowed
        residuals = self._equation_system[0]
        refined = solve_on_boundary(
            lambda location: residuals(self.sizes | self._bind_unknowns(location)),
            point,
            is_free,
            scales,
        )
        perturbed = np.where(is_free, refined, allowed)
        after, before = self._evaluate_on_data(np.column_stack([perturbed, allowed]))
        return (refined, perturbed) if after >= before - 1e-10 else (point, allowed)

    def _is_at_overflow(self, point: Array) -> bool:
        """Return whether the log-likelihood is not finite beside `point`, within support and
        range.
        """
        z, parameters = self.transform.to_unconstrained(point), set(self.model.parameters)
        tied = any(len(c.free_symbols & parameters) > 1 for c in self.model.assumptions.conditions)
        if tied or list_support_conditions(self.model) or not np.isfinite(z).all():
            return False
        around = z[:, None] + 1e-3 * np.hstack([np.eye(len(z)), -np.eye(len(z))])
        points = self.transform.to_parameters(around)
        is_allowed = satisfies_conditions(
            self.model.assumptions.conditions, self._bind_unknowns(points)
        )
        return bool((is_allowed & ~np.isfinite(self._evaluate_on_subsample(points))).any())

    def _solve_from_pilot(self, start_point: Array, scales: Array) -> Array | None:
        """Return the root for a large sample, with the Jacobian of a subsample as the initial one.

        The equations of one sample are in means, so a subsample has nearly the same ones.
        """
        from scipy.optimize import root

        size = count_rows(self.data)
        if size < 4 * _PILOT_SIZE or len(self.model.factors) > 1 or not self.sizes:
            return None
        rows = np.random.default_rng(0).integers(size, size=_PILOT_SIZE)
        pilot_data = DataSet({variable: column[rows] for variable, column in self.data.items()})
        pilot = LikelihoodOptimizer(self.model, self.estimate, pilot_data, self.local)
        point = pilot._find_improving_root(start_point, scales)
        if point is None:
            return None
        jacobian = pilot._equation_system[1](pilot.sizes | self._bind_unknowns(point)).reshape(
            len(point), -1
        )
        statistics = DataFormulaEvaluator(self.estimate.equations, self.data)

        # SciPy evaluates the start three times, and each evaluation is a pass over all the data.
        @cache
        def compute_residuals(*u: float) -> Array:
            check_deadline()
            return statistics(self.sizes | self._bind_unknowns(point + scales * (np.array(u) - 1)))

        solution = root(
            lambda u: compute_residuals(*u),
            np.ones(len(point)),
            jac=lambda u: jacobian * scales,
            tol=1e-5,
        )
        refined: Array = point + scales * (solution.x - 1)
        is_inside = ((self.transform.low < refined) & (refined < self.transform.high)).all()
        return refined if solution.success and is_inside else None

    def _find_improving_root(self, point: Array, scales: Array) -> Array | None:
        """Return a root near `point`, or None if there is none or the likelihood is lower there."""
        root = self._find_nearby_root(point, scales)
        if root is None:
            return None
        root_value, point_value = self._evaluate_on_data(np.column_stack([root, point]))
        return (
            root
            if root_value >= point_value - LOGLIKELIHOOD_TOLERANCE * (1 + 1e-3 * abs(point_value))
            else None
        )

    def _list_candidates(self, point: Array, k: int) -> Array:
        """Return the endpoints of coordinate `k`, and its breakpoints nearest to `point`."""
        values = [self.transform.low[k], self.transform.high[k]]
        values += list_endpoints(self.model, self.unknowns[k])
        for factor in self.estimate.equations[k].atoms(SampleProduct):
            breakpoints = np.unique(
                evaluate(factor.term, self.sizes | self._bind_unknowns(point) | self.data)
                + point[k]
            )
            values += list(breakpoints[np.argsort(np.abs(breakpoints - point[k]))[:SUBSAMPLE_SIZE]])
        return np.unique([value for value in values if np.isfinite(value)])

    def _is_constant_in(self, point: Array, k: int) -> bool:
        """Return whether coordinate `k` has no effect, as may happen on the boundary."""
        z = np.repeat(self.transform.to_unconstrained(point)[:, None], 3, axis=1)
        z[k] = z[k, 0], -1, 1
        points = np.where(
            np.arange(len(point))[:, None] == k, self.transform.to_parameters(z), point[:, None]
        )
        return bool(np.ptp(self._evaluate_on_data(points)) < 1e-9)

    def _find_unbounded_direction(self, point: Array, k: int, scale: float) -> float | None:
        """Return the infinite endpoint of coordinate `k` toward which the likelihood does not
        decrease.
        """
        # Rounding grows with the sample, which beyond some size is summed in floats.
        count = self._observation_count
        tolerance = (
            1e-6 * count
            if count_rows(self.data) > MAX_HIGH_PRECISION_ROWS
            else max(1e-5, 1e-12 * count)
        )
        for side, endpoint, other in (
            (1, self.transform.high[k], self.transform.low[k]),
            (-1, self.transform.low[k], self.transform.high[k]),
        ):
            origin = other if np.isfinite(other) else 0
            if not (np.isinf(endpoint) and side * (point[k] - origin) > 0):
                continue
            threshold, far_point = self._evaluate_precisely(point) - tolerance, point
            # A ridge of maxima may be long but finite, so follow it beyond the data's scale.
            for _ in range(_MAX_TRIPLINGS):
                distance = max(
                    3 * abs(far_point[k] - origin), min(scale, self._max_magnitude / 1e5)
                )
                far_point = self._maximize_at(far_point, k, origin + side * distance)
                if not self._evaluate_precisely(far_point) >= threshold:
                    break
                if distance > self._max_magnitude / 1e4:
                    return float(endpoint)
            else:
                return float(endpoint)
        return None

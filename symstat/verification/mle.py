"""Check maximum likelihood estimators against numerical maximization of the likelihood."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise, product
from typing import Any, TypeAlias

import numpy as np
import sympy as sp

from symstat.algebra.sample import SampleProduct, SampleSum
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.models.instantiate import instantiate
from symstat.models.model import StatisticalModel
from symstat.numeric.evaluation.evaluate import UnevaluableError, evaluate, evaluate_precisely
from symstat.numeric.evaluation.special_functions import get_mp_context
from symstat.numeric.loglikelihood_function import LoglikelihoodFunction
from symstat.numeric.maximization import Array, maximize_by_newton, maximize_by_random_search
from symstat.numeric.sampling import draw_data, draw_datasets, draw_extreme_samples
from symstat.records import record
from symstat.verification.trial_evaluation import describe_point

ParameterFormulas: TypeAlias = Mapping[sp.Symbol, sp.Expr]

_REPLICATES = 12
_PERTURBATIONS = np.array([0, 1e-13, 1e-10])


def _draw_loglikelihoods(
    model: StatisticalModel,
    conditions: Sequence[sp.Basic],
    count: int,
    n: int,
    relevant_formulas: Sequence[sp.Expr] = (),
) -> Iterator[LoglikelihoodFunction]:
    for values, data in draw_datasets(
        model, conditions, count=count, n=n, relevant_formulas=relevant_formulas
    ):
        yield LoglikelihoodFunction(model, values, data)


def check_maximum(
    model: StatisticalModel,
    estimates: Sequence[ParameterFormulas],
    conditions: Sequence[sp.Basic] = (),
) -> Check:
    """Check that a numerical search finds no higher likelihood than any of `estimates`.

    The samples are small, so that many of them have their maximum on a boundary.
    """
    if model.indexed_parameters:
        checks = [
            check_maximum(
                instance.model,
                [instance.convert_by_parameter(estimate) for estimate in estimates],
                [instance.convert(c, k) for c in conditions for k in range(len(instance.units))],
            )
            for instance in (instantiate(model, unit_count) for unit_count in (2, 3))
        ]
        return checks[-1]
    formulas = [estimates[0][theta] for theta in model.parameters]
    min_size = len(model.parameters) + 2
    branching = any(f.has(sp.Max, sp.Min, sp.Piecewise, sp.sign) for f in formulas)
    loglikelihoods = [
        *_draw_loglikelihoods(model, conditions, 8 if branching else 3, min_size, formulas),
        *_draw_loglikelihoods(model, conditions, 2, min_size + 5),
    ]
    loglikelihoods += (
        _draw_boundary_samples(loglikelihoods[0], estimates[0], conditions)
        if loglikelihoods
        else []
    )
    random_count = len(loglikelihoods)
    loglikelihoods += (
        LoglikelihoodFunction(model, *s) for s in draw_extreme_samples(model, conditions, min_size)
    )
    passed_count = 0
    for seed, loglikelihood in enumerate(loglikelihoods):
        for estimate in estimates:
            point = loglikelihood.evaluate_parameters(estimate)
            if np.isnan(point).any():
                raise RefutedError(
                    "the estimator is undefined on a sample drawn {}",
                    describe_point(loglikelihood.values),
                )
            if np.isinf(point).any():
                continue
            # The estimate may lie on the boundary, which is approached from the true value.
            true_point = loglikelihood.evaluate_parameters({})
            near = point[:, None] + np.outer(true_point - point, _PERTURBATIONS)
            claimed = loglikelihood.evaluate_loglikelihood(near).max()
            if _is_unbounded_at(loglikelihood, near):
                # That is valid only for ties, which continuous data do not have.
                if seed < random_count and all(s.family.continuous for s in model.factors):
                    raise RefutedError(
                        "the likelihood is unbounded on a sample drawn {}",
                        describe_point(loglikelihood.values),
                    )
                continue
            _, best_value = maximize_by_random_search(
                loglikelihood.evaluate_loglikelihood,
                np.column_stack([true_point, near[:, -1]]),
                2,
                seed,
            )
            if best_value > claimed + 1e-7 * (1 + abs(best_value)):
                raise RefutedError(
                    "a higher likelihood was found on a sample drawn {}",
                    describe_point(loglikelihood.values),
                )
            passed_count += 1
    if passed_count < 2:
        raise DeclinedError("too few samples could be drawn to check the estimator")
    return Check(
        "numeric", make_sentence("a numerical search finds no higher likelihood on random samples")
    )


def check_real_on_extreme_samples(
    model: StatisticalModel, estimators: Sequence[sp.Expr], conditions: Sequence[sp.Basic]
) -> None:
    """Require that `estimators` have real values on samples from either tail."""
    size = len(model.parameters) + 2
    for values, data in draw_extreme_samples(model, conditions, size) if estimators else ():
        if np.isnan(evaluate(list(estimators), values, data)).any():
            raise RefutedError(
                "the estimator is undefined on a sample drawn {}", describe_point(values)
            )


def check_maximizer_range(
    model: StatisticalModel,
    low: sp.Expr,
    high: sp.Expr,
    target: sp.Expr,
    spans: Mapping[sp.Symbol, tuple[sp.Expr, sp.Expr]],
    conditions: Sequence[sp.Basic] = (),
) -> None:
    """Require that `target` runs from `low` to `high` as the parameters cross their `spans`."""
    for values, data in draw_datasets(model, conditions, count=2, relevant_formulas=[low, high]):
        endpoints = (evaluate(list(span), values, data) for span in spans.values())
        corners = (values | dict(zip(spans, corner, strict=True)) for corner in product(*endpoints))
        reached = np.array([float(evaluate(target, corner, data)) for corner in corners])
        claimed = evaluate([low, high], values, data)
        if not np.isnan(reached).any() and not np.allclose(claimed, [min(reached), max(reached)]):
            raise RefutedError(
                "the maximizers fill another range on a sample drawn {}", describe_point(values)
            )


def _draw_boundary_samples(
    loglikelihood: LoglikelihoodFunction,
    estimate: ParameterFormulas,
    conditions: Sequence[sp.Basic],
) -> Iterator[LoglikelihoodFunction]:
    """Yield a sample with an extreme estimate for each endpoint at which the density is regular."""
    model = loglikelihood.model
    for theta in model.parameters:
        bounds = model.assumptions.compute_bounds(theta)
        for endpoint, side in ((bounds.low, -1), (bounds.high, 1)):
            densities = sp.Mul(*(s.family.density for s in model.factors)).subs(theta, endpoint)
            vanishing = densities == 0 or any(power.base == 0 for power in densities.atoms(sp.Pow))
            if (
                endpoint.is_infinite
                or vanishing
                or densities.has(sp.nan, sp.zoo, sp.oo)
                or theta.is_integer
            ):
                continue
            endpoint_value = float(evaluate(endpoint, loglikelihood.values))
            values = loglikelihood.values | {
                theta: endpoint_value + (loglikelihood.values[theta] - endpoint_value) / 10
            }
            with suppress(UnevaluableError):
                replicates = draw_data(model, values, _REPLICATES)
                displacement = (
                    side * evaluate(estimate[theta], values, replicates) * np.ones(_REPLICATES)
                )
                displacement = np.where(
                    evaluate(sp.And(*conditions), values, replicates), displacement, -np.inf
                )
                row = int(np.argmax(displacement))
                if displacement[row] != -np.inf:
                    yield LoglikelihoodFunction(
                        model,
                        values,
                        {v: d[row] if d.ndim > 1 else d for v, d in replicates.items()},
                    )


def _is_unbounded_at(loglikelihood: LoglikelihoodFunction, near: Array) -> bool:
    """Return whether the likelihood is unbounded at the estimate, as when all values are tied."""
    _, close, farther = loglikelihood.evaluate_loglikelihood(near)
    return bool(np.isfinite(farther) and close > farther + 1)


def check_equations(
    model: StatisticalModel,
    values: ParameterFormulas,
    unknowns: Sequence[sp.Symbol],
    equations: Sequence[sp.Expr],
) -> Check:
    """Check that a numerical maximizer satisfies `equations` and the other parameters' formulas."""
    if model.indexed_parameters:
        instance = instantiate(model, 4)
        converted = [instance.convert(equation) for equation in equations]
        formulas = instance.convert_by_parameter(values)
        return check_equations(instance.model, formulas, unknowns, converted)
    reduced = _ProfileEquations(values, tuple(unknowns), tuple(equations))
    has_integer = any(theta.is_integer for theta in unknowns)
    loglikelihoods = list(
        _draw_loglikelihoods(
            model, (), *((8, 3) if has_integer else (4, 40 * len(model.parameters)))
        )
    )
    for loglikelihood in loglikelihoods:
        reduced.confirm_values(loglikelihood)
    if not has_integer:
        for loglikelihood in loglikelihoods:
            start = np.array([float(loglikelihood.values[theta]) for theta in unknowns])
            maximizer = maximize_by_newton(reduced.build_profile(loglikelihood), start)
            if maximizer is not None:
                reduced.confirm_root(loglikelihood, maximizer)
                return Check(
                    "numeric",
                    make_sentence(
                        "the numerical maximizer of a random sample satisfies the equations"
                    ),
                )
    if len(unknowns) == 1 and not any(map(reduced.can_have_root, loglikelihoods)):
        raise DeclinedError("the likelihood equation has no root on any sample that was tried")
    observation_count = sp.Add(*(sample.size for sample in model.factors))
    if not has_integer and (observation_count - len(model.parameters)).is_negative:
        raise DeclinedError("no maximum was found with fewer observations than parameters")
    if sum(reduced.confirm_derivative_signs(loglikelihood) for loglikelihood in loglikelihoods) < 2:
        raise DeclinedError(
            "the likelihood could not be evaluated well enough to check the equations"
        )
    description = (
        "the equations agree with the numerical derivative of the likelihood on random samples"
    )
    if any(equation.has(SampleProduct) for equation in equations):
        description = (
            "on random samples a numerical search finds nothing higher between the points of "
            "nondifferentiability"
        )
    return Check("numeric", make_sentence(description))


@record
class _ProfileEquations:
    values: ParameterFormulas
    unknowns: tuple[sp.Symbol, ...]
    equations: tuple[sp.Expr, ...]

    def _bind_unknowns(
        self, loglikelihood: LoglikelihoodFunction, points: Array
    ) -> dict[sp.Symbol, Any]:
        return loglikelihood.values | dict(zip(self.unknowns, points, strict=True))

    def build_profile(self, loglikelihood: LoglikelihoodFunction) -> Any:
        """Return the profile log-likelihood of the unknowns."""

        def evaluate_profile(points: Array) -> Array:
            return loglikelihood.evaluate_loglikelihood(
                loglikelihood.evaluate_parameters(
                    self.values, self._bind_unknowns(loglikelihood, points)
                )
            )

        return evaluate_profile

    def _compute_residuals(self, loglikelihood: LoglikelihoodFunction, points: Array) -> Array:
        at_points = self._bind_unknowns(loglikelihood, points)
        residual_values = (evaluate(e, at_points, loglikelihood.data) for e in self.equations)
        return np.array([np.broadcast_to(r, points.shape[1:]) for r in residual_values])

    def confirm_values(self, loglikelihood: LoglikelihoodFunction) -> None:
        """Require that, with the unknowns at their true values, the formulas maximize over the
        others.
        """
        point = loglikelihood.evaluate_parameters(self.values)
        if not self.values or not np.isfinite(point).all():
            return
        is_fixed = np.array([theta in self.unknowns for theta in loglikelihood.model.parameters])[
            :, None
        ]
        near = point[:, None] + np.outer(
            loglikelihood.evaluate_parameters({}) - point, _PERTURBATIONS
        )

        def evaluate_objective(points: Array) -> Array:
            return loglikelihood.evaluate_loglikelihood(np.where(is_fixed, point[:, None], points))

        _, best_value = maximize_by_random_search(
            evaluate_objective,
            np.column_stack([loglikelihood.evaluate_parameters({}), near[:, -1]]),
            1,
            size=150,
        )
        if best_value > evaluate_objective(near).max() + 1e-7 * (1 + abs(best_value)):
            raise RefutedError(
                "a higher likelihood was found on a sample drawn {}",
                describe_point(loglikelihood.values),
            )

    def confirm_root(self, loglikelihood: LoglikelihoodFunction, maximizer: Array) -> None:
        """Require that `maximizer` is within a small step of a root with independent equations."""
        steps = 1e-3 * np.maximum(np.abs(maximizer), 0.05)
        residuals = self._compute_residuals(
            loglikelihood, maximizer[:, None] + np.column_stack([0 * maximizer, np.diag(steps)])
        )
        with np.errstate(invalid="ignore"):
            changes = np.abs(residuals[:, 1:] - residuals[:, :1])
        small = np.abs(residuals[:, 0]) < 0.02 * changes.max(axis=1)
        if not (small.all() and (changes.max(axis=0) > 0).all()):
            raise RefutedError(
                "the numerical maximizer of a sample drawn {} is no root",
                describe_point(loglikelihood.values),
            )

    def can_have_root(self, loglikelihood: LoglikelihoodFunction) -> bool:
        """Return False if the one equation has the same sign across the range of its unknown."""
        (theta,) = self.unknowns
        offsets = np.geomspace(1e-6, 1e6, 49) * (abs(loglikelihood.values[theta]) or 1)
        line = np.concatenate(
            [offsets, -offsets, loglikelihood.values[theta] + np.append(offsets, -offsets)]
        )
        bounds = loglikelihood.model.assumptions.compute_bounds(theta)
        low, high = evaluate([bounds.low, bounds.high], loglikelihood.values)
        residuals = self._compute_residuals(
            loglikelihood, line[None, (low <= line) & (line <= high)]
        )
        return len(set(np.sign(residuals[np.isfinite(residuals)]))) != 1

    def confirm_derivative_signs(self, loglikelihood: LoglikelihoodFunction) -> bool:
        """Require that each equation has the derivative's sign, or vanishes at its axis'
        maximum.
        """
        true_point = np.array([float(loglikelihood.values[theta]) for theta in self.unknowns])
        profile, compared = self.build_profile(loglikelihood), 0
        for k, (theta, equation) in enumerate(zip(self.unknowns, self.equations, strict=True)):
            axis = np.eye(len(true_point))[k]
            offsets = (
                np.arange(-3.0, 12.0)
                if theta.is_integer
                else np.linspace(-0.6, 0.6, 15) * (abs(true_point[k]) + 0.1)
            )
            line = true_point[:, None] + np.outer(axis, offsets)
            if equation.has(SampleProduct):
                compared += self._confirm_breakpoint_maximum(loglikelihood, k, true_point)
                continue
            behind = 1 if theta.is_integer else 1e-6
            ahead = 0 if theta.is_integer else 1e-6
            with np.errstate(invalid="ignore"):
                increment = profile(line + ahead * axis[:, None]) - profile(
                    line - behind * axis[:, None]
                )
            residual = self._compute_residuals(loglikelihood, line)[k]
            is_significant = np.isfinite(increment) & (np.abs(increment) > 1e-8)
            if (np.sign(increment) != np.sign(residual))[is_significant].any():
                raise RefutedError(
                    "an equation and the derivative differ in sign on a sample drawn {}",
                    describe_point(loglikelihood.values),
                )
            compared += bool(is_significant.any())
        return compared == len(self.unknowns)

    def _confirm_breakpoint_maximum(
        self, loglikelihood: LoglikelihoodFunction, k: int, true_point: Array
    ) -> bool:
        """Require that along axis `k` a search finds nothing higher than the product's best
        root.
        """
        (factors,) = self.equations[k].atoms(SampleProduct)
        theta, profile = self.unknowns[k], self.build_profile(loglikelihood)
        breakpoints = np.ravel(
            evaluate(factors.term + theta, loglikelihood.values | loglikelihood.data)
        )
        axis = np.eye(len(true_point))[k]

        def evaluate_along_axis(perturbed: Array) -> Array:
            return np.asarray(
                profile(true_point[:, None] + np.outer(axis, perturbed[0] - true_point[k]))
            )

        perturbed = np.concatenate([breakpoints * (1 + step) for step in (0, 1e-12, -1e-12)])
        claimed = evaluate_along_axis(perturbed[None]).max()
        best, best_value = maximize_by_random_search(evaluate_along_axis, breakpoints[None], 2)
        is_near_boundary = np.isinf(
            evaluate_along_axis(best[None] + np.array([-0.02, 0.02]) * np.ptp(breakpoints))
        ).any()
        inner = breakpoints.min() < best[0] < breakpoints.max() and not is_near_boundary
        if inner and best_value > claimed + 1e-7 * (1 + abs(best_value)):
            raise RefutedError(
                "the maximum of a sample drawn {} is not at a point of nondifferentiability",
                describe_point(loglikelihood.values),
            )
        return bool(np.isfinite(claimed))


def check_ascent(
    model: StatisticalModel, path: ParameterFormulas, delta: sp.Symbol, unbounded: bool
) -> Check:
    """Check that the likelihood increases along `path` as δ decreases, greatly if `unbounded`."""
    logarithms = (SampleSum(sp.log(s.family.density), s.observations) for s in model.factors)
    path_loglikelihood = sp.Add(*logarithms).xreplace(
        {theta: path[theta] for theta in model.parameters}
    )
    powers = (40, 120, 280) if unbounded else (1, 1.3, 1.6)
    passed_count = 0
    for loglikelihood in _draw_loglikelihoods(model, (), 2, 4):
        with get_mp_context().workdps(320):
            near = [
                loglikelihood.values | {delta: get_mp_context().mpf(10) ** -power}
                for power in powers
            ]
        path_values = [
            evaluate_precisely(path_loglikelihood, values, loglikelihood.data, digits=320)
            for values in near
        ]
        true_value = loglikelihood.evaluate_loglikelihood(
            loglikelihood.evaluate_parameters({})[:, None]
        )[0]
        if (
            not all(a < b for a, b in pairwise(path_values))
            or path_values[-1] < true_value + 30 * unbounded
        ):
            raise RefutedError(
                "the likelihood does not increase along the path on a sample drawn {}",
                describe_point(loglikelihood.values),
            )
        passed_count += 1
    if not passed_count:
        raise DeclinedError("no sample could be drawn to check the path")
    return Check(
        "numeric", make_sentence("the likelihood of random samples increases along this path")
    )

"""The log-likelihood of a data set from the density alone, and the check of a maximum on it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from symstat.algebra.deadline import check_deadline
from symstat.algebra.sample import SampleSum, Summary
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.fitting.compression import MAX_EXACT_ROWS, compress_column
from symstat.fitting.initial_values import build_subsample
from symstat.fitting.statistics import DataFormulaEvaluator
from symstat.io.load import DataSet, compute_sample_sizes
from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel
from symstat.numeric.density import compute_log_density
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.values import Array
from symstat.numeric.weights import count_observations, get_weights, sum_weighted
from symstat.theory.mle.problem_setup import build_mle_setup

_NEIGHBOR_COUNT = 96
_POINTS_PER_ENDPOINT = 12
# The maximum density evaluations for the neighbors of one estimate on uncompressed data.
_MAX_EVALUATIONS = 10**7
_NON_STRICT = {sp.Gt: sp.Ge, sp.Lt: sp.Le}


class DataLikelihood:
    """Evaluates the log-likelihood on the closure of the parameter space. Points are columns."""

    def __init__(self, model: StatisticalModel, data: DataSet) -> None:
        self.model, self.data, self.sizes = model, data, compute_sample_sizes(model, data)
        self.row_count = sum(len(data[sample.variable]) for sample in model.factors)
        self.observation_count = sum(count_observations(data, s.variable) for s in model.factors)
        self.subsample = build_subsample(model, data)
        sample = model.iid
        self.is_narrow = bool(
            sample
            and len(sample.family.pieces) == 1
            and not model.has_parameter(sp.Tuple(sample.family.low, sample.family.high))
            and data.chebyshev_evaluator
        )

    def to_point(self, values: Mapping[sp.Symbol, Any]) -> Array:
        return np.array([values[theta] for theta in self.model.parameters], dtype=float)

    def to_values(self, points: Array) -> dict[sp.Symbol, Any]:
        return self.sizes | dict(zip(self.model.parameters, points, strict=True))

    def evaluate_at(self, point: Array, compress: bool = True) -> float:
        return float(self.evaluate(point[:, None], compress)[0])

    def evaluate(self, points: Array, compress: bool = True) -> Array:
        """Return the log-likelihood of each point: −∞ outside the closure or where undefined."""
        check_deadline()
        totals = np.full(points.shape[1], -np.inf)
        with np.errstate(all="ignore"):
            if (allowed := self.is_in_closure(points)).any():
                totals[allowed] = sum(
                    self._evaluate_sample(sample, points[:, allowed], compress)
                    for sample in self.model.factors
                )
        return np.where(np.isnan(totals), -np.inf, totals)

    def is_in_closure(self, points: Array) -> Array:
        values = self.to_values(points)
        allowed = np.isfinite(points).all(axis=0)
        for theta in self.model.parameters:
            if theta.is_nonnegative:
                allowed &= values[theta] >= 0
            if theta.is_integer:
                allowed &= values[theta] == np.round(values[theta])
        columns = {s: np.asarray(v)[..., None] for s, v in values.items()} | self.data
        for condition in filter(self.model.has_parameter, self.model.assumptions.conditions):
            if condition.free_symbols <= set(columns):
                closed = evaluate(_close_condition(condition), columns)
                allowed &= closed.all(axis=-1)
        return np.asarray(allowed)

    def _evaluate_sample(self, sample: Factor, points: Array, compress: bool) -> Array:
        x, data = sample.variable, self.data
        total = SampleSum(sp.log(sample.family.density), sample.observations)
        if self.is_narrow and data.chebyshev_evaluator:
            return np.array(
                [data.chebyshev_evaluator(total, self.to_values(point)) for point in points.T]
            )
        values = self.to_values(points[..., None])
        if len(data[x]) <= MAX_EXACT_ROWS:
            terms = compute_log_density(sample.family, values | data, data[x])
            return np.asarray(sum_weighted(terms, get_weights(data, x)))
        if compress and len(sample.index_set.variables) == 1:
            column = compress_column(data, x)
            return np.asarray(
                compute_log_density(sample.family, values, column.nodes) @ column.weights
            )
        # The subsample has the extreme observations, so it decides whether the data are in the
        # support.
        terms = compute_log_density(sample.family, values | self.subsample, self.subsample[x])
        totals, formula = np.asarray(terms.sum(axis=-1)), DataFormulaEvaluator([total], data)
        for index in np.flatnonzero(np.isfinite(totals)):
            check_deadline()
            totals[index] = formula(self.to_values(points[:, index]))[0]
        return totals


@lru_cache(maxsize=256)
def _close_condition(condition: sp.Basic) -> sp.Basic:
    """Return `condition` with non-strict inequalities, and with equations true up to rounding."""
    if isinstance(condition, sp.And | sp.Or):
        return condition.func(*map(_close_condition, condition.args), evaluate=False)
    if isinstance(condition, sp.Eq):
        return sp.Le(sp.Abs(condition.lhs - condition.rhs), sp.Float(1e-9), evaluate=False)
    if isinstance(condition, sp.Ne):
        return sp.true
    if condition.func in _NON_STRICT:
        return _NON_STRICT[condition.func](*condition.args, evaluate=False)
    return condition


@lru_cache(maxsize=1)
def get_likelihood(model: StatisticalModel, data: DataSet) -> DataLikelihood:
    return DataLikelihood(model, data)


@lru_cache(maxsize=64)
def list_endpoints(model: StatisticalModel, theta: sp.Symbol) -> list[float]:
    """Return the finite, constant endpoints of the intervals that make up the range of `theta`."""
    intervals = [model.assumptions.compute_bounds(theta)]
    with suppress(DeclinedError):
        problem = build_mle_setup(model, use_endpoints=False).problem
        intervals += problem.list_intervals(theta) if theta in problem.unknowns else []
    endpoints = [bound for interval in intervals for bound in (interval.low, interval.high)]
    for relation in sp.Tuple(*model.assumptions.conditions).atoms(Relational):
        endpoints += [side for side in relation.args if theta in relation.args]
    parts = (p for e in endpoints for p in (e.args if isinstance(e, sp.Max | sp.Min) else (e,)))
    return sorted({float(p) for p in parts if not p.has(Summary) and p.is_number and p.is_finite})


def check_loglikelihood_value(likelihood: DataLikelihood, point: Array, expected: float) -> Check:
    """Check that the density gives the log-likelihood `expected` at `point`."""
    # Rounding may move an estimate that is on the boundary of the support to just outside it.
    signs = np.random.default_rng(0).choice([-1, 0, 1], (len(point), 32))
    perturbed = point[:, None] + 1e-13 * signs * np.where(point == 0, 1, np.abs(point))[:, None]
    for compress in (True, False):
        value = likelihood.evaluate_at(point, compress)
        if not np.isfinite(value):
            value = likelihood.evaluate(perturbed, compress).max()
        if not np.isfinite(value):
            raise DeclinedError("the density gives no finite log-likelihood at the estimate")
        tolerance = min(_get_tolerance(likelihood, value), 1e-3 * abs(value) + 1e-9)
        if abs(value - expected) <= tolerance:
            return Check("numeric", make_sentence("the density alone gives this log-likelihood"))
    raise RefutedError(f"the log-likelihood is {expected:.9g}, but the density gives {value:.9g}")


def _get_tolerance(likelihood: DataLikelihood, loglikelihood: float) -> float:
    relative = 1e-7 if likelihood.row_count <= MAX_EXACT_ROWS else 1e-5
    return relative * (likelihood.observation_count + abs(loglikelihood))


def check_maximum_on_data(
    likelihood: DataLikelihood, point: Array, loglikelihood: float, local: bool
) -> Check:
    """Check that no neighbor of `point` and, unless `local`, no boundary point exceeds it."""
    check_loglikelihood_value(likelihood, point, loglikelihood)
    threshold = loglikelihood + 2 * _get_tolerance(likelihood, loglikelihood)
    model = likelihood.model
    count = _NEIGHBOR_COUNT // (3 if likelihood.is_narrow else 1)
    if any(len(units.variables) > 1 for units in model.index_sets):
        count = min(count, max(4 * len(point), _MAX_EVALUATIONS // likelihood.row_count))
    candidates = {"near the estimate": _draw_neighbors(model, point, count, 1e-11, 0.03)}
    if not local:
        candidates["on the boundary of the range"] = _draw_boundary_points(model, point, count)
    compared = []
    for location, points in candidates.items():
        values = likelihood.evaluate(points)
        if (np.isfinite(values) & (values > threshold)).any():
            raise RefutedError("a point {} has a higher likelihood", location)
        compared += [location] * bool(likelihood.is_in_closure(points).any())
    if not compared:
        raise DeclinedError("no other point of the range was found to compare with the estimate")
    text = "by the density alone, no point tried {} has a higher likelihood"
    return Check("numeric", make_sentence(text, " or ".join(compared)))


def _draw_neighbors(
    model: StatisticalModel, point: Array, count: int, min_step: float, max_step: float
) -> Array:
    """Return `count` points at relative distances from `min_step` to `max_step`."""
    generator, shape = np.random.default_rng(0), (len(point), count)
    directions = generator.standard_normal(shape)
    # Some coordinates stay fixed, which keeps a point on the boundary.
    directions *= generator.random(shape) < (0.75 if len(point) > 1 else 1)
    scales = np.where(point == 0, 1, np.abs(point))[:, None]
    steps = directions * np.geomspace(min_step, max_step, count) * scales
    is_integer = np.array([[bool(theta.is_integer)] for theta in model.parameters])
    return np.asarray(point[:, None] + np.where(is_integer, np.round(directions), steps))


def _draw_boundary_points(model: StatisticalModel, point: Array, count: int) -> Array:
    """Return points with one coordinate at an endpoint, and the others at or near `point`."""
    count = min(count // 8, _POINTS_PER_ENDPOINT) if len(point) > 1 else 0
    others = np.column_stack([point, _draw_neighbors(model, point, count, 0.01, 1)])
    faces = [
        np.where(np.arange(len(point))[:, None] == index, endpoint, others)
        for index, theta in enumerate(model.parameters)
        for endpoint in list_endpoints(model, theta)
    ]
    return np.hstack([np.empty((len(point), 0)), *faces])

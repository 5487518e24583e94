"""Paths along which the likelihood of one data set tends to infinity.

The derivation finds those that every sample has. Others depend on the data, such as ties or a lone
failure, or escape its search. Candidates are screened in floats and then proved by a limit.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

import numpy as np
import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.limits import compute_limit
from symstat.algebra.sample import Summary
from symstat.engine.solver import DeclinedError
from symstat.fitting.likelihood import DataLikelihood
from symstat.fitting.statistics import evaluate_on_data
from symstat.numeric.density import compute_log_density as evaluate_log_density
from symstat.numeric.evaluation.evaluate import evaluate, evaluate_precisely, satisfies_conditions
from symstat.numeric.values import Array
from symstat.numeric.weights import get_weights, sum_weighted
from symstat.records import record
from symstat.theory.likelihood import compute_log_density, list_support_conditions

_DELTA = sp.Dummy("delta", positive=True)
_DELTAS = np.array([1e-5, 1e-8, 1e-11])
# Values of a shape parameter at which a density tends to have a pole or a heavy tail.
_SHAPES = (0.5, 0.02, -2.0, 2.0)
_MAX_BASE_POINTS = 100
_MAX_PROOF_ATTEMPTS = 3
_MAX_LIMITS = 60


@record
class DivergentPath:
    """The likelihood tends to ∞ as `parameter` tends to `endpoint`, with the others `fixed`."""

    parameter: sp.Symbol
    endpoint: sp.Expr
    fixed: dict[sp.Symbol, sp.Expr]


@record
class _EndpointApproach:
    """`position` tends to `endpoint` as δ falls to 0. Both may contain the other parameters."""

    parameter: sp.Symbol
    endpoint: sp.Expr
    position: sp.Expr


def find_divergent_path(likelihood: DataLikelihood, start: Array) -> DivergentPath | None:
    """Search from `start`. Raises `DeclinedError` if a path diverges numerically but has no
    proof.
    """
    model = likelihood.model
    if all(sample.family.discrete for sample in model.factors):
        return None
    attempts = 0
    for approach in _iterate_approaches(likelihood, start):
        for fixed in _screen_base_points(likelihood, approach, start):
            path = fixed | {approach.parameter: approach.position.xreplace(fixed)}
            points = evaluate([path[theta] for theta in model.parameters], {_DELTA: _DELTAS})
            if not (
                _has_pole(likelihood, path, points) and _is_diverging(likelihood.evaluate(points))
            ):
                continue
            if diverges := _prove_divergence(likelihood, path, points):
                return DivergentPath(approach.parameter, approach.endpoint.xreplace(fixed), fixed)
            if (attempts := attempts + (diverges is None)) >= _MAX_PROOF_ATTEMPTS:
                break
    if attempts:
        raise DeclinedError(
            "the likelihood of these data appears unbounded, but that was not proved"
        )
    return None


def _to_rational(value: float) -> sp.Expr:
    return sp.Rational(repr(float(value)))


def _iterate_approaches(likelihood: DataLikelihood, start: Array) -> Iterator[_EndpointApproach]:
    """Yield each endpoint of a parameter's range, and each value at which an observation is at an
    endpoint of the support."""
    model = likelihood.model
    differences = [bound.gts - bound.lts for bound in list_support_conditions(model)]
    extremes = {
        summary: _to_rational(evaluate_on_data(summary, likelihood.sizes, likelihood.data))
        for summary in sp.Tuple(*differences).atoms(Summary)
        if not model.has_parameter(summary)
    }
    scale = _to_rational(max(np.abs(likelihood.subsample[s.variable]).max() for s in model.factors))
    for theta in (theta for theta in model.parameters if not theta.is_integer):
        for difference in (d.xreplace(extremes) for d in differences):
            coefficient = sp.S.Zero if difference.has(Summary) else difference.diff(theta)
            if coefficient != 0 and not coefficient.has(theta):
                endpoint = -difference.subs(theta, 0) / coefficient
                yield _EndpointApproach(
                    theta, endpoint, endpoint + (scale or 1) * _DELTA / coefficient
                )
        bounds = model.assumptions.compute_bounds(theta)
        magnitude = np.clip(abs(start[model.parameters.index(theta)]) or 1, 1e-50, 1)
        for endpoint, side in ((bounds.low, -1), (bounds.high, 1)):
            if endpoint.free_symbols <= set(model.parameters):
                step = _DELTA * (_to_rational(magnitude) if endpoint == 0 else 1)
                position = side / _DELTA if endpoint.is_infinite else endpoint - side * step
                yield _EndpointApproach(theta, endpoint, position)
                if endpoint == 0 and magnitude < _DELTAS[-1]:
                    # A start that is already at a pole leaves only rounding error beyond it.
                    yield _EndpointApproach(theta, endpoint, -side * _DELTA)


def _list_options(
    likelihood: DataLikelihood, theta: sp.Symbol, start: float
) -> dict[float, sp.Expr]:
    """Return values of `theta` to try, each with its exact form.

    They include those that center the density on the most frequent or an extreme observation.
    """
    options = [*map(_to_rational, (*_SHAPES, *(float(f"{k * start:.3g}") for k in (1, 2))))]
    for sample in likelihood.model.factors:
        x = sample.variable
        (values,), counts = _count_rows(likelihood.subsample, [x])
        centers = [x]
        for difference in sp.ordered(sample.family.density.atoms(sp.Add)):
            if difference.free_symbols == {x, theta} and difference.diff(theta) in (1, -1):
                centers.append(-difference.subs(theta, 0) / difference.diff(theta))
        observed = [*map(_to_rational, (values[counts.argmax()], values[0], values[-1]))]
        options += [center.subs(x, value) for center in centers for value in observed]
    return {float(option): option for option in options if option.is_real}


def _screen_base_points(
    likelihood: DataLikelihood, approach: _EndpointApproach, start: Array
) -> list[dict[sp.Symbol, sp.Expr]]:
    """Return the values of the other parameters for which the subsample's likelihood diverges."""
    model, subsample = likelihood.model, likelihood.subsample
    exact = {
        theta: _list_options(likelihood, theta, value)
        for theta, value in zip(model.parameters, start, strict=True)
        if theta != approach.parameter
    }
    options = [list(exact.get(theta, [0.0])) for theta in model.parameters]
    if np.prod([len(values) for values in options], dtype=float) <= _MAX_BASE_POINTS:
        bases = np.array(list(product(*options))).T
    else:
        generator = np.random.default_rng(0)
        bases = np.array([generator.choice(values, _MAX_BASE_POINTS) for values in options])
        bases = np.where(generator.random(bases.shape) < 0.3, start[:, None], bases)
    paths = _evaluate_path(likelihood, approach, bases)
    totals = np.full(paths.shape[1:], -np.inf)
    active = np.arange(bases.shape[1])
    for step in range(len(_DELTAS)):
        points = paths[:, active, step]
        allowed = likelihood.is_in_closure(points) & _is_interior(likelihood, points)
        active, values = active[allowed], likelihood.to_values(points[:, allowed, None]) | subsample
        if not active.size:
            return []
        totals[active, step] = sum(
            sum_weighted(
                evaluate_log_density(s.family, values, subsample[s.variable], refine=False),
                get_weights(subsample, s.variable),
            )
            for s in model.factors
        )
        previous = totals[active, step - 1] if step else -np.inf
        active = active[np.isfinite(totals[active, step]) & (totals[active, step] > previous)]
    return [
        {
            theta: exact[theta].get(value, _to_rational(value))
            for theta, value in zip(model.parameters, bases[:, index], strict=True)
            if theta in exact
        }
        for index in active
        if _is_diverging(totals[index])
    ]


def _has_pole(likelihood: DataLikelihood, path: dict[sp.Symbol, sp.Expr], points: Array) -> bool:
    """Return whether, far along `path`, some log-density still grows and none has collapsed.

    This rejects a path that only appears to diverge because the data have an extreme scale.
    """
    subsample, is_growing = likelihood.subsample, False
    values = likelihood.to_values(points[:, -1]) | subsample
    for sample in likelihood.model.factors:
        terms = evaluate_log_density(
            sample.family, values, subsample[sample.variable], refine=False
        )
        along_path = compute_log_density(sample, likelihood.model).xreplace(path)
        for index in (terms.argmax(), terms.argmin()):
            row = {v: _to_rational(subsample[v][index]) for v in sample.observations.variables}
            value = evaluate_precisely(
                along_path, row | {_DELTA: sp.Rational(1, 10**40)}, digits=100
            )
            if not value > -1e6:
                return False
            is_growing |= value > terms[index] + 0.5
    return is_growing


def _is_interior(likelihood: DataLikelihood, points: Array) -> Array:
    """Return which points also satisfy the strict conditions on the parameters."""
    return np.asarray(
        satisfies_conditions(likelihood.model.assumptions.conditions, likelihood.to_values(points))
    )


def _evaluate_path(likelihood: DataLikelihood, approach: _EndpointApproach, bases: Array) -> Array:
    """Return an array with the axes parameter, base point and δ."""
    points = np.repeat(bases[..., None], len(_DELTAS), axis=-1)
    index = likelihood.model.parameters.index(approach.parameter)
    points[index] = evaluate(approach.position, likelihood.to_values(points) | {_DELTA: _DELTAS})
    return points


def _is_diverging(loglikelihoods: Array) -> bool:
    """Return whether the values at `_DELTAS` grow at least linearly in log(1/δ)."""
    first, second = np.diff(loglikelihoods)
    return bool(np.isfinite(loglikelihoods).all() and second > 0.1 and second > 0.8 * min(first, 1))


def _prove_divergence(
    likelihood: DataLikelihood, path: dict[sp.Symbol, sp.Expr], points: Array
) -> bool | None:
    """Return whether the log-densities that do not converge along `path` sum to +∞ in the limit.

    A finite limit is proved for up to `_MAX_LIMITS` of the other rows, spread over their ranks.
    None means that a limit was not found.
    """
    total = sp.S.Zero
    for sample in likelihood.model.factors:
        variables = sample.observations.variables
        rows, counts = _count_rows(likelihood.data, variables)
        values = likelihood.to_values(points[:, 1:, None]) | dict(zip(variables, rows, strict=True))
        before, after = evaluate_log_density(
            sample.family, values, values[sample.variable], refine=False
        )
        converges = np.abs(after - before) < 0.05
        if np.count_nonzero(~converges) > _MAX_LIMITS:
            return None
        term = compute_log_density(sample, likelihood.model)
        convergent = np.flatnonzero(converges)
        for index in (*np.flatnonzero(~converges), *convergent[:: 1 + len(counts) // _MAX_LIMITS]):
            row = dict(zip(variables, map(_to_rational, rows[:, index]), strict=True))
            along_path = term.xreplace(row).xreplace(path)
            if not converges[index]:
                total += _to_rational(counts[index]) * along_path
            elif (value := _compute_limit(along_path)) is None or value.has(sp.oo, -sp.oo, sp.nan):
                return None
    value = _compute_limit(total)
    return None if value is None else bool(value == sp.oo)


def _count_rows(
    data: Mapping[sp.Symbol, Array], variables: Sequence[sp.Symbol]
) -> tuple[Array, Array]:
    """Return the distinct rows of `variables`, as columns, and the total weight of each."""
    if len(variables) == 1:
        values, indexes = np.unique(data[variables[0]], return_inverse=True)
        rows = values[None]
    else:
        rows, indexes = np.unique([data[v] for v in variables], axis=1, return_inverse=True)
    return rows, np.bincount(indexes.ravel(), get_weights(data, variables[0])).astype(float)


def _compute_limit(expr: sp.Expr) -> sp.Expr | None:
    return compute_limit(expr, _DELTA, sp.S.Zero, "+", Assumptions())

"""The checked maximum of the likelihood of one data set, or the reason that there is none."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symstat.builder.validation import require_unit_total
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Check, Sentence, Step, make_equation, make_sentence
from symstat.errors import InputError
from symstat.fitting.initial_values import SUBSAMPLE_SIZE
from symstat.fitting.likelihood import DataLikelihood, check_maximum_on_data, get_likelihood
from symstat.fitting.numeric_mle import LikelihoodMaximum, find_maximum
from symstat.fitting.statistics import evaluate_on_data
from symstat.fitting.unbounded import DivergentPath, find_divergent_path
from symstat.io.load import DataSet
from symstat.models.model import StatisticalModel
from symstat.numeric.maximization import Array
from symstat.records import record
from symstat.theory.likelihood import list_support_conditions
from symstat.theory.mle.estimate import MleSolution
from symstat.verification.trial_evaluation import format_number


@record
class CheckedMaximum:
    maximum: LikelihoodMaximum
    check: Check


def estimate_on_data(
    model: StatisticalModel,
    derivation: Step[Any],
    data: DataSet,
    local: bool = False,
    is_unbounded: bool = False,
) -> CheckedMaximum | Nonexistent:
    """Evaluate the estimator of `derivation` on `data`.

    `is_unbounded` means that the derivation proved the likelihood unbounded. With `local`, an
    unbounded likelihood gives a local maximum. Raises `InputError` if the likelihood is 0
    everywhere.
    """
    with np.errstate(all="ignore"):
        return _compute_checked_maximum(
            get_likelihood(model, data), derivation, local, is_unbounded
        )


def _compute_checked_maximum(
    likelihood: DataLikelihood, derivation: Step[Any], local: bool, is_unbounded: bool
) -> CheckedMaximum | Nonexistent:
    model, data, estimate = likelihood.model, likelihood.data, derivation.value
    for condition in derivation.conditions:
        if evaluate_on_data(sp.Piecewise((1, condition), (0, True)), likelihood.sizes, data) == 0:
            return Nonexistent(
                make_sentence("the estimator needs {}, which these data do not meet", condition)
            )
    maximum = _find_maximum(likelihood, estimate, local, is_unbounded)
    if isinstance(maximum, Nonexistent):
        return maximum
    if maximum.divergent_parameters:
        theta = maximum.divergent_parameters[0]
        text = "the likelihood of these data has no maximum: it keeps increasing as {} tends to {}"
        return Nonexistent(
            make_sentence(text, theta, sp.oo if maximum.values[theta] > 0 else -sp.oo)
        )
    values = likelihood.sizes | maximum.values
    _require_data_in_support(model, values, data)
    if not np.isfinite(maximum.loglikelihood):
        is_discrete = all(sample.family.discrete for sample in model.factors)
        if is_discrete or not (estimate.is_closed_form and maximum.on_boundary):
            raise DeclinedError(
                "the likelihood of these data could not be evaluated at the estimate"
            )
        text = "the likelihood of these data is unbounded, because they have too little spread"
        return Nonexistent(make_sentence(text))
    if not maximum.on_boundary:
        _require_unit_totals(likelihood, values)
    point = likelihood.to_point(maximum.values)
    check = check_maximum_on_data(likelihood, point, maximum.loglikelihood, local)
    ties = maximum.ties + _find_further_ties(likelihood, estimate, maximum)
    return CheckedMaximum(replace(maximum, ties=ties), check)


def _find_maximum(
    likelihood: DataLikelihood, estimate: MleSolution, local: bool, is_unbounded: bool
) -> LikelihoodMaximum | Nonexistent:
    """Maximize, and exclude a divergent path unless the derivation proved the maximum global."""
    model, data = likelihood.model, likelihood.data
    if estimate.is_closed_form or (local and is_unbounded):
        return find_maximum(model, estimate, data, local=local and is_unbounded)
    maximum: LikelihoodMaximum | DeclinedError
    try:
        maximum = find_maximum(model, estimate, data)
    except DeclinedError as declined:
        maximum = declined
    start = np.ones(len(model.parameters))
    if isinstance(maximum, LikelihoodMaximum):
        is_interior = np.isfinite(maximum.loglikelihood) and not maximum.on_boundary
        if maximum.divergent_parameters or (estimate.unique and is_interior):
            return maximum
        start = np.nan_to_num(likelihood.to_point(maximum.values), nan=1)
    if path := find_divergent_path(likelihood, start):
        return find_maximum(model, estimate, data, local=True) if local else _describe_path(path)
    if isinstance(maximum, DeclinedError):
        raise maximum
    return maximum


def _describe_path(path: DivergentPath) -> Nonexistent:
    def format_value(value: sp.Expr) -> sp.Expr:
        return value if value.is_infinite else format_number(float(value))

    fixed = [make_equation(theta, format_value(value)) for theta, value in path.fixed.items()]
    return Nonexistent(
        make_sentence(
            "the likelihood of these data is unbounded as {} tends to {}{} (fit --local searches "
            "for a local maximum)",
            path.parameter,
            format_value(path.endpoint),
            make_sentence(", with {}", fixed) if fixed else "",
        )
    )


def _require_data_in_support(
    model: StatisticalModel, values: Mapping[sp.Symbol, float], data: DataSet
) -> None:
    """If any parameter value has the data in its support, then the estimate is such a value."""
    limits = list_support_conditions(model)
    inequalities = [
        condition
        for condition in model.assumptions.conditions
        if isinstance(condition, sp.Gt | sp.Ge | sp.Lt | sp.Le)
        and condition.free_symbols <= set(values)
    ]
    for limit in (*limits, *inequalities) if limits else ():
        left, right = (evaluate_on_data(side, values, data) for side in (limit.gts, limit.lts))
        if left < right - 1e-12 * abs(right):
            raise InputError(
                "the data are impossible under this model: no possible support contains them all"
            )


def _require_unit_totals(likelihood: DataLikelihood, values: Mapping[sp.Symbol, float]) -> None:
    """Test each density at the estimate, with the covariates of the first and the last row."""
    model = likelihood.model.uncensored
    for sample in model.factors:
        parents = (*sample.covariates, *sample.random_parents)
        for row in (0, -1) if parents else (0,):
            covariates = {c: float(likelihood.data[c][row]) for c in parents}
            require_unit_total(sample.family, model.assumptions, {**values, **covariates})


def _find_further_ties(
    likelihood: DataLikelihood, estimate: MleSolution, maximum: LikelihoodMaximum
) -> tuple[dict[sp.Symbol, float], ...]:
    """Return maximizers that differ from `maximum` in one coordinate: by its sign, by 1 if it is an
    integer, by a long step if the likelihood does not depend on it, or as another breakpoint.
    """
    model, point = likelihood.model, likelihood.to_point(maximum.values)
    spread = max(np.ptp(likelihood.subsample[sample.variable]) for sample in model.factors) or 1
    tolerance = 1e-13 * (likelihood.observation_count + abs(maximum.loglikelihood))
    expected, ties = likelihood.evaluate_at(point), list[Array]()
    for index, theta in enumerate(model.parameters):
        if theta in estimate.spans or not np.isfinite(expected):
            continue
        value, bounds = point[index], model.assumptions.compute_bounds(theta)
        width = bounds.high - bounds.low
        step = float(width) / 2 if width.is_number else np.inf
        step = min(step, max(1, abs(value), spread**2, spread**-2))
        step = 1 if theta.is_integer else step
        points = np.repeat(point[:, None], 4, axis=1)
        points[index] = (value - step, value + step, -value, 0)
        is_tied = np.abs(likelihood.evaluate(points) - expected) <= tolerance
        # A reflection is another maximizer only if the likelihood is lower at its center.
        is_tied[2] &= not is_tied[3]
        ties += list(points.T[:3][is_tied[:3]][:1])
        ties += _find_tied_observations(likelihood, point, index, tolerance)
    known = [likelihood.to_point(tie) for tie in maximum.ties]
    return tuple(
        dict(zip(model.parameters, map(float, tie), strict=True))
        for tie in ties
        if not any(np.allclose(tie, other, 1e-4, 0) for other in known)
    )


def _find_tied_observations(
    likelihood: DataLikelihood, point: Array, index: int, tolerance: float
) -> list[Array]:
    """If coordinate `index` is at an observation, return one other that has the same likelihood."""
    observed = np.unique(
        np.concatenate([likelihood.subsample[s.variable] for s in likelihood.model.factors])
    )
    is_current = np.isclose(observed, point[index], 1e-12, 0)
    if not is_current.any() or likelihood.row_count > SUBSAMPLE_SIZE:
        return []
    points = np.repeat(point[:, None], np.count_nonzero(~is_current), axis=1)
    points[index] = observed[~is_current]
    differences = likelihood.evaluate(points) - likelihood.evaluate_at(point)
    return list(points.T[np.abs(differences) <= tolerance][:1])


def describe_ties(maximum: LikelihoodMaximum) -> Sentence | None:
    if not maximum.ties:
        return None
    points = [
        make_sentence(
            "{}", [make_equation(theta, format_number(value)) for theta, value in tie.items()]
        )
        for tie in maximum.ties
    ]
    text = "the maximum is not unique: these data have the same likelihood at "
    return make_sentence(text + ", and at ".join(["{}"] * len(points)), *points)

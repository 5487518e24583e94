"""Check identifiability: the same distribution at two points, or distinct ones at many."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import sympy as sp

from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.models.model import StatisticalModel
from symstat.numeric.density import compute_loglikelihood
from symstat.numeric.evaluation.evaluate import evaluate, satisfies_conditions
from symstat.numeric.sampling import draw_data
from symstat.numeric.test_points.probes import (
    build_parameter_probes,
    convert_to_floats,
    draw_parameter_values,
)
from symstat.numeric.values import Point
from symstat.verification.trial_evaluation import describe_point

_SAMPLE_COUNT = 60


def _are_likelihoods_equal(model: StatisticalModel, first: Point, second: Point) -> bool:
    """Return whether the likelihoods are equal on samples drawn at `first`."""
    data = draw_data(model, first, _SAMPLE_COUNT)
    first_loglikelihood, second_loglikelihood = (
        compute_loglikelihood(model, values, data) for values in (first, second)
    )
    return bool(
        np.isfinite(first_loglikelihood).any()
        and np.allclose(first_loglikelihood, second_loglikelihood, rtol=1e-9, atol=1e-9)
    )


def has_same_distribution(
    model: StatisticalModel,
    point: Mapping[sp.Symbol, sp.Expr],
    equivalent_point: Mapping[sp.Symbol, sp.Expr],
) -> bool:
    constants, _ = draw_parameter_values(model)
    first, second = (
        constants | {s: float(evaluate(v, constants)) for s, v in assignment.items()}
        for assignment in (point, equivalent_point)
    )
    return first != second and _are_likelihoods_equal(model, first, second)


def check_equivalent_parameters(
    model: StatisticalModel,
    point: Mapping[sp.Symbol, sp.Expr],
    equivalent_point: Mapping[sp.Symbol, sp.Expr],
) -> Check:
    if not has_same_distribution(model, point, equivalent_point):
        raise RefutedError("the two values give different distributions")
    return Check(
        "numeric",
        make_sentence("the two likelihoods are equal on {} random samples", _SAMPLE_COUNT),
    )


def _compute_min_singular_value(model: StatisticalModel, values: Point) -> float:
    """Return the least singular value of the scaled log-likelihood gradients on random samples."""
    data = draw_data(model, values, _SAMPLE_COUNT)
    gradients = []
    for theta in model.parameters:
        step = 1e-5 * max(abs(values[theta]), 0.1)
        above, below = (
            compute_loglikelihood(model, values | {theta: values[theta] + s}, data)
            for s in (step, -step)
        )
        with np.errstate(invalid="ignore"):
            gradients.append((above - below) / step)
    table = np.array(gradients)
    table = table[:, np.isfinite(table).all(axis=0)]
    sizes = np.linalg.norm(table, axis=1, keepdims=True)
    if not table.size or not sizes.all():
        return 0.0 if table.size else np.nan
    return float(np.linalg.svd(table / sizes, compute_uv=False)[-1])


def check_flat_direction(model: StatisticalModel) -> Check:
    """Check that in some direction every sample's log-likelihood has zero derivative."""
    for values in map(convert_to_floats, build_parameter_probes(model, 2)):
        if not _compute_min_singular_value(model, values) < 1e-6:
            raise RefutedError(
                "the likelihood changes in every direction {}", describe_point(values)
            )
    return Check(
        "numeric",
        make_sentence("in one direction the likelihood of every random sample is constant"),
    )


def check_distinct_distributions(model: StatisticalModel) -> Check:
    """Check that the distribution changes under sign changes, relabeling and every small step."""
    probes = [convert_to_floats(probe) for probe in build_parameter_probes(model, 3)]
    if len(probes) < 2:
        raise DeclinedError("no two values of the parameters were found to compare")
    first, parameters = probes[0], model.parameters
    alternatives = [
        *probes[1:],
        *(first | {p: image} for p in parameters for image in (-first[p], 1 - first[p])),
    ]
    alternatives += [first | {a: first[b], b: first[a]} for a, b in combinations(parameters, 2)]
    for alternative in alternatives:
        allowed = satisfies_conditions(model.assumptions.conditions, alternative)
        if alternative != first and allowed and _are_likelihoods_equal(model, first, alternative):
            raise RefutedError(
                "the distribution is the same {} and {}",
                describe_point(first),
                describe_point(alternative),
            )
    smooth = not any(p.is_integer for p in parameters) and not any(
        model.has_parameter(endpoint)
        for s in model.factors
        for endpoint in (s.family.low, s.family.high)
    )
    if smooth and all(_compute_min_singular_value(model, values) < 1e-9 for values in probes):
        raise RefutedError("the likelihood is constant in some direction {}", describe_point(first))
    return Check(
        "numeric",
        make_sentence("no other value that was tried, near or far, gives the same likelihoods"),
    )

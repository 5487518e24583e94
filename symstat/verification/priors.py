"""Check Jeffreys' and conjugate priors against the density of the observations."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import sympy as sp

from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.models.model import StatisticalModel
from symstat.numeric.density import compute_loglikelihood
from symstat.numeric.evaluation.evaluate import evaluate, satisfies_conditions
from symstat.numeric.sampling import draw_covariates, draw_datasets
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.values import Point
from symstat.verification.information import build_symmetric_matrix, estimate_score_variance
from symstat.verification.trial_evaluation import describe_point, describe_point_count


def _vary_parameters(model: StatisticalModel, first: Point, count: int) -> list[Point]:
    """Return feasible points that differ from `first` only in the parameters."""
    varied_points = (
        first | {theta: other[theta] for theta in model.parameters}
        for other in choose_test_points(
            model.assumptions.make_strict(), count=count, relevant_formulas=model.parameters
        )
    )
    return [
        point
        for point in varied_points
        if satisfies_conditions(model.assumptions.make_strict().conditions, point)
    ]


def check_jeffreys_prior(model: StatisticalModel, prior: sp.Expr) -> Check:
    """Check that `prior` is proportional to the root determinant of the score's variance."""
    # The variance of a censored sample's score is an integral over all its observations at once.
    ratios, tolerance = [], 0.02 if model.censored else 1e-6
    for first in choose_test_points(model, count=1, n=4):
        fixed = draw_covariates(model, first)
        for values in _vary_parameters(model, first, 5):
            entries = estimate_score_variance(model, model.parameters, values)
            matrix = build_symmetric_matrix(
                np.array([e.value for e in entries]), len(model.parameters)
            )
            ratio = float(evaluate(prior, values, fixed)) / np.sqrt(np.linalg.det(matrix))
            if np.isfinite(ratio) and all(e.error <= tolerance * e.scale + 1e-12 for e in entries):
                ratios.append(ratio)
                if abs(ratio / ratios[0] - 1) > max(1e-4, 2 * tolerance):
                    raise RefutedError(
                        "the prior is not proportional to Jeffreys' {}", describe_point(values)
                    )
    if len(ratios) < 2:
        raise DeclinedError("the information could not be found numerically")
    description = (
        "the prior is proportional to the square root of the information found by quadrature"
    )
    return Check("numeric", make_sentence(description + describe_point_count(len(ratios))))


def check_conjugate_prior(
    model: StatisticalModel, prior: sp.Expr, constants: Collection[sp.Symbol]
) -> Check:
    """Check that a log-likelihood is in the span of the log-prior's hyperparameter derivatives."""
    hyperparameters = [s for s in model.known if s not in constants]
    count = 0
    for first, data in draw_datasets(model, count=3, n=3):
        rows, loglikelihoods = [], []
        for values in _vary_parameters(model, first, 40):
            perturbed = (values | {h: values[h] + 1e-4} for h in hyperparameters)
            logs = [np.log(float(evaluate(prior, point))) for point in (values, *perturbed)]
            loglikelihood = float(compute_loglikelihood(model, values, data))
            if np.isfinite([loglikelihood, *logs]).all():
                rows.append([1.0, *((other - logs[0]) * 1e4 for other in logs[1:])])
                loglikelihoods.append(loglikelihood)
        if len(rows) > len(hyperparameters) + 2:
            fitted = np.array(rows) @ np.linalg.lstsq(rows, loglikelihoods, rcond=1e-9)[0]
            if np.abs(fitted - loglikelihoods).max() > 1e-5 * (1 + np.abs(loglikelihoods).max()):
                raise RefutedError(
                    "prior times likelihood is not in the family of the prior {}",
                    describe_point(first),
                )
            count += 1
    if not count:
        raise DeclinedError("conjugacy could not be confirmed numerically")
    return Check(
        "numeric",
        make_sentence(
            "prior times likelihood is in the family of the prior" + describe_point_count(count)
        ),
    )

"""The check of a full conditional against prior times likelihood."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np
import sympy as sp

from symstat.algebra.sample import Summary
from symstat.engine.solver import RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.numeric.density import compute_loglikelihood
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.expectation import estimate_expectation
from symstat.numeric.sampling import draw_datasets, tabulate_distribution
from symstat.verification.trial_evaluation import build_numeric_check, describe_point

_LEVELS = np.array([0.02, 0.2, 0.5, 0.8, 0.98])


def check_full_conditional(
    model: StatisticalModel,
    prior_density: sp.Expr,
    family: Family,
    densities: Collection[sp.Expr],
    conditions: Sequence[sp.Basic],
) -> Check:
    """Check that `family` totals 1 and is proportional to prior times likelihood.

    Each of `densities` must equal its density.
    """
    theta, count = family.variable, 0
    summaries = sp.Tuple(family.density, family.low, family.high).atoms(Summary)
    masks = {summary: sp.Dummy(real=True) for summary in sp.ordered(summaries)}
    masked = family.subs(masks)
    for point, data in draw_datasets(model, conditions, 3, relevant_formulas=[prior_density]):
        values = {s: value for s, value in point.items() if s != theta}
        values |= {mask: float(evaluate(s, point, data)) for s, mask in masks.items()}
        has_unit_total = estimate_expectation(masked, sp.S.One, values).is_consistent_with(1)
        if has_unit_total is None:
            continue
        if not has_unit_total:
            raise RefutedError("the density does not total 1 {}", describe_point(point))
        log_ratios = []
        for quantile in tabulate_distribution(masked, values).invert(_LEVELS):
            at = point | {theta: float(quantile)}
            expected, prior, *stated = evaluate(
                [family.density, prior_density, *densities], at, data
            )
            if not np.allclose(stated, expected, rtol=1e-6, atol=0, equal_nan=True):
                raise RefutedError("the forms of the density differ {}", describe_point(at))
            with np.errstate(all="ignore"):
                log_ratios.append(np.log(prior / expected) + compute_loglikelihood(model, at, data))
        if np.isfinite(log_ratios).all():
            if np.ptp(log_ratios) > 1e-6:
                text = "it is not proportional to prior times likelihood {}"
                raise RefutedError(text, describe_point(point))
            count += 1
    return build_numeric_check(count, make_sentence("the full conditional"))

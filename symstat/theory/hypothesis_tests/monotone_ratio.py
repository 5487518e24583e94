"""Finding the statistic in which a model's likelihood ratio is monotone."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.sample import SampleSum
from symstat.models.model import StatisticalModel
from symstat.probability.exponential_form import compute_joint_form
from symstat.probability.separation import list_parametric_endpoints
from symstat.records import record
from symstat.theory.likelihood import compute_unit_score
from symstat.theory.sufficiency.extremes import list_support_constraints


@record
class MonotoneRatio:
    """For a larger θ the likelihood ratio increases (`monotonicity` 1) or decreases with the
    statistic.
    """

    statistic: sp.Expr
    monotonicity: int
    natural: sp.Expr | None = None
    endpoint: sp.Expr | None = None
    edge_side: int = 0


def find_monotone_ratio(model: StatisticalModel) -> MonotoneRatio | None:
    """Return the statistic in which a one-parameter model has a monotone likelihood ratio."""
    if len(model.parameters) != 1:
        return None
    (theta,), form = model.parameters, compute_joint_form(model)
    has_moving_endpoint = any(list_parametric_endpoints(sample, model) for sample in model.samples)
    if not form.has_mixed_terms and len(form.natural) == 1 and not has_moving_endpoint:
        (eta,), (total,) = form.natural, form.totals
        if isinstance(total, SampleSum) and model.domain.is_nonpositive(total.term):
            eta, total = -eta, -total
        monotonicity = find_monotonic_direction(eta, theta, model.assumptions)
        return MonotoneRatio(total, monotonicity, natural=eta) if monotonicity else None
    if not form.has_mixed_terms and not form.natural and len(list_support_constraints(model)) == 1:
        (constraint,) = list_support_constraints(model)
        monotonicity = find_monotonic_direction(constraint.endpoint, theta, model.assumptions)
        return (
            MonotoneRatio(
                constraint.statistic,
                monotonicity,
                endpoint=constraint.endpoint,
                edge_side=constraint.side,
            )
            if monotonicity
            else None
        )
    sample = model.iid
    if (
        sample is not None
        and sample.size == 1
        and len(sample.family.pieces) == 1
        and not has_moving_endpoint
    ):
        monotonicity = find_monotonic_direction(
            compute_unit_score(sample, model)[0], sample.variable, model.domain
        )
        return (
            MonotoneRatio(SampleSum(sample.variable, sample.observations), monotonicity)
            if monotonicity
            else None
        )
    return None

"""Integrability of prior times likelihood, from its order at the endpoints of the range."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.transseries import ONE, multiply_scales
from symstat.calculus.convergence import Endpoint, find_integrability_conditions, find_leading_scale
from symstat.models.model import StatisticalModel
from symstat.numeric.posterior import VariableRange


def find_endpoint_conditions(
    model: StatisticalModel, weight: sp.Expr, span: VariableRange
) -> dict[sp.Expr, sp.Basic | None]:
    """Map each endpoint to the condition for `weight` × likelihood to be integrable there, or
    None.
    """
    return {
        span.low: _find_condition(model, weight, Endpoint(span.variable, span.low, False)),
        span.high: _find_condition(model, weight, Endpoint(span.variable, span.high, True)),
    }


def _find_condition(
    model: StatisticalModel, weight: sp.Expr, endpoint: Endpoint
) -> sp.Basic | None:
    """Apply the integral test to `weight` times the nth power of each sample's density.

    If that converges for every observation, so does the product over the sample, by Hölder's
    inequality. Divergence and conditions carry over only if the order is free of the data.
    """
    scale = ONE
    for factor, count in ((weight, sp.S.One), *((s.family.density, s.size) for s in model.factors)):
        if (factor_scale := find_leading_scale(factor, endpoint, model.domain)) is None:
            return None
        scale = multiply_scales(scale, factor_scale, count)
    conditions = find_integrability_conditions(scale, endpoint, model.domain)
    if conditions == ():
        return sp.true
    order = endpoint.convert_scale(scale)
    if conditions is None or any(sample.observations.is_varying(order) for sample in model.factors):
        return None
    return sp.And(*conditions) if isinstance(conditions, tuple) else sp.false

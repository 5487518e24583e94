"""An interval for the mean of bounded observations, for any distribution."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.display_nodes import Probability
from symstat.algebra.sample import SampleMean
from symstat.algebra.simplify import simplify
from symstat.engine.solver import DeclinedError, Solver, rule
from symstat.engine.step import Step, make_equation, make_relation, make_sentence
from symstat.probability.expectation import FamilyExpectation
from symstat.theory.estimators.mean import require_finite
from symstat.theory.intervals.records import HasIntervalRequest, IntervalEstimate


@rule("Hoeffding's inequality")
def derive_interval_by_hoeffding(
    goal: HasIntervalRequest, solver: Solver
) -> Step[IntervalEstimate]:
    """For observations in [a, b], P(X̄ − EX ≥ ε) ≤ exp(−2nε²/(b − a)²), and likewise below."""
    request, model, sample = goal.requested, goal.requested.model, goal.requested.model.iid
    if sample is None:
        raise DeclinedError("Hoeffding's interval is for one identically distributed sample")
    family = sample.family
    width = family.high - family.low
    if width.is_infinite or model.has_parameter(width):
        raise DeclinedError("Hoeffding's inequality needs a support of known, finite width")
    mean = solver(FamilyExpectation(family, family.variable, model.assumptions))
    theta = next((p for p in model.parameters if require_finite(mean).has(p)), sp.Dummy())
    scale = simplify(
        request.target.value.diff(theta) / require_finite(mean).diff(theta), model.assumptions
    )
    shift = simplify(request.target.value - scale * require_finite(mean), model.assumptions)
    if scale.has(sp.nan, sp.zoo) or model.has_parameter(sp.Tuple(scale, shift)):
        raise DeclinedError(
            "the target is not a linear function of the mean, {}", require_finite(mean)
        )
    average, epsilon = (
        SampleMean(family.variable, sample.observations),
        model.create_unique_symbol("epsilon", "delta"),
    )
    radius = sp.sqrt(width**2 * sp.log(1 / request.tail) / (2 * sample.size))
    center, half_width = shift + scale * average, sp.Abs(scale) * radius
    lines = (
        make_sentence(
            "The observations lie in an interval of length {}, and have the mean {}. By "
            "Hoeffding's inequality, for {} and on either side,",
            width,
            require_finite(mean),
            make_relation(epsilon, ">", 0),
        ),
        make_relation(
            Probability(sp.Ge(average - require_finite(mean), epsilon, evaluate=False)),
            "<=",
            sp.exp(-2 * sample.size * epsilon**2 / width**2),
        ),
        make_sentence(
            "This bound equals {} at {}, which gives", request.tail, make_equation(epsilon, radius)
        ),
        *request.format_limits(center - half_width, center + half_width),
    )
    return Step(
        IntervalEstimate(center - half_width, center + half_width, "at least"), lines, random=True
    )

"""Confidence intervals and ellipsoids in a model with vectors."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Probability
from symstat.algebra.functions import STANDARD_NORMAL, Quantile
from symstat.algebra.matrix.nodes import is_matrix
from symstat.engine.result import Implicit, Question, Topic
from symstat.engine.solver import Goal, MatrixTheory, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import Chain, Check, Step, make_equation, make_sentence
from symstat.notation.annotation_nodes import Run
from symstat.records import record
from symstat.results import kinds
from symstat.theory.intervals.records import IntervalEstimate, IntervalRequest, format_percent
from symstat.theory.intervals.topic import ConfidenceInterval
from symstat.theory.matrix.exact_tests import create_pivot_name, explain_pivot, prefix_lines
from symstat.theory.matrix.large_sample_tests import solve_asymptotic_covariance, solve_mle
from symstat.theory.matrix.normal_estimate import (
    NormalFit,
    estimate_linear_target,
    fit_least_squares,
    is_affine,
    list_degree_conditions,
)
from symstat.theory.matrix.statistics import mark_estimates
from symstat.verification.matrix.inference import check_probabilities
from symstat.verification.matrix.large_samples import check_wald_limits


def _fit_for_exact_method(goal: ConfidenceInterval, solver: Solver) -> NormalFit:
    if goal.method not in (None, "exact"):
        raise NotApplicableError
    return fit_least_squares(goal.requested.model, solver)


def _state_coverage(request: IntervalRequest, pivot: sp.Expr, low: sp.Expr, high: sp.Expr) -> Chain:
    """Return the probability that `pivot`, which decreases in the target, is within its limits."""
    parts = {
        None: (low, "<=", pivot, "<=", high),
        "lower": (pivot, "<=", high),
        "upper": (low, "<=", pivot),
    }
    return make_equation(Probability(Run(*parts[request.side])), request.level)


def _finish_interval(
    request: IntervalRequest,
    fit: NormalFit,
    named: Sequence[sp.Expr],
    lines: Sequence[Any],
    conditions: Sequence[sp.Basic],
) -> Step[IntervalEstimate]:
    """Return the step for the lower limit, upper limit and pivot in `named`."""
    lower, upper, pivot = expanded = [fit.expand_names(formula) for formula in named]
    solution = make_sentence("Solving for {} gives", request.target.value)
    return Step(
        IntervalEstimate(lower, upper, "exactly", pivot),
        (*lines, solution, request.format_interval(*named[:2])),
        tuple(conditions),
        short_forms=dict(zip(expanded, named, strict=True)),
    )


@rule("Interval for a linear function of the means")
def derive_linear_interval(goal: ConfidenceInterval, solver: Solver) -> Step[IntervalEstimate]:
    """The error of the least squares estimate, over its standard error, is normal or t."""
    request, fit = goal.requested, _fit_for_exact_method(goal, solver)
    estimate = estimate_linear_target(fit, request.target.value)
    deviation, name = estimate.estimate - estimate.target, create_pivot_name(estimate)
    cutoff = Quantile(estimate.build_distribution(), 1 - request.tail)
    margin = cutoff * sp.sqrt(estimate.estimated_covariance)
    lines = [
        *estimate.describe(),
        *prefix_lines(make_sentence("Then"), explain_pivot(estimate, deviation, name)),
        make_sentence("This distribution does not depend on any parameter, so"),
        _state_coverage(request, name, -cutoff, cutoff),
    ]
    named = (
        estimate.estimate - margin,
        estimate.estimate + margin,
        estimate.build_pivot(deviation),
    )
    return _finish_interval(request, fit, named, lines, estimate.conditions)


@rule("Interval for a variance from the residuals")
def derive_variance_interval(goal: ConfidenceInterval, solver: Solver) -> Step[IntervalEstimate]:
    """The residual sum of squares over the variance is a χ² pivot."""
    request, fit = goal.requested, _fit_for_exact_method(goal, solver)
    scale = next((s for s in fit.scales if s.parameter == request.parameter), None)
    if scale is None or is_matrix(scale.parameter):
        raise NotApplicableError
    coefficient, exponent = request.target.value.as_coeff_exponent(scale.parameter)
    if not (coefficient.is_positive and exponent.is_number) or coefficient.has(scale.parameter):
        raise NotApplicableError
    power, total = exponent / scale.variance.as_base_exp()[1], scale.degrees * scale.name
    low, high = (Quantile(scale.distribution, p) for p in (request.tail, 1 - request.tail))
    limits = [coefficient * (total / cutoff) ** power for cutoff in (high, low)]
    pivot = total / scale.variance
    opposite = {"lower": "upper", "upper": "lower", None: None}
    side = request.side if power > 0 else opposite[request.side]
    lines = [
        *fit.define_estimates(sp.Tuple(*request.model.parameters)),
        *scale.describe(),
        make_sentence("This distribution does not depend on any parameter, so"),
        _state_coverage(
            IntervalRequest(request.model, request.target, request.tail, side), pivot, low, high
        ),
    ]
    named = (*(limits if power > 0 else limits[::-1]), pivot)
    return _finish_interval(
        request,
        fit,
        named,
        lines,
        (*fit.conditions, *list_degree_conditions(scale.degrees, fit.model)),
    )


@rule("Wald interval in vectors")
def derive_vector_wald_interval(goal: ConfidenceInterval, solver: Solver) -> Step[IntervalEstimate]:
    """The MLE of the target is asymptotically normal, with the Cramér–Rao bound as its variance."""
    request, model = goal.requested, goal.requested.model
    if goal.method not in (None, "wald"):
        raise NotApplicableError
    solution, target = solve_mle(model, solver), request.target.value
    variance = solve_asymptotic_covariance(model, target, solver).value
    margin = Quantile(STANDARD_NORMAL, 1 - request.tail) * sp.sqrt(variance)
    limits = (target - margin, target + margin)
    named = [mark_estimates(limit, model) for limit in limits]
    values = [limit.xreplace(solution.values) for limit in limits]
    lower, upper = (
        v if solution.is_closed_form else Implicit(solution.equations, v) for v in values
    )
    lines = (
        make_sentence(
            "The MLE of {} is asymptotically normal, with that bound as its variance. Estimating "
            "the variance at the MLE gives the approximate interval", target,
        ),
        request.format_interval(*named),
    )  # fmt: skip
    accents = {e: mark_estimates(e, model) for e in solution.equations}
    short_forms = dict(zip(values, named, strict=True)) | accents
    # Where the target is stationary, the limit of its MLE is not normal.
    is_linear = is_affine(target, model, model.parameters)
    conditions = () if is_linear else (sp.Gt(variance, 0, evaluate=False),)
    return Step(
        IntervalEstimate(lower, upper, "in the limit"), lines, conditions, short_forms=short_forms
    )


def _check_interval(goal: ConfidenceInterval, step: Step[IntervalEstimate]) -> Sequence[Check]:
    request, interval = goal.requested, step.value
    model, target = request.model, request.target.value
    lower, upper = (
        e.value if isinstance(e, Implicit) else e for e in (interval.lower, interval.upper)
    )
    if interval.guarantee != "exactly":
        return (check_wald_limits(model, target, request.tail, (lower, upper), step.conditions),)
    misses = [sp.Gt(lower, target, evaluate=False), sp.Lt(upper, target, evaluate=False)]
    return (
        check_probabilities(
            model, misses, request.tail, step.conditions, "each limit misses the target"
        ),
    )


INTERVAL = MatrixTheory(
    (derive_linear_interval, derive_variance_interval, derive_vector_wald_interval), _check_interval
)


@record
class RegionEstimate:
    """A confidence region as a `condition` on the target, and the `pivot` that it bounds."""

    condition: sp.Basic
    pivot: sp.Expr
    guarantee: str = "exactly"


@record
class ConfidenceRegion(Goal[RegionEstimate]):
    requested: IntervalRequest

    def list_rules(self) -> Sequence[Rule[Any, RegionEstimate]]:
        return (derive_confidence_ellipsoid,)

    def explain_missing_rule(self) -> str:
        return "a region needs a linear function of the means of a normal model"

    def check(self, step: Step[RegionEstimate]) -> Sequence[Check]:
        request, claim = self.requested, "the region contains the target"
        events = [step.value.condition]
        return (check_probabilities(request.model, events, request.level, step.conditions, claim),)


@rule("Confidence ellipsoid")
def derive_confidence_ellipsoid(goal: ConfidenceRegion, solver: Solver) -> Step[RegionEstimate]:
    """The error of the estimate, in the metric of its covariance, is a χ² or F pivot."""
    request = goal.requested
    fit = fit_least_squares(request.model, solver)
    estimate = estimate_linear_target(fit, request.target.value)
    deviation, name = estimate.estimate - estimate.target, create_pivot_name(estimate)
    cutoff, pivot = (
        Quantile(estimate.build_distribution(), request.level),
        estimate.build_pivot(deviation),
    )
    named = sp.Le(pivot, cutoff, evaluate=False)
    lines = (
        *estimate.describe(),
        *prefix_lines(make_sentence("Then"), explain_pivot(estimate, deviation, name)),
        make_sentence(
            "This distribution does not depend on any parameter. So with probability {}, {} lies "
            "in the ellipsoid", request.level, estimate.target,
        ),
        Chain(pivot, (("<=", cutoff),), key=True),
    )  # fmt: skip
    region = RegionEstimate(
        sp.Le(fit.expand_names(pivot), cutoff, evaluate=False), fit.expand_names(pivot)
    )
    short_forms = {region.condition: named, region.pivot: pivot}
    return Step(region, lines, estimate.conditions, short_forms=short_forms)


def build_region_topic(request: IntervalRequest, region_count: int) -> Topic:
    """Build the topic for one of `region_count` simultaneous intervals or regions."""
    goal, percent = ConfidenceRegion(request), format_percent(request.level)
    caption = make_sentence("{} confidence region for {}", percent, request.target.value)
    fields = (
        (kinds.REGION, caption, "condition"),
        (kinds.COVERAGE, make_sentence("Coverage of {}", percent), "guarantee"),
        (kinds.PIVOT, make_sentence("Pivot"), "pivot"),
    )
    arguments = (request.target,) if region_count > 1 else ()
    return Topic(
        "interval",
        make_sentence("A {}", caption),
        tuple(
            Question(k, c, goal, attrgetter(field), arguments=arguments) for k, c, field in fields
        ),
        exercise=make_sentence("Find a {}.", caption),
        hint=make_sentence("Standardize the error of the estimate by its covariance matrix."),
    )

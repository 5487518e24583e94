"""Exact intervals from a distribution function that is monotone in the parameter."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.display_nodes import make_label
from symstat.algebra.functions import Cdf, Law, Quantile
from symstat.algebra.limits import compute_limit
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.sample import Observation, SampleSum, Sorted
from symstat.algebra.simplify import simplify_logarithms
from symstat.calculus.pushforward import find_preimage
from symstat.distributions.standard.registry import get_distribution
from symstat.distributions.standard.transformed import V
from symstat.engine.result import Implicit
from symstat.engine.solver import DeclinedError, NotApplicableError, Solver, rule
from symstat.engine.step import (
    Chain,
    Line,
    Step,
    make_definition,
    make_equation,
    make_sentence,
)
from symstat.probability.exponential_form import compute_joint_form
from symstat.probability.moments import FamilyCdf
from symstat.theory.hypothesis_tests.monotone import create_statistic_symbol
from symstat.theory.hypothesis_tests.statements import make_model_probability
from symstat.theory.intervals.records import (
    Guarantee,
    HasIntervalRequest,
    IntervalEstimate,
    IntervalRequest,
)
from symstat.theory.sampling_distributions.distribution import StatisticDistribution
from symstat.theory.sampling_distributions.goal import SamplingDistribution
from symstat.theory.sufficiency.sufficient import MinimalSufficient
from symstat.verification.numeric_equality import is_verified_identity


@rule("Inverting a distribution function")
def derive_interval_by_cdf(goal: HasIntervalRequest, solver: Solver) -> Step[IntervalEstimate]:
    """If a statistic's distribution is stochastically monotone in θ, the θ that put it in no tail
    form an interval.
    """
    request, model, theta = goal.requested, goal.requested.model, goal.requested.parameter
    sufficient = solver.try_solve(MinimalSufficient(model))
    if theta is None or len(model.parameters) > 1 or not sufficient or len(sufficient.value) > 1:
        raise NotApplicableError
    (statistic,) = solver.use_value(sufficient).value
    if isinstance(statistic, Sorted) and statistic.observations.size == 1:
        statistic = Observation(*statistic.args, 1)
    step = solver(SamplingDistribution(model, statistic))
    distribution, t = step.value, step.value.variable
    tails = (
        1 - distribution.compute_cdf(t - 1 if distribution.discrete else t),
        distribution.compute_cdf(t),
    )
    name = create_statistic_symbol(model)
    events = [
        make_model_probability(relation(name, t, evaluate=False), model)
        for relation in (sp.Ge, sp.Le)
    ]
    lines: list[Line] = [
        make_sentence(
            "If the sufficient statistic {} takes the value {}, the confidence set consists of "
            "each {} at which both {} exceed {}.",
            make_definition(name, statistic), t, theta, events,
            request.tail,
        )
    ]  # fmt: skip
    guarantee: Guarantee = "at least" if distribution.discrete else "exactly"
    if (
        distribution.standard
        and distribution.value == t
        and (
            counts := _find_count_limits(
                distribution.standard.named_distribution,
                distribution.standard.value,
                statistic,
                request,
            )
        )
    ):
        lower, upper = counts[:2]
        lines += [
            make_sentence(f"These are tail probabilities of {counts[2]} distributions."),
            *_explain_count_tails(distribution, events, tails, request),
            make_sentence(
                "Setting each to {} and solving for {} gives", request.tail, request.target.value
            ),
            *request.format_limits(lower, upper),
        ]
        return Step(IntervalEstimate(lower, upper, "at least"), tuple(lines), random=True)
    monotonicity = _find_stochastic_order(theta, statistic, tails[1], t, goal, solver)
    equations = [tail.subs(t, statistic) - request.tail for tail in tails][::monotonicity]
    is_target_increasing = request.transform_limits(sp.Symbol("a"), sp.Symbol("b"))[0].has(
        sp.Symbol("a")
    )
    value = None if request.target.value == theta else request.target.value
    lower, upper = (Implicit((e,), value) for e in equations[:: 1 if is_target_increasing else -1])
    lines += [
        make_sentence("Each is monotone in {}, so the limits solve", theta),
        *(
            make_equation(event, tail, request.tail, key=True)
            for event, tail in zip(events, tails, strict=True)
        ),
    ]
    covers = sp.And(*(e > 0 for e in equations))
    return Step(IntervalEstimate(lower, upper, guarantee, covers=covers), tuple(lines), random=True)


def _explain_count_tails(
    distribution: StatisticDistribution,
    events: list[sp.Expr],
    tails: tuple[sp.Expr, sp.Expr],
    request: IntervalRequest,
) -> list[Line]:
    """Return the identities, as far as they are verified, that write the `tails` of a count as
    χ² or beta probabilities.
    """
    standard, t, level = distribution.standard, distribution.variable, sp.Dummy(positive=True)
    assert standard is not None
    limits = standard.distribution.build_confidence_limits(t - (standard.value - V), level)
    assert limits is not None
    candidates = []
    for limit, _, _ in (limits.lower, limits.upper):
        (quantile,) = limit.atoms(Quantile)
        cdf = Cdf(quantile.args[0], standard.named_distribution.arguments[-1] * quantile / limit)
        candidates.append(cdf if quantile.args[1] == level else 1 - cdf)
    return [
        make_equation(event, candidate)
        for event, tail in zip(events, tails, strict=True)
        for candidate in candidates
        if _is_equal_tail(tail, candidate, distribution, request)
    ]


def _is_equal_tail(
    tail: sp.Expr, candidate: sp.Expr, distribution: StatisticDistribution, request: IntervalRequest
) -> bool:
    """Return whether `tail` equals `candidate` at the second value of the count."""
    point, high = distribution.family.low + 1, distribution.family.high
    left, right = (formula.subs(distribution.variable, point) for formula in (tail, candidate))
    conditions = [] if high.is_infinite else [point < high]
    return is_verified_identity(left, right, request.model, conditions)


def _find_stochastic_order(
    theta: sp.Symbol,
    statistic: sp.Expr,
    cdf: sp.Expr,
    t: sp.Symbol,
    goal: HasIntervalRequest,
    solver: Solver,
) -> int:
    """Return 1 if `statistic` is stochastically increasing in `theta`, and −1 if decreasing."""
    model = goal.requested.model
    if isinstance(statistic, SampleSum):
        form = compute_joint_form(model)
        if form.totals == (statistic,) and (
            side := find_monotonic_direction(
                form.natural[0], theta, model.assumptions.make_strict()
            )
        ):
            return side
    support = solver(SamplingDistribution(model, statistic)).value.family.support
    if side := find_monotonic_direction(
        cdf, theta, model.assumptions.add_conditions(*support).make_strict()
    ):
        return -side
    raise DeclinedError("{} was not shown to be stochastically monotone in {}", statistic, theta)


def _find_count_limits(
    distribution: Law, value: sp.Expr, statistic: sp.Expr, request: IntervalRequest
) -> tuple[sp.Expr, sp.Expr, str] | None:
    """Return the target's limits, if the tails of a count are χ² or beta tails in its argument."""
    theta, assumptions, tail = (
        request.parameter,
        request.model.assumptions.make_strict(),
        request.tail,
    )
    if value.diff(V) != 1 or theta is None:
        return None
    limits = get_distribution(distribution).build_confidence_limits(statistic - (value - V), tail)
    if limits is None:
        return None
    (*others, argument), a = distribution.arguments, sp.Dummy(positive=True)
    argument_assumptions = (
        assumptions
        if limits.upper_bound.is_infinite
        else assumptions.add_conditions(a < limits.upper_bound)
    )
    side, inverse = (
        find_monotonic_direction(argument, theta, assumptions),
        find_preimage(argument, theta, a, argument_assumptions),
    )
    if not side or inverse is None or request.model.has_parameter(sp.Tuple(*others)):
        return None
    inverse, limit_values = simplify_logarithms(inverse, argument_assumptions), []
    for regular_limit, extreme, when in (limits.lower, limits.upper):
        boundary_limit = (
            None
            if extreme is None
            else compute_limit(
                inverse, a, extreme, "+" if extreme == 0 else "-", argument_assumptions
            )
        )
        if extreme is not None and boundary_limit is None:
            return None
        limit_values.append(
            inverse.subs(a, regular_limit)
            if boundary_limit is None
            else sp.Piecewise((boundary_limit, when), (inverse.subs(a, regular_limit), True))
        )
    # A parameter range narrower than the argument's may not contain the limits.
    is_within_range = all(
        argument_assumptions.decide(c.subs(theta, inverse))
        for c in assumptions.conditions
        if c.has(theta)
    )
    transform = (
        request.transform_limits
        if is_within_range or request.target.value == theta
        else request.transform_clipped_limits
    )
    return *transform(*limit_values[::side]), limits.table_name


@rule("A pivot from the distribution function")
def derive_interval_by_fisher(goal: HasIntervalRequest, solver: Solver) -> Step[IntervalEstimate]:
    """For continuous observations −2Σ log F(Xᵢ; θ) is χ² on 2n degrees of freedom."""
    request, model, theta = goal.requested, goal.requested.model, goal.requested.parameter
    sample = model.iid
    if (
        not (sample and sample.family.continuous and model.parameters == (theta,))
        or request.target.value != theta
    ):
        raise NotApplicableError
    if model.has_parameter(sp.Tuple(sample.family.low, sample.family.high)):
        raise NotApplicableError
    cdf = solver(FamilyCdf(sample.family, model.assumptions))
    side = (
        None
        if cdf.value.has(sp.Integral)
        else find_monotonic_direction(cdf.value, theta, model.domain.make_strict())
    )
    if not side:
        raise DeclinedError("the distribution function was not shown to be monotone in {}", theta)
    pivot, distribution = (
        -2 * SampleSum(sp.log(cdf.value), sample.observations),
        Law("chi_squared", 2 * sample.size),
    )
    quantiles = [Quantile(distribution, level) for level in (request.tail, 1 - request.tail)]
    lower, upper = (Implicit((pivot - q,)) for q in quantiles[::-side])
    name = make_label(model.create_unique_symbol("Q", "W").name, theta)
    limit_names = [request.side] if request.side else ["lower", "upper"]
    equations = [
        make_equation(name, quantile)
        for limit_name, quantile in zip(("lower", "upper"), quantiles[::-side], strict=True)
        if limit_name in limit_names
    ]
    lines: tuple[Line, ...] = (
        make_sentence(
            "By the probability integral transform, the distribution function {} at each "
            "observation is uniform, and minus twice its logarithm is {}. So",
            cdf,
            Law("chi_squared", sp.Integer(2)),
        ),
        Chain(name, (("=", pivot), ("~", distribution)), key=True),
        make_sentence(
            "This pivot is {} in {}, so the {} limit solves {}.",
            "decreasing" if side > 0 else "increasing",
            theta,
            limit_names[0],
            equations[0],
        ),
        *(make_sentence("The upper limit solves {}.", equation) for equation in equations[1:]),
    )
    covers = sp.And(pivot >= quantiles[0], pivot <= quantiles[1])
    return Step(IntervalEstimate(lower, upper, "exactly", pivot, covers), lines, random=True)

"""Hypotheses that are an interval of a parameter, or the complement of one."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.equations import find_roots
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.builder.hypotheses import TestingProblem
from symstat.engine.solver import DeclinedError, NotApplicableError, Solver, rule
from symstat.engine.step import Chain, Line, Step, make_equation, make_sentence
from symstat.probability.exponential_form import ExponentialForm
from symstat.theory.hypothesis_tests.monotone_ratio import find_monotone_ratio
from symstat.theory.hypothesis_tests.optimality import Optimality
from symstat.theory.hypothesis_tests.records import HasTestProblem, HypothesisTest
from symstat.theory.hypothesis_tests.setting import (
    describe_numeric_cutoffs,
    make_power_label,
    make_tail_event,
)
from symstat.theory.hypothesis_tests.statements import NULL_LABEL, state_hypotheses
from symstat.theory.hypothesis_tests.tails import simplify_probability, substitute_distribution
from symstat.theory.sampling_distributions.goal import SamplingDistribution


def _parse_interval_hypothesis(problem: TestingProblem) -> tuple[sp.Expr, sp.Expr, bool]:
    """Return the two endpoints in order, and whether the null hypothesis lies between them."""
    model, null = problem.model, problem.null
    if len(model.parameters) != 1 or not isinstance(null, sp.And | sp.Or) or len(null.args) != 2:
        raise NotApplicableError
    (theta,), is_null_inside, endpoints = model.parameters, isinstance(null, sp.And), {}
    for bound in null.args:
        side = {sp.Lt: 1, sp.Le: 1, sp.Gt: -1, sp.Ge: -1}.get(bound.func, 0)
        difference = bound.lhs - bound.rhs if side else sp.S.Zero
        solutions, monotonicity = (
            find_roots(difference, theta, model.assumptions),
            find_monotonic_direction(difference, theta, model.assumptions),
        )
        if not monotonicity or not solutions:
            raise NotApplicableError
        endpoints[side * monotonicity * (1 if is_null_inside else -1)] = solutions[0]
    if len(endpoints) != 2:
        raise NotApplicableError
    return endpoints[-1], endpoints[1], is_null_inside


@rule("A test of an interval")
def derive_test_of_interval(goal: HasTestProblem, solver: Solver) -> Step[HypothesisTest]:
    """In an exponential family, the critical values that give the size at both endpoints make
    the best test.

    It is UMPU if the null hypothesis is the interval, and UMP if the alternative is.
    """
    problem, model, size = goal.problem, goal.problem.model, goal.problem.size
    first, second, is_null_inside = _parse_interval_hypothesis(problem)
    ratio, (theta,) = find_monotone_ratio(model), model.parameters
    if ratio is None or ratio.natural is None:
        raise NotApplicableError
    state_hypotheses(problem, solver)
    form, distribution = (
        solver(ExponentialForm(model)),
        solver(SamplingDistribution(model, ratio.statistic)),
    )
    if distribution.value.discrete:
        raise DeclinedError("a test of an interval is derived for a continuous statistic only")
    statistic, assumptions = ratio.statistic, model.assumptions.add_conditions(first < second)
    low, high = model.create_unique_symbol("c1", "k1"), model.create_unique_symbol("c2", "k2")
    interval_probability = simplify_probability(
        distribution.value.compute_cdf(high) - distribution.value.compute_cdf(low), assumptions
    )
    power = 1 - interval_probability if is_null_inside else interval_probability
    equations = tuple(
        simplify_probability(power.subs(theta, endpoint), assumptions) - size
        for endpoint in (first, second)
    )
    # Near either endpoint the region is almost one tail, so one tail probability fixes both
    # cutoffs.
    lower_tail, null = (
        sp.Dummy("a", positive=True),
        substitute_distribution(distribution.value, {theta: first}, assumptions),
    )
    start = lower_tail if is_null_inside else (1 - size) * lower_tail / size
    cutoffs = (
        null.compute_quantile(start),
        null.compute_quantile(start + (1 - size if is_null_inside else size)),
    )
    cutoff_formulas = {} if None in cutoffs else dict(zip((low, high), cutoffs, strict=True))
    tails = (make_tail_event(statistic, -1, low), make_tail_event(statistic, 1, high))
    region = (
        sp.Or(*tails)
        if is_null_inside
        else sp.And(make_tail_event(statistic, 1, low), make_tail_event(statistic, -1, high))
    )
    optimality, boundaries = "UMPU" if is_null_inside else "UMP", ({theta: first}, {theta: second})
    required_conditions = Optimality(problem, optimality, boundaries).find_conditions()
    argument = "the test with the same size at both boundaries"
    if required_conditions is not None:
        argument = (
            "by the generalized Neyman–Pearson lemma the test that is uniformly most powerful "
            f"among {'unbiased' if is_null_inside else 'all'} tests"
        )
    lines: list[Line] = [
        make_sentence(
            "By {} this is an exponential family, so {} rejects {} when", form, argument, NULL_LABEL
        ),
        Chain(region, key=True),
        make_sentence("for two critical values {}. By {}, its power is", [low, high], distribution),
        make_equation(make_power_label(model), power, key=True),
        make_sentence(
            "The critical values solve {}.",
            make_equation(
                *(make_power_label(model).xreplace({theta: e}) for e in (first, second)), size
            ),
        ),
    ]
    procedure = HypothesisTest(
        statistic,
        {theta: second},
        region,
        (low, high),
        power=power,
        optimal=None if required_conditions is None else optimality,
        lower_boundary={theta: first},
        unknowns=(low, high),
        equations=equations,
        cutoff_formulas=cutoff_formulas,
        missing_reason=make_sentence(
            "the null hypothesis has two boundaries, so the statistic has no single null "
            "distribution"
        ),
    )
    lines += describe_numeric_cutoffs(procedure, size)
    conditions = model.assumptions.remove_implied_conditions(
        [first < second, *(required_conditions or ())]
    )
    return Step(procedure, tuple(lines), conditions, random=True)

"""Most powerful tests in small cases, where the likelihood ratio is not monotone in a statistic."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

import sympy as sp

from symstat.algebra.display_nodes import Terms
from symstat.algebra.sample import SampleSum
from symstat.builder.hypotheses import restrict_model
from symstat.engine.solver import NotApplicableError, Solver, rule
from symstat.engine.step import Chain, Step, make_definition, make_equation, make_sentence
from symstat.numeric.unbiased_cutoffs import find_upper_level_set
from symstat.theory.hypothesis_tests.monotone import create_statistic_symbol
from symstat.theory.hypothesis_tests.randomization import format_probability, format_test_function
from symstat.theory.hypothesis_tests.records import HasTestProblem, HypothesisTest, RejectionShape
from symstat.theory.hypothesis_tests.reduced import RejectionShapeGoal
from symstat.theory.hypothesis_tests.setting import (
    make_power_label,
    make_tail_event,
)
from symstat.theory.hypothesis_tests.statements import (
    NULL_LABEL,
    state_hypotheses,
)
from symstat.theory.sufficiency.finite import enumerate_distribution


def _require_numeric_reduction(goal: HasTestProblem, solver: Solver) -> RejectionShape:
    state_hypotheses(goal.problem, solver)
    reduction = solver(RejectionShapeGoal(goal.problem)).value
    if not reduction.side or reduction.statistic.free_symbols or not goal.problem.size.is_number:
        raise NotApplicableError
    return reduction


@rule("The test")
def derive_test_by_ordering(goal: HasTestProblem, solver: Solver) -> Step[HypothesisTest]:
    """With few outcomes, put them into the region in order until the size is used up."""
    problem, model = goal.problem, goal.problem.model
    reduction = _require_numeric_reduction(goal, solver)
    statistic, side = reduction.statistic, reduction.side
    sums = list(sp.ordered(statistic.atoms(SampleSum)))
    outcomes = [
        (statistic.xreplace(dict(zip(sums, values, strict=True))), p)
        for values, p in enumerate_distribution(model, sums).items()
    ]

    def compute_rank(outcome: tuple[sp.Expr, sp.Expr]) -> float:
        return round(-side * float(outcome[0]), 10)

    size, power, included_masses = problem.size, sp.S.Zero, []
    for _, group in groupby(sorted(outcomes, key=compute_rank), key=compute_rank):
        (cutoff, *_), masses = zip(*group, strict=True)
        total = sp.Add(*masses)
        if (null := total.subs(reduction.null)).free_symbols:
            raise NotApplicableError
        if null > size:
            break
        size, power = size - null, power + total
        included_masses.append(null)
    rejection_probability, power = size / null, power + size / null * total
    region = make_tail_event(statistic, side, cutoff)
    gamma, included = model.create_unique_symbol("gamma", "xi"), sp.Add(*included_masses)
    name = create_statistic_symbol(model)
    named_region = make_tail_event(name, side, cutoff)
    ties = [(gamma, sp.Eq(name, cutoff, evaluate=False))] * (rejection_probability != 0)
    lines = (
        make_sentence("Let {}.", make_definition(name, statistic)),
        make_sentence(
            "Add its values to the rejection region, from the most extreme, while "
            "the null probability is at most {}. That gives the probability {}, and the next value "
            "has {}. With {}, the test rejects {} with probability",
            *(problem.size, included, null),
            format_probability(
                gamma,
                rejection_probability,
                Terms(problem.size, -included) / sp.UnevaluatedExpr(null),
            )
            if included != 0
            else format_probability(gamma, rejection_probability),
            NULL_LABEL,
        ),
        format_test_function(model, named_region, ties),
        make_sentence("Its power function is"),
        make_equation(make_power_label(model), power, key=True),
    )
    test = HypothesisTest(
        statistic,
        reduction.null,
        region,
        (cutoff,),
        (rejection_probability,),
        power=power,
        optimal=reduction.optimal,
    )
    missing_reason = make_sentence(
        "the statistic's distribution was enumerated, and has no formula"
    )
    test = replace(test, missing_reason=missing_reason)
    return Step(test, lines, random=True, short_forms={statistic: name, region: named_region})


@rule("The test")
def derive_test_from_level_set(goal: HasTestProblem, solver: Solver) -> Step[HypothesisTest]:
    """With one observation, the region is where a function of it exceeds a level."""
    problem, model = goal.problem, goal.problem.model
    reduction, sample = _require_numeric_reduction(goal, solver), model.iid
    if sample is None or sample.size != 1 or not sample.family.continuous:
        raise NotApplicableError
    x, null = sample.variable, restrict_model(model, reduction.null).samples[0].family
    if null.free_symbols:
        raise NotApplicableError
    term = reduction.side * reduction.statistic.replace(SampleSum, lambda term, _: term)
    intervals = [
        tuple(
            sp.Float(endpoint, 11)
            if abs(endpoint) < float("inf")
            else sp.oo * int(sp.sign(endpoint))
            for endpoint in endpoints
        )
        for endpoints in find_upper_level_set(term, null, float(problem.size))
    ]
    observation = SampleSum(x, sample.observations)
    region = sp.Or(
        *(
            sp.And(
                *(make_tail_event(observation, s, e) for s, e in ((1, a), (-1, b)) if e.is_finite)
            )
            for a, b in intervals
        )
    )
    power = sp.Add(
        *(
            sp.Integral(sample.family.density, (x, sp.Max(a, null.low), sp.Min(b, null.high)))
            for a, b in intervals
        )
    )
    lines = (
        make_sentence(
            "The rejection region is a level set of the statistic. Solving numerically for the "
            "level at which it has null probability {}, the test rejects {} when",
            problem.size,
            NULL_LABEL,
        ),
        Chain(region, key=True),
        make_sentence("Its power function is"),
        make_equation(make_power_label(model), power),
    )
    test = HypothesisTest(
        reduction.statistic, reduction.null, region, power=power, optimal=reduction.optimal
    )
    missing_reason = make_sentence("the statistic's null distribution has no closed form")
    return Step(replace(test, missing_reason=missing_reason), lines, random=True)

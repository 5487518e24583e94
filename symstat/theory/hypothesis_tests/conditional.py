"""Comparing two discrete samples, given the total that is sufficient when they agree."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Factors, Probability, Terms
from symstat.algebra.functions import Cdf, Law, Quantile
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.sample import SampleSum
from symstat.algebra.simplify import simplify
from symstat.builder.hypotheses import find_alternative_side, restrict_model, solve_null_constraints
from symstat.distributions.recognition.catalog_matching import identify_distribution
from symstat.distributions.standard.discrete import BinomialDistribution
from symstat.distributions.standard.registry import find_distribution
from symstat.engine.solver import DeclinedError, NotApplicableError, Solver, rule
from symstat.engine.step import Line, Step, make_definition, make_equation, make_sentence
from symstat.models.family import Family
from symstat.notation.annotation_nodes import Observed
from symstat.probability.exponential_form import compute_joint_form
from symstat.theory.hypothesis_tests.monotone import create_statistic_symbol, describe_side
from symstat.theory.hypothesis_tests.optimality import Optimality, is_hyperplane
from symstat.theory.hypothesis_tests.randomization import format_test_function
from symstat.theory.hypothesis_tests.records import HasTestProblem, HypothesisTest
from symstat.theory.hypothesis_tests.setting import make_tail_event
from symstat.theory.hypothesis_tests.statements import NULL_LABEL, P_VALUE_LABEL, state_hypotheses
from symstat.theory.hypothesis_tests.tails import is_lattice, substitute_distribution
from symstat.theory.sampling_distributions.goal import SamplingDistribution


def _identify_conditional(
    family: Family, total: sp.Symbol, assumptions: Assumptions
) -> sp.Expr | None:
    """Return a binomial if the term ratio is (t − u)/(u + 1) times constant odds, else a catalog
    match.
    """
    u, mass = family.variable, family.density
    odds = simplify(mass.subs(u, u + 1) / mass * (u + 1) / (total - u), assumptions)
    if (family.low, family.high) == (0, total) and not odds.has(u, total):
        return Law("binomial", total, simplify(odds / (1 + odds), assumptions))
    return identify_distribution(family, assumptions)


@rule("Conditional test")
def derive_test_by_conditioning(goal: HasTestProblem, solver: Solver) -> Step[HypothesisTest]:
    """The UMPU test in an exponential family is the optimal one given the null's statistic."""
    problem, model = goal.problem, goal.problem.model
    solutions, side = solve_null_constraints(problem), find_alternative_side(problem)
    if len(solutions) != 1 or side is None or len(model.samples) != 2 or len(model.parameters) != 2:
        raise NotApplicableError
    (null,), form = solutions, compute_joint_form(model)
    boundary = restrict_model(model, null)
    if not is_hyperplane(model, null) or not all(isinstance(t, SampleSum) for t in form.totals):
        raise NotApplicableError
    (first, second), (theta,) = form.totals, null
    if compute_joint_form(boundary).totals != (first + second,):
        raise NotApplicableError
    state_hypotheses(problem, solver)
    distributions = [solver(SamplingDistribution(model, total)).value for total in form.totals]
    monotonicities = [
        find_monotonic_direction(e, theta, model.assumptions)
        for e in (form.natural[0] - form.natural[1], problem.differences[0])
    ]
    if not all(map(is_lattice, distributions)) or not all(monotonicities):
        raise NotApplicableError
    side *= monotonicities[0] * monotonicities[1]  # type: ignore[operator]
    total_distribution = solver(SamplingDistribution(boundary, first + second)).value
    u, t = (
        model.create_unique_symbol(*names, integer=True, nonnegative=True) for names in ("uk", "tw")
    )
    first_null, second_null = (
        substitute_distribution(distribution, null, boundary.assumptions)
        for distribution in distributions
    )
    assumptions = boundary.assumptions.add_conditions(sp.Le(u, t))
    joint = first_null.family.density.subs(
        first_null.variable, u
    ) * second_null.family.density.subs(second_null.variable, t - u)
    mass = simplify(
        joint / total_distribution.density.subs(total_distribution.variable, t), assumptions
    )
    if model.has_parameter(mass):
        raise DeclinedError("the conditional distribution may depend on the parameters")
    low, high = (
        sp.Max(first_null.family.low, t - second_null.family.high),
        sp.Min(first_null.family.high, t - second_null.family.low),
    )
    name = _identify_conditional(
        Family.create_smooth(u, mass, low, high, True), t, boundary.assumptions
    )
    if isinstance(find_distribution(name), BinomialDistribution):
        lower, upper = Cdf(name, first), 1 - Cdf(name, first - 1)
    else:
        lower, upper = (
            sp.Sum(mass, (u, *endpoints)) for endpoints in ((low, first), (first, high))
        )
    tails = {-1: lower, 1: upper, 0: sp.Min(1, 2 * lower, 2 * upper, evaluate=False)}
    p_value = tails[side].xreplace({t: first + second})
    total_name = create_statistic_symbol(model)
    conditional_probability = Probability(
        sp.Eq(first, u, evaluate=False), sp.Eq(total_name, t, evaluate=False)
    )
    first_mass, second_mass, total_mass = (
        Probability(sp.Eq(*sides, evaluate=False))
        for sides in ((first, u), (second, t - u), (total_name, t))
    )
    conditions = Optimality(problem, "UMPU", (null,)).find_conditions()
    reason, test_name = "so a test given its value has an exact size", "conditional test"
    if conditions is not None:
        reason = "so an unbiased test must have the same size given each of its values"
        test_name = "uniformly most powerful unbiased test"
    lines: list[Line] = [
        make_sentence(
            "On the boundary of {}, {} is complete and sufficient, {}. There, for any {},",
            NULL_LABEL,
            make_definition(total_name, first + second),
            reason,
            [u, t],
        ),
        make_equation(
            conditional_probability, Factors(first_mass, second_mass) / total_mass, mass, key=True
        ),
        *([make_sentence("which is {}.", name)] if name is not None else []),
        make_sentence(
            "Off the boundary, the conditional distributions form an exponential family in {}. So "
            "the {} rejects {} of that statistic, and",
            first,
            test_name,
            make_sentence("for {} values", describe_side(side)) if side else "in both tails",
        ),
        make_equation(P_VALUE_LABEL, Observed(p_value)),
    ]
    missing_reason = make_sentence(
        "the critical values and the power depend on the total {}, on which the test is "
        "conditional",
        first + second,
    )
    distribution = None if name is None else name.xreplace({t: first + second})
    test = HypothesisTest(
        first,
        null,
        null_distribution=distribution,
        p_value=p_value,
        optimal=None if conditions is None else "UMPU",
        tail=side,
        given=first + second,
        missing_reason=missing_reason,
    )
    short_forms = {p_value: Observed(p_value)}
    if side and isinstance(find_distribution(distribution), BinomialDistribution):
        cutoff = Quantile(distribution, 1 - problem.size if side > 0 else problem.size)
        strict_tail = 1 - Cdf(distribution, cutoff) if side > 0 else Cdf(distribution, cutoff - 1)
        rejection_probability = (problem.size - strict_tail) / (
            Cdf(distribution, cutoff) - Cdf(distribution, cutoff - 1)
        )
        region = make_tail_event(first, side, cutoff)
        test = replace(
            test, region=region, cutoffs=(cutoff,), rejection_probabilities=(rejection_probability,)
        )
        test = replace(
            test,
            missing_reason=make_sentence("the power is an average over the values of the total"),
        )
        c, gamma = (model.create_unique_symbol(*names) for names in ("ckd", ("gamma", "xi")))
        given = sp.Eq(total_name, t, evaluate=False)
        named_region, tie = make_tail_event(first, side, c), sp.Eq(first, c, evaluate=False)
        remainder = Terms(problem.size, -Probability(named_region, given))
        lines += [
            make_sentence(
                "Given the observed total {}, the constants",
                make_definition(t, Observed(first + second)),
            ),
            make_definition(c, Quantile(name, cutoff.args[1])),
            make_definition(gamma, remainder / Probability(tie, given)),
            make_sentence("give size {} to the test function", problem.size),
            format_test_function(model, named_region, [(gamma, tie)]),
        ]
        short_forms |= {region: named_region, cutoff: c, rejection_probability: gamma}
    return Step(test, tuple(lines), conditions or (), random=True, short_forms=short_forms)

"""Optimal tests of one parameter, and of one value against another."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Factors, Partial, Prime, Terms, make_label
from symstat.algebra.functions import Indicator
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.refine import refine_branches
from symstat.algebra.sample import SampleSum
from symstat.algebra.simplify import compute_cost, is_zero, simplify
from symstat.algebra.sums import sum_over
from symstat.builder.hypotheses import (
    ParameterSubstitution,
    TestingProblem,
    find_alternative_side,
    find_simple_point,
    restrict_model,
    solve_null_constraints,
)
from symstat.engine.solver import DeclinedError, NotApplicableError, Solver, rule
from symstat.engine.step import Line, Step, make_equation, make_relation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.notation.annotation_nodes import Under
from symstat.probability.exponential_form import compute_joint_form
from symstat.probability.separation import list_parametric_endpoints
from symstat.theory.hypothesis_tests.monotone_ratio import MonotoneRatio, find_monotone_ratio
from symstat.theory.hypothesis_tests.optimality import (
    Optimality,
    find_null_boundary,
    require_size_on_boundary,
)
from symstat.theory.hypothesis_tests.records import HasTestProblem, RejectionShape
from symstat.theory.hypothesis_tests.setting import make_power_label, make_test_function_label
from symstat.theory.hypothesis_tests.statements import ALTERNATIVE_LABEL
from symstat.theory.likelihood import compute_log_density, compute_unit_score
from symstat.theory.regularity import RegularityConditions


def create_statistic_symbol(model: StatisticalModel, **symbol_assumptions: bool) -> sp.Symbol:
    """Return the symbol for a statistic that is too long to repeat."""
    return model.create_unique_symbol("T", "R", "W", **symbol_assumptions)


def describe_side(side: int) -> str:
    return "large" if side > 0 else "small"


def _make_ratio_label(
    model: StatisticalModel,
    numerator_point: ParameterSubstitution,
    denominator_point: ParameterSubstitution,
) -> sp.Expr:
    numerator, denominator = (
        make_label("likelihood", *(at[p] for p in model.parameters))
        for at in (numerator_point, denominator_point)
    )
    return numerator / denominator


def _require_one_parameter(
    problem: TestingProblem,
) -> tuple[sp.Symbol, ParameterSubstitution, int, tuple[sp.Basic, ...]]:
    """Return the parameter, its boundary value, the alternative's side of it, and the
    conditions.
    """
    model, solutions = problem.model, solve_null_constraints(problem)
    if len(model.parameters) != 1 or len(solutions) != 1 or len(problem.differences) != 1:
        raise NotApplicableError
    (theta,), (null,), side = model.parameters, solutions, find_alternative_side(problem)
    monotonicity = find_monotonic_direction(problem.differences[0], theta, model.assumptions)
    if monotonicity and side is not None:
        null = find_null_boundary(problem)
        point = find_simple_point(problem.alternative, model) if side else None
        order = (
            [(sp.Gt if monotonicity * side > 0 else sp.Lt)(point[theta], null[theta])]
            if point
            else []
        )
        return theta, null, monotonicity * side, model.assumptions.remove_implied_conditions(order)
    if isinstance(problem.null, sp.Eq) and (point := find_simple_point(problem.alternative, model)):
        return theta, null, 1, (sp.Gt(point[theta], null[theta], evaluate=False),)
    raise DeclinedError(
        "it was not decided on which side of the null hypothesis the alternative lies"
    )


def _require_optimality(
    problem: TestingProblem, optimality: str, null: ParameterSubstitution
) -> tuple[sp.Basic, ...]:
    """Return the conditions of the claim `optimality`, or decline if it was not shown."""
    conditions = Optimality(problem, optimality, (null,)).find_conditions()
    if conditions is None:
        boundary = [make_equation(theta, value) for theta, value in null.items()]
        raise DeclinedError(
            "the parameter space was not shown to allow a best test at {}", boundary
        )
    return conditions


def _explain_monotone_ratio(
    monotone_ratio: MonotoneRatio,
    model: StatisticalModel,
    null: ParameterSubstitution,
    other: sp.Expr,
    side: int,
) -> list[Line]:
    """Explain why the likelihood ratio of `other` to the null value is monotone in the
    statistic.
    """
    (theta,), statistic = model.parameters, monotone_ratio.statistic
    ratio, likelihood = (
        _make_ratio_label(model, {theta: other}, null),
        make_label("likelihood", theta),
    )
    order = make_relation(other, ">" if side > 0 else "<", null[theta])
    direction_word = "increasing" if side * monotone_ratio.monotonicity > 0 else "decreasing"
    if monotone_ratio.natural is not None:
        change = monotone_ratio.natural.subs(theta, other) - monotone_ratio.natural.subs(null)
        partition = compute_joint_form(model).log_partition
        remainder = simplify(partition.subs(null) - partition.subs(theta, other), model.assumptions)
        change = simplify(change, model.assumptions)
        sign = "positive" if side * monotone_ratio.monotonicity > 0 else "negative"
        term = change * statistic if change.is_number else Factors(change, statistic)
        reason = make_sentence("For {} the coefficient is {}, so the ratio", order, sign)
        return [
            make_sentence("The likelihood {} satisfies", likelihood),
            make_equation(
                sp.log(ratio, evaluate=False),
                Terms(term, *(t for t in remainder.as_ordered_terms() if t != 0)),
                key=True,
            ),
            make_sentence(
                "{} is {} in {}.",
                "The ratio" if change.is_number else reason,
                direction_word,
                statistic,
            ),
        ]
    if monotone_ratio.endpoint is not None:
        relation, is_wider = (
            sp.Le if monotone_ratio.edge_side > 0 else sp.Ge,
            monotone_ratio.edge_side * monotone_ratio.monotonicity == side,
        )
        inner = monotone_ratio.endpoint.subs(theta, null[theta] if is_wider else other)
        step = sp.Piecewise(
            (1, relation(statistic, inner, evaluate=False)), (sp.oo if is_wider else 0, True)
        )
        return [
            make_sentence(
                "For the likelihood {} and {}, the ratio is a step function where it is defined:",
                likelihood,
                order,
            ),
            make_relation(ratio, "propto", step, key=True),
            make_sentence("So the ratio is {} in {}.", direction_word, statistic),
        ]
    x = model.samples[0].variable
    score = compute_unit_score(model.samples[0], model)[0]
    return [
        make_sentence(
            "With the likelihood {} and its logarithm {}, the score is",
            likelihood,
            make_label("loglikelihood"),
        ),
        make_equation(Partial(make_label("loglikelihood"), theta), score, key=True),
        make_sentence(
            "It is monotone in {} at every {}, so for {} the ratio {} is {} in {}.",
            x,
            theta,
            order,
            ratio,
            direction_word,
            x,
        ),
    ]


@rule("Monotone likelihood ratio")
def derive_reduction_by_mlr(goal: HasTestProblem, solver: Solver) -> Step[RejectionShape]:
    """If the likelihood ratio is monotone in T, a tail of T is uniformly most powerful."""
    problem, model = goal.problem, goal.problem.model
    theta, null, side, conditions = _require_one_parameter(problem)
    monotone_ratio = find_monotone_ratio(model)
    if monotone_ratio is None or side == 0:
        raise NotApplicableError
    point = find_simple_point(problem.alternative, model)
    is_simple = point is not None and isinstance(problem.null, sp.Eq)
    other = point[theta] if point else theta
    tail = side * monotone_ratio.monotonicity
    lines = [
        *_explain_monotone_ratio(monotone_ratio, model, null, other, side),
    ]
    region = make_sentence("for {} values of {}", describe_side(tail), monotone_ratio.statistic)
    if is_simple:
        text = "By the Neyman–Pearson lemma, a most powerful test rejects {}."
        lines.append(make_sentence(text, region))
    elif isinstance(problem.null, sp.Eq):
        text = (
            "By the Neyman–Pearson lemma, the test that rejects {} is most powerful against each "
            "{} in {}, so it is uniformly most powerful."
        )
        lines.append(make_sentence(text, region, theta, ALTERNATIVE_LABEL))
    else:
        text = (
            "This holds with any value in place of {}, so by the Karlin–Rubin theorem the test "
            "that rejects {} is uniformly most powerful, and attains its size at {}."
        )
        lines.append(make_sentence(text, null[theta], region, make_equation(theta, null[theta])))
    optimality = "MP" if is_simple else "UMP"
    reduction = RejectionShape(
        monotone_ratio.statistic, tail, null, optimality, point or {theta: side * sp.oo}
    )
    conditions += _require_optimality(problem, optimality, null)
    return Step(reduction, tuple(lines), conditions, random=True)


@rule("Two-sided tests")
def derive_two_sided_reduction(goal: HasTestProblem, solver: Solver) -> Step[RejectionShape]:
    """In an exponential family two tails are UMPU. Where an endpoint moves, one region is UMP."""
    problem, model = goal.problem, goal.problem.model
    theta, null, side, _ = _require_one_parameter(problem)
    monotone_ratio = find_monotone_ratio(model)
    if (
        monotone_ratio is None
        or side != 0
        or (monotone_ratio.natural is None and monotone_ratio.endpoint is None)
    ):
        raise NotApplicableError
    lines = [
        *_explain_monotone_ratio(monotone_ratio, model, null, theta, 1),
    ]
    if monotone_ratio.endpoint is not None:
        tail, endpoint = -monotone_ratio.edge_side, monotone_ratio.endpoint.subs(null)
        lines.append(
            make_sentence(
                "Against a wider support, any test of the right size is most powerful if it "
                "rejects whenever {} is beyond {}, which has null probability 0. Against a "
                "narrower support, the most powerful test rejects for {} values. The test that "
                "does both is uniformly most powerful.",
                monotone_ratio.statistic,
                endpoint,
                describe_side(tail),
            )
        )
        reduction = RejectionShape(
            monotone_ratio.statistic, tail, null, "UMP", rejects_outside_support=True
        )
        conditions = _require_optimality(problem, "UMP", null)
        return Step(reduction, tuple(lines), conditions, random=True)
    if (required_conditions := Optimality(problem, "UMPU", (null,)).find_conditions()) is None:
        explanation = (
            "The alternative has values on both sides, so reject in both tails of {}. The test is "
            "not claimed to be the best unbiased one, because {} was not shown to be an interior "
            "point of the parameter space."
        )
        lines.append(make_sentence(explanation, monotone_ratio.statistic, null[theta]))
        return Step(
            RejectionShape(monotone_ratio.statistic, 0, null, None), tuple(lines), random=True
        )
    lines.append(
        make_sentence(
            "So the most powerful test against a larger {} rejects for {} values, and against a "
            "smaller one for {} values: no test is uniformly most powerful. In an exponential "
            "family, the uniformly most powerful unbiased test rejects in both "
            "tails of {}.",
            theta,
            describe_side(monotone_ratio.monotonicity),
            describe_side(-monotone_ratio.monotonicity),
            monotone_ratio.statistic,
        )
    )
    return Step(
        RejectionShape(monotone_ratio.statistic, 0, null, "UMPU"),
        tuple(lines),
        required_conditions,
        random=True,
    )


def strip_constants(total: sp.Expr, model: StatisticalModel) -> tuple[sp.Expr, int]:
    """Return `total` without its constant term and factor, and the sign of that factor."""
    total = (
        total.replace(sp.sign, lambda z: 2 * Indicator(z > 0) - 1)
        if all(s.family.continuous for s in model.samples)
        else total
    )
    total = total.replace(
        SampleSum,
        lambda term, sample: sum_over(sp.expand_mul(term) if term.has(Indicator) else term, sample),
    )
    varying = sp.Add(
        *(
            term
            for term in sp.Add.make_args(sp.expand_mul(total, deep=False))
            if term.has(SampleSum)
        )
    )
    if varying == 0:
        raise DeclinedError("the likelihood ratio does not depend on the data")
    factor, statistic = sp.factor_terms(varying).as_independent(SampleSum, as_Add=False)
    sign = model.assumptions.find_sign(factor)
    return (statistic, sign) if sign else (varying, 1)


@rule("Neyman–Pearson lemma")
def derive_most_powerful_reduction(goal: HasTestProblem, solver: Solver) -> Step[RejectionShape]:
    """Of one value against another, a most powerful test rejects where the ratio is large."""
    problem, model = goal.problem, goal.problem.model
    null, point = (
        find_simple_point(problem.null, model),
        find_simple_point(problem.alternative, model),
    )
    if null is None or point is None:
        raise NotApplicableError
    for factor in model.samples:
        if any(
            not is_zero(endpoint.subs(null) - endpoint.subs(point), model.assumptions)
            for endpoint in list_parametric_endpoints(factor, model)
        ):
            raise DeclinedError(
                "the two supports differ, and no monotone likelihood ratio was found"
            )
    form, assumptions = compute_joint_form(model), restrict_model(model, null).domain
    if form.has_mixed_terms:
        logs = ((compute_log_density(s, model), s) for s in model.samples)
        total = sp.Add(
            *(
                sum_over(simplify(log.subs(point) - log.subs(null), assumptions), s.observations)
                for log, s in logs
            )
        )
    else:
        changes = (simplify(eta.subs(point) - eta.subs(null), assumptions) for eta in form.natural)
        total = sp.Add(*(change * t for change, t in zip(changes, form.totals, strict=True)))
        total += simplify(
            form.log_partition.subs(null) - form.log_partition.subs(point), assumptions
        )
    statistic, side = strip_constants(total, model)
    sample = model.iid
    is_single_observation = (
        sample is not None and sample.size == 1 and isinstance(statistic, SampleSum)
    )
    if (
        sample
        and is_single_observation
        and (monotonicity := find_monotonic_direction(statistic.term, sample.variable, assumptions))
    ):
        statistic, side = statistic.replace_term(sample.variable), side * monotonicity
    ratio = sp.log(_make_ratio_label(model, point, null), evaluate=False)
    lines: tuple[Line, ...] = (
        make_sentence(
            "For the likelihood {}, by the Neyman–Pearson lemma a most powerful test rejects for "
            "large values of",
            make_label("likelihood", *model.parameters),
        ),
        make_equation(ratio, total, key=True),
        *[make_sentence("that is, for {} values of {}.", describe_side(side), statistic)]
        * (statistic != total),
    )
    return Step(RejectionShape(statistic, side, null, "MP", point), lines, random=True)


@rule("Locally most powerful test")
def derive_reduction_by_score(goal: HasTestProblem, solver: Solver) -> Step[RejectionShape]:
    """The test whose power increases fastest at the null value rejects for a large score there."""
    problem, model = goal.problem, goal.problem.model
    theta, null, side, _ = _require_one_parameter(problem)
    if side == 0 or find_simple_point(problem.alternative, model):
        raise NotApplicableError
    regular = solver(RegularityConditions(model))
    if reason := regular.value.find_violation(theta):
        raise DeclinedError("no monotone likelihood ratio was found, and {}", reason)
    require_size_on_boundary(problem, null)
    assumptions = restrict_model(model, null).domain
    terms = (
        (refine_branches(compute_unit_score(s, model)[0].subs(null), assumptions), s)
        for s in model.samples
    )
    score = sp.Add(
        *(
            sum_over(min(t, simplify(t, assumptions), key=compute_cost), s.observations)
            for t, s in terms
        )
    )
    statistic, sign = strip_constants(score, model)
    phi = make_test_function_label(model)
    lines = (
        make_sentence(
            "The likelihood ratio was not found to be monotone in any one statistic, so the most "
            "powerful test may depend on the alternative. For a test function {}, the derivative "
            "of the power at {} is {}, with the score",
            phi,
            null[theta],
            make_equation(
                Prime(make_power_label(model).xreplace(null)),
                Under(Expectation(Factors(phi, make_label("score", null[theta]))), null[theta]),
            ),
        ),
        make_equation(make_label("score", null[theta]), score, key=True),
        make_sentence(
            "By the Neyman–Pearson argument, of the tests with the given size at that point, the "
            "locally most powerful one rejects for {} values of {}.",
            describe_side(side * sign),
            statistic,
        ),
    )
    nearby_point = {theta: null[theta] + side * sp.Rational(1, 10**7)}
    conditions = _require_optimality(problem, "LMP", null)
    return Step(
        RejectionShape(statistic, side * sign, null, "LMP", nearby_point),
        lines,
        conditions,
        random=True,
    )

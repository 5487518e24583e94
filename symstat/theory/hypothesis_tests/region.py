"""The size and power of a rejection region that the user gives."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import sympy as sp

from symstat.algebra.equations import find_roots
from symstat.algebra.functions import Cdf, Phi
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.sample import Observation, Summary
from symstat.algebra.simplify import simplify
from symstat.algebra.sums import split_sums
from symstat.builder.hypotheses import (
    TestingProblem,
    find_alternative_side,
    restrict_model,
    solve_null_constraints,
)
from symstat.distributions.standard.base import NoncentralDistribution
from symstat.distributions.standard.registry import find_distribution
from symstat.engine.result import Question, Topic
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import Check, Line, Step, make_equation, make_sentence
from symstat.errors import InputError
from symstat.models.model import StatisticalModel
from symstat.notation.annotation_nodes import Statement
from symstat.records import record
from symstat.results import kinds
from symstat.theory.hypothesis_tests.decision import conclude_region
from symstat.theory.hypothesis_tests.monotone_ratio import find_monotone_ratio
from symstat.theory.hypothesis_tests.optimality import find_null_boundary, require_boundary_in_null
from symstat.theory.hypothesis_tests.setting import make_equation_with_decimal, make_power_label
from symstat.theory.hypothesis_tests.statements import NULL_LABEL, make_model_probability
from symstat.theory.hypothesis_tests.tails import (
    compute_complement,
    compute_lower_tail,
    is_lattice,
    simplify_distributions,
    simplify_probability,
    substitute_distribution,
)
from symstat.theory.sampling_distributions.distribution import StatisticDistribution
from symstat.theory.sampling_distributions.goal import SamplingDistribution
from symstat.verification.hypothesis_tests import check_region_probability


def read_region(model: StatisticalModel, region: sp.Basic, text: str) -> sp.Basic:
    """Return `region` with a bare x replaced by the single observation, or raise `InputError`."""
    for sample in model.samples:
        x = sample.variable
        if x in region.free_symbols and sample.size != 1:
            raise InputError(f"{x} alone is not a statistic: use a summary such as mean({x})", text)
        region = region.subs(x, Observation(x, sample.observations, 1))
    if model.has_parameter(region):
        raise InputError("a rejection region cannot depend on an unknown parameter", text)
    if not region.has(Summary):
        raise InputError(
            "a rejection region is a condition on the data, as in 'mean(x) >= c'", text
        )
    return region


@record
class _RegionTail:
    """`statistic` beyond `cutoff`, on the upper side (1) or the lower."""

    statistic: sp.Expr
    side: int
    cutoff: sp.Expr
    strict: bool


def _parse_tail(relation: sp.Basic) -> _RegionTail:
    if not isinstance(relation, sp.Gt | sp.Ge | sp.Lt | sp.Le):
        raise DeclinedError("the region must be made of inequalities")
    left, right = relation.lhs, relation.rhs
    side = 1 if isinstance(relation, sp.Gt | sp.Ge) else -1
    if not left.has(Summary):
        left, right, side = right, left, -side
    if right.has(Summary):
        left, right = left - right, sp.S.Zero
    return _RegionTail(left, side, right, isinstance(relation, sp.Gt | sp.Lt))


def _parse_region_tails(
    region: sp.Basic, model: StatisticalModel
) -> tuple[list[_RegionTail], bool]:
    """Return disjoint tails of one statistic, and whether `region` is their complement."""
    is_complement = isinstance(region, sp.And)
    tails = [
        _parse_tail(part)
        for part in (sp.ordered(region.args) if isinstance(region, sp.And | sp.Or) else [region])
    ]
    if is_complement:
        tails = [_RegionTail(t.statistic, -t.side, t.cutoff, not t.strict) for t in tails]
    if len(tails) == 1 and isinstance(tails[0].statistic, sp.Abs):
        ((tail,), inner) = tails, tails[0].statistic.args[0]
        is_complement = tail.side < 0
        return [
            _RegionTail(inner, side, side * tail.cutoff, tail.strict != is_complement)
            for side in (-1, 1)
        ], is_complement
    tails.sort(key=lambda tail: tail.side)
    if len(tails) > 1 and (
        [t.side for t in tails] != [-1, 1] or tails[0].statistic != tails[1].statistic
    ):
        raise DeclinedError("the region is not one tail or two of a single statistic")
    return tails, is_complement


def _compute_tail_probability(
    tail: _RegionTail, distribution: StatisticDistribution, model: StatisticalModel
) -> sp.Expr:
    point, endpoints = (
        tail.cutoff,
        [
            endpoint
            for endpoint in (distribution.family.low, distribution.family.high)
            if endpoint.is_finite
        ],
    )
    if distribution.discrete:
        if not is_lattice(distribution):
            raise DeclinedError(
                "the statistic is discrete, but not an integer: write the region with its sum"
            )
        # P(T ≤ point) is the probability of the tail or of its complement.
        point = sp.floor(point) if tail.strict == (tail.side > 0) else sp.ceiling(point) - 1
    tabulated = distribution.cdf_formula is not None and isinstance(
        distribution.cdf_formula, Cdf | Phi
    )
    lower = compute_lower_tail(
        distribution, point, model.assumptions, [] if tabulated else endpoints
    )
    return compute_complement(lower) if tail.side > 0 else lower


def _convert_to_integer_tail(tail: _RegionTail, model: StatisticalModel) -> _RegionTail:
    """Convert a bound on a mean of counts to a bound on their sum."""
    factor, total = sp.factor_terms(split_sums(tail.statistic)).as_independent(
        Summary, as_Add=False
    )
    if all(sample.family.discrete for sample in model.samples) and model.assumptions.is_positive(
        factor
    ):
        return _RegionTail(total, tail.side, tail.cutoff / factor, tail.strict)
    return tail


@record
class RegionPower(Goal[sp.Expr]):
    model: StatisticalModel
    region: sp.Basic

    def list_rules(self) -> Sequence[Rule[Any, sp.Expr]]:
        return (derive_power_from_distribution,)

    def check(self, step: Step[sp.Expr]) -> Sequence[Check]:
        return (
            check_region_probability(self.model, self.region, step.value, step.conditions, "power"),
        )


@rule("Power of a region")
def derive_power_from_distribution(goal: RegionPower, solver: Solver) -> Step[sp.Expr]:
    """The power is the probability of the region, from the distribution of its statistic."""
    model = goal.model
    tails, is_complement = _parse_region_tails(goal.region, model)
    tails = [_convert_to_integer_tail(tail, model) for tail in tails]
    distribution = solver(SamplingDistribution(model, tails[0].statistic))
    total = sp.Add(*(_compute_tail_probability(tail, distribution.value, model) for tail in tails))
    power = simplify_probability(1 - total if is_complement else total, model.assumptions)
    disjointness = [sp.Lt(tails[0].cutoff, tails[1].cutoff)] if len(tails) == 2 else []
    lines = (
        make_sentence("By {}, the power function is", distribution),
        make_equation(
            make_power_label(model), make_model_probability(goal.region, model), power, key=True
        ),
    )
    return Step(
        power, lines, model.assumptions.remove_implied_conditions(disjointness), random=True
    )


@record
class RegionSize(Goal[sp.Expr]):
    """The largest probability of rejecting under the null hypothesis."""

    problem: TestingProblem
    region: sp.Basic

    def list_rules(self) -> Sequence[Rule[Any, sp.Expr]]:
        return (derive_size_at_boundary,)

    def check(self, step: Step[sp.Expr]) -> Sequence[Check]:
        null = restrict_model(self.problem.model, find_null_boundary(self.problem))
        return (check_region_probability(null, self.region, step.value, step.conditions, "size"),)


def _is_power_monotone(goal: RegionSize, power: sp.Expr) -> bool:
    problem, model = goal.problem, goal.problem.model
    (theta, *_), side = solve_null_constraints(problem)[0], find_alternative_side(problem)
    monotonicity = find_monotonic_direction(problem.differences[0], theta, model.assumptions)
    tails, _ = _parse_region_tails(goal.region, model)
    if not side or not monotonicity or len(tails) > 1:
        return False
    if monotone_ratio := find_monotone_ratio(model):
        ratio = simplify(
            split_sums(tails[0].statistic / monotone_ratio.statistic), model.assumptions
        )
        if not ratio.has(Summary) and (sign := model.assumptions.find_sign(ratio)):
            return sign * tails[0].side * monotone_ratio.monotonicity == side * monotonicity

    # A CDF increases with its argument, and a noncentral one decreases with its noncentrality.
    def substitute_monotone_cdf(distribution: sp.Expr, point: sp.Expr) -> sp.Expr:
        shifted = isinstance(find_distribution(distribution), NoncentralDistribution) and not any(
            a.has(theta) for a in distribution.arguments[:-1]
        )
        return (
            Phi(point - distribution.arguments[-1])
            if shifted
            else Cdf(distribution, point)
            if distribution.has(theta)
            else Phi(point)
        )

    simplified = power.replace(Cdf, substitute_monotone_cdf)
    simplified = simplified.args[-1][0] if isinstance(simplified, sp.Piecewise) else simplified
    return (
        not simplified.has(Cdf)
        and find_monotonic_direction(simplified, theta, model.assumptions) == side * monotonicity
    )


@rule("Size of a region")
def derive_size_at_boundary(goal: RegionSize, solver: Solver) -> Step[sp.Expr]:
    """A power that increases toward the alternative is largest, under the null, on its boundary."""
    problem, model = goal.problem, goal.problem.model
    power, solutions = solver(RegionPower(model, goal.region)), solve_null_constraints(problem)
    if len(solutions) != 1:
        raise DeclinedError("the null hypothesis was not solved for the parameters")
    is_simple = all(isinstance(constraint, sp.Eq) for constraint in problem.constraints)
    if not is_simple and not _is_power_monotone(goal, power.value):
        raise DeclinedError(
            "the power was not shown to be largest on the boundary of the null hypothesis"
        )
    boundary = find_null_boundary(problem)
    conditions = () if is_simple else require_boundary_in_null(problem, boundary)
    assumptions = restrict_model(model, boundary).assumptions
    size = simplify_probability(
        simplify_distributions(power.value.subs(boundary, simultaneous=True), assumptions),
        assumptions,
    )
    if model.has_parameter(size):
        raise DeclinedError(
            "under the null hypothesis the power {} still depends on a parameter", size
        )
    boundary_values = [make_equation(theta, value) for theta, value in boundary.items()]
    template = (
        "Under {}, the size is the power {} at {}:"
        if is_simple
        else "Over {}, the monotone power {} is largest at {}, so the size is"
    )
    lines = (
        make_sentence(template, Statement(NULL_LABEL, problem.null), power, boundary_values),
        make_equation_with_decimal(make_power_label(model).xreplace(boundary), size, key=True),
    )
    return Step(size, lines, conditions)


@record
class RegionCutoff(Goal[sp.Expr]):
    """The value of the region's single free constant that gives the requested size."""

    problem: TestingProblem
    region: sp.Basic
    constant: sp.Symbol

    def list_rules(self) -> Sequence[Rule[Any, sp.Expr]]:
        return (derive_cutoff_from_quantile,)

    def check(self, step: Step[sp.Expr]) -> Sequence[Check]:
        problem = self.problem
        null = restrict_model(problem.model, find_null_boundary(problem))
        region = self.region.subs(self.constant, step.value)
        return (check_region_probability(null, region, problem.size, (), "size"),)


@rule("The critical value for a size")
def derive_cutoff_from_quantile(goal: RegionCutoff, solver: Solver) -> Step[sp.Expr]:
    """The critical value is the quantile of the null distribution that gives the size."""
    problem, model = goal.problem, goal.problem.model
    size = solver(RegionSize(problem, goal.region))
    tails, is_complement = _parse_region_tails(goal.region, model)
    null, tail = find_null_boundary(problem), tails[-1]
    distribution = substitute_distribution(
        solver(SamplingDistribution(model, tail.statistic)).value, null, model.assumptions
    )
    if distribution.discrete:
        raise DeclinedError("the statistic is discrete, so a critical value gives only some sizes")
    tail_probability = problem.size / len(tails)
    quantile = (
        None
        if is_complement
        else distribution.compute_quantile(
            1 - tail_probability if tail.side > 0 else tail_probability
        )
    )
    solutions = (
        None
        if quantile is None
        else find_roots(tail.cutoff - quantile, goal.constant, model.assumptions)
    )
    if not solutions or len(solutions) > 1:
        raise DeclinedError("the size was not solved for {}", goal.constant)
    value = simplify(solutions[0], model.assumptions)
    lines: tuple[Line, ...] = (
        make_sentence("The size {} equals {} when", size, problem.size),
        make_equation_with_decimal(goal.constant, value, key=True),
    )
    return Step(value, lines)


def build_region_topic(problem: TestingProblem, region: sp.Basic) -> Topic:
    model = problem.model
    questions = [
        Question(kinds.POWER, make_sentence("Power function"), RegionPower(model, region)),
        Question(kinds.SIZE, make_sentence("Size"), RegionSize(problem, region)),
    ]
    used_symbols = sp.Tuple(
        problem.null, problem.alternative, *(s.size for s in model.samples)
    ).free_symbols
    used_symbols |= {symbol for sample in model.samples for symbol in sample.family.free_symbols}
    constant = None
    if len(free_constants := region.free_symbols - used_symbols) == 1:
        (constant,) = free_constants
        caption = make_sentence("{} for size {}", constant, problem.size)
        questions.append(
            Question(kinds.CRITICAL_VALUE, caption, RegionCutoff(problem, region, constant))
        )
    return Topic(
        "test",
        make_sentence("Size and power"),
        tuple(questions),
        exercise=make_sentence(
            "Find the power and the size of the test of {} that rejects when {}.",
            Statement(NULL_LABEL, problem.null),
            region,
        ),
        hint=make_sentence("Find the distribution of the statistic first."),
        conclude=partial(conclude_region, problem, region, constant),
    )

"""Tests about the parameters of the levels of a factor."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.display_nodes import Factors, Hat, Terms, Tilde, make_label
from symstat.algebra.functions import Indicator, Law, Quantile
from symstat.algebra.groups import GroupMean
from symstat.algebra.refine import compute_log
from symstat.algebra.sample import SampleSum, Summary
from symstat.builder.hypotheses import TestingProblem, restrict_model
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import (
    Check,
    Line,
    Step,
    make_definition,
    make_equation,
    make_sentence,
)
from symstat.models.grouping import Grouping
from symstat.models.model import StatisticalModel
from symstat.numeric.grouped_samples import GroupedSample
from symstat.records import record
from symstat.theory.hypothesis_tests.records import HypothesisTest
from symstat.theory.hypothesis_tests.statements import NULL_LABEL, state_hypotheses
from symstat.theory.indexed.estimation import (
    Estimates,
    GroupedMle,
    bind_to_units,
    solve_block_information,
    solve_closed_form_mle,
    substitute_estimates,
)
from symstat.theory.indexed.group_sums import (
    apply_masked,
    is_zero_sum,
    simplify_grouped,
    sum_over_units,
)
from symstat.theory.indexed.normal_linear import explain_residual_sum, require_normal_layout
from symstat.theory.indexed.upper_tail import (
    COCHRAN,
    build_upper_tail_test,
    conclude_upper_tail_test,
)
from symstat.theory.regularity import RegularityConditions
from symstat.verification.groups import (
    assemble_information,
    check_means_by_simulation,
    check_on_instances,
    compute_score,
)


@record
class GroupedTest(Goal[HypothesisTest]):
    """The null sets each parameter in `null` to its value, in which `free` are unknown."""

    problem: TestingProblem
    null: tuple[tuple[sp.Symbol, sp.Expr], ...]
    free: tuple[sp.Symbol, ...]
    method: str | None

    @cached_property
    def grouping(self) -> Grouping:
        return Grouping(self.problem.model)

    @property
    def df(self) -> sp.Expr:
        indexed = self.problem.model.indexed_parameters
        counts = (self.grouping.count if theta in indexed else sp.S.One for theta, _ in self.null)
        return sp.Add(*counts) - len(self.free)

    def list_rules(self) -> Sequence[Rule[Any, HypothesisTest]]:
        return {
            None: (derive_f_test_of_groups, derive_ratio_test_of_groups),
            "lr": (derive_ratio_test_of_groups,),
            "score": (derive_score_test_of_groups,),
            "wald": (derive_wald_test_of_groups,),
        }[self.method]

    def check(self, step: Step[HypothesisTest]) -> Sequence[Check]:
        return ()  # Each rule checks its statistic by the definition of its own test.


def _require_regular(goal: GroupedTest, solver: Solver) -> None:
    single = goal.grouping.single_model
    state_hypotheses(goal.problem, solver)
    if reason := solver.require_step(RegularityConditions(single)).value.find_violation(
        *single.parameters
    ):
        raise DeclinedError("the χ² approximation does not hold, since {}", reason)
    interior = restrict_model(
        replace(single, assumptions=single.assumptions.make_strict()), dict(goal.null)
    )
    if sp.false in interior.assumptions.conditions:
        raise DeclinedError("the null hypothesis is on the boundary of the parameter space")


def _build_null_model(goal: GroupedTest) -> StatisticalModel:
    model, null = goal.problem.model, dict(goal.null)
    if set(model.indexed_parameters) <= set(null):
        restricted = restrict_model(
            goal.grouping.build_scalar_model(goal.grouping.units.size), null
        )
    else:
        units = goal.grouping.units
        units = replace(units, variables=tuple(v for v in units.variables if v.symbol not in null))
        factors = tuple(replace(factor, index_set=units) for factor in model.factors)
        restricted = restrict_model(replace(model, factors=factors), null)
    known = tuple(c for c in restricted.known if c not in goal.free)
    return replace(restricted, parameters=(*goal.free, *restricted.parameters), known=known)


def _solve_null_fit(goal: GroupedTest, solver: Solver) -> Estimates:
    """Return the MLE of every parameter under the null hypothesis, and state it."""
    model, estimates = _build_null_model(goal), dict[sp.Symbol, sp.Expr]()
    if model.indexed_parameters:
        estimates = solver.use_value(solver.require_step(GroupedMle(Grouping(model)))).value
    elif model.parameters:
        estimates = solver.use_value(solve_closed_form_mle(model, solver)).value.values
    estimates = {t: bind_to_units(v, goal.grouping.observations) for t, v in estimates.items()}
    if estimates:
        fits = [make_equation(Tilde(theta), value) for theta, value in estimates.items()]
        line = make_sentence("Under {}, the likelihood is greatest at", NULL_LABEL)
        solver.use_step(
            Step(None, (line, *fits), random=True, rule="The fit under the null hypothesis")
        )
    null = dict(goal.null)
    return {t: null.get(t, t).xreplace(estimates) for t in goal.problem.model.parameters}


def _compute_log_density(grouping: Grouping) -> sp.Expr:
    model = grouping.model
    return sp.Add(*(compute_log(factor.family.density, model.domain) for factor in model.factors))


@rule("Likelihood ratio test of groups")
def derive_ratio_test_of_groups(goal: GroupedTest, solver: Solver) -> Step[HypothesisTest]:
    """As every group grows, −2 log Λ tends to χ² with a degree of freedom for each constraint."""
    grouping, model = goal.grouping, goal.problem.model
    _require_regular(goal, solver)
    fitted = solver(GroupedMle(grouping))
    fit, null = fitted.value, _solve_null_fit(goal, solver)
    logarithms, others = sp.S.Zero, sp.S.Zero
    for term in sp.Add.make_args(sp.expand_mul(_compute_log_density(grouping), deep=False)):
        weight, factor = term.as_independent(*model.parameters, as_Add=False)
        if isinstance(factor, sp.log):
            ratio = simplify_grouped(
                factor.args[0].xreplace(fit) / factor.args[0].xreplace(null), grouping
            )
            logarithms += (
                -weight * sp.log(1 / ratio) if weight.is_negative else weight * sp.log(ratio)
            )
        else:
            others += term.xreplace(fit) - term.xreplace(null)
    remainder = SampleSum(others, grouping.observations)
    statistic = 2 * sum_over_units(
        logarithms if is_zero_sum(remainder, grouping) else logarithms + others, grouping
    )

    def compute_reference(sample: GroupedSample) -> float:
        vectors = np.column_stack([sample.build_vector(estimates) for estimates in (fit, null)])
        return float(2 * np.subtract(*sample.compute_loglikelihood(vectors)))

    name = -2 * sp.log(model.create_unique_symbol("Lambda", "R"), evaluate=False)
    maxima = [
        make_label("loglikelihood", *map(accent, model.parameters)) for accent in (Hat, Tilde)
    ]
    lines: list[Line] = [
        make_sentence(
            "The likelihood ratio {} compares this fit with the unrestricted one:",
            name.atoms(sp.Symbol).pop(),
        ),
        replace(
            make_equation(name, Factors(2, Terms(maxima[0], -maxima[1])), statistic, key=True),
            defines=True,
        ),
    ]
    description = "the statistic is twice the difference of the two maxima"
    check = check_on_instances(
        grouping, statistic, compute_reference, fitted.conditions, description
    )
    return _conclude_chi_squared(
        goal, statistic, name, lines, "By Wilks's theorem, as every group grows", check
    )


def _conclude_chi_squared(
    goal: GroupedTest,
    statistic: sp.Expr,
    name: sp.Expr,
    lines: Sequence[Line],
    reason: str,
    check: Check,
) -> Step[HypothesisTest]:
    test = build_upper_tail_test(statistic, Law("chi_squared", goal.df), goal.problem.size)
    return conclude_upper_tail_test(test, name, lines, reason, [check])


@rule("Score test of groups")
def derive_score_test_of_groups(goal: GroupedTest, solver: Solver) -> Step[HypothesisTest]:
    """The score statistic UᵀI⁻¹U at the null fit has a term for each group, and one for the
    efficient score of the shared parameters.
    """
    grouping, model = goal.grouping, goal.problem.model
    _require_regular(goal, solver)
    information, null = solve_block_information(grouping, solver), _solve_null_fit(goal, solver)
    log_density = _compute_log_density(grouping)
    own, shared = (
        sp.Matrix(
            len(group),
            1,
            [
                simplify_grouped(
                    grouping.average_in_group(sp.expand(log_density.diff(t))), grouping
                )
                for t in group
            ],
        )
        for group in (model.indexed_parameters, grouping.shared_parameters)
    )
    term = simplify_grouped((own.T * information.own.inv() * own)[0] * grouping.size, grouping)
    statistic = sum_over_units(substitute_estimates(term, null), grouping)
    if shared:
        totals = (shared - information.regression.T * own).applyfunc(
            lambda e: sum_over_units(e.xreplace(null), grouping)
        )
        efficient = totals.applyfunc(
            lambda total: sp.S.Zero if is_zero_sum(total, grouping) else total
        )
        statistic += (
            efficient.T
            * information.efficient.inv().applyfunc(lambda e: substitute_estimates(e, null))
            * efficient
        )[0]

    def compute_reference(sample: GroupedSample) -> float:
        vector = sample.build_vector(null)
        score = compute_score(sample, vector)
        return float(
            score @ np.linalg.solve(assemble_information(sample, information.single, vector), score)
        )

    name = model.create_unique_symbol("R", "Q")
    lines: list[Line] = [
        make_sentence(
            "The score of a group is {}. The scores of different groups are independent, so at "
            "this fit the score statistic is",
            sp.Tuple(*(grouping.size * own)),
        ),
        make_definition(name, statistic, key=True),
    ]
    check = check_on_instances(
        grouping,
        statistic,
        compute_reference,
        (),
        "the statistic is the quadratic form of the full score",
    )
    return _conclude_chi_squared(
        goal, statistic, name, lines, "By the central limit theorem in each group", check
    )


@rule("Wald test of groups")
def derive_wald_test_of_groups(goal: GroupedTest, solver: Solver) -> Step[HypothesisTest]:
    """Independent estimates that are weighted by their information have a χ² sum of squares about
    their weighted mean, or about a known value.
    """
    grouping, model = goal.grouping, goal.problem.model
    _require_regular(goal, solver)
    (theta, value), *others = goal.null
    fitted, information = solver(GroupedMle(grouping)), solve_block_information(grouping, solver)
    if (
        others
        or theta not in model.indexed_parameters
        or model.has_parameter(value)
        or (goal.free and value not in goal.free)
    ):
        raise DeclinedError("Wald's test is derived for one indexed parameter and a common value")
    index, fit = model.indexed_parameters.index(theta), fitted.value
    if any(information.regression[index, :]):
        raise DeclinedError("the estimates of {} in different groups are correlated", theta)
    weight = simplify_grouped(1 / information.own.inv()[index, index] / grouping.size, grouping)
    estimated = simplify_grouped(weight.xreplace(fit), grouping)
    if goal.free:
        value = sum_over_units(estimated * fit[theta], grouping) / sum_over_units(
            estimated, grouping
        )
    varying, constant = sp.sift(
        sp.Mul.make_args(estimated), grouping.observations.is_varying, binary=True
    )
    statistic = sp.Mul(*constant) * SampleSum(
        sp.Mul(*varying) * (fit[theta] - value) ** 2, grouping.observations
    )

    def compute_reference(sample: GroupedSample) -> float:
        vector, slots = sample.build_vector(fit), sample.slots[theta][sample.first_units]
        rows = np.eye(len(vector))[slots]
        contrasts = np.diff(rows, axis=0) if goal.free else rows
        errors = contrasts @ vector - (0 if goal.free else sample.evaluate_at_units(value)[0])
        covariance = np.linalg.inv(assemble_information(sample, information.single, vector))
        return float(errors @ np.linalg.solve(contrasts @ covariance @ contrasts.T, errors))

    name = model.create_unique_symbol("W", "Q")
    center = "their weighted mean" if goal.free else value
    lines: list[Line] = [
        make_sentence(
            "The estimates of different groups are independent, with the variance {}. Their "
            "weighted sum of squares about {} is",
            1 / (grouping.size * weight),
            center,
        ),
        make_definition(name, statistic, key=True),
    ]
    check = check_on_instances(
        grouping,
        statistic,
        compute_reference,
        fitted.conditions,
        "the statistic is the quadratic form of the contrasts",
    )
    return _conclude_chi_squared(
        goal, statistic, name, lines, "By the asymptotic normality of each estimate", check
    )


@rule("Analysis of variance")
def derive_f_test_of_groups(goal: GroupedTest, solver: Solver) -> Step[HypothesisTest]:
    """In a normal linear model, the likelihood ratio increases with the ratio of the mean square
    for the hypothesis to the residual mean square, which has an F distribution.
    """
    grouping, model, size = goal.grouping, goal.problem.model, goal.problem.size
    layout = require_normal_layout(grouping)
    is_linear = all(
        not model.has_parameter(v.diff(s)) and not v.diff(s).has(*goal.free)
        for _, v in goal.null
        for s in (*goal.free, *model.parameters)
    )
    is_restricted = (
        any(c.has(*goal.free) for c in model.assumptions.conditions) if goal.free else False
    )
    if layout.scale in dict(goal.null) or not is_linear or is_restricted:
        raise DeclinedError("the hypothesis is not linear in the means")
    state_hypotheses(goal.problem, solver)
    fitted = solver(GroupedMle(grouping))
    fit, null = fitted.value, _solve_null_fit(goal, solver)
    shifts = (
        apply_masked(sp.factor, mean.xreplace(fit) - mean.xreplace(null), (Summary, GroupMean))
        for mean in layout.means
    )
    explained = SampleSum(sp.Add(*(shift**2 for shift in shifts)), grouping.observations)
    label, name = make_label("SS", sub=["H"]), model.create_unique_symbol("F", "Q")
    lines: list[Line] = [
        make_sentence("The two fits are nested projections. The sum of squares between them is"),
        make_definition(label, explained),
    ]
    if layout.scale is None:
        statistic, distribution = explained / layout.variance, Law("chi_squared", goal.df)
        name, shown = model.create_unique_symbol("Q", "W"), label / layout.variance
    else:
        residual_sum, df = layout.compute_residual_sum(fit), layout.residual_df
        statistic, distribution = explained * df / (residual_sum * goal.df), Law("f", goal.df, df)
        shown = Factors(label / goal.df) / Factors(make_label("RSS") / df)
        lines += explain_residual_sum(layout, residual_sum)
    lines += [
        make_sentence("The likelihood ratio is a monotone function of"),
        make_equation(name, shown, key=True),
    ]
    test = build_upper_tail_test(statistic, distribution, size)
    levels = [
        (Indicator(sp.Gt(statistic, Quantile(distribution, 1 - q), evaluate=False)), q)
        for q in (sp.S.Half, sp.Rational(1, 20))
    ]
    description = "the statistic has the stated distribution under the null hypothesis"
    check = check_means_by_simulation(
        grouping, levels, fitted.conditions, description, dict(goal.null)
    )
    step = conclude_upper_tail_test(test, name, lines, COCHRAN, [check])
    conditions = () if layout.scale is None else layout.df_conditions
    return replace(step, conditions=conditions, short_forms={**step.short_forms, statistic: name})

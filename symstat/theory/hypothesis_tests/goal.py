"""The best test of a hypothesis: first its statistic, then that statistic's distribution and
cutoffs.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Probability
from symstat.algebra.sample import SampleSum, Summary
from symstat.algebra.simplify import compute_cost
from symstat.algebra.sums import rewrite_as_means
from symstat.builder.hypotheses import (
    TestingProblem,
    find_alternative_side,
    restrict_model,
    solve_null_constraints,
)
from symstat.distributions.standard.real_line import NormalDistribution
from symstat.distributions.standard.registry import find_distribution
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, check_hypotheses, rule
from symstat.engine.step import (
    Chain,
    Check,
    Line,
    Step,
    make_definition,
    make_equation,
    make_sentence,
)
from symstat.models.model import StatisticalModel
from symstat.records import record
from symstat.theory.hypothesis_tests.conditional import derive_test_by_conditioning
from symstat.theory.hypothesis_tests.cutoffs import build_p_value_test, build_test_procedure
from symstat.theory.hypothesis_tests.explanation import ExactTestExplanation
from symstat.theory.hypothesis_tests.general_distribution import find_general_distribution
from symstat.theory.hypothesis_tests.intervals import derive_test_of_interval
from symstat.theory.hypothesis_tests.large_sample import AsymptoticTest
from symstat.theory.hypothesis_tests.level_sets import (
    derive_test_by_ordering,
    derive_test_from_level_set,
)
from symstat.theory.hypothesis_tests.monotone import create_statistic_symbol
from symstat.theory.hypothesis_tests.null_display import omit_density, restrict_to_null
from symstat.theory.hypothesis_tests.optimality import Optimality, is_hyperplane
from symstat.theory.hypothesis_tests.records import HypothesisTest, RejectionShape
from symstat.theory.hypothesis_tests.reduced import RejectionShapeGoal
from symstat.theory.hypothesis_tests.setting import CutoffContext, make_tail_event
from symstat.theory.hypothesis_tests.statements import (
    NULL_LABEL,
    make_null_probability,
    state_hypotheses,
    substitute_statistic,
)
from symstat.theory.hypothesis_tests.tails import is_lattice, substitute_distribution
from symstat.theory.sampling_distributions.distribution import StatisticDistribution
from symstat.theory.sampling_distributions.goal import SamplingDistribution
from symstat.verification.hypothesis_tests import check_size_over_null, check_test

_MAX_INLINE_STATISTIC_COST = 9


@record
class BestTest(Goal[HypothesisTest]):
    problem: TestingProblem

    matrix_theory = "symstat.theory.matrix.large_sample_tests:BEST_TEST"

    @property
    def model(self) -> StatisticalModel:
        return self.problem.model

    def list_rules(self) -> Sequence[Rule[Any, HypothesisTest]]:
        if self.problem.model.censored:
            return (derive_test_by_large_sample,)
        return (
            derive_test_from_distribution,
            derive_test_by_ordering,
            derive_test_from_level_set,
            derive_test_without_cutoffs,
            derive_test_by_conditioning,
            derive_test_of_interval,
            derive_test_by_large_sample,
        )

    def check(self, step: Step[HypothesisTest]) -> Sequence[Check]:
        test, problem = step.value, self.problem
        checks = [
            c
            for used in step.uses
            if isinstance(used.value, RejectionShape | HypothesisTest)
            for c in used.checks
        ]
        model, conditions = problem.model, step.conditions
        null = restrict_model(model, test.null)
        if test.df is None:
            simulated = check_test(model, null, problem.size, test, conditions)
            checks = [*checks, *simulated] if simulated else _check_shape(step, checks)
        if test.optimal is not None:
            boundaries = (*filter(None, [test.lower_boundary]), test.null)
            is_normal = isinstance(find_distribution(test.null_distribution), NormalDistribution)
            optimality = Optimality(problem, test.optimal, boundaries, is_normal)
            checks.append(check_hypotheses(*optimality.evaluate_hypotheses(conditions)))
        for local in (used.value for used in step.uses if isinstance(used.value, RejectionShape)):
            # The size of a locally most powerful test was derived only at the null's boundary.
            if local.optimal == "LMP" and not isinstance(problem.null, sp.Eq):
                claim = (test.null, problem.null, problem.size, local.side * local.statistic)
                checks.append(check_size_over_null(model, null, *claim, conditions))
        return checks


def _check_shape(step: Step[HypothesisTest], checks: list[Check]) -> list[Check]:
    """Return the `checks` of a reduction as those of a test that only restates it."""
    test = step.value
    for reduction in (used.value for used in step.uses if isinstance(used.value, RejectionShape)):
        regions = [
            make_tail_event(reduction.statistic, reduction.side, c) for c in test.cutoffs[:1]
        ]
        if test.statistic == reduction.statistic and test.region in (None, *regions):
            return [replace(check, value=test) for check in checks]
    return checks


def _use_reduction(problem: TestingProblem, solver: Solver) -> Step[RejectionShape]:
    """Use the step of the statistic. An outline keeps its last sentence, on optimality."""
    step = solver.require_step(RejectionShapeGoal(problem))
    return solver.use_step(replace(step, concludes_in_words=step.value.optimal is not None))


def _solve_test_distributions(
    problem: TestingProblem, reduced: Step[RejectionShape], solver: Solver
) -> tuple[CutoffContext, sp.Expr, Step[StatisticDistribution]]:
    """Derive the statistic's distribution at every θ if possible, or else only on the boundary.

    Return the context, in which a long statistic is a symbol, the statistic, and that step.
    """
    reduction = reduced.value
    model, statistic, values = problem.model, reduction.statistic, reduction.null
    boundary = restrict_model(model, values)
    general = (
        find_general_distribution(model, statistic, solver)
        if reduction.optimal != "LMP" or statistic.has(sp.Rel)
        else None
    )
    if (
        general
        and _is_normal(general.value)
        and isinstance(statistic, SampleSum)
        and statistic.observations.size != 1
    ):
        statistic = rewrite_as_means(statistic) / statistic.observations.size
        general = find_general_distribution(model, statistic, solver)
        remark = make_sentence("An equivalent statistic is {}.", statistic)
        solver.use_step(Step(None, (remark,), random=True, rule="The mean"))
    is_general = general is not None and not any(map(model.has_parameter, general.conditions))
    step = (
        general
        if general and is_general
        else solver.require_step(SamplingDistribution(boundary, statistic))
    )
    if statistic in reduced.short_forms:
        step = _rename_subject(step, statistic, reduced.short_forms[statistic])
    assumptions = boundary.assumptions.add_conditions(
        *(model.assumptions.conditions if is_general else ()), *step.conditions
    )
    null = substitute_distribution(step.value, values, assumptions) if is_general else step.value
    step = restrict_to_null(omit_density(step), null, problem, reduced.short_forms)
    # The step of the statistic has stated its own conditions.
    conditions = tuple(c for c in step.conditions if c not in reduced.conditions)
    step = solver.use_step(replace(step, conditions=conditions))
    displayed = statistic
    if compute_cost(statistic) > _MAX_INLINE_STATISTIC_COST:
        displayed = create_statistic_symbol(
            model, **({"integer": True} if is_lattice(null) else {})
        )
    distribution = step.value if is_general else None
    return (
        CutoffContext(
            problem, replace(reduction, statistic=displayed), null, distribution, assumptions
        ),
        statistic,
        step,
    )


def _rename_subject(
    step: Step[StatisticDistribution], statistic: sp.Expr, name: sp.Basic
) -> Step[StatisticDistribution]:
    """Return `step` with `name` for `statistic` where that begins a displayed formula."""
    lines = (
        replace(line, first=name) if isinstance(line, Chain) and line.first == statistic else line
        for line in step.lines
    )
    return replace(step, lines=tuple(lines))


def _is_normal(distribution: StatisticDistribution) -> bool:
    return isinstance(find_distribution(distribution.name), NormalDistribution)


@rule("The test")
def derive_test_from_distribution(goal: BestTest, solver: Solver) -> Step[HypothesisTest]:
    """The critical value is the quantile of the null distribution that gives the size."""
    state_hypotheses(goal.problem, solver)
    reduction = _use_reduction(goal.problem, solver)
    context, statistic, source = _solve_test_distributions(goal.problem, reduction, solver)
    try:
        test = build_test_procedure(context)
    except DeclinedError as declined:
        # The p-value needs no cutoff.
        if context.null.discrete and not is_lattice(context.null):
            raise
        test = build_p_value_test(context, declined.reason)
    if test.power is None and test.missing_reason is None:
        reason = make_sentence("the statistic's distribution under the alternative was not found")
        test = replace(test, missing_reason=reason)
    name, lines = _name_statistic(context, reduction, statistic)
    explanation = ExactTestExplanation(context, test, name, source).explain()

    def restore_statistic(formula: sp.Basic | None) -> sp.Basic | None:
        names = {context.statistic: statistic}
        return None if formula is None else substitute_statistic(formula, names)

    test = replace(
        test,
        statistic=statistic,
        region=restore_statistic(test.region),
        p_value=restore_statistic(test.p_value),
        null_distribution=restore_statistic(test.null_distribution),
    )
    short_forms = {restore_statistic(v): form for v, form in explanation.short_forms.items()}
    return Step(
        test,
        (*lines, *explanation.lines),
        random=True,
        result_lines=explanation.result_lines,
        short_forms={**reduction.short_forms, **short_forms},
    )


def _name_statistic(
    context: CutoffContext, reduction: Step[RejectionShape], statistic: sp.Expr
) -> tuple[sp.Expr, list[Line]]:
    """Return the name under which `statistic` is displayed, and the lines that introduce it."""
    if statistic in reduction.short_forms:
        return reduction.short_forms[statistic], []
    name = context.statistic
    if name == statistic:
        if not any(summary.term.has(sp.Add) for summary in statistic.atoms(Summary)):
            return statistic, []
        name = create_statistic_symbol(context.problem.model)
    return name, [make_sentence("Let {}.", make_definition(name, statistic))]


@rule("The test")
def derive_test_without_cutoffs(goal: BestTest, solver: Solver) -> Step[HypothesisTest]:
    """Without the statistic's distribution, the critical value is still defined by the size."""
    problem = goal.problem
    state_hypotheses(problem, solver)
    reduction = _use_reduction(problem, solver).value
    missing_reason = make_sentence(
        "the statistic has no known null distribution; --method gives a large-sample test"
    )
    test = HypothesisTest(
        reduction.statistic,
        reduction.null,
        optimal=reduction.optimal,
        missing_reason=missing_reason,
    )
    if not reduction.side or not all(sample.family.continuous for sample in problem.model.samples):
        return Step(
            test,
            (
                make_sentence(
                    "The critical values depend on the null distribution of the statistic, "
                    "which was not found."
                ),
            ),
        )
    c = problem.model.create_unique_symbol("c", "k")
    region = make_tail_event(reduction.statistic, reduction.side, c)
    equation = Probability(region) - problem.size
    lines = (
        make_sentence(
            "The test rejects {} when {}. The null distribution of the statistic has no known "
            "closed form, so the critical value is defined by",
            NULL_LABEL,
            region,
        ),
        make_equation(make_null_probability(region, reduction.null), problem.size, key=True),
    )
    test = replace(test, region=region, cutoffs=(c,), unknowns=(c,), equations=(equation,))
    return Step(test, lines, random=True)


@rule("The test")
def derive_test_by_large_sample(goal: BestTest, solver: Solver) -> Step[HypothesisTest]:
    """Where no exact test is found, the likelihood ratio test has the size in large samples."""
    problem = goal.problem
    solutions = solve_null_constraints(problem)
    has_one_constraint = len(solutions) == 1 and find_alternative_side(problem) is not None
    if (
        has_one_constraint
        and not problem.model.censored
        and len(problem.model.parameters) > 1
        and is_hyperplane(problem.model, solutions[0])
    ):
        raise DeclinedError(
            "the best unbiased test is a conditional one whose distribution was not found; "
            "--method gives a large-sample test"
        )
    step = solver(AsymptoticTest(problem, "lr"))
    return Step(
        step.value,
        (make_sentence("No exact test was found, so this large-sample test is used."),),
        short_forms=step.short_forms,
    )

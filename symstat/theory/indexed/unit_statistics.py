"""The distribution of a statistic that sums a function of each unit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Variance, make_label
from symstat.algebra.sample import Observation, SampleSum, Summary
from symstat.algebra.simplify import simplify
from symstat.algebra.sums import rewrite_as_sums, sum_over
from symstat.engine.answer import derive_result
from symstat.engine.result import Answer, Nonexistent, Plan
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import Check, Step, make_equation, make_sentence
from symstat.models.grouping import Grouping
from symstat.models.model import StatisticalModel, Target
from symstat.models.univariate_sample import UnivariateSample
from symstat.probability.expected_value import ExpectedValue
from symstat.records import record
from symstat.results import kinds
from symstat.theory.estimators import topics
from symstat.theory.sampling_distributions.goal import SamplingDistribution
from symstat.verification.groups import check_means_by_simulation


@record
class IidTerms(Goal[tuple[StatisticalModel, sp.Expr]]):
    """The model of the i.i.d. terms that `statistic` sums, and the statistic in that model."""

    grouping: Grouping
    statistic: sp.Expr

    def list_rules(self) -> Sequence[Rule[Any, tuple[StatisticalModel, sp.Expr]]]:
        return (derive_iid_terms,)

    def check(self, step: Step[tuple[StatisticalModel, sp.Expr]]) -> Sequence[Check]:
        return step.checks_of_uses


@rule("Terms free of the units' parameters")
def derive_iid_terms(goal: IidTerms, solver: Solver) -> Step[tuple[StatisticalModel, sp.Expr]]:
    """If a function of one unit has a distribution that is free of the unit's parameters, its
    values are a random sample.
    """
    grouping, single = goal.grouping, goal.grouping.single_model
    summaries = goal.statistic.atoms(Summary)
    terms = {summary.term for summary in summaries}
    if (
        len(terms) != 1
        or sp.Tuple(*terms).has(Summary)
        or grouping.observations.is_varying(goal.statistic)
    ):
        raise DeclinedError("the statistic does not summarize one function of each unit")
    (term,) = terms
    observed = {f.variable: Observation(f.variable, f.observations, 1) for f in single.factors}
    distribution = solver(SamplingDistribution(single, term.xreplace(observed))).value
    family = distribution.family
    if any(grouping.observations.is_varying(s) for s in family.free_symbols):
        raise DeclinedError("the distribution of {} differs between the units", term)
    w = grouping.model.create_unique_symbol("w", "v", **family.variable.assumptions0)
    sample = UnivariateSample.create(family.subs({family.variable: w}), grouping.units.size)
    assumptions = grouping.model.assumptions.drop_conditions_on(*grouping.model.indexed_parameters)
    model = replace(
        grouping.model,
        factors=(sample,),
        parameters=grouping.shared_parameters,
        assumptions=assumptions,
    )
    statistic = goal.statistic.xreplace(
        {s: s.func(w, sample.observations, *s.args[2:]) for s in summaries}
    )
    line = make_sentence(
        "This distribution does not involve {}. So the terms {} are a random sample from it, "
        "and the statistic is {}.",
        grouping.model.indexed_parameters,
        make_equation(w, term),
        statistic,
    )
    return Step((model, statistic), (line,), random=True, observed=(w,))


@record
class UnitStatisticAnswer(Goal[Answer]):
    """The result called `name` of `estimator`, for `statistic` and any `target`."""

    grouping: Grouping
    statistic: sp.Expr
    target: Target | None
    name: str

    def list_rules(self) -> Sequence[Rule[Any, Answer]]:
        return (derive_answer_from_iid_terms, derive_moment_of_unit_sum)

    def check(self, step: Step[Answer]) -> Sequence[Check]:
        return ()  # One rule has the checks of the i.i.d. model, and the other one simulates.


def list_statistic_questions(
    model: StatisticalModel, statistic: sp.Expr, target: Target | None
) -> list[Any]:
    """Return the topics of `estimator` that depend only on the distribution of `statistic`."""
    sections = [topics.build_distribution_topic(model, statistic)]
    if target is not None:
        sections.append(topics.build_accuracy_topic(model, statistic, target, None))
        if model.index_sets[0].size.is_Symbol:
            sections.append(topics.build_large_sample_topic(model, statistic, target))
    return sections


@rule("A statistic of i.i.d. terms")
def derive_answer_from_iid_terms(goal: UnitStatisticAnswer, solver: Solver) -> Step[Answer]:
    """A statistic of i.i.d. terms has the properties that it has in the model of those terms."""
    if goal.target is not None and goal.target.value.has(*goal.grouping.model.indexed_parameters):
        raise DeclinedError("the target depends on the parameters of the units")
    model, statistic = solver(IidTerms(goal.grouping, goal.statistic)).value
    questions = (
        q
        for topic in list_statistic_questions(model, statistic, goal.target)
        for q in topic.questions
    )
    result = derive_result(
        next(q for q in questions if q.name == goal.name), Plan(model, ()), solver
    )
    if result.step is None or result.answer is None:
        raise DeclinedError("{}", result.reason)
    checks = tuple(replace(check, value=None) for check in solver.use_step(result.step).checks)
    return Step(result.answer, checks=checks)


@rule("Moments of a sum over the units")
def derive_moment_of_unit_sum(goal: UnitStatisticAnswer, solver: Solver) -> Step[Answer]:
    """Over independent units, the means and the variances of the terms of a sum add."""
    grouping, statistic, observations = goal.grouping, goal.statistic, goal.grouping.observations
    linear = rewrite_as_sums(statistic)
    sums = {total: sp.Dummy() for total in sp.ordered(linear.atoms(SampleSum))}
    masked = linear.xreplace(sums)
    term = sp.Add(*(masked.diff(symbol) * total.term for total, symbol in sums.items()))
    names = [
        kind.name for kind in (kinds.EXPECTATION, kinds.STATISTIC_VARIANCE, kinds.BIAS, kinds.MSE)
    ]
    if (
        goal.name not in names
        or term.has(Summary, *sums.values())
        or masked.has(Summary)
        or observations.is_varying(masked)
    ):
        raise DeclinedError("only the moments of a linear combination of sums were derived")
    unit_means: list[sp.Expr] = [
        solver(ExpectedValue(grouping.model, term**k)).value for k in (1, 2)
    ]
    if any(isinstance(mean, Nonexistent) for mean in unit_means):
        raise DeclinedError("{} has no finite variance", term)
    assumptions, constant = (
        grouping.model.assumptions,
        masked.xreplace(dict.fromkeys(sums.values(), sp.S.Zero)),
    )
    mean = constant + sum_over(unit_means[0], observations)
    variance = sum_over(
        sp.expand(simplify(unit_means[1] - unit_means[0] ** 2, assumptions)), observations
    )
    tau = sp.S.Zero if goal.target is None else goal.target.value
    value, function, label = {
        kinds.EXPECTATION.name: (mean, statistic, Expectation(statistic)),
        kinds.STATISTIC_VARIANCE.name: (variance, (statistic - mean) ** 2, Variance(statistic)),
        kinds.BIAS.name: (mean - rewrite_as_sums(tau), statistic - tau, make_label("Bias")),
        kinds.MSE.name: (
            variance + (mean - rewrite_as_sums(tau)) ** 2,
            (statistic - tau) ** 2,
            make_label("MSE"),
        ),
    }[goal.name]
    check = check_means_by_simulation(
        grouping, [(function, value)], (), "the moment agrees with a simulation"
    )
    lines = (
        make_sentence("The units are independent, so their means and variances add:"),
        make_equation(label, value, key=True),
    )
    return Step(value, lines, random=True, checks=(check,))

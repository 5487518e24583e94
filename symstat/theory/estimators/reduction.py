"""Whether a given statistic is sufficient and complete, and what conditioning makes of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Random
from symstat.algebra.sample import Sorted
from symstat.algebra.sums import expand_unit_samples, split_sums
from symstat.engine.result import Nonexistent
from symstat.engine.solver import (
    DeclinedError,
    Goal,
    NotApplicableError,
    Rule,
    Solver,
    check_hypotheses,
    require_hypotheses,
    rule,
)
from symstat.engine.step import Check, Hypothesis, Step, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.numeric.matched_samples import iter_matched_samples
from symstat.records import record
from symstat.theory.estimators.accuracy import get_inherited_checks
from symstat.theory.estimators.dependence import IsAncillary
from symstat.theory.estimators.mean import MeanValue, StatisticMean, build_nonexistent_step
from symstat.theory.estimators.quoted_moments import solve_without_using
from symstat.theory.sampling_distributions.determination import can_determine
from symstat.theory.sampling_distributions.goal import SamplingDistribution
from symstat.theory.sampling_distributions.statistics import is_random
from symstat.theory.sufficiency.complete import Completeness
from symstat.theory.sufficiency.conditional import explain_conditional_mass
from symstat.theory.sufficiency.sufficient import MinimalSufficient
from symstat.theory.umvue.conditioning import RaoBlackwell
from symstat.verification.estimators import check_not_sufficient, check_sufficient
from symstat.verification.trial_evaluation import format_number


def list_statistic_components(statistic: sp.Basic) -> tuple[sp.Expr, ...]:
    return tuple(statistic) if isinstance(statistic, sp.Tuple) else (statistic,)


@record
class IsSufficient(Goal[bool]):
    model: StatisticalModel
    statistic: sp.Basic

    def list_rules(self) -> Sequence[Rule[Any, bool]]:
        return (prove_sufficiency_by_recovery, refute_sufficiency_by_samples)

    def check(self, step: Step[bool]) -> Sequence[Check]:
        if not step.value:
            return ()
        statistic = list_statistic_components(self.statistic)
        if check := check_sufficient(self.model, statistic):
            return (check,)
        statement = make_sentence("it determines a statistic that was shown to be sufficient")
        is_determined = can_determine(statistic, step.uses[0].value, self.model)
        return (check_hypotheses(Hypothesis(statement, is_determined)),)


@rule("A statistic that determines a sufficient one")
def prove_sufficiency_by_recovery(goal: IsSufficient, solver: Solver) -> Step[bool]:
    """A statistic from which a sufficient one can be computed is sufficient."""
    minimal = solver(MinimalSufficient(goal.model))
    if not can_determine(list_statistic_components(goal.statistic), minimal.value, goal.model):
        raise NotApplicableError
    direct_proof = explain_conditional_mass(goal.model, goal.statistic, solver)
    if tuple(minimal.value) == list_statistic_components(goal.statistic):
        return Step(True, tuple(direct_proof), random=True)
    text = "The sufficient statistic {} is a function of {}, which is therefore sufficient."
    return Step(True, (make_sentence(text, minimal, goal.statistic), *direct_proof), random=True)


@rule("Two samples that the statistic confuses")
def refute_sufficiency_by_samples(goal: IsSufficient, solver: Solver) -> Step[bool]:
    """A minimal sufficient statistic is a function of every sufficient one."""
    model, minimal = goal.model, solver(MinimalSufficient(goal.model))
    for values, first, second in iter_matched_samples(
        model, list_statistic_components(goal.statistic), minimal.value
    ):
        try:
            check = check_not_sufficient(model, values, first, second)
        except DeclinedError:
            continue
        displayed = [
            [
                make_equation(
                    s.variable,
                    sp.Tuple(*(format_number(float(f"{v:.4g}")) for v in data[s.variable])),
                )
                for s in model.samples
            ]
            for data in (first, second)
        ]
        is_exact = all(sample.family.discrete for sample in model.samples)
        text = (
            "The sample {} and the sample {}{} have the same {}, but differ in the minimal "
            "sufficient statistic {}{}. So it is not sufficient."
        )
        qualifiers = ("", "") if is_exact else (", both rounded,", ", and so do pairs near them")
        return Step(
            False,
            (
                make_sentence(
                    text, *displayed, qualifiers[0], Random(goal.statistic), minimal, qualifiers[1]
                ),
            ),
            checks=(check,),
        )
    raise DeclinedError(
        "it was not shown to determine the minimal sufficient statistic, nor to fail to"
    )


@record
class IsComplete(Goal[bool]):
    model: StatisticalModel
    statistic: sp.Basic

    def list_rules(self) -> Sequence[Rule[Any, bool]]:
        return (
            prove_completeness_of_constant,
            decide_completeness_by_minimal,
            refute_completeness_of_ancillary,
            decide_completeness_by_family,
        )

    def check(self, step: Step[bool]) -> Sequence[Check]:
        return () if step.checks else get_inherited_checks(step)


@rule("A constant is complete")
def prove_completeness_of_constant(goal: IsComplete, solver: Solver) -> Step[bool]:
    """A function of a constant is its own mean."""
    model = goal.model
    parts = (
        split_sums(expand_unit_samples(part)) for part in list_statistic_components(goal.statistic)
    )
    is_constant = not any(is_random(part, model) for part in parts)
    check = require_hypotheses(
        Hypothesis(make_sentence("it does not depend on the data"), is_constant)
    )
    text = "It is a constant, so a function of it that has mean zero is zero: it is complete."
    return Step(True, (make_sentence(text),), checks=(check,))


@rule("Completeness of a function of a statistic")
def decide_completeness_by_minimal(goal: IsComplete, solver: Solver) -> Step[bool]:
    """A function of a complete statistic is complete."""
    model, parts = goal.model, list_statistic_components(goal.statistic)
    minimal, complete = solver(MinimalSufficient(model)), solver(Completeness(model))
    if complete.value and can_determine(minimal.value, parts, model):
        if tuple(minimal.value) == parts:
            return Step(True)
        text = "Since {} is a function of the complete statistic {}, it is complete."
        return Step(True, (make_sentence(text, goal.statistic, minimal),), random=True)
    if not complete.value and can_determine(parts, minimal.value, model):
        text = "The statistic {} is a function of it and is not complete, so neither is it."
        return Step(False, (make_sentence(text, minimal),))
    raise NotApplicableError


@rule("An ancillary statistic is not complete")
def refute_completeness_of_ancillary(goal: IsComplete, solver: Solver) -> Step[bool]:
    """A bounded function of an ancillary statistic, less its known mean, is unbiased for zero."""
    if (
        isinstance(goal.statistic, sp.Tuple)
        or not solver(IsAncillary(goal.model, goal.statistic)).value
    ):
        raise NotApplicableError
    if next(iter_matched_samples(goal.model, (sp.S.Zero,), (goal.statistic,)), None) is None:
        raise DeclinedError("it is ancillary, but was not seen to take more than one value")
    text = (
        "As it is ancillary and not constant, the indicator of an event about it, minus the known "
        "probability of that event, has mean zero without being zero. So it is not complete."
    )
    return Step(False, (make_sentence(text),))


@rule("Completeness from the distribution of the statistic")
def decide_completeness_by_family(goal: IsComplete, solver: Solver) -> Step[bool]:
    """A statistic is complete exactly when one observation from its own family of distributions
    is.
    """
    model = goal.model
    if isinstance(goal.statistic, sp.Tuple):
        raise DeclinedError("the joint distribution of its parts was not found")
    distribution = solver(SamplingDistribution(model, goal.statistic))
    family, sizes = distribution.value.family, [s.size for s in model.samples if s.size.is_Symbol]
    if model.has_parameter(distribution.value.value) or any(s.covariates for s in model.samples):
        raise NotApplicableError
    present = tuple(theta for theta in model.parameters if theta in family.free_symbols)
    absent = (theta for theta in model.parameters if theta not in present)
    sample, assumptions = (
        UnivariateSample.create(family, sp.S.One),
        model.assumptions.add_conditions(*distribution.conditions),
    )
    statistic_model = StatisticalModel(
        (sample,), present, (*model.known, *absent, *sizes), assumptions
    )
    minimal, complete = (
        solver.try_solve(MinimalSufficient(statistic_model)),
        solver.try_solve(Completeness(statistic_model)),
    )
    if not (present and minimal and complete):
        raise DeclinedError("the completeness of its family of distributions was not decided")
    observation = expand_unit_samples(Sorted(sample.variable, sample.observations))
    if complete.value and not can_determine(minimal.value, (observation,), statistic_model):
        if next(iter_matched_samples(statistic_model, minimal.value, (observation,)), None) is None:
            raise DeclinedError("the completeness of its family of distributions was not decided")
        text = (
            "Under {}, a coarser function of it is still sufficient. A complete statistic "
            "that is sufficient is minimal, by Bahadur's theorem, so this one is not complete."
        )
        return Step(False, (make_sentence(text, distribution),), checks=minimal.checks)
    if complete.value:
        text = "Its distributions {} form {}, so it is complete."
        has_moving_endpoint = statistic_model.has_parameter(sp.Tuple(family.low, family.high))
        kind = (
            "a family whose endpoint ranges over an interval"
            if has_moving_endpoint
            else "a complete family"
        )
        return Step(True, (make_sentence(text, distribution, kind),), checks=complete.checks)
    text = "Under {}, a nonzero function of it has mean zero, so it is not complete."
    return Step(False, (make_sentence(text, distribution),), checks=complete.checks)


@record
class ImprovedEstimator(Goal[MeanValue]):
    """The statistic's conditional mean given the minimal sufficient statistic."""

    model: StatisticalModel
    statistic: sp.Expr

    def list_rules(self) -> Sequence[Rule[Any, MeanValue]]:
        return (derive_mean_by_rao_blackwell,)

    def check(self, step: Step[MeanValue]) -> Sequence[Check]:
        return get_inherited_checks(step)


@rule("Rao–Blackwell theorem")
def derive_mean_by_rao_blackwell(goal: ImprovedEstimator, solver: Solver) -> Step[MeanValue]:
    """Conditioning on a sufficient statistic keeps the mean and does not raise the variance."""
    mean = solver(StatisticMean(goal.model, goal.statistic))
    if isinstance(mean.value, Nonexistent):
        return build_nonexistent_step("conditional mean", mean)
    conditioning = RaoBlackwell(goal.model, goal.statistic, mean.value, mean.conditions)
    conditioned = solve_without_using(conditioning, solver)
    if conditioned.value == goal.statistic:
        solver.use_value(conditioned)
        text = (
            "Conditioning on the minimal sufficient statistic does not change {}, a function of it."
        )
        return Step(conditioned.value, (make_sentence(text, goal.statistic),), random=True)
    solver.use_step(conditioned)
    text = "By the Rao–Blackwell theorem, this estimator has the same mean and no larger variance."
    return Step(conditioned.value, (make_sentence(text),))

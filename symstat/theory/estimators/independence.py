"""Ancillary statistics, and independence by Basu's theorem."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.refine import expand_log
from symstat.algebra.sample import (
    Observation,
    OrderStatistic,
    SampleMax,
    SampleMedian,
    SampleMin,
    SampleVariance,
    Summary,
)
from symstat.algebra.simplify import simplify
from symstat.algebra.sums import rewrite_products_as_sums, split_sums
from symstat.calculus.pushforward import find_preimage
from symstat.engine.solver import DeclinedError, Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import Check, Sentence, Step, make_sentence
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.probability.location_scale import find_location_scale_form
from symstat.records import record
from symstat.theory.sampling_distributions.determination import can_determine
from symstat.theory.sampling_distributions.goal import SamplingDistribution
from symstat.theory.sampling_distributions.statistics import are_disjoint_statistics, is_random
from symstat.theory.sufficiency.complete import Completeness
from symstat.theory.sufficiency.sufficient import MinimalSufficient
from symstat.verification.estimators import check_ancillary, check_independence


@record
class AncillarityProof(Goal[bool]):
    """Whether the statistic is ancillary, by invariance or from its distribution."""

    model: StatisticalModel
    statistic: sp.Expr

    def list_rules(self) -> Sequence[Rule[Any, bool]]:
        return (prove_ancillarity_by_invariance, decide_ancillarity_by_family)

    def check(self, step: Step[bool]) -> Sequence[Check]:
        return (check_ancillary(self.model, self.statistic, step.value, step.conditions),)


@rule("Ancillarity from the distribution")
def decide_ancillarity_by_family(goal: AncillarityProof, solver: Solver) -> Step[bool]:
    """A statistic is ancillary if no parameter appears in its distribution."""
    model = goal.model
    if not is_random(goal.statistic, model):
        return Step(True, (make_sentence("A constant is ancillary."),))
    distribution = solver(SamplingDistribution(model, goal.statistic))
    symbols = distribution.value.family.free_symbols | distribution.value.value.free_symbols
    if parameters := [theta for theta in model.parameters if theta in symbols]:
        return Step(
            False,
            (
                make_sentence(
                    "Its distribution {} depends on {}, so it is not ancillary.",
                    distribution,
                    parameters,
                ),
            ),
        )
    return Step(
        True,
        (
            make_sentence(
                "Its distribution {} does not depend on {}, so it is ancillary.",
                distribution,
                model.parameters,
            ),
        ),
    )


@rule("Ancillarity by invariance")
def prove_ancillarity_by_invariance(goal: AncillarityProof, solver: Solver) -> Step[bool]:
    """A statistic that is a function of standardized observations alone is ancillary."""
    model, expr, pivots = goal.model, rewrite_products_as_sums(goal.statistic), []
    for sample in model.samples:
        form = find_location_scale_form(sample, model)
        z = sp.Dummy("z", real=True)
        if (
            form is None
            or (inverse := find_preimage(form.pivot, sample.variable, z, model.domain)) is None
        ):
            raise NotApplicableError
        expr = _rewrite_in_standardized(expr, sample, inverse, z, model)
        pivots.append(form.pivot)
    # The variables now represent the pivots, so the support conditions no longer apply to them.
    simplified = simplify(split_sums(expand_log(expr, model.assumptions)), model.assumptions)
    if model.has_parameter(simplified):
        raise NotApplicableError
    text = (
        "The distribution of {} does not depend on {}. The statistic {} is a function of these "
        "standardized observations alone, so it is ancillary."
    )
    return Step(
        True,
        (
            make_sentence(
                text,
                [simplify(p, model.assumptions) for p in pivots],
                model.parameters,
                goal.statistic,
            ),
        ),
        random=True,
    )


def _rewrite_in_standardized(
    expr: sp.Expr, sample: UnivariateSample, inverse: sp.Expr, z: sp.Symbol, model: StatisticalModel
) -> sp.Expr:
    """Rewrite `expr` as summaries of `z`, where x equals `inverse`, an increasing function of
    `z`.
    """
    observations = sample.observations.func(sample.size, z)
    if not model.assumptions.is_positive(inverse.diff(z)):
        raise NotApplicableError

    def rewrite_summary(summary: Summary) -> sp.Expr:
        term, index_arguments = summary.term.subs(sample.variable, inverse), summary.args[2:]
        is_selection = isinstance(summary, Observation | OrderStatistic | SampleMin | SampleMax)
        is_selection |= isinstance(summary, SampleMedian) and not inverse.diff(z).has(z)
        if is_selection and summary.term == sample.variable:
            return inverse.subs(z, summary.func(z, observations, *index_arguments))
        term = sp.factor_terms(simplify(expand_log(term, model.assumptions), model.assumptions))
        scale, remainder = term.as_independent(z, as_Add=False)
        positive_scale = sp.Mul(
            *(f for f in sp.Mul.make_args(scale) if model.assumptions.is_positive(f))
        )
        degree = 2 if isinstance(summary, SampleVariance) else 1
        return positive_scale**degree * summary.func(
            remainder * scale / positive_scale, observations, *index_arguments
        )

    return expr.replace(
        lambda e: isinstance(e, Summary) and e.observations == sample.observations, rewrite_summary
    )


@record
class IndependenceProof(Goal[bool]):
    """A proof that two statistics are independent. It does not try to disprove that."""

    model: StatisticalModel
    first: sp.Expr
    second: sp.Expr

    def list_rules(self) -> Sequence[Rule[Any, bool]]:
        return (prove_disjoint_independence, prove_independence_by_basu)

    def check(self, step: Step[bool]) -> Sequence[Check]:
        return (
            check_independence(self.model, self.first, self.second, step.value, step.conditions),
        )


@rule("Functions of different observations")
def prove_disjoint_independence(goal: IndependenceProof, solver: Solver) -> Step[bool]:
    """Functions of independent observations are independent."""
    if not are_disjoint_statistics(goal.first, goal.second, goal.model):
        raise NotApplicableError
    text = "{} and {} have no observation in common, so they are independent."
    return Step(True, (make_sentence(text, goal.first, goal.second),), random=True)


@rule("Basu's theorem")
def prove_independence_by_basu(goal: IndependenceProof, solver: Solver) -> Step[bool]:
    """A complete sufficient statistic is independent of every ancillary one."""
    for model in _iter_submodels(goal.model):
        sufficient, complete = (
            solver.try_solve(MinimalSufficient(model)),
            solver.try_solve(Completeness(model)),
        )
        if not (sufficient and complete and complete.value):
            continue
        for one, other in ((goal.first, goal.second), (goal.second, goal.first)):
            if not can_determine(sufficient.value, (one,), model):
                continue
            if (ancillary := solver.try_solve(AncillarityProof(model, other))) and ancillary.value:
                fixed = [theta for theta in goal.model.parameters if theta not in model.parameters]
                # The sufficiency of a submodel is quoted: its T is not the model's.
                (solver.use_value if fixed else solver.use_step)(complete)
                solver.use_step(ancillary)
                line = _explain_basu(one, other, sp.Tuple(*sufficient.value), fixed)
                return Step(True, (line,), random=True)
    raise DeclinedError(
        "neither is ancillary with the other a function of a complete sufficient statistic"
    )


def _explain_basu(
    statistic: sp.Expr, ancillary: sp.Expr, sufficient: sp.Basic, fixed: Sequence[sp.Symbol]
) -> Sentence:
    """Return the argument by Basu's theorem, with the parameters `fixed` treated as known."""
    return make_sentence(
        "{} statistic {} is complete and sufficient, {} is a function of it, and {} is ancillary. "
        "By Basu's theorem, {} and {} are independent{}.",
        make_sentence("For fixed {}, the", fixed) if fixed else "The",
        sufficient,
        statistic,
        ancillary,
        statistic,
        ancillary,
        make_sentence(", at every value of {}", fixed) if fixed else "",
    )


def _iter_submodels(model: StatisticalModel) -> Iterator[StatisticalModel]:
    yield model
    for theta in model.parameters if len(model.parameters) > 1 else ():
        others = tuple(other for other in model.parameters if other != theta)
        yield replace(model, parameters=(theta,), known=(*model.known, *others))

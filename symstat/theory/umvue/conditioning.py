"""Rao–Blackwellization: the conditional mean of a statistic, given the sufficient statistic."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Expectation
from symstat.algebra.functions import Indicator
from symstat.algebra.sample import Observation, SampleMean
from symstat.algebra.simplify import simplify
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import (
    Chain,
    Check,
    Line,
    Sentence,
    Step,
    make_definition,
    make_equation,
    make_sentence,
)
from symstat.models.model import StatisticalModel, Target
from symstat.probability.exponential_form import make_vector
from symstat.records import record
from symstat.theory.sampling_distributions.determination import can_determine
from symstat.theory.sampling_distributions.distribution import StatisticDistribution
from symstat.theory.sampling_distributions.statistics import (
    match_single_observation,
    split_constant,
)
from symstat.theory.sufficiency.sufficient import MinimalSufficient
from symstat.theory.umvue.decomposition import StatisticDecomposition, require_complete_statistic
from symstat.theory.umvue.goal import (
    Umvue,
    abbreviate_estimator,
    express_in_observations,
    find_unbiased_function,
    list_estimator_forms,
    restore_lines,
)
from symstat.theory.umvue.part import InestimableError, choose_estimator_name
from symstat.verification.expectation import check_statistic_mean


@record
class RaoBlackwell(Goal[sp.Expr]):
    """E[statistic | T], for the minimal sufficient T. `expectation` is the statistic's own mean."""

    model: StatisticalModel
    statistic: sp.Expr
    expectation: sp.Expr
    # Where `expectation` is the mean of `statistic`.
    conditions: tuple[sp.Basic, ...] = ()

    def list_rules(self) -> Sequence[Rule[Any, sp.Expr]]:
        return (
            derive_conditional_by_symmetry,
            derive_conditional_probability,
            derive_conditional_from_umvue,
        )

    def check(self, step: Step[sp.Expr]) -> Sequence[Check]:
        claim = make_sentence("that conditioning keeps the mean")
        conditions = (*self.conditions, *step.conditions)
        return (check_statistic_mean(self.model, step.value, self.expectation, conditions, claim),)


def _make_conditional_mean_equation(
    goal: RaoBlackwell, components: Sequence[sp.Expr], value: sp.Expr
) -> Chain:
    return make_equation(Expectation(goal.statistic, make_vector(components)), value, key=True)


def _average_over_permutations(statistic: sp.Expr, model: StatisticalModel) -> sp.Expr | None:
    """Average `statistic`, a sum of functions of one observation each, over all orderings of the
    sample.
    """
    terms = []
    for summand in sp.Add.make_args(sp.expand_mul(statistic)):
        weight, random = split_constant(summand, model)
        single = match_single_observation(random, model) if random.has(Observation) else None
        if random.has(Observation) and (single is None or single[0][0].covariates):
            return None
        terms.append(
            weight * SampleMean(single[1], single[0][0].observations) if single else summand
        )
    return simplify(sp.Add(*terms), model.domain) if statistic.has(Observation) else statistic


@rule("Conditioning by symmetry")
def derive_conditional_by_symmetry(goal: RaoBlackwell, solver: Solver) -> Step[sp.Expr]:
    """Given a statistic that ignores the order of the observations, every order is as likely."""
    model, sufficient = goal.model, solver(MinimalSufficient(goal.model))
    value = _average_over_permutations(goal.statistic, model)
    if value is None or not can_determine(sufficient.value, [value], model):
        raise NotApplicableError
    if value == goal.statistic:
        text = "The statistic is already a function of the sufficient statistic {}, so:"
    else:
        text = (
            "Given the sufficient statistic {}, every order of the observations is equally likely. "
            "The average over all orders is a function of that statistic, so"
        )
    return Step(
        value,
        (
            make_sentence(text, sufficient),
            _make_conditional_mean_equation(goal, sufficient.value, value),
        ),
        random=True,
    )


@rule("Conditional probability of an event")
def derive_conditional_probability(goal: RaoBlackwell, solver: Solver) -> Step[sp.Expr]:
    """The conditional mean of the indicator of an event is the event's conditional probability."""
    model, statistic = goal.model, goal.statistic
    decomposition = isinstance(statistic, Indicator) and solver.try_solve(
        StatisticDecomposition(model)
    )
    if not decomposition or len((parts := decomposition.value).statistics) != 1:
        raise NotApplicableError
    try:
        derivation = find_unbiased_function(parts, goal.expectation)
    except (DeclinedError, InestimableError) as error:
        raise NotApplicableError from error
    # The UMVUE of a probability is found by conditioning one indicator, which may be this one.
    lines = restore_lines(
        derivation.lines, parts, choose_estimator_name(model, Target("", statistic))
    )
    if not lines or not _is_about_event(lines[0], statistic.condition):
        raise NotApplicableError
    sufficient = solver(MinimalSufficient(model))
    for step in decomposition.uses:
        if isinstance(step.value, StatisticDistribution):
            solver.use_step(step)
    ((name, total),) = parts.statistics.items()
    estimator = express_in_observations(derivation.value, parts, derivation.conditions)
    forms = list_estimator_forms(derivation.value, estimator, parts)
    return Step(
        estimator,
        (
            make_sentence("By {}, {} is sufficient.", sufficient, make_definition(name, total)),
            *lines[1:],
            make_sentence("So"),
            make_equation(Expectation(statistic, name), *forms, key=True),
        ),
        derivation.conditions,
        random=True,
        abridged=abbreviate_estimator(derivation.value, parts),
    )


def _is_about_event(line: Line, event: sp.Basic) -> bool:
    """Return whether `line` is a sentence that contains the indicator of `event`."""
    return isinstance(line, Sentence) and any(
        isinstance(part, Indicator) and part.condition.canonical == event.canonical
        for part in (line.parts if event.is_Relational else ())
    )


@rule("Conditioning on a complete statistic")
def derive_conditional_from_umvue(goal: RaoBlackwell, solver: Solver) -> Step[sp.Expr]:
    """Only one function of a complete statistic has a given mean, so E[S | T] is the one that has
    the mean of S.
    """
    model = goal.model
    sufficient = require_complete_statistic(model, solver)
    umvue = solver(Umvue(model, Target("", goal.expectation)))
    if isinstance(umvue.value, Nonexistent):
        raise DeclinedError(
            "no function of the sufficient statistic was found whose mean is {}", goal.expectation
        )
    explanation = make_sentence(
        "Conditioning on the sufficient statistic {} gives a function of it with the "
        "same mean, {}. "
        "By completeness there is only one, which is {}:",
        sufficient,
        goal.expectation,
        umvue,
    )
    return Step(
        umvue.value,
        (explanation, _make_conditional_mean_equation(goal, sufficient.value, umvue.value)),
        random=True,
        abridged=umvue.abridged,
    )

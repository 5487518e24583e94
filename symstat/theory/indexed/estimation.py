"""Maximum likelihood and the Cramér–Rao bound, with parameters for each level of a factor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.display_nodes import Hat, Variance, make_label
from symstat.algebra.groups import GroupMean, GroupStatistic
from symstat.algebra.sample import Observations, SampleMean, SampleSum
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import Chain, Check, Line, Step, make_equation, make_sentence, map_step
from symstat.models.grouping import Grouping
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.numeric.grouped_samples import GroupedSample
from symstat.numeric.values import Array
from symstat.records import record
from symstat.theory.indexed.group_sums import simplify_grouped, sum_over_units
from symstat.theory.indexed.single_group import GroupIntroduction
from symstat.theory.information import FisherInformation, convert_to_matrix
from symstat.theory.mle.goal import MaximumLikelihood
from symstat.theory.regularity import RegularityConditions
from symstat.verification.groups import (
    assemble_information,
    check_grouped_maximum,
    check_on_instances,
)

Estimates = dict[sp.Symbol, sp.Expr]


def solve_closed_form_mle(model: StatisticalModel, solver: Solver) -> Step[Any]:
    """Return the step of a unique MLE in closed form, without using it."""
    step = solver.require_step(MaximumLikelihood(model))
    if isinstance(step.value, Nonexistent):
        raise DeclinedError("{}", step.value.reason)
    if not step.value.is_closed_form or step.value.spans:
        raise DeclinedError("the MLE of {} has no unique closed form", model.parameters)
    return step


@record
class GroupedMle(Goal[Estimates]):
    """The MLE of each parameter; that of an indexed one is for the unit's own group."""

    grouping: Grouping

    def list_rules(self) -> Sequence[Rule[Any, Estimates]]:
        return (derive_mle_by_profiling_groups,)

    def check(self, step: Step[Estimates]) -> Sequence[Check]:
        return (check_grouped_maximum(self.grouping, step.value, step.conditions),)


@rule("Profiling out the groups")
def derive_mle_by_profiling_groups(goal: GroupedMle, solver: Solver) -> Step[Estimates]:
    """With the shared parameters fixed, each group is maximized alone. The resulting profile
    likelihood is then maximized over the shared parameters.
    """
    grouping, shared = goal.grouping, goal.grouping.shared_parameters
    single, indexed = grouping.single_model, grouping.model.indexed_parameters
    solver(GroupIntroduction(grouping))
    own = solve_closed_form_mle(
        replace(single, parameters=indexed, known=(*single.known, *shared)), solver
    )
    solver.use_step(replace(own, conditions=()))
    conditions = tuple(map(grouping.restore_formula, own.conditions))
    estimates = {
        t: simplify_grouped(grouping.restore_formula(own.value.values[t]), grouping)
        for t in indexed
    }
    if shared:
        if sp.Tuple(*conditions).has(*shared):
            raise DeclinedError("the maximum in one group exists only for some {}", shared)
        text = "So at any {}, the maximum is at {}. Substitute this, and maximize over {}."
        at_maximum = [make_equation(theta, value) for theta, value in estimates.items()]
        line = make_sentence(text, shared, at_maximum, shared)
        solver.use_step(Step(None, (line,), rule="Profile likelihood"))
        profile = solver.use_step(_maximize_profile(grouping, estimates, solver))
        estimates = {t: v.xreplace(profile.value) for t, v in estimates.items()} | profile.value
    lines: list[Line] = [make_sentence("For the whole sample, the estimators are therefore")]
    hats = {value: Hat(theta) for theta, value in estimates.items() if theta in shared}
    for theta, value in estimates.items():
        shown = value.xreplace({k: hat for k, hat in hats.items() if k != value})
        lines.append(make_equation(Hat(theta), shown, key=True))
    return Step(estimates, tuple(lines), conditions, random=True)


def _maximize_profile(grouping: Grouping, estimates: Estimates, solver: Solver) -> Step[Estimates]:
    """Maximize the profile likelihood as that of a regression on the statistics of the groups."""
    model = grouping.build_scalar_model(grouping.units.size)
    statistics = list(sp.ordered(sp.Tuple(*estimates.values()).atoms(GroupStatistic)))
    if not model.is_univariate or any(s.has(*model.parameters) for s in statistics):
        raise DeclinedError(
            "the profile likelihood of {} has no closed maximum", grouping.shared_parameters
        )
    symbols = {
        s: model.create_unique_symbol(f"c_{k}", **({"positive": True} if s.is_positive else {}))
        for k, s in enumerate(statistics, 1)
    }
    values, (sample,) = {t: v.xreplace(symbols) for t, v in estimates.items()}, model.samples
    regression = UnivariateSample.create(
        sample.family.subs(values), sample.size, (*sample.covariates, *symbols.values())
    )
    conditions = (c.xreplace(values) for c in model.assumptions.conditions)
    profile = replace(
        model,
        factors=(regression,),
        parameters=grouping.shared_parameters,
        assumptions=type(model.assumptions)().add_conditions(*conditions),
    )
    step = solve_closed_form_mle(profile, solver)
    names = {regression.observations: grouping.observations} | {v: k for k, v in symbols.items()}
    restored = map_step(
        step,
        lambda e: e.xreplace(names),
        {},
        lambda s: replace(
            s,
            conditions=tuple(c.xreplace(names) for c in s.conditions),
            short_forms={},
            abridged=None,
        ),
    )
    return replace(restored, value={t: v.xreplace(names) for t, v in step.value.values.items()})


def bind_to_units(formula: sp.Expr, observations: Observations) -> sp.Expr:
    """Return `formula` of another model of the same units, with its sums over `observations`."""
    return formula.xreplace(dict.fromkeys(formula.atoms(Observations), observations))


@record
class BlockInformation:
    """The information of one group, as `single` in that group's model and else in the whole one.

    `own` is the block of the indexed parameters, `regression` is its inverse times the block that
    they share with the other parameters, and `efficient` the efficient information of those.
    """

    single: sp.ImmutableMatrix
    own: sp.ImmutableMatrix
    regression: sp.ImmutableMatrix
    efficient: sp.ImmutableMatrix


def solve_block_information(grouping: Grouping, solver: Solver) -> BlockInformation:
    single, model = grouping.single_model, grouping.model
    solver(GroupIntroduction(grouping))
    if reason := solver(RegularityConditions(single)).value.find_violation(*model.parameters):
        raise DeclinedError("the model is not regular, since {}", reason)
    step = solver(FisherInformation(single))
    blocks = convert_to_matrix(step.value)
    matrix = blocks.applyfunc(grouping.restore_formula)
    own, shared = (
        [model.parameters.index(theta) for theta in group]
        for group in (model.indexed_parameters, grouping.shared_parameters)
    )
    if simplify_grouped(matrix.extract(own, own).det(), grouping) == 0:
        raise DeclinedError("the information for {} is singular", model.indexed_parameters)
    regression = (matrix.extract(own, own).inv() * matrix.extract(own, shared)).applyfunc(
        lambda entry: simplify_grouped(entry, grouping)
    )
    residual = matrix.extract(shared, shared) - matrix.extract(shared, own) * regression
    efficient = residual.applyfunc(lambda entry: sum_over_units(entry / grouping.size, grouping))
    if shared and efficient.det() == 0:
        raise DeclinedError("the information for {} is singular", grouping.shared_parameters)
    return BlockInformation(blocks, matrix.extract(own, own), regression, efficient)


def compute_bound(information: BlockInformation, target: sp.Expr, grouping: Grouping) -> sp.Expr:
    """Return ∇τᵀI⁻¹∇τ, by the inverse of a partitioned matrix."""
    own = sp.Matrix([target.diff(theta) for theta in grouping.model.indexed_parameters])
    parts = [(own.T * information.own.inv() * own)[0]]
    if shared := grouping.shared_parameters:
        adjusted = (
            sp.Matrix([target.diff(theta) for theta in shared]) - information.regression.T * own
        )
        parts.append((adjusted.T * information.efficient.inv() * adjusted)[0])
    return sp.Add(*(simplify_grouped(part, grouping) for part in parts))


@record
class GroupedBound(Goal[sp.Expr]):
    """The Cramér–Rao bound for `target`, at the unit's own group."""

    grouping: Grouping
    target: sp.Expr

    def list_rules(self) -> Sequence[Rule[Any, sp.Expr]]:
        return (derive_bound_by_blocks,)

    def check(self, step: Step[sp.Expr]) -> Sequence[Check]:
        blocks, grouping = convert_to_matrix(step.uses[-1].value), self.grouping

        def compute_reference(sample: GroupedSample) -> Array:
            vector = sample.build_vector({})
            gradients = np.zeros((len(sample.codes), len(vector)))
            for theta, slot in sample.slots.items():
                gradients[np.arange(len(slot)), slot] = sample.evaluate_at_units(
                    self.target.diff(theta)
                )
            inverse = np.linalg.inv(assemble_information(sample, blocks, vector))
            return np.asarray(np.einsum("ia,ab,ib->i", gradients, inverse, gradients))

        description = "the bound agrees with the inverse of the full information matrix"
        return (
            check_on_instances(
                grouping, step.value, compute_reference, step.conditions, description
            ),
        )


@rule("Cramér–Rao bound by blocks")
def derive_bound_by_blocks(goal: GroupedBound, solver: Solver) -> Step[sp.Expr]:
    """Different groups have no information in common, so the inverse information follows from the
    Schur complement of the shared parameters.
    """
    grouping, shared = goal.grouping, goal.grouping.shared_parameters
    information = solve_block_information(grouping, solver)
    bound, name = (
        compute_bound(information, goal.target, grouping),
        grouping.model.create_unique_symbol("T", "W"),
    )
    lines: list[Line] = []
    if shared:
        text = (
            "The parameters of different groups are orthogonal. Removing from each group's "
            "information about {} the part that {} explains, and summing, gives"
        )
        label = make_label("information", *shared, sub=["eff"])
        lines += [
            make_sentence(text, shared, grouping.model.indexed_parameters),
            make_equation(label, information.efficient),
        ]
    lines += [
        make_sentence(
            "By the inverse of the information, an unbiased estimator {} of {} has",
            name,
            goal.target,
        ),
        Chain(Variance(name), ((">=", bound),), key=True),
    ]
    denominators = [information.efficient.det()] if shared else []
    conditions = tuple(
        sp.Ne(d, 0) for e in denominators for d in sp.Mul.make_args(e) if d.has(GroupMean)
    )
    return Step(bound, tuple(lines), conditions)


def substitute_estimates(formula: sp.Expr, estimates: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """Return `formula` at `estimates`, also inside its sums, whose variables stay as they are."""
    if isinstance(formula, SampleSum | SampleMean):
        return formula.replace_term(substitute_estimates(formula.term, estimates))
    if formula.has(Observations):
        return formula.func(*(substitute_estimates(arg, estimates) for arg in formula.args))
    return formula.xreplace(estimates)

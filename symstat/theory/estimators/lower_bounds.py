"""Lower bounds on the variance that go beyond Cramér and Rao's, for one parameter."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Variance, make_label
from symstat.algebra.simplify import simplify
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import Check, Step, make_equation, make_relation, make_sentence
from symstat.models.model import StatisticalModel, Target
from symstat.models.univariate_sample import UnivariateSample
from symstat.probability.expectation import FamilyExpectation, FamilyExpectations
from symstat.records import record
from symstat.theory.attainment import AttainmentResult, BoundAttainment
from symstat.theory.estimators.accuracy import get_inherited_checks
from symstat.theory.estimators.mean import MeanValue, require_finite
from symstat.theory.inverse import compute_inverse_quadratic_form
from symstat.theory.likelihood import compute_unit_score
from symstat.theory.regularity import RegularityConditions
from symstat.verification.estimators import check_bhattacharyya
from symstat.verification.numeric_equality import check_combination


@record
class _VarianceBoundGoal(Goal[MeanValue]):
    """A variance bound for an identically distributed sample with one parameter."""

    model: StatisticalModel
    target: Target

    @property
    def sample_and_parameter(self) -> tuple[UnivariateSample, sp.Symbol]:
        return self.model.samples[0], self.model.parameters[0]


class ChapmanRobbins(_VarianceBoundGoal):
    """The bound from comparing the parameter with one other value, which stays in the formula."""

    def list_rules(self) -> Sequence[Rule[Any, MeanValue]]:
        return (skip_bound_if_attained, derive_chapman_robbins_bound)

    def check(self, step: Step[MeanValue]) -> Sequence[Check]:
        return step.checks or get_inherited_checks(step)


class Bhattacharyya(_VarianceBoundGoal):
    """The bound of the second order."""

    def list_rules(self) -> Sequence[Rule[Any, MeanValue]]:
        return (skip_bound_if_attained, derive_bhattacharyya_bound)

    def check(self, step: Step[MeanValue]) -> Sequence[Check]:
        if isinstance(step.value, Nonexistent):
            return get_inherited_checks(step)
        return (check_bhattacharyya(self.model, self.target.value, step.value, step.conditions),)


@rule("An attained bound")
def skip_bound_if_attained(goal: _VarianceBoundGoal, solver: Solver) -> Step[MeanValue]:
    """No lower bound exceeds one that an estimator attains."""
    step = solver.try_solve(BoundAttainment(goal.model, goal.target))
    if not (step and isinstance(step.value, AttainmentResult) and step.value.attained):
        raise NotApplicableError
    return Step(
        Nonexistent(make_sentence("not needed, as the Cramér–Rao bound is attained")),
        checks=step.checks,
    )


@rule("Chapman–Robbins inequality")
def derive_chapman_robbins_bound(goal: ChapmanRobbins, solver: Solver) -> Step[MeanValue]:
    """Var W ≥ (τ(θ′) − τ(θ))²/Var(L(θ′)/L(θ)), for each θ′ whose support lies within that of θ."""
    model, (sample, theta) = goal.model, goal.sample_and_parameter
    other = model.create_unique_symbol(f"{theta.name}_1", **theta.assumptions0)
    family, other_family = sample.family, sample.family.subs({theta: other})
    other_conditions = [
        c.xreplace({theta: other}) for c in model.assumptions.conditions if c.has(theta)
    ]
    differences = [
        other_family.low - family.low if family.low.has(theta) else 0,
        family.high - other_family.high if family.high.has(theta) else 0,
    ]
    for side in (sp.Ne(other, theta), other < theta, other > theta):
        assumptions = model.assumptions.add_conditions(*other_conditions, side)
        if all(map(assumptions.is_nonnegative, differences)):
            break
    else:
        reason = make_sentence("no support lies within another")
        if not all(
            assumptions.is_negative(differences[0] * differences[1])
            for assumptions in [model.assumptions.add_conditions(*other_conditions, other > theta)]
        ):
            raise DeclinedError("it was not found which supports lie within which")
        line = make_sentence("Both endpoints are monotone in the same direction, so {}.", reason)
        return Step(Nonexistent(reason), (line,))
    ratio = simplify(
        other_family.density / family.density, assumptions.add_conditions(*other_family.support)
    )
    mean = solver.try_solve(FamilyExpectation(other_family, ratio, assumptions))
    if mean is None:
        raise DeclinedError("the variance of the likelihood ratio was not found")
    change = goal.target.value.xreplace({theta: other}) - goal.target.value
    value = simplify(change**2, assumptions) / (
        simplify(require_finite(mean) ** sample.size, assumptions) - 1
    )
    densities = [make_label("density", sample.variable, given=[p]) for p in (other, theta)]
    lines = (
        make_sentence(
            "The Chapman–Robbins inequality needs no regularity conditions. For one observation "
            "and another value {},",
            other,
        ),
        make_equation(Expectation((densities[0] / densities[1]) ** 2), mean.value),
        make_sentence(
            "The likelihood ratio of the sample has mean 1, so by Cauchy–Schwarz every "
            "unbiased estimator {} of {} has",
            make_label("W"),
            goal.target.value,
        ),
        make_relation(Variance(make_label("W")), ">=", value, key=True),
        make_sentence("The best such bound is the supremum over {}.", other),
    )
    description = make_sentence(
        "the second moment of the likelihood ratio, confirmed from the density"
    )
    checks = tuple(Check(check.kind, description) for check in mean.checks[:1])
    step = Step(value, lines, (*other_conditions, side, *mean.conditions))
    definition = change**2 / (require_finite(mean) ** sample.size - 1)
    return replace(step, checks=tuple(check_combination(step, definition, model, checks)))


@rule("Bhattacharyya's inequality")
def derive_bhattacharyya_bound(goal: Bhattacharyya, solver: Solver) -> Step[MeanValue]:
    """Var W ≥ dᵀJ⁻¹d, where d = (τ′, τ″) and J is the covariance of L′/L and L″/L."""
    model, (sample, theta) = goal.model, goal.sample_and_parameter
    regular = solver(RegularityConditions(model))
    if reason := regular.value.find_violation(theta):
        return Step(Nonexistent(reason))
    if regular.value.breakpoint_parameters or regular.value.endpoint_parameters:
        raise DeclinedError("the density was not shown to be smooth enough for a second derivative")
    (first,), n = compute_unit_score(sample, model), sample.size
    second = first.diff(theta) + first**2
    moments = solver.try_solve(
        FamilyExpectations(sample.family, (first**2, first * second, second**2), model.assumptions)
    )
    if moments is None or not all(
        isinstance(m, sp.Expr) and not m.has(sp.Integral, sp.Sum) for m in moments.value
    ):
        raise DeclinedError(
            "the moments of the derivatives of the density have no closed form that was found"
        )
    a, b, c = sp.Tuple(*moments.value)
    entries = [[n * a, n * b], [n * b, n * c + 2 * n * (n - 1) * a**2]]
    matrix = simplify(sp.ImmutableMatrix(entries), model.assumptions)
    derivatives = [goal.target.value.diff(theta, k) for k in (1, 2)]
    value = compute_inverse_quadratic_form(derivatives, matrix, model.assumptions)
    if value is None:
        raise DeclinedError("the first two derivatives of the likelihood are linearly dependent")
    lines = (
        make_sentence(
            "The first two derivatives of the likelihood in {}, each divided by it, have "
            "mean zero and covariance",
            theta,
        ),
        make_equation(make_label("J"), matrix),
        make_sentence(
            "Their covariances with an unbiased estimator {} are the derivatives of the "
            "target, {}. Regressing on them gives Bhattacharyya's bound:",
            make_label("W"),
            derivatives,
        ),
        make_relation(Variance(make_label("W")), ">=", value, key=True),
    )
    return Step(value, lines, moments.conditions)

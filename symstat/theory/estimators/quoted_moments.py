"""Moments of one observation that a step quotes from a table, instead of deriving them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Expectation, Variance
from symstat.algebra.functions import Law
from symstat.distributions.recognition.transformed_variables import recognize_distribution
from symstat.distributions.standard.beta import UniformDistribution
from symstat.distributions.standard.transformed import V
from symstat.engine.result import list_components
from symstat.engine.solver import DeclinedError, Goal, Solver
from symstat.engine.step import Chain, Sentence, Step, make_equation, make_sentence
from symstat.models.factor import Factor
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.probability.derived_means import MeanValue
from symstat.probability.expectation import FamilyExpectation, FamilyExpectations
from symstat.probability.moments import FamilyVariance

Citation = Step[Any] | Chain


def make_unit_mean_goal(model: StatisticalModel, factor: Factor, g: sp.Expr) -> Goal[MeanValue]:
    """Return the goal of the mean of `g`, a function of one unit of the index set of `factor`."""
    if isinstance(factor, UnivariateSample):
        return FamilyExpectation(factor.family, g, model.assumptions)
    from symstat.probability.expected_value import ExpectedValue

    return ExpectedValue(model, g)


def make_unit_variance_goal(model: StatisticalModel, factor: Factor, g: sp.Expr) -> Goal[MeanValue]:
    """Like `make_unit_mean_goal`, for the variance of `g`."""
    if isinstance(factor, UnivariateSample):
        return FamilyVariance(factor.family, model.assumptions, None if g == factor.variable else g)
    from symstat.probability.covariance import UnitCovariance

    return UnitCovariance(model, g, g)


def solve_moment(goal: Goal[MeanValue], solver: Solver) -> tuple[Step[Any], Citation]:
    """Return the checked step of `goal`, and the reference to it for a sentence.

    Under a standard distribution the mean or variance of X is quoted as an equation, and that of
    a polynomial in X is shown without its sums or integrals. Any other step is used in full.
    """
    step = solve_without_using(goal, solver)
    if not isinstance(goal, FamilyExpectation | FamilyVariance):
        return step, solver.use_step(step)
    is_mean = isinstance(goal, FamilyExpectation)
    operand = goal.integrand if isinstance(goal, FamilyExpectation) else goal.operand
    name = _find_tabulated_name(goal.family, [operand], step, goal.assumptions)
    if name is None:
        return step, solver.use_step(step)
    if is_mean or operand == goal.family.variable:
        return step, make_equation((Expectation if is_mean else Variance)(operand), step.value)
    lines = (make_sentence("From the moments of {},", name), step.lines[-1])
    return step, solver.use_step(replace(step, lines=lines, uses=()))


def solve_moments(goal: FamilyExpectations, solver: Solver) -> Step[Any]:
    """Use the step of `goal`. Polynomial moments of a standard distribution are only listed."""
    step = solve_without_using(goal, solver)
    name = _find_tabulated_name(goal.family, goal.integrands, step, goal.assumptions)
    if name is None:
        return solver.use_step(step)
    moments = list(map(make_equation, map(Expectation, goal.integrands), step.value))
    line = make_sentence("Under {}, {}.", name, moments)
    return solver.use_step(replace(step, lines=(line,), uses=()))


def solve_without_using(goal: Goal[Any], solver: Solver) -> Step[Any]:
    """Return the step of `goal` without using it, or decline as it does."""
    step = solver.solve_or_decline(goal)
    if isinstance(step, DeclinedError):
        raise DeclinedError("{}", step.reason)
    return step


def _find_tabulated_name(
    family: Family, operands: Sequence[sp.Expr], step: Step[Any], assumptions: Assumptions
) -> Law | None:
    """Return the name of `family`, if it is standard and `step` has its moments of polynomials."""
    x = family.variable
    is_finite = all(isinstance(value, sp.Expr) for value in list_components(step.value))
    if step.conditions or not is_finite or not all(g.is_polynomial(x) for g in operands):
        return None
    if family.continuous and len(family.pieces) == 1 and not family.density.has(x):
        return UniformDistribution(family.low, family.high).named_distribution
    standard = recognize_distribution(family, x, assumptions)
    if standard is None or standard.value != V:
        return None
    return standard.distribution.conventional_distribution


def format_premise(citation: Citation) -> Sentence:
    """Return the opening of a sentence that relies on `citation`."""
    return make_sentence("Since {}" if isinstance(citation, Chain) else "By {}", citation)

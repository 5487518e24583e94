"""The covariance of two functions of one unit of any model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import (
    Covariance,
    Expectation,
    Terms,
    Variance,
)
from symstat.algebra.simplify import simplify
from symstat.engine.result import Nonexistent
from symstat.engine.solver import Goal, Rule, Solver, rule
from symstat.engine.step import Check, Step, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.probability.derived_means import MeanValue
from symstat.probability.expected_value import ExpectedValue
from symstat.records import record
from symstat.verification.numeric_equality import check_combination


@record
class UnitCovariance(Goal[MeanValue]):
    """The covariance of two functions of one unit. If they are equal, it is the variance."""

    model: StatisticalModel
    first: sp.Expr
    second: sp.Expr

    def list_rules(self) -> Sequence[Rule[Any, MeanValue]]:
        return (derive_covariance_from_moments,)

    def check(self, step: Step[MeanValue]) -> Sequence[Check]:
        if isinstance(step.value, Nonexistent):
            return step.uses[-1].checks
        *means, product = step.uses
        definition = product.value - means[0].value * means[-1].value
        return check_combination(step, definition, self.model, product.checks[-1:])


@rule("Covariance from moments")
def derive_covariance_from_moments(goal: UnitCovariance, solver: Solver) -> Step[MeanValue]:
    """Cov(X, Y) = E[XY] − E[X]E[Y], and Var X = Cov(X, X)."""
    first, second, model = goal.first, goal.second, goal.model
    name = Variance(first) if first == second else Covariance(first, second)
    steps = []
    for g in (first, second, sp.expand_mul(first * second)):
        steps.append(solver(ExpectedValue(model, g)))
        if isinstance(steps[-1].value, Nonexistent):
            reason = make_sentence("{} does not exist: {}", Expectation(g), steps[-1].value.reason)
            line = make_sentence("Since {} does not exist, neither does {}.", Expectation(g), name)
            return Step(Nonexistent(reason), (line,), random=True)
    means: list[sp.Expr] = [step.value for step in steps]
    conditions = (c for step in steps for c in step.conditions)
    value = simplify(means[2] - means[0] * means[1], model.assumptions.add_conditions(*conditions))
    definition = Terms(Expectation(first * second), -Expectation(first) * Expectation(second))
    lines = (
        make_sentence("By {},", list(dict.fromkeys(steps))),
        make_equation(name, definition, value, key=True),
    )
    return Step(value, lines, random=True)

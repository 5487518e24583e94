"""The estimate, standard error and maximized likelihood at the levels that occur in the data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field
from typing import Any, Literal

import numpy as np
import sympy as sp

from symstat.algebra.functions import Indicator
from symstat.algebra.groups import GroupMean, GroupStatistic
from symstat.algebra.sample import SampleSum, Summary
from symstat.engine.solver import Goal, RefutedError, Rule, Solver, rule
from symstat.engine.step import Check, Step, make_sentence
from symstat.models.grouping import Grouping
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.values import Data
from symstat.records import record
from symstat.theory.indexed.estimation import GroupedBound, GroupedMle, substitute_estimates


@record
class LevelFit(Goal[sp.Expr]):
    """`formula` at the MLE, or its standard error, for the group whose factors equal `level`."""

    grouping: Grouping
    formula: sp.Expr
    quantity: Literal["estimate", "error"]
    level: tuple[sp.Expr, ...]
    data: Data = field(compare=False)

    def list_rules(self) -> Sequence[Rule[Any, sp.Expr]]:
        return (derive_fit_at_level,)

    def check(self, step: Step[sp.Expr]) -> Sequence[Check]:
        return ()  # The rule compares its formula with the general one, which has its own checks.


@rule("Fit at one level")
def derive_fit_at_level(goal: LevelFit, solver: Solver) -> Step[sp.Expr]:
    """An estimate is the MLE in its group, and its variance the inverse information there."""
    grouping, formula = goal.grouping, goal.formula
    estimates = solver(GroupedMle(grouping)).value
    if goal.quantity == "error":
        formula = sp.sqrt(solver(GroupedBound(grouping, formula)).value)
    general = substitute_estimates(formula, estimates)
    levels = dict(zip(grouping.levels, goal.level, strict=False))
    is_member = sp.Mul(*(Indicator(sp.Eq(g, level)) for g, level in levels.items()))

    def select_level(expr: sp.Basic) -> sp.Basic:
        if isinstance(expr, Summary) or not expr.has(GroupStatistic):
            return expr
        if not isinstance(expr, GroupStatistic):
            return expr.func(*map(select_level, expr.args))
        size = SampleSum(is_member, grouping.observations)
        if isinstance(expr, GroupMean):
            return SampleSum(expr.term * is_member, grouping.observations) / size
        return size

    value = select_level(general)
    expected = evaluate(general, {g: float(level) for g, level in levels.items()}, goal.data)
    if not np.allclose(evaluate(value, {}, goal.data), expected, equal_nan=True):
        raise RefutedError("the formula at one level differs from the general one")
    check = Check("numeric", make_sentence("agrees with the general formula on the data"))
    return Step(value, checks=(check,))

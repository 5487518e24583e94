"""Ancillarity and independence, decided either way: a moment can disprove each.

Means are derived with the proofs in `independence.py`, so the rules that use means are here.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Covariance
from symstat.algebra.simplify import is_zero, simplify
from symstat.engine.solver import DeclinedError, Rule, Solver, rule
from symstat.engine.step import Step, make_equation, make_sentence
from symstat.records import record
from symstat.theory.estimators.accuracy import StatisticVariance
from symstat.theory.estimators.independence import AncillarityProof, IndependenceProof
from symstat.theory.estimators.mean import StatisticMean, require_finite


@record
class IsAncillary(AncillarityProof):
    """Whether the distribution of the statistic is the same at all values of the parameters."""

    def list_rules(self) -> Sequence[Rule[Any, bool]]:
        return (*super().list_rules(), refute_ancillarity_by_moment)


@rule("A moment that depends on the parameters")
def refute_ancillarity_by_moment(goal: IsAncillary, solver: Solver) -> Step[bool]:
    """The mean and variance of an ancillary statistic are the same at all parameters."""
    for name, moment in (("mean", StatisticMean), ("variance", StatisticVariance)):
        step = solver.try_solve(moment(goal.model, goal.statistic))
        if step and isinstance(step.value, sp.Expr) and goal.model.has_parameter(step.value):
            text = f"Its {name} {{}} depends on the parameters, so it is not ancillary."
            return Step(False, (make_sentence(text, solver.use_step(step)),))
    raise DeclinedError(
        "neither its distribution nor a moment that depends on the parameters was found"
    )


@record
class AreIndependent(IndependenceProof):
    """Whether two statistics are independent."""

    def list_rules(self) -> Sequence[Rule[Any, bool]]:
        return (*super().list_rules(), refute_independence_by_moments)


@rule("Nonzero covariance")
def refute_independence_by_moments(goal: AreIndependent, solver: Solver) -> Step[bool]:
    """Independent statistics have covariance zero."""
    model, first, second = goal.model, goal.first, goal.second
    steps = [
        solver(StatisticMean(model, statistic)) for statistic in (first, second, first * second)
    ]
    value = simplify(
        require_finite(steps[2]) - require_finite(steps[0]) * require_finite(steps[1]),
        model.assumptions,
    )
    if is_zero(value, model.assumptions):
        raise DeclinedError("their covariance is zero, which does not settle it")
    lines = (
        make_sentence("By {},", steps),
        make_equation(Covariance(first, second), value, key=True),
        make_sentence("This is not identically zero, so they are not independent in general."),
    )
    return Step(False, lines, random=True)

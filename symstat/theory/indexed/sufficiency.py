"""The minimal sufficient statistic of groups that share some of their parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import Check, Step, make_equation, make_sentence
from symstat.models.grouping import Grouping
from symstat.probability.exponential_form import compute_joint_form
from symstat.records import record
from symstat.theory.indexed.group_sums import sum_over_units
from symstat.theory.indexed.single_group import GroupIntroduction
from symstat.theory.regularity import RegularityConditions
from symstat.theory.sufficiency.sufficient import Factorization
from symstat.verification.groups import check_grouped_sufficiency


@record
class GroupedSufficient(Goal[tuple[sp.Expr, ...]]):
    """A component that depends on the unit stands for its values in all the groups."""

    grouping: Grouping

    def list_rules(self) -> Sequence[Rule[Any, tuple[sp.Expr, ...]]]:
        return (derive_sufficient_of_groups,)

    def check(self, step: Step[tuple[sp.Expr, ...]]) -> Sequence[Check]:
        return (check_grouped_sufficiency(self.grouping, step.value),)


@rule("Sufficiency over groups")
def derive_sufficient_of_groups(
    goal: GroupedSufficient, solver: Solver
) -> Step[tuple[sp.Expr, ...]]:
    """In a product of exponential families, the statistics with a common natural parameter add, and
    each group keeps the others.
    """
    grouping, single = goal.grouping, goal.grouping.single_model
    indexed = grouping.model.indexed_parameters
    if solver.require_step(RegularityConditions(single)).value.violations:
        raise DeclinedError("the groups do not form a regular exponential family")
    solver(GroupIntroduction(grouping))
    solver(Factorization(single))
    form = compute_joint_form(single)
    pairs = [
        (eta.has(*indexed), grouping.restore_formula(t))
        for eta, t in zip(form.natural, form.totals, strict=True)
    ]
    own = [total for is_own, total in pairs if is_own]
    if len(own) != len(indexed):
        raise DeclinedError("the natural parameters of a {} are not free", grouping.noun)
    common = [
        sum_over_units(total / grouping.size, grouping) for is_own, total in pairs if not is_own
    ]
    lines = (
        make_sentence(
            "In the product over the {}s, the terms whose coefficient is free of {} add. The "
            "coefficients that remain are affinely independent, so a minimal sufficient statistic, "
            "with {} for every {}, is",
            grouping.noun,
            indexed,
            own,
            grouping.noun,
        ),
        make_equation(sp.Tuple(*own, *common), key=True),
    )
    return Step((*own, *common), lines, random=True)

"""The part of the distribution goal that its rules depend on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symstat.engine.solver import Goal
from symstat.engine.step import Check, Step
from symstat.models.model import StatisticalModel
from symstat.records import record
from symstat.theory.sampling_distributions.distribution import StatisticDistribution
from symstat.verification.sampling_distributions import (
    check_printed_density,
    check_sampling_distribution,
)


@record
class StatisticGoal(Goal[StatisticDistribution]):
    """A statistic and the check of its distribution. The subclass in `goal` lists the rules."""

    model: StatisticalModel
    statistic: sp.Expr

    def create_subgoal(self, statistic: sp.Expr) -> StatisticGoal:
        """Return the same goal for another `statistic` of the model."""
        return replace(self, statistic=statistic)

    def check(self, step: Step[StatisticDistribution]) -> Sequence[Check]:
        distribution = step.value
        formulas = (
            distribution.family,
            distribution.value,
            distribution.cdf_formula,
            distribution.compute_quantile,
        )
        check = check_sampling_distribution(self.model, self.statistic, *formulas, step.conditions)
        check_printed_density(
            self.model,
            distribution.family,
            distribution.value,
            distribution.density,
            step.conditions,
        )
        return [check]

"""The goal of finding the distribution of a statistic."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from symstat.engine.solver import Rule
from symstat.records import record
from symstat.theory.sampling_distributions import functions, normal, observation, order, sums
from symstat.theory.sampling_distributions.distribution import StatisticDistribution
from symstat.theory.sampling_distributions.statistic_goal import StatisticGoal


@record
class SamplingDistribution(StatisticGoal):
    """The distribution of a statistic, in which parameters may appear, as they do in a pivot.

    A sample's variable outside any summary represents one observation.
    """

    def list_rules(self) -> Sequence[Rule[Any, StatisticDistribution]]:
        if not self.model.is_univariate:
            return ()
        return (
            observation.derive_by_change_of_variable,
            normal.derive_normal_by_linearity,
            normal.derive_chi_squared_by_cochran,
            normal.derive_ratio_of_normal_forms,
            order.derive_order_statistic,
            order.derive_extreme_from_support,
            order.derive_from_joint_order_density,
            order.derive_independent_extreme,
            sums.derive_sum_from_spacings,
            sums.derive_chi_squared_by_tweedie,
            functions.derive_gamma_ratio,
            functions.derive_density_by_transformation,
            sums.derive_sum_by_convolution,
            functions.derive_mass_by_enumeration,
        )

    def explain_missing_rule(self) -> str:
        if self.model.is_univariate:
            return super().explain_missing_rule()
        return "the statistic is not a function of variables that were shown to be independent"

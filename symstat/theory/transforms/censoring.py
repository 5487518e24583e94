"""Transforms from a censored sample to a complete one: its normalized spacings or its lifetimes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.sample import OrderStatistic, SampleMax, SampleMin, Summary
from symstat.engine.solver import Goal
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.records import record
from symstat.theory.censoring.spacings import SpacingsEquivalence, build_spaced_model, find_spacings
from symstat.theory.transforms.transform import (
    Conditions,
    FormulaPair,
    ModelTransform,
    iter_formulas,
)
from symstat.verification.censoring import check_spaced_formulas


@record
class DecensoringTransform(ModelTransform):
    """A transform whose `target` is not censored."""

    def map_goal(self, goal: Goal[Any]) -> Goal[Any] | None:
        """A goal has a counterpart only if each of its summaries of a censored sample has one."""
        mapped = super().map_goal(goal)
        return None if list_censored_summaries(mapped, self.source) else mapped


@record
class SpacingsTransform(DecensoringTransform):
    """From samples that stop at a failure to the complete samples of their spaced values."""

    def map_formula(self, expr: sp.Basic) -> sp.Basic:
        for spacing in find_spacings(self.source):
            expr = spacing.map_formula(expr, self.source.uncensored.domain)
        return expr

    def restore_formula(self, expr: sp.Basic) -> sp.Basic:
        for spacing in find_spacings(self.source):
            expr = spacing.restore_formula(expr)
        return expr

    def map_part(self, part: Any) -> Any:
        if isinstance(part, StatisticalModel):
            return build_spaced_model(part)
        for spacing in find_spacings(self.source):
            if isinstance(part, UnivariateSample) and part == spacing.stopped.uncensored:
                return part.subs({part.variable: spacing.spaced.variable})
        return super().map_part(part)

    def list_premises(self) -> Sequence[Goal[Any]]:
        return [
            SpacingsEquivalence(spacing, self.source.uncensored)
            for spacing in find_spacings(self.source)
        ]

    def check_restored(self, pairs: Sequence[FormulaPair], conditions: Conditions) -> None:
        spacings = [(s.stopped, s.hazard, s.spaced) for s in find_spacings(self.source)]
        check_spaced_formulas(self.source, spacings, pairs, conditions)


def find_spacings_transform(model: StatisticalModel) -> SpacingsTransform | None:
    """Return the transform, if each censored sample of `model` has normalized spacings."""
    return SpacingsTransform(model, build_spaced_model(model)) if find_spacings(model) else None


@record
class LifetimeTransform(DecensoringTransform):
    """From a censored sample to its lifetimes, for goals about ordered failure times.

    The value of such a goal is a function of the parameters, so it needs no restoring.
    """

    def map_formula(self, expr: sp.Basic) -> sp.Basic:
        model = self.source
        summaries = ((s, t) for s in model.samples if s.censoring for t in expr.atoms(Summary))
        return expr.xreplace(
            {t: new for s, t in summaries if (new := _map_to_order_statistic(t, s, model))}
        )

    def map_part(self, part: Any) -> Any:
        if isinstance(part, StatisticalModel | UnivariateSample):
            return part.uncensored
        if isinstance(part, Assumptions) and part == self.source.assumptions:
            return self.target.assumptions
        families = {sample.family: sample.uncensored.family for sample in self.source.samples}
        return families.get(part, part) if isinstance(part, Family) else super().map_part(part)


def _map_to_order_statistic(
    summary: Summary, sample: UnivariateSample, model: StatisticalModel
) -> sp.Expr | None:
    """Return the order statistic of the lifetimes that `summary` equals, or None."""
    censoring, x, n = sample.censoring, sample.variable, sample.size
    if (
        censoring is None
        or censoring.failures is None
        or summary.args[:2] != (x, sample.observations)
    ):
        return None
    ranks = {SampleMin: sp.S.One, SampleMax: n, OrderStatistic: summary.args[-1]}
    if (rank := ranks.get(type(summary))) is None:
        return None
    last = censoring.failures if censoring.side > 0 else n + 1 - censoring.failures
    if model.assumptions.is_nonnegative(censoring.side * (rank - last)):
        rank = last
    elif not model.assumptions.is_nonpositive(censoring.side * (rank - last)):
        return None
    observations = sample.uncensored.observations
    extreme = {sp.S.One: SampleMin, n: SampleMax}.get(rank)
    return extreme(x, observations) if extreme else OrderStatistic(x, observations, rank)


def list_censored_summaries(value: Any, model: StatisticalModel) -> list[Summary]:
    """Return the summaries of censored samples in `value`, a goal or an answer."""
    censored = {sample.observations for sample in model.samples if sample.censoring}
    summaries = (s for formula in iter_formulas(value) for s in formula.atoms(Summary))
    return [summary for summary in summaries if summary.observations in censored]

"""A sample that stops at the r-th failure, as a complete exponential sample of size r."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Factors, Terms
from symstat.algebra.functions import Law
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.sample import (
    OrderStatistic,
    SampleMax,
    SampleMean,
    SampleMin,
    SampleSum,
    Summary,
)
from symstat.algebra.simplify import simplify, simplify_logarithms
from symstat.algebra.sums import rewrite_products_as_sums, split_sums
from symstat.calculus.pushforward import find_preimage
from symstat.distributions.recognition.transformed_variables import recognize_distribution
from symstat.distributions.standard.transformed import V
from symstat.engine.solver import Goal, Rule, Solver, rule
from symstat.engine.step import Check, Line, Step, make_equation, make_relation, make_sentence
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.probability.separation import separate_log_density
from symstat.records import record
from symstat.verification.censoring import check_spacings


@record
class NormalizedSpacings:
    """The `hazard` of a lifetime, less `start`, is exponential; so are the values of `spaced`."""

    stopped: UnivariateSample
    spaced: UnivariateSample
    hazard: sp.Expr
    start: sp.Expr
    rate: sp.Expr

    @property
    def side(self) -> int:
        assert self.stopped.censoring is not None
        return self.stopped.censoring.side

    @property
    def first_failure(self) -> sp.Expr:
        """The first failure."""
        extreme = SampleMin if self.side > 0 else SampleMax
        return extreme(self.stopped.variable, self.stopped.observations)

    @property
    def total_time(self) -> sp.Expr:
        """The total time on test, on the scale of the hazard."""
        return split_sums(SampleSum(self.hazard, self.stopped.observations))

    def map_formula(self, expr: sp.Basic, assumptions: Assumptions) -> sp.Basic:
        """Rewrite the total time on test and the first failure in `expr` in the spaced values."""
        x, y, observations = self.stopped.variable, self.spaced.variable, self.stopped.observations
        if not any(s.observations == observations for s in expr.atoms(Summary)):
            return expr
        expr = split_sums(rewrite_products_as_sums(expr))
        values = {}
        for total in (s for s in expr.atoms(SampleSum) if s.observations == observations):
            coefficient = simplify(total.term.diff(x) / self.hazard.diff(x), assumptions)
            intercept = simplify_logarithms(total.term - coefficient * self.hazard, assumptions)
            if not observations.is_varying(sp.Tuple(coefficient, intercept)):
                spaced_sum = SampleSum(y, self.spaced.observations)
                values[total] = observations.size * intercept + coefficient * spaced_sum
        scaled_minimum = (
            self.spaced.size / observations.size * SampleMin(y, self.spaced.observations)
        )
        if (
            expr.has(self.first_failure)
            and (x_at := find_preimage(self.hazard, x, V, assumptions)) is not None
        ):
            values[self.first_failure] = x_at.subs(V, scaled_minimum)
        return expr.xreplace(values)

    def restore_formula(self, expr: sp.Basic) -> sp.Basic:
        """Rewrite the sum and the minimum of the spaced values in `expr` in the recorded values."""
        y, observations = self.spaced.variable, self.spaced.observations
        if not expr.has(y):
            return expr
        first = self.hazard.subs(self.stopped.variable, self.first_failure)
        values = {
            SampleSum(y, observations): self.total_time,
            SampleMean(y, observations): self.total_time / observations.size,
            SampleMin(y, observations): self.stopped.size / observations.size * first,
        }
        nested = {s: split_sums(s) for s in expr.atoms(Summary) if s.has(y) and s not in values}
        return expr.xreplace(nested).xreplace(values).subs(y, self.hazard)


@lru_cache(maxsize=32)
def find_spacings(model: StatisticalModel) -> tuple[NormalizedSpacings, ...]:
    """Return the spacings of each censored sample, or () unless every one has them."""
    spacings: list[NormalizedSpacings] = []
    for sample in (s for s in model.samples if s.censoring):
        extended_model = replace(
            model, factors=(*model.samples, *(previous.spaced for previous in spacings))
        )
        if (spacing := _find_sample_spacings(sample, extended_model)) is None:
            return ()
        spacings.append(spacing)
    return tuple(spacings)


def _find_sample_spacings(
    sample: UnivariateSample, model: StatisticalModel
) -> NormalizedSpacings | None:
    censoring, lifetimes, x = sample.censoring, sample.uncensored, sample.variable
    if censoring is None or censoring.failures is None or lifetimes.covariates:
        return None
    assumptions = model.uncensored.domain
    terms = (
        *separate_log_density(lifetimes, model.uncensored).statistics,
        x,
        *[sp.log(x)] * bool(x.is_positive),
    )
    for term in dict.fromkeys(terms):
        recognized = recognize_distribution(lifetimes.family, term, model.uncensored.assumptions)
        if (
            recognized is None
            or not recognized.distribution.is_exponential
            or recognized.value.diff(V) not in (1, -1)
        ):
            continue
        hazard, start = (recognized.value.diff(V) * e for e in (term, recognized.value.subs(V, 0)))
        if find_monotonic_direction(hazard, x, assumptions) == censoring.side:
            if not model.has_parameter(start):
                hazard, start = hazard - start, sp.S.Zero
            y = model.create_unique_symbol(
                "y", "z", "w", **({"positive": True} if assumptions.is_nonnegative(start) else {})
            )
            rate, low = (
                recognized.named_distribution.arguments[1],
                sample.size * start / censoring.failures,
            )
            family = Family.create_smooth(
                y, rate * sp.exp(-rate * (y - low)), low, sp.oo, discrete=False
            )
            return NormalizedSpacings(
                sample, UnivariateSample.create(family, censoring.failures), hazard, start, rate
            )
    return None


def build_spaced_model(model: StatisticalModel) -> StatisticalModel:
    """Return the model of the spaced values, in which the number of units is a constant."""
    spaced = {spacing.stopped: spacing.spaced for spacing in find_spacings(model)}
    units = [s.size for s in spaced if s.size.is_Symbol]
    sizes = [s.size for s in spaced.values()]
    # No spaced value is censored. Defining the indicator as 1 reserves its name.
    indicators = [(s.censoring.indicator.name, sp.S.One) for s in spaced if s.censoring]
    assumptions = model.uncensored.assumptions
    return replace(
        model,
        factors=tuple(spaced.get(sample, sample) for sample in model.samples),
        known=(*(symbol for symbol in model.known if symbol not in sizes), *units),
        assumptions=assumptions.drop_conditions_on(*units),
        definitions=(*model.definitions, *indicators),
    )


@record
class SpacingsEquivalence(Goal[None]):
    """The claim that the spaced values are a complete sample."""

    spacing: NormalizedSpacings
    lifetimes: StatisticalModel

    def list_rules(self) -> Sequence[Rule[Any, None]]:
        return (prove_spacings_by_memorylessness,)

    def check(self, step: Step[None]) -> Sequence[Check]:
        spacing = self.spacing
        return (check_spacings(self.lifetimes, spacing.stopped, spacing.hazard, spacing.spaced),)


@rule("Normalized spacings")
def prove_spacings_by_memorylessness(goal: SpacingsEquivalence, solver: Solver) -> Step[None]:
    """The first r of n exponential order statistics, with the j-th spacing multiplied by
    (n − j + 1)/(r − j + 1), are the order statistics of a complete sample of size r (Sukhatme).
    """
    spacing, j = (
        goal.spacing,
        goal.lifetimes.create_unique_symbol("j", "i", integer=True, positive=True),
    )
    x, y, n, r = (
        spacing.stopped.variable,
        spacing.spaced.variable,
        spacing.stopped.size,
        spacing.spaced.size,
    )

    def build_failure_hazard(k: sp.Expr) -> sp.Expr:
        rank = k if spacing.side > 0 else n + 1 - k
        return spacing.hazard.subs(x, OrderStatistic(x, spacing.stopped.observations, rank))

    def build_spaced_value(k: sp.Expr) -> sp.Expr:
        return OrderStatistic(y, spacing.spaced.observations, k)

    distribution, difference = (
        Law("exponential", spacing.rate),
        Terms(build_failure_hazard(j), -build_failure_hazard(j - 1)),
    )
    intro = make_sentence("Each lifetime is {}", distribution)
    if spacing.hazard - spacing.start != x:
        intro = make_sentence(
            "For each lifetime, {}",
            make_relation(spacing.hazard - spacing.start, "~", distribution),
        )
    lines: list[Line] = [
        make_sentence(
            "{}, which is memoryless. So the spacings between failures are independent and "
            "exponential, with a rate proportional to the number of units at risk. Rescale them "
            "to the spacings of {} values of a new variable {}:",
            intro,
            r,
            y,
        ),
        make_equation(build_spaced_value(sp.S.One), Factors(n / r, build_failure_hazard(sp.S.One))),
        make_equation(
            Terms(build_spaced_value(j), -build_spaced_value(j - 1)),
            Factors((n - j + 1) / (r - j + 1), difference),
            where=(sp.Gt(j, 1, evaluate=False),),
        ),
        make_sentence(
            "This is one-to-one and needs no parameter, so nothing is lost. It gives an ordered "
            "sample of size {}, with nothing censored, from the density {} for {}. Its sum is the "
            "total time on test:",
            r,
            spacing.spaced.family.density,
            sp.Gt(y, spacing.spaced.family.low, evaluate=False),
        ),
        make_equation(SampleSum(y, spacing.spaced.observations), spacing.total_time, key=True),
    ]
    return Step(None, tuple(lines), random=True)

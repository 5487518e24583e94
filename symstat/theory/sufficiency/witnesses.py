"""Witnesses of incompleteness, and how each kind is checked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import sympy as sp

from symstat.engine.solver import NotApplicableError
from symstat.engine.step import Check
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.records import record
from symstat.theory.sufficiency.hazards import SCALE_SYMBOL, GeneralizedHazard
from symstat.verification.completeness import (
    check_ancillary_witness,
    check_dependence,
    check_product_of_means,
    check_relation,
    check_zero_mean,
)

WitnessConditions: TypeAlias = Sequence[sp.Basic]


@record
class AncillaryWitness:
    """A function of the statistic whose distribution is free of θ."""

    statistic: sp.Expr

    def check(self, model: StatisticalModel, conditions: WitnessConditions) -> Check:
        return check_ancillary_witness(model, self.statistic)


@record
class ZeroMeanWitness:
    """A function of the sample whose mean is zero, with a shorter way to write it."""

    statistic: sp.Expr
    display_form: sp.Expr | None = None

    def check(self, model: StatisticalModel, conditions: WitnessConditions) -> Check:
        return check_zero_mean(model, self.statistic, conditions, self.display_form)


@record
class PolynomialWitness:
    """A polynomial in `symbols` that vanishes at the means of `functions` of one observation.

    With no sample, it vanishes at the functions themselves, which are natural parameters.
    """

    polynomial: sp.Expr
    symbols: tuple[sp.Symbol, ...]
    functions: tuple[sp.Expr, ...]
    sample: UnivariateSample | None

    def check(self, model: StatisticalModel, conditions: WitnessConditions) -> Check:
        claim = (self.polynomial, dict(zip(self.symbols, self.functions, strict=True)))
        if self.sample is None:
            return check_relation(model, *claim)
        return check_product_of_means(model, self.sample.family, *claim, conditions)


@record
class DependenceWitness:
    """Polynomials in the density and the distribution function that are linearly dependent."""

    hazard: GeneralizedHazard
    cdf: sp.Expr
    sample: UnivariateSample

    def check(self, model: StatisticalModel, conditions: WitnessConditions) -> Check:
        hazard = self.hazard
        scale = (hazard.scale, sp.Lambda(SCALE_SYMBOL, hazard.inverse))
        return check_dependence(
            model, self.sample, self.cdf, scale, *hazard.clear_denominators(model)
        )


@record
class TheoremWitness:
    """The checked hypotheses of a theorem that does not construct its witness explicitly."""

    evaluated: Check

    def check(self, model: StatisticalModel, conditions: WitnessConditions) -> Check:
        return self.evaluated


IncompletenessWitness: TypeAlias = (
    AncillaryWitness | ZeroMeanWitness | PolynomialWitness | DependenceWitness | TheoremWitness
)


def require_min_size(sample: UnivariateSample, min_size: int) -> tuple[sp.Basic, ...]:
    """Return the condition that `sample` has at least `min_size` values. Decline if a fixed size is
    smaller.
    """
    if sample.size.is_number and sample.size < min_size:
        raise NotApplicableError
    return () if sample.size.is_number or min_size < 2 else (sp.Ge(sample.size, min_size),)

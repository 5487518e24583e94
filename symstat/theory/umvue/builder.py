"""Construction of a part for each statistic, according to the form of its distribution."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import sympy as sp

from symstat.algebra.functions import Indicator, Law
from symstat.algebra.sample import (
    Observation,
    SampleMax,
    SampleMean,
    SampleMin,
    SampleSum,
    Summary,
)
from symstat.algebra.simplify import compute_cost, simplify
from symstat.distributions.standard.base import StandardDistribution
from symstat.distributions.standard.gamma import (
    FirstPassageDistribution,
    GammaDistribution,
    InverseGaussianDistribution,
)
from symstat.distributions.standard.real_line import NormalDistribution
from symstat.distributions.standard.registry import find_distribution
from symstat.distributions.standard.transformed import TransformedVariable, V
from symstat.engine.solver import DeclinedError, Solver
from symstat.engine.step import Chain, make_relation
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.probability.exponential_form import choose_statistic_name
from symstat.theory.sampling_distributions.distribution import StatisticDistribution
from symstat.theory.sampling_distributions.goal import SamplingDistribution
from symstat.theory.sampling_distributions.order import compute_parent_distribution
from symstat.theory.sampling_distributions.statistics import is_random, list_random_summaries
from symstat.theory.sampling_distributions.sums import require_positive_df, standardize_expression
from symstat.theory.umvue.both_endpoints import BothEndpointsPart
from symstat.theory.umvue.counts import CountsPart
from symstat.theory.umvue.endpoints import ExtremePart
from symstat.theory.umvue.gamma import GammaPart
from symstat.theory.umvue.inverse_gaussian import InverseGaussianPart
from symstat.theory.umvue.least_squares import SequentialRegression
from symstat.theory.umvue.normal import NormalPart
from symstat.theory.umvue.part import StatisticPart
from symstat.theory.umvue.series import SeriesPart
from symstat.theory.umvue.series_statistic import OBSERVATION_INDEX


@dataclass
class PartBuilder:
    """Collects the parts, and uses the steps that give their distributions."""

    model: StatisticalModel
    components: tuple[sp.Expr, ...]
    solver: Solver
    parts: list[StatisticPart] = field(default_factory=list)
    symbol_names: list[str] = field(default_factory=list)
    conditions_by_statistic: dict[sp.Expr, tuple[sp.Basic, ...]] = field(default_factory=dict)
    products: dict[sp.Symbol, sp.Expr] = field(default_factory=dict)
    stated_distributions: list[Chain] = field(default_factory=list)
    independence: str = "they share no observation"

    def create_symbol(self, statistic: sp.Expr, **assumptions: bool) -> sp.Symbol:
        if (
            isinstance(statistic, SampleMean | SampleMin | SampleMax | Observation)
            and compute_cost(statistic) < 5
        ):
            return sp.Dummy(**{"real": True, **assumptions})
        preferred_names = (
            [choose_statistic_name(self.model)] if (statistic,) == self.components else []
        )
        names = [
            name
            for name in (*preferred_names, "V", "Q", "R", *(f"V{k}" for k in range(1, 99)))
            if name not in self.symbol_names
        ]
        symbol = self.model.create_unique_symbol(*names, **assumptions)
        self.symbol_names.append(symbol.name)
        return symbol

    def solve_distribution(self, statistic: sp.Expr) -> StatisticDistribution:
        """Return the distribution of `statistic`. Its conditions apply only to estimators that use
        it.
        """
        step = self.solver.solve_or_decline(SamplingDistribution(self.model, statistic))
        if isinstance(step, DeclinedError):
            raise DeclinedError("{}", step.reason)
        self.conditions_by_statistic[statistic] = step.conditions
        self.solver.use_step(replace(step, conditions=()) if step.conditions else step)
        return step.value

    def create_endpoint_coordinate(self, value: sp.Expr) -> tuple[sp.Symbol, sp.Expr]:
        properties = {
            "positive": self.model.assumptions.is_positive(value),
            "integer": bool(value.is_integer),
        }
        return sp.Dummy(
            "e", real=True, **{key: True for key, holds in properties.items() if holds}
        ), value

    def add_total(self, statistic: sp.Expr) -> None:
        """Add the sum `statistic`, shifted and scaled to have a standard distribution."""
        if not is_random(statistic, self.model):
            raise DeclinedError("the sample is too small to leave any residual variation")
        step = self.solver.solve_or_decline(SamplingDistribution(self.model, statistic))
        if isinstance(step, DeclinedError):
            raise DeclinedError("{}", step.reason)
        standard = step.value.standard
        if standard is None or standard.match_affine_value(self.model.assumptions) is None:
            raise DeclinedError(
                "the distribution of {} has no form for which unbiased estimators are known",
                statistic,
            )
        if standard.value != V:
            statistic = self._standardize_total(statistic, standard)
        conventional = find_distribution(standard.distribution.conventional_distribution)
        is_parameterized_by_mean = isinstance(
            conventional, NormalDistribution | InverseGaussianDistribution
        )
        if is_parameterized_by_mean and isinstance(statistic, SampleSum):
            statistic = SampleMean(*statistic.args)
        checked_standard = self.solve_distribution(statistic).standard
        if checked_standard is None or checked_standard.value != V:
            raise DeclinedError(
                "the distribution of {} has no form for which unbiased estimators are known",
                statistic,
            )
        self.parts.append(self._build_part(statistic, checked_standard.distribution))

    def _standardize_total(self, statistic: sp.Expr, standard: TransformedVariable) -> sp.Expr:
        assumptions = self.model.assumptions
        standardized = standardize_expression(standard, statistic, assumptions)
        if self.model.has_parameter(standardized):
            raise DeclinedError("the range of {} depends on the parameters", statistic)
        if (
            isinstance(statistic, SampleSum)
            and standardized.subs(statistic, 0) != 0
            and not statistic.term.is_Symbol
        ):
            size = statistic.observations.size
            return statistic.replace_term(
                simplify(
                    standardized.subs(statistic, size * statistic.term) / size, self.model.domain
                )
            )
        return standardized

    def _find_observation_term(self, statistic: sp.Expr, position: sp.Expr | int) -> sp.Expr | None:
        """Return the contribution of the observation at `position` to a sum over one sample, or
        None.
        """
        total, *others = list_random_summaries(statistic, self.model)
        if others or not isinstance(total, SampleSum) or len(total.observations.variables) > 1:
            return None
        (x,), size = total.observations.variables, total.observations.size
        term = simplify(statistic.subs(total, size * total.term) / size, self.model.assumptions)
        return term.subs(x, Observation(x, total.observations, position))

    def _build_part(self, statistic: sp.Expr, distribution: StandardDistribution) -> StatisticPart:
        model, c = self.model, sp.Dummy("c", positive=True)
        first, size = (
            self._find_observation_term(statistic, 1),
            list_random_summaries(statistic, model)[0].observations.size,
        )
        match distribution:
            case GammaDistribution(shape, rate) if not model.has_parameter(shape):
                statistic_pairs = ((self.create_symbol(statistic, positive=True), statistic),)
                return GammaPart(
                    statistic_pairs, ((c, rate),), shape, first if shape == size else None
                )
            case NormalDistribution(mean, variance):
                return NormalPart(
                    ((self.create_symbol(statistic), statistic),),
                    ((sp.Dummy("m", real=True), mean),),
                    variance,
                )
            case FirstPassageDistribution(level, drift) if drift != 0:
                statistic_pairs = ((self.create_symbol(statistic, positive=True), statistic),)
                return InverseGaussianPart(
                    statistic_pairs,
                    ((c, simplify(level / drift, model.assumptions)),),
                    simplify(level**2, model.assumptions),
                )
        series = distribution.build_power_series(c)
        if series is None or any(map(model.has_parameter, (series.exponent, series.w))):
            raise DeclinedError(
                "no method of finding unbiased estimators is known for the distribution of {}",
                statistic,
            )
        exponent, value = series.exponent, series.coordinate_value
        statistic_pairs = (
            (self.create_symbol(statistic, integer=True, nonnegative=True), statistic),
        )
        coordinates = ((c, simplify(value, model.assumptions)),)
        if first is None or size == 1:
            return SeriesPart(statistic_pairs, coordinates, series, exponent)
        summand = self._find_observation_term(statistic, OBSERVATION_INDEX)
        return SeriesPart(statistic_pairs, coordinates, series, exponent, size, summand)

    def add_regression(self, fit: SequentialRegression, size: sp.Expr) -> None:
        """Add the parts of `fit`. Their distributions follow from its orthogonality and are only
        stated.
        """
        self.products, self.model = fit.products, replace(self.model, assumptions=fit.assumptions)
        for statistic, mean, variance in fit.coefficients:
            symbol = self.create_symbol(statistic)
            self.parts.append(
                NormalPart(((symbol, statistic),), ((sp.Dummy("m", real=True), mean),), variance)
            )
            self.stated_distributions.append(
                make_relation(
                    statistic if symbol.is_Dummy else symbol, "~", Law("normal", mean, variance)
                )
            )
        if self.model.has_parameter(fit.scale):
            symbol, df = (
                self.create_symbol(fit.residual, positive=True),
                size - len(fit.coefficients),
            )
            rate = (sp.Dummy("c", positive=True), 1 / (2 * fit.scale))
            self.parts.append(GammaPart(((symbol, fit.residual),), (rate,), df / 2))
            self.stated_distributions.append(
                make_relation(symbol / fit.scale, "~", Law("chi_squared", df))
            )
            self.conditions_by_statistic[fit.residual] = require_positive_df(
                df, self.model.assumptions
            )
        self.conditions_by_statistic[fit.coefficients[-1][0]] = (
            self.model.assumptions.remove_implied_conditions([size >= len(fit.coefficients)])
        )

    def add_extreme(self, statistic: sp.Expr, start: sp.Expr | None) -> None:
        if not isinstance(statistic, SampleMax | SampleMin | sp.Max | sp.Min):
            raise DeclinedError("the distribution of {} was not found", statistic)
        side = 1 if isinstance(statistic, SampleMax | sp.Max) else -1
        distribution = parent = self.solve_distribution(statistic)
        size = sp.S.One
        if isinstance(statistic, Summary):
            parent, size = (
                compute_parent_distribution(statistic, self.model, self.solver),
                statistic.observations.size,
            )
        far_endpoint, endpoint = (distribution.family.low, distribution.family.high)[::side]
        if parent.cdf_formula is None or self.model.has_parameter(far_endpoint):
            raise DeclinedError("the distribution function of {} was not found", statistic)
        assumptions = {
            key: True
            for key in ("positive", "integer")
            if distribution.variable.assumptions0.get(key)
        }
        t = self.create_symbol(statistic, **assumptions)
        fraction = (
            parent.compute_cdf(t)
            if side > 0
            else 1 - parent.compute_cdf(t - int(distribution.discrete))
        )
        self.parts.append(
            ExtremePart(
                ((t, statistic),),
                (self.create_endpoint_coordinate(endpoint),),
                side,
                size,
                fraction,
                far_endpoint,
                distribution.discrete,
                start,
            )
        )

    def add_both_endpoints(self, sample: UnivariateSample) -> None:
        family, x = sample.family, sample.variable
        if not family.continuous or len(family.pieces) > 1:
            raise DeclinedError("two unknown endpoints are handled for continuous families only")
        extremes = (kind(x, sample.observations) for kind in (SampleMin, SampleMax))
        statistic_pairs = tuple((sp.Dummy(**x.assumptions0), extreme) for extreme in extremes)
        left, right = (
            family.pieces[0].density.subs(x, endpoint) for endpoint in (family.low, family.high)
        )
        self.parts.append(
            BothEndpointsPart(
                statistic_pairs,
                (
                    self.create_endpoint_coordinate(family.low),
                    self.create_endpoint_coordinate(family.high),
                ),
                sample.size,
                (left, right),
            )
        )

    def add_counts(self, sample: UnivariateSample, table: list[tuple[sp.Expr, sp.Expr]]) -> None:
        counts = [
            SampleSum(Indicator(sp.Eq(sample.variable, value)), sample.observations)
            for value, _ in table[:-1]
        ]
        symbols = (
            self.model.create_unique_symbol(
                f"N{k + 1}", f"M{k + 1}", integer=True, nonnegative=True
            )
            for k in range(len(counts))
        )
        cells = tuple((sp.Dummy("p", positive=True), mass) for _, mass in table[:-1])
        self.parts.append(CountsPart(tuple(zip(symbols, counts, strict=True)), cells, sample.size))

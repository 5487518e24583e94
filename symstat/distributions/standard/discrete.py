"""The standard distributions of counts. Each is a power series distribution."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.functions import Cdf, Law, Quantile
from symstat.algebra.stirling import Stirling1, Stirling2
from symstat.distributions.standard.base import (
    ConfidenceLimit,
    ConfidenceLimits,
    PowerSeries,
    SpecialCase,
    StandardDistribution,
)
from symstat.distributions.standard.beta import BetaDistribution
from symstat.distributions.standard.gamma import ChiSquaredDistribution
from symstat.records import record


@record
class PoissonDistribution(StandardDistribution):
    mean: sp.Expr

    name = "poisson"
    is_discrete = True
    additive_count = 1

    def build_density(self, t: sp.Expr) -> sp.Expr:
        return sp.exp(-self.mean) * self.mean**t / sp.factorial(t)

    def build_generating_function(self, s: sp.Expr) -> sp.Expr:
        return sp.exp(self.mean * (s - 1))

    def build_power_series(self, coordinate: sp.Symbol) -> PowerSeries:
        def build_coefficient(s: sp.Expr, t: sp.Expr) -> sp.Expr:
            return s**t / sp.factorial(t)

        total = sp.exp(coordinate)
        return PowerSeries(self, coordinate, total, build_coefficient, sp.S.One, self.mean)

    def build_confidence_limits(self, count: sp.Expr, tail: sp.Expr) -> ConfidenceLimits:
        lower = Quantile(ChiSquaredDistribution(2 * count).named_distribution, tail) / 2
        upper = Quantile(ChiSquaredDistribution(2 * count + 2).named_distribution, 1 - tail) / 2
        return ConfidenceLimits(
            ConfidenceLimit(lower, sp.S.Zero, sp.Eq(count, 0)), ConfidenceLimit(upper), sp.oo, "χ²"
        )


@record
class BinomialDistribution(StandardDistribution):
    trials: sp.Expr
    p: sp.Expr

    name = "binomial"
    is_discrete = True
    additive_count = 1

    @property
    def conventional_distribution(self) -> Law | None:
        return (
            BernoulliDistribution(self.p).named_distribution
            if self.trials == 1
            else self.named_distribution
        )

    @property
    def high(self) -> sp.Expr:
        return self.trials

    def build_density(self, t: sp.Expr) -> sp.Expr:
        coefficient = sp.S.One if self.trials == 1 else sp.binomial(self.trials, t)
        return coefficient * self.p**t * (1 - self.p) ** (self.trials - t)

    def build_generating_function(self, s: sp.Expr) -> sp.Expr:
        return (1 - self.p + self.p * s) ** self.trials

    def apply_affine_map(
        self, shift: sp.Expr, scale: sp.Expr, is_increasing: bool
    ) -> StandardDistribution | None:
        if (shift, scale) != (self.trials, -1):
            return None
        return BinomialDistribution(self.trials, 1 - self.p)

    def build_power_series(self, coordinate: sp.Symbol) -> PowerSeries:
        odds, total = coordinate / (1 - coordinate), 1 / (1 - coordinate)
        return PowerSeries(self, odds, total, sp.binomial, self.trials, self.p)

    def build_confidence_limits(self, count: sp.Expr, tail: sp.Expr) -> ConfidenceLimits:
        lower = Quantile(BetaDistribution(count, self.trials - count + 1).named_distribution, tail)
        upper = Quantile(
            BetaDistribution(count + 1, self.trials - count).named_distribution, 1 - tail
        )
        return ConfidenceLimits(
            ConfidenceLimit(lower, sp.S.Zero, sp.Eq(count, 0)),
            ConfidenceLimit(upper, sp.S.One, sp.Eq(count, self.trials)),
            sp.S.One,
            "beta",
        )


@record
class BernoulliDistribution(SpecialCase):
    p: sp.Expr

    name = "bernoulli"
    is_discrete = True

    def generalize(self) -> StandardDistribution:
        return BinomialDistribution(sp.S.One, self.p)


@record
class NegativeBinomialDistribution(StandardDistribution):
    """The number of failures before a given number of `successes`."""

    successes: sp.Expr
    p: sp.Expr

    name = "negative_binomial"
    is_discrete = True
    additive_count = 1

    @property
    def conventional_distribution(self) -> Law | None:
        return (
            GeometricDistribution(self.p).named_distribution
            if self.successes == 1
            else self.named_distribution
        )

    def build_density(self, t: sp.Expr) -> sp.Expr:
        return sp.binomial(t + self.successes - 1, t) * self.p**self.successes * (1 - self.p) ** t

    def build_cdf(self, t: sp.Expr) -> sp.Expr:
        return (
            1 - (1 - self.p) ** (t + 1) if self.successes == 1 else Cdf(self.named_distribution, t)
        )

    def build_generating_function(self, s: sp.Expr) -> sp.Expr:
        return (self.p / (1 - (1 - self.p) * s)) ** self.successes

    def build_power_series(self, coordinate: sp.Symbol) -> PowerSeries:
        def build_coefficient(s: sp.Expr, t: sp.Expr) -> sp.Expr:
            return sp.binomial(s + t - 1, t)

        total = 1 / (1 - coordinate)
        return PowerSeries(self, coordinate, total, build_coefficient, self.successes, 1 - self.p)

    def build_confidence_limits(self, count: sp.Expr, tail: sp.Expr) -> ConfidenceLimits:
        lower = Quantile(BetaDistribution(self.successes, count + 1).named_distribution, tail)
        upper = Quantile(BetaDistribution(self.successes, count).named_distribution, 1 - tail)
        return ConfidenceLimits(
            ConfidenceLimit(lower),
            ConfidenceLimit(upper, sp.S.One, sp.Eq(count, 0)),
            sp.S.One,
            "beta",
        )


@record
class GeometricDistribution(SpecialCase):
    p: sp.Expr

    name = "geometric"
    is_discrete = True

    def generalize(self) -> StandardDistribution:
        return NegativeBinomialDistribution(sp.S.One, self.p)


@record
class LagrangianPoissonDistribution(StandardDistribution):
    """Consul's generalized Poisson distribution."""

    rate: sp.Expr
    dispersion: sp.Expr

    name = "lagrangian_poisson"
    is_discrete = True
    is_in_catalog = False
    additive_count = 1

    def build_density(self, t: sp.Expr) -> sp.Expr:
        a, b = self.arguments
        return a * (a + b * t) ** (t - 1) * sp.exp(-a - b * t) / sp.factorial(t)

    def build_power_series(self, coordinate: sp.Symbol) -> PowerSeries:
        def build_coefficient(s: sp.Expr, t: sp.Expr) -> sp.Expr:
            return s * (s + t) ** (t - 1) / sp.factorial(t)

        w, exponent = coordinate * sp.exp(-coordinate), sp.cancel(self.rate / self.dispersion)
        return PowerSeries(
            self, w, sp.exp(coordinate), build_coefficient, exponent, self.dispersion
        )


@record
class LagrangianBinomialDistribution(StandardDistribution):
    """The generalized negative binomial distribution of Jain and Consul."""

    trials: sp.Expr
    growth: sp.Expr
    p: sp.Expr

    name = "lagrangian_binomial"
    is_discrete = True
    is_in_catalog = False
    additive_count = 1

    def _build_coefficient(self, s: sp.Expr, t: sp.Expr) -> sp.Expr:
        return s / (s + self.growth * t) * sp.binomial(s + self.growth * t, t)

    def build_density(self, t: sp.Expr) -> sp.Expr:
        m, b, p = self.arguments
        return self._build_coefficient(m, t) * p**t * (1 - p) ** (m + b * t - t)

    def build_power_series(self, coordinate: sp.Symbol) -> PowerSeries:
        w, total = coordinate * (1 - coordinate) ** (self.growth - 1), 1 / (1 - coordinate)
        return PowerSeries(self, w, total, self._build_coefficient, self.trials, self.p)


@record
class LogarithmicSumDistribution(StandardDistribution):
    """The sum of `count` independent logarithmic variables."""

    count: sp.Expr
    q: sp.Expr

    name = "logarithmic_sum"
    is_discrete = True
    is_in_catalog = False
    additive_count = 1

    @property
    def low(self) -> sp.Expr:
        return self.count

    def _build_coefficient(self, s: sp.Expr, t: sp.Expr) -> sp.Expr:
        return sp.factorial(s) * sp.Abs(Stirling1(t, s)) / sp.factorial(t)

    def build_density(self, t: sp.Expr) -> sp.Expr:
        return (
            self._build_coefficient(self.count, t) * self.q**t / (-sp.log(1 - self.q)) ** self.count
        )

    def build_generating_function(self, s: sp.Expr) -> sp.Expr:
        return (sp.log(1 - self.q * s) / sp.log(1 - self.q)) ** self.count

    def build_power_series(self, coordinate: sp.Symbol) -> PowerSeries:
        total = -sp.log(1 - coordinate)
        return PowerSeries(self, coordinate, total, self._build_coefficient, self.count, self.q)


@record
class PositivePoissonSumDistribution(StandardDistribution):
    """The sum of `count` independent zero-truncated Poisson variables."""

    count: sp.Expr
    rate: sp.Expr

    name = "positive_poisson_sum"
    is_discrete = True
    is_in_catalog = False
    additive_count = 1

    @property
    def low(self) -> sp.Expr:
        return self.count

    def _build_coefficient(self, s: sp.Expr, t: sp.Expr) -> sp.Expr:
        return sp.factorial(s) * Stirling2(t, s) / sp.factorial(t)

    def build_density(self, t: sp.Expr) -> sp.Expr:
        count, rate = self.arguments
        return self._build_coefficient(count, t) * rate**t / (sp.exp(rate) - 1) ** count

    def build_generating_function(self, s: sp.Expr) -> sp.Expr:
        return ((sp.exp(self.rate * s) - 1) / (sp.exp(self.rate) - 1)) ** self.count

    def build_power_series(self, coordinate: sp.Symbol) -> PowerSeries:
        total = sp.exp(coordinate) - 1
        return PowerSeries(self, coordinate, total, self._build_coefficient, self.count, self.rate)

"""The gamma distribution, its special cases, and the distributions of first passage times."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.functions import STANDARD_NORMAL, Cdf, Law, Phi, Quantile
from symstat.distributions.standard.base import (
    NoncentralDistribution,
    SpecialCase,
    StandardDistribution,
)
from symstat.records import record


@record
class GammaDistribution(StandardDistribution):
    shape: sp.Expr
    rate: sp.Expr

    name = "gamma"
    is_tabulated = True
    additive_count = 1

    @property
    def conventional_distribution(self) -> Law | None:
        if self.rate == sp.S.Half:
            return ChiSquaredDistribution(sp.expand(2 * self.shape)).named_distribution
        return (
            ExponentialDistribution(self.rate).named_distribution
            if self.is_exponential
            else self.named_distribution
        )

    @property
    def is_exponential(self) -> bool:
        return bool(self.shape == 1)

    @property
    def chi_squared(self) -> ChiSquaredDistribution | None:
        """The distribution of 2·rate·X, if its degrees of freedom are an integer."""
        df = sp.expand(2 * self.shape)
        return ChiSquaredDistribution(df) if df.is_integer else None

    def build_density(self, t: sp.Expr) -> sp.Expr:
        shape, rate = self.shape, self.rate
        return rate**shape * t ** (shape - 1) * sp.exp(-rate * t) / sp.gamma(shape)

    def build_cdf(self, t: sp.Expr) -> sp.Expr:
        if self.is_exponential:
            return 1 - sp.exp(-self.rate * t)
        if chi_squared := self.chi_squared:
            return Cdf(chi_squared.named_distribution, 2 * self.rate * t)
        return Cdf(GammaDistribution(self.shape, sp.S.One).named_distribution, self.rate * t)

    def build_quantile(self, level: sp.Expr) -> sp.Expr:
        if self.is_exponential:
            return -sp.log(1 - level) / self.rate
        if chi_squared := self.chi_squared:
            return Quantile(chi_squared.named_distribution, level) / (2 * self.rate)
        return (
            Quantile(GammaDistribution(self.shape, sp.S.One).named_distribution, level) / self.rate
        )

    def build_generating_function(self, s: sp.Expr) -> sp.Expr:
        return (1 - s / self.rate) ** -self.shape

    def apply_affine_map(
        self, shift: sp.Expr, scale: sp.Expr, is_increasing: bool
    ) -> StandardDistribution | None:
        if shift != 0 or not is_increasing:
            return None
        return GammaDistribution(self.shape, self.rate / scale)


@record
class ExponentialDistribution(SpecialCase):
    rate: sp.Expr

    name = "exponential"

    @property
    def is_exponential(self) -> bool:
        return True

    def generalize(self) -> StandardDistribution:
        return GammaDistribution(sp.S.One, self.rate)


@record
class ChiSquaredDistribution(SpecialCase):
    df: sp.Expr

    name = "chi_squared"
    is_tabulated = True

    def generalize(self) -> StandardDistribution:
        return GammaDistribution(self.df / 2, sp.S.Half)


@record
class NoncentralChiSquaredDistribution(NoncentralDistribution):
    df: sp.Expr
    noncentrality: sp.Expr

    name = "noncentral_chi_squared"

    @property
    def central(self) -> StandardDistribution:
        return ChiSquaredDistribution(self.df)

    def build_density(self, t: sp.Expr) -> sp.Expr:
        shape, shift = self.df / 2, self.noncentrality
        central = t ** (shape - 1) * sp.exp(-(t + shift) / 2) / (2**shape * sp.gamma(shape))
        return central * sp.hyper([], [shape], shift * t / 4)


@record
class InverseGammaDistribution(StandardDistribution):
    shape: sp.Expr
    scale: sp.Expr

    name = "inverse_gamma"
    is_tabulated = True

    def build_density(self, t: sp.Expr) -> sp.Expr:
        return GammaDistribution(self.shape, self.scale).build_density(1 / t) / t**2


@record
class FirstPassageDistribution(StandardDistribution):
    """The time at which Brownian motion with `drift` reaches `barrier`.

    It is an inverse Gaussian distribution, or a Lévy distribution if `drift` is 0.
    """

    barrier: sp.Expr
    drift: sp.Expr

    name = "passage"
    is_in_catalog = False
    additive_count = 1

    @property
    def inverse_gaussian(self) -> InverseGaussianDistribution | None:
        if self.drift == 0:
            return None
        return InverseGaussianDistribution(self.barrier / self.drift, self.barrier**2)

    @property
    def conventional_distribution(self) -> Law | None:
        inverse_gaussian = self.inverse_gaussian
        return None if inverse_gaussian is None else inverse_gaussian.named_distribution

    def build_density(self, t: sp.Expr) -> sp.Expr:
        kernel = sp.exp(-((self.barrier - self.drift * t) ** 2) / (2 * t))
        return self.barrier * kernel / sp.sqrt(2 * sp.pi * t**3)

    def build_cdf(self, t: sp.Expr) -> sp.Expr:
        direct, reflected = (
            Phi((sign * self.drift * t - self.barrier) / sp.sqrt(t)) for sign in (1, -1)
        )
        return direct + sp.exp(2 * self.barrier * self.drift) * reflected

    def build_quantile(self, level: sp.Expr) -> sp.Expr | None:
        if self.drift != 0:
            return None
        return (self.barrier / Quantile(STANDARD_NORMAL, 1 - level / 2)) ** 2

    def build_generating_function(self, s: sp.Expr) -> sp.Expr:
        return sp.exp(self.barrier * (self.drift - sp.sqrt(self.drift**2 - 2 * s)))

    def apply_affine_map(
        self, shift: sp.Expr, scale: sp.Expr, is_increasing: bool
    ) -> StandardDistribution | None:
        if shift != 0 or not is_increasing:
            return None
        return FirstPassageDistribution(self.barrier * sp.sqrt(scale), self.drift / sp.sqrt(scale))


@record
class InverseGaussianDistribution(SpecialCase):
    mean: sp.Expr
    shape: sp.Expr

    name = "inverse_gaussian"

    def generalize(self) -> StandardDistribution:
        return FirstPassageDistribution(sp.sqrt(self.shape), sp.sqrt(self.shape) / self.mean)

"""The standard distributions whose support is the real line."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.functions import STANDARD_NORMAL, Phi, Quantile
from symstat.distributions.standard.base import (
    NoncentralDistribution,
    StandardDistribution,
)
from symstat.records import record


class RealLineDistribution(StandardDistribution):
    @property
    def low(self) -> sp.Expr:
        return -sp.oo


@record
class NormalDistribution(RealLineDistribution):
    mean: sp.Expr
    variance: sp.Expr

    name = "normal"
    is_tabulated = True
    additive_count = 2

    @property
    def center(self) -> sp.Expr:
        return self.mean

    def build_density(self, t: sp.Expr) -> sp.Expr:
        kernel = sp.exp(-((t - self.mean) ** 2) / (2 * self.variance))
        return kernel / sp.sqrt(2 * sp.pi * self.variance)

    def build_cdf(self, t: sp.Expr) -> sp.Expr:
        return Phi((t - self.mean) / sp.sqrt(self.variance))

    def build_quantile(self, level: sp.Expr) -> sp.Expr:
        return self.mean + sp.sqrt(self.variance) * Quantile(STANDARD_NORMAL, level)

    def build_generating_function(self, s: sp.Expr) -> sp.Expr:
        return sp.exp(self.mean * s + self.variance * s**2 / 2)

    def apply_affine_map(
        self, shift: sp.Expr, scale: sp.Expr, is_increasing: bool
    ) -> StandardDistribution | None:
        return NormalDistribution(shift + scale * self.mean, scale**2 * self.variance)


@record
class CauchyDistribution(RealLineDistribution):
    location: sp.Expr
    scale: sp.Expr

    name = "cauchy"
    has_moment_generating_function = False
    additive_count = 2

    @property
    def center(self) -> sp.Expr:
        return self.location

    def build_density(self, t: sp.Expr) -> sp.Expr:
        return self.scale / (sp.pi * (self.scale**2 + (t - self.location) ** 2))

    def build_cdf(self, t: sp.Expr) -> sp.Expr:
        return sp.S.Half + sp.atan((t - self.location) / self.scale) / sp.pi

    def build_quantile(self, level: sp.Expr) -> sp.Expr:
        return self.location + self.scale * sp.tan(sp.pi * (level - sp.S.Half))

    def build_generating_function(self, s: sp.Expr) -> sp.Expr:
        return sp.exp(sp.I * self.location * s - self.scale * sp.Abs(s))

    def apply_affine_map(
        self, shift: sp.Expr, scale: sp.Expr, is_increasing: bool
    ) -> StandardDistribution | None:
        magnitude = scale if is_increasing else -scale
        return CauchyDistribution(shift + scale * self.location, magnitude * self.scale)


@record
class StudentTDistribution(RealLineDistribution):
    df: sp.Expr

    name = "student_t"
    is_tabulated = True

    @property
    def center(self) -> sp.Expr:
        return sp.S.Zero

    def build_density(self, t: sp.Expr) -> sp.Expr:
        df = self.df
        constant = sp.gamma((df + 1) / 2) / (sp.sqrt(df * sp.pi) * sp.gamma(df / 2))
        return constant * (1 + t**2 / df) ** (-(df + 1) / 2)


@record
class LocationScaleTDistribution(RealLineDistribution):
    df: sp.Expr
    location: sp.Expr
    scale: sp.Expr

    name = "location_scale_t"
    is_tabulated = True

    @property
    def center(self) -> sp.Expr:
        return self.location

    def build_density(self, t: sp.Expr) -> sp.Expr:
        standardized = (t - self.location) / self.scale
        return StudentTDistribution(self.df).build_density(standardized) / self.scale

    def build_quantile(self, level: sp.Expr) -> sp.Expr:
        return self.location + self.scale * Quantile(
            StudentTDistribution(self.df).named_distribution, level
        )


@record
class NoncentralTDistribution(RealLineDistribution, NoncentralDistribution):
    df: sp.Expr
    noncentrality: sp.Expr

    name = "noncentral_t"

    @property
    def central(self) -> StandardDistribution:
        return StudentTDistribution(self.df)

    def build_density(self, t: sp.Expr) -> sp.Expr:
        df, shift = self.df, self.noncentrality
        z = shift**2 * t**2 / (2 * (df + t**2))
        ratio = sp.gamma(df / 2 + 1) / sp.gamma((df + 1) / 2)
        odd_series = sp.hyper([df / 2 + 1], [sp.Rational(3, 2)], z)
        odd = shift * t * sp.sqrt(2 / (df + t**2)) * ratio * odd_series
        even = sp.hyper([(df + 1) / 2], [sp.S.Half], z)
        return self.central.build_density(t) * sp.exp(-(shift**2) / 2) * (even + odd)

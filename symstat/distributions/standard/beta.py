"""The beta and F distributions, the uniform distribution and sums of uniform variables."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.functions import Cdf, Law, Quantile
from symstat.distributions.standard.base import (
    NoncentralDistribution,
    StandardDistribution,
)
from symstat.records import record

# An integer argument up to this is written out, instead of as a beta function or a `Sum`.
_MAX_EXPANDED_TERMS = 6


@record
class BetaDistribution(StandardDistribution):
    a: sp.Expr
    b: sp.Expr

    name = "beta"
    is_tabulated = True

    @property
    def conventional_distribution(self) -> Law | None:
        is_uniform = self.arguments == (1, 1)
        return (
            UniformDistribution(sp.S.Zero, sp.S.One).named_distribution
            if is_uniform
            else self.named_distribution
        )

    @property
    def high(self) -> sp.Expr:
        return sp.S.One

    def build_density(self, t: sp.Expr) -> sp.Expr:
        return t ** (self.a - 1) * (1 - t) ** (self.b - 1) * self._build_normalizer()

    def _build_normalizer(self) -> sp.Expr:
        for integer, other in ((self.a, self.b), (self.b, self.a)):
            if integer.is_Integer and integer <= _MAX_EXPANDED_TERMS:
                return sp.Mul(*(other + j for j in range(integer))) / sp.factorial(integer - 1)
        return 1 / sp.beta(self.a, self.b)

    def build_cdf(self, t: sp.Expr) -> sp.Expr:
        if self.b == 1:
            return t**self.a
        return 1 - (1 - t) ** self.b if self.a == 1 else Cdf(self.named_distribution, t)

    def build_quantile(self, level: sp.Expr) -> sp.Expr:
        if self.b == 1:
            return level ** (1 / self.a)
        return (
            1 - (1 - level) ** (1 / self.b)
            if self.a == 1
            else Quantile(self.named_distribution, level)
        )

    def apply_affine_map(
        self, shift: sp.Expr, scale: sp.Expr, is_increasing: bool
    ) -> StandardDistribution | None:
        return BetaDistribution(self.b, self.a) if (shift, scale) == (1, -1) else None


@record
class UniformDistribution(StandardDistribution):
    a: sp.Expr
    b: sp.Expr

    name = "uniform"

    @property
    def low(self) -> sp.Expr:
        return self.a

    @property
    def high(self) -> sp.Expr:
        return self.b

    @property
    def center(self) -> sp.Expr:
        return (self.a + self.b) / 2

    def build_density(self, t: sp.Expr) -> sp.Expr:
        return 1 / (self.b - self.a)

    def build_cdf(self, t: sp.Expr) -> sp.Expr:
        return (t - self.a) / (self.b - self.a)

    def build_quantile(self, level: sp.Expr) -> sp.Expr:
        return self.a + level * (self.b - self.a)


@record
class IrwinHallDistribution(StandardDistribution):
    """The sum of `count` independent variables that are uniform on (0, 1)."""

    count: sp.Expr

    name = "irwin_hall"
    is_in_catalog = False
    additive_count = 1

    @property
    def conventional_distribution(self) -> Law | None:
        return (
            UniformDistribution(sp.S.Zero, sp.S.One).named_distribution if self.count == 1 else None
        )

    @property
    def high(self) -> sp.Expr:
        return self.count

    def build_density(self, t: sp.Expr) -> sp.Expr:
        count = self.count
        if count == 1:
            return sp.S.One
        j = sp.Dummy("j", integer=True, nonnegative=True)
        term = (-1) ** j * sp.binomial(count, j) * sp.Max(t - j, 0) ** (count - 1)
        if count.is_Integer and count <= _MAX_EXPANDED_TERMS:
            return sp.Add(*(term.subs(j, k) for k in range(count))) / sp.factorial(count - 1)
        return sp.Sum(term, (j, 0, count)) / sp.factorial(count - 1)

    def build_cdf(self, t: sp.Expr) -> sp.Expr | None:
        return t if self.count == 1 else None

    def build_quantile(self, level: sp.Expr) -> sp.Expr | None:
        return level if self.count == 1 else None

    def build_generating_function(self, s: sp.Expr) -> sp.Expr:
        return ((sp.exp(s) - 1) / s) ** self.count


@record
class FDistribution(StandardDistribution):
    numerator_df: sp.Expr
    denominator_df: sp.Expr

    name = "f"
    is_tabulated = True

    def build_density(self, t: sp.Expr) -> sp.Expr:
        a, b = self.arguments
        kernel = t ** (a / 2 - 1) * (1 + a * t / b) ** (-(a + b) / 2)
        return (a / b) ** (a / 2) * kernel / sp.beta(a / 2, b / 2)


@record
class NoncentralFDistribution(NoncentralDistribution):
    numerator_df: sp.Expr
    denominator_df: sp.Expr
    noncentrality: sp.Expr

    name = "noncentral_f"

    @property
    def central(self) -> StandardDistribution:
        return FDistribution(self.numerator_df, self.denominator_df)

    def build_density(self, t: sp.Expr) -> sp.Expr:
        a, b, shift = self.arguments
        series = sp.hyper([(a + b) / 2], [a / 2], shift * a * t / (2 * (b + a * t)))
        return self.central.build_density(t) * sp.exp(-shift / 2) * series


UNIT_UNIFORM = BetaDistribution(sp.S.One, sp.S.One).named_distribution

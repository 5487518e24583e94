"""The interface of a standard distribution."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import sympy as sp

from symstat.algebra.functions import Cdf, Law, Quantile
from symstat.models.family import Family


class StandardDistribution(ABC):
    """A distribution with symbolic arguments, which are the fields of each subclass.

    `name` is its name in a `Law`, and the catalog's name for it if `is_in_catalog`. Independent
    variables of one class that agree in all but the first `additive_count` arguments have a sum
    of that class, in which those arguments add. The quantiles of a distribution that
    `is_tabulated` are quoted, and not derived from its distribution function.
    """

    __match_args__: ClassVar[tuple[str, ...]]
    name: ClassVar[str]
    is_discrete: ClassVar[bool] = False
    is_in_catalog: ClassVar[bool] = True
    is_tabulated: ClassVar[bool] = False
    has_moment_generating_function: ClassVar[bool] = True
    additive_count: ClassVar[int] = 0

    @property
    def arguments(self) -> tuple[sp.Expr, ...]:
        return tuple(getattr(self, field) for field in self.__match_args__)

    @property
    def named_distribution(self) -> Law:
        """The node that stands for the distribution in an expression."""
        named_distribution: Law = Law(self.name, *self.arguments)
        return named_distribution

    @property
    def conventional_distribution(self) -> Law | None:
        """The most specific catalog name for these arguments, or None if the catalog has none."""
        return self.named_distribution if self.is_in_catalog else None

    @property
    def low(self) -> sp.Expr:
        """The lower endpoint of the support."""
        return sp.S.Zero

    @property
    def high(self) -> sp.Expr:
        """The upper endpoint of the support."""
        return sp.oo

    @property
    def center(self) -> sp.Expr | None:
        """The center of symmetry, if the class is symmetric for all arguments."""
        return None

    @property
    def is_positive(self) -> bool:
        """Whether the distribution is continuous with the lower endpoint 0."""
        return not self.is_discrete and self.low == 0

    @property
    def is_exponential(self) -> bool:
        return False

    @abstractmethod
    def build_density(self, t: sp.Expr) -> sp.Expr:
        """Return the density or mass at `t`, which lies in the support."""

    def build_family(self, variable: sp.Symbol) -> Family:
        density = self.build_density(variable)
        return Family.create_smooth(variable, density, self.low, self.high, self.is_discrete)

    def build_cdf(self, t: sp.Expr) -> sp.Expr | None:
        """Return P(X ≤ t) for `t` in the support: a closed form, or a tabulated function."""
        return Cdf(self.named_distribution, t) if self.is_in_catalog else None

    def build_quantile(self, level: sp.Expr) -> sp.Expr | None:
        """Return the least t with P(X ≤ t) ≥ `level`."""
        return Quantile(self.named_distribution, level) if self.is_in_catalog else None

    def build_generating_function(self, s: sp.Expr) -> sp.Expr | None:
        """Return E s^X if discrete, else E exp(sX), or E exp(isX) if that does not exist."""
        return None

    def apply_affine_map(
        self, shift: sp.Expr, scale: sp.Expr, is_increasing: bool
    ) -> StandardDistribution | None:
        """Return the distribution of shift + scale·X, if it is of the same class."""
        return None

    def build_power_series(self, coordinate: sp.Symbol) -> PowerSeries | None:
        """Return the mass function as a power series in a function of `coordinate`."""
        return None

    def build_confidence_limits(self, count: sp.Expr, tail: sp.Expr) -> ConfidenceLimits | None:
        """Return exact limits for the last argument, given the observed value `count`."""
        return None


class SpecialCase(StandardDistribution):
    """A catalog name for a member, or a reparameterization, of another standard distribution."""

    @abstractmethod
    def generalize(self) -> StandardDistribution:
        """Return the same distribution as a member of the general class."""

    @property
    def high(self) -> sp.Expr:
        return self.generalize().high

    def build_density(self, t: sp.Expr) -> sp.Expr:
        return self.generalize().build_density(t)


class NoncentralDistribution(StandardDistribution):
    """A distribution whose last argument is a noncentrality parameter."""

    @property
    @abstractmethod
    def central(self) -> StandardDistribution:
        """The distribution at noncentrality 0."""


class PowerSeries(NamedTuple):
    """The mass at t is coefficient(exponent, t)·wᵗ/total^exponent.

    `w` and `total` are functions of a coordinate that stands for `coordinate_value`, and `w`
    vanishes with it.
    """

    distribution: StandardDistribution
    w: sp.Expr
    total: sp.Expr
    coefficient: Callable[[sp.Expr, sp.Expr], sp.Expr]
    exponent: sp.Expr
    coordinate_value: sp.Expr


class ConfidenceLimit(NamedTuple):
    """The limit is `value`, except that it is `endpoint` where `endpoint_condition` holds."""

    value: sp.Expr
    endpoint: sp.Expr | None = None
    endpoint_condition: sp.Basic | None = None


class ConfidenceLimits(NamedTuple):
    """Limits for an argument between 0 and `upper_bound`, as quantiles of the `table_name`."""

    lower: ConfidenceLimit
    upper: ConfidenceLimit
    upper_bound: sp.Expr
    table_name: str

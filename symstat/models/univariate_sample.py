"""A sample of independent scalar observations, which may be censored."""

from __future__ import annotations

from dataclasses import field, replace
from typing import Self

import sympy as sp

from symstat.algebra.functions import Indicator, Law
from symstat.algebra.sample import Observations
from symstat.models.factor import Factor
from symstat.models.family import Family
from symstat.models.index_set import IndexSet, Variable
from symstat.models.mixing import Mixing
from symstat.records import record


@record
class Censoring:
    """Censoring of a `lifetime` at times that are not fixed: on the right if `side` is 1.

    A unit is censored if its `status` condition, on another column of the data, holds; or else if
    it survives the given number of `failures`. The likelihood is that of fixed times: the covariate
    `time` equals the value of a censored unit, and lies beyond that of any other. Results replace
    it with `indicator`, which is 1 for a failure.
    """

    lifetime: Family
    time: sp.Symbol
    indicator: sp.Symbol
    side: int = 1
    status: sp.Basic | None = None
    failures: sp.Expr | None = None

    @property
    def start(self) -> sp.Expr:
        """The endpoint of the support that is not censored."""
        return self.lifetime.low if self.side > 0 else self.lifetime.high


@record
class UnivariateSample(Factor):
    """A factor of independent scalar observations, whose only parents are fixed covariates.

    If `family` is censored at fixed points, `lifetimes` is the sample before censoring, which
    targets refer to. If it is the marginal of a mixture, `mixing` has the two stages.
    """

    censoring: Censoring | None = None
    lifetimes: UnivariateSample | None = field(default=None, compare=False)
    mixing: Mixing | None = field(default=None, compare=False)

    @classmethod
    def create(
        cls,
        family: Family,
        size: sp.Expr,
        covariates: tuple[sp.Symbol, ...] = (),
        distribution: Law | None = None,
        censoring: Censoring | None = None,
        lifetimes: UnivariateSample | None = None,
    ) -> UnivariateSample:
        """Return the sample of `size` observations, with an index set of its own."""
        response = Variable(family.variable, "observed")
        variables = (response, *(Variable(symbol, "covariate") for symbol in covariates))
        index_set = IndexSet(size, variables)
        return cls(family, index_set, distribution, censoring=censoring, lifetimes=lifetimes)

    @property
    def uncensored(self) -> UnivariateSample:
        """The lifetimes, if they are censored by a status or at a failure."""
        if self.censoring is None:
            return self
        covariates = tuple(c for c in self.covariates if c != self.censoring.time)
        return UnivariateSample.create(
            self.censoring.lifetime, self.size, covariates, self.named_distribution
        )

    @property
    def failed(self) -> sp.Expr:
        """The event that the failure indicator denotes, as an `Indicator`."""
        if self.censoring is None:
            return sp.S.One
        before = sp.Lt if self.censoring.side > 0 else sp.Gt
        return Indicator(before(self.variable, self.censoring.time))

    @property
    def recorded(self) -> Observations:
        """The observations as results show them, with any indicator of failure."""
        if self.censoring is None:
            return self.observations
        observations: Observations = self.observations.xreplace(
            {self.censoring.time: self.censoring.indicator}
        )
        return observations

    def subs(self, values: dict[sp.Symbol, sp.Expr]) -> Self:
        censoring = self.censoring and replace(
            self.censoring, lifetime=self.censoring.lifetime.subs(values)
        )
        return replace(super().subs(values), censoring=censoring, lifetimes=None, mixing=None)

"""One factor of a joint density."""

from __future__ import annotations

from dataclasses import field, replace
from functools import cached_property
from typing import Self

import sympy as sp

from symstat.algebra.functions import Law
from symstat.algebra.sample import Observations
from symstat.models.family import Family
from symstat.models.index_set import IndexSet
from symstat.models.joint_density import JointDensity
from symstat.records import record


@record
class Factor:
    """The product, over the units of `index_set`, of the density of a variable given its parents.

    The parents are the other variables of `index_set` that `family` contains. `named_distribution`
    is the name that the user gave the family. It serves printing and simulation: no rule may read
    it. `joint` is the joint density from which this factor and others were derived, if any.
    """

    family: Family
    index_set: IndexSet
    named_distribution: Law | None = field(default=None, compare=False)
    joint: JointDensity | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.variable not in self.index_set.get_symbols("observed"):
            raise ValueError(f"{self.variable} is not an observed variable of the index set")

    @property
    def variable(self) -> sp.Symbol:
        return self.family.variable

    @property
    def likelihood_term(self) -> sp.Expr:
        """The factor's term in the likelihood of one unit. The last of the factors that come from
        a joint density has that whole formula, and the others have 1.
        """
        if self.joint is None:
            return self.family.density
        return self.joint.density if self.variable == self.joint.last_variable else sp.S.One

    @property
    def size(self) -> sp.Expr:
        return self.index_set.size

    @property
    def observations(self) -> Observations:
        return self.index_set.observations

    @property
    def recorded(self) -> Observations:
        """The observations as results show them."""
        return self.observations

    @cached_property
    def covariates(self) -> tuple[sp.Symbol, ...]:
        return self.index_set.get_symbols("covariate")

    @cached_property
    def random_parents(self) -> tuple[sp.Symbol, ...]:
        """The observed variables and lags on which the density depends."""
        random = self.index_set.get_symbols("observed", "lag")
        return tuple(symbol for symbol in random if symbol in self.family.free_symbols)

    def subs(self, values: dict[sp.Symbol, sp.Expr]) -> Self:
        """Return the factor with the symbols in `values` replaced simultaneously."""
        distribution = self.named_distribution and self.named_distribution.xreplace(values)
        index_set = self.index_set.rename_variables(values)
        return replace(
            self,
            family=self.family.subs(values),
            index_set=index_set,
            named_distribution=distribution,
            joint=self.joint and self.joint.subs(values),
        )

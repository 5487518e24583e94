"""A monotone function of a variable that has a standard distribution."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import Law
from symstat.algebra.simplify import simplify
from symstat.calculus.pushforward import match_affine
from symstat.distributions.standard.base import StandardDistribution
from symstat.distributions.standard.registry import get_distribution
from symstat.records import record

V = sp.Dummy("v", real=True)


@record
class TransformedVariable:
    """A statistic as a monotone function, `value`, of a variable `V` that has a standard form."""

    named_distribution: Law
    value: sp.Expr = V
    increasing: bool = True

    @property
    def distribution(self) -> StandardDistribution:
        return get_distribution(self.named_distribution)

    def match_affine_value(self, assumptions: Assumptions) -> tuple[sp.Expr, sp.Expr] | None:
        """Return the shift and scale if the statistic is shift + scale·V, else None."""
        return match_affine(self.value, V, assumptions)

    def normalize(self, assumptions: Assumptions) -> TransformedVariable:
        """Absorb the scale, and the shift too if possible, into the distribution's arguments."""
        if self.value != V and (line := self.match_affine_value(assumptions)):
            shift, scale = line
            side = 1 if self.increasing else -1
            if image := self.distribution.apply_affine_map(shift, scale, self.increasing):
                return TransformedVariable(
                    simplify_distribution(image.named_distribution, assumptions)
                )
            if image := self.distribution.apply_affine_map(sp.S.Zero, side * scale, True):
                return TransformedVariable(
                    simplify_distribution(image.named_distribution, assumptions),
                    shift + side * V,
                    self.increasing,
                )
        return replace(
            self, named_distribution=simplify_distribution(self.named_distribution, assumptions)
        )


def simplify_distribution(named_distribution: Law, assumptions: Assumptions) -> Law:
    simplified: Law = Law(
        named_distribution.family,
        *(simplify(argument, assumptions) for argument in named_distribution.arguments),
    )
    return simplified

"""A loss function."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.refine import refine_branches
from symstat.records import record


@record
class Loss:
    """The loss `value` of taking `action` when estimating `target`."""

    value: sp.Expr
    action: sp.Symbol
    target: sp.Expr

    def substitute_action(self, action: sp.Expr) -> sp.Expr:
        return self.value.xreplace({self.action: action})

    def restrict_to_side(self, side: int, assumptions: Assumptions) -> sp.Expr:
        """Return the loss where the action is above the target (`side` 1) or below it (−1)."""
        return refine_branches(
            self.value, assumptions.add_conditions(side * (self.action - self.target) > 0)
        )

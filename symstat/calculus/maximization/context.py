"""The inputs and the result of a maximization."""

from __future__ import annotations

from typing import Literal

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.simplify import simplify
from symstat.engine.step import Sentence
from symstat.records import record


@record
class MaximizationContext:
    """The assumptions of a maximization. A subclass may change how results are written.

    `assumptions` hold in the interior of the domain, and `closure_assumptions` on its boundary too.
    If `assume_interior`, an endpoint is the maximizer only where the derivative is finite, and the
    signs of the derivative that keep the maximizer away from the others become conditions.
    """

    assumptions: Assumptions
    closure_assumptions: Assumptions
    assume_interior: bool = False

    def simplify(self, expr: sp.Expr) -> sp.Expr:
        return simplify(expr, self.closure_assumptions)

    def make_positivity_condition(self, expr: sp.Expr, strict: bool = True) -> sp.Basic:
        """Return the condition `expr` > 0, or `expr` ≥ 0 if not `strict`."""
        return (sp.Gt if strict else sp.Ge)(self.simplify(expr), 0)


@record
class IntervalMaximum:
    """The maximizer `location`, in the closure of the domain, under `conditions`.

    A unimodal function has a `root` at which its derivative turns negative, possibly outside the
    domain, and a `reason` that completes a sentence whose subject is the derivative. The location
    for a monotone function may be infinite, and that for a constant is the lower endpoint.
    """

    shape: Literal["constant", "increasing", "decreasing", "unimodal"]
    location: sp.Expr
    root: sp.Expr | None = None
    reason: Sentence | None = None
    conditions: tuple[sp.Basic, ...] = ()

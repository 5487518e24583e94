"""The results of maximizing the likelihood."""

from __future__ import annotations

from dataclasses import field

import sympy as sp

from symstat.engine.step import Line, Sentence
from symstat.records import record


@record
class MleSolution:
    """The maximizer: formulas for some parameters, and equations for the `unknowns`.

    `values` are in terms of the data and the unknowns. An integer unknown is the floor of its
    equation's root. `otherwise` says where the maximum lies if the equations do not give it, and
    `unique` whether a root in range was proved to be the maximum.

    The likelihood is constant on each of the `spans`. `values` hold a conventional choice from it,
    and `general` leaves that choice open. `abbreviated` has values in terms of the other estimates.
    """

    values: dict[sp.Symbol, sp.Expr]
    unknowns: tuple[sp.Symbol, ...] = ()
    equations: tuple[sp.Expr, ...] = ()
    otherwise: Sentence | None = None
    unique: bool = False
    spans: dict[sp.Symbol, tuple[sp.Expr, sp.Expr]] = field(default_factory=dict)
    general: dict[sp.Symbol, sp.Expr] = field(default_factory=dict)
    abbreviated: dict[sp.Symbol, sp.Expr] = field(default_factory=dict)

    @property
    def is_closed_form(self) -> bool:
        return not self.unknowns


@record
class CoordinateMaximum:
    """The maximizer in one parameter, with the others fixed, and its derivation.

    `objective_value` is the log-likelihood there, if it has a simpler form than substitution gives.
    `is_only_maximum` means no other local maximum, and `is_stationary` that the derivative is zero.
    """

    value: sp.Expr
    lines: tuple[Line, ...]
    span: tuple[sp.Expr, sp.Expr] | None = None
    conditions: tuple[sp.Basic, ...] = ()
    objective_value: sp.Expr | None = None
    is_only_maximum: bool = True
    is_stationary: bool = False
    # A shorter derivation for a concave objective. It leads to the statement of the MLE.
    brief_lines: tuple[Line, ...] = ()


@record
class UnattainedSupremum:
    """The log-likelihood keeps increasing as one parameter tends to an excluded endpoint."""

    endpoint: sp.Expr
    is_upper: bool
    is_unbounded: bool
    lines: tuple[Line, ...]

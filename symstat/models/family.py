"""The distribution of one observation."""

from __future__ import annotations

import sympy as sp

from symstat.records import record


@record
class Piece:
    """An interval of the support on which the density is one smooth formula.

    A discrete piece contains the integers from `low` to `high`, inclusive. A point is a discrete
    piece whose endpoints are equal, and need not be an integer.
    """

    density: sp.Expr
    low: sp.Expr
    high: sp.Expr
    discrete: bool = False

    @property
    def is_point(self) -> bool:
        return bool(self.discrete and self.low == self.high)


@record
class Family:
    """A density, both as one formula and split at its breakpoints, jumps and atoms.

    `pieces` are in increasing order. `open_endpoints` records how the support was written and
    changes no probability.
    """

    variable: sp.Symbol
    density: sp.Expr
    pieces: tuple[Piece, ...]
    open_endpoints: tuple[bool, bool] = (False, False)

    @classmethod
    def create_smooth(
        cls, variable: sp.Symbol, density: sp.Expr, low: sp.Expr, high: sp.Expr, discrete: bool
    ) -> Family:
        """Return the family with one smooth `density` from `low` to `high`."""
        return cls(variable, density, (Piece(density, low, high, discrete),))

    @property
    def low(self) -> sp.Expr:
        return self.pieces[0].low

    @property
    def high(self) -> sp.Expr:
        return self.pieces[-1].high

    @property
    def discrete(self) -> bool:
        return all(piece.discrete for piece in self.pieces)

    @property
    def continuous(self) -> bool:
        return not any(piece.discrete for piece in self.pieces)

    @property
    def support(self) -> tuple[sp.Basic, ...]:
        """The conditions that an observation satisfies almost surely: strict at a continuous
        endpoint.
        """
        above = sp.Ge if self.pieces[0].discrete else sp.Gt
        below = sp.Le if self.pieces[-1].discrete else sp.Lt
        sides = ((above, self.low), (below, self.high))
        return tuple(
            side(self.variable, endpoint, evaluate=False)
            for side, endpoint in sides
            if not endpoint.is_infinite
        )

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        endpoint_symbols = (
            endpoint.free_symbols for piece in self.pieces for endpoint in (piece.low, piece.high)
        )
        return set(self.density.free_symbols).union(*endpoint_symbols) - {self.variable}

    def subs(self, values: dict[sp.Symbol, sp.Expr]) -> Family:
        """Return the family with the symbols in `values` replaced simultaneously."""

        def substitute_values(expr: sp.Expr) -> sp.Expr:
            return expr.xreplace(values)

        pieces = tuple(
            Piece(
                substitute_values(p.density),
                substitute_values(p.low),
                substitute_values(p.high),
                p.discrete,
            )
            for p in self.pieces
        )
        return Family(
            substitute_values(self.variable),
            substitute_values(self.density),
            pieces,
            self.open_endpoints,
        )

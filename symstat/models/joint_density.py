"""A joint density that was given as one formula, from which several factors were derived."""

from __future__ import annotations

from dataclasses import field, replace

import sympy as sp

from symstat.records import record


@record
class JointDensity:
    """The `density` of `variables` on the region where every condition of `support` holds.

    `last_variable` is that of the last factor. `determined` has the components of the tuple that
    are functions of `variables`, such as the last count of a multinomial. `name` and `arguments`
    are those of a catalog entry, and serve printing only.
    """

    variables: tuple[sp.Symbol, ...]
    density: sp.Expr
    support: tuple[sp.Basic, ...]
    last_variable: sp.Symbol
    determined: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()
    name: str = field(default="", compare=False)
    arguments: tuple[sp.Expr, ...] = field(default=(), compare=False)

    def subs(self, values: dict[sp.Symbol, sp.Expr]) -> JointDensity:
        """Return the density with the symbols in `values` replaced simultaneously."""
        return replace(
            self,
            variables=tuple(values.get(x, x) for x in self.variables),
            density=self.density.xreplace(values),
            support=tuple(
                c.func(*(side.xreplace(values) for side in c.args), evaluate=False)
                for c in self.support
            ),
            last_variable=values.get(self.last_variable, self.last_variable),
            determined=tuple((z, value.xreplace(values)) for z, value in self.determined),
            arguments=tuple(argument.xreplace(values) for argument in self.arguments),
        )

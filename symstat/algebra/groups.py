"""Statistics of the units that share a level of a factor."""

from __future__ import annotations

from typing import ClassVar

import sympy as sp


class GroupStatistic(sp.Function):
    """A value that depends on the unit only through its levels, which are the last arguments."""

    function_name: ClassVar[str]

    @property
    def levels(self) -> tuple[sp.Symbol, ...]:
        return tuple(self.args)

    def _eval_is_real(self) -> bool:
        return True

    def _sympystr(self, printer: sp.StrPrinter) -> str:
        return f"{self.function_name}({', '.join(map(printer._print, self.args))})"


class GroupSize(GroupStatistic):
    """`GroupSize(g)` is the number of units at the unit's own level of g."""

    function_name = "group_size"

    def _eval_is_integer(self) -> bool:
        return True

    def _eval_is_extended_positive(self) -> bool:
        return True


class GroupMean(GroupStatistic):
    """`GroupMean(term, g)` is the mean of `term` over the units at the unit's own level of g."""

    function_name = "group_mean"

    @property
    def term(self) -> sp.Expr:
        return self.args[0]

    @property
    def levels(self) -> tuple[sp.Symbol, ...]:
        return tuple(self.args[1:])

    def _eval_is_extended_positive(self) -> bool | None:
        return True if self.term.is_positive else None

    def _eval_is_extended_nonnegative(self) -> bool | None:
        return True if self.term.is_nonnegative else None


class CellSum(sp.Expr):
    """`CellSum(term, j, k)` is the sum of `term` over the cells j = 1, …, k.

    Unlike `sympy.Sum` it treats a symbol such as p[j] as dependent on j, and it is a closed form.
    """

    is_commutative = True
    is_number = False

    def _sympystr(self, printer: sp.StrPrinter) -> str:
        return "summation({}, {}, 1, {})".format(*map(printer._print, self.args))

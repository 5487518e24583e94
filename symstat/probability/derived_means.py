"""The means of functions of one observation, with their derivation."""

from __future__ import annotations

from typing import Any, TypeAlias

import sympy as sp

from symstat.engine.result import Nonexistent
from symstat.engine.step import Line, Step
from symstat.records import record

MeanValue: TypeAlias = sp.Expr | Nonexistent

# A mean over at most this many points is written term by term.
MAX_ENUMERATED_POINTS = 12


@record
class DerivedMean:
    """One mean, valid under `conditions`. `forms` are the intermediate expressions before
    `value`.
    """

    value: MeanValue
    forms: tuple[sp.Expr, ...] = ()
    conditions: tuple[sp.Basic, ...] = ()

    @property
    def is_closed_form(self) -> bool:
        return isinstance(self.value, Nonexistent) or not self.value.has(sp.Integral, sp.Sum)


@record
class DerivedMeans:
    """Several means. `lines` is their shared derivation, which cites the steps in `uses`."""

    means: tuple[DerivedMean, ...]
    lines: tuple[Line, ...] = ()
    uses: tuple[Step[Any], ...] = ()

    @property
    def is_closed_form(self) -> bool:
        return all(mean.is_closed_form for mean in self.means)

"""A model's results, as the invariants access them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import sympy as sp

from symstat.algebra.sample import Summary
from symstat.engine.result import Result
from symstat.engine.solver import DeclinedError
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.results import kinds
from symstat.results.kind import ResultKind


class InapplicableError(DeclinedError):
    """An invariant's hypothesis fails, or a result that it needs has no formula."""


@dataclass
class DerivedResults:
    """Provides results by kind, and collects the conditions of those that were accessed."""

    model: StatisticalModel
    result: Callable[[str], Result | None]
    conditions: list[sp.Basic] = field(default_factory=list)

    def __getitem__(self, kind: ResultKind) -> Any:
        return self._get_answer(kind)

    def _get_answer(self, kind: ResultKind, *parameters: sp.Symbol) -> Any:
        """Return the closed-form answer of `kind` for `parameters`, or raise
        `InapplicableError`.
        """
        if (result := self._find_closed_result(kind, *parameters)) is None:
            raise InapplicableError("it needs a closed form for {}", kind.name)
        self.conditions += [c for c in result.conditions if c not in self.conditions]
        return result.answer

    def _find_closed_result(self, kind: ResultKind, *parameters: sp.Symbol) -> Result | None:
        result = self.result(kind.format_name(*(theta.name for theta in parameters)))
        return result if result is not None and result.status == "closed" else None

    def get_all_answers(self, kind: ResultKind) -> list[Any]:
        """Return the answer of `kind` for each parameter."""
        return [self._get_answer(kind, theta) for theta in self.model.parameters]

    def get_available_answers(self, *required: ResultKind) -> list[tuple[Any, ...]]:
        """Return each parameter that has closed answers of all `required` kinds, with those
        answers.
        """
        parameters = [
            theta
            for theta in self.model.parameters
            if all(self._find_closed_result(kind, theta) for kind in required)
        ]
        if not parameters:
            raise InapplicableError(
                "it needs a closed form for {}", [kind.name for kind in required]
            )
        return [(t, *(self._get_answer(kind, t) for kind in required)) for t in parameters]

    @property
    def information(self) -> sp.ImmutableMatrix:
        parameters = self.model.parameters
        return sp.ImmutableMatrix(
            [[self._get_answer(kinds.INFORMATION, a, b) for b in parameters] for a in parameters]
        )

    @property
    def family(self) -> Family:
        if self.model.iid is None:
            raise InapplicableError("the observations are not identically distributed")
        return self.model.iid.family

    @property
    def size(self) -> sp.Expr:
        return self.model.samples[0].size

    def extract_unit_term(self, total: sp.Expr) -> sp.Expr:
        """Return one observation's term of `total`, a sum over the sample."""
        if not (self.size.is_Symbol or self.size == 1):
            raise InapplicableError("the sample size is fixed")
        single = total.replace(lambda e: isinstance(e, Summary), lambda summary: summary.term)
        return single.xreplace({self.size: sp.S.One})

    def require_fixed_endpoints(self, *endpoints: sp.Expr) -> None:
        if any(map(self.model.has_parameter, endpoints)):
            raise InapplicableError("an end or a kink of the density moves with a parameter")

"""The results that Python callers receive: plain SymPy, with no reference to the engine."""

from __future__ import annotations

from dataclasses import field
from typing import Any

import sympy as sp

from symstat.api.export import export_formula
from symstat.api.jupyter import format_answer_latex, wrap_display_math
from symstat.api.requests import Request
from symstat.engine.result import Implicit, Nonexistent, NotUnique, Result, Status
from symstat.engine.step import Sentence
from symstat.errors import DoesNotExist, Unsolved
from symstat.models.model import StatisticalModel
from symstat.notation.annotation_nodes import Run, Values
from symstat.records import record
from symstat.render.sentence_renderer import format_sentence_text


@record
class Equations:
    """An estimate with no closed form: the root of `equations`, each equal to 0.

    If the estimate is not itself an unknown of the equations, `value` expresses it in those
    unknowns.
    """

    equations: tuple[sp.Expr, ...]
    value: sp.Expr | None = None
    otherwise: str | None = None
    # The request and the result's name, with which `Model.evaluate` computes the number.
    source: tuple[Request, str] | None = field(default=None, compare=False, repr=False)

    def __iter__(self) -> Any:
        return iter(self.equations)

    def latex(self) -> str:
        equations = Values(*(Run(side, "=", 0) for side in self.equations))
        if self.value is None:
            return rf"\text{{the solution of }} {format_answer_latex(equations)}"
        return (
            rf"{format_answer_latex(self.value)}, \text{{ where }} {format_answer_latex(equations)}"
        )

    def _repr_latex_(self) -> str:
        return wrap_display_math(self.latex())


@record
class Value:
    """One result: its status, its conditions beyond the model, and how it was verified."""

    status: Status
    answer: Any = None
    conditions: tuple[sp.Basic, ...] = ()
    verified: str | None = None
    reason: str | None = None
    range: tuple[sp.Expr, sp.Expr] | None = None
    # A float, or a nested list for a vector or a matrix.
    number: Any = None

    def get(self) -> Any:
        """Return the answer, or raise `DoesNotExist` or `Unsolved` with the reason."""
        if self.status in ("none", "unsolved"):
            raise (DoesNotExist if self.status == "none" else Unsolved)(self.reason or "")
        return self.answer

    def _repr_latex_(self) -> str | None:
        """Return None if there is no answer, so that a notebook shows the record with its
        reason.
        """
        if self.answer is None:
            return None
        condition_text = (
            rf" \quad \text{{for }} {format_answer_latex(Values(*self.conditions))}"
            if self.conditions
            else ""
        )
        return wrap_display_math(format_answer_latex(self.answer) + condition_text)


def convert_to_value(result: Result, model: StatisticalModel) -> Value:
    def format_sentence(sentence: Sentence | None) -> str | None:
        return format_sentence_text(sentence, model) if sentence else None

    answer: Any = result.answer
    endpoints = (answer.low, answer.high) if isinstance(answer, NotUnique) else None
    match answer:
        case Implicit():
            equations, value = export_formula((answer.equations, answer.value))
            answer = Equations(equations, value, format_sentence(answer.otherwise))
        case NotUnique():
            answer = answer.value
        case Nonexistent():
            answer = None
    reason = format_sentence(result.reason)
    return Value(
        result.status,
        export_formula(answer),
        export_formula(result.conditions) if model.has_matrices else result.conditions,
        result.verified,
        reason,
        endpoints,
        result.number if result.numbers is None else result.numbers,
    )

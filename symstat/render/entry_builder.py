"""Building the entry of a result: its formulas for the summary, and its fields for JSON."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.engine.result import Implicit, NotUnique, Question, Result
from symstat.engine.step import Step, make_definition, round_array
from symstat.models.model import StatisticalModel
from symstat.notation.layout import tree
from symstat.notation.printers.source_printer import format_source
from symstat.render.named_values import NameScopes, insert_names, list_used_definitions
from symstat.render.page import ResultEntry
from symstat.render.sentence_renderer import SentenceRenderer

TIMEOUT_REASON = "the time allowed ran out"
NO_CONCLUSION = f"No conclusion: {TIMEOUT_REASON}."


class EntryBuilder:
    def __init__(
        self, model: StatisticalModel, renderer: SentenceRenderer, scopes: NameScopes
    ) -> None:
        self._model, self._renderer, self._scopes = model, renderer, scopes

    def create_pending_entry(self, question: Question) -> ResultEntry:
        caption = (
            self._renderer.render_prose(question.caption, question.random)
            if question.caption
            else None
        )
        return ResultEntry(
            question.kind,
            question.labels,
            caption,
            "unsolved",
            reason=(TIMEOUT_REASON,),
            is_optional=question.kind.is_optional and not question.is_requested,
        )

    def build_entry(self, result: Result) -> ResultEntry:
        random, number = result.question.random, result.number
        entry = replace(
            self.create_pending_entry(result.question),
            status=result.status,
            conditions=self._renderer.render_conditions(result.conditions, random),
            reason=self._renderer.render_prose(result.reason, random),
            number=number,
            source=self._renderer.label_step(result.step) if result.step else "",
        )
        if result.status in ("closed", "implicit"):
            step = result.step
            if step and step.abridged is not None and result.answer is step.value:
                formula, value = (
                    self._renderer.render_formula(step.abridged, random),
                    step.value if isinstance(step.value, str) else self._format_source(step.value),
                )
                entry = replace(entry, formula=formula, data={"value": value})
            else:
                entry = self._attach_answer(entry, result.answer, random)
            entry = self._attach_names(entry, result)
        data = {**entry.data, "conditions": [self._format_source(c) for c in result.conditions]}
        if result.verified:
            data["verified"] = result.verified
        if number is not None:
            # JSON has no infinity, but the notation does.
            data["number"] = float(number) if math.isfinite(number) else str(float(number))
        if result.numbers is not None:
            data["number"] = result.numbers
            entry = replace(
                entry, numbers=self._renderer.render_formula(round_array(result.numbers))
            )
            if isinstance(result.answer, sp.MatrixBase):
                entry = replace(entry, formula=None)
        return replace(entry, data=data)

    def _attach_names(self, entry: ResultEntry, result: Result) -> ResultEntry:
        """Add the symbol of `result`, and its formula with a name for each long defined value."""
        step, symbol, random = result.step, result.question.symbol, result.question.random
        if symbol is not None:
            entry = replace(entry, symbol=self._renderer.render_formula(symbol, random))
        if step and (short_form := _find_short_form(result, step)) is not None:
            return self._attach_short_form(entry, result, step, short_form)
        if step is None or not isinstance(result.answer, sp.Basic):
            return entry
        definitions = self._scopes.get_definitions(step)
        is_abridged = step.abridged is not None and result.answer is step.value
        formula = step.abridged if is_abridged else result.answer
        named = insert_names(formula, definitions)
        used = (
            make_definition(name, value)
            for name, value in list_used_definitions(named, definitions)
        )
        return replace(
            entry,
            named_formula=self._renderer.render_formula(named, random)
            if named != formula
            else None,
            definitions=tuple(self._renderer.render_equation(chain, random) for chain in used)
            if named != formula or is_abridged
            else (),
        )

    def _attach_short_form(
        self, entry: ResultEntry, result: Result, step: Step[Any], formula: sp.Basic
    ) -> ResultEntry:
        """Show `formula` for `result`, with the definitions and equations that it depends on."""
        random, definitions = result.question.random, self._scopes.get_definitions(step)
        if formula in definitions:
            entry = replace(entry, symbol=self._renderer.render_formula(formula, random))
            formula = definitions[formula]
        implicit = result.answer.equations if isinstance(result.answer, Implicit) else ()
        equations = [step.short_forms.get(equation, equation) for equation in implicit]
        used = list_used_definitions(sp.Tuple(formula, *equations), definitions)
        model = self._model
        unknowns = sp.Tuple(*equations).free_symbols - {*model.known}
        unknowns -= {index_set.size for index_set in model.index_sets}
        has_unknown = sp.Tuple(formula, *(value for _, value in used)).has(*unknowns)
        return replace(
            entry,
            named_formula=self._renderer.render_formula(formula, random),
            definitions=tuple(
                self._renderer.render_equation(make_definition(*pair), random) for pair in used
            ),
            equations=tuple(
                self._renderer.render_formula(e, random) for e in equations if has_unknown
            ),
        )

    def _attach_answer(self, entry: ResultEntry, answer: object, random: bool) -> ResultEntry:
        def render_formulas(*exprs: sp.Basic) -> tuple[tree.Node, ...]:
            return tuple(self._renderer.render_formula(expr, random) for expr in exprs)

        match answer:
            case None:
                return entry
            case bool() | str():
                word = answer if isinstance(answer, str) else "yes" if answer else "no"
                return replace(entry, word=word, data={"value": answer})
            case Implicit(equations, value, otherwise):
                entry = self._attach_answer(entry, value, random)
                return replace(
                    entry,
                    equations=render_formulas(*equations),
                    otherwise=self._renderer.render_prose(otherwise, random),
                    data={**entry.data, "equations": list(map(self._format_source, equations))},
                )
            case NotUnique(value, low, high):
                entry = self._attach_answer(entry, value, random)
                data = {
                    **entry.data,
                    "range": [self._format_source(low), self._format_source(high)],
                }
                return replace(entry, span=render_formulas(low, high), data=data)
            case tuple():
                data = {"value": list(map(self._format_source, answer))}
                return replace(entry, formula=render_formulas(sp.Tuple(*answer))[0], data=data)
        return replace(
            entry, formula=render_formulas(answer)[0], data={"value": self._format_source(answer)}
        )

    def _format_source(self, expr: sp.Basic) -> str:
        return format_source(expr, self._renderer.roles)


def _find_short_form(result: Result, step: Step[Any]) -> sp.Basic | None:
    """Return the short form of the answer, as it is printed or as it was before a fixed sample
    size was substituted.
    """
    for answer in (result.answer, result.examined and result.examined.answer):
        formula = answer.value if isinstance(answer, Implicit) else answer
        formula = sp.Tuple(*formula) if isinstance(formula, tuple) else formula
        if isinstance(formula, sp.Basic) and formula in step.short_forms:
            return step.short_forms[formula]
    return None

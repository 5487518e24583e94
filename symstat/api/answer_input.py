"""Reading an answer to `check` as students write it, with its labels and equalities."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import Any

import sympy as sp

from symstat.algebra.sample import Sorted, Summary
from symstat.builder.auxiliary_expressions import build_scope
from symstat.builder.build import read_condition_in, read_formula_in, read_statistic
from symstat.errors import InputError
from symstat.grading.grade import Equalities, SubmittedAnswer, get_estimate_symbol
from symstat.models.model import StatisticalModel, Target
from symstat.notation.parser.answers import (
    normalize_accents,
    parse_label,
    split_components,
    split_text,
)
from symstat.records import record
from symstat.results import kinds
from symstat.results.kind import ResultKind

_WORDS: dict[str, str | bool] = {
    **dict.fromkeys(("yes", "true"), True),
    **dict.fromkeys(("no", "false"), False),
    **dict.fromkeys(("none", "does not exist", "dne", "undefined"), "none"),
    "full": "full",
    "curved": "curved",
}


def read_word(answer: Any) -> bool | str | None:
    """Return `answer` as yes, no or a word, or None if it is a formula."""
    if isinstance(answer, str):
        return _WORDS.get(answer.strip().lower().rstrip("."))
    return answer if isinstance(answer, bool) else None


@record
class AnswerReader:
    """Reads answers to a result of `kind` for `target`, which may use `auxiliary_symbols`."""

    model: StatisticalModel
    kind: ResultKind
    target: Target
    auxiliary_symbols: tuple[sp.Symbol, ...] = ()

    def read_answer(self, answer: Any) -> SubmittedAnswer:
        """Return the answer as a word or as formulas, or raise `InputError`."""
        if (word := read_word(answer)) is not None:
            return word
        if not isinstance(answer, str):
            parts = answer if isinstance(answer, list | tuple | sp.Tuple) else [answer]
            return self._require_known_names(tuple(map(self._read_object, parts)))
        parts = [self._read_part(part) for part in split_components(normalize_accents(answer))]
        if not parts:
            raise InputError("the answer is blank")
        forms = dict.fromkeys(
            self._require_known_names(sum((part[min(k, len(part) - 1)] for part in parts), ()))
            for k in range(max(map(len, parts)))
        )
        return Equalities(tuple(forms)) if len(forms) > 1 else next(iter(forms))

    def _read_object(self, part: Any) -> sp.Basic:
        if isinstance(part, sp.Eq):
            return read_condition_in(self.model, part)
        return self._read_part(part)[-1][0] if isinstance(part, str) else self._read_formula(part)

    def _read_part(self, text: str) -> list[tuple[sp.Basic, ...]]:
        """Return each form of `label = a = b` as a tuple of components, or else one equation."""
        separators = ("=", "==", ">=") if self.kind == kinds.CRLB else ("=", "==")
        *leading, last = split_text(text, separators) or [text]
        while leading and all(map(self._is_label, split_components(leading[0]))):
            leading.pop(0)
        forms = [
            tuple(map(self._read_formula, split_components(side) or [side]))
            for side in (*leading, last)
        ]
        if len(forms) == 1 or any(len(form) > 1 for form in forms):
            return forms
        sides = [self._remove_accents(form[0]) for form in forms]
        if self.kind.is_estimator and any(map(self.model.has_parameter, sides)):
            # `p = mean(x)` names the estimate; anything else is an equation for it.
            target = self.target.value
            others = [form for form, side in zip(forms, sides, strict=True) if side != target]
            own_symbols = target.free_symbols.intersection(self.model.parameters)
            if sum(side.has(*own_symbols) for side in sides) == 1 == len(forms) - len(others):
                return others
            return [tuple(sp.Eq(a, b, evaluate=False) for a, b in pairwise(sides))]
        if sides[-1] == 0 and sides[-2].free_symbols:
            return [(sp.Eq(sides[-2], 0, evaluate=False),)]
        return forms[1:] if sides[0].is_Symbol else forms

    def _is_label(self, text: str) -> bool:
        """Return whether `text` only names the result, and says nothing in the model's terms."""
        if self.kind in (kinds.SCORE, kinds.INFORMATION) and re.search(
            r"\\partial|∂|\bd\s*\\?(l|ell)\b", text
        ):
            return True
        if (label := parse_label(text)) is None:
            return False
        name, arguments = label
        scope = build_scope(self.model)
        stems = {name.partition("_hat")[0], name.partition("_")[0], name.removesuffix("bar")}
        if name.startswith(f"{self.target.value}_hat") and arguments:
            return all(argument.partition("_")[0] in scope.observed for argument in arguments)
        if not stems.isdisjoint({*scope.symbols, *scope.observed}):
            return False
        # ψ(α) = ... is an equation for α, with a function that the notation does not have.
        parameters = {name for p in self.model.parameters for name in (p.name, f"{p.name}_hat")}
        return not self.kind.is_estimator or parameters.isdisjoint(arguments)

    def _read_formula(self, source: Any) -> sp.Expr:
        formula = read_formula_in(self.model, source)
        if not self.kind.is_function_of_observation or formula.has(Summary):
            formula = read_statistic(self.model, source)
        if formula.has(Sorted) and not (
            self.kind == kinds.SUFFICIENT and isinstance(formula, Sorted)
        ):
            raise InputError("sorted(x) is a list, not a number: for one value write order(x, k)")
        return formula.xreplace({s: self._resolve_estimate(s) for s in formula.free_symbols})

    def _resolve_estimate(self, symbol: sp.Symbol) -> sp.Expr:
        """Return the estimate that a name such as `theta_hat_n` or `theta_MLE` stands for."""
        match = re.fullmatch(r"(.+?)(?:_hat(?:_\w+)?|_(?i:n|mle?|mom|mme?|u?mvue?))", symbol.name)
        if not match or symbol.name in self.model.symbols:
            return symbol
        estimates = {p.name: get_estimate_symbol(p) for p in self.model.parameters}
        if f"{match[1]}2" in estimates and match[1] not in estimates:
            return sp.sqrt(estimates[f"{match[1]}2"])
        return estimates.get(match[1], estimates.get(match[1].replace("_", ""), symbol))

    def _remove_accents(self, formula: sp.Expr) -> sp.Expr:
        parameters = [p for p in self.model.parameters if f"{p}_hat" not in self.model.symbols]
        return formula.xreplace({get_estimate_symbol(p): p for p in parameters})

    def _require_known_names(self, parts: tuple[sp.Basic, ...]) -> tuple[sp.Basic, ...]:
        model = self.model
        allowed = {*model.symbols, *(symbol.name for symbol in self.auxiliary_symbols)}
        if self.kind == kinds.MLE:
            allowed |= {get_estimate_symbol(p).name for p in model.parameters}
        if unknown := sorted({s.name for part in parts for s in part.free_symbols} - allowed):
            names = ", ".join(model.symbols)
            raise InputError(f"{unknown[0]} is not a name of the model, which has {names}")
        return parts

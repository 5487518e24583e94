"""Convert numerical trials to a passed check, a refutation or an inconclusive outcome."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import sympy as sp

from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Chain, Check, Sentence, make_equation, make_sentence
from symstat.numeric.evaluation.evaluate import evaluate, evaluate_precisely
from symstat.numeric.values import Data, NumericEstimate, Values

CheckedClaim: TypeAlias = Sentence | Chain | None
FormulaOrSequence: TypeAlias = sp.Expr | Sequence[sp.Expr]
Trial: TypeAlias = tuple[Values, NumericEstimate, float | None]


def as_formula_list(formulas: Any) -> list[Any]:
    """Return one formula, or a list, tuple or matrix of them, as a list."""
    is_sequence = isinstance(formulas, list | tuple | sp.Tuple | sp.MatrixBase)
    return [
        sp.Integer(f) if isinstance(f, int) else f
        for f in (formulas if is_sequence else [formulas])
    ]


def format_number(value: float) -> sp.Expr:
    """Return `value` as a SymPy number for display in a sentence."""
    is_integer = math.isfinite(value) and value == int(value) and abs(value) < 1e9
    return sp.Integer(int(value)) if is_integer else sp.Float(value, 6)


def describe_point(values: Values) -> Sentence:
    """Return a phrase such as "at α = 2 and β = 0.7"."""
    equations = [
        make_equation(symbol, format_number(float(value))) for symbol, value in values.items()
    ]
    return make_sentence("at {}", equations) if equations else make_sentence("as it stands")


def describe_point_count(count: int) -> str:
    return f" at {count} test points" if count > 1 else ""


def build_numeric_check(count: int, claim: Sentence, min_count: int = 1) -> Check:
    """Return the check that passed at `count` points. Decline if that is below `min_count`."""
    if count < max(min_count, 1):
        raise DeclinedError("{} could not be confirmed numerically", claim)
    return Check(
        "numeric", make_sentence(f"{{}}, confirmed numerically{describe_point_count(count)}", claim)
    )


def evaluate_claimed_value(
    formula: sp.Expr, values: Values, estimate: NumericEstimate, data: Data | None = None
) -> float | None:
    """Return the value of `formula`, in higher precision if its float value would be refuted.

    Return None if it contains an integral or a sum that could not be evaluated.
    """
    value = float(evaluate(formula, values, data))
    if math.isnan(value) and as_formula_list(formula)[0].has(sp.Integral, sp.Sum):
        return None
    if estimate.is_consistent_with(value) is False:
        return float(evaluate_precisely(formula, values, data, digits=50))
    return value


def confirm_trials(trials: Iterable[Trial], claim: CheckedClaim = None) -> Check:
    """Check that each formula's value agrees with its estimate.

    One disagreement refutes. Otherwise at least half of the points must be fully decided.
    """
    subject = claim or make_sentence("the formula")
    decided: dict[tuple[Any, ...], bool] = {}
    methods = []
    for values, estimate, value in trials:
        require_no_disagreement([(values, estimate, value)], subject)
        is_equal = estimate.is_consistent_with(value)
        key = tuple(values.items())
        decided[key] = decided.get(key, True) and bool(is_equal)
        methods += [estimate.method] if is_equal else []
    count = sum(decided.values())
    if not decided:
        raise DeclinedError("no values were found at which to check {}", subject)
    if 2 * count < len(decided):
        raise DeclinedError("{} could not be confirmed numerically", subject)
    method = "simulation" if "simulation" in methods else methods[0]
    description = make_sentence(
        f"{{}}, confirmed by {method}{describe_point_count(count)}", subject
    )
    return Check("simulation" if method == "simulation" else "numeric", description)


def require_no_disagreement(trials: Iterable[Trial], claim: CheckedClaim) -> None:
    for values, estimate, value in trials:
        if estimate.is_consistent_with(value) is False:
            raise RefutedError(
                "{} fails {}: {}",
                claim,
                describe_point(values),
                _describe_discrepancy(estimate, value),
            )


def _describe_discrepancy(estimate: NumericEstimate, value: float | None) -> Sentence:
    if estimate.diverges or value is None:
        return make_sentence(
            f"the {'sum' if estimate.method == 'summation' else 'integral'} diverges"
        )
    if not math.isfinite(value):
        return make_sentence(
            f"it has no value, and {estimate.method} gives {{}}", format_number(estimate.value)
        )
    return make_sentence(
        f"it gives {{}}, and {estimate.method} gives {{}}",
        format_number(value),
        format_number(estimate.value),
    )


def confirm_divergence(
    trials: Iterable[tuple[Values, NumericEstimate]], claim: CheckedClaim = None
) -> Check:
    """Check that an integral or sum diverges at half of the points or more, and converges at
    none.
    """
    subject = claim or make_sentence("the divergence")
    divergences = []
    for values, estimate in trials:
        if estimate.is_consistent_with(estimate.value):
            discrepancy = make_sentence(
                f"{estimate.method} gives {{}}", format_number(estimate.value)
            )
            raise RefutedError("{} fails {}: {}", subject, describe_point(values), discrepancy)
        divergences.append(estimate.diverges)
    if not divergences or 2 * sum(divergences) < len(divergences):
        raise DeclinedError("{} could not be confirmed numerically", subject)
    description = (
        f"{{}}, confirmed by numerical growth without bound{describe_point_count(sum(divergences))}"
    )
    return Check("numeric", make_sentence(description, subject))

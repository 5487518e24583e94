"""The end of an interval on data: the observed statistics, the quantiles and the two limits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symstat.algebra.functions import Quantile
from symstat.algebra.sample import Summary
from symstat.engine.result import Findings, Implicit, Question, Result
from symstat.engine.step import (
    Chain,
    Line,
    make_decimal,
    make_numeric_value,
    make_sentence,
    round_number,
)
from symstat.theory.intervals.records import IntervalRequest
from symstat.theory.observed_values import list_observed_values

_WIDTH_DIGITS, _MAX_DIGITS = 3, 15


def conclude_interval(
    request: IntervalRequest, questions: Sequence[Question], findings: Findings
) -> Sequence[Line]:
    """Return the numerical interval whose limits, one or two, are the answers to `questions`."""
    results = [r for q in questions if (r := findings.get_result(q.kind, *q.labels))]
    if len(results) < len(questions):
        return ()
    numbers = [result.number for result in results if result.number is not None]
    is_numeric = len(numbers) == len(results)
    limits = _round_limits(numbers) if is_numeric else _substitute_data(results, request, findings)
    if not limits:
        return ()
    inputs = _list_inputs(results, findings)
    opening = make_sentence("For these data, {}, so", inputs) if inputs else "For these data,"
    if is_numeric and numbers[0] > numbers[-1]:
        text = "{} the lower limit {} exceeds the upper limit {}: the interval is empty."
        return [make_sentence(text, opening, *limits)]
    reasons = dict.fromkeys(result.reason for result in results if result.reason)
    return [
        make_sentence("{} the {} is", opening, request.describe()),
        replace(request.format_interval(limits[0], limits[-1]), boxed=True),
        *(make_sentence("Note: {}.", reason) for reason in reasons),
    ]


def _round_limits(numbers: Sequence[float]) -> list[sp.Expr]:
    """Return `numbers` rounded, with enough digits to show the width of a narrow interval."""
    magnitude, width = max(map(abs, numbers)), abs(numbers[-1] - numbers[0])
    if not 0 < width < magnitude / 10:
        return list(map(round_number, numbers))
    digits = min(math.ceil(math.log10(magnitude / width)) + _WIDTH_DIGITS, _MAX_DIGITS)
    # Both limits have the same number of decimals.
    orders = [math.floor(math.log10(abs(number))) for number in numbers]
    return [
        make_decimal(number, digits + order - max(orders))
        for number, order in zip(numbers, orders, strict=True)
    ]


def _list_inputs(results: Sequence[Result], findings: Findings) -> list[Chain]:
    """Return the values of the statistics and quantiles in the limits of `results`."""
    parts = (
        (r.answer.value, *r.answer.equations[:1]) if isinstance(r.answer, Implicit) else (r.answer,)
        for r in results
    )
    formulas = sp.Tuple(*(formula for part in parts for formula in part if formula is not None))
    quantiles = [
        make_numeric_value(quantile, number)
        for quantile in sp.ordered(formulas.atoms(Quantile))
        if (number := findings.evaluate(quantile, results[0])) is not None
    ]
    return [*list_observed_values(findings, results[0], formulas), *quantiles]


def _substitute_data(
    results: Sequence[Result], request: IntervalRequest, findings: Findings
) -> list[sp.Expr]:
    """Return the limits as formulas in a symbolic level alone; empty if they have other symbols."""
    if request.tail.is_number or not all(isinstance(r.answer, sp.Expr) for r in results):
        return []
    limits = sp.Tuple(*(result.answer for result in results))
    conditions = [condition for result in results for condition in result.conditions]
    inputs = (limits.atoms(Summary) | sp.Tuple(limits, *conditions).free_symbols) - (
        request.tail.free_symbols
    )
    numbers = {part: findings.evaluate(part) for part in inputs}
    values = {
        part: sp.Integer(round(number)) if float(number).is_integer() else sp.Float(number)
        for part, number in numbers.items()
        if number is not None and math.isfinite(number)
    }
    if any(condition.xreplace(values) != sp.true for condition in conditions):
        return []
    substituted = limits.xreplace(values)
    if substituted.has(Summary, sp.nan, sp.zoo) or substituted.free_symbols & inputs:
        return []
    return [_round_coefficients(limit) for limit in substituted]


def _round_coefficients(limit: sp.Expr) -> sp.Expr:
    """Return `limit` with the constant factor of each term as one decimal."""
    terms = (term.as_independent(sp.Symbol, as_Add=False) for term in sp.Add.make_args(limit))
    return sp.Add(*(round_number(float(constant)) * varying for constant, varying in terms))

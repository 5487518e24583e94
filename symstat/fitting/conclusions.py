"""The lines that end the sections of a fit."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import sympy as sp

from symstat.engine.result import Findings, Result
from symstat.engine.step import Chain, Line, make_sentence
from symstat.fitting.model_fit import format_decimal, make_approximation
from symstat.models.model import Target
from symstat.notation.annotation_nodes import Endpoints
from symstat.results import kinds
from symstat.theory.intervals.records import format_percent


def conclude_fit(targets: Sequence[Target], findings: Findings) -> Sequence[Line]:
    """Return each estimate and its standard error, boxed."""
    results = [
        result
        for target in targets
        for kind in (kinds.ESTIMATE, kinds.STDERR)
        if (result := findings.get_result(kind, target.text))
    ]
    chains = [
        replace(make_approximation(result.question.symbol, result.number, key=True), boxed=True)
        for result in results
        if result.number is not None
    ]
    # Without a line, the section would end in the numbers that its steps have already stated.
    return (make_sentence("In conclusion,"), *chains) if chains else (make_sentence(""),)


def conclude_bootstrap(
    targets: Sequence[Target], level: sp.Expr, findings: Findings
) -> Sequence[Line]:
    """Return each percentile interval whose two limits were found, boxed."""
    lines: list[Line] = []
    for target in targets:
        limit_kinds = (kinds.BOOTSTRAP_LOWER, kinds.BOOTSTRAP_UPPER)
        limits = _list_numbers(findings.get_result(kind, target.text) for kind in limit_kinds)
        if len(limits) == 2:
            template = "The {} quantiles of the estimates of {} give the {} percentile interval"
            orders = [format_decimal(float(p)) for p in ((1 - level) / 2, (1 + level) / 2)]
            lines += [
                make_sentence(template, orders, target.value, format_percent(level)),
                Chain(Endpoints(*map(format_decimal, limits)), key=True, boxed=True),
            ]
    return lines


def conclude_ranking(names: Sequence[str], findings: Findings) -> Sequence[Line]:
    """Return the AIC of each model in `names`, and the preferred model."""
    scores = {
        name: number
        for name in names
        for number in _list_numbers([findings.get_result(kinds.AIC, name)])
    }
    order = sorted(scores, key=scores.__getitem__)
    if len(order) < 2:
        return ()
    values = [make_sentence("{} for {}", format_decimal(scores[name]), name) for name in order]
    if format_decimal(scores[order[0]]) == format_decimal(scores[order[1]]):
        return (make_sentence("The AIC is {}, so no single model is preferred.", values),)
    return (make_sentence("The AIC is {}, so {} is preferred.", values, order[0]),)


def _list_numbers(results: Iterable[Result | None]) -> list[float]:
    return [result.number for result in results if result and result.number is not None]

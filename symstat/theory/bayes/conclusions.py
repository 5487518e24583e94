"""The lines that end the sections of a Bayesian analysis when there are data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symstat.algebra.functions import Law
from symstat.engine.result import Findings, Result, list_components, list_remarks
from symstat.engine.step import (
    Chain,
    Line,
    make_numeric_value,
    make_relation,
    make_sentence,
    round_number,
)
from symstat.models.model import StatisticalModel, Target
from symstat.notation.annotation_nodes import Endpoints
from symstat.results import kinds
from symstat.theory.bayes.joint_distribution import make_conditional
from symstat.theory.bayes.labels import list_data_symbols, make_marginal_label, make_posterior_label
from symstat.theory.intervals.records import format_percent


def conclude_posterior(model: StatisticalModel, findings: Findings) -> Sequence[Line]:
    """Return the observed statistics, the marginal density and the boxed numerical posterior."""
    symbolic, numeric = map(findings.get_result, (kinds.POSTERIOR, kinds.POSTERIOR_FOR_DATA))
    if symbolic is None or numeric is None or symbolic.answer == numeric.answer:
        return ()
    parts = list_components(numeric.answer)
    if isinstance(parts[0], Law):
        data, chains = list_data_symbols(model), []
        for theta, distribution in zip(model.parameters, parts, strict=True):
            given = [other for other in model.parameters if distribution.has(other)]
            chains.append(make_relation(make_conditional(theta, *given, *data), "~", distribution))
    else:
        chains = [make_relation(make_posterior_label(model), "=", parts[0])]
    observed = findings.list_observed(*list_components(symbolic.answer))
    opening = make_sentence("For these data, {}, so", observed) if observed else "For these data"
    marginal = findings.get_result(kinds.MARGINAL)
    if marginal and marginal.number is not None:
        value = make_numeric_value(make_marginal_label(model), marginal.number)
        opening = make_sentence("{} {} and", opening, value)
    return (
        make_sentence("{} the posterior is", opening),
        *(replace(chain, key=True, boxed=True) for chain in chains),
        *list_remarks([marginal]),
    )


def conclude_credible_intervals(
    targets: Sequence[Target], level: sp.Expr, findings: Findings
) -> Sequence[Line]:
    """Return each interval whose two limits have numbers, boxed."""
    lines: list[Line] = []
    results: list[Result | None] = []
    for target in targets:
        previous = None
        for name, limit_kinds in (
            ("equal-tailed", (kinds.CREDIBLE_LOWER, kinds.CREDIBLE_UPPER)),
            ("highest-density", (kinds.HPD_LOWER, kinds.HPD_UPPER)),
        ):
            limits = [findings.get_result(kind, target.text) for kind in limit_kinds]
            numbers = [limit.number for limit in limits if limit and limit.number is not None]
            results += limits
            if len(numbers) < 2 or (interval := Endpoints(*map(round_number, numbers))) == previous:
                continue
            opening, previous = "The" if lines else "For these data the", interval
            template = f"{opening} {{}} {name} interval for {{}} is"
            lines += [
                make_sentence(template, format_percent(level), target.value),
                Chain(interval, key=True, boxed=True),
            ]
    return (*lines, *list_remarks(results)) if lines else ()

"""The step that derives a test statistic's distribution, reduced to what the test needs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp

from symstat.algebra.display_nodes import Probability, Tilde
from symstat.algebra.functions import STANDARD_NORMAL, Law
from symstat.builder.hypotheses import TestingProblem, find_alternative_side
from symstat.engine.step import Chain, Line, Sentence, Step, make_sentence
from symstat.theory.hypothesis_tests.statements import NULL_LABEL
from symstat.theory.sampling_distributions.distribution import StatisticDistribution
from symstat.theory.sampling_distributions.normal import derive_ratio_of_normal_forms
from symstat.theory.sampling_distributions.order import derive_order_statistic

_CENTRAL_FAMILIES = {"noncentral_t": "student_t", "noncentral_f": "f"}


def omit_density(step: Step[StatisticDistribution]) -> Step[StatisticDistribution]:
    """Return `step` up to its distribution function, if that is of an unnamed order statistic."""
    if step.rule != derive_order_statistic.name or step.value.name is not None:
        return step
    match step.lines:
        case (Sentence(), Chain(Probability(), key=True), *_) if not step.value.discrete:
            return replace(step, lines=step.lines[:2])
    return step


def find_noncentrality(
    general: StatisticDistribution, null: StatisticDistribution
) -> sp.Expr | None:
    """Return the noncentrality of `general`, if `null` is the matching central t or F."""
    if general.name is None or general.name.family not in _CENTRAL_FAMILIES:
        return None
    *degrees, noncentrality = general.name.arguments
    is_central = null.name == Law(_CENTRAL_FAMILIES[general.name.family], *degrees)
    return noncentrality if is_central else None


def restrict_to_null(
    step: Step[StatisticDistribution],
    null: StatisticDistribution,
    problem: TestingProblem,
    names: Mapping[sp.Basic, sp.Basic],
) -> Step[StatisticDistribution]:
    """Return the `step` of a noncentral t or F ratio, with its lines at the noncentrality 0.

    A pooled variance, and an estimate under the null hypothesis, are displayed as in `names`.
    """
    noncentrality = find_noncentrality(step.value, null)
    if noncentrality is None or step.rule != derive_ratio_of_normal_forms.name:
        return step
    assert step.value.name is not None
    df = step.value.name.arguments[0]
    central = {
        step.value.name: null.name,
        Law("normal", noncentrality, sp.S.One): STANDARD_NORMAL,
        Law("noncentral_chi_squared", df, noncentrality): Law("chi_squared", df),
    }
    parts = {-value: -name for value, name in names.items() if isinstance(name, Tilde)}
    for value, name in names.items():
        squares, count = sp.fraction(value)
        parts |= {squares: count * name} if name.is_Pow and squares.is_Add else {}

    def restrict_line(line: Line) -> Line:
        if isinstance(line, Sentence):
            return line
        links = tuple((sign, central.get(side, side).xreplace(parts)) for sign, side in line.links)
        return replace(line, links=links)

    opening = make_sentence(
        "{} {}, by normality and Cochran's theorem,",
        "On the boundary of" if find_alternative_side(problem) else "Under",
        NULL_LABEL,
    )
    return replace(step, lines=(opening, *map(restrict_line, step.lines[1:])))

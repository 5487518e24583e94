"""The end of a test on data: the observed statistic, the critical value, the p-value and the
decision.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Words
from symstat.algebra.simplify import compute_cost
from symstat.builder.hypotheses import TestingProblem
from symstat.engine.result import Findings, Result
from symstat.engine.step import (
    Chain,
    Line,
    Sentence,
    make_numeric_value,
    make_relation,
    make_sentence,
    round_number,
)
from symstat.notation.annotation_nodes import Phrase, Run
from symstat.numeric.unbiased_cutoffs import solve_for_cutoffs
from symstat.numeric.values import UnevaluableError
from symstat.records import record
from symstat.results import kinds
from symstat.theory.hypothesis_tests.records import HypothesisTest
from symstat.theory.hypothesis_tests.statements import NULL_LABEL
from symstat.theory.observed_values import list_observed_values

_MAX_UNNAMED_COST = 20
_TIE_TOLERANCE, _LEVEL_TOLERANCE = 1e-13, 1e-6


@record
class RegionOutcome:
    """Whether the data lie in a rejection region, and each statistic's comparisons there."""

    rejects: bool
    observed: dict[sp.Expr, float]
    critical_values: list[float]


def _is_tie(observed: float, critical_value: float) -> bool:
    return math.isclose(observed, critical_value, rel_tol=_TIE_TOLERANCE, abs_tol=_TIE_TOLERANCE)


def _iter_comparisons(region: sp.Basic) -> Iterator[sp.Basic]:
    if isinstance(region, sp.And | sp.Or):
        for part in region.args:
            yield from _iter_comparisons(part)
    else:
        yield region


def evaluate_region(
    region: sp.Basic, evaluate: Callable[[sp.Expr], float | None]
) -> RegionOutcome | None:
    """Return the outcome of `region` on the data, or None if one of its sides has no value."""
    truth_values, observed, critical_values = {}, {}, set()
    for comparison in _iter_comparisons(region):
        if not comparison.is_Relational:
            return None
        oriented = comparison.reversed if comparison.lhs.is_number else comparison
        left, right = evaluate(oriented.lhs), evaluate(oriented.rhs)
        if left is None or right is None:
            return None
        truth_values[comparison] = oriented.func(0 if _is_tie(left, right) else left - right, 0)
        observed[oriented.lhs] = left
        critical_values.add(right)
    return RegionOutcome(bool(region.xreplace(truth_values)), observed, sorted(critical_values))


def _describe_observed(statistic: sp.Basic, number: float) -> Sentence:
    if compute_cost(statistic) > _MAX_UNNAMED_COST:
        return make_sentence("the statistic, {},", round_number(number))
    return make_sentence("{}", make_numeric_value(statistic, number))


def _describe_outcome(outcome: RegionOutcome, names: Mapping[sp.Basic, sp.Basic]) -> Sentence:
    """Return a clause that compares the observed statistic with the critical values."""
    subjects = [_describe_observed(names.get(s, s), v) for s, v in outcome.observed.items()]
    values = outcome.critical_values
    if len(subjects) > 1 or len(values) > 2:
        position = "inside" if outcome.rejects else "outside"
        return make_sentence("{}, which is {} the rejection region", subjects, position)
    (number,), (subject,) = outcome.observed.values(), subjects
    ties = [value for value in values if _is_tie(number, value)]
    if not ties and values[0] < number < values[-1]:
        text = "{} lies between the critical values {}"
        return make_sentence(text, subject, list(map(round_number, values)))
    verb, nearest = (
        ("equals", ties[0])
        if ties
        else ("is below", values[0])
        if number < values[0]
        else ("exceeds", values[-1])
    )
    adjective = "" if len(values) == 1 else "lower " if nearest == values[0] else "upper "
    text = f"{{}} {verb} the {adjective}critical value {{}}"
    return make_sentence(text, subject, round_number(nearest))


def _box_decision(*parts: str | sp.Basic) -> Chain:
    words = (Words(part) if isinstance(part, str) else part for part in parts)
    return Chain(Phrase(NULL_LABEL, *words), key=True, boxed=True)


def _format_decision(rejects: bool, size: sp.Expr, is_exact: bool = True) -> Chain:
    level = f"{'the' if is_exact else 'the approximate'} {float(100 * size):.6g}% level"
    return _box_decision(f" is {'' if rejects else 'not '}rejected at {level}")


def _solve_unknown_cutoffs(
    test: HypothesisTest, size: sp.Expr, findings: Findings
) -> dict[sp.Symbol, sp.Expr]:
    """Return the critical values that `test` defines by equations; empty unless they satisfy
    them.
    """
    symbols = sp.Tuple(*test.equations).free_symbols - set(test.unknowns)
    values: dict[sp.Symbol, Any] = {symbol: findings.evaluate(symbol) for symbol in symbols}
    if not test.cutoff_formulas or None in values.values():
        return {}
    try:
        solved = solve_for_cutoffs(test.equations[-1], test.cutoff_formulas, size, values)
    except UnevaluableError:
        return {}
    cutoffs = {symbol: sp.Float(number) for symbol, number in solved.items()}
    size_error = findings.evaluate((test.equations[0] + size).xreplace(cutoffs))
    is_solved = size_error is not None and abs(size_error - float(size)) < _LEVEL_TOLERANCE
    return cutoffs if is_solved else {}


def _find_rejection_probability(
    test: HypothesisTest, outcome: RegionOutcome, findings: Findings
) -> float | None:
    """Return the value of the test function on the data."""
    if not outcome.rejects:
        for cutoff, probability in zip(test.cutoffs, test.rejection_probabilities, strict=False):
            value = findings.evaluate(cutoff)
            if value is not None and any(_is_tie(t, value) for t in outcome.observed.values()):
                return findings.evaluate(probability)
    return float(outcome.rejects)


def _list_short_forms(result: Result) -> dict[sp.Basic, sp.Basic]:
    """Return the short forms of the step of `result`, with that of its region's left side."""
    assert result.step is not None
    names, region = dict(result.step.short_forms), result.step.value.region
    if region in names and region.is_Relational:
        names[region.lhs] = names[region].lhs
    return names


def conclude_test(problem: TestingProblem, findings: Findings) -> Sequence[Line]:
    """Return the decision of the test of `problem`, as far as the data determine it."""
    results = map(findings.get_result, (kinds.STATISTIC, kinds.P_VALUE, kinds.REJECTION_REGION))
    result = next(filter(None, results), None)
    if result is None or result.step is None:
        return ()
    test: HypothesisTest = result.step.value
    is_statistic = findings.get_result(kinds.STATISTIC) is not None
    number = result.number if is_statistic else findings.evaluate(test.reported_statistic, result)
    if number is None:
        return ()
    size, names = problem.size, _list_short_forms(result)
    p_result = findings.get_result(kinds.P_VALUE)
    p_value = p_result.number if p_result else None
    outcome = None
    if test.region is not None and size.is_number:
        region = test.region.xreplace(_solve_unknown_cutoffs(test, size, findings))
        outcome = evaluate_region(region, lambda side: findings.evaluate(side, result))
    statistic = test.reported_statistic
    clause = (
        _describe_outcome(outcome, names)
        if outcome
        else _describe_observed(names.get(statistic, statistic), number)
    )
    own_formulas = (test.statistic, *(outcome.observed if outcome else ()))
    inputs = list_observed_values(findings, result, test.statistic, own_formulas)
    if not inputs and outcome and test.region is not None:
        # The critical value depends on the sample size, though the statistic has no other input.
        inputs = findings.list_observed(
            *(s.size for s in problem.model.factors if s.size.is_Symbol and test.region.has(s.size))
        )
    opening = make_sentence("For these data, {}. Then", inputs) if inputs else "For these data,"
    if p_value is not None:
        clause = make_sentence("{}, and the p-value is {}", clause, round_number(p_value))
    statement = make_sentence("{} {}", opening, clause)
    notes = [make_sentence("Note: {}.", result.reason)] if result.reason else []
    return [
        *_decide(test, size, statement, outcome, p_value, findings),
        *_iter_exact_decisions(result, findings),
        *notes,
    ]


def _iter_exact_decisions(result: Result, findings: Findings) -> Iterator[Line]:
    """Yield the outcome of any exact region that the step of a large-sample test also derives."""
    assert result.step is not None
    for region, named in result.step.short_forms.items():
        is_other_region = region.is_Relational and region != result.step.value.region
        if is_other_region and (outcome := evaluate_region(region, findings.evaluate)):
            yield make_sentence(
                "In the exact test, {}, so {} is {}rejected.",
                _describe_outcome(outcome, {region.lhs: named.lhs}),
                NULL_LABEL,
                "" if outcome.rejects else "not ",
            )


def _decide(
    test: HypothesisTest,
    size: sp.Expr,
    statement: Sentence,
    outcome: RegionOutcome | None,
    p_value: float | None,
    findings: Findings,
) -> list[Line]:
    """Return `statement` and the decision, which the region and the p-value must both support."""
    is_exact, consequence = test.df is None, make_sentence("{}, so", statement)
    if outcome is None:
        if p_value is None:
            return [make_sentence("{}.", statement)]
        if size.is_number:
            return [consequence, _format_decision(p_value <= size, size, is_exact)]
        has_unequal_tails = test.tail == 0 and len(test.unknowns) > 1
        return [
            make_sentence("{}, with equal tails,", consequence)
            if has_unequal_tails
            else consequence,
            _box_decision(" is rejected when ", Run(size, ">=", round_number(p_value))),
        ]
    probability = _find_rejection_probability(test, outcome, findings)
    if probability is None:
        return [make_sentence("{}.", statement)]
    if 0 < probability < 1:
        return [
            make_sentence("{}. A test without randomization would not reject; here", statement),
            _box_decision(" is rejected with probability ", round_number(probability)),
        ]
    rejects = probability == 1
    decision = _format_decision(rejects, size, is_exact)
    if (
        p_value is None
        or (p_value <= size) == rejects
        or math.isclose(p_value, size, rel_tol=_LEVEL_TOLERANCE)
    ):
        return [consequence, decision]
    if test.tail == 0 and isinstance(test.region, sp.Or):
        text = (
            "{}. That p-value doubles the smaller tail, so it belongs to the test with equal "
            "tails, which decides otherwise. By the critical values of the unbiased test,"
        )
        return [make_sentence(text, statement), decision]
    comparison = make_relation(round_number(p_value), ">" if rejects else "<=", size)
    text = "{}. The critical value and {} disagree, so no decision is given."
    return [make_sentence(text, statement, comparison)]


def conclude_region(
    problem: TestingProblem, region: sp.Basic, constant: sp.Symbol | None, findings: Findings
) -> Sequence[Line]:
    """Return the decision of the test that rejects in `region`, where `constant` gives the size."""
    cutoff, size = (findings.get_result(kind) for kind in (kinds.CRITICAL_VALUE, kinds.SIZE))
    level = size.number if size else None
    if constant is not None and cutoff and cutoff.number is not None:
        region, level = region.xreplace({constant: sp.Float(cutoff.number)}), float(problem.size)
    if (outcome := evaluate_region(region, findings.evaluate)) is None:
        return ()
    decision = f" is {'' if outcome.rejects else 'not '}rejected"
    return [
        make_sentence("For these data, {}, so", _describe_outcome(outcome, {})),
        _box_decision(decision)
        if level is None
        else _box_decision(f"{decision} at size ", round_number(level)),
    ]

"""The lines that end a section when there are data: the observed statistics and the answer."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from symstat.algebra.deadline import ComputationAbortedError, DeadlineExceededError
from symstat.algebra.sample import Summary
from symstat.engine.answer import INTERNAL_ERROR
from symstat.engine.result import Implicit, NotUnique, Plan, Result, Topic, list_remarks
from symstat.engine.solver import DeclinedError
from symstat.engine.step import (
    Chain,
    Line,
    make_numeric_value,
    make_sentence,
    round_array,
    round_number,
)
from symstat.fitting.reevaluation import check_formula_value
from symstat.fitting.result_numbers import get_solutions
from symstat.fitting.statistics import evaluate_on_data
from symstat.io.load import DataSet
from symstat.models.model import StatisticalModel
from symstat.records import record
from symstat.render.entry_builder import NO_CONCLUSION
from symstat.results import kinds
from symstat.results.kind import ResultKind

_MAX_OBSERVED_STATISTICS = 6

_log = logging.getLogger(__name__)


@record
class DataFindings:
    """The `results` of `plan` by name, and the values of formulas on its data."""

    plan: Plan
    results: Mapping[str, Result]

    def get_result(self, kind: ResultKind, *labels: str) -> Result | None:
        result = self.results.get(kind.format_name(*labels))
        return result if result and result.status in ("closed", "implicit") else None

    def evaluate(self, expr: sp.Expr, at: Result | None = None) -> float | None:
        model, data = self.plan.model, self.plan.data
        assert isinstance(data, DataSet)
        if model.has_matrices:
            from symstat.fitting.matrix.numbers import evaluate_scalar

            return evaluate_scalar(model, data, expr)
        solutions = get_solutions(model, data)
        solution = solutions.by_name.get(at.question.name) if at else None
        values = solution.values if solution else solutions.sizes
        summary_variables = {v for summary in expr.atoms(Summary) for v in summary.bound_symbols}
        if not (expr.free_symbols <= set(values) and summary_variables <= set(data)):
            return None
        try:
            with np.errstate(all="ignore"):
                number = evaluate_on_data(expr, values, data)
                if math.isnan(number):
                    return None
                check_formula_value(model, data, expr, values, number)
        except (DeclinedError, ComputationAbortedError):
            return None
        return number

    def _restore_statistic(self, statistic: sp.Expr) -> sp.Basic:
        """Return `statistic` in the user's symbols. A sample size keeps its name."""
        transform = self.plan.transform
        return transform.restore_formula(statistic) if transform and statistic.args else statistic

    def list_observed(self, *formulas: sp.Basic) -> list[Chain]:
        return [
            make_numeric_value(self._restore_statistic(statistic), number)
            for statistic in _list_statistics(formulas, self.plan)
            if (number := self.evaluate(statistic)) is not None
        ]


def build_conclusion(topic: Topic, findings: DataFindings) -> Sequence[Line]:
    """Return the conclusion of `topic`. A failure here must not lose the topic's results."""
    try:
        lines = topic.conclude(findings) if topic.conclude else ()
        return lines or tuple(_iter_numeric_answers(topic, findings))
    except DeadlineExceededError:
        return (make_sentence(NO_CONCLUSION),)
    except Exception as error:  # noqa: BLE001
        _log.debug("the conclusion of %s failed", topic.name, exc_info=True)
        return (make_sentence("No conclusion: {} ({}).", INTERNAL_ERROR, type(error).__name__),)


def _iter_numeric_answers(topic: Topic, findings: DataFindings) -> Iterator[Line]:
    results = (findings.results.get(question.name) for question in topic.questions)
    captioned = [result for result in results if result and result.question.caption]
    arrays = [
        Chain(r.question.symbol, (("approx", round_array(r.numbers)),), key=True, boxed=True)
        for r in captioned
        if r.numbers is not None and r.question.symbol is not None
    ]
    numbered = [result for result in captioned if _has_data_number(result)]
    if arrays and not numbered:
        yield make_sentence("For these data,")
        yield from arrays
    if not numbered:
        return
    formulas = (
        r.answer.value if isinstance(r.answer, Implicit | NotUnique) else r.answer for r in numbered
    )
    observed = findings.list_observed(*(f for f in formulas if isinstance(f, sp.Expr)))
    answers = arrays + [
        make_numeric_value(result.question.symbol, result.number, boxed=True)
        for result in numbered
        if result.question.symbol is not None and result.number is not None
    ]
    if observed:
        yield make_sentence("For these data, {}" + (", so" if answers else "."), observed)
    elif answers:
        yield make_sentence("For these data,")
    yield from answers
    for result in numbered:
        if result.question.symbol is None and result.number is not None:
            yield make_sentence("{}:", result.question.caption)
            chain = make_numeric_value(round_number(result.number), result.number, boxed=True)
            yield replace(chain, links=())
    yield from _iter_range_warnings(numbered, findings.plan.model)
    yield from list_remarks(numbered)


def _iter_range_warnings(results: Sequence[Result], model: StatisticalModel) -> Iterator[Line]:
    """Yield a sentence if the estimate of a parameter lies outside the parameter space."""
    # Rounding to 10 digits keeps floating-point error from moving an estimate off the boundary.
    outside = [
        theta
        for result in results
        if result.question.kind in (kinds.MOM, kinds.UMVUE)
        and result.number is not None
        and math.isfinite(result.number)
        for theta in filter(result.question.is_about, model.parameters)
        if model.space.contains(theta, sp.Rational(f"{result.number:.10g}")) is False
    ]
    if outside:
        subject = "estimates of {} lie" if outside[1:] else "estimate of {} lies"
        yield make_sentence(f"Note that the {subject} outside the parameter space.", outside)


def _has_data_number(result: Result) -> bool:
    """Return whether `result` has a number that its formula does not already state."""
    return result.number is not None and not isinstance(result.answer, sp.Integer)


def _list_statistics(formulas: Sequence[sp.Basic], plan: Plan) -> list[sp.Expr]:
    """Return the sample sizes and the statistics in `formulas`, if they are few."""
    statistics: dict[sp.Expr, None] = {}
    sizes: dict[sp.Expr, None] = {}
    for formula in formulas:
        traversal = sp.preorder_traversal(formula)
        for node in traversal:
            if isinstance(node, Summary):
                statistics[node] = None
                traversal.skip()
        sizes |= {s.size: None for s in plan.model.index_sets if s.size in formula.free_symbols}
    return [*sizes, *statistics] if len(statistics) <= _MAX_OBSERVED_STATISTICS else []

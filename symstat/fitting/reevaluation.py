"""Checking a number by evaluating its formula with another backend than `evaluate_on_data` uses."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.sample import SampleMean, SampleSum, Summary
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.fitting.compression import compress_column
from symstat.fitting.statistics import MAX_HIGH_PRECISION_ROWS, convert_to_decimals, count_rows
from symstat.io.load import DataSet
from symstat.models.model import StatisticalModel
from symstat.numeric.evaluation import special_functions
from symstat.numeric.evaluation.evaluate import (
    UnevaluableError,
    create_mpmath_evaluator,
    evaluate,
    evaluate_precisely,
)
from symstat.numeric.values import Values, add_sample_sizes
from symstat.numeric.weights import count_observations, get_weights_key
from symstat.records import record

_DIGITS = 120
# Below this, a value computed at `_DIGITS` digits may be rounding error.
_NEGLIGIBLE = 1e-70


@record
class EvaluationBackend:
    """An evaluator of formulas on one data set, and the relative `tolerance` of its values."""

    description: str
    evaluate: Callable[[sp.Expr, Values], Any]
    tolerance: float


def iterate_backends(model: StatisticalModel, data: DataSet) -> Iterator[EvaluationBackend]:
    """Yield the backends for `data`, the cheapest first. A later one resolves more cancellation."""
    columns = _add_failure_indicators(model, data)
    in_floats = EvaluationBackend(
        "in floating point", lambda e, v: float(evaluate(e, v, columns)), 1e-6
    )
    if count_rows(data) <= MAX_HIGH_PRECISION_ROWS:
        yield in_floats
        description = f"at {_DIGITS} digits"
        yield EvaluationBackend(
            description, lambda e, v: evaluate_precisely(e, v, columns, _DIGITS), 1e-6
        )
        decimals = convert_to_decimals(columns)
        yield EvaluationBackend(
            description,
            lambda e, v: evaluate_precisely(e, convert_to_decimals(v), decimals, _DIGITS),
            1e-6,
        )
        return
    compressed = partial(_evaluate_compressed, data=data, columns=columns)
    description = "on weighted order statistics of the data"
    yield EvaluationBackend(description, partial(compressed, in_floats=True), 1e-4)
    yield in_floats
    yield EvaluationBackend(description, partial(compressed, in_floats=False), 1e-4)


def _add_failure_indicators(model: StatisticalModel, data: DataSet) -> dict[sp.Symbol, Any]:
    """Results for censored data are printed in the indicator of failure, so it needs a column."""
    indicators = {
        s.censoring.indicator: evaluate(s.failed, data)
        for s in (model.samples if model.censored else ())
        if s.censoring
    }
    return {**data, **indicators}


def _evaluate_compressed(
    expr: sp.Expr, values: Values, data: DataSet, columns: Values, in_floats: bool
) -> Any:
    known = dict(add_sample_sizes(expr, values, columns))
    mp = special_functions.get_mp_context()
    with mp.workdps(_DIGITS // 2):
        while innermost := [s for s in expr.atoms(Summary) if not s.term.has(Summary)]:
            names = {summary: sp.Dummy(real=True) for summary in innermost}
            for summary, name in names.items():
                variable, *others = summary.term.free_symbols & set(summary.observations.variables)
                floats = {symbol: float(value) for symbol, value in known.items()}
                is_additive = type(summary) in (SampleSum, SampleMean)
                # A covariate's column does not have the weights of its sample.
                response = summary.observations.variables[0]
                lacks_weights = variable != response and get_weights_key(response) in data
                if others or variable not in data or lacks_weights or not is_additive:
                    known[name] = float(evaluate(summary, floats, columns))
                    continue
                column = compress_column(data, variable)
                if in_floats:
                    terms = evaluate(summary.term, floats | {variable: column.nodes})
                    mean = np.average(terms, weights=column.weights)
                else:
                    terms = [
                        create_mpmath_evaluator(known | {variable: x}).evaluate_real(summary.term)
                        for x in column.nodes
                    ]
                    weights = column.weights.tolist()
                    mean = mp.fdot(weights, terms) / mp.fsum(weights)
                size = count_observations(data, variable)
                known[name] = mean * (size if isinstance(summary, SampleSum) else 1)
            expr = expr.xreplace(names)
    return evaluate_precisely(expr, known, digits=_DIGITS)


def require_agreement(
    model: StatisticalModel,
    data: DataSet,
    compute: Callable[[EvaluationBackend], Any],
    number: float,
    absolute_tolerance: float = _NEGLIGIBLE,
) -> EvaluationBackend:
    """Return the first backend with which `compute` gives `number`."""
    expected = np.nan
    for backend in iterate_backends(model, data):
        try:
            with np.errstate(all="ignore"):
                value = float(compute(backend))
        except UnevaluableError:
            continue
        if np.isclose(number, value, backend.tolerance, absolute_tolerance * (number == 0)):
            return backend
        expected = expected if np.isnan(value) else value
    if np.isnan(expected):
        raise DeclinedError("no second evaluator could evaluate the formula on these data")
    raise RefutedError(f"the number is {number:.9g}, but a second evaluation gives {expected:.9g}")


def check_formula_value(
    model: StatisticalModel, data: DataSet, formula: sp.Expr, values: Values, number: float
) -> Check:
    """Check that `formula` equals `number` at `values` on `data`."""
    # A root has a rounding error, so a formula that vanishes there may not evaluate to 0.
    magnitudes = [abs(values[t]) for t in model.parameters if t in values and formula.has(t)]
    tolerance = 1e-12 * max(1, *magnitudes) if magnitudes else _NEGLIGIBLE
    backend = require_agreement(
        model, data, lambda backend: backend.evaluate(formula, values), number, tolerance
    )
    return Check(
        "numeric",
        make_sentence("the formula gives this number when evaluated {}", backend.description),
    )


def require_root(model: StatisticalModel, data: DataSet, equation: sp.Expr, values: Values) -> None:
    """Raise `RefutedError` unless `equation` vanishes within a relative 1e-6 of `values`.

    The bound on the residual is its change when each unknown moves by the backend's tolerance.
    """
    sizes = {sample.size for sample in model.factors}
    unknowns = sorted(equation.free_symbols - sizes, key=str)
    is_refuted = False
    # Once expanded, a count of 0 multiplies its own logarithm, and the product evaluates to 0.
    forms = (rewrite(equation) for rewrite in (lambda e: e, sp.expand_mul))
    for form, backend in ((f, b) for f in forms for b in iterate_backends(model, data)):
        try:
            residual, change = backend.evaluate(form, values), 0
            for unknown in unknowns:
                perturbed = {**values, unknown: values[unknown] * (1 + backend.tolerance)}
                change += abs(backend.evaluate(form, perturbed) - residual)
        except UnevaluableError:
            continue
        if abs(residual) <= change + 1e-13 < np.inf:
            return
        is_refuted |= abs(residual) > change
    if is_refuted:
        raise RefutedError(
            "the numerical solution does not satisfy {}", sp.Eq(equation, 0, evaluate=False)
        )
    raise DeclinedError("no second evaluator could evaluate the equations on these data")

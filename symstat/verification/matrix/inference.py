"""Checks of exact tests and confidence sets in a matrix model, by simulation."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
import sympy as sp

from symstat.algebra.functions import Cdf
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check
from symstat.models.model import StatisticalModel
from symstat.numeric.matrix.distribution import find_unit_distribution
from symstat.numeric.matrix.evaluation import evaluate_matrix
from symstat.numeric.matrix.instances import draw_instances
from symstat.numeric.matrix.parameter_search import ParameterCoordinates
from symstat.numeric.values import Array, Point
from symstat.verification.matrix.equality import evaluate_formula, make_instance_check

_REPLICATES = 20_000
_MAX_SAMPLE_SIZE = 200
_STANDARD_ERRORS = 4.5
_LEVELS = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])


class TestFormulas(Protocol):
    """The formulas of a test. `tail` is the tail of the p-value: 0 for twice the smaller."""

    @property
    def statistic(self) -> sp.Expr: ...
    @property
    def region(self) -> sp.Basic | None: ...
    @property
    def null_distribution(self) -> sp.Expr | None: ...
    @property
    def p_value(self) -> sp.Expr | None: ...
    @property
    def power(self) -> sp.Expr | None: ...
    @property
    def tail(self) -> int | None: ...
    @property
    def df(self) -> int | sp.Expr | None: ...


def _simulate_responses(model: StatisticalModel, values: Point) -> Point:
    size = sum(int(evaluate_matrix(factor.size, values)) for factor in model.factors)
    if size > _MAX_SAMPLE_SIZE:
        raise DeclinedError(
            f"the simulation that checks this takes at most {_MAX_SAMPLE_SIZE} observations; got "
            f"{size}. Leave out --n for a result at every size"
        )
    generator = np.random.default_rng(0)
    return {
        factor.variable: find_unit_distribution(factor, values).draw_samples(generator, _REPLICATES)
        for factor in model.factors
    }


def _require_frequency(frequency: Array, probability: Array, claim: str, scale: float = 1) -> None:
    """Require that `frequency`, which is `scale` times a proportion, estimates `probability`."""
    if not np.isfinite(probability).all():
        raise DeclinedError(f"{claim} could not be evaluated")
    proportion = np.clip(probability / scale, 1 / _REPLICATES, 1 - 1 / _REPLICATES)
    error = scale * np.sqrt(proportion * (1 - proportion) / _REPLICATES)
    if (np.abs(frequency - probability) > _STANDARD_ERRORS * error).any():
        raise RefutedError(f"{claim} differs from its simulated value")


def check_probabilities(
    model: StatisticalModel,
    events: Sequence[sp.Basic],
    probability: sp.Expr,
    conditions: Iterable[sp.Basic],
    description: str,
) -> Check:
    """Check that each of `events`, which `description` words, has `probability`."""
    for instance in draw_instances(model, conditions, [*events, probability]):
        for event in events:
            evaluate_formula(instance, event)
        simulated = _simulate_responses(model, instance.values)
        frequencies = np.mean([instance.evaluate(event, simulated) for event in events], axis=1)
        claim = f"the probability that {description}"
        _require_frequency(frequencies, instance.evaluate(probability), claim)
    return make_instance_check(
        f"{description} as often as stated in {_REPLICATES} simulated samples", "simulation"
    )


def check_exact_test(
    model: StatisticalModel,
    differences: Sequence[sp.Expr],
    size: sp.Expr,
    test: TestFormulas,
    conditions: Iterable[sp.Basic],
) -> Check:
    """Check the test of the hypothesis that `differences` are 0, under it and at an alternative."""
    formulas = [test.region, test.p_value, test.power, size]
    for instance in draw_instances(model, conditions, formulas):
        for formula in formulas:
            evaluate_formula(instance, formula)
        coordinates = ParameterCoordinates(model.parameters, instance.values)
        null_point = coordinates.solve_constraints(differences)[0]
        _check_under_null(model, coordinates.locate(null_point), size, test)
        # The most informative alternative on the line through the instance has power near 1/2.
        candidates = [coordinates.locate((1 - t) * null_point) for t in (1, 0.5, 0.2, -0.2, -0.5)]
        powers = np.array([evaluate_matrix(test.power, values) for values in candidates])
        index = int(np.argmin(np.nan_to_num(np.abs(powers - 0.5), nan=1)))
        simulated = candidates[index] | _simulate_responses(model, candidates[index])
        _require_frequency(
            evaluate_matrix(test.region, simulated).mean(), powers[index], "the power"
        )
    description = (
        f"the size, p-value, null distribution and power agree with {_REPLICATES} simulated samples"
    )
    return make_instance_check(description, "simulation")


def _check_under_null(
    model: StatisticalModel, values: Point, size: sp.Expr, test: TestFormulas
) -> None:
    responses = _simulate_responses(model, values)
    rejections = evaluate_matrix(test.region, values | responses)
    _require_frequency(rejections.mean(), evaluate_matrix(size, values), "the size")
    statistics = evaluate_matrix(test.statistic, values | responses)
    rows = np.argsort(statistics)[(_LEVELS * _REPLICATES).astype(int)]
    point = sp.Dummy(real=True)
    lower_tails = evaluate_matrix(
        Cdf(test.null_distribution, point), values | {point: statistics[rows]}
    )
    _require_frequency(_LEVELS, lower_tails, "the null distribution")
    expected = {-1: _LEVELS, 1: 1 - _LEVELS, 0: 2 * np.minimum(_LEVELS, 1 - _LEVELS)}[
        test.tail or 0
    ]
    p_values = evaluate_matrix(
        test.p_value, values | {v: data[rows] for v, data in responses.items()}
    )
    _require_frequency(expected, p_values, "the p-value", 1 if test.tail else 2)

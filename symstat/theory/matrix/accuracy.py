"""The efficiency and the consistency of an estimator in a matrix model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import make_label
from symstat.algebra.matrix.nodes import mask_scalars
from symstat.algebra.matrix.normal_form import factor_scalar, normalize
from symstat.engine.solver import DeclinedError, MatrixTheory, Solver, check_hypotheses, rule
from symstat.engine.step import Check, Hypothesis, Step, make_equation, make_relation, make_sentence
from symstat.numeric.matrix.instances import draw_instances
from symstat.theory.cramer_rao import CramerRaoBound
from symstat.theory.estimators.accuracy import (
    EstimatorEfficiency,
    MeanSquaredError,
    StatisticVariance,
)
from symstat.theory.estimators.large_samples import IsConsistent
from symstat.verification.matrix.equality import check_matrices_equal


@rule("Efficiency of a function of vectors")
def derive_efficiency(goal: EstimatorEfficiency, solver: Solver) -> Step[sp.Expr]:
    """The efficiency of a scalar estimator is the Cramér–Rao bound over its variance."""
    variance: Step[Any] = solver(StatisticVariance(goal.model, goal.statistic))
    bound: Step[Any] = solver(CramerRaoBound(goal.model, goal.target))
    if variance.value == 0:
        raise DeclinedError("the variance is zero")
    value = factor_scalar(normalize(bound.value) / normalize(variance.value))
    template = "The efficiency is the bound {} for unbiased estimators, over the variance {}:"
    equation = make_equation(make_label("eff", goal.statistic), value, key=True)
    return Step(value, (make_sentence(template, bound, variance), equation), random=True)


def _check_efficiency(goal: EstimatorEfficiency, step: Step[sp.Expr]) -> Sequence[Check]:
    variance, bound = (used.value for used in step.uses)
    return (check_matrices_equal(step.value, bound / variance, goal.model, step.conditions),)


@rule("Consistency of a vector in mean square")
def prove_consistency(goal: IsConsistent, solver: Solver) -> Step[bool]:
    """An estimator whose mean squared error tends to 0 is consistent."""
    error: Step[Any] = solver(MeanSquaredError(goal.model, goal.statistic, goal.target))
    size = goal.model.factors[0].size
    masked, nodes = mask_scalars(error.value)
    is_rational = masked.is_rational_function(size) and not sp.Tuple(*nodes.values()).has(size)
    numerator, denominator = sp.fraction(sp.together(masked))
    if not (is_rational and sp.degree(numerator, size) < sp.degree(denominator, size)):
        raise DeclinedError("the mean squared error was not shown to tend to 0")
    template = "As {}, the mean squared error {} tends to 0, so the estimator is consistent."
    return Step(True, (make_sentence(template, make_relation(size, "->", sp.oo), error),))


def _check_consistency(goal: IsConsistent, step: Step[bool]) -> Sequence[Check]:
    error, size = step.uses[0].value, goal.model.factors[0].size
    is_vanishing = all(
        instance.evaluate(error, {size: 1e12}) <= 1e-8 * instance.evaluate(error)
        for instance in draw_instances(goal.model, step.conditions)
    )
    statement = make_sentence("the mean squared error vanishes for a large sample at test points")
    return (check_hypotheses(Hypothesis(statement, step.value and is_vanishing)),)


EFFICIENCY = MatrixTheory((derive_efficiency,), _check_efficiency)
CONSISTENCY = MatrixTheory((prove_consistency,), _check_consistency)

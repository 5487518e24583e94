"""Checks of an unbiased estimator and its variance, and witnesses that a target has none."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from math import comb
from typing import Any, TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.sample import Summary
from symstat.algebra.simplify import compute_cost
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, Sentence, make_sentence
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.numeric.evaluation.evaluate import evaluate, evaluate_precisely
from symstat.numeric.evaluation.special_functions import get_mp_context
from symstat.numeric.sampling import draw_covariates
from symstat.numeric.statistic import estimate_statistic_mean
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.test_points.probes import (
    build_parameter_probes,
    compute_rank,
    evaluate_at_probes,
)
from symstat.verification.expectation import check_statistic_mean
from symstat.verification.trial_evaluation import confirm_trials, evaluate_claimed_value

_DIGITS = 150
_ORDER = 8
_SERIES_TERM_COUNT = 24
_LARGER_SAMPLE = 8
_COARSE_RESOLUTION = 0.12

# The target as a function of the distance from a point.
OffsetFunction: TypeAlias = Callable[[Any], Any]


def _build_claim(subject: str, target: sp.Expr) -> Sentence:
    return make_sentence(
        "{} for {}", subject, target if compute_cost(target) < 12 else "this target"
    )


def _find_min_sizes(
    model: StatisticalModel, conditions: Sequence[sp.Basic]
) -> dict[sp.Symbol, int]:
    sizes = [sample.size for sample in model.factors if sample.size.is_Symbol]
    return {
        size: int(values[size])
        for values in choose_test_points(model, conditions, 1, 2)
        for size in sizes
    }


def _is_singular_inside(model: StatisticalModel, estimator: sp.Expr) -> bool:
    """Return whether `estimator` may be infinite where the observations coincide.

    Quadrature handles a pole at an endpoint of the support, but not this one in small samples.
    """
    random = [s for s in estimator.atoms(Summary) if s.term.has(s.observations.variables[0])]
    placeholders = {summary: sp.Dummy() for summary in random}
    outer = estimator.xreplace(placeholders)
    poles = [power.base for power in outer.atoms(sp.Pow) if power.exp.is_negative]
    singular = any(node.has(*placeholders.values()) for node in (*outer.atoms(sp.log), *poles))
    return singular and len(model.parameters) > len(model.factors)


def check_unbiased(
    model: StatisticalModel, estimator: sp.Expr, target: sp.Expr, conditions: Sequence[sp.Basic]
) -> Check:
    if model.iid and model.iid.family.continuous and _is_singular_inside(model, estimator):
        min_sizes = _find_min_sizes(model, conditions).items()
        conditions = [*conditions, *(size >= k + 2 for size, k in min_sizes)]
    claim = _build_claim("unbiasedness", target)
    return check_statistic_mean(model, _truncate_series(estimator), target, conditions, claim)


def _truncate_series(estimator: sp.Expr) -> sp.Expr:
    """Replace each infinite series with its first terms, which can be vectorized over samples."""

    def sum_first_terms(series: sp.Sum) -> sp.Expr:
        ((index, low, _),) = series.limits
        return sp.Add(*(series.function.subs(index, low + k) for k in range(_SERIES_TERM_COUNT)))

    return estimator.replace(
        lambda e: isinstance(e, sp.Sum) and e.limits[0][2] == sp.oo, sum_first_terms
    )


def check_estimator_variance(
    model: StatisticalModel,
    estimator: sp.Expr,
    target: sp.Expr,
    variance: sp.Expr,
    conditions: Sequence[sp.Basic],
) -> Check:
    """Check that the variance of `estimator` equals `variance`.

    If a pole makes the square too noisy in the smallest samples, a larger one is used, with a
    coarser tolerance: at n = 8, an off-by-one error in n changes the variance by a fifth.
    """
    square, claim = (estimator - target) ** 2, _build_claim("the variance", target)
    min_size = max(_find_min_sizes(model, conditions).values(), default=0)

    def check_in_small_samples() -> Check:
        return check_statistic_mean(model, square, variance, conditions, claim)

    def check_in_larger_sample() -> Check:
        size = 3 * min_size if min_size > 4 else _LARGER_SAMPLE // len(model.factors)
        trials = []
        for values in choose_test_points(model, conditions, 1, size, (variance,)):
            estimate = estimate_statistic_mean(model, square, values, thorough=True)
            value = evaluate_claimed_value(
                variance, values, estimate, draw_covariates(model, values, 0)
            )
            trials.append((values, replace(estimate, resolution=_COARSE_RESOLUTION), value))
        return confirm_trials(trials, claim)

    is_heavy_tailed = min_size > 4 or _is_singular_inside(model, estimator)
    first, second = (check_in_larger_sample, check_in_small_samples)[
        :: 1 if is_heavy_tailed else -1
    ]
    try:
        return first()
    except RefutedError:
        raise
    except DeclinedError:
        return second()


def is_greater_somewhere(first: sp.Expr, second: sp.Expr, model: StatisticalModel) -> bool:
    for values in choose_test_points(model, count=1, relevant_formulas=(first, second)):
        a, b = (
            evaluate(side, values, draw_covariates(model, values, 0)) for side in (first, second)
        )
        if a > b * (1 + 1e-9):
            return True
    return False


def _build_offset_function(
    expr: sp.Expr, symbol: sp.Symbol, point: sp.Expr, assumptions: Assumptions
) -> OffsetFunction:
    """Return `expr` as a function of `symbol` − `point`, at generic values of the other symbols."""
    offset = sp.Dummy(real=True)
    near = expr.xreplace({symbol: point + offset})
    others = sorted(near.free_symbols - {offset}, key=lambda s: s.name)
    free = assumptions.drop_conditions_on(symbol)
    test_points = choose_test_points(free, count=1, relevant_formulas=others)
    if not test_points:
        raise DeclinedError("no values were found at which to check the target")
    return lambda x: evaluate_precisely(near, {**test_points[0], offset: x}, digits=_DIGITS)


def _compute_divided_difference(
    function: OffsetFunction, start: Fraction, step: Fraction, order: int
) -> Any:
    """Return the magnitude of a divided difference, or 0 if it is within rounding error."""
    mp = get_mp_context()
    with mp.workdps(_DIGITS):
        function_values = (mp.make_mpf(function(start + k * step)._mpf_) for k in range(order + 1))
        terms = [(-1) ** k * comb(order, k) * value for k, value in enumerate(function_values)]
        total = abs(mp.fsum(terms))
        if total <= mp.mpf(10) ** (20 - _DIGITS) * max(map(abs, terms)):
            return mp.zero
        return total * (mp.mpf(step.denominator) / abs(step.numerator)) ** order


def is_singular(
    expr: sp.Expr, symbol: sp.Symbol, point: sp.Expr, assumptions: Assumptions, side: int = 0
) -> bool:
    """Return whether high-order differences diverge near `point`: on one `side`, or across it."""

    function, first = (
        _build_offset_function(expr, symbol, point, assumptions),
        Fraction(1) if side else Fraction(-10, 3),
    )
    steps = (Fraction(side or 1, 10**k) for k in (3, 9))
    coarse, fine = (
        _compute_divided_difference(function, first * step, step, _ORDER) for step in steps
    )
    return bool(fine > 100 * coarse)


def check_singular(
    expr: sp.Expr, symbol: sp.Symbol, point: sp.Expr, assumptions: Assumptions, side: int = 0
) -> Check:
    if not is_singular(expr, symbol, point, assumptions, side):
        raise RefutedError("the target is numerically smooth at {}", point)
    return Check(
        "numeric",
        make_sentence("the target's divided differences grow without bound near that point"),
    )


def does_exceed_degree(
    expr: sp.Expr, symbol: sp.Symbol, degree: int, assumptions: Assumptions
) -> bool:
    """Return whether a difference of order `degree` + 1, over points in (0, 1), is nonzero."""
    step = Fraction(100, 101 * (degree + 3))
    return bool(
        _compute_divided_difference(
            _build_offset_function(expr, symbol, sp.S.Zero, assumptions), step, step, degree + 1
        )
        > 0
    )


def check_degree(expr: sp.Expr, symbol: sp.Symbol, degree: int, assumptions: Assumptions) -> Check:
    if not does_exceed_degree(expr, symbol, degree, assumptions):
        raise RefutedError("the target is numerically a polynomial of degree at most {}", degree)
    return Check(
        "numeric", make_sentence("a difference of order {} of the target is not 0", degree + 1)
    )


def check_outside_span(
    masses: Sequence[sp.Expr], target: sp.Expr, model: StatisticalModel
) -> Check:
    """Check that `target` is not a linear combination of `masses`."""
    probes = build_parameter_probes(model, len(masses) + 3)
    if compute_rank([evaluate_at_probes(expr, probes) for expr in (*masses, target)]) <= len(
        masses
    ):
        raise RefutedError("the target is numerically a combination of the probabilities")
    return Check(
        "numeric",
        make_sentence("the target and the probabilities are linearly independent at test points"),
    )


def check_unbounded_target(
    target: sp.Expr, family: Family, symbol: sp.Symbol, point: sp.Expr, model: StatisticalModel
) -> Check:
    """Check that toward `point` the target grows, and no probability of a finite support does."""
    (probe,) = build_parameter_probes(model, 1)
    low, high = (int(endpoint.xreplace(probe)) for endpoint in (family.low, family.high))
    masses = [family.density.subs(family.variable, k) for k in range(low, high + 1)]

    def measure_growth(expr: sp.Expr) -> Any:
        offsets = (sp.Rational(1, 10**k) for k in (6, 12))
        locations = (
            sp.sign(point) / offset if point.is_infinite else point + offset for offset in offsets
        )
        near, nearer = (
            abs(evaluate_precisely(expr, probe | {symbol: location}, digits=60))
            for location in locations
        )
        return nearer / (1 + near)

    if not (measure_growth(target) > 1e3 and all(measure_growth(mass) < 10 for mass in masses)):
        raise RefutedError("the target does not outgrow the probabilities near {}", point)
    return Check(
        "numeric", make_sentence("near that point the target grows and no probability does")
    )


def check_jump(expr: sp.Expr, symbol: sp.Symbol, point: sp.Expr, assumptions: Assumptions) -> Check:
    function, step = _build_offset_function(expr, symbol, point, assumptions), Fraction(1, 10**30)
    if not abs(function(step) - function(-step)) > 1e-12:
        raise RefutedError("the target is numerically continuous at {}", point)
    return Check("numeric", make_sentence("the target differs on the two sides of that point"))


def check_no_decay(
    expr: sp.Expr, symbol: sp.Symbol, point: sp.Expr, assumptions: Assumptions, side: int = 1
) -> Check:
    """Check that `expr` does not tend to 0 at `point`, approached from `side` if it is finite."""
    if point.is_infinite:
        start, locations = sp.S.Zero, [Fraction(int(sp.sign(point)) * 10**k) for k in (3, 5)]
    else:
        start, locations = point, [Fraction(side, 10**k) for k in (3, 5)]
    function = _build_offset_function(expr, symbol, start, assumptions)
    near, nearer = (abs(function(location)) for location in locations)
    if not nearer >= 0.9 * near > 0:
        raise RefutedError("the right side numerically tends to 0")
    return Check(
        "numeric",
        make_sentence("the right side, computed ever closer to the limit, does not shrink"),
    )

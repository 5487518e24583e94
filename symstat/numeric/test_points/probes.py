"""Seeded points at which functions are compared, and the rank of their values there."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import sympy as sp

from symstat.algebra.deadline import check_deadline
from symstat.algebra.sample import Summary
from symstat.models.factor import Factor
from symstat.models.family import Piece
from symstat.models.model import StatisticalModel
from symstat.numeric.evaluation.evaluate import create_mpmath_evaluator
from symstat.numeric.evaluation.special_functions import get_mp_context
from symstat.numeric.sampling import draw_covariates, draw_data
from symstat.numeric.test_points.candidates import GENERIC, draw_candidates
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.values import Array, Point, UnevaluableError

ProbeValues: TypeAlias = list[Any]

DIGITS = 50
_PROBED_UNIT_COUNT = 8
_NEGLIGIBLE = 1e-32


def convert_to_rational(number: Any) -> sp.Rational:
    """Return `number` as the exact value of its shortest decimal representation."""
    return sp.Rational(repr(float(number)))


@lru_cache(maxsize=64)
def draw_parameter_values(
    model: StatisticalModel,
) -> tuple[dict[sp.Symbol, Any], dict[sp.Symbol, Array]]:
    """Return generic values of the constants, and columns of distinct parameter values for them."""
    assumptions = model.assumptions.make_strict()
    drawn = choose_test_points(model, assumptions.conditions, count=4, n=4) or choose_test_points(
        model, count=4, n=4
    )
    if not drawn:
        raise UnevaluableError("no values were found within the ranges")
    # Large integer constants enlarge a finite support, and 0 and 1 make terms vanish.
    drawn = sorted(drawn, key=lambda point: -_compute_genericity(point, model.known))
    # Constants may restrict an integer parameter to one value, which allows no comparison.
    value_sets = (_draw_parameters_at(point, model) for point in drawn)
    nondegenerate = (
        value_set
        for value_set in value_sets
        if all(len(column) > 1 for column in value_set[1].values())
    )
    return next(nondegenerate, None) or _draw_parameters_at(drawn[0], model)


def _draw_parameters_at(
    first: Point, model: StatisticalModel
) -> tuple[dict[sp.Symbol, Any], dict[sp.Symbol, Array]]:
    covariates = {t for sample in model.factors for t in sample.covariates}
    constants = {s: v for s, v in first.items() if s not in {*model.parameters, *covariates}}
    if not model.parameters:
        return constants, {}
    symbols = sorted(model.parameters, key=lambda s: not s.is_integer)
    usable = {*constants, *symbols}
    for conditions in (model.assumptions.make_strict().conditions, model.assumptions.conditions):
        applicable_conditions = [
            c for c in conditions if not c.has(Summary) and c.free_symbols <= usable
        ]
        pool = draw_candidates(symbols, applicable_conditions, constants, 0, {})
        if len(pool.kinds):
            break
    generic = pool.kinds == GENERIC
    rows = np.array([pool.columns[s] for s in symbols]).T[np.argsort(~generic, kind="stable")]
    rows = rows[: max(generic.sum(), 60)]
    rows = rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]
    return constants, dict(zip(symbols, rows.T, strict=True))


def _compute_genericity(point: Point, symbols: Sequence[sp.Symbol]) -> float:
    values = [(symbol, point[symbol]) for symbol in symbols if symbol in point]
    return float(sum(min(abs(v), 12) if s.is_integer else -20 * (v == round(v)) for s, v in values))


@lru_cache(maxsize=256)
def build_parameter_probes(model: StatisticalModel, count: int) -> tuple[Point, ...]:
    """Return up to `count` exact interior points of the parameter space, with equal constants."""
    constants, columns = draw_parameter_values(model)
    fixed = {symbol: convert_to_rational(value) for symbol, value in constants.items()}
    rows = islice(zip(*columns.values(), strict=True), count)
    return tuple(
        fixed | dict(zip(columns, map(convert_to_rational, row), strict=True)) for row in rows
    )


def convert_to_floats(probe: Point) -> Point:
    return {symbol: (int if symbol.is_integer else float)(v) for symbol, v in probe.items()}


def build_support_probes(
    sample: Factor, model: StatisticalModel, point: Point, count: int
) -> list[Point]:
    """Return observations from every piece of the support, each with its own covariates."""
    generator = random.Random(count)
    rows = _draw_covariate_rows(sample, model, point, count)
    probes = []
    for piece in sample.family.pieces:
        for k, row in enumerate(rows):
            value = _pick_point_in_piece(piece, point | row, k, count, generator)
            if value is None and row:
                # A short support is visited again, with other covariates.
                value = _pick_point_in_piece(piece, point | row, k % 2, count, generator)
            if value is not None:
                probes.append(row | {sample.variable: value})
    return probes


def draw_unit_probes(
    factor: Factor, model: StatisticalModel, point: Point, count: int
) -> list[Point]:
    """Return distinct values of all the variables of one unit, drawn from the model at `point`."""
    units = replace(factor.index_set, size=sp.Integer(_PROBED_UNIT_COUNT))
    factors = tuple(replace(f, index_set=units) for f in model.get_factors(factor.index_set))
    data = draw_data(replace(model, factors=factors), convert_to_floats(point), count)
    rows = np.stack(np.broadcast_arrays(*data.values()), axis=-1).reshape(-1, len(data))
    distinct = islice(dict.fromkeys(map(tuple, rows)), 2 * count + _PROBED_UNIT_COUNT)
    return [dict(zip(data, map(convert_to_rational, row), strict=True)) for row in distinct]


def _draw_covariate_rows(
    sample: Factor, model: StatisticalModel, point: Point, count: int
) -> list[Point]:
    if not sample.covariates:
        return [{}] * count
    units = replace(sample.index_set, size=sp.Integer(count))
    resized_model = replace(model, factors=(replace(sample, index_set=units),))
    drawn = draw_covariates(resized_model, convert_to_floats(point))
    return [{t: convert_to_rational(drawn[t][k]) for t in sample.covariates} for k in range(count)]


def _pick_point_in_piece(
    piece: Piece, point: Point, k: int, count: int, generator: random.Random
) -> sp.Expr | None:
    low, high = (sp.S.One * endpoint.xreplace(point) for endpoint in (piece.low, piece.high))
    if piece.discrete:
        start = low if low.is_finite else high - count + 1 if high.is_finite else -count // 3
        value = start + k
        return value if value <= high else None
    fraction = (k + generator.uniform(0.2, 0.8)) / count
    a, b = float(low), float(high)
    if low.is_finite and high.is_finite:
        return convert_to_rational(f"{a + (b - a) * fraction:.9g}") if a < b else None
    offset = 4 * fraction
    return convert_to_rational(
        format(
            a + offset if low.is_finite else b - offset if high.is_finite else 1.5 * offset - 2.7,
            ".9g",
        )
    )


def evaluate_at_probes(expr: sp.Expr, probes: Sequence[Point], digits: int = DIGITS) -> ProbeValues:
    """Return `expr` at each probe, to `digits` digits. Raise `UnevaluableError` if it is not
    finite.
    """
    check_deadline()
    with get_mp_context().workdps(digits):
        # Consecutive calls evaluate products of the same long sums, so cache the sums.
        bases = (factor.as_base_exp()[0] for factor in sp.Mul.make_args(expr))
        sums = [base for base in bases if base.is_Add]
        row = []
        for probe in probes:
            known = {
                s: _evaluate_cached(s, tuple(probe.items()), get_mp_context(), digits) for s in sums
            }
            row.append(create_mpmath_evaluator(probe, known=known).evaluate_real(expr))
    if not all(map(get_mp_context().isfinite, row)):
        raise UnevaluableError(f"{expr} is not finite at a probe")
    return row


@lru_cache(maxsize=2048)
def _evaluate_cached(
    expr: sp.Expr, probe: tuple[tuple[sp.Symbol, Any], ...], mp: Any, digits: int
) -> Any:
    """Return `expr` at `probe`. `mp` and `digits` serve only as cache keys."""
    return create_mpmath_evaluator(dict(probe))(expr)


def find_linear_dependencies(
    rows: Sequence[ProbeValues], negligible: float = _NEGLIGIBLE
) -> list[dict[int, Any] | None]:
    """Return each row's coefficients on the earlier independent rows, or None if it is
    independent.
    """
    dependencies: list[dict[int, Any] | None] = []
    pivots: list[tuple[int, ProbeValues, dict[int, Any]]] = []
    with get_mp_context().workdps(DIGITS):
        for index, row in enumerate(rows):
            size, coefficients = max(map(abs, row), default=0), {index: get_mp_context().mpf(-1)}
            for column, pivot, weights in pivots:
                factor = row[column] / pivot[column]
                row = [a - factor * b for a, b in zip(row, pivot, strict=True)]
                for k, weight in weights.items():
                    coefficients[k] = coefficients.get(k, 0) - factor * weight
            if max(map(abs, row), default=0) > negligible * max(size, 1e-8):
                pivots.append((max(range(len(row)), key=lambda j: abs(row[j])), row, coefficients))
                dependencies.append(None)
            else:
                dependencies.append(
                    {k: c for k, c in coefficients.items() if k != index and abs(c) > 1e-28}
                )
    return dependencies


def compute_rank(rows: Sequence[ProbeValues]) -> int:
    return sum(expansion is None for expansion in find_linear_dependencies(rows))


def recognize_rational(number: Any) -> sp.Rational | None:
    """Return the simple fraction that the high-precision `number` equals, or None."""
    with get_mp_context().workdps(DIGITS):
        guess = convert_to_rational(number).limit_denominator(10**5)
        return guess if abs(number - get_mp_context().mpf(guess.p) / guess.q) < 1e-25 else None


def compute_jacobian_rank(functions: Sequence[sp.Expr], model: StatisticalModel) -> int:
    """Return the maximum rank, over the probes, of the Jacobian in the real parameters."""
    real = [parameter for parameter in model.parameters if not parameter.is_integer]
    gradients = [[function.diff(parameter) for parameter in real] for function in functions]
    best = 0
    for probe in build_parameter_probes(model, 3):
        best = max(
            best,
            compute_rank([[evaluate_at_probes(g, [probe])[0] for g in row] for row in gradients]),
        )
        if best == min(len(real), len(functions)):
            break
    return best

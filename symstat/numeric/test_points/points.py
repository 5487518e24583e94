"""Seeded values of the symbols that satisfy their assumptions, at which to test a claim."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache, partial

import numpy as np
import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.sample import Summary
from symstat.models.model import StatisticalModel
from symstat.numeric.breakpoints import Switch, list_switches
from symstat.numeric.evaluation.evaluate import create_float_evaluator
from symstat.numeric.test_points.candidates import (
    GENERIC,
    INTEGER,
    CandidatePoints,
    draw_candidates,
)
from symstat.numeric.test_points.scales import list_extreme_scales
from symstat.numeric.values import Array, Point, UnevaluableError

_EXTRA_POINTS = 4
_MAX_SIZE = 1000
# Checks integrate and simulate at these points, which is inaccurate at a larger scale.
_MAX_SCALE = 1e6


def choose_test_points(
    space: StatisticalModel | Assumptions,
    conditions: Iterable[sp.Basic] = (),
    count: int = 4,
    n: int | None = None,
    relevant_formulas: Iterable[sp.Basic] = (),
    seed: int = 0,
) -> list[Point]:
    """Return moderate values of every parameter, constant and size; none if none seem feasible.

    The first point is generic, and one is at integers. The symbols of `relevant_formulas` get
    values too, and points are added until each of their branches, and each integer at which they
    divide by zero, is covered. If the model or those formulas contain a constant far from 1, two
    more points are at its scale and its inverse. `n` requests the least sample size from n on that
    `conditions` allow. Conditions on the data are left to `sampling.draw_datasets`.
    """
    relevant_formulas = tuple(relevant_formulas)
    assumptions = space.assumptions if isinstance(space, StatisticalModel) else space
    stated = assumptions.add_conditions(*conditions).conditions
    symbols = set().union(*(e.free_symbols for e in (*stated, *relevant_formulas)))
    sizes: list[sp.Symbol] = []
    if isinstance(space, StatisticalModel):
        symbols = (symbols | set(space.symbols.values())) - {s.variable for s in space.factors}
        sizes = list(dict.fromkeys(s.size for s in space.factors if s.size.is_Symbol))
    applicable_conditions = tuple(
        c for c in stated if not c.has(Summary) and c.free_symbols <= symbols
    )
    branch_switches = (
        s for e in relevant_formulas for s in list_switches(e) if s.free_symbols <= symbols
    )
    cheap_switches = tuple(dict.fromkeys(s for s in branch_switches if not _is_costly(s)))
    ordered = tuple(sorted(symbols, key=lambda s: (not s.is_integer, s.name, s.is_Dummy)))
    pool = partial(_build_candidate_pool, ordered, sizes=tuple(sizes), n=n, seed=seed)
    chosen = _select_points(
        ordered, applicable_conditions, tuple(sizes), cheap_switches, count, n, seed
    )
    if count > 1 and chosen:
        distant = _sample_remaining_branches(
            chosen, cheap_switches, lambda side: pool((*applicable_conditions, side))
        )
        chosen += tuple(p for p in distant if all(p[size] <= _MAX_SIZE for size in sizes))
        families = [s.family for s in space.factors] if isinstance(space, StatisticalModel) else []
        formulas = (*relevant_formulas, *(e for f in families for e in (f.density, f.low, f.high)))
        for scale in _find_scales(formulas):
            chosen += _get_first_generic_point(pool(applicable_conditions, scale=scale))
    return [dict(point) for point in chosen]


def _sample_remaining_branches(
    chosen: Sequence[Point],
    branch_switches: Sequence[Switch],
    draw: Callable[[sp.Basic], CandidatePoints],
) -> tuple[Point, ...]:
    """Return a point for each side of a branch that is too distant for `chosen` to include."""
    added: tuple[Point, ...] = ()
    for switch in [switch for switch in branch_switches if switch.kind == "branch"][:_EXTRA_POINTS]:
        with np.errstate(all="ignore"), suppress(UnevaluableError):
            signs = {
                float(np.sign(switch.evaluate_difference(create_float_evaluator(point))))
                for point in (*chosen, *added)
            }
            for sign, relation in ((1, sp.Gt), (-1, sp.Lt)):
                if sign not in signs:
                    added += _get_first_generic_point(
                        draw(relation(switch.left, switch.right, evaluate=False))
                    )
    return added


def _get_first_generic_point(pool: CandidatePoints) -> tuple[Point, ...]:
    return tuple(_get_point(pool, row) for row in np.flatnonzero(pool.kinds == GENERIC)[:1])


def _get_point(pool: CandidatePoints, row: int) -> Point:
    return {s: (int if s.is_integer else float)(column[row]) for s, column in pool.columns.items()}


def _find_scales(formulas: Iterable[sp.Basic]) -> tuple[float, ...]:
    """Return the most extreme scale in an exponent, comparison or endpoint, and its inverse."""
    parts = (
        part for f in formulas for part in ([f] if f.is_Rational else _collect_scaled_parts(f))
    )
    scales = [max(scale, 1 / scale) for scale in list_extreme_scales(parts, _MAX_SCALE)]
    return (max(scales), 1 / max(scales)) if scales else ()


@lru_cache(maxsize=8192)
def _collect_scaled_parts(formula: sp.Basic) -> frozenset[sp.Basic]:
    """Return the arguments of the exponentials and comparisons in `formula`."""
    if isinstance(formula, sp.exp | sp.Rel):
        return frozenset(formula.args)
    return frozenset().union(*map(_collect_scaled_parts, formula.args))


def _is_costly(switch: Switch) -> bool:
    return any(side.has(Summary, sp.Integral, sp.Sum, sp.Derivative) for side in switch[1:])


@lru_cache(maxsize=256)
def _select_points(
    symbols: tuple[sp.Symbol, ...],
    conditions: tuple[sp.Basic, ...],
    sizes: tuple[sp.Symbol, ...],
    branch_switches: tuple[Switch, ...],
    count: int,
    n: int | None,
    seed: int,
) -> tuple[Point, ...]:
    pool = _build_candidate_pool(symbols, conditions, sizes, n, seed)
    if not len(pool.kinds):
        return ()
    with np.errstate(all="ignore"):
        required, preferred = (
            _list_required_features(pool, branch_switches),
            _list_preferred_features(pool),
        )
    chosen = (
        tuple(_get_point(pool, row).items())
        for row in select_covering_rows(
            required, preferred, count, pool.kinds == GENERIC, _EXTRA_POINTS * (count > 1)
        )
    )
    return tuple(dict(point) for point in dict.fromkeys(chosen))


@lru_cache(maxsize=128)
def _build_candidate_pool(
    symbols: tuple[sp.Symbol, ...],
    conditions: tuple[sp.Basic, ...],
    sizes: tuple[sp.Symbol, ...],
    n: int | None,
    seed: int,
    scale: float = 1.0,
) -> CandidatePoints:
    # Avoid a sample size of 1 if possible: most estimators need two observations.
    pool = draw_candidates(symbols, conditions, {}, seed, dict.fromkeys(sizes, n or 2), scale)
    if sizes and not len(pool.kinds):
        pool = draw_candidates(symbols, conditions, {}, seed, {})
    if n is None or not sizes or not len(pool.kinds):
        return pool
    total = np.sum([pool.columns[size] for size in sizes], axis=0)
    return pool.select_rows(total <= total.min() + (len(sizes) > 1))


def _list_required_features(
    pool: CandidatePoints, branch_switches: Sequence[Switch]
) -> list[Array]:
    floats, generic = create_float_evaluator(pool.columns), pool.kinds == GENERIC
    features = [pool.kinds == INTEGER]
    for switch in branch_switches:
        try:
            difference = switch.evaluate_difference(floats)
        except UnevaluableError:
            continue
        features += [generic & (difference > 0), generic & (difference < 0)]
        if switch.kind != "steps":
            features.append(
                (difference == 0) & ((pool.kinds <= INTEGER) | (switch.kind == "equality"))
            )
    return features


def _list_preferred_features(pool: CandidatePoints) -> list[Array]:
    """Return masks for both signs, both sides of 1, and both extremes, which lie near any bound."""
    features = []
    for column in pool.columns.values():
        ordered = np.sort(column)
        low, high = ordered[len(column) // 5], ordered[-1 - len(column) // 5]
        features += [column < 0, column > 1, np.abs(column) < 1, column <= low, column >= high]
    return [(pool.kinds == GENERIC) & feature for feature in features]


def select_covering_rows(
    required: list[Array], preferred: list[Array], count: int, first: Array, extra: int
) -> list[int]:
    """Greedily select `count` rows that cover the features, and `extra` more for `required` ones.

    Rows in the mask `first` win ties, and the result starts with one of them.
    """
    features = np.array([np.broadcast_to(f, first.shape) for f in (*required, *preferred)], float)
    features = features.reshape(-1, len(first))
    feature_weights = np.array([100.0] * len(required) + [1.0] * len(preferred))
    chosen: list[int] = []
    while len(chosen) < min(count + extra, len(first)):
        gain = feature_weights @ features + first * (0.5 if chosen else 1e6)
        gain[chosen] = -1
        row = int(gain.argmax())
        if len(chosen) >= count and gain[row] < 100:
            break
        chosen.append(row)
        feature_weights = feature_weights * (1 - features[:, row])
    return chosen

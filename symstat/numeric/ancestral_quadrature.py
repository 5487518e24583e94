"""Expectations under dependent factors, by integrating each variable given its parents."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import sympy as sp

from symstat.algebra.deadline import SizeLimitError, check_deadline
from symstat.models.factor import Factor
from symstat.models.family import Family
from symstat.numeric.density import compute_log_density
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.expectation import estimate_expectations, tabulate_parts
from symstat.numeric.summation import Atoms
from symstat.numeric.values import Array, Data, NumericEstimate, UnevaluableError, Values

# The probability of each combination of values of the variables that are still needed.
AncestralState: TypeAlias = dict[tuple[tuple[sp.Symbol, float], ...], float]

# The node counts of two Gauss rules. Their difference bounds the error of the second.
# An odd count puts a node at the mean, where integrands cancel and need more digits.
_NODE_COUNTS = (4, 6)
_MAX_STATE_SIZE = 3000
_NEGLIGIBLE_MASS = 1e-13
# A discrete variable with more rows of parents is summed for all at once, over this many values.
_MAX_SEPARATE_ROWS, _GRID_SIZE = 8, 400


def estimate_unit_sums(
    integrands: Mapping[Factor, Sequence[sp.Expr]],
    values: Values,
    covariates: Data,
    unit_count: int,
) -> list[NumericEstimate]:
    """Return E Σᵢ Σ_factors g for each position in the lists of `integrands`.

    `integrands` has every factor of one index set, parents first. Its functions g may contain the
    variables of that factor and earlier ones, and the lags.
    """
    with np.errstate(all="ignore"):
        (coarse, _, _), (value, error, scale) = (
            _accumulate_totals(integrands, values, covariates, unit_count, k) for k in _NODE_COUNTS
        )
    rows = zip(value, error + 10 * np.abs(value - coarse), scale, strict=True)
    return [NumericEstimate(float(v), float(e), float(s), "quadrature") for v, e, s in rows]


def _accumulate_totals(
    integrands: Mapping[Factor, Sequence[sp.Expr]],
    values: Values,
    covariates: Data,
    unit_count: int,
    node_count: int,
) -> Array:
    """Return three rows: the totals, their errors and their scales."""
    factors = list(integrands)
    index_set = factors[0].index_set
    lags = {lag.source: lag.symbol for lag in index_set.lags}
    columns = {s: covariates[s] for s in index_set.observations.variables if s in covariates}
    starts = ((lag.symbol, float(evaluate(lag.start, values))) for lag in index_set.lags)
    state: AncestralState = {tuple(starts): 1.0}
    totals = np.zeros((3, len(integrands[factors[0]])))
    distinct_count = unit_count if lags or columns else 1
    for unit_index in range(distinct_count):
        fixed = {**values, **{symbol: column[unit_index] for symbol, column in columns.items()}}
        for position, factor in enumerate(factors):
            rows = state if any(g != 0 for g in integrands[factor]) else {}
            if len(rows) > _MAX_SEPARATE_ROWS and factor.family.discrete:
                summed, rows = _sum_on_grid(rows, factor.family, integrands[factor], fixed)
                totals += summed
            for row, weight in rows.items():
                check_deadline()
                estimates = estimate_expectations(
                    factor.family, integrands[factor], fixed | dict(row)
                )
                totals += weight * np.array([(e.value, e.error, e.scale) for e in estimates]).T
            needed = set(lags if unit_index + 1 < distinct_count else ())
            for later in reversed(factors[position + 1 :]):
                if later.variable in needed or any(g != 0 for g in integrands[later]):
                    needed |= later.family.free_symbols | sp.Tuple(*integrands[later]).free_symbols
            state = _extend_state(state, factor.family, fixed, needed, node_count)
        state = {tuple((lags[s], v) for s, v in row): weight for row, weight in state.items()}
    return totals * unit_count / distinct_count


def _sum_on_grid(
    state: AncestralState, family: Family, functions: Sequence[sp.Expr], values: Values
) -> tuple[Array, AncestralState]:
    """Return the totals over the rows whose mass lies on a common grid, and the other rows."""
    if family.low.is_infinite or any(piece.is_point for piece in family.pieces):
        return np.zeros((3, len(functions))), state
    rows, weights = list(state), np.array([*state.values()])
    parents = {s: np.array([[dict(row)[s]] for row in rows]) for s, _ in rows[0]}
    bindings = {**values, **parents}
    x = evaluate(family.low, bindings) + np.arange(_GRID_SIZE) * np.ones((len(rows), 1))
    mass = np.exp(compute_log_density(family, bindings, x, refine=False))
    bindings[family.variable] = x
    terms = np.array([np.where(mass > 0, mass * evaluate(g, bindings), 0) for g in functions])
    missing = np.abs(mass.sum(axis=1) - 1)
    is_summed = (missing * weights < _NEGLIGIBLE_MASS * 10) & np.isfinite(terms).all(axis=(0, 2))
    value, scale = (t[:, is_summed].sum(axis=2) @ weights[is_summed] for t in (terms, abs(terms)))
    remaining = {row: state[row] for row, done in zip(rows, is_summed, strict=True) if not done}
    return np.array([value, 1e-7 * scale, scale]), remaining


def _extend_state(
    state: AncestralState, family: Family, values: Values, needed: set[sp.Symbol], node_count: int
) -> AncestralState:
    """Return the distribution of the `needed` variables among `state` and that of `family`."""
    x, extended = family.variable, defaultdict[tuple[tuple[sp.Symbol, float], ...], float](float)
    for row, weight in state.items():
        kept = tuple(pair for pair in row if pair[0] in needed)
        if x not in needed:
            extended[kept] += weight
            continue
        atoms = _discretize_family(family, {**values, **dict(row)}, node_count)
        for value, mass in zip(atoms.x, weight * atoms.mass, strict=True):
            if mass > _NEGLIGIBLE_MASS or not family.discrete:
                extended[*kept, (x, float(value))] += mass
    if len(extended) > _MAX_STATE_SIZE:
        raise SizeLimitError(
            f"a check by quadrature needs more than {_MAX_STATE_SIZE} parent values"
        )
    if x in needed and not family.discrete and all(len(row) == 1 for row in extended):
        mixture = Atoms(np.array([row[0][1] for row in extended]), np.array([*extended.values()]))
        rule = _build_gauss_rule(mixture, node_count)
        return {((x, float(v)),): float(mass) for v, mass in zip(rule.x, rule.mass, strict=True)}
    return extended


def _discretize_family(family: Family, values: Values, node_count: int) -> Atoms:
    """Return the atoms of a discrete `family`, or else its Gauss rule."""
    nodes, masses = [], []
    for part in tabulate_parts(family, values):
        shape = part.shape
        if isinstance(shape, Atoms):
            nodes.append(shape.x)
            masses.append(shape.mass)
        elif not part.rounded and len(shape.t) > 1:
            nodes.append(shape.mapping.compute_nodes(shape.t).x)
            masses.append(np.exp(shape.log_density) * (shape.t[1] - shape.t[0]))
    if not abs(sum(mass.sum() for mass in masses) - 1) < 1e-8:
        raise UnevaluableError(f"the distribution of {family.variable} has no quadrature rule")
    x, mass = np.concatenate(nodes), np.concatenate(masses)
    atoms = Atoms(x[mass > 1e-40], mass[mass > 1e-40])
    return atoms if family.discrete else _build_gauss_rule(atoms, node_count)


def _build_gauss_rule(measure: Atoms, node_count: int) -> Atoms:
    """Return the rule with the first 2·`node_count` moments of `measure`, by Lanczos' method."""
    if len(measure.x) <= node_count:
        return measure
    total = measure.mass.sum()
    center = measure.mass @ measure.x / total
    offsets, basis = measure.x - center, np.sqrt(measure.mass / total)[:, None]
    for _ in range(node_count - 1):
        basis, _ = np.linalg.qr(np.column_stack([basis, offsets * basis[:, -1]]))
    nodes, vectors = np.linalg.eigh(basis.T @ (offsets[:, None] * basis))
    return Atoms(center + nodes, total * vectors[0] ** 2)

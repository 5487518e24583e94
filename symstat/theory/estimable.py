"""The information in parameters with linearly independent scores, and its variance bound."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import product

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.matrices import solve_linear
from symstat.algebra.sample import Summary
from symstat.algebra.simplify import compute_cost, is_zero, simplify
from symstat.algebra.sums import sum_over
from symstat.engine.solver import DeclinedError
from symstat.models.model import StatisticalModel
from symstat.records import record
from symstat.theory.inverse import compute_inverse_quadratic_form, invert_by_cofactors

_MAX_INVERTED_COST = 420
# Two covariates have five sums, and three have nine.
_MAX_SUMS = 8


@record
class ReducedInformation:
    """The information and the target's gradient in parameters whose scores are independent."""

    indices: tuple[int, ...]
    matrix: sp.ImmutableMatrix
    gradient: tuple[sp.Expr, ...]
    # A direction in which the likelihood is constant and the target is not.
    null_direction: tuple[sp.Expr, ...] | None = None


def has_complex_entries(matrix: sp.ImmutableMatrix) -> bool:
    """Return whether the entries of `matrix` should be treated as opaque symbols.

    Nothing cancels among integrals, long formulas, or sums of products of several covariates.
    """
    is_large = matrix.rows > 1 and sum(map(compute_cost, matrix)) > _MAX_INVERTED_COST
    return bool(
        is_large or len(matrix.atoms(Summary)) > _MAX_SUMS or matrix.has(sp.Integral, sp.Sum)
    )


@lru_cache(maxsize=64)
def invert_information(
    matrix: sp.ImmutableMatrix, assumptions: Assumptions
) -> sp.ImmutableMatrix | None:
    if not has_complex_entries(matrix):
        return invert_by_cofactors(matrix, assumptions)
    names = {entry: sp.Dummy() for entry in dict.fromkeys(matrix) if entry != 0}
    inverted = invert_by_cofactors(
        matrix.applyfunc(lambda entry: names.get(entry, entry)), Assumptions()
    )
    return inverted and inverted.xreplace({name: entry for entry, name in names.items()})


def compute_variance_bound(reduced: ReducedInformation, assumptions: Assumptions) -> sp.Expr:
    if not reduced.indices:
        return sp.S.Zero
    if not has_complex_entries(reduced.matrix):
        return compute_inverse_quadratic_form(reduced.gradient, reduced.matrix, assumptions)
    inverted, components = (
        invert_information(reduced.matrix, assumptions),
        list(enumerate(reduced.gradient)),
    )
    assert inverted is not None
    pairs = product(components, repeat=2)
    return sp.Add(*(g * h * inverted[i, j] for (i, g), (j, h) in pairs if 0 not in (g, h)))


def reduce_to_full_rank(
    full_matrix: sp.ImmutableMatrix, gradient: Sequence[sp.Expr], assumptions: Assumptions
) -> ReducedInformation:
    indices = list(range(full_matrix.rows))
    if invert_information(full_matrix, assumptions) is None:
        indices = []
        for k in range(full_matrix.rows):
            if (
                invert_information(full_matrix.extract([*indices, k], [*indices, k]), assumptions)
                is not None
            ):
                indices.append(k)
    matrix, null_direction = full_matrix.extract(indices, indices), None
    for k in (k for k in range(full_matrix.rows) if k not in indices):
        weights = (
            invert_information(matrix, assumptions) * full_matrix.extract(indices, [k])
            if indices
            else []
        )
        direction = {k: sp.S.One} | {
            j: simplify(-w, assumptions) for j, w in zip(indices, weights, strict=True)
        }
        if not is_zero(sp.Add(*(step * gradient[j] for j, step in direction.items())), assumptions):
            null_direction = tuple(direction.get(j, sp.S.Zero) for j in range(full_matrix.rows))
    return ReducedInformation(
        tuple(indices), matrix, tuple(gradient[k] for k in indices), null_direction
    )


def eliminate_other_units(
    matrix: sp.ImmutableMatrix, model: StatisticalModel, assumptions: Assumptions
) -> sp.ImmutableMatrix:
    """Return the information for the parameters of one unit and the shared ones, with the indexed
    parameters of the other units unknown: a Schur complement of the full matrix.
    """
    result = sp.Matrix(matrix)
    shared = [
        k for k, theta in enumerate(model.parameters) if theta not in model.indexed_parameters
    ]
    for units in model.index_sets if shared else ():
        if not (
            unit_indices := [model.parameters.index(s) for s in units.get_symbols("parameter")]
        ):
            continue
        coupling = matrix.extract(unit_indices, shared)
        if (
            weights := solve_linear(
                matrix.extract(unit_indices, unit_indices), coupling, assumptions
            )
        ) is None:
            raise DeclinedError("the information for {} is singular", model.indexed_parameters)
        for (i, row), (j, column) in product(enumerate(shared), repeat=2):
            loss = simplify((coupling.T * weights)[i, j], assumptions)
            result[row, column] -= sum_over(loss, units.observations) - loss
    return sp.ImmutableMatrix(result)

"""The inverse of an information matrix, and the variances that it gives to targets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import product

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.matrices import compute_determinant, invert_matrix
from symstat.algebra.rational_functions import list_generators
from symstat.algebra.sample import Summary
from symstat.algebra.simplify import compute_cost, simplify_special_functions
from symstat.calculus.singularities import add_limit_cases, remove_limit_cases

_MAX_FUNCTIONS = 2
_MAX_SIMPLIFIED_COST = 90


def simplify_entry(value: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Simplify `value`, a combination of matrix entries, if that lowers its cost.

    With many special functions nothing cancels, so a long value is returned unchanged.
    """
    functions = [gen for gen in list_generators(value) if gen.free_symbols and not gen.is_Symbol]
    if (
        len(functions) > _MAX_FUNCTIONS
        and compute_cost(value) > _MAX_SIMPLIFIED_COST
        and not value.has(Summary)
    ):
        return value
    return min(simplify_special_functions(value, assumptions), value, key=compute_cost)


def list_special_cases(matrix: sp.ImmutableMatrix) -> list[sp.Basic]:
    """Return the equations under which an entry of `matrix` has a separate formula."""
    piecewise_nodes = (
        p
        for entry in matrix
        for p in sp.ordered(entry.atoms(sp.Piecewise))
        if remove_limit_cases(p) != p
    )
    return list(
        dict.fromkeys(condition for node in piecewise_nodes for _, condition in node.args[:-1])
    )


@lru_cache(maxsize=128)
def invert_by_cofactors(
    matrix: sp.ImmutableMatrix, assumptions: Assumptions
) -> sp.ImmutableMatrix | None:
    """Return the unsimplified inverse of `matrix`, block by block, or None if it is singular."""
    return invert_matrix(
        matrix.applyfunc(remove_limit_cases),
        assumptions,
        partial(simplify_entry, assumptions=assumptions),
    )


def _evaluate_by_cases(
    formula: Callable[[sp.ImmutableMatrix, dict[sp.Symbol, sp.Expr], Assumptions], sp.Expr | None],
    matrix: sp.ImmutableMatrix,
    assumptions: Assumptions,
) -> sp.Expr | None:
    """Apply `formula` to `matrix`, with a separate case wherever an entry has one."""
    general = formula(matrix, {}, assumptions)
    if general is None:
        return None
    points = list_special_cases(matrix)
    if not points:
        return add_limit_cases(simplify_entry(general, assumptions), assumptions)
    cases = []
    for condition in points:
        point = {condition.lhs: condition.rhs}
        case_assumptions = Assumptions().add_conditions(
            *(c.xreplace(point) for c in assumptions.conditions)
        )
        special = formula(
            matrix.applyfunc(partial(_substitute_point, point)), point, case_assumptions
        )
        cases += [] if special is None else [(simplify_entry(special, case_assumptions), condition)]
    return sp.Piecewise(*cases, (simplify_entry(general, assumptions), True))


def _substitute_point(point: dict[sp.Symbol, sp.Expr], entry: sp.Expr) -> sp.Expr:
    """Substitute `point` in `entry`, selecting its case first to avoid 0/0 in the general
    formula.
    """
    chosen = entry.xreplace(
        {condition: condition.xreplace(point) for condition in entry.atoms(sp.Eq)}
    )
    return chosen.xreplace(point)


def compute_piecewise_determinant(matrix: sp.ImmutableMatrix, assumptions: Assumptions) -> sp.Expr:
    return _evaluate_by_cases(
        lambda m, *_: compute_determinant(m.applyfunc(remove_limit_cases).tolist()),
        matrix,
        assumptions,
    )


def compute_inverse(
    matrix: sp.ImmutableMatrix, assumptions: Assumptions
) -> sp.ImmutableMatrix | None:
    """Return the simplified inverse of a symmetric `matrix`, or None if it is always singular."""
    if invert_by_cofactors(matrix, assumptions) is None:
        return None
    units = sp.eye(matrix.rows).tolist()
    return sp.ImmutableMatrix(
        *matrix.shape,
        lambda i, j: _compute_bilinear_form(
            *(tuple(units[k]) for k in sorted((i, j))), matrix, assumptions
        ),
    )


def compute_inverse_quadratic_form(
    gradient: Sequence[sp.Expr], matrix: sp.ImmutableMatrix, assumptions: Assumptions
) -> sp.Expr | None:
    """Return gᵀM⁻¹g for `gradient` g and `matrix` M, or None if M is singular."""
    return _compute_bilinear_form(tuple(gradient), tuple(gradient), matrix, assumptions)


@lru_cache(maxsize=256)
def _compute_bilinear_form(
    left: tuple[sp.Expr, ...],
    right: tuple[sp.Expr, ...],
    matrix: sp.ImmutableMatrix,
    assumptions: Assumptions,
) -> sp.Expr | None:
    def evaluate_form(
        case_matrix: sp.ImmutableMatrix,
        point: dict[sp.Symbol, sp.Expr],
        case_assumptions: Assumptions,
    ) -> sp.Expr | None:
        inverted = invert_by_cofactors(case_matrix, case_assumptions)
        if inverted is None:
            return None
        pairs = product(enumerate(left), enumerate(right))
        return sp.Add(*(sp.S(g * h).xreplace(point) * inverted[i, j] for (i, g), (j, h) in pairs))

    return _evaluate_by_cases(evaluate_form, matrix, assumptions)

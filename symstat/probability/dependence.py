"""Linear relations among functions: detected numerically, then made exact."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.normal_form import split_powers, unwrap_atoms
from symstat.algebra.refine import expand_log
from symstat.algebra.simplify import is_zero, simplify
from symstat.engine.solver import DeclinedError
from symstat.numeric.evaluation.special_functions import get_mp_context
from symstat.numeric.test_points.probes import (
    DIGITS,
    evaluate_at_probes,
    find_linear_dependencies,
    recognize_rational,
)
from symstat.numeric.values import Point
from symstat.records import record


@record
class ComparisonDomain:
    """The domain on which functions of `variables` are compared.

    `cases` are substitutions that together cover it, such as the indicators' values on each piece.
    """

    variables: tuple[sp.Symbol, ...]
    assumptions: Assumptions
    probes: Sequence[Point]
    cases: Sequence[dict[sp.Basic, sp.Expr]] = ({},)

    def is_identically_zero(self, expr: sp.Expr) -> bool:
        return all(is_zero(expr.xreplace(case), self.assumptions) for case in self.cases)


def express_in_basis(
    functions: Sequence[sp.Expr], domain: ComparisonDomain
) -> list[dict[int, sp.Expr]]:
    """Return each function's coefficients on those that are independent of their predecessors."""
    rows = [evaluate_at_probes(function, domain.probes) for function in functions]
    return [
        {k: sp.S.One}
        if numeric_coefficients is None
        else compute_exact_coefficients(functions[k], functions, numeric_coefficients, domain)
        for k, numeric_coefficients in enumerate(find_linear_dependencies(rows))
    ]


def compute_exact_coefficients(
    function: sp.Expr,
    basis: Sequence[sp.Expr],
    numeric_coefficients: dict[int, Any],
    domain: ComparisonDomain,
) -> dict[int, sp.Expr]:
    constants = set().union(
        *(f.free_symbols for f in (function, *(basis[k] for k in numeric_coefficients)))
    )
    constants |= {s for case in domain.cases for value in case.values() for s in value.free_symbols}
    rational = {k: recognize_rational(value) for k, value in numeric_coefficients.items()}
    if None not in rational.values():
        residual = function - sp.Add(*(c * basis[k] for k, c in rational.items()))
        # Without constants, agreement to thirty digits at every probe is accepted as exact.
        if constants <= set(domain.variables) or domain.is_identically_zero(residual):
            return rational
    if basis[0] == 1 and constants <= set(domain.variables) and rational.get(0, 0) is None:
        # A constant term, such as log 2, need not be rational.
        with get_mp_context().workdps(DIGITS):
            power = recognize_rational(get_mp_context().exp(numeric_coefficients[0]))
        if power is not None and None not in (exact := rational | {0: sp.log(power)}).values():
            return exact
    unknowns = {k: sp.Dummy() for k in numeric_coefficients}
    residual = function - sp.Add(*(unknown * basis[k] for k, unknown in unknowns.items()))
    equations = [
        e
        for case in domain.cases
        for e in _list_numerator_coefficients(residual.xreplace(case), domain)
    ]
    for solution in sp.linsolve(equations, *unknowns.values()) if unknowns else ():
        if not solution.has(*unknowns.values()):
            return {
                k: simplify(c, domain.assumptions) for k, c in zip(unknowns, solution, strict=True)
            }
    raise DeclinedError("a linear relation involving {} could not be made exact", function)


def _list_numerator_coefficients(expr: sp.Expr, domain: ComparisonDomain) -> list[sp.Expr]:
    """Return the coefficient of each distinct function of the variables in the numerator."""
    atoms = split_powers(
        expand_log(rewrite_in_cosines(expr), domain.assumptions), domain.assumptions
    )
    by_function = defaultdict(list)
    for term in sp.Add.make_args(sp.expand(sp.together(atoms).as_numer_denom()[0], log=False)):
        coefficient, varying = term.as_independent(*domain.variables, as_Add=False)
        by_function[varying].append(unwrap_atoms(coefficient))
    return [sp.Add(*summands) for summands in by_function.values()]


def rewrite_in_cosines(expr: sp.Expr) -> sp.Expr:
    """Rewrite sin² as 1 − cos², so that the remaining powers are linearly independent."""
    return expr.replace(
        lambda e: e.is_Pow and isinstance(e.base, sp.sin) and e.exp.is_Integer and e.exp > 1,
        lambda e: (1 - sp.cos(*e.base.args) ** 2) ** (e.exp // 2) * e.base ** (e.exp % 2),
    )

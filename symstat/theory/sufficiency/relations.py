"""Relations, free of θ, among the means of functions of an observation."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement

import sympy as sp

from symstat.algebra.functions import Indicator
from symstat.algebra.normal_form import align_gammas
from symstat.algebra.sample import Sorted
from symstat.algebra.simplify import is_zero, simplify
from symstat.engine.solver import DeclinedError, NotApplicableError, Solver
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.numeric.test_points.probes import (
    build_parameter_probes,
    evaluate_at_probes,
    find_linear_dependencies,
)
from symstat.probability.dependence import ComparisonDomain, compute_exact_coefficients
from symstat.probability.expectation import FamilyExpectations
from symstat.probability.separation import (
    find_point_mass,
    list_parametric_endpoints,
    list_support_cells,
)

_MAX_MONOMIALS = 36


def find_linear_relation(
    functions: Sequence[sp.Expr], model: StatisticalModel
) -> dict[int, sp.Expr] | None:
    """Return the coefficients, free of θ and of fractions, of the first zero combination of
    `functions`.
    """
    test_points = build_parameter_probes(model, len(functions) + 3)
    if len(test_points) < len(functions) + 3 and not all(p.is_integer for p in model.parameters):
        return None
    domain = ComparisonDomain(model.parameters, model.assumptions, test_points)
    for k, expansion in enumerate(
        find_linear_dependencies([evaluate_at_probes(f, test_points) for f in functions])
    ):
        if expansion is not None:
            try:
                weights = compute_exact_coefficients(functions[k], functions, expansion, domain)
            except DeclinedError:
                return None
            weights = {j: -weight for j, weight in weights.items()} | {k: sp.S.One}
            common = sp.lcm([sp.denom(weight) for weight in weights.values()])
            weights = {
                j: simplify(common * weight, model.assumptions) for j, weight in weights.items()
            }
            total = sp.Add(*(weight * functions[j] for j, weight in weights.items()))
            return weights if is_zero(total, model.assumptions) else None
    return None


def compute_closed_form_means(
    sample: UnivariateSample, functions: Sequence[sp.Expr], model: StatisticalModel, solver: Solver
) -> list[sp.Expr]:
    """Return the means of `functions` in closed forms valid for every θ, or decline."""
    if points := list_support_cells(sample):
        sums = (
            sum(g.xreplace({sample.variable: p.low}) * p.density for p in points) for g in functions
        )
        return [simplify(total, model.assumptions) for total in sums]
    step = solver.try_solve(FamilyExpectations(sample.family, tuple(functions), model.assumptions))
    if step is None or model.assumptions.remove_implied_conditions(step.conditions):
        raise NotApplicableError
    if not all(isinstance(m, sp.Expr) and not m.has(sp.Integral, sp.Sum) for m in step.value):
        raise NotApplicableError
    return list(step.value)


def _iter_monomials(count: int, degree: int) -> Iterator[tuple[int, ...]]:
    for size in range(degree + 1):
        yield from combinations_with_replacement(range(count), size)


def find_polynomial_relation(
    values: Sequence[sp.Expr],
    symbols: Sequence[sp.Symbol],
    model: StatisticalModel,
    homogeneous: bool = False,
    max_degree: int = 5,
) -> sp.Expr | None:
    """Return a low-degree polynomial with coefficients free of θ that is zero at `values`, or
    None.
    """
    if homogeneous and values[0] != 0:
        values = [simplify(align_gammas(value / values[0]), model.assumptions) for value in values]
    for degree in range(1, max_degree + 1):
        terms = [
            m for m in _iter_monomials(len(values), degree) if not homogeneous or len(m) == degree
        ]
        if len(terms) > _MAX_MONOMIALS:
            break
        if weights := find_linear_relation(
            [math.prod((values[j] for j in m), start=sp.S.One) for m in terms], model
        ):
            return sp.Add(
                *(w * math.prod(symbols[j] for j in terms[k]) for k, w in weights.items())
            )
    return None


def iter_estimable_functions(
    sample: UnivariateSample, statistic: Sequence[sp.Expr], model: StatisticalModel, solver: Solver
) -> Iterator[tuple[list[sp.Expr], list[sp.Expr], bool]]:
    """Yield functions of one observation whose sorted values `statistic` determines, with their
    means.
    """
    x, family, count = sample.variable, sample.family, len(model.parameters)
    term = next(
        (
            c.term
            for c in statistic
            if isinstance(c, Sorted) and c.observations == sample.observations
        ),
        None,
    )
    points = list_support_cells(sample)
    if points and model.iid and len(statistic) == len(points) - 1:
        term = x
    if term is None or sample.covariates:
        return
    if family.discrete and term == x and family.low.is_number and family.low.is_finite:
        values = [p.low for p in points] or [family.low + k for k in range(count + 2)]
        masses = [p.density for p in points] or [
            find_point_mass(sample, value, model) for value in values
        ]
        if None not in masses and not list_parametric_endpoints(sample, model):
            functions = [Indicator(sp.Eq(x, value)) for value in values]
            yield functions[: count + 2], masses[: count + 2], True
    if not all(piece.density.is_polynomial(x) for piece in family.pieces):
        return
    base = term.args[0] ** 2 if isinstance(term, sp.Abs) else term
    powers = [base**k for k in range(1, count + 2)]
    try:
        yield powers[:1], compute_closed_form_means(sample, powers[:1], model, solver), False
        yield powers, compute_closed_form_means(sample, powers, model, solver), False
    except DeclinedError:
        return

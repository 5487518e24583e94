"""Cochran's and Craig's theorems for linear and quadratic forms in normal samples.

With Γ(q, r) = Σᵢ (∂q/∂xᵢ)ᵀ Var(Xᵢ) (∂r/∂xᵢ), the matrix of a quadratic form q is s times an
idempotent one exactly if Γ(q, q) = 4sq, and two forms are independent exactly if Γ(q, r) = 0.
"""

from __future__ import annotations

from functools import lru_cache

import sympy as sp

from symstat.algebra.matrix.differentials import (
    compute_differential,
    compute_jacobian,
    compute_matrix_gradient,
    make_differential_variable,
    read_coefficient,
)
from symstat.algebra.matrix.moments import UnitMoments, compute_expectation, find_degree, is_random
from symstat.algebra.matrix.nodes import MatrixSum, MatrixVariable, Structure, get_shape, is_matrix
from symstat.algebra.matrix.normal_form import is_zero_matrix, list_terms, normalize
from symstat.algebra.matrix.operations import (
    is_symmetric,
    make_quadratic_form,
    make_sum,
    make_trace,
    multiply,
    transpose,
)
from symstat.algebra.sample import SampleSum, Summary
from symstat.records import record


@record
class ScaledChiSquared:
    """`scale` times a χ² variable. If `scale` is a matrix, this is a Wishart distribution."""

    degrees_of_freedom: sp.Expr
    scale: sp.Expr
    noncentrality: sp.Expr = sp.S.Zero


def is_normal_form(statistic: sp.Expr, units: tuple[UnitMoments, ...], max_degree: int) -> bool:
    """Return whether `statistic` has at most `max_degree` in sums of normal units."""
    normal = {unit.observations for unit in units if unit.is_normal}
    random = filter(is_random, normalize(statistic).atoms(Summary))
    is_of_sums = all(
        isinstance(s, SampleSum | MatrixSum) and s.observations in normal for s in random
    )
    return is_of_sums and find_degree(normalize(statistic)) <= max_degree


def _compute_unit_gradient(form: sp.Expr, unit: UnitMoments) -> sp.Expr:
    """Return the gradient of the scalar `form` in the response of one unit."""
    x, form = unit.variable, normalize(form)
    change = make_differential_variable(x)
    terms = []
    for total in sp.ordered(form.atoms(SampleSum, MatrixSum)):
        if total.observations == unit.observations and total.term.has(x):
            structure: Structure = "symmetric" if is_symmetric(total) else "general"
            mask = (
                MatrixVariable("~sum", *get_shape(total), structure)
                if is_matrix(total)
                else sp.Dummy()
            )
            inner = compute_differential(total.term, x, change)
            outer = compute_differential(form.xreplace({total: mask}), mask, inner)
            terms.append(outer.xreplace({mask: total}))
    return read_coefficient(sp.Add(*terms), change)


def _compute_gradient_product(
    first: sp.Expr, second: sp.Expr, units: tuple[UnitMoments, ...]
) -> sp.Expr:
    terms = []
    for unit in (unit for unit in units if unit.is_normal):
        left, right = (_compute_unit_gradient(form, unit) for form in (first, second))
        if left != 0 and right != 0:
            product = normalize(multiply(transpose(left), unit.covariance, right))
            terms.append(make_sum(product, unit.observations))
    return normalize(sp.Add(*terms))


def are_independent_forms(first: sp.Expr, second: sp.Expr, units: tuple[UnitMoments, ...]) -> bool:
    """Return whether two linear or quadratic forms of any shape are proved to be independent."""
    if not all(is_normal_form(form, units, 2) for form in (first, second)):
        return False
    left, right = (
        make_trace(multiply(transpose(MatrixVariable(name, *get_shape(form))), form))
        if is_matrix(form)
        else form
        for name, form in (("~left", first), ("~right", second))
    )
    return is_zero_matrix(_compute_gradient_product(left, right, units))


@lru_cache(maxsize=64)
def find_chi_squared(form: sp.Expr, units: tuple[UnitMoments, ...]) -> ScaledChiSquared | None:
    """Return the distribution of a scalar or symmetric quadratic `form`, by Cochran's theorem."""
    if not is_normal_form(form, units, 2) or not is_symmetric(normalize(form)):
        return None
    if is_matrix(form):
        return _find_wishart(form, units)
    form, product = normalize(form), _compute_gradient_product(form, form, units)
    coefficients, multiples = _group_by_random_part(form), _group_by_random_part(product)
    key = next((key for key, c in coefficients.items() if key != 1 and not c.is_Add), None)
    if key not in multiples:
        return None
    scale = normalize(multiples[key] / (4 * coefficients[key]))
    if not is_zero_matrix(product - 4 * scale * form):
        return None
    noise_free = tuple(UnitMoments(u.observations, u.mean, sp.S.Zero, True) for u in units)
    offset = compute_expectation(form, noise_free)
    degrees = sp.factor(normalize(compute_expectation(form, units) - offset) / scale)
    return ScaledChiSquared(normalize(degrees), scale, normalize(offset / scale))


def _group_by_random_part(polynomial: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    coefficients: dict[sp.Expr, sp.Expr] = {}
    for scalar, _ in list_terms(polynomial):
        random, fixed = (
            sp.Mul(*part) for part in sp.sift(sp.Mul.make_args(scalar), is_random, binary=True)
        )
        coefficients[random] = coefficients.get(random, 0) + fixed
    return coefficients


def _find_wishart(form: sp.Expr, units: tuple[UnitMoments, ...]) -> ScaledChiSquared | None:
    """Return the central Wishart distribution of A, if each aᵀAa is aᵀVa times the same χ²."""
    direction = MatrixVariable("~direction", get_shape(form)[0])
    scalar = find_chi_squared(make_quadratic_form(direction, form), units)
    if scalar is None or scalar.noncentrality != 0 or scalar.degrees_of_freedom.has(direction):
        return None
    scale = compute_jacobian(compute_matrix_gradient(scalar.scale / 2, direction), direction)
    return None if scale.has(direction) else ScaledChiSquared(scalar.degrees_of_freedom, scale)

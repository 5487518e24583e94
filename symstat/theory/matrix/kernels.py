"""Recognizing a normal or a Wishart kernel, in a variable or a parameter, from its gradient."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symstat.algebra.matrix.differentials import compute_jacobian, compute_matrix_gradient
from symstat.algebra.matrix.moments import UnitMoments
from symstat.algebra.matrix.nodes import MatrixInverse, get_shape, has_structure, is_matrix
from symstat.algebra.matrix.normal_form import list_monomials, mask_inverted_sums, normalize
from symstat.algebra.matrix.operations import invert, make_identity
from symstat.engine.result import Nonexistent
from symstat.engine.solver import Solver
from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel
from symstat.models.scalar_view import build_scalar_view
from symstat.probability.moments import FamilyVariance, make_mean_goal
from symstat.records import record
from symstat.theory.likelihood import compute_log_density


@record
class NormalKernel:
    """A function of X whose gradient is `linear` − `precision`·X·`column_precision`.

    The last factor is 1 unless X is a matrix. A scalar or a vector has the log-density
    −(X − mean)ᵀ`precision`(X − mean)/2, up to a constant.
    """

    linear: sp.Expr
    precision: sp.Expr
    column_precision: sp.Expr = sp.S.One

    @property
    def covariance(self) -> sp.Expr:
        return normalize(invert(self.precision))

    @property
    def mean(self) -> sp.Expr:
        masks = mask_inverted_sums(self.precision)
        precision, linear = (e.xreplace(masks) for e in (self.precision, self.linear))
        mean = normalize(invert(precision) * linear * invert(self.column_precision))
        return normalize(mean.xreplace({mask: total for total, mask in masks.items()}))


@record
class WishartKernel:
    """The function `exponent`·log det X − tr(`rate`·X^`power`)/2, up to a constant.

    `power` is 1 for a Wishart kernel and −1 for an inverse one. For a scalar X it is any number.
    """

    exponent: sp.Expr
    rate: sp.Expr
    power: sp.Expr

    @property
    def degrees_of_freedom(self) -> sp.Expr:
        return sp.expand(
            2 * self.exponent * self.power + (get_shape(self.rate)[0] + 1) * self.power
        )


@lru_cache(maxsize=128)
def find_normal_kernel(log_kernel: sp.Expr, variable: sp.Symbol) -> NormalKernel | None:
    """Return the kernel if `log_kernel` is quadratic in `variable`. Its sign is not examined."""
    try:
        gradient = compute_matrix_gradient(log_kernel, variable)
        linear = sp.Add(*(t.value for t in list_monomials(gradient) if not t.value.has(variable)))
        left, right = _split_linear_map(normalize(linear - gradient), variable)
    except NotImplementedError:
        return None
    return (
        None
        if left == 0 or sp.Tuple(left, right).has(variable)
        else NormalKernel(linear, left, right)
    )


def _split_linear_map(image: sp.Expr, variable: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    """Return L and R such that `image` is L·`variable`·R."""
    rows, columns = get_shape(variable)
    if columns == 1:
        left, right = compute_jacobian(image, variable), sp.S.One
    else:
        sides = []
        for scalar, chain in list_monomials(image):
            if variable not in chain:
                raise NotImplementedError("the map is not a product")
            k = chain.index(variable)
            sides.append((sp.Mul(scalar, make_identity(rows), *chain[:k]), sp.Mul(*chain[k + 1 :])))
        lefts, rights = zip(*sides or [(0, 1)], strict=True)
        left, right = normalize(sp.Add(*lefts)), rights[0]
    if normalize(image - left * variable * right) != 0:
        raise NotImplementedError("the map is not a product")
    return left, right


@lru_cache(maxsize=128)
def find_wishart_kernel(log_kernel: sp.Expr, variable: sp.Symbol) -> WishartKernel | None:
    """Return the kernel in a positive scalar or a positive definite `variable`, if it has one."""
    try:
        terms = list_monomials(compute_matrix_gradient(log_kernel, variable))
    except NotImplementedError:
        return None
    exponents, rates = list[sp.Expr](), dict[sp.Expr, sp.Expr]()
    inverse = MatrixInverse(variable)
    for term in terms:
        scalar, chain = term
        if not is_matrix(variable):
            coefficient, power = scalar.as_coeff_exponent(variable)
            rate, power = -2 * coefficient / (power + 1 or 1), power + 1
        elif chain == (inverse,):
            coefficient, power = scalar, sp.S.Zero
        elif chain[0] == chain[-1] == inverse:
            identity = make_identity(get_shape(variable)[0])
            rate, power = sp.Mul(2 * scalar, identity, *chain[1:-1]), sp.S.NegativeOne
        else:
            rate, power = -2 * term.value, sp.S.One
        if power == 0:
            exponents.append(coefficient)
        else:
            rates[power] = rates.get(power, 0) + rate
    if len(rates) != 1 or sp.Tuple(*exponents, *rates.values()).has(variable):
        return None
    ((power, rate),) = rates.items()
    return (
        WishartKernel(normalize(sp.Add(*exponents)), normalize(rate), power)
        if power.is_number
        else None
    )


def find_normal_moments(factor: Factor, model: StatisticalModel) -> UnitMoments | None:
    """Return the moments of a unit of `factor` if its density is a normal kernel."""
    family = factor.family
    is_whole_space = family.continuous and len(family.pieces) == 1 and not family.support
    if not is_whole_space or get_shape(factor.variable)[1] != 1:
        return None
    kernel = find_normal_kernel(compute_log_density(factor, model), factor.variable)
    if kernel is None:
        return None
    return UnitMoments(factor.observations, kernel.mean, kernel.covariance, is_normal=True)


def find_wishart_parameters(
    factor: Factor, model: StatisticalModel
) -> tuple[sp.Expr, sp.Expr] | None:
    """Return the degrees of freedom and the scale matrix if the density is a Wishart kernel."""
    if not has_structure(factor.variable, "positive definite"):
        return None
    kernel = find_wishart_kernel(compute_log_density(factor, model), factor.variable)
    if kernel is None or kernel.power != 1:
        return None
    return kernel.degrees_of_freedom, normalize(invert(kernel.rate))


def find_unit_moments(model: StatisticalModel, solver: Solver) -> tuple[UnitMoments, ...]:
    """Return the moments of one unit of each factor for which they are found."""
    units = []
    for factor in model.factors:
        if moments := find_normal_moments(factor, model):
            units.append(moments)
        elif parameters := find_wishart_parameters(factor, model):
            degrees, scale = parameters
            units.append(UnitMoments(factor.observations, degrees * scale, scale, False, degrees))
        elif is_matrix(factor.variable):
            kernel = find_wishart_kernel(compute_log_density(factor, model), factor.variable)
            if kernel and kernel.power == -1:
                excess = kernel.degrees_of_freedom - get_shape(kernel.rate)[0] - 1
                moments = UnitMoments(factor.observations, kernel.rate / excess, None)
                units.append(replace(moments, conditions=(excess > 0,)))
        else:
            view = build_scalar_view(model, factor)
            arguments = view.factor.family, view.model.assumptions
            steps = [solver.try_solve(g(*arguments)) for g in (make_mean_goal, FamilyVariance)]
            mean, variance = (
                view.restore(step.value)
                if step and not step.conditions and not isinstance(step.value, Nonexistent)
                else None
                for step in steps
            )
            units += [UnitMoments(factor.observations, mean, variance)] if mean is not None else []
    return tuple(units)

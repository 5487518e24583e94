"""Generalized hazards whose values at shifted points are linearly dependent.

On a scale u(x) that is free of θ, take g(u) = f(u)/Q(F(u)) for a polynomial Q. If g is a sum of
exponentials, its shifts span a space of finite dimension. If g is rational in one exponential, with
one simple pole, then so do 1, g, its shifts and their products with g, except for one pole per
shift.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import compress
from typing import TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.derivative import compute_derivative
from symstat.algebra.equations import find_roots
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.normal_form import split_powers, unwrap_atoms
from symstat.algebra.rational_functions import decompose_rational
from symstat.algebra.refine import compute_log
from symstat.algebra.separation_of_variables import VariableSeparator
from symstat.algebra.simplify import is_zero, simplify
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.records import record

ExponentSet: TypeAlias = set[tuple[int, ...]]

# F in the formula of a divisor, and u in the formula of the inverse of a scale.
CDF_SYMBOL, SCALE_SYMBOL = sp.Dummy("F", real=True), sp.Dummy("u", real=True)


@record
class GeneralizedHazard:
    """`value`, in x, is the density of `scale` over `divisor`, a polynomial in `CDF_SYMBOL`.

    `shift_count` shifts of it form a dependent set, with products if it has a pole in
    `exponential`.
    """

    value: sp.Expr
    divisor: sp.Expr
    scale: sp.Expr
    inverse: sp.Expr
    shift_count: int
    exponential: sp.Expr | None

    def list_dependent_functions(self, values: list[sp.Expr]) -> list[sp.Expr]:
        """Return the dependent set, given the `values` at u and at each shift of u."""
        first, *shifted = values
        if self.exponential is None:
            return values
        return [sp.S.One, *values, *(first * value for value in shifted)]

    def clear_denominators(
        self, model: StatisticalModel
    ) -> tuple[list[sp.Expr], list[sp.Symbol], list[sp.Symbol]]:
        """Return a dependent set of polynomials free of θ, and their symbols for f and F at the
        points.
        """
        density_symbols, cdf_symbols = (
            sp.symbols(f"{c}:{self.shift_count + 1}", cls=sp.Dummy) for c in "fF"
        )
        divisors = [self.divisor.subs(CDF_SYMBOL, cdf) for cdf in cdf_symbols]
        ratios = [
            density / divisor for density, divisor in zip(density_symbols, divisors, strict=True)
        ]
        functions = [
            sp.Mul(function, *divisors) for function in self.list_dependent_functions(ratios)
        ]
        if model.has_parameter(self.divisor):
            polynomials = (
                sp.Poly(polynomial, *density_symbols, *cdf_symbols) for polynomial in functions
            )
            powers = sorted({power for polynomial in polynomials for power in polynomial.monoms()})
            functions = [
                sp.Mul(*map(sp.Pow, (*density_symbols, *cdf_symbols), power)) for power in powers
            ]
        return functions, list(density_symbols), list(cdf_symbols)


def find_generalized_hazard(
    sample: UnivariateSample, cdf: sp.Expr, model: StatisticalModel
) -> GeneralizedHazard | None:
    splitter = VariableSeparator(model.parameters, (sample.variable,), model.domain.make_strict())
    for divisor, value in _iter_hazard_candidates(sample, cdf, splitter):
        hazard = _recognize_hazard(value, divisor, splitter)
        # With θ in the divisor, several products would expand into too many products of two
        # densities.
        if hazard and not (model.has_parameter(divisor) and hazard.shift_count > 1):
            return hazard
    return None


def _iter_hazard_candidates(
    sample: UnivariateSample, cdf: sp.Expr, splitter: VariableSeparator
) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Yield each candidate Q, with f/Q(F) as a logarithmic derivative so that exponents become
    factors.
    """
    x, assumptions = sample.variable, splitter.assumptions

    def compute_log_derivative(part: sp.Expr) -> sp.Expr:
        powers = (factor.as_base_exp() for factor in sp.Mul.make_args(part) if factor.has(x))
        return sp.Add(
            *(compute_derivative(exponent * sp.log(base), x) for base, exponent in powers)
        )

    yield 1 - CDF_SYMBOL, (hazard := -compute_log_derivative(1 - cdf))
    yield CDF_SYMBOL, (reversed_hazard := compute_log_derivative(cdf))
    yield sp.S.One, sample.family.density
    yield CDF_SYMBOL * (1 - CDF_SYMBOL), hazard + reversed_hazard
    yield 1 - CDF_SYMBOL**2, (hazard + compute_log_derivative(1 + cdf)) / 2
    # Truncation adds a constant to the distribution function.
    terms = sp.Add(
        *(part.product for part in splitter.collect_terms(split_powers(cdf, assumptions)))
    )
    constant, remainder = map(unwrap_atoms, terms.as_independent(x, as_Add=True))
    if constant.has(*splitter.left):
        yield CDF_SYMBOL - simplify(constant, assumptions), compute_log_derivative(remainder)


def _recognize_hazard(
    value: sp.Expr, divisor: sp.Expr, splitter: VariableSeparator
) -> GeneralizedHazard | None:
    (x,), assumptions = splitter.right, splitter.assumptions
    split = split_powers(value, assumptions)
    varying = _split_rational_exponents(split, x)[0]
    scale = _find_common_scale([gen for gen in varying if splitter.is_mixed(gen)], splitter)
    if scale is None:
        return None
    varying, numerator_powers, denominator_powers = _split_rational_exponents(
        split / compute_derivative(scale, x), x
    )
    shifts = _count_shifts(numerator_powers, denominator_powers, [gen == scale for gen in varying])
    if shifts is None or not all(gen == scale or splitter.is_mixed(gen) for gen in varying):
        return None
    for inverse in find_roots(scale - SCALE_SYMBOL, x, Assumptions()) or ():
        if is_zero(inverse.subs(SCALE_SYMBOL, scale) - x, assumptions):
            displayed = simplify(value / compute_derivative(scale, x), assumptions)
            count, pole = shifts
            return GeneralizedHazard(
                displayed, divisor, scale, inverse, count, varying[0] if pole else None
            )
    return None


def _split_rational_exponents(
    expr: sp.Expr, x: sp.Symbol
) -> tuple[list[sp.Expr], ExponentSet, ExponentSet]:
    """Return the functions of `x` in which `expr` is rational, and their numerator and denominator
    exponents.
    """
    fraction, gens = decompose_rational(expr)
    sides = (fraction.numerator, math.prod(f**k for f, k in fraction.denominator.items()))
    numerator_powers, denominator_powers = (
        fraction.numerator.ring(side).monoms() for side in sides
    )
    used = [
        k
        for k, gen in enumerate(gens)
        if gen.has(x) and any(m[k] for m in (*numerator_powers, *denominator_powers))
    ]
    numerator_exponents, denominator_exponents = (
        {tuple(m[k] for k in used) for m in side} for side in (numerator_powers, denominator_powers)
    )
    return [unwrap_atoms(gens[k]) for k in used], numerator_exponents, denominator_exponents


def _count_shifts(
    numerator_powers: ExponentSet, denominator_powers: ExponentSet, linear: list[bool]
) -> tuple[int, bool] | None:
    """Return the number of shifts needed and whether there is a pole. `linear` flags the powers of
    u.
    """

    def compute_degree(powers: tuple[int, ...]) -> int:
        return sum(compress(powers, linear))

    if len(denominator_powers) == 1 and not any(map(compute_degree, denominator_powers)):
        rates = [not is_linear for is_linear in linear]
        degrees = {
            tuple(compress(m, rates)): compute_degree(m)
            for m in sorted(numerator_powers, key=compute_degree)
        }
        return sum(highest + 1 for highest in degrees.values()), False
    if len(linear) > 1:
        return None
    numerator_exponents, denominator_exponents = (
        [power for (power,) in side] for side in (numerator_powers, denominator_powers)
    )
    min_power = 0 if linear[0] else min(denominator_exponents)
    if max(denominator_exponents) - min_power != 1:
        return None
    width = max(max(numerator_exponents) - max(denominator_exponents), 0) + max(
        min_power - min(numerator_exponents), 0
    )
    return 2 * width + 1, True


def _find_common_scale(exponentials: list[sp.Expr], splitter: VariableSeparator) -> sp.Expr | None:
    """Return the increasing u(x) such that each of `exponentials` is exp(u·a(θ)), or None."""
    (x,), assumptions = splitter.right, splitter.assumptions
    if not all(node.is_Pow or isinstance(node, sp.exp) for node in exponentials):
        return None
    parts = [splitter.separate_product(compute_log(node, assumptions)) for node in exponentials]
    scales = {part.right if part else None for part in parts} or {x}
    scale = scales.pop()
    if (
        scale is None
        or scales
        or not (monotonicity := find_monotonic_direction(scale, x, assumptions))
    ):
        return None
    return monotonicity * scale

"""The fast paths for derivatives, factorization and signs agree with the general algorithms."""

import math
import random

import pytest
import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.derivative import compute_derivative
from symstat.algebra.functions import Indicator
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.numeric_prefilter import has_sign_change
from symstat.algebra.rational_functions import (
    RationalFunction,
    factorize_polynomial,
    get_polynomial_ring,
    wrap_polynomial,
)

a, b, p = sp.symbols("a b p", positive=True)
t = sp.Symbol("t", real=True)


@pytest.mark.parametrize(
    "expr",
    [
        a**b * sp.exp(-a * t) / sp.gamma(a),
        (1 + a * t**2) ** (-(a + 1) / 2),
        sp.log(1 - sp.exp(-((b / a) ** p))) + 3 * sp.sqrt(a + b),
        sp.Abs(t - a) / b + sp.Integral(sp.exp(-a * t**2), (t, 0, 1)),
        b * sp.sin(t),
    ],
)
def test_derivative_matches_sympy(expr):
    assert compute_derivative(expr, a) == expr.diff(a)


def generate_polynomial(rng):
    ring = get_polynomial_ring(4)
    terms = {
        tuple(rng.choice([0, 0, 1, 2]) for _ in range(4)): sp.QQ(rng.choice([-3, -1, 2]), 2)
        for _ in range(rng.randint(1, 3))
    }
    return ring.from_dict(terms)


@pytest.mark.parametrize("seed", range(25))
def test_factors_are_complete_and_cancel(seed):
    rng = random.Random(seed)
    first, second = generate_polynomial(rng), generate_polynomial(rng)
    poly = first * second ** rng.randint(1, 2)
    constant, factors = factorize_polynomial(poly)
    assert constant * math.prod(factor**k for factor, k in factors) == poly
    assert sorted(k for _, k in factors) == sorted(k for _, k in poly.factor_list()[1])
    quotient = (wrap_polynomial(poly) * wrap_polynomial(second) ** -1).cancel_factors()
    assert not quotient.denominator
    assert quotient.numerator * second == poly


def test_non_dividing_factor_is_not_cancelled():
    u, v = get_polynomial_ring(2).gens
    denominator = (wrap_polynomial(u + v) ** -1).denominator
    assert RationalFunction(u * u + v * v, denominator).cancel_factors().denominator == denominator


def test_sign_change_is_detected_only_within_the_conditions():
    assert has_sign_change(1 - p, ())
    assert not has_sign_change(1 - p, (p < 1,))
    assert not has_sign_change(a - b, (sp.Eq(a, 2 * b),))


def test_rounding_error_is_not_a_sign_change():
    assert not has_sign_change(sp.cosh(t) ** 2 - sp.sinh(t) ** 2 - 1, ())


def test_expression_with_sign_change_can_be_proved_nonzero():
    assert Assumptions().is_nonzero(1 - a / (a - b))
    assert Assumptions().add_conditions(sp.Ne(a, b)).is_nonzero(a * p - b * p)


def test_discontinuous_expression_has_no_monotonic_direction():
    assert find_monotonic_direction(a - Indicator(a > 1), a, Assumptions()) is None

"""Partial fractions over known linear factors."""

import pytest
import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.partial_fractions import compute_polynomial_part, list_pole_terms

x, a, b = sp.symbols("x a b", positive=True)


def build_polynomial(coefficients):
    return sp.Add(*(c * x**degree for degree, c in enumerate(coefficients)))


@pytest.mark.parametrize(
    ("numerator", "shifts"),
    [
        ([1], [0, 1]),
        ([1, 2, a, 0, 3], [b, 2]),
        ([0, 0, 0, 1], [a, a, b]),
        ([1, a, b, 2, a * b], [a] * 3 + [a + 1] * 3),
    ],
)
def test_terms_sum_to_the_rational_function(numerator, shifts):
    numerator, shifts = sp.sympify(numerator), sp.sympify(shifts)
    total = build_polynomial(compute_polynomial_part(numerator, shifts, Assumptions()))
    for coefficient, shift, order in list_pole_terms(numerator, shifts, Assumptions()):
        total += coefficient / (x + shift) ** order
    expected = build_polynomial(numerator) / sp.Mul(*(x + shift for shift in shifts))
    for value in range(1, 10):
        assert (total - expected).subs({x: value, a: sp.Rational(2, 7), b: 5}) == 0

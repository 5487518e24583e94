"""Selective expansion."""

import pytest
import sympy as sp

from symstat.algebra.coefficients import (
    collect_coefficients,
    list_polynomial_coefficients,
    split_power,
)

x, a, b = sp.symbols("x a b", positive=True)


def has_x(expr):
    return expr.has(x)


def test_coefficients_are_not_expanded():
    terms = collect_coefficients((x + (a + b) ** 2) ** 2 * a, has_x)
    assert terms == {x**2: a, x: 2 * a * (a + b) ** 2, 1: a * (a + b) ** 4}


def test_cancelled_terms_are_removed():
    assert collect_coefficients((x + a) * (x - a), has_x) == {x**2: 1, 1: -(a**2)}


def test_power_above_max_power_is_a_basis_function():
    assert collect_coefficients(b * (x + a) ** 3, has_x, max_power=2) == {(x + a) ** 3: b}


@pytest.mark.parametrize(
    ("power", "expected"),
    [
        (sp.exp(a * (b - x)), (sp.exp(-a * x), sp.exp(a * b))),
        (sp.Pow(x / a, b), (x**b, a**-b)),
        ((x + a) ** b, ((x + a) ** b, 1)),
    ],
)
def test_split_power_extracts_constant_factor(power, expected):
    assert split_power(power, has_x) == expected


def test_polynomial_coefficients_have_no_degree_limit():
    coefficients = list_polynomial_coefficients((1 + x**2) ** 15, x)
    assert coefficients == sp.Poly((1 + x**2) ** 15, x).all_coeffs()[::-1]

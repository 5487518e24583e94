"""The scalar root finder, on functions for which interpolation fails."""

import math

import numpy as np
import pytest
import sympy as sp

from symstat.models.family import Family
from symstat.numeric.roots import find_root, find_root_near_zero
from symstat.numeric.unbiased_cutoffs import find_upper_level_set


@pytest.mark.parametrize(
    ("function", "low", "high", "expected"),
    [
        (lambda x: x * x - 2, 0, 2, math.sqrt(2)),
        (lambda x: x * x - 2, 2, 0, math.sqrt(2)),
        (lambda x: 1e-200 * (x - 0.3), 0, 1, 0.3),
        (lambda x: np.log(x / 3e-40), 1e-40, 1e-39, 3e-40),
        (lambda x: np.log(x / 3e40), 1e40, 1e41, 3e40),
        (lambda x: np.exp(x) - 2, -30, 30, math.log(2)),
        (lambda x: np.log(x) + 1, 0, 1, 1 / math.e),
        (lambda x: (x - 0.3) ** 9, 0, 1, 0.3),
        (lambda x: 1.0 if x > 0.3 else -5.0, 0, 1, 0.3),
        (np.tan, 1, 2, math.pi / 2),
        (lambda x: x - 1, 1, 2, 1),
    ],
)
def test_find_root_locates_the_sign_change(function, low, high, expected):
    assert find_root(function, low, high) == pytest.approx(expected, rel=1e-13, abs=0)


def test_find_root_returns_nan_without_a_sign_change():
    assert math.isnan(find_root(lambda x: x * x + 1, -1, 1))
    assert math.isnan(find_root(lambda x: np.sign(x) * np.sqrt(x * x - 1), -2, 3))


def test_find_root_near_zero_widens_the_bracket():
    assert find_root_near_zero(lambda x: x - 3, (1, 2, 4)) == pytest.approx(3)
    assert math.isnan(find_root_near_zero(lambda x: x - 3, (1, 2)))


def test_upper_level_set_has_the_requested_probability_to_ten_digits():
    x = sp.Symbol("x", real=True)
    cauchy = Family.create_smooth(x, 1 / (sp.pi * (1 + x**2)), -sp.oo, sp.oo, False)
    ((low, high),) = find_upper_level_set((1 + x**2) / (1 + (x - 1) ** 2), cauchy, 0.1)
    assert (math.atan(high) - math.atan(low)) / math.pi == pytest.approx(0.1, abs=1e-11)
    (_, left), (right, _) = find_upper_level_set(x**2, cauchy, 0.1)
    assert [-left, right] == pytest.approx([math.tan(0.45 * math.pi)] * 2, rel=1e-9)

"""The maximum of a function of one variable."""

import pytest
import sympy as sp

from symstat.algebra.assumptions import Assumptions, Bounds
from symstat.calculus.maximization.context import MaximizationContext
from symstat.calculus.maximization.maximize import maximize

x, a, b = sp.symbols("x a b", positive=True)
m = sp.Symbol("m", real=True)
POSITIVE = Bounds(sp.S.Zero, sp.oo)


def maximize_over_positives(objective, assume_interior=False):
    return maximize(
        objective, x, POSITIVE, MaximizationContext(Assumptions(), Assumptions(), assume_interior)
    )


@pytest.mark.parametrize(
    ("objective", "shape", "location"),
    [
        (a * sp.log(x) - b * x, "unimodal", a / b),
        (-((x - m) ** 2), "unimodal", sp.Max(m, 0)),
        (a * sp.log(x) - x**2 / 2, "unimodal", sp.sqrt(a)),
        (-a * x, "decreasing", 0),
        (sp.log(x), "increasing", sp.oo),
        (a, "constant", 0),
    ],
)
def test_maximizer_has_expected_location(objective, shape, location):
    maximum = maximize_over_positives(objective)
    assert (maximum.shape, maximum.location, maximum.conditions) == (shape, location, ())


@pytest.mark.parametrize("assume_interior", [False, True])
def test_minimum_is_not_reported_as_maximum(assume_interior):
    assert maximize_over_positives((x - a) ** 2, assume_interior) is None


def test_pole_at_endpoint_becomes_condition_if_interior_is_assumed():
    maximum = maximize_over_positives(m * sp.log(x) - x, assume_interior=True)
    assert (maximum.location, maximum.conditions) == (m, (m > 0,))

import pytest
import sympy as sp
from sympy import exp, log, oo, sqrt

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import Indicator, Phi
from symstat.algebra.limits import LeadingOrder, compute_limit, find_leading_order, find_sign_near
from symstat.algebra.sample import Observations, SampleSum

t, m = sp.symbols("t m", real=True)
a, b, x = sp.symbols("a b x", positive=True)
n = sp.Symbol("n", positive=True, integer=True)
ASSUMPTIONS = Assumptions().add_conditions(a > 0, b > 0, x > 0)
SAMPLE = Observations(n, x)


@pytest.mark.parametrize(
    ("e", "point", "side", "expected"),
    [
        (sp.sin(t) / t, 0, "+", 1),
        (t**a * log(t), 0, "+", 0),
        (t**a * exp(-b * t), oo, "-", 0),
        ((1 + a / t) ** t, oo, "-", exp(a)),
        (1 / t - a / (exp(a * t) - 1), 0, "+", a / 2),
        (log(t) - sp.digamma(t), 0, "+", oo),
        (t * (log(t) - sp.digamma(t)), oo, "-", sp.S.Half),
        (sp.gamma(t + a) / (sp.gamma(t) * t**a), oo, "-", 1),
        (t + exp(-(t**2) / 2) / (sqrt(2 * sp.pi) * Phi(t)), -oo, "+", 0),
        (sp.besseli(1, t) / sp.besseli(0, t), oo, "-", 1),
        (1 / (t - a), a, "-", -oo),
        (sp.tan(t), sp.pi / 2, "-", oo),
        (sp.Abs(t) / t + Indicator(t < 0), 0, "-", 0),
        (sqrt(t**2 + t) - t, oo, "-", sp.S.Half),
        (exp(-(log(t) ** 2)) * t**a, oo, "-", 0),
        (SampleSum(t / (t + x), SAMPLE), oo, "-", n),
        (t**a + t**b + 1, 0, "+", 1),
        (sp.sin(t) / t, oo, "-", 0),
        (exp(m * t), oo, "-", None),
        (t**a - t**b, oo, "-", None),
        (m * t, oo, "-", None),
        (sp.sin(t), oo, "-", None),
        (SampleSum(x**t, SAMPLE), oo, "-", None),
    ],
)
def test_limit_matches_expected_value(e, point, side, expected):
    assert compute_limit(e, t, sp.S(point), side, ASSUMPTIONS) == expected


def test_leading_order_matches_expected_value():
    density = t ** (a - 1) * (1 - t**a) ** (b - 1) * log(t)
    assert find_leading_order(density, t, sp.S.Zero, "+", ASSUMPTIONS) == LeadingOrder(
        -1, a - 1, 1, 0
    )
    assert find_leading_order(density, t, sp.S.One, "-", ASSUMPTIONS) == LeadingOrder(
        -(a ** (b - 1)), b, 0, 0
    )
    assert find_leading_order(t**m * exp(-(t**a)), t, oo, "-", ASSUMPTIONS) == LeadingOrder(
        1, m, 0, -1
    )
    assert find_leading_order(m * t + 1, t, oo, "-", ASSUMPTIONS) is None


def test_sign_near_a_point_is_none_if_undetermined():
    assert find_sign_near(sp.sin(t) - t, t, sp.S.Zero, "+", ASSUMPTIONS) == -1
    assert find_sign_near(m + t, t, sp.S.Zero, "+", ASSUMPTIONS) is None

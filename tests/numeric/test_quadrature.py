"""Integrals and sums on which naive quadrature fails, against closed forms from mpmath."""

import math

import mpmath as mp
import pytest
import sympy as sp
from sympy import Abs, Rational, exp, gamma, log, oo, pi, sqrt

from symstat.algebra.functions import Indicator, Phi
from symstat.models.family import Family
from symstat.numeric.expectation import compute_total_mass, estimate_expectation, integrate

x = sp.Symbol("x", real=True)
a, b = sp.symbols("a b", real=True)
half = Rational(1, 2)


def create_family(density, low, high, discrete=False):
    return Family.create_smooth(x, density, sp.S.One * low, sp.S.One * high, discrete)


BETA = create_family(x ** (a - 1) * (1 - x) ** (b - 1) / sp.beta(a, b), 0, 1)
GAMMA = create_family(b**a * x ** (a - 1) * exp(-b * x) / gamma(a), 0, oo)
SHIFTED = create_family((x - b) ** (a - 1) * exp(b - x) / gamma(a), b, oo)
NORMAL = create_family(exp(-((x - a) ** 2) / (2 * b**2)) / (b * sqrt(2 * pi)), -oo, oo)
CAUCHY = create_family(1 / (pi * (1 + (x - a) ** 2)), -oo, oo)
PARETO = create_family(a * b**a / x ** (a + 1), b, oo)
GUMBEL = create_family(exp(-x - exp(-x)), -oo, oo)
LOGISTIC = create_family(exp(-x) / (1 + exp(-x)) ** 2, -oo, oo)
KUMARASWAMY = create_family(a * b * x ** (a - 1) * (1 - x**a) ** (b - 1), 0, 1)
LOGNORMAL = create_family(exp(-(log(x) ** 2) / 2) / (x * sqrt(2 * pi)), 0, oo)
POISSON = create_family(exp(-a) * a**x / sp.factorial(x), 0, oo, True)
GEOMETRIC = create_family(a * (1 - a) ** x, 0, oo, True)
BINOMIAL = create_family(sp.binomial(b, x) * a**x * (1 - a) ** (b - x), 0, b, True)
ZETA = create_family(x**-a / sp.zeta(a), 1, oo, True)
YULE = create_family(a * sp.beta(x, a + 1), 1, oo, True)

EXPECTATIONS = {
    "beta at 0": (BETA, log(x), 0.05, 3.1, mp.psi(0, 0.05) - mp.psi(0, 3.15)),
    "beta at 1": (BETA, log(1 - x), 3.1, 0.05, mp.psi(0, 0.05) - mp.psi(0, 3.15)),
    "narrow beta": (BETA, x, 4000, 1000, 0.8),
    "kumaraswamy": (KUMARASWAMY, log(1 - x**a), 2.5, 0.2, -5),
    "shifted pole": (SHIFTED, log(x - b), 0.3, 1.7, mp.psi(0, 0.3)),
    "barely finite": (SHIFTED, (x - b) ** -2, 2.2, 1.7, 1 / (1.2 * 0.2)),
    "huge shape": (GAMMA, x, 5000, 1e-6, 5e9),
    "tiny shape": (GAMMA, x, 0.004, 1e6, 4e-9),
    "far and narrow": (NORMAL, (x - a) ** 2, 1e4, 0.01, 1e-4),
    "wide": (NORMAL, x**4, 0, 1e6, 3e24),
    "kink": (NORMAL, Abs(x - a), 0.3, 2, 2 * math.sqrt(2 / math.pi)),
    "jumps": (NORMAL, Indicator(x**2 < 2), 0, 1, math.erf(1)),
    "narrow event": (NORMAL, Indicator(Abs(x - 1) < Rational(1, 100)), 1, 1, mp.erf(0.01 / 2**0.5)),
    "inner pole": (NORMAL, Abs(x - a) ** -half, 0.4, 1, mp.gamma(0.25) / (2**0.25 * mp.pi**0.5)),
    "normal tail": (NORMAL, log(1 - Phi(x)), 0, 1, -1),
    "floor": (GAMMA, sp.floor(x), 1, 1, 1 / (math.e - 1)),
    "heavy tail": (PARETO, x, 1.05, 2, 42),
    "cauchy": (CAUCHY, log(1 + (x - a) ** 2), 3, 0, math.log(4)),
    "gumbel": (GUMBEL, x, 0, 0, mp.euler),
    "logistic": (LOGISTIC, ((1 - exp(-x)) / (1 + exp(-x))) ** 2, 0, 0, 1 / 3),
    "poisson": (POISSON, x**2, 2.5, 0, 8.75),
    "far poisson": (POISSON, (x - a) ** 2, 5000, 0, 5000),
    "poisson at the seam": (POISSON, (x - a) ** 2, 400, 0, 400),
    "alternating": (POISSON, (-2) ** x, 0.7, 0, math.exp(-2.1)),
    "long geometric": (GEOMETRIC, x, 1e-4, 0, 9999),
    "far event": (GEOMETRIC, Indicator(x > 2000), 1e-3, 0, 0.999**2001),
    "binomial": (BINOMIAL, (x - 3) ** 2, 0.5, 6, 1.5),
    "huge binomial": (BINOMIAL, (x - a * b) ** 2, 0.3, 1e9, 2.1e8),
    "zeta": (ZETA, log(x), 1.2, 0, -mp.zeta(1.2, derivative=1) / mp.zeta(1.2)),
    "yule": (YULE, x, 1.3, 0, 1.3 / 0.3),
}


@pytest.mark.parametrize("name", EXPECTATIONS)
def test_expectation_is_confirmed_and_a_perturbed_value_refuted(name):
    family, g, first, second, expected = EXPECTATIONS[name]
    estimate = estimate_expectation(family, g, {a: first, b: second})
    assert estimate.is_consistent_with(float(expected)) is True, estimate
    assert estimate.is_consistent_with(float(expected) * (1 + 1e-4)) is False, estimate


DIVERGENT = {
    "cauchy mean": (CAUCHY, x, 0.3, 0),
    "pareto on the edge": (PARETO, x**2, 2, 1.5),
    "pole at zero": (GAMMA, 1 / x, 1, 2),
    "pole at a moving end": (SHIFTED, (x - b) ** -2, 2, 1.7),
    "strong pole": (SHIFTED, (x - b) ** -2, 0.6, 1.7),
    "inner pole": (NORMAL, 1 / x**2, 0.5, 1),
    "exponential growth": (GAMMA, exp(2 * x), 2, 1.5),
    "late growth": (LOGNORMAL, exp(x / 100), 0, 0),
    "harmonic": (ZETA, x, 2, 0),
    "geometric growth": (GEOMETRIC, 3**x, 0.5, 0),
    "infinite at an atom": (POISSON, 1 / x, 2, 0),
    "yule": (YULE, x, 0.8, 0),
}


@pytest.mark.parametrize("name", DIVERGENT)
def test_divergence_is_detected(name):
    family, g, first, second = DIVERGENT[name]
    estimate = estimate_expectation(family, g, {a: first, b: second})
    assert estimate.diverges, estimate
    assert estimate.is_consistent_with(1.0) is False


def test_logarithmic_tails_are_classified_by_convergence():
    assert integrate(1 / (x * log(x)), x, sp.E, oo, {}).diverges
    assert integrate(1 / (x * log(x) ** 2), x, sp.E, oo, {}).is_consistent_with(1)
    slow = integrate((x - 2) ** Rational(-9, 10) * log(x - 2) ** 2, x, 2, 3, {})
    assert slow.is_consistent_with(2000)


def test_logarithmic_integral_that_sympy_gets_wrong_is_correct():
    assert integrate(sqrt(1 - x) * log(1 - x), x, 0, 1, {}).is_consistent_with(-4 / 9)


def test_reversed_limits_change_the_sign():
    assert integrate(x, x, 2, 0, {}).is_consistent_with(-2)


def test_oscillating_integrand_is_inconclusive():
    assert estimate_expectation(CAUCHY, sp.cos(x), {a: 0}).is_consistent_with(math.exp(-1)) is None
    assert integrate(sp.sin(x) / x, x, 0, oo, {}).is_consistent_with(math.pi / 2) is None
    assert (
        integrate((-1) ** x / x, x, 1, oo, {}, discrete=True).is_consistent_with(-math.log(2))
        is None
    )


def test_unnormalized_density_is_inconclusive():
    family = create_family(exp(-2 * x), 0, oo)
    assert compute_total_mass(family, {}).is_consistent_with(0.5)
    assert estimate_expectation(family, x, {}).is_consistent_with(0.25) is None


def test_pole_caused_by_rounding_in_a_long_sum_is_ignored():
    r, y = sp.symbols("r y", real=True)
    term = y * sp.binomial(r + y - 1, y) * sp.beta(a + r, b + y) / sp.beta(a, b)
    estimate = integrate(term, y, 0, oo, {a: 1.305, b: 2.273, r: 0.583}, discrete=True)
    assert estimate.value == pytest.approx(0.583 * 2.273 / 0.305, rel=1e-8)


def test_sum_finds_a_sharp_distant_peak():
    expected = sum(math.exp(-2 * (k - 0.3) ** 2) for k in range(-20, 20))
    assert integrate(
        exp(-2 * (x - a) ** 2), x, -oo, oo, {a: 5000.3}, discrete=True
    ).is_consistent_with(expected)


@pytest.mark.parametrize("offset", [0, 1e-14])
def test_rounding_noise_is_distinguished_from_a_tiny_difference(offset):
    difference = (exp(-a * x) - exp(-b * x)) / (1 + x)
    actual = integrate(difference, x, 0, oo, {a: 1.0, b: 1.0 + offset})
    expected = (1.0 + offset - 1.0) * float(1 - mp.e * mp.e1(1))
    assert actual.value == pytest.approx(expected, rel=1e-6, abs=0)

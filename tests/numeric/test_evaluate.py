"""The three evaluators, against SymPy's values and SciPy's distributions."""

import math
import subprocess
import sys
from pathlib import Path

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import stats
from sympy import Rational

from symstat.algebra import sample as s
from symstat.algebra.functions import Cdf, Indicator, Law, Phi, Quantile
from symstat.models.family import Family, Piece
from symstat.notation.names import FUNCTIONS
from symstat.numeric.density import compute_log_density
from symstat.numeric.evaluation.evaluate import (
    UnevaluableError,
    create_float_evaluator,
    evaluate,
    evaluate_precisely,
)
from symstat.numeric.evaluation.log import LogEvaluator

x, y, a, b = sp.symbols("x y a b", real=True)
n, k = sp.symbols("n k", integer=True, positive=True)
X, Y = s.Observations(n, x), s.Observations(sp.Symbol("m", integer=True, positive=True), y)

TWO_ARGUMENTS = "min max atan2 binomial rf ff Beta besseli besselk besselj bessely expint zeta"
WITH_AN_ORDER = "polygamma polylog hermite legendre chebyt chebyu"
ONE_ARGUMENT = """exp log abs floor sin tan cot sec asin acos acot sinh coth sech csch asinh atanh
factorial Gamma loggamma harmonic erf erfc erfi erfinv Phi airyai lambertw ei si ellipk"""
FORMULAS = [
    *(FUNCTIONS[name](b, a) for name in TWO_ARGUMENTS.split()),
    *(FUNCTIONS[name](k, a) for name in WITH_AN_ORDER.split()),
    *(FUNCTIONS[name](a) for name in ONE_ARGUMENT.split()),
    sp.polygamma(0, a) * sp.EulerGamma - sp.gamma(-b) + sp.polygamma(1, -b),
    sp.catalan(a) + sp.catalan(k),
    sp.uppergamma(b, a) / sp.lowergamma(a, b) + sp.uppergamma(-a, b),
    sp.hyper([a], [b], -a) + sp.hyper([a, 1], [b], a) + sp.betainc(a, b, 0, a),
    sp.Piecewise((a, (a > 1) | (b < 1)), (-b, True)) * (-a) ** k,
    sp.Sum(a**x / sp.factorial(x), (x, 0, k)) + sp.Product(a + x, (x, 1, k)),
]


@pytest.mark.parametrize("formula", FORMULAS, ids=str)
def test_every_backend_matches_sympy(formula):
    exact = {a: Rational(37, 100), b: Rational(13, 5), k: sp.Integer(3)}
    expected = pytest.approx(float(formula.subs(exact).doit().evalf(20)), rel=1e-11)
    values = {symbol: float(value) for symbol, value in exact.items()}
    assert evaluate(formula, values) == expected
    assert evaluate(formula, {**values, a: np.full(50, 0.37)})[7] == expected
    assert float(evaluate_precisely(formula, exact)) == expected
    with np.errstate(all="ignore"):
        assert LogEvaluator(create_float_evaluator(values))(formula).value == expected


@pytest.mark.parametrize(
    ("statistic", "expected"),
    [
        (s.SampleSum((x - s.SampleMean(x, X)) ** 2, X) / (n - 1), 7),
        (s.SampleVariance(x, X), 7),
        (s.SampleProduct(x + a, X), 6 * 2 * 7),
        (s.SampleMax(x, X) - s.SampleMin(x, X) + s.SampleMedian(x, X), 10),
        (s.OrderStatistic(x, X, n - 1) * 10 + s.Observation(x, X, 2), 51),
        (s.SampleSum(s.SampleSum(Indicator(x < y), Y), X), 4),
        (sp.Sum(s.SampleSum(x**k, X), (k, 1, 2)), 74),
        (sp.Integral(a * s.SampleMean(x, X), (a, 0, s.SampleMax(x, X))), 72),
    ],
)
def test_statistics_evaluate_on_one_sample_and_on_replicates(statistic, expected):
    data = {x: np.array([5.0, 1, 6]), y: np.array([2.0, 7])}
    assert evaluate(statistic, {a: 1}, data) == pytest.approx(expected)
    assert float(evaluate_precisely(statistic, {a: 1}, data)) == pytest.approx(expected)
    replicates = {v: np.tile(column, (4, 1)) for v, column in data.items()}
    assert evaluate(statistic, {a: np.ones(4)}, replicates) == pytest.approx([expected] * 4)


def test_intermediate_overflow_does_not_affect_the_result():
    assert evaluate(sp.gamma(a + 2) / sp.gamma(a), {a: 170.5}) == pytest.approx(170.5 * 171.5)
    assert evaluate(sp.log(1 + sp.exp(a)), {a: 5000}) == pytest.approx(5000)
    assert evaluate(sp.log(Phi(a)), {a: -50}) == pytest.approx(stats.norm.logcdf(-50))
    bessel, extreme_values = sp.log(sp.besseli(b, a) * sp.gamma(-b)), {a: 5, b: -900}
    assert evaluate(bessel, extreme_values) == pytest.approx(
        float(evaluate_precisely(bessel, extreme_values)), rel=1e-11
    )
    data = {x: np.full(400, 1e-3)}
    assert evaluate(s.SampleProduct(x, X) ** (1 / n), {}, data) == pytest.approx(1e-3)


def test_expressions_near_one_keep_precision():
    formulas = [1 - sp.exp(-a), sp.exp(a) - 1, sp.log(1 + a), sp.exp(sp.log(1 - sp.exp(-a)) / b)]
    assert evaluate(formulas, {a: 1e-20, b: 1}) == pytest.approx([1e-20] * 4, rel=1e-12, abs=0)


def test_edge_cases_follow_conventions():
    assert evaluate(Indicator(a > 0) * sp.log(a), {a: -1}) == 0
    assert evaluate(a * sp.log(a), {a: 0}) == evaluate_precisely(a * sp.log(a), {a: 0}) == 0
    assert list(evaluate(sp.binomial(a, b), {a: [2, -1, 30], b: [3, 2, 4]})) == [0, 1, 27405]
    assert math.isnan(evaluate(sp.sqrt(a), {a: -1}))
    assert math.isnan(evaluate_precisely(sp.sqrt(a), {a: -1}))
    with pytest.raises(UnevaluableError, match="b has no value"):
        evaluate(a + b, {a: 1})


def test_a_harmonic_number_is_smooth_through_the_pole_of_zeta():
    curvature = sp.Derivative(sp.harmonic(k, a), (a, 2))
    assert evaluate(curvature, {k: 2, a: 1}) == pytest.approx(math.log(2) ** 2 / 2, rel=1e-12)
    assert evaluate(sp.harmonic(k, a), {k: 2, a: [1, 2]}) == pytest.approx([1.5, 1.25])


@pytest.mark.parametrize(("order", "z"), [(0, 0.002), (1, 2.5), (10, 0.01), (3, 90)])
def test_bessel_k_of_integer_order_has_full_precision(order, z):
    with mpmath.workdps(45):
        actual = evaluate_precisely(sp.besselk(k, a), {k: order, a: z}, digits=45)
        assert abs(actual / mpmath.besselk(order, z) - 1) < 1e-42


def test_derivatives_sums_and_integrals_are_evaluated():
    formula = sp.Derivative(sp.zeta(a), a) + sp.Sum(sp.log(k) / k**a, (k, 1, sp.oo))
    assert evaluate(formula, {a: 1.5}) == pytest.approx(0, abs=1e-8)
    assert math.isnan(evaluate(sp.Integral(1 / x, (x, 0, 1)), {}))
    damped = sp.Integral(sp.hyper([1], [2], x) * sp.exp(-2 * x), (x, 0, sp.oo))
    assert evaluate(damped, {}) == pytest.approx(math.log(2))


@pytest.mark.parametrize(
    ("name", "arguments", "reference"),
    [
        ("normal", (1, 4), stats.norm(1, 2)),
        ("student_t", (3,), stats.t(3)),
        ("chi_squared", (7,), stats.chi2(7)),
        ("gamma", (2000, 3), stats.gamma(2000, scale=1 / 3)),
        ("inverse_gamma", (2, 3), stats.invgamma(2, scale=3)),
        ("beta", (0.5, 3), stats.beta(0.5, 3)),
        ("f", (3, 8), stats.f(3, 8)),
        ("binomial", (20, 0.3), stats.binom(20, 0.3)),
        ("poisson", (4.5,), stats.poisson(4.5)),
        ("negative_binomial", (2.5, 0.3), stats.nbinom(2.5, 0.3)),
        ("noncentral_t", (5, 1.5), stats.nct(5, 1.5)),
        ("noncentral_chi_squared", (3, 2), stats.ncx2(3, 2)),
        ("noncentral_f", (3, 7, 2), stats.ncf(3, 7, 2)),
    ],
)
def test_cdf_and_quantile_match_scipy(name, arguments, reference):
    distribution = Law(name, *map(Rational, arguments))
    for p in (0.025, 0.9, np.linspace(0.001, 0.999, 30)):
        t = reference.ppf(p)
        assert evaluate(Quantile(distribution, a), {a: p}) == pytest.approx(t, rel=1e-9)
        assert evaluate(Cdf(distribution, a), {a: t}) == pytest.approx(reference.cdf(t), rel=1e-9)


@pytest.mark.parametrize(
    ("name", "arguments", "reference"),
    [
        ("weibull", (0.5, 30), stats.weibull_min(0.5, scale=30)),
        ("laplace", (-4, 2), stats.laplace(-4, 2)),
        ("triangular", (1, 5, 2), stats.triang(0.25, 1, 4)),
        ("discrete_laplace", (0.5,), stats.dlaplace(math.log(2))),
    ],
)
def test_catalog_distribution_is_evaluated_from_its_density(name, arguments, reference):
    distribution, t = Law(name, *map(Rational, arguments)), reference.ppf(0.1)
    assert evaluate(Quantile(distribution, a), {a: 0.1}) == pytest.approx(t, rel=1e-8)
    points = t + np.array([-9, 0, 2, 9])
    assert evaluate(Cdf(distribution, a), {a: points}) == pytest.approx(
        reference.cdf(points), rel=1e-8
    )


def test_log_density_is_stable_and_respects_the_support():
    gamma = Family.create_smooth(
        x, x ** (a - 1) * sp.exp(-x) / sp.gamma(a), sp.S.Zero, sp.oo, False
    )
    points = np.array([-1, 1e-200, 900, 1e6])
    assert compute_log_density(gamma, {a: 1000}, points) == pytest.approx(
        stats.gamma.logpdf(points, 1000)
    )
    normal = Family.create_smooth(
        x, sp.exp(-((x - a) ** 2) / 2) / sp.sqrt(2 * sp.pi), -sp.oo, sp.oo, False
    )
    assert compute_log_density(normal, {a: 1e9}, 1e9 + 1) == pytest.approx(
        stats.norm.logpdf(1), rel=1e-12
    )
    pieces = Piece(2 * sp.exp(-2 * x), sp.S.Zero, b), Piece(sp.exp(-2 * b), b, b, True)
    censored = Family(x, pieces[0].density, pieces)
    assert compute_log_density(censored, {b: 1.5}, [1, 1.5, 2]) == pytest.approx(
        [math.log(2) - 2, -3, -np.inf]
    )


def test_default_derivation_does_not_import_scipy():
    program = (
        "import sys; from grading import derive_json_results;"
        "[derive_json_results(f'derive {name}') "
        "for name in ('binomial', 'exponential', 'gamma', 'cauchy')];"
        "sys.exit('scipy' in sys.modules)"
    )
    tests_directory = Path(__file__).parent.parent
    process = subprocess.run([sys.executable, "-c", program], cwd=tests_directory, check=False)
    assert process.returncode == 0


def test_one_minus_power_near_one_keeps_precision():
    assert evaluate(1 - (1 - x) ** a, {x: 1e-20, a: 2.5}) == pytest.approx(2.5e-20, abs=0)
    assert evaluate(1 - (1 - x) ** a, {x: 3, a: 3}) == 9


@pytest.mark.parametrize(("order", "z"), [(0, 501), (2.5, 900), (-11, 2000)])
def test_bessel_k_is_evaluated_where_a_float_underflows(order, z):
    with np.errstate(all="ignore"):
        actual = LogEvaluator(create_float_evaluator({a: order, x: z}))(sp.besselk(a, x))
    assert actual.log == pytest.approx(float(mpmath.log(mpmath.besselk(order, z))), abs=1e-11)


def test_overflowing_float_times_underflowing_power_is_finite():
    assert evaluate(sp.Float("2.5e400") * x**400, {x: 0.1}) == pytest.approx(2.5)

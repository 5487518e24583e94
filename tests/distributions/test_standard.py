"""Each fact of each standard distribution agrees with its density."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
import sympy as sp

import symstat
from symstat.builder.named_families import build_named_family
from symstat.distributions.standard import beta, discrete, gamma, real_line
from symstat.distributions.standard.base import (
    NoncentralDistribution,
    SpecialCase,
    StandardDistribution,
)
from symstat.distributions.standard.registry import (
    DISTRIBUTION_CLASSES,
    find_distribution,
    get_distribution,
)
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.expectation import integrate

x = sp.Symbol("x", real=True)
# The arguments reach each branch of each class.
ARGUMENTS = {
    beta.BetaDistribution: ["1 1", "5/2 1", "1 5/2", "3 7/2", "3/2 5/2"],
    beta.UniformDistribution: ["-1 3"],
    beta.IrwinHallDistribution: ["1", "3", "7"],
    beta.FDistribution: ["3 8"],
    beta.NoncentralFDistribution: ["3 8 2"],
    discrete.PoissonDistribution: ["5/2"],
    discrete.BinomialDistribution: ["1 3/10", "7 3/10"],
    discrete.BernoulliDistribution: ["3/10"],
    discrete.NegativeBinomialDistribution: ["1 3/5", "5/2 3/5"],
    discrete.GeometricDistribution: ["3/5"],
    discrete.LagrangianPoissonDistribution: ["3/2 1/10"],
    discrete.LagrangianBinomialDistribution: ["3 2 1/10"],
    discrete.LogarithmicSumDistribution: ["2 1/3"],
    discrete.PositivePoissonSumDistribution: ["2 3/2"],
    gamma.GammaDistribution: ["1 3", "5/2 1/2", "5/2 3", "7/3 3"],
    gamma.ExponentialDistribution: ["3"],
    gamma.ChiSquaredDistribution: ["5"],
    gamma.NoncentralChiSquaredDistribution: ["3 2"],
    gamma.InverseGammaDistribution: ["5/2 3"],
    gamma.FirstPassageDistribution: ["3/2 0", "3/2 2"],
    gamma.InverseGaussianDistribution: ["3/2 2"],
    real_line.NormalDistribution: ["-1 3"],
    real_line.CauchyDistribution: ["-1 3"],
    real_line.StudentTDistribution: ["5"],
    real_line.LocationScaleTDistribution: ["5 -1 3"],
    real_line.NoncentralTDistribution: ["5 3/2"],
}
DISTRIBUTIONS = [
    cls(*map(sp.Rational, arguments.split()))
    for cls in DISTRIBUTION_CLASSES
    for arguments in ARGUMENTS[cls]
]
_MAX_COUNT = 45
_TAIL = sp.Rational(1, 20)


def parametrize_distributions(predicate=lambda distribution: True):
    selected = list(filter(predicate, DISTRIBUTIONS))
    return pytest.mark.parametrize(
        "distribution", selected, ids=lambda d: str(d.named_distribution)
    )


def approximate(expected):
    return pytest.approx(expected, rel=1e-7, abs=1e-9)


def evaluate_density(distribution, t):
    return float(distribution.build_density(sp.S(t)))


def integrate_density(distribution, weight=sp.S.One, high=sp.oo):
    """Return E[weight(X); X ≤ high], from the density alone."""
    high = min(sp.S(high), distribution.high)
    if distribution.is_discrete:
        counts = map(sp.Integer, range(distribution.low, min(high, _MAX_COUNT) + 1))
        return sum(float(weight.subs(x, k)) * evaluate_density(distribution, k) for k in counts)
    density = distribution.build_density(x)
    return integrate(weight * density, x, distribution.low, high, {}).value


def list_support_points(distribution):
    if distribution.is_discrete:
        return [distribution.low, distribution.low + 1]
    return [max(distribution.low, -2) + sp.Rational(k, 10) for k in (3, 8)]


def assert_same_density(first, second):
    assert (first.low, first.high) == (second.low, second.high)
    assert first.is_discrete == second.is_discrete
    for t in list_support_points(first):
        assert evaluate_density(first, t) == approximate(evaluate_density(second, t))


def test_every_class_is_registered():
    defined = {
        cls
        for module in (beta, discrete, gamma, real_line)
        for _, cls in inspect.getmembers(module, inspect.isclass)
        if issubclass(cls, StandardDistribution) and not inspect.isabstract(cls)
    }
    assert defined == set(DISTRIBUTION_CLASSES)
    assert [get_distribution(d.named_distribution) for d in DISTRIBUTIONS] == DISTRIBUTIONS
    assert find_distribution(x) is None


@parametrize_distributions()
def test_density_totals_one(distribution):
    assert integrate_density(distribution) == approximate(1)


@parametrize_distributions(lambda d: d.is_in_catalog)
def test_density_equals_the_catalog_density(distribution):
    family = build_named_family(distribution.named_distribution, x)
    assert (family.low, family.high) == (distribution.low, distribution.high)
    for t in list_support_points(distribution):
        assert float(family.density.subs(family.variable, t)) == approximate(
            evaluate_density(distribution, t)
        )


@parametrize_distributions(lambda d: d.build_cdf(x) is not None)
def test_cdf_is_the_integral_of_the_density(distribution):
    for t in list_support_points(distribution):
        expected = integrate_density(distribution, high=t)
        assert evaluate(distribution.build_cdf(t), {}) == approximate(expected)


@parametrize_distributions(lambda d: d.build_quantile(x) is not None)
def test_quantile_is_the_least_point_that_reaches_the_level(distribution):
    for level in (_TAIL, sp.Rational(4, 5)):
        quantile = sp.Rational(float(evaluate(distribution.build_quantile(level), {})))
        reached = integrate_density(distribution, high=quantile)
        if distribution.is_discrete:
            assert integrate_density(distribution, high=quantile - 1) < level <= reached
        else:
            assert reached == approximate(float(level))


@parametrize_distributions(lambda d: d.build_generating_function(x) is not None)
def test_generating_function_is_an_expectation(distribution):
    s = sp.Rational(1, 2) if distribution.is_discrete else sp.Rational(-1, 2)
    value = complex(distribution.build_generating_function(s))
    if distribution.has_moment_generating_function:
        kernel = s**x if distribution.is_discrete else sp.exp(s * x)
        assert value == approximate(integrate_density(distribution, kernel))
    else:
        # A Gaussian factor that tends to 1 makes the oscillating integral converge quickly.
        window = sp.exp(-(x**2) / 5000)
        parts = (integrate_density(distribution, f(s * x) * window) for f in (sp.cos, sp.sin))
        assert value == pytest.approx(complex(*parts), rel=5e-3)


@parametrize_distributions(lambda d: d.additive_count)
def test_additive_arguments_add_under_convolution(distribution):
    count, arguments = distribution.additive_count, distribution.arguments
    total = type(distribution)(*(2 * a for a in arguments[:count]), *arguments[count:])
    t = list_support_points(total)[1]
    weight = distribution.build_density(t - x)
    convolution = integrate_density(distribution, weight, high=t - distribution.low)
    assert convolution == approximate(float(total.build_density(t)))


@parametrize_distributions(
    lambda d: type(d).apply_affine_map is not StandardDistribution.apply_affine_map
)
def test_affine_map_follows_the_change_of_variable(distribution):
    maps = [tuple(map(sp.Integer, pair)) for pair in ((0, 3), (2, 3), (0, -3), (1, -1), (7, -1))]
    images = [(a, b, distribution.apply_affine_map(a, b, bool(b > 0))) for a, b in maps]
    assert any(image for *_, image in images)
    for shift, scale, image in images:
        for t in list_support_points(distribution) if image else ():
            jacobian = 1 if distribution.is_discrete else abs(int(scale))
            assert jacobian * evaluate_density(image, shift + scale * t) == approximate(
                evaluate_density(distribution, t)
            )


@parametrize_distributions(lambda d: d.center is not None)
def test_density_is_symmetric_about_the_center(distribution):
    for t in list_support_points(distribution):
        reflected = evaluate_density(distribution, 2 * distribution.center - t)
        assert reflected == approximate(evaluate_density(distribution, t))


@parametrize_distributions(lambda d: not d.is_discrete)
def test_only_an_exponential_density_has_a_constant_hazard(distribution):
    hazards = [
        float(distribution.build_density(t)) / (1 - integrate_density(distribution, high=t))
        for t in list_support_points(distribution)
    ]
    assert distribution.is_exponential == (hazards[0] == approximate(hazards[1]))


@parametrize_distributions(
    lambda d: d.conventional_distribution not in (None, d.named_distribution)
)
def test_conventional_distribution_has_the_same_density(distribution):
    assert_same_density(distribution, get_distribution(distribution.conventional_distribution))


@parametrize_distributions(lambda d: isinstance(d, SpecialCase))
def test_special_case_is_the_conventional_name_of_its_generalization(distribution):
    assert distribution.generalize().conventional_distribution == distribution.named_distribution


@parametrize_distributions(lambda d: isinstance(d, NoncentralDistribution))
def test_central_distribution_has_noncentrality_zero(distribution):
    at_zero = type(distribution)(*distribution.arguments[:-1], sp.S.Zero)
    assert_same_density(at_zero, distribution.central)


@parametrize_distributions(lambda d: d.build_power_series(x) is not None)
def test_power_series_gives_the_mass(distribution):
    series = distribution.build_power_series(x)
    for t in (distribution.low, distribution.low + 1, min(distribution.low + 4, distribution.high)):
        mass = series.coefficient(series.exponent, t) * series.w**t / series.total**series.exponent
        expected = evaluate_density(distribution, t)
        assert float(mass.subs(x, series.coordinate_value)) == approximate(expected)


@parametrize_distributions(lambda d: d.build_confidence_limits(x, _TAIL) is not None)
def test_confidence_limits_leave_the_tail_probability(distribution):
    count, tails = sp.S.One, []
    limits = distribution.build_confidence_limits(count, _TAIL)
    for limit in (limits.lower, limits.upper):
        if not limit.endpoint_condition:
            argument = sp.Float(float(evaluate(limit.value, {})))
            assert 0 < argument < limits.upper_bound
            at_limit = type(distribution)(*distribution.arguments[:-1], argument)
            below, at_most = (integrate_density(at_limit, high=k) for k in (count - 1, count))
            tails.append(min(at_most, 1 - below))
    assert np.array(tails) == approximate([float(_TAIL)] * max(len(tails), 1))


def test_no_theorem_compares_a_distribution_name():
    comparison = re.compile(r"""\.family(\.startswith\(| [=!]= | (not )?in \()["']""")
    sources = (Path(symstat.__file__).parent / "theory").rglob("*.py")
    assert [path.name for path in sources if comparison.search(path.read_text("utf-8"))] == []

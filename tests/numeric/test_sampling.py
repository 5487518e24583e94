"""Samples follow their density, and means of statistics have valid error bounds."""

import math

import numpy as np
import pytest
import sympy as sp
from scipy import stats

from symstat.algebra import sample as s
from symstat.algebra.deadline import SizeLimitError
from symstat.algebra.functions import Indicator
from symstat.builder.build import build_model, read_formula_in
from symstat.builder.declaration import Declaration
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.sampling import draw_data, draw_datasets, tabulate_distribution
from symstat.numeric.simulation import simulate_statistics
from symstat.numeric.statistic import estimate_statistic_mean


def build_model_and_values(text, covariates=(), **numbers):
    model = build_model(Declaration(model=text, covariates=covariates))
    return model, {model.symbols[name]: value for name, value in numbers.items()}


@pytest.mark.parametrize(
    ("text", "numbers", "reference"),
    [
        ("normal(a, b)", {"a": 300, "b": 0.01}, stats.norm(300, 0.1)),
        ("beta(a, b)", {"a": 0.05, "b": 3.1}, stats.beta(0.05, 3.1)),
        ("cauchy(a, b)", {"a": -2, "b": 3}, stats.cauchy(-2, 3)),
        ("laplace(a, b)", {"a": 1, "b": 2}, stats.laplace(1, 2)),
        ("poisson(a)", {"a": 3}, stats.poisson(3)),
        ("geometric(a)", {"a": 0.002}, stats.geom(0.002, loc=-1)),
        ("binomial(1000000, a)", {"a": 0.3}, stats.binom(10**6, 0.3)),
    ],
)
def test_draws_follow_the_density(text, numbers, reference):
    model, values = build_model_and_values(text, n=4, **numbers)
    drawn = draw_data(model, values, 25_000)[model.samples[0].variable]
    assert drawn.shape == (25_000, 4)
    for t in reference.ppf([0.01, 0.2, 0.5, 0.8, 0.99]):
        p = reference.cdf(t)
        assert abs((drawn <= t).mean() - p) < 4.5 * math.sqrt(p * (1 - p) / drawn.size)


@pytest.mark.parametrize(("text", "size"), [("exponential(a)", 500), ("poisson(a)", 10**6)])
def test_mean_of_a_large_sample_is_simulated(text, size):
    model, values = build_model_and_values(text, a=1, n=size)
    (means,) = simulate_statistics(model, [read_formula_in(model, "mean(x)")], values, 2000)
    assert stats.kstest((means - 1) * math.sqrt(size), "norm").pvalue > 1e-3


@pytest.mark.parametrize("text", ["cauchy(a, b)", "beta(a, b)"])
def test_lookup_inversion_matches_interpolation(text):
    model, values = build_model_and_values(text, a=0.3, b=2)
    table, u = tabulate_distribution(model.iid.family, values), np.linspace(0, 1, 100_001)
    chunked = np.concatenate([table.invert(part) for part in np.array_split(u, 100)])
    assert np.allclose(table.invert(u), chunked, rtol=1e-4, atol=1e-5)


def test_oversized_sample_is_rejected():
    model, values = build_model_and_values("exponential(a)", a=1, n=10**9)
    with pytest.raises(SizeLimitError):
        simulate_statistics(model, [read_formula_in(model, "mean(x)")], values, 2000)


def test_each_observation_is_drawn_at_its_own_covariate():
    model, values = build_model_and_values("y ~ normal(b*t, 1)", ("t",), b=5)
    (sample,) = model.samples
    data = draw_data(model, {**values, sample.size: 5}, 4000)
    t = data[model.symbols["t"]]
    assert len(set(t)) == 5
    assert data[sample.variable].mean(axis=0) == pytest.approx(5 * t, abs=0.08)


def test_datasets_meet_conditions_on_the_data_and_reach_each_branch():
    model, _ = build_model_and_values("poisson(a)")
    x, observations = model.samples[0].variable, model.samples[0].observations
    total = s.SampleSum(x, observations)
    trials = draw_datasets(
        model, [total > 0], relevant_formulas=[Indicator(s.SampleMin(x, observations) > 0)]
    )
    assert all(evaluate(total, *trial) > 0 for trial in trials)
    assert {bool(data[x].min() > 0) for _, data in trials} == {True, False}


MEANS = [
    ("poisson(a)", {"a": 1.3, "n": 3}, "(1 - 1/n)^sum(x)", math.exp(-1.3), "enumeration"),
    ("geometric(a)", {"a": 0.2, "n": 3}, "(n - 1)/(sum(x) + n - 1)", 0.2, "enumeration"),
    ("bernoulli(a)", {"a": 0.3, "n": 5}, "x[1]*(1 - x[2])", 0.21, "enumeration"),
    ("exponential(a)", {"a": 2, "n": 2}, "(n - 1)/sum(x)", 2, "quadrature"),
    ("exponential(a)", {"a": 2, "n": 4}, "1/sum(x)^2", 2 / 3, None),
    ("exponential(a)", {"a": 2, "n": 3}, "max(1 - 1/sum(x), 0)^(n - 1)", math.exp(-2), None),
    ("uniform(0, a)", {"a": 3, "n": 3}, "max(x) - min(x)", 1.5, "quadrature"),
    ("normal(a, b)", {"a": 1, "b": 2, "n": 4}, "var(x)", 2, None),
    ("normal(a, b)", {"a": 0, "b": 2, "n": 2}, "I(mean(x) > 1)", stats.norm.sf(1), None),
    ("normal(a, b)", {"a": 1, "b": 2, "n": 30}, "var(x)", 2, "simulation"),
    ("pareto(a, b)", {"a": 0.7, "b": 2, "n": 2}, "min(x)", 7, None),
    ("censored(exponential(a), x >= 1)", {"a": 1, "n": 2}, "mean(x)", 1 - 1 / math.e, None),
]


@pytest.mark.parametrize(("text", "numbers", "statistic", "expected", "method"), MEANS)
def test_statistic_mean_is_within_its_error_bound(text, numbers, statistic, expected, method):
    model, values = build_model_and_values(text, **numbers)
    estimate = estimate_statistic_mean(model, read_formula_in(model, statistic), values)
    assert estimate.is_consistent_with(expected) is True, estimate
    assert estimate.is_consistent_with(expected * 1.06) is False, estimate
    assert method in (None, estimate.method)


def test_callable_statistic_is_accepted_and_undefined_one_is_inconclusive():
    model, values = build_model_and_values("poisson(a)", a=1.5, n=2)
    x, observations = model.samples[0].variable, model.samples[0].observations
    assert estimate_statistic_mean(
        model, lambda data: np.prod(data[x], axis=-1), values
    ).is_consistent_with(2.25)
    assert (
        estimate_statistic_mean(
            model, sp.log(s.SampleSum(x, observations)), values
        ).is_consistent_with(1)
        is None
    )


def test_overflowing_observations_are_inconclusive():
    model, values = build_model_and_values("log_cauchy(0, s)", s=30, n=2)
    statistic = read_formula_in(model, "mean(1 - I(log(x) > 1000))")
    assert (
        estimate_statistic_mean(model, statistic, values).is_consistent_with(
            stats.cauchy.cdf(1000 / 30)
        )
        is None
    )

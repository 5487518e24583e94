"""Integer weights give the values of the expanded sample, in every evaluator."""

import numpy as np
import pytest
import sympy as sp

from symstat.algebra import sample
from symstat.numeric.chebyshev_summation import ChebyshevEvaluator
from symstat.numeric.evaluation.evaluate import evaluate, evaluate_log, evaluate_precisely
from symstat.numeric.weights import EmpiricalDistribution, count_observations, get_weights_key

x, theta = sp.symbols("x theta", real=True)
n = sp.Symbol("n", integer=True, positive=True)
OBSERVATIONS = sample.Observations(n, x)
MEDIAN = sample.SampleMedian(x, OBSERVATIONS)
FORMULAS = [
    sample.SampleSum(sp.log(x) * sp.exp(theta * x), OBSERVATIONS) / n,
    sample.SampleMean(sp.Abs(x - MEDIAN), OBSERVATIONS),
    sample.SampleProduct(x - theta, OBSERVATIONS),
    sample.SampleVariance(x, OBSERVATIONS),
    sample.SampleMedian((x - theta) ** 2, OBSERVATIONS),
    sample.SampleMax(x, OBSERVATIONS) - sample.SampleMin(x, OBSERVATIONS),
    sample.OrderStatistic(x, OBSERVATIONS, n - 2),
    sample.Observation(x, OBSERVATIONS, sp.Integer(3)),
]


def create_samples(seed, offset=0):
    generator = np.random.default_rng(seed)
    values, weights = offset + generator.uniform(0.5, 3, 5), generator.integers(1, 5, 5)
    return {x: values, get_weights_key(x): weights.astype(float)}, {x: np.repeat(values, weights)}


@pytest.mark.parametrize("formula", FORMULAS, ids=lambda formula: type(formula).__name__)
def test_weights_equal_repetition(formula):
    for seed in range(10):
        weighted, expanded = create_samples(seed)
        expected = evaluate(formula, {theta: np.array([0.7, 1.9])}, expanded)
        assert evaluate(formula, {theta: np.array([0.7, 1.9])}, weighted) == pytest.approx(expected)
        assert float(evaluate_precisely(formula, {theta: 0.7}, weighted)) == pytest.approx(
            expected.flat[0]
        )


def test_weighted_product_outside_float_range_has_a_logarithm():
    data = {x: np.array([2.0, 3.0]), get_weights_key(x): np.array([1e4, 1e5])}
    value = evaluate_log(sample.SampleProduct(x, OBSERVATIONS), {}, data)
    assert value == pytest.approx(1e4 * np.log(2) + 1e5 * np.log(3))


def test_narrow_sample_honors_weights():
    mean, mean_log = (sample.SampleMean(term, OBSERVATIONS) for term in (x, sp.log(x)))
    weighted, expanded = create_samples(0, offset=1e8)
    expected = float(evaluate_precisely(sp.log(mean) - mean_log, {}, expanded, 60))
    value = ChebyshevEvaluator.from_data(weighted)(sp.log(mean) - mean_log, {})
    assert value == pytest.approx(expected, rel=1e-9, abs=0)


def test_fractional_weights_have_a_median_and_no_ranks():
    data = {x: np.array([1.0, 2.0, 6.0]), get_weights_key(x): np.array([0.1, 0.2, 0.3])}
    assert count_observations(data, x) == 0.6
    for compute in (evaluate, evaluate_precisely):
        assert compute(MEDIAN, {}, data) == 4
        assert np.isnan(float(compute(sample.OrderStatistic(x, OBSERVATIONS, 2), {}, data)))


def test_empirical_distribution_honors_weights():
    weighted, expanded = create_samples(1)
    distribution = EmpiricalDistribution.from_column(*weighted.values())
    probabilities = np.linspace(0, 1, 30)
    expected = np.quantile(expanded[x], probabilities, method="inverted_cdf")
    assert distribution.compute_quantiles(probabilities).tolist() == expected.tolist()
    assert distribution.compute_cdf(2) == np.mean(expanded[x] <= 2)

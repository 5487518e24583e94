"""Samples whose maximum is on the boundary, tied or missing, and disconnected confidence sets."""

import numpy as np
import pytest
from grading import derive_json_results
from scipy import optimize, stats

from symstat.errors import InputError

ZERO_INFLATED = "'zero_inflated_poisson(w, lambda)' --data 1,2,3,1,0,2,2"


def test_likelihood_ratio_uses_the_boundary_maximum():
    results = derive_json_results(f"test {ZERO_INFLATED} --null 'lambda = 1' --method lr")
    assert results["statistic"]["number"] == pytest.approx(2 * (11 * np.log(11 / 7) - 4))


def test_default_interval_at_a_boundary_maximum_is_within_the_range():
    results = derive_json_results(f"interval {ZERO_INFLATED} --target w")
    assert results["lower"]["number"] == 0
    assert 0.1 < results["upper"]["number"] < 1


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("fit folded_normal 0.1,0.3,2.5,0.7,0.2", {"mu": 0, "sigma2": 1.376}),
        ("fit 'normal(mu, 1)' --where 'mu >= 0' 0.1,0.2,-0.3", {"mu": 0}),
        ("fit 'logistic(m, 1)' 0.1,-0.1,-0.7,0.7", {"m": 0}),
        ("fit 'logistic(m, 1)' --where 'm <= -1 or m >= 2' 0.1,0.3,2.5,0.7,0.2", {"m": 2}),
        ("fit 'zero_inflated_poisson(w, lambda)' 1,2,3,1,2,2", {"w": 0, "lambda": 11 / 6}),
    ],
)
def test_boundary_estimate_is_exact(command, expected):
    results = derive_json_results(command)
    for name, value in expected.items():
        assert results[f"estimate[{name}]"]["number"] == pytest.approx(value, rel=1e-10, abs=0)


@pytest.mark.parametrize("shift", [0, 100])
def test_folded_normal_far_from_zero_is_fitted(shift):
    data = shift + np.array([13.1, 14.2, 12.7, 15.5, 13.3, 14.6])
    results = derive_json_results(f"fit folded_normal {','.join(map(str, data))}")
    assert results["estimate[mu]"]["number"] == pytest.approx(data.mean())
    assert results["estimate[sigma2]"]["number"] == pytest.approx(data.var())


@pytest.mark.parametrize(
    "command",
    [
        "fit 'cauchy(m, s)' 1,1,1,4,11",
        "fit 'logistic(m, s)' 3,3,3",
        pytest.param(
            "fit 'censored(lognormal(m, v), d == 0)' 'x=1,2,5; d=0,0,1'", marks=pytest.mark.sweep
        ),
    ],
)
def test_unbounded_likelihood_gives_no_estimate(command):
    result = derive_json_results(command)["estimate[m]"]
    assert result["status"] == "none"
    assert "unbounded" in result["reason"]


def test_derive_gives_no_number_where_the_likelihood_is_unbounded():
    result = derive_json_results("derive normal --only mle --data 2,2,2")["mle[sigma2]"]
    assert "number" not in result
    assert "unbounded" in result["reason"]


@pytest.mark.parametrize(
    "command",
    [
        "derive 'uniform(t, t + 1)' --only sufficiency,mle --data 0.1,1.5",
        "derive 'uniform(t, 2*t)' --only method-of-moments --data 1,3",
        "interval 'uniform(0, t)' --where 't < 2' --data 1,3",
    ],
)
def test_impossible_data_are_refused_by_every_command(command):
    with pytest.raises(InputError, match="impossible"):
        derive_json_results(command)


@pytest.mark.parametrize(
    ("command", "name", "other"),
    [
        ("fit 'cauchy(m, 1)' 1,11", "estimate[m]", "m = 10.899"),
        ("derive 'cauchy(m, 1)' --only mle --data 1,11", "mle[m]", "m = 10.899"),
        ("fit 'triangular(0, 1, c)' 0.2,0.8", "estimate[c]", "c = 0."),
        ("fit 'binomial(m, 0.5)' --unknown m 3", "estimate[m]", "m = 6"),
        ("fit 'cauchy(m, s)' 1,11", "estimate[m]", "and s ="),
        ("fit 'logistic(m^2, 1)' 3,4,5", "estimate[m]", "m = 2"),
    ],
)
def test_tied_maxima_are_reported(command, name, other):
    reason = derive_json_results(command)[name]["reason"]
    assert "not unique" in reason
    assert other in reason


def test_score_interval_is_the_component_around_the_estimate():
    data = np.array([-1, 0.2, 0.5, 1.1, 3])

    def compute_excess(location):
        score = np.sum(2 * (data - location) / (1 + (data - location) ** 2))
        return score**2 / 2.5 - stats.chi2.ppf(0.95, 1)

    results = derive_json_results("interval 'cauchy(m, 1)' --method score --data=-1,0.2,0.5,1.1,3")
    assert results["lower"]["number"] == pytest.approx(optimize.brentq(compute_excess, -1.5, 0))
    assert results["upper"]["number"] == pytest.approx(optimize.brentq(compute_excess, 3, 3.65))
    assert "to −2.42583 and from 3.79278 to" in results["upper"]["reason"]


def test_likelihood_interval_states_a_distant_component():
    results = derive_json_results(
        "interval 'cauchy(m, 1)' --method likelihood --data=-40,40.5,41,-41,0"
    )
    assert 39 < results["lower"]["number"] < results["upper"]["number"] < 43
    assert "from −41.7932 to −39.0586" in results["upper"]["reason"]


def test_score_interval_of_a_small_sample_is_a_half_line():
    results = derive_json_results("interval 'exponential(1/t)' --n 2 --method score --data 1,3")
    assert results["lower"]["number"] == pytest.approx(2 / (1 + stats.norm.ppf(0.975) / 2**0.5))
    assert results["upper"]["number"] == "inf"


@pytest.mark.parametrize(
    ("arguments", "name", "expected"),
    [
        ("'normal(mu, 1)' --where 'mu >= 0' --data 0.1,0.2", "lower", 0),
        ("'logistic(m, 1)' --where 'm > 0' --data 0.3,0.1,0.2", "lower", 0),
        ("poisson --where 'lambda <= 2' --data 1,3", "upper", 2),
        (
            "'x ~ bernoulli(p); y ~ bernoulli(q)' --target p-q --data 'x=1,1,0;y=0,0,0,1'",
            "upper",
            1,
        ),
    ],
)
def test_default_interval_is_intersected_with_the_range(arguments, name, expected):
    assert derive_json_results(f"interval {arguments}")[name]["number"] == expected


def test_empty_interval_is_reported():
    results = derive_json_results("interval 'normal(mu, 1)' --where 'mu >= 0' --data=-5,-6")
    assert "empty" in results["upper"]["reason"]


def test_tiny_scale_is_not_mistaken_for_an_unbounded_likelihood():
    results = derive_json_results("fit 'cauchy(m, s)' 1e-12,2e-12,3e-12,4e-12,11e-12")
    expected = stats.cauchy.fit([1, 2, 3, 4, 11])[0]
    assert results["estimate[m]"]["number"] * 1e12 == pytest.approx(expected, rel=1e-3)

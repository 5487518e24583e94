"""Intervals on data agree with SciPy's, where it has the same one."""

import pytest
from scipy import stats

import symstat

X, Y = [1.42, -0.67, 2.35, 0.38, -1.21, 0.91], [0.57, 2.93, 1.24, 1.18]
TRIALS = [1, 0, 0, 1, 1, 1, 1, 0, 1, 1]


def compute_endpoints(family, target, data, **options):
    results = symstat.model(family, timeout=300).interval(target, data=data, **options).results
    return [results[name].number for name in ("lower", "upper") if name in results]


@pytest.mark.parametrize(("method", "scipy_method"), [("exact", "exact"), ("score", "wilson")])
def test_proportion_interval_matches_scipy(method, scipy_method):
    expected = stats.binomtest(sum(TRIALS), len(TRIALS)).proportion_ci(0.9, scipy_method)
    assert compute_endpoints("bernoulli", "p", TRIALS, method=method, level=0.9) == pytest.approx(
        expected
    )


def test_normal_mean_intervals_match_scipy():
    assert compute_endpoints("normal", "mu", X) == pytest.approx(
        stats.ttest_1samp(X, 0).confidence_interval()
    )
    bound = stats.ttest_1samp(X, 0, alternative="greater").confidence_interval().low
    assert compute_endpoints("normal", "mu", X, side="lower") == pytest.approx([bound])


def test_mean_difference_interval_matches_scipy():
    actual = compute_endpoints("x ~ normal(a, v); y ~ normal(b, v)", "a - b", {"x": X, "y": Y})
    assert actual == pytest.approx(stats.ttest_ind(X, Y).confidence_interval())


def test_the_bootstrap_is_close_to_scipys_percentiles():
    data = stats.expon.rvs(size=80, random_state=1)
    expected = stats.bootstrap([data], lambda x, axis: x.mean(axis), method="percentile", rng=1)
    actual = compute_endpoints("exponential(mean=theta)", "theta", data, method="bootstrap")
    assert actual == pytest.approx(expected.confidence_interval, rel=0.02)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"level": 95}, "between 0 and 1"),
        ({"method": "bootstrap"}, "--data"),
        ({"method": "shortest", "side": "upper"}, "one-sided"),
    ],
)
def test_invalid_options_are_rejected(options, cause):
    with pytest.raises(symstat.InputError, match=cause):
        symstat.model("exponential").interval(**options)

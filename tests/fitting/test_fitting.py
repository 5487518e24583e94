import numpy as np
import pytest
from scipy import stats

import symstat
from symstat.api.execution import execute_request
from symstat.api.requests import make_request
from symstat.engine.solver import Solver
from symstat.errors import InputError


def fit_model(family, data, options=None, **declared):
    return symstat.model(family, **declared).fit(data, **(options or {})).results


def create_generator():
    return np.random.default_rng(1)


@pytest.mark.parametrize("shape", [0.05, 5000])
def test_extreme_gamma_shapes_match_scipy(shape):
    data = create_generator().gamma(shape, size=80)
    results = fit_model("gamma(a, b)", data)
    assert results["estimate[a]"].number == pytest.approx(
        stats.gamma.fit(data, floc=0)[0], rel=1e-7
    )


@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, 1e-9)])
def test_the_fit_does_not_depend_on_the_units(shift, scale):
    data = np.round(create_generator().logistic(size=50), 3)
    location, spread = stats.logistic.fit(data)
    results = fit_model("logistic(m, s)", shift + scale * data)
    assert (results["estimate[m]"].number - shift) / scale == pytest.approx(location, abs=1e-5)
    assert results["estimate[s]"].number / scale == pytest.approx(spread, rel=1e-5)
    assert results["stderr[m]"].number / scale == pytest.approx(spread * (3 / 50) ** 0.5, rel=1e-5)


@pytest.mark.parametrize("size", [50, 6000])
@pytest.mark.parametrize("center", [3000, 1e9])
def test_a_scale_family_with_a_tiny_spread_tends_to_its_location_family(center, size):
    noise = np.round(create_generator().normal(size=size), 3)
    results = fit_model("weibull(k, s)", center + noise)
    spread = stats.gumbel_l.fit(noise)[1]
    assert center / results["estimate[k]"].number == pytest.approx(spread, rel=10 / center + 1e-6)


@pytest.mark.parametrize(
    ("family", "power"),
    [("gamma(a, b)", 2), ("inverse_gaussian(b, a)", 3)],
    ids=["root", "formula"],
)
def test_narrow_data_are_fitted_in_high_precision(family, power):
    data = 1e9 + create_generator().normal(size=6000)
    results = fit_model(family, data)
    assert results["estimate[a]"].number == pytest.approx(1e9**power / data.var(), rel=1e-6)
    normal = stats.norm.logpdf(data, data.mean(), data.std()).sum()
    assert results["loglikelihood"].number == pytest.approx(normal, abs=1e-3)


@pytest.mark.parametrize("center", [1e6, 1e9])
def test_standard_errors_are_accurate_with_near_singular_information(center):
    data = center + create_generator().normal(size=2000)
    results = symstat.model("gamma(a, b)").fit(data, target=["a", "a/b"]).results
    shape = results["estimate[a]"].number
    assert results["stderr[a]"].number == pytest.approx(shape * np.sqrt(2 / 2000), rel=1e-7)
    assert results["stderr[a/b]"].number == pytest.approx(data.std() / np.sqrt(2000), rel=1e-5)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_missing_maximum_is_detected_at_any_scale(unit):
    results = fit_model("lomax(a, b)", unit * create_generator().gamma(2, size=20_000))
    assert results["estimate[b]"].status == "none"


def test_a_large_sample_is_fitted_to_full_precision():
    data = 1e9 * create_generator().weibull(2.5, size=70_000)
    results = fit_model("weibull(k, s)", data)
    k, s = results["estimate[k]"].number, results["estimate[s]"].number
    logs = np.log(data / s)
    assert 1 / k + logs.mean() - (np.exp(k * logs) * logs).mean() == pytest.approx(0, abs=1e-9)
    expected = stats.weibull_min.logpdf(data, k, scale=s).sum()
    assert results["loglikelihood"].number == pytest.approx(expected, rel=1e-12)


def test_fit_returns_the_highest_of_several_maxima():
    data = np.array([-30, -20, -10, 0, 10, 40, 40.1, 40.2])
    grid = np.linspace(-40, 50, 90_001)
    best = grid[stats.cauchy.logpdf(data, grid[:, None]).sum(axis=1).argmax()]
    assert fit_model("cauchy(m, 1)", data)["estimate[m]"].number == pytest.approx(best, abs=1e-3)


def test_a_maximum_on_the_boundary_has_no_standard_error():
    declared = {"density": "(1 + t*x)/2", "support": "-1 < x < 1", "where": "-1 <= t <= 1"}
    results = fit_model(None, [0.5, 0.7, 0.1], **declared)
    assert results["estimate[t]"].number == 1
    assert results["stderr[t]"].status == "none"


@pytest.mark.parametrize(
    ("family", "data", "declared"),
    [
        ("lomax", [1.0, 1.2, 0.9, 1.1, 1.4], {}),
        ("normal", [2.0, 2.0, 2.0], {}),
        ("gamma", [2.0, 2.0, 2.0], {}),
        ("y ~ bernoulli(1/(1 + exp(-a - b*t)))", "y=0,0,1,1; t=1,2,3,4", {"covariate": "t"}),
    ],
)
def test_data_without_a_maximum_give_no_loglikelihood(family, data, declared):
    assert fit_model(family, data, **declared)["loglikelihood"].status == "none"


def test_impossible_data_are_refused():
    with pytest.raises(InputError, match="impossible"):
        fit_model("uniform(t, t + 1)", [0.1, 1.5])


def test_integer_parameter_matches_exhaustive_search():
    data = [3, 5, 4, 6, 2, 5]
    best = max(range(6, 99), key=lambda m: stats.binom.logpmf(data, m, 0.2).sum())
    assert fit_model("binomial(m, 0.2)", data, unknown="m")["estimate[m]"].number == best


def test_targets_bias_bootstrap_and_ranking_match_references():
    data = create_generator().exponential(2, size=60)
    options = {"target": "1/r", "bias": True, "bootstrap": 200, "versus": ["normal", "rayleigh"]}
    results = fit_model("exponential(r)", data, options)
    assert results["stderr[1/r]"].number == pytest.approx(data.mean() / 60**0.5)
    assert results["corrected[r]"].number == pytest.approx(59 / data.sum())
    half_width = 1.96 * data.std() / 60**0.5
    assert results["lower[1/r]"].number == pytest.approx(
        data.mean() - half_width, abs=half_width / 3
    )
    assert results["upper[1/r]"].number == pytest.approx(
        data.mean() + half_width, abs=half_width / 3
    )
    assert results["ranking"].answer.startswith("exponential(r)")
    normal = 4 - 2 * stats.norm.logpdf(data, data.mean(), data.std()).sum()
    assert results["aic[normal]"].number == pytest.approx(normal)


def test_derive_gives_numbers_beside_its_formulas():
    data = create_generator().gamma(3, size=30)
    results = symstat.model("gamma(a, b)").derive("mle", data=data).results
    assert 1 / results["mle[b]"].number == pytest.approx(stats.gamma.fit(data, floc=0)[2])


def test_figures_follow_the_data():
    data = create_generator().gamma(3, size=200)
    figures = ("histogram", "ecdf", "qq", "profile")
    request = make_request("fit", {"model": "gamma", "data": data})
    *_, last = execute_request(request, Solver(), False, {"figures": figures})
    histogram, ecdf, qq, profile = (figure.traces for figure in last.page.figures)
    assert np.trapezoid(histogram[1].ys, histogram[1].xs) == pytest.approx(1)
    assert np.abs(np.subtract(ecdf[0].ys, ecdf[1].ys)).max() < 0.08
    assert qq[0].ys == pytest.approx(np.sort(data))
    maximizer = profile[0].xs[np.argmax(profile[0].ys)]
    assert maximizer == pytest.approx(stats.gamma.fit(data, floc=0)[0])

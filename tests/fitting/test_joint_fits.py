"""Fits of joint and latent-variable models, compared with SciPy."""

import numpy as np
import pytest
from scipy import optimize, stats

import symstat
from symstat.builder.build import build_model
from symstat.builder.declaration import Declaration
from symstat.errors import InputError
from symstat.io.load import load_data

MIXTURE = "z ~ bernoulli(p); x | z ~ normal(z*mu + (1 - z)*nu, sigma2)"
DIRICHLET = "(x, y, z) ~ dirichlet(a, b, c)"
MULTINOMIAL = "(x, y, z) ~ multinomial({}, p, q, 1 - p - q)"


def get_numbers(fit, kind, names):
    return np.array([fit.results[f"{kind}[{name}]"].number for name in names])


def test_bivariate_normal_fit_matches_scipy():
    rows = np.random.default_rng(0).multivariate_normal([1, -2], [[2, 0.8], [0.8, 1]], 60)
    model = symstat.model("(x, y) ~ bivariate_normal(mu_x, mu_y, v_x, v_y, rho)")
    fit = model.fit({"x": rows[:, 0], "y": rows[:, 1]})
    mean, covariance = stats.multivariate_normal.fit(rows)
    correlation = stats.pearsonr(*rows.T).statistic
    estimates = get_numbers(fit, "estimate", ["mu_x", "mu_y", "v_x", "v_y", "rho"])
    assert estimates == pytest.approx([*mean, *np.diag(covariance), correlation])
    expected = stats.multivariate_normal(mean, covariance).logpdf(rows).sum()
    assert fit.results["loglikelihood"].number == pytest.approx(expected)
    assert fit.results["stderr[rho]"].number == pytest.approx((1 - correlation**2) / np.sqrt(60))


def test_em_fit_of_a_mixture_matches_direct_maximization():
    generator = np.random.default_rng(1)
    x = generator.normal(np.where(generator.random(200) < 0.3, 4, 0), 1)

    def compute_negative_loglikelihood(point):
        p, mu, nu, sigma = point
        density = p * stats.norm.pdf(x, mu, sigma) + (1 - p) * stats.norm.pdf(x, nu, sigma)
        return -np.log(density).sum()

    bounds = [(0.01, 0.99), (None, None), (None, None), (0.1, None)]
    expected = optimize.minimize(compute_negative_loglikelihood, [0.3, 4, 0, 1], bounds=bounds)
    fit = symstat.model(MIXTURE, latent="z").fit(x, method="em")
    assert fit.results["loglikelihood"].number == pytest.approx(-expected.fun)
    means = sorted(get_numbers(fit, "estimate", ["mu", "nu"]))
    assert means == pytest.approx(sorted(expected.x[1:3]), abs=1e-3)


def test_em_fit_of_censored_data_matches_scipy():
    x = np.minimum(np.random.default_rng(2).normal(1, 2, 80), 2)
    fit = symstat.model("censored(normal(mu, sigma2), x >= 2)").fit(x, method="em")
    mu, sigma = stats.norm.fit(stats.CensoredData.right_censored(x, x >= 2))
    assert get_numbers(fit, "estimate", ["mu", "sigma2"]) == pytest.approx([mu, sigma**2], 1e-3)


def test_em_fit_without_missing_data_is_unsolved():
    result = symstat.model("poisson").fit([2, 0, 3], method="em").results["estimate[lambda]"]
    assert result.status == "unsolved"
    assert "no latent variable" in str(result.reason)


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (DIRICHLET, "x=.2,.3,.1; y=.3,.3,.1; z=.5,.42,.1", "item 2 .* is 1.02; expected 1 .and 1"),
        (MULTINOMIAL.format(7), "x=2,4; y=3,1; z=2,3", "item 2 .* is 8; expected 7"),
        (MULTINOMIAL.format("m"), "x=2,4; y=3,1; z=2,3", "item 2 .* is 8; expected 7, since m"),
        (DIRICHLET, "x=.2,.3; y=.3,.3; z=.5", "z has 1; expected 2"),
    ],
)
def test_components_with_a_wrong_total_are_refused(model, data, message):
    with pytest.raises(InputError, match=message):
        load_data(build_model(Declaration(model)), data)


@pytest.mark.parametrize("last_column", ["", "; z=0.33,0.501", "; z=NA,0.5"])
def test_last_component_may_be_rounded_or_missing(last_column):
    data = load_data(build_model(Declaration(DIRICHLET)), "x=0.33,0.2; y=0.33,0.3" + last_column)
    assert [list(column) for column in data.values()] == [[0.33, 0.2], [0.33, 0.3]]

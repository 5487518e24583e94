"""Fits of models with vectors agree with statsmodels, and Python callers get matrix expressions."""

import numpy as np
import pytest
import sympy as sp

import symstat
from symstat.errors import InputError

GENERATOR = np.random.default_rng(4)
DESIGN = np.column_stack([np.ones(60), GENERATOR.integers(20, 70, 60), GENERATOR.uniform(0, 3, 60)])
PREDICTOR = DESIGN @ [-1.0, 0.01, 0.5]
COUNTS = GENERATOR.poisson(np.exp(PREDICTOR))
SUCCESSES = 1.0 * (GENERATOR.logistic(size=60) < PREDICTOR)


def create_regression(family):
    return symstat.model(f"y ~ {family}", covariate="z", where="z, beta in R^p")


@pytest.mark.parametrize(
    ("family", "response", "reference_family", "link"),
    [
        ("poisson(exp(dot(z, beta)))", COUNTS, "Poisson", "Log"),
        ("bernoulli(logistic(dot(z, beta)))", SUCCESSES, "Binomial", "Logit"),
        ("bernoulli(Phi(dot(z, beta)))", SUCCESSES, "Binomial", "Probit"),
        ("normal(dot(z, beta), sigma2)", PREDICTOR + np.sin(np.arange(60)), "Gaussian", "Identity"),
    ],
)
def test_generalized_linear_model_agrees_with_statsmodels(family, response, reference_family, link):
    sm = pytest.importorskip("statsmodels.api")
    results = create_regression(family).fit({"y": response, "z": DESIGN}).results
    scale = results["estimate[sigma2]"].number if "sigma2" in family else 1.0
    reference = getattr(sm.families, reference_family)(getattr(sm.families.links, link)())
    expected = sm.GLM(response, DESIGN, reference).fit(tol=1e-13, scale=scale)
    assert results["estimate[beta]"].number == pytest.approx(expected.params, rel=1e-6)
    assert results["stderr[beta]"].number == pytest.approx(expected.bse, rel=1e-6)
    assert results["loglikelihood"].number == pytest.approx(expected.llf)


def test_separated_responses_have_no_estimate():
    data = {"y": 1.0 * (DESIGN[:, 2] > 1.5), "z": DESIGN}
    results = create_regression("bernoulli(logistic(dot(z, beta)))").fit(data).results
    assert results["estimate[beta]"].number is None
    assert "no maximum" in results["estimate[beta]"].reason
    assert results["stderr[beta]"].status == "unsolved"


def test_covariance_has_the_standard_errors_of_a_wishart_matrix():
    sample = DESIGN[:, 1:]
    results = symstat.model("multivariate_normal").fit(sample).results
    covariance = np.cov(sample.T, ddof=0)
    variances = (covariance**2 + np.outer(np.diag(covariance), np.diag(covariance))) / len(sample)
    np.testing.assert_allclose(results["estimate[Sigma]"].number, covariance)
    np.testing.assert_allclose(results["stderr[Sigma]"].number, np.sqrt(variances))


def test_data_outside_the_support_are_refused():
    with pytest.raises(InputError, match="outside the support"):
        create_regression("poisson(exp(dot(z, beta)))").fit({"y": COUNTS - 1, "z": DESIGN})


def test_python_results_are_matrix_expressions_that_evaluate():
    model = create_regression("normal(dot(z, beta), sigma2)")
    estimator = model.mle()["beta"]
    assert isinstance(estimator, sp.MatrixExpr)
    assert tuple(map(str, estimator.shape)) == ("p", "1")
    expected = np.linalg.lstsq(DESIGN, COUNTS, rcond=None)[0]
    np.testing.assert_allclose(model.evaluate(estimator, y=COUNTS, z=DESIGN), expected)


def test_regression_on_named_covariates_agrees_with_statsmodels():
    sm = pytest.importorskip("statsmodels.api")
    data = {
        "y": PREDICTOR + np.sin(np.arange(60)),
        "t": DESIGN[:, 1],
        "u": DESIGN[:, 2],
        "w": COUNTS,
    }
    model = symstat.model("y ~ normal(a + b*t + c*u + g*w, sigma2)", covariate="t,u,w")
    expected = sm.OLS(data["y"], np.column_stack([DESIGN, COUNTS])).fit()
    for null, reference in (("c = 0", "x2 = 0"), ("b = 0, g = 0", "x1 = 0, x3 = 0")):
        p_value = model.test(null, data=data).results["p_value"].number
        assert p_value == pytest.approx(expected.f_test(reference).pvalue)
    limits = model.interval("b", data=data).results
    assert [limits[name].number for name in ("lower", "upper")] == pytest.approx(
        expected.conf_int()[1]
    )


def test_sample_has_the_given_moments_and_prints_in_latex():
    model, covariance = symstat.model("multivariate_normal"), [[2, -1], [-1, 3]]
    sample = model.sample(20_000, seed=1, mu=[1, 2], Sigma=covariance)
    estimates = model.evaluate(model.mle(), sample)
    np.testing.assert_allclose(estimates[model.parameters[1]], covariance, atol=0.1)
    np.testing.assert_allclose(estimates["mu"], [1, 2], atol=0.05)
    assert r"\sum" in sp.latex(model.loglikelihood())

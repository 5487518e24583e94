"""Whole derivations against their transcripts. `pytest --update-golden` rewrites tests/golden/."""

from pathlib import Path

import pytest

from symstat.render.formats import write_page

GOLDEN_DIRECTORY = Path(__file__).parent / "golden"
COMMAND_LINES = {
    "derive-poisson": "derive poisson --target 'exp(-lambda)'",
    "derive-normal": "derive normal",
    "derive-gamma": "derive gamma --only score,information,crlb,mle",
    "derive-uniform": "derive 'uniform(0, theta)'",
    "derive-pareto": "derive pareto --only sufficiency,mle",
    "derive-laplace": "derive laplace --only information,mle",
    "derive-cauchy": "derive 'cauchy(theta, 1)' --only information,sufficiency,mle",
    "derive-curved-normal": "derive 'normal(theta, theta^2)' --only exponential-family,sufficiency",
    "derive-restricted-range": "derive 'normal(mu, 1)' --where 'mu >= 0' --only mle",
    "derive-regression": "derive 'y ~ normal(a + b*t, sigma2)' --covariate t --only mle,crlb",
    "derive-censored": "derive 'censored(exponential(theta), x >= c)' --only information,mle",
    "derive-moments": "derive 'geometric(p)' --only moments,method-of-moments",
    "derive-asymptotics": "derive 'exponential(theta)' --only asymptotics,entropy",
    "derive-identifiability": "derive 'normal(a + b, 1)' --only identifiability",
    "derive-misspecification": "derive poisson --only misspecification --truth 'geometric(p)'",
    "estimator-maximum": "estimator 'uniform(0, theta)' 'max(x)' --target theta",
    "estimator-variance": "estimator normal 'var(x)' --target sigma2",
    "compare-shrinkage": "compare bernoulli 'mean(x)' '(sum(x) + 1)/(n + 2)' --target p",
    "check-wrong-bound": "check gamma 'crlb[beta]' 'beta^2/(n*alpha)'",
    "test-monotone-ratio": "test 'exponential(theta)' --null 'theta <= 1'",
    "test-randomized": "test bernoulli --null 'p <= 1/2' --n 10",
    "test-student": "test normal --null 'mu = 0'",
    "test-wald": "test poisson --null 'lambda = 2' --method wald",
    "interval-pivot": "interval normal --target sigma2",
    "interval-endpoint": "interval 'uniform(0, theta)' --target theta",
    "interval-score": "interval bernoulli --target p --method score",
    "bayes-conjugate": "bayes bernoulli --prior 'p ~ beta(r, s)'",
    "bayes-jeffreys": "bayes poisson --prior jeffreys",
    "bayes-normal": "bayes 'normal(mu, 1)' --prior 'mu ~ normal(m, v)'",
    "fit-weibull": "fit weibull 0.83,2.41,1.37,0.29,3.16,1.92",
}


@pytest.mark.parametrize("name", COMMAND_LINES)
def test_derivation_matches_its_transcript(name, derived, request):
    command_line, path = COMMAND_LINES[name], GOLDEN_DIRECTORY / f"{name}.txt"
    transcript = f"$ symstat {command_line}\n\n{write_page(derived(command_line), 'text')}"
    if request.config.getoption("update_golden"):
        path.write_text(transcript, "utf-8")
    assert transcript == path.read_text("utf-8")

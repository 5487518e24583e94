"""Steps that are only premises, and lines that serve a result which was not requested."""

import pytest
from page_symbols import list_undefined_symbols

from symstat.render.formats import write_page
from symstat.render.options import RenderOptions

STUDENT = "test normal --null 'mu <= 0'"
RATE = "test exponential --null 'lambda <= 1'"
ANOVA = "test 'x ~ normal(a, v); y ~ normal(b, v); z ~ normal(c, v)' --null 'a = b and b = c'"
POSTERIOR = "bayes poisson --prior 'lambda ~ gamma(2, 1)' --data 3,1,4,2,2 --only posterior"
POISSON_UMVUE = "derive poisson --only umvue --target"
WALD = "test poisson --method wald --only statistic --null"

# A command line, a phrase that its steps contain, and a phrase that they omit.
CASES = [
    ("derive exponential --only umvue", "T = ΣXᵢ is complete and sufficient", "minimal"),
    ("derive exponential --only umvue,sufficiency", "minimal sufficient", "is that of an exp"),
    ("interval normal --target mu", "By Cochran's theorem", "Split the sum of squares"),
    ("estimator normal 'var(x)' --only density", "Split the sum of squares", "Hence"),
    ("interval poisson --method wald", "−E[∂²ℓ/∂λ²] = E[ΣXᵢ/λ²] = n/λ", "log f(x)"),
    # The brief information cites the log-likelihood, which this page does not have.
    ("derive poisson --only crlb", "Since E[X] = λ", "∂²ℓ"),
    ("derive exponential --only mle", "L(λ) = ∏", "the MLE solves"),
    ("derive 'y ~ normal(b*t, v)' --covariate t --only mle", "Σ(Yᵢ − b̂tᵢ)²", "Σⱼ"),
    ("estimator 'normal(mu, 1)' 'mean(x)^2' --only variance", "6μ² E[Z²]/n + E[Z⁴]/n²", "∫"),
    ("compare normal 'var(x)' '(n - 1)/n*var(x)' --target sigma2", "Similarly,", "Split"),
    (f"{STUDENT} --only rejection_region", "Z = √n X̄/σ ~ N(0, 1)", "Noncentral"),
    (f"{STUDENT} --only power", "δ = √n μ/σ", "p-value"),
    (f"{RATE} --power 0.9 --at 'lambda = 2' --only sample_size", "power function", "p-value"),
    (f"{RATE} --data 0.1,0.2 --only rejection_region", "H₀ is rejected", "power function"),
    ("test 'uniform(0, theta)' --null 'theta <= 1'", "(t/θ)ⁿ", "Differentiating"),
    (ANOVA, "U = (n_x (X̄ − ã)²", "where D"),
    ("bayes 'normal(mu, 1)' --prior 'mu ~ normal(m, v)'", "exp{−(μ − μₙ)²/(2σₙ²)}", "Σⱼ"),
    ("fit poisson 0:5,1:3 --only estimate", "n = 8 and Σxᵢ = 3", "L(λ)"),
    (POSTERIOR, "Gamma(14, 6)", "marginal"),
    ("derive bernoulli --target 'p*(1-p)' --only umvue", "Divide by 2 to obtain", "Multiply"),
    (f"{POISSON_UMVUE} 'lambda^2*exp(-lambda)'", "Multiply by 2 to obtain", "Divide"),
    (f"{POISSON_UMVUE} 'lambda^2*exp(-lambda)/2'", "I(X₁ = 2)", "to obtain the mean"),
    ("derive 'uniform(-theta, theta)' --only mle", "where θ ≥ maxᵢ |xᵢ|", "(1/(2θ))ⁿ"),
    ("derive 'cauchy(theta, 1)' --only sufficient", "an equation in x − θ alone", "complete"),
    (f"{WALD} 'lambda = 2'", "W = (λ̂ − 2)² I(λ̂)", "delta method"),
    (f"{WALD} 'log(lambda) = 0'", "By the delta method", "estimated variance of"),
    ("estimator bernoulli 'x[1]/2' --target p --only bias,variance,mse", "MSE", "Variance By ("),
]


def format_steps(page, detail="full"):
    options = RenderOptions(detail=detail, checks=False, summary=False)
    return " ".join(write_page(page, "text", options).split())


@pytest.mark.parametrize(("command_line", "expected", "omitted"), CASES)
def test_page_shows_what_its_results_need(derived, command_line, expected, omitted):
    page = derived(command_line)
    assert expected in format_steps(page)
    assert omitted not in format_steps(page)
    assert not list_undefined_symbols(page)


def test_outline_states_optimality(derived):
    outline = format_steps(derived(RATE), "outline")
    assert "so the ratio is decreasing in ΣXᵢ" in outline
    assert "small values of ΣXᵢ is uniformly most powerful" in outline


def test_simple_alternative_has_its_power(derived):
    page = derived("test exponential --null 'lambda = 1' --alternative 'lambda = 2'")
    assert "β(2) = P(χ²₂ₙ ≤ 2χ²_(2n,0.95))" in format_steps(page)


def test_interval_limits_have_equal_decimals(derived):
    page = derived("interval normal --target mu --data 9.8,10.4,10.1,9.5,10.7,10.1")
    assert "[9.655, 10.545]" in format_steps(page)

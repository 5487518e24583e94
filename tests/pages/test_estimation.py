"""The calculations that the pages of `derive` display for estimation and sufficiency."""

import pytest

UNIFORM = "derive 'uniform(0, theta)' --only sufficiency,umvue"
BERNOULLI = "derive bernoulli --target p --target 'p^2' --target 'p*(1 - p)'"
EXPONENTIAL = "derive exponential --data 1,2,4"
GAMMA = "derive gamma --only mle,method-of-moments"
NEGATIVE_BINOMIAL = "derive 'negative_binomial(r, p)' --known r --only umvue"
REGRESSION = "derive 'y ~ normal(a + b*t, sigma2)' --covariate t --only mle"
EXPECTED_DISPLAYS = [
    (UNIFORM, "h(x) = I(x₍₁₎ ≥ 0)"),
    (UNIFORM, "f(x; θ)/f(y; θ) = I(x₍ₙ₎ ≤ θ)/I(y₍ₙ₎ ≤ θ)"),
    (UNIFORM, "∫₀^θ u(t) tⁿ⁻¹ dt = 0"),
    (UNIFORM, "u(θ) θⁿ⁻¹ = 0"),
    (UNIFORM, "∫₀^θ tⁿ dt = nθ/(n + 1)"),
    ("derive 'discrete_uniform(theta)' --only sufficiency", "u(θ) (θⁿ − (θ − 1)ⁿ) = 0"),
    ("derive 'uniform(a, b)' --only umvue --target a", "u(a, b) (b − a)ⁿ⁻² = 0"),
    ("derive 'uniform(a, b)' --only umvue --target a", "E[X₍₁₎] = (na + b)/(n + 1)"),
    ("derive shifted_exponential --only sufficiency", "u(s, μ) w(s, μ) e^(−λs) ds = 0"),
    (BERNOULLI, "f(x; p)/f(y; p) = (p/(1 − p))^(Σxᵢ−Σyᵢ)"),
    (BERNOULLI, "complete if the values of the natural parameter contain an open set"),
    (BERNOULLI, "Var(W) ≥ τ₂′(p)²/I(p)"),
    (BERNOULLI, "C(n − 2, t − 2)/C(n, t) = t(t − 1)/(n(n − 1))"),
    (BERNOULLI, "δ₂ = T(T − 1)/(n(n − 1))"),
    (BERNOULLI, "2t(n − t)/(n(n − 1))"),
    ("derive poisson --only umvue --target 'lambda^2'", "E[T(T − 1)] = Σ_(t=0)^∞ t(t − 1)"),
    (EXPONENTIAL, "∂ log f(x)/∂λ = 1/λ − x"),
    (EXPONENTIAL, "n/λ − Σxᵢ = 0"),
    (EXPONENTIAL, "∂²ℓ/∂λ² = −n/λ² < 0"),
    (EXPONENTIAL, "∫₀^∞ tⁿ⁻²e^(−λt) dt = λ/(n − 1)"),
    (EXPONENTIAL, "λ̂ ≈ 0.4286"),
    (EXPONENTIAL, "δ ≈ 0.2857"),
    ("derive 'uniform(theta, theta + 1)' --only sufficiency", "X₍ₙ₎ − X₍₁₎ = Z₍ₙ₎ − Z₍₁₎"),
    ("derive 'normal(mu, 1)' --only umvue --target 'mu^2'", "E[X̄²] = Var(X̄) + (E[X̄])²"),
    (NEGATIVE_BINOMIAL, "δ(t) = C(nr + t − 2, t)/C(nr + t − 1, t)"),
    (GAMMA, "E[X] = α/β and Var(X) = α/β²"),
    (GAMMA, "α̃ = X̄²/M₂"),
    (REGRESSION, "Σ tᵢ(yᵢ − a − btᵢ) = 0"),
    ("estimator bernoulli 'sum(x)'", "= 1/C(n, t)"),
]


@pytest.mark.parametrize(("command_line", "expected"), EXPECTED_DISPLAYS)
def test_page_displays_the_calculation(command_line, expected, render_text):
    assert expected in render_text(command_line)


def test_factor_and_completeness_function_have_different_names(render_text):
    text = render_text(UNIFORM)
    assert "g(T; θ)" in text
    assert "E[u(T)]" in text
    assert "E[g(" not in text
    assert "E[h(" not in text


def test_summary_writes_a_profiled_estimate_with_hats(render_text):
    summary = render_text(GAMMA).split("Summary")[1]
    assert "β̂ = α̂/X̄" in summary
    assert "the same root" not in summary


def test_indicator_is_conditioned_without_the_umvue(render_text):
    text = render_text("estimator bernoulli 'I(x[1] + x[2] == 2)' --target 'p^2'")
    assert "P(X₁ + X₂ = 2 | T = t)" in text
    assert "C(n − 2, t − 2)/C(n, t) = t(t − 1)/(n(n − 1))" in text
    assert "By completeness there is only one" not in text


@pytest.mark.parametrize(("data", "is_outside"), [("0,1,2,9", True), ("1,1,3,3", False)])
def test_moment_estimate_outside_the_parameter_space_is_reported(data, is_outside, render_text):
    command_line = f"derive binomial --unknown m --only method-of-moments --data {data}"
    assert ("outside the parameter space" in render_text(command_line)) == is_outside

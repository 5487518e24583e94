"""The calculations that pages display for Bayesian inference, fits and misspecified models."""

import pytest
from grading import derive_json_results, parse_command_line
from page_symbols import list_undefined_symbols

from symstat.api.planning import build_plan
from symstat.errors import InputError
from symstat.render.formats import write_page
from symstat.render.options import RenderOptions


@pytest.fixture
def render_steps(derived):
    """Return a function from a command line to its steps, with whitespace collapsed."""
    options = RenderOptions(checks=False, summary=False)
    return lambda command_line: " ".join(write_page(derived(command_line), "text", options).split())


BETA = "bayes bernoulli --prior 'p ~ beta(r, s)'"
GAMMA = "bayes poisson --prior 'lambda ~ gamma(2, 2)' --data 2,0,3,1"
NORMAL = "bayes 'normal(mu, 1)' --prior 'mu ~ normal(m, v)' --level '1 - alpha'"
JEFFREYS = "bayes exponential --prior jeffreys"
RATE = "bayes exponential --prior 'lambda ~ gamma(r, s)' --only posterior_mean"
LINEAR_LOSS = (
    "bayes 'normal(mu, 1)' --prior flat --loss '3*max(mu - a, 0) + max(a - mu, 0)' "
    "--only bayes_estimator"
)
WEIGHTED_LOSS = (
    "bayes poisson --prior 'lambda ~ gamma(2, s)' --loss '(a - lambda)^2/lambda' "
    "--only bayes_estimator"
)
TWO_TARGETS = (
    "bayes poisson --prior flat --target lambda --target 'lambda^2' --only bayes_estimator"
)
TWO_SAMPLES = "bayes 'x ~ poisson(a); y ~ poisson(b)' --prior flat --only posterior,predictive"
FIT = "fit exponential 1.2,0.5,3.1,2.2 --target lambda --target 'exp(-lambda)' --bootstrap 50"
CENSORED_FIT = "fit 'censored(exponential(theta), d == 0)' 'x=1,2,3; d=1,0,1'"
MISSPECIFIED = "derive exponential --only misspecification --truth 'gamma(a, b)'"
DIVERGENCE = "derive poisson --only entropy,identifiability"
HAZARD = "derive 'censored(weibull(k, 1), failures = r)' --only information"
EXPECTED_DISPLAYS = [
    (BETA, "π(p | x) ∝ π(p) L(p) ∝ p^(r+Σxᵢ−1) (1 − p)^(n+s−Σxᵢ−1)"),
    (BETA, "The mean of Beta(αₙ, βₙ) is E[p | x] = αₙ/(αₙ + βₙ)"),
    (BETA, "E[p | x] = wp̂ + (1 − w) E[p] where w = n/(n + r + s)"),
    (BETA, "ρ(a | x) = E[(a − p)² | x] = Var(p | x) + (a − E[p | x])²"),
    (BETA, "R_B(π, δ) = E[p(1 − p)/(n + r + s)]"),
    (BETA, "f(1 | x) = E[p | x]"),
    (GAMMA, "the arguments of Gamma are the shape and the rate"),
    (GAMMA, "│ λ | x ~ Gamma(8, 6) │"),
    (GAMMA, "r(π, δ) ≈ 0.1667 │"),
    (GAMMA, "Given the data, 2λβₙ ~ χ²_(2αₙ)"),
    (GAMMA, "P(l ≤ λ ≤ u | x) = 0.95"),
    (GAMMA, "│ [0.5756, 2.404] │"),
    (NORMAL, "where w = nv/(nv + 1)"),
    (NORMAL, "μₙ ± z_(α/2) σₙ"),
    (JEFFREYS, "π(λ) ∝ √(I(λ)) ∝ 1/λ"),
    (LINEAR_LOSS, "μₙ = x̄"),
    (LINEAR_LOSS, "∂ρ(a | x)/∂a = P(μ ≤ a | x) − 3P(μ > a | x)"),
    (WEIGHTED_LOSS, "∂ρ(a | x)/∂a = 2(a E[1/λ | x] − 1)"),
    (WEIGHTED_LOSS, "∫₀^∞ λ^(αₙ−2) e^(−λβₙ) dλ = βₙ/(αₙ − 1)"),
    (TWO_TARGETS, "δ₂(x) = E[λ² | x]"),
    (TWO_SAMPLES, "a | x, y ~ Gamma(αₙ, n_x) where αₙ = Σxᵢ + 1"),
    (TWO_SAMPLES, "f_Y(t | x, y) = E[f_Y(t; a, b) | x, y]"),
    (FIT, "n = 4 and x̄ = 1.75"),
    (FIT, "│ s.e.(λ̂) ≈ 0.285714 │"),
    (FIT, "s.e.(e^(−λ̂)) = √(g²I(λ̂)⁻¹)"),
    (FIT, "give the 95% percentile interval ┌"),
    (CENSORED_FIT, "J(θ) = Σdᵢ/θ²"),
    (MISSPECIFIED, "E[∂ log f(X)/∂λ] = E[1/λ − X] = 1/λ − a/b"),
    (MISSPECIFIED, "B = E[(∂ log f(X)/∂λ)²] = a/b²"),
    (DIVERGENCE, "Let λ₁ be the parameter of a second member"),
    (DIVERGENCE, "and hence log λ. This is a one-to-one function of λ."),
    (HAZARD, "h(x) = kx^(k−1)"),
]


@pytest.mark.parametrize(("command_line", "expected"), EXPECTED_DISPLAYS)
def test_page_displays_calculation(render_steps, command_line, expected):
    assert expected in render_steps(command_line)


@pytest.mark.parametrize("command_line", dict.fromkeys(line for line, _ in EXPECTED_DISPLAYS))
def test_page_introduces_every_symbol(derived, command_line):
    assert list_undefined_symbols(derived(command_line)) == []


def test_moments_of_named_posterior_are_not_integrated(render_steps):
    assert "∫" not in render_steps(BETA)


@pytest.mark.parametrize("command_line", [RATE, JEFFREYS])
def test_weighted_average_needs_constant_weight_and_proper_prior(render_steps, command_line):
    steps = render_steps(command_line)
    assert "The mean of Gamma" in steps
    assert "weighted average" not in steps


def test_equal_tailed_interval_is_derived_once(render_steps):
    assert render_steps(GAMMA).count("in each tail") == 1


def test_fit_states_standard_error_once(render_steps):
    assert render_steps(FIT).count("0.285714") == 1


def test_decreasing_target_swaps_credible_limits():
    results = derive_json_results(
        f"{GAMMA} --target lambda --target '1/lambda' --only credible_lower,credible_upper"
    )
    lower, upper = results["credible_lower[1/lambda]"], results["credible_upper[lambda]"]
    assert lower["number"] == pytest.approx(1 / upper["number"])


def test_level_symbol_must_not_be_hyperparameter():
    request = parse_command_line("bayes bernoulli --prior 'p ~ beta(alpha, 2)' --level '1 - alpha'")
    with pytest.raises(InputError, match="alpha already has a meaning"):
        build_plan(request)


@pytest.mark.parametrize(("command_line", "expected"), [(FIT, "λ̂ = 1/X̄"), (BETA, "π(p | x) ∝")])
def test_outline_keeps_key_formula(derived, command_line, expected):
    options = RenderOptions(detail="outline", summary=False)
    assert expected in write_page(derived(command_line), "text", options)

"""The calculations that pages display for sampling distributions, estimators and mixtures."""

import pytest
import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.distributions import catalog
from symstat.distributions.standard.registry import DISTRIBUTION_CLASSES
from symstat.render.parameterizations import ARGUMENT_NAMES
from symstat.verification.risks import is_positive_exactly_between

LOG_SUM = "estimator 'beta(theta, 1)' 'sum(log(x))' --only density"
VARIANCE = "estimator normal 'var(x)' --only density,expectation,variance"
STUDENT = "estimator 'normal(0, v)' 'sqrt(n)*mean(x)/sqrt(var(x))' --only density"
MAXIMUM = "estimator 'uniform(0, 1)' 'max(x)' --target 1"
DELTA = "estimator geometric '1/(mean(x) + 1)' --target p --only large-samples"
RECIPROCAL = "estimator exponential '1/mean(x)' --target lambda --only density,bias,mse"
INDICATOR = "estimator bernoulli 'I(x[1] + x[2] == 2)' --target 'p^2' --only rao_blackwell"
COMPARISON = "compare bernoulli 'mean(x)' 'x[1]' '1/2'"
MIXTURE = "derive 'mixture(binomial(m, psi), m ~ geometric(p))' --only score"
EXPECTED_DISPLAYS = [
    (LOG_SUM, "f_Y(y) = f(e^(−y); θ) e^(−y) = θe^(−θy)"),
    (LOG_SUM, "M(s) = E[e^(sY)] = 1/(1 − s/θ)"),
    (LOG_SUM, "= M(s)ⁿ = 1/(1 − s/θ)ⁿ"),
    (LOG_SUM, "This is the moment generating function of Gamma(n, θ)"),
    ("estimator poisson 'sum(x)' --only density", "G(s)ⁿ = e^(nλ(s−1))"),
    ("estimator cauchy 'sum(x)' --only density", "i is the imaginary unit"),
    (VARIANCE, "= (n − 1)S²/σ² + n(X̄ − μ)²/σ²"),
    (VARIANCE, "(n − 1)S²/σ² ~ χ²ₙ₋₁"),
    (VARIANCE, "The variance of χ²ₙ₋₁ is 2(n − 1)"),
    (STUDENT, "V = (n − 1)S²/v ~ χ²ₙ₋₁"),
    (STUDENT, "= Z/√(V/(n − 1)) ~ tₙ₋₁"),
    (MAXIMUM, "P(X₍ₙ₎ ≤ t) = [P(X ≤ t)]ⁿ = tⁿ"),
    (MAXIMUM, "P(1 − X₍ₙ₎ > ε) = [P(X < 1 − ε)]ⁿ = (1 − ε)ⁿ → 0"),
    (MAXIMUM, "= 1 − (1 − u/n)ⁿ → 1 − e^(−u)"),
    (DELTA, "√n (X̄ − (1/p − 1)) →ᵈ N(0, (1 − p)/p²)"),
    (DELTA, "g(y) = 1/(1 + y)"),
    (DELTA, "g′(μ) = −p²"),
    (DELTA, "N(0, g′(μ)² Var(X)) = N(0, p²(1 − p))"),
    (
        "estimator 'bernoulli(1/2)' 'mean(x)*(1 - mean(x))' --target 1/4 --only large-samples",
        "g′(1/2) = 0",
    ),
    (RECIPROCAL, "f_(1/X̄)(t) = f_(ΣXᵢ)(n/t)"),
    (RECIPROCAL, "MSE(1/X̄) = Var(1/X̄) + [Bias(1/X̄)]²"),
    (INDICATOR, "= C(n − 2, t − 2)/C(n, t) = t(t − 1)/(n(n − 1))"),
    ("estimator poisson 'var(x)' --only expectation", "E[S²] = E[X²] − (E[X])² = λ"),
    (COMPARISON, "R₁ = Var(X̄) = Var(X)/n = p(1 − p)/n"),
    (COMPARISON, "R₂ = nR₁ > R₁ for n ≥ 2"),
    (COMPARISON, "X̄ dominates X₁, which is therefore inadmissible"),
    (COMPARISON, "R₃ < R₁ ⇔ |p − 1/2| < 1/(2√(n + 1))"),
    (MIXTURE, "Σ_(m=x)^∞ C(m, x) ψ^x (1 − ψ)^(m−x) · p(1 − p)^m"),
    (MIXTURE, "X ~ Geometric(p/(ψ + p − ψp))"),
    ("derive 'mixture(uniform(0, t), t ~ gamma(2, b))' --only score", "∫_x^∞"),
    ("derive poisson --only mean", "The terms are e^(−λ) (λs)^x/x!"),
    ("derive exponential --only asymptotic_variance --target 1/lambda", "τ′(λ)²/I₁(λ)"),
]


@pytest.mark.parametrize(("command_line", "display"), EXPECTED_DISPLAYS)
def test_page_displays_the_calculation(render_text, command_line, display):
    assert display in render_text(command_line)


def test_sum_of_squares_is_derived_as_chi_squared_only(render_text):
    steps, _ = render_text(VARIANCE).split("Summary")
    assert "Gamma" not in steps


def test_pivot_that_is_a_sum_of_squares_is_stated_once(render_text):
    steps, _ = render_text("interval normal --target sigma2").split("Summary")
    assert steps.count("(n − 1)S²/σ² ~ χ²ₙ₋₁") == 1
    assert "χ²ₙ₋₁ for n > 1" in steps


def test_comparison_displays_only_risks_and_their_order(derived):
    page = derived(COMPARISON)
    lines = [line for s in page.sections for passage in s.passages for line in passage.lines]
    assert sum(not isinstance(line, tuple) for line in lines) == 6


def test_summary_names_the_dominant_estimator(derived, render_text):
    command_line = "compare poisson 'x[1]' 'mean(x)'"
    assert "Dominant estimator X̄ for n ≥ 2" in render_text(command_line)
    assert derived(command_line).entries["dominant"].data["value"] == "2"


def test_truncated_mixture_does_not_show_the_untruncated_sum(render_text):
    model = "truncated(mixture(poisson(l), l ~ exponential(b)), x >= 1)"
    assert "∫" not in render_text(f"derive '{model}' --only score")


def test_parameterization_is_stated_once_unless_the_density_gives_it(render_text):
    text = render_text(RECIPROCAL)
    assert text.count("the arguments of Gamma are the shape and the rate") == 1
    assert "argument of Exponential" not in text


@pytest.mark.parametrize("family", ARGUMENT_NAMES)
def test_parameterization_names_each_argument_of_the_catalog(family):
    assert len(ARGUMENT_NAMES[family]) == len(catalog.get_entry(family).arguments)


@pytest.mark.parametrize("cls", [cls for cls in DISTRIBUTION_CLASSES if cls.additive_count])
def test_generating_function_of_a_sum_is_the_product(cls):
    count, s = cls.additive_count, sp.Rational(1, 10)
    shared = [sp.Rational(1, 3)] * (len(cls.__match_args__) - count)
    first, second, total = (
        cls(*[sp.Integer(k)] * count, *shared).build_generating_function(s) for k in (2, 3, 5)
    )
    assert total is None or complex(first * second) == pytest.approx(complex(total))


def test_crossing_check_rejects_a_wrong_interval():
    theta = sp.Symbol("theta", real=True)
    arguments = (1 - theta**2, theta, sp.S.NegativeOne)
    assumptions = Assumptions((theta > -3, theta < 3))
    assert is_positive_exactly_between(*arguments, sp.S.One, assumptions)
    assert not is_positive_exactly_between(*arguments, sp.S.Half, assumptions)

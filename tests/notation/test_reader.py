"""Typed and pasted input is parsed as intended, or rejected with the cause."""

import pytest
import sympy as sp

from symstat.algebra.display_nodes import Expectation, Probability, QuantileOf, Variance
from symstat.algebra.functions import Cdf, Indicator, Law, Quantile
from symstat.algebra.sample import (
    Observation,
    Observations,
    OrderStatistic,
    SampleMax,
    SampleMean,
    SampleSum,
)
from symstat.errors import InputError
from symstat.notation.parser.parser import read_conditions, read_formula
from symstat.notation.parser.scope import Scope

a, b, k, p, s, u, x, y, theta, lam = sp.symbols("a b k p s u x y theta lambda", real=True)
n = sp.Symbol("n", integer=True, positive=True)
SAMPLE = Observations(n, x)
SCOPE = Scope({"x": x, "n": n}, (SAMPLE,))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.05 + 1e-2", sp.Rational(3, 50)),
        ("-x^2", -(x**2)),
        ("2^3^2", 512),
        ("a/b/x - a - b", a / (b * x) - a - b),
        ("theta(1 - theta)^2", theta * (1 - theta) ** 2),
        ("log(x)^2", sp.log(x) ** 2),
        ("e^-lambda lambda^x/x!", sp.exp(-lam) * lam**x / sp.factorial(x)),
        ("e^-2x", sp.exp(-2 * x)),
        ("e^-x/theta", sp.exp(-x) / theta),
        ("p^x(1-p)^(1-x)", p**x * (1 - p) ** (1 - x)),
        ("1/theta exp(-x)", sp.exp(-x) / theta),
        ("2|x - a||b|", 2 * abs(x - a) * abs(b)),
        ("||x| - 1|", abs(abs(x) - 1)),
        ("gamma(a) zeta(s)", sp.gamma(a) * sp.zeta(s)),
        ("gammainc(a, x) + gammainc(a, 0, x)", sp.uppergamma(a, x) + sp.lowergamma(a, x)),
        ("trigamma(a)", sp.polygamma(1, a)),
        ("hyp1f1(a, b, x)", sp.hyper([a], [b], x)),
        ("min(1, x)", sp.Min(1, x)),
        ("I(0 < x < a)", Indicator(sp.Lt(0, x) & (x < a))),
        ("piecewise((a, x < 0), (b, True))", sp.Piecewise((a, x < 0), (b, True))),
        ("diff(x^3, x, 2)", 6 * x),
        ("integral(u^a, u, 0, x)", sp.Integral(u**a, (u, 0, x))),
        ("sum((x - mean(x))^2)", SampleSum((x - SampleMean(x, SAMPLE)) ** 2, SAMPLE)),
        ("max(abs(x))", SampleMax(abs(x), SAMPLE)),
        ("x[1] + order(x, k)", Observation(x, SAMPLE, 1) + OrderStatistic(x, SAMPLE, k)),
        ("cdf(student_t(n - 1), s)", Cdf(Law("student_t", n - 1), s)),
        ("quantile(f(a, b), 0.5)", Quantile(Law("f", a, b), sp.S.Half)),
        ("E[X^2] - Var(X)", Expectation(x**2) - Variance(x)),
        ("P(X > a | X > b)", Probability(x > a, x > b)),
        ("quantile(X, p)", QuantileOf(x, p)),
    ],
)
def test_formula_parses_to_expected_expression(text, expected):
    assert read_formula(text, SCOPE) == expected


@pytest.mark.parametrize(
    ("pasted", "typed"),
    [
        ("λe^(−λx)", "lambda*exp(-lambda*x)"),
        ("𝜃𝑥ᵃ⁻¹ · ½", "theta*x^(a - 1)/2"),
        ("√(2πσ₀²)", "sqrt(2*pi*sigma_0^2)"),
        ("Γ(α)B(α, β)Φ(x)", "Gamma(alpha)*Beta(alpha, beta)*Phi(x)"),
        (r"$\frac12 xe^{-kx}$", "x*exp(-k*x)/2"),
        (r"\[ \tfrac1\theta\,\mathrm{e}^{-x/\vartheta}. \]", "exp(-x/theta)/theta"),
        (r"\exp\left\{-\frac{x^2}{2\sigma_0^2}\right\}", "exp(-x^2/(2*sigma_0^2))"),
        (r"\exp\bigl[-\lvert x \rvert\bigr]", "exp(-abs(x))"),
        (r"\frac{\alpha x_{\mathrm{m}}^\alpha}{x^{\alpha+1}}", "alpha*x_m^alpha/x^(alpha + 1)"),
        (r"{m \choose x} + {a \over b} + \binom mx", "2*binomial(m, x) + a/b"),
        (r"\sqrt[3]{x} \ln x", "x^(1/3)*log(x)"),
        (r"\sin^2 x + \tan^{-1}(x) + \log_2 x", "sin(x)^2 + atan(x) + log(x)/log(2)"),
        (r"I_0(k) K_{\nu + 1}(x)", "besseli(0, k)*besselk(nu + 1, x)"),
        (r"\operatorname{erf}(x) \lfloor x \rfloor", "erf(x)*floor(x)"),
        (r"\mathbb{1}\{x > a\} 1_{x < b} [x > 0]", "I(x > a)*I(x < b)*I(x > 0)"),
        (r"I_{(0, \theta]}(x)", "I(x > 0 and x <= theta)"),
        (r"\sum_{i=1}^n (X_i - \bar{X})^2", "sum((x - mean(x))^2)"),
        (r"X_{(n)} + x_1 + xbar", "order(x, n) + x[1] + mean(x)"),
        ("(a if x < 0 else b)", "piecewise((a, x < 0), (b, True))"),
        (
            r"\begin{cases} a, & \text{if } x < 0, \\ b & \text{otherwise.} \end{cases}",
            "piecewise((a, x < 0), (b, True))",
        ),
    ],
)
def test_pasted_text_parses_like_its_ascii_equivalent(pasted, typed):
    assert read_formula(pasted, SCOPE) == read_formula(typed, SCOPE)


def test_parameter_shadows_a_function_of_the_same_name():
    gamma = sp.Symbol("gamma", real=True)
    assert read_formula("gamma(1 - x)", Scope({"gamma": gamma})) == gamma * (1 - x)
    assert read_formula("gamma(1 - x)^gamma") == gamma * (1 - x) ** gamma


def test_only_declared_names_are_split_from_juxtaposition():
    assert read_formula("abx", Scope({"a": a, "b": b, "x": x})) == a * b * x
    assert read_formula("xm", Scope({"x": x})) == sp.Symbol("xm", real=True)


@pytest.mark.parametrize(
    ("text", "stated"),
    [
        ("a, b > 0", "a > 0 and b > 0"),
        ("0 < a, b < 1", "0 < a < 1 and 0 < b < 1"),
        ("0 < a, b > 1", "0 < a and b > 1"),
        ("p ∈ [0, 1)", "p >= 0 and p < 1"),
        ("x = 0, 1, ..., m; a, b > 0", "x >= 0, x <= m, x integer, a > 0, b > 0"),
        ("x = 1..k", "x >= 1, x <= k, x integer"),
        (r"x \in \{0, 1\}", "x >= 0, x <= 1, x integer"),
        ("x in {1, 3}", "x == 1 or x == 3"),
        ("x = 0, ±1, ±2, …", "x integer"),
        (r"a \in \mathbb{R}, b \in \mathbb{R}^+, k \in \mathbb{N}_0", "b > 0, k >= 0, k integer"),
        ("k is a positive integer", "k > 0, k integer"),
        ("a integer", "a in Z"),
    ],
)
def test_condition_parses_like_its_expanded_form(text, stated):
    assert read_conditions(text) == read_conditions(stated)


def test_condition_stays_unevaluated_if_assumptions_decide_it():
    positive = sp.Symbol("theta", positive=True)
    (condition,) = read_conditions("theta = 0", Scope({"theta": positive}))
    assert condition.args == (positive, 0)


@pytest.mark.parametrize(
    ("text", "cause", "position"),
    [
        ("1/2b", "ambiguous", 3),
        (r"x^2/2\sigma^2", "ambiguous", 5),
        ("1/pi(1 + x^2)", "ambiguous", 4),
        ("x^-2y", "ambiguous", 4),
        ("√2π", "ambiguous", 2),
        (r"\cos \pi x", "ambiguous", 9),
        ("a*sqr(x)", "unknown function sqr; did you mean sqrt", 2),
        (r"θ \int x", r"unknown LaTeX command \\int", 2),
        ("exp(-x", "never closed", 3),
        ("x + 1)", "never opened", 5),
        ("x +", "missing after", 3),
        ("x * * 2", "unexpected", 4),
        ("0,5", "decimals", 2),
        ("1/(x - x)", "divides by zero", 0),
        ("a + sqrt(-1)", "not a real number", 4),
        ("Beta(a)", "takes 2 arguments", 0),
        ("x[0]", "numbered from 1", 0),
        ("x > 0", "not a condition", 0),
        ("__import__('os')", "unexpected character", 11),
    ],
)
def test_error_reports_cause_and_position(text, cause, position):
    with pytest.raises(InputError, match=cause) as error:
        read_formula(text, SCOPE)
    assert error.value.position == position


@pytest.mark.parametrize(
    "text",
    [
        "9^9^9^9",
        "(2x)^(10^9)",
        "exp(10^9 log(2))",
        "floor(exp(exp(100)))",
        "1000000!",
        "9!!!!!!",
        "binomial(10^9, 10^8)",
        "zeta(10^6)",
        "rf(x, 10^6)",
        "1e999999999",
        "9" * 5000,
        "10^2000 * 10^2000",
        "(" * 200 + "x" + ")" * 200,
        "log " * 4000 + "x",
        "sqrt(10^2999 + 7)",
        "-" * 500 + "x",
        "x" + "^x" * 500,
        "x + " * 6000 + "x",
    ],
    ids=lambda text: text[:20],
)
def test_input_above_a_limit_is_rejected(text):
    with pytest.raises(InputError, match=r"too (large|deeply|long)"):
        read_formula(text)


def test_large_numbers_in_real_use_are_within_the_limits():
    assert read_formula("binomial(10^9, x) (1 - p)^(10^9) 170!").has(sp.binomial)

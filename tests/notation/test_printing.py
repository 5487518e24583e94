"""The three printers use textbook notation, and source output parses back to the same value."""

import ast
import re

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from symstat.algebra import display_nodes
from symstat.algebra.functions import Cdf, Law, Quantile
from symstat.algebra.sample import Observations, SampleMax, SampleMean, SampleSum
from symstat.notation.layout.term_ordering import SymbolRoles
from symstat.notation.names import FUNCTIONS
from symstat.notation.parser.parser import read_formula
from symstat.notation.parser.scope import Scope
from symstat.notation.printers.inline import format_latex, format_unicode
from symstat.notation.printers.source_printer import format_source
from symstat.numeric.evaluation.evaluate import evaluate_precisely

x, mu = sp.symbols("x mu", real=True)
alpha, beta, theta, sigma2, p = sp.symbols("alpha beta theta sigma2 p", positive=True)
n = sp.Symbol("n", positive=True, integer=True)
SAMPLE = Observations(n, x)
SCOPE = Scope({s.name: s for s in (x, mu, alpha, beta, theta, sigma2, p, n)}, (SAMPLE,))

TEXTBOOK = {
    "-mu + x": "x − μ",
    "-p + 1": "1 − p",
    "exp(-(x-mu)^2/(2*sigma2))/sqrt(2*pi*sigma2)": "1/√(2πσ²) · exp{−(x − μ)²/(2σ²)}",
    "beta^alpha*x^(alpha-1)*exp(-beta*x)/Gamma(alpha)": "β^α/Γ(α) · x^(α−1) e^(−βx)",
    "alpha*theta^alpha*x^(-alpha-1)": "αθ^α/x^(α+1)",
    "binomial(n, x)*(1-p)^(n-x)*p^x": "C(n, x) p^x (1 − p)^(n−x)",
    "n/(2*sigma2^2)": "n/(2σ⁴)",
    "sqrt(sigma2/n)": "σ/√n",
    "trigamma(alpha)*n": "nψ′(α)",
    "max(x)*(n+1)/n": "(n + 1)/n · x₍ₙ₎",
    "sum((x - mean(x))^2)/n": "(1/n) Σ(xᵢ − x̄)²",
    "mean(x^2) - mean(x)^2": "(1/n) Σxᵢ² − x̄²",
    "-1/mean(log(x))": "−n/Σ log xᵢ",
    "sum(x)^2": "(Σxᵢ)²",
    "sum(x)*log(theta)": "log(θ) Σxᵢ",
    "sum(x/(x + theta))": "Σ[xᵢ/(θ + xᵢ)]",
    "sum((x - mean(x^2))^2)": "Σ(xᵢ − (1/n) Σⱼxⱼ²)²",
    "(-alpha - 1)*sum(log(x))": "−(α + 1) Σ log xᵢ",
    "exp(theta - x)": "e^(−(x−θ))",
    "-(mu - x)^1/sigma2": "(x − μ)/σ²",
    "p*exp(theta) - p + 1": "1 − p + pe^θ",
    "19/20": "0.95",
    "abs(mu - x)": "|x − μ|",
    "Gamma(n/2 + 1/2)": "Γ((n + 1)/2)",
    "sqrt(2/pi)": "√(2/π)",
    "log(x)^2/theta": "(log x)²/θ",
    "log(x)/theta": "log(x)/θ",
    "log(binomial(n, x))": "log C(n, x)",
    "exp(-2*theta)*(exp(theta/n) - 1)": "e^(−2θ) (e^(θ/n) − 1)",
    "2 + theta^2 + 4*theta": "θ² + 4θ + 2",
    "sorted(x)": "(x₍₁₎, …, x₍ₙ₎)",
    "piecewise((x, x > 0 and x < 1), (2 - x, True))": "{x if 0 < x < 1; 2 − x otherwise}",
}


def parse_formula(text):
    return read_formula(text, SCOPE)


@pytest.mark.parametrize(("source", "expected"), TEXTBOOK.items())
def test_unicode_output_matches_textbook_notation(source, expected):
    assert format_unicode(parse_formula(source)) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("n/(2*sigma2^2)", r"\frac{n}{2 \sigma^4}"),
        ("sum(x^2)/n", r"\frac{1}{n} \sum_{i=1}^n x_i^2"),
        ("sum(x)^2", r"\biggl(\sum_{i=1}^n x_i\biggr)^2"),
        ("theta^(x/2)", r"\theta^{x/2}"),
        ("I(x[1] == 0)", r"\mathbf{1}\{x_1 = 0\}"),
    ],
)
def test_latex_output_matches_expected(source, expected):
    assert format_latex(parse_formula(source)) == expected


def test_random_observations_are_uppercase():
    assert format_unicode(display_nodes.Random(parse_formula("mean(x) + var(x)"))) in (
        "X̄ + S²",
        "S² + X̄",
    )
    assert format_unicode(display_nodes.Expectation(x**2)) == "E[X²]"
    assert (
        format_unicode(display_nodes.Probability(x <= sp.Dummy("x")), SymbolRoles(responses=(x,)))
        == "P(X ≤ x)"
    )
    assert format_unicode(display_nodes.Random(sp.Integral(x, (x, 0, 1)))) == "∫₀¹ x dx"


def test_sigma2_is_not_a_square_beside_sigma1():
    assert format_unicode(sigma2**2, SymbolRoles((sp.Symbol("sigma1"), sigma2))) == "σ₂²"


def test_summation_index_avoids_a_user_symbol():
    assert format_unicode(SampleSum(x ** sp.Symbol("i"), SAMPLE)) == "Σⱼxⱼ^i"


def test_float_prints_no_more_digits_than_its_precision():
    assert format_unicode(sp.Float(44 / 45, 4)) == "0.9778"
    assert format_unicode(sp.Float(44 / 45)) == "0.977778"
    assert format_unicode(sp.Float(1000000003.70215)) == "1000000003.702"


def test_ordered_factors_and_terms_are_not_merged():
    assert format_unicode(display_nodes.Factors(n, n * theta)) == "n · nθ"
    assert format_unicode(display_nodes.Terms(1, -theta, theta)) == "1 − θ + θ"


def test_a_dummy_never_captures_a_free_symbol():
    bound = sp.Dummy("theta")
    assert format_source(sp.Integral(bound * theta, (bound, 0, 1))) == "integral(theta*u, u, 0, 1)"


def test_a_constant_is_spelled_out_when_a_parameter_has_its_name():
    e = sp.Symbol("e")
    assert read_formula(format_source(e + sp.E), Scope({"e": e})) == e + sp.E


VALUES = {mu: -0.3, alpha: 2.3, beta: 1.7, theta: 0.6, sigma2: 1.9, p: 0.35, n: 3}
DATA = {x: [0.4, 1.3, 2.2]}


def assert_round_trip(expr):
    text = format_source(expr)
    ast.parse(re.sub(r"\blambda\b", "lambda_", text).replace("^", "**"), mode="eval")
    assert complex(evaluate_precisely(parse_formula(text), VALUES, DATA)) == pytest.approx(
        complex(evaluate_precisely(expr, VALUES, DATA))
    )


@pytest.mark.parametrize(
    "expr",
    [
        *(
            e
            for e in map(parse_formula, TEXTBOOK)
            if x not in e.free_symbols and "sorted" not in str(e)
        ),
        sp.zeta(alpha).diff(alpha, 2),
        sp.zeta(2 * alpha + 1).diff(alpha),
        sp.uppergamma(alpha, p) - sp.lowergamma(alpha, p),
        sp.hyper([alpha, 1], [beta], p) * sp.hyper([], [beta], p),
        Cdf(Law("student_t", n - 1), mu) + Quantile(Law("chi_squared", 2 * n), p),
        sp.Sum(p**theta, (theta, 1, n)) - sp.Float(1.5e-7),
        sp.sign(mu - SampleMax(x, SAMPLE)) * sp.Heaviside(theta - p),
    ],
    ids=str,
)
def test_source_output_round_trips(expr):
    assert_round_trip(expr)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_name_round_trips(name):
    head = FUNCTIONS[name]
    count = {"min": 2, "max": 2, "Beta": 2, "betainc": 4, "lerchphi": 3}.get(name) or int(
        head.nargs.inf
    )
    expr = head(*(mu, beta, p, theta)[:count])
    assert parse_formula(format_source(expr)) == expr
    assert format_unicode(expr).count("μ") == format_latex(expr).count(r"\mu") == 1


POSITIVE = [alpha, p, sigma2, n, sp.pi, sp.Integer(2), sp.Rational(3, 2), SampleMean(x**2, SAMPLE)]
EXPONENTS = [2, -1, -2, sp.S.Half, -sp.S.Half, -n, -n / 2, -alpha - 1, theta - 1]
positives = st.recursive(
    st.sampled_from(POSITIVE),
    lambda inner: st.one_of(
        st.builds(sp.Add, inner, inner),
        st.builds(sp.Mul, inner, inner, inner),
        st.builds(sp.Pow, inner, st.sampled_from(EXPONENTS)),
    ),
    max_leaves=6,
)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(positives, positives, positives, st.sampled_from([1, 2, -1, -2, 3]))
def test_regrouping_never_changes_a_value(a, b, c, k):
    assert_round_trip((-a - b) ** k * c - sp.Abs(mu - a) / b)

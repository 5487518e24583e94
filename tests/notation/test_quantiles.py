"""The notation of quantiles, distribution functions, hypotheses and intervals."""

import pytest
import sympy as sp

from symstat.algebra.display_nodes import Probability, make_label
from symstat.algebra.functions import STANDARD_NORMAL, Cdf, Law, Quantile
from symstat.errors import InputError
from symstat.notation.annotation_nodes import Endpoints, Statement, Under
from symstat.notation.layout.expression_layout import build_layout
from symstat.notation.layout.line_breaking import join_text
from symstat.notation.layout.term_ordering import SymbolRoles
from symstat.notation.printers.inline import format_latex, format_unicode
from symstat.notation.printers.source_printer import format_source
from symstat.notation.printers.unicode import UnicodePrinter
from symstat.render.notation_file import parse_notation

alpha, mu, p, t = sp.symbols("alpha mu p t")
n, c = sp.symbols("n c", integer=True)
STUDENT, CHI_SQUARED = Law("student_t", n - 1), Law("chi_squared", 2 * n)
BINOMIAL = Law("binomial", n, p)
Z = Quantile(STANDARD_NORMAL, 1 - alpha)


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (Z, "z_α"),
        (Z**2, "z²_α"),
        (Quantile(STUDENT, sp.Rational(39, 40)), "t_(n−1,0.025)"),
        (Quantile(CHI_SQUARED, alpha / 2), "χ²_(2n,1−α/2)"),
        (Quantile(Law("f", sp.Integer(2), n), 1 - alpha), "F_(2,n,α)"),
        (Quantile(STANDARD_NORMAL, alpha), "−z_α"),
        (mu + 2 * Quantile(STANDARD_NORMAL, sp.Rational(1, 20)), "μ − 2z_0.05"),
        (mu - Quantile(STUDENT, alpha), "μ + t_(n−1,α)"),
        (Quantile(BINOMIAL, alpha), "q_α(Binomial(n, p))"),
        (Cdf(CHI_SQUARED, t), "P(χ²₂ₙ ≤ t)"),
        (Cdf(STUDENT, -c), "P(tₙ₋₁ ≥ c)"),
        (1 - Cdf(CHI_SQUARED, c - 1), "P(χ²₂ₙ > c − 1)"),
        (1 - Cdf(BINOMIAL, c - 1), "P(Binomial(n, p) ≥ c)"),
        (1 - Cdf(BINOMIAL, t - 1), "P(Binomial(n, p) > t − 1)"),
        (Cdf(BINOMIAL, c) - Cdf(BINOMIAL, c - 1), "P(Binomial(n, p) = c)"),
        (Statement(make_label("H", sub=[0]), sp.Eq(mu, 0)), "H₀: μ = 0"),
        (Under(Probability(t > c), p), "P_p(t > c)"),
        (Endpoints(mu - 2 * Z, mu + 2 * Z), "μ ± 2z_α"),
        (Endpoints(mu - Z, mu + 2 * Z), "[μ − z_α, μ + 2z_α]"),
        (Endpoints(mu, sp.oo), "[μ, ∞)"),
    ],
)
def test_unicode_notation(expr, expected):
    assert format_unicode(expr) == expected


def test_latex_notation():
    assert format_latex(Quantile(STUDENT, 1 - alpha / 2)) == r"t_{n-1,\,\alpha/2}"
    assert format_latex(Endpoints(mu - Z, mu + Z)) == r"\mu \pm z_{\alpha}"


@pytest.mark.parametrize(
    ("convention", "expected"),
    [("upper", "z_α"), ("lower", "z_(1−α)"), ("inverse-cdf", "Φ⁻¹(1 − α)")],
)
def test_quantile_convention(convention, expected):
    printer = UnicodePrinter(parse_notation({"quantiles": convention}))
    assert join_text(printer.render_node(build_layout(Z))) == expected


def test_unknown_convention_is_refused():
    with pytest.raises(InputError, match="quantiles"):
        parse_notation({"quantiles": "middle"})


def test_quantile_at_a_parameter_is_an_inverse_cdf():
    assert format_unicode(Quantile(STANDARD_NORMAL, p), SymbolRoles((p,))) == "Φ⁻¹(p)"


def test_source_keeps_the_lower_tail():
    assert format_source(Quantile(STANDARD_NORMAL, alpha)) == "quantile(normal(0, 1), alpha)"

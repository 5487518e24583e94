"""An invalid density is rejected with evidence, and a valid density is never rejected."""

import pytest

import symstat
from symstat.builder.build import build_model
from symstat.builder.declaration import Declaration
from symstat.distributions import catalog
from symstat.errors import InputError


def build_typed_model(kind, formula, support, *where):
    return build_model(Declaration(**{kind: formula}, support=support, where=where))


@pytest.mark.parametrize(
    ("declared", "evidence"),
    [
        (("density", "exp(-theta*x)", "x > 0", "theta > 0"), "integrates to 1/theta"),
        (("mass", "exp(-a)*a^x/x!", "x >= 1", "a > 0"), r"sums to 1 - exp\(-a\)"),
        (("density", "0.3989*exp(-x^2/2)", "R"), "must total 1"),
        (("density", "theta/x", "x > 1", "theta > 0"), "diverges"),
        (("density", "a*exp(-x - x^a/(1 + x))", "x > 0", "a > 0"), r"to \d\.\d+ at a = "),
        (("density", "(1 + a*x)/2", "(-1, 1)", "a > 0"), "negative.*--where 'a < 1'"),
        (("density", "(1 + a*x/20)/2", "(-1, 1)", "a > 0"), "negative"),
        (("density", "theta*exp(-theta*x)", "x > 0"), "--where 'theta > 0'"),
        (("density", "exp(-x)", None), "--support"),
        (("density", "3*sqrt(x)/2", "(-1, 1)"), "not a real number"),
        (("mass", "exp(-a*x)*(a*x)^(x - 1)/x!", "x >= 1", "a > 0"), "--where 'a < 1'"),
        (("mass", "p^x/(-x*log(1 - p))", "x >= 0", "0 < p < 1"), "no value at x = 0"),
        (("density", "exp(-x/t)/t", "(0, 365)", "t > 0"), r"to 1 - exp\(-365/t\)\n"),
        (("density", "exp(-x)", "(0, 365)"), r"to 1 - exp\(-365\)"),
        (("density", "a*exp(-a*x)", "(0, 10^5)", "a > 0"), "must total 1"),
        (("density", "exp(-(x - m)^2/2)/sqrt(2 pi)", "x > -500"), r"to Phi\(m \+ 500\)"),
        (("density", "exp(-(x - m)^2/2)/sqrt(2 pi)", "x > 0", "m > 50"), r"to Phi\(m\)"),
        (("mass", "p*(1 - p)^x", "0..1000", "0 < p < 1"), "must total 1"),
        (("cdf", "1 - exp(-x/t)", "(0, 365)", "t > 0"), "must total 1"),
        (("cdf", "2 - exp(-x)", "x > 0"), "this one at 1"),
        (("cdf", "exp(-x)", "x > 0"), "decreasing"),
    ],
)
def test_invalid_density_is_rejected_with_evidence(declared, evidence):
    with pytest.raises(InputError, match=evidence):
        build_typed_model(*declared)


@pytest.mark.parametrize(
    "declared",
    [
        ("density", "1/(x*log(x)^2)", "x > e"),
        ("density", "1/(x*(pi^2 + log(x)^2))", "x > 0"),
        ("density", "exp(-(x - 10^6)^2/(2v))/sqrt(2 pi v)", "R", "0 < v < 1/10^4"),
        ("density", "x^(a - 1)*(1 - x)^(b - 1)/Beta(a, b)", "(0, 1)", "0 < a, b < 1/100"),
        ("density", "10^9*a*exp(-10^9*a*x)", "x > 0", "a > 0"),
        pytest.param(("density", "(1 - cos(x))/(pi*x^2)", "R"), marks=pytest.mark.sweep),
        ("density", "(exp(-a*x) - exp(-b*x))/(x*log(b/a))", "x > 0", "0 < a < b"),
        ("density", "exp(-x/t)/(t*(1 - exp(-365/t)))", "(0, 365)", "t > 0"),
        ("mass", "x^(-s)/zeta(s)", "x >= 1", "1 < s < 1.01"),
        ("mass", "binomial(5000, x)*p^x*(1 - p)^(5000 - x)", "0..5000", "0 < p < 1"),
    ],
)
def test_numerically_difficult_density_is_accepted(declared):
    assert build_typed_model(*declared).samples[0].family.pieces


def test_wrong_total_at_the_estimate_is_rejected():
    model = symstat.model(
        density="exp(-(x - m)^2/2)/sqrt(2 pi)*(1 + exp(-(m - 7.5)^2*9))", support="R"
    )
    with pytest.raises(InputError, match=r"at the estimate m = 7\.[45]"):
        model.fit([7.2, 7.6, 7.7])


@pytest.mark.sweep
@pytest.mark.parametrize(
    "entry", [e for e in catalog.list_entries() if e.kind != "table"], ids=lambda e: e.key
)
def test_typed_catalog_density_has_the_same_support_pieces(entry):
    model = build_typed_model(entry.kind, entry.formula, entry.support, *entry.where)
    named = build_model(Declaration(entry.key))
    assert [(p.low, p.high) for p in model.samples[0].family.pieces] == [
        (p.low, p.high) for p in named.samples[0].family.pieces
    ]

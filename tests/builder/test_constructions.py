"""Distributions built from other distributions, compared with SciPy's."""

import numpy as np
import pytest
from scipy import stats

from symstat.builder.build import build_model
from symstat.builder.declaration import Declaration
from symstat.errors import InputError
from symstat.numeric.density import compute_log_density
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.expectation import compute_total_mass

A, B, C = 1.7, 0.6, 2.0
REALS, COUNTS = np.array([0.3, 0.9, 1.6]), np.array([1.0, 2.0, 3.0])
EXPONENTIAL, NORMAL = stats.expon(scale=1 / A), stats.norm(A, B**0.5)


@pytest.mark.parametrize(
    ("text", "points", "expected"),
    [
        ("truncated(poisson(a), x != 0)", COUNTS, stats.poisson(A).pmf(COUNTS) / (1 - np.exp(-A))),
        (
            "truncated(normal(a, b), 0 < x < c)",
            REALS,
            NORMAL.pdf(REALS) / (NORMAL.cdf(C) - NORMAL.cdf(0)),
        ),
        ("censored(exponential(a), x >= c)", [1, C], [EXPONENTIAL.pdf(1), EXPONENTIAL.sf(C)]),
        ("censored(exponential(a), x <= c)", [C, 3], [EXPONENTIAL.cdf(C), EXPONENTIAL.pdf(3)]),
        (
            "censored(normal(a, b), x <= 0 or x >= c)",
            [0, 1, C],
            [NORMAL.cdf(0), NORMAL.pdf(1), NORMAL.sf(C)],
        ),
        ("censored(geometric(b), x >= c)", [1, C], [B * (1 - B), (1 - B) ** 2]),
        (
            "censored(density(a/(1+x)^(a+1), x > 0, a > 0), x >= c)",
            [1, C],
            [A / 2 ** (A + 1), 3**-A],
        ),
        ("mixture(poisson(l), l ~ gamma(a, b))", COUNTS, stats.nbinom(A, B / (1 + B)).pmf(COUNTS)),
        ("mixture(binomial(5, p), p ~ beta(a, b))", COUNTS, stats.betabinom(5, A, B).pmf(COUNTS)),
        ("mixture(binomial(N, b), N ~ poisson(a))", COUNTS, stats.poisson(A * B).pmf(COUNTS)),
        (
            "mixture(normal(m, 1), m ~ normal(a, b))",
            REALS,
            stats.norm(A, (1 + B) ** 0.5).pdf(REALS),
        ),
        (
            "transformed(normal(a, b), exp(x))",
            REALS,
            stats.lognorm(B**0.5, scale=np.exp(A)).pdf(REALS),
        ),
        ("transformed(normal(a, 1), x^2)", REALS, stats.ncx2(1, A**2).pdf(REALS)),
        ("transformed(gamma(a, b), 1/x)", REALS, stats.invgamma(A, scale=B).pdf(REALS)),
        ("transformed(geometric(b), x + 1)", COUNTS, stats.geom(B).pmf(COUNTS)),
        ("transformed(exponential(a), min(x, 2))", [1, C], [EXPONENTIAL.pdf(1), EXPONENTIAL.sf(C)]),
        ("transformed(uniform(-1, 2), x^2)", [0.25, 2.25], [2 / 3, 1 / 9]),
        (
            "multinomial(n, b^2, 2b(1 - b), (1 - b)^2)",
            COUNTS,
            stats.binom(2, 1 - B).pmf(COUNTS - 1),
        ),
    ],
)
def test_density_and_pieces_match_the_reference_distribution(text, points, expected):
    model = build_model(Declaration(text))
    family, points = model.samples[0].family, np.array(points, float)
    values = {symbol: {"a": A, "b": B, "c": C}[symbol.name] for symbol in family.free_symbols}
    assert evaluate(family.density, {**values, family.variable: points}) == pytest.approx(expected)
    assert np.exp(compute_log_density(family, values, points)) == pytest.approx(expected)
    assert compute_total_mass(family, values).is_consistent_with(1)


def test_a_censoring_point_is_known_and_lies_in_the_support():
    model = build_model(Declaration("censored(exponential(theta), x >= c)"))
    (c,) = model.known
    assert c.is_positive and model.samples[0].family.pieces[-1].is_point


def test_multinomial_trial_count_is_the_sample_size():
    assert build_model(Declaration("multinomial(20, p, q, 1 - p - q)")).samples[0].size == 20


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("truncated(exponential(a), x < -1)", "inside the support"),
        ("truncated(exponential(a), y > 1)", "must be about x"),
        ("truncated(poisson)", "is written as in"),
        ("censored(poisson(a), x > 3)", "recorded at the limit"),
        ("censored(normal, x == 1)", "which values are censored"),
        ("mixture(poisson(a), b ~ gamma(1, 1))", "no parameter b"),
        ("mixture(poisson(a), a ~ normal(m, v))", "stay within its range"),
        ("transformed(normal, b*x)", "increasing or decreasing"),
        ("transformed(normal, log(x))", "could not be derived|no value"),
        ("multinomial(p, 1 - p)", "number of trials"),
    ],
)
def test_invalid_construction_raises_input_error(text, cause):
    with pytest.raises(InputError, match=cause):
        build_model(Declaration(text))

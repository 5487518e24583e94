"""Hypothesis tests: their numbers against SciPy, and their checks against mutated results."""

from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from grading import derive_json_results
from scipy import stats

import symstat
from symstat.builder.build import build_model, read_formula_in
from symstat.builder.declaration import Declaration
from symstat.builder.hypotheses import read_testing_problem, restrict_model
from symstat.engine.solver import RefutedError, Solver
from symstat.theory.hypothesis_tests.goal import BestTest
from symstat.theory.hypothesis_tests.large_sample import AsymptoticTest
from symstat.verification import hypothesis_tests, large_sample_tests

X = [1.31, -0.47, 2.18, 0.64, 1.73, -0.12, 0.96]
Y = [-0.38, 0.91, -1.24, 0.17, 0.53, 0.2, -0.7]
Z = [2.4, 1.1, 0.3, 1.9, 2.8, 0.6, 1.5]
BERNOULLI_SAMPLE = [1, 0, 0, 1, 1, 0, 1, 1, 1, 1, 1, 1]
SECOND_BERNOULLI_SAMPLE = [0, 0, 1, 0, 0, 0, 1, 0, 1, 0, 0, 0]
CATEGORICAL_SAMPLE = [1, 3, 2, 3, 3, 1, 3, 2, 2, 3]


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("arguments", "columns", "expected"),
    [
        ("normal --null 'mu <= 0.2'", {"x": X}, stats.ttest_1samp(X, 0.2, alternative="greater")),
        (
            "'x ~ normal(a, v); y ~ normal(b, v)' --null 'a = b'",
            {"x": X, "y": Y},
            stats.ttest_ind(X, Y),
        ),
        (
            "'x ~ normal(a, v); y ~ normal(b, v); z ~ normal(c, v)' --null 'a = b and b = c'",
            {"x": X, "y": Y, "z": Z},
            stats.f_oneway(X, Y, Z),
        ),
        (
            "'y ~ normal(a + b*t, v)' --covariate t --null 'b = 0'",
            {"y": X, "t": Z},
            stats.linregress(Z, X),
        ),
        (
            "bernoulli --null 'p <= 0.4'",
            {"x": BERNOULLI_SAMPLE},
            stats.binomtest(9, 12, 0.4, "greater"),
        ),
        (
            "'x ~ bernoulli(p); y ~ bernoulli(q)' --null 'p <= q'",
            {"x": BERNOULLI_SAMPLE, "y": SECOND_BERNOULLI_SAMPLE},
            stats.fisher_exact([[9, 3], [3, 9]], "greater"),
        ),
        (
            "'categorical(p, q, 1 - p - q)' --null 'p = 0.3 and q = 0.3' --method score",
            {"x": CATEGORICAL_SAMPLE},
            stats.chisquare([2, 3, 5], [3, 3, 4]),
        ),
    ],
    ids=["t", "pooled t", "anova", "slope", "binomial", "fisher", "pearson"],
)
def test_p_values_agree_with_scipy(arguments, columns, expected, tmp_path):
    rows = [columns, *zip(*columns.values(), strict=True)]
    path = tmp_path / "data.csv"
    path.write_text("\n".join(",".join(map(str, row)) for row in rows))
    result = derive_json_results(f"test {arguments} --data '{path}'")["p_value"]
    assert result["number"] == pytest.approx(expected.pvalue, rel=1e-8)


def test_python_api_returns_formulas():
    model = symstat.model("uniform(0, theta)")
    derivation = model.test("theta <= 1", size=0.1)
    power = derivation["power"]
    values = {symbol: {"theta": 2, "n": 3}[symbol.name] for symbol in power.free_symbols}
    assert power.subs(values) == 1 - sp.Rational(9, 10) / 8
    assert derivation["optimal"] == "UMP"


def build_problem(text, null, n=None):
    model = build_model(Declaration(model=text, n=n), [null])
    return read_testing_problem(model, null, None, sp.Rational(1, 20))


@pytest.mark.parametrize(
    "mutate",
    [
        lambda test: replace(test, rejection_probabilities=(sp.S.One,), power=None),
        lambda test: replace(test, power=1 - test.power),
        lambda test: replace(test, p_value=test.p_value / 2),
    ],
    ids=["size", "power", "p-value"],
)
def test_mutated_test_is_refuted(mutate):
    problem = build_problem("poisson(a)", "a <= 0.6", n=5)
    test = Solver()(BestTest(problem)).value
    arguments = (problem.model, restrict_model(problem.model, test.null), problem.size)
    assert hypothesis_tests.check_test(*arguments, test, ())
    with pytest.raises(RefutedError):
        hypothesis_tests.check_test(*arguments, mutate(test), ())


def test_the_wrong_tail_is_refuted():
    model = build_problem("exponential(a)", "a <= 1").model
    null, total = {model.parameters[0]: sp.S.One}, read_formula_in(model, "sum(x)")
    arguments = (null, {model.parameters[0]: sp.oo}, ())
    assert hypothesis_tests.check_monotone_ratio(
        model, restrict_model(model, null), total, -1, *arguments
    )
    with pytest.raises(RefutedError):
        hypothesis_tests.check_monotone_ratio(
            model, restrict_model(model, null), total, 1, *arguments
        )


@pytest.mark.parametrize(("method", "other"), [("lr", "lr"), ("wald", "score"), ("score", "wald")])
def test_mutated_large_sample_statistic_is_refuted(method, other):
    problem = build_problem("poisson(a)", "a = 2")
    test, other_test = (Solver()(AsymptoticTest(problem, m)).value for m in (method, other))
    mutated = other_test.statistic / 2 if method == other else other_test.statistic
    with pytest.raises(RefutedError):
        large_sample_tests.check_test_statistic(
            problem.model, method, mutated, test.fits, problem.differences, ()
        )
    with pytest.raises(RefutedError):
        large_sample_tests.check_chi_squared(
            restrict_model(problem.model, test.null), test.statistic, 2
        )


@pytest.mark.parametrize("size", [3, 5])
def test_non_minimal_sample_size_is_refuted(size):
    model = build_problem("poisson(a)", "a = 2").model
    n = model.samples[0].size
    claim = (1 - 2**-n, n)
    assert hypothesis_tests.check_min_sample_size(
        *claim, sp.Integer(4), sp.Rational(9, 10), model, ()
    )
    with pytest.raises(RefutedError):
        hypothesis_tests.check_min_sample_size(
            *claim, sp.Integer(size), sp.Rational(9, 10), model, ()
        )


def test_large_two_sided_poisson_test_has_exact_size_and_compact_power():
    results = symstat.model("poisson", n=5000).test(null="lambda = 2")
    (low, high), probabilities = (results[name] for name in ("critical_value", "randomization"))
    low, high, (first, second) = int(low), int(high), map(float, probabilities)
    distribution = stats.poisson(10_000)
    size = (
        distribution.cdf(low - 1)
        + distribution.sf(high)
        + first * distribution.pmf(low)
        + second * distribution.pmf(high)
    )
    assert size == pytest.approx(0.05, abs=1e-9)
    assert max(abs(number) for number in results["power"].atoms(sp.Number)) < 20_000


@pytest.mark.sweep
def test_regression_t_test_matches_least_squares():
    model = symstat.model("y ~ normal(a + b*t + c*u, sigma2)", covariate=["t", "u"])
    results = model.test(null="b = 0", data={"y": X, "t": Y, "u": Z}).results
    design = np.column_stack([np.ones(7), Y, Z])
    coefficients, (residual,), *_ = np.linalg.lstsq(design, X)
    t = coefficients[1] / np.sqrt(residual / 4 * np.linalg.inv(design.T @ design)[1, 1])
    assert results["statistic"].number == pytest.approx(t)
    assert results["p_value"].number == pytest.approx(2 * stats.t.sf(abs(t), 4))

"""The checks of expectations, integrals and divergence refute mutated answers."""

import pytest
import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.builder.build import build_model, read_condition_in, read_formula_in
from symstat.builder.declaration import Declaration
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.numeric.statistic import estimate_statistic_means
from symstat.verification import expectation as checks


def run_check(check, model, *formulas, where=()):
    model = build_model(Declaration(model=model))
    formulas = [read_formula_in(model, text) for text in formulas]
    conditions = [read_condition_in(model, text) for text in where]
    if check is checks.check_statistic_mean:
        return check(model, *formulas, conditions)
    return check(model.samples[0].family, *formulas, model, conditions)


def test_wrong_expectation_is_refuted():
    assert (
        run_check(checks.check_expectation, "gamma(a, b)", "log(x)", "digamma(a) - log(b)").kind
        == "numeric"
    )
    with pytest.raises(RefutedError):
        run_check(checks.check_expectation, "gamma(a, b)", "log(x)", "log(a) - log(b)")


def test_missing_condition_is_refuted():
    run_check(checks.check_expectation, "student_t(nu)", "x^2", "nu/(nu - 2)", where=["nu > 2"])
    with pytest.raises(RefutedError):
        run_check(checks.check_expectation, "student_t(nu)", "x^2", "nu/(nu - 2)", where=["nu > 1"])


def test_formula_that_fails_only_at_an_integer_is_refuted():
    with pytest.raises(RefutedError):
        run_check(checks.check_expectation, "poisson(a)", "x", "(a^2 - 2*a)/(a - 2)")


def test_divergence_is_refuted_where_the_mean_is_finite():
    run_check(checks.check_divergence, "pareto(a, b)", "x", where=["a <= 1"])
    with pytest.raises(RefutedError):
        run_check(checks.check_divergence, "pareto(a, b)", "x", where=["a <= 2"])


def test_integral_and_sum_are_checked_separately():
    u, a = sp.Symbol("u", real=True), sp.Symbol("a", positive=True)
    checks.check_integral(sp.exp(-a * u), u, 0, sp.oo, 1 / a, Assumptions())
    checks.check_integral(u**-a, u, 1, sp.oo, sp.zeta(a), Assumptions(), [a > 1], discrete=True)
    checks.check_integral(u**-a, u, 1, sp.oo, None, Assumptions(), [a <= 1], discrete=True)
    with pytest.raises(RefutedError):
        checks.check_integral(sp.exp(-a * u), u, 0, sp.oo, 1 / a, Assumptions(), discrete=True)


@pytest.mark.parametrize(
    ("g", "formula"),
    [("cos(x)", "exp(-s)"), ("I(x > 0)", "integral(sin(u)/u, u, 0, inf)/pi")],
)
def test_inconclusive_check_declines_without_refuting(g, formula):
    with pytest.raises(DeclinedError) as outcome:
        run_check(checks.check_expectation, "cauchy(0, s)", g, formula)
    assert not isinstance(outcome.value, RefutedError)


@pytest.mark.parametrize(
    ("model", "unbiased", "biased", "target"),
    [
        ("poisson(a)", "(1 - 1/n)^sum(x)", "exp(-mean(x))", "exp(-a)"),
        ("exponential(a)", "(n - 1)/sum(x)", "1/sum(x)", "a"),
        ("uniform(0, a)", "(n + 1)*max(x)/n", "max(x)", "a"),
        ("normal(a, v)", "mean(x)^2 - var(x)/n", "mean(x)^2", "a^2"),
        ("x ~ poisson(a); y ~ exponential(b)", "mean(x)*mean(y)", "mean(x)*max(y)", "a/b"),
    ],
)
def test_biased_statistic_is_refuted(model, unbiased, biased, target):
    where = ["n > 1"] if "(n - 1)" in unbiased else []
    run_check(checks.check_statistic_mean, model, unbiased, target, where=where)
    with pytest.raises(RefutedError):
        run_check(checks.check_statistic_mean, model, biased, target, where=where)


def test_mean_that_fails_only_for_one_observation_is_refuted():
    with pytest.raises(RefutedError):
        run_check(checks.check_statistic_mean, "exponential(a)", "(n - 1)/sum(x)", "a")


def test_simulation_with_infinite_variance_cannot_refute():
    model = build_model(Declaration(model="pareto(11/10, 1)", n=30))
    (estimate,) = estimate_statistic_means(model, [read_formula_in(model, "mean(x)")], {})
    assert estimate.is_heavy_tailed
    assert estimate.is_consistent_with(11.0) is not False

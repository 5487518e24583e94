from dataclasses import replace

import pytest
import sympy as sp

from symstat.algebra.simplify import is_zero
from symstat.builder.build import build_model
from symstat.builder.declaration import Declaration
from symstat.engine.answer import derive_results
from symstat.engine.result import Plan
from symstat.engine.solver import RefutedError, Solver
from symstat.errors import InputError
from symstat.models.model import Target
from symstat.theory.misspecification.topic import build_misspecification_topic


def fit_misspecified_model(fitted, true):
    model, truth = (build_model(Declaration(model=text)) for text in (fitted, true))
    targets = [Target(theta.name, theta) for theta in model.parameters]
    plan = Plan(model, (build_misspecification_topic(model, targets, truth),))
    return {result.question.name: result for result in derive_results(plan, Solver())}, truth


def test_normal_fit_gives_true_moments_and_sandwich_variance():
    results, truth = fit_misspecified_model("normal(m, v)", "exponential(mean=s)")
    s = truth.symbols["s"]
    expected = {"pseudo_true[m]": s, "pseudo_true[v]": s**2, "sandwich_variance[v]": 8 * s**4}
    for name, value in expected.items():
        assert is_zero(results[name].answer - value, truth.assumptions)


def test_laplace_fit_gives_median_despite_breakpoint():
    results, truth = fit_misspecified_model("laplace(m, 1)", "normal(c, 1)")
    assert results["pseudo_true[m]"].answer == truth.symbols["c"]
    assert results["sandwich_variance[m]"].answer == sp.pi / 2


def test_limit_without_closed_form_is_implicit():
    results, _ = fit_misspecified_model("gamma(a, b)", "lognormal(m, v)")
    assert {result.status for result in results.values()} == {"implicit"}


def test_data_outside_the_fitted_support_have_no_limit():
    results, _ = fit_misspecified_model("exponential(a)", "normal(m, v)")
    assert {result.status for result in results.values()} == {"none"}


def test_a_name_cannot_be_both_fitted_and_true():
    with pytest.raises(InputError, match="both use the name a"):
        fit_misspecified_model("exponential(a)", "gamma(a, b)")


def test_checks_refute_mutated_results():
    results, _ = fit_misspecified_model("exponential(r)", "gamma(a, b)")
    pseudo, sandwich = results["pseudo_true[r]"], results["sandwich_variance[r]"]
    limiting, covariance = sandwich.step.value
    ((theta, value),) = limiting.values
    mutated_limit = replace(limiting, values=((theta, value * sp.Rational(101, 100)),))
    with pytest.raises(RefutedError):
        pseudo.question.goal.check(replace(pseudo.step, value=mutated_limit))
    with pytest.raises(RefutedError):
        mutated = limiting, covariance * sp.Rational(101, 100)
        sandwich.question.goal.check(replace(sandwich.step, value=mutated))

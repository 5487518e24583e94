"""The checks of tests, confidence sets and posteriors in vectors, and their numbers on data."""

from dataclasses import replace
from pkgutil import resolve_name

import numpy as np
import pytest
import statsmodels.api as sm
import sympy as sp
from grading import derive_json_results, parse_command_line

from symstat.algebra.functions import Law
from symstat.algebra.matrix.nodes import MatrixInverse
from symstat.api.planning import build_plan
from symstat.engine.solver import RefutedError, Solver

NORMAL = "'x ~ multivariate_normal(mu, Sigma)'"
DESIGN = "--covariate z --where 'z, beta in R^p'"
LINEAR, POISSON = (
    f"'y ~ {family}' {DESIGN}"
    for family in ("normal(dot(z, beta), sigma2)", "poisson(exp(dot(z, beta)))")
)
COLUMNS = {
    "y": [2, 3, 6, 7, 8, 9, 12, 5],
    "a": [0, 0, 1, 1, 2, 2, 3, 1],
    "b": [1.5, 0.2, 0.7, 2.1, 0.4, 1.9, 1.1, 0.3],
}
DATA = "--column z=1,a,b --data '{}'".format(
    "; ".join(f"{name}={','.join(map(str, column))}" for name, column in COLUMNS.items())
)
DESIGN_MATRIX = sm.add_constant(np.column_stack([COLUMNS["a"], COLUMNS["b"]]))


def add_one_degree(formula):
    """Return `formula` with one more degree of freedom in each distribution."""
    return formula.replace(Law, lambda name, *a: Law(name, *a[:-1], a[-1] + 1))


def remove_inverses(formula):
    return formula.replace(MatrixInverse, lambda matrix: matrix)


@pytest.mark.parametrize(
    ("command_line", "field", "mutate"),
    [
        (f"test {NORMAL} --null 'mu = 0'", "p_value", add_one_degree),
        (f"test {NORMAL} --null 'mu = 0'", "region", remove_inverses),
        (f"test {LINEAR} --null 'beta[1] = 0'", "power", add_one_degree),
        (f"test {LINEAR} --null 'beta[1] = 0'", "null_distribution", add_one_degree),
        (f"test {LINEAR} --null 'beta = 0' --method lr", "statistic", lambda f: f * 1.01),
        (f"test {POISSON} --null 'beta = 0' --method score", "statistic", remove_inverses),
        (f"test {POISSON} --null 'beta = 0' --method wald", "df", lambda df: df + 1),
        (f"interval {LINEAR} --target sigma2", "lower", add_one_degree),
        (f"interval {NORMAL} --target mu", "condition", add_one_degree),
        (f"bayes {LINEAR} --prior 'beta ~ multivariate_normal(m, V)' --known sigma2", "marginal",
         lambda f: f * sp.Rational(101, 100)),
    ],
)  # fmt: skip
def test_mutated_field_is_refuted(command_line, field, mutate):
    goal = build_plan(parse_command_line(command_line)).topics[0].questions[0].goal
    step = Solver().require_step(goal)
    mutant = replace(step.value, **{field: mutate(getattr(step.value, field))})
    assert mutant != step.value
    check = resolve_name(goal.matrix_theory).check if goal.matrix_theory else type(goal).check
    with pytest.raises(RefutedError):
        check(goal, replace(step, value=mutant))


@pytest.mark.parametrize("index", [0, 1, 2])
def test_mutated_posterior_statistic_is_refuted(index):
    command_line = f"bayes {LINEAR} --prior 'beta ~ multivariate_normal(m, V)' --known sigma2"
    goal = build_plan(parse_command_line(command_line)).topics[1].questions[index].goal
    step = Solver().require_step(goal)
    with pytest.raises(RefutedError):
        goal.check(replace(step, value=step.value * sp.Rational(6, 5)))


def compute_number(command_line, name):
    return derive_json_results(f"{command_line} {DATA}")[name]["number"]


def test_linear_model_agrees_with_statsmodels():
    fit = sm.OLS(COLUMNS["y"], DESIGN_MATRIX).fit()
    actual = [
        compute_number(f"test {LINEAR} --null 'beta[3] = 0'", "p_value"),
        compute_number(f"test {LINEAR} --null 'beta[2] = 0 and beta[3] = 0'", "p_value"),
        compute_number(f"interval {LINEAR} --target 'beta[2]'", "lower"),
    ]
    assert actual == pytest.approx([fit.pvalues[2], fit.f_pvalue, fit.conf_int()[1, 0]])


def test_poisson_regression_agrees_with_statsmodels():
    fit = sm.GLM(COLUMNS["y"], DESIGN_MATRIX, sm.families.Poisson()).fit()
    actual = [
        compute_number(f"test {POISSON} --null 'beta[2] = 0'", "p_value"),
        compute_number(f"interval {POISSON} --target 'beta[2]'", "upper"),
    ]
    assert actual == pytest.approx([fit.pvalues[1], fit.conf_int()[1, 1]], rel=1e-4)


@pytest.mark.parametrize(
    "arguments",
    [
        f"{POISSON} --null 'dot(beta, beta) = 0'",
        f"'y ~ weibull(k, exp(dot(z, beta)))' {DESIGN} --where 'k >= 1' --null 'k = 1'",
    ],
)
def test_singular_or_boundary_hypothesis_has_no_chi_squared_limit(arguments):
    assert derive_json_results(f"test {arguments} --method wald")["df"]["status"] == "unsolved"


def test_one_normal_vector_has_no_likelihood_equations():
    results = derive_json_results(f"derive {NORMAL} --only mle --n 1")
    assert results["mle[Sigma]"]["status"] == "unsolved"

"""Chains and indexed parameters: numbers against SciPy, and checks that refute a mutated answer."""

from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from grading import derive_json_results, parse_command_line
from scipy import stats

from symstat.api.planning import build_plan
from symstat.engine.solver import RefutedError, Solver
from symstat.theory.indexed import group_tests, single_group

Y = np.array([1.92, 0.47, 2.68, 3.13, 0.71, 2.23, 1.86, 1.39, 3.57, 0.94, 2.12, 1.64])
LEVELS = np.array([2, 1, 3, 3, 1, 2, 3, 1, 3, 2, 3, 1])
ONE_WAY = "'y ~ normal(mu[g], sigma2)' --factor g"
COUNTS = "'y ~ poisson(a[g])' --factor g"
TABLE = "'categorical(p[g, j])' --factor g --null 'p[g, j] = q[j]' --unknown q"
EQUALITY = "--null 'a[g] = c' --unknown c"


def format_data(**columns):
    parts = (f"{name}={','.join(map(str, np.ravel(v)))}" for name, v in columns.items())
    return f"'{'; '.join(parts)}'"


def test_analysis_of_variance_agrees_with_scipy():
    data = format_data(y=Y, g=LEVELS)
    results = derive_json_results(f"test {ONE_WAY} --null 'mu[g] = c' --unknown c --data {data}")
    expected = stats.f_oneway(*(Y[level == LEVELS] for level in (1, 2, 3)))
    assert [results[name]["number"] for name in ("statistic", "p_value")] == pytest.approx(expected)


def test_score_test_of_proportions_agrees_with_scipy():
    successes = (Y > 1.5) * 1
    data = format_data(y=successes, g=LEVELS)
    results = derive_json_results(
        f"test 'y ~ bernoulli(a[g])' --factor g {EQUALITY} --method score --data {data}"
    )
    expected = stats.chi2_contingency(stats.contingency.crosstab(successes, LEVELS).count)
    assert results["p_value"]["number"] == pytest.approx(expected.pvalue)


def test_fit_has_an_estimate_for_each_level():
    results = derive_json_results(f"fit {ONE_WAY} {format_data(y=Y, g=LEVELS)}")
    means = np.array([Y[level == LEVELS].mean() for level in LEVELS])
    deviation = np.std(Y - means)
    assert results["estimate[mu[2]]"]["number"] == pytest.approx(means[0])
    assert results["stderr[mu[2]]"]["number"] == pytest.approx(deviation / np.sqrt(3))
    loglikelihood = stats.norm.logpdf(Y, means, deviation).sum()
    assert results["loglikelihood"]["number"] == pytest.approx(loglikelihood)


def test_autoregression_agrees_with_scipy():
    data = format_data(x=Y[1:], x0=Y[0])
    results = derive_json_results(f"derive 'x ~ normal(a + b*lag(x), 1)' --only mle --data {data}")
    expected = stats.linregress(Y[:-1], Y[1:])
    assert results["mle[b]"]["number"] == pytest.approx(expected.slope)
    assert results["mle[a]"]["number"] == pytest.approx(expected.intercept)


def mutate_value(value):
    if isinstance(value, dict):
        return {key: mutate_value(part) for key, part in value.items()}
    if isinstance(value, tuple):
        return (value[0], mutate_value(value[1]), *value[2:])
    if isinstance(value, sp.Expr):
        return value * sp.Rational(3, 2)
    return replace(value, statistic=mutate_value(value.statistic))


@pytest.mark.parametrize(
    "command_line",
    [
        f"derive {ONE_WAY} --only mle",
        f"derive {ONE_WAY} --only crlb",
        f"derive {ONE_WAY} --only umvue --target sigma2",
        f"interval {ONE_WAY} --target sigma2",
        "estimator 'normal(mu[i], 1)' '(1 - (n - 2)/sum(x^2))*x' --target 'mu[i]'",
        "derive 'normal(rho*lag(x), 1)' --only asymptotic_variance",
        *(f"derive 'categorical(p[j])' --only {topic}" for topic in ("likelihood", "mle", "crlb")),
        *(f"test 'categorical(p[j])' --null 'p[j] = 1/k' --method {m}" for m in ("lr", "wald")),
        "bayes 'categorical(p[j])' --prior flat",
        f"test {TABLE}",
    ],
)
def test_mutated_value_is_refuted(command_line):
    goal = build_plan(parse_command_line(command_line)).topics[0].questions[0].goal
    with np.errstate(all="ignore"):
        step = Solver().require_step(goal)
    with np.errstate(all="ignore"), pytest.raises(RefutedError):
        goal.check(replace(step, value=mutate_value(step.value)))


@pytest.mark.parametrize(
    ("module", "command_line"),
    [
        (group_tests, f"test {COUNTS} {EQUALITY} --method lr"),
        (group_tests, f"test {COUNTS} {EQUALITY} --method score"),
        (single_group, f"bayes {COUNTS} --prior 'a[g] ~ gamma(2, 1)' --only bayes_risk"),
    ],
)
def test_wrong_sum_over_the_groups_is_refuted(module, command_line, monkeypatch):
    sum_over_units, solver = module.sum_over_units, Solver()
    monkeypatch.setattr(module, "sum_over_units", lambda *args: 2 * sum_over_units(*args))
    results = derive_json_results(command_line, solver)
    assert {result["status"] for result in results.values()} == {"unsolved"}
    assert solver.refutations


def test_statistic_without_a_component_is_refuted():
    plan = build_plan(parse_command_line(f"derive {ONE_WAY} --only sufficient"))
    goal = plan.topics[0].questions[0].goal
    with np.errstate(all="ignore"):
        step = Solver().require_step(goal)
        for value in (step.value[:1], step.value[1:]):
            with pytest.raises(RefutedError):
                goal.check(replace(step, value=value))


@pytest.mark.parametrize(("method", "power"), [("score", "pearson"), ("lr", "log-likelihood")])
def test_two_way_table_agrees_with_scipy(method, power):
    table = np.array([[12, 7, 0], [5, 14, 9]])
    rows, columns = np.indices(table.shape) + 1
    data = format_data(x=columns, g=rows, w=table)
    results = derive_json_results(f"test {TABLE} --method {method} --data {data} --weights w")
    expected = stats.chi2_contingency(table, lambda_=power)
    assert results["p_value"]["number"] == pytest.approx(expected.pvalue)


def test_counts_are_repeated_rows():
    counts = np.arange(len(Y)) % 3 + 1
    data = format_data(y=Y, g=LEVELS, w=counts)
    results = derive_json_results(f"derive {ONE_WAY} --only mle --data {data} --weights w")
    y, levels = np.repeat(Y, counts), np.repeat(LEVELS, counts)
    residuals = y - [y[levels == level].mean() for level in levels]
    assert results["mle[sigma2]"]["number"] == pytest.approx(np.mean(residuals**2))

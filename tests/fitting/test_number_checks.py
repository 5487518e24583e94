"""Every kind of number passes the final check, and is refuted once it is off by 1%."""

from dataclasses import replace

import numpy as np
import pytest
from grading import parse_command_line

from symstat.api.planning import build_plan, iter_results
from symstat.api.requests import make_request
from symstat.engine.answer import INTERNAL_ERROR
from symstat.engine.solver import RefutedError, Solver
from symstat.fitting import result_numbers
from symstat.fitting.compression import compress_column
from symstat.fitting.implicit import NumericSolution
from symstat.fitting.likelihood import DataLikelihood, check_maximum_on_data
from symstat.fitting.number_checks import check_number, check_solution

SAMPLE = "2.31,0.87,4.10,1.52,2.95,1.18"


def assert_mutations_refuted(request, expected_kinds):
    plan = build_plan(request)
    results = [result for result in iter_results(plan, Solver()) if result.number]
    assert {r.question.kind.name for r in results} >= set(expected_kinds.split())
    for result in results:
        assert check_number(result, plan).kind == "numeric"
        for factor in (0.99, 1.01):
            with pytest.raises(RefutedError):
                check_number(replace(result, number=result.number * factor), plan)


@pytest.mark.parametrize(
    ("command", "expected_kinds"),
    [
        (
            f"fit gamma {SAMPLE} --bias --bootstrap 40 --versus exponential --target alpha/beta",
            "estimate stderr corrected loglikelihood aic lower upper",
        ),
        ("fit 'censored(weibull(k, s), d == 0)' 'x=8,9,12,13,14; d=1,0,1,0,1'", "estimate stderr"),
        (f"derive gamma --only mle,method-of-moments --data {SAMPLE}", "mle mom"),
        ("derive 'censored(exponential(r), d == 0)' --only mle --data 'x=8,9,2; d=1,0,1'", "mle"),
        (f"interval 'logistic(m, 1)' --data {SAMPLE}", "lower upper"),
        (f"interval 'cauchy(m, 1)' --method score --data {SAMPLE}", "lower upper"),
        (f"interval normal --target sigma2 --method shortest --data {SAMPLE}", "lower upper"),
        (f"test normal --null 'mu = 1' --data {SAMPLE}", "statistic p_value"),
        (f"test weibull --null 'lambda = 1' --method lr --data {SAMPLE}", "statistic p_value"),
        (
            "bayes poisson --prior 'lambda ~ gamma(2, 1)' --data 1,0,3",
            "posterior_mean posterior_variance credible_lower hpd_upper",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_mutated_number_is_refuted(command, expected_kinds):
    assert_mutations_refuted(parse_command_line(command), expected_kinds)


@pytest.mark.parametrize("shift", [0, 1e9], ids=["wide", "narrow"])
def test_mutated_number_is_refuted_on_compressed_data(shift):
    data = shift + np.random.default_rng(0).gamma(3, size=20_000)
    request = make_request("fit", {"model": "gamma", "data": data, "timeout": 120})
    assert_mutations_refuted(request, "estimate stderr loglikelihood aic")


def test_compressed_column_preserves_sums_and_atoms():
    values = np.minimum(np.random.default_rng(0).pareto(2, size=200_000), 7)
    plan = build_plan(make_request("fit", {"model": "exponential", "data": values}))
    column = compress_column(plan.data, plan.model.samples[0].variable)
    assert len(column.nodes) < 5000
    assert column.weights[-1] == np.sum(values == 7)
    for function in (np.ones_like, np.log, np.square):
        assert function(column.nodes) @ column.weights == pytest.approx(
            function(values).sum(), 1e-5
        )


def test_wrong_root_is_refuted():
    plan = build_plan(parse_command_line(f"interval 'logistic(m, 1)' --data {SAMPLE}"))
    result = next(iter_results(plan, Solver()))
    (location,), wrong = plan.model.parameters, result.number * 1.01
    solution = NumericSolution({plan.model.samples[0].size: 6, location: wrong}, location, (0,))
    with pytest.raises(RefutedError):
        check_solution(plan.model, plan.data, result.answer, solution, wrong)


def test_point_that_is_not_the_maximum_is_refuted():
    plan = build_plan(parse_command_line("fit 'exponential(r)' 1,3"))
    likelihood = DataLikelihood(plan.model, plan.data)

    def check_rate(rate, error=0.0):
        loglikelihood = 2 * np.log(rate) - 4 * rate + error
        return check_maximum_on_data(likelihood, np.array([rate]), loglikelihood, local=False)

    assert check_rate(0.5)
    for arguments in ((0.505,), (0.5, 0.01)):
        with pytest.raises(RefutedError):
            check_rate(*arguments)


def test_local_maximum_below_a_boundary_point_is_refuted():
    plan = build_plan(parse_command_line("fit 'cauchy(m, 1)' 0,20,20.1 --where '-5 <= m <= 20'"))
    likelihood = DataLikelihood(plan.model, plan.data)
    grid = np.linspace(-1, 1, 200_001)
    values = likelihood.evaluate(grid[None])
    point = grid[[values.argmax()]]
    assert check_maximum_on_data(likelihood, point, values.max(), local=True)
    with pytest.raises(RefutedError):
        check_maximum_on_data(likelihood, point, values.max(), local=False)


def test_exception_while_computing_a_number_affects_one_result(monkeypatch):
    plan = build_plan(parse_command_line("derive normal --only mle --data 1,2,4"))
    original = result_numbers.evaluate_on_data

    def raise_on_mean(formula, values, data):
        if str(formula) != "mean(x)":
            return original(formula, values, data)
        raise TypeError

    monkeypatch.setattr(result_numbers, "evaluate_on_data", raise_on_mean)
    mean, variance = iter_results(plan, Solver())
    assert (mean.status, INTERNAL_ERROR in mean.reason.parts) == ("unsolved", True)
    assert variance.number == pytest.approx(14 / 9)

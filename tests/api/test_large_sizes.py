"""A large fixed sample is derived for any n, and its size put in afterwards."""

import math

import pytest
import sympy as sp
from grading import parse_command_line

import symstat
from symstat.api.planning import build_plan
from symstat.engine.result import Result


def test_size_is_substituted_in_results_and_conditions():
    model = symstat.model("exponential(rate)", n=10**6)
    derivation = model.derive("likelihood", "umvue")
    assert derivation["umvue_variance[rate]"] == model["rate^2/999998"]
    assert derivation["umvue[rate]"] == model["999999/sum(x)"]
    assert derivation.results["umvue_variance[rate]"].conditions == ()
    assert "n = 1000000" in derivation.text()


def test_size_stays_symbolic_where_a_number_would_be_too_large():
    model = symstat.model("normal(mu, 1)", n=200)
    likelihood = model.likelihood()
    assert not any(abs(number) > 200 for number in likelihood.atoms(sp.Integer))
    value = model.evaluate(likelihood, [0.5] * 200, mu=0.5)
    assert math.log(value) == pytest.approx(-100 * math.log(2 * math.pi))


def test_size_that_violates_a_condition_gives_unsolved():
    plan = build_plan(parse_command_line("derive poisson --n 150"))
    n, question = plan.model.symbols["n"], plan.topics[0].questions[0]
    statuses = [
        plan.transform.restore_result(Result(question, "closed", 1 / n, (n > min_size,))).status
        for min_size in (149, 150)
    ]
    assert statuses == ["closed", "unsolved"]


def test_fixed_sample_has_no_asymptotic_results():
    derivation = symstat.model("uniform(0, theta)", n=500).estimator("max(x)", target="theta")
    assert str(derivation["bias"]) == "-theta/501"
    assert "consistent" not in derivation.results


def test_size_specific_statistic_is_planned_at_fixed_size():
    def get_planned_size(statistic):
        plan = build_plan(parse_command_line(f"estimator 'normal(mu, 1)' '{statistic}' --n 101"))
        return str(plan.model.samples[0].size)

    assert (get_planned_size("x[1] - sum(x)/101"), get_planned_size("x[1] - mean(x)")) == (
        "101",
        "n",
    )


def test_a_model_may_still_use_the_name_n():
    model = symstat.model("binomial(n, p)", known="n", n=101)
    assert model.information()[0, 0] == model["101*n/(p*(1 - p))"]


def test_size_above_the_limit_is_rejected():
    with pytest.raises(symstat.InputError, match="the limit is 1,000,000,000"):
        symstat.model("poisson", n=10**18)


def test_two_large_samples_have_their_t_test():
    model = symstat.model("x ~ normal(a, sigma2); y ~ normal(b, sigma2)", n=1000)
    assert model.test("a = b")["null_law"].arguments == (1998,)

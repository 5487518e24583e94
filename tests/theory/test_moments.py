import pytest
import sympy as sp
from grading import derive_json_results, parse_command_line

from symstat.algebra.sample import SampleMean
from symstat.api.planning import build_plan
from symstat.engine.solver import RefutedError
from symstat.errors import InputError
from symstat.verification.entropy import check_entropy, check_kl_divergence
from symstat.verification.moments import check_cdf, check_moment_estimates, check_variance


def derive_topic(arguments, topic):
    return derive_json_results(f"derive {arguments} --only {topic}")


def test_a_generating_function_states_the_range_of_t():
    results = derive_topic("discrete_laplace", "moments")
    assert results["mean"]["value"] == "0"
    assert results["mgf"]["conditions"] == ["t > log(p)", "t < -log(p)"]


def test_one_heavy_tail_leaves_a_generating_function_on_one_side():
    results = derive_topic("zeta", "moments")
    assert results["mgf"]["conditions"] == ["t < 0"]
    assert results["variance"]["conditions"] == ["s > 3"]


def test_moments_that_are_never_finite_do_not_exist():
    results = derive_topic("cauchy", "moments,method-of-moments")
    assert {results[name]["status"] for name in ("mean", "variance", "mgf", "mom[mu]")} == {"none"}
    assert results["cdf"]["status"] == "closed"


def test_uninformative_moment_is_skipped():
    results = derive_topic("'uniform(-theta, theta)'", "method-of-moments")
    assert results["mom[theta]"]["value"].replace("sqrt(3)*sqrt(", "sqrt(3*") == "sqrt(3*mean(x^2))"


def test_a_constant_too_small_to_identify_the_parameters_is_excluded():
    assert (
        derive_topic("beta_binomial", "method-of-moments")["mom[alpha]"]["conditions"][0] == "m > 1"
    )


def test_custom_moments_can_give_implicit_estimator():
    results = derive_topic("gamma --moments 'x,log(x)'", "method-of-moments")
    assert results["mom[alpha]"]["status"] == "implicit"
    (equation,) = results["mom[alpha]"]["equations"]
    assert "mean(log(x))" in equation


@pytest.mark.parametrize(("terms", "cause"), [("x", "one moment for each"), ("x,alpha*x", "alone")])
def test_invalid_moments_raise_input_error(terms, cause):
    with pytest.raises(InputError, match=cause):
        build_plan(parse_command_line(f"derive gamma --moments '{terms}'"))


def test_a_divergence_needs_one_support_inside_the_other():
    assert len(derive_topic("'uniform(0, theta)'", "entropy")["kl"]["conditions"]) == 1
    assert derive_topic("'uniform(theta, theta + 1)'", "entropy")["kl"]["status"] == "none"


@pytest.mark.sweep
def test_a_logarithm_is_not_split_into_factors_of_unknown_sign():
    assert derive_topic("jones_faddy", "entropy")["kl"]["status"] == "implicit"


def test_checks_refute_mutated_results():
    model = build_plan(parse_command_line("derive 'exponential(a)' --only moments")).model
    (sample,), (a,), assumptions = model.samples, model.parameters, model.assumptions
    family, x, b = sample.family, sample.variable, sp.Symbol("b", positive=True)
    reversed_divergence = sp.log(b / a) + a / b - 1
    mutated = [
        lambda: check_variance(family, x, 2 / a**2, assumptions, ()),
        lambda: check_cdf(family, sp.exp(-a * x), assumptions, ()),
        lambda: check_moment_estimates(model, [SampleMean(x, sample.observations) - a], ()),
        lambda: check_entropy(family, 1 + sp.log(a), assumptions, ()),
        lambda: check_kl_divergence(
            family, family.subs({a: b}), reversed_divergence, assumptions, ()
        ),
    ]
    for check in mutated:
        with pytest.raises(RefutedError):
            check()

import pytest
import sympy as sp
from grading import derive_json_results, parse_command_line
from scipy import stats

from symstat.api.planning import build_plan
from symstat.engine.solver import DeclinedError, RefutedError, Solver
from symstat.engine.step import make_sentence
from symstat.errors import InputError
from symstat.numeric.posterior import VariableRange
from symstat.verification import bayes as checks
from symstat.verification.priors import check_conjugate_prior, check_jeffreys_prior

CLAIM = make_sentence("the claim")


@pytest.fixture(scope="module")
def poisson_steps():
    """The steps for a Poisson sample under a gamma prior, keyed by result name."""
    plan = build_plan(
        parse_command_line("bayes poisson --prior 'lambda ~ gamma(r, s)' --level 0.9")
    )
    solver = Solver()
    return {
        q.name: solver.solve_or_decline(q.goal) for topic in plan.topics for q in topic.questions
    }


def build_mutated_checks(steps):
    update = steps["posterior"].value
    experiment, model = update.experiment, update.distribution.model
    (theta,), a = model.parameters, sp.Symbol("a", real=True)
    mean, mode = steps["posterior_mean[lambda]"].value, steps["posterior_mode[lambda]"]
    predictive = steps["predictive_density"].value
    (t,) = predictive.free_symbols - set(model.symbols.values())
    lower, upper = (
        steps[f"credible_{side}[lambda]"].value.endpoints[0] for side in ("lower", "upper")
    )
    family, factor = model.samples[0].family, sp.Rational(103, 100)
    prior_experiment = checks.BayesExperiment(
        model, update.prior.density, update.prior.distribution.spans
    )
    truncated_experiment = checks.BayesExperiment(
        model, experiment.prior, (VariableRange(theta, mean / 50, sp.oo),)
    )
    tail = sp.Rational(1, 20)
    return {
        "density": lambda: checks.check_posterior(experiment, update.density * factor, ()),
        "range": lambda: checks.check_posterior(truncated_experiment, update.density, ()),
        "marginal": lambda: checks.check_marginal(experiment, steps["marginal"].value * factor, ()),
        "mean": lambda: checks.check_posterior_mean(experiment, theta, mean * factor, (), CLAIM),
        "variance": lambda: checks.check_posterior_variance(experiment, theta, mean, ()),
        "mode": lambda: checks.check_mode(experiment, {theta: mean}, mode.conditions),
        "predictive": lambda: checks.check_predictive(
            experiment, family, t, predictive * factor, ()
        ),
        "rule": lambda: checks.check_bayes_rule(
            experiment, abs(a - theta), a, theta, mean, None, ()
        ),
        "quantile": lambda: checks.check_quantile(experiment, theta, tail, lower * 1.1, None, ()),
        "shortest": lambda: checks.check_highest_density(
            experiment, theta, 1 - tail, (lower, upper), None, ()
        ),
        "risk": lambda: checks.check_prior_mean(prior_experiment, theta, sp.S.One, (), CLAIM),
        "improper": lambda: checks.check_improper(
            model, sp.S.One, VariableRange(theta, sp.S.Zero, sp.oo)
        ),
        "jeffreys": lambda: check_jeffreys_prior(model, 1 / theta),
        "conjugate": lambda: check_conjugate_prior(
            model, theta ** model.known[0] * sp.exp(-model.known[1] * theta**2), ()
        ),
    }


@pytest.mark.parametrize(
    "name",
    [
        *("density", "range", "marginal", "mean", "variance", "mode", "predictive", "rule"),
        *("quantile", "shortest", "risk", "improper", "jeffreys", "conjugate"),
    ],
)
def test_checks_refute_mutated_results(poisson_steps, name):
    with pytest.raises(RefutedError):
        build_mutated_checks(poisson_steps)[name]()


def test_every_result_of_a_conjugate_pair_is_checked(poisson_steps):
    assert not [name for name, step in poisson_steps.items() if isinstance(step, DeclinedError)]
    assert all(step.checks for step in poisson_steps.values())


def test_posterior_summaries_match_scipy():
    results = derive_json_results(
        "bayes bernoulli --prior 'p ~ beta(2, 3)' --data 1,0,1,1,1,1 --level 0.9"
    )
    distribution = stats.beta(7, 4)
    numbers = {name: result.get("number") for name, result in results.items()}
    assert results["posterior_for_data"]["value"] == "beta(7, 4)"
    assert numbers["posterior_variance[p]"] == pytest.approx(distribution.var())
    assert numbers["credible_lower[p]"] == pytest.approx(distribution.ppf(0.05))
    low, high = numbers["hpd_lower[p]"], numbers["hpd_upper[p]"]
    assert distribution.cdf(high) - distribution.cdf(low) == pytest.approx(0.9)
    assert distribution.pdf(low) == pytest.approx(distribution.pdf(high))


def test_minimax_reports_equalizer_prior():
    results = derive_json_results("bayes bernoulli --prior 'p ~ beta(r, s)' --minimax")[
        "minimax[p]"
    ]
    assert results["value"] is True
    assert results["conditions"] == ["r == sqrt(n)/2", "s == sqrt(n)/2"]


def test_the_conjugate_family_is_built_and_updated():
    results = derive_json_results("bayes 'uniform(0, theta)' --prior conjugate")["posterior"]
    assert results["value"].startswith("pareto(n + n_0 - 1, ")
    assert results["conditions"] == ["n_0 > 1"]


def test_bayes_risk_conditions_are_free_of_data():
    results = derive_json_results(
        "bayes poisson --prior 'lambda ~ gamma(r, s)' --loss '(a-lambda)^2/lambda'"
    )
    assert results["bayes_estimator[lambda]"]["conditions"] == ["r + sum(x) > 1"]
    assert results["bayes_risk[lambda]"]["conditions"] == ["r > 1"]


@pytest.mark.sweep
def test_implicit_bayes_rule_is_solved_numerically():
    results = derive_json_results(
        "bayes poisson --prior 'lambda ~ gamma(2, 1)' --loss 'abs(a - lambda)^3' --data 2,0,5"
    )["bayes_estimator[lambda]"]
    estimate = results["number"]
    derivative = stats.gamma(9, scale=1 / 4).expect(
        lambda rate: (estimate - rate) * abs(estimate - rate)
    )
    assert results["status"] == "implicit"
    assert derivative == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("poisson --prior jefreys", "did you mean jeffreys"),
        ("poisson --prior 'lambda ~ normal(0, 1)'", "below 0"),
        ("normal --prior 'mu ~ normal(0, 1)'", "sigma2 has no prior"),
        ("normal --known sigma2 --prior 'sigma2 ~ gamma(1, 1)'", "unknown parameter"),
        ("gamma --prior 'alpha ~ gamma(1, beta); beta ~ gamma(1, alpha)'", "circular"),
        ("poisson --prior 'lambda ~ gamma(1, 1); lambda ~ gamma(2, 1)'", "two priors"),
        ("'discrete_uniform(N)' --prior 'N ~ pareto(2, 1)'", "is an integer"),
        ("'categorical(p, q, 1-p-q)' --prior 'p ~ beta(1, 1); q ~ beta(1, 1)'", "keep to"),
        ("poisson --prior flat --level 95", "between 0 and 1"),
    ],
)
def test_invalid_prior_raises_input_error(arguments, cause):
    with pytest.raises(InputError, match=cause):
        build_plan(parse_command_line(f"bayes {arguments}"))

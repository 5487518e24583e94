"""The general theorems on joint observations, indexed parameters and lags."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import sympy as sp
from general_models import (
    build_autoregression,
    build_bivariate_normal,
    build_factor_model,
    build_neyman_scott,
    lag_x,
    mu,
    mu_x,
    mu_y,
    n,
    p,
    rho,
    sigma2,
    theta,
    v_x,
    v_y,
    x,
    x0,
    y,
    z,
)

from symstat.algebra.functions import Law
from symstat.algebra.sample import SampleMean, SampleSum
from symstat.builder import hypotheses
from symstat.builder.priors import read_prior
from symstat.engine.solver import DeclinedError, RefutedError, Solver
from symstat.engine.step import Step
from symstat.models.index_set import Variable
from symstat.models.model import Target
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.probability.expected_value import ExpectedValue
from symstat.probability.exponential_form import ExponentialForm
from symstat.theory.bayes import prior
from symstat.theory.bayes.conditional import ConditionalDistribution
from symstat.theory.bayes.posterior import Posterior
from symstat.theory.cramer_rao import CramerRaoBound
from symstat.theory.estimators.mean import StatisticMean
from symstat.theory.hypothesis_tests.large_sample import AsymptoticTest
from symstat.theory.information import FisherInformation
from symstat.theory.likelihood import LogLikelihood, Score
from symstat.theory.mle.goal import MaximumLikelihood
from symstat.theory.sufficiency.sufficient import Factorization
from symstat.theory.umvue.goal import Umvue

X, Y = np.array([0.4, 1.9, -0.7, 1.1, 0.2]), np.array([1.0, 1.4, 0.3, 2.6, -0.5])
START = 0.8
LAGGED = np.append(START, X[:-1])
DATA = {x: X, y: Y, lag_x: LAGGED}
BUILDERS = (build_bivariate_normal, build_neyman_scott, build_autoregression)
TRIALS, SUCCESSES = sp.symbols("t s", integer=True, nonnegative=True)
SOLVER = Solver()


@cache
def derive_step(goal):
    step = SOLVER.solve_or_decline(goal)
    assert isinstance(step, Step), step.reason
    assert step.checks
    return step


def assert_identical(actual, expected):
    assert sp.simplify(sp.Matrix([actual]) - sp.Matrix([expected])).is_zero_matrix


def build_thinning_model():
    distributions = {TRIALS: Law("poisson", theta), SUCCESSES: Law("binomial", TRIALS, p)}
    return build_factor_model(distributions, (theta, p), conditions=(p > 0, p < 1))


def test_bivariate_normal_information_inverts_the_known_covariance():
    information = sp.Matrix(derive_step(FisherInformation(build_bivariate_normal())).value)
    covariance, remainder = rho * sp.sqrt(v_x * v_y), rho * (1 - rho**2)
    expected = sp.diag(
        sp.Matrix([[v_x, covariance], [covariance, v_y]]),
        sp.Matrix(
            [
                [2 * v_x**2, 2 * covariance**2, v_x * remainder],
                [2 * covariance**2, 2 * v_y**2, v_y * remainder],
                [v_x * remainder, v_y * remainder, (1 - rho**2) ** 2],
            ]
        ),
    )
    assert sp.simplify(information * expected / n) == sp.eye(5)


def test_bivariate_normal_mle_is_the_sample_moments():
    values = derive_step(MaximumLikelihood(build_bivariate_normal())).value.values
    estimates = evaluate([values[s] for s in (mu_x, mu_y, v_x, v_y, rho)], {}, DATA)
    expected = [X.mean(), Y.mean(), X.var(), Y.var(), np.corrcoef(X, Y)[0, 1]]
    assert estimates == pytest.approx(expected)


def test_neyman_scott_information_and_mle():
    model = build_neyman_scott()
    assert derive_step(FisherInformation(model)).value == ((2 / sigma2, 0), (0, n / sigma2**2))
    values = derive_step(MaximumLikelihood(model)).value.values
    assert values[mu] == (x + y) / 2
    assert evaluate(values[sigma2], {}, DATA) == pytest.approx(((X - Y) ** 2).mean() / 4)


def test_neyman_scott_variance_estimator_has_half_the_mean():
    model = build_neyman_scott()
    estimator = derive_step(MaximumLikelihood(model)).value.values[sigma2]
    assert derive_step(StatisticMean(model, estimator)).value == sigma2 / 2


def test_autoregression_information_sums_the_second_moments():
    step = derive_step(FisherInformation(build_autoregression()))
    moments = [x0**2]
    for _ in range(5):
        moments.append(rho**2 * moments[-1] + sigma2)
    entries = list(sp.Matrix(step.value).subs(n, 6))
    assert_identical(entries, [sum(moments) / sigma2, 0, 0, 3 / sigma2**2])
    assert not sp.And(*step.conditions).subs(rho, -1)


def test_autoregression_mle_is_least_squares_on_the_lag():
    values = derive_step(MaximumLikelihood(build_autoregression())).value.values
    coefficient = X @ LAGGED / (LAGGED @ LAGGED)
    expected = [coefficient, ((X - coefficient * LAGGED) ** 2).mean()]
    assert evaluate([values[rho], values[sigma2]], {}, DATA) == pytest.approx(expected)


@pytest.mark.parametrize("build_model", BUILDERS)
def test_checks_refute_mutated_results(build_model):
    model = build_model()
    factor = sp.Rational(101, 100)

    def assert_refuted(goal, mutate):
        step = derive_step(goal)
        with pytest.raises(RefutedError):
            goal.check(replace(step, value=mutate(step.value)))

    assert_refuted(LogLikelihood(model), lambda value: value * factor)
    assert_refuted(Score(model), lambda scores: (scores[0] * factor, *scores[1:]))
    assert_refuted(
        FisherInformation(model), lambda rows: ((rows[0][0] * factor, *rows[0][1:]), *rows[1:])
    )
    for parameter in (model.parameters[0], model.parameters[-1]):
        assert_refuted(
            MaximumLikelihood(model),
            lambda fit, s=parameter: replace(fit, values=fit.values | {s: fit.values[s] * 0.9}),
        )


def test_bound_for_shared_parameter_includes_every_unit():
    distributions = {x: Law("normal", mu, sp.S.One), y: Law("normal", mu + rho, sp.S.One)}
    model = build_factor_model(distributions, (mu, rho), [Variable(mu, "parameter")])
    bounds = [derive_step(CramerRaoBound(model, Target(s.name, s))).value for s in (rho, mu)]
    assert_identical(bounds, [2 / n, (1 + 1 / n) / 2])


def test_discrete_factors_have_information_and_mle():
    model = build_thinning_model()
    information = list(sp.Matrix(derive_step(FisherInformation(model)).value))
    assert_identical(information, [n / theta, 0, 0, n * theta / (p * (1 - p))])
    values = derive_step(MaximumLikelihood(model)).value.values
    counts = {TRIALS: [3, 5, 2], SUCCESSES: [1, 2, 1]}
    assert evaluate([values[theta], values[p]], {}, counts) == pytest.approx([10 / 3, 0.4])


def test_joint_observation_has_an_exponential_form_and_a_factorization():
    model = build_bivariate_normal()
    (part,) = derive_step(ExponentialForm(model)).value.parts
    assert set(part.statistics) == {x, y, x**2, y**2, x * y}
    statistic = derive_step(Factorization(build_autoregression())).value.statistic
    assert {total.term for total in statistic} == {x**2, x * lag_x, lag_x**2}


@pytest.mark.parametrize("method", ["lr", "wald", "score"])
def test_large_sample_tests_of_an_autoregression(method):
    model, size = build_autoregression((rho,)), sp.Rational(1, 20)
    problem = hypotheses.TestingProblem(model, sp.Eq(rho, 0), sp.Ne(rho, 0), size)
    statistic = derive_step(AsymptoticTest(problem, method)).value.statistic
    estimate = X @ LAGGED / (LAGGED @ LAGGED)
    moments = [START**2]
    for _ in range(4):
        moments.append(estimate**2 * moments[-1] + 2)
    expected = {
        "lr": estimate**2 * (LAGGED @ LAGGED) / 2,
        "wald": estimate**2 * sum(moments) / 2,
        "score": (X @ LAGGED) ** 2 / (2 * (START**2 + 4 * 2)),
    }
    assert evaluate(statistic, {x0: START, sigma2: 2, n: 5}, DATA) == pytest.approx(
        expected[method]
    )


@pytest.mark.parametrize(
    ("model", "null", "cause"),
    [
        (build_autoregression((rho,)), sp.Eq(rho, 1), "not stationary"),
        (build_neyman_scott(), sp.Eq(sigma2, 1), "large-sample theory fails"),
    ],
)
def test_large_sample_test_declines_where_its_limit_fails(model, null, cause):
    problem = hypotheses.TestingProblem(model, null, ~null, sp.Rational(1, 20))
    assert cause in str(SOLVER.solve_or_decline(AsymptoticTest(problem, "lr")).reason)


def test_posterior_of_an_autoregression_is_normal():
    model, distributions = read_prior(build_autoregression((rho,)), "rho ~ normal(0, 1)")
    density = derive_step(
        Posterior(prior.BayesProblem(model, "given", distributions))
    ).value.density
    precision = 1 + LAGGED @ LAGGED / 2
    deviation = 0.3 - X @ LAGGED / 2 / precision
    expected = np.sqrt(precision / (2 * np.pi)) * np.exp(-precision * deviation**2 / 2)
    assert evaluate(density, {rho: 0.3, sigma2: 2}, DATA) == pytest.approx(expected)


def test_expected_value_applies_the_tower_property():
    model, x, y = build_thinning_model(), TRIALS, SUCCESSES
    product_step = derive_step(ExpectedValue(model, x * y))
    assert_identical(product_step.value, p * theta * (theta + 1))
    assert product_step.lines[0].parts[:4] == (
        "By the tower property, average over ",
        y,
        " and ",
        x,
    )
    assert derive_step(ExpectedValue(model, y, (x,))).value == p * x
    goal = ExpectedValue(model, SampleMean(y, model.factors[0].observations))
    step = derive_step(goal)
    assert step.value == p * theta
    with pytest.raises(RefutedError):
        goal.check(replace(step, value=step.value * 1.001))
    assert isinstance(SOLVER.solve_or_decline(ExpectedValue(model, x, (y,))), DeclinedError)


def test_expected_value_of_a_branching_process():
    distributions = {x: Law("poisson", theta * lag_x + 1)}
    lag = Variable(lag_x, "lag", x, sp.Integer(2))
    model = build_factor_model(distributions, (theta,), [lag])
    mean = derive_step(ExpectedValue(model, SampleSum(x, model.factors[0].observations))).value
    assert_identical(mean.subs(n, 2), (2 * theta + 1) * (1 + theta) + 1)


def test_conditional_reverses_the_order_of_two_factors():
    distributions = {x: Law("normal", mu, sp.S.One), z: Law("normal", x, sigma2)}
    goal = ConditionalDistribution(build_factor_model(distributions, (mu, sigma2)), x, (z,))
    step = derive_step(goal)
    expected = [(mu * sigma2 + z) / (1 + sigma2), sigma2 / (1 + sigma2)]
    assert_identical(list(step.value.named_distribution.arguments), expected)
    shifted = replace(step.value, family=step.value.family.subs({z: z + 1}))
    with pytest.raises(RefutedError):
        goal.check(replace(step, value=shifted))


def test_umvue_of_a_joint_model_declines_with_a_reason():
    outcome = SOLVER.solve_or_decline(Umvue(build_thinning_model(), Target("p", p)))
    assert "the mean of the MLE" in str(outcome.reason)

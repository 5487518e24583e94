"""Distributions of statistics, compared with SciPy's, and the check that verifies them."""

from dataclasses import replace

import pytest
import sympy as sp
from scipy import stats

from symstat.builder.build import build_model, read_formula_in
from symstat.builder.declaration import Declaration
from symstat.engine.solver import DeclinedError, RefutedError, Solver
from symstat.notation.printers.source_printer import format_source
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.theory.sampling_distributions.goal import SamplingDistribution

TWO_NORMALS = "x ~ normal(mu, v); y ~ normal(nu, v)"
TWO_EXPONENTIALS = "x ~ exponential(a); y ~ exponential(b)"
SHIFTED = Declaration(density="exp(-(x-mu)/s)/s", support="x >= mu", where=("s > 0",))
POOLED = "((n_x-1)*var(x) + (n_y-1)*var(y))/(n_x + n_y - 2)"


def build_distribution_goal(model, statistic):
    declaration = Declaration(model=model) if isinstance(model, str) else model
    built = build_model(declaration, (statistic,))
    return SamplingDistribution(built, read_formula_in(built, statistic))


@pytest.mark.parametrize(
    ("model", "statistic", "name"),
    [
        ("poisson", "sum(x)", "poisson(n*lambda)"),
        ("poisson", "sum(I(x == 0))", "binomial(n, exp(-lambda))"),
        ("geometric", "sum(x)", "negative_binomial(n, p)"),
        ("bernoulli", "x[1]*x[2]", "bernoulli(p^2)"),
        ("exponential", "2*lambda*sum(x)", "chi_squared(2*n)"),
        ("exponential", "n*min(x)", "exponential(lambda)"),
        ("exponential", "x[1]/sum(x)", "beta(1, n - 1)"),
        ("beta(theta, 1)", "-sum(log(x))", "gamma(n, theta)"),
        ("laplace", "2*sum(abs(x - mu))/b", "chi_squared(2*n)"),
        ("cauchy", "mean(x)", "cauchy(mu, s)"),
        ("inverse_gaussian", "mean(x)", "inverse_gaussian(mu, n*lambda)"),
        ("inverse_gaussian", "lambda*sum(1/x - 1/mean(x))", "chi_squared(n - 1)"),
        ("uniform(0, theta)", "(max(x) - min(x))/theta", "beta(n - 1, 2)"),
        ("uniform(0, theta)", "order(x, 3)/theta", "beta(3, n - 2)"),
        ("normal", "x[1] - x[2]", "normal(0, 2*sigma2)"),
        ("normal", "(n - 1)*var(x)/sigma2", "chi_squared(n - 1)"),
        ("normal", "(mean(x) - mu)/sqrt(var(x)/n)", "student_t(n - 1)"),
        ("normal(mu, 1)", "sum(x^2)", "noncentral_chi_squared(n, n*mu^2)"),
        (TWO_NORMALS, "var(x)/var(y)", "f(n_x - 1, n_y - 1)"),
        (
            TWO_NORMALS,
            f"(mean(x) - mean(y) - mu + nu)/sqrt({POOLED}*(1/n_x + 1/n_y))",
            "student_t(n_x + n_y - 2)",
        ),
        (TWO_EXPONENTIALS, "a*mean(x)/(b*mean(y))", "f(2*n_x, 2*n_y)"),
        (SHIFTED, "n*(n - 1)*(min(x) - mu)/sum(x - min(x))", "f(2, 2*n - 2)"),
    ],
)
def test_distribution_has_expected_name(model, statistic, name):
    assert format_source(Solver()(build_distribution_goal(model, statistic)).value.name) == name


@pytest.mark.parametrize(
    ("model", "statistic", "values", "reference"),
    [
        ("exponential", "1/sum(x)", {"n": 4, "lambda": 1.5}, stats.invgamma(4, scale=1.5)),
        ("pareto", "min(x)", {"n": 3, "alpha": 2, "xm": 1.2}, stats.pareto(6, scale=1.2)),
        ("uniform(0, theta)", "min(x)", {"n": 5, "theta": 3}, stats.beta(1, 5, scale=3)),
        ("normal", "sqrt(var(x))", {"n": 5, "sigma2": 4}, stats.chi(4)),
        ("lognormal", "prod(x)", {"n": 4, "mu": 0, "sigma2": 1}, stats.lognorm(2)),
    ],
)
def test_density_cdf_and_quantile_agree_with_scipy(model, statistic, values, reference):
    goal = build_distribution_goal(model, statistic)
    distribution, point = Solver()(goal).value, reference.ppf(0.3)
    at = {goal.model.symbols[name]: value for name, value in values.items()}
    values_at_point = at | {distribution.variable: point}
    assert evaluate(distribution.density, values_at_point) == pytest.approx(reference.pdf(point))
    assert evaluate(
        distribution.compute_cdf(distribution.variable), values_at_point
    ) == pytest.approx(0.3)
    assert evaluate(distribution.compute_quantile(sp.Rational(3, 10)), at) == pytest.approx(point)


def test_mean_of_counts_keeps_count_distribution():
    goal = build_distribution_goal("poisson", "mean(x)")
    distribution, symbols = Solver()(goal).value, goal.model.symbols
    assert distribution.value == distribution.variable / symbols["n"]
    at = {symbols["n"]: 4, symbols["lambda"]: 0.5, distribution.variable: 0.75}
    assert evaluate(distribution.density, at) == pytest.approx(stats.poisson(2).pmf(3))


def test_distribution_states_minimum_sample_size():
    assert [
        format_source(c) for c in Solver()(build_distribution_goal("normal", "var(x)")).conditions
    ] == ["n > 1"]


@pytest.mark.parametrize(
    ("model", "statistic"),
    [("gamma", "sum(log(x))"), ("normal", "mean(x)/sqrt(sum((x - 1)^4))"), ("logistic", "sum(x)")],
)
def test_distribution_of_unknown_form_is_declined(model, statistic):
    assert isinstance(
        Solver().solve_or_decline(build_distribution_goal(model, statistic)), DeclinedError
    )


@pytest.mark.parametrize(
    ("model", "statistic"),
    [
        ("poisson", "sum(x)"),
        ("bernoulli", "mean(x)"),
        ("uniform(0, theta)", "max(x)"),
        ("normal", "(mean(x) - mu)/sqrt(var(x)/n)"),
    ],
)
def test_check_refutes_distribution_for_larger_sample(model, statistic):
    goal = build_distribution_goal(model, statistic)
    step, n = Solver()(goal), goal.model.symbols["n"]
    mutated = replace(step.value, family=step.value.family.subs({n: n + 1}))
    with pytest.raises(RefutedError):
        goal.check(replace(step, value=mutated))


def test_the_check_rejects_a_wrong_distribution_function():
    goal = build_distribution_goal("uniform(0, theta)", "max(x)")
    step = Solver()(goal)
    with pytest.raises(RefutedError):
        goal.check(replace(step, value=replace(step.value, cdf_formula=1 - step.value.cdf_formula)))

"""Frequency weights in every command: integer weights give the results of the expanded data."""

import json
import shlex

import numpy as np
import pytest
from grading import derive_json_results, derive_page, parse_command_line
from reading import read_data
from scipy import optimize, stats

import symstat
from symstat.api.planning import build_plan
from symstat.errors import InputError

GENERATORS = {
    "x": lambda generator, size: np.round(generator.gamma(2, 2, size) + 0.1, 3),
    "d": lambda generator, size: np.arange(size) % 3 > 0,
    "t": lambda generator, size: np.round(generator.uniform(0, 2, size), 2),
}
COMMAND_LINES = [
    "fit gamma {} --target alpha/beta --versus lognormal --versus weibull",
    "fit exponential {} --bias",
    "fit cauchy {}",
    "fit laplace {}",
    "fit pareto {}",
    "fit 'x ~ normal(a + b*t, sigma2)' --covariate t {}",
    "fit 'x ~ exponential(exp(a + b*t))' --covariate t {}",
    "fit 'censored(weibull(k, lambda), d == 0)' {}",
    "fit 'censored(exponential(lambda), failures=7)' {}",
    "derive normal --only likelihood,mle,umvue,sufficiency --data {}",
    "derive 'uniform(0, theta)' --only mle,umvue --data {}",
    "test normal --null 'mu = 3' --data {}",
    "test 'x ~ exponential(a); t ~ exponential(b)' --null 'a = b' --data {}",
    "interval normal --target sigma2 --data {}",
    "interval exponential --method likelihood --data {}",
    "bayes exponential --prior 'lambda ~ gamma(2, 3)' --data {}",
]


def create_tables(seed, row_count, names="xdt"):
    """Return CSV text with a column of counts, and the same with each row repeated."""
    generator = np.random.default_rng(seed)
    rows = np.column_stack([GENERATORS[name](generator, row_count) for name in names])
    counts = generator.integers(0, 5, row_count)
    lines = [",".join(map(str, row)) for row in rows.tolist()]
    weighted = [f"{line},{count}" for line, count in zip(lines, counts, strict=True)]
    header = ",".join(names)
    return "\n".join([f"{header},count", *weighted]), "\n".join([header, *np.repeat(lines, counts)])


def list_numbers(results):
    return {name: result["number"] for name, result in results.items() if "number" in result}


def assert_same_results(command_line, tables, directory):
    outcomes = []
    for text in tables:
        (directory / "data.csv").write_text(text)
        outcomes.append(
            derive_json_results(command_line.format(shlex.quote(str(directory / "data.csv"))))
        )
    weighted, expanded = outcomes
    assert list_numbers(expanded)
    assert list_numbers(weighted) == pytest.approx(list_numbers(expanded), rel=1e-6)
    assert [r["status"] for r in weighted.values()] == [r["status"] for r in expanded.values()]


@pytest.mark.parametrize("command_line", COMMAND_LINES)
def test_counts_equal_expanded_data(command_line, tmp_path):
    assert_same_results(command_line, create_tables(len(command_line), 12), tmp_path)


@pytest.mark.parametrize("row_count", [700, 9000])
@pytest.mark.parametrize("command_line", [COMMAND_LINES[k] for k in (2, 6, 7)])
def test_counts_equal_expanded_data_in_long_tables(command_line, row_count, tmp_path):
    assert_same_results(command_line, create_tables(0, row_count), tmp_path)


@pytest.mark.parametrize("figure", ["histogram", "ecdf", "qq", "profile"])
def test_figures_equal_those_of_expanded_data(figure):
    model = symstat.model("exponential")
    weighted, expanded = (
        json.loads(model.fit(text.encode(), figures=figure).json())["figures"][0]["curves"]
        for text in create_tables(1, 12, "x")
    )
    assert len(expanded) == 2
    for curve, expected in zip(weighted, expanded, strict=True):
        assert curve["x"] + curve["y"] == pytest.approx(expected["x"] + expected["y"], abs=1e-6)


def test_failures_alone_may_have_counts():
    results = derive_json_results("fit 'censored(exponential(lambda), failures=5)' 1:2,4:3 --n 8")
    assert results["estimate[lambda]"]["number"] == pytest.approx(5 / (2 + 12 + 12))


def test_exact_discrete_test_uses_the_total_count():
    results = derive_json_results("test bernoulli --null 'p <= 1/2' --data 1:15,0:5")
    assert results["p_value"]["number"] == pytest.approx(stats.binom.sf(14, 20, 0.5))


def test_large_sample_test_on_billions_of_observations():
    counts = [2000030000, 1000000000, 1000000000]
    results = derive_json_results(
        "test 'categorical(p1, p2, p3)' --null 'p1 = 1/2 and p2 = 1/4' --method score "
        f"--data counts={','.join(map(str, counts))}"
    )
    expected = stats.chisquare(counts, sum(counts) * np.array([0.5, 0.25, 0.25]))
    assert results["p_value"]["number"] == pytest.approx(expected.pvalue)


def test_counts_are_not_expanded():
    plan = build_plan(parse_command_line("fit poisson 0:3000000000000,1:1000000000000"))
    assert [len(column) for column in plan.data.values()] == [2, 2]


@pytest.mark.parametrize("factor", [0.03, 1e4, 1e12])
@pytest.mark.parametrize("family", ["weibull", "logistic"])
def test_scaling_the_weights_changes_only_the_standard_errors(family, factor):
    model, values, weights = symstat.model(family), [1.2, 2.5, 3.1, 7.9], np.array([4, 9, 5, 1])
    unscaled, scaled = (model.fit(values, weights=k * weights).results for k in (1, factor))
    for theta in model.parameters:
        for kind, power in (("estimate", 0), ("stderr", -0.5)):
            expected = unscaled[f"{kind}[{theta}]"].number * factor**power
            assert scaled[f"{kind}[{theta}]"].number == pytest.approx(expected, rel=1e-6)


def test_fractional_weights_maximize_the_weighted_likelihood():
    values, weights = np.array([0.2, 0.5, 0.9, 1.4]), np.array([0.3, 0.8, 0.1, 0.6])
    expected = optimize.minimize(
        lambda p: -weights @ stats.gamma.logpdf(values, p[0], scale=1 / p[1]),
        [2, 2],
        method="Nelder-Mead",
        tol=1e-12,
    )
    results = symstat.model("gamma").fit({"x": values, "w": weights}, weights="w").results
    numbers = [results[n].number for n in ("estimate[alpha]", "estimate[beta]", "loglikelihood")]
    assert numbers == pytest.approx([*expected.x, -expected.fun], rel=1e-6)


def test_fractional_weights_in_large_sample_and_bayesian_results():
    data = "--data 0:1.5,2:2.25"
    wald = derive_json_results(f"test poisson --null 'lambda = 1' --method wald {data}")
    assert wald["statistic"]["number"] == pytest.approx(3.75 * 0.2**2 / 1.2)
    bayes = derive_json_results(f"bayes poisson --prior 'lambda ~ gamma(2, 1)' {data}")
    assert bayes["credible_lower[lambda]"]["number"] == pytest.approx(
        stats.gamma.ppf(0.025, 6.5) / 4.75
    )


def test_bootstrap_resamples_observations_and_not_rows():
    results = derive_json_results("fit bernoulli 1:3000,0:7000 --bootstrap 400")
    limits = [results[f"{side_name}[p]"]["number"] for side_name in ("lower", "upper")]
    assert limits == pytest.approx(stats.binom.ppf([0.025, 0.975], 10**4, 0.3) / 10**4, abs=0.002)


def test_bootstrap_declines_fractional_weights():
    results = derive_json_results("fit exponential 1:2.5,3:4 --bootstrap 100")
    assert "fractional" in results["lower[lambda]"]["reason"]


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("test poisson --null 'lambda = 1' --data 0:1.5,2:2", "--method lr, wald or score"),
        ("interval normal --data 0:1.5,2:2", "--method wald, score or likelihood"),
        ("fit 'censored(exponential(lambda), failures=2)' 1:1.5,2:2", "integer counts"),
        ("fit poisson 0:1e15,1:1e15", "add up to 2e\\+15"),
        ("fit poisson 0:0.01,1:0.02", "add up to 0.03"),
        ("fit poisson 0:3,1:2 --n 4", "there are 5 values"),
    ],
)
def test_unusable_weights_are_refused_with_the_cause(command_line, message):
    with pytest.raises(InputError, match=message):
        derive_page(command_line)


def test_each_sample_may_have_its_own_weights():
    model = "x ~ exponential(a); y ~ exponential(b)"
    data = read_data(b"x,m,y,k\n1,2,5,3\n4,1,,\n", model, weights="x=m,y=k")
    assert [column.tolist() for column in data.values()] == [[1, 4], [2, 1], [5], [3]]
    assert data.report.columns_used["weights of y"] == "k"

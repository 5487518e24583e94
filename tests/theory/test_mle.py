import math

import pytest
import sympy as sp

import symstat
from symstat.builder.build import build_model
from symstat.builder.declaration import Declaration
from symstat.errors import DoesNotExist
from symstat.theory.mle.problem_setup import build_mle_setup

REALS = [1.42, -0.67, 2.35, 0.38, -1.21, 0.91]
NEGATED = [-x for x in REALS]
POSITIVES = [0.83, 2.41, 1.37, 0.29, 3.16]


def evaluate_mle(model, data, **values):
    return [model.evaluate(formula, data, **values) for formula in model.mle().values()]


@pytest.mark.parametrize(
    ("declared", "data", "expected"),
    [
        ({"family": "normal(mu, v)", "where": "mu >= 0"}, NEGATED, [0, 10.4244 / 6]),
        ({"family": "normal(mu, 1)", "where": "abs(mu) >= 1"}, NEGATED, [-1]),
        ({"family": "normal(t, t^2)", "where": "t != 0"}, [-1, -1], [(1 - 5**0.5) / 2]),
        ({"family": "normal(k, 1)", "where": "k integer"}, REALS, [1]),
        ({"family": "uniform(mu - s, mu + s)"}, REALS, [0.57, 1.78]),
        ({"family": "uniform(-t, 2*t)"}, REALS, [1.21]),
        ({"family": "lognormal(mu, v)"}, [1, math.e**2], [1, 1]),
        ({"family": "bernoulli(1 - (1 - p)^4)", "where": "0 < p < 1"}, [1] * 15 + [0], [0.5]),
        ({"family": "beta(t, 1)"}, [math.exp(-1), math.exp(-3)], [0.5]),
        ({"family": "laplace(mu, b)"}, POSITIVES, [1.37, 0.89]),
        ({"family": "censored(exponential(r), x >= 2)"}, [1, 2, 0.5, 2], [2 / 5.5]),
        ({"family": "categorical(p, q, 1 - p - q)"}, [1, 3, 3, 2, 1], [0.4, 0.2]),
        ({"family": "binomial(m, 3/10)", "unknown": "m", "n": 1}, [7], [23]),
    ],
)
def test_mle_formula_gives_the_maximizer(declared, data, expected):
    assert evaluate_mle(symstat.model(**declared), data) == pytest.approx(expected)


def test_ordered_means_are_pooled_when_data_violate_order():
    model = symstat.model("x ~ normal(a, 1); y ~ normal(b, 1)", where="a <= b")
    assert evaluate_mle(model, [1, 3], y=[4, 5, 6]) == pytest.approx([2, 5])
    assert evaluate_mle(model, [4, 6], y=[1, 2, 2]) == pytest.approx([3, 3])


def test_regression_agrees_with_least_squares():
    model = symstat.model("y ~ normal(a + b*t + c*t^2, 1)", covariate="t")
    assert evaluate_mle(model, [1, 0, 3, 10], t=[0, 1, 2, 3]) == pytest.approx([1, -3, 2])


def test_regression_on_four_columns_recovers_exact_coefficients():
    model = symstat.model("y ~ normal(a + b*t + c*t^2 + d*u + f*w, 1)", covariate=["t", "u", "w"])
    columns = {"t": [0, 1, 2, 3, 4, 5], "u": [1, 0, 0, 1, 0, 2], "w": [3, 1, 4, 1, 5, 9]}
    rows = zip(*columns.values(), strict=True)
    response = [1 + 2 * t - t**2 + 3 * u + w / 2 for t, u, w in rows]
    assert evaluate_mle(model, response, **columns) == pytest.approx([1, 2, -1, 3, 0.5])


def test_parameter_range_is_split_at_pole_of_constraint():
    model = build_model(Declaration("normal(t, 1)", where=("1/t < 2",)))
    intervals = build_mle_setup(model).problem.list_intervals(*model.parameters)
    assert [(i.low, i.high) for i in intervals] == [(-sp.oo, 0), (sp.S.Half, sp.oo)]


def test_non_unique_maximum_is_reported_as_range():
    model = symstat.model("uniform(t, t + 4)")
    endpoints = model.derive("mle").results["mle[t]"].range
    assert [model.evaluate(endpoint, REALS) for endpoint in endpoints] == pytest.approx(
        [-1.65, -1.21]
    )


def test_only_the_identified_combination_has_one_estimate():
    results = symstat.model("normal(a + b, 1)").derive("mle", target=["a", "a + b"]).results
    assert results["mle[a]"].range[1].is_infinite
    assert results["mle[a + b]"].range is None


@pytest.mark.parametrize(
    "declared",
    [
        {"family": "normal(mu, v)", "n": 1},
        {"density": "(x-c)^(a-1)*exp(c-x)/Gamma(a)", "support": "x > c", "where": "a > 0"},
    ],
)
def test_an_unbounded_likelihood_has_no_estimator(declared):
    with pytest.raises(DoesNotExist, match="unbounded"):
        symstat.model(**declared).mle()


def test_boundary_maximum_satisfies_implicit_equation():
    model = symstat.model(density="t*exp(-t*(x - t))", support="x >= t", where="t > 0")
    (equation,) = model.mle("t").equations
    assert model.evaluate(equation, [3.5, 3.6, 3.7], t=3.5) == 0


def test_closed_form_parameters_are_profiled_out():
    model = symstat.model("gamma(alpha, beta)")
    shape, rate = model.mle().values()
    (equation,) = shape.equations
    assert equation.free_symbols & set(model.parameters) == {model["alpha"]}
    assert rate.value == model["alpha/mean(x)"]
    assert "Jensen" in shape.otherwise
    assert model.mle("alpha/beta") == model["mean(x)"]

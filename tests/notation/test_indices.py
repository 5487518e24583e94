"""An index selects the current observation; anywhere else it is rejected."""

import pytest
import sympy as sp

import symstat

INDEXED_B = sp.IndexedBase("b")[sp.Symbol("i")]


@pytest.mark.parametrize(
    "parameter",
    [
        *("mu [j]", "mu_{ij}", "mu_{i,j}", "mu_1i"),
        *("mu[1]", "mu[k]", "mu[i, j]", "mu[g[i]]", "mu(i)", "2^mu[1]", "beta[j]"),
    ],
)
def test_indexed_model_parameter_is_rejected(parameter):
    with pytest.raises(symstat.InputError, match="an index that is not supported here"):
        symstat.model(f"normal({parameter}, 1)")


@pytest.mark.parametrize("parameter", ["mu_i", "mu[i]", r"\mu_i", "μᵢ", "mu_{i}"])
def test_parameter_of_each_unit_is_read(parameter):
    assert list(symstat.model(f"normal({parameter}, 1)").derive("mle")) == ["mle[mu[i]]"]


@pytest.mark.parametrize("parameter", ["mu_{i-1}", "mu[i - 1]", "lag(mu)"])
def test_lag_of_a_parameter_is_rejected(parameter):
    with pytest.raises(symstat.InputError, match="not an observed variable"):
        symstat.model(f"normal({parameter}, 1)")


@pytest.mark.parametrize(
    "call",
    [
        lambda m: symstat.model("binomial(m_i, p)"),
        lambda m: symstat.model("x_t ~ poisson(lambda_t)"),
        lambda m: symstat.model("poisson", where="lambda > c_i"),
        lambda m: symstat.model(density="b[i] exp(-b[i] x)", support="x > 0", where="b[i] > 0"),
        lambda m: symstat.model(density=INDEXED_B * sp.exp(-INDEXED_B * m["x"]), support="x > 0"),
        lambda m: m.mle("lambda[i]"),
        lambda m: m.mle(m["lambda"] * INDEXED_B),
        lambda m: m.test("lambda = lambda_i"),
        lambda m: m.bayes("lambda ~ gamma(a_i, b)"),
        lambda m: m.estimator(r"\sum_{k=1}^n w_k x_k"),
        lambda m: m.estimator("mean(x)", target="lambda", loss="w_i*(a - lambda)^2"),
        lambda m: m["p_1 + ... + p_n"],
    ],
)
def test_indexed_parameter_is_rejected_in_every_input(call):
    with pytest.raises(symstat.InputError, match="an index that is not supported here"):
        call(symstat.model("poisson"))


@pytest.mark.parametrize(
    "text",
    ["sum(i*x[i])", "sum(x[i]*x[i - 1])", r"\sum_i \sum_j |x_i - x_j|", r"\sum_{i=1}^n x_{(i)}"],
)
def test_index_of_another_observation_is_rejected(text):
    with pytest.raises(symstat.InputError, match="index"):
        symstat.model("normal")[text]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sum(x[i]^2) + sum(x_j)", "sum(x^2) + sum(x)"),
        (r"\sum_i (x_i - \frac1n\sum_j x_j)^2", "sum((x - sum(x)/n)^2)"),
        (r"\max_i x_i - \min_i x_i", "max(x) - min(x)"),
        ("summation(x[i], i, 1, 3)", "summation(x_i, i, 1, 3)"),
        ("mu[1 - mu]", "mu*(1 - mu)"),
    ],
)
def test_an_index_selects_the_current_observation(text, expected):
    model = symstat.model("normal")
    assert model[text] == model[expected]


def test_covariates_and_plain_subscripts_are_accepted():
    model = symstat.model("y[i] ~ poisson(b*t[i])", covariate="t")
    assert model.mle("b") == model["mean(y)/mean(t)"]
    model = symstat.model("x_t ~ poisson(mu_t); x_c ~ poisson(mu_1)")
    assert [parameter.name for parameter in model.parameters] == ["mu_t", "mu_1"]

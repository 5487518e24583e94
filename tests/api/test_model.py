import pickle

import numpy as np
import pytest
import sympy as sp

import symstat


@pytest.fixture(scope="module")
def gamma():
    return symstat.model("gamma", known="alpha")


def test_results_are_sympy_in_the_models_own_symbols(gamma):
    alpha, beta, n = (gamma[name] for name in ("alpha", "beta", "n"))
    assert gamma.parameters == (beta,)
    assert gamma.information() == sp.Matrix([[n * alpha / beta**2]])
    assert gamma.mle() == {beta: gamma["alpha/mean(x)"]}
    assert gamma.umvue("1/beta") == gamma.umvue(1 / beta) == gamma["mean(x)/alpha"]
    assert gamma.complete() is True


def test_sympy_treats_a_statistic_correctly(gamma):
    alpha, beta, n = (gamma[name] for name in ("alpha", "beta", "n"))
    loglikelihood, estimator = gamma.loglikelihood(), gamma.umvue("beta")
    assert sp.simplify(loglikelihood.diff(beta) - gamma.score()[0]) == 0
    assert estimator.subs(gamma["x"], 3) == estimator == pickle.loads(pickle.dumps(estimator))
    assert estimator.subs({n: 4, alpha: 2}).free_symbols == set()
    assert r"\sum_{i=1}^{n}" in sp.latex(estimator)
    assert pickle.loads(pickle.dumps(gamma)).mle() == gamma.mle()


def test_a_statistic_is_evaluated_on_an_array(gamma):
    estimator = gamma.mle("beta")
    assert gamma.evaluate(estimator, [1, 2, 3], alpha=3) == pytest.approx(1.5)
    assert gamma.evaluate(estimator, np.array([[1, 3], [2, 6]]), alpha=2) == pytest.approx([1, 0.5])
    with pytest.raises(symstat.InputError, match="alpha"):
        gamma.evaluate(estimator, [1, 2, 3])


def test_a_density_may_be_sympy():
    x, rate = sp.symbols("x rate")
    typed = symstat.model(density=rate * sp.exp(-rate * x), support=x > 0, where=rate > 0)
    assert typed.mle(rate) == typed["1/mean(x)"]


def test_an_implicit_estimate_is_its_equations():
    model = symstat.model("gamma", known="beta")
    (equation,) = model.mle("alpha")
    at = {"alpha": 1.4616321449683623, "beta": 1}  # the root of the digamma function
    assert model.evaluate(equation, [0.5, 2], **at) == pytest.approx(0, abs=1e-12)


def test_none_and_unsolved_are_distinct_and_carry_the_reason():
    with pytest.raises(symstat.DoesNotExist, match="support"):
        symstat.model("uniform(0, theta)").crlb()
    with pytest.raises(symstat.Unsolved, match="Lehmann–Scheffé"):
        symstat.model("cauchy").umvue()
    with pytest.raises(symstat.Unsolved, match="time"):
        symstat.model("weibull", timeout=1e-6).information()


def test_a_derivation_shows_its_steps_and_conditions(gamma, tmp_path):
    derivation = gamma.derive("umvue")
    assert "Lehmann–Scheffé" in str(derivation)
    assert r"\documentclass" in derivation.latex(standalone=True)
    assert derivation.results["umvue_variance[beta]"].conditions == (gamma["n*alpha"] > 2,)
    derivation.save(tmp_path / "notes.md")
    assert "$" in (tmp_path / "notes.md").read_text("utf-8")


def test_isolated_model_gives_same_result(gamma):
    assert symstat.model("gamma", known="alpha", isolated=True).mle() == gamma.mle()


def test_options_accept_python_types():
    model = symstat.model("exponential", n=np.int64(3))
    assert model.evaluate(model.information()[0], lambda_=2) == 0.75
    assert list(model.derive(["score"], only="mle")) == ["score[lambda]", "mle[lambda]"]
    with pytest.raises(symstat.InputError, match="one target"):
        model.mle(["lambda", "1/lambda"])


def test_a_derivation_is_a_mapping_of_the_results_that_have_an_answer():
    derivation = symstat.model("uniform(0, t)").derive("crlb", "mle")
    assert ("mle[ t ]" in derivation, "crlb[t]" in derivation) == (True, False)
    assert derivation.get("crlb[t]", "missing") == "missing"


def test_first_and_last_observations_require_n_at_least_2():
    derivation = symstat.model("normal(mu, 1)").estimator("(x[1] + x[n])/2")
    assert derivation["variance"] == sp.S.Half
    assert "n ≥ 2" in derivation.text()

"""What Python programs do with results: look them up, evaluate them, store them, and sample."""

import pickle
import threading
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from scipy import optimize, special, stats

import symstat
from symstat.theory.likelihood import Score

DATA = np.array([1.2, 0.4, 2.9, 1.7])
RELEASED_PICKLE = Path(__file__).parents[1] / "pickles" / "results-0.1.0.pickle"


def create_model(text, **options):
    return symstat.model(text, timeout=300, **options)


def test_the_truth_value_of_a_check_is_its_verdict(tmp_path):
    model = create_model("poisson")
    assert model.check("mle", "mean(x)")
    assert not model.check("mle", "median(x)")
    with pytest.raises(symstat.Unsolved):
        bool(model.check("mle", "2*lambda = mean(x)"))
    (tmp_path / "class.csv").write_text("name,answer\nAda,mean(x)\nBen,sum(x)\n")
    assert not model.check("mle", tmp_path / "class.csv")


def test_a_result_dict_accepts_the_name_of_a_parameter():
    model = create_model("poisson")
    estimates = model.mle()
    for key in ("lambda", "lambda_", "λ", sp.Symbol("lambda"), model["lambda"]):
        assert key in estimates
        assert estimates[key] == estimates.get(key) == model["mean(x)"]
    assert estimates.get("mu", 0) == 0
    with pytest.raises(KeyError):
        estimates["mu"]


def test_evaluate_takes_a_dict_of_estimates_and_a_dict_of_values():
    model = create_model("normal")
    estimates = model.evaluate(model.mle(), DATA)
    assert (estimates["mu"], estimates["sigma2"]) == pytest.approx((DATA.mean(), DATA.var()))
    assert r"\mu" in estimates._repr_latex_()
    assert model.evaluate(model.score(), {**estimates, "x": DATA}) == pytest.approx(
        np.zeros((2, 1))
    )


def test_evaluate_solves_implicit_estimates():
    model = create_model("gamma")
    shape, _, scale = stats.gamma.fit(DATA, floc=0)
    estimates = model.evaluate(pickle.loads(pickle.dumps(model.mle())), DATA)
    assert (estimates["alpha"], estimates["beta"]) == pytest.approx((shape, 1 / scale))
    assert model.evaluate(model.mle("alpha^2"), DATA) == pytest.approx(shape**2)
    table = model.evaluate(model.mle("alpha"), [DATA, 3 * DATA, [2, 2, 2, 2]])
    assert table == pytest.approx([shape, shape, np.nan], nan_ok=True)


def test_an_implicit_estimate_takes_its_constants_as_keywords():
    model = create_model("gamma", known="beta")
    expected = optimize.brentq(lambda a: special.digamma(a) - np.log(2 * DATA).mean(), 0.1, 99)
    assert model.evaluate(model.mle("alpha"), DATA, beta=2) == pytest.approx(expected)
    with pytest.raises(symstat.InputError, match="beta"):
        model.evaluate(model.mle("alpha"), DATA)


def test_an_implicit_estimate_is_the_global_maximum():
    model, data = create_model("cauchy(theta, 1)"), np.array([-9, -8.5, 0, 10, 10.2, 10.4])
    grid = np.linspace(-15, 15, 300_001)
    expected = grid[stats.cauchy.logpdf(data[:, None], grid).sum(axis=0).argmax()]
    assert model.evaluate(model.mle("theta"), data) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("text", "parameters", "expected"),
    [
        ("gamma", {"alpha": 0.3, "beta": 5}, stats.gamma(0.3, scale=0.2)),
        ("normal", {"mu": 1e4, "sigma2": 0.01}, stats.norm(1e4, 0.1)),
        ("cauchy(theta, 1)", {"theta": -3}, stats.cauchy(-3)),
        ("uniform(0, size)", {"size_": 7}, stats.uniform(0, 7)),
        ("poisson", {"lambda_": 2.5}, stats.poisson(2.5)),
        ("poisson", {"lambda_": 1e6}, stats.poisson(1e6)),
        ("binomial", {"m": 10, "p": 0.9}, stats.binom(10, 0.9)),
    ],
)
def test_a_sample_has_the_distribution_of_the_model(text, parameters, expected):
    sample = create_model(text).sample(20_000, 1, **parameters)
    points = expected.ppf(np.linspace(0.02, 0.98, 25))
    assert (sample[:, None] <= points).mean(axis=0) == pytest.approx(
        expected.cdf(points), abs=0.012
    )


def test_a_sample_is_seeded_and_has_the_requested_shape():
    model = create_model("exponential")
    table = model.sample((3, 5), seed=2, lambda_=1)
    assert (table == model.sample((3, 5), seed=2, lambda_=1)).all()
    assert (table != model.sample((3, 5), seed=3, lambda_=1)).all()
    assert model.evaluate(model.mle("lambda"), table) == pytest.approx(1 / table.mean(axis=1))


def test_several_samples_and_covariates_are_drawn():
    model = create_model("x ~ poisson(a); y ~ poisson(b*t)", covariate="t")
    drawn = model.sample((4000, 5), 0, a=2, b=3, t=[1, 10, 1], n_y=3)
    assert drawn["x"].mean(axis=0) == pytest.approx([2] * 5, rel=0.05)
    assert drawn["y"].mean(axis=0) == pytest.approx([3, 30, 3], rel=0.05)


@pytest.mark.parametrize(
    ("size", "parameters", "cause"),
    [
        (5, {"m": 3}, "needs a value for p"),
        (5, {"m": 3, "p": 1.5}, "p < 1"),
        (5, {"m": 2.5, "p": 0.5}, "integer"),
        (5, {"m": 3, "p": 0.5, "q": 1}, "unknown name 'q'"),
        (0, {"m": 3, "p": 0.5}, "size"),
    ],
)
def test_invalid_arguments_of_sample_are_refused(size, parameters, cause):
    with pytest.raises(symstat.InputError, match=cause):
        create_model("binomial").sample(size, 0, **parameters)


def test_a_call_returns_at_its_timeout_although_a_step_is_blocked(monkeypatch):
    release, rules = threading.Event(), Score.list_rules
    monkeypatch.setattr(Score, "list_rules", lambda goal: release.wait() and rules(goal))
    model = symstat.model("poisson", timeout=0.5)
    try:
        with pytest.raises(symstat.Unsolved, match="time"):
            model.score()
    finally:
        release.set()
    assert model.derive("mle", timeout=300)["mle[lambda]"] == model["mean(x)"]


def test_results_that_the_first_release_pickled_equal_the_current_ones():
    stored = pickle.loads(RELEASED_PICKLE.read_bytes())
    normal, gamma, uniform = map(create_model, ("normal", "gamma", "uniform(0, theta)"))
    assert stored.pop("normal.model").parameters == normal.parameters
    assert stored["normal.mle"]["mu"] == normal["mean(x)"]
    records = stored.pop("uniform.results")
    assert records["umvue[theta]"].get() == uniform.umvue("theta")
    assert records["crlb[theta]"].status == "none"
    assert list(stored.pop("gamma.mle")) == list(gamma.mle("alpha"))
    assert stored == {
        "normal.mle": normal.mle(),
        "normal.score": normal.score(),
        "normal.sufficient": normal.sufficient(),
        "normal.cdf": normal.cdf(),
        "normal.umvue": normal.umvue(),
        "normal.interval": normal.interval("mu")["lower"],
        "gamma.likelihood": gamma.likelihood(),
        "uniform.likelihood": uniform.likelihood(),
    }

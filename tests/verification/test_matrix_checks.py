"""The checks of matrix formulas refute a misplaced transpose, inverse, order or dimension."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

from symstat.builder.build import build_model, read_formula_in
from symstat.builder.declaration import Declaration
from symstat.engine.solver import RefutedError
from symstat.numeric.matrix.instances import draw_instances
from symstat.verification.matrix.estimation import check_matrix_bound, check_matrix_maximum
from symstat.verification.matrix.likelihood import (
    check_matrix_information,
    check_matrix_loglikelihood,
    check_matrix_score,
    compute_loglikelihood,
)
from symstat.verification.matrix.moments import check_matrix_mean, check_matrix_variance

MODEL = build_model(
    Declaration(
        "x ~ multivariate_normal(A*mu, V)",
        where=("A in R^(d x d), mu in R^d", "det(A) != 0"),
        known=("A", "V"),
    )
)
read = partial(read_formula_in, MODEL)
(MU,) = MODEL.parameters
LOGLIKELIHOOD = "-n*log(det(2*pi*V))/2 - sum((x - A*mu)^T*V^-1*(x - A*mu))/2"
CHECKS = {
    "loglikelihood": (lambda f: check_matrix_loglikelihood(MODEL, f, True), LOGLIKELIHOOD),
    "score": (lambda f: check_matrix_score(MODEL, {MU: f}), "n*A^T*V^-1*(mean(x) - A*mu)"),
    "information": (lambda f: check_matrix_information(MODEL, {(MU, MU): f}, ()), "n*A^T*V^-1*A"),
    "mle": (lambda f: check_matrix_maximum(MODEL, {MU: f}, ()), "inverse(A)*sum(x)/n"),
    "bound": (lambda f: check_matrix_bound(MODEL, MU, f, ()), "inverse(A)*V*inverse(A)^T/n"),
    "mean": (lambda f: check_matrix_mean(MODEL, read("sum(x*x^T)"), f), "n*(V + A*mu*mu^T*A^T)"),
    "variance": (lambda f: check_matrix_variance(MODEL, read("A*mean(x)"), f), "A*V*A^T/n"),
}


@pytest.mark.parametrize("name", CHECKS)
def test_check_accepts_the_formula_and_refutes_its_mutations(name):
    check, formula = CHECKS[name]
    assert check(read(formula)).kind == "numeric"
    mutations = [
        formula.replace("A", "transpose(A)", 1),
        formula.replace("n*", "d*").replace("/n", "/d"),
    ]
    for mutation in [*mutations, f"1.001*({formula})"]:
        with pytest.raises(RefutedError):
            check(read(mutation))


def test_score_check_refutes_a_row_for_a_column():
    with pytest.raises(RefutedError, match="different shapes"):
        check_matrix_score(MODEL, {MU: read(f"transpose({CHECKS['score'][1]})")})


def test_instances_have_distinct_sizes():
    where = ("z, beta in R^p", "C in R^(q x p)")
    model = build_model(
        Declaration("y ~ poisson(exp(dot(z, beta)))", where=where, covariates=("z",)), ["C*beta"]
    )
    sizes = [[i.values[model.symbols[name]] for name in "npq"] for i in draw_instances(model)]
    assert [len(set(row)) for row in sizes] == [3, 3]
    assert sizes[0] != sizes[1]


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("multivariate_normal", stats.multivariate_normal),
        ("wishart", stats.wishart),
        ("inverse_wishart", stats.invwishart),
    ],
)
def test_catalog_density_and_sampler_agree_with_scipy(name, reference):
    model = build_model(Declaration(name))
    for instance in draw_instances(model):
        frozen = reference(*(np.squeeze(instance.values[p])[()] for p in model.parameters))
        sample = instance.values[model.factors[0].variable]
        expected = sum(frozen.logpdf(np.squeeze(unit)) for unit in sample)
        assert compute_loglikelihood(model, instance.values) == pytest.approx(expected)
        draws = instance.distributions[0].draw_samples(np.random.default_rng(0), 3000)
        mean = frozen.mean() if callable(frozen.mean) else frozen.mean
        assert np.squeeze(draws.mean(axis=(0, 1))) == pytest.approx(
            mean, abs=0.04 * np.abs(mean).max() + 0.01
        )

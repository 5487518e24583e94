"""Each check passes the correct answer and rejects a mutated one."""

import pytest
import sympy as sp

from symstat.builder.build import build_model, read_formula_in
from symstat.builder.declaration import Declaration
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.models.family import Family
from symstat.numeric.matched_samples import iter_matched_samples
from symstat.verification.estimators import (
    check_ancillary,
    check_bhattacharyya,
    check_independence,
    check_not_sufficient,
    check_sufficient,
)
from symstat.verification.factorization import check_factorization
from symstat.verification.large_samples import (
    check_convergence,
    check_limit_distribution,
    check_no_convergence,
)
from symstat.verification.likelihood import check_likelihood, check_loglikelihood, check_score
from symstat.verification.risks import check_least_risk, check_optimal_constant, check_supremum
from symstat.verification.sampling_distributions import check_sampling_distribution

c, t = sp.symbols("c t", real=True)


def check_matched_samples(model, statistic):
    return check_not_sufficient(model, *next(iter_matched_samples(model, [statistic])))


CHECKS = {
    "likelihood": ("uniform(0, a)", check_likelihood, "I(max(x) <= a)/a^n", "1/a^n"),
    "loglikelihood": (
        "normal(a, 1)",
        check_loglikelihood,
        "-sum((x-a)^2)/2 - n*log(2pi)/2",
        "-sum((x-a)^2)/2",
    ),
    "score": (
        "poisson(a)",
        lambda m, u: check_score(m, {m.parameters[0]: u}),
        "sum(x)/a - n",
        "sum(x)/a - n + 1/100",
    ),
    "ancillary": (
        "exponential(a)",
        lambda m, s: check_ancillary(m, s, True, ()),
        "x[1]/sum(x)",
        "x[1] - x[2]",
    ),
    "not ancillary": (
        "exponential(a)",
        lambda m, s: check_ancillary(m, s, False, ()),
        "x[1] - x[2]",
        "x[1]/sum(x)",
    ),
    "independent": (
        "normal(a, 1)",
        lambda m, s: check_independence(m, read_formula_in(m, "mean(x)"), s, True, ()),
        "x[1] - x[2]",
        "x[1]^2",
    ),
    "sufficient": ("gamma(a, 1)", lambda m, s: check_sufficient(m, [s]), "prod(x)", "sum(x)"),
    "not sufficient": ("gamma(a, 1)", check_matched_samples, "sum(x)", "prod(x)"),
    "bhattacharyya": (
        "normal(a, 1)",
        lambda m, b: check_bhattacharyya(m, m.parameters[0] ** 2, b, ()),
        "4a^2/n + 2/n^2",
        "4a^2/n + 1/n^2",
    ),
    "consistent": (
        "uniform(0, a)",
        lambda m, s: check_convergence(m, s, m.parameters[0], ()),
        "2mean(x)",
        "(n + 1)*min(x)",
    ),
    "not consistent": (
        "uniform(0, a)",
        lambda m, s: check_no_convergence(m, s, m.parameters[0], ()),
        "mean(x)",
        "max(x)",
    ),
    "limit law": (
        "normal(a, 1)",
        lambda m, cdf: check_limit_distribution(
            m, read_formula_in(m, "sqrt(n)*(median(x) - a)"), t, cdf, ()
        ),
        "Phi(t/sqrt(pi/2))",
        "Phi(t)",
    ),
    "dominance": (
        "bernoulli(a)",
        lambda m, r: check_least_risk([read_formula_in(m, "a*(1 - a)")], r, m.assumptions),
        "a*(1 - a)/n",
        "1/(4n)",
    ),
    "best constant": (
        "poisson(a)",
        lambda m, best: check_optimal_constant(
            read_formula_in(m, "n*c^2 + (n*c - 1)^2"), c, best, m.assumptions
        ),
        "1/(n + 1)",
        "1/n",
    ),
    "maximum risk": (
        "bernoulli(a)",
        lambda m, supremum: check_supremum(
            read_formula_in(m, "a*(1 - a)/n"), m.parameters[0], supremum, m.assumptions
        ),
        "1/(4n)",
        "1/(4n + 1)",
    ),
}


@pytest.mark.parametrize(("family", "check", "correct", "mutated"), CHECKS.values(), ids=CHECKS)
def test_mutated_answer_is_rejected(family, check, correct, mutated):
    model = build_model(Declaration(model=family))
    assert check(model, read_formula_in(model, correct)).kind
    with pytest.raises(DeclinedError):
        check(model, read_formula_in(model, mutated))


def test_a_likelihood_too_small_for_a_float_is_still_checked():
    model = build_model(Declaration(model="normal(a, 1)", n=1000))
    kernel = read_formula_in(model, "exp(-sum((x-a)^2)/2)")
    check_likelihood(model, kernel / (2 * sp.pi) ** 500)
    check_factorization(model, kernel)
    with pytest.raises(RefutedError):
        check_likelihood(model, kernel / (2 * sp.pi) ** 499)
    with pytest.raises(RefutedError):
        check_factorization(model, kernel**2)


def test_wide_discrete_distribution_with_shifted_mean_is_refuted():
    model = build_model(Declaration(model="poisson(1)", n=10_000))

    def check_poisson_mean(mean):
        mass = sp.exp(t * sp.log(mean) - mean - sp.loggamma(t + 1))
        family = Family.create_smooth(t, mass, sp.S.Zero, sp.oo, discrete=True)
        return check_sampling_distribution(
            model, read_formula_in(model, "sum(x)"), family, t, None, lambda level: None
        )

    assert check_poisson_mean(10_000).kind == "simulation"
    with pytest.raises(RefutedError):
        check_poisson_mean(10_020)

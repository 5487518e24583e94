"""The checks of sufficiency, bounds and identifiability reject false claims."""

import pytest
import sympy as sp

from symstat.algebra.sample import Sorted
from symstat.builder.build import build_model, read_formula_in
from symstat.builder.declaration import Declaration
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.verification import completeness, cramer_rao, factorization, identifiability


def build_model_and_parser(text, *where):
    model = build_model(Declaration(model=text, where=where))
    return model, lambda formula: read_formula_in(model, formula)


def test_wrong_log_density_is_refuted():
    model, read = build_model_and_parser("exponential(a)")
    assert factorization.check_log_density(model, [read("log(a) - a*x")])
    with pytest.raises(RefutedError):
        factorization.check_log_density(model, [read("-a*x")])


def test_log_density_passes_with_observations_near_an_endpoint():
    density = "(1 - x^2/9)^(exp(i)/2 - 1)/(3*Beta(1/2, exp(i)/2))"
    model = build_model(Declaration(density=density, support="-3 < x < 3"))
    correct = "(exp(i)/2 - 1)*log(1 - x^2/9) - log(3*Beta(1/2, exp(i)/2))"
    assert factorization.check_log_density(model, [read_formula_in(model, correct)])


@pytest.mark.parametrize("mutated", ["a^(-n)", "a^(-n)*I(min(x) <= a)", "I(max(x) <= a)/a"])
def test_wrong_factorization_is_refuted(mutated):
    model, read = build_model_and_parser("uniform(0, a)")
    assert factorization.check_factorization(model, read("a^(-n)*I(max(x) <= a)"))
    with pytest.raises(RefutedError):
        factorization.check_factorization(model, read(mutated))


def test_statistic_with_redundant_sum_is_not_minimal():
    model, read = build_model_and_parser("normal(a, a)")
    assert factorization.check_minimal_sufficiency(model, [read("sum(x^2)")])
    with pytest.raises(RefutedError):
        factorization.check_minimal_sufficiency(model, [read("sum(x)"), read("sum(x^2)")])


@pytest.mark.parametrize(
    ("text", "correct", "wrong"), [("cauchy(0, s)", "abs(x)", "x"), ("cauchy(m, 1)", "x", "abs(x)")]
)
def test_minimal_order_statistics_match_the_likelihood_symmetry(text, correct, wrong):
    model, read = build_model_and_parser(text)
    observations = model.samples[0].observations
    assert factorization.check_minimal_sufficiency(model, [Sorted(read(correct), observations)])
    with pytest.raises(RefutedError):
        factorization.check_minimal_sufficiency(model, [Sorted(read(wrong), observations)])


def test_exponential_family_has_bounded_rank_and_fixed_support():
    cauchy, gamma = (
        build_model_and_parser("cauchy(m, 1)")[0],
        build_model_and_parser("gamma(a, b)")[0],
    )
    assert factorization.check_unbounded_rank(cauchy, cauchy.samples[0], 0)
    assert factorization.check_moving_support(build_model_and_parser("uniform(0, a)")[0])
    with pytest.raises(RefutedError):
        factorization.check_unbounded_rank(gamma, gamma.samples[0], 0)
    with pytest.raises(DeclinedError):
        factorization.check_moving_support(gamma)


@pytest.mark.parametrize("mutated", ["max(x)", "1"])
def test_wrong_ancillary_statistic_is_refuted(mutated):
    model, read = build_model_and_parser("uniform(a, a + 1)")
    assert completeness.check_ancillary_witness(model, read("max(x) - min(x)"))
    with pytest.raises(RefutedError):
        completeness.check_ancillary_witness(model, read(mutated) * read("I(min(x) < max(x))"))


def test_biased_estimator_of_zero_is_refuted():
    model, read = build_model_and_parser("poisson(a)")
    size_conditions, u, v = [read("n") >= 2], *sp.symbols("u v")
    assert completeness.check_zero_mean(model, read("mean(x) - var(x)"), size_conditions)
    with pytest.raises(RefutedError):
        completeness.check_zero_mean(model, read("mean(x) - 2*var(x)"), size_conditions)
    family, means = model.samples[0].family, {u: read("x"), v: read("x^2")}
    assert completeness.check_product_of_means(model, family, v - u - u**2, means)
    with pytest.raises(RefutedError):
        completeness.check_product_of_means(model, family, v - u**2, means)
    with pytest.raises(RefutedError):
        completeness.check_relation(model, v - u**2, {u: read("a"), v: read("a^3")})


def test_bound_that_omits_the_nuisance_parameter_is_refuted():
    model, read = build_model_and_parser("gamma(a, b)")
    assert cramer_rao.check_cramer_rao_bound(
        model, read("a"), read("a/(n*(a*trigamma(a) - 1))"), ()
    )
    with pytest.raises(RefutedError):
        cramer_rao.check_cramer_rao_bound(model, read("a"), read("1/(n*trigamma(a))"), ())


def test_wrong_attainment_claims_are_refuted():
    model, read = build_model_and_parser("exponential(a)")
    assert cramer_rao.check_efficient(model, read("1/a"), read("mean(x)"), ())
    assert cramer_rao.check_unattained(model, read("a"), ())
    with pytest.raises(RefutedError):
        cramer_rao.check_efficient(model, read("1/a"), read("n*min(x)"), ())
    with pytest.raises(RefutedError):
        cramer_rao.check_unattained(model, read("1/a"), ())


def test_wrong_estimability_and_identifiability_claims_are_refuted():
    model, read = build_model_and_parser("normal(a + b, 1)")
    a, b = model.parameters
    one, two = sp.Integer(1), sp.Integer(2)
    assert cramer_rao.check_inestimable(model, a, ())
    assert identifiability.check_flat_direction(model)
    assert identifiability.check_equivalent_parameters(model, {a: one, b: two}, {a: two, b: one})
    for mutated in (
        lambda: cramer_rao.check_inestimable(model, read("a + b"), ()),
        lambda: identifiability.check_equivalent_parameters(
            model, {a: one, b: two}, {a: two, b: two}
        ),
        lambda: identifiability.check_distinct_distributions(model),
        lambda: identifiability.check_distinct_distributions(
            build_model_and_parser("normal(a^2, 1)")[0]
        ),
        lambda: identifiability.check_flat_direction(build_model_and_parser("gamma(a, b)")[0]),
    ):
        with pytest.raises(RefutedError):
            mutated()

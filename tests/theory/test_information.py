from dataclasses import replace

import pytest
import sympy as sp

import symstat
from symstat.algebra.simplify import is_zero
from symstat.builder.build import build_model, read_formula_in
from symstat.builder.declaration import Declaration
from symstat.engine.result import Nonexistent
from symstat.engine.solver import RefutedError, Solver
from symstat.theory.information import FisherInformation, convert_to_matrix
from symstat.theory.inverse import compute_inverse
from symstat.theory.regularity import RegularityConditions
from symstat.verification.information import check_infinite_variance, check_irregularity


def build_named_model(text, **options):
    return build_model(Declaration(model=text, **options))


def build_density_model(density, support, *where):
    return build_model(Declaration(density=density, support=support, where=where))


def solve_information(model):
    solver = Solver()
    step = solver(FisherInformation(model))
    assert not solver.refutations
    return step


def get_entry(model, step, a, b):
    i, j = (model.parameters.index(model.symbols[name]) for name in (a, b))
    return step.value[i][j]


@pytest.mark.parametrize(
    ("model", "a", "b", "expected"),
    [
        ("weibull(k, s)", "k", "k", "n*((1 - euler_gamma)^2 + pi^2/6)/k^2"),
        ("laplace(m, b)", "m", "m", "n/b^2"),
        ("log_laplace(m, b)", "m", "m", "n/b^2"),
        ("poisson(a^2)", "a", "a", "4*n"),
        ("censored(exponential(a), x >= c)", "a", "a", "n*(1 - exp(-a*c))/a^2"),
        ("x ~ exponential(a); y ~ poisson(a)", "a", "a", "n_x/a^2 + n_y/a"),
    ],
)
def test_information_entry_matches_known_formula(model, a, b, expected):
    model = build_named_model(model)
    actual = get_entry(model, solve_information(model), a, b)
    assert is_zero(actual - read_formula_in(model, expected), model.assumptions)


def test_covariates_are_summed_over():
    model = build_named_model("y ~ poisson(exp(a*t))", covariates=("t",))
    actual = get_entry(model, solve_information(model), "a", "a")
    assert is_zero(actual - read_formula_in(model, "sum(t^2*exp(a*t))"), model.assumptions)


def test_moving_endpoint_affects_only_its_parameter():
    model = build_named_model("pareto(a, b)")
    step = solve_information(model)
    assert isinstance(get_entry(model, step, "a", "b"), Nonexistent)
    assert get_entry(model, step, "a", "a") == read_formula_in(model, "n/a^2")


def test_moving_endpoint_is_regular_if_density_vanishes_fast():
    model = build_density_model("(x - m)^(a - 1)*exp(m - x)/Gamma(a)", "x > m", "a > 0")
    step = solve_information(model)
    assert get_entry(model, step, "m", "m") == read_formula_in(model, "n/(a - 2)")
    assert [c.subs(model.symbols["a"], k) for c in step.conditions for k in (2, 3)] == [False, True]


@pytest.mark.parametrize(
    ("density", "support"),
    [
        ("(x - m)*exp(m - x)", "x > m"),
        ("piecewise((exp(x - m)/3, x < m), (2*exp(m - x)/3, True))", "-inf < x < inf"),
    ],
)
def test_linear_endpoint_or_jump_is_irregular(density, support):
    assert isinstance(
        solve_information(build_density_model(density, support)).value[0][0], Nonexistent
    )


def test_sharp_cusp_has_no_finite_information():
    model = build_density_model("exp(-abs(x - m)^(1/3))/12", "-inf < x < inf")
    assert isinstance(solve_information(model).value[0][0], Nonexistent)


def test_inverse_is_correct_at_removable_singularities():
    model = build_named_model("kumaraswamy(a, b)")
    matrix = convert_to_matrix(solve_information(model).value)
    inverted = compute_inverse(matrix, model.assumptions)
    for b in (1, 2, 3):
        at = {model.symbols[name]: value for name, value in {"a": 2, "b": b, "n": 1}.items()}
        assert ((matrix.subs(at) * inverted.subs(at)).evalf() - sp.eye(2)).norm() < 1e-10


def test_check_refutes_mutated_entry():
    model = build_named_model("gamma(a, b)")
    step = solve_information(model)
    (aa, ab), (_, bb) = step.value
    with pytest.raises(RefutedError):
        FisherInformation(model).check(replace(step, value=((aa, -ab), (-ab, bb))))


def test_the_checks_reject_false_claims_of_irregularity():
    model = build_named_model("laplace(m, b)")
    assert not Solver()(RegularityConditions(model)).value.violations
    with pytest.raises(RefutedError):
        check_irregularity(model.samples[0].family, model.symbols["m"], model)
    with pytest.raises(RefutedError):
        check_infinite_variance(model, model.symbols["m"])


def test_a_bound_with_three_covariates_is_stated_through_the_inverse():
    model = symstat.model("y ~ normal(a + b*t + c*u + d*v, sigma2)", covariate=["t", "u", "v"])
    derivation = model.derive(only="crlb", target=["b", "sigma2"])
    assert derivation["attained[b]"] is True
    assert derivation["attained[sigma2]"] is False
    assert "(0, 1, 0, 0, 0) I(a, b, c, d, σ²)⁻¹" in str(derivation)

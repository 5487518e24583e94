"""The proofs that order statistics are not complete apply exactly where their hypotheses hold."""

import pytest
import sympy as sp

from symstat.builder.build import build_model, read_formula_in
from symstat.builder.declaration import Declaration
from symstat.engine.solver import DeclinedError, RefutedError, Solver
from symstat.theory.sufficiency.complete import Completeness
from symstat.theory.sufficiency.hazards import (
    CDF_SYMBOL,
    SCALE_SYMBOL,
    GeneralizedHazard,
    find_generalized_hazard,
)
from symstat.theory.sufficiency.holonomic import find_holonomic_equation
from symstat.theory.sufficiency.symmetry import find_symmetry_scale
from symstat.theory.sufficiency.witnesses import DependenceWitness


def build_named_model(text, **options):
    return build_model(Declaration(model=text, **options))


@pytest.mark.parametrize(
    ("family", "min_size"),
    [
        ("student_t", 2),
        ("rice", 3),
        ("pearson_3", 4),
        ("poisson_lindley", 2),
        ("generalized_normal", 3),
        ("gompertz", 4),
        ("burr", 8),
        ("exponential_poisson", 6),
        ("generalized_extreme_value", 6),
    ],
)
def test_incompleteness_holds_from_minimum_size(family, min_size):
    model = build_named_model(family)
    step = Solver().solve_or_decline(Completeness(model))
    assert step.value is False
    assert step.conditions == (model.iid.size >= min_size,)


def test_sample_below_minimum_size_is_declined():
    assert isinstance(
        Solver().solve_or_decline(Completeness(build_named_model("lomax", n=2))), DeclinedError
    )


@pytest.mark.parametrize(
    "family", ["burr", "gompertz", "generalized_gamma", "power_lognormal", "discrete_weibull"]
)
def test_a_parameter_inside_a_transcendental_coefficient_gives_no_equation(family):
    model = build_named_model(family)
    assert find_holonomic_equation(model.iid, model) is None


def test_a_finite_support_gives_no_recurrence():
    model = build_named_model("beta_binomial")
    assert find_holonomic_equation(model.iid, model) is None


def test_transcendental_function_is_a_separate_generator():
    model = build_named_model("lomax(a, exp(a))")
    (a,) = model.parameters
    assert find_holonomic_equation(model.iid, model).generators == (a, sp.exp(a))


@pytest.mark.parametrize(("size", "dependent"), [(1, False), (2, True)])
def test_derivatives_are_dependent_from_minimum_size(size, dependent):
    model = build_named_model("student_t")
    (nu,), x, density = model.parameters, model.iid.variable, model.iid.family.density
    assert find_holonomic_equation(model.iid, model).generators == (nu,)
    log_derivative, derivative_ratios = (
        sp.cancel(sp.simplify(density.diff(x) / density)),
        [sp.S.One],
    )
    for _ in range(4):
        derivative_ratios.append(
            sp.cancel(derivative_ratios[-1].diff(x) + log_derivative * derivative_ratios[-1])
        )
    products = [sp.S.One]
    for point in (2, 3)[:size]:
        products = [p * ratio.subs(x, point) for p in products for ratio in derivative_ratios]
    rows = [[p.subs(nu, k + 1) for k in range(len(products) + 2)] for p in products]
    assert (sp.Matrix(rows).to_DM().rank() < len(products)) is dependent


def test_hazard_with_two_scales_is_not_recognized():
    model = build_named_model("modified_weibull")
    cdf = read_formula_in(model, "1 - exp(-a*x^b*exp(lambda*x))")
    assert find_generalized_hazard(model.iid, cdf, model) is None


@pytest.mark.parametrize("shifts", [1, 3])
def test_the_check_rejects_a_hazard_without_the_relation(shifts):
    model = build_named_model("chen")
    x, cdf = model.iid.variable, read_formula_in(model, "1 - exp(lambda*(1 - exp(x^beta)))")
    claimed = GeneralizedHazard(
        sp.S.One, 1 - CDF_SYMBOL, sp.log(x), sp.exp(SCALE_SYMBOL), shifts, x
    )
    with pytest.raises(RefutedError):
        DependenceWitness(claimed, cdf, model.iid).check(model, ())


@pytest.mark.parametrize("family", ["skew_normal", "folded_cauchy"])
def test_even_subexpression_does_not_imply_symmetry(family):
    model = build_named_model(family)
    assert find_symmetry_scale(model.iid, model) is None

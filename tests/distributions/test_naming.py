"""A kernel matches its catalog family and no other."""

import numpy as np
import pytest

from symstat.builder.build import build_model, build_named_family, read_formula_in
from symstat.builder.declaration import Declaration
from symstat.distributions.recognition import catalog_matching
from symstat.distributions.recognition.catalog_matching import identify_distribution
from symstat.models.family import Family
from symstat.notation.printers.source_printer import format_source
from symstat.numeric.density import compute_log_density
from symstat.numeric.sampling import draw_from_family
from symstat.numeric.test_points.points import choose_test_points


@pytest.mark.parametrize(
    ("support_model", "kernel", "name"),
    [
        ("gamma(a, b)", "x^n*exp(-n*x) * x^(a - 1)*exp(-b*x)", "gamma(a + n, b + n)"),
        ("gamma(a, b)", "exp(-x/a)", "exponential(1/a)"),
        ("gamma(a, b)", "x^(n/2 - 1)*exp(-x/2)", "chi_squared(n)"),
        ("gamma(a, b)", "x^(-a - 3)*exp(-b/x)", "inverse_gamma(a + 2, b)"),
        ("beta(a, b)", "x^a*(1 - x)", "beta(a + 1, 2)"),
        ("normal(a, b)", "exp(-x^2/2 - (x - a)^2/2)", "normal(a/2, 1/2)"),
        ("student_t(a)", "(a + x^2)^(-(a + 1)/2)", "student_t(a)"),
        ("poisson(a)", "(n*a)^x/x!", "poisson(n*a)"),
        ("geometric(a)", "Gamma(x + n)/x! * (1 - a)^x", "negative_binomial(n, a)"),
        ("gamma(a, b)", "(1 + x^3 + x^7)*exp(-a*x^2 - b/x)", None),
        ("beta(a, b)", "x^a*exp(x^2)", None),
    ],
)
def test_kernel_matches_the_expected_family(support_model, kernel, name):
    model = build_model(Declaration(support_model))
    base_family = model.samples[0].family
    family = Family.create_smooth(
        base_family.variable,
        read_formula_in(model, kernel),
        base_family.low,
        base_family.high,
        base_family.discrete,
    )
    named_distribution = identify_distribution(family, model.assumptions)
    expected = name and read_formula_in(model, f"cdf({name}, 1)").args[0]
    assert named_distribution == expected, named_distribution and format_source(named_distribution)


@pytest.mark.sweep
@pytest.mark.parametrize(
    "key", [*catalog_matching._COMMON_FAMILIES, *catalog_matching._OTHER_FAMILIES]
)
def test_each_family_is_given_a_name_with_the_same_density(key):
    model = build_model(Declaration(key))
    family = model.samples[0].family
    named_distribution = identify_distribution(family, model.assumptions)
    named = build_named_family(named_distribution, family.variable, model.assumptions)
    for values in choose_test_points(model, count=2):
        observations = draw_from_family(family, values, (5,))
        assert np.allclose(
            compute_log_density(named, values, observations),
            compute_log_density(family, values, observations),
        )

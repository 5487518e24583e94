"""Functionals of one observation become functions of the parameters."""

import pytest

from symstat.algebra.simplify import is_zero
from symstat.builder.build import build_model, read_formula_in
from symstat.builder.declaration import Declaration
from symstat.builder.targets import read_target
from symstat.errors import InputError


def parse_target(text, target_text):
    model = build_model(Declaration(text), [target_text])
    return model, read_target(model, target_text)


@pytest.mark.parametrize(
    ("text", "target_text", "expected"),
    [
        ("poisson(a)", "P(X = k)", "exp(-a)*a^k/k!"),
        ("poisson(a)", "P(X in {0, 2})", "exp(-a)*(1 + a^2/2)"),
        ("exponential(a)", "P(X > 3 | X > 1)", "exp(-2a)"),
        ("exponential(a)", "E(X | X > c)", "c + 1/a"),
        ("exponential(a)", "quantile(X, p)", "-log(1 - p)/a"),
        ("laplace(m, b)", "quantile(X, 0.9)", "m + b*log(5)"),
        ("normal(m, 1)", "P(X > 0)", "Phi(m)"),
        ("normal(m, s^2)", "SD(X)/E[X] + E(X^2)", "s/m + m^2 + s^2"),
        ("x ~ exponential(a); y ~ exponential(b)", "P(X < Y)", "a/(a + b)"),
    ],
)
def test_functional_evaluates_to_expected_formula(text, target_text, expected):
    model, target = parse_target(text, target_text)
    assert target.text == target_text and is_zero(
        target.value - read_formula_in(model, expected), model.assumptions
    )


def test_point_possibly_outside_the_support_gives_both_cases():
    model, target = parse_target("uniform(0, theta)", "P(X <= c)")
    c, theta = model.symbols["c"], model.symbols["theta"]
    assert [2 * target.value.subs({c: 2, theta: upper_bound}) for upper_bound in (1, 4)] == [2, 1]


@pytest.mark.parametrize(
    ("text", "target_text", "cause"),
    [
        ("cauchy", "E(X)", "does not exist"),
        ("pareto", "E(X)", "--where 'alpha > 1'"),
        ("poisson", "mean(x)", "not on the sample"),
        ("poisson", "x*lambda", "cannot change with the observation"),
        ("poisson", "theta", "no unknown parameter; they are lambda"),
        ("poisson", "quantile(X, 2)", "between 0 and 1"),
    ],
)
def test_invalid_target_raises_input_error(text, target_text, cause):
    with pytest.raises(InputError, match=cause):
        parse_target(text, target_text)

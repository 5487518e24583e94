"""The equality check refutes mutated formulas."""

import pytest
import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.builder.build import build_model, read_formula_in
from symstat.builder.declaration import Declaration
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.verification.numeric_equality import check_equal

a, b = sp.symbols("a b", real=True)


def check_equal_in_model(model, left, correct):
    model = build_model(Declaration(model=model))
    return check_equal(read_formula_in(model, left), read_formula_in(model, correct), model)


def test_identity_passes_only_under_its_conditions():
    assert (
        check_equal([(a + b) ** 2, 1], [a**2 + 2 * a * b + b**2, 1], Assumptions()).kind
        == "numeric"
    )
    check_equal(sp.Abs(a), a, Assumptions(), [a > 0])
    with pytest.raises(RefutedError):
        check_equal(sp.Abs(a), a, Assumptions())


def test_a_formula_with_no_value_on_part_of_the_range_is_refuted():
    with pytest.raises(RefutedError):
        check_equal(sp.log(a**2), 2 * sp.log(a), Assumptions())


def test_cancellation_and_removable_singularity_are_not_refuted():
    big = sp.Integer(10) ** 20
    check_equal(sp.exp(a / big) * big - big, a, Assumptions())
    check_equal((a**2 - 1) / (a - 1), a + 1, Assumptions())


def test_small_relative_error_is_refuted():
    with pytest.raises(RefutedError):
        check_equal(
            sp.gamma(a + 1), a * sp.gamma(a) * (1 + sp.Rational(1, 10**9)), Assumptions((a > 0,))
        )


def test_statistics_are_compared_on_samples():
    check_equal_in_model("normal(mu, v)", "sum((x - mean(x))^2)", "sum(x^2) - n*mean(x)^2")
    check_equal_in_model("gamma(a, b)", "abs(x)", "x")
    with pytest.raises(RefutedError):
        check_equal_in_model("normal(mu, v)", "mean((x - mean(x))^2)", "var(x)")
    with pytest.raises(RefutedError):
        check_equal_in_model("normal(mu, v)", "max(mean(x), 0)", "mean(x)")


def test_contradictory_assumptions_are_inconclusive():
    with pytest.raises(DeclinedError) as outcome:
        check_equal(a, a, Assumptions((a > 1, a < 0)))
    assert not isinstance(outcome.value, RefutedError)

import pytest
import sympy as sp

from symstat.builder.build import build_model, read_condition_in, read_formula_in
from symstat.builder.declaration import Declaration
from symstat.engine.solver import RefutedError
from symstat.verification.intervals import check_coverage, check_pivot


@pytest.mark.parametrize(
    ("family", "guarantee", "correct", "mutated"),
    [
        ("uniform(0, a)", "exactly", "a <= max(x)/0.1^(1/n)", "a <= max(x)/0.1^(1/(n + 1))"),
        (
            "bernoulli(a)",
            "at least",
            "abs(mean(x) - a) <= sqrt(log(20)/(2n))",
            "abs(mean(x) - a) <= 1/(2n)",
        ),
        (
            "poisson(a)",
            "in the limit",
            "n*(mean(x) - a)^2 <= 2.706a",
            "n*(mean(x) - a)^2 <= 3.841a",
        ),
    ],
)
def test_wrong_coverage_is_refuted(family, guarantee, correct, mutated):
    model = build_model(Declaration(model=family))
    assert check_coverage(model, read_condition_in(model, correct), 0.9, guarantee, ())[0].kind
    with pytest.raises(RefutedError):
        check_coverage(model, read_condition_in(model, mutated), 0.9, guarantee, ())


def test_pivot_with_wrong_distribution_is_refuted():
    model = build_model(Declaration(model="uniform(0, a)"))
    pivot, n = read_formula_in(model, "max(x)/a"), model.symbols["n"]
    assert check_pivot(model, pivot, lambda level: level ** (1 / n), ()).kind
    with pytest.raises(RefutedError):
        check_pivot(model, pivot, lambda level: level ** (sp.S.One / (n + 1)), ())

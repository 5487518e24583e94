import pytest
import sympy as sp

from symstat.builder.build import build_model, read_formula_in
from symstat.builder.declaration import Declaration
from symstat.engine.solver import RefutedError
from symstat.verification.mle import check_ascent, check_equations, check_maximum


def build_model_and_parser(text, *where):
    model = build_model(Declaration(model=text, where=where))
    return model, lambda formula: read_formula_in(model, formula)


@pytest.mark.parametrize(
    ("text", "where", "correct", "mutated"),
    [
        ("normal(0, t)", (), "mean(x^2)", "sum(x^2)/(n - 1)"),
        ("poisson(t)", (), "mean(x)", "1.01*mean(x)"),
        ("uniform(0, t)", (), "max(x)", "(n + 1)*max(x)/n"),
        ("uniform(0, t)", (), "max(x)", "0.99*max(x)"),
        ("normal(t, 1)", ("t >= 0",), "max(mean(x), 0)", "mean(x)"),
        ("normal(t, 1)", ("t >= 0",), "max(mean(x), 0)", "abs(mean(x))"),
        ("laplace(t, 1)", (), "median(x)", "mean(x)"),
    ],
)
def test_mutated_estimator_is_rejected(text, where, correct, mutated):
    model, read = build_model_and_parser(text, *where)
    assert check_maximum(model, [{read("t"): read(correct)}]).kind == "numeric"
    with pytest.raises(RefutedError):
        check_maximum(model, [{read("t"): read(mutated)}])


def test_estimator_with_unbounded_likelihood_is_rejected():
    model = build_model(Declaration(model="normal(m, v)", where=("m >= 0",), n=1))
    m, v, x = (read_formula_in(model, text) for text in ("m", "v", "x[1]"))
    estimate = {m: sp.Max(x, 0), v: sp.Min(x, 0) ** 2}
    assert check_maximum(model, [estimate], [x < 0]).kind == "numeric"
    with pytest.raises(RefutedError, match="unbounded"):
        check_maximum(model, [estimate])


def test_mutated_equations_are_rejected():
    model, read = build_model_and_parser("gamma(a, b)")
    values, unknowns = {read("b"): read("a/mean(x)")}, [read("a")]
    equation = read("log(a) - digamma(a) - log(mean(x)) + mean(log(x))")
    assert check_equations(model, values, unknowns, [equation]).kind == "numeric"
    with pytest.raises(RefutedError):
        check_equations(model, values, unknowns, [equation + read("1/(50*a)")])
    with pytest.raises(RefutedError):
        check_equations(model, {read("b"): read("(a + 1)/mean(x)")}, unknowns, [equation])


def test_a_path_on_which_the_likelihood_is_bounded_is_rejected():
    model, read = build_model_and_parser("normal(m, v)")
    delta = sp.Symbol("delta", positive=True)
    with pytest.raises(RefutedError):
        check_ascent(model, {read("m"): read("min(x)"), read("v"): delta}, delta, unbounded=True)

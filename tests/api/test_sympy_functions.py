"""Results are ordinary SymPy: its functions keep their values."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import symstat
from symstat.algebra.functions import Cdf, Indicator, Phi, Quantile
from symstat.algebra.sample import Sorted, Summary
from symstat.builder.build import build_model
from symstat.builder.declaration import Declaration
from symstat.distributions.catalog import list_entries
from symstat.numeric.breakpoints import list_switches
from symstat.numeric.evaluation.evaluate import evaluate, evaluate_precisely
from symstat.numeric.sampling import draw_datasets

DATA = np.array([1.2, 0.4, 2.9, 1.7])
TOPICS = ("likelihood", "score", "exponential-family", "sufficiency", "mle", "umvue")
QUICK_FAMILIES = (
    "beta",
    "gamma",
    "johnson_sb",
    "laplace",
    "normal",
    "pareto",
    "zero_truncated_poisson",
)
# `simplify` and `expand` take minutes on longer formulas, and `simplify` on integrals.
MAX_SIMPLIFIED_OPERATIONS = 60
# SymPy itself generates no NumPy code for these.
NOT_IN_NUMPY = (sp.hyper, sp.lerchphi, sp.polylog, sp.zeta, sp.harmonic)
OWN_NODES = (Summary, Indicator, Phi, Cdf, Quantile)
UNEVALUATED = (sp.Integral, sp.Sum, sp.Product, sp.Derivative)


def list_formulas(answer):
    if isinstance(answer, symstat.Equations):
        return list_formulas((*answer, answer.value))
    if isinstance(answer, tuple):
        return [formula for part in answer for formula in list_formulas(part)]
    return [answer] if isinstance(answer, sp.Expr) and not answer.has(Sorted) else []


def apply_cse(formula):
    replacements, (reduced,) = sp.cse(formula)
    return reduced.subs(replacements[::-1])


def assert_value_is_kept(formula, values, data):
    def compute_value(expr):
        # No observation is at a jump. `simplify` writes −1 as a polar number inside `hyper`.
        expr = expr.replace(sp.DiracDelta, lambda *_: sp.S.Zero).replace(sp.exp_polar, sp.exp)
        return float(evaluate_precisely(expr, values, data, digits=40))

    def compute_difference_quotient(symbol):
        step = sp.Rational(1, 10**12)
        above, below = (formula.subs(symbol, symbol + h) for h in (step, -step))
        return compute_value(sp.Add(above, -below, evaluate=False)) / float(2 * step)

    expected = pytest.approx(compute_value(formula), rel=1e-7, abs=1e-9)
    transformations = [sp.expand, sp.gammasimp, apply_cse]
    if not formula.has(*UNEVALUATED):
        transformations.append(sp.simplify)
    if sp.count_ops(formula) > MAX_SIMPLIFIED_OPERATIONS:
        transformations = [apply_cse]
    for transform in transformations:
        assert compute_value(transform(formula)) == expected, (transform.__name__, formula)
    numbers = {symbol: sp.Rational(str(values[symbol])) for symbol in formula.free_symbols}
    assert compute_value(formula.subs(numbers)) == expected, ("subs", formula)
    differentiable = not formula.has(*UNEVALUATED) and all(
        s.kind == "pole" for s in list_switches(formula)
    )
    for symbol in sp.ordered(
        s for s in formula.free_symbols if differentiable and not s.is_integer
    ):
        derivative = compute_value(formula.diff(symbol))
        # The derivative of x^c is undefined at an observation of 0.
        if np.isnan(derivative) and any(0 in column for column in data.values()):
            continue
        quotient = compute_difference_quotient(symbol)
        assert derivative == pytest.approx(quotient, rel=1e-4, abs=1e-5), formula
    arguments = {**values, **data} if formula.has(Summary) else values
    if not formula.has(*UNEVALUATED):
        modules = "mpmath" if formula.has(*NOT_IN_NUMPY) else None
        for use_cse in (False, True):
            function = sp.lambdify(list(arguments), formula, modules, cse=use_cse)
            with np.errstate(all="ignore"):
                value = complex(function(*arguments.values()))
            assert value == pytest.approx(expected.expected, rel=1e-5, abs=1e-9), formula


@pytest.mark.parametrize(
    "family",
    [
        entry.key
        if entry.key in QUICK_FAMILIES
        else pytest.param(entry.key, marks=[pytest.mark.sweep, pytest.mark.one_in(20)])
        for entry in list_entries()
        if entry.kind != "table"
    ],
)
def test_sympy_keeps_the_value_of_every_result(family):
    results = symstat.model(family, timeout=120).derive(*TOPICS).results
    model, checked = build_model(Declaration(family)), set()
    for result in results.values():
        # A formula without a node of symstat's own would test only SymPy.
        for formula in {f for f in list_formulas(result.answer) if f.has(*OWN_NODES)} - checked:
            for values, data in draw_datasets(model, result.conditions, 1, 5, [formula])[:1]:
                if np.isfinite(evaluate(formula, values, data)):
                    assert_value_is_kept(formula, values, data)
                    checked.add(formula)
    assert any(formula.has(Summary) for formula in checked)


@pytest.mark.parametrize("modules", [None, "mpmath", "math"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sum(log(x)) + prod(x)", np.log(DATA).sum() + DATA.prod()),
        ("mean(abs(x - median(x)))*var(x)", np.abs(DATA - 1.45).mean() * DATA.var(ddof=1)),
        ("max(x) - min(x) + order(x, n - 1)*x[2]", 2.5 + 1.7 * 0.4),
        ("sum(I(1 < x < 2)) + I(min(x) > 1 or n > 3)", 3),
        ("Phi(mean(x))", stats.norm.cdf(DATA.mean())),
        ("quantile(student_t(n - 1), 0.9)", stats.t.ppf(0.9, 3)),
        ("cdf(chi_squared(n), sum(x))", stats.chi2.cdf(DATA.sum(), 4)),
    ],
)
def test_lambdify_takes_the_sample_as_a_sequence(text, expected, modules):
    model = symstat.model("poisson")
    function = sp.lambdify([model["x"], model["n"], model["lambda"]], model[text], modules)
    assert float(function(list(DATA), 4, 1)) == pytest.approx(expected)


def test_lambdify_broadcasts_parameters_and_rows_against_the_sample():
    model = symstat.model("normal(mu, 1)")
    function = sp.lambdify([model["x"], model["n"], model["mu"]], model.loglikelihood())
    grid = np.arange(4.0)
    assert function(DATA, 4, grid) == pytest.approx(stats.norm.logpdf(DATA[:, None], grid).sum(0))
    table = np.outer(grid, DATA)
    centered = sp.lambdify(model["x"], model["mean((x - mean(x))^2)"])
    assert centered(table) == pytest.approx(table.var(axis=1))


def test_solve_solves_the_normal_score_equations():
    model = symstat.model("normal")
    for equations in (model.score(), [model.loglikelihood().diff(p) for p in model.parameters]):
        (solution,) = sp.solve(equations, model.parameters, dict=True)
        numbers = model.evaluate(solution, DATA)
        assert [numbers[p] for p in model.parameters] == pytest.approx([DATA.mean(), DATA.var()])


def test_latex_writes_a_variance_as_a_square():
    model = symstat.model("normal(mu, tau2)")
    assert sp.latex(model["tau2/n"]) == r"\frac{\tau^{2}}{n}"
    assert sp.latex(model["tau2^2"]) == r"\left(\tau^{2}\right)^{2}"
    numbered = symstat.model("x ~ normal(0, tau1); y ~ normal(0, tau2)")
    assert sp.latex(numbered["tau2"]) == r"\tau_{2}"


def test_a_sum_with_a_parameter_is_evaluated_beyond_the_range_of_floats():
    model = symstat.model("normal(mu, 1)")
    formula = model["log(exp(-sum((x - mu)^2)) + exp(-3000))"]
    assert model.evaluate(formula, [30, 30], mu=0) == pytest.approx(-1800)


@pytest.mark.parametrize("condition", ["sum(x) > 2", "max(x) <= 2", "sum(x) > n"])
def test_simplify_keeps_a_condition_on_a_statistic(condition):
    model = symstat.model("poisson")
    formula = model[f"piecewise((1/sum(x), {condition}), (n, True))"]
    table = [[0, 1], [3, 4]]
    assert model.evaluate(sp.simplify(formula), table) == pytest.approx(
        model.evaluate(formula, table)
    )


def test_cases_inside_a_sum_stay_inside_it():
    model, data = symstat.model("normal"), [-2.0, 0.5, 4.0]
    formula = model["sum(piecewise((log(x), x > 1), (mu, x > 0), (x, True)))"]
    expected = pytest.approx(np.log(4) + 3 - 2)
    assert model.evaluate(sp.simplify(formula), data, mu=3) == expected
    with np.errstate(invalid="ignore"):
        assert sp.lambdify([model["x"], model["mu"]], formula)(data, 3) == expected


def test_simplify_keeps_a_derivative_of_absolute_deviations_inside_its_sum():
    model = symstat.model("laplace")
    score = sp.simplify(model.loglikelihood().diff(model["mu"]))
    assert model.evaluate(score, DATA, mu=1, b=2) == pytest.approx(1)


def test_lambdify_takes_a_generalized_harmonic_number():
    model, counts = symstat.model("zipf"), [1, 3, 2]
    function = sp.lambdify([model[name] for name in "xnNs"], model.loglikelihood())
    assert function(counts, 3, 6, 1.5) == pytest.approx(stats.zipfian.logpmf(counts, 1.5, 6).sum())


def test_cse_keeps_a_derivative_in_a_parameter_of_a_special_function():
    model, values = symstat.model("gauss_hypergeometric"), {"a": 1.7, "b": 3.2, "c": 0.6, "z": 0.5}
    score, data = model.score()[0], [0.2, 0.5]
    above, below = (
        model.evaluate(model.loglikelihood(), data, **values | {"a": a}) for a in (1.7001, 1.6999)
    )
    expected = pytest.approx((above - below) / 2e-4, rel=1e-5)
    assert model.evaluate(apply_cse(score), data, **values) == expected

import pytest
import sympy as sp
from sympy import binomial, exp, factorial, log, oo

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.simplify import is_zero
from symstat.calculus.summation.summation import DefiniteSum
from symstat.engine.result import Nonexistent
from symstat.engine.solver import RefutedError, Solver
from symstat.engine.step import Step

k = sp.Symbol("k", integer=True)
a, b, p, s = sp.symbols("a b p s", positive=True)
m, c = sp.symbols("m c", positive=True, integer=True)
t = sp.Symbol("t", real=True)

POISSON = exp(-a) * a**k / factorial(k)
BINOMIAL = binomial(m, k) * p**k * (1 - p) ** (m - k)
NEGATIVE = binomial(k + a - 1, k) * p**a * (1 - p) ** k
BETA_BINOMIAL = binomial(m, k) * sp.beta(k + a, m - k + b) / sp.beta(a, b)
ABEL = a * (a + p * k) ** (k - 1) * exp(-a - p * k) / factorial(k)
YULE = a * sp.beta(k, a + 1)


def make_sum_goal(term, low, high, *conditions):
    known = (p < 1,) if term.has(p) else ()
    return DefiniteSum(term, k, sp.S(low), sp.S(high), Assumptions((*known, *conditions)))


def solve_sum(*arguments):
    solver = Solver()
    step = solver.solve_or_decline(make_sum_goal(*arguments))
    assert not solver.refutations
    return step


@pytest.mark.parametrize(
    ("term", "low", "high", "expected"),
    [
        (k**2, 1, 3, 14),
        (k**3, 1, m, (m * (m + 1) / 2) ** 2),
        (k**2 * POISSON, 0, oo, a + a**2),
        (POISSON / (k + 1), 0, oo, (1 - exp(-a)) / a),
        ((k - m * p) ** 2 * BINOMIAL, 0, m, m * p * (1 - p)),
        (BINOMIAL, 1, m, 1 - (1 - p) ** m),
        (k * NEGATIVE, 0, oo, a * (1 - p) / p),
        (sp.digamma(k + a) * NEGATIVE, 0, oo, sp.digamma(a) - log(p)),
        (k * BETA_BINOMIAL, 0, m, m * a / (a + b)),
        (p**k / k, 1, oo, -log(1 - p)),
        (1 / (k * (k + 1)), 1, c, c / (c + 1)),
        (p * (1 - p) ** k, 0, c, 1 - (1 - p) ** (c + 1)),
        (p ** (k**b) - p ** ((k + 1) ** b), 1, c, p - p ** ((c + 1) ** b)),
        (log(1 + 1 / k), 1, c, log(c + 1)),
        (k * ABEL, 0, oo, a / (1 - p)),
        (k * (k - 1) * ABEL / (a + p * k) ** 2, 0, oo, a / (a + 2 * p)),
        (binomial(2 * k, k) * (p / 4) ** k / (k + 1), 0, oo, 2 / (1 + sp.sqrt(1 - p))),
        (a**k / factorial(k) ** 2, 0, oo, sp.besseli(0, 2 * sp.sqrt(a))),
        (k**2 * p ** abs(k), -oo, oo, 2 * p * (1 + p) / (1 - p) ** 3),
        (k * BINOMIAL.subs(m, 10**9), 0, 10**9, 10**9 * p),
    ],
)
def test_sum_has_expected_closed_form(term, low, high, expected):
    step = solve_sum(term, low, high)
    assert is_zero(step.value - expected, Assumptions((p < 1,)))
    assert step.checks
    assert not step.conditions


@pytest.mark.parametrize(
    ("term", "low", "expected", "condition"),
    [
        (k ** (1 - s), 1, sp.zeta(s - 1), s > 2),
        (k * YULE, 1, a / (a - 1), a > 1),
        (exp(t * k) * p * (1 - p) ** k, 0, p / (1 - (1 - p) * exp(t)), t < -log(1 - p)),
    ],
)
def test_series_reports_its_convergence_condition(term, low, expected, condition):
    step = solve_sum(term, low, oo)
    assert is_zero(step.value - expected, Assumptions((p < 1, condition)))
    assert step.conditions == (condition,)


def test_sum_of_differences_has_the_combined_convergence_condition():
    step = solve_sum(k * ((1 + k**b) ** -a - (1 + (k + 1) ** b) ** -a), 1, oo)
    assert step.conditions == (a * b > 1,)


@pytest.mark.parametrize(
    ("term", "conditions"), [(1 / (k + 1), ()), (k * YULE, (a < 1,)), (exp(t * k) / k**3, (t > 0,))]
)
def test_divergence_is_proved(term, conditions):
    assert isinstance(solve_sum(term, 1, oo, *conditions).value, Nonexistent)


def test_separately_divergent_terms_do_not_prove_divergence():
    assert solve_sum(1 / sp.sqrt(k) - 1 / sp.sqrt(k + 2), 1, oo).value.has(sp.Sum)


def test_terms_without_a_closed_form_stay_an_unevaluated_sum():
    value = solve_sum((k + log(factorial(k))) * POISSON, 0, oo).value
    closed, unevaluated = value.as_independent(sp.Sum, as_Add=True)
    assert closed == a
    assert unevaluated.has(sp.Sum)


@pytest.mark.parametrize("value", [a + sp.Rational(1, 1000), Nonexistent(None)])
def test_mutated_sum_is_refuted(value):
    with pytest.raises(RefutedError):
        make_sum_goal(k * POISSON, 0, oo).check(Step(value))

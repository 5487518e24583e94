import pytest
import sympy as sp
from sympy import exp, log, sqrt

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.equations import eliminate_unknowns, find_roots, solve_system
from symstat.algebra.sample import Observations, SampleMean

t, m = sp.symbols("t m", real=True)
a, b, u, v, x = sp.symbols("a b u v x", positive=True)
ASSUMPTIONS = Assumptions().add_conditions(*(s > 0 for s in (a, b, u, v, x)))
POINT = {a: sp.Rational(7, 5), b: sp.Rational(3, 10), m: sp.Rational(-4, 5)}


@pytest.mark.parametrize(
    ("equation", "unknown", "root_count"),
    [
        (a / u - b, u, 1),
        (u**2 + u - a, u, 1),
        (t**2 + t - a, t, 2),
        (t**2 + a, t, 0),
        (t**3 - m, t, 1),
        (-a / u + a * b * u ** (-a - 1), u, 1),
        (exp(t) / (1 + exp(t)) - b, t, 1),
        (exp(t) - a * exp(1 - t) + m, t, 1),
        (1 / (2 * u) - a / sqrt(u), u, 1),
        (log(u) - log(1 + u) + a, u, 1),
        (a**t - b * 2**t, t, 1),
        (sp.Abs(t - m) - a, t, 2),
        (t * (t - 1) * (t**2 - 2), t, 4),
        (1 - exp(-((u / a) ** b)) - b, u, 1),
        (sp.atan(t) - b, t, 1),
        ((t**2 - 1) / (t - 1) - 5, t, 1),
    ],
)
def test_roots_satisfy_the_equation(equation, unknown, root_count):
    solutions = find_roots(equation, unknown, ASSUMPTIONS)
    assert len(solutions) == root_count
    for root in solutions:
        assert abs(equation.subs(unknown, root).subs(POINT).evalf()) < 1e-12


@pytest.mark.parametrize("equation", [t - exp(-t), t**5 - t - a, sp.sin(t) - b, sp.S.Zero])
def test_find_roots_returns_none_if_roots_may_be_missing(equation):
    assert find_roots(equation, t, ASSUMPTIONS) is None


def test_summaries_are_constants():
    mean = SampleMean(x, Observations(sp.Symbol("n", positive=True, integer=True), x))
    assert find_roots(a / u - mean, u, ASSUMPTIONS) == [a / mean]


def test_a_system_is_solved_by_elimination():
    assert solve_system([u / v - a, u / v**2 - b], [u, v], ASSUMPTIONS) == [{u: a**2 / b, v: a / b}]


def test_elimination_returns_the_unsolved_equations():
    solved, remaining = eliminate_unknowns(
        [u / v - a, log(v) - sp.digamma(u) + m], [u, v], ASSUMPTIONS
    )
    assert len(solved) == len(remaining) == 1
    assert len(remaining[0].free_symbols & {u, v}) == 1

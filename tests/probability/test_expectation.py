import pytest
import sympy as sp
from sympy import S, exp, log, oo, pi, sqrt

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import Indicator, Phi
from symstat.algebra.simplify import is_zero
from symstat.calculus.integration import partial_reduction
from symstat.calculus.singularities import remove_limit_cases
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, RefutedError, Solver
from symstat.engine.step import Step
from symstat.models.family import Family
from symstat.probability.expectation import DefiniteIntegral, FamilyExpectation, FamilyExpectations

x, m, t = sp.symbols("x m t", real=True)
a, b, c = sp.symbols("a b c", positive=True)
NO_ASSUMPTIONS = Assumptions()


def make_family(density, low, high, discrete=False):
    return Family.create_smooth(x, density, S(low), S(high), discrete)


GAMMA = make_family(b**a * x ** (a - 1) * exp(-b * x) / sp.gamma(a), 0, oo)
NORMAL = make_family(exp(-((x - m) ** 2) / (2 * b**2)) / (b * sqrt(2 * pi)), -oo, oo)
CAUCHY = make_family(b / (pi * (b**2 + (x - m) ** 2)), -oo, oo)
LAPLACE = make_family(exp(-abs(x - m) / b) / (2 * b), -oo, oo)
GUMBEL = make_family(exp(-(x - m) / b - exp(-(x - m) / b)) / b, -oo, oo)
PARETO = make_family(a * b**a / x ** (a + 1), b, oo)
UNIFORM = make_family(1 / b, 0, b)
POISSON = make_family(exp(-a) * a**x / sp.factorial(x), 0, oo, discrete=True)


def solve_goal(goal):
    solver = Solver()
    step = solver(goal)
    assert not solver.refutations
    return step


@pytest.mark.parametrize(
    ("integrand", "low", "high", "expected"),
    [
        (sqrt(1 - x) * log(1 - x), 0, 1, -S(4) / 9),
        ((exp(-a * x) - exp(-b * x)) / x, 0, oo, log(b) - log(a)),
        (log(x) / (1 - x), 0, 1, -(pi**2) / 6),
        (log(x) / (1 + x), 0, 1, -(pi**2) / 12),
        (log(abs(x)), -1, 2, 2 * log(2) - 3),
        (1 / (x * log(x) ** 2), 2, oo, 1 / log(2)),
        (sqrt(1 - x**2), -1, S.Half, sqrt(3) / 8 + pi / 3),
        (x**3 / (exp(x) - 1), 0, oo, pi**4 / 15),
        (exp(-a * x) * sp.cos(t * x), 0, oo, a / (a**2 + t**2)),
        (sp.Max(x, c) * exp(-x), 0, oo, c + exp(-c)),
        (x * Phi(x) ** 2 * exp(-(x**2) / 2), -oo, oo, 1 / sqrt(2)),
        (exp(-a * sqrt(1 + x**2)), -oo, oo, 2 * sp.besselk(1, a)),
        (exp(a * sp.cos(x - m)), 0, 2 * pi, 2 * pi * sp.besseli(0, a)),
        (sp.sin(x) ** a * sp.cos(x) ** b, 0, pi / 2, sp.beta((a + 1) / 2, (b + 1) / 2) / 2),
        (sp.atan(x) / (1 + x**2), 0, oo, pi**2 / 8),
        (x**4 * exp(x) / (exp(x) - 1) ** 2, 0, oo, 4 * pi**4 / 15),
        (x * exp(x) / (exp(x) - 1) ** 2 - 1 / (exp(x) - 1), 0, oo, 1),
        (x**2 / sp.cosh(x), -oo, oo, pi**3 / 4),
        (x**3 / sp.cosh(x) ** a, -oo, oo, 0),
        (exp(a * x) / x, 1, 2, sp.Ei(2 * a) - sp.Ei(a)),
        (exp(-a * x) / (1 + x**2), 0, oo, sp.Ci(a) * sp.sin(a) + (pi / 2 - sp.Si(a)) * sp.cos(a)),
        (exp(-a / (x * (1 - x))) / (x * (1 - x)), 0, 1, 2 * exp(-2 * a) * sp.besselk(0, 2 * a)),
    ],
)
def test_integral_has_expected_closed_form(integrand, low, high, expected):
    step = solve_goal(DefiniteIntegral(integrand, x, S(low), S(high), NO_ASSUMPTIONS))
    assert is_zero(step.value - expected, NO_ASSUMPTIONS)
    assert step.conditions == ()


@pytest.mark.parametrize(
    ("family", "g", "expected"),
    [
        (GAMMA, log(x), sp.digamma(a) - log(b)),
        (NORMAL, abs(x - m), b * sqrt(2 / pi)),
        (NORMAL, Indicator(x <= t), Phi((t - m) / b)),
        (NORMAL, Phi(x), Phi(m / sqrt(1 + b**2))),
        (POISSON, abs(x - 1), a - 1 + 2 * exp(-a)),
        (POISSON, Indicator(x >= 2), 1 - (1 + a) * exp(-a)),
        (LAPLACE, x**2, m**2 + 2 * b**2),
        (GUMBEL, x, m + sp.EulerGamma * b),
        (CAUCHY, log(c**2 + x**2), log(m**2 + (b + c) ** 2)),
    ],
)
def test_expectation_has_expected_closed_form(family, g, expected):
    assert is_zero(
        solve_goal(FamilyExpectation(family, g, NO_ASSUMPTIONS)).value - expected, NO_ASSUMPTIONS
    )


@pytest.mark.parametrize(
    ("family", "g", "inside", "outside"),
    [
        (PARETO, x**2, {a: 3}, {a: 2}),
        (GAMMA, 1 / x, {a: 2}, {a: 1}),
        (GAMMA, exp(t * x), {t: 1, b: 2}, {t: 2, b: 2}),
        (GUMBEL, exp(t * x), {t: -5, b: 1}, {t: 1, b: 1}),
    ],
)
def test_conditions_match_the_region_of_convergence(family, g, inside, outside):
    conditions = sp.And(*solve_goal(FamilyExpectation(family, g, NO_ASSUMPTIONS)).conditions)
    assert conditions.subs(inside) == sp.true
    assert conditions.subs(outside) == sp.false


@pytest.mark.parametrize(("family", "g"), [(CAUCHY, x), (NORMAL, 1 / x), (PARETO, exp(c * x))])
def test_divergence_is_proved_even_where_odd_parts_would_cancel(family, g):
    assert isinstance(solve_goal(FamilyExpectation(family, g, NO_ASSUMPTIONS)).value, Nonexistent)


def test_bessel_order_of_either_sign_is_bounded_on_both_sides():
    step = solve_goal(DefiniteIntegral(x * sp.besselk(t, x), x, S.Zero, oo, NO_ASSUMPTIONS))
    assert [sp.And(*step.conditions).subs(t, v) for v in (-2, 0, 2)] == [False, True, False]


def test_convergence_is_decided_on_the_complete_integrand():
    # Each term alone needs a > 1.
    step = solve_goal(FamilyExpectation(GAMMA, (1 - exp(-x)) / x, NO_ASSUMPTIONS))
    assert step.conditions == ()
    assert step.value.subs({a: 1, b: 1}) == log(2)


def test_a_removable_singularity_has_its_own_case():
    mgf = solve_goal(FamilyExpectation(UNIFORM, exp(t * x), NO_ASSUMPTIONS)).value
    assert mgf.subs(t, 0) == 1
    assert is_zero(remove_limit_cases(mgf) - (exp(b * t) - 1) / (b * t), NO_ASSUMPTIONS)


def test_unordered_breakpoints_give_a_piecewise_value():
    cdf = solve_goal(FamilyExpectation(LAPLACE, Indicator(x <= t), NO_ASSUMPTIONS)).value.subs(
        {m: 0, b: 1}
    )
    assert cdf.subs(t, -1) == exp(-1) / 2
    assert cdf.subs(t, 1) == 1 - exp(-1) / 2


def test_breakpoint_is_assumed_inside_the_support_unless_everywhere():
    inside = solve_goal(FamilyExpectation(UNIFORM, Indicator(x > c), NO_ASSUMPTIONS))
    assert sp.And(*inside.conditions).subs({b: 1, c: 2}) == sp.false
    everywhere = solve_goal(
        FamilyExpectation(UNIFORM, Indicator(x > c), NO_ASSUMPTIONS, everywhere=True)
    )
    assert everywhere.conditions == ()
    assert everywhere.value.subs({b: 1, c: 2}) == 0


def test_breakpoint_in_a_sum_is_rounded_to_an_integer():
    geometric = make_family(S.Half ** (x + 1), 0, oo, discrete=True)
    tail = solve_goal(FamilyExpectation(geometric, Indicator(x > c), NO_ASSUMPTIONS)).value
    assert [tail.subs(c, k) for k in (1, S(3) / 2, 2)] == [S(1) / 4, S(1) / 4, S(1) / 8]


def test_possible_interior_pole_is_declined():
    with pytest.raises(DeclinedError):
        Solver()(FamilyExpectation(UNIFORM, 1 / (x - t), NO_ASSUMPTIONS))


def test_integral_without_a_closed_form_is_standardized():
    weibull = make_family(a / b * (x / b) ** (a - 1) * exp(-((x / b) ** a)), 0, oo)
    (integral,) = solve_goal(FamilyExpectation(weibull, 1 + exp(-x), NO_ASSUMPTIONS)).value.atoms(
        sp.Integral
    )
    assert not integral.has(x)


def test_expectations_share_one_substitution():
    solver = Solver()
    first, second = (solver(FamilyExpectation(GUMBEL, g, NO_ASSUMPTIONS)) for g in (x, x**2))
    assert len(first.uses) == 1
    assert first.uses == second.uses
    both = solver(FamilyExpectations(GUMBEL, (x, x**2), NO_ASSUMPTIONS))
    assert both.value == (first.value, second.value)


@pytest.mark.parametrize("mutated", [a / b + S(1) / 1000, Nonexistent(None)])
def test_check_rejects_a_mutated_mean(mutated):
    with pytest.raises(RefutedError):
        FamilyExpectation(GAMMA, x, NO_ASSUMPTIONS).check(Step(mutated))


def test_rational_function_falls_back_to_sympy(monkeypatch):
    # Run in this process, so that the outcome does not depend on machine load.
    monkeypatch.setattr(
        partial_reduction, "call_in_subprocess", lambda function, *args, seconds: function(*args)
    )
    step = solve_goal(DefiniteIntegral(1 / (2 + sp.cos(x)), x, S.Zero, pi / 3, NO_ASSUMPTIONS))
    assert not step.value.has(sp.Integral)

"""Seeded points satisfy their assumptions and cover branches and poles."""

import pytest
import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.test_points.scales import list_extreme_scales, list_scales

a, b, c = sp.symbols("a b c", real=True)
p = sp.Symbol("p", positive=True)
m, r = sp.symbols("m r", integer=True, positive=True)


@pytest.mark.parametrize(
    "conditions",
    [
        (p < 1,),
        (a < b, b < a + sp.Rational(1, 1000)),
        (a > 0, b > 0, a + b < 1),
        (a > 10**6, b < -50),
        (a**2 + b**2 < sp.Rational(1, 10**4),),
        (r < m - 9, m * p > 2),
        (a > 0, b > 0, c > 0, sp.Eq(a + b + c, 1)),
        (sp.Or(a < -7, a > 9), sp.Ne(b, 1)),
        (sp.log(p) > 3,),
    ],
    ids=str,
)
def test_points_satisfy_their_conditions(conditions):
    test_points = choose_test_points(Assumptions(conditions))
    assert len(test_points) >= 4
    for point in test_points:
        for condition in conditions:
            if isinstance(condition, sp.Eq):
                assert evaluate(condition.lhs, point) == pytest.approx(1)
            else:
                assert evaluate(condition, point)
        assert all(isinstance(v, int) for s, v in point.items() if s.is_integer)
        assert all(v > 0 for s, v in point.items() if s.is_positive)


def test_each_value_of_a_finite_set_is_covered():
    choices = sp.Or(sp.Eq(p, sp.Rational(1, 3)), sp.Eq(p, sp.Rational(3, 4)))
    assert {point[p] for point in choose_test_points(Assumptions((choices, p < 1)))} == {
        1 / 3,
        3 / 4,
    }


def test_contradictory_assumptions_have_no_points():
    assert choose_test_points(Assumptions((a > 2, a < 1))) == []


def test_points_are_moderate_varied_and_repeatable():
    test_points = choose_test_points(Assumptions((p > 2,)), relevant_formulas=[a])
    assert test_points == choose_test_points(Assumptions((p > 2,)), relevant_formulas=[a])
    assert test_points != choose_test_points(Assumptions((p > 2,)), relevant_formulas=[a], seed=1)
    assert (
        2
        < min(point[p] for point in test_points)
        < 2.6
        < max(point[p] for point in test_points)
        < 8
    )
    assert min(point[a] for point in test_points) < 0 < max(point[a] for point in test_points)
    assert any(point[p] % 1 == point[a] % 1 == 0 for point in test_points)


def test_every_branch_and_integer_pole_is_covered():
    formula = sp.Max(a, p) / ((p - 1) * (p - 2)) + sp.Piecewise((1, sp.Eq(a, 0)), (0, True))
    test_points = choose_test_points(Assumptions(), relevant_formulas=[formula])
    assert {point[a] > point[p] for point in test_points} == {True, False}
    assert {1, 2} <= {point[p] for point in test_points}
    assert 0 in {point[a] for point in test_points}


def test_points_reach_a_distant_branch_and_the_scale_of_a_constant():
    t = sp.Symbol("t", positive=True)
    branching = sp.Piecewise((1, t < 5000), (2, True))
    assert {
        point[t] < 5000
        for point in choose_test_points(Assumptions(), relevant_formulas=[branching])
    } == {True, False}
    assert (
        min(
            point[t]
            for point in choose_test_points(Assumptions(), relevant_formulas=[sp.exp(-365 * t)])
        )
        < 5 / 365
    )


def test_scales_are_the_magnitudes_of_the_constants_within_the_bound():
    formulas = [sp.exp(-365 * a), a > sp.Rational(1, 50), 3 * a, 10**20 * a, a + 10**400]
    assert list_scales(formulas) == [365, 0.02, 3, 1e20]
    assert list_extreme_scales(formulas, max_scale=1e6) == [365, 0.02]

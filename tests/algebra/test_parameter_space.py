import pytest
import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.builder.build import build_model
from symstat.builder.declaration import Declaration


def build_space(*where):
    model = build_model(Declaration(model="normal(mu, 1)", where=where))
    return model.space, model.parameters[0]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (["-2 <= mu <= -1 or 1 <= mu <= 2"], [(-2, -1), (1, 2)]),
        (["mu^2 > 4"], [(-sp.oo, -2), (2, sp.oo)]),
        (["mu <= 0 or mu = 1 or mu >= 4"], [(-sp.oo, 0), (1, 1), (4, sp.oo)]),
        (["mu integer", "1/2 < mu < 7", "mu != 3"], [(1, 2), (4, 6)]),
        (["mu < 1 or 0 < mu < 3"], [(-sp.oo, 3)]),
    ],
)
def test_components_match_expected_intervals(where, expected):
    space, mu = build_space(*where)
    assert [(c.low, c.high) for c in space.list_components(mu)] == expected


def test_limit_points_exclude_isolated_values():
    space, mu = build_space("mu <= 0 or mu = 1 or mu >= 4")
    assert space.contains(mu, sp.S.One)
    assert space.contains(mu, sp.Integer(2)) is False
    assert space.build_limit_condition(mu, sp.S.One, 1) == sp.false
    assert space.build_limit_condition(mu, sp.Integer(4), 1) == sp.true
    assert space.build_limit_condition(mu, sp.Integer(4), 0) == sp.false


def test_image_and_surjectivity_follow_from_the_space():
    space, mu = build_space("mu > 0")
    image = space.compute_image(1 / (1 + mu), mu)
    assert (image.low, image.high) == (0, 1)
    assert space.is_surjective([sp.log(mu)])
    assert not space.is_surjective([mu])


def test_monotonicity_is_not_inferred_on_a_disconnected_domain():
    t = sp.Symbol("t", real=True)
    assert find_monotonic_direction(t**3 - 3 * t, t, Assumptions((t**2 > 1,))) is None
    assert find_monotonic_direction(t**3 - 3 * t, t, Assumptions((t > 1,))) == 1

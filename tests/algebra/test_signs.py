import itertools
import random

import pytest
import sympy as sp

from symstat.algebra.assumptions import Assumptions, Bounds
from symstat.algebra.sample import Observations, SampleMax, SampleMean, SampleSum

p, q, u, a, b, x = sp.symbols("p q u a b x", positive=True)
m, t = sp.symbols("m t", real=True)
n = sp.Symbol("n", positive=True, integer=True)
sample = Observations(n, x)
ASSUMPTIONS = Assumptions().add_conditions(p + q < 1, u < 1, x < b, t >= -1, t <= 2)


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (1 - p, {1}),
        (p**2 - 1, {-1}),
        (n - 1, {0, 1}),
        (2 - t, {0, 1}),
        (t + 2, {1}),
        (m, {-1, 0, 1}),
        (m**2 - m + 1, {1}),
        (sp.log(p), {-1}),
        (sp.exp(a) - 1 - a, {1}),
        (u + sp.log(1 - u), {-1}),
        (sp.sqrt(m**2 + a) - m, {1}),
        (1 - (x / b) ** a, {1}),
        (a * sp.polygamma(1, a) - 1, {1}),
        (b - SampleMean(x, sample), {1}),
        (SampleMax(x, sample) - SampleMean(x, sample), {0, 1}),
        (SampleSum(x**2, sample) - SampleSum(x, sample) ** 2 / n, {0, 1}),
    ],
    ids=str,
)
def test_inferred_signs_match_expected(expr, expected):
    assert ASSUMPTIONS.compute_signs(expr) == expected


def test_bounds_of_an_integer_are_closed():
    assert Assumptions().add_conditions(n > 2).compute_bounds(n) == Bounds(3, sp.oo, True, False)
    assert ASSUMPTIONS.compute_bounds(q) == Bounds(0, 1 - p)


def test_implied_conditions_are_removed_and_the_others_solved():
    conditions = [n - 2 > 0, n > 1, 1 - 2 / a > 0, p < 2]
    assert ASSUMPTIONS.remove_implied_conditions(conditions) == (n > 2, a > 2)


def generate_formula(rng, depth):
    if depth == 0:
        return rng.choice([p, q, a, t, n, sp.Integer(rng.randint(-2, 3))])
    left, right = generate_formula(rng, depth - 1), generate_formula(rng, rng.randrange(depth))
    unary = [sp.exp, sp.Abs, sp.log, sp.sqrt, sp.atan, lambda z: z**2]
    return rng.choice(
        [left + right, left - right, left - right, left * right, rng.choice(unary)(left)]
        + ([left / right] if right != 0 else [])
    )


def test_inferred_signs_include_every_observed_sign():
    rng, r = random.Random(7), sp.Rational
    grid = itertools.product(
        [(r(1, 100), r(9, 10)), (r(1, 2), r(1, 4)), (r(9, 10), r(1, 50))],
        [r(1, 20), 1, 4],
        [-1, 0, r(1, 2), 2],
        [1, 3],
    )
    points = [{p: v, q: w, a: c, t: d, n: k} for (v, w), c, d, k in grid]
    decided_count = 0
    for _ in range(150):
        formula = generate_formula(rng, 3)
        if (
            formula.has(sp.I, sp.zoo, sp.nan)
            or len(claimed := ASSUMPTIONS.compute_signs(formula)) == 3
        ):
            continue
        decided_count += 1
        for point in rng.sample(points, 8):
            parts = [part.subs(point) for part in sp.preorder_traversal(formula)]
            if all(part.is_real for part in parts):
                assert sp.sign(parts[0]) in claimed, (formula, point)
    assert decided_count > 40

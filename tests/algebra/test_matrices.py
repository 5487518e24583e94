"""Gradients in an indexed parameter, and linear systems."""

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.differentiation import compute_gradient
from symstat.algebra.matrices import solve_linear
from symstat.algebra.sample import Observations, SampleMean, SampleSum

n = sp.Symbol("n", integer=True, positive=True)
a, b, c = sp.symbols("a b c", positive=True)


def test_gradient_in_an_indexed_parameter_keeps_one_term_of_each_sum():
    x, mu = sp.symbols("x mu", real=True)
    units = Observations(n, x, mu)
    squares = SampleSum((x - mu) ** 2, units)
    gradient = compute_gradient(sp.log(squares) + a * SampleMean(mu, units), mu)
    assert gradient == (2 * mu - 2 * x) / squares + a / n


def test_solve_linear_reports_a_singular_system():
    right_side = sp.Matrix([1, 1])
    assert solve_linear(sp.Matrix([[a, b], [a * c, b * c]]), right_side, Assumptions()) is None
    assert list(solve_linear(sp.diag(a, b), right_side, Assumptions())) == [1 / a, 1 / b]

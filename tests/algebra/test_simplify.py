import pickle

import pytest
import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.deadline import ComputationAbortedError, DeadlineExceededError, set_deadline
from symstat.algebra.refine import compute_log, refine_branches
from symstat.algebra.sample import Observations, SampleMax, SampleMean, SampleSum
from symstat.algebra.simplify import is_zero, simplify
from symstat.algebra.subprocess_calls import call_in_subprocess
from symstat.algebra.sums import split_sums

p, a, x = sp.symbols("p a x", positive=True)
m = sp.Symbol("m", real=True)
n = sp.Symbol("n", positive=True, integer=True)
sample = Observations(n, x)
total, mean = SampleSum(x, sample), SampleMean(x, sample)
ASSUMPTIONS = Assumptions().add_conditions(p < 1)


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (-1 / (p * (p - 1)), 1 / (p * (1 - p))),
        (n * a / total, a / mean),
        (n / total - 1 / total, (n - 1) / total),
        (SampleMax(x, sample) * n + SampleMax(x, sample), (n + 1) * SampleMax(x, sample)),
        (SampleSum(x**2, sample) / n - total**2 / n**2, SampleSum((x - mean) ** 2, sample) / n),
        (sp.log(p) - sp.log(1 - p), sp.log(p / (1 - p))),
        (a**2 * (n - 1) ** 2 * sp.gamma(n - 2) / sp.gamma(n) - a**2, a**2 / (n - 2)),
    ],
    ids=str,
)
def test_simplify_returns_the_conventional_form(expr, expected):
    assert simplify(expr, ASSUMPTIONS) == expected
    assert is_zero(expr - expected, ASSUMPTIONS)
    assert not is_zero(expr - expected * (1 + sp.Rational(1, 10**30)), ASSUMPTIONS)


def test_rewriting_uses_only_signs_implied_by_the_assumptions():
    assert refine_branches(sp.Abs(p - 1), ASSUMPTIONS) == 1 - p
    assert not is_zero(sp.sqrt(m**2) - m, ASSUMPTIONS)
    assert compute_log(m**2 * p, ASSUMPTIONS) == 2 * sp.log(sp.Abs(m)) + sp.log(p)


def test_a_sum_binds_its_variable_and_splits_by_linearity():
    squares = SampleSum((x - m) ** 2, sample)
    assert squares.free_symbols == {m, n}
    assert squares.subs(x, 1) == squares == pickle.loads(pickle.dumps(squares))
    assert split_sums(squares) == SampleSum(x**2, sample) - 2 * m * total + n * m**2
    assert split_sums(squares.diff(m)) == 2 * n * m - 2 * total


def test_subprocess_call_returns_or_times_out():
    assert call_in_subprocess(sp.integrate, x, x, seconds=60) == x**2 / 2
    with pytest.raises(ComputationAbortedError):
        call_in_subprocess(pow, 9, 9**12, seconds=0.1)
    with pytest.raises(DeadlineExceededError), set_deadline(0.2):
        call_in_subprocess(pow, 9, 9**12, seconds=60)

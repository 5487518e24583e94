"""Printed formulas round-trip, and arbitrary text either parses or raises `InputError`."""

import random
from contextlib import suppress

import pytest
import sympy as sp

from symstat.algebra.functions import Cdf, Indicator, Law, Phi, Quantile
from symstat.algebra.sample import Observation, Observations, OrderStatistic
from symstat.errors import InputError
from symstat.notation.names import SUMMARIES
from symstat.notation.parser.parser import read_conditions, read_formula
from symstat.notation.parser.scope import Scope
from symstat.notation.printers.source_printer import format_source
from symstat.numeric.evaluation.evaluate import evaluate_precisely

NAMES = sp.symbols("a b lambda gamma beta sigma2 x_m N E S t", positive=True)
x, n = sp.Symbol("x", positive=True), sp.Symbol("n", integer=True, positive=True)
SAMPLE = Observations(n, x)
SCOPE = Scope({symbol.name: symbol for symbol in (*NAMES, x, n)}, (SAMPLE,))
VALUES = {symbol: 0.31 + 0.17 * k for k, symbol in enumerate(NAMES)} | {n: 4}
DATA = {x: [0.7, 1.9, 0.4, 1.2]}

UNARY = (sp.exp, sp.sqrt, sp.log, sp.Abs, sp.atan, sp.gamma, sp.erfc, sp.floor, sp.cosh, Phi)
VOCABULARY = r"""
    x x x n a b theta lambda gamma beta e pi inf 0 1 2 0.5 1e9 1000 ( ( ( ) ) ) [ ] { } | | + - -
    * / ^ ^ ** ! , , ; = == < <= > != ~ _ . ... and or not in if else otherwise integer positive
    True R exp log sqrt abs sin Gamma Beta binomial zeta polygamma besseli I piecewise min max sum
    mean order diff integral summation cdf quantile normal P E Var hyper x[1] x_1 I_0 \frac \sqrt
    \left \right \sum \begin{cases} \end{cases} & \\ \text{ \mathbb{R} \choose θ ² ₁ √ ∞ ± ½ ⌊ ⌋ $ é
"""
WORDS = VOCABULARY.split()


def generate_formula(rng, depth, leaves=NAMES):
    if depth == 0:
        numbers = (sp.Integer(2), sp.Rational(-3, 2), sp.Rational(1, 4), sp.pi, sp.E, sp.EulerGamma)
        return rng.choice((*leaves, *leaves, n, *numbers))
    u, v, w = (generate_formula(rng, rng.randrange(depth), leaves) for _ in range(3))
    term = x * generate_formula(rng, 0, (x,)) + u
    return rng.choice(
        (
            *[lambda: u + v, lambda: u - v * w, lambda: -u / (v * w), lambda: u * v / w] * 2,
            lambda: abs(u) ** v,
            lambda: u**-2,
            lambda: rng.choice(UNARY)(abs(u)),
            lambda: sp.polygamma(rng.randrange(3), abs(u)) + sp.beta(abs(v), abs(w)),
            lambda: sp.uppergamma(NAMES[0], abs(u)) - sp.lowergamma(NAMES[1], abs(v)),
            lambda: w * Indicator((NAMES[0] < u) | (NAMES[1] >= v)),
            lambda: sp.Piecewise((u, (NAMES[2] > 1) & sp.Ne(NAMES[3], 2)), (v, True)),
            lambda: SUMMARIES[rng.choice(("sum", "mean", "prod", "max", "var"))](term, SAMPLE),
            lambda: OrderStatistic(term, SAMPLE, n - 1) * Observation(x, SAMPLE, 2),
            lambda: Cdf(Law("gamma", n, NAMES[0]), u),
            lambda: Quantile(Law("student_t", n - 1), sp.Rational(19, 20)),
        )
    )()


@pytest.mark.parametrize("seed", range(4))
def test_printed_formula_round_trips_with_the_same_value(seed):
    rng, compared_count = random.Random(seed), 0
    for _ in range(40):
        try:
            original = generate_formula(rng, 3)
        except TypeError:  # The draw compared numbers that are not real.
            continue
        value = evaluate_precisely(original, VALUES, DATA)
        if abs(value) < 1e30 and not original.has(sp.I, sp.zoo):
            reparsed = evaluate_precisely(
                read_formula(format_source(original), SCOPE), VALUES, DATA
            )
            assert float(reparsed) == pytest.approx(float(value), rel=1e-9), format_source(original)
            compared_count += 1
    assert compared_count > 25


def mutate_text(rng, text):
    index = rng.randrange(len(text) + 1)
    return text[:index] + rng.choice(("", *WORDS)) + text[index + rng.randrange(3) :]


@pytest.mark.parametrize("seed", range(4))
def test_arbitrary_text_parses_or_raises_input_error(seed):
    rng, parsed_count = random.Random(seed), 0
    for _ in range(150):
        random_text = "".join(
            rng.choice(WORDS) + rng.choice(("", " ")) for _ in range(rng.randint(1, 7))
        )
        for text in (random_text, mutate_text(rng, format_source(generate_formula(rng, 1)))):
            for reader in (read_formula, read_conditions):
                with suppress(InputError):
                    assert isinstance(reader(text, SCOPE), sp.Expr | tuple)
                    parsed_count += 1
    assert parsed_count > 20

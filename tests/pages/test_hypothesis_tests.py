"""The calculations and decisions on the pages of `test`."""

from types import SimpleNamespace

import pytest
import sympy as sp
from page_symbols import list_undefined_symbols
from scipy import stats

from symstat.builder.build import build_model
from symstat.builder.declaration import Declaration
from symstat.builder.hypotheses import read_testing_problem
from symstat.engine.step import Chain, Step
from symstat.render.sentence_renderer import format_sentence_text
from symstat.results import kinds
from symstat.theory.hypothesis_tests.decision import conclude_test
from symstat.theory.hypothesis_tests.records import HypothesisTest

EXPONENTIAL = "test exponential --null 'lambda <= lambda0' --size alpha"
BERNOULLI = "test bernoulli --null 'p <= 1/2' --size alpha"
RANDOMIZED = "test bernoulli --null 'p <= 0.3' --data 1,1,1,1,1,0,0,0"
NORMAL_RATIO = "test normal --null 'mu = 1' --method lr --data 2.1,1.4,3.2,0.9"
CELLS = "test 'categorical(p1, p2, p3)' --null 'p1 = 1/4 and p2 = 1/2' --data counts=30,45,25"
INDEPENDENCE = (
    "test 'categorical(a, b, c, d)' --null 'a*d = b*c' --method score --data counts=30,45,25,10"
)
POOLED = "test 'categorical(p1, p2, p3)' --null 'p1 = p2' --method score --data counts=30,45,25"
EXPECTED_DISPLAYS = [
    (EXPONENTIAL, "H₀: λ ≤ λ₀ against H₁: λ > λ₀"),
    (EXPONENTIAL, "2λ₀ ΣXᵢ ~ χ²₂ₙ"),
    (EXPONENTIAL, "α = P_(λ₀)(ΣXᵢ < c) = P(χ²₂ₙ ≤ 2λ₀c)"),
    (EXPONENTIAL, "χ²_(2n,1−α) is the value that χ²₂ₙ exceeds with probability 1 − α"),
    (BERNOULLI, "φ = ⎨ γ if ΣXᵢ = c"),
    (BERNOULLI, "β(p) = P_p(ΣXᵢ > c) + γ P_p(ΣXᵢ = c)"),
    (RANDOMIZED, "P_(p=0.3)(ΣXᵢ = c) ≈ 0.8293"),
    (NORMAL_RATIO, "Σ(Xᵢ − 1)² = Σ(Xᵢ − X̄)² + n(X̄ − 1)²"),
    (NORMAL_RATIO, "−2 log Λ = n log(1 + T²/(n − 1))"),
    (NORMAL_RATIO, "|T| > t_(n−1,0.025)"),
    (f"{CELLS} --method score", "Σⱼ₌₁³ (Nⱼ − 100πⱼ)²/(100πⱼ)"),
    (f"{CELLS} --method wald", "100Σⱼ₌₁³ (p̂ⱼ − πⱼ)²/p̂ⱼ"),
    (f"{CELLS} --method lr", "2Σⱼ₌₁³ Nⱼ log(Nⱼ/(100πⱼ))"),
    (f"{CELLS} --method score", "Nⱼ = 30, 45, 25 and 100πⱼ = 25, 50, 25"),
    (INDEPENDENCE, "Êᵢⱼ = RᵢCⱼ/110"),
    (INDEPENDENCE, "Êᵢⱼ = [[37.5, 37.5], [17.5, 17.5]]"),
    (POOLED, "Êⱼ = 37.5, 37.5, 25"),
]


@pytest.mark.parametrize(("command_line", "expected"), EXPECTED_DISPLAYS)
def test_page_displays_calculation(render_text, command_line, expected):
    assert expected in render_text(command_line)


@pytest.mark.parametrize("command_line", dict.fromkeys(line for line, _ in EXPECTED_DISPLAYS))
def test_page_introduces_its_symbols(derived, command_line):
    assert not list_undefined_symbols(derived(command_line))


def test_long_fraction_is_not_displayed(derived, render_text):
    exact = derived(RANDOMIZED).entries["randomization"].data["value"]
    assert len(exact) > 10 and exact not in render_text(RANDOMIZED)


def test_restricted_estimate_has_its_own_name(render_text):
    assert render_text(NORMAL_RATIO).count("σ̂² =") == 1


SMALL_TIMES = "test exponential --null 'lambda <= 1' --data 0.1,0.3,0.2,0.5,0.18"
SMALL_TIMES_P_VALUE = f"{stats.chi2.cdf(2.56, 10):.4g}"
REGION = "test bernoulli --null 'p <= 1/2' --reject 'sum(x) >= 4' --data 1,1,0,1,1"
# 2Σxᵢ = 3.4 lies between the equal-tailed critical value 3.247 and the unbiased one, 3.516.
UNEQUAL_TAILS = "test exponential --null 'lambda = 1' --data 0.3,0.3,0.3,0.4,0.4"


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        (SMALL_TIMES, f"Σxᵢ = 1.28 is below the critical value {stats.chi2.ppf(0.05, 10) / 2:.4g}"),
        (SMALL_TIMES, f"the p-value is {SMALL_TIMES_P_VALUE}"),
        (SMALL_TIMES, "│ H₀ is rejected at the 5% level │"),
        (f"{SMALL_TIMES} --size 0.01", "│ H₀ is not rejected at the 1% level │"),
        (f"{SMALL_TIMES} --size alpha", f"│ H₀ is rejected when α ≥ {SMALL_TIMES_P_VALUE} │"),
        (RANDOMIZED, "Σxᵢ = 5 equals the critical value 5"),
        (RANDOMIZED, "│ H₀ is rejected with probability 0.8293 │"),
        (REGION, "│ H₀ is rejected at size 0.1875 │"),
        (UNEQUAL_TAILS, "is below the lower critical value 1.758"),
        (UNEQUAL_TAILS, "the test with equal tails, which decides otherwise"),
        (NORMAL_RATIO, "In the exact test, |T| ≈ 1.806 is below the critical value 3.182"),
        (f"{CELLS} --method score", "│ H₀ is not rejected at the approximate 5% level │"),
    ],
)
def test_page_ends_in_decision(render_text, command_line, expected):
    assert expected in render_text(command_line)


@pytest.mark.parametrize(("p_value", "has_decision"), [(0.01, True), (0.3, False)])
def test_decision_needs_region_and_p_value_to_agree(p_value, has_decision):
    model, statistic = build_model(Declaration("poisson")), sp.Symbol("T")
    problem = read_testing_problem(model, "lambda <= 1", None, sp.Rational(1, 20))
    step = Step(HypothesisTest(statistic, {}, statistic > 2, tail=1))
    numbers = {kinds.STATISTIC: 3.0, kinds.P_VALUE: p_value}
    findings = SimpleNamespace(
        get_result=lambda kind: SimpleNamespace(step=step, number=numbers[kind], reason=None),
        evaluate=lambda expr, at=None: float(expr.subs(statistic, 3)),
        list_observed=lambda *formulas: [],
    )
    *_, last_line = conclude_test(problem, findings)
    assert isinstance(last_line, Chain) == has_decision
    assert has_decision or "no decision is given" in format_sentence_text(last_line)

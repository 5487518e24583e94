"""UMVUEs: their conditions, their text, and that their checks reject mutated results.

The worked problems are in tests/cases/umvue.toml.
"""

from dataclasses import replace

import pytest
import sympy as sp
from grading import derive_json_results, derive_page

from symstat.algebra.assumptions import Assumptions
from symstat.builder.build import build_model, read_formula_in
from symstat.builder.declaration import Declaration
from symstat.builder.targets import read_target
from symstat.engine.solver import RefutedError, Solver
from symstat.notation.printers.source_printer import format_source
from symstat.render.formats import write_page
from symstat.theory.umvue.conditioning import RaoBlackwell
from symstat.theory.umvue.goal import Umvue
from symstat.theory.umvue.variance import UmvueVariance
from symstat.verification import umvue as checks

C = sp.Symbol("c", positive=True)


def build_named_model(text, *auxiliary_expressions):
    return build_model(Declaration(model=text), auxiliary_expressions)


@pytest.mark.parametrize("kind", [Umvue, UmvueVariance])
@pytest.mark.parametrize(
    ("family", "target"),
    [
        ("poisson", "exp(-lambda)"),
        ("exponential", "lambda"),
        ("uniform(0, theta)", "theta"),
        ("pareto", "alpha"),
    ],
)
def test_the_check_rejects_the_formula_for_one_more_observation(kind, family, target):
    model = build_named_model(family)
    goal, n = kind(model, read_target(model, target)), model.symbols["n"]
    step = Solver()(goal)
    summaries = {s: s for s in step.value.atoms(sp.Basic) if hasattr(s, "observations")}
    with pytest.raises(RefutedError):
        goal.check(replace(step, value=step.value.xreplace(summaries | {n: n + 1})))


@pytest.mark.parametrize(
    "run_check",
    [
        lambda: checks.check_singular(sp.exp(C), C, sp.S.Zero, Assumptions(), side=1),
        lambda: checks.check_singular(C**2, C, sp.S.One, Assumptions()),
        lambda: checks.check_degree(C**3, C, 3, Assumptions()),
        lambda: checks.check_jump(sp.Abs(C - 1), C, sp.S.One, Assumptions()),
        lambda: checks.check_no_decay(1 / C, C, sp.oo, Assumptions()),
    ],
)
def test_a_false_witness_is_rejected(run_check):
    with pytest.raises(RefutedError):
        run_check()


def test_a_target_in_the_span_of_the_probabilities_is_no_witness():
    model = build_named_model("bernoulli")
    (p,) = model.parameters
    with pytest.raises(RefutedError):
        checks.check_outside_span([p, 1 - p], 3 * p + 1, model)


def test_only_the_parts_that_an_estimator_uses_limit_the_sample_size():
    results = derive_json_results("derive normal --only umvue")
    assert results["umvue[mu]"]["conditions"] == []
    assert results["umvue[sigma2]"]["conditions"] == ["n > 1"]


def test_pole_outside_range_does_not_prove_nonexistence():
    results = derive_json_results(
        "derive 'normal(mu, 1)' --where 'mu > 0' --only umvue --target 1/mu"
    )
    assert results["umvue[1/mu]"]["status"] != "none"


def test_incomplete_statistic_is_reported_as_reason():
    result = derive_json_results("derive 'uniform(theta, theta + 1)' --only umvue")["umvue[theta]"]
    assert result["status"] == "unsolved"
    assert "not complete" in result["reason"]


def test_a_probability_is_estimated_by_conditioning_and_compared_with_the_bound():
    page = derive_page("derive poisson --only umvue --target 'exp(-lambda)'")
    text = " ".join(write_page(page, "text").split())
    assert "Rao–Blackwell" in text
    assert "exceeds the Cramér–Rao bound" in text


@pytest.mark.parametrize(
    ("family", "statistic", "mean", "conditioned"),
    [
        ("poisson", "x[1]", "lambda", "mean(x)"),
        ("poisson", "var(x)", "lambda", "mean(x)"),
        ("logistic", "x[1]", "mu", "mean(x)"),
        ("uniform(0, theta)", "2*mean(x)", "theta", "(n + 1)*max(x)/n"),
        ("exponential", "mean(x)", "1/lambda", "mean(x)"),
    ],
)
def test_rao_blackwell_gives_expected_estimator(family, statistic, mean, conditioned):
    model = build_named_model(family)
    goal = RaoBlackwell(model, read_formula_in(model, statistic), read_formula_in(model, mean))
    assert format_source(Solver()(goal).value) == conditioned

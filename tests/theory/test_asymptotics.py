from dataclasses import replace

import pytest
import sympy as sp

from symstat.algebra.simplify import is_zero
from symstat.builder.build import build_model, read_formula_in
from symstat.builder.declaration import Declaration
from symstat.builder.targets import read_target
from symstat.engine.result import Nonexistent
from symstat.engine.solver import RefutedError, Solver
from symstat.theory.asymptotics.bias import MleBias
from symstat.theory.asymptotics.delta import AsymptoticVariance
from symstat.theory.asymptotics.limit_distribution import MleLimitDistribution
from symstat.theory.asymptotics.newton import ObservedInformation, OneStepEstimator

MUTATION_FACTOR = sp.Rational(101, 100)


def build_named_model(text):
    return build_model(Declaration(model=text))


def build_variance_goal(model, target):
    return AsymptoticVariance(model, read_target(model, target))


@pytest.mark.parametrize(
    ("model", "target", "expected"),
    [
        ("gamma(a, b)", "a/b", "a/b^2"),
        ("laplace(m, b)", "m", "b^2"),
        ("pareto(a, b)", "a", "a^2"),
        ("normal(a + b, c)", "a + b", "c"),
        ("normal(a + b, c)", "c", "2*c^2"),
    ],
)
def test_asymptotic_variance_matches_known_formula(model, target, expected):
    model = build_named_model(model)
    assert is_zero(
        Solver()(build_variance_goal(model, target)).value - read_formula_in(model, expected),
        model.assumptions,
    )


@pytest.mark.parametrize(("model", "target"), [("uniform(0, a)", "a"), ("normal(a + b, 1)", "a")])
def test_irregular_or_unidentified_target_has_no_normal_limit(model, target):
    assert isinstance(
        Solver()(build_variance_goal(build_named_model(model), target)).value, Nonexistent
    )


@pytest.mark.parametrize(
    ("model", "expected"),
    [("normal(m, v)", ["0", "-v/n"]), ("exponential(a)", ["a/n"]), ("uniform(0, a)", ["-a/n"])],
)
def test_first_order_bias_matches_known_formula(model, expected):
    model = build_named_model(model)
    assert list(Solver()(MleBias(model)).value) == [read_formula_in(model, e) for e in expected]


def test_one_scoring_step_gives_poisson_sample_mean():
    model = build_named_model("poisson(a)")
    assert is_zero(
        Solver()(OneStepEstimator(model)).value[0] - read_formula_in(model, "mean(x)"),
        model.assumptions,
    )


@pytest.mark.parametrize(
    ("goal", "mutate"),
    [
        (
            MleLimitDistribution,
            lambda distribution: replace(
                distribution, covariance=MUTATION_FACTOR * distribution.covariance
            ),
        ),
        (lambda model: build_variance_goal(model, "a*b"), lambda value: MUTATION_FACTOR * value),
        (MleBias, lambda bias: (bias[0], MUTATION_FACTOR * bias[1])),
        (ObservedInformation, lambda matrix: MUTATION_FACTOR * matrix),
        (OneStepEstimator, lambda steps: (MUTATION_FACTOR * steps[0], steps[1])),
    ],
)
def test_checks_refute_mutated_results(goal, mutate):
    goal = goal(build_named_model("gamma(a, b)"))
    step = Solver()(goal)
    with pytest.raises(RefutedError):
        goal.check(replace(step, value=mutate(step.value)))

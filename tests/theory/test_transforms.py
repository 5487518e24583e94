"""Model transforms compose: goals are transformed through both, and checked values are restored."""

import pytest
import sympy as sp

from symstat.algebra.sample import SampleSum
from symstat.api.planning import build_plan
from symstat.api.requests import make_request
from symstat.builder.build import build_model
from symstat.builder.declaration import Declaration
from symstat.engine.result import Result
from symstat.engine.solver import RefutedError, Solver
from symstat.models.model import Target
from symstat.theory.cramer_rao import CramerRaoBound
from symstat.theory.transforms.censoring import find_spacings_transform
from symstat.theory.transforms.reparameterization import find_simplest_reparameterization
from symstat.theory.umvue.goal import Umvue

MODEL = build_model(Declaration("censored(exponential(exp(theta)), failures = r)"))
THETA, FAILURE_COUNT = MODEL.symbols["theta"], MODEL.symbols["r"]
TOTAL_TIME = SampleSum(MODEL.symbols["x"], MODEL.samples[0].observations)


@pytest.fixture(scope="module")
def composed_transform():
    """The transform from the censored sample to its spacings, and then to the rate exp(theta)."""
    spacings = find_spacings_transform(MODEL)
    return spacings.compose(find_simplest_reparameterization(spacings.target))


def test_composed_target_has_both_changes(composed_transform):
    assert composed_transform.source == MODEL
    assert not composed_transform.target.censored
    assert THETA not in composed_transform.target.parameters


def test_goal_is_solved_through_both_transforms(composed_transform):
    solver = Solver()
    mean_lifetime = Target("exp(-theta)", sp.exp(-THETA))
    estimator = solver(composed_transform.transform_goal(Umvue(MODEL, mean_lifetime)))
    bound = solver(composed_transform.transform_goal(CramerRaoBound(MODEL, mean_lifetime)))
    assert estimator.value == TOTAL_TIME / FAILURE_COUNT
    assert bound.value == sp.exp(-2 * THETA) / FAILURE_COUNT
    assert estimator.checks
    assert bound.checks


def test_wrongly_restored_formula_is_refuted(composed_transform):
    (rate,), (sample,) = composed_transform.target.parameters, composed_transform.target.samples
    original = rate * SampleSum(sample.variable, sample.observations)
    composed_transform.check_restored([(sp.exp(THETA) * TOTAL_TIME, original)], ())
    with pytest.raises(RefutedError):
        composed_transform.check_restored([(THETA * TOTAL_TIME, original)], ())


def test_result_is_restored_through_size_and_reparameterization():
    plan = build_plan(make_request("derive", {"model": "exponential(exp(theta))", "n": 500}))
    transform = plan.transform.compose(find_simplest_reparameterization(plan.model))
    (rate,), n = transform.target.parameters, plan.model.symbols["n"]
    question = plan.topics[0].questions[0]
    restored = transform.restore_result(Result(question, "closed", rate / n, (n > 2,)))
    assert (restored.answer, restored.conditions) == (sp.exp(plan.model.parameters[0]) / 500, ())


def test_transforms_of_unrelated_models_do_not_compose(composed_transform):
    with pytest.raises(ValueError, match="must be the target"):
        composed_transform.second.compose(composed_transform.first)

"""Results for an experiment that stops at a failure, compared with simulated experiments."""

from dataclasses import replace

import numpy as np
import pytest
import sympy as sp

import symstat
from symstat.api.planning import build_plan, iter_results
from symstat.api.requests import make_request
from symstat.builder.build import build_model
from symstat.builder.declaration import Declaration
from symstat.engine.solver import RefutedError, Solver
from symstat.notation.printers.source_printer import format_source
from symstat.theory.censoring.spacings import find_spacings
from symstat.verification.censoring import check_spacings
from symstat.verification.information import check_information

TYPE_II_MODEL = build_model(Declaration("censored(exponential(theta), failures = r)"))


def test_the_umvue_of_a_threshold_is_unbiased_in_censored_experiments():
    model = symstat.model("censored(shifted_exponential(mu, lambda), failures = 3)", n=7)
    lifetimes = np.sort(2 + np.random.default_rng(0).exponential(5, (200_000, 7)))
    observed = np.minimum(lifetimes, lifetimes[:, 2:3])
    estimates = model.evaluate(model.umvue("mu"), x=observed, delta=np.ones(7))
    assert estimates.mean() == pytest.approx(2, abs=0.01)


def test_uncensored_information_is_refuted():
    (theta,), (sample,) = TYPE_II_MODEL.parameters, TYPE_II_MODEL.samples
    check_information(TYPE_II_MODEL, {(theta, theta): sample.censoring.failures / theta**2})
    with pytest.raises(RefutedError):
        check_information(TYPE_II_MODEL, {(theta, theta): sample.size / theta**2})


def test_spacings_on_another_scale_are_refuted():
    (spacings,) = find_spacings(TYPE_II_MODEL)
    check_spacings(TYPE_II_MODEL.uncensored, spacings.stopped, spacings.hazard, spacings.spaced)
    with pytest.raises(RefutedError):
        check_spacings(
            TYPE_II_MODEL.uncensored, spacings.stopped, sp.sqrt(spacings.hazard), spacings.spaced
        )


def test_left_censoring_gives_no_spacings():
    assert not find_spacings(build_model(Declaration("censored(exponential, failures = r, left)")))


@pytest.mark.parametrize("censoring", ["d == 0", "failures = r"])
def test_verify_invariants_hold_for_censored_model(censoring):
    given = {"model": f"censored(exponential(theta), {censoring})", "all": True}
    plan = build_plan(replace(make_request("derive", given), command="verify"))
    invariants = [r for r in iter_results(plan, Solver()) if r.question.name.startswith("law")]
    assert len(invariants) >= 9
    assert all(invariant.answer is True for invariant in invariants)


def test_the_sufficient_statistic_counts_the_failures():
    model = symstat.model("censored(exponential(theta), d == 0)")
    assert set(map(format_source, model.sufficient())) == {"sum(d)", "sum(x)"}


def test_results_restored_from_spacings_pass_their_checks():
    model = symstat.model("censored(exponential(theta), failures = r)")
    assert model.derive("exponential-family")["base_measure"] == 1
    assert model.bayes(prior="theta ~ gamma(c, d)")["posterior"].family == "gamma"
    assert model.estimator("sum(x)/r")["law"].family == "gamma"
    assert len(symstat.model("censored(shifted_exponential, failures = r)").sufficient()) == 2

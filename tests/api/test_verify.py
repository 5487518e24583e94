"""Each invariant accepts the correct results and rejects a mutated one."""

import json
from dataclasses import replace
from functools import cache

import pytest
import sympy as sp
from click.testing import CliRunner

from symstat.api.planning import build_plan, iter_results
from symstat.api.requests import make_request
from symstat.builder.build import read_formula_in
from symstat.cli import verify
from symstat.cli.main import main
from symstat.distributions.catalog import list_entries
from symstat.documents.parallel_derivation import derive_pages
from symstat.documents.verification import build_verification_course, list_outcomes
from symstat.engine.solver import RefutedError, Solver
from symstat.models.family import Family
from symstat.verification.invariants.derived_results import DerivedResults, InapplicableError
from symstat.verification.invariants.registry import INVARIANTS


@cache
def derive_results(text):
    plan = build_plan(make_request("derive", {"model": text, "all": True}))
    return plan.model, {r.question.name: r for r in iter_results(plan, Solver())}


def mutate_result(text, name, mutation):
    model, results = derive_results(text)
    mutated = (
        mutation(results[name].answer) if callable(mutation) else read_formula_in(model, mutation)
    )
    mutated = (mutated,) if name in ("sufficient", "natural_statistic") else mutated
    return DerivedResults(model, {**results, name: replace(results[name], answer=mutated)}.get)


MUTATIONS = {
    "log-likelihood": ("loglikelihood", "n*log(a) - a*mean(x)"),
    "score as gradient": ("score[a]", "2*n/a - 2*sum(x)"),
    "mean score": ("score[a]", "n/a + sum(x)"),
    "information as variance": ("information[a,a]", "n/a"),
    "information as curvature": ("information[a,a]", "1/a^2"),
    "information semidefinite": ("information[a,a]", "-n/a^2"),
    "exponential form": ("natural_statistic", "x^2"),
    "factorization": ("sufficient", "sum(x^2)"),
    "bound as inverse": ("crlb[a]", "a/n"),
    "MLE as maximum": ("mle[a]", "(n - 1)/sum(x)"),
    "MLE solves the score": ("mle[a]", "mean(x)"),
    "UMVUE unbiased": ("umvue[a]", "1/mean(x)"),
    "UMVUE above the bound": ("umvue_variance[a]", "a^2/(n + 1)"),
    "bound attained": ("attained[a]", lambda attained: not attained),
    "asymptotic efficiency": ("asymptotic_variance[a]", "1/a^2"),
    "mean and variance": ("variance", "2/a^2"),
    "generating function": ("mgf", lambda mgf: mgf**2),
    "distribution function": ("cdf", lambda cdf: 1 - cdf),
    "Gibbs' inequality": ("kl", lambda kl: -kl),
}


@pytest.mark.parametrize(
    "invariant", [invariant for invariant in INVARIANTS if invariant != "total mass"]
)
def test_invariant_accepts_correct_and_rejects_mutated_result(invariant):
    model, results = derive_results("exponential(a)")
    assert INVARIANTS[invariant].check(DerivedResults(model, results.get)).kind in (
        "numeric",
        "simulation",
    )
    with pytest.raises(RefutedError):
        INVARIANTS[invariant].check(mutate_result("exponential(a)", *MUTATIONS[invariant]))


@pytest.mark.parametrize("density", [lambda x: 2 * sp.exp(-x), lambda x: (2 * x - 1) * sp.exp(-x)])
def test_wrong_total_or_negative_density_is_rejected(density):
    model, _ = derive_results("exponential(a)")
    (sample,) = model.samples
    family = Family.create_smooth(
        sample.variable, density(sample.variable), sp.S.Zero, sp.oo, False
    )
    with pytest.raises(RefutedError):
        INVARIANTS["total mass"].check(
            DerivedResults(replace(model, factors=(replace(sample, family=family),)), {}.get)
        )


def test_insufficient_discrete_statistic_is_rejected():
    with pytest.raises(RefutedError):
        INVARIANTS["factorization"].check(mutate_result("poisson(a)", "sufficient", "max(x)"))


def test_invariant_is_inapplicable_if_its_hypothesis_fails():
    model, results = derive_results("uniform(0, a)")
    with pytest.raises(InapplicableError):
        INVARIANTS["mean score"].check(DerivedResults(model, results.get))


def test_verify_exit_status_reports_violation(monkeypatch):
    arguments = ["verify", "bernoulli", "--only", "likelihood,score"]
    run = CliRunner().invoke(main, [*arguments, "--format", "json"])
    assert run.exit_code == 0
    assert json.loads(run.output)[0]["results"]["law[mean score]"]["value"] is True

    def derive_with_violation(*args):
        pages = derive_pages(*args)
        pages[1].entries["law[mean score]"].data["value"] = False
        return pages

    monkeypatch.setattr(verify, "derive_pages", derive_with_violation)
    run = CliRunner().invoke(main, arguments)
    assert (run.exit_code, "1 FALSE" in run.output) == (1, True)


@pytest.mark.sweep
@pytest.mark.one_in(10)
@pytest.mark.parametrize("key", [entry.key for entry in list_entries()])
def test_no_invariant_fails_in_the_catalog(key):
    (page,) = derive_pages(build_verification_course([key], (), 30)).values()
    assert [
        outcome.invariant for outcome in list_outcomes(page) if outcome.outcome == "FALSE"
    ] == []

"""The posterior mean as a weighted average of the MLE and the prior mean."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Factors, Hat, Terms
from symstat.algebra.simplify import simplify
from symstat.algebra.sums import rewrite_as_sums
from symstat.engine.solver import Solver
from symstat.engine.step import Line, make_equation, make_sentence
from symstat.probability.expectation import FamilyExpectation
from symstat.theory.bayes.kernel import list_data_statistics
from symstat.theory.bayes.posterior import BayesUpdate
from symstat.theory.mle.estimate import MleSolution
from symstat.theory.mle.goal import MaximumLikelihood
from symstat.theory.sampling_distributions.statistics import is_random
from symstat.verification.numeric_equality import is_verified_identity


def explain_weighted_average(
    update: BayesUpdate, sampling_mle: MaximumLikelihood, mean: sp.Expr, solver: Solver
) -> tuple[Line, ...]:
    """Return the lines that write `mean`, the posterior mean of the only parameter, as a weighted
    average. Return none unless the weight is between 0 and 1 and does not depend on the data.
    """
    prior, posterior = update.prior.distribution, update.distribution
    model, (factor, *others) = posterior.model, posterior.factors
    if prior is None or others or factor.named_distribution is None or model.censored:
        return ()
    theta, statistics = factor.variable, list_data_statistics(mean, model)
    unknowns = {s: sp.Dummy(real=True) for s in statistics if is_random(s, model)}
    if len(unknowns) != 1 or mean.xreplace(unknowns).diff(*unknowns.values(), 2) != 0:
        return ()
    prior_mean = solver.try_solve(
        FamilyExpectation(prior.factors[0].family, theta, prior.assumptions, True)
    )
    if prior_mean is None or not isinstance(prior_mean.value, sp.Expr):
        return ()
    mle = solver.try_solve(sampling_mle)
    if mle is None or not isinstance(mle.value, MleSolution) or not mle.value.is_closed_form:
        return ()
    estimate = mle.value.values[theta]
    assumptions = model.domain.add_conditions(*prior_mean.conditions)
    ratio = rewrite_as_sums((mean - prior_mean.value) / (estimate - prior_mean.value))
    weight = simplify(sp.factor(ratio), assumptions)
    complement = simplify(sp.factor(1 - weight), assumptions)
    average = weight * estimate + complement * prior_mean.value
    if (
        is_random(weight, model)
        or not (assumptions.is_positive(weight) and assumptions.is_positive(complement))
        or not is_verified_identity(mean, average, model, prior_mean.conditions)
    ):
        return ()
    w = model.create_unique_symbol("w", "omega", "kappa")
    combination = Terms(Factors(w, Hat(theta)), Factors(1 - w, Expectation(theta)))
    return (
        make_sentence(
            "This is a weighted average of the MLE {} and the prior mean {}:",
            make_equation(Hat(theta), estimate),
            make_equation(Expectation(theta), prior_mean.value, where=prior_mean.conditions),
        ),
        make_equation(posterior.make_mean_label(theta), combination),
        make_sentence("where {}.", make_equation(w, weight)),
    )

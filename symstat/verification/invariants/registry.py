"""Each invariant, by the name under which it is reported."""

from __future__ import annotations

from collections.abc import Callable

from symstat.engine.step import Check
from symstat.records import record
from symstat.results.kind import Basis
from symstat.verification.invariants import estimation, functionals, likelihood
from symstat.verification.invariants.derived_results import DerivedResults


@record
class Invariant:
    """A relation between results. `basis` is what determines those results."""

    check: Callable[[DerivedResults], Check]
    basis: Basis = Basis.SAMPLING_DISTRIBUTION


INVARIANTS: dict[str, Invariant] = {
    "total mass": Invariant(likelihood.check_total_mass, Basis.LIKELIHOOD),
    "log-likelihood": Invariant(likelihood.check_loglikelihood_is_sum, Basis.LIKELIHOOD),
    "score as gradient": Invariant(likelihood.check_score_is_gradient, Basis.LIKELIHOOD),
    "mean score": Invariant(likelihood.check_mean_score_is_zero),
    "information as variance": Invariant(likelihood.check_information_is_variance),
    "information as curvature": Invariant(likelihood.check_information_is_curvature),
    "information semidefinite": Invariant(likelihood.check_information_semidefinite),
    "exponential form": Invariant(likelihood.check_exponential_form),
    "factorization": Invariant(estimation.check_likelihood_factorizes),
    "bound as inverse": Invariant(estimation.check_bound_inverts_information),
    "MLE as maximum": Invariant(estimation.check_mle_is_maximum, Basis.LIKELIHOOD),
    "MLE solves the score": Invariant(estimation.check_mle_solves_score, Basis.LIKELIHOOD),
    "UMVUE unbiased": Invariant(estimation.check_umvue_is_unbiased),
    "UMVUE above the bound": Invariant(estimation.check_umvue_respects_bound),
    "bound attained": Invariant(estimation.check_attainment_is_equality),
    "asymptotic efficiency": Invariant(estimation.check_asymptotic_efficiency),
    "mean and variance": Invariant(functionals.check_mean_and_variance, Basis.OBSERVATION),
    "generating function": Invariant(functionals.check_mgf_generates_mean, Basis.OBSERVATION),
    "distribution function": Invariant(functionals.check_cdf_integrates_density, Basis.OBSERVATION),
    "Gibbs' inequality": Invariant(functionals.check_divergence_nonnegative, Basis.OBSERVATION),
}

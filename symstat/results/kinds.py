"""The registry of result kinds, and of the topics of `derive`.

To add a result of `derive`, define its kind and list it in `_TOPICS`. The command line, `check`,
the writers, the notes and the Python API all read this module.
"""

from __future__ import annotations

from functools import partial

from symstat.results.kind import ArgumentType, Basis, Invariance, ResultKind, TopicKind

_TARGET = (ArgumentType.TARGET,)
_PARAMETER = (ArgumentType.PARAMETER,)
_VARIABLE = (ArgumentType.VARIABLE,)
_INDEX = (ArgumentType.INDEX,)
_LABEL = (ArgumentType.LABEL,)

# derive
LIKELIHOOD = ResultKind("likelihood", basis=Basis.LIKELIHOOD)
LOGLIKELIHOOD = ResultKind("loglikelihood", basis=Basis.LIKELIHOOD, is_in_handbook=True)
SCORE = ResultKind("score", _PARAMETER, Basis.LIKELIHOOD)
INFORMATION = ResultKind(
    "information", _PARAMETER * 2, Basis.INFORMATION, Invariance.TENSOR, is_in_handbook=True
)
EXPONENTIAL_FAMILY = ResultKind(
    "exponential_family", (), Basis.EXPONENTIAL_FORM, Invariance.VALUE,
    is_nonexistence_false=True, is_in_handbook=True,
)  # fmt: skip
_create_form_kind = partial(
    ResultKind,
    basis=Basis.EXPONENTIAL_FORM,
    invariance=Invariance.NONEXISTENCE,
    prerequisite=EXPONENTIAL_FAMILY,
    is_unique_up_to_linear_map=True,
)
NATURAL_PARAMETER = _create_form_kind("natural_parameter")
NATURAL_STATISTIC = _create_form_kind("natural_statistic", is_function_of_observation=True)
LOG_PARTITION = _create_form_kind("log_partition")
BASE_MEASURE = _create_form_kind("base_measure", is_function_of_observation=True)
SUFFICIENT = ResultKind(
    "sufficient", (), Basis.EXPONENTIAL_FORM, Invariance.VALUE,
    is_in_handbook=True, handbook_heading="Sufficient",
)  # fmt: skip
COMPLETE = ResultKind("complete", invariance=Invariance.VALUE, is_in_handbook=True)
CRLB = ResultKind("crlb", _TARGET, Basis.INFORMATION, Invariance.VALUE, is_in_handbook=True)
ATTAINED = ResultKind(
    "attained", _TARGET, invariance=Invariance.VALUE, prerequisite=CRLB, is_nonexistence_false=True
)
MLE = ResultKind(
    "mle", _TARGET, Basis.LIKELIHOOD, Invariance.VALUE,
    is_estimator=True, is_in_handbook=True, handbook_heading="MLE",
)  # fmt: skip
UMVUE = ResultKind(
    "umvue", _TARGET, invariance=Invariance.VALUE, is_estimator=True, is_in_handbook=True
)
UMVUE_VARIANCE = ResultKind(
    "umvue_variance", _TARGET, invariance=Invariance.VALUE, prerequisite=UMVUE, is_in_handbook=True
)
_create_functional_kind = partial(ResultKind, signature=_VARIABLE, basis=Basis.OBSERVATION)
MEAN = _create_functional_kind("mean", is_in_handbook=True, handbook_heading="Mean")
VARIANCE = _create_functional_kind("variance", is_in_handbook=True, handbook_heading="Variance")
MGF = _create_functional_kind("mgf", is_in_handbook=True)
CDF = _create_functional_kind("cdf", is_function_of_observation=True, is_in_handbook=True)
COVARIANCE = ResultKind("covariance", _VARIABLE * 2, Basis.OBSERVATION)
MARGINAL_DENSITY = _create_functional_kind("marginal_density", is_function_of_observation=True)
ENTROPY = _create_functional_kind("entropy")
KL = _create_functional_kind("kl")
MOM = ResultKind("mom", _TARGET, Basis.IID_SAMPLE, is_estimator=True)
EM_UPDATE = ResultKind("em_update", _PARAMETER, Basis.LIKELIHOOD)
LIMIT_RATE = ResultKind("limit_rate", basis=Basis.LIMIT)
ASYMPTOTIC_VARIANCE = ResultKind(
    "asymptotic_variance", _TARGET, Basis.LIMIT, Invariance.VALUE, prerequisite=LIMIT_RATE
)
MLE_BIAS = ResultKind("mle_bias", _PARAMETER)
OBSERVED_INFORMATION = ResultKind(
    "observed_information", _PARAMETER * 2, Basis.LIKELIHOOD, is_gradable=False
)
ONE_STEP = ResultKind("one_step", _PARAMETER, is_gradable=False)
IDENTIFIABLE = ResultKind("identifiable", (), Basis.FAMILY, Invariance.VALUE)
PSEUDO_TRUE = ResultKind("pseudo_true", _TARGET, Basis.IID_SAMPLE, is_gradable=False)
SANDWICH_VARIANCE = ResultKind("sandwich_variance", _TARGET, Basis.IID_SAMPLE, is_gradable=False)

# In the order of a derivation.
_TOPICS = (
    TopicKind(
        "likelihood",
        "symstat.theory.likelihood:build_likelihood_topic",
        (LIKELIHOOD, LOGLIKELIHOOD),
        is_default=True,
    ),
    TopicKind("score", "symstat.theory.likelihood:build_score_topic", (SCORE,), is_default=True),
    TopicKind(
        "information",
        "symstat.theory.information:build_information_topic",
        (INFORMATION,),
        is_default=True,
    ),
    TopicKind(
        "exponential-family",
        "symstat.theory.exponential_family:build_exponential_family_topic",
        (EXPONENTIAL_FAMILY, NATURAL_PARAMETER, NATURAL_STATISTIC, LOG_PARTITION, BASE_MEASURE),
        is_default=True,
    ),
    TopicKind(
        "sufficiency",
        "symstat.theory.sufficiency.topic:build_sufficiency_topic",
        (SUFFICIENT, COMPLETE),
        is_default=True,
    ),
    TopicKind(
        "crlb", "symstat.theory.attainment:build_crlb_topic", (CRLB, ATTAINED), is_default=True
    ),
    TopicKind("mle", "symstat.theory.mle.topic:build_mle_topic", (MLE,), is_default=True),
    TopicKind(
        "umvue",
        "symstat.theory.umvue.topic:build_umvue_topic",
        (UMVUE, UMVUE_VARIANCE),
        is_default=True,
    ),
    TopicKind(
        "moments",
        "symstat.theory.moments:build_moments_topic",
        (MEAN, VARIANCE, MGF, CDF, COVARIANCE, MARGINAL_DENSITY),
        needs_parameters=False,
    ),
    TopicKind(
        "method-of-moments",
        "symstat.theory.method_of_moments:build_moment_estimator_topic",
        (MOM,),
        option="moments",
    ),
    TopicKind(
        "asymptotics",
        "symstat.theory.asymptotics.topic:build_asymptotics_topic",
        (ASYMPTOTIC_VARIANCE, MLE_BIAS, OBSERVED_INFORMATION, ONE_STEP),
    ),
    TopicKind(
        "entropy",
        "symstat.theory.entropy:build_entropy_topic",
        (ENTROPY, KL),
        needs_parameters=False,
    ),
    TopicKind(
        "identifiability",
        "symstat.theory.identifiability.topic:build_identifiability_topic",
        (IDENTIFIABLE,),
    ),
    TopicKind(
        "em", "symstat.theory.em.topic:build_em_topic", (EM_UPDATE,), needs_latent_variable=True
    ),
    TopicKind(
        "misspecification",
        "symstat.theory.misspecification.topic:build_misspecification_topic",
        (PSEUDO_TRUE, SANDWICH_VARIANCE),
        option="truth",
    ),
)
TOPICS = {topic.name: topic for topic in _TOPICS}

# estimator
DENSITY = ResultKind("density", basis=Basis.STATISTIC, is_optional=True)
STATISTIC_DISTRIBUTION = ResultKind("law", basis=Basis.STATISTIC, is_optional=True)
EXPECTATION = ResultKind("expectation", basis=Basis.STATISTIC)
STATISTIC_VARIANCE = ResultKind("variance", basis=Basis.STATISTIC)
BIAS = ResultKind("bias", basis=Basis.STATISTIC)
MSE = ResultKind("mse", basis=Basis.STATISTIC, is_risk=True)
EFFICIENCY = ResultKind("efficiency")
BHATTACHARYYA = ResultKind("bhattacharyya", is_optional=True)
CHAPMAN_ROBBINS = ResultKind("chapman_robbins", is_optional=True)
ANCILLARY = ResultKind("ancillary", basis=Basis.STATISTIC, is_optional=True)
IS_SUFFICIENT = ResultKind("is_sufficient")
IS_COMPLETE = ResultKind("is_complete", is_optional=True)
RAO_BLACKWELL = ResultKind("rao_blackwell", is_optional=True)
INDEPENDENT = ResultKind("independent", basis=Basis.STATISTIC)
CONSISTENT = ResultKind("consistent", basis=Basis.LIMIT)
LIMIT_CDF = ResultKind("limit_cdf", basis=Basis.LIMIT, prerequisite=LIMIT_RATE)

# compare
RISK = ResultKind("risk", _INDEX, Basis.STATISTIC, is_risk=True)
BEST_CONSTANT = ResultKind("best_constant", _INDEX, Basis.STATISTIC)
LEAST_RISK = ResultKind("least_risk", _INDEX, Basis.STATISTIC)
DOMINANT = ResultKind("dominant", basis=Basis.STATISTIC)
RELATIVE_EFFICIENCY = ResultKind("relative_efficiency", _INDEX, Basis.STATISTIC, is_optional=True)
MAXIMUM_RISK = ResultKind("maximum_risk", _INDEX, Basis.STATISTIC, is_optional=True)

# test
STATISTIC = ResultKind("statistic")
NULL_DISTRIBUTION = ResultKind("null_law")
REJECTION_REGION = ResultKind("rejection_region")
DF = ResultKind("df")
CRITICAL_VALUE = ResultKind("critical_value")
RANDOMIZATION = ResultKind("randomization")
P_VALUE = ResultKind("p_value")
POWER = ResultKind("power", basis=Basis.STATISTIC)
SIZE = ResultKind("size", basis=Basis.STATISTIC)
OPTIMAL = ResultKind("optimal")
SAMPLE_SIZE = ResultKind("sample_size")

# interval
LOWER = ResultKind("lower", _TARGET)
UPPER = ResultKind("upper", _TARGET, lower_limit=LOWER)
REGION = ResultKind("region", _TARGET)
COVERAGE = ResultKind("coverage", _TARGET)
PIVOT = ResultKind("pivot", _TARGET)

# bayes
PRIOR_DENSITY = ResultKind("prior_density", basis=Basis.POSTERIOR)
POSTERIOR = ResultKind("posterior", basis=Basis.POSTERIOR)
POSTERIOR_FOR_DATA = ResultKind("posterior_for_data", basis=Basis.POSTERIOR)
POSTERIOR_DENSITY = ResultKind("posterior_density", basis=Basis.POSTERIOR)
FULL_CONDITIONAL = ResultKind("full_conditional", _PARAMETER, Basis.POSTERIOR)
FULL_CONDITIONAL_DENSITY = ResultKind("full_conditional_density", _PARAMETER, Basis.POSTERIOR)
MARGINAL = ResultKind("marginal", basis=Basis.POSTERIOR)
POSTERIOR_MEAN = ResultKind("posterior_mean", _TARGET, Basis.POSTERIOR)
POSTERIOR_VARIANCE = ResultKind("posterior_variance", _TARGET, Basis.POSTERIOR)
POSTERIOR_MODE = ResultKind("posterior_mode", _PARAMETER, Basis.POSTERIOR)
BAYES_ESTIMATOR = ResultKind("bayes_estimator", _TARGET, Basis.POSTERIOR)
BAYES_RISK = ResultKind("bayes_risk", _TARGET)
BAYES_ESTIMATOR_RISK = ResultKind("risk", _TARGET, is_risk=True)
MINIMAX = ResultKind("minimax", _TARGET)
PREDICTIVE_DENSITY = ResultKind("predictive_density", _VARIABLE, Basis.POSTERIOR)
CREDIBLE_LOWER = ResultKind("credible_lower", _TARGET, Basis.POSTERIOR)
CREDIBLE_UPPER = ResultKind("credible_upper", _TARGET, Basis.POSTERIOR, lower_limit=CREDIBLE_LOWER)
HPD_LOWER = ResultKind("hpd_lower", _TARGET, Basis.POSTERIOR)
HPD_UPPER = ResultKind("hpd_upper", _TARGET, Basis.POSTERIOR, lower_limit=HPD_LOWER)

# fit
ESTIMATE = ResultKind("estimate", _TARGET, Basis.LIKELIHOOD)
STDERR = ResultKind("stderr", _TARGET, Basis.LIKELIHOOD)
AIC = ResultKind("aic", _LABEL, Basis.LIKELIHOOD)
RANKING = ResultKind("ranking", basis=Basis.LIKELIHOOD)
CORRECTED = ResultKind("corrected", _PARAMETER)
BOOTSTRAP_LOWER = ResultKind("lower", _TARGET, Basis.LIKELIHOOD)
BOOTSTRAP_UPPER = ResultKind("upper", _TARGET, Basis.LIKELIHOOD, lower_limit=BOOTSTRAP_LOWER)

# check: in a class, the label is the student
ANSWER = ResultKind("answer", _LABEL)
CORRECT = ResultKind("correct", _LABEL)
FEEDBACK = ResultKind("feedback", _LABEL)

# verify
INVARIANT = ResultKind("law", _LABEL)


def get_topic(kind: ResultKind) -> TopicKind:
    """Return the topic of `derive` that has results of `kind`."""
    return next(topic for topic in TOPICS.values() if kind in topic.results)

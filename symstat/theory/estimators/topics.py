"""The sections of `estimator` and `compare`."""

from __future__ import annotations

from functools import partial
from operator import attrgetter, itemgetter

import sympy as sp

from symstat.algebra.functions import Law
from symstat.algebra.sample import Sorted
from symstat.builder.named_families import build_named_family
from symstat.engine.result import Question, Topic
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Step, make_sentence
from symstat.models.loss import Loss
from symstat.models.model import StatisticalModel, Target
from symstat.results import kinds
from symstat.theory.estimators import accuracy, comparison, large_samples, lower_bounds, reduction
from symstat.theory.estimators.dependence import AreIndependent, IsAncillary
from symstat.theory.estimators.mean import StatisticMean
from symstat.theory.sampling_distributions.distribution import (
    StatisticDistribution,
    attach_catalog_name,
    create_value_symbol,
)
from symstat.theory.sampling_distributions.goal import SamplingDistribution
from symstat.theory.sampling_distributions.statistics import is_random
from symstat.verification.numeric_equality import check_same_family


def is_scalar_statistic(statistic: sp.Basic) -> bool:
    return not isinstance(statistic, sp.Tuple | Sorted)


def _name_value(model: StatisticalModel) -> sp.Symbol:
    """Return a symbol with the name that the rules give to a value of a statistic."""
    return create_value_symbol(model, -sp.oo)


def _require_distribution_name(
    distribution: StatisticDistribution, model: StatisticalModel
) -> sp.Expr:
    distribution = attach_catalog_name(distribution, model, common_only=False)
    if distribution.name is None:
        raise DeclinedError("no family of the catalog was matched to its density")
    return distribution.name


def _check_name(model: StatisticalModel, name: Law, step: Step[StatisticDistribution]) -> None:
    family = step.value.family
    named_family = build_named_family(
        name, family.variable, model.assumptions.add_conditions(*step.conditions)
    )
    check_same_family(named_family, family, model, step.conditions)


def build_distribution_topic(model: StatisticalModel, statistic: sp.Expr) -> Topic:
    goal = SamplingDistribution(model, statistic)
    is_discrete = all(sample.family.discrete for sample in model.factors)
    caption = make_sentence(
        "Probability of the value {}" if is_discrete else "Density or mass at {}",
        _name_value(model),
    )
    distribution_questions = (
        Question(kinds.DENSITY, caption, goal, attrgetter("density")),
        Question(
            kinds.STATISTIC_DISTRIBUTION,
            make_sentence("Distribution"),
            goal,
            partial(_require_distribution_name, model=model),
            check=partial(_check_name, model),
        ),
    )
    return Topic(
        "law",
        make_sentence("Distribution, mean and variance"),
        (
            *(distribution_questions if is_random(statistic, model) else ()),
            Question(
                kinds.EXPECTATION, make_sentence("Expectation"), StatisticMean(model, statistic)
            ),
            Question(
                kinds.STATISTIC_VARIANCE,
                make_sentence("Variance"),
                accuracy.StatisticVariance(model, statistic),
            ),
        ),
        exercise=make_sentence(
            "Find the distribution, the mean and the variance of {}.", statistic
        ),
        hint=make_sentence(
            "Use generating functions for a sum, and the distribution function for an extreme."
        ),
    )


def build_accuracy_topic(
    model: StatisticalModel, statistic: sp.Expr, target: Target, loss: Loss | None
) -> Topic:
    goal_arguments = (model, statistic, target)
    questions = [
        Question(kinds.BIAS, make_sentence("Bias"), accuracy.EstimatorBias(*goal_arguments)),
        Question(
            kinds.MSE,
            make_sentence("Mean squared error"),
            accuracy.MeanSquaredError(*goal_arguments),
        ),
    ]
    if loss is not None:
        questions.append(
            Question(
                kinds.RISK, make_sentence("Risk"), accuracy.EstimatorRisk(model, statistic, loss)
            )
        )
    return Topic(
        "accuracy",
        make_sentence("Bias and mean squared error"),
        tuple(questions),
        exercise=make_sentence(
            "Find its bias and mean squared error as an estimator of {}.", target.value
        ),
        hint=make_sentence("The mean squared error is the variance plus the square of the bias."),
    )


def build_efficiency_topic(model: StatisticalModel, statistic: sp.Expr, target: Target) -> Topic:
    bound_questions = (
        Question(
            kinds.BHATTACHARYYA,
            make_sentence("Bhattacharyya bound"),
            lower_bounds.Bhattacharyya(model, target),
        ),
        Question(
            kinds.CHAPMAN_ROBBINS,
            make_sentence("Chapman–Robbins bound"),
            lower_bounds.ChapmanRobbins(model, target),
        ),
    )
    return Topic(
        "efficiency",
        make_sentence("Efficiency"),
        (
            Question(
                kinds.EFFICIENCY,
                make_sentence("Efficiency"),
                accuracy.EstimatorEfficiency(model, statistic, target),
            ),
            *(bound_questions if model.iid and len(model.parameters) == 1 else ()),
        ),
        exercise=make_sentence("Compare its variance with a lower bound for unbiased estimators."),
        hint=make_sentence("Use the Cramér–Rao inequality, if the model is regular."),
    )


def build_reduction_topic(
    model: StatisticalModel, statistic: sp.Basic, improve: bool, other: sp.Expr | None
) -> Topic:
    questions = [
        Question(
            kinds.IS_SUFFICIENT,
            make_sentence("Sufficient"),
            reduction.IsSufficient(model, statistic),
        ),
        Question(
            kinds.IS_COMPLETE, make_sentence("Complete"), reduction.IsComplete(model, statistic)
        ),
    ] * bool(model.parameters)
    if is_scalar_statistic(statistic) and model.parameters:
        questions.insert(
            0, Question(kinds.ANCILLARY, make_sentence("Ancillary"), IsAncillary(model, statistic))
        )
    if improve:
        goal = reduction.ImprovedEstimator(model, statistic)
        questions.append(
            Question(
                kinds.RAO_BLACKWELL, make_sentence("Rao–Blackwell estimator"), goal, random=True
            )
        )
    if other is not None:
        caption = make_sentence("Independent of {}", other)
        questions.append(
            Question(
                kinds.INDEPENDENT, caption, AreIndependent(model, statistic, other), random=True
            )
        )
    return Topic(
        "reduction",
        make_sentence("Ancillarity, sufficiency and completeness"),
        tuple(questions),
        exercise=make_sentence("Is {} ancillary, sufficient or complete?", statistic),
        hint=make_sentence("Use the factorization theorem, and for independence Basu's theorem."),
    )


def build_large_sample_topic(model: StatisticalModel, statistic: sp.Expr, target: Target) -> Topic:
    error = large_samples.LimitingErrorDistribution(model, statistic, target)
    return Topic(
        "large-samples",
        make_sentence("Large samples"),
        (
            Question(
                kinds.CONSISTENT,
                make_sentence("Consistent"),
                large_samples.IsConsistent(model, statistic, target),
            ),
            Question(
                kinds.LIMIT_RATE, make_sentence("Rate of convergence"), error, attrgetter("rate")
            ),
            Question(
                kinds.LIMIT_CDF,
                make_sentence("Limiting cdf of the scaled error at {}", _name_value(model)),
                error,
                attrgetter("cdf"),
            ),
            Question(
                kinds.ASYMPTOTIC_VARIANCE,
                make_sentence("Asymptotic variance"),
                error,
                attrgetter("variance"),
            ),
        ),
        exercise=make_sentence(
            "Is it consistent for {}? If so, find its limiting distribution.", target.value
        ),
        hint=make_sentence(
            "Use the law of large numbers, the central limit theorem and the delta method."
        ),
    )


def build_risk_topic(estimator_comparison: comparison.EstimatorComparison) -> Topic:
    questions = []
    for k, statistic in enumerate(estimator_comparison.statistics):
        questions.append(
            Question(
                kinds.RISK,
                make_sentence("Risk of {}", statistic),
                estimator_comparison.build_risk_goal(k),
                random=True,
                arguments=(k + 1,),
            )
        )
        for c in estimator_comparison.list_constants(k)[:1]:
            constant_goal = comparison.OptimalConstant(estimator_comparison, k)
            questions += [
                Question(
                    kinds.BEST_CONSTANT,
                    make_sentence("Best {} in {}", c, statistic),
                    constant_goal,
                    itemgetter(0),
                    True,
                    arguments=(k + 1,),
                ),
                Question(
                    kinds.LEAST_RISK,
                    make_sentence("Risk at that {}", c),
                    constant_goal,
                    itemgetter(1),
                    arguments=(k + 1,),
                ),
            ]
    return Topic(
        "risks",
        make_sentence("Risks"),
        tuple(questions),
        exercise=make_sentence(
            "Find the risk of {} under the loss {}.",
            estimator_comparison.statistics,
            estimator_comparison.loss.value,
        ),
        hint=make_sentence(
            "The risk is the expected loss. Under squared error, use the bias–variance "
            "decomposition."
        ),
    )


def build_comparison_topic(estimator_comparison: comparison.EstimatorComparison) -> Topic:
    numbered = list(enumerate(estimator_comparison.statistics))
    dominant = Question(
        kinds.DOMINANT,
        make_sentence("Dominant estimator"),
        comparison.DominantEstimator(estimator_comparison),
        random=True,
    )
    questions = (
        *([dominant] if numbered[1:] else []),
        *(
            Question(
                kinds.RELATIVE_EFFICIENCY,
                make_sentence("Efficiency of {} relative to {}", s, numbered[0][1]),
                comparison.RelativeEfficiency(estimator_comparison, k),
                random=True,
                arguments=(k + 1,),
            )
            for k, s in numbered[1:]
        ),
        *(
            Question(
                kinds.MAXIMUM_RISK,
                make_sentence("Maximum risk of {}", s),
                comparison.MaximumRisk(estimator_comparison, k),
                random=True,
                arguments=(k + 1,),
            )
            for k, s in numbered
        ),
    )
    return Topic(
        "comparison",
        make_sentence("Comparison"),
        questions,
        exercise=make_sentence("Does one estimator dominate? Find the maximum risk of each."),
        hint=make_sentence("Look at the sign of the difference of the risks."),
    )

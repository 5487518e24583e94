"""The questions of large-sample theory."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations_with_replacement
from operator import itemgetter

from symstat.engine.result import Question, Topic
from symstat.engine.step import make_sentence
from symstat.models.model import StatisticalModel, Target
from symstat.results import kinds
from symstat.theory.asymptotics.bias import MleBias
from symstat.theory.asymptotics.delta import AsymptoticVariance
from symstat.theory.asymptotics.newton import ObservedInformation, OneStepEstimator


def build_asymptotics_topic(model: StatisticalModel, targets: Sequence[Target]) -> Topic:
    numbered = list(enumerate(model.parameters))
    variances = (
        Question(
            kinds.ASYMPTOTIC_VARIANCE,
            make_sentence("Asymptotic variance of the MLE of {}", target.value),
            AsymptoticVariance(model, target),
            arguments=(target,),
        )
        for target in targets
    )
    observed = (
        Question(
            kinds.OBSERVED_INFORMATION,
            None,
            ObservedInformation(model),
            itemgetter((i, j)),
            arguments=(a, b),
        )
        for (i, a), (j, b) in combinations_with_replacement(numbered, 2)
    )
    steps = (
        Question(kinds.ONE_STEP, None, OneStepEstimator(model), itemgetter(k), arguments=(theta,))
        for k, theta in numbered
    )
    biases = (
        Question(
            kinds.MLE_BIAS,
            make_sentence("First-order bias of the MLE of {}", theta),
            MleBias(model),
            itemgetter(k),
            arguments=(theta,),
        )
        for k, theta in numbered
    )
    return Topic(
        "asymptotics",
        make_sentence("Large-sample theory"),
        (*variances, *biases, *observed, *steps),
        exercise=make_sentence(
            "Find the limiting distribution of the MLE of {}, and the leading term of its bias.",
            [target.value for target in targets],
        ),
        hint=make_sentence("Invert the information in one observation, then use the delta method."),
    )

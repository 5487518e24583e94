"""The topic `umvue`."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symstat.engine.result import Question, Topic
from symstat.engine.step import make_sentence
from symstat.models.model import StatisticalModel, Target
from symstat.results import kinds
from symstat.theory.umvue.goal import Umvue
from symstat.theory.umvue.part import choose_estimator_name
from symstat.theory.umvue.variance import UmvueVariance


def build_umvue_topic(model: StatisticalModel, targets: Sequence[Target]) -> Topic:
    questions = []
    for target in targets:
        tau = target.value
        questions += [
            Question(
                kinds.UMVUE,
                make_sentence("UMVUE of {}", tau),
                Umvue(model, target),
                random=True,
                arguments=(target,),
                symbol=sp.Symbol(choose_estimator_name(model, target)),
            ),
            Question(
                kinds.UMVUE_VARIANCE,
                make_sentence("Variance of the UMVUE of {}", tau),
                UmvueVariance(model, target),
                arguments=(target,),
            ),
        ]
    return Topic(
        "umvue",
        make_sentence("Uniformly minimum variance unbiased estimators"),
        tuple(questions),
        exercise=make_sentence(
            "Find the UMVUE of {} and its variance, or show that no estimator is unbiased.",
            [target.value for target in targets],
        ),
        hint=make_sentence(
            "By the Lehmann–Scheffé theorem, find an unbiased function of the complete sufficient "
            "statistic: solve for it, or condition an unbiased estimator on it (Rao–Blackwell)."
        ),
    )

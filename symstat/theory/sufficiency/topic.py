"""The topic of sufficiency."""

from __future__ import annotations

from collections.abc import Sequence

from symstat.algebra.sums import expand_unit_samples
from symstat.engine.result import Question, Topic
from symstat.engine.step import make_sentence
from symstat.models.model import StatisticalModel, Target
from symstat.results import kinds
from symstat.theory.sufficiency.complete import Completeness
from symstat.theory.sufficiency.sufficient import MinimalSufficient, StatisticComponents


def build_sufficiency_topic(model: StatisticalModel, targets: Sequence[Target]) -> Topic:
    return Topic(
        "sufficiency",
        make_sentence("Sufficiency"),
        (
            Question(
                kinds.SUFFICIENT,
                make_sentence("Minimal sufficient statistic"),
                MinimalSufficient(model),
                random=True,
                present=_format_statistic,
            ),
            Question(kinds.COMPLETE, make_sentence("Complete"), Completeness(model)),
        ),
        exercise=make_sentence(
            "Find a minimal sufficient statistic for {}. Is it complete?", model.parameters
        ),
        hint=make_sentence("Use the factorization theorem, then the Lehmann–Scheffé criterion."),
    )


def _format_statistic(statistic: StatisticComponents) -> StatisticComponents:
    """Write each summary of a single observation in `statistic` as that observation."""
    return tuple(map(expand_unit_samples, statistic))

"""The topic of the EM algorithm."""

from __future__ import annotations

from collections.abc import Sequence
from operator import methodcaller

from symstat.algebra.display_nodes import Tilde
from symstat.engine.result import Question, Topic
from symstat.engine.step import make_sentence
from symstat.models.model import StatisticalModel, Target
from symstat.results import kinds
from symstat.theory.em.maximization_step import EmUpdate


def build_em_topic(model: StatisticalModel, targets: Sequence[Target]) -> Topic:
    questions = (
        Question(
            kinds.EM_UPDATE,
            make_sentence("EM update of {}", theta),
            EmUpdate(model),
            methodcaller("get_update", theta),
            arguments=(theta,),
            symbol=Tilde(theta),
        )
        for theta in model.parameters
    )
    return Topic(
        "em",
        make_sentence("EM algorithm"),
        tuple(questions),
        exercise=make_sentence("Derive the EM updates of {}.", model.parameters),
        hint=make_sentence(
            "Take the conditional mean of the complete-data log-likelihood, then maximize it."
        ),
    )

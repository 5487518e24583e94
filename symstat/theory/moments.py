"""The moments and the distribution function of one observation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from symstat.algebra.display_nodes import make_label
from symstat.engine.result import Question, Topic
from symstat.engine.step import make_sentence
from symstat.models.atoms import list_atoms
from symstat.models.model import StatisticalModel, Target
from symstat.models.univariate_sample import UnivariateSample
from symstat.probability.moments import FamilyCdf, FamilyMgf, FamilyVariance, make_mean_goal
from symstat.results import kinds


def build_moments_topic(model: StatisticalModel, targets: Sequence[Target]) -> Topic:
    questions = list[Question]()
    for units in model.index_sets:
        if isinstance(sample := model.get_factors(units)[0], UnivariateSample):
            questions += _iter_questions(sample, model)
        else:
            from symstat.theory.joint.moments import iter_unit_questions

            questions += iter_unit_questions(units, model)
    return Topic(
        "moments",
        make_sentence("Moments"),
        tuple(questions),
        exercise=make_sentence(
            "Find the marginal distributions, means, variances and covariances of one observation."
            if model.has_tuples
            else "Find the mean, variance, moment generating function and distribution function of "
            "one observation."
        ),
        hint=make_sentence(
            "Rewrite each integrand or summand as a multiple of one whose total you know."
        ),
    )


def _iter_questions(sample: UnivariateSample, model: StatisticalModel) -> Iterator[Question]:
    family, assumptions = sample.family, model.assumptions
    is_partial = family.support and list_atoms(family) is None
    cdf_caption = "Cdf on the support" if is_partial else "Distribution function"
    t = model.create_unique_symbol("t", "s", "u")
    questions = (
        Question(kinds.MEAN, make_sentence("Mean"), make_mean_goal(family, assumptions)),
        Question(kinds.VARIANCE, make_sentence("Variance"), FamilyVariance(family, assumptions)),
        Question(
            kinds.MGF,
            make_sentence("Moment generating function"),
            FamilyMgf(family, t, assumptions),
            auxiliary_symbols=(t,),
            symbol=make_label("M", t),
        ),
        Question(
            kinds.CDF,
            make_sentence(cdf_caption),
            FamilyCdf(family, assumptions),
            symbol=make_label("F", family.variable),
        ),
    )
    return (attach_sample(question, sample, model) for question in questions)


def attach_sample(
    question: Question, sample: UnivariateSample, model: StatisticalModel
) -> Question:
    """Return `question`, with the variable of `sample` as its argument if `model` has several."""
    if len(model.factors) == 1:
        return question
    caption = make_sentence("{} of {}", question.caption, sample.variable)
    return replace(question, caption=caption, arguments=(sample.variable,))

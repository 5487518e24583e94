"""The topics of `derive` for a matrix model: the general ones, with their answers read by shape."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter

import sympy as sp

from symstat.algebra.matrix.differentials import make_differential_variable
from symstat.algebra.matrix.nodes import MatrixVariable, get_shape, is_matrix
from symstat.algebra.matrix.operations import dot, make_sum
from symstat.engine.result import Question, Topic
from symstat.engine.step import make_sentence
from symstat.models.model import StatisticalModel, Target
from symstat.results import kinds
from symstat.theory.matrix.statistics import (
    create_direction,
    describe_as_vector,
    mark_estimates,
)

_FORM_KINDS = kinds.TOPICS["exponential-family"].results
_CAPTIONS = {
    kinds.CRLB: "Cramér–Rao bound for {}",
    kinds.UMVUE_VARIANCE: "Variance of the UMVUE of {}",
}


def build_matrix_topic(
    create_topic: Callable[[StatisticalModel, Sequence[Target]], Topic],
    model: StatisticalModel,
    targets: Sequence[Target],
) -> Topic:
    topic = create_topic(model, targets)
    if topic.name == "moments":
        exercise = make_sentence(
            "Find the mean, variance and moment generating function of one observation."
        )
        return replace(topic, questions=tuple(_iter_moment_questions(model)), exercise=exercise)
    if topic.name == "asymptotics":
        from symstat.theory.matrix.asymptotics import iter_asymptotic_questions

        return replace(topic, questions=tuple(iter_asymptotic_questions(model, targets)))
    return replace(topic, questions=tuple(_adapt_question(q, model) for q in topic.questions))


def _adapt_question(question: Question, model: StatisticalModel) -> Question:
    if question.kind in _FORM_KINDS:
        return replace(question, read=attrgetter(question.kind.name), check=None)
    if question.kind == kinds.SUFFICIENT:
        return replace(question, present=tuple)
    if question.kind == kinds.INFORMATION:
        changes = (
            make_differential_variable(p) for p in question.arguments if get_shape(p)[1] != 1
        )
        return replace(question, auxiliary_symbols=tuple(changes))
    targets = [argument.value for argument in question.arguments if isinstance(argument, Target)]
    if question.kind == kinds.MLE:
        question = replace(question, symbol=mark_estimates(targets[0], model))
        if targets[0] in model.parameters:
            read, check = (
                pkgutil.resolve_name(f"symstat.theory.matrix.mle:{name}")
                for name in ("read_estimate", "check_estimate")
            )
            return replace(
                question,
                read=partial(read, targets[0], model),
                check=partial(check, model, targets[0]),
            )
    if question.kind in _CAPTIONS and get_shape(targets[0])[1] != 1:
        caption = make_sentence(_CAPTIONS[question.kind], describe_as_vector(model, targets[0]))
        return replace(
            question, caption=caption, auxiliary_symbols=(create_direction(model, targets[0]),)
        )
    return question


def _iter_moment_questions(model: StatisticalModel) -> Iterator[Question]:
    """Yield the moments of each response, as those of a sample of one unit."""
    from symstat.theory.estimators.accuracy import StatisticVariance
    from symstat.theory.estimators.mean import StatisticMean

    for factor in model.factors:
        x = factor.variable
        index_set = replace(
            factor.index_set, size=sp.S.One, variables=factor.index_set.variables[:1]
        )
        known = (*model.known, *factor.covariates)
        unit = replace(model, factors=(replace(factor, index_set=index_set),), known=known)
        value, arguments = make_sum(x, index_set.observations), (x,) * (len(model.factors) > 1)
        create = partial(Question, arguments=arguments)
        yield create(kinds.MEAN, make_sentence("Mean of {}", x), StatisticMean(unit, value))
        caption = make_sentence("Variance of {}", describe_as_vector(model, x))
        yield create(kinds.VARIANCE, caption, StatisticVariance(unit, value))
        if is_matrix(x) and get_shape(x)[1] == 1:
            t = MatrixVariable(model.create_unique_symbol("t", "s", "u").name, get_shape(x)[0])
            caption = make_sentence("Moment generating function at {}", t)
            yield create(
                kinds.MGF,
                caption,
                StatisticMean(unit, sp.exp(dot(t, value))),
                auxiliary_symbols=(t,),
            )

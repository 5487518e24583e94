"""The sections of `estimator` and `compare` in a matrix model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Random
from symstat.algebra.functions import STANDARD_NORMAL, Cdf, Law
from symstat.algebra.matrix.moments import find_degree
from symstat.algebra.matrix.nodes import MatrixVariable, get_shape, is_matrix
from symstat.algebra.matrix.operations import (
    dot,
    make_quadratic_form,
)
from symstat.engine.result import Question, Topic
from symstat.engine.solver import (
    DeclinedError,
    Goal,
    NotApplicableError,
    Rule,
    Solver,
    rule,
)
from symstat.engine.step import (
    Check,
    Line,
    Step,
    make_relation,
    make_sentence,
)
from symstat.models.model import StatisticalModel, Target
from symstat.records import record
from symstat.results import kinds
from symstat.theory.estimators.accuracy import StatisticVariance
from symstat.theory.estimators.mean import StatisticMean
from symstat.theory.estimators.topics import (
    build_accuracy_topic,
    build_efficiency_topic,
    build_large_sample_topic,
)
from symstat.theory.matrix.estimators import (
    describe_cochran,
    list_fixed_inverses,
    name_distribution,
)
from symstat.theory.matrix.kernels import find_unit_moments
from symstat.theory.matrix.quadratic_forms import (
    are_independent_forms,
    find_chi_squared,
    is_normal_form,
)
from symstat.theory.matrix.statistics import (
    describe_as_vector,
    list_inverse_conditions,
    reduce_to_vector,
)
from symstat.verification.matrix.moments import check_matrix_cdf, check_uncorrelated


@record
class NamedDistribution(Goal[sp.Expr]):
    """The distribution of a statistic of any shape, by its name in the catalog."""

    model: StatisticalModel
    statistic: sp.Expr
    matrix_theory = ""

    def list_rules(self) -> Sequence[Rule[Any, sp.Expr]]:
        return (derive_normal_linear_form, derive_wishart_by_cochran)

    def explain_missing_rule(self) -> str:
        return "it is not a linear form or a projected quadratic form in normal observations"

    def check(self, step: Step[sp.Expr]) -> Sequence[Check]:
        """Check the distribution of the statistic in one direction."""
        statistic, distribution = self.statistic, step.value
        probability = Cdf(distribution, statistic)
        if is_matrix(statistic):
            direction = MatrixVariable("~direction", get_shape(statistic)[0])
            first, matrix = distribution.arguments
            scale = make_quadratic_form(direction, matrix)
            if get_shape(statistic)[1] == 1:
                deviation = dot(direction, statistic) - dot(direction, first)
                probability = Cdf(STANDARD_NORMAL, deviation / sp.sqrt(scale))
            else:
                probability = Cdf(
                    Law("chi_squared", first), make_quadratic_form(direction, statistic) / scale
                )
        return (check_matrix_cdf(self.model, probability, step.conditions),)


@rule("Linear form in normal vectors")
def derive_normal_linear_form(goal: NamedDistribution, solver: Solver) -> Step[sp.Expr]:
    """A linear function of independent normal vectors is normal."""
    model, statistic = goal.model, goal.statistic
    units = find_unit_moments(model, solver)
    is_normal = len(units) == len(model.factors) and all(unit.is_normal for unit in units)
    if get_shape(statistic)[1] != 1 or not is_normal or find_degree(statistic) != 1:
        raise NotApplicableError
    mean, variance = (solver(g(model, statistic)) for g in (StatisticMean, StatisticVariance))
    distribution = Law(
        "multivariate_normal" if is_matrix(statistic) else "normal", mean.value, variance.value
    )
    lines = (
        make_sentence(
            "A linear function of normal observations is normal. By {} and {},", mean, variance
        ),
        make_relation(Random(statistic), "~", distribution, key=True),
    )
    return Step(distribution, lines)


@rule("Cochran's theorem for vectors")
def derive_wishart_by_cochran(goal: NamedDistribution, solver: Solver) -> Step[sp.Expr]:
    """If the rows of X are independent N(0, Σ) and P is a projection of rank k, then XᵀPX is
    Wishart(k, Σ). For a scalar this is σ² times a χ² variable.
    """
    chi_squared = find_chi_squared(goal.statistic, find_unit_moments(goal.model, solver))
    if chi_squared is None or (distribution := name_distribution(chi_squared)) is None:
        raise NotApplicableError
    mean = solver.require_step(StatisticMean(goal.model, goal.statistic))
    lines: list[Line] = [
        make_sentence(
            "The statistic is a quadratic form whose matrix is a multiple of a projection."
        )
    ]
    if chi_squared.noncentrality == 0 and not is_matrix(goal.statistic) and chi_squared.scale != 1:
        lines += [describe_cochran(goal.statistic, chi_squared), make_sentence("So")]
    else:
        lines.append(
            make_sentence("Its rank is {}, so by Cochran's theorem", chi_squared.degrees_of_freedom)
        )
    lines.append(make_relation(Random(goal.statistic), "~", distribution, key=True))
    size = get_shape(goal.statistic)[0]
    return Step(
        distribution, tuple(lines), (*mean.conditions, chi_squared.degrees_of_freedom > size - 1)
    )


@record
class FormIndependence(Goal[bool]):
    model: StatisticalModel
    first: sp.Expr
    second: sp.Expr
    matrix_theory = ""

    def list_rules(self) -> Sequence[Rule[Any, bool]]:
        return (decide_independence_by_craig,)

    def check(self, step: Step[bool]) -> Sequence[Check]:
        return (
            check_uncorrelated(self.model, self.first, self.second, step.value, step.conditions),
        )


@rule("Craig's theorem")
def decide_independence_by_craig(goal: FormIndependence, solver: Solver) -> Step[bool]:
    """For X ~ N(μ, V), the forms with matrices A and B are independent exactly if AVB = 0."""
    units = find_unit_moments(goal.model, solver)
    if not all(is_normal_form(form, units, 2) for form in (goal.first, goal.second)):
        raise DeclinedError(
            "the statistics are not linear or quadratic forms in normal observations"
        )
    conditions = list_inverse_conditions(
        goal.model, *list_fixed_inverses(goal.first), *list_fixed_inverses(goal.second)
    )
    is_independent = are_independent_forms(goal.first, goal.second, units)
    template = (
        "Both are linear or quadratic forms in normal observations. The product of their matrices "
        "with the covariance between them is {}zero, so by Craig's theorem they are {}independent."
    )
    negation = "" if is_independent else "not "
    return Step(is_independent, (make_sentence(template, negation, negation),), conditions)


def build_estimator_topics(
    model: StatisticalModel, statistic: sp.Expr, target: Target | None, other: sp.Expr | None
) -> tuple[Topic, ...]:
    vector = reduce_to_vector(model, statistic)
    caption = (
        make_sentence("Variance")
        if vector == statistic
        else make_sentence("Variance of {}", describe_as_vector(model, statistic))
    )
    questions = (
        Question(kinds.EXPECTATION, make_sentence("Expectation"), StatisticMean(model, statistic)),
        Question(
            kinds.STATISTIC_VARIANCE, caption, StatisticVariance(model, statistic), random=True
        ),
        Question(
            kinds.STATISTIC_DISTRIBUTION,
            make_sentence("Distribution"),
            NamedDistribution(model, statistic),
        ),
    )
    exercise = make_sentence("Find the mean, the variance and the distribution of {}.", statistic)
    topics = [Topic("law", make_sentence("Distribution, mean and variance"), questions, exercise)]
    if target is not None:
        topics.append(build_accuracy_topic(model, statistic, target, None))
        if not is_matrix(statistic):
            topics.append(build_efficiency_topic(model, statistic, target))
        factor, *others = model.factors
        if factor.size.is_Symbol and not (others or factor.covariates):
            topic = build_large_sample_topic(model, statistic, target)
            consistency = tuple(q for q in topic.questions if q.kind == kinds.CONSISTENT)
            exercise = make_sentence("Is it consistent for {}?", target.value)
            topics.append(replace(topic, questions=consistency, exercise=exercise))
    if other is not None:
        caption = make_sentence("Independent of {}", other)
        question = Question(
            kinds.INDEPENDENT, caption, FormIndependence(model, statistic, other), random=True
        )
        topics.append(
            Topic(
                "reduction",
                make_sentence("Independence"),
                (question,),
                make_sentence("Is it independent of {}?", other),
            )
        )
    return tuple(topics)

"""The likelihood and the score of a matrix model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import sympy as sp

from symstat.algebra.display_nodes import Partial, make_label
from symstat.algebra.matrix.differentials import (
    compute_differential,
    compute_matrix_gradient,
    make_differential_variable,
    read_coefficient,
)
from symstat.algebra.matrix.nodes import MatrixInverse, get_shape, is_matrix, make_matrix_label
from symstat.algebra.matrix.operations import (
    invert,
    make_determinant,
    make_sum,
    make_trace,
    multiply,
    transpose,
)
from symstat.algebra.simplify import simplify
from symstat.engine.result import Nonexistent
from symstat.engine.solver import MatrixTheory, Solver, rule
from symstat.engine.step import Check, Line, Step, make_equation, make_sentence
from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel
from symstat.models.scalar_view import ScalarView, build_scalar_view
from symstat.notation.annotation_nodes import Differential
from symstat.theory.likelihood import (
    LogLikelihood,
    Score,
    Scores,
    compute_log_density,
    compute_unit_score,
    derive_likelihood_by_independence,
    derive_loglikelihood,
    sum_and_collect,
)
from symstat.theory.matrix.statistics import define_covariances, simplify_matrix
from symstat.verification.matrix.likelihood import check_matrix_loglikelihood, check_matrix_score


@rule("Score by differentials")
def derive_score_by_differentials(goal: Score, solver: Solver) -> Step[Scores]:
    """If dℓ = tr(Gᵀ dθ), the score is G. For a scalar family with a linear predictor η, it is the
    sum of the scalar scores in η times the gradients of η.
    """
    model = goal.model
    loglikelihood = solver(LogLikelihood(model))
    lines = [line for factor in model.factors for line in _describe_unit_scores(factor, model)]
    scores: list[sp.Expr | Nonexistent] = []
    for theta in model.parameters:
        if theta.is_integer:
            reason = make_sentence("{} is an integer, so there is no derivative in it", theta)
            scores.append(Nonexistent(reason))
            continue
        score = compute_score(model, theta)
        if any(is_matrix(factor.variable) for factor in model.factors):
            lines += _describe_differential(loglikelihood, theta, model)
        subscripts = [theta] if len(model.parameters) > 1 else []
        name = make_label("score", *([] if subscripts else [theta]), sub=subscripts)
        lines.append(make_equation(name, score, key=True))
        scores.append(score)
    lines += define_covariances(*(score for score in scores if isinstance(score, sp.Expr)))
    return Step(tuple(scores), tuple(lines))


def compute_score(model: StatisticalModel, parameter: sp.Symbol) -> sp.Expr:
    """Return the gradient of the log-likelihood in `parameter`."""
    vector_factors, scalar_factors = sp.sift(
        model.factors, lambda f: is_matrix(f.variable), binary=True
    )
    loglikelihood = sp.Add(
        *(sum_and_collect(compute_log_density(f, model), f, model) for f in vector_factors)
    )
    terms = [simplify_matrix(compute_matrix_gradient(loglikelihood, parameter), model)]
    for factor in scalar_factors:
        view = build_scalar_view(model, factor, is_regression=True)
        for eta, unit_score in _list_unit_scores(view):
            if (gradient := compute_matrix_gradient(view.restore(eta), parameter)) != 0:
                terms.append(sum_weighted(view.restore(unit_score), gradient, factor))
    return sp.Add(*terms)


def sum_weighted(weight: sp.Expr, matrix: sp.Expr, factor: Factor) -> sp.Expr:
    """Return Σ `weight`·`matrix` over the units, with constant scalars outside."""
    observations = factor.observations
    if not is_matrix(matrix) and weight.is_Add:
        return sp.Add(*(sum_weighted(term, matrix, factor) for term in weight.args))
    scalars = sp.Mul.make_args(sp.factor_terms(weight) * matrix)
    inside, outside = sp.sift(
        scalars, lambda f: is_matrix(f) or observations.is_varying(f), binary=True
    )
    if sp.Mul(*outside).could_extract_minus_sign():
        for k, part in enumerate(inside):
            if part.is_Add and part.is_commutative:
                inside[k], outside = -part, [*outside, -1]
                break
    return sp.Mul(*outside, make_sum(sp.Mul(*inside), observations))


def _list_unit_scores(view: ScalarView) -> list[tuple[sp.Symbol, sp.Expr]]:
    scores = compute_unit_score(view.factor, view.model)
    return [
        (eta, min(score, simplify(score, view.model.domain), key=sp.count_ops))
        for eta, score in zip(view.model.parameters, scores, strict=True)
    ]


def _describe_unit_scores(factor: Factor, model: StatisticalModel) -> Iterator[Line]:
    if is_matrix(factor.variable):
        return
    view = build_scalar_view(model, factor, is_regression=True)
    log_density = sp.log(make_label("density", factor.variable), evaluate=False)
    definitions = [make_equation(*pair) for pair in view.predictors]
    yield make_sentence(
        "With {}, one observation has" if definitions else "{}One observation has", definitions
    )
    for eta, score in _list_unit_scores(view):
        yield make_equation(Partial(log_density, eta), score)
    gradients = [
        make_equation(Partial(eta, theta), compute_matrix_gradient(value, theta))
        for eta, value in view.predictors
        for theta in model.parameters
        if value.has(theta)
    ]
    if gradients:
        yield make_sentence("Since {}, the chain rule and a sum over the sample give", gradients)


def _describe_differential(
    loglikelihood: Step[sp.Expr], theta: sp.Symbol, model: StatisticalModel
) -> Iterator[Line]:
    if not is_matrix(theta):
        yield make_sentence("Differentiate {} with respect to {}.", loglikelihood, theta)
        return
    change = make_differential_variable(theta)
    differential = compute_differential(loglikelihood.value, theta, change)
    name = Differential(make_label("loglikelihood"))
    is_vector = get_shape(theta)[1] == 1
    if not differential.has(MatrixInverse(theta)):
        yield make_sentence("The differential of {} in {} is", loglikelihood, theta)
    else:
        logarithm = Differential(sp.log(make_determinant(theta)))
        inverse = Differential(invert(theta))
        identities = [
            make_equation(logarithm, make_trace(invert(theta) * change)),
            make_equation(inverse, -invert(theta) * change * invert(theta)),
        ]
        yield make_sentence("Since {}, the differential in {} is", identities, theta)
    yield make_equation(name, _merge_transposed_terms(differential, change, model))
    gradient = make_matrix_label(
        make_label("score", sub=[theta] * (len(model.parameters) > 1)), theta
    )
    form = make_equation(name, make_trace(multiply(transpose(gradient), change)))
    verb = "Write it" if is_vector else "Rotate each trace to write it"
    yield make_sentence(f"{verb} as {{}}, and read off the score:", form)


def _merge_transposed_terms(
    differential: sp.Expr, change: sp.Expr, model: StatisticalModel
) -> sp.Expr:
    """Return `differential`, with the two equal terms of each quadratic form merged."""
    if get_shape(change)[1] != 1:
        return differential
    return multiply(
        transpose(simplify_matrix(read_coefficient(differential, change), model)), change
    )


def _check_score(goal: Score, step: Step[Scores]) -> Sequence[Check]:
    pairs = zip(goal.model.parameters, step.value, strict=True)
    return (check_matrix_score(goal.model, {t: s for t, s in pairs if isinstance(s, sp.Expr)}),)


LIKELIHOOD = MatrixTheory(
    (derive_likelihood_by_independence,),
    lambda goal, step: (check_matrix_loglikelihood(goal.model, step.value, is_log=False),),
)
LOGLIKELIHOOD = MatrixTheory(
    (derive_loglikelihood,),
    lambda goal, step: (check_matrix_loglikelihood(goal.model, step.value, is_log=True),),
)
SCORE = MatrixTheory((derive_score_by_differentials,), _check_score)

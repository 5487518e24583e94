"""Whether the parameters of a matrix model are determined by its distribution."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import permutations

import sympy as sp

from symstat.algebra.matrix.differentials import compute_matrix_gradient
from symstat.algebra.matrix.nodes import get_shape, has_structure, is_matrix
from symstat.algebra.matrix.normal_form import is_zero_matrix
from symstat.algebra.matrix.operations import make_outer_product, make_sum
from symstat.engine.solver import MatrixTheory, NotApplicableError, Solver, rule
from symstat.engine.step import Check, Step, make_sentence
from symstat.models.model import StatisticalModel
from symstat.models.scalar_view import build_scalar_view
from symstat.theory.identifiability.topic import Identifiability, Identification
from symstat.theory.likelihood import build_loglikelihood, compute_log_density
from symstat.theory.matrix.maximization import maximize_objective
from symstat.theory.matrix.statistics import list_definiteness_conditions
from symstat.verification.matrix.estimation import (
    check_equivalent_parameters,
    check_full_information,
)


@rule("A symmetry of the parameters")
def refute_by_symmetry(goal: Identifiability, solver: Solver) -> Step[Identification]:
    """If a change of sign, scale or origin leaves the density unchanged, the parameters are not
    identifiable.
    """
    model = goal.model
    # The gradient in a vector determines its density, and has no normalizing constant.
    signatures = [
        compute_matrix_gradient(log_density, factor.variable)
        if is_matrix(factor.variable)
        else log_density
        for factor in model.factors
        for log_density in [compute_log_density(factor, model)]
    ]
    for change in _iter_changes(model):
        is_allowed = all(_is_preserved(c, change, model) for c in model.assumptions.conditions)
        if is_allowed and all(is_zero_matrix(s.xreplace(change) - s) for s in signatures):
            old, new = sp.Tuple(*change), sp.Tuple(*change.values())
            line = make_sentence(
                "Replacing {} by {} leaves the density unchanged, so the parameters are not "
                "identifiable.",
                old,
                new,
            )
            return Step(
                Identification(False, ({theta: theta for theta in change}, change)), (line,)
            )
    raise NotApplicableError


def _iter_changes(model: StatisticalModel) -> Iterator[dict[sp.Symbol, sp.Expr]]:
    real = [theta for theta in model.parameters if not theta.is_integer]
    free = [t for t in real if not (t.is_nonnegative or has_structure(t, "positive definite"))]
    yield from ({theta: -theta} for theta in free)
    for a, b in permutations(real, 2):
        yield from ({a: 2 * a, b: b * sp.Integer(2) ** k} for k in (-1, 1, -2, 2))
        if get_shape(a) == get_shape(b) and (a in free) >= (b in free):
            yield {a: a + b / 2, b: b / 2}
            yield from [{a: a - b / 2, b: b / 2}] * (a in free)


def _is_preserved(
    condition: sp.Basic, change: dict[sp.Symbol, sp.Expr], model: StatisticalModel
) -> bool:
    """Return whether `change` keeps `condition`. A nonzero multiple keeps a determinant nonzero."""
    if not condition.has(*change):
        return True
    if isinstance(condition, sp.Ne) and condition.rhs == 0 and hasattr(condition.lhs, "operand"):
        return condition.lhs.operand in change and not change[condition.lhs.operand].is_Add
    return condition.is_Relational and model.assumptions.decide(condition.xreplace(change)) is True


@rule("Identification by a unique maximum")
def prove_by_unique_maximum(goal: Identifiability, solver: Solver) -> Step[Identification]:
    """If the expected log-likelihood has a unique maximizer, the parameters are identifiable."""
    model = goal.model
    maximum = maximize_objective(build_loglikelihood(model), model.parameters, model)
    is_triangular = not any(model.has_parameter(c) for c in maximum.conditions)
    # With a free mean for each unit, the maximum for the data says nothing about the variance.
    if not is_triangular or any(
        factor.size.is_number and factor.covariates for factor in model.factors
    ):
        raise NotApplicableError
    line = make_sentence(
        "The expected log-likelihood is a strictly concave quadratic in the parameters of the "
        "mean, and then a Wishart kernel in each parameter of scale. So it has a single maximizer. "
        "Every value with the true distribution is a maximizer, so the parameters are identifiable."
    )
    return Step(Identification(True), (line,), maximum.conditions)


@rule("Identification through a linear predictor")
def prove_by_linear_predictor(goal: Identifiability, solver: Solver) -> Step[Identification]:
    """If one observation identifies η = zᵀβ, and the design has full rank, β is identifiable."""
    model, (factor, *others) = goal.model, goal.model.factors
    if others or is_matrix(factor.variable):
        raise NotApplicableError
    view, conditions = build_scalar_view(model, factor), list[sp.Basic]()
    unit = solver.try_solve(Identifiability(view.model))
    if unit is None or not unit.value.identifiable or unit.conditions:
        raise NotApplicableError
    for theta in filter(is_matrix, model.parameters):
        predictors = [value for _, value in view.predictors if value.has(theta)]
        gradient = compute_matrix_gradient(predictors[0], theta)
        if (
            model.has_parameter(gradient)
            or get_shape(theta)[1] != 1
            or predictors[0].free_symbols & set(model.parameters) != {theta}
        ):
            raise NotApplicableError
        conditions += list_definiteness_conditions(
            make_sum(make_outer_product(gradient), factor.observations), model
        )
    line = make_sentence(
        "The distribution of one observation determines {}. A design of full column rank maps "
        "different coefficients to different predictors, so the parameters are identifiable.",
        list(map(view.restore, view.model.parameters)),
    )
    return Step(Identification(True), (line,), tuple(conditions))


def _check_identification(goal: Identifiability, step: Step[Identification]) -> Sequence[Check]:
    if step.value.identifiable:
        return (check_full_information(goal.model, step.conditions),)
    return (check_equivalent_parameters(goal.model, (step.value.equivalent_points or ({}, {}))[1]),)


IDENTIFIABILITY = MatrixTheory(
    (refute_by_symmetry, prove_by_unique_maximum, prove_by_linear_predictor), _check_identification
)

"""The Fisher information of a matrix model, and the Cramér–Rao bound."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement, product

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Factors, Partial, Variance, make_label
from symstat.algebra.matrix.differentials import (
    compute_differential,
    compute_jacobian,
    compute_matrix_gradient,
    make_differential_variable,
)
from symstat.algebra.matrix.moments import compute_expectation
from symstat.algebra.matrix.nodes import get_shape, is_matrix, make_matrix_label
from symstat.algebra.matrix.normal_form import normalize
from symstat.algebra.matrix.operations import multiply, transpose
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, MatrixTheory, Solver, rule
from symstat.engine.step import Check, Line, Step, make_equation, make_relation, make_sentence
from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel
from symstat.models.scalar_view import build_scalar_view
from symstat.notation.annotation_nodes import Differential
from symstat.theory.cramer_rao import CramerRaoBound
from symstat.theory.information import FisherInformation, InformationRows
from symstat.theory.likelihood import compute_log_density, sum_and_collect
from symstat.theory.matrix.kernels import find_unit_moments
from symstat.theory.matrix.likelihood import sum_weighted
from symstat.theory.matrix.maximization import maximize_objective
from symstat.theory.matrix.statistics import (
    contract_direction,
    create_direction,
    define_covariances,
    reduce_to_vector,
    simplify_matrix,
)
from symstat.verification.matrix.estimation import check_matrix_bound
from symstat.verification.matrix.likelihood import check_matrix_information

Blocks = dict[tuple[sp.Symbol, sp.Symbol], sp.Expr]


def _is_vector(parameter: sp.Expr) -> bool:
    return bool(get_shape(parameter)[1] == 1)


def _differentiate(scalar: sp.Expr, parameter: sp.Symbol) -> sp.Expr:
    """Return the gradient in a scalar or a vector, and the differential in a matrix."""
    if _is_vector(parameter):
        return compute_matrix_gradient(scalar, parameter)
    return compute_differential(scalar, parameter, make_differential_variable(parameter))


def compute_hessian_block(scalar: sp.Expr, a: sp.Symbol, b: sp.Symbol) -> sp.Expr:
    """Return the second derivative of `scalar`, with a row for each entry of a vector `a`."""
    first = _differentiate(scalar, a)
    if _is_vector(b):
        return compute_jacobian(first, b)
    return compute_differential(first, b, make_differential_variable(b))


@rule("Information by blocks")
def derive_information_by_blocks(goal: FisherInformation, solver: Solver) -> Step[InformationRows]:
    """The information is minus the expected second differential of the log-likelihood. For a
    scalar family in predictors η(θ), it is the sum of (∂η/∂θ)ᵀ I(η) (∂η/∂θ) over the units.
    """
    model = goal.model
    pairs = list(combinations_with_replacement(model.parameters, 2))
    blocks, lines, conditions = dict.fromkeys(pairs, sp.S.Zero), list[Line](), list[sp.Basic]()
    if vector_factors := [factor for factor in model.factors if is_matrix(factor.variable)]:
        lines += _add_curvature_blocks(blocks, vector_factors, model, solver)
    for factor in (factor for factor in model.factors if factor not in vector_factors):
        lines += _add_chain_rule_blocks(blocks, conditions, factor, model, solver)
    for (a, b), block in blocks.items():
        subscripts = [a, b] if len(model.parameters) > 1 else []
        name = make_label("information", *([] if subscripts else [a]), sub=subscripts)
        lines.append(make_equation(name, block, key=True))
    if matrices := [theta for theta in model.parameters if not _is_vector(theta)]:
        changes = list(map(make_differential_variable, matrices))
        lines.append(
            make_sentence("The blocks for {} are forms in a change {}.", matrices, changes)
        )
    rows = tuple(
        tuple(
            blocks[a, b] if (a, b) in blocks else transpose(blocks[b, a]) for b in model.parameters
        )
        for a in model.parameters
    )
    return Step(rows, tuple(lines), tuple(conditions))


def _add_curvature_blocks(
    blocks: Blocks, factors: Sequence[Factor], model: StatisticalModel, solver: Solver
) -> Iterator[Line]:
    if any(theta.is_integer for theta in model.parameters):
        raise DeclinedError("there is no derivative in an integer parameter")
    loglikelihood = sp.Add(
        *(sum_and_collect(compute_log_density(f, model), f, model) for f in factors)
    )
    units, label = find_unit_moments(model, solver), make_label("loglikelihood")
    yield make_sentence(
        "The support does not depend on the parameters, so the information is minus the expected "
        "second derivative of the log-likelihood {}. Here",
        label,
    )
    hessians = []
    for a, b in blocks:
        hessian = simplify_matrix(compute_hessian_block(loglikelihood, a, b), model)
        blocks[a, b] += simplify_matrix(-compute_expectation(hessian, units), model)
        if hessian != 0:
            hessians.append(hessian)
            yield make_equation(_name_second_derivative(label, a, b), hessian)
    yield from define_covariances(*hessians)
    moments = [
        make_equation(make_matrix_label(name, value), value)
        for unit in units
        if sp.Tuple(*hessians).has(unit.variable)
        for name, value in (
            (Expectation(unit.variable), unit.mean),
            (Variance(unit.variable), unit.covariance),
        )
        if unit.is_normal or isinstance(name, Expectation)
    ]
    yield make_sentence("Since {},", moments) if moments else make_sentence("So")


def _name_second_derivative(label: sp.Expr, a: sp.Symbol, b: sp.Symbol) -> sp.Expr:
    vectors = [theta for theta in (a, b) if _is_vector(theta)]
    if len(vectors) == 2:
        return Partial(label, a, transpose(b))
    return Differential(Partial(label, *vectors)) if vectors else Differential(label, 2)


def _add_chain_rule_blocks(
    blocks: Blocks,
    conditions: list[sp.Basic],
    factor: Factor,
    model: StatisticalModel,
    solver: Solver,
) -> Iterator[Line]:
    view = build_scalar_view(model, factor)
    if not (predictors := view.model.parameters):
        return
    unit = solver.require_step(FisherInformation(view.model))
    conditions += map(view.restore, unit.conditions)
    definitions = [make_equation(*pair) for pair in view.predictors]
    subject = make_sentence("With {}, one", definitions) if definitions else "One"
    yield make_sentence("{} observation has the information", subject)
    log_density = sp.log(make_label("density", factor.variable), evaluate=False)
    for (j, first), (k, second) in product(enumerate(predictors), repeat=2):
        if isinstance(weight := unit.value[j][k], Nonexistent):
            raise DeclinedError("one observation has no information: {}", weight.reason)
        if j <= k:
            scores = Partial(log_density, first), Partial(log_density, second)
            name = Expectation(scores[0] ** 2 if j == k else Factors(*scores))
            yield make_equation(name, weight)
        for a, b in blocks:
            left, right = (
                _differentiate(view.restore(first), a),
                _differentiate(view.restore(second), b),
            )
            if 0 not in (left, right, weight):
                blocks[a, b] += sum_weighted(
                    view.restore(weight), multiply(left, transpose(right)), factor
                )
    gradients = [
        make_equation(Partial(eta, theta), compute_matrix_gradient(value, theta))
        for (eta, value), theta in product(view.predictors, model.parameters)
        if value.has(theta)
    ]
    clause = (
        make_sentence("By the chain rule with {}, and since", gradients) if gradients else "Since"
    )
    yield make_sentence("{} information adds over independent observations,", clause)


def _check_information(goal: FisherInformation, step: Step[InformationRows]) -> Sequence[Check]:
    numbered = product(enumerate(goal.model.parameters), repeat=2)
    blocks = {(a, b): step.value[j][k] for (j, a), (k, b) in numbered}
    return (check_matrix_information(goal.model, blocks, step.conditions),)


@rule("Cramér–Rao bound for a vector")
def derive_bound_by_elimination(goal: CramerRaoBound, solver: Solver) -> Step[sp.Expr]:
    """An unbiased estimator of τ has covariance at least J I⁻¹ Jᵀ, where J is the Jacobian of τ.
    The product is the maximum over δ of 2Jδ − δᵀIδ, which is found block by block.
    """
    model, target = goal.model, goal.target.value
    information = solver(FisherInformation(model))
    value, conditions = compute_bound(model, target, information.value)
    bounded = reduce_to_vector(model, target)
    estimator = model.create_unique_symbol("T", "U")
    lines: list[Line] = []
    if not _is_vector(target):
        direction = create_direction(model, target)
        lines.append(
            make_sentence(
                "For a matrix, bound each linear function {}, with {} fixed.", bounded, direction
            )
        )
    if not target.is_Symbol and not is_matrix(bounded):
        gradients = [
            make_equation(Partial(make_label("tau"), theta), simplify_matrix(gradient, model))
            for theta in model.parameters
            if (gradient := compute_matrix_gradient(bounded, theta)) != 0
        ]
        lines.append(
            make_sentence(
                "The target {} has {}.", make_equation(make_label("tau"), bounded), gradients
            )
        )
    order = ", in the sense that the difference is positive semidefinite" * is_matrix(bounded)
    lines += [
        make_sentence(
            "Invert the information in {}. By the Cramér–Rao inequality{}, an unbiased estimator "
            "{} of {} has",
            information, order, estimator, bounded,
        ),
        make_relation(Variance(estimator), ">=", value, key=True),
    ]  # fmt: skip
    return Step(value, tuple(lines), conditions)


def compute_bound(
    model: StatisticalModel, target: sp.Expr, rows: InformationRows
) -> tuple[sp.Expr, tuple[sp.Basic, ...]]:
    """Return J I⁻¹ Jᵀ for `target`, and its conditions. For a matrix it is a form in H."""
    numbered = product(enumerate(model.parameters), repeat=2)
    blocks = {(a, b): rows[j][k] for (j, a), (k, b) in numbered if rows[j][k] != 0}
    involved = [theta for theta in model.parameters if target.has(theta)]
    for theta in involved:
        involved += [b for a, b in blocks if a == theta and b not in involved]
    changes = {
        theta: make_differential_variable(theta) if is_matrix(theta) else sp.Dummy(real=True)
        for theta in reversed(involved)
    }
    scalar = contract_direction(model, target)
    objective = sp.Add(*(2 * compute_differential(scalar, *pair) for pair in changes.items()))
    for (a, b), block in blocks.items():
        if a in changes:
            left, right = (changes[theta] if _is_vector(theta) else sp.S.One for theta in (a, b))
            objective -= multiply(transpose(left), block, right)
    maximum = maximize_objective(objective, list(changes.values()), model, is_concave=True)
    value = normalize(maximum.objective_value)
    if is_matrix(target) and _is_vector(target):
        direction = create_direction(model, target)
        value = compute_hessian_block(value / 2, direction, direction)
    return simplify_matrix(value, model), maximum.conditions


INFORMATION = MatrixTheory((derive_information_by_blocks,), _check_information)
BOUND = MatrixTheory(
    (derive_bound_by_elimination,),
    lambda goal, step: (
        check_matrix_bound(
            goal.model, reduce_to_vector(goal.model, goal.target.value), step.value, step.conditions
        ),
    ),
)

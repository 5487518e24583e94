"""Maximum likelihood in a matrix model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Partial, Terms, make_label
from symstat.algebra.matrix.moments import UnknownMomentError, compute_expectation
from symstat.algebra.matrix.nodes import MatrixVariable, PositiveDefinite, get_shape, is_matrix
from symstat.algebra.matrix.normal_form import reduce_inverses, split_content
from symstat.algebra.matrix.operations import (
    invert,
    make_determinant,
    make_identity,
    make_trace,
    multiply,
    transpose,
)
from symstat.algebra.simplify import simplify
from symstat.engine.result import Answer, Implicit
from symstat.engine.solver import (
    DeclinedError,
    MatrixTheory,
    NotApplicableError,
    RefutedError,
    Solver,
    rule,
)
from symstat.engine.step import (
    Chain,
    Check,
    Line,
    Step,
    make_definition,
    make_equation,
    make_sentence,
)
from symstat.models.model import StatisticalModel
from symstat.models.scalar_view import build_scalar_view
from symstat.notation.annotation_nodes import Run
from symstat.theory.information import differentiate_log_density
from symstat.theory.likelihood import LogLikelihood, Score, list_support_conditions
from symstat.theory.matrix.kernels import (
    NormalKernel,
    WishartKernel,
    find_normal_kernel,
    find_unit_moments,
)
from symstat.theory.matrix.maximization import ProfileStage, maximize_objective
from symstat.theory.matrix.statistics import (
    define_covariances,
    list_inverse_conditions,
    list_residual_sums,
    mark_estimates,
    simplify_matrix,
)
from symstat.theory.mle.estimate import MleSolution
from symstat.theory.mle.goal import MaximumLikelihood
from symstat.theory.mle.topic import TargetMle
from symstat.verification.matrix.equality import check_matrices_equal
from symstat.verification.matrix.estimation import check_matrix_maximum


@rule("Maximum by completing the square and the log-determinant inequality")
def derive_mle_by_completing_squares(goal: MaximumLikelihood, solver: Solver) -> Step[MleSolution]:
    """A concave quadratic is greatest where its completed square vanishes, and
    log det B ≤ tr B − d for a matrix B with d positive eigenvalues, with equality only at B = I.
    """
    model = goal.model
    loglikelihood = solver(LogLikelihood(model))
    maximum = maximize_objective(loglikelihood.value, model.parameters, model)
    locations = {s.parameter: s.value for s in maximum.stages if isinstance(s.kernel, NormalKernel)}
    values = {p: simplify_matrix(maximum.values[p], model) for p in locations}
    groups = list_residual_sums(model, values)
    lines, conditions = list[Line](), list(maximum.conditions)
    for index, stage in enumerate(maximum.stages):
        earlier = [s.parameter for s in maximum.stages[:index]]
        if isinstance(stage.kernel, NormalKernel):
            lines += _describe_square(stage, stage.kernel, earlier, loglikelihood, model)
            continue
        rate = simplify_matrix(stage.kernel.rate, model, groups)
        values[stage.parameter] = simplify_matrix(maximum.values[stage.parameter], model, groups)
        conditions.append(_require_definite_rate(stage, rate, model, solver))
        lines += _describe_inequality(stage, stage.kernel, rate, earlier, model)
        lines.append(
            make_equation(mark_estimates(stage.parameter, model), values[stage.parameter], key=True)
        )
    if nested := [p for p, value in locations.items() if model.has_parameter(value)]:
        lines.append(make_sentence("Substituting back,"))
        lines += (make_equation(mark_estimates(p, model), values[p], key=True) for p in nested)
    if model.has_parameter(sp.Tuple(*conditions)):
        conditions = [c for c in conditions if not model.has_parameter(c)]
        conditions += list_inverse_conditions(model, *values.values())
    lines += define_covariances(*values.values())
    solution = MleSolution({parameter: values[parameter] for parameter in model.parameters})
    return Step(solution, tuple(lines), model.assumptions.remove_implied_conditions(conditions))


def _make_loglikelihood_label(model: StatisticalModel, fitted: Sequence[sp.Symbol]) -> sp.Expr:
    arguments = (mark_estimates(p, model) if p in fitted else p for p in model.parameters)
    return make_label("loglikelihood", *arguments)


def _describe_square(
    stage: ProfileStage,
    kernel: NormalKernel,
    earlier: Sequence[sp.Symbol],
    loglikelihood: Step[sp.Expr],
    model: StatisticalModel,
) -> Iterator[Line]:
    theta, estimate = stage.parameter, mark_estimates(stage.parameter, model)
    subject = make_sentence("the profile log-likelihood") if earlier else loglikelihood
    yield make_sentence(
        "As a function of {}, {} is quadratic, with zero gradient at", theta, subject
    )
    yield make_equation(estimate, simplify_matrix(stage.value, model), key=True)
    deviation = Terms(theta, -estimate) if not is_matrix(theta) else theta - estimate
    precision = simplify_matrix(kernel.precision, model)
    square = make_trace(
        multiply(transpose(deviation), precision, deviation, kernel.column_precision)
    )
    before, after = (_make_loglikelihood_label(model, p) for p in (earlier, [*earlier, theta]))
    yield make_sentence("Completing the square,")
    yield make_equation(before, Terms(after, -square / 2), key=True)
    others = [p for p in model.parameters if p != theta and p not in earlier]
    scope = make_sentence(" for every value of {}", others) if others else ""
    yield make_sentence(
        "The quadratic form is positive unless {}, so that is the maximum{}.",
        make_equation(theta, estimate), scope,
    )  # fmt: skip


def _describe_inequality(
    stage: ProfileStage,
    kernel: WishartKernel,
    rate: sp.Expr,
    earlier: Sequence[sp.Symbol],
    model: StatisticalModel,
) -> Iterator[Line]:
    theta, size = stage.parameter, get_shape(stage.parameter)[0]
    if is_matrix(theta):
        total = MatrixVariable(model.create_unique_symbol("A", "G").name, size, size, "symmetric")
        ratio = total.rename(model.create_unique_symbol("B", "M").name, "general")
        power = theta if kernel.power == 1 else invert(theta)
    else:
        total, ratio = model.create_unique_symbol("Q", "R"), model.create_unique_symbol("b", "u")
        power = theta**kernel.power
    multiplier = 2 * kernel.exponent / kernel.power
    logarithm = kernel.exponent * sp.log(make_determinant(theta))
    constant = model.create_unique_symbol("c", "k", "C")
    label = _make_loglikelihood_label(model, earlier)
    yield make_sentence("Let")
    yield make_definition(total, rate)
    yield make_sentence("Then, with a term {} that does not depend on {},", constant, theta)
    yield make_equation(label, Terms(constant, logarithm, -make_trace(power * total) / 2))
    definition = make_equation(ratio, power * total / multiplier)
    excess = Terms(sp.log(make_determinant(ratio)), -make_trace(ratio), size)
    if is_matrix(theta):
        eigenvalue = model.create_unique_symbol("lambda", "u")
        inequality = Run(sp.log(eigenvalue), "<=", eigenvalue - 1)
        template = "Put {}. Each of its eigenvalues {} is positive and has {}, so"
        yield make_sentence(template, definition, eigenvalue, inequality)
    else:
        yield make_sentence("Put {}. Since {},", definition, Run(sp.log(ratio), "<=", ratio - 1))
    difference = Terms(label, -_make_loglikelihood_label(model, [*earlier, theta]))
    yield Chain(difference, (("=", multiplier / 2 * excess), ("<=", sp.S.Zero)), key=True)
    equality = make_equation(ratio, make_identity(size))
    yield make_sentence("Equality holds only if {}, so the global maximum is at", equality)


def _require_definite_rate(
    stage: ProfileStage, rate: sp.Expr, model: StatisticalModel, solver: Solver
) -> sp.Basic:
    """Return the condition that `rate` is positive definite, on its degrees of freedom if it can.

    A sum of squares of residuals with k degrees of freedom almost surely has rank min(k, d).
    """
    theta, size = stage.parameter, get_shape(stage.parameter)[0]
    assert isinstance(stage.kernel, WishartKernel)
    units = find_unit_moments(model, solver)
    if units and all(unit.is_normal for unit in units):
        with suppress(UnknownMomentError):
            power = stage.kernel.power
            scale = theta**power if not is_matrix(theta) else theta if power == 1 else invert(theta)
            degrees, remainder = split_content(
                reduce_inverses(compute_expectation(rate, units) * scale)
            )
            if remainder == make_identity(size) and not model.has_parameter(degrees):
                return sp.Gt(degrees, size - 1)
    elif is_matrix(theta) and all(get_shape(f.variable)[1] != 1 for f in model.factors):
        return sp.true
    return PositiveDefinite(rate) if is_matrix(rate) else sp.Gt(rate, 0, evaluate=False)


@rule("Likelihood equations in vectors")
def derive_mle_from_vector_equations(goal: MaximumLikelihood, solver: Solver) -> Step[MleSolution]:
    """A differentiable log-likelihood has zero score at an interior maximum. If it is concave,
    every root of the score is a global maximum.
    """
    model = goal.model
    is_smooth = all(len(f.family.pieces) == 1 or f.family.discrete for f in model.factors)
    if (
        list_support_conditions(model)
        or not is_smooth
        or any(p.is_integer for p in model.parameters)
    ):
        raise DeclinedError("the log-likelihood is not differentiable at every point")
    with suppress(NotApplicableError):
        maximize_objective(solver.require_step(LogLikelihood(model)).value, model.parameters, model)
        # A normal or Wishart kernel has no stationary point except its maximum in closed form.
        raise DeclinedError("the sum of squares of the residuals was not shown to be invertible")
    score = solver(Score(model))
    lines: list[Line] = [
        make_sentence("By {}, a maximum inside the parameter space solves", score),
        *(make_equation(equation, 0, key=True) for equation in score.value),
    ]
    if curvature := _find_negative_curvature(model):
        template = (
            "No closed form is found. Since {} and the predictor is linear, the log-likelihood is "
            "concave, so any root is a global maximum."
        )
        lines.append(make_sentence(template, curvature))
    else:
        lines.append(
            make_sentence("No closed form is found. Take the root of greatest likelihood.")
        )
    otherwise = make_sentence("the likelihood has no maximum inside it")
    values = {parameter: parameter for parameter in model.parameters}
    solution = MleSolution(values, model.parameters, score.value, otherwise, bool(curvature))
    return Step(solution, tuple(lines))


def _find_negative_curvature(model: StatisticalModel) -> Line | None:
    """Return the statement that log f is concave in its one linear predictor, if that is so."""
    factor, *others = model.factors
    if others or is_matrix(factor.variable):
        return None
    view = build_scalar_view(model, factor, is_regression=True)
    eta, *others = view.model.parameters
    predictor = view.restore(eta)
    if (
        others
        or len(model.parameters) > 1
        or not find_normal_kernel(predictor**2, *model.parameters)
    ):
        return None
    domain = view.model.domain
    second = simplify(differentiate_log_density(view.factor, view.model, eta, eta), domain)
    if not domain.is_nonpositive(second):
        return None
    name = Partial(sp.log(make_label("density", factor.variable), evaluate=False), eta, eta)
    return make_sentence("{}", Run(name, "=", second, "<=", 0))


def _check_mle(goal: MaximumLikelihood, step: Step[MleSolution]) -> Sequence[Check]:
    if step.value.is_closed_form:
        return (check_matrix_maximum(goal.model, step.value.values, step.conditions),)
    (score,) = step.uses
    if step.value.equations != score.value:
        raise RefutedError("the equations are not the score equations")
    return [Check(check.kind, check.description) for check in score.checks]


def substitute_estimates(
    target: sp.Expr, model: StatisticalModel, values: Mapping[sp.Symbol, sp.Expr]
) -> sp.Expr:
    """Return `target` at the estimates `values`."""
    if target in values:
        return values[target]
    return simplify_matrix(target.xreplace(values), model, list_residual_sums(model, values))


def read_estimate(target: sp.Expr, model: StatisticalModel, solution: MleSolution) -> Answer:
    if solution.is_closed_form:
        return substitute_estimates(target, model, solution.values)
    return Implicit(solution.equations, None if target.is_Symbol else target, solution.otherwise)


@rule("Invariance of maximum likelihood in vectors")
def derive_target_mle(goal: TargetMle, solver: Solver) -> Step[Answer]:
    """The maximum likelihood estimator of τ(θ) is τ(θ̂)."""
    model, target = goal.model, goal.target.value
    fitted: Step[Any] = solver(MaximumLikelihood(model))
    answer = read_estimate(target, model, fitted.value)
    values = [answer] if isinstance(answer, sp.Expr) else []
    lines = (
        make_sentence(
            "By {} and the invariance of maximum likelihood, the MLE of {} is", fitted, target
        ),
        make_equation(mark_estimates(target, model), *values, key=True),
        *define_covariances(*values),
    )
    return Step(answer, lines, list_inverse_conditions(model, target), random=True)


def check_estimate(
    model: StatisticalModel, target: sp.Expr, answer: Answer, fitted: Step[MleSolution]
) -> None:
    """Require that `answer` is `target` at the maximum in `fitted`."""
    solution = fitted.value
    if not solution.is_closed_form:
        if answer != read_estimate(target, model, solution):
            raise RefutedError("the equations are not those of the maximum")
    elif answer != (expected := target.xreplace(solution.values)):
        check_matrices_equal(answer, expected, model, fitted.conditions)


def _check_target_mle(goal: TargetMle, step: Step[Answer]) -> Sequence[Check]:
    (fitted,) = step.uses
    check_estimate(goal.model, goal.target.value, step.value, fitted)
    return [Check(check.kind, check.description) for check in fitted.checks]


MLE = MatrixTheory((derive_mle_by_completing_squares, derive_mle_from_vector_equations), _check_mle)
TARGET_MLE = MatrixTheory((derive_target_mle,), _check_target_mle)

"""Best unbiased estimators in a matrix model, and whether they attain the Cramér–Rao bound."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Variance
from symstat.algebra.matrix.moments import is_random
from symstat.algebra.matrix.nodes import SampleCovariance, get_shape, make_matrix_label
from symstat.algebra.matrix.normal_form import (
    factor_scalar,
    is_zero_matrix,
    list_monomials,
    reduce_inverses,
)
from symstat.engine.solver import DeclinedError, MatrixTheory, Solver, check_hypotheses, rule
from symstat.engine.step import Check, Hypothesis, Line, Step, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.theory.attainment import AttainmentResult, BoundAttainment
from symstat.theory.cramer_rao import CramerRaoBound
from symstat.theory.estimators.accuracy import StatisticVariance
from symstat.theory.matrix.estimators import (
    MeanCalculator,
    create_calculator,
    describe_unit_moments,
    list_fixed_inverses,
)
from symstat.theory.matrix.statistics import (
    define_covariances,
    list_inverse_conditions,
    list_residual_sums,
    mark_estimates,
    simplify_matrix,
)
from symstat.theory.mle.goal import MaximumLikelihood
from symstat.theory.sufficiency.complete import Completeness
from symstat.theory.sufficiency.sufficient import MinimalSufficient
from symstat.theory.umvue.goal import Umvue
from symstat.theory.umvue.part import choose_estimator_name
from symstat.theory.umvue.variance import UmvueVariance
from symstat.verification.matrix.equality import are_equal_on_instances
from symstat.verification.matrix.moments import check_matrix_mean

_MAX_MONOMIAL_COUNT = 8


@rule("Lehmann–Scheffé by correcting the MLE")
def derive_umvue_from_mle(goal: Umvue, solver: Solver) -> Step[sp.Expr]:
    """An unbiased function of a complete sufficient statistic is the UMVUE. If the means of some
    functions of the MLE are linear in the same functions of θ, a linear combination is unbiased.
    """
    model, target = goal.model, goal.target.value
    sufficient = solver(MinimalSufficient(model))
    solver(Completeness(model))
    fitted: Step[Any] = solver.require_step(MaximumLikelihood(model))
    if not fitted.value.is_closed_form:
        raise DeclinedError("no unbiased estimator was found, since the MLE has no closed form")
    calculator, estimates = create_calculator(model, solver), fitted.value.values
    coefficients = _collect_monomials(target, model)
    means = _compute_monomial_means(list(coefficients), estimates, calculator)
    weights = _solve_for_weights(coefficients, means, model)
    combination = sp.Add(*(weight * monomial for monomial, weight in weights.items()))
    groups = list_residual_sums(model, estimates)
    value = simplify_matrix(combination.xreplace(estimates), model, groups)
    lines: list[Line] = [
        make_sentence("Start from the maximum likelihood estimator"),
        *(
            make_equation(mark_estimates(p, model), estimates[p])
            for p in estimates
            if sp.Tuple(*means).has(p)
        ),
        *(calculator.lines or [describe_unit_moments(calculator)]),
        make_sentence("So"),
    ]
    lines += (
        make_equation(Expectation(mark_estimates(monomial, model)), simplify_matrix(mean, model))
        for monomial, mean in means.items()
        if model.has_parameter(monomial)
    )
    name = make_matrix_label(choose_estimator_name(model, goal.target), target)
    lines += [
        make_sentence("and an unbiased estimator of {} is", target),
        make_equation(
            name, mark_estimates(simplify_matrix(combination, model), model), value, key=True
        ),
        *define_covariances(value),
        make_sentence(
            "It is a function of the complete sufficient statistic {}, so by the Lehmann–Scheffé "
            "theorem it is the UMVUE.",
            sufficient,
        ),
    ]
    denominators = {
        f.base
        for f in value.atoms(sp.Pow)
        if f.exp.is_negative and not (f.base.is_positive or is_random(f.base))
    }
    if value.has(SampleCovariance):
        denominators |= {s.observations.size - 1 for s in value.atoms(SampleCovariance)}
    conditions = (
        *calculator.conditions,
        *list_inverse_conditions(model, *list_fixed_inverses(value)),
        *(sp.Gt(f, 0) if f.is_integer else sp.Ne(f, 0) for f in sp.ordered(denominators)),
    )
    return Step(
        value, tuple(lines), model.assumptions.remove_implied_conditions(conditions), random=True
    )


def _collect_monomials(expr: sp.Expr, model: StatisticalModel) -> dict[sp.Expr, sp.Expr]:
    """Return the scalar coefficient, free of parameters, of each monomial of `expr`."""
    coefficients: dict[sp.Expr, sp.Expr] = {}
    for scalar, chain in list_monomials(expr):
        parametric, fixed = sp.sift(sp.Mul.make_args(scalar), model.has_parameter, binary=True)
        monomial = sp.Mul(*parametric, *chain)
        coefficients[monomial] = coefficients.get(monomial, 0) + sp.Mul(*fixed)
    return coefficients


def _compute_monomial_means(
    monomials: list[sp.Expr], estimates: Mapping[sp.Symbol, sp.Expr], calculator: MeanCalculator
) -> dict[sp.Expr, sp.Expr]:
    """Return the mean of each monomial at the `estimates`, and of each that those means contain."""
    means = {}
    for monomial in monomials:
        means[monomial] = reduce_inverses(calculator.compute_mean(monomial.xreplace(estimates)))
        monomials += [
            m for m in _collect_monomials(means[monomial], calculator.model) if m not in monomials
        ]
        if len(monomials) > _MAX_MONOMIAL_COUNT:
            raise DeclinedError(
                "correcting the bias of the MLE does not end in finitely many terms"
            )
    return means


def _solve_for_weights(
    target: Mapping[sp.Expr, sp.Expr], means: Mapping[sp.Expr, sp.Expr], model: StatisticalModel
) -> dict[sp.Expr, sp.Expr]:
    columns = [_collect_monomials(mean, model) for mean in means.values()]
    matrix = sp.Matrix([[column.get(monomial, 0) for column in columns] for monomial in means])
    if factor_scalar(matrix.det(method="berkowitz")) == 0:
        raise DeclinedError("no combination of functions of the MLE is unbiased")
    weights = matrix.LUsolve(sp.Matrix([target.get(monomial, 0) for monomial in means]))
    return dict(zip(means, map(factor_scalar, weights), strict=True))


def _check_umvue(goal: Umvue, step: Step[sp.Expr]) -> Sequence[Check]:
    return (check_matrix_mean(goal.model, step.value, goal.target.value, step.conditions),)


@rule("Variance of a vector UMVUE")
def derive_umvue_variance(goal: UmvueVariance, solver: Solver) -> Step[sp.Expr]:
    """The variance of the UMVUE is that of its formula."""
    estimator = solver(Umvue(goal.model, goal.target))
    variance = solver.require_step(StatisticVariance(goal.model, estimator.value))
    solver.use_value(variance)
    *lines, equation = variance.lines
    if get_shape(goal.target.value)[1] == 1:
        name = sp.Symbol(choose_estimator_name(goal.model, goal.target))
        equation = make_equation(Variance(name), variance.value, key=True)
    return Step(variance.value, (*lines, equation), random=True)


def _check_variance(goal: UmvueVariance, step: Step[sp.Expr]) -> Sequence[Check]:
    return step.uses[-1].checks


@rule("Attainment by the UMVUE")
def decide_attainment(goal: BoundAttainment, solver: Solver) -> Step[AttainmentResult]:
    """Some unbiased estimator attains the bound exactly if the UMVUE does."""
    bound: Step[Any] = solver(CramerRaoBound(goal.model, goal.target))
    variance: Step[Any] = solver(UmvueVariance(goal.model, goal.target))
    is_attained = is_zero_matrix(variance.value - bound.value)
    template = (
        "The variance {} of the UMVUE equals the bound {}, which is therefore attained."
        if is_attained
        else "Even the variance {} of the UMVUE exceeds the bound {}, so it is not attained."
    )
    return Step(AttainmentResult(is_attained), (make_sentence(template, variance, bound),))


def _check_attainment(goal: BoundAttainment, step: Step[AttainmentResult]) -> Sequence[Check]:
    bound, variance = (used.value for used in step.uses)
    is_equal = are_equal_on_instances(variance, bound, goal.model, step.conditions)
    verb = "equals" if step.value.attained else "differs from"
    statement = make_sentence(f"the least variance {verb} the bound at test points")
    if is_equal and not step.value.attained:
        raise DeclinedError("the least variance was not shown to equal the bound")
    return (check_hypotheses(Hypothesis(statement, is_equal == step.value.attained)),)


UMVUE = MatrixTheory((derive_umvue_from_mle,), _check_umvue)
UMVUE_VARIANCE = MatrixTheory((derive_umvue_variance,), _check_variance)
ATTAINMENT = MatrixTheory((decide_attainment,), _check_attainment)

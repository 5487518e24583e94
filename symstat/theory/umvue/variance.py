"""The variance of the UMVUE, and how it compares with the Cramér–Rao bound."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Expectation, Terms, Variance
from symstat.algebra.functions import Indicator
from symstat.algebra.refine import refine_branches
from symstat.algebra.simplify import compute_cost, is_zero, simplify
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import Check, Line, Sentence, Step, make_equation, make_sentence
from symstat.models.model import StatisticalModel, Target
from symstat.records import record
from symstat.theory.cramer_rao import CramerRaoBound
from symstat.theory.sufficiency.sufficient import MinimalSufficient
from symstat.theory.umvue.both_endpoints import BothEndpointsPart
from symstat.theory.umvue.counts import CountsPart
from symstat.theory.umvue.decomposition import IndependentParts, StatisticDecomposition
from symstat.theory.umvue.finite import compute_mean_by_enumeration
from symstat.theory.umvue.goal import (
    Umvue,
    UmvueResult,
    derive_umvue_by_linear_system,
    derive_umvue_by_rescaling,
    derive_umvue_from_bound,
    find_unbiased_function,
    restore_conditions,
    restore_lines,
)
from symstat.theory.umvue.part import (
    CoordinateContext,
    DerivedFormula,
    StatisticPart,
    apply_by_cases,
    choose_estimator_name,
    standardize_quantiles,
)
from symstat.verification.expectation import check_divergence
from symstat.verification.umvue import check_estimator_variance, is_greater_somewhere


@record
class UmvueVariance(Goal[UmvueResult]):
    model: StatisticalModel
    target: Target
    matrix_theory = "symstat.theory.matrix.umvue:UMVUE_VARIANCE"

    def list_rules(self) -> Sequence[Rule[Any, UmvueResult]]:
        return (derive_umvue_variance,)

    def check(self, step: Step[UmvueResult]) -> Sequence[Check]:
        if isinstance(step.value, Nonexistent):
            return ()
        claim = (self.model, step.uses[0].value, self.target.value, step.value, step.conditions)
        return (check_estimator_variance(*claim),)


def compute_mean_over_parts(parts: IndependentParts, function: sp.Expr) -> DerivedFormula:
    """Return the mean of `function` over independent `parts`. One may remain as an integral or a
    sum.
    """
    context, conditions, unevaluated_parts = parts.context, list[sp.Basic](), list[StatisticPart]()
    for part in parts.parts:
        part_symbols = list(dict(part.statistics))
        if not function.has(*part_symbols):
            continue
        try:
            derivation = apply_by_cases(function, part_symbols, context, part.compute_mean)
        except DeclinedError:
            unevaluated_parts.append(part)
        else:
            function = derivation.value
            conditions += derivation.conditions
    if len(unevaluated_parts) > 1 or sp.Tuple(*conditions).has(*parts.statistics):
        raise DeclinedError("the mean of the estimator's square has no closed form that was found")
    return DerivedFormula(
        _build_mean_integral(function, unevaluated_parts[0], context)
        if unevaluated_parts
        else function,
        (),
        tuple(conditions),
    )


def _build_mean_integral(
    function: sp.Expr, part: StatisticPart, context: CoordinateContext
) -> sp.Expr:
    growing_series = (
        h for h in function.atoms(sp.hyper) if not context.assumptions.is_nonpositive(h.argument)
    )
    if any(series.has(part.symbol) for series in growing_series):
        raise DeclinedError("the mean of the estimator's square was not shown to be finite")
    family = part.build_family(context)
    t = part.create_value_symbol(context)
    low, cases = family.low, sp.piecewise_fold(function)
    if isinstance(cases, sp.Piecewise) and len(cases.args) == 2 and cases.args[1].expr == 0:
        start = cases.args[0].cond
        if (
            isinstance(start, sp.Gt | sp.Lt)
            and start.gts == part.symbol
            and context.assumptions.is_nonnegative(start.lts - low)
        ):
            function, low = cases.args[0].expr, start.lts
    integrand = (
        context.format_in_parameters(function) * context.format_in_parameters(family.density)
    ).subs(part.symbol, t)
    return (sp.Sum if family.discrete else sp.Integral)(
        integrand, (t, context.format_in_parameters(low), context.format_in_parameters(family.high))
    )


def _sum_polynomial(square: sp.Expr, assumptions: Assumptions, solver: Solver) -> sp.Expr | None:
    """Return the closed form of `square` if it is a sum of polynomial terms."""
    from symstat.calculus.summation.summation import DefiniteSum

    if not (isinstance(square, sp.Sum) and square.function.is_polynomial(*square.variables)):
        return None
    t, low, high = square.limits[0]
    total = solver.try_solve(DefiniteSum(square.function, t, low, high, assumptions))
    return total.value if total and isinstance(total.value, sp.Expr) else None


@rule("The variance of the UMVUE")
def derive_umvue_variance(goal: UmvueVariance, solver: Solver) -> Step[UmvueResult]:
    """The variance of an unbiased estimator is the mean of its square, less the square of the
    target.
    """
    model, target = goal.model, goal.target.value
    umvue, name = solver(Umvue(model, goal.target)), choose_estimator_name(model, goal.target)
    if isinstance(umvue.value, Nonexistent):
        return Step(Nonexistent(make_sentence("there is no unbiased estimator")))
    if umvue.rule == derive_umvue_from_bound.name:
        bound = solver(CramerRaoBound(model, goal.target))
        lines = (
            make_sentence("Its variance is the bound {}:", bound),
            make_equation(Variance(sp.Symbol(name)), bound.value, key=True),
        )
        return Step(bound.value, lines, random=True)
    if umvue.rule == derive_umvue_by_rescaling.name:
        from symstat.theory.estimators.accuracy import StatisticVariance

        moments = solver(StatisticVariance(model, umvue.value))
        if isinstance(moments.value, Nonexistent):
            return Step(moments.value, routine=True, checks=moments.checks)
        chain = make_equation(Variance(sp.Symbol(name)), moments.value, key=True)
        return Step(moments.value, (make_sentence("By {},", moments), chain), random=True)
    if umvue.rule == derive_umvue_by_linear_system.name:
        variance = simplify(
            compute_mean_by_enumeration(
                model, umvue.value**2, solver(MinimalSufficient(model)).value
            )
            - target**2,
            model.assumptions,
        )
        chain = make_equation(Variance(sp.Symbol(name)), variance, key=True)
        lines = (
            make_sentence("Summing over the values of the statistic, the variance of {} is", umvue),
            chain,
        )
        return Step(
            variance,
            (*lines, *_compare_with_bound(goal, variance, model.assumptions, solver)),
            random=True,
        )
    parts = solver(StatisticDecomposition(model)).value
    function = find_unbiased_function(parts, target).value
    context = parts.context.assume(*(c for c in umvue.conditions if not model.has_parameter(c)))
    parts = replace(parts, context=context)
    # An indicator is its own square.
    is_indicator = isinstance(function, Indicator)
    second = (
        DerivedFormula(context.to_coordinates(target))
        if is_indicator
        else compute_mean_over_parts(parts, function**2)
    )
    if any(context.assumptions.decide(condition) is False for condition in second.conditions):
        return _build_infinite_variance_step(parts, function, umvue)
    conditions = restore_conditions(second.conditions, context)
    assumptions = model.assumptions.add_conditions(*umvue.conditions, *conditions)
    square = context.to_parameters(second.value)
    if square.has(sp.Integral, sp.Sum):
        variance = square - target**2
        if (total := _sum_polynomial(square, assumptions, solver)) is not None:
            variance = simplify(total - target**2, assumptions)
    else:
        square = context.format_in_parameters(second.value)
        variance = _simplify_variance(
            square,
            standardize_quantiles(target),
            assumptions.add_conditions(*context.model.assumptions.conditions),
        )
    calculation = _explain_variance(parts, function, name, square, variance, target, assumptions)
    variance = variance.xreplace(parts.products)
    comparison = _compare_with_bound(goal, variance, assumptions, solver)
    return Step(variance, (*calculation, *comparison), conditions, random=True)


def _explain_variance(
    parts: IndependentParts,
    function: sp.Expr,
    name: str,
    square: sp.Expr,
    variance: sp.Expr,
    target: sp.Expr,
    assumptions: Assumptions,
) -> tuple[Line, ...]:
    derivatives = {t: function.diff(t) for t in parts.statistics if function.has(t)}
    linear = not function.has(sp.Piecewise, Indicator, sp.Sum) and not sp.Tuple(
        *derivatives.values()
    ).has(*derivatives)
    estimator, sides = sp.Symbol(name), list[sp.Expr]()
    intro = make_sentence("Its variance is")
    if not linear or any(isinstance(part, BothEndpointsPart | CountsPart) for part in parts.parts):
        constant, random = function.as_independent(*parts.statistics, as_Add=False)
        second_moment = Expectation(estimator**2)
        if compute_cost(random) < 8:
            second_moment = constant**2 * Expectation(random**2)
        sides = [Terms(second_moment, -(target**2))]
        if (
            compute_cost(square) < 25
            and square - target**2 != variance
            and not square.has(sp.Piecewise)
        ):
            sides.append(Terms(square, -(target**2)))
    elif derivatives:
        weights = {t: simplify(derivative**2, assumptions) for t, derivative in derivatives.items()}
        sides = [sp.Add(*(weight * Variance(t) for t, weight in weights.items()))]
        (t, weight), *others = weights.items()
        if others:
            intro = make_sentence("By independence, its variance is")
        elif weight != 1:
            intro = make_sentence("Since {},", make_equation(Variance(t), variance / weight))
    calculation = make_equation(Variance(estimator), *sides, variance, key=True)
    return restore_lines((intro, calculation), parts, name)


def _simplify_variance(square: sp.Expr, target: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Return the variance in the cases of `target`, as a multiple of its square if that is
    shorter.
    """
    if target.has(sp.Piecewise) and isinstance(cases := sp.piecewise_fold(target), sp.Piecewise):
        branches = []
        for value, condition in cases.args:
            # The variance is continuous, so the boundaries between cases can be left out.
            branch_assumptions = assumptions.add_conditions(condition).make_strict()
            branches.append(
                (
                    _simplify_variance(
                        refine_branches(square, branch_assumptions), value, branch_assumptions
                    ),
                    condition,
                )
            )
            assumptions = assumptions.add_conditions(~condition)
        return sp.Piecewise(*branches)
    variance = simplify(sp.piecewise_fold(square - target**2), assumptions)
    if (
        not assumptions.is_nonzero(target)
        or target.is_Add
        or not variance.has(sp.exp, sp.gamma, sp.hyper)
    ):
        return variance
    return min(
        variance, target**2 * (simplify(square / target**2, assumptions) - 1), key=compute_cost
    )


def _build_infinite_variance_step(
    parts: IndependentParts, function: sp.Expr, umvue: Step[UmvueResult]
) -> Step[UmvueResult]:
    """Return the step for a sample too small for the squared estimator to have a mean."""
    used = [part for part in parts.parts if function.has(*dict(part.statistics))]
    if len(used) > 1:
        raise DeclinedError("the sample is too small for the moments that the variance needs")
    family, context = used[0].build_family(parts.context), parts.context
    claim = make_sentence("the divergence of the mean of the square")
    witness = check_divergence(
        family.subs(dict(context.coordinates)), function**2, context.model, claim=claim
    )
    explanation = make_sentence(
        "In a sample this small the integral for the mean of the square of {} diverges, so the "
        "variance is infinite.",
        umvue,
    )
    return Step(
        Nonexistent(make_sentence("the variance is infinite")), (explanation,), checks=(witness,)
    )


def _compare_with_bound(
    goal: UmvueVariance, variance: sp.Expr, assumptions: Assumptions, solver: Solver
) -> list[Sentence]:
    bound = solver.try_solve(CramerRaoBound(goal.model, goal.target))
    if bound is None:
        return []
    if isinstance(bound.value, Nonexistent):
        return [make_sentence("The Cramér–Rao inequality does not apply here.")]
    if variance.has(sp.Integral, sp.Sum):
        return [make_sentence("The Cramér–Rao bound is {}.", bound.value)]
    if is_greater_somewhere(variance, bound.value, replace(goal.model, assumptions=assumptions)):
        return [make_sentence("This exceeds the Cramér–Rao bound {}.", bound.value)]
    if is_zero(variance - bound.value, assumptions):
        return [make_sentence("This is the Cramér–Rao bound: the estimator is efficient.")]
    return [make_sentence("The Cramér–Rao bound is {}.", bound.value)]

"""Normalization of a kernel, one parameter at a time, by recognizing or integrating it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice, permutations
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import Law
from symstat.algebra.refine import compute_log
from symstat.algebra.sample import Summary
from symstat.algebra.simplify import simplify
from symstat.builder.named_families import build_named_family, instantiate_entry
from symstat.builder.unresolved_family import make_real_symbol
from symstat.calculus.inequalities import solve_as_bound
from symstat.calculus.singularities import list_pole_conditions, remove_limit_cases
from symstat.calculus.summation.summation import DefiniteSum
from symstat.distributions import catalog
from symstat.distributions.recognition.catalog_matching import identify_distribution
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, NotApplicableError, Solver
from symstat.engine.step import Step
from symstat.models.family import Family
from symstat.probability.expectation import DefiniteIntegral
from symstat.probability.tower_property import build_unevaluated_integral
from symstat.records import record
from symstat.theory.bayes.joint_distribution import ParameterFactor
from symstat.theory.bayes.kernel import has_unevaluated_integral, split_kernel

_MAX_INTEGRATION_ORDERS = 6


@record
class IntegrationStage:
    """One parameter integrated out: its kernel, its distribution, and the integral if one was
    needed.
    """

    kernel: Family
    factor: ParameterFactor
    integral: Step[Any] | None = None


@record
class NormalizedKernel:
    """The stages, the logarithm of the total integral, and the conditions for it to be finite."""

    stages: tuple[IntegrationStage, ...]
    logarithm: sp.Expr
    assumptions: Assumptions
    conditions: tuple[sp.Basic, ...] = ()

    @property
    def factors(self) -> tuple[ParameterFactor, ...]:
        return tuple(stage.factor for stage in self.stages)

    @property
    def unevaluated_count(self) -> int:
        return sum(not factor.has_closed_form for factor in self.factors)


@record
class DivergentKernel:
    """A kernel with an infinite integral, and the step that proves it."""

    kernel: Family
    proof: Step[Any]


def normalize_kernel(
    logarithm: sp.Expr,
    parameters: Sequence[sp.Symbol],
    discrete_parameters: Collection[sp.Symbol],
    assumptions: Assumptions,
    solver: Solver,
    any_order: bool = True,
) -> NormalizedKernel | DivergentKernel:
    """Normalize exp(`logarithm`) in the first order of `parameters` that gives closed forms.

    `discrete_parameters` range over integers.
    """
    partial_results: list[NormalizedKernel] = []
    failure: DeclinedError = NotApplicableError()
    for order in islice(permutations(parameters), _MAX_INTEGRATION_ORDERS if any_order else 1):
        try:
            outcome = _integrate_in_order(
                NormalizedKernel((), logarithm, assumptions), order, discrete_parameters, solver
            )
        except DeclinedError as declined:
            failure = declined
            continue
        if isinstance(outcome, DivergentKernel) or not outcome.unevaluated_count:
            return outcome
        partial_results.append(outcome)
    if not partial_results:
        raise failure
    return min(partial_results, key=lambda outcome: outcome.unevaluated_count)


def _integrate_in_order(
    state: NormalizedKernel,
    order: Sequence[sp.Symbol],
    discrete_parameters: Collection[sp.Symbol],
    solver: Solver,
) -> NormalizedKernel | DivergentKernel:
    for index, theta in enumerate(order):
        if state.unevaluated_count:
            raise DeclinedError(
                "no closed form was found for an integral over {}", order[index - 1]
            )
        low, high, assumptions = compute_parameter_range(theta, state.assumptions)
        interior_assumptions = state.assumptions.make_strict()
        # An endpoint of a later parameter's range has probability zero, unless the parameter is
        # discrete.
        later = [other for other in order[index + 1 :] if other not in discrete_parameters]
        assumptions = assumptions.add_conditions(
            *(c for c in assumptions.make_strict().conditions if c.has(*later))
        )
        constant, kernel = split_kernel(state.logarithm, [theta], interior_assumptions)
        family = Family.create_smooth(theta, kernel, low, high, theta in discrete_parameters)
        outcome = _recognize_kernel(family, assumptions) or _integrate_kernel(
            family, assumptions, solver
        )
        if isinstance(outcome, DivergentKernel):
            return outcome
        stage, logarithm, required_conditions = outcome
        if any(condition.has(*order[index:]) for condition in required_conditions):
            raise DeclinedError(
                "the integral over {} is finite only where {}", theta, required_conditions
            )
        state = NormalizedKernel(
            (*state.stages, stage),
            constant + logarithm,
            assumptions.add_conditions(*required_conditions),
            (*state.conditions, *required_conditions),
        )
    return state


def integrate_named_kernels(
    logarithm: sp.Expr, factors: Sequence[ParameterFactor], assumptions: Assumptions
) -> NormalizedKernel | None:
    """Integrate over the variables of `factors`, or return None unless each kernel is a named
    one.
    """
    state = NormalizedKernel((), logarithm, assumptions)
    for index, factor in enumerate(factors):
        family = factor.family
        later = state.assumptions.add_conditions(
            *(c for f in factors[index + 1 :] for c in f.family.support)
        )
        constant, kernel = split_kernel(
            state.logarithm, [family.variable], later.add_conditions(*family.support)
        )
        outcome = _recognize_kernel(
            Family.create_smooth(family.variable, kernel, family.low, family.high, family.discrete),
            later,
        )
        if outcome is None or outcome[2]:
            return None
        state = NormalizedKernel((*state.stages, outcome[0]), constant + outcome[1], assumptions)
    return state


def compute_parameter_range(
    theta: sp.Symbol, assumptions: Assumptions
) -> tuple[sp.Expr, sp.Expr, Assumptions]:
    """Return the endpoints of the range of `theta`, and the assumptions on the other symbols."""
    assumptions = Assumptions(
        tuple(solve_as_bound(c, theta, assumptions) for c in assumptions.conditions)
    )
    bounds = assumptions.compute_bounds(theta)
    others = assumptions.drop_conditions_on(theta)
    bounds = replace(
        bounds,
        low=_select_binding_bound(bounds.low, sp.Max, others),
        high=_select_binding_bound(bounds.high, sp.Min, others),
    )
    sides = ((sp.Gt, sp.Ge, bounds.low), (sp.Lt, sp.Le, bounds.high))
    strict = [
        side[int(bool(theta.is_integer))](theta, side[2], evaluate=False)
        for side in sides
        if not side[2].is_infinite
    ]
    for condition in assumptions.conditions:
        holds = others.add_conditions(*strict).decide(condition)
        if theta in condition.free_symbols and not holds and not isinstance(condition, sp.Ne):
            raise DeclinedError("the range of {} is not an interval with known endpoints", theta)
    lows, highs = _list_bounds(bounds.low, sp.Max), _list_bounds(bounds.high, sp.Min)
    less_than = sp.Le if theta.is_integer else sp.Lt
    return (
        bounds.low,
        bounds.high,
        others.add_conditions(*(less_than(a, b) for a in lows for b in highs)),
    )


def _select_binding_bound(bound: sp.Expr, extreme: Any, assumptions: Assumptions) -> sp.Expr:
    """Return the argument of `bound` that implies the others. A tie has probability zero."""
    bounds, side = _list_bounds(bound, extreme), 1 if extreme is sp.Max else -1
    return next(
        (a for a in bounds if all(assumptions.is_nonnegative(side * (a - b)) for b in bounds)),
        bound,
    )


def _list_bounds(bound: sp.Expr, extreme: Any) -> tuple[sp.Expr, ...]:
    return () if bound.is_infinite else bound.args if isinstance(bound, extreme) else (bound,)


def list_argument_conditions(distribution: Law) -> list[sp.Basic]:
    """Return the conditions that the arguments of `distribution` must satisfy."""
    unresolved = instantiate_entry(
        catalog.get_entry(distribution.family).bind(distribution.arguments), make_real_symbol("x_")
    )
    conditions = (requirement.condition for requirement in unresolved.requirements)
    return [condition for condition in conditions if condition is not sp.true]


StageOutcome = tuple[IntegrationStage, sp.Expr, tuple[sp.Basic, ...]]


def _recognize_kernel(kernel: Family, assumptions: Assumptions) -> StageOutcome | None:
    """Match `kernel` to a multiple of a named density; that multiple is its integral."""
    distribution = (
        None
        if kernel.density.has(Summary)
        else identify_distribution(kernel, assumptions, common_only=True)
    )
    if distribution is None or not all(
        c.is_Relational for c in list_argument_conditions(distribution)
    ):
        return None
    required_conditions = assumptions.remove_implied_conditions(
        list_argument_conditions(distribution)
    )
    assumptions = assumptions.add_conditions(*required_conditions)
    family = build_named_family(distribution, kernel.variable, assumptions)
    interior_assumptions = assumptions.add_conditions(*family.support)
    difference = compute_log(kernel.density, interior_assumptions) - compute_log(
        family.density, interior_assumptions
    )
    logarithm, remainder = split_kernel(difference, [kernel.variable], interior_assumptions)
    if remainder != 1:
        ratio = simplify(kernel.density / family.density, interior_assumptions)
        if ratio.has(kernel.variable):
            return None
        logarithm = compute_log(ratio, assumptions)
    return (
        IntegrationStage(kernel, ParameterFactor(family, distribution)),
        logarithm,
        required_conditions,
    )


def _integrate_kernel(
    kernel: Family, assumptions: Assumptions, solver: Solver
) -> StageOutcome | DivergentKernel:
    step = None
    if not kernel.density.has(Summary):
        goal_type = DefiniteSum if kernel.discrete else DefiniteIntegral
        goal: Goal[Any] = goal_type(
            kernel.density, kernel.variable, kernel.low, kernel.high, assumptions
        )
        step = solver.try_solve(goal)
    if step is not None and isinstance(step.value, Nonexistent):
        return DivergentKernel(kernel, step)
    has_closed_form = step is not None and not has_unevaluated_integral(step.value)
    required_conditions = step.conditions if step else ()
    total = (
        step.value
        if step and has_closed_form
        else build_unevaluated_integral(kernel.density, kernel)
    )
    if remove_limit_cases(total) != total:
        # A special case of the constant would propagate into every later formula.
        total = remove_limit_cases(total)
        required_conditions = (
            *required_conditions,
            *list_pole_conditions(total, assumptions.add_conditions(*required_conditions)),
        )
    assumptions = assumptions.add_conditions(*required_conditions)
    piece = replace(kernel.pieces[0], density=kernel.density / total)
    family = Family(kernel.variable, piece.density, (piece,))
    logarithm = (
        compute_log(total, assumptions) if has_closed_form else sp.log(total, evaluate=False)
    )
    distribution = identify_distribution(kernel, assumptions) if has_closed_form else None
    if distribution is not None and not all(
        map(assumptions.decide, list_argument_conditions(distribution))
    ):
        distribution = None
    return (
        IntegrationStage(kernel, ParameterFactor(family, distribution), step),
        logarithm,
        required_conditions,
    )

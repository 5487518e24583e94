"""The expectation of a formula in the variables of any model."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.deadline import ComputationAbortedError
from symstat.algebra.display_nodes import Expectation, Given
from symstat.algebra.refine import compute_log
from symstat.algebra.sample import SampleSum, Summary
from symstat.algebra.simplify import simplify
from symstat.algebra.sums import rewrite_as_sums, sum_over
from symstat.engine.result import Nonexistent
from symstat.engine.solver import (
    DeclinedError,
    Goal,
    NotApplicableError,
    RefutedError,
    Rule,
    Solver,
    rule,
)
from symstat.engine.step import Check, Line, Step, make_equation, make_sentence
from symstat.models.family import Family
from symstat.models.index_set import IndexSet
from symstat.models.model import StatisticalModel
from symstat.probability.derived_means import MeanValue
from symstat.probability.moment_recursion import solve_moment_recursion
from symstat.probability.tower_property import apply_tower_property
from symstat.records import record
from symstat.verification.expected_value import check_expected_value
from symstat.verification.numeric_equality import check_combination


@record
class ExpectedValue(Goal[MeanValue]):
    """E[`expression` | `given`], for a linear combination of sums or a function of one unit.

    The mean of a function of one unit is also conditional on that unit's lags.
    """

    model: StatisticalModel
    expression: sp.Expr
    given: tuple[sp.Symbol, ...] = ()

    def list_rules(self) -> Sequence[Rule[Any, MeanValue]]:
        return (derive_mean_by_conditioning, derive_mean_of_sums)

    def check(self, step: Step[MeanValue]) -> Sequence[Check]:
        if isinstance(step.value, Nonexistent):
            return ()  # The rule has checked the divergence.
        claim = (self.expression, self.given, step.value, step.conditions)
        try:
            return (check_expected_value(self.model, *claim),)
        except (DeclinedError, ComputationAbortedError) as error:
            # The nested quadrature is accurate for polynomials only. Each stage has its own check.
            if isinstance(error, RefutedError) or not step.checks:
                raise
        return check_combination(step, step.checks[-1].value, self.model, step.checks[-1:])


def linearize_in_binary_lags(function: sp.Expr, model: StatisticalModel) -> sp.Expr:
    """Return `function` as a linear function of each lag whose only values are 0 and 1."""
    for lag in model.lag_symbols:
        bounds = {c.rhs for c in model.get_support(lag)}
        if lag.is_integer and bounds == {0, 1} and function.has(lag):
            low, high = (simplify(function.subs(lag, k), model.assumptions) for k in (0, 1))
            function = low * (1 - lag) + high * lag
    return function


def _name_mean(expression: sp.Expr, given: Sequence[sp.Symbol]) -> sp.Expr:
    return Expectation(Given(expression, *given) if given else expression)


@rule("Tower property")
def derive_mean_by_conditioning(goal: ExpectedValue, solver: Solver) -> Step[MeanValue]:
    """E[g(X, Y)] = E[E[g(X, Y) | X]]: average over each variable in turn, given its parents."""
    model, expression = goal.model, goal.expression
    if expression.has(Summary):
        raise NotApplicableError
    factors = [factor for factor in reversed(model.factors) if factor.variable not in goal.given]
    lags = model.lag_symbols
    parents = {p for f in model.factors if f.variable in goal.given for p in f.random_parents}
    if missing := parents.difference(goal.given, lags):
        raise DeclinedError(
            "{} is given, but not its parents {}", goal.given, list(sp.ordered(missing))
        )

    def name_inner_mean(index: int) -> sp.Expr:
        outer = [factor.variable for factor in factors[index + 1 :]]
        return _name_mean(expression, [*goal.given, *outer, *lags])

    support = (c for symbol in (*goal.given, *lags) for c in model.get_support(symbol))
    families = [factor.family for factor in factors]
    assumptions = model.assumptions.add_conditions(*support)
    mean = apply_tower_property(
        expression,
        families,
        assumptions,
        solver,
        name_inner_mean,
        use_distinct_names=model.has_tuples,
    )
    if isinstance(mean.value, Nonexistent):
        return Step(mean.value, mean.lines, checks=mean.checks)
    if sp.Tuple(*mean.conditions).has(*goal.given, *lags):
        raise DeclinedError("the mean of {} is finite only where {}", expression, mean.conditions)
    conditions = mean.conditions
    if _may_cancel_infinite_parts(goal):
        conditions += _require_integrability(goal, families, assumptions)
    value = simplify(mean.value, model.assumptions)
    lines = mean.build_concluding_lines(_name_mean(expression, [*goal.given, *lags]), value)
    if len(mean.averaged) > 1:
        opening = make_sentence("By the tower property, average over {} in turn.", mean.averaged)
        lines = (opening, *lines)
    checks = () if value.has(sp.Integral, sp.Sum) else mean.checks
    return Step(value, lines, conditions, random=True, checks=checks)


def _may_cancel_infinite_parts(goal: ExpectedValue) -> bool:
    """Return whether the iterated mean could be finite although E|g| is not.

    That requires a variable of both signs with unbounded values, whose random parent is averaged
    too. A polynomial of jointly normal variables is integrable.
    """
    model = goal.model
    ancestors = model.list_ancestral_factors(goal.expression.free_symbols)
    factors = [f for f in ancestors if f.variable not in goal.given]
    variables = [f.variable for f in factors]
    has_signed_child = any(
        goal.expression.has(f.variable)
        and not set(f.random_parents).isdisjoint(variables)
        and not (f.variable.is_nonnegative or f.variable.is_nonpositive)
        for f in factors
    )
    if not has_signed_child or model.domain.is_nonnegative(goal.expression):
        return False
    if not any(f.family.low.is_infinite or f.family.high.is_infinite for f in factors):
        return False
    logarithm = sp.Add(*(compute_log(f.family.density, model.domain) for f in factors))
    is_normal = all(f.family.continuous for f in factors) and logarithm.is_polynomial(*variables)
    return not (is_normal and goal.expression.is_polynomial(*variables))


def _require_integrability(
    goal: ExpectedValue, families: Sequence[Family], assumptions: Assumptions
) -> tuple[sp.Basic, ...]:
    """Return conditions under which E|g| is finite, as shown by E[g²] or directly."""
    g, conditions = goal.expression, None
    for bound in (g**2, sp.Abs(g)):
        with suppress(DeclinedError):
            # A solver of its own keeps these steps out of the derivation.
            mean = apply_tower_property(bound, families, assumptions, Solver(), lambda _: g)
            if isinstance(mean.value, sp.Expr) and not mean.value.has(sp.Integral, sp.Sum):
                conditions = mean.conditions
                if not conditions:
                    break
    if conditions is None:
        raise DeclinedError("{} was not shown to be finite", Expectation(sp.Abs(g)))
    return conditions


@rule("Mean of sums over the units")
def derive_mean_of_sums(goal: ExpectedValue, solver: Solver) -> Step[MeanValue]:
    """The mean of a sum is the sum of the means of its terms, whether or not they are dependent."""
    model, expression = goal.model, rewrite_as_sums(goal.expression)
    sums = list(sp.ordered(expression.atoms(SampleSum)))
    symbols = {total: sp.Dummy() for total in sums}
    masked = expression.xreplace(symbols)
    is_nested = masked.has(Summary) or any(total.term.has(Summary) for total in sums)
    is_linear = not any(masked.diff(s).has(*symbols.values()) for s in symbols.values())
    if goal.given or not sums or is_nested or not is_linear:
        raise NotApplicableError
    if masked.has(*(factor.variable for factor in model.factors)):
        raise NotApplicableError
    index_sets = {units.observations: units for units in model.index_sets}
    lines, conditions, means = list[Line](), list[sp.Basic](), {}
    for total in sums:
        units = index_sets[total.observations]
        means[total] = _sum_unit_means(total.term, units, model, solver, lines, conditions)
    value = simplify(expression.xreplace(means), model.assumptions.add_conditions(*conditions))
    lines += [
        make_sentence("Summing over the observations,"),
        make_equation(Expectation(goal.expression), value, key=True),
    ]
    return Step(
        value, tuple(lines), model.assumptions.remove_implied_conditions(conditions), random=True
    )


def _sum_unit_means(
    term: sp.Expr,
    units: IndexSet,
    model: StatisticalModel,
    solver: Solver,
    lines: list[Line],
    conditions: list[sp.Basic],
) -> sp.Expr:
    """Return Σᵢ E[`term`], and append its derivation to `lines` and `conditions`."""

    def derive_unit_mean(function: sp.Expr) -> sp.Expr:
        mean = solver(ExpectedValue(model, function)).value
        if isinstance(mean, Nonexistent):
            raise DeclinedError("{}", mean.reason)
        return linearize_in_binary_lags(mean, model)

    mean = derive_unit_mean(term) if term.has(*units.get_symbols("observed")) else term
    mean = linearize_in_binary_lags(mean, model)
    if not mean.has(*units.get_symbols("lag")):
        return sum_over(mean, units.observations)
    solution = solve_moment_recursion(mean, units, model.assumptions, derive_unit_mean)
    lines += solution.explain_recursion(
        sp.Symbol(model.create_unique_symbol("j", "k").name, integer=True)
    )
    conditions += solution.conditions
    return solution.sum_over_units(units.size)

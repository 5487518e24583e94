"""The goals of an expectation under a family, and of a definite integral."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Expectation
from symstat.calculus.integration.inversion import OpenInterval
from symstat.engine.result import Nonexistent
from symstat.engine.solver import Goal, Rule, Solver, rule
from symstat.engine.step import Check, Line, Step, make_equation, make_sentence
from symstat.models.family import Family
from symstat.probability.derived_means import DerivedMeans, MeanValue
from symstat.probability.expectation_strategies import (
    compute_means_in_interior,
    compute_means_with_fallback,
)
from symstat.records import record
from symstat.verification.expectation import check_divergence, check_expectation, check_integral


@record
class FamilyExpectations(Goal[tuple[MeanValue, ...]]):
    """E[g(X)] for several functions g, with their shared derivation shown once.

    A breakpoint of g at an unknown location is assumed to lie inside the support, which becomes a
    condition. With `everywhere` the value has a case for each location instead.
    """

    family: Family
    integrands: tuple[sp.Expr, ...]
    assumptions: Assumptions
    everywhere: bool = False
    reserved_names: str = ""  # Letters that a substitution must not use.

    def list_rules(self) -> Sequence[Rule[Any, tuple[MeanValue, ...]]]:
        return (derive_means_by_linearity,)

    def check(self, step: Step[tuple[MeanValue, ...]]) -> Sequence[Check]:
        return _build_expectation_checks(
            self.family, self.integrands, step.value, self.assumptions, step.conditions
        )


@record
class FamilyExpectation(Goal[MeanValue]):
    """E[g(X)]: a formula, possibly with an integral or a sum, or `Nonexistent` if it diverges."""

    family: Family
    integrand: sp.Expr
    assumptions: Assumptions
    everywhere: bool = False
    reserved_names: str = ""  # Letters that a substitution must not use.

    def list_rules(self) -> Sequence[Rule[Any, MeanValue]]:
        return (derive_mean_by_definition,)

    def check(self, step: Step[MeanValue]) -> Sequence[Check]:
        return _build_expectation_checks(
            self.family, (self.integrand,), (step.value,), self.assumptions, step.conditions
        )


@record
class DefiniteIntegral(Goal[MeanValue]):
    """A definite integral, with `low` below `high`, or `Nonexistent` if it diverges."""

    integrand: sp.Expr
    variable: sp.Symbol
    low: sp.Expr
    high: sp.Expr
    assumptions: Assumptions

    def list_rules(self) -> Sequence[Rule[Any, MeanValue]]:
        return (derive_integral_by_substitution,)

    def check(self, step: Step[MeanValue]) -> Sequence[Check]:
        formula = None if isinstance(step.value, Nonexistent) else step.value
        limits = (self.variable, self.low, self.high)
        return (
            check_integral(self.integrand, *limits, formula, self.assumptions, step.conditions),
        )


def _build_expectation_checks(
    family: Family,
    integrands: Sequence[sp.Expr],
    means: Sequence[MeanValue],
    assumptions: Assumptions,
    conditions: tuple[sp.Basic, ...],
) -> list[Check]:
    pairs = list(zip(integrands, means, strict=True))
    finite = [(g, mean) for g, mean in pairs if not isinstance(mean, Nonexistent)]
    checks = [
        check_divergence(family, g, assumptions) for g, m in pairs if isinstance(m, Nonexistent)
    ]
    if finite:
        functions, values = (list(column) for column in zip(*finite, strict=True))
        checks.append(check_expectation(family, functions, values, assumptions, conditions))
    return checks


@rule("Expectation")
def derive_mean_by_definition(goal: FamilyExpectation, solver: Solver) -> Step[MeanValue]:
    """E[g(X)] is the integral or sum of g times the density, if that converges absolutely."""
    step = _derive_expectations(
        FamilyExpectations(
            goal.family, (goal.integrand,), goal.assumptions, goal.everywhere, goal.reserved_names
        ),
        solver,
    )
    return Step(step.value[0], step.lines, step.conditions)


@rule("Expectations")
def derive_means_by_linearity(
    goal: FamilyExpectations, solver: Solver
) -> Step[tuple[MeanValue, ...]]:
    """The mean of a linear combination is that combination of the means."""
    return _derive_expectations(goal, solver)


@rule("Integration")
def derive_integral_by_substitution(goal: DefiniteIntegral, solver: Solver) -> Step[MeanValue]:
    """A change of variable turns the integrand into a sum of terms whose integrals are known."""
    from symstat.probability.direct_means import compute_means_directly

    x = goal.variable
    factors = sp.Mul.make_args(goal.integrand)
    sums = [f for f in factors if f.has(x) and (f.is_Add or isinstance(f.as_base_exp()[0], sp.log))]
    outer = sp.Mul(*(f for f in sums if not f.is_polynomial(x) and f.as_base_exp()[1].is_Integer))
    kernel = Family.create_smooth(x, goal.integrand / outer, goal.low, goal.high, discrete=False)
    means = compute_means_directly(kernel, (outer,), goal.assumptions, solver, is_density=False)
    if not means.is_closed_form:
        means = (
            compute_means_in_interior(kernel, (outer,), goal.assumptions, solver, is_density=False)
            or means
        )
    step = _build_means_step(
        [OpenInterval(x, goal.low, goal.high).build_integral(goal.integrand)],
        means,
        goal.assumptions,
        solver,
    )
    return Step(step.value[0], step.lines, step.conditions)


def _derive_expectations(goal: FamilyExpectations, solver: Solver) -> Step[tuple[MeanValue, ...]]:
    family, integrands, assumptions = goal.family, goal.integrands, goal.assumptions
    means = compute_means_with_fallback(
        family,
        integrands,
        assumptions,
        solver,
        goal.everywhere,
        cite_substitution=True,
        reserved_names=goal.reserved_names,
    )
    return _build_means_step([Expectation(g) for g in integrands], means, assumptions, solver)


def _build_means_step(
    names: Sequence[sp.Expr], means: DerivedMeans, assumptions: Assumptions, solver: Solver
) -> Step[tuple[MeanValue, ...]]:
    for step in means.uses:
        solver.use_step(step)
    lines: list[Line] = list(means.lines)
    if not lines and any(mean.forms for mean in means.means):
        lines.append(make_sentence("By definition,"))
    for name, mean in zip(names, means.means, strict=True):
        if isinstance(mean.value, Nonexistent):
            lines.append(make_sentence("{} does not exist: {}.", name, mean.value.reason))
        else:
            lines.append(make_equation(name, *mean.forms, mean.value, key=True))
    conditions = assumptions.remove_implied_conditions(
        c for mean in means.means for c in mean.conditions
    )
    return Step(tuple(mean.value for mean in means.means), tuple(lines), conditions)

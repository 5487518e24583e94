"""Exact inference where the groups are normal, with linear means and one variance."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Hat, Variance, make_label
from symstat.algebra.functions import Indicator, Law, Quantile
from symstat.algebra.refine import compute_log
from symstat.algebra.sample import SampleSum
from symstat.algebra.simplify import simplify
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import (
    Check,
    Line,
    Step,
    make_definition,
    make_equation,
    make_relation,
    make_sentence,
)
from symstat.models.factor import Factor
from symstat.models.grouping import Grouping
from symstat.notation.annotation_nodes import Run
from symstat.records import record
from symstat.theory.indexed.estimation import (
    Estimates,
    GroupedBound,
    GroupedMle,
    solve_closed_form_mle,
)
from symstat.theory.indexed.group_sums import simplify_grouped
from symstat.verification.groups import check_means_by_simulation


@record
class NormalLayout:
    """Each observed variable is normal with its entry of `means`, and with `variance`.

    `scale` is the unknown parameter of the variance, if it has one.
    """

    grouping: Grouping
    means: tuple[sp.Expr, ...]
    variance: sp.Expr
    scale: sp.Symbol | None

    @property
    def residual_df(self) -> sp.Expr:
        grouping, model = self.grouping, self.grouping.model
        shared_count = len(grouping.shared_parameters) - (self.scale is not None)
        count = len(model.indexed_parameters) * grouping.count + shared_count
        return len(model.factors) * grouping.units.size - count

    @property
    def df_conditions(self) -> tuple[sp.Basic, ...]:
        conditions = [sp.Gt(self.residual_df, 0)]
        if sp.false in conditions:
            raise DeclinedError("the residuals have no degrees of freedom")
        return self.grouping.model.domain.remove_implied_conditions(conditions)

    def compute_residual_sum(self, estimates: Estimates) -> sp.Expr:
        pairs = zip(self.grouping.model.factors, self.means, strict=True)
        squares = sp.Add(*((f.variable - mean.xreplace(estimates)) ** 2 for f, mean in pairs))
        if len(self.means) > 1:
            constant, squares = sp.factor(squares).as_coeff_Mul()
            return constant * SampleSum(squares, self.grouping.observations)
        return SampleSum(squares, self.grouping.observations)

    def is_linear(self, formula: sp.Expr) -> bool:
        model = self.grouping.model
        has_scale = self.scale is not None and formula.has(self.scale)
        return not (
            has_scale or any(model.has_parameter(formula.diff(t)) for t in model.parameters)
        )


def find_normal_moments(factor: Factor, grouping: Grouping) -> tuple[sp.Expr, sp.Expr] | None:
    """Return the mean and variance of `factor`, if its log-density is quadratic everywhere."""
    family, x, model = factor.family, factor.variable, grouping.model
    if factor.random_parents or len(family.pieces) > 1 or family.support or not family.continuous:
        return None
    derivative = compute_log(family.density, model.domain).diff(x)
    variance = simplify(-1 / derivative.diff(x), model.assumptions)
    if variance.has(x, sp.zoo, sp.Piecewise):
        return None
    return sp.expand(simplify(derivative.subs(x, 0) * variance, model.assumptions)), variance


def require_normal_layout(grouping: Grouping) -> NormalLayout:
    model = grouping.model
    moments = [find_normal_moments(factor, grouping) for factor in model.factors]
    means, variances = zip(*(pair or (None, None) for pair in moments), strict=True)
    if None not in moments and len(set(variances)) == 1:
        scales = [theta for theta in model.parameters if variances[0].has(theta)]
        layout = NormalLayout(grouping, means, variances[0], next(iter(scales), None))
        is_constant = len(scales) < 2 and not grouping.observations.is_varying(variances[0])
        # A restricted mean is not fitted by a projection, nor a restricted variance by RSS/df.
        is_restricted = any(
            model.has_parameter(c) and not (c.lhs in scales and c.rel_op == ">" and c.rhs == 0)
            for c in model.assumptions.conditions
        )
        is_power = not scales or not sp.cancel(
            variances[0] / variances[0].diff(scales[0]) / scales[0]
        ).has(scales[0])
        if is_constant and is_power and not is_restricted and all(map(layout.is_linear, means)):
            return layout
    raise DeclinedError(
        "with a parameter that the {}s share, this is derived only for normal data with linear "
        "means and one variance",
        grouping.noun,
    )


def solve_least_squares(grouping: Grouping, solver: Solver) -> Estimates:
    if grouping.levels:
        return solver(GroupedMle(grouping)).value
    estimates: Estimates = solver.use_step(
        solve_closed_form_mle(grouping.model, solver)
    ).value.values
    return estimates


def explain_residual_sum(layout: NormalLayout, residual_sum: sp.Expr) -> list[Line]:
    name = make_label("RSS")
    return [
        make_sentence("The residual sum of squares is"),
        make_definition(name, residual_sum),
        make_sentence("By Cochran's theorem it is independent of the fitted means, and"),
        make_relation(name / layout.variance, "~", Law("chi_squared", layout.residual_df)),
    ]


@record
class NormalUmvue(Goal[tuple[sp.Expr, sp.Expr]]):
    """The UMVUE of `target`, and its variance."""

    grouping: Grouping
    target: sp.Expr

    def list_rules(self) -> Sequence[Rule[Any, tuple[sp.Expr, sp.Expr]]]:
        return (derive_umvue_in_normal_layout,)

    def check(self, step: Step[tuple[sp.Expr, sp.Expr]]) -> Sequence[Check]:
        (estimator, variance), target = step.value, self.target
        pairs = [(estimator, target), ((estimator - target) ** 2, variance)]
        description = "the estimator has the stated mean and variance"
        return (check_means_by_simulation(self.grouping, pairs, step.conditions, description),)


@rule("Unbiased estimation in a normal layout")
def derive_umvue_in_normal_layout(
    goal: NormalUmvue, solver: Solver
) -> Step[tuple[sp.Expr, sp.Expr]]:
    """The least-squares estimates and the residual sum of squares are complete and sufficient, so
    an unbiased function of them is the UMVUE.
    """
    grouping, tau = goal.grouping, goal.target
    layout, name = require_normal_layout(grouping), grouping.model.create_unique_symbol("T", "W")
    estimates = solve_least_squares(grouping, solver)
    lines: list[Line] = []
    if layout.is_linear(tau):
        estimator, conditions = tau.xreplace(estimates), tuple[sp.Basic, ...]()
        variance = solver(GroupedBound(grouping, tau)).value
        lines.append(make_sentence("The least-squares estimator is linear and unbiased:"))
    else:
        df, residual_sum = layout.residual_df, layout.compute_residual_sum(estimates)
        power = (
            sp.cancel(
                tau.diff(layout.scale) / tau * layout.variance / layout.variance.diff(layout.scale)
            )
            if layout.scale is not None
            else sp.nan
        )
        constant = simplify(tau / layout.variance**power, grouping.model.assumptions)
        if not power.is_Rational or grouping.model.has_parameter(constant):
            raise DeclinedError(
                "{} is neither linear in the means nor a power of the variance", tau
            )

        def compute_moment(order: sp.Expr) -> sp.Expr:
            return 2**order * sp.gamma(df / 2 + order) / sp.gamma(df / 2)

        estimator = constant * residual_sum**power / sp.gammasimp(compute_moment(power))
        variance = sp.factor(
            tau**2 * sp.gammasimp(compute_moment(2 * power) / compute_moment(power) ** 2 - 1)
        )
        variance = simplify(
            variance, grouping.model.assumptions.add_conditions(*layout.df_conditions)
        )
        conditions = (*layout.df_conditions, *([sp.Gt(df + 4 * power, 0)] if power < 0 else []))
        lines += [
            *explain_residual_sum(layout, residual_sum),
            make_sentence("The moments of this distribution give"),
        ]
    lines += [
        make_equation(name, estimator, key=True),
        make_sentence(
            "This is a function of the complete sufficient statistic, and {}. By the "
            "Lehmann–Scheffé theorem it is the UMVUE, with {}.",
            make_equation(Expectation(name), tau),
            make_equation(Variance(name), variance),
        ),
    ]
    return Step((estimator, variance), tuple(lines), conditions, random=True)


@record
class NormalInterval(Goal[tuple[sp.Expr, sp.Expr, sp.Expr, str]]):
    """The limits that each miss `target` with probability `tail`, the pivot and the coverage."""

    grouping: Grouping
    target: sp.Expr
    tail: sp.Expr

    def list_rules(self) -> Sequence[Rule[Any, tuple[sp.Expr, sp.Expr, sp.Expr, str]]]:
        return (derive_interval_in_normal_layout,)

    def check(self, step: Step[tuple[sp.Expr, sp.Expr, sp.Expr, str]]) -> Sequence[Check]:
        lower, upper, *_ = step.value
        misses = (
            sp.Lt(self.target, lower, evaluate=False),
            sp.Gt(self.target, upper, evaluate=False),
        )
        pairs = [(Indicator(miss), self.tail) for miss in misses]
        description = "each limit misses with the stated probability"
        return (check_means_by_simulation(self.grouping, pairs, step.conditions, description),)


@rule("Intervals in a normal layout")
def derive_interval_in_normal_layout(
    goal: NormalInterval, solver: Solver
) -> Step[tuple[sp.Expr, sp.Expr, sp.Expr, str]]:
    """A least-squares estimate over its standard error has Student's distribution, and the residual
    sum of squares over the variance has a χ² distribution.
    """
    grouping, tau, tail = goal.grouping, goal.target, goal.tail
    layout = require_normal_layout(grouping)
    estimates = solve_least_squares(grouping, solver)
    df, residual_sum = layout.residual_df, layout.compute_residual_sum(estimates)
    lines = [] if layout.scale is None else explain_residual_sum(layout, residual_sum)
    if layout.is_linear(tau):
        variance, center = solver(GroupedBound(grouping, tau)).value, tau.xreplace(estimates)
        distribution = Law("normal", sp.S.Zero, sp.S.One)
        if layout.scale is not None:
            variance = simplify_grouped(variance / layout.variance, grouping) * residual_sum / df
            distribution = Law("student_t", df)
        error = sp.Pow(variance, sp.S.Half, evaluate=False)
        margin, pivot = Quantile(distribution, 1 - tail) * error, (center - tau) / error
        lower, upper = center - margin, center + margin
        shown = (tau.xreplace({theta: Hat(theta) for theta in estimates}) - tau) / error
    elif (power := next((p for p in (1, 2) if tau**p == layout.variance), None)) is not None:
        distribution, pivot = Law("chi_squared", df), residual_sum / layout.variance
        lower, upper = (
            (residual_sum / Quantile(distribution, q)) ** sp.Rational(1, power)
            for q in (1 - tail, tail)
        )
        shown = None
    else:
        raise DeclinedError("{} is neither linear in the means nor the variance", tau)
    if shown is not None:
        lines += [
            make_sentence("The standardized estimate is a pivot:"),
            make_relation(shown, "~", distribution, key=True),
        ]
    lines += [
        make_sentence("Inverting this pivot gives"),
        make_equation(Run(lower, "<=", tau, "<=", upper), key=True),
    ]
    conditions = () if layout.scale is None else layout.df_conditions
    return Step((lower, upper, pivot, "exact"), tuple(lines), conditions, random=True)

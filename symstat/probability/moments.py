"""The mean, variance, moment generating function and distribution function of a family."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import (
    Expectation,
    Probability,
    Terms,
    Variance,
    choose_unused_name,
    make_label,
)
from symstat.algebra.functions import Indicator
from symstat.algebra.limits import compute_limit, find_leading_order
from symstat.algebra.refine import compute_log
from symstat.algebra.simplify import compute_cost, simplify
from symstat.calculus.inequalities import solve_as_bound
from symstat.calculus.summation.convergence import find_growth_order
from symstat.calculus.summation.monomials import split_summand
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import (
    Chain,
    Check,
    Line,
    Step,
    make_equation,
    make_relation,
    make_sentence,
)
from symstat.models.atoms import list_atoms
from symstat.models.family import Family, Piece
from symstat.probability.expectation import FamilyExpectation
from symstat.probability.support_display import format_support
from symstat.records import record
from symstat.verification.moments import check_cdf, check_variance

MomentValue: TypeAlias = sp.Expr | Nonexistent


def make_mean_goal(family: Family, assumptions: Assumptions) -> FamilyExpectation:
    return FamilyExpectation(family, family.variable, assumptions)


@record
class FamilyVariance(Goal[MomentValue]):
    """Var g(X), where g is the identity unless it is given."""

    family: Family
    assumptions: Assumptions
    function: sp.Expr | None = None

    @property
    def operand(self) -> sp.Expr:
        return self.family.variable if self.function is None else self.function

    def list_rules(self) -> Sequence[Rule[Any, MomentValue]]:
        return (derive_variance_from_moments,)

    def check(self, step: Step[MomentValue]) -> Sequence[Check]:
        if isinstance(step.value, Nonexistent):
            return step.uses[-1].checks
        return (
            check_variance(
                self.family, self.operand, step.value, self.assumptions, step.conditions
            ),
        )


@record
class FamilyMgf(Goal[MomentValue]):
    """E[exp(tX)], with the range of t as conditions. It is `Nonexistent` if finite only at t =
    0.
    """

    family: Family
    t: sp.Symbol
    assumptions: Assumptions

    def list_rules(self) -> Sequence[Rule[Any, MomentValue]]:
        return (derive_mgf_by_definition,)

    def check(self, step: Step[MomentValue]) -> Sequence[Check]:
        # The step is that of the expectation, and carries its checks.
        return ()


@record
class FamilyCdf(Goal[sp.Expr]):
    """P(X ≤ x) for x in the support, as a formula in the family's variable."""

    family: Family
    assumptions: Assumptions

    def list_rules(self) -> Sequence[Rule[Any, sp.Expr]]:
        return (derive_cdf_by_cumulative_sum, derive_cdf_by_integration)

    def check(self, step: Step[sp.Expr]) -> Sequence[Check]:
        return (check_cdf(self.family, step.value, self.assumptions, step.conditions),)


def solve_inline(goal: Goal[Any], solver: Solver) -> Step[Any]:
    """Return the step of `goal`, for a rule that inlines its lines and does not cite it."""
    step = solver.solve_or_decline(goal)
    if isinstance(step, DeclinedError):
        raise DeclinedError("{}", step.reason)
    for used in step.uses:
        solver.use_step(used)
    return step


def relabel_conclusion(
    step: Step[Any], *names: sp.Expr, value: sp.Expr | None = None
) -> tuple[Line, ...]:
    """Return the lines of `step`, with `names` as the first sides of its final equation."""
    *derivation_lines, last = step.lines
    if not isinstance(last, Chain):
        return step.lines
    sides = [side for _, side in last.links] + ([] if value is None else [value])
    return (*derivation_lines, make_equation(*(names or (last.first,)), *sides, key=True))


@rule("Variance")
def derive_variance_from_moments(goal: FamilyVariance, solver: Solver) -> Step[MomentValue]:
    """Var X = E[(X − EX)²] = E[X²] − (EX)²."""
    family, g = goal.family, goal.operand
    mean = solver(FamilyExpectation(family, g, goal.assumptions))
    if isinstance(mean.value, Nonexistent):
        line = make_sentence("There is no mean, by {}, and so no variance.", mean)
        return Step(
            Nonexistent(make_sentence("there is no mean, as {}", mean.value.reason)), (line,)
        )
    center = mean.value if mean.value == 0 or family.density.has(g - mean.value) else sp.S.Zero
    square = solver(FamilyExpectation(family, (g - center) ** 2, goal.assumptions))
    if isinstance(square.value, Nonexistent):
        line = make_sentence(
            "The second moment is infinite, by {}, and so is the variance.", square
        )
        reason = make_sentence("the second moment is infinite, as {}", square.value.reason)
        return Step(Nonexistent(reason), (line,))
    if center == mean.value:
        opening = make_sentence("The mean is {}, so by {},", center, square)
        chain = make_equation(Variance(g), Expectation((g - center) ** 2), square.value, key=True)
        return Step(square.value, (opening, chain))
    assumptions = goal.assumptions.add_conditions(*mean.conditions, *square.conditions)
    value = simplify(square.value - mean.value**2, assumptions)
    definition = Terms(Expectation(g**2), -(Expectation(g) ** 2))
    substituted = Terms(square.value, -(mean.value**2))
    intermediate = [substituted] if sp.Add(*substituted.args) != value else []
    chain = make_equation(Variance(g), definition, *intermediate, value, key=True)
    return Step(value, (make_sentence("By {} and {},", mean, square), chain))


@rule("Moment generating function")
def derive_mgf_by_definition(goal: FamilyMgf, solver: Solver) -> Step[MomentValue]:
    """M(t) = E[exp(tX)], for each t at which that is finite."""
    t, tilt = goal.t, sp.exp(goal.t * goal.family.variable)
    infinite = {
        side: step for side in (1, -1) if (step := _find_divergence_step(goal, side, solver))
    }
    divergence_template = "For every {}, {} is infinite: {}."
    lines: list[Line] = [
        make_sentence(
            divergence_template, _make_sign_condition(t, side), Expectation(tilt), step.value.reason
        )
        for side, step in infinite.items()
    ]
    if len(infinite) == 2:
        reason = make_sentence("{} is infinite for every {}", Expectation(tilt), sp.Ne(t, 0))
        return Step(Nonexistent(reason), tuple(lines), checks=infinite[1].checks)
    sign_conditions = [_make_sign_condition(t, -side) for side in infinite]
    if sign_conditions:
        lines.append(
            make_sentence("So it is finite on no interval about zero, and only on one side of it.")
        )
    elif side := _find_undecided_side(goal, solver):
        sign_conditions = [_make_sign_condition(t, -side)]
        undecided = "It is finite for {}. Whether it is for {} was not decided."
        lines.append(make_sentence(undecided, *sign_conditions, _make_sign_condition(t, side)))
    step = solve_inline(
        FamilyExpectation(goal.family, tilt, goal.assumptions.add_conditions(*sign_conditions)),
        solver,
    )
    if isinstance(step.value, Nonexistent):
        raise DeclinedError(
            "{} was found infinite without a proof for every {}", Expectation(tilt), t
        )
    conditions = goal.assumptions.remove_implied_conditions(
        [*sign_conditions, *(solve_as_bound(c, t, goal.assumptions) for c in step.conditions)]
    )
    lines += relabel_conclusion(step, make_label("M", t), Expectation(tilt))
    if extension := _extend_mgf_domain(goal, step, solver):
        conditions = (extension[0],)
        lines.insert(-1, extension[1])
    return Step(step.value, tuple(lines), conditions, checks=step.checks)


def _make_sign_condition(t: sp.Symbol, side: int) -> sp.Basic:
    return t > 0 if side > 0 else t < 0


def _find_undecided_side(goal: FamilyMgf, solver: Solver) -> int | None:
    """For a support on a half-line, return the sign of t for which convergence is undecided."""
    family, t, x = goal.family, goal.t, goal.family.variable
    if family.low.is_infinite == family.high.is_infinite:
        return None
    side, piece = (1, family.pieces[-1]) if family.high.is_infinite else (-1, family.pieces[0])
    step = solver.try_solve(FamilyExpectation(family, sp.exp(t * x), goal.assumptions))
    if step is None or isinstance(step.value, Nonexistent):
        return side
    if not step.value.has(sp.Integral, sp.Sum) or any(c.has(t) for c in step.conditions):
        return None
    assumptions = goal.assumptions.add_conditions(_make_sign_condition(t, side), *step.conditions)
    is_light_tailed = (
        compute_limit(sp.exp(t * x) * piece.density, x, side * sp.oo, "+", assumptions) == 0
    )
    return None if is_light_tailed else side


def _extend_mgf_domain(
    goal: FamilyMgf, step: Step[Any], solver: Solver
) -> tuple[sp.Basic, Line] | None:
    """Extend the domain t < 0: a tail of order exp(−c|x|ᵖ) dominates exp(tx) for every t if p >
    1.
    """
    family, t = goal.family, goal.t
    if step.conditions != (t < 0,) or not step.value.has(sp.Integral):
        return None
    x, support_assumptions = family.variable, goal.assumptions.add_conditions(*family.support)
    order = find_leading_order(
        compute_log(family.pieces[-1].density, support_assumptions),
        x,
        sp.oo,
        "+",
        support_assumptions,
    )
    if order is None or order.exponential or goal.assumptions.decide(order.power > 1) is not None:
        return None
    (light_tail_condition,) = goal.assumptions.remove_implied_conditions([order.power > 1])
    other = solver.try_solve(
        FamilyExpectation(
            family, sp.exp(t * x), goal.assumptions.add_conditions(light_tail_condition)
        )
    )
    if other is None or other.conditions or other.value != step.value:
        return None
    line = make_sentence(
        "The log-density is of the order of {}, so if {} it is finite for every {}.",
        -(x**order.power),
        light_tail_condition,
        t,
    )
    return sp.Or(t < 0, light_tail_condition), line


def _find_divergence_step(goal: FamilyMgf, side: int, solver: Solver) -> Step[Any] | None:
    """Return the step that proves E[exp(tX)] infinite for every t of sign `side`, or None."""
    family, t = goal.family, goal.t
    piece, endpoint = (
        (family.pieces[-1], family.high) if side > 0 else (family.pieces[0], family.low)
    )
    if not endpoint.is_infinite:
        return None
    assumptions, x = goal.assumptions.add_conditions(_make_sign_condition(t, side)), family.variable
    if not _is_possibly_heavy_tailed(piece, x, t, endpoint, assumptions):
        return None
    step = solver.try_solve(FamilyExpectation(family, sp.exp(t * x), assumptions))
    return step if step and isinstance(step.value, Nonexistent) else None


def _is_possibly_heavy_tailed(
    piece: Piece, x: sp.Symbol, t: sp.Symbol, endpoint: sp.Expr, assumptions: Assumptions
) -> bool:
    if not piece.discrete:
        return compute_limit(sp.exp(t * x) * piece.density, x, endpoint, "+", assumptions) in (
            sp.oo,
            None,
        )
    reflected = piece.density.xreplace({x: sp.sign(endpoint) * x})
    orders = map(find_growth_order, split_summand(reflected, x, sp.S.One, sp.oo, assumptions))
    return any(order and order.factorial == 0 and order.ratio == 1 for order in orders)


@rule("Distribution function")
def derive_cdf_by_cumulative_sum(goal: FamilyCdf, solver: Solver) -> Step[sp.Expr]:
    """On a few points, the distribution function steps up by the mass of each."""
    x, atoms = goal.family.variable, list_atoms(goal.family)
    if atoms is None:
        raise NotApplicableError
    totals = accumulate(mass for _, mass in atoms[:-1])
    cases = [
        (simplify(t, goal.assumptions), x < point)
        for t, (point, _) in zip(totals, atoms[1:], strict=True)
    ]
    # The variable's own assumptions would decide this comparison, and remove the branch.
    below_support = sp.Lt(x, atoms[0][0], evaluate=False)
    value = sp.Piecewise((0, below_support), *cases, (1, True), evaluate=False)
    opening = make_sentence("Add the probabilities of {} in turn.", [point for point, _ in atoms])
    return Step(value, (opening, make_equation(make_label("F", x), value, key=True)))


@rule("Distribution function")
def derive_cdf_by_integration(goal: FamilyCdf, solver: Solver) -> Step[sp.Expr]:
    """F(x) is the integral or sum of the density up to x."""
    family, x = goal.family, goal.family.variable
    symbols = family.free_symbols.union({x}, *(c.free_symbols for c in goal.assumptions.conditions))
    used_names = {symbol.name for symbol in symbols}
    y = sp.Symbol(
        choose_unused_name("kjil" if family.discrete else "yvwsu", used_names), **x.assumptions0
    )
    assumptions = goal.assumptions.add_conditions(*family.support)
    step = solve_inline(
        FamilyExpectation(family.subs({x: y}), Indicator(y <= x), assumptions), solver
    )
    if isinstance(step.value, Nonexistent):
        raise NotApplicableError
    value = min(step.value, _rewrite_as_upper_gamma(step.value, assumptions), key=compute_cost)
    lines = relabel_conclusion(
        step, make_label("F", x), Probability(sp.Le(x, sp.Dummy(x.name))), value=value
    )
    if isinstance(last := lines[-1], Chain):
        lines = (*lines[:-1], replace(last, where=format_support(family)))
    if len(lines) > 1:
        template = "Sum the mass function" if family.discrete else "Integrate the density"
        lines = (make_sentence(template + " over {}.", make_relation(y, "<=", x)), *lines)
    return Step(value, lines, step.conditions)


def _rewrite_as_upper_gamma(value: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Apply γ(a, z) = Γ(a) − Γ(a, z), which may cancel a leading 1."""
    if not value.has(sp.lowergamma):
        return value
    return simplify(
        value.replace(sp.lowergamma, lambda a, z: sp.gamma(a) - sp.uppergamma(a, z)), assumptions
    )

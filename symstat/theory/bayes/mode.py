"""The posterior mode, from the sign of the derivative of the log-density."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Assumptions, Bounds
from symstat.algebra.display_nodes import Partial, make_label
from symstat.algebra.equations import find_roots
from symstat.algebra.refine import compute_log, expand_log
from symstat.algebra.simplify import simplify
from symstat.calculus.maximization.context import MaximizationContext
from symstat.calculus.maximization.maximize import (
    maximize_from_derivative,
)
from symstat.calculus.summation.products import simplify_gamma_product
from symstat.engine.result import NotUnique
from symstat.engine.solver import DeclinedError, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import Check, Line, Step, make_equation, make_sentence
from symstat.models.family import Family
from symstat.records import record
from symstat.theory.bayes.joint_distribution import ParameterDistribution, make_conditional
from symstat.theory.bayes.kernel import convert_log_to_product, split_kernel
from symstat.theory.bayes.labels import (
    make_mode_label,
    make_posterior_label,
)
from symstat.theory.bayes.posterior import BayesUpdate
from symstat.theory.bayes.summaries import PosteriorGoal
from symstat.verification.bayes import check_mode

ModeByParameter: TypeAlias = dict[sp.Symbol, sp.Expr | NotUnique]


@record
class PosteriorMode(PosteriorGoal[ModeByParameter]):
    """The point that maximizes the joint posterior density."""

    def list_specific_rules(self) -> Sequence[Rule[Any, Any]]:
        return (derive_mode_from_flat_density, derive_mode_from_derivative)

    def verify_value(self, update: BayesUpdate, value: Any, conditions: Any) -> Sequence[Check]:
        point = {t: at.value if isinstance(at, NotUnique) else at for t, at in value.items()}
        return (check_mode(update.experiment, point, conditions),)


@rule("Mode of a flat posterior")
def derive_mode_from_flat_density(goal: PosteriorMode, solver: Solver) -> Step[ModeByParameter]:
    """Every point is a mode of a uniform distribution."""
    step = goal.solve_posterior(solver)
    posterior = step.value.distribution
    span, *others = posterior.spans
    if others or span.discrete or span.variable in posterior.density.free_symbols:
        raise NotApplicableError
    midpoint = posterior.expand_and_simplify((span.low + span.high) / 2)
    line = make_sentence(
        "The density {} is constant, so every point from {} to {} is a mode.",
        step,
        span.low,
        span.high,
    )
    return Step({span.variable: NotUnique(midpoint, span.low, span.high)}, (line,))


@rule("Posterior mode")
def derive_mode_from_derivative(goal: PosteriorMode, solver: Solver) -> Step[ModeByParameter]:
    """A density that increases up to a point and decreases after it has its maximum there."""
    step = goal.solve_posterior(solver)
    posterior = step.value.distribution
    parameters, support_assumptions = (
        posterior.model.parameters,
        posterior.assume_later_supports(-1),
    )
    logarithm = compute_log(
        split_kernel(
            compute_log(posterior.density, support_assumptions), parameters, support_assumptions
        )[1],
        support_assumptions,
    )
    mode: dict[sp.Symbol, sp.Expr] = {}
    lines: list[Line] = []
    conditions: list[sp.Basic] = []
    for index, factor in enumerate(posterior.factors):
        theta, assumptions = factor.variable, posterior.assume_later_supports(index - 1)
        name, derivative = _compute_density_change(logarithm, factor.family, posterior, assumptions)
        maximizer, explanation, required_conditions = _locate_mode(
            derivative, factor.family, assumptions.add_conditions(*conditions), len(parameters) > 1
        )
        conditions += assumptions.remove_implied_conditions(required_conditions)
        if any(posterior.model.has_parameter(condition) for condition in conditions):
            raise DeclinedError("the posterior density was not shown to be unimodal")
        intro = (
            make_sentence("At that maximum,")
            if index
            else make_sentence("For the mode, the density {} gives", step)
        )
        lines += [intro, make_equation(name, derivative), explanation]
        logarithm = logarithm.xreplace({theta: maximizer})
        if index + 1 < len(posterior.factors):
            logarithm = expand_log(
                logarithm.replace(sp.log, lambda e: sp.log(sp.factor(e))),
                assumptions.add_conditions(*conditions),
            )
        mode = {other: at.xreplace({theta: maximizer}) for other, at in mode.items()} | {
            theta: maximizer
        }
    value: ModeByParameter = {
        theta: posterior.expand_and_simplify(mode[theta]) for theta in parameters
    }
    lines += [
        make_equation(make_mode_label(posterior.model, t), mode[t], value[t], key=True)
        for t in parameters
    ]
    expanded_conditions = (
        ()
        if _is_mode_within_closure(conditions, posterior)
        else posterior.expand_conditions(conditions)
    )
    return Step(value, tuple(lines), expanded_conditions)


def _is_mode_within_closure(
    conditions: Sequence[sp.Basic], posterior: ParameterDistribution
) -> bool:
    """Return whether a named density's mode can at worst reach an endpoint, as (α − 1)/β does at α
    = 1.
    """
    factor, *others = posterior.factors
    if others or not factor.named_distribution or not factor.family.continuous or not conditions:
        return False
    if not all(isinstance(c, sp.Gt | sp.Lt) for c in conditions):
        return False
    differences = [posterior.expand_and_simplify(c.gts - c.lts) for c in conditions]
    may_be_constant = len(differences) > 1 and not posterior.model.domain.is_positive(
        sp.Add(*differences)
    )
    return not may_be_constant and all(map(posterior.model.domain.is_nonnegative, differences))


def _compute_density_change(
    logarithm: sp.Expr, family: Family, posterior: ParameterDistribution, assumptions: Assumptions
) -> tuple[sp.Expr, sp.Expr]:
    """Return a label and an expression with the sign of the density's derivative or increment."""
    theta = family.variable
    if not family.discrete:
        name = sp.log(make_posterior_label(posterior.model), evaluate=False)
        return Partial(name, theta), simplify(logarithm.diff(theta), assumptions)
    kernel = convert_log_to_product(logarithm, assumptions)
    ratio = simplify_gamma_product(kernel.xreplace({theta: theta + 1}) / kernel, assumptions)
    after, before = (
        make_label("pi", make_conditional(at, *posterior.data)) for at in (theta + 1, theta)
    )
    return after / before - 1, simplify(ratio - 1, assumptions)


def _locate_mode(
    derivative: sp.Expr, family: Family, assumptions: Assumptions, is_joint: bool
) -> tuple[sp.Expr, Line, list[sp.Basic]]:
    """Return the maximizer, its explanation and its conditions. Unless the mode `is_joint`, the
    explanation is followed directly by the maximizer.
    """
    theta = family.variable
    constant, varying = derivative.as_independent(theta, as_Add=False)
    if family.discrete and family.high - family.low == 1:
        increment = simplify(derivative.xreplace({theta: family.low}), assumptions)
        maximizer = sp.Piecewise((family.high, increment > 0), (family.low, True))
        return (
            maximizer,
            make_sentence("whose sign at {} tells which value is more probable.", family.low),
            [],
        )
    if not assumptions.find_sign(derivative):
        if (sign := assumptions.find_sign(varying)) and not (family.high - family.low).is_infinite:
            maximizer = sp.Piecewise((family.high, sign * constant > 0), (family.low, True))
            return (
                maximizer,
                make_sentence("which has a constant sign, so the maximum is at an endpoint."),
                [],
            )
        if len(sign_terms := derivative.atoms(sp.sign)) == 1 and not family.discrete:
            return _find_mode_across_breakpoint(derivative, sign_terms.pop(), family, assumptions)
    context = MaximizationContext(assumptions, assumptions, assume_interior=True)
    maximum = maximize_from_derivative(derivative, theta, Bounds(family.low, family.high), context)
    if maximum is None or maximum.shape == "constant" or maximum.location.is_infinite:
        raise DeclinedError("the equation for the mode was not solved")
    maximizer, conditions = maximum.location, list(maximum.conditions)
    if maximum.shape != "unimodal":
        sign_name = "positive" if maximum.shape == "increasing" else "negative"
        return (
            maximizer,
            make_sentence(f"which is {sign_name}, so the maximum is at {{}}.", maximizer),
            [],
        )
    if family.discrete:
        text = "which is positive below {} and negative above."
        return sp.ceiling(maximizer), make_sentence(text, maximizer), conditions
    if maximizer != maximum.root:
        text = "which is positive below {} and negative above, so the mode is the nearest point."
        return maximizer, make_sentence(text, maximum.root), conditions
    return (
        maximizer,
        make_sentence(
            "which changes sign from positive to negative at {}.", make_equation(theta, maximizer)
        )
        if is_joint
        else make_sentence("which changes sign once, from positive to negative, at"),
        conditions,
    )


def _find_mode_across_breakpoint(
    derivative: sp.Expr, sign_term: sp.Expr, family: Family, assumptions: Assumptions
) -> tuple[sp.Expr, Line, list[sp.Basic]]:
    """Locate the sign change of a decreasing `derivative` with a jump: before, at or after the
    jump.
    """
    theta, inner = family.variable, sign_term.args[0]
    side = assumptions.find_sign(inner.diff(theta))
    left, right = (derivative.xreplace({sign_term: sp.Integer(s * (side or 0))}) for s in (-1, 1))
    is_decreasing = all(assumptions.is_negative(part.diff(theta)) for part in (left, right))
    root_lists = [find_roots(part, theta, assumptions) or [] for part in (left, inner, right)]
    is_real_line = family.low.is_infinite and family.high.is_infinite
    if (
        is_real_line
        and len(root_lists[1]) == 1
        and assumptions.is_positive(left)
        and assumptions.is_negative(right)
    ):
        return (
            root_lists[1][0],
            make_sentence("which jumps from positive to negative at {}.", root_lists[1][0]),
            [],
        )
    if not (
        side and is_decreasing and is_real_line and assumptions.is_positive(left - right)
    ) or any(len(r) != 1 for r in root_lists):
        raise DeclinedError("the equation for the mode was not solved")
    below, at, above = (simplify(root_list[0], assumptions) for root_list in root_lists)
    maximizer = sp.Piecewise((below, below < at), (above, above > at), (at, True))
    return (
        maximizer,
        make_sentence("which is decreasing, and may change sign in its jump at {}.", at),
        [],
    )

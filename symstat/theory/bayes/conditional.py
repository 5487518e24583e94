"""The distribution of one observed variable given the other variables of its unit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Given, make_label
from symstat.algebra.refine import compute_log
from symstat.builder.mixtures import name_constant_squares
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import Check, Line, Step, make_equation, make_relation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.records import record
from symstat.theory.bayes.joint_distribution import ParameterFactor
from symstat.theory.bayes.normalization import DivergentKernel, normalize_kernel
from symstat.verification.expected_value import check_conditional_density


@record
class ConditionalDistribution(Goal[ParameterFactor]):
    """`given` must contain every observed variable that shares a factor with `variable`."""

    model: StatisticalModel
    variable: sp.Symbol
    given: tuple[sp.Symbol, ...]

    def list_rules(self) -> Sequence[Rule[Any, ParameterFactor]]:
        return (derive_conditional_from_kernel,)

    def check(self, step: Step[ParameterFactor]) -> Sequence[Check]:
        return (check_conditional_density(self.model, step.value.family, step.conditions),)


@rule("Conditional distribution")
def derive_conditional_from_kernel(
    goal: ConditionalDistribution, solver: Solver
) -> Step[ParameterFactor]:
    """A conditional density is proportional to the factors of the joint density that contain it."""
    model, x = goal.model, goal.variable
    factors = [f for f in model.factors if x in (f.variable, *f.random_parents)]
    neighbors = {s for f in factors for s in (f.variable, *f.random_parents)} - {x}
    if neighbors != set(goal.given) or factors[0].index_set.lags:
        raise DeclinedError(
            "only the distribution of {} given {} is derived", x, [*sp.ordered(neighbors)]
        )
    assumptions = model.domain
    joint = sp.Add(
        *(compute_log(factor.family.density, assumptions.make_strict()) for factor in factors)
    )
    kernel, result, conditions = normalize_conditional(
        joint, x, factors[0].family.discrete, assumptions, solver
    )
    name = Given(x, *goal.given)
    lines = (
        make_sentence("Keep the factors of the joint density that contain {}, and normalize:", x),
        *state_conditional(name, make_label("density", name), kernel, result),
    )
    return Step(result, lines, model.domain.remove_implied_conditions(conditions))


def normalize_conditional(
    logarithm: sp.Expr, x: sp.Symbol, is_discrete: bool, assumptions: Assumptions, solver: Solver
) -> tuple[sp.Expr, ParameterFactor, tuple[sp.Basic, ...]]:
    """Return the kernel in `x` of exp(`logarithm`), its distribution, and the conditions."""
    squares = name_constant_squares(logarithm, x)
    normalized = normalize_kernel(
        logarithm.xreplace(squares), [x], [x] if is_discrete else [], assumptions, solver
    )
    if isinstance(normalized, DivergentKernel):
        raise DeclinedError("the joint density has no finite integral over {}", x)
    (stage,) = normalized.stages
    restored = {name: square for square, name in squares.items()}
    law = stage.factor.named_distribution
    factor = ParameterFactor(stage.factor.family.subs(restored), law and law.xreplace(restored))
    conditions = tuple(condition.xreplace(restored) for condition in normalized.conditions)
    return stage.kernel.density.xreplace(restored), factor, conditions


def state_conditional(
    name: sp.Expr, label: sp.Expr, kernel: sp.Expr, result: ParameterFactor
) -> tuple[Line, ...]:
    """Return the lines from `kernel` to the distribution of `name`, whose density is `label`."""
    return (
        make_relation(label, "propto", kernel),
        make_relation(name, "~", result.named_distribution, key=True)
        if result.named_distribution
        else make_equation(label, result.family.density, key=True, where=result.family.support),
    )

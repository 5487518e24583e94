"""Completeness of the minimal sufficient statistic: proved by a theorem, or refuted by a
witness.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import permutations
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Random, make_label
from symstat.algebra.equations import solve_system
from symstat.algebra.monotonicity import find_extremum
from symstat.algebra.signs import list_symbol_inequalities
from symstat.algebra.simplify import simplify
from symstat.engine.solver import (
    Goal,
    NotApplicableError,
    Rule,
    Solver,
    require_hypotheses,
    rule,
)
from symstat.engine.step import (
    BriefForm,
    Check,
    Hypothesis,
    Step,
    make_equation,
    make_relation,
    make_sentence,
)
from symstat.models.model import StatisticalModel
from symstat.numeric.test_points.probes import (
    build_parameter_probes,
    compute_rank,
    evaluate_at_probes,
)
from symstat.probability.exponential_form import (
    ExponentialDecomposition,
    choose_statistic_name,
    compute_joint_form,
    make_vector,
)
from symstat.records import record
from symstat.theory.sufficiency.extremes import SupportConstraint, list_support_constraints
from symstat.theory.sufficiency.finite import enumerate_distribution
from symstat.theory.sufficiency.sufficient import FactorizedLikelihood, MinimalSufficient
from symstat.theory.sufficiency.truncation import (
    explain_truncation_completeness,
    make_test_function,
)


@record
class Completeness(Goal[bool]):
    """Whether the statistic that `MinimalSufficient` gives is complete."""

    model: StatisticalModel
    matrix_theory = "symstat.theory.matrix.exponential_family:COMPLETE"

    def list_rules(self) -> Sequence[Rule[Any, bool]]:
        return (
            prove_complete_by_open_set,
            prove_complete_by_truncation,
            prove_complete_by_rank,
            refute_complete_by_witness,
        )

    def check(self, step: Step[bool]) -> Sequence[Check]:
        # A theorem's rule records the hypotheses that it checked, and a witness has its own check.
        return () if step.value else step.uses[-1].checks


def _make_statistic_symbol(model: StatisticalModel) -> sp.Symbol:
    return sp.Symbol(choose_statistic_name(model))


@rule("Completeness in an exponential family")
def prove_complete_by_open_set(goal: Completeness, solver: Solver) -> Step[bool]:
    """If the natural parameter fills an open set, the natural statistic is complete."""
    model = goal.model
    sufficient, form = solver(MinimalSufficient(model)), compute_joint_form(model)
    count = len(form.natural)
    if form.has_mixed_terms or list_support_constraints(model):
        raise NotApplicableError
    rank_statement = make_sentence("the derivative of the natural parameter has rank {}", count)
    check = require_hypotheses(Hypothesis(rank_statement, form.is_open))
    open_set_text = (
        "an open interval" if count == 1 else make_sentence("an open set in {} dimensions", count)
    )
    explanation = make_sentence(
        "In an exponential family, the natural statistic is complete if the values of the natural "
        "parameter contain an open set. Here the natural parameter {} ranges over {}, so the "
        "statistic {} in {} is complete.",
        make_vector(form.natural),
        open_set_text,
        _make_statistic_symbol(model),
        sufficient,
    )
    brief = _build_brief_completeness(model, sufficient, open_set_text)
    return Step(True, (explanation,), checks=(check,), brief=brief)


def _build_brief_completeness(
    model: StatisticalModel, sufficient: Step[Any], open_set_text: object
) -> BriefForm | None:
    """Return the argument from the exponential form alone, which does not need minimality."""
    factorized = sufficient.uses[0].value if sufficient.uses else None
    if not isinstance(factorized, FactorizedLikelihood) or factorized.statistic != sufficient.value:
        return None
    kernel = factorized.kernel.xreplace(
        dict(zip(factorized.names, factorized.statistic, strict=True))
    )
    statistic = make_equation(_make_statistic_symbol(model), Random(make_vector(sufficient.value)))
    lines = (
        make_sentence("The likelihood"),
        make_relation(make_label("likelihood", *model.parameters), "propto", kernel),
        make_sentence(
            "is that of an exponential family whose natural parameter {} ranges over {}, so {} is "
            "complete and sufficient.",
            make_vector(compute_joint_form(model).natural),
            open_set_text,
            statistic,
        ),
    )
    return BriefForm(lines, (sufficient,))


@rule("Completeness in a truncation family")
def prove_complete_by_truncation(goal: Completeness, solver: Solver) -> Step[bool]:
    """The extremes and natural statistics are complete if the endpoints and η vary
    independently.
    """
    model = goal.model
    sufficient, form = solver(MinimalSufficient(model)), compute_joint_form(model)
    if form.has_mixed_terms or not (limits := list_support_constraints(model)):
        raise NotApplicableError
    endpoints = [constraint.endpoint for constraint in limits]
    statement = make_sentence(
        "{} {} every value that the statistic can{}",
        endpoints,
        "takes" if len(endpoints) == 1 else "take independently",
        ", whatever the natural parameter" if form.natural else "",
    )
    check = require_hypotheses(Hypothesis(statement, _can_cover_statistic(limits, form, model)))
    lines = explain_truncation_completeness(model, sufficient, limits, form, solver)
    return Step(True, tuple(lines), random=True, checks=(check,))


def _can_cover_statistic(
    limits: Sequence[SupportConstraint], form: ExponentialDecomposition, model: StatisticalModel
) -> bool:
    """Return whether the endpoints of the support take every value that the extremes can."""
    if model.space.is_constrained():
        return False
    return not (len(limits) > 1 or form.natural) or _are_variation_independent(
        limits, form.natural, model
    )


def _are_variation_independent(
    limits: Sequence[SupportConstraint], natural: Sequence[sp.Expr], model: StatisticalModel
) -> bool:
    """Return whether the endpoints can replace some parameters and vary freely as η fills an open
    set.
    """
    assumptions = model.assumptions.make_strict()
    values = [sp.Dummy(real=True) for _ in limits]
    constraints = _list_endpoint_constraints(limits, values, model)
    for chosen in permutations(model.parameters, len(limits)) if constraints is not None else ():
        if not all(
            constraint.endpoint.has(theta) for constraint, theta in zip(limits, chosen, strict=True)
        ):
            continue
        remaining_assumptions = assumptions.drop_conditions_on(*chosen).add_conditions(
            *constraints or ()
        )
        equations = [
            constraint.endpoint - value for constraint, value in zip(limits, values, strict=True)
        ]
        solutions = solve_system(
            equations, chosen, remaining_assumptions.add_conditions(*assumptions.conditions)
        )
        if not solutions or len(solutions) > 1:
            continue
        (inverse,) = solutions
        required_conditions = [
            c.func(c.lhs.subs(inverse), c.rhs.subs(inverse), evaluate=False)
            for c in assumptions.conditions
            if c.has(*chosen)
        ]
        required_conditions += [
            (sp.Gt if bound.strict and not theta.is_integer else sp.Ge)(
                bound.difference.subs(inverse), 0, evaluate=False
            )
            for theta in chosen
            for bound in list_symbol_inequalities(theta)
        ]
        etas = [
            simplify(eta.subs(inverse, simultaneous=True), remaining_assumptions) for eta in natural
        ]
        others = [p for p in model.parameters if p not in chosen and not p.is_integer]
        if all(map(remaining_assumptions.decide, required_conditions)) and not any(
            eta.has(*values) for eta in etas
        ):
            test_point = build_parameter_probes(model, 1)
            jacobian = [
                [evaluate_at_probes(eta.diff(p), test_point)[0] for p in others] for eta in etas
            ]
            if compute_rank(jacobian) == len(etas):
                return True
    return False


def _list_endpoint_constraints(
    limits: Sequence[SupportConstraint], values: Sequence[sp.Symbol], model: StatisticalModel
) -> list[sp.Basic] | None:
    """Return the conditions that each endpoint is within its range and no support is empty, or
    None.
    """
    conditions = []
    for constraint, value in zip(limits, values, strict=True):
        for side, relation in ((1, sp.Lt), (-1, sp.Gt)):
            extremum = find_extremum(constraint.endpoint, side, model.parameters, model.assumptions)
            if extremum is None:
                return None
            conditions += [relation(value, extremum, evaluate=False)] * (not extremum.is_infinite)
    symbols_by_endpoint = {
        constraint.endpoint: value for constraint, value in zip(limits, values, strict=True)
    }
    for family in (sample.family for sample in model.samples):
        if family.low in symbols_by_endpoint and family.high in symbols_by_endpoint:
            conditions.append(
                sp.Lt(
                    symbols_by_endpoint[family.low],
                    symbols_by_endpoint[family.high],
                    evaluate=False,
                )
            )
    return conditions


@rule("Completeness on a finite support")
def prove_complete_by_rank(goal: Completeness, solver: Solver) -> Step[bool]:
    """A statistic with few values is complete if their probabilities are linearly independent."""
    model = goal.model
    sufficient = solver(MinimalSufficient(model))
    masses = list(enumerate_distribution(model, sufficient.value).values())
    test_points = build_parameter_probes(model, len(masses) + 3)
    statement = make_sentence(
        "a determinant of the probabilities at {} values of the parameters is not zero", len(masses)
    )
    has_full_rank = compute_rank([evaluate_at_probes(mass, test_points) for mass in masses]) == len(
        masses
    )
    check = require_hypotheses(Hypothesis(statement, has_full_rank))
    explanation = make_sentence(
        "The statistic in {} takes {} values, with probabilities {}. These are linearly "
        "independent, so a function {} has {} for all {} only if it is zero: {} is complete.",
        sufficient,
        len(masses),
        masses,
        make_test_function(model),
        make_equation(Expectation(make_test_function(model, _make_statistic_symbol(model))), 0),
        model.parameters,
        _make_statistic_symbol(model),
    )
    return Step(True, (explanation,), checks=(check,))


@rule("Incompleteness")
def refute_complete_by_witness(goal: Completeness, solver: Solver) -> Step[bool]:
    """A statistic is not complete if a function of it that is not zero has mean zero for all θ."""
    from symstat.theory.sufficiency.incomplete import Incompleteness

    model = goal.model
    solver(MinimalSufficient(model))
    witness = solver(Incompleteness(model))
    explanation = make_sentence(
        "By {}, a function of {} that is not zero has mean zero for all {}. So {} is not "
        "complete and, since it is minimal, no sufficient statistic is.",
        witness,
        _make_statistic_symbol(model),
        model.parameters,
        _make_statistic_symbol(model),
    )
    return Step(False, (explanation,))

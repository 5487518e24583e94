"""Parsing and validation of a null hypothesis and its alternative against a model."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.equations import find_roots
from symstat.algebra.sample import Summary
from symstat.algebra.signs import list_symbol_inequalities
from symstat.algebra.simplify import compute_cost, is_zero, simplify
from symstat.builder.build import read_condition_in
from symstat.builder.constraints import merge_into_interval
from symstat.builder.declaration import FormulaInput
from symstat.builder.sympy_input import convert_to_text
from symstat.errors import InputError
from symstat.models.model import StatisticalModel
from symstat.numeric.test_points.points import choose_test_points
from symstat.records import record

ParameterSubstitution = dict[sp.Symbol, sp.Expr]


@record
class TestingProblem:
    """The hypotheses to test, and the size of the test."""

    model: StatisticalModel
    null: sp.Basic
    alternative: sp.Basic
    size: sp.Expr

    @property
    def constraints(self) -> tuple[sp.Basic, ...]:
        """The parts of the null hypothesis that the assumptions do not already imply."""
        return tuple(c for c in sp.And.make_args(self.null) if not self.model.assumptions.decide(c))

    @property
    def differences(self) -> tuple[sp.Expr, ...]:
        """The left side minus the right side of each comparison in the null hypothesis."""
        return tuple(c.lhs - c.rhs for c in sp.ordered(self.constraints) if c.is_Relational)


def read_testing_problem(
    model: StatisticalModel, null: FormulaInput, alternative: FormulaInput | None, size: sp.Expr
) -> TestingProblem:
    """Return the testing problem. Raises `InputError` if a hypothesis is empty or they overlap."""
    first = _read_hypothesis(model, null, "null")
    if alternative is None:
        second = negate_condition(first)
        if is_unsatisfiable(second, model):
            cause = "the null hypothesis holds throughout the range, so the alternative is empty"
            raise InputError(cause, convert_to_text(null))
        return TestingProblem(model, first, second, size)
    second = _read_hypothesis(model, alternative, "alternative")
    if not model.has_matrices and _are_overlapping(first, second, model):
        raise InputError("the null and alternative hypotheses overlap: some value satisfies both")
    return TestingProblem(model, first, second, size)


def _read_hypothesis(model: StatisticalModel, source: FormulaInput, role: str) -> sp.Basic:
    condition, text = read_condition_in(model, source), convert_to_text(source)
    if condition.has(Summary) or any(s.observations.is_varying(condition) for s in model.factors):
        raise InputError(f"the {role} hypothesis is about the parameters, not the data", text)
    if condition == sp.false:
        raise InputError(f"the {role} hypothesis is empty: it lies outside the range", text)
    for part in condition.atoms(sp.Rel) or [condition]:
        if not model.has_parameter(part):
            names = ", ".join(theta.name for theta in model.parameters)
            cause = f"the {role} hypothesis must constrain an unknown parameter ({names})"
            raise InputError(cause, text)
    if is_unsatisfiable(condition, model):
        has_empty_part = any(is_unsatisfiable(part, model) for part in sp.And.make_args(condition))
        reason = (
            "it lies outside the range of the parameters"
            if has_empty_part
            else "its parts contradict"
        )
        raise InputError(f"the {role} hypothesis is empty: {reason}", text)
    return condition


def negate_condition(condition: sp.Basic) -> sp.Basic:
    if isinstance(condition, sp.And | sp.Or):
        join = sp.Or if isinstance(condition, sp.And) else sp.And
        return join(*map(negate_condition, condition.args))
    return condition.negated


def _list_regions(condition: sp.Basic, model: StatisticalModel) -> list[Assumptions]:
    """Return the assumptions for each disjunct of `condition`, with its equations solved."""
    regions = []
    for clause in sp.Or.make_args(sp.to_dnf(condition) if condition.has(sp.Or) else condition):
        parts = list(sp.ordered(sp.And.make_args(clause)))
        differences = [c.lhs - c.rhs for c in parts if isinstance(c, sp.Eq)]
        others = model.assumptions.add_conditions(*(c for c in parts if not isinstance(c, sp.Eq)))
        solutions = solve_constraints(differences, model.parameters, model.assumptions)
        regions += (
            [others]
            if solutions is None
            else [substitute_in_assumptions(others, s) for s in solutions]
        )
    return regions


def is_unsatisfiable(condition: sp.Basic, model: StatisticalModel) -> bool:
    """Return whether every disjunct of `condition` is proved to contradict the assumptions."""
    if model.has_matrices:
        return False
    return all(map(_is_contradictory, _list_regions(condition, model)))


def _is_contradictory(region: Assumptions) -> bool:
    conditions = region.conditions
    others = (Assumptions(conditions[:k] + conditions[k + 1 :]) for k in range(len(conditions)))
    return any(
        remaining.decide(c) is False for remaining, c in zip(others, conditions, strict=True)
    )


def _are_overlapping(null: sp.Basic, alternative: sp.Basic, model: StatisticalModel) -> bool:
    """Return whether some value satisfies both. A constant in only one may keep them disjoint."""
    both = sp.And(null, alternative)
    if null.free_symbols - set(model.parameters) != alternative.free_symbols - set(
        model.parameters
    ):
        return False
    regions = _list_regions(both, model) if both != sp.false else []
    feasible = (r for r in regions if not _is_contradictory(r))
    if any(not region.conditions or choose_test_points(region, count=1) for region in feasible):
        return True
    return _has_common_endpoint(null, alternative, model)


def _has_common_endpoint(null: sp.Basic, alternative: sp.Basic, model: StatisticalModel) -> bool:
    """Detect a single common point, as of θ ≤ 1 and θ ≥ 1, which a random search cannot find."""
    for bound in sp.ordered(sp.Tuple(null, alternative).atoms(sp.Le, sp.Ge)):
        for point in (
            solve_constraints([bound.lhs - bound.rhs], model.parameters, model.assumptions) or ()
        ):
            assumptions = substitute_in_assumptions(model.assumptions, point)
            conditions = (
                substitute_in_assumptions(Assumptions((h,)), point).conditions
                for h in (null, alternative)
            )
            if sp.false not in assumptions.conditions and all(
                assumptions.decide(c) for h in conditions for c in h
            ):
                return True
    return False


def solve_constraints(
    differences: Sequence[sp.Expr], parameters: Sequence[sp.Symbol], assumptions: Assumptions
) -> list[ParameterSubstitution] | None:
    """Return every solution of `differences` = 0, each fixing one parameter; None if not found."""
    if not differences:
        return [{}]
    difference, *remaining = differences
    present = [theta for theta in parameters if difference.has(theta)]
    if not present or is_zero(difference, assumptions):
        possible = 0 in assumptions.compute_signs(difference)
        return solve_constraints(remaining, parameters, assumptions) if possible else []
    options = [
        (theta, theta_roots)
        for theta in present
        if (theta_roots := find_roots(difference, theta, assumptions)) is not None
    ]
    if not options:
        return None
    theta, theta_roots = min(
        options, key=lambda o: (len(o[1]), sum(map(compute_cost, o[1])), -parameters.index(o[0]))
    )
    solutions = []
    for root in theta_roots:
        narrowed = substitute_in_assumptions(assumptions, {theta: root})
        others = [p for p in parameters if p != theta]
        remaining_solutions = solve_constraints(
            [g.subs(theta, root) for g in remaining], others, narrowed
        )
        if remaining_solutions is None:
            return None
        solutions += [{theta: root.subs(solution), **solution} for solution in remaining_solutions]
    return solutions


def substitute_in_assumptions(
    assumptions: Assumptions, values: ParameterSubstitution
) -> Assumptions:
    """Substitute `values` in `assumptions`, and add what the replaced symbols assumed."""
    conditions = [c.subs(values, simultaneous=True) for c in assumptions.conditions]
    for theta, value in values.items():
        for bound in list_symbol_inequalities(theta):
            conditions.append(
                (sp.Gt if bound.strict else sp.Ge)(bound.difference.subs(theta, value), 0)
            )
        if theta.is_integer and value.is_integer is False:
            conditions.append(sp.false)
    return Assumptions().add_conditions(*conditions)


@lru_cache(maxsize=32)
def solve_null_constraints(problem: TestingProblem) -> list[ParameterSubstitution]:
    """Return, for each branch, the parameter values that the null hypothesis or its boundary
    fixes.
    """
    model = problem.model
    return solve_constraints(problem.differences, model.parameters, model.assumptions) or []


def restrict_model(model: StatisticalModel, values: ParameterSubstitution) -> StatisticalModel:
    """Return `model` with the parameters in `values` replaced by functions of the others."""
    assumptions = substitute_in_assumptions(model.assumptions, values)
    for symbol in (*model.parameters, *model.known):
        assumptions = merge_into_interval(assumptions, symbol) or assumptions
    samples = tuple(sample.subs(values) for sample in model.factors)
    parameters = tuple(theta for theta in model.parameters if theta not in values)
    return StatisticalModel(samples, parameters, model.known, assumptions, model.name)


def find_simple_point(condition: sp.Basic, model: StatisticalModel) -> ParameterSubstitution | None:
    """Return the value of all the parameters under a simple hypothesis, or else None."""
    parts = list(sp.ordered(sp.And.make_args(condition)))
    if not all(isinstance(part, sp.Eq) for part in parts):
        return None
    solutions = solve_constraints(
        [p.lhs - p.rhs for p in parts], model.parameters, model.assumptions
    )
    return (
        solutions[0]
        if solutions and len(solutions) == 1 and len(solutions[0]) == len(model.parameters)
        else None
    )


def find_alternative_side(problem: TestingProblem) -> int | None:
    """Return the sign of the single difference under the alternative: 0 if both, None if
    unknown.
    """
    if len(problem.constraints) != 1 or len(problem.differences) != 1:
        return None
    (null,), (difference,), model = problem.constraints, problem.differences, problem.model
    if not isinstance(null, sp.Eq):
        return {sp.Le: 1, sp.Lt: 1, sp.Ge: -1, sp.Gt: -1}.get(null.func)
    if (point := find_simple_point(problem.alternative, model)) is not None:
        return model.assumptions.find_sign(simplify(difference.subs(point), model.assumptions))
    signs = set[int]()
    for clause in sp.Or.make_args(problem.alternative):
        signs |= model.assumptions.add_conditions(clause).compute_signs(difference) - {0}
    if len(signs) == 1:
        return signs.pop()
    stated = (c.lhs - c.rhs for c in problem.alternative.atoms(sp.Rel))
    same = all(
        is_zero(g - difference, model.assumptions) or is_zero(g + difference, model.assumptions)
        for g in stated
    )
    return 0 if same else None

"""The hypotheses under which a test is MP, UMP, UMPU or LMP, evaluated on the parameter space."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.builder.hypotheses import (
    ParameterSubstitution,
    TestingProblem,
    find_alternative_side,
    find_simple_point,
    restrict_model,
    solve_null_constraints,
)
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Hypothesis, Sentence, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.models.parameter_space import ParameterSpace
from symstat.probability.exponential_form import compute_joint_form
from symstat.probability.separation import list_parametric_endpoints
from symstat.records import record
from symstat.theory.hypothesis_tests.monotone_ratio import find_monotone_ratio


@record
class Optimality:
    """The claim that a test satisfies `criterion`, with its size reached at `boundaries`.

    With no `criterion`, only the size is claimed. `is_normal` says that the statistic is normal.
    """

    problem: TestingProblem
    criterion: str | None
    boundaries: tuple[ParameterSubstitution, ...]
    is_normal: bool = False

    def evaluate_hypotheses(self, conditions: Sequence[sp.Basic] = ()) -> list[Hypothesis]:
        """Return each hypothesis of the theorem with its status, given `conditions`."""
        hypotheses = list(self._evaluate_structure())
        for statement, condition, assumptions in self._list_boundary_requirements():
            status = (
                None
                if condition is None
                else assumptions.add_conditions(*conditions).decide(condition)
            )
            hypotheses.append(Hypothesis(statement, status))
        return hypotheses

    def find_conditions(self) -> tuple[sp.Basic, ...] | None:
        """Return conditions on the constants under which the claim holds, or None."""
        conditions: list[sp.Basic] = []
        for _, condition, assumptions in self._list_boundary_requirements():
            if condition is None or assumptions.decide(condition) is False:
                return None
            conditions += assumptions.remove_implied_conditions([condition])
        if any(map(self.problem.model.has_parameter, conditions)):
            return None
        hypotheses = self.evaluate_hypotheses(conditions)
        return tuple(conditions) if all(hypothesis.status for hypothesis in hypotheses) else None

    def _evaluate_structure(self) -> Iterator[Hypothesis]:
        problem, model = self.problem, self.problem.model
        if self.criterion is None:
            return
        if self.criterion == "MP":
            points = (find_simple_point(h, model) for h in (problem.null, problem.alternative))
            yield Hypothesis(make_sentence("both hypotheses are simple"), None not in points)
        elif len(model.parameters) > 1:
            statement = make_sentence(
                "the model and the null's boundary are full exponential families"
            )
            yield Hypothesis(statement, is_hyperplane(model, self.boundaries[0]))
            if self.criterion != "UMPU":
                yield from self._evaluate_least_favorable()
        elif self.criterion != "LMP":
            yield from self._evaluate_monotone_ratio()

    def _evaluate_monotone_ratio(self) -> Iterator[Hypothesis]:
        ratio = find_monotone_ratio(self.problem.model)
        yield Hypothesis(
            make_sentence("the likelihood ratio is monotone in a statistic"), ratio is not None
        )
        if self.criterion == "UMPU" or len(self.boundaries) > 1:
            statement = make_sentence("that is the natural statistic of an exponential family")
            yield Hypothesis(statement, ratio is not None and ratio.natural is not None)
            if self.criterion != "UMPU":
                statement = make_sentence("the alternative lies between the two boundaries")
                yield Hypothesis(statement, isinstance(self.problem.null, sp.Or))
        elif self._find_alternative_side(self.boundaries[0]) == 0:
            statement = make_sentence(
                "that is an extreme, at an endpoint of the support that moves"
            )
            yield Hypothesis(statement, ratio is not None and ratio.endpoint is not None)

    def _evaluate_least_favorable(self) -> Iterator[Hypothesis]:
        model = self.problem.model
        yield Hypothesis(
            make_sentence("the alternative is one-sided"), bool(find_alternative_side(self.problem))
        )
        yield Hypothesis(make_sentence("the statistic is normal"), self.is_normal)
        yield Hypothesis(
            make_sentence(
                "the natural parameter takes every value, so the least favourable one is in range"
            ),
            model.space.is_surjective(compute_joint_form(model).natural),
        )

    def _find_alternative_side(self, boundary: ParameterSubstitution) -> int | None:
        """Return 1 or −1 if the alternative lies above or below `boundary`, and 0 for both."""
        problem, theta = self.problem, next(iter(boundary))
        if len(self.boundaries) > 1:
            is_lower = boundary == self.boundaries[0]
            return 1 if is_lower == isinstance(problem.null, sp.Or) else -1
        if not (side := find_alternative_side(problem)):
            return side
        monotonicity = find_monotonic_direction(
            problem.differences[0], theta, problem.model.assumptions
        )
        return side * monotonicity if monotonicity else None

    def _list_boundary_requirements(
        self,
    ) -> Iterator[tuple[Sentence, sp.Basic | None, Assumptions]]:
        """Yield what each boundary must satisfy, with the assumptions under which to decide it."""
        model = self.problem.model
        for boundary in self.boundaries if self.criterion != "MP" else ():
            (theta, value), side = (
                next(iter(boundary.items())),
                self._find_alternative_side(boundary),
            )
            assumptions, point = (
                _restrict_to_generic_boundary(model, boundary),
                make_equation(theta, value),
            )
            theta_conditions = (c for c in model.assumptions.conditions if c.has(theta))
            space = ParameterSpace((theta,), assumptions.add_conditions(*theta_conditions))
            if self.criterion in ("UMPU", "LMP"):
                statement = make_sentence("{} is a limit of values in the alternative", point)
                limit = space.build_limit_condition(theta, value, side or 0)
                yield statement, limit, assumptions
            if isinstance(self.problem.null, sp.Eq):
                closure = space.build_closure_condition(theta, value)
            else:
                closure = _build_null_closure(self.problem, space, value, side)
            yield make_sentence("the null hypothesis reaches {}", point), closure, assumptions


def find_null_boundary(problem: TestingProblem) -> ParameterSubstitution:
    """Return the value of the null hypothesis that is nearest to a one-sided alternative.

    That is the stated bound, unless the one parameter has a gap there. For any other problem it is
    the first solution of the null's constraints.
    """
    model, null, side = (
        problem.model,
        solve_null_constraints(problem)[0],
        find_alternative_side(problem),
    )
    if len(model.parameters) > 1 or not side or isinstance(problem.null, sp.Eq):
        return null
    ((theta, bound),) = null.items()
    side *= find_monotonic_direction(problem.differences[0], theta, model.assumptions) or 0
    if side and not (model.space.is_connected(theta) or bound.free_symbols):
        space = ParameterSpace((theta,), model.assumptions.add_conditions(problem.null))
        if components := space.list_components(theta):
            return {theta: components[-1].high if side > 0 else components[0].low}
    is_strict = isinstance(problem.constraints[0], sp.Lt | sp.Gt)
    return {theta: bound - side} if theta.is_integer and is_strict else null


def require_boundary_in_null(
    problem: TestingProblem, boundary: ParameterSubstitution
) -> tuple[sp.Basic, ...]:
    """Return the conditions under which the null hypothesis reaches `boundary`, or decline."""
    conditions = Optimality(problem, None, (boundary,)).find_conditions()
    if conditions is None:
        raise DeclinedError("the null hypothesis was not shown to reach its stated boundary")
    return conditions


def require_size_on_boundary(problem: TestingProblem, boundary: ParameterSubstitution) -> None:
    """Decline if a one-sided test in an exponential family may exceed its size inside the null.

    The power is monotone in the one natural parameter, which must therefore stay on one side of its
    value at `boundary` throughout the null hypothesis.
    """
    model, side = problem.model, find_alternative_side(problem)
    if not side or isinstance(problem.null, sp.Eq) or len(model.parameters) != 1:
        return
    if model.censored or not model.is_univariate:
        return
    form = compute_joint_form(model)
    if form.has_mixed_terms or len(form.natural) != 1:
        return
    (theta,), (eta,) = model.parameters, form.natural
    assumptions = model.assumptions.add_conditions(problem.null)
    if any(find_monotonic_direction(eta, theta, a) for a in (model.assumptions, assumptions)):
        return
    orientation = side * (problem.differences[0].diff(theta) * eta.diff(theta)).subs(boundary)
    excess = orientation * (eta - eta.subs(boundary))
    if not (assumptions.is_nonpositive(excess) or assumptions.is_nonpositive(sp.factor(excess))):
        raise DeclinedError(
            "the natural parameter {} was not shown to stay on one side of {} under the null "
            "hypothesis, so a test with the given size on the boundary may exceed it elsewhere",
            eta,
            eta.subs(boundary),
        )


def _build_null_closure(
    problem: TestingProblem, space: ParameterSpace, value: sp.Expr, side: int | None
) -> sp.Basic | None:
    """Return the condition that `value` is in the null hypothesis, or a limit of values in it."""
    (theta,) = space.parameters
    limit = space.build_limit_condition(theta, value, -side if side else 0)
    closure = space.build_closure_condition(theta, value)
    if limit is None or closure is None:
        return None
    if space.assumptions.drop_conditions_on(theta).decide(limit):
        return sp.true
    member_conditions = (
        c.subs(theta, value) for c in (*space.assumptions.conditions, problem.null) if c.has(theta)
    )
    member = sp.And(closure, *member_conditions)
    assumptions = space.assumptions.drop_conditions_on(theta)
    is_implied = all(
        assumptions.add_conditions(part).decide(member) for part in sp.Or.make_args(limit)
    )
    return member if is_implied else sp.Or(limit, member)


def _restrict_to_generic_boundary(
    model: StatisticalModel, boundary: ParameterSubstitution
) -> Assumptions:
    """Return the assumptions on the constants, and the interior of those on any other parameters.

    An open part of the boundary is enough, because a statistic is complete on any such part.
    """
    if len(model.parameters) == 1:
        return model.constant_assumptions
    interior = Assumptions(
        tuple(filter(model.has_parameter, model.assumptions.conditions))
    ).make_strict()
    others = restrict_model(model, boundary).assumptions.conditions
    return interior.drop_conditions_on(*boundary).add_conditions(
        *(c for c in others if c != sp.false)
    )


def is_hyperplane(model: StatisticalModel, null: ParameterSubstitution) -> bool:
    """Return whether the model and the null are full exponential families whose ranks differ by
    1.
    """
    if any(list_parametric_endpoints(sample, model) for sample in model.samples):
        return False
    model_form, null_form = (
        compute_joint_form(model),
        compute_joint_form(restrict_model(model, null)),
    )
    are_full = (
        model_form.is_open
        and null_form.is_open
        and not model_form.has_mixed_terms
        and not null_form.has_mixed_terms
    )
    return are_full and len(null_form.natural) == len(model_form.natural) - 1

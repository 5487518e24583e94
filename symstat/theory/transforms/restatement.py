"""Retrying an unsolved question in a simpler parameterization of the model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import sympy as sp

from symstat.algebra.display_nodes import Factors, Partial, make_label
from symstat.algebra.sample import Sorted, Summary
from symstat.algebra.simplify import compute_cost, simplify
from symstat.engine.result import Answer, Implicit, Nonexistent, NotUnique, Question, Topic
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
from symstat.models.model import StatisticalModel, Target
from symstat.probability.exponential_form import choose_statistic_name, make_vector
from symstat.records import record
from symstat.results import kinds
from symstat.results.kind import Invariance, ResultKind
from symstat.theory.sufficiency.complete import Completeness
from symstat.theory.sufficiency.sufficient import MinimalSufficient
from symstat.theory.transforms.reparameterization import (
    Reparameterization,
    SimplifiedModel,
    find_simplest_reparameterization,
)
from symstat.theory.transforms.transform import use_restored
from symstat.verification.factorization import check_minimal_sufficiency

TopicFactory: TypeAlias = Callable[[StatisticalModel, Sequence[Target]], Topic]

_MAX_SIMPLIFIED_COST = 60


@record
class RestatedAnswer(Goal[Answer]):
    """The answer to the question at `index` in the topic that `topic_factory` builds."""

    model: StatisticalModel
    targets: tuple[Target, ...]
    topic_factory: TopicFactory
    index: int

    def list_rules(self) -> Sequence[Rule[Any, Answer]]:
        return (derive_answer_by_invariance,)

    def check(self, step: Step[Answer]) -> Sequence[Check]:
        transformed_step, answer = step.uses[-1], step.value
        if not isinstance(answer, Nonexistent):
            change = step.uses[0].value
            question, target = self.restate_question(change)
            expected = question.read(transformed_step.value)
            _check_restored(answer, expected, target, self, change, step.conditions)
        return [replace(check, value=answer) for check in transformed_step.checks]

    def restate_question(self, change: Reparameterization) -> tuple[Question, sp.Expr | None]:
        """Return this question about the transformed model, and its target if it has one."""
        targets = [replace(t, value=change.map_formula(t.value)) for t in self.targets]
        question = self.topic_factory(change.target, targets).questions[self.index]
        return question, targets[self.index].value if self.index < len(targets) else None


def _check_restored(
    answer: Answer,
    transformed: Answer,
    target: sp.Expr | None,
    goal: RestatedAnswer,
    change: Reparameterization,
    conditions: tuple[sp.Basic, ...],
) -> None:
    """Require that `answer` on a sample equals the answer `transformed` on the transformed
    sample.
    """
    from symstat.verification.estimators import check_sufficient

    model = goal.model
    if isinstance(answer, bool | str):
        if answer != transformed:
            raise RefutedError("the conclusion differs from the one in the reparameterized model")
    elif isinstance(answer, tuple):
        check_sufficient(model, answer)
        check_minimal_sufficiency(model, answer)
    else:
        pairs = [(answer, transformed)]
        if isinstance(answer, Implicit) and isinstance(transformed, Implicit):
            value = goal.targets[goal.index].value if answer.value is None else answer.value
            pairs = [
                *zip(answer.equations, transformed.equations, strict=True),
                (value, target if transformed.value is None else transformed.value),
            ]
        elif (kind := goal.restate_question(change)[0].kind).invariance is Invariance.TENSOR:
            pairs = [(answer / _compute_jacobian_factor(kind, goal, change), transformed)]
        change.check_restored(pairs, conditions)


def build_topic_with_fallbacks(
    topic_factory: TopicFactory, model: StatisticalModel, targets: tuple[Target, ...]
) -> Topic:
    """Build the topic, with a fallback goal for each result that is invariant to
    reparameterization.
    """
    if model.has_matrices:
        from symstat.theory.matrix.topics import build_matrix_topic

        return build_matrix_topic(topic_factory, model, targets)
    topic = topic_factory(model, targets)
    questions = (
        replace(question, otherwise=RestatedAnswer(model, targets, topic_factory, index))
        if question.kind.invariance is not Invariance.NOTHING
        else question
        for index, question in enumerate(topic.questions)
    )
    return replace(topic, questions=tuple(questions))


@rule("Invariance under one-to-one changes")
def derive_answer_by_invariance(goal: RestatedAnswer, solver: Solver) -> Step[Answer]:
    """Sufficiency, bounds and estimates do not depend on the scale of the data or on how the
    parameters are written. The information changes by the Jacobian of the parameters.
    """
    model = goal.model
    if not find_simplest_reparameterization(model).new:
        raise NotApplicableError
    original = goal.topic_factory(model, goal.targets).questions[goal.index]
    kind = original.kind
    if kinds.UMVUE in (kind, kind.prerequisite) and _is_irreducible(model, solver):
        raise NotApplicableError
    transform_step = solver(SimplifiedModel(model))
    change = transform_step.value
    question, transformed_target = goal.restate_question(change)
    outcome = solver.solve_or_decline(question.goal)
    if isinstance(outcome, DeclinedError):
        raise NotApplicableError
    step, conditions = use_restored(outcome, change, solver)
    answer = (
        outcome.value if isinstance(outcome.value, Nonexistent) else question.read(outcome.value)
    )
    explanation = make_sentence(
        "The change {} is one-to-one, so the conclusion of {} is unchanged.", transform_step, step
    )
    if isinstance(answer, Nonexistent):
        reason = make_sentence("with {}, {}", change.definitions, answer.reason)
        return Step(Nonexistent(reason), (explanation,), conditions, routine=True)
    if isinstance(answer, Implicit):
        equations = tuple(change.restore_formula(e) for e in answer.equations)
        tau = transformed_target if answer.value is None else answer.value
        tau = change.restore_formula(tau)
        boundary_clause = answer.otherwise and make_sentence(
            "with {}, {}", change.definitions, answer.otherwise
        )
        lines: tuple[Line, ...] = (
            make_sentence("Inverting the change {} in {} gives", transform_step, step),
            *(make_equation(equation, 0, key=True) for equation in equations),
        )
        is_parameter = tau == goal.targets[goal.index].value and tau.is_Symbol
        return Step(
            Implicit(equations, None if is_parameter else tau, boundary_clause),
            lines,
            conditions,
            random=True,
        )
    if (
        isinstance(answer, NotUnique)
        or kind.invariance is Invariance.NONEXISTENCE
        or answer == "full"
    ):
        raise NotApplicableError
    if isinstance(answer, bool | str) or _is_unchanged(answer, kind, change):
        return Step(answer, (explanation,), conditions, routine=True)
    if isinstance(answer, tuple):
        value = tuple(change.restore_formula(part, up_to_bijection=True) for part in answer)
        sides = [make_vector(value)]
        if kind == kinds.SUFFICIENT:
            sides.insert(0, sp.Symbol(choose_statistic_name(model)))
        else:
            sides.insert(0, make_vector(answer))
    else:
        factor = _compute_jacobian_factor(kind, goal, change)
        value = change.restore_formula(answer) * factor
        if compute_cost(value) < _MAX_SIMPLIFIED_COST and not value.has(
            Summary, sp.Integral, sp.Sum
        ):
            value = simplify(value, model.assumptions.add_conditions(*conditions))
        sides = [answer, value]
        if kind.invariance is Invariance.TENSOR:
            sides = [*_list_chain_rule_sides(answer, goal, change), value]
        elif original.symbol is not None:
            sides.insert(0, original.symbol)
    jacobian_clause = ", and multiplying by the derivative of each new parameter," * (
        kind.invariance is Invariance.TENSOR
    )
    intro = make_sentence(
        "Inverting the change {} in {}{} gives", transform_step, step, jacobian_clause
    )
    return Step(value, (intro, make_equation(*sides, key=True)), conditions, random=question.random)


def _list_chain_rule_sides(
    entry: sp.Expr, goal: RestatedAnswer, change: Reparameterization
) -> list[sp.Expr]:
    """Return the label of an entry of the information, and that entry as the transformed `entry`
    times the derivatives of the new parameters.
    """
    old, new = goal.model.parameters, change.target.parameters
    indices = divmod(goal.index, len(old))
    derivatives = [Partial(new[k], old[k]) for k in indices if new[k] != old[k]]
    if len(set(derivatives)) < len(derivatives):
        derivatives = [derivatives[0] ** 2]
    subscripts = [old[k] for k in indices if len(old) > 1]
    label = make_label("information", *old, sub=subscripts)
    return [label, Factors(*derivatives, entry) if derivatives else entry]


def _is_unchanged(answer: Answer, kind: ResultKind, change: Reparameterization) -> bool:
    new = dict(change.new)
    if kind.invariance is Invariance.TENSOR and any(
        theta in new for theta in change.target.parameters
    ):
        return False
    return isinstance(answer, sp.Expr) and not answer.has(*new)


def _is_irreducible(model: StatisticalModel, solver: Solver) -> bool:
    """Return whether the minimal sufficient statistic is known to be incomplete or the sorted
    data.
    """
    sufficient = solver.try_solve(MinimalSufficient(model))
    if sufficient is None or sp.Tuple(*sufficient.value).has(Sorted):
        return sufficient is not None
    complete = solver.try_solve(Completeness(model))
    return complete is not None and not complete.value


def _compute_jacobian_factor(
    kind: ResultKind, goal: RestatedAnswer, change: Reparameterization
) -> sp.Expr:
    if kind.invariance is not Invariance.TENSOR:
        return sp.S.One
    old, new = goal.model.parameters, change.target.parameters
    row_and_column = divmod(goal.index, len(old))
    return sp.Mul(*(change.substitute_definitions(new[k]).diff(old[k]) for k in row_and_column))

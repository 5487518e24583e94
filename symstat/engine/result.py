"""The questions that users ask, and the results that are read from the steps that answer them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import field, fields, is_dataclass
from typing import Any, Literal, Protocol, TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.engine.solver import Goal
from symstat.engine.step import Chain, Line, Sentence, Step, Verification, make_sentence
from symstat.models.model import StatisticalModel, Target
from symstat.records import record
from symstat.results.kind import ResultKind

Status: TypeAlias = Literal["closed", "implicit", "none", "unsolved"]


@record
class Nonexistent:
    """The value of a step that proves that the requested quantity does not exist."""

    reason: Sentence


@record
class Implicit:
    """A value defined by `equations` in the parameters, each equal to 0.

    `value` is a formula in the parameters that the equations determine. `otherwise` describes the
    answer when they have no root in the parameter space.
    """

    equations: tuple[sp.Expr, ...]
    value: sp.Expr | None = None
    otherwise: Sentence | None = None


@record
class NotUnique:
    """An answer that is any number from `low` to `high`. `value` is the conventional choice."""

    value: sp.Expr
    low: sp.Expr
    high: sp.Expr


# A formula that contains an `Integral` or a `Sum` has the status `implicit`.
Answer: TypeAlias = sp.Expr | tuple[sp.Expr, ...] | str | bool | Nonexistent | Implicit | NotUnique
ResultArgument: TypeAlias = Target | sp.Symbol | int | str


@record
class Question:
    """One result, such as `mle[theta]`: its kind, the goal that yields it, and how to read it off.

    `arguments` have the types of the kind's signature. `auxiliary_symbols` are those that the
    answer may contain besides the model's, such as the t of a moment generating function. `symbol`
    denotes the answer in the summary and beside its number, such as θ̂.

    `caption` words it in the summary ("MLE of θ"), in capitals if it is `random`; one without a
    caption, such as the lower half of a symmetric matrix, appears in JSON only. `read` picks the
    answer out of the step's value, and may raise `DeclinedError`; it is not called on
    `Nonexistent`. `otherwise` is a goal whose value is the answer itself, for when the first gives
    none.

    An answer is verified only if a check examined it. So a `read` that computes a new value needs a
    `check`, which gets the answer and the step and raises `RefutedError` or `DeclinedError`.
    `present` rewrites the checked answer for display, and the final check confirms that it kept the
    value.
    """

    kind: ResultKind
    caption: Sentence | None
    goal: Goal[Any]
    read: Callable[[Any], Answer] = lambda value: value
    random: bool = False
    otherwise: Goal[Answer] | None = None
    check: Callable[[Any, Step[Any]], object] | None = None
    present: Callable[[Any], Answer] = lambda answer: answer
    arguments: tuple[ResultArgument, ...] = ()
    auxiliary_symbols: tuple[sp.Symbol, ...] = ()
    symbol: sp.Basic | None = None
    # Whether the user named this result, so that the page reports it even if it is optional.
    is_requested: bool = False

    @property
    def labels(self) -> tuple[str, ...]:
        """The text of each argument."""
        return tuple(
            a.text if isinstance(a, Target) else a.name if isinstance(a, sp.Symbol) else str(a)
            for a in self.arguments
        )

    @property
    def name(self) -> str:
        return self.kind.format_name(*self.labels)

    def is_about(self, parameter: sp.Symbol) -> bool:
        """Return whether the only argument is `parameter`, as a symbol or as a target."""
        return [a.value if isinstance(a, Target) else a for a in self.arguments] == [parameter]


class Findings(Protocol):
    """The verified results of a topic, and the data, from which its conclusion is written."""

    def get_result(self, kind: ResultKind, *labels: str) -> Result | None:
        """Return the result of `kind` for `labels`, or None if it has no answer."""

    def evaluate(self, expr: sp.Expr, at: Result | None = None) -> float | None:
        """Return the value of `expr` on the data, or None unless two evaluators agree on it.

        `expr` may contain the unknowns of the implicit result `at`.
        """

    def list_observed(self, *formulas: sp.Basic) -> list[Chain]:
        """Return the values of the sample sizes and statistics in `formulas`, if they are few."""


@record
class Topic:
    """A section of a derivation. `exercise` and `hint` state it as a part of a problem.

    With data, the section ends in the lines that `conclude` returns. If there are none, it ends in
    the number of each result.
    """

    name: str
    title: Sentence
    questions: tuple[Question, ...]
    exercise: Sentence | None = None
    hint: Sentence | None = None
    conclude: Callable[[Findings], Sequence[Line]] | None = None


class ResultRestorer(Protocol):
    def restore_result(self, result: Result) -> Result: ...

    def restore_formula(self, expr: sp.Basic) -> sp.Basic: ...


@record
class Plan:
    """The questions of a request about `model`, and `data` by variable if numbers are requested.

    If `model` is a transform of the user's model, `transform` restores each result.
    """

    model: StatisticalModel
    topics: tuple[Topic, ...]
    data: dict[sp.Symbol, Any] = field(default_factory=dict)
    transform: ResultRestorer | None = None


@record
class ExaminedAnswer:
    """An answer and its conditions as the checks examined them, before any post-processing."""

    answer: Answer
    conditions: tuple[sp.Basic, ...]


@record
class Result:
    """The answer to a question. Only `unsolved` has no step, and it and `none` have a reason.

    The final check compares the `answer` and `conditions` that are printed with those `examined`.
    """

    question: Question
    status: Status
    answer: Answer | None = None
    conditions: tuple[sp.Basic, ...] = ()
    verified: Verification | None = None
    reason: Sentence | None = None
    step: Step[Any] | None = None
    number: float | None = None
    examined: ExaminedAnswer | None = None
    # The number of a vector as a list, or of a matrix as a list of rows.
    numbers: list[Any] | None = field(default=None, compare=False)


def list_remarks(results: Iterable[Result | None]) -> list[Line]:
    """Return a note for each distinct remark that accompanies one of `results`."""
    remarks = dict.fromkeys(result.reason for result in results if result and result.reason)
    return [make_sentence("Note: {}.", remark) for remark in remarks]


def list_components(value: Any) -> list[Any]:
    """Return the formulas, words and proofs of nonexistence in a step's value or an answer."""
    if isinstance(value, sp.MatrixBase | sp.Tuple | tuple | list):
        return [component for part in value for component in list_components(part)]
    if isinstance(value, sp.Basic | bool | str | Nonexistent):
        return [value]
    if isinstance(value, int):
        return [sp.Integer(value)]
    if isinstance(value, dict):
        return list_components(list(value.values()))
    if is_dataclass(value) and not isinstance(
        value, StatisticalModel | Assumptions | Step | Sentence | Chain
    ):
        return list_components([getattr(value, entry.name) for entry in fields(value)])
    return []


def contains_answer(value: Any, answer: Any) -> bool:
    """Return whether every component of `answer` is a component of `value`."""
    available = {(type(component), component) for component in list_components(value)}
    return all((type(component), component) in available for component in list_components(answer))


def are_nested(first: Any, second: Any) -> bool:
    """Return whether one of `first` and `second` contains every component of the other."""
    return first is second or contains_answer(first, second) or contains_answer(second, first)

"""A step of a derivation: its sentences, its displayed formulas and its value."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Literal, TypeAlias, TypeVar

import sympy as sp

from symstat.records import record
from symstat.rounding import choose_rounding_relation

V_co = TypeVar("V_co", covariant=True)
_SIGNIFICANT_DIGITS = 4

Verification: TypeAlias = Literal["symbolic", "numeric", "simulation", "theorem"]
Relation: TypeAlias = Literal[
    "=", "!=", "<", "<=", ">", ">=", "~", "->", "=>", "<=>", "propto", "approx", "in", "->d", "->p"
]  # fmt: skip


@record
class Chain:
    """A calculation: `first`, then each relation with its right-hand side.

    A `key` chain carries the argument of its step, and an outline keeps its first and last sides.
    Later steps cite the last one. `where` is printed after the chain, as "for x > 0". A chain that
    `defines` introduces `first` as a name for its last side. A `boxed` chain is a final answer.
    """

    first: sp.Basic
    links: tuple[tuple[Relation, sp.Basic], ...] = ()
    key: bool = False
    where: tuple[sp.Basic, ...] = ()
    defines: bool = False
    boxed: bool = False


@record
class Sentence:
    """Prose that contains formulas. A step in `parts` is cited by its number."""

    parts: tuple[str | sp.Basic | Chain | Step[Any], ...]


Line: TypeAlias = Sentence | Chain


@record
class Hypothesis:
    """A hypothesis of a theorem. `status` is the outcome of evaluating it: None if undecided."""

    statement: Sentence
    status: bool | None


@record
class Check:
    """A verification that passed, with a `description` of what it did.

    The solver sets `value` to the value of the step that the check examined. It keeps that value
    when a later step cites the check. A check of kind `theorem` lists its `hypotheses`.
    """

    kind: Verification
    description: Sentence
    hypotheses: tuple[Hypothesis, ...] = ()
    value: Any = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        statuses = [hypothesis.status for hypothesis in self.hypotheses]
        if self.kind == "theorem" and not (statuses and all(statuses)):
            raise ValueError("a check of kind 'theorem' needs hypotheses whose status is True")


@record
class BriefForm:
    """The `lines` of a step that a page needs only as a premise. They do not rest on `omits`.

    The page shows the full step if it has one of `omits` anyway, or lacks a step that `lines` cite.
    The solver sets `full_lines`, so that the form is not used once a step's lines are rewritten.
    A form that `can_answer` is a full derivation by a shorter route, so it also answers a question.
    """

    lines: tuple[Line, ...]
    omits: tuple[Step[Any], ...] = ()
    full_lines: tuple[Line, ...] = ()
    can_answer: bool = False


@dataclass(frozen=True, eq=False)
class Step(Generic[V_co]):
    """The output of a rule. The solver sets `rule`, `uses`, `checks` and inherited conditions.

    `conditions` are those that the value requires in addition to the model's. With `random`,
    observations print in capitals throughout, as they always do inside E, Var and P. An outline
    omits a `routine` step. The summary shows `abridged` instead of a value that is too long to
    read. `short_forms` does that for a value with several parts: it maps a formula of the value to
    the same formula in the step's names. `observed` lists any new observed variables that the step
    defines.

    `brief` replaces `lines` where no question asks for this step. `result_lines` has, by the name
    of a kind of result, those of `lines` that a page omits unless it has such a result. An
    outline keeps the last sentence of a step that `concludes_in_words`.
    """

    value: V_co
    lines: tuple[Line, ...] = ()
    conditions: tuple[sp.Basic, ...] = ()
    random: bool = False
    routine: bool = False
    abridged: sp.Basic | None = None
    observed: tuple[sp.Symbol, ...] = ()
    rule: str = ""
    uses: tuple[Step[Any], ...] = field(default=(), repr=False)
    checks: tuple[Check, ...] = ()
    short_forms: Mapping[sp.Basic, sp.Basic] = field(default_factory=dict, repr=False)
    brief: BriefForm | None = field(default=None, repr=False)
    result_lines: Mapping[str, Sequence[Line]] = field(default_factory=dict, repr=False)
    concludes_in_words: bool = False

    @property
    def checks_of_uses(self) -> list[Check]:
        """The checks that the steps in `uses` passed."""
        return [check for used in self.uses for check in used.checks]


def map_line(
    line: Any,
    change: Callable[[sp.Basic], sp.Basic],
    change_step: Callable[[Step[Any]], Step[Any]] = lambda step: step,
) -> Any:
    """Return `line`, or a tuple of lines, with `change` applied to each formula and `change_step`
    to each step that it cites.
    """

    def map_part(part: Any) -> Any:
        match part:
            case Step():
                return change_step(part)
            case Sentence(parts):
                return Sentence(map_part(parts))
            case Chain(first, links, _, where):
                first, links, where = map_part((first, links, where))
                return replace(part, first=first, links=links, where=where)
            case tuple():
                return tuple(map(map_part, part))
        return change(part) if isinstance(part, sp.Basic) else part

    return map_part(line)


def map_step(
    step: Step[Any],
    change: Callable[[sp.Basic], sp.Basic],
    cache: dict[Step[Any], Step[Any]],
    postprocess: Callable[[Step[Any]], Step[Any]] = lambda step: step,
) -> Step[Any]:
    """Return `step` with `change` applied to its lines and, recursively, to those of its premises.

    `postprocess` rewrites the other fields of each step. `cache` maps each original to its one
    copy, so that a shared premise is still shown once. A step without changes is not copied.
    """
    if step not in cache:
        lines, uses = map_line(
            (step.lines, step.uses), change, lambda used: map_step(used, change, cache, postprocess)
        )
        is_unchanged = (lines, uses) == (step.lines, step.uses)
        cache[step] = postprocess(step if is_unchanged else replace(step, lines=lines, uses=uses))
    return cache[step]


def make_sentence(template: str, *arguments: object) -> Sentence:
    """Return `template` with each `{}` replaced by a formula, chain, step, sentence, text or list.

    `template` is plain prose: pass all mathematics as expressions.
    """
    first, *texts = template.split("{}")
    parts: list[Any] = [first]
    for argument, text in zip(arguments, texts, strict=True):
        parts += [*_list_parts(argument), text]
    return Sentence(tuple(part for part in parts if not isinstance(part, str) or part))


def _list_parts(argument: object) -> list[Any]:
    if isinstance(argument, Sentence):
        return list(argument.parts)
    if isinstance(argument, list | tuple):
        separators = (
            [*[", "] * (len(argument) - 2), " and ", ""][-len(argument) :] if argument else []
        )
        return [
            p
            for item, separator in zip(argument, separators, strict=True)
            for p in (*_list_parts(item), separator)
        ]
    return [sp.Integer(argument) if isinstance(argument, int) else argument]


def make_equation(
    *sides: sp.Basic | int, key: bool = False, where: tuple[sp.Basic, ...] = ()
) -> Chain:
    """Return the chain of equalities between `sides`, omitting a side that repeats the previous
    one.
    """
    first, *rest = (sp.Integer(side) if isinstance(side, int) else side for side in sides)
    pairs = zip((first, *rest), rest, strict=False)
    return Chain(first, tuple(("=", side) for before, side in pairs if side != before), key, where)


def make_relation(
    left: sp.Basic, relation: Relation, right: sp.Basic | int, key: bool = False
) -> Chain:
    """Return a relation that SymPy must not evaluate, such as `T ~ N(0, 1)` or `U(θ) > 0`."""
    return Chain(left, ((relation, sp.Integer(right) if isinstance(right, int) else right),), key)


def make_definition(name: sp.Basic, value: sp.Basic, key: bool = False) -> Chain:
    """Return `name = value`. Later formulas print `name` where `value` is long or repeated."""
    return Chain(name, (("=", value),), key, defines=True)


def make_decimal(number: float, digits: int) -> sp.Expr:
    """Return `number` to `digits` significant digits. Rounding it in binary first could change the
    last one.
    """
    return sp.Float(float(f"{number:.{digits}g}"), digits)


def round_number(number: float) -> sp.Expr:
    """Return `number` for display: an integer exactly, and otherwise to four or more digits."""
    if abs(number) < 1e13 and number == round(number):
        return sp.Integer(round(number))
    return make_decimal(number, _count_displayed_digits(number))


def _count_displayed_digits(number: float) -> int:
    integer_digits = len(str(int(abs(number)))) if abs(number) < 1e13 else 0
    return max(_SIGNIFICANT_DIGITS, integer_digits + 1)


def round_array(numbers: Sequence[Any]) -> sp.Basic:
    """Return a list of numbers as a column for display, and a list of rows as a matrix."""
    return sp.ImmutableMatrix(numbers).applyfunc(lambda entry: round_number(float(entry)))


def make_numeric_value(left: sp.Basic, number: float, boxed: bool = False) -> Chain:
    """Return `left = number` if rounding for display keeps `number`, and else `left ≈ number`."""
    relation = choose_rounding_relation(number, _count_displayed_digits(number))
    return Chain(left, ((relation, round_number(number)),), key=boxed, boxed=boxed)

"""A derivation ready to be written in any format. It pickles, and needs no SymPy."""

from __future__ import annotations

from dataclasses import field, fields
from typing import Any, TypeAlias

from symstat.io.data_report import DataReport
from symstat.notation.layout.tree import Node
from symstat.records import record
from symstat.render.plots.figure import Figure
from symstat.results.kind import ResultKind


@record
class Cite:
    """The number of the equation that concludes a step."""

    label: str


Prose: TypeAlias = tuple[str | Node | Cite, ...]


@record
class Equation:
    """A displayed calculation. It is numbered if it has a `label`; `stop` is its punctuation."""

    first: Node
    links: tuple[tuple[str, Node], ...] = ()
    where: tuple[Node, ...] = ()
    key: bool = False
    label: str = ""
    stop: str = ""
    boxed: bool = False


PageLine: TypeAlias = Prose | Equation


@record
class Passage:
    """One step, with the `conditions` that it adds. `answers` is true if it answers a question.

    `uses` has the labels of the steps that it rests on, and `theorems` the name and statement of
    each theorem that it cites. The next step continues the paragraph of one that `is_run_in`.
    """

    label: str
    rule: str
    lines: tuple[PageLine, ...]
    conditions: tuple[Node, ...] = ()
    checks: tuple[tuple[str, Prose], ...] = ()
    routine: bool = False
    answers: bool = False
    concludes_in_words: bool = False
    uses: tuple[str, ...] = ()
    theorems: tuple[tuple[str, Prose], ...] = ()
    is_run_in: bool = False
    # A step without a value, such as the hypotheses of a test, which an outline keeps whole.
    states_problem: bool = False
    # The form of this step for a page that needs it only as a premise. If its `answers` is true,
    # it may also replace a step that answers a question.
    brief: Passage | None = None

    @property
    def result(self) -> Equation | None:
        """The display that a citation of this step refers to."""
        equations = (line for line in self.lines if isinstance(line, Equation))
        return next((equation for equation in equations if equation.label == self.label), None)


@record
class ResultEntry:
    """One result. `data` holds its JSON fields, except those that depend on the notation.

    A summary prints `symbol` = `named_formula`, which is `formula` with the names in `definitions`.
    """

    kind: ResultKind
    labels: tuple[str, ...]
    caption: Prose | None
    status: str
    formula: Node | None = None
    word: str = ""
    equations: tuple[Node, ...] = ()
    span: tuple[Node, ...] = ()
    otherwise: Prose = ()
    conditions: tuple[Node, ...] = ()
    reason: Prose = ()
    number: float | None = None
    source: str = ""
    data: dict[str, Any] = field(default_factory=dict)
    symbol: Node | None = None
    named_formula: Node | None = None
    definitions: tuple[Equation, ...] = ()
    # The number of a vector or a matrix.
    numbers: Node | None = None
    is_optional: bool = False

    @property
    def name(self) -> str:
        return self.kind.format_name(*self.labels)


@record
class Section:
    name: str
    title: Prose
    passages: tuple[Passage, ...] = ()
    entries: tuple[ResultEntry, ...] = ()
    exercise: Prose = ()
    hint: Prose = ()
    conclusion: tuple[PageLine, ...] = ()


@record
class Page:
    """`opening` states the model as it was read, and `model` is its part of the JSON."""

    title: str
    opening: tuple[PageLine, ...]
    sections: tuple[Section, ...]
    model: dict[str, Any] = field(default_factory=dict)
    figures: tuple[Figure, ...] = ()
    data_report: DataReport | None = None

    @property
    def entries(self) -> dict[str, ResultEntry]:
        return {entry.name: entry for section in self.sections for entry in section.entries}

    def list_results(self, kind: ResultKind) -> list[ResultEntry]:
        """Return the entries of `kind`, such as `mle`, for all targets."""
        return [entry for entry in self.entries.values() if entry.kind == kind]


def join_phrases(items: list[Prose], last: str = " and ") -> Prose:
    """Join `items` as "A, B and C"."""
    separators = [*[", "] * (len(items) - 2), last, ""][-len(items) :] if items else []
    return tuple(
        p
        for item, separator in zip(items, separators, strict=True)
        for p in (*item, separator)
        if p
    )


def capitalize_prose(prose: Prose) -> Prose:
    match prose:
        case (str(first), *rest) if first[:1].isascii():
            return (first[:1].upper() + first[1:], *rest)
    return prose


def prefix_labels(part: Any, prefix: str) -> Any:
    """Return `part` with `prefix` before each label of a step, so that pages can be joined."""
    if isinstance(part, Cite):
        return Cite(prefix + part.label)
    if type(part) is tuple and prefix:
        return tuple(prefix_labels(item, prefix) for item in part)
    if isinstance(part, Section | Passage | ResultEntry) and prefix:
        values = {f.name: prefix_labels(getattr(part, f.name), prefix) for f in fields(part)}
        values |= {name: prefix + values[name] for name in ("label", "source") if values.get(name)}
        if "uses" in values:
            values["uses"] = tuple(prefix + label for label in values["uses"])
        return type(part)(**values)
    return part

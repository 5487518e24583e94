"""A family as its file declares it: unparsed strings in the notation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import Generic, Literal, TypeAlias, TypeVar

from symstat.errors import InputError
from symstat.records import record

T = TypeVar("T")

FormulaKind: TypeAlias = Literal["density", "mass", "cdf", "table"]


@record
class Parameterization:
    """A parameterization. `sets` gives each argument that it replaces in terms of its
    `arguments`.
    """

    arguments: tuple[str, ...]
    where: tuple[str, ...] = ()
    sets: Mapping[str, str] = field(default_factory=dict)


@record
class ScipyMapping:
    """The same distribution in `scipy.stats`: its name there, and a formula for each keyword."""

    name: str
    keywords: Mapping[str, str]


@record
class CatalogEntry:
    """`key` is the file's stem and the distribution's name in formulas; `name` is for headings.

    With no `arguments`, they are the formula's free names. `keywords` maps further names that a
    caller may use to arguments, including those of the alternatives. The `formula` of a `table` is
    the stem of its argument names, of which there are as many as the caller gives.
    """

    key: str
    name: str
    kind: FormulaKind
    formula: str
    support: str
    where: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    keywords: Mapping[str, str] = field(default_factory=dict)
    alternatives: tuple[Parameterization, ...] = ()
    scipy: ScipyMapping | None = None

    @property
    def discrete(self) -> bool:
        return self.kind in ("mass", "table")

    @property
    def signature(self) -> str:
        """The call signature, such as `gamma(alpha, beta)`."""
        listed = (f"{self.formula}1", f"{self.formula}2", "...")
        return f"{self.key}({', '.join(listed if self.kind == 'table' else self.arguments)})"

    def bind(
        self, positional: Sequence[T] = (), named: Mapping[str, T] | None = None
    ) -> FamilyCall[T]:
        """Match a call, which gives every argument or none, to one of the parameterizations."""
        if self.kind == "table":
            return self._bind_table(positional, named or {})
        forms = (Parameterization(self.arguments), *self.alternatives)
        if not positional and not named:
            return FamilyCall(self, forms[0], {})
        given = self._resolve_keywords(named or {}, forms)
        for form in forms if given else forms[:1]:
            leading, remaining = (
                form.arguments[: len(positional)],
                form.arguments[len(positional) :],
            )
            if len(leading) == len(positional) and set(remaining) == set(given):
                return FamilyCall(
                    self, form, {**dict(zip(leading, positional, strict=True)), **given}
                )
        count = len(self.arguments)
        signatures = " or ".join(self._format_call(form) for form in forms)
        raise InputError(f"{self.key} takes {count} argument{'s' * (count != 1)}, as {signatures}")

    def _resolve_keywords(
        self, named: Mapping[str, T], forms: Sequence[Parameterization]
    ) -> dict[str, T]:
        accepted = {**{a: a for form in forms for a in form.arguments}, **self.keywords}
        given: dict[str, T] = {}
        for keyword, value in named.items():
            if keyword not in accepted:
                listed = ", ".join(accepted) or "none"
                raise InputError(f"{self.key} has no argument '{keyword}'; it has {listed}")
            if accepted[keyword] in given:
                raise InputError(f"the argument {accepted[keyword]} of {self.key} is given twice")
            given[accepted[keyword]] = value
        return given

    def _format_call(self, form: Parameterization) -> str:
        displayed = (a if a in self.arguments else f"{a}=" for a in form.arguments)
        return f"{self.key}({', '.join(displayed)})"

    def _bind_table(self, positional: Sequence[T], named: Mapping[str, T]) -> FamilyCall[T]:
        if named or len(positional) == 1:
            raise InputError(
                f"{self.key} takes two or more positional arguments, as {self.signature}"
            )
        entry = self._expand_table(len(positional) or 3)
        if positional:
            return entry.bind(positional)
        *free, last = entry.arguments
        return FamilyCall(
            entry, Parameterization(tuple(free), (), {last: " - ".join(["1", *free])}), {}
        )

    def _expand_table(self, count: int) -> CatalogEntry:
        names = tuple(f"{self.formula}{k}" for k in range(1, count + 1))
        return replace(
            self,
            kind="mass",
            formula=" * ".join(f"{name}^I(x == {k})" for k, name in enumerate(names, 1)),
            support=f"1 <= x <= {count}",
            where=(*(f"0 < {name} < 1" for name in names), f"{' + '.join(names)} == 1"),
            arguments=names,
        )


@record
class FamilyCall(Generic[T]):
    """A family with the `values` of the arguments of one `form`; a bare name has no values.

    `entry` is never a table: a table is expanded to a mass function with that many arguments.
    """

    entry: CatalogEntry
    form: Parameterization
    values: Mapping[str, T]

"""The catalog's families of tuples, whose files are in its directory `joint`.

In a family with any number of components, `#` stands for a component's number. A name or a
condition that contains it is repeated for each component, and `sum{...}` and `prod{...}` run over
the components.
"""

from __future__ import annotations

import re
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files

from symstat.distributions.catalog import normalize_name, parse_entry
from symstat.distributions.catalog_entry import CatalogEntry
from symstat.records import record


@record
class JointEntry:
    """The density in `entry` is that of `variables`. If they have a `total`, it is the density of
    all but the last.
    """

    entry: CatalogEntry
    variables: tuple[str, ...]
    total: str = ""

    @property
    def has_fixed_length(self) -> bool:
        return not any("#" in name for name in self.variables)

    def expand_components(self, count: int) -> JointEntry:
        """Return the entry for a tuple of `count` variables."""

        def repeat_texts(texts: Sequence[str]) -> tuple[str, ...]:
            reduced = (re.sub(r"(sum|prod)\{(.*?)\}", join_components, text) for text in texts)
            copies = (text.replace("#", str(k + 1)) for text in reduced for k in range(count))
            return tuple(dict.fromkeys(copies))

        def join_components(match: re.Match[str]) -> str:
            operator = " + " if match[1] == "sum" else " * "
            return f"({operator.join(match[2].replace('#', str(k + 1)) for k in range(count))})"

        entry = replace(
            self.entry,
            formula=repeat_texts([self.entry.formula])[0],
            support=", ".join(repeat_texts([self.entry.support])),
            arguments=repeat_texts(self.entry.arguments),
            where=repeat_texts(self.entry.where),
        )
        return JointEntry(entry, repeat_texts(self.variables), self.total)


@cache
def list_joint_entries() -> tuple[JointEntry, ...]:
    """Return the families of tuples, in alphabetical order."""
    entries = []
    for file in sorted((files("symstat_catalog") / "joint").iterdir(), key=lambda f: f.name):
        fields = tomllib.loads(file.read_text(encoding="utf-8"))
        variables, total = tuple(fields.pop("variables")), fields.pop("total", "")
        entry = parse_entry(file.name.removesuffix(".toml"), fields)
        entries.append(JointEntry(entry, variables, total))
    return tuple(entries)


def find_joint_entry(name: str) -> JointEntry | None:
    """Return the family of tuples with this name or alias, or None."""
    for joint in list_joint_entries():
        names = (joint.entry.key, joint.entry.name, *joint.entry.aliases)
        if normalize_name(name) in map(normalize_name, names):
            return joint
    return None


def search_joint_entries(word: str) -> tuple[CatalogEntry, ...]:
    """Return the families of tuples with `word` in a name, with three components if any number."""
    entries = (joint.expand_components(3).entry for joint in list_joint_entries())
    return tuple(
        entry
        for entry in entries
        if any(normalize_name(word) in normalize_name(n) for n in (entry.key, *entry.aliases))
    )

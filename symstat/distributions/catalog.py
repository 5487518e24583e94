"""Finding and reading family files, both built-in and user-defined."""

from __future__ import annotations

import difflib
import re
import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from os import PathLike
from pathlib import Path
from typing import Any

from symstat.distributions.catalog_entry import (
    CatalogEntry,
    FormulaKind,
    Parameterization,
    ScipyMapping,
)
from symstat.distributions.toml_files import (
    get_table_field,
    get_text_field,
    get_text_list_field,
    reject_unknown_fields,
)
from symstat.errors import InputError, prefix_errors

__all__ = ["CatalogEntry", "find_entry", "get_entry", "list_entries", "search_entries"]

_KINDS: tuple[FormulaKind, ...] = ("density", "mass", "cdf", "table")
_FIELDS = (
    *("format", "name", "aliases", *_KINDS, "support", "arguments", "where", "known"),
    *("keywords", "scipy", "alternative"),
)


def find_entry(name: str) -> CatalogEntry | None:
    """Return the family with this name or alias, ignoring case, `-`, `_` and spaces, or None."""
    normalized_name = normalize_name(name)
    by_file = {normalize_name(key): key for key in _list_catalog_files()}
    if normalized_name in by_file:
        return _load_builtin_entry(by_file[normalized_name])
    return next(
        (e for e in list_entries() if normalized_name in map(normalize_name, _list_names(e))), None
    )


def get_entry(name: str) -> CatalogEntry:
    """Return the family called `name`, or raise `InputError` with a suggestion."""
    if entry := find_entry(name):
        return entry
    keys = {
        normalize_name(known): entry.key for entry in list_entries() for known in _list_names(entry)
    }
    close = difflib.get_close_matches(normalize_name(name)[:100], keys, n=3, cutoff=0.7)
    suggested = " or ".join(dict.fromkeys(keys[match] for match in close))
    advice = f"did you mean {suggested}?" if close else "`symstat list` shows the catalog"
    raise InputError(f"no family is called {name[:60]!r}; {advice}")


def list_entries() -> tuple[CatalogEntry, ...]:
    """Return all catalog entries, in alphabetical order."""
    return tuple(_load_builtin_entry(key) for key in _list_catalog_files())


def search_entries(word: str) -> tuple[CatalogEntry, ...]:
    """Return the families that have `word` in a name or an alias."""
    normalized_name = normalize_name(word)
    return tuple(
        e
        for e in list_entries()
        if any(normalized_name in normalize_name(name) for name in _list_names(e))
    )


def parse_user_entry(path: str | PathLike[str], fields: dict[str, Any]) -> CatalogEntry:
    """Return the family that `fields`, from the user's file at `path`, declare."""
    with prefix_errors(str(path)):
        return parse_entry(Path(path).stem, fields)


def normalize_name(name: str) -> str:
    return re.sub(r"[-–_\s'’]", "", name).casefold()


def _list_names(entry: CatalogEntry) -> tuple[str, ...]:
    return (entry.key, entry.name, *entry.aliases)


@cache
def _list_catalog_files() -> Mapping[str, Traversable]:
    toml_files = (
        file for file in files("symstat_catalog").iterdir() if file.name.endswith(".toml")
    )
    return dict(sorted((file.name.removesuffix(".toml"), file) for file in toml_files))


@cache
def _load_builtin_entry(key: str) -> CatalogEntry:
    return parse_entry(key, tomllib.loads(_list_catalog_files()[key].read_text(encoding="utf-8")))


def parse_entry(key: str, fields: dict[str, Any]) -> CatalogEntry:
    reject_unknown_fields(fields, _FIELDS)
    kinds = [kind for kind in _KINDS if kind in fields]
    if len(kinds) != 1:
        raise InputError("it needs exactly one of 'density', 'mass' and 'cdf'")
    if "support" not in fields and kinds != ["table"]:
        raise InputError("""it needs a 'support', such as support = "x > 0\"""")
    alternatives = fields.get("alternative", [])
    if not isinstance(alternatives, list) or not all(isinstance(a, dict) for a in alternatives):
        raise InputError("each alternative goes under its own [[alternative]] heading")
    entry = CatalogEntry(
        key=key,
        name=get_text_field(fields, "name") or key,
        kind=kinds[0],
        formula=get_text_field(fields, kinds[0]),
        support=get_text_field(fields, "support"),
        where=get_text_list_field(fields, "where"),
        arguments=get_text_list_field(fields, "arguments"),
        known=get_text_list_field(fields, "known"),
        aliases=get_text_list_field(fields, "aliases"),
        keywords=get_table_field(fields, "keywords"),
        alternatives=tuple(map(_parse_alternative, alternatives)),
        scipy=_parse_scipy_mapping(get_table_field(fields, "scipy")),
    )
    _check_names(entry)
    return entry


def _parse_alternative(fields: dict[str, Any]) -> Parameterization:
    reject_unknown_fields(fields, ("arguments", "where", "sets"))
    return Parameterization(
        get_text_list_field(fields, "arguments"),
        get_text_list_field(fields, "where"),
        get_table_field(fields, "sets"),
    )


def _parse_scipy_mapping(keywords: dict[str, str]) -> ScipyMapping | None:
    if keywords and "name" not in keywords:
        raise InputError("'scipy' needs the 'name' of the distribution in scipy.stats")
    return ScipyMapping(keywords.pop("name"), keywords) if keywords else None


def _check_names(entry: CatalogEntry) -> None:
    forms = (entry.arguments, *(form.arguments for form in entry.alternatives))
    if any(len(set(names)) < len(names) for names in forms):
        raise InputError("'arguments' lists a name twice")
    listed = {name for names in forms for name in names}
    for name in (*entry.keywords.values(), *(entry.known if listed else ())):
        if name not in listed:
            raise InputError(f"{name!r} is not among the 'arguments'")
    for form in entry.alternatives:
        if set(form.sets) != set(entry.arguments) - set(form.arguments) or not form.sets:
            raise InputError(
                "the 'sets' of an alternative must give each argument that it replaces"
            )

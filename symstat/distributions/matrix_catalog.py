"""The catalog's families of vectors and matrices, whose dimension is called d."""

from __future__ import annotations

import re
import tomllib
from functools import cache
from importlib.resources import files

from symstat.distributions.catalog import parse_user_entry
from symstat.distributions.catalog_entry import CatalogEntry


@cache
def list_matrix_entries() -> tuple[CatalogEntry, ...]:
    paths = sorted((files("symstat_catalog") / "matrix").iterdir(), key=lambda path: path.name)
    return tuple(
        parse_user_entry(path.name, tomllib.loads(path.read_text(encoding="utf-8")))
        for path in paths
    )


def find_matrix_entry(name: str) -> CatalogEntry | None:
    """Return the family with this name or alias, ignoring case and separators, or None."""
    for entry in list_matrix_entries():
        if _strip_name(name) in map(_strip_name, (entry.key, *entry.aliases)):
            return entry
    return None


def search_matrix_entries(word: str) -> list[CatalogEntry]:
    """Return the families that have `word` in a name or an alias."""
    return [
        entry
        for entry in list_matrix_entries()
        if any(_strip_name(word) in _strip_name(name) for name in (entry.key, *entry.aliases))
    ]


def _strip_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()

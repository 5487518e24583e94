"""Indices over the observations: the `i` of `x_i`, `x[i]` and `\\sum_{i=1}^n`."""

from __future__ import annotations

import re

DEFAULT_INDICES = ("i", "j")
_INDEXED_NAME = re.compile(r"[^_]+(?:_\w+)?_(?:[ij][0-9]?|[0-9][ij]|ij|ji|ijk|ik|it)")


def is_indexed_name(name: str) -> bool:
    """Return whether `name` has an index as its subscript, as `mu_i`, `mu_ij` and `mu_1i` do."""
    return bool(_INDEXED_NAME.fullmatch(name))


def make_lag_name(source: str) -> str:
    return f"lag({source})"


def find_lag_source(name: str) -> str | None:
    """Return `x` for the name `lag(x)`, and None for any other name."""
    return name[4:-1] if name.startswith("lag(") else None


def make_indexed_name(stem: str, *indices: str) -> str:
    return f"{stem}[{', '.join(indices)}]"


def split_indexed_name(name: str) -> tuple[str, tuple[str, ...]]:
    """Return `mu` and its indices for the name `mu[g, h]`. A plain name has no indices."""
    stem, _, indices = name.removesuffix("]").partition("[")
    return (
        (stem, tuple(indices.split(", ")))
        if indices[:1].isalpha() and name[-1] == "]"
        else (name, ())
    )


def list_spellings(name: str) -> list[tuple[str, ...]]:
    """Return the sequences of words that denote the lag or indexed parameter `name`."""
    if source := find_lag_source(name):
        brackets = ((("[",), "]"), (("_", "{"), "}"))
        return [
            spelling
            for x in (source, source.upper())
            for spelling in (
                ("lag", "(", x, ")"),
                *((x, *left, i, "-", "1", right) for i in "it" for left, right in brackets),
            )
        ]
    stem, indices = split_indexed_name(name)
    words = " , ".join(indices).split()
    subscripted = f"{stem}_{''.join(indices)}"
    return [(stem, "[", *words, "]"), (stem, "_", "{", *words, "}"), (subscripted,), (stem,)]


def describe_indexed_parameter(name: str) -> str:
    """Return the error message for the indexed parameter `name`, such as `mu` or `mu_i`."""
    stem = name.rpartition("_")[0] or name
    return (
        f"{stem} has an index that is not supported here. Indexed parameters are written in "
        f"MODEL: {stem}[i] for each unit, or {stem}[g] with --factor g for each level. Write "
        f"{stem}_1 and {stem}_2 for separate values. If it has a known value at each observation, "
        f"give --covariate {stem}"
    )

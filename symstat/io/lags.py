"""The start of a chain in the data, and the column of each lag."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from symstat.errors import InputError
from symstat.models.index_set import IndexSet
from symstat.numeric.values import Array


def split_starts(source: Any, names: list[str]) -> tuple[Any, dict[str, float]]:
    """Return the data `source` without the starts in `names`, and the values of those."""
    if isinstance(source, Mapping):
        starts = {str(key): value for key, value in source.items() if str(key) in names}
        source = {key: value for key, value in source.items() if str(key) not in names}
    elif isinstance(source, str):
        parts = [
            (part.partition("=")[0].strip().replace("_", ""), part) for part in source.split(";")
        ]
        starts = {name: part.partition("=")[2] for name, part in parts if name in names}
        source = (
            ";".join(part for name, part in parts if name not in names).strip()
            if starts
            else source
        )
    else:
        starts = {}
    return source, {name: _parse_start(name, value) for name, value in starts.items()}


def _parse_start(name: str, value: Any) -> float:
    try:
        (number,) = map(float, np.ravel(value))
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"the start {name} must be one finite number; got {str(value)[:40]}")
    return number


def build_lag_columns(
    units: IndexSet, columns: Mapping[sp.Symbol, Array], is_kept: Any, has_weights: bool
) -> dict[sp.Symbol, Array]:
    """Return the column of each lag of `units`. `is_kept` masks the complete rows."""
    if has_weights or not is_kept.all():
        raise InputError(
            "the observations of a chain are consecutive, so they can have no weights or missing "
            "values"
        )
    lags = {}
    for lag in units.lags:
        assert lag.start is not None
        if not lag.start.is_number:
            raise InputError(
                f"the data need the start of the chain: add '; {lag.start}=...' to them, or give "
                f"--where '{lag.start} = ...'"
            )
        lags[lag.symbol] = np.concatenate([[float(lag.start)], columns[lag.source][:-1]])
    return lags

"""Tables of numbers from files, typed lists, arrays and data frames."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from symstat.errors import InputError
from symstat.io.columns import IN_MEMORY, ColumnValues, DataTable, parse_items, parse_typed_table
from symstat.io.content import STANDARD_INPUT, read_file, read_stream
from symstat.io.file_tables import open_file_table
from symstat.io.number_parsing import is_missing, is_number
from symstat.io.read_options import ReadOptions
from symstat.numeric.values import Array

_PREVIEW_LENGTH = 200
_FILE_OPTIONS = ("sheet", "header", "rows", "delimiter", "comments")


def open_table(source: Any, names: Collection[str], options: ReadOptions) -> DataTable:
    """Open a path, `-`, a file's bytes, a typed list, an array, a mapping or a data frame.

    The row of a file that has one of `names` is its header.
    """
    if isinstance(source, str) and source == "-":
        source = read_stream(sys.stdin.buffer, STANDARD_INPUT)
    if isinstance(source, bytes):
        return open_file_table(source, STANDARD_INPUT, names, options)
    if isinstance(source, os.PathLike) or (isinstance(source, str) and not _is_typed(source)):
        return open_file_table(read_file(Path(source)), Path(source).name, names, options)
    for option in _FILE_OPTIONS:
        if getattr(options, option) is not None:
            raise InputError(f"--{option} applies to a file, and the data are not one")
    decimal_mark = options.decimal_mark
    if isinstance(source, str):
        return parse_typed_table(source, decimal_mark)
    if isinstance(source, Mapping) and source and not any(isinstance(k, str) for k in source):
        table = _create_array_table(["", ""], [list(source), list(source.values())], decimal_mark)
        return replace(table, count_columns={0: 1})
    if isinstance(source, Mapping) or hasattr(source, "columns"):
        keys = list(getattr(source, "columns", source))
        table = _create_array_table(
            list(map(str, keys)), [source[key] for key in keys], decimal_mark
        )
        return replace(table, kind="frame") if hasattr(source, "columns") else table
    if hasattr(source, "value_counts") and getattr(source, "name", None) == "count":
        raise InputError(
            "a series named 'count' is ambiguous: pass series.to_dict() if it counts the values "
            "in its index, or series.to_numpy() if it holds the observations"
        )
    return _create_array_table([""], [source], decimal_mark)


def _is_typed(text: str) -> bool:
    first = re.split(r"[\s,;:]+", re.sub(r"^\s*(\w+\s*=)?\s*[\[({]?\s*", "", text))[0]
    first = first.rstrip(")]}")
    is_list = is_number(first) or (bool(first) and is_missing(first) and "," in text)
    is_list = is_list or not text.strip() or bool(re.match(r"\s*\w+\s*=\s*,", text))
    return is_list and not os.path.isfile(text)  # noqa: PTH113 (Path.is_file can raise)


def _create_array_table(
    headers: list[str], columns: list[Any], decimal_mark: str | None
) -> DataTable:
    columns = [list(items) if isinstance(items, Iterator) else items for items in columns]
    columns = [items if hasattr(items, "__len__") else [items] for items in columns]

    def read(indexes: Sequence[int]) -> ColumnValues:
        return ColumnValues(
            {index: convert_to_array(columns[index], decimal_mark) for index in indexes}
        )

    previews = tuple(
        list(map(str, islice(items, _PREVIEW_LENGTH))) if len(columns) > 1 else ["0"]
        for items in columns
    )
    return DataTable(IN_MEMORY, "lists", tuple(headers), previews, read)


def convert_to_array(items: Any, decimal_mark: str | None = None) -> Array:
    """Return a sequence of numbers or of text cells as floats, with NaN for a missing one."""
    if isinstance(items, np.ma.MaskedArray):
        items = np.ma.filled(items.astype(float), np.nan)
    try:
        array = np.asarray(items)
    except ValueError:
        array = np.empty((0, 0, 0))
    array = array.reshape(-1) if array.size in array.shape and array.size else array
    if array.ndim != 1:
        raise InputError("the data must be one list of numbers, or lists by variable name")
    if array.dtype.kind in "biuf":
        return array.astype(float, copy=False)
    has_floats = any(isinstance(item, float) and not np.isnan(item) for item in items)
    return parse_items([str(item) for item in array], decimal_mark or ("." if has_floats else None))

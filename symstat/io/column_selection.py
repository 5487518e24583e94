"""Choosing the column of each variable, and the column of frequency weights."""

from __future__ import annotations

import re
from collections.abc import Sequence

from symstat.errors import InputError
from symstat.io.columns import DataTable
from symstat.io.layout import normalize_name
from symstat.io.number_parsing import is_date, is_missing, is_number, is_value, quote_cell
from symstat.io.read_options import ReadOptions, split_assignments
from symstat.numeric.values import Array
from symstat.records import record

_COUNT_NAMES = ("count", "counts", "freq", "frequency")
_INDEX_NAME = re.compile(
    r"unnamed: ?\d+|x(\.\d)?|\.\.\.1|#|i|(.*[ _.])?(id|index)|no\.?|nr\.?|row ?(name|id)s?"
    r"|(row|obs|observation|case|subject|participant|patient|student|sample|unit|trial|run|record)"
    r"([ _.]?(id|no|nr|num|number|#))?\.?"
)
_IDENTIFIER_NAME = re.compile(r"unnamed: ?0|\.\.\.1|#|(.*[ _.])?id|row ?(name|id)s?")


@record
class ColumnSelection:
    """The column index of each variable, and of the weights of each variable that has them."""

    columns: dict[str, int]
    weights: dict[str, int]
    notes: tuple[str, ...] = ()


def describe_column(table: DataTable, index: int) -> str:
    return quote_cell(table.headers[index]) if table.headers[index] else f"column {index + 1}"


def select_columns(
    table: DataTable, samples: Sequence[Sequence[str]], options: ReadOptions
) -> ColumnSelection:
    """Select columns by `--column`, by variable name, or as the only numeric column left.

    `samples` has the variable names of each sample, with the response first.
    """
    variables = list(dict.fromkeys(name for sample in samples for name in sample))
    responses = [sample[0] for sample in samples]
    requested = {}
    if options.column is not None:
        requested = split_assignments(options.column, variables) or {variables[0]: options.column}
    columns = {v: _require_column(table, name, "--column") for v, name in requested.items()}
    weights = _find_requested_weights(table, responses, options)
    for variable in variables:
        index = None if variable in columns else find_column(table, variable)
        if index is not None and not _is_r_row_names(table, index, variable, len(variables)):
            columns[variable] = index
    reserved = {*columns.values(), *weights.values(), *table.count_columns.values()}
    candidates = [
        k for k in range(len(table.headers)) if k not in reserved and _is_numeric(table, k)
    ]
    candidates = [k for k in candidates if not _is_index(table, k, candidates)]
    count_columns = [k for k in candidates if normalize_name(table.headers[k]) in _COUNT_NAMES]
    if unmatched := [variable for variable in variables if variable not in columns]:
        if options.weights is None and len(candidates) == 2 and len(count_columns) == 1:
            candidates = _exclude_frequencies(table, candidates, count_columns[0])
        if not len(unmatched) == len(candidates) == 1:
            raise _create_selection_error(table, unmatched, candidates, len(variables) > 1)
        index = columns[unmatched[0]] = candidates.pop()
        _reject_implicit_column(table, index, unmatched[0], index in count_columns)
        count_columns = [k for k in count_columns if k != index]
    notes: list[str] = []
    if options.weights is None and not table.count_columns:
        index = _find_default_weights(table, count_columns, notes)
        weights = {} if index is None else dict.fromkeys(responses, index)
    if len(variables) == 1 and not (requested or weights or options.weights is not None):
        if candidates:
            _reject_row_numbers(table, columns[variables[0]], candidates[0])
        _reject_labeled_frequencies(table, columns[variables[0]])
    for response in responses:
        if columns[response] in table.count_columns:
            if options.weights is not None:
                raise InputError("--weights does not apply to data typed as value:count pairs")
            weights[response] = table.count_columns[columns[response]]
    _reject_shared_columns(table, columns, weights, responses)
    return ColumnSelection(
        {variable: columns[variable] for variable in variables}, weights, tuple(notes)
    )


def find_column(table: DataTable, name: str) -> int | None:
    for normalize in (str, normalize_name, lambda text: normalize_name(text).removeprefix("# ")):
        matches = [
            k for k, header in enumerate(table.headers) if normalize(header) == normalize(name)
        ]
        if len(matches) > 1:
            raise InputError(
                f"{table.name} has {len(matches)} columns called {quote_cell(name)}: choose one "
                "by its number with --column"
            )
        if matches:
            return matches[0]
    return None


def _require_column(table: DataTable, name: str, option: str) -> int:
    if (index := find_column(table, name)) is not None:
        return index
    if name in map(str, range(1, len(table.headers) + 1)):
        return int(name) - 1
    raise InputError(
        f"{table.name} has no column {quote_cell(name)} for {option}: {_list_columns(table)}"
    )


def _find_requested_weights(
    table: DataTable, responses: list[str], options: ReadOptions
) -> dict[str, int]:
    """Return the columns of `--weights NAME`, or of `--weights x=NAME,y=NAME`."""
    if not isinstance(options.weights, str) or options.weights.lower() == "none":
        return {}
    names = split_assignments(options.weights, responses) or dict.fromkeys(
        responses, options.weights
    )
    return {v: _require_column(table, name, "--weights") for v, name in names.items()}


def _list_present_cells(table: DataTable, index: int) -> list[str]:
    return [cell for cell in table.previews[index] if not is_missing(cell)]


def _is_numeric(table: DataTable, index: int) -> bool:
    cells = _list_present_cells(table, index)
    value_count = sum(is_value(cell) and not is_date(cell) for cell in cells)
    if not cells:
        # The previews do not reach the end of a long file, so the column may have values later.
        return bool(table.headers[index]) and len(table.previews[index]) > 100
    return any(map(is_number, cells)) or 2 * value_count > len(cells)


def _list_integers(table: DataTable, index: int) -> list[int]:
    """Return the first cells of a column if all are nonnegative integers, and else nothing."""
    cells = [cell.removesuffix(".0") for cell in _list_present_cells(table, index)]
    return list(map(int, cells)) if all(c.isdecimal() and len(c) < 19 for c in cells) else []


def _is_consecutive(table: DataTable, index: int) -> bool:
    integers = _list_integers(table, index)
    if table.kind == "lists" or len(integers) < 2 or integers[0] > 1:
        return False
    return integers == list(range(integers[0], integers[0] + len(integers)))


def _is_r_row_names(table: DataTable, index: int, variable: str, variable_count: int) -> bool:
    """Return whether a column `X` may hold row numbers, as R names them, and not `variable`."""
    if table.kind == "lists" or table.headers[index] != "X" or variable == "X":
        return False
    integers = _list_integers(table, index)
    is_first = not any(table.headers[:index]) and len(table.headers) > variable_count
    return is_first and 0 < len(integers) == len(set(integers) - {0})


def _is_index(table: DataTable, index: int, candidates: Sequence[int]) -> bool:
    """Return whether a column certainly holds row numbers or identifiers."""
    name = normalize_name(table.headers[index])
    if table.kind == "lists" or len(table.headers) == 1:
        return False
    if not any(table.headers):
        # Beside integers, 0, 1, 2, ... may be the values of a frequency table.
        has_counts = any(_list_integers(table, k) for k in candidates if k != index)
        return index == 0 and len(candidates) > 1 and _is_consecutive(table, 0) and not has_counts
    if _IDENTIFIER_NAME.fullmatch(name) or (not name and not any(map(any, table.previews[:index]))):
        return True
    return bool(_INDEX_NAME.fullmatch(name)) and _is_consecutive(table, index)


def _exclude_frequencies(table: DataTable, candidates: list[int], count_index: int) -> list[int]:
    """Return the column of values in a table of values and their frequencies."""
    (value_index,) = (index for index in candidates if index != count_index)
    is_named = normalize_name(table.headers[value_index]) in ("value", "values")
    is_frequency = normalize_name(table.headers[count_index]).startswith("freq")
    if not _list_integers(table, count_index) and not is_named:
        return candidates
    if is_named or is_frequency:
        return [value_index]
    raise _create_count_error(table, value_index, count_index)


def _format_reference(table: DataTable, index: int) -> str:
    """Return the argument of `--column` that selects the column at `index`."""
    header = table.headers[index]
    return header if re.fullmatch(r"\w+", header) else f"'{header}'" if header else str(index + 1)


def _create_count_error(table: DataTable, value_index: int, count_index: int) -> InputError:
    return InputError(
        f"{table.name} is ambiguous: {describe_column(table, count_index)} may count the values "
        f"of {describe_column(table, value_index)} (--column "
        f"{_format_reference(table, value_index)} --weights {_format_reference(table, count_index)}"
        f") or hold the observations (--column {_format_reference(table, count_index)})"
    )


def _reject_implicit_column(table: DataTable, index: int, variable: str, is_count: bool) -> None:
    """Reject the only candidate if it may be row numbers, or the counts of another column."""
    is_alone = sum(map(any, table.previews)) == 1 or table.kind == "lists"
    if is_count and not is_alone and _list_integers(table, index):
        for other in range(len(table.headers)):
            is_unnamed = normalize_name(table.headers[other]) in ("", "x", "unnamed: 0")
            if other != index and is_unnamed and _is_numeric(table, other):
                raise _create_count_error(table, other, index)
    has_counts = any(normalize_name(header) in _COUNT_NAMES for header in table.headers)
    is_named = normalize_name(table.headers[index]) in ("value", "values")
    is_sequence = _is_consecutive(table, index) and len(table.previews[index]) > 2
    if is_sequence and not (is_alone or has_counts or is_named):
        raise InputError(
            f"the only column of numbers in {table.name} is {describe_column(table, index)}, "
            f"which may be row numbers: if it holds {variable}, choose it with --column "
            f"{_format_reference(table, index)}"
        )


def _reject_row_numbers(table: DataTable, index: int, other: int) -> None:
    """Reject a column that matches by name if it counts the rows beside another numeric one."""
    if _is_consecutive(table, index) and len(table.previews[index]) > 2:
        reference, other_reference = (
            _format_reference(table, index),
            _format_reference(table, other),
        )
        raise InputError(
            f"{table.name} is ambiguous: {describe_column(table, index)} may be row numbers "
            f"(--column {other_reference}), the observations (--column "
            f"{reference}), or the values of a "
            f"frequency table (--weights {other_reference})"
        )


def _reject_labeled_frequencies(table: DataTable, index: int) -> None:
    """Reject a column that may hold the frequencies of the unnamed row labels before it."""
    labels = _list_integers(table, 0)
    if table.kind != "file" or index != 1 or table.headers[0] or len(labels) < 2:
        return
    # R numbers rows from 1, so other labels may be the values of a `table`.
    has_r_labels = table.has_quoted_labels and labels != list(range(1, len(labels) + 1))
    is_counts = has_r_labels and bool(_list_integers(table, 1))
    if is_counts or (len(labels) < 100 and _is_relative(table.read([1]).values[1])):
        raise _create_count_error(table, 0, 1)


def _is_relative(values: Array, tolerance: float = 0.002) -> bool:
    """Return whether `values` are fractions that sum to 1, or percentages that sum to 100."""
    is_fractional = (values >= 0).all() and (values % 1).any()
    return bool(
        is_fractional and min(abs(values.sum() / total - 1) for total in (1, 100)) < tolerance
    )


def _find_default_weights(
    table: DataTable, count_columns: list[int], notes: list[str]
) -> int | None:
    """Return the column with a name such as `count`, unless it holds measurements."""
    if not count_columns:
        return None
    if len(count_columns) > 1:
        raise InputError(
            f"{table.name} has several columns of counts: choose one with --weights NAME, or "
            "--weights none"
        )
    (index,) = count_columns
    values = table.read([index]).values[index]
    values = values[values == values]
    if not values.size:
        return None
    if (values == values.round()).all():
        return index
    if _is_relative(values, tolerance=0.05) or normalize_name(table.headers[index]).startswith(
        "count"
    ):
        raise InputError(
            f"{describe_column(table, index)} in {table.name} is ambiguous, because its values "
            f"are not all integers: it may hold weights (--weights "
            f"{_format_reference(table, index)}) or not (--weights none)"
        )
    notes.append(
        f"The values of {describe_column(table, index)} are not all integers, so they were not "
        "used as weights."
    )
    return None


def _reject_shared_columns(
    table: DataTable, columns: dict[str, int], weights: dict[str, int], responses: list[str]
) -> None:
    for variable, index in columns.items():
        if index in weights.values():
            raise InputError(
                f"{describe_column(table, index)} cannot hold both {variable} and the weights"
            )
        if index in table.count_columns and variable not in responses:
            raise InputError(
                f"the covariate {variable} cannot have counts of its own: add a list of counts, "
                "as in 'y=1,0; t=2,5; count=12,30'"
            )


def _list_columns(table: DataTable) -> str:
    if not any(table.headers):
        return f"it has no header, and its columns are numbered 1 to {len(table.headers)}"
    indexes = [k for k in range(len(table.headers)) if k not in table.count_columns.values()]
    return "its columns are " + ", ".join(describe_column(table, k) for k in indexes[:20])


def _create_selection_error(
    table: DataTable, unmatched: list[str], candidates: list[int], has_several_variables: bool
) -> InputError:
    names = " and ".join(unmatched)
    if table.kind == "lists" and not any(table.headers):
        lists = "; ".join(f"{variable}=1,2,3" for variable in unmatched)
        return InputError(f"the data need a list for each of {names}, as in '{lists}'")
    example = ",".join(f"{v}=NAME" for v in unmatched) if has_several_variables else "NAME"
    if len(candidates) < len(unmatched):
        return InputError(
            f"{table.name} has no column of numbers for {names}: {_list_columns(table)}. "
            f"Choose with --column {example}"
        )
    may_be_decimal = not any(table.headers) and len(table.headers) == 2
    example = example if any(table.headers) else example.replace("NAME", "NUMBER")
    advice = "" if not may_be_decimal else ", or --decimal comma if its commas mark decimals"
    return InputError(
        f"which column of {table.name} holds {names} is ambiguous: {_list_columns(table)}. "
        f"Choose with --column {example}{advice}"
    )

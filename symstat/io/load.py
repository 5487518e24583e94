"""The data of a model: a column for each of its variables, checked against the support."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symstat.errors import InputError
from symstat.io.censoring import add_censoring_times, build_recorded_model
from symstat.io.column_selection import ColumnSelection, find_column, select_columns
from symstat.io.columns import ColumnValues, DataTable, locate_item
from symstat.io.data_report import DataReport, SkippedRows, get_column_name
from symstat.io.read_options import ReadOptions, split_assignments
from symstat.io.support import find_total_violations, find_violations
from symstat.io.tables import convert_to_array, open_table
from symstat.models.index_set import IndexSet
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.numeric.chebyshev_summation import ChebyshevEvaluator
from symstat.numeric.values import Array
from symstat.numeric.weights import count_observations, get_weights_key, has_fractional_weights

# Above the maximum, a float does not hold every count exactly. Below the minimum, the whole
# log-likelihood is smaller than the tolerances of the optimizer.
_MIN_TOTAL_WEIGHT, _MAX_TOTAL_WEIGHT = 0.1, 1e15


class DataSet(dict[sp.Symbol, Array]):
    """An array for each variable, and any weights (see `numeric.weights`).

    `report` records what was read, used and skipped.

    Two data sets are the same only if they are one object, so that a goal may hold one.
    """

    report: DataReport | None = None
    # The columns as they were read, if censoring times were put in place of a status.
    recorded: DataSet | None = None

    @cached_property
    def chebyshev_evaluator(self) -> ChebyshevEvaluator | None:
        return ChebyshevEvaluator.from_data(self)

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)

    def __eq__(self, other: object) -> bool:
        return self is other


def compute_sample_sizes(
    model: StatisticalModel, data: Mapping[sp.Symbol, Array]
) -> dict[sp.Symbol, Any]:
    """Return the value of each symbolic sample size."""
    return {s.size: count_observations(data, s.variable) for s in model.factors if s.size.is_Symbol}


def load_data(model: StatisticalModel, source: Any, options: ReadOptions | None = None) -> DataSet:
    """Read the data, or raise `InputError` with the row and the cause."""
    options = options or ReadOptions()
    if model.censored:
        recorded = load_data(build_recorded_model(model), source, options)
        data = DataSet(add_censoring_times(model, recorded))
        data.report, data.recorded = recorded.report, recorded
        return data
    samples = [[v.name for v in _list_data_variables(units)] for units in model.index_sets]
    table = open_table(source, _list_header_names(samples, options), options)
    if table.kind == "lists" and table.headers == ("counts",) and model.iid and not options.column:
        table = _pair_counts_with_support(table, model.iid)
    selection = select_columns(table, samples, options)
    loader = _SampleLoader(model, table, selection, options)
    data = DataSet()
    for units in model.index_sets:
        for variable, values in loader.load_sample(units).items():
            if variable in data and not np.array_equal(data[variable], values):
                raise InputError(
                    f"the samples share the covariate {variable}, but missing values or zero "
                    "weights leave them different rows: give each sample its own covariate"
                )
            data[variable] = values
    data.report = loader.create_report()
    return data


def _list_data_variables(units: IndexSet) -> tuple[sp.Symbol, ...]:
    """Return the variables that have a column in the data, the first response first."""
    return units.get_symbols("observed", "covariate")


def require_integer_weights(data: Mapping[sp.Symbol, Array], method_names: str) -> None:
    """Reject fractional weights, under which a statistic has no finite-sample distribution."""
    if has_fractional_weights(data):
        raise InputError(
            "fractional weights allow only large-sample methods, because the data are not a "
            f"sample with integer counts: give --method {method_names}"
        )


def _list_header_names(samples: list[list[str]], options: ReadOptions) -> list[str]:
    """Return the column names that identify the header row. A small integer is a position."""
    names = [name for sample in samples for name in sample]
    for text in (options.column, options.weights):
        if isinstance(text, str):
            requested = (split_assignments(text, names) or {"": text}).values()
            names += [name for name in requested if not (name.isdecimal() and len(name) < 4)]
    return names


def _pair_counts_with_support(table: DataTable, sample: UnivariateSample) -> DataTable:
    """Return `counts=125,18,20` as counts of the least values of the support."""
    counts, family = table.read([0]).values[0], sample.family
    if not (family.discrete and family.low.is_Integer):
        raise InputError("counts need their values here, as in '0:12, 1:30'")
    if family.high.is_Integer and len(counts) != (size := family.high - family.low + 1):
        raise InputError(f"there are {len(counts)} counts for the {size} values of the support")
    columns = ColumnValues({0: int(family.low) + np.arange(len(counts), dtype=float), 1: counts})
    previews = table.previews * 2
    return DataTable(
        table.name, "lists", ("", ""), previews, lambda _: columns, count_columns={0: 1}
    )


class _SampleLoader:
    """Builds the arrays of each sample from the selected columns, and records the rows used."""

    def __init__(
        self,
        model: StatisticalModel,
        table: DataTable,
        selection: ColumnSelection,
        options: ReadOptions,
    ) -> None:
        self._model, self._table, self._selection = model, table, selection
        selected = {*selection.columns.values(), *selection.weights.values()}
        # The optional column of a component that the others determine is read only to check it.
        self._determined_columns = {
            z: index
            for factor in model.factors
            for z, _ in (factor.joint.determined if factor.joint else ())
            if (index := find_column(table, z.name)) is not None and index not in selected
        }
        self._indexes = sorted({*selected, *self._determined_columns.values()})
        self._columns = table.read(self._indexes)
        self._weight_array = None
        if options.weights is not None and not isinstance(options.weights, str):
            self._weight_array = convert_to_array(options.weights)
        self._is_used = np.zeros(max(map(len, self._columns.values.values())), dtype=bool)
        self._is_reported = self._is_used.copy()
        self._skipped_rows: list[SkippedRows] = []
        self._notes = list(selection.notes)

    def load_sample(self, units: IndexSet) -> dict[sp.Symbol, Array]:
        factors, values = self._model.get_factors(units), self._columns.values
        x = factors[0].variable
        columns = {v: values[self._selection.columns[v.name]] for v in _list_data_variables(units)}
        weights = self._weight_array
        if x.name in self._selection.weights:
            weights = values[self._selection.weights[x.name]]
        is_kept = self._find_usable_rows(x, columns, weights)
        kept = slice(None) if is_kept.all() else is_kept
        arrays = {variable: column[kept] for variable, column in columns.items()}
        if not is_kept.any():
            raise InputError(f"there are no values of {x} in {self._table.name}")
        if units.lags:
            from symstat.io.lags import build_lag_columns

            arrays |= build_lag_columns(units, arrays, is_kept, weights is not None)
        self._check_totals(units, arrays, is_kept)
        violations = (v for f in factors for v in find_violations(f, self._model, arrays))
        for variable, is_invalid, cause in violations:
            if is_invalid.any():
                first, other_count = int(np.argmax(is_invalid)), int(is_invalid.sum()) - 1
                location = self._locate(np.flatnonzero(is_kept)[first])
                suffix_text = f" (and {other_count} more like it)" if other_count else ""
                raise InputError(f"{location}: {arrays[variable][first]:.15g} {cause}{suffix_text}")
        if weights is not None and (weights[kept] != 1).any():
            arrays |= {get_weights_key(f.variable): weights[kept] for f in factors}
            self._record_total_weight(x, arrays)
        size = count_observations(arrays, x)
        if units.size.is_Integer and size != int(units.size):
            raise InputError(f"the sample size is {units.size}, but there are {size:.15g} values")
        return arrays

    def _check_totals(self, units: IndexSet, arrays: dict[sp.Symbol, Array], is_kept: Any) -> None:
        """Raise `InputError` at the first row whose components do not have the required total."""
        joints = dict.fromkeys(f.joint for f in self._model.get_factors(units) if f.joint)
        for z, remainder in (pair for joint in joints for pair in joint.determined):
            if z not in self._determined_columns:
                continue
            column = self._columns.values[self._determined_columns[z]]
            if len(column) != len(is_kept):
                raise InputError(
                    f"the lists of one sample need the same number of values: {z} has "
                    f"{len(column)}; expected {len(is_kept)}"
                )
            is_discrete = self._model.get_factors(units)[-1].family.discrete
            is_invalid, cause = find_total_violations(
                z, remainder, arrays | {z: column[is_kept]}, is_discrete
            )
            if is_invalid.any():
                location = self._locate(np.flatnonzero(is_kept)[np.argmax(is_invalid)])
                other_count = int(is_invalid.sum()) - 1
                suffix_text = f" (and {other_count} more like it)" if other_count else ""
                raise InputError(f"{location}: {cause}{suffix_text}")

    def _record_total_weight(self, x: sp.Symbol, arrays: dict[sp.Symbol, Array]) -> None:
        total = count_observations(arrays, x)
        if not _MIN_TOTAL_WEIGHT <= total <= _MAX_TOTAL_WEIGHT:
            raise InputError(
                f"the weights of {x} add up to {total:.6g}; expected a total, which is the sample "
                f"size, from {_MIN_TOTAL_WEIGHT:g} to {_MAX_TOTAL_WEIGHT:g}"
            )
        kind = "weights" if has_fractional_weights(arrays) else "counts"
        self._notes.append(f"The size of the sample of {x} is the sum of its {kind}, {total:,}.")

    def _find_usable_rows(
        self, x: sp.Symbol, columns: dict[sp.Symbol, Array], weights: Array | None
    ) -> Any:
        """Return the mask of rows with every value and a positive weight, and record the others."""
        named = {v.name: column for v, column in columns.items()}
        named |= {} if weights is None else {"the list of weights": weights}
        if len(set(map(len, named.values()))) > 1:
            lengths = ", ".join(f"{name} has {len(column)}" for name, column in named.items())
            raise InputError(f"the lists of one sample need the same number of values: {lengths}")
        is_absent = np.any([np.isnan(column) for column in columns.values()], axis=0)
        is_kept, is_missing = ~is_absent, is_absent.copy()
        if len(self._model.index_sets) > 1 and not np.isnan(columns[x]).all():
            # Beside a longer sample, the empty end of a column is not data.
            is_missing[np.flatnonzero(~np.isnan(columns[x]))[-1] + 1 :] = False
        suffix = f" of {x}" if len(self._model.index_sets) > 1 else ""
        self._record_skipped(f"missing value{suffix}", is_missing)
        if weights is not None:
            if (is_invalid := is_kept & ~(np.isfinite(weights) & (weights >= 0))).any():
                index = int(np.argmax(is_invalid))
                actual = "a missing value" if np.isnan(weights[index]) else f"{weights[index]:.15g}"
                raise InputError(
                    f"{self._locate(index)}: a count or weight must be a finite number, 0 or "
                    f"more; got {actual}"
                )
            self._record_skipped(f"weight 0{suffix and ' for ' + x.name}", is_kept & (weights == 0))
            is_kept &= weights > 0
        self._is_used[: len(is_kept)] |= is_kept
        return is_kept

    def _record_skipped(self, cause: str, mask: Any) -> None:
        if (indexes := np.flatnonzero(mask)).size:
            rows = self._columns.row_numbers
            numbers = indexes + 1 if rows is None else rows[indexes]
            self._skipped_rows.append(SkippedRows.from_numbers(cause, numbers))
            self._is_reported[indexes] = True

    def _locate(self, index: Any) -> str:
        rows = self._columns.row_numbers
        return locate_item(index) if rows is None else f"row {rows[index]} of {self._table.name}"

    def create_report(self) -> DataReport:
        table, selection, columns = self._table, self._selection, self._columns
        self._record_skipped("missing value", ~(self._is_used | self._is_reported))
        roles = selection.columns | {z.name: k for z, k in self._determined_columns.items()}
        if not table.count_columns:
            is_shared = len(set(selection.weights.values())) == 1
            is_shared &= len(selection.weights) == len(self._model.index_sets)
            for name, index in selection.weights.items():
                roles["weights" if is_shared else f"weights of {name}"] = index
        unused = [
            get_column_name(table.headers, index)
            for index, header in enumerate(table.headers)
            if index not in self._indexes and (header or any(table.previews[index]))
        ]
        skipped = [SkippedRows.from_numbers(*item) for item in columns.skipped_rows.items()]
        read_count, used_count = len(self._is_used), int(self._is_used.sum())
        if columns.row_numbers is not None and columns.row_numbers[0] == columns.row_numbers[-1]:
            read_count = used_count = 1  # The values are the cells of one row.
        return DataReport(
            table.name if table.kind == "file" else None,
            table.sheet,
            {role: get_column_name(table.headers, index) for role, index in roles.items()},
            tuple(unused),
            read_count + sum(rows.count for rows in skipped),
            used_count,
            (*skipped, *self._skipped_rows),
            tuple(self._notes),
        )

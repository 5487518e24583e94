"""The data of a matrix model, in which a vector takes several columns."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.matrix.nodes import get_shape, has_matrices, is_matrix
from symstat.errors import InputError
from symstat.io.columns import DataTable
from symstat.io.load import DataSet, load_data
from symstat.io.read_options import ReadOptions
from symstat.io.tables import open_table
from symstat.models.factor import Factor
from symstat.models.family import Family
from symstat.models.index_set import IndexSet, Variable
from symstat.models.model import StatisticalModel
from symstat.models.scalar_view import build_scalar_view
from symstat.numeric.values import Array, Point
from symstat.numeric.weights import get_weights_key

_INTERCEPT = "1"
_MAX_EXPANDED_ROW_COUNT = 2_000_000


def load_matrix_data(model: StatisticalModel, source: Any, options: ReadOptions) -> DataSet:
    """Return an (n,) array for each scalar variable and an (n, d, 1) array for each vector."""
    variables = {v.name: v for factor in model.factors for v in factor.observations.variables}
    for variable in variables.values():
        if get_shape(variable)[1] != 1:
            raise InputError(f"data are read for scalars and vectors; {variable} is a matrix")
    columns = _parse_column_option(options.column, list(variables))
    source = _split_arrays(source, variables, columns)
    if unlisted := [name for name, v in variables.items() if is_matrix(v) and name not in columns]:
        table = open_table(source, list(variables), options)
        columns |= {name: _find_default_columns(table, name, len(variables)) for name in unlisted}
    components = {
        v: [
            None
            if column == _INTERCEPT and v not in _list_responses(model)
            else sp.Symbol(f"{name}[{k}]", real=True)
            for k, column in enumerate(columns[name], 1)
        ]
        for name, v in variables.items()
        if is_matrix(v)
    }
    assignments = []
    for name, listed in columns.items():
        if not is_matrix(variables[name]) and len(listed) > 1:
            raise InputError(f"{name} is a scalar, so it takes one column; got {len(listed)}")
        pairs = zip(components.get(variables[name], [name]), listed, strict=True)
        assignments += [f"{symbol}={column}" for symbol, column in pairs if symbol is not None]
    flat_model = _flatten_model(model, components)
    flat = load_data(flat_model, source, replace(options, column=",".join(assignments) or None))
    data = DataSet()
    data.report = flat.report
    for factor, flat_factor in zip(model.factors, flat_model.factors, strict=True):
        ones = np.ones(len(flat[flat_factor.variable]))
        counts = _read_counts(flat.get(get_weights_key(flat_factor.variable), ones))
        for v in factor.observations.variables:
            parts = [ones if symbol is None else flat[symbol] for symbol in components.get(v, [v])]
            data[v] = np.repeat(
                np.stack(parts, axis=1)[..., None] if is_matrix(v) else parts[0], counts, axis=0
            )
    find_dimensions(model, data)
    _require_full_rank(model, data, columns)
    return data


def _list_responses(model: StatisticalModel) -> list[sp.Symbol]:
    return [factor.variable for factor in model.factors]


def _parse_column_option(text: str | None, names: list[str]) -> dict[str, list[str]]:
    """Parse `y=weight,z=1,age,dose`. Columns before any name belong to the first variable."""
    columns: dict[str, list[str]] = {}
    name = names[0]
    for item in re.split("[,;]", text) if text else ():
        if "=" in item:
            name, item = (side.strip() for side in item.split("=", 1))
            if name not in names or name in columns:
                raise InputError(
                    f"--column names each of {', '.join(names)} at most once; got {name[:40]!r}"
                )
        columns.setdefault(name, []).append(item.strip())
    return columns


def _split_arrays(
    source: Any, variables: Mapping[str, sp.Symbol], columns: dict[str, list[str]]
) -> Any:
    """Return `source` with each two-dimensional array as columns, which are added to `columns`."""
    if isinstance(source, np.ndarray | list | tuple):
        source = {next(iter(variables)): source}
    if not isinstance(source, Mapping):
        return source
    table = {}
    for key, values in source.items():
        if not is_matrix(variables.get(str(key), sp.S.One)):
            table[str(key)] = values
            continue
        try:
            array = np.asarray(values, dtype=float)
        except (TypeError, ValueError):
            array = np.empty(0)
        if array.ndim != 2:
            raise InputError(f"{key} is a vector, so its data are a table with a row for each unit")
        columns[str(key)] = [f"{key}_{k + 1}" for k in range(array.shape[1])]
        table |= dict(zip(columns[str(key)], array.T, strict=True))
    return table


def _find_default_columns(table: DataTable, name: str, variable_count: int) -> list[str]:
    """Return the columns z1, z2, … of the vector `name`; or all, if unnamed and for it alone."""
    pattern = re.compile(rf"{re.escape(name)}[_.\[]?(\d+)\]?", re.IGNORECASE)
    numbered = {
        int(match[1]): header for header in table.headers if (match := pattern.fullmatch(header))
    }
    if numbered:
        return [numbered[index] for index in sorted(numbered)]
    if variable_count == 1 and table.kind == "file" and not any(table.headers):
        return [str(k + 1) for k in range(len(table.headers))]
    example = ",".join(filter(None, table.headers[:3])) or "age,dose"
    raise InputError(
        f"{name} is a vector: list its columns, as in --column {name}={example}"
        + ("; the column 1 of a covariate is an intercept" if variable_count > 1 else "")
    )


def _flatten_model(
    model: StatisticalModel, components: Mapping[sp.Symbol, list[sp.Symbol | None]]
) -> StatisticalModel:
    """Return a model with a scalar for each column, and the same support for a scalar response."""
    factors = []
    for factor in model.factors:
        response, *others = (
            symbol
            for v in factor.observations.variables
            for symbol in components.get(v, [v])
            if symbol is not None
        )
        family = (
            Family.create_smooth(response, sp.S.One, -sp.oo, sp.oo, False)
            if is_matrix(factor.variable)
            else build_scalar_view(model, factor).factor.family
        )
        variables = (Variable(response, "observed"), *(Variable(v, "covariate") for v in others))
        factors.append(Factor(family, IndexSet(factor.size, variables)))
    conditions = tuple(c for c in model.assumptions.conditions if not has_matrices(c))
    return StatisticalModel(
        tuple(factors), (), (), replace(model.assumptions, conditions=conditions)
    )


def _read_counts(weights: Array) -> Array:
    if (weights % 1).any() or weights.sum() > max(len(weights), _MAX_EXPANDED_ROW_COUNT):
        raise InputError(
            "a model with vectors takes integer weights that total at most "
            f"{_MAX_EXPANDED_ROW_COUNT:,}"
        )
    return weights.astype(int)


def find_dimensions(model: StatisticalModel, data: Mapping[sp.Symbol, Array]) -> Point:
    """Return the sample sizes and the dimensions that `data` determine, or raise a mismatch."""
    sizes: Point = {}
    for factor in model.factors:
        for variable in factor.observations.variables:
            for size, count in zip(
                (factor.size, get_shape(variable)[0]), np.shape(data[variable]), strict=False
            ):
                expected = sizes.setdefault(size, count) if size.is_Symbol else size
                if expected != count:
                    raise InputError(
                        f"dimension mismatch: {variable} has {count} columns; expected {expected}"
                    )
    return sizes


def _require_full_rank(
    model: StatisticalModel, data: DataSet, columns: Mapping[str, list[str]]
) -> None:
    for covariate in (c for factor in model.factors for c in factor.covariates if is_matrix(c)):
        design = data[covariate][..., 0]
        norms = np.linalg.norm(design, axis=0)
        triangle = np.linalg.qr(design / np.where(norms > 0, norms, 1), mode="r")
        pivots = np.pad(np.abs(np.diag(triangle)), (0, design.shape[1] - len(triangle)))
        if (is_dependent := pivots < 1e-9).any():
            name = columns[covariate.name][int(np.argmax(is_dependent))]
            cause = (
                f"there are only {len(design)} rows for {design.shape[1]} columns"
                if len(design) < design.shape[1]
                else f"its column {name!r} is a linear combination of those before it"
            )
            raise InputError(f"the design of {covariate} does not have full column rank: {cause}")

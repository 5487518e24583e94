"""Choosing the plan of a request whose model has lags or indexed parameters."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from symstat.api.requests import Request
from symstat.builder.cells import find_cells, find_table_names
from symstat.builder.sources import find_matrix_declaration, read_declaration
from symstat.engine.result import Plan
from symstat.errors import InputError


def move_starts_to_conditions(request: Request) -> Request:
    """Return `request` with each start in its data, such as `x0=0.8`, as the condition x0 = 0.8."""
    if request.values.get("data") is None:
        return request
    from symstat.io.lags import split_starts

    names: list[str] = []
    # The command's own plan reports an error in the model.
    with suppress(InputError):
        tuples = (f.joint for f in read_declaration(request.declaration)[1] if f.joint)
        names = [str(v.start) for joint in tuples for v in joint.unit_variables if v.role == "lag"]
    if not names:
        return request
    data, starts = split_starts(request["data"], names)
    where = (*request.declaration.where, *(f"{name} = {value!r}" for name, value in starts.items()))
    declaration = replace(request.declaration, where=where)
    return replace(request, declaration=declaration, values={**request.values, "data": data})


def build_indexed_plan(request: Request) -> Plan | None:
    """Return the plan of a model with indexed parameters, or None if the general plan serves."""
    if (cells := find_cells(request.declaration)) is not None:
        from symstat.api.indexed.cell_plans import plan_cells

        return plan_cells(cells, request)
    if (names := find_table_names(request.declaration)) is not None:
        from symstat.api.indexed.table_plans import plan_table

        return plan_table(request, *names)
    if find_matrix_declaration(request.declaration):
        return None
    families = read_declaration(request.declaration)[1]
    variables = [v for f in families if f.joint for v in f.joint.unit_variables]
    parameters = [variable for variable in variables if variable.role == "parameter"]
    if not parameters:
        return None
    from symstat.api.indexed import grouped_plans

    has_levels = bool(parameters[0].levels)
    if request.command in ("check", "verify") and not has_levels:
        return None
    if request.command not in grouped_plans.PLANNERS:
        raise InputError(f"{request.command} does not support a model with --factor")
    return grouped_plans.PLANNERS[request.command](request)

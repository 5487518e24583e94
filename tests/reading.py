"""Helpers for the tests of the data reader."""

import io
from functools import cache

import openpyxl

from symstat.builder.build import build_model
from symstat.builder.declaration import Declaration
from symstat.io.load import load_data
from symstat.io.read_options import ReadOptions
from symstat.numeric.weights import get_weights


@cache
def _build_model(model, covariates):
    return build_model(Declaration(model=model, covariates=covariates))


def read_data(source, model="normal", covariates=(), **options):
    return load_data(_build_model(model, covariates), source, ReadOptions(**options))


def read_values(source, model="normal", **options):
    """Return the observations of x, each repeated by its count."""
    return read_lists(source, model, **options)["x"]


def read_lists(source, model="normal", **options):
    data = read_data(source, model, **options)
    lists = {}
    for sample in _build_model(model, options.get("covariates", ())).samples:
        weights = get_weights(data, sample.variable)
        counts = 1 if weights is None else weights.astype(int)
        lists |= {v.name: data[v].repeat(counts).tolist() for v in sample.observations.variables}
    return lists


def create_workbook(**rows_by_sheet):
    workbook, stream = openpyxl.Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for title, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(stream)
    return stream.getvalue()

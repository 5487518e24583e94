"""The plan of `test` for `categorical(p[g, j])`, a two-way table with a row for each level of g."""

from __future__ import annotations

import re
from dataclasses import replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.api.commands.test import read_test_size
from symstat.api.indexed.testing_plans import build_upper_tail_topic, reject_test_options
from symstat.api.planning import load_request_data
from symstat.api.requests import Request
from symstat.builder.declaration import Declaration
from symstat.builder.hypotheses import TestingProblem
from symstat.engine.result import Plan
from symstat.errors import InputError
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.notation.parser.indices import make_indexed_name
from symstat.theory.indexed.tables import TableTest


def _build_table_model(
    x_name: str, stem: str, factor: str, counts: tuple[sp.Expr, sp.Expr]
) -> StatisticalModel:
    x, n = (sp.Symbol(name, integer=True, positive=True) for name in (x_name, "n"))
    p, own = (
        sp.Symbol(make_indexed_name(stem, factor, index), positive=True) for index in ("j", x_name)
    )
    family = Family.create_smooth(x, own, sp.S.One, counts[1], True)
    sample = UnivariateSample.create(family, n, (sp.Symbol(factor, real=True),))
    known = tuple(count for count in counts if count.is_Symbol)
    assumptions = Assumptions().add_conditions(
        sp.Gt(p, 0, evaluate=False), p < 1, *(count >= 2 for count in known)
    )
    return StatisticalModel((sample,), (p,), known, assumptions, "Two-way table")


def plan_table(request: Request, x_name: str, stem: str, factor: str) -> Plan:
    declaration, indexed = request.declaration, re.escape(f"{stem}[{factor},j]")
    usage = f"test --factor {factor} --null '{stem}[{factor}, j] = q[j]' --unknown q"
    null = re.fullmatch(
        rf"{indexed}==?([^\W\d]\w*)\[j\]", re.sub(r"\s", "", str(request.values.get("null")))
    )
    unknown = tuple(name.removesuffix("[j]") for name in declaration.unknown)
    options = replace(declaration, model=None, unknown=unknown)
    if (
        request.command != "test"
        or not null
        or options != Declaration(unknown=(null[1],), factors=(factor,))
    ):
        raise InputError(f"a two-way table supports only the test of homogeneity: {usage}")
    if len({x_name, stem, factor, null[1], *"jknr"}) < 8:
        raise InputError("the names of a table must differ from each other, and from j, k, n and r")
    reject_test_options(request)
    if (method := request["method"] or "score") == "wald":
        raise InputError("a two-way table has Pearson's test and --method lr")
    counts = (
        sp.Symbol("r", integer=True, positive=True),
        sp.Symbol("k", integer=True, positive=True),
    )
    model = _build_table_model(x_name, stem, factor, counts)
    if data := load_request_data(model, request):
        x, g = model.factors[0].observations.variables
        counts = (sp.Integer(len(set(data[g].tolist()))), sp.Integer(len(set(data[x].tolist()))))
        if min(counts) < 2 or data[x].max() != int(counts[1]):
            raise InputError(
                f"a table needs at least 2 levels of {g}, and the values 1, 2, ..., k of {x}, "
                "with k at least 2"
            )
        model = _build_table_model(x_name, stem, factor, counts)
    common, (p,) = sp.Symbol(make_indexed_name(null[1], "j"), positive=True), model.parameters
    if not (size := read_test_size(model, request)).is_number:
        raise InputError("with indexed parameters, the size must be a number")
    model = replace(model, parameters=(p, common))
    problem = TestingProblem(model, sp.Eq(p, common), sp.Ne(p, common), size)
    return Plan(
        model, (build_upper_tail_topic(problem, method, TableTest(problem, *counts, method)),), data
    )

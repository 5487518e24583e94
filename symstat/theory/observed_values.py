"""The numbers that go into a formula on the data, for the conclusion of a section."""

from __future__ import annotations

from collections.abc import Container

import sympy as sp

from symstat.algebra.display_nodes import Hat, Label, Tilde
from symstat.algebra.sample import Summary
from symstat.engine.result import Findings, Result
from symstat.engine.step import Chain, make_numeric_value
from symstat.notation.annotation_nodes import Values


def list_observed_values(
    findings: Findings, result: Result, formula: sp.Basic, excluded: Container[sp.Basic] = ()
) -> list[Chain]:
    """Return the values of the statistics in `formula`, and of those that the step of `result`
    names, except the `excluded` ones. A named table of counts replaces the statistics.
    """
    assert result.step is not None
    scalars: dict[sp.Basic, Chain] = {}
    tables = []
    for value, name in result.step.short_forms.items():
        base = name.base if isinstance(name, sp.Pow) else name
        if isinstance(value, sp.Tuple | sp.MatrixBase):
            # A tuple that stands for a tuple is a pair of results, such as two critical values.
            is_table = not isinstance(name, sp.Tuple)
            tables += _evaluate_table(findings, result, name, value) if is_table else []
        elif value not in excluded and isinstance(base, Label | Hat | Tilde | sp.Symbol):
            number = None if name.is_Symbol else findings.evaluate(value, result)
            if base.is_Symbol and base.name.startswith("S_"):
                # The observed value of a variance estimate is in lower case.
                name = name.xreplace({base: sp.Symbol(base.name.lower(), positive=True)})
            scalars |= {} if number is None else {value: make_numeric_value(name, number)}
    statistics = []
    if not (tables or isinstance(formula, Summary)):
        unnamed = [s for s in sp.ordered(formula.atoms(Summary)) if not sp.Tuple(*scalars).has(s)]
        statistics = findings.list_observed(formula) or findings.list_observed(
            *sp.ordered(formula.free_symbols), *unnamed
        )
    chains = [*(c for c in statistics if c.first not in excluded), *tables, *scalars.values()]
    has_only_sizes = all(chain.first.is_Symbol for chain in chains)
    return [] if has_only_sizes else chains


def _evaluate_table(
    findings: Findings, result: Result, name: sp.Basic, table: sp.Basic
) -> list[Chain]:
    numbers = [findings.evaluate(entry, result) for entry in table]
    links = [make_numeric_value(name, number).links[0] for number in numbers if number is not None]
    if len(links) < len(numbers):
        return []
    entries = [entry for _, entry in links]
    is_exact = all(relation == "=" for relation, _ in links)
    is_list = isinstance(table, sp.Tuple)
    shown = Values(*entries) if is_list else sp.ImmutableMatrix(*table.shape, entries)
    return [Chain(name, (("=" if is_exact else "approx", shown),))]

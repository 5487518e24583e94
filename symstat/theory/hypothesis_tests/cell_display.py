"""The statistics of a table of counts, written in the counts Nⱼ and their expected values."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice

import sympy as sp

from symstat.algebra.display_nodes import Factors, Hat, Terms, Words, make_label
from symstat.algebra.functions import Indicator
from symstat.algebra.sample import SampleMean, SampleSum
from symstat.builder.hypotheses import TestingProblem
from symstat.engine.step import Line, make_definition, make_sentence
from symstat.models.atoms import list_atoms
from symstat.notation.annotation_nodes import Phrase, Run, Values
from symstat.records import record
from symstat.theory.hypothesis_tests.cells import CellCounts
from symstat.theory.hypothesis_tests.null_fit import ParameterFit, require_null_solution
from symstat.theory.hypothesis_tests.statements import NULL_LABEL, ShortForms
from symstat.verification.numeric_equality import is_verified_identity


@record
class CellDisplay:
    """The `lines` that define the count and the expected count of a cell, indexed by `limits`.

    `probability` is that of the cell under a simple null hypothesis. If `is_two_way`, the lines
    also derive the expected counts.
    """

    lines: tuple[Line, ...]
    count: sp.Expr
    expected: sp.Expr
    limits: tuple[tuple[sp.Symbol, sp.Expr, sp.Expr], ...]
    short_forms: ShortForms
    probability: sp.Expr | None = None
    is_two_way: bool = False

    def sum_over_cells(self, term: sp.Expr) -> sp.Expr:
        return sp.Sum(term, *reversed(self.limits))

    def format_pearson_statistic(self) -> sp.Expr:
        return self.sum_over_cells(Terms(self.count, -self.expected) ** 2 / self.expected)

    def format_ratio_statistic(self) -> sp.Expr:
        term = Factors(self.count, sp.log(self.count / self.expected))
        return Factors(2, self.sum_over_cells(term))


def describe_cells(
    cells: CellCounts, null: ParameterFit, df: int, accents: ShortForms
) -> CellDisplay | None:
    """Return the display of `cells` under the `null` fit, or None if they have no simple index."""
    for shape in _list_table_shapes(cells, df):
        if _is_product_of_margins(cells, null, shape):
            return _describe_two_way_table(cells, null, shape)
    return _describe_one_way_table(cells, null, accents) if len(cells.counts) == 1 else None


def _make_indexed_label(cells: CellCounts, index: sp.Basic, *names: str) -> sp.Expr:
    return make_label(cells.model.create_unique_symbol(*names).name, sub=[index])


def _describe_one_way_table(
    cells: CellCounts, null: ParameterFit, accents: ShortForms
) -> CellDisplay | None:
    model, (sample,), (counts,) = cells.model, cells.model.samples, cells.counts
    points = [point for point, _ in list_atoms(sample.family) or ()]
    if points != [points[0] + k for k in range(len(points))]:
        return None
    j = model.create_unique_symbol("j", "k", "l", integer=True)
    count, cell_range = _make_indexed_label(cells, j, "N", "O"), (Run(j, "=", Values(*points)),)
    event_count = SampleSum(Indicator(sp.Eq(sample.variable, j)), sample.observations)
    opening = make_sentence(
        "Let {} be the count of cell {}.", make_definition(count, event_count), j
    )
    expected_counts = [expected for _, expected in cells.list_observed_expected(null)]
    limits, short_forms = ((j, points[0], points[-1]),), {sp.Tuple(*counts): count}
    if len(null.unknowns) == 0 and not sp.Tuple(*expected_counts).has(*counts):
        probability = _make_indexed_label(cells, j, "pi", "omega")
        probabilities = Values(*(expected / sample.size for expected in expected_counts))
        expected = sample.size * probability
        lines = (
            opening,
            make_sentence("Under {} its expected value is {}, where", NULL_LABEL, expected),
            replace(make_definition(probability, probabilities), where=cell_range),
        )
        short_forms[sp.Tuple(*expected_counts)] = expected
        return CellDisplay(lines, count, expected, limits, short_forms, probability)
    expected = Hat(_make_indexed_label(cells, j, "E", "M"))
    names = {
        n: _make_indexed_label(cells, at, "N", "O") for n, at in zip(counts, points, strict=True)
    }
    formulas = Values(*(formula.xreplace(names | accents) for formula in expected_counts))
    lines = (
        opening,
        make_sentence("At the fit under {}, the expected counts are", NULL_LABEL),
        replace(make_definition(expected, formulas), where=cell_range),
    )
    short_forms[sp.Tuple(*expected_counts)] = expected
    return CellDisplay(lines, count, expected, limits, short_forms)


def _list_table_shapes(cells: CellCounts, df: int) -> list[tuple[int, int]]:
    """Return the r × c layouts of the cells, by rows, for which `df` is (r − 1)(c − 1)."""
    lengths = {len(row) for row in cells.counts}
    cell_count = sum(map(len, cells.counts))
    row_counts = [len(cells.counts)] if len(cells.counts) > 1 else range(2, cell_count)
    return [
        (rows, cell_count // rows)
        for rows in row_counts
        if len(lengths) == 1 and cell_count % rows == 0
        if (rows - 1) * (cell_count // rows - 1) == df
    ]


def _is_product_of_margins(cells: CellCounts, null: ParameterFit, shape: tuple[int, int]) -> bool:
    """Return whether the `null` fit gives the expected counts RᵢCⱼ/n, in exact arithmetic on a
    table of distinct primes.
    """
    model, primes = cells.model, sp.primerange(101, 1000)
    values: dict[sp.Basic, sp.Expr] = {}
    for sample, counts in zip(model.samples, cells.counts, strict=True):
        entries = [sp.Integer(prime) for prime in islice(primes, len(counts))]
        total = sample.size if sample.size.is_number else values.get(sample.size, sum(entries))
        values |= {n: total * e / sum(entries) for n, e in zip(counts, entries, strict=True)}
        values |= {} if sample.size.is_number else {sample.size: total}
    table = sp.Matrix(*shape, [values[count] for counts in cells.counts for count in counts])
    margins = table * sp.ones(shape[1], shape[0]) * table / sum(table)

    def substitute_counts(formula: sp.Expr) -> sp.Expr:
        sums = formula.replace(SampleMean, lambda term, of: SampleSum(term, of) / of.size)
        return sums.xreplace(values)

    means = [mean for row in cells.means for mean in row]
    residuals = [substitute_counts(m) - e for m, e in zip(means, margins, strict=True)]
    if not all(r.is_polynomial() and sp.total_degree(r) <= 1 for r in residuals):
        return False
    solutions = sp.linsolve(residuals, model.parameters)
    required = [*null.equations, *(value - theta for theta, value in null.values.items())]
    return any(
        all(
            substitute_counts(formula).xreplace(dict(zip(model.parameters, point, strict=True)))
            == 0
            for formula in required
        )
        for point in solutions
    )


def _describe_two_way_table(
    cells: CellCounts, null: ParameterFit, shape: tuple[int, int]
) -> CellDisplay:
    model = cells.model
    i, j = (model.create_unique_symbol(*names, integer=True) for names in ("ih", "jk"))
    count = _make_indexed_label(cells, Factors(i, j), "N", "O")
    expected = Hat(_make_indexed_label(cells, Factors(i, j), "E", "M"))
    row, column = _make_indexed_label(cells, i, "R", "A"), _make_indexed_label(cells, j, "C", "B")
    limits = ((i, sp.S.One, sp.Integer(shape[0])), (j, sp.S.One, sp.Integer(shape[1])))
    total = sp.Add(*(sample.size for sample in model.samples))
    description = Phrase(Words("the count in row "), i, Words(" and column "), j)
    text = (
        "Tabulate the counts with a row {} for each sample and a column {} for each value"
        if len(model.samples) > 1
        else f"Tabulate the counts in order, in {shape[0]} rows {{}} and {shape[1]} columns {{}}"
    )
    reason = (
        "the rows have the same probabilities, which the pooled sample estimates"
        if len(model.samples) > 1
        else "rows and columns are independent, and the margins estimate their probabilities"
    )
    lines = (
        make_sentence(
            f"{text}. Let {{}}, with the totals {{}}. Under {{}} {reason}, so the expected "
            "counts are",
            i,
            j,
            make_definition(count, description),
            [
                make_definition(row, sp.Sum(count, limits[1])),
                make_definition(column, sp.Sum(count, limits[0])),
            ],
            NULL_LABEL,
        ),
        make_definition(expected, Factors(row, column) / total, key=True),
    )
    tables = zip(*cells.list_observed_expected(null), strict=True)
    short_forms: ShortForms = {
        sp.ImmutableMatrix(*shape, entries): name
        for entries, name in zip(tables, (count, expected), strict=True)
    }
    return CellDisplay(lines, count, expected, limits, short_forms, is_two_way=True)


def explain_wald_cells(
    problem: TestingProblem, fit: ParameterFit, wald_form: sp.Expr
) -> tuple[tuple[Line, ...], sp.Expr | None, ShortForms]:
    """Return the definitions for n Σ(p̂ⱼ − πⱼ)²/p̂ⱼ, that sum and the short forms of the counts, if
    it equals `wald_form`.
    """
    model, null = problem.model, ParameterFit(require_null_solution(problem))
    cells = CellCounts.from_model(model) if len(null.values) == len(model.parameters) else None
    display = cells and describe_cells(cells, null, len(null.values), {})
    if not (cells and display) or display.probability is None:
        return (), None, {}
    (means,), n = cells.means, model.samples[0].size
    if any(observed != fitted for observed, fitted in cells.list_observed_expected(fit)):
        return (), None, {}
    if not is_verified_identity(wald_form, sp.Add(*((m - null(m)) ** 2 / m for m in means)), model):
        return (), None, {}
    letter = model.create_unique_symbol("p", "q", "r").name
    proportion = Hat(make_label(letter, sub=[display.limits[0][0]]))
    total = display.sum_over_cells(Terms(proportion, -display.probability) ** 2 / proportion)
    definition = make_sentence("Let {}.", make_definition(proportion, display.count / n))
    return (*display.lines, definition), Factors(n, total), display.short_forms

"""Worked problems with known answers. tests/cases/README.md describes the files."""

import re
import zlib

import pytest
import sympy as sp
from displayed_equalities import compare_displayed_sides
from grading import CaseGrader, derive_json_results, derive_page, load_cases, read_json_results
from matrix_grading import create_grader
from page_symbols import list_redefined_symbols, list_undefined_symbols

from symstat.algebra.display_nodes import Hat, Terms, Variance
from symstat.engine.answer import INTERNAL_ERROR
from symstat.engine.solver import Solver
from symstat.engine.step import Step, make_definition, make_equation
from symstat.errors import InputError
from symstat.notation.layout import tree
from symstat.render.formats import write_page
from symstat.render.page import Page, Passage, Section


def create_test_param(case):
    """Mark `case` as a sweep test, unless it expects an input error or is among one in eight."""
    is_quick = "refused" in case or zlib.crc32(case["id"].encode()) % 8 == 0
    return pytest.param(case, id=case["id"], marks=() if is_quick else pytest.mark.sweep)


@pytest.mark.parametrize("case", [create_test_param(case) for case in load_cases()])
def test_case(case):
    if "refused" in case:
        with pytest.raises(InputError, match=re.compile(case["refused"], re.IGNORECASE)):
            derive_json_results(case["run"])
        return
    solver = Solver()
    page = derive_page(case["run"], solver)
    results, grader = read_json_results(page), create_grader(case)
    assert not solver.refutations, "a rule returned a value that its check refuted"
    for name, expected in case["expect"].items():
        grader.assert_result(name, results[name.replace(" ", "")], expected)
    assert INTERNAL_ERROR not in " ".join(write_page(page, "text").split())
    assert not [name for name, r in results.items() if INTERNAL_ERROR in r.get("reason", "")]
    for detail in ("full", "outline"):
        assert list_undefined_symbols(page, detail) == [], f"undefined at detail {detail!r}"
    assert list_redefined_symbols(page) == [], "a section gives one symbol two meanings"
    steps = [outcome for outcome in solver._outcomes.values() if isinstance(outcome, Step)]
    assert compare_displayed_sides(steps, grader.model)[1] == []


def test_a_wrong_side_of_a_displayed_calculation_is_found():
    model = CaseGrader({"run": "derive poisson"}).model
    (rate,) = model.parameters
    chains = (
        make_equation(Variance(rate), Terms(rate**2 + rate, -(rate**2)), k * rate) for k in (1, 2)
    )
    _, failures = compare_displayed_sides([Step(rate, (chain,)) for chain in chains], model)
    assert failures == [": lambda = 2*lambda"]


@pytest.mark.parametrize(("factor", "failure_count"), [(1, 0), (2, 1)])
def test_a_wrong_short_form_is_found(factor, failure_count):
    model = CaseGrader({"run": "derive poisson"}).model
    (rate,), name = model.parameters, sp.Symbol("c")
    short_forms = {sp.Gt(rate**2 + rate, 3): sp.Gt(factor * name + Hat(rate), 3)}
    step = Step(rate, (make_definition(name, rate**2),), short_forms=short_forms)
    assert len(compare_displayed_sides([step], model)[1]) == failure_count


@pytest.mark.parametrize(("second_value", "expected"), [("a", []), ("b", ["u"])])
def test_a_symbol_with_two_meanings_is_found(second_value, expected):
    lines = tuple(
        ("Let ", tree.Relation(tree.Name("u"), (("=", tree.Name(value)),)), f" in step {index}.")
        for index, value in enumerate(("a", second_value))
    )
    section = Section("topic", ("Topic",), (Passage("1", "rule", lines, answers=True),))
    assert list_redefined_symbols(Page("", (), (section,))) == expected


def test_grader_rejects_an_implicit_result_where_a_formula_is_expected():
    case = {"run": "derive poisson --only mle", "at": {"x": [1, 2]}}
    implicit = derive_json_results(case["run"])["mle[lambda]"] | {"status": "implicit"}
    CaseGrader(case | {"implicit_allowed": True}).assert_result("mle[lambda]", implicit, "mean(x)")
    with pytest.raises(AssertionError):
        CaseGrader(case).assert_result("mle[lambda]", implicit, "mean(x)")

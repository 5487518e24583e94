"""LaTeX fragments compile inside a host document."""

import re
from dataclasses import replace

import pytest
import sympy as sp
from texing import HOSTS, compile_to_log, find_overfull_lines, needs_tex, wrap_in_host_document

from symstat.algebra.display_nodes import make_label
from symstat.distributions.catalog import get_entry, list_entries
from symstat.documents.handbook import format_example_model
from symstat.notation.layout.expression_layout import build_layout
from symstat.render.blocks import Document, Paragraph, SummaryRow, SummaryTable
from symstat.render.formats import write_page
from symstat.render.options import RenderOptions
from symstat.render.page import Equation

GAMMA = "derive gamma --only likelihood,information,mle"
SPECIAL_CHARACTERS = r"100% of $5 & #1_a^b ~ {x} \relax <|> é ő θ² ≤ “so” – [y] 中"

a, b = sp.symbols("alpha beta")
LONG = sp.Add(*(sp.polygamma(1, a + k * b) / (a + k) ** 2 for k in range(1, 9)))
POLYNOMIAL = sp.expand((a + b + 1) ** 5)


def build_equation_document(*exprs):
    name = build_layout(make_label("information", a, b))
    equations = (
        Equation(name, (("=", build_layout(e)),), label=str(k)) for k, e in enumerate(exprs)
    )
    return Document("", tuple(equations))


WIDE = build_equation_document(
    LONG,
    sp.exp(-LONG) * a,
    POLYNOMIAL / (POLYNOMIAL + 1),
    sp.sqrt(POLYNOMIAL),
    b**POLYNOMIAL,
    sp.Piecewise((LONG, a > 1), (0, True)),
    sp.ImmutableMatrix([[LONG, POLYNOMIAL], [POLYNOMIAL, 1]]),
    sp.Integral(LONG, (a, 0, sp.oo)),
)


def test_a_fragment_defines_nothing(derived):
    fragment = write_page(derived(GAMMA), "latex")
    assert not re.search(r"\\(newcommand|renewcommand|def|let|Declare\w+|section)\b", fragment)
    assert fragment.isascii()


def test_labels_carry_a_prefix_and_every_reference_has_its_label(derived):
    fragment = write_page(derived("derive gamma"), "latex", RenderOptions(prefix="week3"))
    labels = re.findall(r"\\label\{(.*?)\}", fragment)
    assert len(set(labels)) == len(labels) > 2
    assert all(name.startswith("week3:") for name in labels)
    assert set() < set(re.findall(r"\\eqref\{(.*?)\}", fragment)) <= set(labels)


def test_only_a_wide_matrix_is_split_into_entries():
    wide = write_page(build_equation_document(sp.ImmutableMatrix([[LONG, a], [a, 1]])), "latex")
    assert r"a_{11} & a_{12} \\ a_{12} & 1" in wide
    assert r"a_{12} = \alpha" in wide
    assert "a_{11}" not in write_page(
        build_equation_document(sp.ImmutableMatrix([[b, a], [a, 1]])), "latex"
    )
    numbers = sp.ImmutableMatrix(7, 7, lambda j, k: 123456789 + j + k)
    assert "a_{11} = 123456789" in write_page(build_equation_document(numbers), "latex")


@needs_tex
@pytest.mark.parametrize("host", HOSTS)
def test_fragments_compile_and_fit_in_each_kind_of_document(derived, host, tmp_path):
    inline = Document("", (Paragraph(("So ", build_layout(sp.sqrt(POLYNOMIAL)), ".")),))
    pages = (derived(GAMMA), derived("derive gamma --only likelihood"), WIDE, inline)
    log = compile_to_log(
        wrap_in_host_document([write_page(page, "latex") for page in pages], host),
        tmp_path,
        passes=2,
    )
    assert find_overfull_lines(log) == []
    assert not re.search(r"Label `\S+:\S+' multiply defined", log)
    assert "undefined" not in log


@needs_tex
def test_a_result_taller_than_a_page_is_not_cut_off(tmp_path):
    row = SummaryRow(("Long",), (Equation(build_layout(sp.expand((a + b + 1) ** 20))),))
    log = compile_to_log(
        write_page(Document("", (SummaryTable((row,)),)), "latex", RenderOptions(standalone=True)),
        tmp_path,
    )
    assert "Overfull" not in log
    assert "(1 page" not in log


@needs_tex
def test_overfull_line_is_detected(tmp_path):
    assert find_overfull_lines(
        compile_to_log(wrap_in_host_document([rf"\[{'x+' * 60}1\]"], "article"), tmp_path)
    )


@needs_tex
def test_user_text_is_escaped(derived, tmp_path):
    page = replace(derived(GAMMA), title=SPECIAL_CHARACTERS, opening=((SPECIAL_CHARACTERS,),))
    latex = write_page(page, "latex", RenderOptions(standalone=True))
    assert r"\relax" not in latex
    assert "Output written" in compile_to_log(latex, tmp_path)
    assert r"\textbackslash{}relax" in write_page(
        Document("", (Paragraph((SPECIAL_CHARACTERS,)),)), "latex"
    )


@needs_tex
@pytest.mark.sweep
@pytest.mark.one_in(10)
@pytest.mark.parametrize("key", [family.key for family in list_entries()])
def test_every_family_compiles_and_fits(derived, key, tmp_path):
    page = derived(f"derive '{format_example_model(get_entry(key))}'")
    assert (
        find_overfull_lines(
            compile_to_log(write_page(page, "latex", RenderOptions(standalone=True)), tmp_path)
        )
        == []
    )
    assert (
        find_overfull_lines(
            compile_to_log(wrap_in_host_document([write_page(page, "latex")], "article"), tmp_path)
        )
        == []
    )

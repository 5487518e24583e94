"""Markdown through Pandoc, on which Quarto is built."""

import re
import shutil
import subprocess
import zipfile

import pytest
import sympy as sp
from texing import needs_tex

from symstat.algebra.display_nodes import Words
from symstat.notation.layout.expression_layout import build_layout
from symstat.render.blocks import Document, Paragraph
from symstat.render.formats import write_page

pytestmark = pytest.mark.skipif(not shutil.which("pandoc"), reason="pandoc is not installed")

COMMAND_LINES = [
    "derive gamma",
    "derive 'uniform(0, theta)' --all --target 'P(X > 1)'",
    "derive laplace --only moments,mle",
    "test normal --null 'mu = 0'",
    "bayes 'normal(0, sigma2)' --prior 'sigma2 ~ inverse_gamma(a, b)'",
    "estimator 'normal(theta, theta)' 'sum(x^2)'",
    "fit weibull 1.2,0.4,2.5,0.9",
]


def convert_markdown(markdown, path):
    """Convert to the format of `path`. Pandoc warns of each formula that it leaves as raw TeX."""
    command = ["pandoc", "--from", "markdown", "--fail-if-warnings", "--output", path]
    process = subprocess.run(command, input=markdown, capture_output=True, encoding="utf-8")
    assert (process.returncode, process.stderr) == (0, "")


@pytest.mark.parametrize("command_line", COMMAND_LINES)
def test_every_formula_becomes_an_equation_in_word(derived, command_line, tmp_path):
    markdown = write_page(derived(command_line), "markdown")
    convert_markdown(markdown, tmp_path / "notes.docx")
    document = zipfile.ZipFile(tmp_path / "notes.docx").read("word/document.xml").decode()
    formulas = re.findall(r"(?s)\$\$.*?\$\$|\$.*?\$", markdown)
    assert document.count("<m:oMath>") == len(formulas) > 10


def test_an_underscore_in_a_formula_needs_no_escape(tmp_path):
    formula = build_layout(
        sp.Tuple(Words("first_name"), sp.Function("my_function")(sp.Symbol("x")))
    )
    markdown = write_page(Document("", (Paragraph((formula,)),)), "markdown")
    assert "first" in markdown
    assert "_" not in markdown
    convert_markdown(markdown, tmp_path / "notes.docx")


@needs_tex
def test_the_check_mark_is_mathematics_that_a_pdf_can_show(derived, tmp_path):
    markdown = write_page(derived("derive gamma"), "markdown")
    assert r"$\checkmark$" in markdown
    convert_markdown(markdown, tmp_path / "notes.pdf")

"""Files in the formats of the first release load without loss. Never edit tests/format1/."""

import tomllib
from dataclasses import asdict
from math import exp
from pathlib import Path

import pytest

import symstat
from symstat.distributions import catalog
from symstat.distributions.catalog_entry import Parameterization, ScipyMapping
from symstat.distributions.toml_files import read_toml
from symstat.documents.course import load_course
from symstat.documents.course_documents import build_course_document
from symstat.documents.parallel_derivation import derive_pages
from symstat.render.formats import write_page
from symstat.render.notation_file import load_notation
from symstat.render.options import RenderOptions

STORED = Path(__file__).parent / "format1"


def test_family_file_loads():
    entry = catalog.parse_user_entry("family.toml", read_toml(STORED / "family.toml"))
    assert (entry.aliases, entry.keywords) == (("stages",), {"shape": "k", "rate": "beta"})
    assert entry.alternatives == (
        Parameterization(("k", "scale"), ("scale > 0",), {"beta": "1/scale"}),
    )
    assert entry.scipy == ScipyMapping("erlang", {"a": "k", "scale": "1/beta"})
    model = symstat.model(STORED / "family.toml")
    assert repr(model).startswith("Erlang lifetime")
    assert model["k"].is_integer
    assert model.mle() == {model["beta"]: model["k/mean(x)"]}


def test_model_file_loads():
    model = symstat.model(STORED / "model.toml")
    assert [theta.name for theta in model.parameters] == ["m", "p", "b"]
    opening = " ".join(repr(model).split())
    for words in ("Two arms", "X₄", "At a fixed value of t", "known constant is c > 1"):
        assert words in opening


def test_notation_file_loads():
    path = STORED / "notation.toml"
    read = {"format": 1, **asdict(load_notation(path))}
    assert tomllib.loads(path.read_text("utf-8")).items() <= read.items()


def test_notes_file_loads():
    course = load_course(STORED / "notes.toml")
    pages = derive_pages(course)

    def render_text(kind):
        options = RenderOptions(width=400, notation=course.notation)
        return write_page(
            build_course_document(course, pages, kind, None, options), "text", options
        )

    notes, sheet = render_text("notes"), render_text("problems")
    for words in (
        *("Week 3", "A. Lecturer", "2026-10-05", "Costs 5% of the mark.", r"Recall $\bar{X}$."),
        *("1. Before we start", "Prose alone.", "Take $k$ as given.", "p(x | β)", "ln β"),
        *("MLE of 1/β", "[A figure", "θ ≤ 1", "size 0.1"),
    ):
        assert words in notes
    assert [section.detail for section in course.sections] == [None, "full", None]
    assert pages[3].entries["p_value"].number == pytest.approx(1 - exp(-1.75) * 4.28125)
    assert all(points in sheet for points in ("(5.5 points)", "[3.5 points]", "(4 points)"))
    assert sheet.count("Hint") == 2

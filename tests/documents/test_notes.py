"""Notes, problem sheets and the handbook, from the command down."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from texing import compile_to_log, find_overfull_lines, needs_tex

from symstat.api.process_worker import ProcessWorker
from symstat.api.requests import make_request
from symstat.documents.course import Course, CourseSection, load_course
from symstat.documents.course_documents import build_course_document
from symstat.documents.parallel_derivation import derive_pages
from symstat.errors import InputError
from symstat.notation.conventions import Notation
from symstat.render.formats import write_page
from symstat.render.options import RenderOptions

EXAMPLES = Path(__file__).parents[2] / "examples"


def save_course(directory, content):
    path = directory / "course.toml"
    path.write_text(content, encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def sheet():
    course = load_course(EXAMPLES / "sheet.toml")
    return course, derive_pages(course)


def build_document(course, pages, kind, detail=None):
    return build_course_document(course, pages, kind, detail, RenderOptions())


def render_text(sheet, kind, detail=None):
    return write_page(build_document(*sheet, kind, detail), "text", RenderOptions(width=200))


def test_problem_sheet_has_questions_and_no_answers(sheet):
    problems = render_text(sheet, "problems")
    assert "Problem 1. Lifetimes (12 points)" in problems
    assert re.search(r"\(d\) .*\[5 points\]\n +Hint: \w+", problems)
    assert "Hint" not in problems.partition("Problem 3")[2]
    assert "λ̂" not in problems
    assert "(1.1)" not in problems


def test_the_solutions_repeat_each_question_and_then_answer_it(sheet):
    solutions = render_text(sheet, "solutions")
    questions = re.findall(r"\([a-d]\) .*", render_text(sheet, "problems"))
    assert len(questions) == 8
    assert all(question in solutions for question in questions)
    assert "λ̂ = 1/X̄" in solutions
    assert "ℓ" not in render_text(sheet, "solutions", "answer")
    assert "1/X̄" in render_text(sheet, "solutions", "answer")


def test_notes_have_contents_and_equations_numbered_by_section(sheet):
    notes = write_page(build_document(*sheet, "notes"), "markdown")
    assert "- [2. Coin tosses](#section-2)" in notes
    numbered = re.findall(r"qquad \((\d\.\d+)\)", notes)
    assert len({number.partition(".")[0] for number in numbered if number.endswith(".1")}) > 1
    assert len(set(numbered)) == len(numbered)
    assert set(re.findall(r"\((\d\.\d+)\)", notes)) == set(numbered)


def test_points_must_match_the_parts(sheet):
    course, pages = sheet
    first = replace(course.sections[0], points=(1, 2))
    with pytest.raises(InputError, match=r"section 1 \('Lifetimes'\): points has 2 .*crlb"):
        build_document(replace(course, sections=(first,)), pages, "problems")


@needs_tex
@pytest.mark.parametrize("kind", ["problems", "solutions"])
def test_the_example_sheet_compiles(sheet, kind, tmp_path):
    latex = write_page(build_document(*sheet, kind), "latex", RenderOptions(standalone=True))
    assert find_overfull_lines(compile_to_log(latex, tmp_path)) == []


@needs_tex
def test_the_example_course_builds_with_its_figures(run, tmp_path):
    pytest.importorskip("matplotlib")
    result = run("notes", EXAMPLES / "course.toml", "-o", tmp_path / "week 1.tex")
    assert (result.exit_code, result.output) == (0, "")
    latex = (tmp_path / "week 1.tex").read_text()
    assert latex.count(r"\includegraphics") == len(list(tmp_path.glob("week-1-figure-*.pdf"))) == 3
    assert r"f(x \mid \lambda)" in latex
    log = compile_to_log(latex, tmp_path, passes=2)
    assert find_overfull_lines(log) == []
    assert "undefined" not in log


def test_section_files_are_relative_to_the_notes_file(run, tmp_path):
    (tmp_path / "counts.csv").write_text("x\n1\n2\n6\n")
    path = save_course(
        tmp_path, "[[section]]\ncommand = 'fit'\nmodel = 'poisson'\ndata = 'counts.csv'"
    )
    (page,) = json.loads(run("notes", path, "--format", "json").stdout)
    assert page["results"]["estimate[lambda]"]["number"] == pytest.approx(3)


def test_error_names_its_section_and_keeps_existing_output(run, tmp_path):
    good = "[[section]]\nmodel = 'poisson'\nonly = 'score'\n"
    path = save_course(tmp_path, f"{good}[[section]]\ntitle = 'Rates'\nmodel = 'gamna'\n{good}")
    (tmp_path / "out.md").write_text("last week's")
    result = run("notes", path, "-o", tmp_path / "out.md")
    assert result.exit_code == 2
    assert re.search(r"section 2 \('Rates'\): .*gamna", result.stderr)
    assert (tmp_path / "out.md").read_text() == "last week's"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("title = 'No sections'", r"\[\[section\]\]"),
        ("[section]\nmodel = 'gamma'", r"\[\[section\]\]"),
        ("format = 2\n[[section]]", "reads format = 1"),
        ("titel = 'x'\n[[section]]", "did you mean 'title'"),
        ("[[section]]\n[[section]]\nmodle = 'gamma'", "section 2: .*did you mean 'model'"),
        ('[[section]]\nraw_prose = "$\\theta$"', "single quotes"),
        ("[[section]]\nmodel = 3", "model must be text"),
        ("[[section]]\nmodel = 'gamma'\nonly = ['mel']", "unknown topic 'mel'"),
        ("[[section]]\nmodel = 'gamma'\ntarget = [['a']]", "plain list"),
        ("[[section]]\ncommand = 'test'\nmodel = 'gamma'", "test needs"),
        ("[[section]]\nmodel = 'gamma'\nfigures = ['pdf']", "a figure must be one of"),
        ("[[section]]\nmodel = 'gamma'\npoints = ['two']", "points must be"),
        ("notation = 'lost.toml'\n[[section]]", "cannot read .*lost.toml"),
    ],
)
def test_invalid_notes_file_error_names_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        load_course(save_course(tmp_path, content))


def test_worker_is_reusable_after_input_error_and_timeout():
    def derive_status(worker, **options):
        page = worker.run(make_request("derive", {"only": "score", **options}))
        return page.entries["score[lambda]"].status

    with ProcessWorker() as worker:
        with pytest.raises(InputError):
            derive_status(worker, model="poisson(")
        assert derive_status(worker, model="poisson", timeout=1e-9) == "unsolved"
        assert derive_status(worker, model="poisson") == "closed"


def test_the_handbook_has_a_table_then_a_searchable_page_for_each_family(run):
    page = run("handbook", "bernoulli", "Exp", "--format", "html", "--timeout", 300).stdout
    table, first, second = page.split("<h2>")
    assert 'id="search"' in table
    assert table.count('<a href="#section-') == 2
    assert "Bernoulli" in first
    assert "UMVUE" in second
    assert not re.search(r"https?://", page)


def test_a_problem_states_its_prior_and_its_data(derived):
    page = derived("bayes poisson --prior 'lambda ~ gamma(2, 1)' --data 2,0,5")
    problem = render_text((Course("", (CourseSection(1),)), {1: page}), "problems")
    assert "observed values of x are 2, 0, 5." in problem
    assert "under the prior λ ~ Gamma(2, 1)" in problem


TWO_SECTIONS = """
theorems = true
summary = false
timeout = 100

[[section]]
model = "poisson"
only = ["likelihood", "sufficiency"]

[[section]]
model = "poisson"
only = ["umvue", "mle"]
data = [2, 0, 5, 1]
checks = true
summary = true
timeout = 90

[[section]]
model = "bernoulli"
only = ["sufficiency"]
"""


@pytest.fixture(scope="module")
def repeated_model(tmp_path_factory):
    course = load_course(save_course(tmp_path_factory.mktemp("notes"), TWO_SECTIONS))
    return course, derive_pages(course)


def split_chapters(text):
    return re.split(r"(?m)^━+$", text)[1:]


def test_keys_at_the_top_are_defaults_that_a_section_overrides(repeated_model):
    chapters = split_chapters(render_text(repeated_model, "notes"))
    assert ["✓" in chapter for chapter in chapters] == [False, True, False]
    assert ["Summary" in chapter for chapter in chapters] == [False, True, False]
    assert [section.request.timeout for section in repeated_model[0].sections] == [100, 90, 100]


def test_each_theorem_is_stated_once_before_its_first_use(repeated_model):
    notes = render_text(repeated_model, "notes")
    for name in ("Factorization theorem. A statistic", "Lehmann–Scheffé theorem. An unbiased"):
        assert notes.count(name) == 1
    assert notes.index("Factorization theorem.") < notes.index("factorization theorem")


def test_a_later_section_cites_an_earlier_one_for_the_same_model_only(repeated_model):
    first, second, third = split_chapters(render_text(repeated_model, "notes"))
    assert ["factorization theorem" in part for part in (first, second, third)] == [
        True,
        False,
        True,
    ]
    cited = set(re.findall(r"\(1\.\d+\)", second))
    assert cited
    assert all(f"{number}\n" in first for number in cited)
    assert "(1." not in third


def test_solutions_box_the_number_or_else_the_formula(repeated_model):
    first, second, _ = split_chapters(render_text(repeated_model, "solutions"))
    assert re.search(r"│ .*ΣXᵢ │", first)
    assert "│ λ̂ = 2 │" in second


@needs_tex
def test_theorems_and_boxes_compile(repeated_model, tmp_path):
    document = build_document(*repeated_model, "solutions")
    options = RenderOptions(standalone=True, notation=Notation(paper="letter"))
    latex = write_page(document, "latex", options)
    assert all(word in latex for word in ("letterpaper", r"\boxed", "Factorization theorem."))
    log = compile_to_log(latex, tmp_path, passes=2)
    assert "undefined" not in log
    assert find_overfull_lines(log) == []

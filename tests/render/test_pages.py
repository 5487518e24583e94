"""What a page shows: each step once, numbered and cited, at each level of detail."""

import json
import pickle
import re
import subprocess
import sys
from dataclasses import dataclass
from operator import itemgetter

import pytest
import sympy as sp

from symstat.algebra.display_nodes import make_label
from symstat.algebra.functions import Indicator
from symstat.builder.build import build_model
from symstat.builder.declaration import Declaration
from symstat.engine.answer import derive_results
from symstat.engine.result import Implicit, NotUnique, Plan, Question, Topic
from symstat.engine.solver import DeclinedError, Goal, Solver, rule
from symstat.engine.step import Check, Step, make_equation, make_sentence
from symstat.notation.conventions import Notation
from symstat.notation.layout.expression_layout import build_layout
from symstat.notation.printers.unicode import count_columns
from symstat.render.blocks import Document
from symstat.render.formats import write_page
from symstat.render.options import FORMATS, RenderOptions
from symstat.render.page import Equation, Page, Passage, Section
from symstat.render.page_builder import PageBuilder
from symstat.render.writers.ascii import convert_to_ascii
from symstat.results.kind import ResultKind

MODEL = build_model(Declaration(model="exponential(theta)"))
(theta,) = MODEL.parameters


@rule("Groundwork")
def derive_shared_step(goal, solver):
    chain = make_equation(
        make_label("A"), sp.polygamma(1, theta) + theta, sp.polygamma(1, theta), key=True
    )
    return Step(theta, (make_sentence("Lay the ground."), chain), routine=True)


@rule("Building")
def derive_answers(goal, solver):
    shared_step = solver(StubGoal(derive_shared_step))
    chain = make_equation(make_label("B"), 3 * theta + 1, sp.polygamma(1, 2 * theta), key=True)
    answers = (theta, Implicit((sp.exp(theta) - 3 * theta,)), NotUnique(theta, sp.S.One, 2 * theta))
    return Step(answers, (make_sentence("By {},", shared_step), chain), conditions=(theta > 2,))


@rule("Failing")
def reject_goal(goal, solver):
    raise DeclinedError("nothing came of {}", theta)


@dataclass(frozen=True)
class StubGoal(Goal):
    by: object

    def list_rules(self):
        return (self.by,)

    def check(self, step):
        return (Check("numeric", make_sentence("it held for {}", self.by.name)),)


def create_topic(name, *questions):
    return Topic(name, make_sentence(name.title()), questions)


PLAN = Plan(
    MODEL,
    (
        create_topic(
            "first",
            Question(
                ResultKind("closed"),
                make_sentence("Closed"),
                StubGoal(derive_answers),
                itemgetter(0),
            ),
        ),
        create_topic(
            "second",
            Question(
                ResultKind("root"), make_sentence("Root"), StubGoal(derive_answers), itemgetter(1)
            ),
            Question(
                ResultKind("span"), make_sentence("Span"), StubGoal(derive_answers), itemgetter(2)
            ),
        ),
        create_topic(
            "third", Question(ResultKind("hard"), make_sentence("Hard"), StubGoal(reject_goal))
        ),
    ),
)


def build_page(order):
    typesetter, results = PageBuilder(PLAN), list(derive_results(PLAN, Solver()))
    for index in order:
        typesetter.add_result(results[index])
    return typesetter.page


PAGE = build_page(range(4))


def render_text(page=PAGE, **options):
    return write_page(page, "text", RenderOptions(**options))


def test_the_model_comes_first_then_each_step_once_with_its_number():
    output = render_text()
    order = ["f(x; θ) = θe^(−θx)", "θ > 0", "Lay the ground", "Hence", "B = ", "(1)\n", "By (1)"]
    positions = [output.index(words) for words in order]
    assert positions == sorted(positions)
    assert output.count("Lay the ground") == output.count("digamma function") == 1


def test_conditions_checks_and_unsolved_results_are_shown():
    output = render_text()
    assert "ψ′(2θ)   for θ > 2" in output
    assert "✓ It held for Building." in output
    assert "held for Groundwork" not in output
    assert "Not found. Nothing came of θ." in output


def test_the_order_in_which_results_arrive_changes_nothing():
    assert render_text(build_page([3, 2, 1, 0])) == render_text()


def test_pending_question_is_reported_as_timed_out():
    result = json.loads(write_page(build_page([0]), "json"))["results"]["root"]
    assert result == {"status": "unsolved", "reason": "the time allowed ran out"}


def test_outline_keeps_first_and_last_sides_of_key_equations():
    outline = render_text(detail="outline")
    assert "B = ψ′(2θ)" in outline
    assert "Lay the ground" not in outline
    assert "✓" not in outline


def test_answers_alone_have_no_steps():
    answers = render_text(detail="answer")
    assert re.search(r"Closed +θ   for θ > 2", answers)
    assert "or any value from 1 to 2θ" in answers
    assert "(1)" not in answers


def test_json_carries_each_kind_of_answer():
    data = json.loads(write_page(PAGE, "json"))
    results = data["results"]
    assert results["closed"] == {
        "status": "closed",
        "value": "theta",
        "latex": r"\theta",
        "conditions": ["theta > 2"],
        "verified": "numeric",
    }
    assert results["root"]["equations"] == ["exp(theta) - 3*theta"]
    assert results["span"]["range"] == ["1", "2*theta"]
    assert [step["rule"] for step in data["derivations"][0]["steps"]] == ["Groundwork", "Building"]


def test_a_process_without_sympy_writes_every_format():
    script = (
        "import pickle, sys\n"
        "from symstat.render.formats import FORMATS, write_page\n"
        "page = pickle.load(sys.stdin.buffer)\n"
        "print(sum(len(write_page(page, f)) for f in FORMATS), 'sympy' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(PAGE), capture_output=True
    )
    assert done.stdout.decode().split() == [
        str(sum(len(write_page(PAGE, f)) for f in FORMATS)),
        "False",
    ]


@pytest.mark.parametrize("width", [50, 72, 100])
def test_text_fits_the_width(derived, width):
    lines = render_text(
        derived("derive beta --only likelihood,information"), width=width
    ).splitlines()
    assert width - 10 < max(map(count_columns, lines)) <= width


def test_styling_adds_only_escape_codes():
    assert "\x1b" not in render_text()
    assert (
        re.sub(r"\x1b\[\d+m", "", render_text(styled=True))
        == render_text()
        != render_text(styled=True)
    )


def test_notation_changes_the_writing_and_not_the_results(derived):
    page = derived("derive poisson --only likelihood,score,information")
    notation = Notation(separator="|", log="ln", score="S", information_of="observation")
    output = render_text(page, notation=notation)
    assert all(words in output for words in ("f(x | λ)", "ln λ", "S(λ) =", "Iₙ(λ) = n/λ"))
    assert "log λ" not in output
    values = (
        [
            r["value"]
            for r in json.loads(write_page(page, "json", RenderOptions(notation=n)))[
                "results"
            ].values()
        ]
        for n in (notation, Notation())
    )
    assert next(values) == next(values)
    assert r"\E\Bigl[" in write_page(
        page, "latex", RenderOptions(notation=Notation(expectation=r"\E"))
    ).replace("bigg", "Big")


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("binomial", "for x = 0, 1, …, m"),
        ("'uniform(a, b)'", "It is given that a < b."),
        ("bernoulli --n 1", "Let X be one observation from Bernoulli(p)"),
        ("'x ~ poisson(a); y ~ poisson(b)'", "The samples are independent"),
        ("'censored(exponential(theta), x >= c)'", "if x = c"),
        ("'y ~ poisson(b*t)' --covariate t", "At a fixed value of t"),
    ],
)
def test_the_opening_states_the_model_as_it_was_read(derived, model, expected):
    assert expected in render_text(derived(f"derive {model} --only likelihood"), width=200)


def test_shared_step_is_shown_once(derived):
    text = write_page(derived("derive inverse_gamma --only moments"))
    assert text.count("change of variable") == 1
    assert text.count("as in (1)") > 1


def test_a_summary_does_not_list_what_follows_from_a_missing_result(derived):
    page = derived("derive 'uniform(0, theta)' --only exponential-family,crlb")
    summary = write_page(page, "text", RenderOptions(detail="answer"))
    assert summary.count("none") == 2
    assert json.loads(write_page(page, "json"))["results"]["log_partition"]["status"] == "none"


def test_a_long_equation_is_taken_out_of_its_sentence():
    long = build_layout(sp.Eq(make_label("A"), sum(theta**k / k for k in range(2, 12))))
    passage = Passage("1", "", (("So ", long, ", which is all."),))
    page = Page("", (), (Section("", ("Title",), (passage,)),))
    assert re.search(
        r"(?s)So ?\n\\begin.*,\n\\end\{\w+\*\}\nwhich is all\.", write_page(page, "latex")
    )


def test_wide_cases_are_given_one_by_one_and_no_line_ends_inside_an_indicator():
    wide = sum(theta**k / k for k in range(2, 14))
    cases = sp.Piecewise((wide * Indicator(theta > 2), theta > 1), (0, True))
    equation = Equation(build_layout(make_label("A")), (("=", build_layout(cases)),))
    for width in range(50, 90, 3):
        text = write_page(Document("", (equation,)), "text", RenderOptions(width=width))
        assert all(words in text for words in ("I(θ > 2)", "for θ > 1,", "A = 0   otherwise"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Σxᵢ²/θ", "sum x_i^2/theta"),
        ("λ̂ ≤ X₍ₙ₎", "hat(lambda) <= X_(n)"),
        ("θ⁻¹x + 2√n", "theta^(-1)x + 2 sqrt n"),
        ("Cramér–Rao", "Cramer-Rao"),
    ],
)
def test_text_is_converted_to_ascii(text, expected):
    assert convert_to_ascii(text) == expected


def test_number_is_separated_from_a_piecewise_formula(derived):
    text = write_page(
        derived("interval geometric --data 2,0,5,1"), "text", RenderOptions(detail="answer")
    )
    assert "0.609743]\n" in text and "upper limit:" in text


@rule("Swelling")
def derive_huge_number(goal, solver):
    return Step(theta * 10**5000)


def test_unprintable_number_affects_one_result():
    plan = Plan(
        MODEL,
        (
            create_topic(
                "first",
                Question(ResultKind("long"), make_sentence("Long"), StubGoal(derive_huge_number)),
            ),
        ),
    )
    typesetter = PageBuilder(plan)
    typesetter.add_result(*derive_results(plan, Solver()))
    assert "too long to print" in write_page(typesetter.page)


def test_long_reciprocal_does_not_break_after_its_numerator():
    formula = build_layout(1 / sum(sp.polygamma(1, theta + k) for k in range(1, 12)))
    first, *_ = write_page(Document("", (Equation(formula),))).splitlines()
    assert first.strip().startswith("1/(ψ")

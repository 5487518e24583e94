"""The pass that decides what a reader needs, on pages that are built by hand."""

import json
import re
from dataclasses import replace

import pytest
import sympy as sp
from page_symbols import list_undefined_symbols

from symstat.algebra.display_nodes import Expectation, Probability, Variance
from symstat.engine.step import Step, make_definition, make_equation
from symstat.notation.layout.expression_layout import build_layout
from symstat.render.editing.prose import remove_citations, split_sentences
from symstat.render.formats import write_page
from symstat.render.named_values import NameScopes
from symstat.render.options import RenderOptions
from symstat.render.page import Cite, Equation, Page, Passage, Section

a, b, c, t, u, v, w = sp.symbols("a b c t u v w")
LONG = sp.log(1 + a**2) + sp.sqrt(3 + b**3) + sp.exp(a * b) + 5 / (a + 7 * b)


def create_equation(*sides, **fields):
    first, *rest = (build_layout(sp.sympify(side)) for side in sides)
    return Equation(first, tuple(("=", side) for side in rest), **fields)


def create_page(*steps):
    """Each step is a tuple of lines, and the last one answers the question."""
    passages = [
        Passage(str(k), "Rule", lines, routine=True, uses=(str(k - 1),))
        for k, lines in enumerate(steps, 1)
    ]
    passages[-1] = replace(passages[-1], answers=True)
    opening = ("Let ", build_layout(a), " and ", build_layout(b), " be given.")
    return Page("", (opening,), (Section("topic", ("Topic",), tuple(passages)),))


def render_text(page, **options):
    return write_page(page, "text", RenderOptions(width=200, **options))


def test_only_cited_equations_are_numbered():
    fillers = [((f"Step {k}:",), create_equation(u, LONG + k)) for k in range(2, 6)]
    page = create_page(
        (("First",), create_equation(t, LONG)),
        *fillers,
        (("By ", Cite("1"), ","), create_equation(v, a)),
    )
    assert re.findall(r"\(\d\)", render_text(page)) == ["(1)", "(1)"]


def test_one_line_steps_merge_into_a_paragraph():
    page = create_page(
        (("By symmetry,",), create_equation(t, a + 1)),
        (("By ", Cite("1"), ","), create_equation(u, a + 2)),
        (("The answer is",), create_equation(v, t + u, key=True)),
    )
    assert "By symmetry, t = a + 1. Hence u = a + 2. The answer is\n" in render_text(page)


def test_trivial_step_is_dropped_in_every_format():
    page = create_page(
        (("A constant does not vary.",), create_equation(Variance(sp.S.Half), 0)),
        (("Add ", Cite("1"), " to the bias:"), create_equation(v, a)),
    )
    assert "Add Var(1/2) = 0 to the bias" in render_text(page)
    for format in ("text", "latex", "markdown", "html", "json"):
        assert "does not vary" not in write_page(page, format)


def test_repeated_step_is_cited_and_not_shown_again():
    repeated = create_equation(Expectation(t), LONG)
    page = create_page(
        (("Integrate:",), repeated),
        (("Sum the series:",), repeated),
        (("Square ", Cite("2"), ":"), create_equation(v, a)),
    )
    text = render_text(page)
    assert text.count("E[t]") == 1
    assert "Square (1):" in text


def test_long_repeated_subexpression_is_named_once():
    steps = [
        ((f"Step {k}:",), create_equation(s, sp.sqrt(LONG) * k))
        for k, s in enumerate((t, u, v, w), 2)
    ]
    page = create_page(*steps)
    text = render_text(page)
    assert text.count("log") == 1
    assert re.search(r"t = 2C\s+where\s+C = ", text)
    assert list_undefined_symbols(page) == []


def test_consecutive_displays_are_aligned_and_a_box_surrounds_the_answer():
    lines = (create_equation(t, a), create_equation(u * v * w, b))
    boxed = create_equation(c, 3, boxed=True)
    page = create_page((("Then",), *lines, ("so",), boxed))
    assert "        t = a\n      uvw = b\n" in render_text(page)
    assert "┌───────┐\n      │ c = 3 │\n      └───────┘" in render_text(page)
    assert "t & = a, \\\\*\nu v w & = b" in re.sub(" +", " ", write_page(page, "latex")).replace(
        "&=", "& ="
    ).replace("uvw", "u v w")
    assert all(r"\boxed{c = 3" in write_page(page, f) for f in ("latex", "markdown"))
    assert 'class="lines boxed"' in write_page(page, "html")


def test_outline_keeps_the_definition_of_a_symbol_that_it_uses():
    page = create_page(
        (("Put",), create_equation(t, a + b)),
        (("An aside:",), create_equation(u, LONG)),
        (("This is long. The answer is",), create_equation(v, t + t, 2 * t, key=True)),
    )
    outline = render_text(page, detail="outline")
    assert "Put t = a + b. The answer is" in " ".join(outline.split())
    assert "aside" not in outline
    assert list_undefined_symbols(page, "outline") == []


def test_symbol_without_an_introduction_is_found():
    page = create_page(
        (("Then",), create_equation(v, a * w + c), ("where ", build_layout(c), " is fixed."))
    )
    assert list_undefined_symbols(page) == ["w"]


def test_glossary_placeholder_has_a_meaning_in_its_remark_only():
    z = sp.Symbol("z")
    definition = (("Then",), create_equation(v, sp.uppergamma(a, b), key=True), ("So it is.",))
    assert "Here Γ(a, z) is the upper incomplete" in render_text(create_page(definition))
    assert list_undefined_symbols(create_page(definition)) == []
    page = create_page(definition, (("Also",), create_equation(w, z + 1, key=True)))
    assert list_undefined_symbols(page) == ["z"]


def test_argument_of_a_function_in_ordinary_prose_is_not_a_placeholder():
    page = create_page(((build_layout(sp.log(w)), " is the answer."),))
    assert list_undefined_symbols(page) == ["w"]


def test_distribution_function_introduces_its_argument_where_it_is_defined():
    cdf = Probability(sp.Le(a, t))
    assert list_undefined_symbols(create_page((("Then",), create_equation(cdf, b * t)))) == []
    relation = Equation(build_layout(sp.Eq(cdf, b * t)))
    assert list_undefined_symbols(create_page((("Then",), relation))) == []
    assert list_undefined_symbols(create_page((("Then",), create_equation(v, cdf)))) == ["t"]


def test_outline_keeps_the_definition_of_a_symbol_in_the_conclusion():
    page = create_page(
        (("Put ", build_layout(t), " equal to the root. We have"), create_equation(v, a, key=True))
    )
    conclusion = (("For these data,",), create_equation(w, 2 * t))
    page = replace(page, sections=(replace(page.sections[0], conclusion=conclusion),))
    assert list_undefined_symbols(page, "outline") == []


def test_check_is_reported_once_on_a_page():
    checks = (("numeric", ("confirmed by quadrature",)),)
    lines = [(("Then",), create_equation(symbol, a, key=True)) for symbol in (t, u)]
    passages = [Passage(str(k), "Rule", lines[k], checks=checks, answers=True) for k in (0, 1)]
    sections = tuple(Section(p.label, (f"Topic {p.label}",), (p,)) for p in passages)
    assert render_text(Page("", (), sections)).count("Confirmed by quadrature") == 1


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        (("By linearity and ", Cite("1"), ","), ("By linearity,",)),
        (("It is the variance ", Cite("1"), " again."), ("It is the variance again.",)),
        (("By ", Cite("1"), " and ", Cite("2"), ","), None),
        (("Subtract ", Cite("1"), " from it."), None),
    ],
)
def test_citation_is_removed_only_where_the_grammar_allows(before, expected):
    assert remove_citations(before, {"1"}, "Hence") == (expected or before)


def test_a_decimal_point_does_not_end_a_sentence():
    assert split_sentences(("It is 0.5. So is this.",)) == [("It is 0.5.",), ("So is this.",)]


def test_name_replaces_a_repeated_value_in_the_steps_that_use_its_definition():
    definition = Step(t, (make_definition(t, sp.log(a)),))
    line = make_equation(v, sp.log(a) * (sp.log(a) - 1))
    scopes = NameScopes()
    assert list(scopes.iter_lines(Step(v, (line,), uses=(definition,)))) == [
        make_equation(v, t * (t - 1))
    ]
    assert list(scopes.iter_lines(Step(v, (line,)))) == [line]


def test_name_with_two_values_is_not_inserted():
    uses = tuple(Step(t, (make_definition(t, f(a)),)) for f in (sp.log, sp.exp))
    line = make_equation(v, sp.exp(a) * (sp.exp(a) - 1) + sp.log(a) * (sp.log(a) - 1))
    assert list(NameScopes().iter_lines(Step(v, (line,), uses=uses))) == [line]


def test_conclusion_is_in_every_format(derived):
    page = derived("derive exponential --only mle --data 0.1,0.3,0.5,0.2,0.18")
    for format in ("text", "latex", "markdown", "html"):
        assert re.search(r"For these data.*3\.906", write_page(page, format), re.DOTALL)
    conclusion = json.loads(write_page(page, "json"))["derivations"][0]["steps"][-1]
    assert conclusion["rule"] == "Conclusion"
    assert "λ̂ ≈ 3.906" in conclusion["text"]

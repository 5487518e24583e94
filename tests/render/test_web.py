"""HTML and Markdown."""

import re
from html.parser import HTMLParser

import sympy as sp

from symstat.algebra.display_nodes import Words
from symstat.notation.layout.expression_layout import build_layout
from symstat.render.blocks import Chapter, Document, Paragraph, RawBlock
from symstat.render.formats import write_page

NORMAL = "derive normal --only likelihood,information,mle"
MARKUP = '<b id="x">bold</b> & *stars* [link](y) $5'


class ParsedHtml(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_html_is_one_file_with_its_formulas_in_mathml(derived):
    page = ParsedHtml(write_page(derived("derive normal"), "html"))
    assert {"math", "mfrac", "mtable", "mover"} <= set(page.tags)
    assert not {"script", "link", "img"} & set(page.tags)
    links = [value for name, value in page.attributes if name in ("href", "src")]
    assert links
    assert all(("id", link.removeprefix("#")) in page.attributes for link in links)
    assert "\\" not in page.text


def test_user_text_is_escaped_in_html():
    formula = build_layout(sp.Tuple(Words(MARKUP), sp.Symbol(MARKUP)))
    blocks = (Chapter(1, MARKUP), Paragraph((MARKUP, formula)))
    page = ParsedHtml(write_page(Document(MARKUP, blocks, (MARKUP,), contents=True), "html"))
    assert "b" not in page.tags
    assert page.text.replace("\xa0", " ").count(MARKUP) == 8


def test_raw_prose_is_passed_on_with_its_mathematics_typeset():
    page = ParsedHtml(
        write_page(Document("", (RawBlock(r"<b>Note</b> $\frac{a}{b}$ and $x^$"),)), "html")
    )
    assert {"b", "mfrac", "code"} <= set(page.tags)


def test_user_text_is_escaped_in_markdown():
    written = write_page(
        Document("", (Paragraph((MARKUP,)), Paragraph(("1. - item",)))), "markdown"
    )
    assert not re.search(r"(?<!\\)[<*\[$]", written)
    assert "\n1\\. - item" in written


def test_markdown_math_has_no_markdown_syntax(derived):
    written = write_page(derived(NORMAL), "markdown")
    formulas = re.findall(r"\$\$\n(.*?)\n\$\$|\$(.*?)\$", written, re.DOTALL)
    assert len(formulas) > 20
    for formula in map("".join, formulas):
        assert formula == formula.strip()
        assert not re.search(r"\\[{},_]|[})]_|\\operatorname|\\label|\\eqref", formula)
        assert not re.search(r"(?<!\\)\\\\(?!\n|\\ )", formula)

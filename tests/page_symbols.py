"""Finding the symbols that a page uses without introducing them, or introduces twice."""

import re
from dataclasses import replace
from itertools import pairwise

from symstat.notation.layout import tree
from symstat.render.blocks import Heading, Paragraph, SummaryTable
from symstat.render.document_builder import build_document
from symstat.render.editing.symbols import find_introduced_symbols, find_used_symbols, list_formulas
from symstat.render.options import RenderOptions
from symstat.render.page import Equation
from symstat.render.writers.text import format_prose_text

INTRODUCING_WORDS = re.compile(r"(\b([Ll]et|[Pp]ut|[Ww]rite|[Ss]ubstitute|Here|[Ww]here)|With) ?$")


def list_undefined_symbols(page, detail="full"):
    """Return each symbol that is not introduced by the end of the prose after its first use.

    The model introduces its own symbols, and a summary row must need no later row.
    """
    known = {name for line in page.opening for name in find_used_symbols(line)}
    undefined, pending = [], set()
    blocks = build_document(page, RenderOptions(detail=detail)).blocks
    for block, following in zip(blocks, (*blocks[1:], None), strict=True):
        for lines in iter_line_groups(block):
            placeholders = find_placeholders(block)
            known |= set().union(*map(find_introduced_symbols, lines)) - placeholders
            pending |= set().union(*map(find_used_symbols, lines)) - placeholders
            pending -= known
            is_remark_next = isinstance(following, Paragraph) and following.kind == "aside"
            is_open = isinstance(following, Equation) or isinstance(block, Equation)
            if not (is_open or is_remark_next) or following is None:
                undefined += sorted(pending)
                known, pending = known | pending, set()
    return undefined


def find_placeholders(block):
    """Return the arguments of each function that the remark `block` defines.

    In "Here Γ(a, z) is the …", a and z have a meaning in that remark only.
    """
    if not (isinstance(block, Paragraph) and block.kind == "aside"):
        return set()
    subjects = (
        part.first if isinstance(part, tree.Relation) else part
        for part, following in pairwise(block.words)
        if isinstance(following, str) and following.startswith(" is ")
    )
    calls = (subject for subject in subjects if isinstance(subject, tree.FunctionCall))
    return {a.name for call in calls for a in call.arguments if isinstance(a, tree.Name)}


def iter_line_groups(block):
    match block:
        case Equation():
            yield [block]
        case Paragraph(words) | Heading(words):
            yield [words]
        case SummaryTable(rows):
            yield from ([row.caption, *row.lines] for row in rows)


def list_redefined_symbols(page, detail="full"):
    """Return each symbol that one section introduces with two different meanings.

    A variable of integration is local to its integral, so several substitutions may reuse it.
    """
    meanings, redefined, lead_in = {}, [], ""
    lines = (line for section in page.sections for p in section.passages for line in p.lines)
    nodes = (node for line in lines for formula in list_formulas(line) for node in formula.walk())
    bound = {n.variable for n in nodes if isinstance(n, tree.Binder) and n.word == "integral"}
    for block in build_document(page, RenderOptions(detail=detail, checks=False)).blocks:
        if isinstance(block, Heading):
            meanings = {}
        for symbol, form, meaning in iter_introductions(block, lead_in):
            # A symbol may have one description and one formula, as a root and its closed form.
            if meanings.setdefault((symbol, form), meaning) != meaning and symbol not in bound:
                redefined.append(format_prose_text((symbol,)))
        if isinstance(block, Paragraph):
            lead_in = block.words[-1] if isinstance(block.words[-1], str) else ""
        elif not (isinstance(block, Equation) and block.stop == ","):
            lead_in = ""
    return redefined


def iter_introductions(block, lead_in):
    """Yield each symbol that `block` introduces, "formula" or "description", and that text.

    `lead_in` is the text before a display. A formula is in lower case, so that X equals x.
    """
    if isinstance(block, Equation):
        words = (lead_in, tree.Relation(block.first, block.links))
    else:
        words = block.words if isinstance(block, Paragraph) else ()
    is_introduction = False
    for index, part in enumerate(words):
        if isinstance(part, str):
            is_list = is_introduction and part.strip() in (",", "and", ", and")
            is_introduction = is_list or bool(INTRODUCING_WORDS.search(part))
            continue
        if not is_introduction:
            continue
        match part, words[index + 1 :]:
            case tree.Relation(symbol, (("=", value), *_)), _ if is_symbol(symbol):
                # A number is a value of the symbol, and an observation has its meaning already.
                if find_used_symbols((value,)) and not getattr(symbol, "observed", False):
                    yield normalize_symbol(symbol), "formula", format_prose_text((value,)).lower()
            case _, (str(text), *_) if is_symbol(part) and text.startswith((" be ", " is the ")):
                rest = (w for w in words[index + 1 :] if isinstance(w, str | tree.Node))
                clause = re.split(r"[.,](?: |$)", format_prose_text(tuple(rest)))[0]
                yield normalize_symbol(part), "description", clause


def is_symbol(node):
    return isinstance(node, tree.Name | tree.Labeled)


def normalize_symbol(node):
    """Return `node` without its arguments, so that g(x) and g are one symbol."""
    if isinstance(node, tree.Labeled):
        is_plain = not (node.subscripts or node.primes)
        return tree.Name(node.name) if is_plain else replace(node, arguments=(), given=())
    return node

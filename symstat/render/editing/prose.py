"""Operations on prose that contains formulas and citations."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterable, Iterator

from symstat.notation.layout import tree
from symstat.render.page import Cite, Equation, PageLine, Prose

_SENTENCE_BOUNDARY = re.compile(r"(?<=\.) (?=[A-Z(]|$)|(?<=\.\)) (?=[A-Z]|$)")
_AFTER_A_COMMA = re.compile(r"(where|which|so|and|but|with|since|because|whose|as|while|then)\b")

# In a template, each formula or citation is one character of a private-use plane.
_KEPT, _OPTIONAL = 0xF0000, 0x100000
_CITATION = f"[{chr(_OPTIONAL)}-{chr(_OPTIONAL + 0xFFF0)}]"
_CITATIONS = f"{_CITATION}(?:(?:, | and ){_CITATION})*"
_CITED_NOUNS = (
    "bias|bound|density|distribution|equation|error|estimator|expectation|factorization|function"
    "|information|likelihood|mean|moment|pivot|posterior|prior|risk|rule|score|statistic|variance"
)
_OPENING_CITATION = re.compile(rf"^(By|From|With) {_CITATIONS},(?! (and|or|which|with)\b)")
_CITATION_PHRASES = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (rf"\b([Ss]o|[Tt]hen|[Hh]ence) by {_CITATIONS},", r"\1"),
        (rf"(\b[Bb]y [a-z][a-z -]*?) and {_CITATIONS}(?=[,;.:])", r"\1"),
        (rf"\b({_CITED_NOUNS}) {_CITATION}(?!(, | and ){_CITATION})", r"\1"),
        (rf"\b(Differentiate) {_CITATION}(?= with)", r"\1"),
        (rf"\b(logarithm) of {_CITATION}(?=[.:])", r"\1"),
    )
)


def remove_citations(prose: Prose, labels: Container[str], connective: str = "") -> Prose:
    """Return `prose` without each citation of `labels` that its grammar can do without.

    A `connective`, such as "Hence", replaces an opening phrase that consists of such citations.
    """
    parts = {
        chr((_OPTIONAL if isinstance(part, Cite) and part.label in labels else _KEPT) + index): part
        for index, part in enumerate(prose)
        if not isinstance(part, str) or max(part, default="") >= chr(_KEPT)
    }
    if max(parts, default="") < chr(_OPTIONAL):
        return prose
    placeholders = {ord(key) % 0x10000: key for key in parts}
    template = "".join(placeholders.get(index) or str(part) for index, part in enumerate(prose))
    template = _OPENING_CITATION.sub(connective, template) if connective else template
    for pattern, replacement in _CITATION_PHRASES:
        template = pattern.sub(replacement, template)
    pieces = re.split(f"([{''.join(parts)}])", template.rstrip())
    return tuple(parts.get(piece, piece) for piece in pieces if piece)


def split_sentences(prose: Prose) -> list[Prose]:
    sentences: list[Prose] = [()]
    for part in prose:
        first, *rest = _SENTENCE_BOUNDARY.split(part) if isinstance(part, str) else (part,)
        sentences[-1] += (first,) if first else ()
        sentences += [(text,) if text else () for text in rest]
    return [sentence for sentence in sentences if sentence]


def join_sentences(sentences: Iterable[Prose]) -> Prose:
    """Join `sentences` with spaces, merging adjacent text so that `split_sentences` inverts it."""
    joined: list[str | tree.Node | Cite] = []
    for part in [part for sentence in sentences for part in (" ", *sentence)][1:]:
        if isinstance(part, str) and joined and isinstance(previous := joined[-1], str):
            joined[-1] = previous + part
        else:
            joined.append(part)
    return tuple(joined)


def get_final_character(prose: Prose) -> str:
    """Return the last character of `prose`, or "" if it ends in a formula or citation."""
    return prose[-1].rstrip()[-1:] if prose and isinstance(prose[-1], str) else ""


def is_continuation(line: PageLine | None) -> bool:
    """Return whether `line` continues the sentence that contains the display before it."""
    return isinstance(line, tuple) and isinstance(line[0], str) and line[0][:1].islower()


def convert_to_inline(equation: Equation) -> Prose:
    where = (" for ", tree.CommaList(equation.where, bare=True)) if equation.where else ()
    formula = tree.Relation(equation.first, equation.links) if equation.links else equation.first
    return (formula, *where)


def iter_citations(lines: Iterable[PageLine]) -> Iterator[str]:
    parts = (part for line in lines if not isinstance(line, Equation) for part in line)
    return (part.label for part in parts if isinstance(part, Cite))


def replace_citations(prose: Prose, replace_label: Callable[[str], Prose]) -> Prose:
    return tuple(
        piece
        for part in prose
        for piece in (replace_label(part.label) if isinstance(part, Cite) else (part,))
    )


def choose_punctuation(following: PageLine | None) -> str:
    """Return the punctuation of a formula that the line `following` comes after."""
    match following:
        case Equation():
            return ","
        case (str(words), *_) if words[:1].islower():
            return "," if _AFTER_A_COMMA.match(words) else ""
    return "."

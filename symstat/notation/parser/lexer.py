"""The lexer: the words of a text, with brackets paired, regardless of what each name means."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from symstat.errors import InputError
from symstat.notation.parser.input_limits import MAX_BRACKET_DEPTH, MAX_TEXT_LENGTH
from symstat.notation.parser.input_normalization import WORD_BREAK, InputKind, normalize_input
from symstat.records import record

_SIGNED = r"(?:(?:strictly\s+)?positive|non-?negative|negative)"
_NUMBERS = r"(?:integer|natural|whole|real)s?(?:\s+(?:numbers?|line)\b)?"
_SPACING = rf"[\s{WORD_BREAK}]*"
_UP_TO_N = r"\^(?:\{\s*n(?:_\w)?\s*\}|n(?:_\w)?)"
_FROM_ONE = r"_\{\s*[a-z]\s*=\s*1\s*\}"
# The limits of an operator over the whole sample: _{i=1}^n, _1^n, ^n_{i=1}, _{1 <= i <= n}, _i.
_LIMITS = (
    rf"(?:{_FROM_ONE}|_1|_\{{1\}}|_[ijk]){_SPACING}{_UP_TO_N}|{_UP_TO_N}{_SPACING}{_FROM_ONE}"
    rf"|_\{{\s*(?:1\s*<=\s*)?[a-z]\s*(?:<=|=\s*1[\s,]*\.\.\.[\s,]*)\s*n\s*\}}"
    r"|_\{\s*[ijk]\s*(?:=\s*1\s*)?\}|_[ijk](?![A-Za-z0-9])"
)
_PATTERNS = {
    "SPACE": r"\s+",
    "JOINT": WORD_BREAK,
    "DOTS": r"\.(?: ?\.){2,}|\.\.",
    "NUMBER": r"(?:[0-9]+(?:\.[0-9]+|\.(?=[-+*/)]))?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?",
    "SET": rf"(?:(?:is|are)\s+(?:an?\s+)?|(?:an|all|any|the)\s+)?"
    rf"(?:(?:{_SIGNED}\s+)?{_NUMBERS}|{_SIGNED})\b",
    "BIG": rf"\\(?:sum|prod)\b{_SPACING}(?:{_LIMITS})?|(?:sum|prod|min|max){_SPACING}(?:{_LIMITS})",
    "NAME": r"i\.i\.d\.?|hyp[0-9]f[0-9]|log1p\b|[A-Za-z]+[0-9]*"
    rf"(?:{WORD_BREAK}?_(?:[0-9]+(?:[ij]\b)?|[A-Za-z]+[0-9]*|\{{[\s{WORD_BREAK}]*[A-Za-z0-9]+[\s{WORD_BREAK}]*\}}))*",
    "PAIRED": r"\\(?:frac|binom|root)\b",
    "INFIX": r"\\(?:over|choose)\b",
    "CARET": r"\^|\*\*",
    "RELATION": r"<=|>=|=<|==|!=|<>|[<>=~]",
    "SIGN": r"\+-(?=\s*[0-9]+\s*(?:[,}]|$))|[-+]",
    "OPERATOR": r"[*/]",
    "BANG": r"!!?",
    "_AND": r"&&?",
    "SEPARATOR": r"[,;]",
    "OPEN": r"[(\[{⌊⌈]",
    "CLOSE": r"[)\]}⌋⌉]",
    "BAR": r"\|",
    "UNDER": r"_",
    "STOP": r"\.\s*$",
    "OTHER": r"(?s:\\[A-Za-z]+|.)",
}
_WORD = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items()))
_KEYWORDS = {
    "and": "_AND", "or": "_OR", "not": "NOT", "in": "RELATION", "if": "IF", "for": "IF",
    "when": "IF", "where": "IF", "with": "IF", "otherwise": "OTHERWISE", "elsewhere": "OTHERWISE",
    "else": "OTHERWISE",
}  # fmt: skip
# What commands such as theta, beta and frac become when a string escape consumes the backslash.
_LOST_BACKSLASH = r"[\a\b\f\v][a-z]|\t(?:heta|au|imes|ext|frac)|\r(?:ho|ight)|\nu\b"
_CLOSING_BRACKETS = {"(": ")", "[": "]", "{": "}", "⌊": "⌋", "⌈": "⌉", "|": "|"}

ENDS_OPERAND = ("NUMBER", "NAME", "CLOSE", "BANG", "SET")


@record
class Lexeme:
    """A word at position `start` of the user's text. `spaced` means that a space precedes it."""

    kind: str
    text: str
    start: int
    spaced: bool = False

    def replace_kind(self, kind: str) -> Lexeme:
        return replace(self, kind=kind)

    def create_implicit(self, kind: str, text: str) -> Lexeme:
        """Return a word that is implicit in the input, at the position of this one."""
        return Lexeme(kind, text, self.start)


@lru_cache(maxsize=512)
def tokenize_text(text: str, input_kind: InputKind = "formula") -> tuple[Lexeme, ...]:
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"the text is too long: the limit is {MAX_TEXT_LENGTH:,} characters", text)
    if escape_match := re.search(_LOST_BACKSLASH, text):
        advice = "in TOML use single quotes, and in Python a raw string"
        raise InputError(
            f"the backslash of a LaTeX command was lost: {advice}", text, escape_match.start()
        )
    words = _classify_bars(list(_scan_lexemes(text, input_kind)))
    _check_brackets(words, text)
    return tuple(words)


def find_group_end(words: list[Lexeme] | tuple[Lexeme, ...], opening: int) -> int:
    """Return the index after the bracket that matches the one at index `opening`."""
    depth = 0
    for index in range(opening, len(words)):
        depth += (words[index].kind in ("OPEN", "INDEX")) - (words[index].kind == "CLOSE")
        if depth == 0:
            return index + 1
    return len(words)


def _scan_lexemes(text: str, input_kind: InputKind) -> Iterator[Lexeme]:
    normalized, spaced = normalize_input(text, input_kind), False
    for match in _WORD.finditer(normalized.text):
        kind, word = str(match.lastgroup), match[0]
        if kind == "NAME":
            word = re.sub(rf"[\s{{}}{WORD_BREAK}]", "", word)
            kind = _KEYWORDS.get(word, kind)
        if kind not in ("SPACE", "JOINT", "STOP"):
            yield Lexeme(kind, word, normalized.origins[match.start()], spaced)
        spaced = kind == "SPACE" or (spaced and kind == "JOINT")


def _classify_bars(words: list[Lexeme]) -> list[Lexeme]:
    """Classify each bar: it closes |x| after an operand, else opens one; unpaired, it is
    "given".
    """
    open_brackets: list[int] = []
    for index, word in enumerate(words):
        inside_bars = bool(open_brackets) and words[open_brackets[-1]].text == "|"
        if word.kind == "BAR":
            closes = inside_bars and words[index - 1].kind in ENDS_OPERAND
            words[index] = word = word.replace_kind("CLOSE" if closes else "OPEN")
        elif inside_bars and word.kind in ("CLOSE", "RELATION", "SEPARATOR"):
            bar = open_brackets[-1]
            if bar and words[bar - 1].kind in ENDS_OPERAND and _is_conditioning_bar(words, index):
                words[open_brackets.pop()] = words[bar].replace_kind("IF")
        if word.kind == "OPEN":
            open_brackets.append(index)
        elif word.kind == "CLOSE" and open_brackets:
            open_brackets.pop()
    return words


def _is_conditioning_bar(words: list[Lexeme], index: int) -> bool:
    """Return whether a condition or list follows the bar, or only a name and a closing bracket."""
    return words[index].kind != "CLOSE" or words[index - 2].text == "|"


def _check_brackets(words: list[Lexeme], text: str) -> None:
    open_brackets: list[tuple[Lexeme, list[Lexeme]]] = []
    for word in words:
        if word.kind == "OPEN":
            open_brackets.append((word, []))
            if len(open_brackets) > MAX_BRACKET_DEPTH:
                cause = f"the brackets nest too deeply: the limit is {MAX_BRACKET_DEPTH}"
                raise InputError(cause, text, word.start)
        elif word.kind == "SEPARATOR" and open_brackets:
            open_brackets[-1][1].append(word)
        elif word.kind == "CLOSE":
            if not open_brackets:
                raise InputError(f"the bracket {word.text} was never opened", text, word.start)
            opening, commas = open_brackets.pop()
            interval = opening.text + word.text in ("[)", "(]") and len(commas) == 1
            if _CLOSING_BRACKETS[opening.text] != word.text and not interval:
                cause = f"the bracket {opening.text} is never closed: {word.text} comes first"
                raise InputError(cause, text, opening.start)
    if open_brackets:
        opening = open_brackets[-1][0]
        raise InputError(f"the bracket {opening.text} is never closed", text, opening.start)

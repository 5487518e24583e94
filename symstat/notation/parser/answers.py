"""Splitting a typed answer into its components and the sides of its equalities."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from symstat.notation.names import CONSTANTS, SUMMARIES
from symstat.notation.parser.functions import NAMES, SYNONYMS
from symstat.notation.parser.lexer import Lexeme, find_group_end, tokenize_text

_ACCENT = r"(?:\\(?:wide)?(?:hat|tilde)(?![A-Za-z])|\bhat(?=\())\s*"
_NAME = r"(?:\\[A-Za-z]+|[A-Za-zΑ-ω]+)(?:[0-9]|_[0-9a-z]|_\{[0-9a-z]\})?"
_DIGIT = r"(?:_?[0-9]|_\{[0-9]\}|[₀-₉])?"
# \hat{\mu}, hat(mu), \hat{\sigma^2}; \hat\mu; μ̂; mu_hat, muhat. Each captures the name.
_ACCENTED_NAME = re.compile(
    rf"(?:{_ACCENT}[{{(]\s*({_NAME})(\^2|\^\{{2\}}|²)?\s*[}})]"
    rf"|{_ACCENT}(\\[A-Za-z]+|[A-Za-zΑ-ω])"
    rf"|([A-Za-zΑ-ω])[\u0302\u0303]"
    rf"|(?<![\\\w])([A-Za-z]+?(?:_?[0-9])?)[_.]?hat(?![A-Za-z]))({_DIGIT})"
)
_FUNCTION_NAMES = {*NAMES, *SYNONYMS, *SUMMARIES, *CONSTANTS} - {"P", "Pr", "Prob", "B", "C"}


def _iterate_top_level(text: str) -> Iterator[tuple[Lexeme, Lexeme | None]]:
    """Yield each word outside brackets with the word after it, up to a definition by cases."""
    words, index = tokenize_text(text), 0
    while index < len(words) and words[index].kind != "IF":
        word, index = words[index], find_group_end(words, index)
        yield word, words[index] if index < len(words) else None


def split_text(text: str, separators: Collection[str]) -> list[str]:
    """Split `text` at the `separators` that are outside brackets, such as "," or "="."""
    parts, start = [], 0
    for word, following in _iterate_top_level(text):
        if word.text in separators and word.start > start:
            parts.append(text[start : word.start].strip().removesuffix(":"))
            start = following.start if following else len(text)
    return [*parts, text[start:].strip()] if start < len(text) else parts


def split_components(text: str) -> list[str]:
    """Return the components of a list such as `(min(x), max(x))`, with or without its brackets."""
    words = tokenize_text(text)
    if len(words) > 2 and words[0].text in "([{" and find_group_end(words, 0) == len(words):
        inner = split_text(text[words[1].start : words[-1].start], (",",))
        if len(inner) > 1:
            return inner
    return split_text(text, (",",))


def normalize_accents(text: str) -> str:
    """Write each name that has a hat or a tilde with the suffix `_hat`: β̂₁ becomes `beta_1_hat`."""

    def replace_name(match: re.Match[str]) -> str:
        bracketed, square, *others, digit = match.groups()
        name = tokenize_text((bracketed or next(filter(None, others))) + digit)[0].text
        return f" {name}_{{hat}}{square or ''}"

    return _ACCENTED_NAME.sub(replace_name, text)


def parse_label(text: str) -> tuple[str, list[str]] | None:
    """Return the name and the argument names of a label such as `T`, `I_n(θ)` or `log L(θ; x)`.

    A formula under a hat is a label with an empty name. Any other text gives None.
    """
    words = tokenize_text(text)
    if re.match(r"\s*\$*\s*" + _ACCENT, text) and find_group_end(words, 1) == len(words):
        return "", []
    words = words[1:] if len(words) > 1 and words[0].text in ("log", "ln") else words
    if not words or words[0].kind != "NAME" or words[0].text in _FUNCTION_NAMES:
        return None
    index = 1
    while index < len(words) - 1 and words[index].kind in ("UNDER", "CARET", "OTHER"):
        index = index + 1 if words[index].kind == "OTHER" else find_group_end(words, index + 1)
    arguments = words[index:]
    if arguments and (arguments[0].kind != "OPEN" or find_group_end(arguments, 0) < len(arguments)):
        return None
    if words[0].text == "I" and any(word.kind == "RELATION" for word in arguments):
        return None
    return words[0].text, [word.text for word in arguments if word.kind == "NAME"]

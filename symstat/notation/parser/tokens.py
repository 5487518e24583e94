"""Conversion of words to grammar tokens: a name is a distribution, a function or a product."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

from symstat.errors import InputError
from symstat.notation.letters import GREEK
from symstat.notation.names import CONSTANTS, SUMMARIES
from symstat.notation.parser import functions
from symstat.notation.parser.indices import (
    DEFAULT_INDICES,
    describe_indexed_parameter,
    find_lag_source,
    list_spellings,
    split_indexed_name,
)
from symstat.notation.parser.input_limits import MAX_NAMES
from symstat.notation.parser.input_normalization import InputKind
from symstat.notation.parser.lexer import ENDS_OPERAND, Lexeme, find_group_end, tokenize_text
from symstat.records import record

CONSTRUCTIONS = ("truncated", "censored", "mixture", "transformed")
FUNCTIONALS = ("P", "E", "Var", "Cov", "SD")
SPECIAL_FORMS = (
    *("I", "piecewise", "cases", "diff", "integral", "summation", "order", "cdf", "quantile"),
    *("hyper", "group_mean", "group_size", *SUMMARIES),
)
INFINITIES = ("oo", "infinity", "Inf", "Infinity", "infty")

_FUNCTIONS = frozenset((*functions.NAMES, *functions.SYNONYMS, *SPECIAL_FORMS))
_WITHOUT_BRACKETS = ("exp", "log", "ln", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh")
_MATRIX_NAMES = ("det", "dot", "tr", "inv", "diag", "rank", "trace", "stack")
_OF_TWO_ARGUMENTS = ("B", "C", "beta")
_BESSEL = {"I": "besseli", "K": "besselk", "J": "besselj", "log": "log"}
_RESERVED = frozenset((*_FUNCTIONS, *FUNCTIONALS, *CONSTANTS, *GREEK, *INFINITIES, "True", "False"))
_END = Lexeme("END", "", 0)


@record
class Vocabulary:
    """The declared names, and those of them that are variables of a sample."""

    declared: frozenset[str] = frozenset()
    observed: frozenset[str] = frozenset()
    has_matrices: bool = False


def list_declared_names(texts: Iterable[str], given: Collection[str] = ()) -> tuple[str, ...]:
    """Return the names in `given` and those that `texts` use as quantities, in order.

    `abx` is omitted if `a`, `b` and `x` are names, unless it is the subject of a condition.
    """
    certain, ambiguous, ordered_names = set(given), list[tuple[str, bool]](), dict.fromkeys(given)
    for text in texts:
        words = (_END, *tokenize_text(text), _END)
        for before, word, after in zip(words, words[1:], words[2:], strict=False):
            if word.kind != "NAME" or not _can_be_quantity(word.text, after):
                continue
            ordered_names[word.text] = None
            if _is_simple(word.text) or _is_subject(before, after):
                certain.add(word.text)
            else:
                ambiguous.append((word.text, "\\" in text))
    if len(ordered_names) > MAX_NAMES:
        raise InputError(f"there are too many names: the limit is {MAX_NAMES}")
    for name, is_latex in ambiguous:
        parts = (
            [] if name in certain else _split_juxtaposed_names(name, frozenset(certain), is_latex)
        )
        if len(parts) > 1:
            ordered_names.pop(name, None)
            ordered_names.update(
                dict.fromkeys(p for p in parts if _is_simple(p) and p not in CONSTANTS)
            )
    return tuple(ordered_names)


def _can_be_quantity(name: str, after: Lexeme) -> bool:
    if name in (*CONSTANTS, *INFINITIES, *_WITHOUT_BRACKETS, "True", "False"):
        return False
    if after.kind in ("OPEN", "UNDER") and after.text != "|":
        return _is_simple(name) and name not in (*_FUNCTIONS, *FUNCTIONALS) and "_" not in name
    return after.kind != "CARET" or name not in ("Gamma", "Phi", "sech", "erf")


def _is_subject(before: Lexeme, after: Lexeme) -> bool:
    edges = {"END", "SEPARATOR", "RELATION", "SET", "_AND"}
    sides = {before.kind, after.kind}
    return sides <= edges and not sides.isdisjoint(("RELATION", "SET"))


def _is_simple(name: str) -> bool:
    """Return whether `name` is one Latin or Greek letter, with any digits or subscript."""
    stem = re.split("[0-9_]", name)[0]
    return len(stem) == 1 or stem in GREEK


def _split_juxtaposed_names(name: str, declared: frozenset[str], is_latex: bool) -> list[str]:
    """Split juxtaposed names, such as `xe` in `xe^-x`; return `[name]` if there is no split."""
    if len(name) > 40:
        return [name]
    known = {*declared, *_WITHOUT_BRACKETS, "Gamma", "pi", "e"}
    best: dict[int, list[str]] = {0: []}
    for end in range(1, len(name) + 1):
        candidates = [
            [*best[start], part]
            for start in list(best)
            if (part := name[start:end]) in known
            or (is_latex and re.fullmatch(r"[A-Za-z](?:[0-9_]\w*)?", part))
        ]
        if candidates:
            best[end] = min(candidates, key=len)
    parts = best.get(len(name), [name])
    return parts if is_latex or not declared.isdisjoint(parts) else [name]


def build_tokens(text: str, vocabulary: Vocabulary, input_kind: InputKind) -> list[Lexeme]:
    words = list(_merge_distribution_names(tokenize_text(text, input_kind), input_kind))
    for word in words:
        if word.kind == "OTHER":
            problem = "unknown LaTeX command" if len(word.text) > 1 else "unexpected character"
            excerpt = word.text[:30] if word.text.isprintable() else ascii(word.text)
            raise InputError(f"{problem} {excerpt}", text, word.start)
    words = list(_merge_indexed_names(words, vocabulary.declared))
    declared = frozenset(list_declared_names([text], vocabulary.declared))
    vocabulary = replace(vocabulary, declared=declared)
    words = [part for word in words for part in _split_word(word, vocabulary, "\\" in text)]
    words = list(_classify_functions(words, vocabulary))
    _reject_indexed_names(words, text)
    return list(_normalize_punctuation(words))


def _merge_indexed_names(words: list[Lexeme], declared: frozenset[str]) -> Iterator[Lexeme]:
    """Join the words of each declared lag or indexed parameter, such as `mu[i]`, into one name."""
    names = (name for name in declared if find_lag_source(name) or split_indexed_name(name)[1])
    spellings = sorted(
        ((spelling, name) for name in names for spelling in list_spellings(name)),
        key=lambda pair: (-len(pair[0]), pair[1]),
    )
    texts, index = [word.text for word in words], 0
    while index < len(words):
        length, word = 1, words[index]
        for spelling, name in spellings if word.kind == "NAME" else ():
            is_bare = spelling == (split_indexed_name(name)[0],)
            has_other_index = texts[index + 1 : index + 2] in (["["], ["_"])
            if tuple(texts[index : index + len(spelling)]) == spelling and not (
                is_bare and has_other_index
            ):
                length, word = len(spelling), replace(word, text=name)
                break
        yield word
        index += length


def _reject_indexed_names(words: list[Lexeme], text: str) -> None:
    """Raise for `mu[1]`, `mu[i, j]`, `mu_{i-1}` and `mu(i)`, which would be read as products."""
    for index, (word, after) in enumerate(pairwise(words)):
        is_operand = index > 0 and words[index - 1].kind in ("PAIRED", "RAISED")
        if word.kind != "NAME" or is_operand or after.kind not in ("OPEN", "UNDER"):
            continue
        start = index + 1 + (after.kind == "UNDER")
        inside = words[start + 1 : find_group_end(words, start) - 1]
        has_index = any(part.text in DEFAULT_INDICES for part in inside)
        if after.text == "[" and not after.spaced:
            is_formula = any(part.kind in ("RELATION", "FUNCTION", "OPERATOR") for part in inside)
            is_list = all(part.kind in ("NAME", "NUMBER", "SEPARATOR") for part in inside)
            is_product = any(a.kind != "SEPARATOR" != b.kind for a, b in pairwise(inside))
            is_indexed = (has_index and not is_formula) or (is_list and not is_product)
        else:
            is_indexed = has_index and (
                after.kind == "UNDER" or (after.text == "(" and len(inside) == 1)
            )
        if inside and is_indexed:
            raise InputError(describe_indexed_parameter(word.text), text, word.start)


def _merge_distribution_names(words: tuple[Lexeme, ...], input_kind: InputKind) -> Iterator[Lexeme]:
    """Join the words of a family's name, such as "Student's t", where a distribution is
    expected.
    """
    index, expects_distribution, depth = 0, input_kind == "law", 0
    while index < len(words):
        end = _find_distribution_name_end(words, index) if expects_distribution else index
        if end > index:
            joined = "".join(" " * w.spaced + w.text for w in words[index:end]).strip()
            yield Lexeme("LAW", re.sub(r"^i\.?i\.?d\.? |[\^{}]", "", joined), words[index].start)
            index, expects_distribution = end, False
            continue
        word = words[index]
        depth += (word.kind == "OPEN") - (word.kind == "CLOSE")
        takes_distribution = words[index - 1].text.lower() in (*CONSTRUCTIONS, "cdf", "quantile")
        restarts = word.text == ";" and input_kind == "law" and depth == 0
        expects_distribution = (
            word.text == "~"
            or restarts
            or (word.kind == "OPEN" and index > 0 and takes_distribution)
        )
        yield word
        index += 1


def _find_distribution_name_end(words: tuple[Lexeme, ...], start: int) -> int:
    end = start
    while end < len(words):
        if [word.text for word in words[end : end + 4]] == ["^", "{", "2", "}"]:
            end += 4
        elif words[end].kind in ("NAME", "NUMBER", "SET", "CARET") or words[end].text in "-'":
            end += 1
        else:
            break
    following = words[end] if end < len(words) else _END
    named = words[start].kind in ("NAME", "SET")
    return end if named and following.kind in ("END", "OPEN", "CLOSE", "SEPARATOR") else start


def _split_word(word: Lexeme, vocabulary: Vocabulary, is_latex: bool) -> list[Lexeme]:
    name = word.text
    if word.kind != "NAME" or name in vocabulary.declared or name in _RESERVED or _is_simple(name):
        return [word]
    if name.partition("_")[0] in _BESSEL or (vocabulary.has_matrices and name in _MATRIX_NAMES):
        return [word]
    first, *others = _split_juxtaposed_names(name, vocabulary.declared, is_latex and len(name) <= 4)
    return [replace(word, text=first), *(word.create_implicit("NAME", other) for other in others)]


def _classify_functions(words: list[Lexeme], vocabulary: Vocabulary) -> Iterator[Lexeme]:
    skipped = -1
    for index, word in enumerate(words):
        after = words[index + 1] if index + 1 < len(words) else _END
        if index == skipped:
            continue
        if after.kind == "UNDER" and word.kind in ("NAME", "NUMBER"):
            skipped = index + 1
            yield from _classify_subscripted(word, words, index + 2, vocabulary)
        elif word.kind == "NAME":
            classified = list(_classify_name(word, words, index + 1, vocabulary))
            skipped = index + 1 if classified[0].kind == "RAISED" else skipped
            yield from classified
        elif (word.text == "[" and index and _is_indexed(words[index - 1], word, vocabulary)) or (
            vocabulary.has_matrices and _is_entry_index(words, index)
        ):
            yield word.replace_kind("INDEX")
        else:
            yield word


def _is_indexed(before: Lexeme, bracket: Lexeme, vocabulary: Vocabulary) -> bool:
    return before.kind == "NAME" and before.text in vocabulary.observed and not bracket.spaced


def _is_entry_index(words: list[Lexeme], index: int) -> bool:
    """Return whether the word at `index` opens the brackets of v[1] or (A*v)[1]."""
    kinds = [word.kind for word in words[max(index - 1, 0) : index + 3]]
    is_attached = words[index].text == "[" and not words[index].spaced
    return (
        is_attached and kinds[0] in ("NAME", "CLOSE") and kinds[1:] == ["OPEN", "NUMBER", "CLOSE"]
    )


def _classify_subscripted(
    word: Lexeme, words: list[Lexeme], position: int, vocabulary: Vocabulary
) -> Iterator[Lexeme]:
    """Classify subscripts that are not part of a name: `I_A(x)`, `1_{x > 0}`, `K_{ν + 1}(x)`,
    `x_(k)`.
    """
    bracketed = position < len(words) and words[position].kind == "OPEN"
    end = find_group_end(words, position) if bracketed else position
    inside = {w.kind for w in words[position:end]}
    applied = end < len(words) and words[end].kind == "OPEN"
    if word.text in ("I", "1", "chi") and "RELATION" in inside:
        yield word.create_implicit("FUNCTION", "I")
    elif word.text in ("I", "1", "chi") and applied and not inside.isdisjoint(("SEPARATOR", "SET")):
        yield word.create_implicit("PAIRED", "I")
    elif word.text in _BESSEL and bracketed:
        yield word.create_implicit("PAIRED", _BESSEL[word.text])
    elif word.text in vocabulary.observed and bracketed:
        yield from (word.create_implicit("PAIRED", "subscript"), word)
    else:
        yield from (word, words[position - 1])


def _classify_name(
    word: Lexeme, words: list[Lexeme], position: int, vocabulary: Vocabulary
) -> Iterator[Lexeme]:
    name, after = word.text, words[position] if position < len(words) else _END
    stem, _, subscript = name.partition("_")
    bracketed, declared = after.kind == "OPEN", name in vocabulary.declared
    if bracketed and name in (*_OF_TWO_ARGUMENTS, "gamma", "Gamma") and _has_comma(words, position):
        yield word.replace_kind("FUNCTION")
    elif declared or name in (*_OF_TWO_ARGUMENTS, *CONSTANTS):
        yield word
    elif subscript and stem in _BESSEL and (bracketed or stem == "log"):
        yield replace(word, kind="PAIRED", text=_BESSEL[stem])
        yield word.create_implicit("NUMBER" if subscript.isdigit() else "NAME", subscript)
    elif after.kind == "CARET" and name in (*_WITHOUT_BRACKETS, "Gamma", "Phi", "sech", "erf"):
        yield word.replace_kind("RAISED")
    elif name in _WITHOUT_BRACKETS or (bracketed and _is_function(name, after, vocabulary)):
        yield word.replace_kind("FUNCTION")
    else:
        yield word


def _is_function(name: str, bracket: Lexeme, vocabulary: Vocabulary) -> bool:
    if name in _FUNCTIONS or (name in FUNCTIONALS and vocabulary.observed):
        return True
    return bracket.text == "(" and not _is_simple(name)


def _has_comma(words: list[Lexeme], opening: int) -> bool:
    depth = 0
    for word in words[opening : find_group_end(words, opening)]:
        depth += (word.kind == "OPEN") - (word.kind == "CLOSE")
        if depth == 1 and word.kind == "SEPARATOR":
            return True
    return False


def _normalize_punctuation(words: list[Lexeme]) -> Iterator[Lexeme]:
    """Remove redundant separators, and insert those that informal input omits."""
    before = _END
    for word, after in zip(words, [*words[1:], _END], strict=False):
        is_redundant = word.kind in ("SEPARATOR", "IF") and (
            after.kind in ("IF", "OTHERWISE") or before.kind in ("SEPARATOR", "END")
        )
        trailing = word.kind == "SEPARATOR" and (after.kind in ("END", "_AND") or after.text == ";")
        article = word.text == "a" and before.kind == "NAME" and after.kind == "SET"
        if is_redundant or trailing or article:
            continue
        if word.text == "else" and after.kind not in ("END", "CLOSE", "SEPARATOR"):
            word = word.create_implicit("SEPARATOR", ";")
        elif word.kind == "SET" and before.kind in ENDS_OPERAND:
            yield word.create_implicit("RELATION", "in")
        elif (word.kind == "DOTS" and before.kind in ENDS_OPERAND) or (
            before.kind == "DOTS" and word.kind in ("NUMBER", "NAME", "SIGN", "OPEN")
        ):
            yield word.create_implicit("SEPARATOR", ",")
        yield word
        before = word

"""The extent of an exponent or an argument that has no brackets: `e^-2x`, `log x`, `1/2b`."""

from __future__ import annotations

from symstat.errors import InputError
from symstat.notation.parser.input_limits import MAX_FORMULA_DEPTH, TOO_DEEP_MESSAGE
from symstat.notation.parser.lexer import Lexeme, find_group_end

_OPERAND_COUNTS = {"FUNCTION": 1, "PAIRED": 2, "RAISED": 2, "SIGN": 1}
_ATOM_KINDS = ("NAME", "NUMBER")


def insert_implicit_brackets(tokens: list[Lexeme], text: str) -> list[Lexeme]:
    """Insert the implicit brackets, and raise `InputError` for an ambiguous extent."""
    words = [*tokens, Lexeme("END", "", len(text))]
    # From the right, so that whatever follows a word already has its brackets.
    for index in reversed(range(len(tokens))):
        word = words[index]
        if word.kind == "CARET":
            _bracket_exponent(words, index, text)
        elif word.kind == "FUNCTION":
            _bracket_argument(words, word, index + 1, text)
        elif word.kind == "RAISED" or (word.kind, word.text) == ("PAIRED", "log"):
            if words[index + 1].kind in ("OPEN", *_ATOM_KINDS):
                _bracket_argument(words, word, find_group_end(words, index + 1), text)
        elif word.text == "/":
            _check_denominator(words, index + 1, text)
    return words[:-1]


def _find_operand_end(words: list[Lexeme], start: int, text: str) -> int:
    """Return the index after the operand at `start`, with its signs, factorials and exponents."""
    index, pending_operands = start, 1
    for _ in range(4 * MAX_FORMULA_DEPTH):
        kind = words[index].kind
        if not pending_operands and kind not in ("CARET", "BANG", "INDEX"):
            return index
        if pending_operands and kind not in ("OPEN", *_ATOM_KINDS, *_OPERAND_COUNTS):
            return index
        pending_operands += (
            _OPERAND_COUNTS.get(kind, 0) - 1 if pending_operands else kind == "CARET"
        )
        index = min(find_group_end(words, index), len(words) - 1)
    raise InputError(TOO_DEEP_MESSAGE, text, words[start].start)


def _is_exponential(words: list[Lexeme], index: int) -> bool:
    name = words[index].text
    return name in ("exp", "Exp") or (name == "e" and words[index + 1].kind == "CARET")


def _is_juxtaposed(words: list[Lexeme], index: int) -> bool:
    """Return whether the word at `index` is a name or number with no space before it."""
    word = words[index]
    return word.kind in _ATOM_KINDS and not word.spaced and not _is_exponential(words, index)


def _wrap_in_brackets(words: list[Lexeme], start: int, end: int) -> None:
    first = words[start]
    words[start:end] = [
        first.create_implicit("OPEN", "("),
        *words[start:end],
        first.create_implicit("CLOSE", ")"),
    ]


def _bracket_exponent(words: list[Lexeme], caret: int, text: str) -> None:
    signed = words[caret + 1].kind == "SIGN"
    has_base_e = caret > 0 and words[caret - 1].text == "e"
    if not (signed or has_base_e) or words[caret + 1 + signed].kind not in _ATOM_KINDS:
        return
    end = _find_operand_end(words, caret + 1, text)
    if not _is_juxtaposed(words, end):
        return
    if not has_base_e:
        cause = "it is ambiguous where this exponent ends: put it in brackets, or a space after it"
        raise InputError(cause, text, words[end].start)
    while _is_juxtaposed(words, end):
        end = _find_operand_end(words, end, text)
    _wrap_in_brackets(words, caret + 1, end)


def _bracket_argument(words: list[Lexeme], function: Lexeme, start: int, text: str) -> None:
    if words[start].kind == "OPEN":
        return
    nested = words[start : start + 2 * MAX_FORMULA_DEPTH : 2]
    if len(nested) == MAX_FORMULA_DEPTH and all(word.kind == "FUNCTION" for word in nested):
        raise InputError(TOO_DEEP_MESSAGE, text, function.start)
    end = _find_operand_end(words, start, text)
    if end == start:
        raise InputError(f"{function.text} needs an argument", text, function.start)
    if function.text != "sqrt" and words[end - 1].kind == "NUMBER" and _is_juxtaposed(words, end):
        end = _find_operand_end(words, end, text)
    if words[end].kind in _ATOM_KINDS and not _is_exponential(words, end):
        cause = f"it is ambiguous where the argument of {function.text} ends: put it in brackets"
        raise InputError(cause, text, words[end].start)
    _wrap_in_brackets(words, start, end)


def _check_denominator(words: list[Lexeme], start: int, text: str) -> None:
    if words[start].kind not in _ATOM_KINDS:
        return
    end = _find_operand_end(words, start, text)
    is_product = (
        words[end].kind in (*_ATOM_KINDS, "OPEN", "FUNCTION", "PAIRED") and not words[end].spaced
    )
    if is_product and not _is_exponential(words, end):
        cause = (
            "a product after / is ambiguous: write a/(2b) if all of it divides, and (a/2)b if not"
        )
        raise InputError(cause, text, words[end].start)

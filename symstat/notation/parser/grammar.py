"""The parser of grammar.lark, compiled on first use."""

from __future__ import annotations

from functools import cache
from importlib.resources import files

from lark import Lark


@cache
def get_parser() -> Lark:
    grammar = files("symstat.notation.parser").joinpath("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", start="items", maybe_placeholders=False)

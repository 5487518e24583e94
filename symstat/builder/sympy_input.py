"""Conversion of SymPy objects in user input to the equivalent text."""

from __future__ import annotations

import os
from collections.abc import Iterable

import sympy as sp

from symstat.builder.declaration import FormulaInput
from symstat.errors import InputError
from symstat.notation.parser.indices import describe_indexed_parameter
from symstat.notation.printers.source_printer import format_source

_FACTS = {"positive": "> 0", "negative": "< 0", "nonnegative": ">= 0", "nonpositive": "<= 0"}


def convert_to_text(source: FormulaInput) -> str:
    if isinstance(source, str | os.PathLike):
        return str(os.fspath(source))
    if isinstance(source, int | float):
        return str(source)
    if isinstance(source, sp.Basic) and source.has(sp.MatrixSymbol):
        from symstat.algebra.matrix.sympy_forms import import_formula

        return format_source(convert_floats(import_formula(source)))
    if isinstance(source, sp.Interval):
        opening, closing = "[("[bool(source.left_open)], "])"[bool(source.right_open)]
        return f"{opening}{convert_to_text(source.start)}, {convert_to_text(source.end)}{closing}"
    if isinstance(source, sp.FiniteSet):
        return f"{{{', '.join(map(convert_to_text, source))}}}"
    if isinstance(source, sp.Expr | sp.logic.boolalg.Boolean):
        return format_source(convert_floats(source))
    named = {sp.Naturals0: "0, 1, ...", sp.Naturals: "1, 2, ...", sp.Integers: "integers"}
    if isinstance(source, sp.Set) and source in named:
        return named[source]
    raise InputError(f"text or a SymPy formula is expected, not {type(source).__name__}")


def convert_floats(expr: sp.Basic) -> sp.Basic:
    """Replace each float in `expr` with the exact decimal that it prints as."""
    for indexed in sp.ordered(expr.atoms(sp.Indexed)):
        raise InputError(describe_indexed_parameter(str(indexed.base)))
    return expr.xreplace({f: sp.Rational(str(f)) for f in expr.atoms(sp.Float)})


def list_symbol_assumptions(objects: Iterable[FormulaInput]) -> list[str]:
    """Return the assumptions of the symbols in `objects`, as condition strings."""
    symbols = {s for o in objects if isinstance(o, sp.Basic) for s in o.free_symbols}
    conditions = []
    for symbol in sp.ordered(symbols):
        signs = [sign for fact, sign in _FACTS.items() if symbol.assumptions0.get(fact)]
        facts = [*signs[:1], *(["integer"] if symbol.is_integer else [])]
        conditions += [f"{format_source(symbol)} {fact}" for fact in facts]
    return conditions

"""Making `sympy.latex` write the symbol sigma2 as σ², and not as σ₂."""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp
from sympy.printing.latex import LatexPrinter

from symstat.notation.layout.expression_layout import is_square_name

# Symbols that some model uses as the second of several, as in sigma1 and sigma2.
_subscripted_symbols: set[sp.Symbol] = set()


def register_latex_names(symbols: Iterable[sp.Symbol]) -> None:
    """Add the squares among one model's `symbols` to SymPy's default `symbol_names`.

    A subclass of `Symbol` would not survive SymPy's cache, or equal the symbols in older pickles.
    """
    names = {symbol.name: symbol for symbol in symbols}
    candidates = [symbol for name, symbol in names.items() if is_square_name(name, set())]
    if not candidates:
        return
    _subscripted_symbols.update(s for s in candidates if not is_square_name(s.name, names.keys()))
    settings = {symbol: _print_square(symbol) for symbol in candidates}
    settings |= LatexPrinter()._settings["symbol_names"]
    LatexPrinter.set_global_settings(
        symbol_names={
            symbol: text
            for symbol, text in settings.items()
            if symbol not in _subscripted_symbols or text != _print_square(symbol)
        }
    )


def _print_square(symbol: sp.Symbol) -> str:
    return str(sp.latex(sp.Symbol(symbol.name.replace("2", "^2", 1))))

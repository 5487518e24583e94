"""Results as typeset mathematics in a notebook."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.display_nodes import Words
from symstat.notation.letters import GREEK
from symstat.notation.printers.inline import format_latex


def format_answer_latex(answer: Any) -> str:
    """Return the LaTeX of `answer`, of any type, without dollar signs."""
    if hasattr(answer, "latex"):
        return str(answer.latex())
    if isinstance(answer, bool | str):
        return format_latex(Words(answer if isinstance(answer, str) else "yes" if answer else "no"))
    if isinstance(answer, float | np.ndarray):
        return format_latex(Words(np.array2string(np.asarray(answer), threshold=10)))
    formula = sp.Tuple(*answer) if isinstance(answer, tuple) else answer
    if isinstance(formula, sp.Basic) and formula.has(sp.MatrixSymbol):
        from symstat.algebra.matrix.sympy_forms import import_formula

        formula = import_formula(formula)
    return format_latex(formula)


def wrap_display_math(latex: str) -> str:
    return rf"$\displaystyle {latex}$"


class ByParameter(dict[sp.Symbol, Any]):
    """A dict that also finds a parameter by its name, and which a notebook typesets."""

    def _find_key(self, key: object) -> Any:
        if not isinstance(key, str | sp.Symbol | sp.MatrixSymbol):
            return key
        names = {str(key), str(key).removesuffix("_")}
        return next((p for p in self if names & {p.name, GREEK.get(p.name)}), key)

    def __getitem__(self, key: sp.Symbol | str) -> Any:
        return super().__getitem__(self._find_key(key))

    def __contains__(self, key: object) -> bool:
        return super().__contains__(self._find_key(key))

    def get(self, key: sp.Symbol | str, default: Any = None) -> Any:
        return super().get(self._find_key(key), default)

    def _repr_latex_(self) -> str:
        rows = (
            rf"{format_answer_latex(theta)} &: \quad {format_answer_latex(answer)}"
            for theta, answer in self.items()
        )
        body = r" \\ ".join(rows)
        return wrap_display_math(rf"\begin{{aligned}} {body} \end{{aligned}}")


class Components(tuple[sp.Expr, ...]):
    """An ordinary tuple, which a notebook typesets."""

    def _repr_latex_(self) -> str:
        return wrap_display_math(format_answer_latex(self))

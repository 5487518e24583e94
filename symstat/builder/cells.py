"""The model `categorical(p[j])`, with a probability for each of k cells."""

from __future__ import annotations

import re
from dataclasses import replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.builder.auxiliary_expressions import build_scope
from symstat.builder.declaration import Declaration
from symstat.builder.sympy_input import convert_to_text
from symstat.errors import InputError
from symstat.models.cells import Cells
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.notation.parser.indices import make_indexed_name
from symstat.notation.parser.parser import read_formula

_NAME = r"[^\W\d_][^\W_]*"
_INDEXED = rf"({_NAME})(?:\[j\]|_j\b)"
_MODEL = re.compile(
    rf"\s*(?:({_NAME})(?:\[i\]|_i)?\s*~\s*)?(?i:categorical|cat|multinoulli)\s*\(\s*{_INDEXED}\s*\)\s*"
)

_TABLE = re.compile(
    rf"\s*(?:({_NAME})\s*~\s*)?(?i:categorical)\s*\(\s*({_NAME})\[\s*({_NAME})\s*,\s*j\s*\]\s*\)\s*"
)


def find_table_names(declaration: Declaration) -> tuple[str, str, str] | None:
    """Return the names x, p and g of `x ~ categorical(p[g, j])`, or None for any other model."""
    match = _TABLE.fullmatch(str(declaration.model))
    return ((match[1] or "x").lower(), match[2], match[3]) if match else None


def find_cells(declaration: Declaration) -> Cells | None:
    """Return the cells of `categorical(p[j])`, or None for any other model."""
    if not (match := _MODEL.fullmatch(str(declaration.model))):
        return None
    if replace(declaration, model=None, n=None) != Declaration():
        raise InputError("of the model's options, categorical(p[j]) takes only --n")
    name, stem = (match[1] or "x").lower(), match[2]
    if len({name, stem, "j", "k", "n"}) < 5:
        raise InputError("j, k and n are the cell, the number of cells and the sample size")
    x, j, k, n = (sp.Symbol(s, integer=True, positive=True) for s in (name, "j", "k", "n"))
    p, own = (sp.Symbol(make_indexed_name(stem, index), positive=True) for index in ("j", name))
    size = n if declaration.n is None else sp.Integer(declaration.n)
    sample = UnivariateSample.create(Family.create_smooth(x, own, sp.S.One, k, True), size)
    assumptions = Assumptions().add_conditions(sp.Gt(p, 0, evaluate=False), p < 1, k >= 2)
    return Cells(StatisticalModel((sample,), (p,), (k,), assumptions, "Categorical"), j, k, own)


def read_cell_formula(cells: Cells, source: object) -> sp.Expr:
    """Read a formula for the cell j. A new name, with or without that index, is positive."""
    text = convert_to_text(source)
    names = [make_indexed_name(stem, "j") for stem in re.findall(_INDEXED, text)]
    scope = build_scope(cells.model)
    new = {name: sp.Symbol(name, positive=True) for name in names if name not in scope.symbols}
    formula = read_formula(text, scope.bind_symbols(new | {"j": cells.index}))
    if cells.model.factors[0].variable in formula.atoms(sp.Symbol):
        raise InputError("this formula cannot depend on the data", text)
    plain = (s for s in formula.free_symbols if s.is_positive is None)
    return formula.xreplace({s: sp.Symbol(s.name, positive=True) for s in plain})

"""Declarations of shapes: `z, beta in R^p`, `V in R^(p x p)` and `V positive definite`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import sympy as sp

from symstat.algebra.matrix.nodes import MatrixVariable, Shape, Structure
from symstat.errors import InputError
from symstat.notation.parser.lexer import tokenize_text

_MAX_DIMENSION = 50
_NAME = r"\\?[^\W\d][\w{}]*"
_DIMENSION = r"[^\W\d]\w*?|\d+"
_DECLARATION = re.compile(
    rf"(?:^|[,;]|\band\b)\s*(?P<names>(?:{_NAME}\s*(?:,|\band\b)\s*)*?{_NAME})"
    r"(?:\s*(?:\sin\s|∈|\\in\b)\s*(?:R|ℝ|\\mathbb\s*\{R\})\s*\^\s*"
    rf"(?:(?P<length>\w+)|[({{]\s*(?P<rows>{_DIMENSION})\s*"
    rf"(?:(?:x|×|\*|\\times)\s*(?P<columns>{_DIMENSION})\s*)?[)}}]))?"
    r"(?:\s+(?:is\s+|are\s+)?(?P<structure>(?:symmetric\s+)?positive[ -]definite|symmetric))?"
    r"\s*(?(structure)|(?(length)|(?(rows)|(?!))))(?=$|[,;]|and\b)"
)


@dataclass
class ShapeTable:
    """The declared shapes, structures and dimensions, by name."""

    shapes: dict[str, Shape] = field(default_factory=dict)
    structures: dict[str, Structure] = field(default_factory=dict)
    dimensions: dict[str, sp.Symbol] = field(default_factory=dict)

    def read_declarations(self, texts: Iterable[str]) -> list[str]:
        """Record the declarations in `texts`, and return the other conditions."""
        remainders = (_DECLARATION.sub(self._record_match, text) for text in texts)
        stripped = (re.sub(r"^\s*(?:[,;]|and\b)", "", text).strip() for text in remainders)
        return [text for text in stripped if text]

    def _record_match(self, match: re.Match[str]) -> str:
        names = [word.text for word in tokenize_text(match["names"]) if word.kind == "NAME"]
        for name in names:
            if rows := match["length"] or match["rows"]:
                columns = self.get_dimension(match["columns"]) if match["columns"] else sp.S.One
                self.declare_shape(name, (self.get_dimension(rows), columns))
            if match["structure"]:
                is_definite = "definite" in match["structure"]
                self.declare_structure(name, "positive definite" if is_definite else "symmetric")
        return ""

    def get_dimension(self, text: str) -> sp.Expr:
        if not text.isdecimal():
            return self.dimensions.setdefault(text, sp.Symbol(text, integer=True, positive=True))
        if len(text) > 3 or not 2 <= int(text) <= _MAX_DIMENSION:
            raise InputError(f"a dimension is a name or an integer from 2 to {_MAX_DIMENSION}")
        return sp.Integer(text)

    def declare_shape(self, name: str, shape: Shape) -> None:
        if (declared := self.shapes.setdefault(name, shape)) != shape:
            first, second = (f"{rows} x {columns}" for rows, columns in (declared, shape))
            raise InputError(f"shape mismatch: {name} cannot be both {first} and {second}")

    def declare_structure(self, name: str, structure: Structure) -> None:
        if self.structures.get(name) != "positive definite":
            self.structures[name] = structure

    def build_symbols(self) -> dict[str, sp.Symbol]:
        """Return the dimensions, and each name that has a shape as a `MatrixVariable`."""
        symbols = dict(self.dimensions)
        for name, (rows, columns) in self.shapes.items():
            structure = self.structures.get(name, "general")
            if name in self.dimensions:
                raise InputError(f"{name} is a dimension, so it cannot be a vector or a matrix")
            if structure != "general" and rows != columns:
                raise InputError(f"{name} is {structure}, so its shape must be square")
            symbols[name] = MatrixVariable(name, rows, columns, structure)
        return symbols

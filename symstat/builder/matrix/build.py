"""From a declaration with vectors or matrices to a model."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import sympy as sp

from symstat.algebra.matrix.nodes import PositiveDefinite, get_shape, has_matrices, is_matrix
from symstat.algebra.matrix.operations import describe_shape, list_rank_requirements, select_entry
from symstat.algebra.sample import Observations
from symstat.builder.auxiliary_expressions import read_mention
from symstat.builder.constraints import resolve_symbols
from symstat.builder.declaration import Declaration, FormulaInput
from symstat.builder.density_parser import read_requirements, read_typed_density
from symstat.builder.matrix.declarations import ShapeTable
from symstat.builder.matrix.families import ScalarMasks, infer_shapes, read_family
from symstat.builder.named_families import make_named_distribution
from symstat.builder.pieces import refine_variable
from symstat.builder.sample_sizes import SampleSizes
from symstat.builder.sympy_input import convert_to_text
from symstat.builder.unresolved_family import (
    InputLocation,
    SymbolRequirement,
    SymbolResolution,
    UnresolvedFamily,
    list_symbols,
    make_real_symbol,
    replace_symbols,
)
from symstat.errors import InputError, require_known
from symstat.models.factor import Factor
from symstat.models.index_set import IndexSet, Variable
from symstat.models.model import StatisticalModel
from symstat.notation.parser.parser import FormulaReader, read_formula
from symstat.notation.parser.scope import Scope
from symstat.notation.parser.syntax import (
    ParseNode,
    get_kind,
    list_items,
    match_relation,
    strip_brackets,
)
from symstat.notation.parser.tokens import list_declared_names
from symstat.notation.printers.source_printer import format_source


def build_matrix_model(
    declaration: Declaration, mentions: Iterable[FormulaInput]
) -> StatisticalModel:
    """Build the model of a normalized `declaration`. New names in `mentions` become constants."""
    texts = [convert_to_text(mention) for mention in mentions if mention is not None]
    return _MatrixModelBuilder(declaration, texts).build_model()


class _MatrixModelBuilder:
    def __init__(self, declaration: Declaration, mentions: Sequence[str]) -> None:
        self._declaration = declaration
        self._kind = next(
            kind for kind in ("model", "density", "mass", "cdf") if getattr(declaration, kind)
        )
        self._text = convert_to_text(getattr(declaration, self._kind))
        self._mentions = [part for text in mentions for part in text.split(";") if part.strip()]
        self._table = ShapeTable()
        self._conditions = self._table.read_declarations(map(convert_to_text, declaration.where))
        for name in re.findall(r"identity\(\s*(\w+)\s*\)", self._text):
            self._table.get_dimension(name)
        self._masks = ScalarMasks(
            {*re.findall(r"\w+", " ".join([self._text, *self._conditions, *mentions]))}
            | {*list_declared_names([*self._conditions]), *self._table.shapes}
        )
        self._scope = Scope(make_distribution=make_named_distribution, allows_matrices=True)

    def _create_reader(self, text: str) -> FormulaReader:
        return FormulaReader(text, self._scope.bind_symbols(self._table.build_symbols()))

    def build_model(self) -> StatisticalModel:
        families = self._read_samples() if self._kind == "model" else [self._read_typed_family()]
        dimensions = self._table.dimensions.values()
        symbols = [
            s for s in dict.fromkeys(s for f in families for s in f.symbols) if s not in dimensions
        ]
        variables = [family.variable for family in families]
        for name in (*self._declaration.covariates, *self._declaration.unknown):
            require_known("name", name, [symbol.name for symbol in symbols])
        for variable in set(variables).intersection(symbols):
            raise InputError(f"{variable} is an observation, so it cannot be an argument")
        covariates = [symbol for symbol in symbols if symbol.name in self._declaration.covariates]
        if not has_matrices(sp.Tuple(*symbols, *variables)):
            raise InputError("the model has no vector: declare one as in --where 'beta in R^p'")
        named = [make_real_symbol(symbol.name) for symbol in (*symbols, *dimensions)]
        sizes = SampleSizes.from_families(families, named, self._declaration.n)
        units = [
            Observations(size, family.variable, *(c for c in covariates if c in family.symbols))
            for family, size in zip(families, sizes.values, strict=True)
        ]
        for covariate in covariates:
            if sum(covariate in unit.variables for unit in units) > 1:
                raise InputError(f"the covariate {covariate} is in two samples: give each its own")
        bindings = {s.name: v for s, v in sizes.names.items()} | {s.name: s for s in symbols}
        definitions = dict(self._iter_definitions(bindings))
        self._scope = replace(self._scope, symbols=definitions | bindings, samples=tuple(units))
        requirements = [r for family in families for r in family.requirements]
        mentioned = self._read_mentions(families, requirements)
        stated = list(self._iter_stated_requirements(variables))
        reserved = {*symbols, *variables, *sizes.symbols, *self._masks.symbols.values()}
        formulas = [*mentioned, *(r.condition for r in stated), *self._table.dimensions.values()]
        constants = [symbol for symbol in list_symbols(formulas) if symbol not in reserved]
        for name in self._declaration.known:
            require_known("name", name, [symbol.name for symbol in (*symbols, *constants)])
        known = [symbol for symbol in symbols if self._is_known(symbol, families)]
        resolution, restore = self._resolve_scalars(
            [*sizes.symbols, *constants, *symbols],
            [*stated, *requirements, *sizes.list_requirements(families)],
            families,
        )
        factors = (
            _build_factor(family, unit, resolution, restore)
            for family, unit in zip(families, units, strict=True)
        )
        return StatisticalModel(
            tuple(factors),
            tuple(resolution(s) for s in symbols if s not in (*known, *covariates)),
            tuple(resolution(s) for s in (*known, *constants) if s not in covariates),
            restore.assumptions,
            name=" and ".join(dict.fromkeys(family.name for family in families if family.name)),
            definitions=tuple(definitions.items()),
        )

    def _iter_definitions(self, symbols: Mapping[str, sp.Expr]) -> Iterator[tuple[str, sp.Expr]]:
        """Yield each vector's components as a tuple, and each named coefficient as an entry."""
        for vector, names in self._declaration.components:
            yield (
                vector,
                sp.Tuple(*(sp.S.One if name == "1" else sp.Symbol(name) for name in names)),
            )
            if vector not in self._declaration.covariates:
                for position, name in enumerate(names, 1):
                    yield name, select_entry(symbols[vector], sp.Integer(position))

    def _is_known(self, symbol: sp.Symbol, families: Sequence[UnresolvedFamily]) -> bool:
        declared, name = self._declaration, symbol.name
        if name in declared.unknown and name in (*declared.known, *declared.covariates):
            raise InputError(f"{symbol} cannot be both known and unknown")
        is_default = all(symbol in f.known for f in families if symbol in f.symbols)
        return name in declared.known or (is_default and name not in declared.unknown)

    def _read_samples(self) -> list[UnresolvedFamily]:
        if self._declaration.support is not None:
            raise InputError("--support goes with --density, --mass or --cdf")
        reader = self._create_reader(self._text)
        statements: dict[str, ParseNode] = {}
        for item in list_items(reader.parse_text("law")):
            subject, family = match_relation(item, "~") or (None, item)
            if subject is not None and get_kind(subject) != "NAME":
                raise reader.make_error("the name of a variable is expected before ~", subject)
            name = str(subject or "x").removesuffix("_i")
            name = name.lower() if len(name) == 1 else name
            if name in statements:
                raise reader.make_error(f"two samples are called {name}", item)
            statements[name] = family
            infer_shapes(reader, name, family, self._table)
        reader = self._create_reader(self._text)
        return [
            read_family(reader, reader.resolve_name(name), family, self._masks)
            for name, family in statements.items()
        ]

    def _read_typed_family(self) -> UnresolvedFamily:
        """Read a typed density of a scalar, which contains vectors only in scalars such as zᵀβ."""
        formula = read_formula(self._text, self._create_reader(self._text).scope)
        if is_matrix(formula):
            raise InputError(f"a density is a scalar; got {describe_shape(formula)}", self._text)
        masked, support = self._masks.apply(formula), self._declaration.support
        if support is None or "R^" in convert_to_text(support):
            raise InputError(
                "a typed density with vectors needs the --support of a scalar variable"
            )
        scope = Scope({symbol.name: symbol for symbol in masked.free_symbols})
        typed = read_typed_density(
            self._kind, format_source(masked), convert_to_text(support), scope,
            covariates=self._declaration.covariates,
        )  # fmt: skip
        family = typed.normalize_variable().build_unresolved(InputLocation(self._text))
        if any(node.has(typed.variable) for node in self._masks.symbols):
            raise InputError(f"{typed.variable} cannot be inside a product of vectors", self._text)
        restored = {symbol: node for node, symbol in self._masks.symbols.items()}
        return replace(family, symbols=list_symbols(s.xreplace(restored) for s in family.symbols))

    def _iter_stated_requirements(
        self, variables: Sequence[sp.Symbol]
    ) -> Iterator[SymbolRequirement]:
        for name in self._table.structures.keys() - self._table.shapes.keys():
            raise InputError(f"give the shape of {name}, as in --where '{name} in R^(p x p)'")
        for text in self._conditions:
            reader = self._create_reader(text)
            for requirement in read_requirements(reader, list_items(reader.parse_text())):
                condition = requirement.condition
                if any(map(is_matrix, condition.args)):
                    raise requirement.location.make_error("a condition must compare scalars")
                if not condition.free_symbols.isdisjoint(variables):
                    raise requirement.location.make_error("a condition cannot restrict the data")
                if isinstance(condition, sp.Eq) and not condition.lhs.is_integer:
                    raise requirement.location.make_error(
                        "in a model with vectors, substitute an equation into the model"
                    )
                yield requirement

    def _read_mentions(
        self, families: Sequence[UnresolvedFamily], requirements: list[SymbolRequirement]
    ) -> list[sp.Basic]:
        """Return the formulas of the mentions, and add what they imply to `requirements`."""
        formulas: list[sp.Basic] = []
        for text in self._mentions:
            for item in list_items(self._create_reader(text).parse_text()):
                if sides := match_relation(item, "~"):
                    infer_shapes(self._create_reader(text), str(sides[0]), sides[1], self._table)
                    reader = self._create_reader(text)
                    subject = reader.read_expression(sides[0])
                    prior = read_family(reader, subject, sides[1], self._masks)
                    formulas += prior.symbols
                    requirements += prior.requirements
                else:
                    for comparison in _iter_comparisons(item):
                        self._infer_compared_shape(text, comparison)
            if "~" not in text:
                scope = self._create_reader(text).scope
                new_formulas, implied = read_mention(text, scope, families, requirements)
                formulas += new_formulas
                requirements += implied
        return formulas

    def _infer_compared_shape(self, text: str, comparison: ParseNode) -> None:
        """Give a new name the shape and structure of the other side, and check the two shapes."""
        left, _, right = comparison.children
        for name, other in ((left, right), (right, left)):
            reader = self._create_reader(text)
            is_new = get_kind(name) == "NAME" and name not in reader.scope.symbols
            if is_new and is_matrix(value := reader.read_expression(other)):
                self._table.declare_shape(str(name), get_shape(value))
                self._table.declare_structure(str(name), getattr(value, "structure", "general"))
        reader = self._create_reader(text)
        first, second = map(reader.read_expression, (left, right))
        if get_shape(first) != get_shape(second) and 0 not in (first, second):
            shapes = f"{describe_shape(first)} with {describe_shape(second)}"
            raise reader.make_error(f"shape mismatch: cannot compare {shapes}", comparison)

    def _resolve_scalars(
        self,
        symbols: Sequence[sp.Symbol],
        requirements: Sequence[SymbolRequirement],
        families: Sequence[UnresolvedFamily],
    ) -> tuple[SymbolResolution, SymbolResolution]:
        """Return the resolution of the masked model, and the one that then removes the masks."""
        fixed, scalar_requirements = sp.sift(
            requirements,
            lambda r: isinstance(r.condition, PositiveDefinite | sp.Eq),
            binary=True,
        )
        masked = [replace(r, condition=self._masks.apply(r.condition)) for r in scalar_requirements]
        dimensions = self._table.dimensions.values()
        scalars = [s for s in symbols if not is_matrix(s) and s not in dimensions]
        resolution = resolve_symbols(
            [*scalars, *self._masks.symbols.values()],
            masked,
            [argument for family in families for argument in family.arguments],
        )
        nodes = {resolution(s): resolution(node) for node, s in self._masks.symbols.items()}
        sizes = {resolution(unit.size) for unit in self._scope.samples}
        conditions = [
            replace_symbols(c, nodes)
            for c in resolution.assumptions.conditions
            if not (isinstance(c, sp.Gt) and c.lhs in sizes and c.rhs == 0)
        ]
        conditions += (
            c
            for c in (resolution(r.condition) for r in fixed)
            if not isinstance(c, PositiveDefinite) or list_rank_requirements(c.args[0]) != []
        )
        assumptions = replace(resolution.assumptions, conditions=tuple(dict.fromkeys(conditions)))
        return resolution, SymbolResolution(assumptions, nodes)


def _iter_comparisons(condition: ParseNode) -> Iterator[ParseNode]:
    """Yield each comparison of two sides that `condition` joins with "and" or "or"."""
    condition = strip_brackets(condition)
    if get_kind(condition) in ("both", "either"):
        for part in condition.children:
            yield from _iter_comparisons(part)
    elif get_kind(condition) == "comparison" and len(condition.children) == 3:
        yield condition


def _build_factor(
    unresolved: UnresolvedFamily,
    unit: Observations,
    resolution: SymbolResolution,
    restore: SymbolResolution,
) -> Factor:
    family = unresolved.build_family(resolution)
    if not is_matrix(family.variable):
        family = refine_variable(family, resolution.assumptions).subs(dict(restore.symbols))
    covariates = (Variable(resolution(symbol), "covariate") for symbol in unit.variables[1:])
    index_set = IndexSet(
        resolution(unit.size), (Variable(family.variable, "observed"), *covariates)
    )
    distribution = unresolved.named_distribution
    return Factor(family, index_set, distribution and restore(resolution(distribution)))

"""The family of one statement of a matrix model: multivariate, or scalar in a linear predictor."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import sympy as sp

from symstat.algebra.display_nodes import choose_unused_name
from symstat.algebra.functions import Law
from symstat.algebra.matrix import operations
from symstat.algebra.matrix.nodes import (
    MatrixVariable,
    PositiveDefinite,
    ScalarNode,
    get_shape,
    is_matrix,
    split_product,
)
from symstat.algebra.matrix.operations import describe_shape
from symstat.builder.matrix.declarations import ShapeTable
from symstat.builder.named_families import instantiate_entry
from symstat.builder.unresolved_family import (
    InputLocation,
    SymbolRequirement,
    UnresolvedFamily,
    list_symbols,
    make_real_symbol,
)
from symstat.distributions import catalog
from symstat.distributions.catalog_entry import CatalogEntry, FamilyCall
from symstat.distributions.matrix_catalog import find_matrix_entry
from symstat.errors import InputError
from symstat.models.family import Family
from symstat.notation.parser.calls import split_distribution_arguments
from symstat.notation.parser.parser import FormulaReader, read_conditions, read_formula
from symstat.notation.parser.scope import Scope
from symstat.notation.parser.syntax import ParseNode, get_kind, get_position, list_names
from symstat.notation.parser.tokens import CONSTRUCTIONS


@dataclass
class ScalarMasks:
    """A real symbol for each scalar such as zᵀβ, so that the scalar builder can handle it."""

    used_names: set[str]
    symbols: dict[sp.Expr, sp.Symbol] = field(default_factory=dict)

    def apply(self, expr: sp.Basic) -> sp.Basic:
        for node in sp.ordered(expr.atoms(ScalarNode)):
            if node not in self.symbols:
                name = choose_unused_name(["eta"], self.used_names, "_")
                self.used_names.add(name)
                self.symbols[node] = make_real_symbol(name)
        return expr.xreplace(self.symbols)


def _bind_arguments(reader: FormulaReader, node: ParseNode) -> FamilyCall[ParseNode]:
    if get_kind(node) != "law":
        raise reader.make_error(
            "a family is expected, such as multivariate_normal(mu, Sigma)", node
        )
    name = str(node.children[0])
    if name.lower() in CONSTRUCTIONS:
        raise reader.make_error(f"{name} is not supported in a model with vectors", node)
    try:
        entry = find_matrix_entry(name) or catalog.get_entry(name)
        return entry.bind(*split_distribution_arguments(reader, node))
    except InputError as error:
        raise reader.make_error(error.cause, node) from None


def _read_entry_shapes(entry: CatalogEntry, dimension: sp.Expr) -> tuple[ShapeTable, list[str]]:
    table = ShapeTable(dimensions={"d": dimension})
    return table, table.read_declarations([entry.support, *entry.where])


def infer_shapes(reader: FormulaReader, name: str, node: ParseNode, table: ShapeTable) -> None:
    """Declare the variable `name` and each bare argument with the shapes of the family `node`."""
    call = _bind_arguments(reader, node)
    if find_matrix_entry(call.entry.key) is None:
        return
    shaped = _read_entry_shapes(call.entry, sp.Dummy())[0].shapes
    bare = {a: a for a in call.entry.arguments} if not call.values else {}
    bare |= {key: str(value) for key, value in call.values.items() if get_kind(value) == "NAME"}
    sizes = [table.shapes[n][0] for n in (name, *bare.values()) if n in table.shapes]
    unshaped = table.structures.keys() - table.shapes.keys()
    for key, value in call.values.items():
        if key in shaped and key not in bare and unshaped.isdisjoint(list_names(value)):
            argument = reader.bind_symbols(table.build_symbols()).read_expression(value)
            sizes += [get_shape(argument)[0]] * is_matrix(argument)
    dimension = sizes[0] if sizes else table.get_dimension("d")
    required = _read_entry_shapes(call.entry, dimension)[0]
    for key, symbol_name in {"x": name, **bare}.items():
        if key in required.shapes:
            table.declare_shape(symbol_name, required.shapes[key])
        if key in required.structures:
            table.declare_structure(symbol_name, required.structures[key])
    for matrix_name in unshaped.intersection(list_names(node)) - table.shapes.keys():
        table.declare_shape(matrix_name, (dimension, dimension))


def read_family(
    reader: FormulaReader, variable: sp.Symbol, node: ParseNode, masks: ScalarMasks
) -> UnresolvedFamily:
    """Return the family `node` of `variable`, with its scalar arguments masked."""
    call = _bind_arguments(reader, node)
    entry, is_multivariate = call.entry, find_matrix_entry(call.entry.key) is not None
    values = {key: reader.read_expression(value) for key, value in call.values.items()}
    values = values or {name: reader.resolve_name(name) for name in call.form.arguments}
    locations = {
        key: InputLocation(reader.text, get_position(call.values.get(key, node))) for key in values
    }
    for key, value in values.items():
        if value.has(variable):
            raise locations[key].make_error(f"{variable} is the observation, not an argument")
        if not is_multivariate and is_matrix(value):
            raise locations[key].make_error(
                f"the argument {key} of {entry.key} must be a scalar; got {describe_shape(value)}"
            )
    if is_multivariate:
        return _instantiate_matrix_entry(entry, values, variable, locations)
    if is_matrix(variable):
        raise reader.make_error(f"{entry.key} is a scalar family; {variable} is not a scalar", node)
    masked = {key: masks.apply(value) for key, value in values.items()}
    family = instantiate_entry(FamilyCall(entry, call.form, masked), variable, locations)
    return replace(family, symbols=list_symbols(values.values()))


def _instantiate_matrix_entry(
    entry: CatalogEntry,
    values: Mapping[str, sp.Expr],
    variable: MatrixVariable,
    locations: Mapping[str, InputLocation],
) -> UnresolvedFamily:
    dimension = get_shape(variable)[0]
    table, conditions = _read_entry_shapes(entry, dimension)
    required, requirements = table.build_symbols(), []
    for key, value in values.items():
        expected = required.get(key, sp.S.One)
        is_definite = key in table.structures
        if get_shape(value) != get_shape(expected) and (value != 0 or is_definite):
            raise locations[key].make_error(
                f"shape mismatch: the argument {key} of {entry.key} must be "
                f"{describe_shape(expected)}; got {describe_shape(value)}"
                + ("" if is_matrix(value) else ". Declare each vector and matrix with --where")
            )
        if is_definite and not operations.is_symmetric(value):
            raise locations[key].make_error(
                f"the argument {key} of {entry.key} must be symmetric and positive definite"
            )
        if is_definite:
            reason = f"{entry.signature} needs {key} positive definite"
            requirements += [
                SymbolRequirement(c, locations[key], reason) for c in _require_definite(value)
            ]
    scope = Scope({**values, "d": dimension, "x": variable})
    requirements += [
        SymbolRequirement(c, next(iter(locations.values())), f"{entry.signature} needs {text}")
        for text in conditions
        for c in read_conditions(text, scope)
    ]
    distribution = Law(entry.key, *(values[name] for name in entry.arguments))
    return UnresolvedFamily(
        variable,
        list_symbols(distribution.arguments),
        tuple(requirements),
        lambda resolution: build_matrix_family(resolution(distribution), variable),
        entry.name,
        named_distribution=distribution,
    )


def _require_definite(matrix: sp.Expr) -> list[sp.Basic]:
    """Return the conditions under which the symmetric `matrix` is positive definite.

    A scalar factor is taken to be positive, although two negative factors would also do.
    """
    scalar, chain = split_product(matrix)
    match operations.list_rank_requirements(sp.Mul(*chain)):
        case []:
            conditions = []
        case [root] if len(set(get_shape(root))) == 1:
            conditions = [sp.Ne(operations.make_determinant(root), 0, evaluate=False)]
        case _:
            conditions = [PositiveDefinite(sp.Mul(*chain))]
    return [*conditions, *([] if scalar.is_positive else [sp.Gt(scalar, 0)])]


def build_matrix_family(distribution: Law, variable: MatrixVariable) -> Family:
    """Return the multivariate family that `distribution` names, in `variable`."""
    entry = find_matrix_entry(distribution.family)
    assert entry is not None
    values = dict(zip(entry.arguments, distribution.arguments, strict=True))
    scope = Scope({**values, "d": get_shape(variable)[0], "x": variable})
    return Family.create_smooth(variable, read_formula(entry.formula, scope), -sp.oo, sp.oo, False)

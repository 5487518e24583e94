"""Parsing of a typed density with its heading and conditions: `f(x; θ) = ..., x > 0, θ > 0`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import sympy as sp
from lark import Tree

from symstat.builder.pieces import refine_variable
from symstat.builder.support import (
    ParsedSupport,
    build_family_on,
    is_discrete_support,
    parse_support,
)
from symstat.builder.unresolved_family import (
    InputLocation,
    SymbolRequirement,
    SymbolResolution,
    UnresolvedFamily,
    make_real_symbol,
    replace_symbols,
    sort_conventionally,
)
from symstat.errors import InputError
from symstat.models.family import Family
from symstat.notation.parser import conditions
from symstat.notation.parser.input_normalization import normalize_input
from symstat.notation.parser.parser import FormulaReader
from symstat.notation.parser.scope import Scope
from symstat.notation.parser.syntax import (
    ParseNode,
    get_brackets,
    get_kind,
    get_position,
    is_condition,
    list_items,
    list_names,
    match_relation,
    strip_brackets,
)
from symstat.notation.parser.tokens import list_declared_names
from symstat.records import record

_EMPTY_SUPPORT_MESSAGE = "the support is empty: no value satisfies it"
_USUAL_VARIABLES = ("x", "y", "t", "k", "z", "u", "w", "v", "r", "j", "i", "n")


@record
class TypedDensity:
    """A density, mass or distribution function, and the conditions on its variable."""

    kind: str
    formula: sp.Expr
    variable: sp.Symbol
    support: tuple[sp.Basic, ...]
    requirements: tuple[SymbolRequirement, ...]

    @property
    def discrete(self) -> bool:
        return self.kind == "mass" or is_discrete_support(self.support, self.variable)

    def build_family(self, resolution: SymbolResolution) -> Family:
        support = [resolution(condition) for condition in self.support]
        formula, x = resolution(self.formula), self.variable
        return build_family_on(
            formula, x, support, self.discrete, resolution.assumptions, self.kind == "cdf"
        )

    def normalize_variable(self) -> TypedDensity:
        """Rename an uppercase variable, which denotes the random variable, or n, the sample
        size.
        """
        name = self.variable.name
        new = make_real_symbol("x" if name in ("n", "N") else name.lower())
        if new == self.variable or any(part.has(new) for part in (self.formula, *self.support)):
            return self
        support = tuple(
            replace_symbols(condition, {self.variable: new}) for condition in self.support
        )
        return replace(
            self, formula=self.formula.subs(self.variable, new), variable=new, support=support
        )

    def build_unresolved(self, location: InputLocation) -> UnresolvedFamily:
        """Return the unresolved family, which is validated as a distribution when it is built."""

        def build_validated(resolution: SymbolResolution) -> Family:
            from symstat.builder.validation import check_cdf_start, validate_density

            built = self.build_family(resolution)
            validate_density(
                refine_variable(built, resolution.assumptions),
                resolution.assumptions,
                self.kind,
                location,
            )
            if self.kind == "cdf" and built.continuous:
                check_cdf_start(resolution(self.formula), built, resolution.assumptions, location)
            return built

        parts = (self.formula, *self.support)
        symbols = set().union(*(part.free_symbols for part in parts)) - {self.variable}
        bounds = parse_support(self.support, self.variable, discrete=False)
        return UnresolvedFamily(
            self.variable,
            sort_conventionally(symbols),
            (
                *self.requirements,
                *(() if bounds.points else self._iter_endpoint_requirements(bounds, location)),
            ),
            build_validated,
            arguments=parts,
            endpoints=(-sp.oo, sp.oo) if bounds.points else (bounds.low, bounds.high),
            discrete=self.discrete,
        )

    def _iter_endpoint_requirements(
        self, bounds: ParsedSupport, location: InputLocation
    ) -> Iterator[SymbolRequirement]:
        if not (bounds.low.is_infinite or bounds.high.is_infinite):
            is_nonempty = conditions.make_comparison(
                bounds.high, ">=" if self.discrete else ">", bounds.low
            )
            if is_nonempty == sp.false:
                raise InputError(_EMPTY_SUPPORT_MESSAGE)
            yield SymbolRequirement(is_nonempty, location, "the support must not be empty")
        # In "x = 0, ..., m" the endpoint is itself one of the values, unless the formula rounds it.
        rounded = sp.Tuple(*self.formula.atoms(sp.floor, sp.ceiling)).free_symbols
        for endpoint in (bounds.low, bounds.high) if self.discrete else ():
            symbols = set() if endpoint.free_symbols & rounded else endpoint.free_symbols
            if (
                symbols
                and endpoint.xreplace({s: sp.Dummy(integer=True) for s in symbols}).is_integer
            ):
                yield SymbolRequirement(
                    conditions.make_integer_condition(endpoint),
                    location,
                    "a count has integer endpoints",
                )


def read_typed_density(
    function_kind: str,
    text: str,
    support: str | None,
    scope: Scope,
    variable: sp.Symbol | None = None,
    where: Sequence[SymbolRequirement] = (),
    covariates: Collection[str] = (),
) -> TypedDensity:
    """Parse `text` as the `function_kind` density, mass or cdf.

    The conditions of `where` that involve the variable are added to the support.
    """
    reader = FormulaReader(text, scope)
    parts = reader.parse_text().children
    if len(parts) == 1 and get_brackets(parts[0]) == "{}":
        parts = parts[0].children[1].children
    name, parts = split_heading(parts)
    if variable is None:
        inline = conditions.split_case_rows(reader, _unwrap_cases(parts))[0].conditions
        stated = [support or "", text[get_position(inline[0]) :] if inline else ""]
        variable = make_real_symbol(name or _infer_variable_name(text, stated, scope, covariates))
    requirements = [r for r in where if r.condition.has(variable)]
    if support is not None:
        requirements += read_support(support, scope, variable)
    return read_density_nodes(function_kind, reader, parts, variable, requirements)


def read_density_nodes(
    function_kind: str,
    reader: FormulaReader,
    parts: list[ParseNode],
    x: sp.Symbol,
    extra_requirements: Sequence[SymbolRequirement] = (),
) -> TypedDensity:
    """Read a formula followed by its conditions, from `parts` that include the separators."""
    first, *others = conditions.split_case_rows(reader, _unwrap_cases(parts))
    if is_condition(first.value) and get_kind(first.value) != "group":
        raise reader.make_error(
            f"the {function_kind} must be a formula, not a condition", first.value
        )
    if others and not (len(others) == 1 and others[0].value == "0" and function_kind != "cdf"):
        formula, requirements = _read_density_cases(reader, [first, *others], x)
    else:
        formula, requirements = (
            reader.read_expression(first.value),
            read_requirements(reader, first.conditions, x),
        )
    if formula.has(sp.oo, -sp.oo) and not formula.has(sp.Integral, sp.Sum):
        raise reader.make_error(f"the {function_kind} must be finite", first.value)
    requirements += extra_requirements
    for requirement in requirements:
        if requirement.condition == sp.false:
            raise requirement.location.make_error(_EMPTY_SUPPORT_MESSAGE)
    support_conditions = tuple(r.condition for r in requirements if r.condition.has(x))
    return TypedDensity(
        function_kind,
        formula,
        x,
        support_conditions,
        tuple(r for r in requirements if not r.condition.has(x)),
    )


def read_requirements(
    reader: FormulaReader, nodes: list[ParseNode], subject: sp.Symbol | None = None
) -> list[SymbolRequirement]:
    location = InputLocation(reader.text, get_position(nodes[0]) if nodes else None)
    return [
        SymbolRequirement(c, location)
        for c in conditions.read_condition_list(reader, nodes, subject)
    ]


def read_support(text: str, scope: Scope, x: sp.Symbol) -> list[SymbolRequirement]:
    capital = {x.name.upper(): x} if x.name not in list_declared_names([text]) else {}
    reader = FormulaReader(text, scope.bind_symbols(capital))
    tree = reader.parse_text("set")
    nodes = list_items(tree)
    for natural in tree.scan_values(lambda token: re.fullmatch("natural.*", token)):
        if len(nodes) == 1:
            advice = "write x = 0, 1, ... or x = 1, 2, ..."
            raise reader.make_error(
                f"it is ambiguous whether the naturals hold 0: {advice}", natural
            )
    if re.fullmatch(rf"\s*(for\s+)?(all|any)\s+(real\s+)?{x.name}\s*", text):
        return []
    requirements = read_requirements(reader, nodes, x)
    if (
        not any(r.condition.has(x) or r.condition in (sp.true, sp.false) for r in requirements)
        and requirements
    ):
        raise InputError(f"the support says nothing of the variable {x.name}", text)
    return requirements


def split_heading(parts: list[ParseNode]) -> tuple[str | None, list[ParseNode]]:
    """Return the variable that `f(y; θ) =` or `P(X = k) =` names, and the parts after the sign."""
    first = parts[0]
    statement = first.children[0] if get_kind(first) == "case" else first
    if get_kind(statement) != "comparison" or any(r != "=" for r in statement.children[1::2]):
        return None, parts
    heading, formula = statement.children[0], statement.children[-1]
    if get_kind(first) == "case":
        formula = Tree("case", [formula, *first.children[1:]])
    if get_kind(heading) == "NAME":
        return None, [formula, *parts[1:]]
    if get_kind(heading) not in ("product", "call") or get_kind(heading.children[-1]) != "group":
        return None, parts
    argument = list_items(heading.children[-1])[0]
    argument = argument.children[0] if get_kind(argument) == "case" else argument
    sides = match_relation(argument) or match_relation(argument, "<=")
    argument = sides[1] if sides else argument
    name = str(argument).removesuffix("_i") if get_kind(argument) == "NAME" else None
    return name, [formula, *parts[1:]]


def _unwrap_cases(parts: list[ParseNode]) -> list[ParseNode]:
    """Return the rows of a formula that consists only of cases; otherwise `parts`."""
    only = strip_brackets(parts[0])
    if get_kind(only) == "call" and only.children[0] == "cases":
        only = only.children[1]
    elif get_kind(only) != "group" or not any(
        get_kind(item) == "case" for item in list_items(only)
    ):
        return parts
    return list(only.children[1].children) if len(parts) == 1 else parts


def _read_density_cases(
    reader: FormulaReader, rows: list[conditions.CaseRow], x: sp.Symbol
) -> tuple[sp.Expr, list[SymbolRequirement]]:
    """Return the piecewise formula, and the other conditions of `rows`: θ > 0, or x integer."""
    branches, extra_requirements = list[tuple[sp.Expr, sp.Basic]](), list[SymbolRequirement]()
    for row in rows:
        requirements = read_requirements(reader, row.conditions)
        case_conditions = [
            r
            for r in requirements
            if r.condition.has(x) and not isinstance(r.condition, sp.Contains)
        ]
        if not any(r.condition.has(x) for r in requirements):
            case_conditions = requirements
        extra_requirements += [r for r in requirements if r not in case_conditions]
        holds = conditions.evaluate_condition(sp.And(*(r.condition for r in case_conditions)))
        branches.append((reader.read_expression(row.value), holds))
    listed = sp.Or(*(holds for value, holds in branches if value != 0))
    if not all(point.is_integer for point in parse_support([listed], x, discrete=False).points):
        extra_requirements.append(SymbolRequirement(listed))
    return conditions.build_piecewise(branches), extra_requirements


def _infer_variable_name(
    density: str, supports: list[str], scope: Scope, covariates: Collection[str]
) -> str:
    """Return x if it occurs, and otherwise the conventional letter that the support constrains."""
    stated = [text for text in supports if re.search(r"[<>=]|\bin\b", normalize_input(text).text)]
    in_support = [name for text in stated for name in scope.symbols if _is_name_in(name, text)]
    # A set alone, such as {1, ..., k}, contains only parameters.
    in_sets = list_declared_names(text for text in supports if text not in stated)
    in_density = [
        name
        for name in list_names(FormulaReader(density, scope).parse_text())
        if name not in in_sets
    ]
    in_support, in_density = (
        [name for name in names if name not in covariates] for names in (in_support, in_density)
    )
    if "x" in (*in_support, *in_density):
        return "x"
    for names in (in_support, in_density if not in_support else []):
        if usual := [name for name in _USUAL_VARIABLES if name in names]:
            return usual[0]
    return in_support[0] if len(in_support) == 1 and in_support[0] in in_density else "x"


def _is_name_in(name: str, text: str) -> bool:
    return (
        re.search(rf"(?<![A-Za-z_]){name}(?![A-Za-z0-9_])", normalize_input(text).text) is not None
    )

"""The ways to give a model: by name, typed in place, or in a file."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import sympy as sp

from symstat.builder.declaration import Declaration
from symstat.builder.density_parser import read_requirements, read_typed_density
from symstat.builder.indexed_names import list_indexed_names, may_have_indices, normalize_subjects
from symstat.builder.models import read_samples
from symstat.builder.named_families import make_named_distribution
from symstat.builder.sympy_input import convert_to_text, list_symbol_assumptions
from symstat.builder.unresolved_family import (
    InputLocation,
    SymbolRequirement,
    UnresolvedFamily,
    make_real_symbol,
)
from symstat.distributions import catalog
from symstat.distributions.catalog_entry import CatalogEntry
from symstat.distributions.toml_files import (
    get_text_field,
    get_text_list_field,
    read_toml,
    reject_unknown_fields,
)
from symstat.errors import InputError, prefix_errors
from symstat.notation.parser.lexer import tokenize_text
from symstat.notation.parser.parser import FormulaReader
from symstat.notation.parser.scope import Scope
from symstat.notation.parser.syntax import list_items
from symstat.notation.parser.tokens import list_declared_names

_FORMULAS = ("density", "mass", "cdf")
_HEADING = re.compile(r"\s*[A-Za-z](?:_[\w{},]+)?\s*\(([\w\s,={}]+)((?:[;|]|\\mid)[^()]*)?\)\s*=")
_MATRIX_NOTATION = re.compile(
    # The exponent is a dimension, and not a sign as in R^+.
    r"(?:\bin|∈)\s*(?:R|ℝ|\\mathbb\s*\{R\})\s*\^[\s{(]*(?:[A-Za-z2-9]|1\s*[\dx×\\])"
    r"|positive[ -]definite|\b(?:dot|transpose)\("
    r"|(?i:multivariate[ _-]?(?:normal|gaussian)|wishart|\b(?:mvn|mvnorm|multinormal)\b)"
)
_MODEL_FIELDS = (
    "format",
    "name",
    "model",
    "where",
    "known",
    "unknown",
    "covariates",
    "latent",
    "factors",
    "n",
)


def read_declaration(
    declaration: Declaration,
) -> tuple[Declaration, list[UnresolvedFamily], list[SymbolRequirement]]:
    """Return the normalized `declaration`, the unresolved family of each sample, and its
    conditions.
    """
    given = [name for name in ("model", *_FORMULAS) if getattr(declaration, name) is not None]
    if len(given) != 1:
        raise InputError("give exactly one of MODEL, --density, --mass and --cdf")
    source_kind, text = given[0], convert_to_text(getattr(declaration, given[0]))
    if source_kind == "model" and declaration.support is not None:
        advice = "to restrict a family write truncated(family, x > 0)"
        raise InputError(f"--support goes with --density, --mass or --cdf; {advice}")
    if source_kind == "model" and _is_path(text):
        return _read_declaration_file(Path(text.strip()), declaration)
    declaration = _normalize_names(declaration)
    support = None if declaration.support is None else convert_to_text(declaration.support)
    objects = (getattr(declaration, source_kind), declaration.support, *declaration.where)
    where = [*map(convert_to_text, declaration.where), *list_symbol_assumptions(objects)]
    listed = (*declaration.known, *declaration.unknown, *declaration.covariates)
    if source_kind == "model" and declaration.variables:
        raise InputError("--variables goes with --density or --mass; MODEL names its own variables")
    variables = () if source_kind == "model" else declaration.variables or _list_heading_names(text)
    indexed_names: tuple[str, ...] = ()
    if source_kind != "model" and declaration.factors:
        raise InputError("--factor goes with MODEL, as in 'y ~ density(..., y > 0)'")
    if source_kind == "model" and may_have_indices(declaration):
        text = normalize_subjects(text, declaration.covariates)
        indexed_names = list_indexed_names(text, declaration.covariates, declaration.factors)
        listed += indexed_names
    names = list_declared_names(
        [*where, support or "", text],
        listed if source_kind == "model" else (*listed, *(variables or ["x"])),
    )
    indexed = {f"{name}_i": make_real_symbol(name) for name in declaration.covariates}
    scope = Scope(
        {name: make_real_symbol(name) for name in names} | indexed,
        make_distribution=make_named_distribution,
    )
    readers = [FormulaReader(condition, scope) for condition in where]
    stated = [
        r for reader in readers for r in read_requirements(reader, list_items(reader.parse_text()))
    ]
    if source_kind == "model":
        families, trailing_conditions = read_samples(text, scope)
        if indexed_names or declaration.factors:
            from symstat.builder.joint.indexing import link_indexed_families

            families = link_indexed_families(families, declaration.factors)
        return declaration, families, [*stated, *trailing_conditions]
    symbols = list(map(make_real_symbol, dict.fromkeys(variables)))
    if len(symbols) > 1:
        from symstat.builder.joint.typed import read_joint_density

        family, stated = read_joint_density(source_kind, text, support, scope, symbols, stated)
        return declaration, [family], stated
    typed = read_typed_density(
        source_kind, text, support, scope, next(iter(symbols), None), stated, declaration.covariates
    )
    stated = [r for r in stated if not r.condition.has(typed.variable)]
    family = (
        replace(typed, requirements=()).normalize_variable().build_unresolved(InputLocation(text))
    )
    return declaration, [family], [*stated, *typed.requirements]


def _list_heading_names(text: str) -> tuple[str, ...]:
    """Return the variables of a heading with several, such as `f(x, y; θ) =`, or else none.

    Without a semicolon or a bar, each must be a customary letter: `f(x, θ) =` has one variable.
    """
    if not (heading := _HEADING.match(text)) or "," not in heading[1]:
        return ()
    names = tuple(_parse_names(", ".join(part.split("=")[-1] for part in heading[1].split(","))))
    is_customary = all(re.fullmatch(r"[xyzuvw]_?\d?", name) for name in names)
    return names if heading[2] or is_customary else ()


def find_matrix_declaration(declaration: Declaration) -> Declaration | None:
    """Return the normalized `declaration` if it has vectors or matrices, and otherwise None."""
    sources = [getattr(declaration, name) for name in ("model", *_FORMULAS)]
    if sum(source is not None for source in sources) != 1:
        return None
    text = convert_to_text(next(source for source in sources if source is not None))
    declaration = _normalize_names(declaration)
    if declaration.model is not None and _is_path(text):
        if "model" not in (fields := read_toml(Path(text.strip()))):
            return None
        with prefix_errors(text.strip()):
            from_file = _normalize_names(_declare_model_file(fields))
        return find_matrix_declaration(_merge_declarations(from_file, declaration))
    texts = (text, *(condition for condition in declaration.where if isinstance(condition, str)))
    return declaration if any(map(_MATRIX_NOTATION.search, texts)) else None


def _normalize_names(declaration: Declaration) -> Declaration:
    def parse_all_names(names: tuple[str, ...]) -> tuple[str, ...]:
        listed = (names,) if isinstance(names, str) else names
        return tuple(name for source in listed for name in _parse_names(convert_to_text(source)))

    where = declaration.where
    return replace(
        declaration,
        where=tuple(where) if isinstance(where, tuple | list) else (where,),
        known=parse_all_names(declaration.known),
        unknown=parse_all_names(declaration.unknown),
        covariates=parse_all_names(declaration.covariates),
        variables=parse_all_names(declaration.variables),
        latent=parse_all_names(declaration.latent),
        factors=parse_all_names(declaration.factors),
    )


def _parse_names(text: str) -> list[str]:
    """Return the names in the list `text`, in which σ² denotes σ."""
    words = tokenize_text(re.sub(r"\^\{?2\}?|²|\[[\w, ]*\]", "", text))
    for word in words:
        if word.kind not in ("NAME", "SEPARATOR"):
            advice = "to give one a value, write the value in the model"
            raise InputError(f"only names are listed here; {advice}", text, word.start)
    return [word.text for word in words if word.kind == "NAME"]


def _read_declaration_file(
    path: Path, declaration: Declaration
) -> tuple[Declaration, list[UnresolvedFamily], list[SymbolRequirement]]:
    fields = read_toml(path)
    variables = () if "model" in fields else get_text_list_field(fields, "variables")
    family_fields = {key: value for key, value in fields.items() if key != "variables"}
    entry = None if "model" in fields else catalog.parse_user_entry(path, family_fields)
    try:
        from_file = _normalize_names(
            _declare_model_file(fields)
            if entry is None
            else replace(_declare_family_file(entry), variables=variables)
        )
        merged, families, stated = read_declaration(
            _merge_declarations(from_file, _normalize_names(declaration))
        )
        name = get_text_field(fields, "name") if entry is None else entry.name
    except InputError as error:
        raise InputError(f"{path}: {error.cause}", error.text, error.position) from None
    order = (
        [make_real_symbol(argument) for argument in _parse_names(", ".join(entry.arguments))]
        if entry
        else []
    )
    return merged, [_apply_file_metadata(family, name, order) for family in families], stated


def _declare_family_file(entry: CatalogEntry) -> Declaration:
    if entry.kind == "table":
        raise InputError("it needs one of 'density', 'mass' and 'cdf'")
    formula: dict[str, Any] = {entry.kind: entry.formula}
    return Declaration(**formula, support=entry.support, where=entry.where, known=entry.known)


def _declare_model_file(fields: dict[str, Any]) -> Declaration:
    reject_unknown_fields(fields, _MODEL_FIELDS)
    model = "; ".join(get_text_list_field(fields, "model"))
    if _is_path(model):
        raise InputError("a model file cannot name another file")
    lists = ("where", "known", "unknown", "covariates", "latent", "factors")
    texts: dict[str, Any] = {name: get_text_list_field(fields, name) for name in lists}
    return Declaration(model, n=fields.get("n"), **texts)


def _merge_declarations(from_file: Declaration, given: Declaration) -> Declaration:
    """Merge `given`, from the command line, into `from_file`. `given` takes precedence."""
    return replace(
        from_file,
        where=(*from_file.where, *given.where),
        known=(*(name for name in from_file.known if name not in given.unknown), *given.known),
        unknown=(*(name for name in from_file.unknown if name not in given.known), *given.unknown),
        covariates=(*from_file.covariates, *given.covariates),
        variables=given.variables or from_file.variables,
        latent=(*from_file.latent, *given.latent),
        factors=(*from_file.factors, *given.factors),
        n=from_file.n if given.n is None else given.n,
    )


def _apply_file_metadata(
    family: UnresolvedFamily, name: str, order: list[sp.Symbol]
) -> UnresolvedFamily:
    symbols = dict.fromkeys((*(s for s in order if s in family.symbols), *family.symbols))
    return replace(family, name=name or family.name, symbols=tuple(symbols))


def _is_path(text: str) -> bool:
    return text.strip().lower().endswith(".toml")

"""From a declaration to a model."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import replace

import sympy as sp

from symstat.algebra.deadline import DeadlineExceededError
from symstat.algebra.sample import Observations
from symstat.builder.auxiliary_expressions import (
    read_condition_in,
    read_formula_in,
    read_mention,
    read_statistic,
)
from symstat.builder.constraints import resolve_symbols
from symstat.builder.declaration import Declaration, FormulaInput
from symstat.builder.named_families import build_named_family, make_named_distribution
from symstat.builder.pieces import refine_variable
from symstat.builder.sample_sizes import SampleSizes
from symstat.builder.sources import find_matrix_declaration, read_declaration
from symstat.builder.sympy_input import convert_to_text, list_symbol_assumptions
from symstat.builder.unresolved_family import (
    InputLocation,
    SymbolRequirement,
    SymbolResolution,
    UnresolvedFamily,
    list_symbols,
    make_real_symbol,
    replace_symbols,
)
from symstat.errors import InputError
from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.notation.letters import GREEK
from symstat.notation.parser.indices import (
    describe_indexed_parameter,
    is_indexed_name,
    split_indexed_name,
)
from symstat.notation.parser.parser import read_conditions
from symstat.notation.parser.scope import Scope

__all__ = [
    "build_model",
    "build_named_family",
    "read_condition_in",
    "read_formula_in",
    "read_statistic",
    "require_parameters",
]


def build_model(
    declaration: Declaration, mentions: Iterable[FormulaInput] = ()
) -> StatisticalModel:
    """Build the model, or raise `InputError`. New names in `mentions` become known constants."""
    if (normalized := find_matrix_declaration(declaration)) is not None:
        from symstat.builder.matrix.build import build_matrix_model

        return build_matrix_model(normalized, mentions)
    if declaration.is_single_group:
        from symstat.models.grouping import Grouping

        return Grouping(_build_declared_model(declaration, mentions)).single_model
    try:
        return _build_declared_model(declaration, mentions)
    except InputError as error:
        if "must total 1" not in error.cause or not _is_valid_as_other_kind(declaration):
            raise
        advice = (
            "It sums to 1 over the integers: for a discrete variable, use --mass"
            if declaration.mass is None
            else "It integrates to 1: for a continuous variable, use --density"
        )
        raise InputError(f"{error.cause}. {advice}", error.text, error.position) from None


def _is_valid_as_other_kind(declaration: Declaration) -> bool:
    """Return whether a typed density is a valid mass function, or the reverse."""
    if declaration.density is None and declaration.mass is None:
        return False
    swapped = replace(declaration, density=declaration.mass, mass=declaration.density)
    try:
        _build_declared_model(swapped, ())
    except (InputError, DeadlineExceededError):
        return False
    return True


def _build_declared_model(
    declaration: Declaration, mentions: Iterable[FormulaInput]
) -> StatisticalModel:
    declaration, families, stated = read_declaration(declaration)
    model_symbols = tuple(dict.fromkeys(symbol for family in families for symbol in family.symbols))
    covariates = _resolve_names(declaration.covariates, model_symbols, "--covariate")
    covariates += [covariate for family in families for covariate in family.covariates]
    _check_variables(families, model_symbols, covariates, stated)
    _reject_indexed_parameters([s for s in model_symbols if s not in covariates], families)
    sizes = SampleSizes.from_families(families, model_symbols, declaration.n)
    stated = [replace(r, condition=replace_symbols(r.condition, sizes.names)) for r in stated]
    requirements = [*stated, *(r for family in families for r in family.requirements)]
    scope = _build_declaration_scope(families, model_symbols, covariates, sizes)
    formulas, implied = _read_mentions(mentions, scope, families, requirements)
    mentioned_symbols = list_symbols([*formulas, *(r.condition for r in stated)])
    constants = [symbol for symbol in mentioned_symbols if symbol.name not in scope.symbols]
    _reject_indexed_parameters(constants, families)
    _check_spelling(constants, model_symbols, stated)
    resolution = resolve_symbols(
        [*sizes.symbols, *constants, *model_symbols],
        [*requirements, *implied, *sizes.list_requirements(families)],
        [argument for family in families for argument in family.arguments],
    )
    known = _list_known_symbols(declaration, families, model_symbols, constants)
    latent = _resolve_latent_names(declaration.latent, families)
    return _assemble_model(families, sizes, covariates, model_symbols, known, resolution, latent)


def _build_declaration_scope(
    families: Sequence[UnresolvedFamily],
    model_symbols: Sequence[sp.Symbol],
    covariates: Sequence[sp.Symbol],
    sizes: SampleSizes,
) -> Scope:
    pairs = zip(families, sizes.values, strict=True)
    samples = tuple(
        Observations(size, *d.variables, *_list_family_covariates(covariates, d))
        for d, size in pairs
    )
    symbols = {
        s: s for s in (*model_symbols, *sizes.symbols, *(x for f in families for x in f.variables))
    }
    named = {name: value for family in families for name, value in family.names.items()}
    return Scope(
        named | {s.name: v for s, v in (sizes.names | symbols).items()},
        samples,
        make_named_distribution,
    )


def _assemble_model(
    families: Sequence[UnresolvedFamily],
    sizes: SampleSizes,
    covariates: Sequence[sp.Symbol],
    model_symbols: Sequence[sp.Symbol],
    known: Sequence[sp.Symbol],
    resolution: SymbolResolution,
    latent: Sequence[str],
) -> StatisticalModel:
    def resolve_symbols(symbols: Iterable[sp.Symbol]) -> tuple[sp.Symbol, ...]:
        return tuple(resolution(s) for s in symbols if s not in defined)

    defined = [s for s, v in resolution.symbols.items() if not (v.is_Symbol and v.name == s.name)]

    def build_sample(family: UnresolvedFamily, size: sp.Expr) -> UnivariateSample:
        sample = UnivariateSample.create(
            refine_variable(family.build_family(resolution), resolution.assumptions),
            resolution(size),
            resolve_symbols(_list_family_covariates(covariates, family)),
            None if family.named_distribution is None else resolution(family.named_distribution),
            family.build_censoring and family.build_censoring(resolution),
            build_sample(family.lifetime, size) if family.lifetime else None,
        )
        return (
            replace(sample, mixing=family.build_mixing(resolution))
            if family.build_mixing
            else sample
        )

    samples, complete = list[Factor](), list[Factor]()
    for family, size in zip(families, sizes.values, strict=True):
        if family.joint is None:
            samples.append(build_sample(family, size))
            complete.append(samples[-1])
            continue
        from symstat.builder.joint.assembly import (
            build_indexed_factors,
            build_observed_factors,
            build_tuple_factors,
        )

        units = (
            family.joint.build_families(resolution),
            resolution(size),
            resolve_symbols(_list_family_covariates(covariates, family)),
        )
        if family.joint.unit_variables:
            if latent:
                raise InputError("--latent cannot be used with lags or indexed parameters")
            samples += build_indexed_factors(*units, family.joint.unit_variables, resolution)
            continue
        samples += build_observed_factors(*units, latent, resolution.assumptions)
        complete += build_tuple_factors(*units)
    determined = {z.name: value for f in samples if f.joint for z, value in f.joint.determined}
    # The symbol of a sample size already assumes that it is at least 1.
    redundant = {sp.Gt(sample.size, 0, evaluate=False) for sample in samples}
    conditions = tuple(c for c in resolution.assumptions.conditions if c not in redundant)
    return StatisticalModel(
        tuple(samples),
        resolve_symbols(s for s in model_symbols if s not in (*known, *covariates)),
        resolve_symbols(s for s in known if s not in covariates),
        replace(resolution.assumptions, conditions=conditions),
        name=" and ".join(dict.fromkeys(family.name for family in families if family.name)),
        definitions=(*((s.name, resolution(s)) for s in defined), *determined.items()),
        complete_factors=tuple(complete) if latent else (),
    )


def _resolve_latent_names(names: Sequence[str], families: Sequence[UnresolvedFamily]) -> list[str]:
    linked = [x.name for family in families if family.joint for x in family.variables]
    names = [name.lower() if len(name) == 1 and name not in linked else name for name in names]
    for name in names:
        if name not in linked:
            advice = (
                f"its linked variables are {', '.join(linked)}"
                if linked
                else "link one to an observed variable, as in 'z ~ bernoulli(p); x | z ~ ...'"
            )
            raise InputError(f"--latent {name[:60]}: the model has no such variable; {advice}")
    return names


def require_parameters(model: StatisticalModel) -> None:
    """Raise `InputError` if `model` has no unknown parameter."""
    if not model.parameters:
        known = ", ".join(symbol.name for symbol in model.known)
        advice = f"{known} {'is' if len(model.known) == 1 else 'are'} known" if known else ""
        raise InputError(f"the model has no unknown parameter: {advice or 'put a name in it'}")


def _list_family_covariates(
    covariates: Sequence[sp.Symbol], family: UnresolvedFamily
) -> list[sp.Symbol]:
    return [covariate for covariate in covariates if covariate in family.symbols]


def _read_mentions(
    mentions: Iterable[FormulaInput],
    scope: Scope,
    families: Sequence[UnresolvedFamily],
    requirements: Sequence[SymbolRequirement],
) -> tuple[list[sp.Basic], list[SymbolRequirement]]:
    formulas, implied = list[sp.Basic](), list[SymbolRequirement]()
    for mention in mentions:
        if isinstance(mention, sp.Basic):
            new = [s for s in sp.ordered(mention.free_symbols) if s.name not in scope.symbols]
            formulas += [make_real_symbol(symbol.name) for symbol in new]
            implied += [
                SymbolRequirement(c)
                for t in list_symbol_assumptions(new)
                for c in read_conditions(t)
            ]
        elif mention is not None:
            new_formulas, required = read_mention(
                convert_to_text(mention), scope, families, requirements
            )
            formulas, implied = formulas + new_formulas, implied + required
    return formulas, implied


def _resolve_names(
    names: Iterable[str], symbols: Sequence[sp.Symbol], option: str
) -> list[sp.Symbol]:
    by_name = {split_indexed_name(symbol.name)[0]: symbol for symbol in symbols}
    for name in names:
        if name not in by_name:
            suggestions = difflib.get_close_matches(name[:60], by_name, n=1)
            advice = (
                f"did you mean {suggestions[0]}?"
                if suggestions
                else f"it has {', '.join(by_name) or 'none'}"
            )
            raise InputError(f"{option} {name[:60]}: the model has no such name; {advice}")
    return [by_name[name] for name in dict.fromkeys(names)]


def _list_known_symbols(
    declaration: Declaration,
    families: Sequence[UnresolvedFamily],
    model_symbols: Sequence[sp.Symbol],
    constants: Sequence[sp.Symbol],
) -> list[sp.Symbol]:
    declared_known = _resolve_names(declaration.known, [*model_symbols, *constants], "--known")
    declared_unknown = _resolve_names(declaration.unknown, model_symbols, "--unknown")
    for symbol in declared_unknown:
        if symbol in declared_known or symbol.name in declaration.covariates:
            raise InputError(f"{symbol} cannot be both known and unknown")
    known_by_default = [
        s for s in model_symbols if all(s in d.known for d in families if s in d.symbols)
    ]
    if indexed := [s for s in declared_known if split_indexed_name(s.name)[1]]:
        raise InputError(f"{indexed[0]} cannot be known: write it as a --covariate, with no index")
    return [
        *(
            s
            for s in model_symbols
            if s in (*declared_known, *known_by_default) and s not in declared_unknown
        ),
        *constants,
    ]


def _check_variables(
    families: Sequence[UnresolvedFamily],
    model_symbols: Sequence[sp.Symbol],
    covariates: Sequence[sp.Symbol],
    stated: Sequence[SymbolRequirement],
) -> None:
    for x in (x for family in families for x in family.variables):
        if x in model_symbols:
            raise InputError(
                f"{x} is an observation, so it cannot be an argument: samples are independent. "
                f"For a conditional distribution write y | {x} ~"
            )
        for requirement in stated:
            if requirement.condition.has(x):
                advice = f"to restrict it write truncated(family, {x} > 0)"
                raise requirement.location.make_error(
                    f"{x} is the observation, not a parameter: {advice}"
                )
    for covariate in covariates:
        if sum(covariate in family.symbols for family in families) > 1:
            raise InputError(f"the covariate {covariate} is in two samples: give each its own")


def _reject_indexed_parameters(
    symbols: Iterable[sp.Symbol], families: Sequence[UnresolvedFamily]
) -> None:
    """Raise for `mu_i`, and for the `mu_t` of a single sample `x_t`: neither is one scalar."""
    suffix = families[0].variable.name[-2:] if len(families) == 1 else ""
    for symbol in symbols:
        if is_indexed_name(symbol.name) or (
            suffix in ("_t", "_k") and symbol.name.endswith(suffix)
        ):
            raise InputError(describe_indexed_parameter(symbol.name))


def _check_spelling(
    constants: Sequence[sp.Symbol],
    model_symbols: Sequence[sp.Symbol],
    stated: Sequence[SymbolRequirement],
) -> None:
    """Reject a misspelled parameter, which would otherwise be treated as a new constant."""
    for constant in constants:
        name = constant.name
        suggestions = difflib.get_close_matches(
            name[:60], [s.name for s in model_symbols], n=1, cutoff=0.8
        )
        is_sigma_typo = (
            name == "sigma"
            and suggestions == ["sigma2"]
            and make_real_symbol("sigma1") not in model_symbols
        )
        if is_sigma_typo or (
            suggestions and name.isalpha() and len(name) > 2 and name not in GREEK
        ):
            advice = f"did you mean {suggestions[0]}?"
            if suggestions[0] == f"{name}2":
                advice = f"for the root of {suggestions[0]} write sqrt({suggestions[0]})"
            locations = (r.location for r in stated if r.condition.has(constant))
            raise next(locations, InputLocation()).make_error(f"the model has no {name}: {advice}")

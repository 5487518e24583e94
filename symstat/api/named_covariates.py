"""A normal regression on many named covariates, restated with one vector of covariates.

Its scalar formulas grow as the factorial of the number of covariates, and (ZᵀZ)⁻¹Zᵀy does not.
"""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symstat.api.requests import Request
from symstat.builder.build import build_model
from symstat.io.read_options import split_assignments
from symstat.models.model import StatisticalModel
from symstat.notation.printers.source_printer import format_source
from symstat.results.names import find_topic

_MIN_COVARIATE_COUNT = 3
# Up to this count, the topics of `derive` other than `umvue` are fast in scalars.
_MAX_SCALAR_COVARIATE_COUNT = 4
# Their results are named by target, so they keep their names. A score would become `score[beta]`.
_VECTOR_TOPICS = ("crlb", "mle", "umvue")
_SCALAR_OPTIONS = ("method", "reject", "power", "at", "all", "moments", "truth", "weights")


def restate_with_vectors(request: Request) -> Request:
    """Return `request` for `y ~ normal(dot(z, beta), ...)`, or unchanged if it has another form."""
    given = (request.values.get(name) for name in _SCALAR_OPTIONS)
    if any(value is not None and value is not False for value in given):
        return request
    model = build_model(request.declaration)
    columns = _find_columns(model)
    covariates = [column for column in columns.values() if column != 1]
    if len(covariates) < _MIN_COVARIATE_COUNT or not _needs_vectors(request, len(covariates)):
        return request
    (factor,) = model.factors
    assert factor.named_distribution is not None
    z, beta = (model.create_unique_symbol(*names).name for names in (("z", "v"), ("beta", "theta")))
    variance = format_source(factor.named_distribution.arguments[1])
    weights = [c.name for c in factor.covariates if c not in covariates]
    declaration = replace(
        request.declaration,
        model=f"{factor.variable} ~ normal(dot({z}, {beta}), {variance})",
        where=(
            f"{z}, {beta} in R^{len(columns)}",
            *map(format_source, model.assumptions.conditions),
        ),
        covariates=(z, *weights),
        known=tuple(symbol.name for symbol in model.known if symbol in factor.family.free_symbols),
        unknown=(),
        components=((beta, tuple(map(str, columns))), (z, tuple(map(str, columns.values())))),
    )
    values = dict(request.values)
    if "target" in values:
        values["target"] = values["target"] or tuple(theta.name for theta in model.parameters)
    if values.get("data") is not None:
        response, option = factor.variable.name, values.get("column")
        names = [variable.name for variable in factor.observations.variables]
        chosen = (split_assignments(str(option), names) or {response: option}) if option else {}
        design = ",".join(chosen.pop(str(column), str(column)) for column in columns.values())
        values["column"] = ",".join([*(f"{k}={v}" for k, v in chosen.items()), f"{z}={design}"])
    return replace(request, declaration=declaration, values=values)


def _needs_vectors(request: Request, covariate_count: int) -> bool:
    if request.command != "derive":
        return True
    topics = {find_topic(name).name for name in request["only"]}
    is_slow = "umvue" in topics or (
        covariate_count > _MAX_SCALAR_COVARIATE_COUNT and "mle" in topics
    )
    return is_slow and topics.issubset(_VECTOR_TOPICS)


def _find_columns(model: StatisticalModel) -> dict[sp.Symbol, sp.Expr]:
    """Return the covariate, or 1, of each unconstrained coefficient in a normal mean."""
    factor, *others = model.factors
    distribution = factor.named_distribution
    is_plain = model.is_univariate and not (others or model.censored or model.definitions)
    if not is_plain or distribution is None or distribution.family != "normal":
        return {}
    mean, variance = distribution.arguments
    pairs = [term.as_independent(*model.parameters)[::-1] for term in sp.Add.make_args(mean)]
    order = [sp.S.One, *factor.covariates]
    if not all(theta in model.parameters and column in order for theta, column in pairs):
        return {}
    columns = dict(sorted(pairs, key=lambda pair: order.index(pair[1])))
    is_distinct = len(set(columns.values())) == len(pairs)
    is_free = not sp.Tuple(variance, *model.assumptions.conditions).has(*mean.free_symbols)
    return columns if is_distinct and is_free and not any(t.is_integer for t in columns) else {}

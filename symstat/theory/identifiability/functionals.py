"""Functionals of a distribution, as functions of the parameters."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, pairwise, takewhile

import sympy as sp

from symstat.algebra.display_nodes import Factors, Terms, make_label
from symstat.algebra.limits import LimitSide, find_leading_order
from symstat.algebra.refine import compute_log, refine_branches
from symstat.algebra.separation_of_variables import VariableSeparator
from symstat.algebra.simplify import compute_cost, simplify
from symstat.engine.step import Line, Sentence, make_equation, make_relation, make_sentence
from symstat.models.family import Piece
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.numeric.test_points.probes import (
    build_parameter_probes,
    build_support_probes,
    compute_rank,
    evaluate_at_probes,
)
from symstat.probability.location_scale import find_location_scale_form
from symstat.probability.separation import (
    find_point_mass,
    list_parametric_endpoints,
    list_support_cells,
    separate_log_density,
)
from symstat.records import record
from symstat.theory.identifiability.deduction import MAX_FUNCTIONAL_COST
from symstat.theory.identifiability.equivalent_parameters import drop_trivial_series

_MAX_SERIES_TERMS = 3


@record
class FunctionalGroup:
    """Two values of θ with the same distribution agree in `values`, for the reason in `source`."""

    values: tuple[sp.Expr, ...]
    source: Sentence
    # The lines that display the formula from which the values are read.
    lines: tuple[Line, ...] = ()


def iter_functionals(
    sample: UnivariateSample, model: StatisticalModel
) -> Iterator[FunctionalGroup]:
    """Yield every applicable group of functionals, cheapest first."""
    family, x = sample.family, sample.variable
    # An integer support identifies only the integer part of an endpoint.
    identified_endpoints = (
        endpoint
        for endpoint in list_parametric_endpoints(sample, model)
        if endpoint.is_integer or family.continuous
    )
    if endpoints := [
        endpoint
        for endpoint in identified_endpoints
        if not sample.observations.is_varying(endpoint)
    ]:
        yield FunctionalGroup(tuple(endpoints), make_sentence("the support"))
    if points := list_support_cells(sample) if not sample.covariates else []:
        yield FunctionalGroup(
            tuple(point.density for point in points), make_sentence("the probabilities")
        )
    part = separate_log_density(sample, model)
    if _has_identified_coefficients(sample, model) and not (
        sample.covariates and list_parametric_endpoints(sample, model)
    ):
        remainder = [term for term in (-part.log_partition, part.log_base) if term != 0]
        log_label = sp.log(make_label("density", x, given=model.parameters), evaluate=False)
        yield FunctionalGroup(
            part.natural,
            make_sentence("the coefficients of {} in the log-density", part.statistics),
            (
                make_sentence("The log-density is"),
                make_equation(
                    log_label, Terms(*map(Factors, part.natural, part.statistics), *remainder)
                ),
            ),
        )
    if sample.covariates:
        return
    yield from _iter_linear_coefficients(sample, model)
    yield from _iter_quantile_functionals(sample, model)
    yield from _iter_breakpoint_functionals(sample, model)
    if family.discrete and family.low.is_Integer:
        yield from _iter_mass_functionals(sample, model)
    outer: list[tuple[Piece, sp.Expr, LimitSide]] = [
        (family.pieces[0], family.low, "+"),
        (family.pieces[-1], family.high, "-"),
    ]
    for extract in (_iter_asymptotic_terms, _iter_taylor_coefficients):
        for piece, endpoint, side in outer:
            if endpoint.is_infinite or not piece.discrete:
                source = make_sentence(
                    "the behavior of the density as {}", make_relation(x, "->", endpoint)
                )
                yield FunctionalGroup(tuple(extract(piece, endpoint, side, sample, model)), source)
    for point in (sp.S.Zero, sp.S.One) if family.continuous and len(family.pieces) == 1 else ():
        if model.assumptions.decide(sp.And(family.low < point, point < family.high)):
            derivative = compute_log(family.density, model.domain).diff(x)
            values = (
                _evaluate_at_point(e, x, point, model)
                for e in (family.density, derivative, derivative.diff(x))
            )
            source = make_sentence(
                "the density and its logarithmic derivatives at {}", make_equation(x, point)
            )
            yield FunctionalGroup(tuple(value for value in values if value is not None), source)


def list_marginal_samples(model: StatisticalModel) -> list[UnivariateSample]:
    """Return each variable that has no random parent as a sample of its own."""
    return [
        f if isinstance(f, UnivariateSample) else UnivariateSample.create(f.family, f.size)
        for f in model.factors
        if isinstance(f, UnivariateSample)
        or not any(map(f.observations.is_varying, f.family.free_symbols))
    ]


def iter_unit_functionals(model: StatisticalModel) -> Iterator[FunctionalGroup]:
    """Yield the functionals of the joint density of a random sample of tuples."""
    if (factor := model.leading_iid_factor) is None:
        return
    variables, part = factor.observations.variables, separate_log_density(factor, model)
    is_fixed_support = all(
        f.family.continuous or not (f.family.high - f.family.low).free_symbols - set(variables)
        for f in model.factors
    )
    is_linear = all(
        t.is_polynomial(*variables) and sp.total_degree(t, *variables) == 1 for t in part.statistics
    )
    if part.mixed_terms == 0 and (is_fixed_support or is_linear):
        source = make_sentence("the coefficients of {} in the joint log-density", part.statistics)
        yield FunctionalGroup(part.natural, source)
    for family in (f.family for f in model.factors if f.random_parents and f.family.continuous):
        for endpoint in filter(model.has_parameter, (family.low, family.high)):
            if endpoint.is_polynomial(*variables):
                yield FunctionalGroup(
                    tuple(sp.Poly(endpoint, *variables).coeffs()), make_sentence("the support")
                )
    density = sp.Mul(*(f.likelihood_term for f in model.factors))
    if all(f.family.continuous for f in model.factors) and density.is_polynomial(*variables):
        source = make_sentence("the coefficients of the joint density")
        yield FunctionalGroup(tuple(sp.Poly(density, *variables).coeffs()), source)


def iter_remaining_functionals(
    sample: UnivariateSample, submodel: StatisticalModel
) -> Iterator[FunctionalGroup]:
    """Yield the functionals of the remaining parameters that are valid for all values of the fixed
    ones.
    """
    part, x = separate_log_density(sample, submodel), sample.variable
    if sample.covariates:
        return
    if part.mixed_terms != 0:
        yield from _iter_quantile_functionals(sample, submodel)
    elif (
        len(part.statistics) == 1
        and _has_identified_coefficients(sample, submodel)
        and submodel.domain.is_nonzero(simplify(part.statistics[0].diff(x), submodel.domain))
    ):
        source = make_sentence("the coefficient of {} in the log-density", part.statistics)
        yield FunctionalGroup(part.natural, source)


def _has_identified_coefficients(sample: UnivariateSample, model: StatisticalModel) -> bool:
    """Return whether the log-density separates, on a support large enough to identify its terms."""
    part, family = separate_log_density(sample, model), sample.family
    width = family.high - family.low
    is_large_enough = (
        not family.discrete or width.is_infinite or width.is_number or bool(sample.covariates)
    )
    return part.mixed_terms == 0 and (
        is_large_enough or model.assumptions.is_nonnegative(width - len(part.statistics))
    )


def _iter_quantile_functionals(
    sample: UnivariateSample, model: StatisticalModel
) -> Iterator[FunctionalGroup]:
    form = find_location_scale_form(sample, model)
    if form and model.assumptions.find_sign(form.coefficient):
        pivot = simplify(form.pivot, model.domain)
        source = make_sentence(
            "its quantiles, as those of {} do not depend on {}", pivot, model.parameters
        )
        yield FunctionalGroup((form.coefficient, form.intercept), source)


def _iter_breakpoint_functionals(
    sample: UnivariateSample, model: StatisticalModel
) -> Iterator[FunctionalGroup]:
    """Yield the boundaries between pieces, if the density is never smooth there and none
    coincide.
    """
    pieces, x = sample.family.pieces, sample.variable
    boundaries = tuple(piece.high for piece in pieces[:-1])
    if not sample.family.continuous or not any(map(model.has_parameter, boundaries)):
        return
    widths = [piece.high - piece.low for piece in pieces if (piece.high - piece.low).is_finite]
    derivative_jumps = (
        _evaluate_at_point((a.density - b.density).diff(x), x, a.high, model)
        for a, b in pairwise(pieces)
    )
    if all(
        value is not None and model.assumptions.is_nonzero(value)
        for value in chain(widths, derivative_jumps)
    ):
        yield FunctionalGroup(
            boundaries, make_sentence("the points where the density is not differentiable")
        )


def _evaluate_at_point(
    expr: sp.Expr, x: sp.Symbol, point: sp.Expr, model: StatisticalModel
) -> sp.Expr | None:
    """Return `expr` at `point`, or None if a divisor may vanish there for some parameters."""

    def substitute_point(part: sp.Expr) -> sp.Expr:
        return drop_trivial_series(part.subs(x, point))

    powers = (p for p in expr.atoms(sp.Pow) if p.has(x) and not (p.exp.is_Integer and p.exp > 0))
    if not all(model.assumptions.is_nonzero(substitute_point(power.base)) for power in powers):
        return None
    value = substitute_point(expr)
    return None if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo) else simplify(value, model.assumptions)


def _iter_taylor_coefficients(
    piece: Piece,
    endpoint: sp.Expr,
    side: LimitSide,
    sample: UnivariateSample,
    model: StatisticalModel,
) -> Iterator[sp.Expr]:
    """Yield the coefficients of u·(log f)′ in the distance u from `endpoint`, or in u = 1/x if
    rational.
    """
    x, u = sample.variable, sp.Dummy("u", positive=True)
    if piece.discrete:
        return
    derivative = compute_log(refine_branches(piece.density, model.domain), model.domain).diff(x)
    sign = 1 if side == "+" else -1
    if endpoint.is_infinite:
        if not derivative.is_rational_function(x):
            return
        series = sp.cancel((x * derivative).subs(x, 1 / u))
    else:
        if (density := _evaluate_at_point(piece.density, x, endpoint, model)) is not None:
            yield density
        series = sp.Add(
            *(u * term for term in sp.Add.make_args(derivative.subs(x, endpoint + sign * u)))
        )
    for _ in range(_MAX_SERIES_TERMS):
        if (value := _evaluate_at_point(series, u, sp.S.Zero, model)) is None:
            return
        yield value
        series = series.diff(u)


def _iter_linear_coefficients(
    sample: UnivariateSample, model: StatisticalModel
) -> Iterator[FunctionalGroup]:
    """Yield the coefficients of a density Σ cⱼ(θ)gⱼ(x) with linearly independent gⱼ."""
    family, x = sample.family, sample.variable
    if len(family.pieces) > 1 or not family.density.has(sp.Add) or family.density.has(sp.exp):
        return
    parts = VariableSeparator(model.parameters, (x,), model.domain).collect_terms(family.density)
    if len(parts) > 1 and all(part.mixed == 1 for part in parts):
        (at,) = build_parameter_probes(model, 1)
        probes = [at | probe for probe in build_support_probes(sample, model, at, len(parts) + 2)]
        if compute_rank([evaluate_at_probes(part.right, probes) for part in parts]) == len(parts):
            source = make_sentence(
                "the coefficients of {} in the density", [part.right for part in parts]
            )
            yield FunctionalGroup(tuple(part.left for part in parts), source)


def _iter_mass_functionals(
    sample: UnivariateSample, model: StatisticalModel
) -> Iterator[FunctionalGroup]:
    points = (sample.family.low + k for k in range(len(model.parameters) + 1))
    masses = list(
        takewhile(lambda m: m is not None, (find_point_mass(sample, p, model) for p in points))
    )
    positive: list[sp.Expr] = list(takewhile(model.assumptions.is_positive, masses))
    ratios = (simplify(b / a, model.assumptions) for a, b in pairwise(positive))
    values = (*masses[:1], *ratios, *masses[max(len(positive), 1) :])
    yield FunctionalGroup(values, make_sentence("the first probabilities and their ratios"))


def _iter_asymptotic_terms(
    piece: Piece,
    endpoint: sp.Expr,
    side: LimitSide,
    sample: UnivariateSample,
    model: StatisticalModel,
) -> Iterator[sp.Expr]:
    """Yield the powers and coefficients of the first terms of log f at `endpoint` of the
    support.
    """
    x, assumptions = sample.variable, model.assumptions
    distance = (-x if endpoint.is_infinite else x - endpoint) * (1 if side == "+" else -1)
    leading_term = find_leading_order(piece.density, x, endpoint, side, assumptions)
    if leading_term and not leading_term.exponential:
        yield from (leading_term.power, leading_term.log_power, leading_term.coefficient)
        if leading_term.log_power != 0:
            return
        remainder = piece.density / (leading_term.coefficient * distance**leading_term.power) - 1
    else:
        remainder = compute_log(refine_branches(piece.density, model.domain), model.domain)
    for _ in range(_MAX_SERIES_TERMS):
        leading_term = find_leading_order(remainder, x, endpoint, side, assumptions)
        if leading_term and leading_term.exponential:
            sign = assumptions.find_sign(leading_term.coefficient) or 1
            remainder = sp.log(sign * remainder)
            continue
        if not leading_term:
            return
        yield from (leading_term.power, leading_term.coefficient)
        if compute_cost(leading_term.coefficient) > MAX_FUNCTIONAL_COST:
            return
        if leading_term.log_power not in (0, 1):
            return
        size = sp.log(distance) * (1 if endpoint.is_infinite else -1)
        remainder -= (
            leading_term.coefficient * distance**leading_term.power * size**leading_term.log_power
        )

"""Likelihood signatures at real parameter values, where a breakpoint or support endpoint passes
x.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import sympy as sp

from symstat.algebra.derivative import compute_derivative
from symstat.algebra.limits import compute_limit
from symstat.algebra.monotonicity import find_extremum, find_monotonic_direction
from symstat.algebra.refine import compute_log
from symstat.algebra.separation_of_variables import VariableSeparator
from symstat.algebra.simplify import is_zero
from symstat.engine.step import Chain, Sentence, make_relation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.models.parameter_space import ParameterSpace
from symstat.models.univariate_sample import UnivariateSample
from symstat.numeric.test_points.probes import build_parameter_probes
from symstat.probability.separation import list_parametric_endpoints, separate_log_density
from symstat.theory.sufficiency.likelihood_signature import (
    LikelihoodSignature,
    LogDensitySection,
    make_log_density_label,
)


def iter_breakpoint_signatures(
    sample: UnivariateSample, model: StatisticalModel
) -> Iterator[LikelihoodSignature]:
    """Yield a signature for each parameter that moves a breakpoint of the density across x."""
    family, x = sample.family, sample.variable
    if not family.continuous:
        return
    if len(family.pieces) == 1:
        yield from _iter_absolute_value_signatures(sample, model)
    boundaries = [
        left.high
        for left, right in zip(family.pieces, family.pieces[1:], strict=False)
        if left.high == right.low and left.density != right.density
        if 0 not in (left.density, right.density)
    ]
    for theta in model.parameters:
        moving_boundaries = [boundary for boundary in boundaries if boundary.has(theta)]
        if not moving_boundaries or theta.is_integer:
            continue
        argument = _describe_nonsmooth_point(
            theta, make_relation(moving_boundaries[0], "=", x), sample, model
        )
        # With breakpoints that move differently, such as ±θ, two observations can be
        # indistinguishable.
        if any((boundary - moving_boundaries[0]).has(theta) for boundary in moving_boundaries):
            yield LikelihoodSignature(theta, None, argument)
        elif _is_bounded_by_data(theta, model):
            yield _find_triangular_signature(theta, sample, model) or LikelihoodSignature(
                theta, None, argument
            )
        elif _can_cover_support(moving_boundaries[0], [theta], sample, model) or (
            not _list_moving_endpoints(model)
            and _can_cover_support(moving_boundaries[0], model.parameters, sample, model)
        ):
            yield LikelihoodSignature(theta, x, argument)
        else:
            yield _clip_to_breakpoint_range(
                LikelihoodSignature(theta, None, argument), moving_boundaries[0], sample, model
            )


def _list_moving_endpoints(model: StatisticalModel) -> list[sp.Expr]:
    return [
        endpoint
        for sample in model.samples
        for endpoint in list_parametric_endpoints(sample, model)
    ]


def _is_bounded_by_data(theta: sp.Symbol, model: StatisticalModel) -> bool:
    """Return whether the data bound `theta`, so that a breakpoint may not reach every
    observation.
    """
    return any(endpoint.has(theta) for endpoint in _list_moving_endpoints(model))


def _find_triangular_signature(
    theta: sp.Symbol, sample: UnivariateSample, model: StatisticalModel
) -> LikelihoodSignature | None:
    """Return a signature for two linear pieces that vanish at endpoints moving in the same
    direction.
    """
    family, x, assumptions = sample.family, sample.variable, model.assumptions
    endpoints = (family.low, family.high)
    if len(family.pieces) != 2 or {
        find_monotonic_direction(e, theta, assumptions) for e in endpoints
    } not in ({1}, {-1}):
        return None
    for piece, endpoint in zip(family.pieces, endpoints, strict=True):
        if not is_zero(compute_derivative(piece.density / (x - endpoint), x), model.domain):
            return None
    argument = make_sentence(
        "As a function of {}, continued beyond the values that the sample allows, {} is singular "
        "exactly where the endpoint {} or {} on the same side as the observation equals it.",
        theta,
        make_log_density_label(sample, model),
        *endpoints,
    )
    return LikelihoodSignature(theta, x, argument)


def _clip_to_breakpoint_range(
    signature: LikelihoodSignature,
    boundary: sp.Expr,
    sample: UnivariateSample,
    model: StatisticalModel,
) -> LikelihoodSignature:
    """Clip `signature` to the range of a single breakpoint, if observations outside it give one
    ratio.
    """
    family, x, assumptions = sample.family, sample.variable, model.domain.make_strict()
    if len(family.pieces) != 2 or _list_moving_endpoints(model):
        return signature
    term, followup_lines = x, []
    for side, piece, clip in ((-1, family.pieces[0], sp.Max), (1, family.pieces[1], sp.Min)):
        if _can_reach_endpoint(boundary, side, model.parameters, sample, model):
            continue
        extremum = find_extremum(boundary, side, model.parameters, model.assumptions)
        if extremum is None or not model.space.has_linear_bounds():
            return signature
        derivative = compute_derivative(compute_log(piece.density, assumptions), x)
        if any(
            p.is_integer or not is_zero(compute_derivative(derivative, p), assumptions)
            for p in model.parameters
        ):
            return signature
        term = clip(term, extremum)
        explanation = (
            "That point never equals an observation with {}, and all such observations give the "
            "same ratio."
        )
        followup_lines.append(
            make_sentence(explanation, make_relation(x, ">" if side > 0 else "<", extremum))
        )
    return LikelihoodSignature(
        signature.parameter, term, signature.argument, followup_lines=tuple(followup_lines)
    )


def _iter_absolute_value_signatures(
    sample: UnivariateSample, model: StatisticalModel
) -> Iterator[LikelihoodSignature]:
    """Yield a signature for a term |u(x) + b(θ)|, whose breakpoint covers the support if b is onto
    ℝ.
    """
    absolute_values = separate_log_density(sample, model).mixed_terms.atoms(sp.Abs)
    for theta in model.parameters:
        splitter = VariableSeparator((theta,), (sample.variable,), model.domain.make_strict())
        arguments = [
            absolute_value.args[0]
            for absolute_value in absolute_values
            if splitter.is_mixed(absolute_value)
        ]
        summands = (
            splitter.separate_sum(arguments[0])
            if len(arguments) == 1 and not theta.is_integer
            else None
        )
        if summands and not _is_bounded_by_data(theta, model):
            extrema = [
                find_extremum(summands[0], side, [theta], model.assumptions) for side in (-1, 1)
            ]
            covers_support = (
                extrema == [-sp.oo, sp.oo]
                and ParameterSpace((theta,), model.assumptions).has_linear_bounds()
            )
            argument = _describe_nonsmooth_point(
                theta, make_relation(arguments[0], "=", 0), sample, model
            )
            yield LikelihoodSignature(theta, summands[1] if covers_support else None, argument)


def _describe_nonsmooth_point(
    theta: sp.Symbol, where: Chain, sample: UnivariateSample, model: StatisticalModel
) -> Sentence:
    return make_sentence(
        "As a function of {}, {} fails to be differentiable exactly where {}, and that point "
        "depends on the observation.",
        theta,
        make_log_density_label(sample, model),
        where,
    )


def _can_cover_support(
    point: sp.Expr,
    parameters: Sequence[sp.Symbol],
    sample: UnivariateSample,
    model: StatisticalModel,
) -> bool:
    """Return whether `point` can take every value in the support as `parameters` vary."""
    return all(_can_reach_endpoint(point, side, parameters, sample, model) for side in (-1, 1))


def _can_reach_endpoint(
    point: sp.Expr,
    side: int,
    parameters: Sequence[sp.Symbol],
    sample: UnivariateSample,
    model: StatisticalModel,
) -> bool:
    """Return whether `point` can reach the upper (`side` 1) or lower (−1) endpoint of the
    support.
    """
    assumptions, endpoint = model.assumptions, sample.family.high if side > 0 else sample.family.low
    if not ParameterSpace(model.parameters, assumptions).has_linear_bounds():
        return False
    extremum, endpoint_extremum = (
        find_extremum(expr, side, parameters, assumptions) for expr in (point, endpoint)
    )
    if extremum is None or endpoint_extremum is None:
        return False
    return extremum == side * sp.oo or bool(
        assumptions.decide(sp.Ge(side * extremum, side * endpoint_extremum))
    )


def find_endpoint_signature(section: LogDensitySection) -> LikelihoodSignature | None:
    """Return a signature if f tends to 0 or ∞ at an endpoint that covers the support.

    Then log f is singular as the endpoint passes x. Cancel what two samples have in common, and
    move the endpoint inwards. The first remaining observation that it reaches is the only one
    singular there, provided that the other endpoint does not move inwards.
    """
    theta, sample, model, piece = section.theta, section.sample, section.model, section.piece
    x, assumptions = sample.variable, model.assumptions
    if len(sample.family.pieces) > 1 or piece.discrete or sample.covariates:
        return None
    (test_point,) = build_parameter_probes(model, 1)
    for side, endpoint, other in ((1, piece.high, piece.low), (-1, piece.low, piece.high)):
        monotonicity = (
            find_monotonic_direction(endpoint, theta, assumptions) if endpoint.has(theta) else None
        )
        if not monotonicity or (
            other.has(theta) and find_monotonic_direction(other, theta, assumptions) != monotonicity
        ):
            continue
        if not _can_reach_endpoint(endpoint, -side, [theta], sample, model):
            continue
        density, endpoint_value = piece.density.xreplace(test_point), endpoint.xreplace(test_point)
        density_limit = compute_limit(
            density, x, endpoint_value, "-" if side > 0 else "+", assumptions
        )
        if density_limit in (0, sp.oo) and section.splitter.assumptions.is_positive(piece.density):
            argument = make_sentence(
                "As a function of {}, {} is analytic until the endpoint {} reaches the "
                "observation, and there it is unbounded.",
                theta,
                make_log_density_label(sample, model),
                endpoint,
            )
            return LikelihoodSignature(theta, x, argument)
    return None

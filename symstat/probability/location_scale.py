"""Location and scale: a Z = (u(X) − m(θ))/s(θ) whose distribution is free of the parameters."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.derivative import compute_derivative
from symstat.algebra.equations import find_roots
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.refine import compute_log, expand_log, refine_branches
from symstat.algebra.separation_of_variables import VariableSeparator
from symstat.algebra.simplify import compute_cost, is_zero, simplify
from symstat.calculus.inequalities import make_bound_conditions
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.numeric.density import compute_log_density
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.test_points.probes import build_parameter_probes, build_support_probes
from symstat.probability.separation import separate_log_density
from symstat.records import record

_MAX_CANDIDATES = 40


@record
class LocationScaleForm:
    """`pivot` = coefficient·scale(x) + intercept has a distribution free of the parameters.

    `scale`, such as x or log x, is an increasing function with no parameter in it.
    """

    scale: sp.Expr
    coefficient: sp.Expr
    intercept: sp.Expr

    @property
    def pivot(self) -> sp.Expr:
        return self.coefficient * self.scale + self.intercept


@lru_cache(maxsize=64)
def find_location_scale_form(
    sample: UnivariateSample, model: StatisticalModel
) -> LocationScaleForm | None:
    """Return the location, scale or location-scale form of `sample`, if it can be proved."""
    family = sample.family
    if not family.continuous or sample.covariates or any(p.is_integer for p in model.parameters):
        return None
    x, y = sample.variable, sp.Dummy("y", real=True)
    for scale, inverse_scale in _iter_scales(family, y, model):
        forms = _iter_pivot_candidates(family, y, scale, inverse_scale, model)
        for form in sorted(dict.fromkeys(forms), key=compute_cost)[:_MAX_CANDIDATES]:
            coefficient, intercept = compute_derivative(form, y), form.xreplace({y: sp.S.Zero})
            inverse = inverse_scale.xreplace({y: (y - intercept) / coefficient})
            if _is_numerically_pivotal(
                coefficient * scale + intercept, inverse, y, sample, model
            ) and _is_pivotal(coefficient * scale + intercept, x, family, model):
                return LocationScaleForm(
                    scale,
                    simplify(coefficient, model.assumptions),
                    simplify(intercept, model.assumptions),
                )
    return None


def _iter_scales(
    family: Family, y: sp.Symbol, model: StatisticalModel
) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Yield each candidate scale u(x), with x as a function of `y` = u(x).

    The candidates are logarithms, and functions that occur in the density.
    """
    x, low, high = family.variable, family.low, family.high
    yield x, y
    fixed = [
        not (endpoint.is_infinite or model.has_parameter(endpoint)) for endpoint in (low, high)
    ]
    origins = [low] * fixed[0] + [sp.S.Zero] * (low != 0 and model.domain.is_positive(x))
    for origin in origins:
        yield sp.log(x - origin), origin + sp.exp(y)
    if fixed[1]:
        yield -sp.log(high - x), high - sp.exp(-y)
    if all(fixed):
        yield sp.log((x - low) / (high - x)), (low + high * sp.exp(y)) / (1 + sp.exp(y))
    if model.domain.is_positive(x - 1):
        yield sp.log(sp.log(x)), sp.exp(sp.exp(y))
    if low == 0 and high == 1:
        yield -sp.log(-sp.log(x)), sp.exp(-sp.exp(-y))
    subexpressions = family.density.atoms(sp.Function, sp.Pow, sp.Add)
    parameter_free = (u for u in subexpressions if u.has(x) and not model.has_parameter(u))
    mixed = separate_log_density(UnivariateSample.create(family, sp.S.One), model).mixed_terms
    for scale in sp.ordered(
        u for u in parameter_free if mixed.has(u) and u not in (sp.log(x), sp.exp(x))
    ):
        trend = (
            find_monotonic_direction(scale, x, model.domain)
            if compute_derivative(scale, x).has(x)
            else None
        )
        inverse_scale = find_roots(trend * scale - y, x, Assumptions()) if trend else None
        if inverse_scale and len(inverse_scale) == 1:
            yield trend * scale, inverse_scale[0]


def _iter_pivot_candidates(
    family: Family, y: sp.Symbol, scale: sp.Expr, inverse_scale: sp.Expr, model: StatisticalModel
) -> Iterator[sp.Expr]:
    """Yield linear forms in `y` from the endpoints, breakpoints and subexpressions of the
    density.
    """
    x, assumptions = family.variable, model.assumptions.make_strict()
    endpoints = dict.fromkeys(
        endpoint for piece in family.pieces for endpoint in (piece.low, piece.high)
    )
    locations = [scale.subs(x, endpoint) for endpoint in endpoints if not endpoint.is_infinite]
    locations = [
        location for location in locations if not location.has(sp.zoo, sp.oo, -sp.oo, sp.nan)
    ]
    for location in locations:
        widths = [other - location for other in locations if other != location]
        yield from ((y - location) / width for width in (sp.S.One, *widths))
        yield from [y / location] * model.has_parameter(location)
    separator = VariableSeparator(model.parameters, (y,), assumptions)
    interior = model.domain.make_strict()
    for piece in family.pieces:
        log_density = compute_log(refine_branches(piece.density, interior), interior)
        transformed = expand_log(
            log_density.xreplace({scale: y}).subs(x, inverse_scale), assumptions
        )
        for part in _iter_mixed_parts(transformed, separator):
            yield from _iter_linear_forms(part, y, assumptions)
    for theta in model.parameters:
        yield from (y - theta, y / theta, y * theta)


def _iter_mixed_parts(expr: sp.Expr, separator: VariableSeparator) -> Iterator[sp.Expr]:
    for node in sp.preorder_traversal(expr):
        if isinstance(node, sp.Expr) and separator.is_mixed(node):
            yield node
            if node.is_Add and len(node.args) <= 3:
                ratios = (a / b for a in node.args for b in node.args if a != b)
                yield from filter(separator.is_mixed, ratios)


def _iter_linear_forms(part: sp.Expr, y: sp.Symbol, assumptions: Assumptions) -> Iterator[sp.Expr]:
    """Yield `part` if linear in `y`, its root if a power of a linear form, or its logarithm."""
    constant, varying = part.as_coeff_Mul()[1].as_independent(y, as_Add=False)
    base, power = varying.args if varying.is_Pow else (varying, sp.S.One)
    base = base.args[0] if isinstance(base, sp.Abs) else base
    forms = [constant ** (1 / power) * base] if not power.has(y) else []
    if varying.has(sp.exp) and not varying.is_Add:
        forms.append(compute_log(constant * varying, assumptions))
    for form in forms:
        coefficient = compute_derivative(form, y)
        if coefficient != 0 and not coefficient.has(y) and not form.has(sp.Abs(y), sp.I):
            yield refine_branches(
                -form if coefficient.could_extract_minus_sign() else form, assumptions
            )


def _is_numerically_pivotal(
    pivot: sp.Expr,
    inverse: sp.Expr,
    z: sp.Symbol,
    sample: UnivariateSample,
    model: StatisticalModel,
) -> bool:
    """Check numerically that the density of `pivot` is the same at three values of θ."""
    probes = build_parameter_probes(model, 3)
    xs = np.array(
        [float(p[sample.variable]) for p in build_support_probes(sample, model, probes[0], 3)]
    )
    first, *others = ({symbol: float(v) for symbol, v in probe.items()} for probe in probes)
    zs = evaluate(pivot, first | {sample.variable: xs})
    jacobian = compute_derivative(inverse, z)

    def evaluate_log_density(values: dict[sp.Symbol, float]) -> np.ndarray:
        point = values | {z: zs}
        with np.errstate(all="ignore"):
            original = compute_log_density(sample.family, values, evaluate(inverse, point))
            return np.asarray(original + np.log(np.abs(evaluate(jacobian, point))))

    reference = evaluate_log_density(first)
    return all(
        np.allclose(reference, evaluate_log_density(values), rtol=1e-6, atol=1e-6)
        for values in others
    )


def _is_pivotal(pivot: sp.Expr, x: sp.Symbol, family: Family, model: StatisticalModel) -> bool:
    """Return whether the density of Z and the endpoints of its pieces are proved free of θ."""
    assumptions, jacobian = model.domain.make_strict(), compute_derivative(pivot, x)
    for piece in family.pieces:
        endpoints = [endpoint for endpoint in (piece.low, piece.high) if not endpoint.is_infinite]
        interior = assumptions.add_conditions(*make_bound_conditions(x, piece.low, piece.high))
        pivot_log_density = compute_log(
            refine_branches(piece.density, interior), interior
        ) - sp.log(jacobian)
        for theta in model.parameters:
            drift = -compute_derivative(pivot, theta) / jacobian
            if not is_zero(
                compute_derivative(pivot_log_density, theta)
                + drift * compute_derivative(pivot_log_density, x),
                interior,
            ):
                return False
            for endpoint in endpoints:
                location = pivot.subs(x, endpoint)
                is_infinite = location.has(sp.zoo, sp.oo, -sp.oo, sp.nan)
                if not is_infinite and not is_zero(
                    compute_derivative(location, theta), model.assumptions
                ):
                    return False
    return True

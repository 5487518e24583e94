"""The extreme, a minimum or a maximum, that corresponds to a support endpoint that moves with θ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.equations import find_roots, solve_system
from symstat.algebra.monotonicity import find_extremum, find_monotonic_direction
from symstat.algebra.sample import SampleMax, SampleMin
from symstat.algebra.separation_of_variables import VariableSeparator
from symstat.algebra.signs import extract_inequalities, list_symbol_inequalities
from symstat.algebra.simplify import is_zero, simplify
from symstat.engine.solver import DeclinedError
from symstat.models.model import StatisticalModel
from symstat.models.parameter_space import ParameterSpace
from symstat.models.univariate_sample import UnivariateSample
from symstat.probability.separation import list_parametric_endpoints
from symstat.records import record


@record
class SupportConstraint:
    """The constraint `side·statistic ≤ side·endpoint`, which holds exactly when the data are
    possible.

    `samples` are those that it constrains. `innermost_value` is the innermost value of
    `side·statistic` that any parameter allows. `minimal_statistic` is the statistic clipped at the
    innermost value of the endpoint.
    """

    statistic: sp.Expr
    endpoint: sp.Expr
    side: int
    samples: tuple[UnivariateSample, ...]
    innermost_value: sp.Expr | None
    minimal_statistic: sp.Expr | None = None

    @property
    def condition(self) -> sp.Basic:
        return (sp.Le if self.side > 0 else sp.Ge)(self.statistic, self.endpoint, evaluate=False)


@lru_cache(maxsize=64)
def list_support_constraints(model: StatisticalModel) -> tuple[SupportConstraint, ...]:
    """Return one constraint for each independent way in which the supports depend on the
    parameters.
    """
    constraints: list[SupportConstraint] = []
    has_moving_support = any(list_parametric_endpoints(f, model) for f in model.factors)
    for sample in model.samples if has_moving_support else ():
        family = sample.family
        if any(
            endpoint not in (family.low, family.high)
            for endpoint in list_parametric_endpoints(sample, model)
        ):
            raise DeclinedError("the support has a gap that depends on the parameters")
        for side, endpoint in ((1, family.high), (-1, family.low)):
            if model.has_parameter(endpoint):
                constraints = _merge_constraint(
                    constraints, _build_support_constraint(sample, side, endpoint, model), model
                )
    constraints = [
        replace(constraint, minimal_statistic=_find_minimal_statistic(constraint, model))
        for constraint in constraints
    ]
    return tuple(
        sorted(
            (_apply_coupled_bounds(e, constraints, model) for e in constraints),
            key=lambda e: e.side,
        )
    )


def _build_support_constraint(
    sample: UnivariateSample, side: int, endpoint: sp.Expr, model: StatisticalModel
) -> SupportConstraint:
    term, other = sample.variable, sample.family.low if side > 0 else sample.family.high
    if sample.observations.is_varying(endpoint):
        splitter = VariableSeparator(model.parameters, sample.covariates, model.assumptions)
        if summands := splitter.separate_sum(endpoint):
            endpoint, term, other = summands[0], term - summands[1], other - summands[1]
        elif (part := splitter.separate_product(endpoint)) and model.assumptions.is_positive(
            part.right
        ):
            endpoint, term, other = part.left, term / part.right, other / part.right
        else:
            raise DeclinedError(
                "the endpoint {} mixes the parameters with the covariates", endpoint
            )
    summary = SampleMax if side > 0 else SampleMin
    if sample.observations.is_varying(other) and not other.is_infinite:
        extremum = None
    else:
        other = -side * sp.oo if sample.observations.is_varying(other) else other
        extremum = find_extremum(side * other, -1, model.parameters, model.assumptions)
    return SupportConstraint(
        summary(term, sample.observations), endpoint, side, (sample,), extremum
    )


def _merge_constraint(
    constraints: list[SupportConstraint], new: SupportConstraint, model: StatisticalModel
) -> list[SupportConstraint]:
    """Add `new` to `constraints`, merging two that widen together by taking the outer extreme."""
    for k, old in enumerate(constraints):
        converted = _find_endpoint_map(old, new, model)
        if converted is None:
            continue
        statistic = (sp.Max if old.side > 0 else sp.Min)(
            old.statistic, converted(new.statistic), evaluate=False
        )
        samples = tuple(dict.fromkeys((*old.samples, *new.samples)))
        if new.samples[0] in old.samples:
            statistic = _find_symmetric_statistic(old, new, model) or statistic
            extremum = _find_degenerate_endpoint(old, new, model)
        else:
            inner = (
                None
                if new.innermost_value is None
                else old.side * converted(new.side * new.innermost_value)
            )
            extremum = (
                None
                if inner is None or old.innermost_value is None
                else sp.Max(old.innermost_value, inner)
            )
        endpoint = old.endpoint
        if isinstance(statistic, SampleMax):
            endpoint = simplify((old.endpoint - new.endpoint) / 2, model.assumptions)
            extremum = sp.S.Zero
        return [
            *constraints[:k],
            SupportConstraint(statistic, endpoint, old.side, samples, extremum),
            *constraints[k + 1 :],
        ]
    return [*constraints, new]


def _find_endpoint_map(
    old: SupportConstraint, new: SupportConstraint, model: StatisticalModel
) -> sp.Lambda | None:
    """Return the map from the endpoint of `new` to that of `old`, if they always widen together."""
    moving_parameters = [
        theta for theta in model.parameters if new.endpoint.has(theta) or old.endpoint.has(theta)
    ]
    value, assumptions = sp.Dummy(real=True), model.assumptions
    if not new.endpoint.has(moving_parameters[0]):
        return None
    derivative = simplify(
        old.endpoint.diff(moving_parameters[0]) / new.endpoint.diff(moving_parameters[0]),
        assumptions,
    )
    shift = simplify(old.endpoint - derivative * new.endpoint, assumptions)
    if not model.has_parameter(sp.Tuple(derivative, shift)):
        sign = assumptions.find_sign(derivative * old.side * new.side)
        if sign is None:
            raise DeclinedError("the sign of {} decides how the support changes", derivative)
        return sp.Lambda(value, derivative * value + shift) if sign > 0 else None
    if len(moving_parameters) > 1:
        if all(
            old.endpoint.has(theta) == new.endpoint.has(theta) for theta in moving_parameters
        ) and all(
            is_zero(old.endpoint.diff(theta) - derivative * new.endpoint.diff(theta), assumptions)
            for theta in moving_parameters
        ):
            raise DeclinedError(
                "the endpoints {} are tied in a way that was not resolved",
                [old.endpoint, new.endpoint],
            )
        return None
    monotonicities = [
        find_monotonic_direction(
            constraint.side * constraint.endpoint, moving_parameters[0], assumptions
        )
        for constraint in (old, new)
    ]
    if None in monotonicities or monotonicities[0] == monotonicities[1]:
        inverse = (
            find_roots(new.endpoint - value, moving_parameters[0], assumptions)
            if None not in monotonicities
            else None
        )
        image = (
            old.endpoint.subs(moving_parameters[0], inverse[0])
            if inverse and len(inverse) == 1
            else None
        )
        if image is None or not _is_monotone_on_data(image, value, new.samples[0], model):
            raise DeclinedError(
                "the endpoints {} are tied in a way that was not resolved",
                [old.endpoint, new.endpoint],
            )
        return sp.Lambda(value, image)
    return None


def _is_monotone_on_data(
    image: sp.Expr, value: sp.Symbol, sample: UnivariateSample, model: StatisticalModel
) -> bool:
    """Return whether the inverse `image` is defined and monotone at every possible observation."""
    assumptions = model.assumptions
    for side, relation, endpoint in (
        (-1, sp.Gt, sample.family.low),
        (1, sp.Lt, sample.family.high),
    ):
        extremum = find_extremum(endpoint, side, model.parameters, model.assumptions)
        if extremum is not None and not extremum.is_infinite:
            assumptions = assumptions.add_conditions(relation(value, extremum, evaluate=False))
    radicands = (p.base for p in image.atoms(sp.Pow) if not p.exp.is_integer)
    arguments = (*radicands, *(log.args[0] for log in image.atoms(sp.log)))
    return all(map(assumptions.is_positive, arguments)) and bool(
        find_monotonic_direction(image, value, assumptions)
    )


def _find_symmetric_statistic(
    upper: SupportConstraint, lower: SupportConstraint, model: StatisticalModel
) -> sp.Expr | None:
    center = simplify((upper.endpoint + lower.endpoint) / 2, model.assumptions)
    if model.has_parameter(center) or not isinstance(upper.statistic, SampleMax):
        return None
    if upper.statistic.term != lower.statistic.term:
        return None
    return upper.statistic.replace_term(sp.Abs(upper.statistic.term - center))


def _find_degenerate_endpoint(
    upper: SupportConstraint, lower: SupportConstraint, model: StatisticalModel
) -> sp.Expr | None:
    """Return the value of the endpoint at which the support degenerates to a point, or None."""
    theta = next(theta for theta in model.parameters if lower.endpoint.has(theta))
    derivative = simplify(
        upper.endpoint.diff(theta) / lower.endpoint.diff(theta), model.assumptions
    )
    point = simplify(
        (upper.endpoint - derivative * lower.endpoint) / (1 - derivative), model.assumptions
    )
    if model.has_parameter(point):
        solutions = find_roots(upper.endpoint - lower.endpoint, theta, Assumptions()) or []
        point = upper.endpoint.subs(theta, solutions[0]) if len(solutions) == 1 else point
    return None if model.has_parameter(point) else upper.side * point


def _find_minimal_statistic(
    constraint: SupportConstraint, model: StatisticalModel
) -> sp.Expr | None:
    """Return the statistic clipped to the endpoint's range, which is all that the likelihood
    identifies.
    """
    assumptions, side = model.assumptions, constraint.side
    if not ParameterSpace(model.parameters, assumptions).has_linear_bounds():
        return None
    innermost = find_extremum(side * constraint.endpoint, -1, model.parameters, assumptions)
    statistic = _round_to_endpoint_lattice(constraint, model)
    if innermost is None or statistic is None:
        return None
    if innermost == -sp.oo:
        return statistic
    if constraint.innermost_value is None:
        return None
    if not constraint.innermost_value.is_infinite:
        first = constraint.innermost_value + int(
            statistic != constraint.statistic and constraint.innermost_value.is_Integer
        )
        if assumptions.is_nonnegative(first - innermost):
            return statistic
    return (sp.Max if side > 0 else sp.Min)(statistic, side * innermost, evaluate=False)


def _apply_coupled_bounds(
    constraint: SupportConstraint,
    all_constraints: Sequence[SupportConstraint],
    model: StatisticalModel,
) -> SupportConstraint:
    """Return `constraint`, clipped where the assumptions make another endpoint bound this one.

    With a < b, samples on (0, a) and (0, b) put b above both maxima.
    """
    coupled_parameters = {theta for theta in model.parameters if constraint.endpoint.has(theta)}
    for _ in model.parameters:
        links = [
            e
            for e in (*model.assumptions.conditions, *(e.endpoint for e in all_constraints))
            if e.has(*coupled_parameters)
        ]
        coupled_parameters |= {
            theta for link in links for theta in model.parameters if link.has(theta)
        }
    group = [other for other in all_constraints if other.endpoint.has(*coupled_parameters)]
    if len(coupled_parameters) == 1 or len(group) == 1 or constraint.minimal_statistic is None:
        return constraint
    signs = {1: {"positive": True}, -1: {"negative": True}, 0: {}}
    outward_symbols = {
        other: sp.Dummy(
            real=True, **signs[model.assumptions.find_sign(other.side * other.endpoint) or 0]
        )
        for other in group
    }
    slacks = _list_endpoint_inequalities(
        outward_symbols, [theta for theta in model.parameters if theta in coupled_parameters], model
    )
    if slacks is None:
        return replace(constraint, minimal_statistic=None)
    own_symbol, lower_bounds = outward_symbols[constraint], []
    for slack in (slack for slack in slacks if slack.has(own_symbol)):
        derivatives = [
            slack.diff(endpoint) for endpoint in outward_symbols.values() if slack.has(endpoint)
        ]
        if (
            len(derivatives) < 2
            or len(set().union(*map(model.assumptions.compute_signs, derivatives))) == 1
        ):
            continue
        if len(derivatives) > 2 or not all(derivative.is_number for derivative in derivatives):
            return replace(constraint, minimal_statistic=None)
        if slack.diff(own_symbol) > 0:
            statistic_values = {
                endpoint: other.side * other.statistic
                for other, endpoint in outward_symbols.items()
            }
            lower_bounds.append(
                constraint.side
                * sp.expand(own_symbol - slack / slack.diff(own_symbol)).xreplace(statistic_values)
            )
    outermost = sp.Max if constraint.side > 0 else sp.Min
    values = (
        constraint.minimal_statistic.args
        if isinstance(constraint.minimal_statistic, outermost)
        else (constraint.minimal_statistic,)
    )
    values = tuple(dict.fromkeys((*values, *lower_bounds)))
    return (
        replace(constraint, minimal_statistic=outermost(*values, evaluate=False))
        if lower_bounds
        else constraint
    )


def _list_endpoint_inequalities(
    outward_symbols: dict[SupportConstraint, sp.Symbol],
    coupled_parameters: Sequence[sp.Symbol],
    model: StatisticalModel,
) -> list[sp.Expr] | None:
    """Return the expressions that the assumptions make nonnegative, in terms of
    `outward_symbols`.
    """
    equations = [
        constraint.side * constraint.endpoint - value
        for constraint, value in outward_symbols.items()
    ]
    solved = len(coupled_parameters) == len(equations) and solve_system(
        equations, coupled_parameters, model.assumptions
    )
    if not solved or len(solved) > 1:
        return None
    remaining_assumptions = model.assumptions.drop_conditions_on(*coupled_parameters)
    inequalities = chain(
        extract_inequalities(model.assumptions.conditions),
        *map(list_symbol_inequalities, coupled_parameters),
    )
    substituted = (
        sp.Ge(i.difference.xreplace(solved[0]), 0, evaluate=False)
        for i in inequalities
        if i.difference.has(*coupled_parameters)
    )
    return [
        inequality.difference
        for inequality in extract_inequalities(
            remaining_assumptions.remove_implied_conditions(substituted)
        )
    ]


def _round_to_endpoint_lattice(
    constraint: SupportConstraint, model: StatisticalModel
) -> sp.Expr | None:
    """Return the statistic, rounded if the endpoint takes only integer values, or None."""
    moving_parameters = [theta for theta in model.parameters if constraint.endpoint.has(theta)]
    discrete = [sample.family.discrete for sample in constraint.samples]
    if not all(theta.is_integer for theta in moving_parameters):
        return None if any(discrete) else constraint.statistic
    if any(
        isinstance(c, sp.Ne) and c.has(*moving_parameters) for c in model.assumptions.conditions
    ):
        return None
    if not constraint.endpoint.is_integer or not any(
        abs(constraint.endpoint.diff(theta)) == 1 for theta in moving_parameters
    ):
        return None
    if all(discrete):
        return constraint.statistic if constraint.statistic.is_integer else None
    return (sp.ceiling if constraint.side > 0 else sp.floor)(constraint.statistic, evaluate=False)

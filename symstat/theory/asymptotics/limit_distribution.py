"""Consistency and the normal limit of the MLE."""

from __future__ import annotations

import pkgutil
from collections.abc import Sequence
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Factors, Hat, make_difference, make_label
from symstat.algebra.functions import Law
from symstat.algebra.limits import LimitSide, compute_limit
from symstat.algebra.simplify import is_zero, simplify
from symstat.calculus.singularities import list_pole_conditions
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import (
    BriefForm,
    Chain,
    Check,
    Line,
    Step,
    make_equation,
    make_relation,
    make_sentence,
)
from symstat.models.family import Family, Piece
from symstat.models.model import NotUnivariateError, StatisticalModel
from symstat.records import record
from symstat.theory.information import FisherInformation, convert_to_matrix
from symstat.theory.inverse import compute_inverse, compute_piecewise_determinant
from symstat.theory.regularity import Regularity, RegularityConditions
from symstat.verification.asymptotics import check_covariance

_CHAIN_RULE = "symstat.theory.indexed.chains:derive_normal_limit_of_chain"


@record
class NormalLimit:
    """The parameters whose estimates are asymptotically normal, and their covariance matrix.

    `unit` is their information divided by the number of observations.
    """

    parameters: tuple[sp.Symbol, ...]
    unit: sp.ImmutableMatrix
    covariance: sp.ImmutableMatrix


@record
class MleLimitDistribution(Goal[NormalLimit | Nonexistent]):
    """The limiting distribution of √n(θ̂ − θ), where n counts all the observations."""

    model: StatisticalModel

    def list_rules(self) -> Sequence[Rule[Any, NormalLimit | Nonexistent]]:
        if self.model.lag_symbols:
            # That module imports this one.
            return (pkgutil.resolve_name(_CHAIN_RULE),)
        return (derive_normal_limit_by_cramer,)

    def check(self, step: Step[NormalLimit | Nonexistent]) -> Sequence[Check]:
        distribution = step.value
        if isinstance(distribution, Nonexistent):
            return step.checks_of_uses
        return (
            check_covariance(
                self.model, distribution.parameters, distribution.covariance, step.conditions
            ),
        )


def count_observations(model: StatisticalModel) -> sp.Expr:
    if model.lag_symbols or model.indexed_parameters:
        raise NotUnivariateError(
            "this is derived only for independent units with common parameters"
        )
    return sp.Add(*(units.size for units in model.index_sets))


def make_covariance_symbol(model: StatisticalModel) -> sp.Symbol:
    if "Sigma" in model.symbols:
        return model.create_unique_symbol("V", "C")
    return sp.Symbol("Sigma")


def make_scaled_error(estimate: sp.Expr, true: sp.Expr, model: StatisticalModel) -> sp.Expr:
    count = model.index_sets[0].size if model.lag_symbols else count_observations(model)
    size = count if count.free_symbols else model.create_unique_symbol("n", "N", positive=True)
    return Factors(sp.sqrt(size), make_difference(estimate, true))


@rule("Asymptotic normality of the MLE")
def derive_normal_limit_by_cramer(
    goal: MleLimitDistribution, solver: Solver
) -> Step[NormalLimit | Nonexistent]:
    """In a regular model with nonsingular information, the likelihood equations have a consistent
    root θ̂, and √n(θ̂ − θ) tends in distribution to a normal with the inverse information as its
    covariance.
    """
    model = goal.model
    regular = solver(RegularityConditions(model))
    regular_indices = [
        k for k, theta in enumerate(model.parameters) if regular.value.find_violation(theta) is None
    ]
    lines = (
        _explain_superefficiency(model, regular)
        if regular_indices and regular.value.violations
        else []
    )
    if not regular_indices:
        _require_identified_breakpoints(model, regular.value)
        reason = make_sentence(
            "the normal limit needs a regular model, but {}", regular.value.violations[0].reason
        )
        return Step(
            Nonexistent(reason), (make_sentence("So the usual normal limit does not apply."),)
        )
    information = solver(FisherInformation(model))
    assumptions = model.assumptions.add_conditions(*information.conditions)
    parameters = tuple(model.parameters[k] for k in regular_indices)
    matrix = convert_to_matrix(
        tuple(tuple(information.value[i][j] for j in regular_indices) for i in regular_indices)
    )
    unit = (matrix / count_observations(model)).applyfunc(
        lambda e: _simplify_unit_entry(e, model, assumptions)
    )
    covariance = compute_inverse(unit, assumptions)
    if covariance is None:
        raise DeclinedError("the information is singular")
    conditions = (
        *_list_nonsingular_conditions(covariance, assumptions),
        *_list_nonzero_jump_conditions(model, regular.value),
    )
    theta = parameters[0] if len(regular_indices) == 1 else sp.Tuple(*parameters)
    estimate = Hat(theta) if len(regular_indices) == 1 else sp.Tuple(*map(Hat, parameters))
    name = make_covariance_symbol(model)
    lines += [
        make_sentence(
            "The model is regular in {}, and the information {} is {}. So at an interior point the "
            "likelihood equations have a consistent root, {}, which is the MLE whenever the root "
            "is unique (Cramér).",
            parameters,
            information,
            "positive" if len(regular_indices) == 1 else "nonsingular",
            make_relation(estimate, "->p", theta),
        ),
    ]
    proviso = (
        ""
        if model.leading_iid_factor
        else ", provided that it has a limit and no observation dominates it"
    )
    brief = None
    if len(regular_indices) == 1:
        unit_label = make_label("unit_information", theta)
        distribution = Law("normal", sp.S.Zero, covariance[0, 0])
        general = Law("normal", sp.S.Zero, 1 / unit_label)
        lines += [
            make_sentence(
                "Expand the score about {} and apply the central limit theorem. With the "
                "information per observation {}{},",
                theta,
                make_equation(unit_label, unit[0, 0]),
                proviso,
            ),
            Chain(
                make_scaled_error(estimate, theta, model),
                (("->d", general), ("=", distribution)),
                key=True,
            ),
        ]
        if model.iid and not regular.value.violations:
            text = (
                "In a regular model, a consistent root of the score equation is asymptotically "
                "normal. With {},"
            )
            unit_information = make_label("information", theta) / model.iid.size
            intro = make_sentence(text, make_equation(unit_label, unit_information))
            brief = BriefForm((intro, lines[-1]))
    else:
        vector = (
            sp.Symbol("theta")
            if "theta" not in model.symbols
            else model.create_unique_symbol("phi", "eta")
        )
        convergence = make_relation(
            make_scaled_error(Hat(vector), vector, model), "->d", Law("normal", sp.S.Zero, name)
        )
        text = (
            "Expand the score about {} and apply the central limit theorem. This gives {}, where "
            "{} is the inverse of the information per observation{}:"
        )
        lines.append(make_sentence(text, make_equation(vector, theta), convergence, name, proviso))
        lines.append(make_equation(name, covariance, key=True))
    return Step(NormalLimit(parameters, unit, covariance), tuple(lines), conditions, brief=brief)


def _simplify_unit_entry(
    entry: sp.Expr, model: StatisticalModel, assumptions: Assumptions
) -> sp.Expr:
    return entry if model.iid else simplify(entry, assumptions)


def _list_nonsingular_conditions(
    covariance: sp.ImmutableMatrix, assumptions: Assumptions
) -> tuple[sp.Basic, ...]:
    """Return the conditions that the parameters avoid each point at which the information
    vanishes.
    """
    if covariance.has(sp.Piecewise):
        return ()
    return tuple(
        dict.fromkeys(
            c for v in covariance.diagonal() for c in list_pole_conditions(v, assumptions)
        )
    )


def _require_identified_breakpoints(model: StatisticalModel, regularity: Regularity) -> None:
    """Decline unless the density's discontinuities determine every parameter that moves them."""
    breakpoints = [
        (o.parameter, o.boundary[1] if o.boundary else o.atom) for o in regularity.violations
    ]
    parameters = list(dict.fromkeys(theta for theta, point in breakpoints if point is not None))
    points = dict.fromkeys(point for _, point in breakpoints if point is not None)
    jacobian = sp.ImmutableMatrix([[point.diff(theta) for theta in parameters] for point in points])
    if len(parameters) > 1 and is_zero(
        compute_piecewise_determinant(jacobian.T * jacobian, model.assumptions), model.assumptions
    ):
        raise DeclinedError("the discontinuities of the density do not determine {}", parameters)


def _explain_superefficiency(model: StatisticalModel, regular: Step[Regularity]) -> list[Line]:
    """Explain why parameters determined by a discontinuity do not affect the limit of the
    others.
    """
    obstacles = regular.value.violations
    irregular_parameters = list(dict.fromkeys(o.parameter for o in obstacles))
    edges = list(dict.fromkeys(o.boundary for o in obstacles if o.boundary))
    is_supported = all(o.boundary for o in obstacles) and not any(
        s.covariates for s in model.samples
    )
    if not (is_supported and all(_list_one_sided_densities(*e, model) for e in edges)):
        raise DeclinedError("the normal limit needs a regular model, but {}", obstacles[0].reason)
    _require_identified_breakpoints(model, regular.value)
    return [
        make_sentence(
            "The density jumps at a point that depends on {}, and the observations nearest to "
            "it give an error of smaller order than {}. So the other parameters are estimated as "
            "if that point were known (Smith).",
            irregular_parameters,
            1 / make_scaled_error(sp.S.Zero, sp.S.Zero, model).args[0],
        )
    ]


def _list_one_sided_densities(
    family: Family, point: sp.Expr, model: StatisticalModel
) -> list[sp.Expr]:
    """Return the one-sided limits of the density at `point`, or [] unless all are finite."""
    sides: list[tuple[Piece, LimitSide]] = [
        (p, "+" if p.low == point else "-") for p in family.pieces if point in (p.low, p.high)
    ]
    limits = [
        compute_limit(p.density, family.variable, point, side, model.assumptions)
        for p, side in sides
    ]
    return [] if any(value is None or value.is_infinite for value in limits) else limits


def _list_nonzero_jump_conditions(
    model: StatisticalModel, regularity: Regularity
) -> tuple[sp.Basic, ...]:
    """Return the conditions that each jump of the density is nonzero, so that the data locate
    it.
    """
    densities = (
        _list_one_sided_densities(*o.boundary, model) for o in regularity.violations if o.boundary
    )
    jumps = (simplify(pair[0] - pair[1], model.assumptions) for pair in densities if len(pair) == 2)
    return tuple(
        c
        for jump in dict.fromkeys(jumps)
        for c in list_pole_conditions(1 / jump, model.assumptions)
    )

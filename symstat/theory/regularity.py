"""The regularity conditions for the information: differentiation under the integral sign."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import make_label
from symstat.algebra.functions import Indicator
from symstat.algebra.limits import LimitSide, compute_limit, find_leading_order
from symstat.algebra.simplify import is_zero, simplify
from symstat.calculus.integration.breakpoints import evaluate_by_cases, split_into_cells
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, check_hypotheses, rule
from symstat.engine.step import (
    Check,
    Hypothesis,
    Line,
    Sentence,
    Step,
    make_equation,
    make_sentence,
)
from symstat.models.family import Family, Piece
from symstat.models.model import StatisticalModel
from symstat.records import record
from symstat.verification.factorization import check_moving_support
from symstat.verification.information import check_irregularity

_STEP_FUNCTIONS = (sp.floor, sp.ceiling)
PIECEWISE_FUNCTIONS = (sp.Abs, sp.sign, sp.Max, sp.Min, sp.Piecewise, Indicator, *_STEP_FUNCTIONS)


@record
class RegularityViolation:
    """Why a parameter has no information.

    `boundary` is an irregular point of the density, and `atom` a point of positive probability,
    that depends on the parameter.
    """

    parameter: sp.Symbol
    reason: Sentence
    boundary: tuple[Family, sp.Expr] | None = None
    atom: sp.Expr | None = None


@record
class Regularity:
    """For a parameter without a violation, the score has mean zero and the usual theory applies.

    `breakpoint_parameters` shift a breakpoint of the density, so the log-likelihood has no second
    derivative in them. `endpoint_parameters` shift an endpoint of the support at which the density
    vanishes fast enough.
    """

    violations: tuple[RegularityViolation, ...]
    breakpoint_parameters: tuple[sp.Symbol, ...] = ()
    endpoint_parameters: tuple[sp.Symbol, ...] = ()

    def find_violation(self, *parameters: sp.Symbol) -> Sentence | None:
        """Return the reason of the first violation that concerns one of `parameters`, or None."""
        return next((o.reason for o in self.violations if o.parameter in parameters), None)

    def explain_nonsmoothness(self) -> Sentence | None:
        """Return why the log-likelihood is not smooth in every parameter, or None if it is."""
        if self.violations:
            return self.violations[0].reason
        return (
            make_sentence(
                "it is not differentiable at a point that depends on {}", self.breakpoint_parameters
            )
            if self.breakpoint_parameters
            else None
        )


@record
class RegularityConditions(Goal[Regularity]):
    """Which parameters meet the regularity conditions, given the conditions of the step."""

    model: StatisticalModel

    def list_rules(self) -> Sequence[Rule[Any, Regularity]]:
        return (derive_regularity_from_support,)

    def check(self, step: Step[Regularity]) -> Sequence[Check]:
        boundaries = dict.fromkeys(o.boundary for o in step.value.violations if o.boundary)
        witnessed = [check_irregularity(family, point, self.model) for family, point in boundaries]
        # An integer part may be constant throughout the range.
        if any(o.atom is not None and o.atom.has(*_STEP_FUNCTIONS) for o in step.value.violations):
            witnessed.append(check_moving_support(self.model))
        hypotheses = [
            _build_violation_hypothesis(o, self.model)
            for o in step.value.violations
            if not o.boundary
        ]
        return witnessed or ([check_hypotheses(*dict.fromkeys(hypotheses))] if hypotheses else [])


def _build_violation_hypothesis(
    violation: RegularityViolation, model: StatisticalModel
) -> Hypothesis:
    theta = violation.parameter
    if violation.atom is None:
        return Hypothesis(
            make_sentence("the values of {} are isolated", theta), model.space.is_discrete(theta)
        )
    moves = not is_zero(violation.atom.diff(theta), model.assumptions)
    return Hypothesis(make_sentence("the point {} varies with {}", violation.atom, theta), moves)


@record
class _PieceBoundary:
    """An endpoint of a piece, with the pieces on its two sides."""

    family: Family
    point: sp.Expr
    below: Piece | None
    above: Piece | None

    @property
    def sides(self) -> list[tuple[Piece, LimitSide]]:
        both: list[tuple[Piece | None, LimitSide]] = [(self.below, "-"), (self.above, "+")]
        return [(piece, side) for piece, side in both if piece is not None]


@rule("Regularity conditions")
def derive_regularity_from_support(goal: RegularityConditions, solver: Solver) -> Step[Regularity]:
    """Leibniz's rule has a term for each point that moves, which vanishes if f is continuous there.

    Where f falls to zero, the score has a variance only if it does so faster than linearly.
    """
    model = goal.model
    violations = [
        RegularityViolation(
            theta,
            make_sentence(
                "{} {}, so there is no derivative with respect to it", theta, description
            ),
        )
        for theta in model.parameters
        if (description := _describe_discreteness(theta, model))
    ]
    lines: list[Line] = [make_sentence("The parameter {}.", o.reason) for o in violations]
    real = [theta for theta in model.parameters if not _describe_discreteness(theta, model)]
    breakpoint_parameters, endpoint_parameters, conditions = (
        list[sp.Symbol](),
        list[sp.Symbol](),
        list[sp.Basic](),
    )
    for boundary in (
        boundary
        for factor in model.factors
        for boundary in _iter_boundaries(factor.family, model.assumptions)
    ):
        dependencies = [theta for theta in real if boundary.point.has(theta)]
        if not dependencies:
            continue
        required_conditions, clause = _classify_boundary(boundary, dependencies, model.assumptions)
        if required_conditions is None:
            atom = any(piece.discrete for piece, _ in boundary.sides)
            where = (None, boundary.point) if atom else ((boundary.family, boundary.point), None)
            violations += [RegularityViolation(theta, clause, *where) for theta in dependencies]
            lines.append(
                make_sentence("The regularity conditions fail for {}: {}.", dependencies, clause)
            )
        else:
            (breakpoint_parameters if len(boundary.sides) == 2 else endpoint_parameters).extend(
                dependencies
            )
            conditions += required_conditions
            lines.append(
                make_sentence(
                    "Here {}, so differentiation under the integral sign is valid.", clause
                )
            )
    varying = [v for factor in model.factors for v in factor.observations.variables]
    densities = sp.Tuple(*(piece.density for s in model.factors for piece in s.family.pieces))
    smoothness_conditions = model.assumptions.remove_implied_conditions(
        c for c in iter_smoothness_conditions(densities, real) if not c.has(*varying)
    )
    if smoothness_conditions:
        lines.append(
            make_sentence("The density can be differentiated only where {}.", smoothness_conditions)
        )
        conditions += smoothness_conditions
    affected = {*breakpoint_parameters, *endpoint_parameters, *(o.parameter for o in violations)}
    if smooth_parameters := [theta for theta in real if theta not in affected]:
        discrete = all(factor.family.discrete for factor in model.factors)
        lines.append(
            make_sentence(
                "The support does not depend on {}, and the {} is smooth in {}.",
                smooth_parameters,
                "mass function" if discrete else "density",
                "it" if len(smooth_parameters) == 1 else "them",
            )
        )
    value = Regularity(
        tuple(violations),
        tuple(dict.fromkeys(breakpoint_parameters)),
        tuple(dict.fromkeys(endpoint_parameters)),
    )
    return Step(
        value,
        tuple(lines),
        model.assumptions.remove_implied_conditions(conditions),
        routine=not (affected or smoothness_conditions),
    )


def _describe_discreteness(theta: sp.Symbol, model: StatisticalModel) -> str | None:
    """Return a phrase that says why the values of `theta` are isolated, or None."""
    if model.space.list_values(theta):
        return "has finitely many possible values"
    return "is an integer" if theta.is_integer else None


def iter_smoothness_conditions(
    expr: sp.Basic, parameters: Sequence[sp.Symbol]
) -> Iterator[sp.Basic]:
    """Yield conditions that keep `parameters` off the breakpoints and jumps of `expr`."""
    for node in sp.ordered(expr.atoms(*PIECEWISE_FUNCTIONS)):
        if isinstance(node, _STEP_FUNCTIONS):
            pairs = [(node.args[0], node)]
        elif isinstance(node, Indicator):
            pairs = [test.args for test in sp.ordered(node.atoms(sp.Rel))]
        elif isinstance(node, sp.Piecewise):
            # A single-point case only fills a removable singularity.
            pairs = [test.args for test in sp.ordered(node.atoms(sp.Lt, sp.Le, sp.Gt, sp.Ge))]
        else:
            pairs = list(combinations(node.args, 2)) or [(node.args[0], sp.S.Zero)]
        for pair in pairs:
            if any(side.has(*parameters) for side in pair):
                yield sp.Ne(*sorted(pair, key=lambda side: side.is_number), evaluate=False)


def simplify_on_smooth_region(expr: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Simplify the derivative `expr`, given that `assumptions` exclude its breakpoints."""
    squares = (p for p in expr.atoms(sp.Pow) if isinstance(p.base, sp.sign) and p.exp.is_even)
    expr = expr.xreplace({p: sp.S.One for p in squares if assumptions.is_nonzero(p.base.args[0])})
    derivatives = (d for d in expr.atoms(sp.Derivative) if isinstance(d.expr, _STEP_FUNCTIONS))
    zeros = dict.fromkeys((*derivatives, *expr.atoms(sp.DiracDelta)), sp.S.Zero)
    expr = expr.xreplace(zeros).replace(lambda e: isinstance(e, sp.Subs), lambda e: e.doit())
    return expr.replace(sp.Heaviside, lambda z, *_: Indicator(z > 0))


def _iter_boundaries(family: Family, assumptions: Assumptions) -> Iterator[_PieceBoundary]:
    def split_pieces(case_assumptions: Assumptions) -> list[Piece]:
        intervals = (piece for piece in family.pieces if not piece.discrete)
        return [
            c.piece
            for p in intervals
            for c in split_into_cells(p, family.variable, sp.S.One, case_assumptions)
        ]

    smooth = [
        piece
        for case in evaluate_by_cases(split_pieces, (family.low, family.high), assumptions)
        for piece in case.outcome
    ]
    for point in dict.fromkeys(
        endpoint for piece in smooth for endpoint in (piece.low, piece.high)
    ):
        below = next((piece for piece in smooth if piece.high == point), None)
        above = next((piece for piece in smooth if piece.low == point), None)
        yield _PieceBoundary(family, point, below, above)
    for piece in family.pieces:
        if piece.discrete:
            yield from (
                _PieceBoundary(family, endpoint, piece, None)
                for endpoint in dict.fromkeys((piece.low, piece.high))
            )


def _classify_boundary(
    boundary: _PieceBoundary, dependencies: list[sp.Symbol], assumptions: Assumptions
) -> tuple[tuple[sp.Basic, ...] | None, Sentence]:
    """Return the conditions under which `boundary` is regular, or None if never, and the reason."""
    x = boundary.family.variable
    at = make_equation(x, boundary.point)
    if any(piece.discrete for piece, _ in boundary.sides):
        return None, make_sentence(
            "the point {}, which has positive probability, depends on {}", at, dependencies
        )
    if len(boundary.sides) == 2:
        left, right = (
            compute_limit(p.density, x, boundary.point, side, assumptions)
            for p, side in boundary.sides
        )
        if left is not None and right is not None and not (left.is_infinite or right.is_infinite):
            if not is_zero(left - right, assumptions):
                return None, make_sentence(
                    "the density jumps at {}, which depends on {}", at, dependencies
                )
            return (), make_sentence(
                "the density is not differentiable at {}, which depends on {}, but it is "
                "continuous there",
                at,
                dependencies,
            )
    moves = make_sentence(
        "the {} {} depends on {}",
        "endpoint of the support at" if len(boundary.sides) == 1 else "point",
        at,
        dependencies,
    )
    required_conditions, orders = [], []
    for piece, side in boundary.sides:
        order = find_leading_order(piece.density, x, boundary.point, side, assumptions)
        if order is None:
            raise DeclinedError("{}, and the order of the density there could not be found", moves)
        if order.exponential < 0:
            continue
        distance = (x - boundary.point) * (1 if side == "+" else -1)
        power = simplify(order.power, assumptions)
        if assumptions.is_nonpositive(power):
            return None, make_sentence("{}, and the density does not vanish there", moves)
        orders.append(distance**power)
        if assumptions.is_nonpositive(power - 1) and assumptions.is_nonnegative(
            order.log_power + 1
        ):
            return None, make_sentence(
                "{}, and the density vanishes there only like {}, so the score has no variance",
                moves,
                orders[-1],
            )
        required_conditions.append(sp.Gt(power, 1, evaluate=False))
    density = make_label("density", x)
    if not orders:
        return (), make_sentence("{}, but {} vanishes there faster than any power", moves, density)
    stated = assumptions.remove_implied_conditions(required_conditions)
    when = make_sentence(" if {}", stated) if stated else ""
    return stated, make_sentence(
        "{}, but {} vanishes there like {}, faster than linearly{}",
        moves,
        density,
        orders[-1],
        when,
    )

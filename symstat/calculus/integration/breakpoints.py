"""Splitting a range at the breakpoints of an integrand, with a case for each order of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Generic, TypeVar

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.equations import find_roots
from symstat.algebra.limits import find_sign_near
from symstat.algebra.refine import refine_branches
from symstat.calculus.inequalities import make_bound_conditions
from symstat.calculus.integration.inversion import OpenInterval, find_interior_zero
from symstat.calculus.integration.monomials import is_small_natural
from symstat.calculus.piecewise import BRANCHING_NODES, Segment, split_piecewise
from symstat.engine.solver import DeclinedError
from symstat.models.family import Piece
from symstat.records import record

T = TypeVar("T")

_MAX_CASE_DEPTH = 6


@record
class IntegrationCell:
    """A piece on which both the density and the function to average are single formulas."""

    piece: Piece
    integrand: sp.Expr


@record
class OrderingCase(Generic[T]):
    """The `outcome` for one order of the breakpoints.

    `when` states that order, and `provided` states that they lie inside the range.
    """

    outcome: T
    when: tuple[sp.Basic, ...] = ()
    provided: tuple[sp.Basic, ...] = ()


class _UndecidedPositionError(Exception):
    """It is undecided whether a breakpoint lies on the inner side of `endpoint`."""

    def __init__(self, condition: sp.Basic, endpoint: sp.Expr) -> None:
        self.condition, self.endpoint = condition, endpoint


def evaluate_by_cases(
    compute: Callable[[Assumptions], T],
    outer_endpoints: tuple[sp.Expr, ...],
    assumptions: Assumptions,
    depth: int = 0,
) -> list[OrderingCase[T]]:
    """Call `compute` for each order of the breakpoints, assumed to lie within `outer_endpoints`."""
    try:
        return [OrderingCase(compute(assumptions))]
    except _UndecidedPositionError as error:
        condition, endpoint = error.condition, error.endpoint
    if depth == _MAX_CASE_DEPTH:
        raise DeclinedError(
            "the points where the integrand changes formula could not be put in order"
        )
    if endpoint in outer_endpoints:
        cases = evaluate_by_cases(
            compute, outer_endpoints, assumptions.add_conditions(condition), depth + 1
        )
        return [OrderingCase(c.outcome, c.when, (condition, *c.provided)) for c in cases]
    return [
        OrderingCase(case.outcome, (side, *case.when), case.provided)
        for side in (condition, condition.negated)
        for case in evaluate_by_cases(
            compute, outer_endpoints, assumptions.add_conditions(side), depth + 1
        )
    ]


def split_into_cells(
    piece: Piece, x: sp.Symbol, integrand: sp.Expr, assumptions: Assumptions
) -> list[IntegrationCell]:
    """Split `piece` at every breakpoint and known pole, omitting the cells that contribute 0."""
    conditions = make_bound_conditions(x, piece.low, piece.high, piece.discrete)
    initial = Segment((piece.density, integrand), piece.low, piece.high, piece.discrete, conditions)
    return list(_list_cells(initial, x, assumptions))


def _list_cells(
    initial: Segment, x: sp.Symbol, assumptions: Assumptions
) -> Iterator[IntegrationCell]:
    split_at = partial(_split_integers if initial.discrete else _split_interval, x, assumptions)
    for segment in split_piecewise(initial, x, assumptions, split_at):
        (density, integrand), low, high = segment.factors, segment.low, segment.high
        if segment.is_point:
            mass, value = (
                refine_branches(factor.subs(x, low), assumptions) for factor in segment.factors
            )
            if mass != 0 and not (value == 0 and integrand.has(*BRANCHING_NODES)):
                yield IntegrationCell(Piece(mass, low, low, True), value)
        elif 0 not in segment.factors:
            interval = OpenInterval(x, low, high)
            pole = (
                None
                if segment.discrete
                else _find_interior_pole(density, integrand, interval, assumptions)
            )
            if pole is None:
                yield IntegrationCell(Piece(density, low, high, segment.discrete), integrand)
            else:
                yield from _list_cells(_restrict_segment(segment, x, low, pole), x, assumptions)
                yield from _list_cells(_restrict_segment(segment, x, pole, high), x, assumptions)


def _restrict_segment(segment: Segment, x: sp.Symbol, low: sp.Expr, high: sp.Expr) -> Segment:
    conditions = make_bound_conditions(x, low, high, segment.discrete)
    return Segment(segment.factors, low, high, segment.discrete, conditions)


def _is_inside(
    point: sp.Expr, interval: OpenInterval, assumptions: Assumptions, closed: bool
) -> bool:
    above, below = (sp.Ge, sp.Le) if closed else (sp.Gt, sp.Lt)
    sides = [
        (above, interval.low, point - interval.low),
        (below, interval.high, interval.high - point),
    ]
    finite = [
        (side(point, e, evaluate=False), e, distance)
        for side, e, distance in sides
        if not e.is_infinite
    ]
    if any(assumptions.decide(condition) is False for condition, _, _ in finite):
        return False
    for condition, endpoint, distance in finite:
        if not assumptions.decide(condition) and not assumptions.is_nonnegative(distance):
            raise _UndecidedPositionError(condition, endpoint)
    return True


def _split_interval(
    x: sp.Symbol, assumptions: Assumptions, segment: Segment, selector: sp.Expr
) -> list[Segment]:
    low, high = segment.low, segment.high
    interval = OpenInterval(x, low, high)
    zeros = find_roots(selector, x, interval.extend_assumptions(assumptions))
    if zeros is None:
        raise DeclinedError("the points where {} changes sign could not be found", selector)
    for zero in zeros:
        if zero not in (low, high) and _is_inside(zero, interval, assumptions, closed=False):
            left, right = (
                _restrict_segment(segment, x, low, zero),
                _restrict_segment(segment, x, zero, high),
            )
            if selector.diff(x).has(x) or not (sign := assumptions.find_sign(selector.diff(x))):
                return [left, right]
            return [left.resolve_branches(selector, -sign), right.resolve_branches(selector, sign)]
    sign = find_sign_near(selector, x, low, "+", assumptions) or find_sign_near(
        selector, x, high, "-", assumptions
    )
    if not sign:
        raise DeclinedError("the sign of {} could not be decided", selector)
    return [segment.resolve_branches(selector, sign)]


def _split_integers(
    x: sp.Symbol, assumptions: Assumptions, segment: Segment, selector: sp.Expr
) -> list[Segment]:
    low, high = segment.low, segment.high
    derivative = selector.diff(x)
    if derivative.has(x) or not (sign := assumptions.find_sign(derivative)):
        raise DeclinedError("the integers at which {} changes sign could not be found", selector)
    zero = -selector.xreplace({x: 0}) / derivative
    left, middle, right = (segment.resolve_branches(selector, side) for side in (-sign, 0, sign))
    if not _is_inside(zero, OpenInterval(x, low, high), assumptions, closed=True):
        return [right if not low.is_infinite and assumptions.is_negative(zero - low) else left]

    def is_valid_at_zero(side: Segment) -> bool:
        expected, actual = (sp.Mul(*s.factors).subs(x, zero) for s in (middle, side))
        return bool(expected == actual)

    is_integer = sp.Eq(zero, sp.floor(zero), evaluate=False)
    if is_valid_at_zero(left) or zero.is_integer is False:
        spans = [(left, low, sp.floor(zero)), (right, sp.floor(zero) + 1, high)]
    elif is_valid_at_zero(right):
        spans = [(left, low, sp.ceiling(zero) - 1), (right, sp.ceiling(zero), high)]
    elif zero.is_integer or assumptions.decide(is_integer):
        spans = [(left, low, zero - 1), (middle, zero, zero), (right, zero + 1, high)]
    else:
        raise _UndecidedPositionError(is_integer, low)
    return [
        _restrict_segment(part, x, a, b)
        for part, a, b in spans
        if (b - a).is_infinite or not assumptions.is_negative(b - a)
    ]


def _find_interior_pole(
    density: sp.Expr, integrand: sp.Expr, interval: OpenInterval, assumptions: Assumptions
) -> sp.Expr | None:
    """Return an interior zero of a denominator, a radicand or the argument of a logarithm."""
    x, interval_assumptions = interval.variable, interval.extend_assumptions(assumptions)
    for base in _list_singular_bases(sp.Tuple(density, integrand), x):
        if interval_assumptions.is_nonzero(base):
            continue
        if (zero := find_interior_zero(base, interval, assumptions)) is not None:
            return zero
        # A density is positive on its piece, so its factors cannot vanish there.
        has_external_symbols = not base.free_symbols <= density.free_symbols
        if (
            has_external_symbols
            and not base.diff(x).has(x)
            and not interval_assumptions.is_nonnegative(base)
        ):
            raise DeclinedError("it is not known whether {} vanishes inside the range", base)
    return None


@lru_cache(maxsize=256)
def _list_singular_bases(expr: sp.Basic, x: sp.Symbol) -> tuple[sp.Expr, ...]:
    nodes = sp.preorder_traversal(expr)
    singular = (
        n for n in nodes if isinstance(n, sp.log) or (n.is_Pow and not is_small_natural(n.exp))
    )
    factors = (factor for node in singular for factor in sp.Mul.make_args(node.args[0]))
    bases = (factor.base if factor.is_Pow else factor for factor in factors)
    return tuple(dict.fromkeys(base for base in bases if base.count(x) == 1))

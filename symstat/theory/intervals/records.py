"""The specification of a confidence interval, and the record that the rules return."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, Protocol, TypeAlias

import sympy as sp

from symstat.algebra.display_nodes import Factors
from symstat.algebra.limits import compute_limit
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.engine.result import Implicit
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Chain, Line, Sentence, make_relation, make_sentence
from symstat.models.model import StatisticalModel, Target
from symstat.notation.annotation_nodes import Endpoints
from symstat.numeric.posterior import ImplicitUnknown
from symstat.records import record

IntervalEndpoint: TypeAlias = sp.Expr | Implicit
Guarantee: TypeAlias = Literal["exactly", "at least", "in the limit"]

# The tail probability at which an interval with a symbolic level is checked.
_CHECKED_TAIL = sp.Rational(1, 25)


@record
class IntervalRequest:
    """An interval that misses `target` on each side with probability `tail`, or one such
    endpoint.
    """

    model: StatisticalModel
    target: Target
    tail: sp.Expr
    side: str | None = None

    @property
    def level(self) -> sp.Expr:
        return 1 - self.tail * (1 if self.side else 2)

    @property
    def parameter(self) -> sp.Symbol | None:
        """The one parameter that the target depends on."""
        present = [theta for theta in self.model.parameters if self.target.value.has(theta)]
        return present[0] if len(present) == 1 else None

    def transform_limits(self, lower: sp.Expr, upper: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """Return the endpoints for a monotone target, from those for its single parameter."""
        endpoints = (lower, upper) if self._is_target_increasing() else (upper, lower)
        return self._evaluate_target(endpoints[0]), self._evaluate_target(endpoints[1])

    def transform_clipped_limits(self, lower: sp.Expr, upper: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """Like `transform_limits`, but clip each endpoint to the parameter's range first."""
        endpoints = (lower, upper) if self._is_target_increasing() else (upper, lower)
        return self._evaluate_clipped_target(endpoints[0]), self._evaluate_clipped_target(
            endpoints[1]
        )

    def _is_target_increasing(self) -> bool:
        theta, target = self.parameter, self.target.value
        side = theta is not None and find_monotonic_direction(
            target, theta, self.model.assumptions.make_strict()
        )
        if not side:
            raise DeclinedError("{} was not shown to be monotone in one parameter", target)
        return side > 0

    def _evaluate_target(self, endpoint: sp.Expr) -> sp.Expr:
        """Return the target at `endpoint`, or its limit if it is undefined at that boundary of the
        range.
        """
        if isinstance(endpoint, sp.Piecewise):
            return sp.Piecewise(
                *((self._evaluate_target(value), when) for value, when in endpoint.args)
            )
        theta, assumptions = self.parameter, self.model.assumptions
        value, bounds = self.target.value.subs(theta, endpoint), assumptions.compute_bounds(theta)
        if value.has(sp.zoo, sp.nan) and endpoint in (bounds.low, bounds.high):
            value = compute_limit(
                self.target.value,
                theta,
                endpoint,
                "+" if endpoint == bounds.low else "-",
                assumptions,
            )
        if value is None or value.has(sp.zoo, sp.nan):
            raise DeclinedError("the target has no value at {}, which may be a limit", endpoint)
        return value

    def _evaluate_clipped_target(self, endpoint: sp.Expr) -> sp.Expr:
        if isinstance(endpoint, sp.Piecewise):
            return sp.Piecewise(
                *((self._evaluate_clipped_target(value), when) for value, when in endpoint.args)
            )
        bounds = self.model.assumptions.compute_bounds(self.parameter)
        boundary_cases = [
            (self._evaluate_target(boundary), relation(endpoint, boundary))
            for boundary, relation in ((bounds.low, sp.Le), (bounds.high, sp.Ge))
            if not (
                boundary.is_infinite
                or self.model.domain.decide(relation(endpoint, boundary)) is False
            )
        ]
        if self.model.has_parameter(sp.Tuple(*boundary_cases)):
            raise DeclinedError("the range of {} depends on another parameter", self.parameter)
        reached = [value for value, when in boundary_cases if when == sp.true]
        return (
            reached[0]
            if reached
            else sp.Piecewise(*boundary_cases, (self._evaluate_target(endpoint), True))
        )

    def fix_level(self, formula: sp.Basic) -> sp.Basic:
        """Return `formula` at a level that a numerical check can use, if the level is symbolic."""
        for symbol in self.tail.free_symbols:
            value = (_CHECKED_TAIL - self.tail.subs(symbol, 0)) / self.tail.diff(symbol)
            formula = formula.xreplace({symbol: value})
        return formula

    def fix_conditions(self, conditions: Iterable[sp.Basic]) -> tuple[sp.Basic, ...]:
        return tuple(map(self.fix_level, conditions))

    def describe(self, adjective: str = "") -> Sentence:
        """Return a phrase such as "95% confidence interval for μ"."""
        noun = f"{self.side} confidence bound" if self.side else "confidence interval"
        words = " ".join(filter(None, (adjective, noun)))
        return make_sentence("{} {} for {}", format_percent(self.level), words, self.target.value)

    def format_interval(self, lower: sp.Expr, upper: sp.Expr) -> Chain:
        """Return the interval as one formula, or the bound on the target if it has one side."""
        if self.side is None:
            return Chain(Endpoints(lower, upper), key=True)
        if self.side == "lower":
            return make_relation(self.target.value, ">=", lower, key=True)
        return make_relation(self.target.value, "<=", upper, key=True)

    def format_limits(self, lower: sp.Expr, upper: sp.Expr) -> list[Line]:
        """Return the interval in its general case, and a clause for each exceptional limit."""
        general, exceptions = [], []
        for side, limit in (("lower", lower), ("upper", upper)):
            *cases, (value, _) = limit.args if isinstance(limit, sp.Piecewise) else [(limit, True)]
            general.append(value)
            if self.side in (None, side):
                text = f"the {side} limit is {{}} if {{}}"
                exceptions += [make_sentence(text, *case) for case in cases]
        remark = [make_sentence("except that {}.", exceptions)] if exceptions else []
        return [self.format_interval(*general), *remark]


@record
class IntervalEstimate:
    """`covers` says, in the data and parameters, when implicit endpoints contain the target.

    `implicit_unknown` is the equation for an unknown in the endpoints. `inverted` is the value
    under test in
    their equations.
    """

    lower: IntervalEndpoint
    upper: IntervalEndpoint
    guarantee: Guarantee
    pivot: sp.Expr | None = None
    covers: sp.Basic | None = None
    implicit_unknown: ImplicitUnknown | None = None
    inverted: sp.Symbol | None = None


def format_percent(level: sp.Expr) -> Sentence:
    if level.is_number:
        return make_sentence(f"{float(100 * level):.10g}%")
    return make_sentence("{}%", Factors(100, level))


class HasIntervalRequest(Protocol):
    @property
    def requested(self) -> IntervalRequest: ...

"""The parameter space, and the properties of its shape that theorems require."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symstat.algebra.assumptions import Assumptions, Bounds
from symstat.algebra.intervals import split_into_intervals
from symstat.algebra.monotonicity import evaluate_at_endpoints, find_monotonic_direction
from symstat.algebra.simplify import simplify
from symstat.records import record


@record
class ParameterSpace:
    """The values of `parameters` that `assumptions` allow.

    A query about one parameter holds the others fixed. True means proved; False or None from a
    method means only that the property was not shown.
    """

    parameters: tuple[sp.Symbol, ...]
    assumptions: Assumptions

    def list_components(self, theta: sp.Symbol) -> tuple[Bounds, ...] | None:
        """Return the maximal intervals of `theta` in increasing order, or None if unknown."""
        return split_into_intervals(theta, self.assumptions)

    def list_values(self, theta: sp.Symbol) -> list[sp.Expr]:
        """Return the values of `theta` if each component is a single point, else an empty list."""
        components = self.list_components(theta) or ()
        return [c.low for c in components] if all(c.low == c.high for c in components) else []

    def is_discrete(self, theta: sp.Symbol) -> bool:
        return bool(theta.is_integer or self.list_values(theta))

    def is_connected(self, theta: sp.Symbol) -> bool:
        return not self.is_discrete(theta) and len(self.list_components(theta) or ()) == 1

    def is_uncoupled(self, theta: sp.Symbol) -> bool:
        """Return whether no condition relates `theta` to another parameter."""
        others = [other for other in self.parameters if other != theta]
        return not any(c.has(theta) and c.has(*others) for c in self.assumptions.conditions)

    def is_constrained(self) -> bool:
        """Return whether an equation ties the parameters, so that there may be no interior."""
        equations = (e for condition in self.assumptions.conditions for e in condition.atoms(sp.Eq))
        return any(not e.free_symbols.isdisjoint(self.parameters) for e in equations)

    def has_linear_bounds(self) -> bool:
        """Return whether each condition is linear in each parameter, so `bounds` misses none."""
        for condition in self.assumptions.conditions:
            if condition.has(*self.parameters) and not isinstance(condition, sp.Ne):
                if not isinstance(condition, sp.Lt | sp.Le | sp.Gt | sp.Ge):
                    return False
                difference = condition.lhs - condition.rhs
                others = Assumptions(
                    tuple(c for c in self.assumptions.conditions if c != condition)
                )
                is_linear = not any(difference.diff(t).has(t) for t in self.parameters)
                if not (is_linear or others.decide(condition)):
                    return False
        return True

    def build_interior_conditions(self) -> tuple[sp.Basic, ...]:
        """Return the conditions that exclude the boundary, where no estimate has a normal limit."""
        conditions = self.assumptions.make_strict().conditions
        strict = (c for c in conditions if not c.free_symbols.isdisjoint(self.parameters))
        return self.assumptions.remove_implied_conditions(map(_remove_union_boundary, strict))

    def build_limit_condition(self, theta: sp.Symbol, value: sp.Expr, side: int) -> sp.Basic | None:
        """Return the condition that `value` is a limit of values of `theta` on `side` of it.

        `side` is 1 for above and −1 for below. With 0 it is both: `value` is an interior point.
        """
        if (components := self.list_components(theta)) is None:
            return None
        above, below = sp.Ge if side > 0 else sp.Gt, sp.Le if side < 0 else sp.Lt
        intervals = () if theta.is_integer else (c for c in components if c.low != c.high)
        return sp.Or(*(_build_between(c, value, above, below) for c in intervals))

    def build_closure_condition(self, theta: sp.Symbol, value: sp.Expr) -> sp.Basic | None:
        """Return the condition that `value` is a value of `theta` or a limit of such values."""
        if (components := self.list_components(theta)) is None:
            return None
        if theta.is_integer and not value.is_integer:
            return sp.false if value.is_integer is False else None
        return sp.Or(*(_build_between(c, value, sp.Ge, sp.Le) for c in components))

    def contains(self, theta: sp.Symbol, value: sp.Expr) -> bool | None:
        """Return whether `value` is in the closure of the values of `theta`; None if undecided."""
        condition = self.build_closure_condition(theta, value)
        return (
            None
            if condition is None
            else self.assumptions.drop_conditions_on(theta).decide(condition)
        )

    def compute_image(self, function: sp.Expr, theta: sp.Symbol) -> Bounds | None:
        """Return the endpoints of the image of a connected `theta` under a monotone `function`."""
        components = self.list_components(theta)
        if not (components and self.is_connected(theta)):
            return None
        side = find_monotonic_direction(function, theta, self.assumptions)
        low, high = evaluate_at_endpoints(function, theta, components[0], self.assumptions)[
            :: side or 1
        ]
        return Bounds(low, high) if side and low is not None and high is not None else None

    def is_surjective(self, functions: Sequence[sp.Expr]) -> bool:
        """Return whether `functions` of full rank take every value in Euclidean space.

        That is shown if they are affine in one function of each parameter whose image is the line.
        """
        for theta in self.parameters:
            derivatives = [
                simplify(f.diff(theta), self.assumptions) for f in functions if f.has(theta)
            ]
            if not derivatives:
                continue
            others = [other for other in self.parameters if other != theta]
            ratios = (
                simplify(derivative / derivatives[0], self.assumptions)
                for derivative in derivatives
            )
            if derivatives[0].has(*others) or any(ratio.has(*self.parameters) for ratio in ratios):
                return False
            first = next(function for function in functions if function.has(theta))
            is_linear = not derivatives[0].has(theta)
            image = self.compute_image(theta if is_linear else first, theta)
            if not self.is_uncoupled(theta) or image != Bounds(-sp.oo, sp.oo):
                return False
        return True


def _build_between(
    bounds: Bounds, value: sp.Expr, above: type[sp.Rel], below: type[sp.Rel]
) -> sp.Basic:
    """Return the condition that `value` is `above` the lower endpoint and `below` the upper."""
    sides = ((above, bounds.low), (below, bounds.high))
    return sp.And(
        *(relation(value, endpoint) for relation, endpoint in sides if not endpoint.is_infinite)
    )


def _remove_union_boundary(condition: sp.Basic) -> sp.Basic:
    """Return a union without the endpoints of its parts, and without any isolated point."""
    if not isinstance(condition, sp.Or):
        return condition
    parts = (part for part in condition.args if not isinstance(part, sp.Eq))
    opened = [
        sp.And(*Assumptions().add_conditions(part).make_strict().conditions) for part in parts
    ]
    return sp.Or(*opened) if opened else condition

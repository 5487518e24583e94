"""Assumptions on symbols, stored separately because a SymPy symbol cannot carry p < 1."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import sympy as sp
from sympy.core.logic import fuzzy_and, fuzzy_not, fuzzy_or

from symstat.algebra import rational_signs
from symstat.algebra.rational_functions import list_generators
from symstat.algebra.rational_signs import BoundValue, Inequality, solve_inequality
from symstat.algebra.signs import extract_inequalities, infer_signs, list_symbol_inequalities
from symstat.records import record

_SIGNS_BY_OPERATOR = {
    ">": rational_signs.POSITIVE,
    ">=": rational_signs.NONNEGATIVE,
    "<": rational_signs.NEGATIVE,
    "<=": rational_signs.NONPOSITIVE,
    "==": rational_signs.ZERO,
    "!=": rational_signs.NONZERO,
}


@record
class Bounds:
    low: sp.Expr
    high: sp.Expr
    low_closed: bool = False
    high_closed: bool = False


@record
class Assumptions:
    """A conjunction of conditions, in addition to the assumptions of the SymPy symbols.

    A result of True is proved. False from a sign predicate means only "not proved". Signs are those
    of an expression where it is defined: 1/θ² is positive even if θ may be 0.
    """

    conditions: tuple[sp.Basic, ...] = ()

    def add_conditions(self, *conditions: sp.Basic) -> Assumptions:
        """Return new assumptions that also include `conditions`."""
        parts = (part for condition in conditions for part in _list_conjuncts(condition))
        return Assumptions(tuple(dict.fromkeys((*self.conditions, *parts))))

    def drop_conditions_on(self, *parts: Any) -> Assumptions:
        """Return the assumptions that contain none of `parts`, which are symbols or node types."""
        return Assumptions(tuple(c for c in self.conditions if not c.has(*parts)))

    def make_strict(self) -> Assumptions:
        """Return the assumptions with each inequality made strict, except those between
        integers.
        """
        strict = {sp.Ge: sp.Gt, sp.Le: sp.Lt}
        strict_conditions = (
            c
            if c.func not in strict or (c.lhs - c.rhs).is_integer
            else strict[c.func](*c.args, evaluate=False)
            for c in self.conditions
        )
        return Assumptions(tuple(strict_conditions))

    def compute_signs(self, expr: sp.Expr) -> rational_signs.Signs:
        """Return the signs of `expr`, among −1, 0 and 1, that could not be ruled out."""
        return infer_signs(sp.S.One * expr, self.conditions)

    def find_sign(self, expr: sp.Expr) -> int | None:
        first, *others = self.compute_signs(expr)
        return None if others else first

    def is_positive(self, expr: sp.Expr) -> bool:
        return self.compute_signs(expr) <= rational_signs.POSITIVE

    def is_negative(self, expr: sp.Expr) -> bool:
        return self.compute_signs(expr) <= rational_signs.NEGATIVE

    def is_nonnegative(self, expr: sp.Expr) -> bool:
        return self.compute_signs(expr) <= rational_signs.NONNEGATIVE

    def is_nonpositive(self, expr: sp.Expr) -> bool:
        return self.compute_signs(expr) <= rational_signs.NONPOSITIVE

    def is_nonzero(self, expr: sp.Expr) -> bool:
        return self.compute_signs(expr) <= rational_signs.NONZERO

    def decide(self, condition: sp.Basic | bool) -> bool | None:
        """Return True if `condition` is proved, False if its negation is, and None otherwise."""
        truth_value: bool | None = None
        if isinstance(condition, bool) or condition in (sp.true, sp.false):
            truth_value = bool(condition)
        elif condition in self.conditions:
            truth_value = True
        elif isinstance(condition, sp.And | sp.Or):
            join = fuzzy_and if isinstance(condition, sp.And) else fuzzy_or
            truth_value = join(self.decide(part) for part in condition.args)
        elif isinstance(condition, sp.Not):
            truth_value = fuzzy_not(self.decide(condition.args[0]))
        elif condition.is_Relational:
            infinite = [side for side in (condition.lhs, -condition.rhs) if side.is_infinite]
            possible = self.compute_signs(
                sum(infinite) if infinite else condition.lhs - condition.rhs
            )
            satisfying = _SIGNS_BY_OPERATOR[condition.rel_op]
            truth_value = (
                True if possible <= satisfying else None if possible & satisfying else False
            )
        return truth_value

    def compute_bounds(self, symbol: sp.Expr) -> Bounds:
        """Return the bounds of `symbol`, from the conditions that are linear in it.

        The endpoints may contain other symbols. Those of an integer are closed.
        """
        inequalities = (*extract_inequalities(self.conditions), *list_symbol_inequalities(symbol))
        solved = [s for i in inequalities if (s := self._solve_for_endpoint(i, symbol))]
        low, high = (
            self._compute_tightest_endpoint([e for s, e in solved if s == side], side)
            for side in (1, -1)
        )
        return Bounds(low.value, high.value, low.closed, high.closed)

    def _solve_for_endpoint(
        self, inequality: Inequality, symbol: sp.Expr
    ) -> tuple[int, BoundValue] | None:
        if symbol not in list_generators(inequality.difference):
            return None
        solved = solve_inequality(inequality, symbol)
        return solved if solved and not solved[1].value.has(symbol) else None

    def _compute_tightest_endpoint(self, endpoints: list[BoundValue], side: int) -> BoundValue:
        kept: list[BoundValue] = []
        for endpoint in sorted(
            rational_signs.select_tightest_bounds(endpoints, side), key=lambda e: e.closed
        ):
            if not any(
                self.is_nonnegative(side * (other.value - endpoint.value)) for other in kept
            ):
                kept = [
                    o for o in kept if not self.is_positive(side * (endpoint.value - o.value))
                ] + [endpoint]
        if not kept:
            return BoundValue(-side * sp.oo, False)
        join = sp.Max if side == 1 else sp.Min
        return BoundValue(
            join(*(endpoint.value for endpoint in kept)), all(endpoint.closed for endpoint in kept)
        )

    def remove_implied_conditions(self, conditions: Iterable[sp.Basic]) -> tuple[sp.Basic, ...]:
        """Return the normalized `conditions` that neither the assumptions nor the others imply."""
        parts = [part for condition in conditions for part in _list_conjuncts(condition)]
        kept = list(
            dict.fromkeys(self._normalize_inequality(c) for c in parts if not self.decide(c))
        )
        for condition in list(kept):
            if self.add_conditions(*(c for c in kept if c != condition)).decide(condition):
                kept.remove(condition)
        return tuple(kept)

    def _normalize_inequality(self, condition: sp.Basic) -> sp.Basic:
        """Remove factors of known sign from `condition`; solve it if it is linear in one symbol."""
        if not isinstance(condition, sp.Gt | sp.Ge | sp.Lt | sp.Le) or not extract_inequalities(
            (condition,)
        ):
            return condition
        subject, bound = condition.args
        if subject.is_Symbol and bound.free_symbols and not bound.has(subject):
            return condition
        (inequality,) = extract_inequalities((condition,))
        difference, side = sp.S.One, 1
        for factor in sp.Mul.make_args(sp.factor_terms(sp.together(inequality.difference))):
            if factor_sign := self.find_sign(factor):
                side *= factor_sign
            else:
                difference *= (
                    factor.base
                    if factor.is_Pow and factor.exp == -1 and inequality.strict
                    else factor
                )
        difference = sp.expand_mul(side * difference, deep=False)
        if difference.is_number:
            return condition
        gens = [gen for gen in list_generators(difference) if not gen.is_number]
        above, below = (sp.Gt, sp.Lt) if inequality.strict else (sp.Ge, sp.Le)
        # A dummy keeps "n > 2" from being rounded to "n ≥ 3".
        unknown = sp.Dummy(real=True)
        if len(gens) == 1 and (
            solved := solve_inequality(
                Inequality(difference.xreplace({gens[0]: unknown}), True), unknown
            )
        ):
            return (above if solved[0] == 1 else below)(gens[0], solved[1].value, evaluate=False)
        terms = sp.Add.make_args(difference)
        left = sp.Add(*(term for term in terms if not term.could_extract_minus_sign()))
        if left.is_number:
            return below(left - difference, left, evaluate=False)
        return above(left, left - difference, evaluate=False)


def _list_conjuncts(condition: sp.Basic | bool) -> list[sp.Basic]:
    if isinstance(condition, sp.And):
        return list(condition.args)
    if condition in (sp.true, sp.false):
        return [] if condition else [sp.false]
    return [condition]

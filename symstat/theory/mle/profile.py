"""Maximizing over one parameter at a time: the supremum is the supremum of the partial suprema."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile
from typing import Any

import sympy as sp

from symstat.algebra.deadline import ComputationAbortedError
from symstat.algebra.display_nodes import Hat
from symstat.algebra.sample import OrderStatistic, SampleMax, SampleMedian, SampleMin
from symstat.algebra.simplify import compute_cost
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Chain, Line, Sentence, make_equation, make_sentence
from symstat.records import record
from symstat.theory.mle.estimate import CoordinateMaximum, UnattainedSupremum
from symstat.theory.mle.least_squares import LeastSquaresSolution, solve_least_squares
from symstat.theory.mle.problem import MleProblem
from symstat.theory.mle.statistic_forms import simplify_statistic
from symstat.theory.mle.univariate_maximum import maximize_coordinate

_ORDER_SUMMARIES = (SampleMin, SampleMax, SampleMedian, OrderStatistic)
_NONSMOOTH_FUNCTIONS = (sp.Max, sp.Min, sp.Piecewise, sp.floor, sp.ceiling, *_ORDER_SUMMARIES)
_MAX_VALUE_COST = 120
_MAX_REPEATED_COST = 5


@record
class LikelihoodProfile:
    """The coordinate maxima, in order, and the remaining problem.

    If the likelihood has no maximum, `supremum` names the parameter in which it keeps increasing.
    `is_obstructed` means that a maximum was skipped because an endpoint of the range clips it.
    `least_squares` is a fit that preceded the maxima.
    """

    maxima: tuple[tuple[sp.Symbol, CoordinateMaximum], ...]
    remaining: MleProblem
    supremum: tuple[sp.Symbol, UnattainedSupremum] | None = None
    is_obstructed: bool = False
    least_squares: LeastSquaresSolution | None = None

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        first = self.least_squares.conditions if self.least_squares else ()
        return (*first, *(c for _, maximum in self.maxima for c in maximum.conditions))

    def compute_values(self, open_choice: bool = False) -> dict[sp.Symbol, sp.Expr]:
        """Return each maximizer in terms of the data and the remaining unknowns."""
        values: dict[sp.Symbol, sp.Expr] = {}
        for theta, maximum in reversed(self.maxima):
            value = theta if open_choice and maximum.span else maximum.value.xreplace(values)
            values[theta] = (
                value if value == maximum.value else simplify_statistic(value, self.remaining)
            )
        if self.least_squares is None:
            return values
        named = {theta: value.xreplace(self.least_squares.names) for theta, value in values.items()}
        return self.least_squares.values | named

    def compute_abbreviated_values(self) -> dict[sp.Symbol, sp.Expr]:
        """Return the maximizers that are simpler in terms of the other estimates or a named sum."""
        first = self.least_squares.abbreviated if self.least_squares else {}
        earlier = [
            *self.remaining.parameters,
            *(self.least_squares.names if self.least_squares else ()),
        ]
        earlier += self._list_long_maximizers()
        values = {t: self._abbreviate(p.value, t) for t, p in self.maxima if not p.span}
        return first | {theta: value for theta, value in values.items() if value.has(*earlier)}

    def _list_long_maximizers(self) -> dict[sp.Symbol, sp.Expr]:
        """Return the maximizers that depend on the data alone, and are too long to repeat."""
        parameters = [*(theta for theta, _ in self.maxima), *self.remaining.unknowns]
        return {
            theta: maximum.value
            for theta, maximum in self.maxima
            if maximum.is_stationary
            and not maximum.value.has(*parameters)
            and compute_cost(maximum.value) > _MAX_REPEATED_COST
        }

    def _abbreviate(self, formula: sp.Basic, theta: sp.Symbol, has_hats: bool = False) -> sp.Basic:
        """Return `formula` with each parameter before `theta` in place of its long maximizer."""
        earlier = set(takewhile(lambda t: t != theta, (t for t, _ in self.maxima)))
        for parameter, value in self._list_long_maximizers().items():
            if parameter in earlier and not formula.has(parameter):
                formula = formula.subs(value, parameter)
                formula = formula.xreplace({parameter: Hat(parameter)} if has_hats else {})
        return formula

    def _abbreviate_line(self, line: Line, theta: sp.Symbol) -> Any:
        if isinstance(line, Sentence):
            parts = (
                self._abbreviate_line(part, theta) if isinstance(part, Chain) else part
                for part in line.parts
            )
            return Sentence(tuple(parts))
        links = tuple((sign, self._abbreviate(side, theta, True)) for sign, side in line.links)
        return replace(line, first=self._abbreviate(line.first, theta, True), links=links)

    def build_lines(self) -> list[Line]:
        """Return the derivation of each maximum. The conclusion states the value of the last."""
        lines: list[Line] = list(self.least_squares.lines) if self.least_squares else []
        left = [*(theta for theta, _ in self.maxima), *self.remaining.unknowns]
        for k, (theta, maximum) in enumerate(self.maxima):
            others = left[k + 1 :]
            if others:
                lines.append(
                    make_sentence(
                        "{} {} fixed.",
                        "Substitute that value, and hold" if k else "First hold",
                        others,
                    )
                )
            elif k:
                lines.append(make_sentence("Now substitute {}.", Hat(left[k - 1])))
            lines += [self._abbreviate_line(line, theta) for line in maximum.lines]
            if others:
                lines.append(_name_coordinate_maximum(theta, maximum, others))
        return lines


def _name_coordinate_maximum(
    theta: sp.Symbol, maximum: CoordinateMaximum, others: Sequence[sp.Symbol]
) -> Line:
    """Introduce θ̂ as the maximizer in `theta`, with the parameters `others` fixed."""
    dependencies = [other for other in others if other in maximum.value.free_symbols]
    if dependencies and maximum.is_stationary:
        template = "Write {} for this solution, as a function of {}."
        return make_sentence(template, Hat(theta), dependencies)
    if maximum.is_stationary:
        return make_sentence("So this is {}, for all {}.", Hat(theta), others)
    estimate = make_equation(Hat(theta), maximum.value)
    if dependencies:
        return make_sentence("So {}, as a function of {}.", estimate, dependencies)
    return make_sentence("So {} for all {}.", estimate, others)


@lru_cache(maxsize=64)
def compute_profile(problem: MleProblem) -> LikelihoodProfile:
    """Profile out every parameter that has a closed-form maximizer, the simplest first."""
    if problem.unknowns == problem.parameters and (squares := solve_least_squares(problem)):
        remaining_profile = compute_profile(squares.remaining)
        if not remaining_profile.remaining.unknowns:
            return replace(remaining_profile, least_squares=squares)
    options: list[tuple[sp.Symbol, CoordinateMaximum]] = []
    is_obstructed = False
    for theta in sorted(problem.unknowns, key=lambda t: bool(t.is_integer)):
        try:
            maximum = maximize_coordinate(problem, theta)
        except (DeclinedError, ComputationAbortedError):
            continue
        if isinstance(maximum, UnattainedSupremum):
            return LikelihoodProfile((), problem, (theta, maximum))
        if maximum and any(map(problem.has_unknown, maximum.value.atoms(*_NONSMOOTH_FUNCTIONS))):
            is_obstructed = True
        elif maximum and _can_substitute(maximum, problem):
            options.append((theta, maximum))
            if not problem.has_unknown(maximum.value):
                options = options[-1:]
                break
    if not options:
        return LikelihoodProfile((), problem, is_obstructed=is_obstructed)
    theta, maximum = min(options, key=lambda option: _rank_maximum(option[0], option[1], problem))
    inner_profile = compute_profile(
        problem.fix_parameter(theta, maximum.value, maximum.objective_value)
    )
    return LikelihoodProfile(
        ((theta, maximum), *inner_profile.maxima),
        inner_profile.remaining,
        inner_profile.supremum,
        is_obstructed or inner_profile.is_obstructed,
    )


def _can_substitute(maximum: CoordinateMaximum, problem: MleProblem) -> bool:
    """Return whether substituting `maximum` leaves a tractable problem on the same range."""
    if any(map(problem.has_unknown, (*maximum.conditions, *(maximum.span or ())))):
        return False
    if not problem.has_unknown(maximum.value):
        return True
    radicals = (p for p in maximum.value.atoms(sp.Pow) if p.exp is sp.S.Half and p.base.has(sp.Add))
    has_nested_radical = any(problem.has_unknown(p) and p != maximum.value for p in radicals)
    return compute_cost(maximum.value) < _MAX_VALUE_COST and not has_nested_radical


def _rank_maximum(
    theta: sp.Symbol, maximum: CoordinateMaximum, problem: MleProblem
) -> tuple[bool, int, float]:
    """Return a sort key that prefers a value linear in the others, which preserves the objective's
    form.
    """
    others = [u for u in problem.unknowns if u in maximum.value.free_symbols]
    linear = not any(problem.has_unknown(maximum.value.diff(u)) for u in others)
    return (
        not linear,
        problem.unknowns.index(theta) if linear and len(others) > 1 else 0,
        compute_cost(maximum.value),
    )

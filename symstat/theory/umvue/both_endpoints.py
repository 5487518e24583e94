"""The minimum and maximum observations, when both endpoints of the support are unknown."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import sympy as sp

from symstat.algebra.display_nodes import Expectation
from symstat.algebra.limits import find_leading_order
from symstat.algebra.simplify import is_zero, simplify
from symstat.calculus.integration.monomials import Monomial, is_small_natural
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Chain, Line, make_equation, make_sentence
from symstat.records import record
from symstat.theory.umvue.endpoints import (
    convert_to_piecewise,
    list_branches,
    list_breakpoints,
    require_continuity,
)
from symstat.theory.umvue.part import (
    CoordinateContext,
    DerivedFormula,
    StatisticPart,
    apply_termwise,
    make_estimator_label,
    make_no_mean_error,
)


@record
class BothEndpointsPart(StatisticPart):
    """The extremes of `size` values, whose density has `endpoint_densities` at its endpoints."""

    size: sp.Expr
    endpoint_densities: tuple[sp.Expr, sp.Expr]

    def find_estimator(self, target: sp.Expr, context: CoordinateContext) -> DerivedFormula:
        (a, _), (b, _) = self.coordinates
        (low, _), (high, _) = self.statistics
        n, assumptions = self.size, context.assumptions
        left, right = map(context.to_coordinates, self.endpoint_densities)
        target = convert_to_piecewise(target, (a, b), assumptions)

        intro = make_sentence(
            "The equation {} is a double integral over {}.",
            make_equation(
                Expectation(make_estimator_label(low, high)), context.format_in_parameters(target)
            ),
            Chain(
                context.format_in_parameters(a),
                (("<", low), ("<", high), ("<", context.format_in_parameters(b))),
            ),
        )
        for endpoint, other, relation in ((a, b, sp.Gt), (b, a, sp.Lt)):
            for point in list_breakpoints(target, endpoint):
                # This endpoint can cross the point only while the other endpoint lies beyond it.
                separation = relation(other, point)
                if assumptions.decide(separation) is False:
                    continue
                other_bounds = assumptions.drop_conditions_on(endpoint).compute_bounds(other)
                is_possible = (
                    point.is_number
                    or (other_bounds.high if endpoint == a else other_bounds.low).is_infinite
                )
                restricted_context = context.assume(separation) if is_possible else context
                require_continuity(target, endpoint, point, (intro,), restricted_context)

        def invert_branch(f: sp.Expr) -> sp.Expr:
            first = (f.diff(b) / right - f.diff(a) / left) / (n - 1)
            return simplify(f + first - f.diff(a, b) / (n * (n - 1) * left * right), assumptions)

        conditions = [sp.Gt(n, 1)]
        for f, where in list_branches(target):
            conditions += self._list_integrability_conditions(f, where, context)
        if any(assumptions.decide(condition) is False for condition in conditions):
            raise DeclinedError(
                "the sample is too small for the formula that two unknown endpoints require"
            )
        value = sp.Piecewise(*((invert_branch(f), c) for f, c in list_branches(target)))
        value = value.xreplace({a: low, b: high})
        if value.is_polynomial(low, high) and sp.total_degree(value, low, high) == 1:
            with suppress(DeclinedError):
                return DerivedFormula(value, self._explain_means(context), tuple(conditions))
        lines = (
            intro,
            make_sentence(
                "Clear the normalizing constant, and differentiate with respect to both endpoints:"
            ),
            make_equation(make_estimator_label(low, high), context.to_parameters(value)),
        )
        return DerivedFormula(value, lines, tuple(conditions))

    def _explain_means(self, context: CoordinateContext) -> tuple[Line, ...]:
        """Return the mean of each extreme, from which a linear estimator is unbiased."""
        means = [
            context.make_mean_equation(extreme, self.compute_mean(extreme, context).value)
            for extreme, _ in self.statistics
        ]
        intro = make_sentence("Integrating against the densities of the two extremes gives")
        return intro, *(replace(mean, key=True) for mean in means)

    def _list_integrability_conditions(
        self, target: sp.Expr, where: sp.Basic, context: CoordinateContext
    ) -> list[sp.Basic]:
        """Return the conditions for `target` times (b − a)ⁿ⁻¹ to vanish as the endpoints
        converge.
        """
        (a, _), (b, _) = self.coordinates
        poles = [power.base for power in target.atoms(sp.Pow) if not power.exp.is_nonnegative]
        poles += [log.args[0] for log in target.atoms(sp.log)]
        if not all(
            context.assume(where).assumptions.is_nonzero(pole) for pole in poles if pole.has(a, b)
        ):
            raise DeclinedError(
                "{} was not shown to be finite everywhere", context.format_in_parameters(target)
            )
        are_separated = where.has(a) and where.has(b)
        if are_separated or not any(pole.has(a) and pole.has(b) for pole in poles):
            return []
        # A coefficient that is zero for some a must not hide the order at the others.
        free_assumptions = context.assumptions.drop_conditions_on(b)
        for generic in (free_assumptions, free_assumptions.add_conditions(a > 0)):
            if order := find_leading_order(target, b, a, "+", generic):
                return [
                    sp.false if order.exponential > 0 else sp.Gt(self.size - 1 + order.power, 0)
                ]
        raise DeclinedError(
            "the order of {} as the endpoints meet was not found",
            context.format_in_parameters(target),
        )

    def compute_mean(self, function: sp.Expr, context: CoordinateContext) -> DerivedFormula:
        """Return the mean of `function`, using the Dirichlet spacings of a uniform sample's
        extremes.
        """
        (a, _), (b, _) = self.coordinates
        (low, _), (high, _) = self.statistics
        n, assumptions = self.size, context.assumptions
        relative_minimum, relative_range = (
            sp.Dummy("u", positive=True),
            sp.Dummy("r", positive=True),
        )
        failure = make_no_mean_error(function)
        if not all(
            is_zero(context.to_coordinates(density) * (b - a) - 1, assumptions)
            for density in self.endpoint_densities
        ):
            raise failure
        # Given the range, the minimum is uniform on the remaining length.
        shifted = sp.expand_mul(
            simplify(function.subs(high, low + (b - a) * relative_range), assumptions)
        )
        shifted = shifted.subs(low, a + (b - a) * (1 - relative_range) * relative_minimum)
        if not shifted.is_polynomial(relative_minimum):
            raise failure

        def average_over_minimum(term: Monomial) -> DerivedFormula | None:
            k = dict(term).get(relative_minimum, sp.S.Zero)
            return (
                DerivedFormula(1 / (k + 1))
                if len(term) == 1 and k != 0 and is_small_natural(k)
                else None
            )

        def average_over_range(term: Monomial) -> DerivedFormula | None:
            powers = dict(term)
            k, logs, j = (
                powers.pop(relative_range, sp.S.Zero),
                powers.pop(sp.log(relative_range), sp.S.Zero),
                sp.Dummy(),
            )
            if powers or not is_small_natural(logs):
                return None
            moment = (n * (n - 1) / ((n + j) * (n - 1 + j))).diff(j, logs).subs(j, k)
            return DerivedFormula(moment, conditions=(sp.Gt(n - 1 + k, 0),))

        inner = apply_termwise(shifted, relative_minimum, assumptions, average_over_minimum)
        result = inner and apply_termwise(
            inner.value, relative_range, assumptions, average_over_range
        )
        if not result:
            raise failure
        return result

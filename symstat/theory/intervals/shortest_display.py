"""The shortest interval from a pivot, displayed as a constrained minimization."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Factors, Terms
from symstat.algebra.simplify import simplify
from symstat.engine.step import Chain, Line, Step, make_equation, make_sentence
from symstat.notation.annotation_nodes import Run
from symstat.records import record
from symstat.theory.intervals.pivots import Pivot
from symstat.theory.intervals.records import IntervalRequest


@record
class LengthMinimization:
    """Minimize the distance between the values of `endpoint` at two values of the pivot `q`.

    `weight` is the pivot's density over the derivative of `endpoint`, up to a constant factor.
    `assumptions` include the support of `q`.
    """

    request: IntervalRequest
    pivot: Step[Pivot]
    q: sp.Symbol
    endpoint: sp.Expr
    weight: sp.Expr
    assumptions: Assumptions

    @property
    def bounds(self) -> tuple[sp.Symbol, sp.Symbol]:
        """The symbols for the lower and the upper value of the pivot."""
        create_symbol, signs = self.request.model.create_unique_symbol, self.q.assumptions0
        if (create_symbol("a").name, create_symbol("b").name) == ("a", "b"):
            return create_symbol("a", **signs), create_symbol("b", **signs)
        return create_symbol("q_1", "k_1", **signs), create_symbol("q_2", "k_2", **signs)

    def evaluate_at_bounds(self, formula: sp.Expr) -> list[sp.Expr]:
        return [formula.subs(self.q, bound) for bound in self.bounds]

    def list_weights(self) -> list[sp.Expr]:
        is_positive = self.assumptions.is_positive(self.weight)
        return self.evaluate_at_bounds(self.weight if is_positive else sp.Abs(self.weight))

    def explain(self) -> list[Line]:
        """Return the lines that state the problem, and the sign of the length's derivative."""
        pivot, (low, high), level = self.pivot.value, self.bounds, self.request.level
        cdf = pivot.distribution.build_cdf(self.q)
        density = pivot.distribution.build_density(self.q)
        if cdf is None:
            coverage = sp.Integral(density, (self.q, low, high))
        else:
            at_low, at_high = self.evaluate_at_bounds(cdf)
            coverage = Terms(at_high, -at_low) if not cdf.is_Add else at_high - at_low
        first, second = self.list_weights()
        return [
            make_sentence(
                "By {}, any two values with {} give an interval for {}. Minimize its length",
                self.pivot,
                Run(low, "<=", pivot.format_formula(pivot.value), "<=", high),
                self.request.target.value,
            ),
            Chain(pivot.format_formula(self._format_length()), key=True),
            make_sentence("subject to"),
            make_equation(coverage, level, key=True),
            make_sentence(
                "The constraint makes {} a function of {}, whose derivative is the ratio of the "
                "pivot's densities at {} and at {}. So the derivative of the length in {} has the "
                "sign of {}.",
                *(high, low, low, high, low, Terms(first, -second)),
            ),
        ]

    def _format_length(self) -> sp.Expr:
        varying = sp.expand_mul(self.endpoint, deep=False).as_independent(self.q, as_Add=True)[1]
        factor, shape = sp.factor_terms(varying).as_independent(self.q, as_Add=False)
        at_low, at_high = self.evaluate_at_bounds(shape)
        direction = self.assumptions.find_sign(simplify(shape.diff(self.q), self.assumptions))
        signs = self.assumptions.compute_signs(factor) - {0}
        if not direction:
            return sp.Abs(factor * (at_high - at_low), evaluate=False)
        scale = min(signs) * factor if len(signs) == 1 else sp.Abs(factor, evaluate=False)
        larger, smaller = (at_high, at_low)[::direction]
        return Factors(scale, Terms(larger, -smaller))

"""A statistic with the power-series mass function a(t)·wᵗ/Cᴺ, and its unbiasedness equation."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Expectation, Factors, Terms
from symstat.algebra.simplify import simplify
from symstat.distributions.standard.base import PowerSeries
from symstat.distributions.standard.discrete import (
    BinomialDistribution,
)
from symstat.engine.step import Line, make_equation, make_sentence
from symstat.records import record
from symstat.theory.umvue.part import (
    CoordinateContext,
    StatisticPart,
    make_estimator_label,
)

OBSERVATION_INDEX = sp.Dummy("i", integer=True, positive=True)


@record
class SeriesStatistic(StatisticPart):
    """If `count` is given, the statistic sums that many i.i.d. terms.

    `summand` is the term of the observation at `OBSERVATION_INDEX`.
    """

    series: PowerSeries
    size: sp.Expr
    count: sp.Expr | None = None
    summand: sp.Expr | None = None

    def build_partial_sum(self, start: int, stop: sp.Expr) -> sp.Expr:
        """Return the sum of the terms from `start` to `stop`, with an ellipsis if they are many."""
        assert self.summand is not None
        summand = self.summand

        def build_term(index: sp.Expr | int) -> sp.Expr:
            return summand.xreplace({OBSERVATION_INDEX: sp.S(index)})

        if stop.is_Integer and stop - start < 3:
            return sp.Add(*map(build_term, range(start, stop + 1)))
        return Terms(build_term(start), sp.Symbol("..."), build_term(stop))

    @property
    def _endpoints(self) -> tuple[sp.Expr, sp.Expr]:
        low = self.size if self.series.total.subs(self.coordinate, 0) == 0 else sp.S.Zero
        return low, self.size if isinstance(
            self.series.distribution, BinomialDistribution
        ) else sp.oo

    def _apply_euler_operator(self, expr: sp.Expr, assumptions: Assumptions) -> sp.Expr:
        """Apply w·d/dw to `expr`."""
        w, c = self.series.w, self.coordinate
        return expr.diff(c) * simplify(w / w.diff(c), assumptions)

    def _compute_statistic_mean(self, assumptions: Assumptions) -> sp.Expr:
        return simplify(
            self.size
            * self._apply_euler_operator(self.series.total, assumptions)
            / self.series.total,
            assumptions,
        )

    def match_series_exponents(
        self, term: sp.Expr, assumptions: Assumptions
    ) -> tuple[sp.Expr, sp.Expr, sp.Expr] | None:
        """Return (constant, k, j) such that `term` is the constant times wᵏ/Cʲ, or None."""
        c, series = self.coordinate, self.series
        term_elasticity = simplify(
            self._apply_euler_operator(term, assumptions) / term, assumptions
        )
        unit_mean = simplify(self._compute_statistic_mean(assumptions) / self.size, assumptions)
        j = simplify(-term_elasticity.diff(c) / unit_mean.diff(c), assumptions)
        k = simplify(term_elasticity + j * unit_mean, assumptions)
        if j.has(c) or k.has(c) or not (k.is_integer and assumptions.is_nonnegative(k)):
            return None
        constant = simplify(term * series.w**-k * series.total**j, assumptions)
        return simplify(constant.subs(c, sp.S.Half), assumptions), k, j

    def explain_unbiasedness(self, target: sp.Expr, context: CoordinateContext) -> tuple[Line, ...]:
        t, series = context.create_value_symbol(integer=True, nonnegative=True), self.series
        term = Factors(
            make_estimator_label(t),
            series.coefficient(self.size, t),
            sp.Pow(context.format_in_parameters(series.w), t, evaluate=False),
        )
        unbiased = make_equation(
            Expectation(make_estimator_label(self.symbol)), context.format_in_parameters(target)
        )
        right = context.format_in_parameters(target * series.total**self.size)
        return make_sentence(
            "For an estimator {}, the condition {} reads",
            make_estimator_label(self.symbol),
            unbiased,
        ), make_equation(sp.Sum(term, (t, *self._endpoints)), right, key=True)

    def explain_coefficient_match(
        self,
        target: sp.Expr,
        value: sp.Expr,
        context: CoordinateContext,
        coefficient: sp.Expr | None = None,
    ) -> tuple[Line, ...]:
        """Return the derivation of the estimator `value` by comparing two power series.

        `coefficient`, if given, is that of wᵀ on the right side.
        """
        t = context.create_value_symbol(integer=True, nonnegative=True)
        w = context.format_in_parameters(self.series.w)
        sides = [context.format_in_parameters(value.subs(self.symbol, t))]
        intro = make_sentence("Expand the right side in powers of {}, and compare coefficients:", w)
        if coefficient is not None:
            expanded = context.to_parameters(coefficient.subs(self.symbol, t))
            sides.insert(0, expanded / self.series.coefficient(self.size, t))
            intro = make_sentence(
                "The coefficient of {} on the right side is {}. Comparing coefficients gives",
                sp.Pow(w, t, evaluate=False),
                expanded,
            )
        equation = make_equation(make_estimator_label(t), *sides)
        return (*self.explain_unbiasedness(target, context), intro, equation)

"""Multinomial counts, whose factorial moments give the estimators of polynomials."""

from __future__ import annotations

import sympy as sp
from sympy.functions.combinatorial.numbers import stirling

from symstat.engine.solver import DeclinedError
from symstat.engine.step import make_sentence
from symstat.records import record
from symstat.theory.umvue.part import (
    CoordinateContext,
    DerivedFormula,
    StatisticPart,
    combine_linearly,
    compute_falling_factorial,
    make_no_mean_error,
)


@record
class CountsPart(StatisticPart):
    """The counts of all cells but the last, whose probabilities are the coordinates."""

    size: sp.Expr

    def find_estimator(self, target: sp.Expr, context: CoordinateContext) -> DerivedFormula:
        cells, counts = list(dict(self.coordinates)), list(dict(self.statistics))
        if not target.is_polynomial(*cells):
            raise DeclinedError(
                "only polynomials in the probabilities of the cells are the means of estimators"
            )
        pairs = []
        for powers, coefficient in sp.Poly(target, *cells).terms():
            degree = sp.Integer(sum(powers))
            if context.assumptions.decide(sp.Ge(self.size, degree)) is False:
                raise DeclinedError("the degree of the target exceeds the size of the sample")
            product = sp.Mul(
                *(
                    compute_falling_factorial(count, sp.Integer(k))
                    for count, k in zip(counts, powers, strict=True)
                )
            )
            moment_equation = context.make_mean_equation(
                product,
                compute_falling_factorial(self.size, degree) * sp.Mul(*map(sp.Pow, cells, powers)),
            )
            lines = (
                (
                    make_sentence("The factorial moments of the multinomial distribution give"),
                    moment_equation,
                )
                if degree
                else ()
            )
            pairs.append(
                (
                    coefficient,
                    DerivedFormula(
                        product / compute_falling_factorial(self.size, degree),
                        lines,
                        (sp.Ge(self.size, degree),),
                    ),
                )
            )
        return combine_linearly(pairs)

    def compute_mean(self, function: sp.Expr, context: CoordinateContext) -> DerivedFormula:
        cells, counts = list(dict(self.coordinates)), list(dict(self.statistics))
        if not function.is_polynomial(*counts):
            raise make_no_mean_error(function)
        factorial_moments = sp.Add(
            *(
                coefficient
                * sp.Mul(
                    *(
                        sum(stirling(k, j) * p**j for j in range(k + 1))
                        for p, k in zip(cells, powers, strict=True)
                    )
                )
                for powers, coefficient in sp.Poly(function, *counts).terms()
            )
        )
        terms = sp.Poly(factorial_moments, *cells).terms()
        return DerivedFormula(
            sp.Add(
                *(
                    c
                    * compute_falling_factorial(self.size, sp.Integer(sum(ks)))
                    * sp.Mul(*map(sp.Pow, cells, ks))
                    for ks, c in terms
                )
            )
        )

"""Moments of the natural statistics of an exponential family, by differentiating its normalizer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.deadline import ComputationAbortedError
from symstat.algebra.derivative import compute_derivative
from symstat.algebra.display_nodes import Expectation, Partial, make_label
from symstat.algebra.refine import compute_log
from symstat.algebra.simplify import is_zero, simplify
from symstat.calculus.integration.monomials import (
    Monomial,
    MonomialExpander,
    MonomialSum,
    convert_monomial,
    multiply_monomials,
    sum_monomials,
)
from symstat.engine.step import Line, make_equation, make_sentence
from symstat.models.family import Family
from symstat.records import record

_MAX_DEGREE = 6


@record
class NaturalStatistic:
    """A statistic T and a derivative D = Σ w·∂/∂θ for which D log f = T − E[T]."""

    term: Monomial
    mean: sp.Expr
    direction: tuple[tuple[sp.Symbol, sp.Expr], ...]

    @property
    def value(self) -> sp.Expr:
        return convert_monomial(self.term)

    def apply_derivative(self, expr: sp.Expr) -> sp.Expr:
        return sp.Add(
            *(weight * compute_derivative(expr, theta) for theta, weight in self.direction)
        )


@record
class NaturalStatistics:
    """`scores` has ∂ log f/∂θ for each symbol in which the family is exponential."""

    expander: MonomialExpander
    statistics: tuple[NaturalStatistic, ...]
    scores: tuple[tuple[sp.Symbol, MonomialSum], ...]
    assumptions: Assumptions

    def compute_mean(self, term: Monomial, degree: int = _MAX_DEGREE) -> sp.Expr | None:
        """Return the mean of `term` by E[h·T] = E[h]·E[T] + D E[h], for a product h of
        statistics.
        """
        if not term:
            return sp.S.One
        for statistic in self.statistics:
            if statistic.term == term:
                return statistic.mean
        for statistic in self.statistics if degree > 1 else ():
            if _is_divisor(statistic.term, term):
                cofactor_mean = self.compute_mean(
                    multiply_monomials(term, tuple((b, -e) for b, e in statistic.term)), degree - 1
                )
                if cofactor_mean is not None:
                    return simplify(
                        cofactor_mean * statistic.mean + statistic.apply_derivative(cofactor_mean),
                        self.assumptions,
                    )
        return None


def _is_divisor(factor: Monomial, term: Monomial) -> bool:
    powers = dict(term)
    ratios = [powers.get(base, sp.S.Zero) / exponent for base, exponent in factor]
    return all(ratio.is_Rational and ratio >= 1 for ratio in ratios)


@lru_cache(maxsize=128)
def find_natural_statistics(family: Family, assumptions: Assumptions) -> NaturalStatistics:
    """Return the statistics whose means follow from the score having mean zero."""
    x, support_assumptions = family.variable, assumptions.add_conditions(*family.support)
    expander = MonomialExpander(x, support_assumptions)
    terms = expander.expand_terms(compute_log(family.density, support_assumptions))
    fixed = {s for endpoint in (family.low, family.high) for s in endpoint.free_symbols}
    fixed |= {s for term in terms for s in convert_monomial(term).free_symbols}
    free = [s for s in sp.ordered(family.free_symbols - fixed) if not s.is_integer]
    scores = {
        theta: {m: compute_derivative(c, theta) for m, c in terms.items() if c.has(theta)}
        for theta in free
    }
    rows: dict[Monomial, dict[Monomial | sp.Symbol, sp.Expr]] = {}
    for theta, score in scores.items():
        _add_echelon_row(rows, {**score, theta: sp.S.One}, assumptions)
    statistics = tuple(
        NaturalStatistic(
            term, -row.get((), sp.S.Zero), tuple((s, row[s]) for s in free if s in row)
        )
        for term, row in rows.items()
        if all(key in (term, ()) or isinstance(key, sp.Symbol) for key in row)
    )
    used = {theta for statistic in statistics for theta, _ in statistic.direction}
    used_scores = tuple((theta, score) for theta, score in scores.items() if theta in used)
    return NaturalStatistics(expander, statistics, used_scores, assumptions)


def _add_echelon_row(
    rows: dict[Monomial, dict[Monomial | sp.Symbol, sp.Expr]],
    row: dict[Monomial | sp.Symbol, sp.Expr],
    assumptions: Assumptions,
) -> None:
    """Add a score to `rows`, in reduced echelon form. Its symbols record each row's combination."""

    def subtract_row(
        a: dict[Monomial | sp.Symbol, sp.Expr],
        b: dict[Monomial | sp.Symbol, sp.Expr],
        key: Monomial,
    ) -> dict[Monomial | sp.Symbol, sp.Expr]:
        if key not in a:
            return a
        difference = {
            k: simplify(a.get(k, 0) - a[key] * b.get(k, 0), assumptions)
            for k in {**a, **b}
            if k != key
        }
        return {k: c for k, c in difference.items() if c != 0}

    for key, other in rows.items():
        row = subtract_row(row, other, key)
    row = {key: c for key, c in row.items() if not is_zero(c, assumptions)}
    pivot = next((key for key in row if isinstance(key, tuple) and key), None)
    if pivot is not None:
        row = {key: simplify(c / row[pivot], assumptions) for key, c in row.items()}
        rows.update({key: subtract_row(other, row, pivot) for key, other in rows.items()})
        rows[pivot] = row


def compute_natural_means(
    family: Family, integrands: Sequence[sp.Expr], assumptions: Assumptions, linear: bool = False
) -> tuple[list[sp.Expr], tuple[Line, ...]] | None:
    """Return the means and their derivation, if `integrands` are polynomials in the statistics."""
    try:
        return _compute_polynomial_means(
            find_natural_statistics(family, assumptions), integrands, linear
        )
    except ComputationAbortedError:
        return None


def _compute_polynomial_means(
    natural: NaturalStatistics, integrands: Sequence[sp.Expr], linear: bool
) -> tuple[list[sp.Expr], tuple[Line, ...]] | None:
    x = natural.expander.u
    degree, means, values = 1 if linear else _MAX_DEGREE, {}, []
    for g in integrands:
        if g.has(x) and not natural.statistics:
            return None
        terms = natural.expander.reduce_terms(natural.expander.expand_terms(g))
        for term in terms:
            means[term] = natural.compute_mean(term, degree)
            if means[term] is None:
                return None
        values.append(sp.Add(*(c * means[term] for term, c in terms.items())))
    means.pop((), None)
    return values, _explain_natural_means(natural, means, x) if means else ()


def _explain_natural_means(
    natural: NaturalStatistics, means: Mapping[Monomial, sp.Expr], x: sp.Symbol
) -> tuple[Line, ...]:
    higher = [term for term in means if all(term != s.term for s in natural.statistics)]
    first = [s for s in natural.statistics if higher or s.term in means]
    used = {theta for statistic in first for theta, _ in statistic.direction}
    log = sp.log(make_label("density", x), evaluate=False)
    scores = [
        make_equation(
            Partial(log, theta),
            sum_monomials({m: simplify(c, natural.assumptions) for m, c in score.items()}),
        )
        for theta, score in natural.scores
        if theta in used
    ]
    opening = make_sentence(
        "The {} mean zero, so {}.",
        make_sentence("score {} has" if len(scores) == 1 else "scores {} have", scores),
        [make_equation(Expectation(s.value), s.mean) for s in first],
    )
    if not higher:
        return (opening,)
    return opening, make_sentence(
        "In an exponential family, the derivative of a mean in a natural parameter is a covariance "
        "with the natural statistic. This gives {}.",
        [make_equation(Expectation(convert_monomial(term)), means[term]) for term in higher],
    )

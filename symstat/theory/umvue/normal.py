"""A normal part whose mean is the coordinate: E h(T) = τ is the backward heat equation."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Expectation, Probability, Terms, Variance
from symstat.algebra.functions import Cdf, Phi
from symstat.algebra.simplify import simplify
from symstat.calculus.integration.monomials import Monomial, convert_monomial, is_small_natural
from symstat.calculus.symmetry import simplify_square_root
from symstat.distributions.standard.real_line import NormalDistribution
from symstat.distributions.standard.registry import find_distribution, get_distribution
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Line, make_equation, make_sentence
from symstat.models.family import Family
from symstat.records import record
from symstat.theory.umvue.nonexistence import require_analytic_target
from symstat.theory.umvue.part import (
    CoordinateContext,
    DerivedFormula,
    StatisticPart,
    apply_termwise,
    make_no_mean_error,
)


def convert_to_phi(expr: sp.Expr) -> sp.Expr:
    """Rewrite every normal probability in `expr` in terms of Φ."""
    expr = expr.replace(sp.erfc, lambda z: 2 - 2 * Phi(sp.sqrt(2) * z))
    expr = expr.replace(sp.erf, lambda z: 2 * Phi(sp.sqrt(2) * z) - 1)
    return expr.replace(
        lambda e: (
            isinstance(e, Cdf) and isinstance(find_distribution(e.args[0]), NormalDistribution)
        ),
        lambda e: get_distribution(e.args[0]).build_cdf(e.args[1]),
    )


def convolve_with_normal(
    term: Monomial, x: sp.Symbol, variance: sp.Expr, assumptions: Assumptions
) -> DerivedFormula | None:
    """Return E g(x + √v·Z) for the monomial g, `term`. A negative `variance` gives the inverse
    operation.
    """
    powers = dict(term)
    k, a, b = (powers.pop(base, sp.S.Zero) for base in (x, sp.exp(x), sp.exp(x**2)))
    if not is_small_natural(k) or len(powers) > (0 if (a, b) != (0, 0) else 1):
        return None
    variance_factor = simplify(1 - 2 * b * variance, assumptions)
    value = sp.exp(
        simplify((b * x**2 + a * x + a**2 * variance / 2) / variance_factor, assumptions)
    ) / sp.sqrt(variance_factor)
    for base, power in powers.items():
        if not isinstance(base, Phi | sp.sin | sp.cos) or (coefficient := base.args[0].diff(x)).has(
            x
        ):
            return None
        if power == 1 and isinstance(base, Phi):
            variance_factor = simplify(1 + coefficient**2 * variance, assumptions)
            side = assumptions.find_sign(coefficient)
            scaled_coefficient = (
                side * simplify_square_root(coefficient**2 / variance_factor, assumptions)
                if side
                else coefficient / sp.sqrt(variance_factor)
            )
            value = Phi(
                simplify(
                    scaled_coefficient * simplify(base.args[0] / coefficient, assumptions),
                    assumptions,
                )
            )
        elif power == 1:
            value = base * sp.exp(-(coefficient**2) * variance / 2)
        elif power == 2 and not isinstance(base, Phi):
            oscillation = sp.cos(2 * base.args[0]) * sp.exp(-2 * coefficient**2 * variance)
            value = (1 + oscillation if isinstance(base, sp.cos) else 1 - oscillation) / 2
        else:
            return None
    if assumptions.is_nonpositive(variance_factor):
        return None
    for _ in range(k):
        # Stein's identity, which for powers alone is the recurrence of Hermite's polynomials.
        value = sp.expand_mul(x * value + variance * value.diff(x))
    return DerivedFormula(value, conditions=(sp.Gt(variance_factor, 0),))


@record
class NormalPart(StatisticPart):
    variance: sp.Expr

    def build_family(self, context: CoordinateContext) -> Family:
        distribution = NormalDistribution(self.coordinate, context.to_coordinates(self.variance))
        return distribution.build_family(self.symbol)

    def compute_mean(self, function: sp.Expr, context: CoordinateContext) -> DerivedFormula:
        variance, assumptions = context.to_coordinates(self.variance), context.assumptions
        result = apply_termwise(
            function,
            self.symbol,
            assumptions,
            lambda term: convolve_with_normal(term, self.symbol, variance, assumptions),
        )
        if result is None:
            raise make_no_mean_error(function)
        return DerivedFormula(
            result.value.subs(self.symbol, self.coordinate), (), result.conditions
        )

    def find_estimator(self, target: sp.Expr, context: CoordinateContext) -> DerivedFormula:
        if result := self.estimate_linear_target(target, self.coordinate, context):
            return result
        require_analytic_target(self, target, context)
        result = apply_termwise(
            convert_to_phi(target),
            self.coordinate,
            context.assumptions,
            lambda term: self._invert_term(term, context),
        )
        if result is None:
            raise DeclinedError(
                "no function of a normal variable was found whose mean is {}",
                context.format_in_parameters(target),
            )
        return result

    def _invert_term(self, term: Monomial, context: CoordinateContext) -> DerivedFormula | None:
        mean, total, variance = self.coordinate, self.symbol, context.to_coordinates(self.variance)
        result = convolve_with_normal(term, mean, -variance, context.assumptions)
        if result is None:
            return None
        value, target, bases = result.value.subs(mean, total), convert_monomial(term), dict(term)
        moment_equation = context.make_mean_equation(value, target)
        a, b = (
            context.model.create_unique_symbol("a", "p", "g"),
            context.model.create_unique_symbol("b", "q", "k"),
        )
        reason: Line
        if target == mean:
            return DerivedFormula(value, (make_sentence("We have {}.", moment_equation),))
        if target == mean**2:
            second_moment = make_equation(
                Expectation(total**2),
                Terms(Variance(total), Expectation(total) ** 2),
                Terms(self.variance, context.format_in_parameters(mean) ** 2),
                key=True,
            )
            return DerivedFormula(value, (make_sentence("The second moment is"), second_moment))
        if target.is_polynomial(mean):
            reason = make_sentence(
                "Solving the moments of the normal distribution for a power of its mean gives"
            )
        elif target.has(Phi):
            variance_factor = sp.sqrt(1 + b**2 * self.variance)
            identity = make_equation(
                Expectation(Phi(a + b * total)),
                Phi((a + b * context.format_in_parameters(mean)) / variance_factor),
            )
            reason = make_sentence(
                "For an independent standard normal {}, the mean of {} is {}, so {}. Choose {} "
                "and {} to match:",
                z := context.model.create_unique_symbol("Z", "W"),
                Phi(a + b * total),
                Probability(sp.Le(z - b * total, a, evaluate=False)),
                identity,
                a,
                b,
            )
        elif sp.exp(mean**2) in bases:
            reason = make_sentence(
                "Complete the square in the mean of {}, and choose the constants to match:",
                sp.exp(a * total + b * total**2),
            )
        else:
            generating = sp.exp(a * context.format_in_parameters(mean) + a**2 * self.variance / 2)
            reason = make_sentence(
                "For every real {}, the moment generating function is {}. Hence",
                a,
                make_equation(Expectation(sp.exp(a * total)), generating),
            )
        return DerivedFormula(
            value, (reason, replace(moment_equation, key=True)), result.conditions
        )

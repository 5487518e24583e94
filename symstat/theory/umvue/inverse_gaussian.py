"""An inverse Gaussian mean, whose moments give the estimators of integer powers."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.display_nodes import Factors
from symstat.algebra.functions import Phi
from symstat.calculus.integration.monomials import Monomial
from symstat.distributions.standard.gamma import FirstPassageDistribution
from symstat.engine.solver import DeclinedError
from symstat.engine.step import make_equation, make_sentence
from symstat.models.family import Family
from symstat.records import record
from symstat.theory.umvue.part import (
    CoordinateContext,
    DerivedFormula,
    StatisticPart,
    apply_termwise,
    make_estimator_label,
    make_no_mean_error,
)


@record
class InverseGaussianPart(StatisticPart):
    """The coordinate is the mean."""

    shape: sp.Expr

    def build_family(self, context: CoordinateContext) -> Family:
        level = sp.sqrt(context.to_coordinates(self.shape))
        return FirstPassageDistribution(level, level / self.coordinate).build_family(self.symbol)

    def _compute_moment(self, k: int, context: CoordinateContext) -> sp.Expr:
        """Return E Tᵏ for any integer `k`: a Bessel polynomial."""
        mean, order = self.coordinate, k - 1 if k > 0 else -k
        ratio = mean / (2 * context.to_coordinates(self.shape))
        weights = (
            sp.factorial(order + j) / (sp.factorial(j) * sp.factorial(order - j))
            for j in range(order + 1)
        )
        return sp.Add(*(weight * mean**k * ratio**j for j, weight in enumerate(weights)))

    def compute_mean(self, function: sp.Expr, context: CoordinateContext) -> DerivedFormula:
        def compute_term_mean(term: Monomial) -> DerivedFormula | None:
            (base, k), *others = term
            is_integer_power = base == self.symbol and k.is_Integer and not others
            return (
                DerivedFormula(self._compute_moment(int(k), context)) if is_integer_power else None
            )

        result = apply_termwise(function, self.symbol, context.assumptions, compute_term_mean)
        if result is None:
            raise make_no_mean_error(function)
        return result

    def _estimate_higher_power(self, k: sp.Expr, context: CoordinateContext) -> DerivedFormula:
        """Return the estimator of μᵏ: an integral, or a multiple of the equivalent series ₂F₀.

        μᵏe^(−λ/μ) is a mixture of the transforms e^(−(λ + v)/μ), which are inverted one by one.
        """
        t, shape = self.symbol, context.to_coordinates(self.shape)
        v = context.model.create_unique_symbol("v", "u", positive=True)
        kernel = v ** (k - 2) * sp.exp(-v / t - v**2 / (2 * shape * t))
        integral = t * sp.Integral(kernel, (v, 0, sp.oo)) / sp.factorial(k - 2)
        if context.model.has_parameter(self.shape):
            value = t**k * sp.hyper([(k - 1) / 2, k / 2], [], -2 * t / shape)
        else:
            tail = sp.exp(shape / (2 * t)) * Phi(-sp.sqrt(shape / t))
            moments = [sp.sqrt(2 * sp.pi * shape * t) * tail]
            for m in range(k - 2):
                # By parts, from the derivative of the exponent.
                previous_term = m * moments[m - 1] if m else 1
                moments.append(shape * (t * previous_term - moments[m]))
            value = t * moments[-1] / sp.factorial(k - 2)
        mean, point = self.coordinate, context.create_value_symbol(positive=True)
        # The density of T, without its factor exp(λ/μ).
        weight = sp.sqrt(shape / (2 * sp.pi)) * point ** sp.Rational(-3, 2)
        weight *= sp.exp(-shape / (2 * point) - shape * point / (2 * mean**2))
        integrand = Factors(make_estimator_label(point), context.to_parameters(weight))
        lines = (
            make_sentence(
                "The condition {} reads",
                context.make_mean_equation(make_estimator_label(t), mean**k),
            ),
            make_equation(
                sp.Integral(integrand, (point, 0, sp.oo)),
                context.to_parameters(mean**k * sp.exp(-shape / mean)),
            ),
            make_sentence(
                "The left side is a Laplace transform at {}. Inverting it gives",
                context.format_in_parameters(shape / (2 * mean**2)),
            ),
            make_equation(make_estimator_label(t), *map(context.to_parameters, (integral, value))),
        )
        return DerivedFormula(value, lines)

    def find_estimator(self, target: sp.Expr, context: CoordinateContext) -> DerivedFormula:
        mean, total = self.coordinate, self.symbol

        def estimate_term(term: Monomial) -> DerivedFormula | None:
            (base, k), *others = term
            if base != mean or others or not k.is_Integer:
                return None
            if k > 1:
                return self._estimate_higher_power(k, context)
            moment = self._compute_moment(int(k), context)
            lower = apply_termwise(moment - mean**k, mean, context.assumptions, estimate_term)
            if lower is None:
                return None
            lines = (
                make_sentence("The moments of the inverse Gaussian distribution give"),
                context.make_mean_equation(total**k, moment),
            )
            return DerivedFormula(
                total**k - lower.value, tuple(dict.fromkeys((*lines, *lower.lines)))
            )

        result = apply_termwise(target, mean, context.assumptions, estimate_term)
        if result is None:
            raise DeclinedError(
                "no function of an inverse Gaussian variable was found whose mean is {}",
                context.format_in_parameters(target),
            )
        return result

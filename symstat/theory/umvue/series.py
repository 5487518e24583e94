"""A part with a power-series distribution a(t)·wᵗ/Cᴺ: solve E h(T) = τ by comparing
coefficients.
"""

from __future__ import annotations

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Expectation, Factors, Probability
from symstat.algebra.functions import Indicator
from symstat.algebra.simplify import is_zero, simplify
from symstat.calculus.integration.monomials import Monomial, convert_monomial, is_small_natural
from symstat.distributions.standard.discrete import (
    BinomialDistribution,
    LagrangianBinomialDistribution,
    LagrangianPoissonDistribution,
    NegativeBinomialDistribution,
    PoissonDistribution,
    PositivePoissonSumDistribution,
)
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Line, make_equation, make_sentence
from symstat.models.family import Family
from symstat.records import record
from symstat.theory.umvue.part import (
    CoordinateContext,
    DerivedFormula,
    apply_termwise,
    compute_falling_factorial,
    compute_gamma_ratio,
    describe_conditioning,
    describe_unbiased_indicator,
    make_no_mean_error,
)
from symstat.theory.umvue.series_nonexistence import require_polynomial_target, require_power_series
from symstat.theory.umvue.series_statistic import SeriesStatistic
from symstat.theory.umvue.series_terms import (
    estimate_by_convolution,
    estimate_exponential,
    estimate_poisson_cdf,
    estimate_sinusoid,
)

_MAX_CONDITIONED_TERMS = 3
_SPECIAL_TERM_ESTIMATORS = {
    PoissonDistribution: (estimate_poisson_cdf, estimate_sinusoid),
    PositivePoissonSumDistribution: (estimate_exponential,),
    NegativeBinomialDistribution: (estimate_by_convolution,),
}


@record
class SeriesPart(SeriesStatistic):
    """The unbiased estimators and the means of functions of a power-series statistic."""

    mean_method = "the generating function"

    def _compute_mass(self, size: sp.Expr, t: sp.Expr) -> sp.Expr:
        series = self.series
        return series.coefficient(size, t) * series.w**t * series.total**-size

    @property
    def support(self) -> tuple[sp.Basic, ...]:
        return (
            (self.symbol <= self.size,)
            if isinstance(self.series.distribution, BinomialDistribution)
            else ()
        )

    def build_family(self, context: CoordinateContext) -> Family:
        if self._endpoints[0] != 0:
            raise DeclinedError("the variance is an infinite series of Stirling numbers")
        mass = simplify(self._compute_mass(self.size, self.symbol), context.assumptions)
        return Family.create_smooth(self.symbol, mass, *self._endpoints, discrete=True)

    def compute_mean(self, function: sp.Expr, context: CoordinateContext) -> DerivedFormula:
        """Return the mean by E[T·g(T)] = w·d/dw E g(T) + E T·E g(T), from the generating
        function.
        """
        t, assumptions, high = self.symbol, context.assumptions, self._endpoints[1]
        if high.is_Integer and high <= 12 and not function.is_polynomial(t):
            return DerivedFormula(
                sp.Add(
                    *(
                        function.subs(t, k) * self._compute_mass(high, sp.S(k))
                        for k in range(high + 1)
                    )
                )
            )
        if isinstance(
            self.series.distribution, NegativeBinomialDistribution
        ) and not function.is_polynomial(t):
            return self._compute_hypergeometric_mean(function, assumptions)
        parts, expected = [], self._compute_statistic_mean(assumptions)
        for term in _list_summands(function, t):
            events = [e.condition for e in term.atoms(Indicator) if isinstance(e.condition, sp.Eq)]
            if events and events[0].lhs == t and Indicator(events[0]) in sp.Mul.make_args(term):
                parts.append((term * self._compute_mass(self.size, t)).subs(t, events[0].rhs))
                continue
            z, cofactor = _split_geometric_factor(term, t)
            if not cofactor.is_polynomial(t) or (
                z != 1 and not isinstance(self.series.distribution, PoissonDistribution)
            ):
                raise make_no_mean_error(function)
            constant, varying = cofactor.as_independent(t, as_Add=False)
            power = sp.degree(varying, t)
            moment = sp.exp(simplify(self.coordinate * (z - 1), assumptions))
            for _ in range(power):
                moment = self._apply_euler_operator(moment, assumptions) + expected * moment
            parts.append(constant * moment)
        return DerivedFormula(sp.Add(*parts))

    def _compute_hypergeometric_mean(
        self, function: sp.Expr, assumptions: Assumptions
    ) -> DerivedFormula:
        """Return the mean of the squared estimator of pʲ, which is Gauss's hypergeometric
        series.
        """
        t, q, r = self.symbol, self.coordinate, self.size
        for j in map(sp.Integer, range(1, 4)):
            square = (
                compute_falling_factorial(r - 1, j) / compute_falling_factorial(r + t - 1, j)
            ) ** 2
            if function.is_rational_function(t) and not (
                scale := simplify(function / square, assumptions)
            ).has(t):
                return DerivedFormula(scale * (1 - q) ** (2 * j) * sp.hyper([j, j], [r], q))
        raise make_no_mean_error(function)

    def find_estimator(self, target: sp.Expr, context: CoordinateContext) -> DerivedFormula:
        c, assumptions = self.coordinate, context.assumptions
        if result := self.estimate_linear_target(
            target, self._compute_statistic_mean(assumptions), context
        ):
            return result
        require_power_series(self, target, context)
        result = None
        for factored in (True, False):
            result = apply_termwise(
                target, c, assumptions, lambda m: self._invert_term(m, target, context), factored
            )
            if result and not any(
                assumptions.decide(condition) is False for condition in result.conditions
            ):
                return result
        if isinstance(self.series.distribution, BinomialDistribution):
            require_polynomial_target(self, target, context)
        raise DeclinedError(
            "the power series of {} was not found", context.format_in_parameters(target)
        )

    def _invert_term(
        self, term: Monomial, full_target: sp.Expr, context: CoordinateContext
    ) -> DerivedFormula | None:
        """Return the unbiased estimator of `term`, which is a monomial of `full_target`."""
        c, powers, assumptions = self.coordinate, dict(term), context.assumptions
        logs = (
            powers.pop(sp.log(1 - c), sp.S.Zero)
            if isinstance(self.series.distribution, NegativeBinomialDistribution)
            else sp.S.Zero
        )
        exponents = self.match_series_exponents(
            convert_monomial(tuple(powers.items())), assumptions
        )
        if exponents is None or not is_small_natural(logs):
            estimators = _SPECIAL_TERM_ESTIMATORS.get(type(self.series.distribution), ())
            return next(
                filter(None, (estimator(self, term, context) for estimator in estimators)), None
            )
        constant, k, j = exponents
        if logs:
            varying = sp.Dummy(real=True)
            ratio = self._compute_coefficient_ratio(k, varying, assumptions)
            derivation = ratio and DerivedFormula(
                ratio.value.diff(varying, logs).subs(varying, j), (), (sp.Gt(self.size, j + k),)
            )
        else:
            derivation = self._compute_coefficient_ratio(k, j, assumptions)
        if derivation is None:
            return None
        value, target = constant * derivation.value, convert_monomial(term)
        is_polynomial = (
            k.is_Integer and value.is_polynomial(self.symbol) and not value.has(Indicator)
        )
        term_count = None if logs else self._count_conditioned_terms(j, assumptions)
        if term_count and not (is_polynomial and term_count == 1):
            lines = (
                *self._explain_conditioning(term_count, k, j, derivation.value, context),
                *_explain_rescaling(self._compute_mass(j, k), full_target, context),
            )
        elif is_polynomial:
            lines = self._explain_factorial_moment(value, target, context)
        else:
            coefficient = constant * self.series.coefficient(self.size - j, self.symbol - k)
            is_general = coefficient.has(sp.binomial) and not (
                logs or value.has(sp.Piecewise, Indicator)
            )
            lines = self.explain_coefficient_match(
                target, value, context, coefficient if is_general else None
            )
        return DerivedFormula(value, lines, derivation.conditions)

    def _compute_coefficient_ratio(
        self, k: sp.Expr, j: sp.Expr, assumptions: Assumptions
    ) -> DerivedFormula | None:
        """Return coefficient(N − j, t − k)/coefficient(N, t), in a form valid at every value of
        T.
        """
        t, size, remaining_size = self.symbol, self.size, simplify(self.size - j, assumptions)
        ratio = self.series.coefficient(remaining_size, t - k) / self.series.coefficient(size, t)
        match self.series.distribution:
            case PoissonDistribution() if remaining_size == 0:
                return DerivedFormula(sp.factorial(k) * Indicator(sp.Eq(t, k)))
            case PoissonDistribution():
                required_conditions = (
                    ()
                    if k == 0
                    else (
                        sp.Gt(remaining_size, 0)
                        if assumptions.is_nonnegative(remaining_size)
                        else sp.Ne(remaining_size, 0),
                    )
                )
                return DerivedFormula(
                    compute_falling_factorial(t, k) * remaining_size ** (t - k),
                    (),
                    required_conditions,
                )
            case BinomialDistribution():
                if not (j - k).is_integer or assumptions.is_negative(j - k):
                    return None
                if remaining_size == 0:
                    ratio = Indicator(sp.Eq(t, k)) / sp.binomial(size, k)
                elif j.is_Integer and k.is_Integer and j <= 6:
                    ratio = (
                        compute_falling_factorial(t, k)
                        * compute_falling_factorial(size - t, j - k)
                        / compute_falling_factorial(size, j)
                    )
                return DerivedFormula(ratio, (), (sp.Ge(remaining_size, 0), sp.Ge(j - k, 0)))
            case NegativeBinomialDistribution():
                value = (
                    compute_falling_factorial(t, k)
                    * compute_gamma_ratio(size + t, -j - k)
                    / compute_gamma_ratio(size, -j)
                    if not assumptions.is_nonpositive(remaining_size)
                    else sp.S.Zero
                )
                if (last_special_value := j + k - size).is_number and last_special_value >= 0:
                    return (
                        self._compute_ratio_at_boundary(k, remaining_size, last_special_value)
                        if last_special_value.is_Integer and last_special_value < 8
                        else None
                    )
                return DerivedFormula(value, (), (sp.Gt(size, j + k), sp.Gt(remaining_size, 0)))
            case LagrangianPoissonDistribution():
                value = (
                    compute_falling_factorial(t, k)
                    * remaining_size
                    / size
                    * (remaining_size + t - k) ** (t - k - 1)
                    / (size + t) ** (t - 1)
                )
                return DerivedFormula(value, (), (sp.Gt(remaining_size - k, 0),))
            case LagrangianBinomialDistribution():
                return DerivedFormula(
                    sp.Piecewise((ratio, t >= k), (0, True)), (), (sp.Gt(remaining_size, 0),)
                )
        if not j.is_integer:
            return None
        return DerivedFormula(
            simplify(ratio, assumptions), (), (sp.Ge(remaining_size, 0), sp.Ge(size, k))
        )

    def _compute_ratio_at_boundary(
        self, k: sp.Expr, remaining_size: sp.Expr, last_special_value: sp.Expr
    ) -> DerivedFormula:
        """Return the ratio for few successes, where the general formula is 0/0 at the first values
        of T.
        """
        t, size = self.symbol, self.size
        exact = [
            (
                sp.rf(remaining_size, u - k) / sp.factorial(u - k) / sp.binomial(size + u - 1, u)
                if u >= k
                else sp.S.Zero,
                sp.Eq(t, u),
            )
            for u in range(last_special_value + 1)
        ]
        general_formula = (
            compute_falling_factorial(t, k)
            * compute_gamma_ratio(size + t, remaining_size - size - k)
            * sp.gamma(size)
            / sp.gamma(remaining_size)
        )
        return DerivedFormula(sp.Piecewise(*exact, (general_formula, True)))

    def _count_conditioned_terms(self, j: sp.Expr, assumptions: Assumptions) -> int | None:
        """Return m if the first m terms of the sum, but not all, have the exponent `j`."""
        if self.count is None or self.count == 1:
            return None
        if is_zero(j * self.count - self.size, assumptions):
            return 1
        term_count = j * self.count / self.size
        if not (term_count.is_Integer and 1 < term_count <= _MAX_CONDITIONED_TERMS):
            return None
        return None if (self.count - term_count).is_nonpositive else int(term_count)

    def _explain_factorial_moment(
        self, estimator: sp.Expr, target: sp.Expr, context: CoordinateContext
    ) -> tuple[Line, ...]:
        """Return the sum that gives the mean of the polynomial `estimator`, which is `target`."""
        t = context.create_value_symbol(integer=True, nonnegative=True)
        constant, polynomial = estimator.as_independent(self.symbol, as_Add=False)
        mean = context.format_in_parameters(target / constant)
        if polynomial == self.symbol:
            return (make_sentence("We have {}.", make_equation(Expectation(polynomial), mean)),)
        mass = context.format_in_parameters(self._compute_mass(self.size, t))
        total = sp.Sum(Factors(polynomial.subs(self.symbol, t), mass), (t, *self._endpoints))
        return (
            make_sentence("Compute a factorial moment of {}:", self.symbol),
            make_equation(Expectation(polynomial), total, mean, key=True),
        )

    def _explain_conditioning(
        self, term_count: int, k: sp.Expr, j: sp.Expr, ratio: sp.Expr, context: CoordinateContext
    ) -> tuple[Line, ...]:
        """Return the conditional probability that the first `term_count` terms sum to `k`."""
        t, total = context.create_value_symbol(integer=True, nonnegative=True), self.symbol
        event, others_event, given = (
            sp.Eq(a, b, evaluate=False)
            for a, b in (
                (self.build_partial_sum(1, sp.Integer(term_count)), k),
                (self.build_partial_sum(term_count + 1, self.count), t - k),
                (total, t),
            )
        )
        arguments = ((j, k), (self.size - j, t - k), (self.size, t))
        first_mass, others_mass, total_mass = (
            context.format_in_parameters(self._compute_mass(*pair)) for pair in arguments
        )
        first, others, entire = (self.series.coefficient(*pair) for pair in arguments)
        value = context.format_in_parameters(first * ratio.subs(total, t))
        is_counting = isinstance(entire, sp.binomial) and not value.has(sp.binomial)
        return (
            describe_unbiased_indicator(event, first_mass),
            describe_conditioning(total, t),
            make_sentence("By independence,{}", " and since the parameter cancels," * is_counting),
            make_equation(
                Probability(event, given),
                Factors(Probability(event), Probability(others_event)) / Probability(given),
                first * others / entire
                if is_counting
                else Factors(first_mass, others_mass) / Factors(total_mass),
                value,
                key=True,
            ),
        )


def _explain_rescaling(mean: sp.Expr, target: sp.Expr, context: CoordinateContext) -> list[Line]:
    """Return a sentence on the factor `target`/`mean`, if it is a rational number other than 1."""
    scale = simplify(target / mean, context.assumptions)
    if not scale.is_Rational or scale == 1:
        return []
    action, operand = ("Divide", 1 / scale) if scale.p == 1 else ("Multiply", scale)
    text = "{} by {} to obtain the mean {}."
    return [make_sentence(text, action, operand, context.format_in_parameters(target))]


def _list_summands(function: sp.Expr, t: sp.Symbol) -> list[sp.Expr]:
    """Return the terms of `function` after expansion, leaving powers with `t` in the exponent
    intact.
    """
    masks = {p: sp.Dummy() for p in sp.ordered(function.atoms(sp.Pow)) if p.exp.has(t)}
    terms = sp.Add.make_args(
        sp.expand(function.xreplace(masks), power_exp=False, power_base=False, log=False)
    )
    return [term.xreplace({mask: power for power, mask in masks.items()}) for term in terms]


def _split_geometric_factor(term: sp.Expr, t: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    """Return (z, cofactor) such that `term` is zᵗ times the cofactor."""
    z, cofactor = sp.S.One, sp.S.One
    for factor in sp.Mul.make_args(term):
        base, exponent = factor.as_base_exp()
        if exponent.has(t) and not base.has(t) and not exponent.diff(t).has(t):
            z, cofactor = z * base ** exponent.diff(t), cofactor * base ** exponent.subs(t, 0)
        else:
            cofactor *= factor
    return z, cofactor

"""A part with a gamma distribution of known shape: E h(T) = τ is a Laplace transform to invert."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Expectation, Factors, Probability
from symstat.algebra.equations import factor_rational
from symstat.algebra.functions import Cdf, Law, Phi
from symstat.algebra.limits import compute_limit
from symstat.algebra.simplify import simplify
from symstat.calculus.integration.monomials import Monomial, is_small_natural
from symstat.distributions.standard.gamma import ChiSquaredDistribution, GammaDistribution
from symstat.distributions.standard.registry import find_distribution
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Line, make_equation, make_relation, make_sentence
from symstat.models.family import Family
from symstat.records import record
from symstat.theory.regularity import PIECEWISE_FUNCTIONS
from symstat.theory.umvue.nonexistence import require_analytic_target
from symstat.theory.umvue.normal import convert_to_phi
from symstat.theory.umvue.part import (
    CoordinateContext,
    DerivedFormula,
    InestimableError,
    StatisticPart,
    apply_termwise,
    compute_gamma_ratio,
    describe_conditioning,
    describe_unbiased_indicator,
    make_estimator_label,
    make_no_mean_error,
)
from symstat.verification.umvue import check_no_decay


def compute_gamma_mean(
    function: sp.Expr, t: sp.Symbol, shape: sp.Expr, rate: sp.Expr, assumptions: Assumptions
) -> DerivedFormula:
    """Return E g(T) for a gamma variable, where g, `function`, is a sum of terms
    tᵏ·e^(st)·logʲt.
    """

    def compute_term_mean(term: Monomial) -> DerivedFormula | None:
        powers = dict(term)
        k, logs, tilt = (powers.pop(base, sp.S.Zero) for base in (t, sp.log(t), sp.exp(t)))
        if powers:
            return _compute_bessel_mean(powers, k, t, shape, rate) if logs == tilt == 0 else None
        if not is_small_natural(logs):
            return None
        j = sp.Dummy(real=True) if logs else k
        moment = compute_gamma_ratio(shape, j) * (rate - tilt) ** -j
        value = (moment.diff(j, logs).subs(j, k) if logs else moment) * (
            rate / (rate - tilt)
        ) ** shape
        return DerivedFormula(value, conditions=(sp.Gt(shape + k, 0), sp.Gt(rate - tilt, 0)))

    result = apply_termwise(function, t, assumptions, compute_term_mean)
    if result is None:
        raise make_no_mean_error(function)
    return result


def _compute_bessel_mean(
    powers: dict[sp.Expr, sp.Expr], k: sp.Expr, t: sp.Symbol, shape: sp.Expr, rate: sp.Expr
) -> DerivedFormula | None:
    """Return the mean of ₀F₁(a; dT), e^(d/β), or of its square, which is Weber's integral."""
    (base, count), *others = powers.items()
    if others or k != 0 or not isinstance(base, sp.hyper) or base.ap or count not in (1, 2):
        return None
    z = base.argument.subs(t, 1 / rate)
    if len(base.bq) != 1 or sp.expand(base.bq[0] - shape) != 0 or base.argument.diff(t).has(t):
        return None
    return DerivedFormula(sp.exp(z) if count == 1 else sp.exp(2 * z) * sp.hyper([], [shape], z**2))


@record
class GammaPart(StatisticPart):
    """The coordinate is the rate. `first` is the first of the terms that add up to the part, if
    they are exponential.
    """

    shape: sp.Expr
    first: sp.Expr | None = None

    def build_family(self, context: CoordinateContext) -> Family:
        return GammaDistribution(self.shape, self.coordinate).build_family(self.symbol)

    def compute_mean(self, function: sp.Expr, context: CoordinateContext) -> DerivedFormula:
        return compute_gamma_mean(
            function, self.symbol, self.shape, self.coordinate, context.assumptions
        )

    def find_estimator(self, target: sp.Expr, context: CoordinateContext) -> DerivedFormula:
        rate = self.coordinate
        require_analytic_target(self, target, context)
        tails = _convert_to_standard_tails(target)
        result = apply_termwise(
            tails, rate, context.assumptions, lambda term: self._invert_term(term, context)
        )
        if result is None or any(context.assumptions.decide(c) is False for c in result.conditions):
            self._require_decaying_transform(target, context)
            raise DeclinedError(
                "the inverse Laplace transform that {} requires was not found",
                context.format_in_parameters(target),
            )
        return result

    def _require_decaying_transform(self, target: sp.Expr, context: CoordinateContext) -> None:
        rate = self.coordinate
        transform = target * rate**-self.shape
        free_assumptions = context.assumptions.drop_conditions_on(rate)
        limit_value = (
            None
            if target.has(*PIECEWISE_FUNCTIONS)
            else compute_limit(transform, rate, sp.oo, "-", free_assumptions)
        )
        if limit_value is None or not (
            limit_value.is_infinite or free_assumptions.is_nonzero(limit_value)
        ):
            return
        approach = make_relation(context.format_in_parameters(rate), "->", sp.oo)
        reason = make_sentence(
            "the target grows too fast as {} to be the mean of any estimator", approach
        )
        lines = (
            *self._explain_laplace_equation(target, context),
            make_sentence(
                "The left side is a Laplace transform, so it tends to 0 as {}. The right "
                "side does not.",
                approach,
            ),
        )
        raise InestimableError(
            reason, lines, check_no_decay(transform, rate, sp.oo, free_assumptions)
        )

    def _explain_laplace_equation(
        self, target: sp.Expr, context: CoordinateContext
    ) -> tuple[Line, ...]:
        t, a, rate = (
            context.create_value_symbol(positive=True),
            self.shape,
            context.format_in_parameters(self.coordinate),
        )
        integrand = Factors(make_estimator_label(t), t ** (a - 1), sp.exp(-rate * t))
        unbiased = make_equation(
            Expectation(make_estimator_label(self.symbol)), context.format_in_parameters(target)
        )
        right = sp.gamma(a) * context.format_in_parameters(target * self.coordinate**-a)
        return make_sentence(
            "For an estimator {}, the condition {} reads",
            make_estimator_label(self.symbol),
            unbiased,
        ), make_equation(sp.Integral(integrand, (t, 0, sp.oo)), right)

    def _invert_term(self, term: Monomial, context: CoordinateContext) -> DerivedFormula | None:
        rate, powers = self.coordinate, dict(term)
        k, logs, decay, growth = (
            powers.pop(base, sp.S.Zero)
            for base in (rate, sp.log(rate), sp.exp(rate), sp.exp(1 / rate))
        )
        if (root := powers.pop(sp.exp(1 / sp.sqrt(rate)), sp.S.Zero)) != 0:
            has_no_other_factors = logs == decay == 0 and not powers
            return (
                self._invert_root_series(k, growth, root, context) if has_no_other_factors else None
            )
        extra_factor_count = (logs != 0) + (decay != 0) + (growth != 0) + len(powers)
        if extra_factor_count > 1 or not is_small_natural(logs):
            return None
        if decay != 0:
            return self._invert_delay(k, -decay, context)
        if growth != 0:
            return self._invert_series(k, sp.exp(growth / rate), context)
        if powers:
            ((base, exponent),) = powers.items()
            if base.is_Add and not base.diff(rate).has(rate):
                return self._invert_confluent(k, base, exponent, context)
            if (
                isinstance(base, sp.hyper)
                and exponent == 1
                and (result := self._invert_series(k, base, context))
            ):
                return result
            if (k, exponent) != (0, 1):
                return None
            return (
                self._invert_beta_mixture
                if isinstance(base, sp.hyper)
                else self._invert_probability
            )(base, context)
        return self._invert_power(k, logs, context)

    def _invert_power(
        self, k: sp.Expr, logs: sp.Expr, context: CoordinateContext
    ) -> DerivedFormula:
        total, a, rate = self.symbol, self.shape, self.coordinate
        size_conditions = (sp.Gt(a - k, 0),)
        if context.assumptions.decide(size_conditions[0]) is False:
            return DerivedFormula(sp.S.Zero, conditions=size_conditions)
        if logs == 0:
            ratio = compute_gamma_ratio(a, -k)
            lines = self._explain_power_mean(-k, ratio * rate**k, context)
            return DerivedFormula(total**-k / ratio, lines, size_conditions)
        j = context.model.create_unique_symbol("k", "j")
        value = (total**-j / compute_gamma_ratio(a, -j)).diff(j, logs).subs(j, k)
        lines = (
            make_sentence("The gamma integral gives, for every {},", sp.Lt(j, a, evaluate=False)),
            make_equation(
                Expectation(total**-j / compute_gamma_ratio(a, -j)),
                context.format_in_parameters(rate) ** j,
            ),
            make_sentence("Differentiate in {} at {}:", j, make_equation(j, k)),
            context.make_mean_equation(value, rate**k * sp.log(rate) ** logs),
        )
        return DerivedFormula(value, lines, size_conditions)

    def _explain_power_mean(
        self, power: sp.Expr, mean: sp.Expr, context: CoordinateContext
    ) -> tuple[Line, ...]:
        """Return the gamma integral for E T^`power`, whose value is `mean`."""
        name, a = Expectation(self.symbol**power), self.shape
        mean = context.format_in_parameters(mean)
        if power == 1:
            return (make_sentence("We have {}.", make_equation(name, mean)),)
        t, rate = context.create_value_symbol(positive=True), context.to_parameters(self.coordinate)
        shape = sp.expand(a + power)
        integral = sp.Integral(Factors(t ** (shape - 1), sp.exp(-rate * t)), (t, 0, sp.oo))
        constant = sp.Pow(rate, a, evaluate=False) / sp.gamma(a)
        return (
            make_sentence("By the gamma integral,"),
            make_equation(name, Factors(constant, integral), mean, key=True),
        )

    def _invert_delay(
        self, k: sp.Expr, delay: sp.Expr, context: CoordinateContext
    ) -> DerivedFormula | None:
        """Invert βᵏe^(−cβ): a factor e^(−cβ) in a Laplace transform delays the function by c."""
        total, a, rate = self.symbol, self.shape, self.coordinate
        delay = factor_rational(simplify(delay, context.assumptions))
        conditions = (sp.Gt(a - k, 0), sp.Ge(delay, 0))
        if any(context.assumptions.decide(condition) is False for condition in conditions):
            return None
        positive_branch = (
            (1 - delay / total) ** (a - k - 1) * total**-k / compute_gamma_ratio(a, -k)
        )
        value = sp.Piecewise((positive_branch, total > delay), (0, True))
        t, c = context.create_value_symbol(positive=True), context.format_in_parameters(delay)
        displayed_branch = context.to_parameters(positive_branch.subs(total, t))
        target = rate**k * sp.exp(-delay * rate)
        lines: tuple[Line, ...]
        if self.first is not None and k == 0 and a != 1:
            event, given = sp.Gt(self.first, c, evaluate=False), sp.Eq(total, t, evaluate=False)
            fraction_probability = Probability(sp.Gt(self.first / total, c / t, evaluate=False))
            lines = (
                describe_unbiased_indicator(event, context.format_in_parameters(target)),
                describe_conditioning(total, t),
                make_sentence(
                    "The ratio {} is ancillary, so by Basu's theorem it is independent of {}:",
                    make_relation(self.first / total, "~", Law("beta", sp.S.One, a - 1)),
                    total,
                ),
                make_equation(
                    Probability(event, given),
                    fraction_probability,
                    displayed_branch,
                    key=True,
                    where=(t > c,),
                ),
            )
        else:
            lines = (
                *self._explain_laplace_equation(target, context),
                make_sentence(
                    "The factor {} in a Laplace transform shifts the function by {}. So {} is 0 "
                    "up to {}, and",
                    context.format_in_parameters(sp.exp(-delay * rate)),
                    c,
                    make_estimator_label(t),
                    c,
                ),
                make_equation(make_estimator_label(t), displayed_branch, where=(t > c,)),
            )
        return DerivedFormula(value, lines, conditions)

    def _invert_series(
        self, k: sp.Expr, series: sp.Expr, context: CoordinateContext
    ) -> DerivedFormula | None:
        """Invert βᵏ times a hypergeometric series in 1/β, of which e^(d/β) is the simplest."""
        total, a, rate = self.symbol, self.shape, self.coordinate
        upper, lower = (series.ap, series.bq) if isinstance(series, sp.hyper) else ((), ())
        growth = simplify(series.args[-1] * rate, context.assumptions)
        if growth.has(rate) or (
            len(upper) > len(lower) and not context.assumptions.is_negative(growth)
        ):
            return None
        value = (
            total**-k
            / compute_gamma_ratio(a, -k)
            * sp.hyper(upper, [*lower, a - k], growth * total)
        )
        j = context.model.create_unique_symbol("j", "k", integer=True)
        series_term = Factors(
            growth**j / sp.factorial(j), total ** (j - k) * sp.gamma(a) / sp.gamma(a - k + j)
        )
        unevaluated = [] if upper or lower else [sp.Sum(series_term, (j, 0, sp.oo))]
        lines = (
            self._explain_power_expansion(rate**k * series, j, context),
            make_equation(
                make_estimator_label(total), *map(context.to_parameters, (*unevaluated, value))
            ),
        )
        return DerivedFormula(value, lines, (sp.Gt(a - k, 0),))

    def _invert_root_series(
        self, k: sp.Expr, growth: sp.Expr, root: sp.Expr, context: CoordinateContext
    ) -> DerivedFormula:
        """Invert βᵏe^(d/β)e^(c/√β) by expanding the last factor."""
        total, a, rate = self.symbol, self.shape, self.coordinate
        growth, root = (simplify(term, context.assumptions) for term in (growth, root))
        j = context.model.create_unique_symbol("j", "k", integer=True, nonnegative=True)
        order = a - k + j / 2
        term = (root * sp.sqrt(total)) ** j / (sp.factorial(j) * sp.gamma(order))
        term *= sp.hyper([], [order], growth * total) if growth != 0 else 1
        value = sp.gamma(a) * total**-k * sp.Sum(term, (j, 0, sp.oo))
        target = rate**k * sp.exp(growth / rate + root / sp.sqrt(rate))
        lines = (
            self._explain_power_expansion(target, j, context),
            make_equation(make_estimator_label(total), context.to_parameters(value)),
        )
        return DerivedFormula(value, lines, (sp.Gt(a - k, 0),))

    def _explain_power_expansion(
        self, target: sp.Expr, j: sp.Symbol, context: CoordinateContext
    ) -> Line:
        scale = context.format_in_parameters(1 / self.coordinate)
        moment = make_equation(
            Expectation(self.symbol**j), compute_gamma_ratio(self.shape, j) * scale**j
        )
        explanation = (
            "Expand {} in powers of {}. For each exponent {}, the gamma integral gives {}, so "
            "estimate the series term by term:"
        )
        return make_sentence(explanation, context.format_in_parameters(target), scale, j, moment)

    def _invert_confluent(
        self, k: sp.Expr, base: sp.Expr, power: sp.Expr, context: CoordinateContext
    ) -> DerivedFormula | None:
        """Invert βᵏ(β + b)ᵐ, which gives a confluent hypergeometric function."""
        total, a, rate = self.symbol, self.shape, self.coordinate
        derivative = base.diff(rate)
        offset, order = simplify(base.subs(rate, 0) / derivative, context.assumptions), k + power
        if not context.assumptions.is_positive(rate + offset):
            return None
        series = sp.hyper([-power], [a - order], -offset * total)
        if a.is_Integer and order.is_Integer and power.is_Integer and order < a <= 4:
            series = sp.hyperexpand(series)
        value = derivative**power * total**-order / compute_gamma_ratio(a, -order) * series
        lines = (
            *self._explain_laplace_equation(rate**k * base**power, context),
            make_sentence(
                "Expand the right side in powers of {} and invert term by term:",
                context.format_in_parameters(1 / rate),
            ),
            make_equation(make_estimator_label(total), context.format_in_parameters(value)),
        )
        return DerivedFormula(value, lines, (sp.Gt(a - order, 0),))

    def _invert_beta_mixture(
        self, series: sp.Expr, context: CoordinateContext
    ) -> DerivedFormula | None:
        """Invert ₁F₁(1; b; −βz), the probability that an exponential variable exceeds z·Beta(1, b −
        1).
        """
        total, a, rate = self.symbol, self.shape, self.coordinate
        z = simplify(-series.argument / rate, context.assumptions)
        if (
            tuple(series.ap) != (1,)
            or len(series.bq) != 1
            or z.has(rate)
            or not context.assumptions.is_positive(z)
        ):
            return None
        (b,) = series.bq
        below, above = sp.hyper([1, 1 - a], [b], z / total), sp.hyper([1, 1 - b], [a], total / z)
        value = sp.Piecewise((below, z <= total), (1 - above, True))
        fraction = context.model.create_unique_symbol("B", "A")
        lines = (
            make_sentence(
                "Now {} is the mean of {} for {}. Estimate that for each value of {} by "
                "{}, or by 0 if "
                "its base is negative, and average:",
                context.format_in_parameters(series),
                context.format_in_parameters(sp.exp(-rate * z * fraction)),
                make_relation(fraction, "~", Law("beta", sp.S.One, b - 1)),
                fraction,
                (1 - z * fraction / total) ** (a - 1),
            ),
            make_equation(make_estimator_label(total), value),
        )
        return DerivedFormula(value, lines, (sp.Gt(a, 1), sp.Gt(b, 1)))

    def _invert_probability(
        self, probability: sp.Expr, context: CoordinateContext
    ) -> DerivedFormula | None:
        """Invert Φ(b√β), or the probability that a gamma variable of this rate is at most c."""
        total, a, rate, assumptions = self.symbol, self.shape, self.coordinate, context.assumptions
        argument, required_conditions = probability.args[-1], []
        if (
            isinstance(probability, Phi)
            and rate not in (b := simplify(argument / sp.sqrt(rate), assumptions)).free_symbols
        ):
            fraction, shapes = sp.S.Half + b / sp.sqrt(8 * total), (a - sp.S.Half, a - sp.S.Half)
            z = context.model.create_unique_symbol("Z", "W")
            reason = make_sentence(
                "This is {} for a standard normal {}, which can be taken for one of the components "
                "whose squares add up to {}.",
                Probability(sp.Le(z, context.format_in_parameters(argument), evaluate=False)),
                z,
                context.format_in_parameters(2 * rate * total),
            )
            ancillary = sp.S.Half + z / sp.sqrt(context.format_in_parameters(8 * rate * total))
        elif (
            isinstance(probability, sp.lowergamma)
            and rate not in (c := simplify(argument / rate, assumptions)).free_symbols
        ):
            part_shape, y = probability.args[0], context.model.create_unique_symbol("Y", "W")
            fraction, shapes, ancillary, required_conditions = (
                c / total,
                (part_shape, a - part_shape),
                y / total,
                [sp.Ge(c, 0)],
            )
            reason = make_sentence(
                "This is a multiple of {} for {}, which can be taken for a part of {}.",
                Probability(sp.Le(y, context.format_in_parameters(c), evaluate=False)),
                make_relation(y, "~", Law("gamma", part_shape, context.format_in_parameters(rate))),
                total,
            )
        else:
            return None
        distribution = Law("beta", *(simplify(shape, assumptions) for shape in shapes))
        value = Cdf(distribution, simplify(fraction, assumptions))
        lines = (
            make_sentence("Consider {}. {}", context.format_in_parameters(probability), reason),
            make_sentence(
                "Then {} is independent of {} by Basu's theorem, and conditioning on {} "
                "(Rao–Blackwell) gives",
                make_relation(ancillary, "~", distribution),
                total,
                total,
            ),
            make_equation(make_estimator_label(total), context.to_parameters(value)),
        )
        scale = sp.gamma(shapes[0]) if isinstance(probability, sp.lowergamma) else sp.S.One
        return DerivedFormula(scale * value, lines, (sp.Gt(shapes[1], 0), *required_conditions))


def _convert_to_standard_tails(target: sp.Expr) -> sp.Expr:
    """Rewrite each normal or gamma probability in `target` as Φ or the lower incomplete gamma
    function.
    """

    def build_lower_gamma(shape: sp.Expr, z: sp.Expr) -> sp.Expr:
        return sp.lowergamma(shape, z, evaluate=False)

    def expand_cdf(distribution: Law, z: sp.Expr) -> sp.Expr:
        match find_distribution(distribution):
            case GammaDistribution(shape, rate):
                return build_lower_gamma(shape, rate * z) / sp.gamma(shape)
            case ChiSquaredDistribution(k):
                return build_lower_gamma(k / 2, z / 2) / sp.gamma(k / 2)
        return Cdf(distribution, z)

    target = convert_to_phi(target).replace(
        sp.uppergamma, lambda a, z: sp.gamma(a) - build_lower_gamma(a, z)
    )

    return target.replace(Cdf, expand_cdf)

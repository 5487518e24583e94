"""The hypergeometric series Σ Π(a)ⱼ/Π(b)ⱼ · zʲ/j! that have a sum in more familiar functions."""

from __future__ import annotations

from collections.abc import Callable

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.calculus.summation.products import compute_rising_factorial
from symstat.records import record


@record
class HypergeometricSeries:
    """The parameters a and b, the argument z, and the last j if the series terminates."""

    upper: tuple[sp.Expr, ...]
    lower: tuple[sp.Expr, ...]
    argument: sp.Expr
    last: sp.Expr | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.upper), len(self.lower)

    def differentiate_series(self, order: int) -> tuple[sp.Expr, HypergeometricSeries]:
        """Return zʳ F⁽ʳ⁾(z), the sum with weights j(j − 1)…(j − r + 1), as a factor and a
        series.
        """
        factor = (
            sp.Mul(*(compute_rising_factorial(a, order) for a in self.upper)) * self.argument**order
        )
        shifted = HypergeometricSeries(
            tuple(a + order for a in self.upper),
            tuple(b + order for b in self.lower),
            self.argument,
            None if self.last is None else self.last - order,
        )
        return factor / sp.Mul(*(compute_rising_factorial(b, order) for b in self.lower)), shifted

    def find_other_upper(self, parameter: sp.Expr | int) -> sp.Expr | None:
        """Return the other upper parameter, if there are two and `parameter` is one of them."""
        if len(self.upper) != 2 or parameter not in self.upper:
            return None
        return self.upper[1 - self.upper.index(parameter)]


NamedSum = tuple[str, sp.Expr]


def sum_named_series(series: HypergeometricSeries, assumptions: Assumptions) -> NamedSum | None:
    """Return the name and sum of `series`, if that is an elementary, gamma or Bessel function."""
    forms: tuple[Callable[[HypergeometricSeries, Assumptions], NamedSum | None], ...] = (
        _sum_exponential_series,
        _sum_binomial_series,
        _sum_vandermonde_series,
        _sum_gauss_series,
        _sum_bessel_series,
        _sum_logarithmic_series,
        _sum_catalan_series,
    )
    return next((named_sum for form in forms if (named_sum := form(series, assumptions))), None)


def sum_series_tail(series: HypergeometricSeries, assumptions: Assumptions) -> NamedSum | None:
    """Return the tail of an exponential or binomial series as an incomplete gamma or beta
    function.
    """
    z = series.argument
    if series.shape == (1, 1) and series.upper == (1,) and assumptions.is_positive(z):
        a = series.lower[0] - 1
        if assumptions.is_positive(a):
            tail = sp.gamma(a + 1) * sp.exp(z) * z**-a * sp.lowergamma(a, z) / sp.gamma(a)
            return "the tail of an exponential series", tail
    b = series.find_other_upper(1)
    if series.shape != (2, 1) or b is None or not assumptions.is_positive(series.lower[0] - 1):
        return None
    c, factor = series.lower[0], sp.S.One
    if assumptions.is_negative(z):
        # Pfaff's transformation brings the argument between 0 and 1.
        factor, b, z = 1 / (1 - z), c - b, sp.cancel(z / (z - 1))
    if not (assumptions.is_positive(z) and assumptions.is_positive(1 - z)):
        return None
    factor *= sp.gamma(c) / sp.gamma(c - 1)
    tail = z ** (1 - c) * (1 - z) ** (c - b - 1) * sp.betainc(c - 1, b - c + 1, 0, z)
    return "the tail of a binomial series", factor * tail


def sum_as_hypergeometric(
    series: HypergeometricSeries, assumptions: Assumptions
) -> NamedSum | None:
    """Return `series` as `sp.hyper` if it has at most two upper parameters.

    Beyond Gauss's function, the name is no more informative than the sum.
    """
    if len(series.upper) > 2:
        return None
    return "a hypergeometric series", sp.hyper(series.upper, series.lower, series.argument)


def _sum_exponential_series(
    series: HypergeometricSeries, assumptions: Assumptions
) -> NamedSum | None:
    return ("an exponential series", sp.exp(series.argument)) if series.shape == (0, 0) else None


def _sum_binomial_series(series: HypergeometricSeries, assumptions: Assumptions) -> NamedSum | None:
    if series.shape != (1, 0):
        return None
    (a,) = series.upper
    name = "a geometric series" if a == 1 else "a negative binomial series"
    return name if series.last is None else "a binomial sum", (1 - series.argument) ** -a


def _sum_vandermonde_series(
    series: HypergeometricSeries, assumptions: Assumptions
) -> NamedSum | None:
    """Σ (−m)ⱼ(b)ⱼ/((c)ⱼ j!) = (c − b)ₘ/(c)ₘ, written so that no gamma function is at a pole."""
    m = series.last
    if series.shape != (2, 1) or series.argument != 1 or m is None:
        return None
    b, c = series.find_other_upper(-m), series.lower[0]
    if b is None:
        return None
    numerator_start, denominator_start = (
        (1 - c + b - m, 1 - c - m) if assumptions.is_positive(1 - c - m) else (c - b, c)
    )
    value = (
        sp.gamma(numerator_start + m)
        * sp.gamma(denominator_start)
        / (sp.gamma(numerator_start) * sp.gamma(denominator_start + m))
    )
    return "Vandermonde's sum", value


def _sum_gauss_series(series: HypergeometricSeries, assumptions: Assumptions) -> NamedSum | None:
    if series.shape != (2, 1) or series.argument != 1 or series.last is not None:
        return None
    (a, b), (c,) = series.upper, series.lower
    value = sp.gamma(c) * sp.gamma(c - a - b) / (sp.gamma(c - a) * sp.gamma(c - b))
    return "Gauss's hypergeometric sum", value


def _sum_bessel_series(series: HypergeometricSeries, assumptions: Assumptions) -> NamedSum | None:
    if series.shape != (0, 1) or not assumptions.is_positive(series.argument):
        return None
    (b,), root = series.lower, sp.sqrt(series.argument)
    bessel = sp.besseli(b - 1, 2 * root)
    if b.is_Rational and b.q == 2:
        bessel = sp.expand_func(bessel)
    return "a Bessel series", sp.gamma(b) * root ** (1 - b) * bessel


def _sum_logarithmic_series(
    series: HypergeometricSeries, assumptions: Assumptions
) -> NamedSum | None:
    if (series.upper, series.lower) != ((1, 1), (2,)):
        return None
    return "a logarithmic series", -sp.log(1 - series.argument) / series.argument


def _sum_catalan_series(series: HypergeometricSeries, assumptions: Assumptions) -> NamedSum | None:
    """F(a, a + ½; 2a + 1; z) = C²ᵃ, F(a, a + ½; 2a; z) = C²ᵃ⁻¹/√(1 − z); C = 2/(1 + √(1 − z))."""
    if series.shape != (2, 1) or series.last is not None:
        return None
    difference = series.upper[0] - series.upper[1]
    if difference not in (sp.S.Half, -sp.S.Half):
        return None
    a, root = series.upper[int(difference.is_positive)], sp.sqrt(sp.factor(1 - series.argument))
    excess = sp.expand(series.lower[0] - 2 * a)
    if excess not in (0, 1):
        return None
    return "a Catalan series", (2 / (1 + root)) ** (2 * a - 1 + excess) * root ** (excess - 1)

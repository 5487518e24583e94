"""The complete integrals of the classical kernels. Each assumes that the integral converges."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from math import comb
from typing import TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.derivative import compute_derivative
from symstat.algebra.functions import Phi
from symstat.calculus.integration.monomials import (
    Monomial,
    MonomialExpander,
    convert_monomial,
    is_small_natural,
)
from symstat.calculus.integration.normalizers import (
    compute_beta_integral,
    compute_beta_prime_integral,
    compute_gamma_integral,
)
from symstat.records import record

_PARAMETER = sp.Dummy("p", positive=True)


@record
class MonomialIntegrand:
    """A monomial in `u`, with the assumptions on its constants."""

    powers: Monomial
    u: sp.Symbol
    assumptions: Assumptions

    def match_exponents(self, *bases: sp.Expr) -> list[sp.Expr] | None:
        """Return the exponent of each of `bases`, or None if the monomial has another base."""
        powers = dict(self.powers)
        exponents = [powers.pop(base, sp.S.Zero) for base in bases]
        return None if powers else exponents

    def list_polynomial_bases(self, degree: int, variable: sp.Expr | None = None) -> list[sp.Expr]:
        """Return the bases, also inside logarithms, that are polynomials of `degree` in `variable`.

        `variable` defaults to `u`.
        """
        bases = dict.fromkeys(b.args[0] if isinstance(b, sp.log) else b for b, _ in self.powers)
        return [
            b
            for b in bases
            if b.is_Add
            and _find_polynomial_degree(b, self.u, self.u if variable is None else variable)
            == degree
        ]


@lru_cache(maxsize=1024)
def _find_polynomial_degree(base: sp.Expr, u: sp.Symbol, variable: sp.Expr) -> int | None:
    substituted = base.xreplace({variable: _PARAMETER})
    if substituted.has(u) or not substituted.is_polynomial(_PARAMETER):
        return None
    return int(sp.degree(substituted, _PARAMETER))


KernelIntegrator: TypeAlias = Callable[[MonomialIntegrand], sp.Expr | None]


def evaluate_derivative(
    value: sp.Expr, symbol: sp.Symbol, order: sp.Expr, point: sp.Expr
) -> sp.Expr:
    """Return the derivative of `value` in `symbol` of the given `order`, at `point`.

    Differentiating under the integral sign adds a power or a logarithm to a kernel.
    """
    for _ in range(order):
        value = compute_derivative(value, symbol)
    return value.xreplace({symbol: point})


def integrate_gamma_kernel(term: MonomialIntegrand) -> sp.Expr | None:
    """∫ u^(p−1) exp(−r u^k) du = Γ(p/k)/(|k| r^(p/k)) over u > 0."""
    u = term.u
    decay = next((base for base, _ in term.powers if isinstance(base, sp.exp)), None)
    if decay is None or not (exponents := term.match_exponents(u, decay, sp.log(u))):
        return None
    (power, rate, logs), (base, k) = exponents, decay.exp.as_base_exp()
    if base != u or not is_small_natural(logs) or not (sign := term.assumptions.find_sign(k)):
        return None
    shape = sp.expand((power + 1) / k)
    moment = compute_gamma_integral(shape, int(logs), sp.log(-rate))
    return moment * sign / (k ** (logs + 1) * (-rate) ** shape)


def integrate_beta_prime_kernel(term: MonomialIntegrand) -> sp.Expr | None:
    """∫ u^(p−1) (1+u)^(−p−q) du = B(p, q) over u > 0."""
    u = term.u
    exponents = term.match_exponents(u, 1 + u, sp.log(u), sp.log(1 + u))
    if not exponents or not all(map(is_small_natural, exponents[2:])):
        return None
    a, b, j, k = exponents
    return compute_beta_prime_integral(a + 1, -a - b - 1, int(j), int(k))


def integrate_beta_kernel(term: MonomialIntegrand) -> sp.Expr | None:
    """∫ u^(p−1) (1−u)^(q−1) du = B(p, q) over 0 < u < 1."""
    u = term.u
    exponents = term.match_exponents(u, 1 - u, sp.log(u), sp.log(1 - u))
    if not exponents or not all(map(is_small_natural, exponents[2:])):
        return None
    a, b, j, k = exponents
    return compute_beta_integral(a + 1, b + 1, int(j), int(k))


def integrate_gaussian_kernel(term: MonomialIntegrand) -> sp.Expr | None:
    """∫ z^k exp(−az² + bz) dz is a moment of the normal with mean b/2a and variance 1/2a."""
    z = term.u
    exponents = term.match_exponents(z, sp.exp(z**2), sp.exp(z))
    if not exponents or not is_small_natural(exponents[0]) or exponents[1] == 0:
        return None
    k, a, b = int(exponents[0]), -exponents[1], exponents[2]
    moment = sp.Add(
        *(
            comb(k, i) * sp.factorial2(i - 1) * (b / (2 * a)) ** (k - i) / (2 * a) ** (i // 2)
            for i in range(0, k + 1, 2)
        )
    )
    return sp.sqrt(sp.pi / a) * sp.exp(b**2 / (4 * a)) * moment


def integrate_skew_kernel(term: MonomialIntegrand) -> sp.Expr | None:
    """If Z is normal with mean m and variance v, E[Φ(αZ + c)] = Φ((αm + c)/√(1 + α²v))."""
    z, b = term.u, sp.Dummy("b", real=True)
    skew = next((base for base, _ in term.powers if isinstance(base, Phi)), None)
    exponents = term.match_exponents(z, sp.exp(z**2), sp.exp(z), skew)
    if (
        skew is None
        or not exponents
        or not is_small_natural(exponents[0])
        or exponents[1] == 0
        or exponents[3] != 1
    ):
        return None
    a, skewness = -exponents[1], skew.args[0].diff(z)
    if skewness.has(z):
        return None
    probability = Phi(skew.args[0].xreplace({z: b / (2 * a)}) / sp.sqrt(1 + skewness**2 / (2 * a)))
    value = sp.sqrt(sp.pi / a) * sp.exp(b**2 / (4 * a)) * probability
    return evaluate_derivative(value, b, exponents[0], exponents[2])


def integrate_bessel_kernel(term: MonomialIntegrand) -> sp.Expr | None:
    """∫ u^(p−1) exp(−ru − s/u) du = 2 (s/r)^(p/2) K_p(2√(rs)) over u > 0."""
    u = term.u
    exponents = term.match_exponents(u, sp.exp(u), sp.exp(1 / u))
    if not exponents or 0 in exponents[1:]:
        return None
    p, r, s = exponents[0] + 1, -exponents[1], -exponents[2]
    argument = 2 * sp.sqrt(r) * sp.sqrt(s)
    if not (p - sp.S.Half).is_Integer:
        return 2 * s ** (p / 2) / r ** (p / 2) * sp.besselk(p, argument)
    # K is elementary at half-integer orders.
    m = int(abs(p) - sp.S.Half)
    series = sp.Add(*(comb(m, i) * sp.rf(m + 1, i) / (2 * argument) ** i for i in range(m + 1)))
    half = sp.S.Half
    return (
        sp.sqrt(sp.pi) * s ** ((p - half) / 2) / r ** ((p + half) / 2) * sp.exp(-argument) * series
    )


def integrate_alternating_kernel(term: MonomialIntegrand) -> sp.Expr | None:
    """∫ u^(p−1)/(1+u) du = {ψ((p+1)/2) − ψ(p/2)}/2 over 0 < u < 1; higher powers by parts."""
    u, p = term.u, _PARAMETER
    exponents = term.match_exponents(u, 1 + u, sp.log(u))
    if (
        not exponents
        or not is_small_natural(-exponents[1] - 1)
        or not is_small_natural(exponents[2])
    ):
        return None
    if not term.assumptions.is_positive(exponents[0] + 1):
        return None
    value = (sp.polygamma(0, (p + 1) / 2) - sp.polygamma(0, p / 2)) / 2
    for q in range(1, -exponents[1]):
        value = (sp.S.Half**q - (p - q) * value) / q
    return evaluate_derivative(value, p, exponents[2], exponents[0] + 1)


def integrate_circular_kernel(term: MonomialIntegrand) -> sp.Expr | None:
    """Over a full period, ∫ exp(κ cos z) dz = 2π I₀(κ) and ∫ dz/(1 + c cos z) = 2π/√(1 − c²)."""
    cos, sin, p = sp.cos(term.u), sp.sin(term.u), _PARAMETER
    cosine_base = next(iter(term.list_polynomial_bases(1, cos)), sp.exp(cos))
    exponents = term.match_exponents(cos, sin, cosine_base)
    if (
        not exponents
        or not is_small_natural(exponents[0])
        or not is_small_natural(exponents[1] / 2)
    ):
        return None
    outer = sp.Poly(p ** exponents[0] * (1 - p**2) ** (exponents[1] / 2), p)
    if isinstance(cosine_base, sp.exp):
        return sp.Add(*(c * _compute_cosine_moment(k, exponents[2]) for (k,), c in outer.terms()))
    if not is_small_natural(-exponents[2] - 1):
        return None
    a, b = cosine_base.xreplace({cos: 0}), cosine_base.xreplace({cos: p}).diff(p)
    root = sp.Dummy("root", positive=True)
    shifted_polynomial = sp.Poly(outer.as_expr().xreplace({p: (p - a) / b}), p)
    value = sp.Add(
        *(
            c * _integrate_cosine_binomial(k + exponents[2], a, b, root)
            for (k,), c in shifted_polynomial.terms()
        )
    )
    return value.xreplace({root: sp.sqrt(sp.factor(a**2 - b**2))})


def _compute_cosine_moment(k: int, kappa: sp.Expr) -> sp.Expr:
    """∫ cos^k(z) exp(κ cos z) dz, in I₀ and I₁ by their recurrence."""
    if kappa == 0:
        return 2 * sp.pi * sp.binomial(k, k // 2) / 2**k if k % 2 == 0 else sp.S.Zero
    p, a, b = _PARAMETER, sp.S.One, sp.S.Zero
    for _ in range(k):
        a, b = a.diff(p) + b, a + b.diff(p) - b / p
    return 2 * sp.pi * (a * sp.besseli(0, p) + b * sp.besseli(1, p)).xreplace({p: kappa})


def _integrate_cosine_binomial(k: sp.Expr, a: sp.Expr, b: sp.Expr, root: sp.Expr) -> sp.Expr:
    """∫ (a + b cos z)^k dz = 2π r^k P_k(a/r) with r² = a² − b²: Laplace's integrals."""
    return 2 * sp.pi * root**k * sp.legendre(k if k >= 0 else -k - 1, a / root)


def integrate_poisson_kernel(term: MonomialIntegrand) -> sp.Expr | None:
    """∫ log((z−c)² + d²)/(z² + b²) dz = (π/b) log(c² + (b+d)²), as the logarithm is harmonic."""
    z, p = term.u, _PARAMETER
    quadratic = next(
        (q for q in term.list_polynomial_bases(2) if sp.log(q) in dict(term.powers)), None
    )
    exponents = quadratic is not None and term.match_exponents(1 + z**2, sp.log(quadratic))
    if not exponents or not is_small_natural(-exponents[0] - 1) or exponents[1] != 1:
        return None
    a, b, c = sp.Poly(quadratic, z).all_coeffs()
    depth = sp.sqrt(sp.factor((4 * a * c - b**2) / (4 * a**2)))
    value = sp.pi / sp.sqrt(p) * sp.log(a * (b**2 / (4 * a**2) + (sp.sqrt(p) + depth) ** 2))
    order = -exponents[0] - 1
    return (-1) ** order * evaluate_derivative(value, p, order, sp.S.One) / sp.factorial(order)


def integrate_odd_kernel(term: MonomialIntegrand) -> sp.Expr | None:
    """An odd function has integral 0 over an interval that is symmetric about 0."""
    sign, reflection = sp.S.One, {term.u: -term.u}
    if any(base.is_Add and base.has(sp.exp) for base, _ in term.powers):
        # A hyperbolic function in exponential form is even or odd only with its cofactors.
        image = MonomialExpander(term.u, term.assumptions).factor_monomial(
            convert_monomial(term.powers).xreplace(reflection)
        )
        return sp.S.Zero if image == (-1, term.powers) else None
    for base, exponent in term.powers:
        mirrored = base.xreplace(reflection)
        if mirrored == -base and exponent.is_Integer:
            sign *= (-1) ** exponent
        elif mirrored != base:
            return None
    return sp.S.Zero if sign == -1 else None


KERNELS: dict[tuple[sp.Expr | int, sp.Expr | int], tuple[KernelIntegrator, ...]] = {
    (0, sp.oo): (integrate_gamma_kernel, integrate_beta_prime_kernel, integrate_bessel_kernel),
    (0, 1): (integrate_beta_kernel, integrate_alternating_kernel),
    (-sp.oo, sp.oo): (integrate_gaussian_kernel, integrate_skew_kernel, integrate_poisson_kernel),
    (-sp.pi, sp.pi): (integrate_circular_kernel,),
}

"""Complete integrals whose values are hypergeometric, zeta or incomplete gamma functions."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.coefficients import list_polynomial_coefficients
from symstat.algebra.equations import factor_rational
from symstat.algebra.functions import Phi
from symstat.algebra.simplify.powers import canonicalize_exponent
from symstat.calculus.integration.kernels import (
    KernelIntegrator,
    MonomialIntegrand,
    evaluate_derivative,
)
from symstat.calculus.integration.monomials import is_small_natural
from symstat.calculus.integration.normalizers import compute_beta_integral
from symstat.calculus.summation.dirichlet import sum_power_tail
from symstat.calculus.summation.products import MAX_INTEGER_SHIFT


def compute_kummer_function(a: sp.Expr, b: sp.Expr, z: sp.Expr) -> sp.Expr:
    """Return ₁F₁(a; b; z), in elementary or Bessel functions where it reduces to them."""
    a, b = canonicalize_exponent(a), canonicalize_exponent(b)
    if is_small_natural(difference := canonicalize_exponent(a - b)):
        terms = (sp.binomial(difference, k) * z**k / sp.rf(b, k) for k in range(difference + 1))
        return sp.exp(z) * sp.Add(*terms)
    if canonicalize_exponent(b - 2 * a) == 0 and a == sp.S.Half:
        return sp.exp(z / 2) * sp.besseli(0, z / 2)
    return sp.hyper([a], [b], z)


def integrate_confluent_kernel(term: MonomialIntegrand) -> sp.Expr | None:
    """∫ u^(p−1) (1−u)^(q−1) exp(ru) du = B(p, q) ₁F₁(p; p+q; r) over 0 < u < 1."""
    u = term.u
    exponents = term.match_exponents(u, 1 - u, sp.exp(u))
    if not exponents or not all(term.assumptions.is_positive(e + 1) for e in exponents[:2]):
        return None
    p, q = exponents[0] + 1, exponents[1] + 1
    return compute_beta_integral(p, q, 0, 0) * compute_kummer_function(p, p + q, exponents[2])


def integrate_logarithmic_kernel(term: MonomialIntegrand) -> sp.Expr | None:
    """∫ u^(p−1) log(u) exp(ru) du = −₂F₂(p, p; p+1, p+1; r)/p² over 0 < u < 1."""
    u = term.u
    exponents = term.match_exponents(u, sp.log(u), sp.exp(u))
    if (
        not exponents
        or exponents[1] != 1
        or not term.assumptions.is_positive(p := exponents[0] + 1)
    ):
        return None
    return -sp.hyper([p, p], [p + 1, p + 1], exponents[2]) / p**2


def integrate_euler_kernel(term: MonomialIntegrand) -> sp.Expr | None:
    """∫ u^(p−1) (1−u)^(q−1) (1+cu)^(−a) du = B(p, q) ₂F₁(a, p; p+q; −c) over 0 < u < 1."""
    u = term.u
    linear_base = next((b for b in term.list_polynomial_bases(1) if b != 1 - u), None)
    exponents = (
        linear_base is not None
        and linear_base.xreplace({u: 0}) == 1
        and term.match_exponents(u, 1 - u, linear_base)
    )
    if (
        linear_base is None
        or not exponents
        or is_small_natural(exponents[2])
        or not all(term.assumptions.is_positive(e + 1) for e in exponents[:2])
    ):
        return None
    p, q, c = exponents[0] + 1, exponents[1] + 1, linear_base.diff(u)
    if sp.expand(p + q + exponents[2]) == 0:
        return compute_beta_integral(p, q, 0, 0) / (1 + c) ** p
    return compute_beta_integral(p, q, 0, 0) * sp.hyper([-exponents[2], p], [p + q], -c)


def integrate_euler_prime_kernel(term: MonomialIntegrand) -> sp.Expr | None:
    """∫ u^(p−1) (1+u)^(a−p−q) (1+cu)^(−a) du = B(p, q) ₂F₁(a, p; p+q; 1−c) over u > 0."""
    u = term.u
    linear_base = next((b for b in term.list_polynomial_bases(1) if b != 1 + u), None)
    exponents = (
        linear_base is not None
        and linear_base.xreplace({u: 0}) == 1
        and term.match_exponents(u, 1 + u, linear_base)
    )
    if linear_base is None or not exponents:
        return None
    p, q = exponents[0] + 1, canonicalize_exponent(-sum(exponents) - 1)
    if not all(map(term.assumptions.is_positive, (p, q, linear_base.diff(u)))):
        return None
    return compute_beta_integral(p, q, 0, 0) * sp.hyper(
        [-exponents[2], p], [p + q], 1 - linear_base.diff(u)
    )


def integrate_stieltjes_kernel(term: MonomialIntegrand) -> sp.Expr | None:
    """∫ u^(p−1) exp(−ru)/(1+cu) du = Γ(p) c^(−p) exp(r/c) Γ(1−p, r/c) over u > 0."""
    u, shift = term.u, sp.Dummy(positive=True)
    linear_base = next(iter(term.list_polynomial_bases(1)), None)
    exponents = term.match_exponents(u, sp.exp(u), linear_base)
    if (
        linear_base is None
        or not exponents
        or not is_small_natural(-exponents[2] - 1)
        or exponents[1] == 0
    ):
        return None
    p, r, c, order = exponents[0] + 1, -exponents[1], linear_base.diff(u), -exponents[2] - 1
    if not all(map(term.assumptions.is_positive, (p, c, linear_base.xreplace({u: 0})))):
        return None
    tail = sp.uppergamma(1 - p, r * shift)
    value = sp.gamma(p) * shift ** (p - 1) * sp.exp(r * shift) * tail
    value = evaluate_derivative(value, shift, order, linear_base.xreplace({u: 0}) / c)
    return (-1) ** order * value * c ** exponents[2] / sp.factorial(order)


def integrate_reciprocal_kernel(term: MonomialIntegrand) -> sp.Expr | None:
    """∫ exp(−r(u + 1/u))/(√u (1+u)) du = 2π exp(2r) Φ(−2√(2r)) over u > 0, by z = √u − 1/√u."""
    u = term.u
    exponents = term.match_exponents(u, 1 + u, sp.exp(u), sp.exp(1 / u))
    if not exponents or exponents[:2] != [-sp.S.Half, -1] or (r := -exponents[2]) == 0:
        return None
    if canonicalize_exponent(r + exponents[3]) != 0:
        return None
    return 2 * sp.pi * sp.exp(2 * r) * Phi(-2 * sp.sqrt(2 * r))


def integrate_auxiliary_kernel(term: MonomialIntegrand) -> sp.Expr | None:
    """∫ exp(−ru)/(s² + u²) du = {Ci(rs) sin rs + (π/2 − Si(rs)) cos rs}/s over u > 0."""
    u, r, square = term.u, sp.Dummy(positive=True), sp.Dummy(positive=True)
    base = next((b for b in term.list_polynomial_bases(2) if b.coeff(u) == 0), None)
    exponents = term.match_exponents(u, sp.exp(u), base)
    if (
        base is None
        or not exponents
        or not all(map(is_small_natural, (exponents[0], -exponents[2] - 1)))
    ):
        return None
    constant, c = base.xreplace({u: 0}), base.coeff(u**2)
    if not all(map(term.assumptions.is_positive, (constant, c, -exponents[1]))):
        return None
    z, order = r * sp.sqrt(square), -exponents[2] - 1
    value = (sp.Ci(z) * sp.sin(z) + (sp.pi / 2 - sp.Si(z)) * sp.cos(z)) / sp.sqrt(square)
    value = evaluate_derivative(
        evaluate_derivative(value, r, exponents[0], -exponents[1]), square, order, constant / c
    )
    return (-1) ** (exponents[0] + order) * value * c ** exponents[2] / sp.factorial(order)


def integrate_bose_kernel(term: MonomialIntegrand) -> sp.Expr | None:
    """∫ u^(p−1) exp(−au)/(1 − z exp(−u))^m du = Γ(p) Σ C(k+m−1, k) z^k/(k+a)^p over u > 0."""
    u, exponential, j = term.u, sp.exp(term.u), sp.Dummy()
    base = next(iter(term.list_polynomial_bases(1, exponential)), None)
    exponents = term.match_exponents(u, exponential, base)
    if base is None or not exponents or not is_small_natural(-exponents[2] - 1):
        return None
    p, m, coefficient = exponents[0] + 1, -exponents[2], base.coeff(exponential)
    a, z = (
        canonicalize_exponent(m - exponents[1]),
        factor_rational(-base.xreplace({exponential: 0}) / coefficient),
    )
    if not (term.assumptions.is_positive(a) and term.assumptions.is_nonnegative(1 - z)):
        return None
    if not (z == 1 or (a.is_Integer and a <= MAX_INTEGER_SHIFT)):
        return None
    # With j = k + a, the binomial coefficient is a polynomial in j.
    weights = list_polynomial_coefficients(sp.Mul(*((j - a + i) / i for i in range(1, m))), j)
    powers = {canonicalize_exponent(p - i): w for i, w in enumerate(weights) if w != 0}
    total = sp.Add(*(w * sum_power_tail(z, s, a) for s, w in powers.items()))
    if z == 1:
        # The pole of ζ(1), which another term cancels, multiplies the derivative of Γ(p).
        total += powers.get(sp.S.One, 0) * sp.polygamma(0, p)
    return sp.gamma(p) * total / coefficient**m


def integrate_bessel_transform(term: MonomialIntegrand) -> sp.Expr | None:
    """The Mellin transform of K, and the Laplace transform of I at a multiple of √u."""
    u = term.u
    bessel = next((b for b, e in term.powers if isinstance(b, sp.besseli | sp.besselk)), None)
    if bessel is None or bessel.order.has(u):
        return None
    c, power = bessel.argument.as_coeff_exponent(u)
    decay = sp.exp(u ** (2 * power))
    exponents = term.match_exponents(u, bessel, decay)
    if not exponents or exponents[1] != 1 or c.has(u) or not term.assumptions.is_positive(power):
        return None
    order, p, r = bessel.order, (exponents[0] + 1) / power, -exponents[2]
    if isinstance(bessel, sp.besselk):
        gamma_product = sp.gamma(canonicalize_exponent((p - order) / 2)) * sp.gamma(
            canonicalize_exponent((p + order) / 2)
        )
        return 2 ** (p - 2) * gamma_product / (power * c**p) if r == 0 else None
    if r == 0:
        return None
    a = canonicalize_exponent((p + order) / 2)
    prefactor = (c / 2) ** order * sp.gamma(a) / (2 * power * sp.gamma(order + 1) * r**a)
    return prefactor * compute_kummer_function(a, order + 1, c**2 / (4 * r))


def integrate_0f1_kernel(term: MonomialIntegrand) -> sp.Expr | None:
    """∫ u^(p−1) exp(−ru) ₀F₁(; b; cu) du = Γ(p) r^(−p) ₁F₁(p; b; c/r) over u > 0."""
    u = term.u
    series = next((b for b, _ in term.powers if isinstance(b, sp.hyper) and not b.ap), None)
    exponents = (
        series is not None and len(series.bq) == 1 and term.match_exponents(u, sp.exp(u), series)
    )
    if (
        series is None
        or not exponents
        or exponents[1] == 0
        or exponents[2] != 1
        or (c := series.argument / u).has(u)
    ):
        return None
    p, r = exponents[0] + 1, -exponents[1]
    return sp.gamma(p) / r**p * compute_kummer_function(p, series.bq[0], c / r)


# Tried only after elementary antiderivatives.
SPECIAL_KERNELS: dict[tuple[sp.Expr | int, sp.Expr | int], tuple[KernelIntegrator, ...]] = {
    (0, 1): (integrate_confluent_kernel, integrate_logarithmic_kernel, integrate_euler_kernel),
    (0, sp.oo): (
        integrate_stieltjes_kernel,
        integrate_auxiliary_kernel,
        integrate_reciprocal_kernel,
        integrate_bose_kernel,
        integrate_bessel_transform,
        integrate_0f1_kernel,
        integrate_euler_prime_kernel,
    ),
}

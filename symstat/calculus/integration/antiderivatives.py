"""Antiderivatives of monomials: elementary ones, Φ, and the incomplete gamma and beta functions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import sympy as sp
from sympy.simplify.fu import TR8

from symstat.algebra.derivative import compute_derivative
from symstat.algebra.functions import Phi
from symstat.algebra.simplify import is_zero
from symstat.calculus.integration.kernels import MonomialIntegrand
from symstat.calculus.integration.monomials import (
    Monomial,
    MonomialExpander,
    MonomialSum,
    apply_linearly,
    convert_monomial,
    is_small_natural,
    make_monomial,
)
from symstat.calculus.integration.rewriting import (
    apply_partial_fractions,
    expand_integer_powers,
    merge_square_roots,
)

_MAX_PARTIAL_FRACTION_SIZE = 8
# Each step of a reduction formula nests the result deeper, and SymPy traverses it recursively.
_MAX_REDUCTION_STEPS = 40
_NEW_VARIABLE = sp.Dummy("v", positive=True)
AntiderivativeMethod = Callable[[MonomialIntegrand], sp.Expr | None]


@lru_cache(maxsize=1024)
def find_antiderivative(term: MonomialIntegrand) -> sp.Expr | None:
    """Return an antiderivative of `term`, for generic values of the constants, or None.

    The assumptions of `term` include the range of u.
    """
    return next((primitive for method in _METHODS if (primitive := method(term)) is not None), None)


def _integrate_terms(terms: MonomialSum | None, term: MonomialIntegrand) -> sp.Expr | None:
    return apply_linearly(terms, lambda powers: find_antiderivative(replace(term, powers=powers)))


def _integrate_expression(expr: sp.Expr, term: MonomialIntegrand) -> sp.Expr | None:
    return _integrate_terms(MonomialExpander(term.u, term.assumptions).expand_terms(expr), term)


def _integrate_by_substitution(
    term: MonomialIntegrand, forward: sp.Expr, inverse: sp.Expr
) -> sp.Expr | None:
    def integrate_elementary(powers: Monomial) -> sp.Expr | None:
        inner = MonomialIntegrand(powers, _NEW_VARIABLE, term.assumptions)
        return (
            _integrate_gamma_form(inner)
            if (primitive := _integrate_power(inner)) is None
            else primitive
        )

    expander = MonomialExpander(_NEW_VARIABLE, term.assumptions)
    terms = expander.expand_terms(
        convert_monomial(term.powers).xreplace({term.u: inverse})
        * compute_derivative(inverse, _NEW_VARIABLE)
    )
    primitive = apply_linearly(
        terms, lambda powers: apply_linearly(expander.expand_powers(powers), integrate_elementary)
    )
    return None if primitive is None else primitive.xreplace({_NEW_VARIABLE: forward})


def _make_real_log(base: sp.Expr, term: MonomialIntegrand) -> sp.Expr:
    return sp.log(-base if term.assumptions.is_negative(base) else base)


def _integrate_log_power(base: sp.Expr, p: sp.Expr, j: sp.Expr, log: sp.Expr) -> sp.Expr | None:
    """Return ∫ b^(p−1) log^j(b) db, by parts."""
    if p == 0:
        return sp.log(log) if j == -1 else log ** (j + 1) / (j + 1)
    if not is_small_natural(j):
        return None
    return base**p * sp.Add(
        *((-1) ** i * sp.ff(j, i) * log ** (j - i) / p ** (i + 1) for i in range(j + 1))
    )


def _integrate_power(term: MonomialIntegrand) -> sp.Expr | None:
    u = term.u
    exponents = term.match_exponents(u, sp.log(u))
    return exponents and _integrate_log_power(
        u, exponents[0] + 1, exponents[1], _make_real_log(u, term)
    )


def _integrate_gamma_form(term: MonomialIntegrand) -> sp.Expr | None:
    """Return ∫ u^(p−1) exp(ru) du: by parts for integer p, else an incomplete gamma function."""
    u = term.u
    exponents = term.match_exponents(u, sp.exp(u))
    if not exponents:
        return None
    k, r = exponents
    if is_small_natural(k):
        terms = ((-1) ** i * sp.ff(k, i) * u ** (k - i) / r ** (i + 1) for i in range(k + 1))
        return sp.exp(r * u) * sp.Add(*terms)
    sign = term.assumptions.find_sign(r)
    if not (sign == -1 or (sign == 1 and k.is_Integer)) or not term.assumptions.is_positive(u):
        return None
    if k.is_Integer and -k > _MAX_REDUCTION_STEPS:
        return None
    if k.is_Integer:
        value = sp.Ei(r * u) if sign == 1 else -sp.expint(1, -r * u)
        for i in range(1, -k):
            value = (r * value - sp.exp(r * u) / u**i) / i
        return value
    if term.assumptions.is_positive(k + 1):
        return sp.lowergamma(k + 1, -r * u) / (-r) ** (k + 1)
    return -sp.uppergamma(k + 1, -r * u) / (-r) ** (k + 1)


def _integrate_gaussian(term: MonomialIntegrand) -> sp.Expr | None:
    """Return ∫ z^k exp(−az² + bz) dz, reduced by parts to Φ."""
    z = term.u
    exponents = term.match_exponents(z, sp.exp(z**2), sp.exp(z))
    if (
        not exponents
        or not is_small_natural(exponents[0])
        or not term.assumptions.is_negative(exponents[1])
    ):
        return None
    if exponents[0] > _MAX_REDUCTION_STEPS:
        return None
    a, b = -exponents[1], exponents[2]
    kernel = sp.exp(-a * z**2 + b * z)
    normal = Phi(sp.sqrt(2 * a) * z - b / sp.sqrt(2 * a))
    previous, value = sp.S.Zero, sp.sqrt(sp.pi / a) * sp.exp(b**2 / (4 * a)) * normal
    for k in range(exponents[0]):
        previous, value = value, (b * value + k * previous - z**k * kernel) / (2 * a)
    return value


def _integrate_inverse_gaussian(term: MonomialIntegrand) -> sp.Expr | None:
    """Return ∫ u^(k − 1/2) exp(−ru − s/u) du, by completing the squares of √(2ru) ± √(2s/u)."""
    u = term.u
    exponents = term.match_exponents(u, sp.exp(u), sp.exp(1 / u))
    if not exponents or not all(map(term.assumptions.is_negative, exponents[1:])):
        return None
    k, r, s = exponents[0] + sp.S.Half, -exponents[1], -exponents[2]
    if not k.is_Integer or abs(k) > _MAX_REDUCTION_STEPS:
        return None
    rising_root, falling_root, cross_term = (
        sp.sqrt(2 * r * u),
        sp.sqrt(2 * s / u),
        2 * sp.sqrt(r * s),
    )
    first, second = (
        sp.exp(-cross_term) * Phi(rising_root - falling_root),
        sp.exp(cross_term) * Phi(-rising_root - falling_root),
    )
    primitives = {
        0: sp.sqrt(sp.pi / r) * (first - second),
        -1: sp.sqrt(sp.pi / s) * (first + second),
    }
    kernel = sp.exp(-r * u - s / u)
    for i in range(1, k + 1):
        p = i - sp.S.Half
        primitives[i] = (p * primitives[i - 1] + s * primitives[i - 2] - u**p * kernel) / r
    for i in range(-2, k - 1, -1):
        p = i + 2 - sp.S.Half
        primitives[i] = (u**p * kernel - p * primitives[i + 1] + r * primitives[i + 2]) / s
    return primitives[int(k)]


def _integrate_linear_base(term: MonomialIntegrand) -> sp.Expr | None:
    """Substitute v = a + bu, or v = u/(a + bu), for the single linear base."""
    u, linear_bases, powers = term.u, term.list_polynomial_bases(1), dict(term.powers)
    unexpandable = [
        b
        for b in linear_bases
        if not is_small_natural(powers.get(b, -sp.S.One)) or sp.log(b) in powers
    ]
    if len(unexpandable or linear_bases) != 1:
        return None
    (linear_base,) = unexpandable or linear_bases
    a, b = linear_base.xreplace({u: 0}), linear_base.diff(u)
    u_exponent = powers.get(u, sp.S.Zero)
    if term.assumptions.is_positive(linear_base) and is_small_natural(u_exponent):
        return _integrate_by_substitution(term, linear_base, (_NEW_VARIABLE - a) / b)
    exponents = term.match_exponents(u, linear_base)
    if (
        exponents
        and term.assumptions.is_positive(u)
        and is_small_natural(degree := sp.expand(-sum(exponents) - 2))
    ):
        ratio = u / linear_base
        return sp.Add(
            *(
                sp.binomial(degree, i)
                * (-b) ** i
                * _integrate_log_power(ratio, u_exponent + i + 1, sp.S.Zero, sp.log(ratio))
                for i in range(degree + 1)
            )
        ) / a ** (degree + 1)
    return None


def _integrate_to_polylog(term: MonomialIntegrand) -> sp.Expr | None:
    """Return ∫ log^j(u)/(1 + cu) du by parts: the derivative of Li_(k+1)(−cu) is Li_k(−cu)/u."""
    u = term.u
    linear_base = next(iter(term.list_polynomial_bases(1)), None)
    exponents = (
        linear_base is not None
        and linear_base.xreplace({u: 0}) == 1
        and term.match_exponents(linear_base, sp.log(u))
    )
    if (
        linear_base is None
        or not exponents
        or exponents[0] != -1
        or not is_small_natural(exponents[1] - 1)
    ):
        return None
    j, c, log = exponents[1], linear_base.diff(u), sp.log(u)
    polylog_terms = (
        (-1) ** i * sp.ff(j, i) * log ** (j - i) * sp.polylog(i + 1, -c * u, evaluate=False)
        for i in range(1, j + 1)
    )
    return (log**j * sp.log(linear_base) - sp.Add(*polylog_terms)) / c


def _integrate_rational(term: MonomialIntegrand) -> sp.Expr | None:
    """Integrate by partial fractions, for linear and quadratic denominators."""
    u = term.u
    bases = (u, *term.list_polynomial_bases(1), *term.list_polynomial_bases(2))
    if not term.list_polynomial_bases(2) or not all(
        base in bases and exponent.is_Integer for base, exponent in term.powers
    ):
        return None
    degree = sum(-e * sp.degree(b, u) for b, e in term.powers if e < 0)
    if (
        degree * max(len(convert_monomial(term.powers).free_symbols) - 1, 1)
        > _MAX_PARTIAL_FRACTION_SIZE
    ):
        return None
    # Numerators are solved for with the coefficients of each base masked, so that roots cancel.
    masks = {
        p: sp.Dummy()
        for p in sp.ordered(convert_monomial(term.powers).atoms(sp.Pow, sp.Function))
        if not p.has(u) and not (p.is_Pow and p.exp.is_Integer)
    }
    fractions = sp.apart(convert_monomial(term.powers).xreplace(masks), u)
    parts = []
    for fraction in sp.Add.make_args(fractions):
        numerator, denominator = fraction.xreplace(
            {mask: p for p, mask in masks.items()}
        ).as_numer_denom()
        scale, denominator = denominator.as_independent(u, as_Add=False)
        base, k = denominator.as_base_exp()
        primitive = (
            _integrate_expression(numerator, term)
            if denominator == 1
            else _integrate_simple_fraction(numerator, base, k, term)
        )
        if primitive is None:
            return None
        parts.append(primitive / scale)
    return sp.Add(*parts)


def _integrate_simple_fraction(
    numerator: sp.Expr, base: sp.Expr, k: sp.Expr, term: MonomialIntegrand
) -> sp.Expr | None:
    u = term.u
    a, b, c = (sp.Poly(base, u).nth(i) for i in (2, 1, 0))
    if a == 0:
        base_monomial = MonomialExpander(u, term.assumptions).factor_monomial(base)[1]
        return (
            numerator
            / b
            * _integrate_log_power(base, 1 - k, sp.S.Zero, sp.log(convert_monomial(base_monomial)))
        )
    log_coefficient = numerator.diff(u) / (2 * a)
    quadratic_integral = _integrate_quadratic_power(base, -k, a, b, c, term)
    if quadratic_integral is None:
        return None
    logarithmic = _integrate_log_power(base, 1 - k, sp.S.Zero, _make_real_log(base, term))
    return (
        log_coefficient * logarithmic
        + (numerator.xreplace({u: 0}) - log_coefficient * b) * quadratic_integral
    )


def _integrate_quadratic_power(
    base: sp.Expr, q: sp.Expr, a: sp.Expr, b: sp.Expr, c: sp.Expr, term: MonomialIntegrand
) -> sp.Expr | None:
    """Return ∫ (au² + bu + c)^q du for integer 2q, by reduction to q = −1 or −1/2."""
    if abs(q) > _MAX_REDUCTION_STEPS:
        return None
    base_derivative, negated_discriminant = 2 * a * term.u + b, sp.factor(4 * a * c - b**2)
    if q == -1:
        return (
            2
            * sp.atan(base_derivative / sp.sqrt(negated_discriminant))
            / sp.sqrt(negated_discriminant)
            if term.assumptions.is_positive(negated_discriminant)
            else None
        )
    if q == -sp.S.Half:
        if term.assumptions.is_negative(a):
            return -sp.asin(base_derivative / sp.sqrt(-negated_discriminant)) / sp.sqrt(-a)
        return (
            sp.asinh(base_derivative / sp.sqrt(negated_discriminant)) / sp.sqrt(a)
            if term.assumptions.is_positive(negated_discriminant)
            else None
        )
    if q == -sp.Rational(3, 2):
        return 2 * base_derivative / (negated_discriminant * sp.sqrt(base))
    reduced_integral = _integrate_quadratic_power(base, q + (1 if q < 0 else -1), a, b, c, term)
    if reduced_integral is None:
        return None
    if q < 0:
        return (2 * a * (2 * q + 3) * reduced_integral - base_derivative * base ** (q + 1)) / (
            (q + 1) * negated_discriminant
        )
    return (base_derivative * base**q + q * negated_discriminant * reduced_integral) / (
        2 * a * (2 * q + 1)
    )


def _integrate_quadratic_root(term: MonomialIntegrand) -> sp.Expr | None:
    """Return ∫ z^k (1 + az²)^q dz, reduced by parts to k = 0 or 1."""
    z = term.u
    base = next(iter(term.list_polynomial_bases(2)), None)
    exponents = base is not None and term.match_exponents(z, base)
    if not exponents or not is_small_natural(exponents[0]) or exponents[0] > _MAX_REDUCTION_STEPS:
        return None
    (k, q), (a, b, c) = exponents, sp.Poly(base, z).all_coeffs()
    if k == 0:
        return _integrate_quadratic_power(base, q, a, b, c, term) if (2 * q).is_Integer else None

    def integrate_lower_power(power: sp.Expr, exponent: sp.Expr) -> sp.Expr | None:
        return find_antiderivative(replace(term, powers=make_monomial({z: power, base: exponent})))

    if k == 1:
        leading_integral = _integrate_log_power(base, q + 1, sp.S.Zero, sp.log(base))
        reduced_integral = sp.S.Zero if b == 0 else integrate_lower_power(k - 1, q)
        return (
            None
            if reduced_integral is None
            else (leading_integral - b * reduced_integral) / (2 * a)
        )
    weights = {(k - 2, q + 1): 1 / a, (k - 1, q): -b / a, (k - 2, q): -c / a}
    parts = [
        (weight, integrate_lower_power(*powers))
        for powers, weight in weights.items()
        if weight != 0
    ]
    return None if any(f is None for _, f in parts) else sp.Add(*(w * f for w, f in parts))


def _integrate_oscillating(term: MonomialIntegrand) -> sp.Expr | None:
    """Return ∫ u^k exp(ru) cos(bu + c) du by parts, after product-to-sum identities."""
    u = term.u
    sinusoids = [(b, e) for b, e in term.powers if isinstance(b, sp.sin | sp.cos)]
    exponents = term.match_exponents(u, sp.exp(u), *(b for b, _ in sinusoids))
    if (
        not sinusoids
        or not exponents
        or not all(map(is_small_natural, (exponents[0], *exponents[2:])))
    ):
        return None
    if any(sinusoid.args[0].diff(u).has(u) for sinusoid, _ in sinusoids):
        return None
    k, r = exponents[:2]
    if sum(exponents[2:]) > 1:
        return _integrate_expression(
            u**k * sp.exp(r * u) * TR8(convert_monomial(tuple(sinusoids))), term
        )
    sinusoid, value = sinusoids[0][0], sp.S.Zero
    squared_modulus = r**2 + sinusoid.args[0].diff(u) ** 2
    for i in range(k + 1):
        sinusoid = (r * sinusoid - sinusoid.diff(u)) / squared_modulus
        value += (-1) ** i * sp.ff(k, i) * u ** (k - i) * sinusoid
    return sp.exp(r * u) * value


def _integrate_by_chain_rule(term: MonomialIntegrand) -> sp.Expr | None:
    """Return ∫ b^(p−1) log^j(b) b′ du, for any base b."""
    inner = (b.args[0] if isinstance(b, sp.log) else b for b, _ in term.powers)
    for base in dict.fromkeys(b for b in inner if b != term.u):
        powers = dict(term.powers)
        p = powers.pop(base, sp.S.Zero) + 1
        j = sp.S.Zero if isinstance(base, sp.exp) else powers.pop(sp.log(base), sp.S.Zero)
        base_derivative = compute_derivative(base.exp if isinstance(base, sp.exp) else base, term.u)
        scale, derivative_monomial = MonomialExpander(term.u, term.assumptions).factor_monomial(
            base_derivative
        )
        if dict(derivative_monomial) == powers and not is_zero(scale, term.assumptions):
            p = p - 1 if isinstance(base, sp.exp) else p
            primitive = _integrate_log_power(base, p, j, sp.log(base))
            return None if primitive is None else primitive / scale
    return None


def _integrate_by_parts(term: MonomialIntegrand) -> sp.Expr | None:
    """Differentiate a logarithm, Φ or an arctangent, if its cofactor integrates without one."""
    function_types = (sp.log, Phi, sp.erf, sp.erfc, sp.atan, sp.asin)
    outer = [(b, e) for b, e in term.powers if isinstance(b, function_types)]
    if len(outer) != 1 or not is_small_natural(outer[0][1]):
        return None
    cofactor: Monomial = tuple(pair for pair in term.powers if pair not in outer)
    first = find_antiderivative(MonomialIntegrand(cofactor, term.u, term.assumptions))
    if first is None or any(f.has(term.u) for f in first.atoms(sp.Function) if f.func != sp.exp):
        return None
    factor = convert_monomial(tuple(outer))
    second = _integrate_expression(first * factor.diff(term.u), term)
    return None if second is None else first * factor - second


_METHODS: tuple[AntiderivativeMethod, ...] = (
    _integrate_power,
    _integrate_gamma_form,
    _integrate_gaussian,
    _integrate_inverse_gaussian,
    _integrate_linear_base,
    _integrate_by_chain_rule,
    _integrate_to_polylog,
    lambda term: _integrate_terms(apply_partial_fractions(term), term),
    _integrate_rational,
    _integrate_quadratic_root,
    lambda term: _integrate_terms(merge_square_roots(term), term),
    _integrate_oscillating,
    _integrate_by_parts,
    lambda term: _integrate_terms(expand_integer_powers(term), term),
)

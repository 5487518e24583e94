"""Identities that turn one monomial into a sum of simpler ones."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.equations import factor_rational
from symstat.algebra.functions import Phi
from symstat.calculus.integration.kernels import MonomialIntegrand
from symstat.calculus.integration.monomials import (
    Monomial,
    MonomialExpander,
    MonomialSum,
    convert_monomial,
    is_small_natural,
    make_monomial,
    merge_like_terms,
    multiply_monomial_sums,
    multiply_monomials,
    normalize_negated_logs,
)


def expand_integer_powers(term: MonomialIntegrand) -> MonomialSum | None:
    expanded = MonomialExpander(term.u, term.assumptions).expand_powers(term.powers)
    return None if term.powers in expanded else expanded


def extract_log_sign(term: MonomialIntegrand) -> MonomialSum | None:
    sign, normalized = normalize_negated_logs(term.powers)
    return None if normalized == term.powers else {normalized: sign}


def factor_sine_squared(term: MonomialIntegrand) -> MonomialSum | None:
    """Rewrite sin² u as (1 − cos u)(1 + cos u), where that cancels a denominator."""
    sin, cos, powers = sp.sin(term.u), sp.cos(term.u), dict(term.powers)
    has_cosine_denominator = any(
        powers.get(base, sp.S.Zero).is_negative for base in (1 + cos, 1 - cos)
    )
    if not has_cosine_denominator or not is_small_natural(powers.get(sin, sp.S.Zero) - 2):
        return None
    one = sp.S.One
    return {
        multiply_monomials(
            term.powers, make_monomial({sin: -2 * one, 1 + cos: one, 1 - cos: one})
        ): one
    }


def apply_steins_lemma(term: MonomialIntegrand) -> MonomialSum | None:
    """Use ∫ z h(z) exp(−az²) dz = ∫ h′(z) exp(−az²)/2a dz over the reals, where h contains Φ."""
    z, powers = term.u, dict(term.powers)
    skews = [base for base in powers if isinstance(base, Phi) and is_small_natural(powers[base])]
    exponents = term.match_exponents(z, sp.exp(z**2), *skews)
    if not skews or not exponents or not is_small_natural(exponents[0] - 1) or exponents[1] == 0:
        return None
    kernel = sp.exp(exponents[1] * z**2)
    h_derivative = convert_monomial(
        multiply_monomials(term.powers, make_monomial({z: -sp.S.One, sp.exp(z**2): -exponents[1]}))
    ).diff(z)
    return MonomialExpander(z, term.assumptions).expand_terms(
        -h_derivative * kernel / (2 * exponents[1])
    )


def merge_square_roots(term: MonomialIntegrand) -> MonomialSum | None:
    """Rewrite half-integer powers of two linear bases as one of their product, times a power."""
    powers = dict(term.powers)
    linear_bases = (base for base in (*term.list_polynomial_bases(1), term.u) if base in powers)
    roots = [base for base in linear_bases if (powers[base] - sp.S.Half).is_Integer]
    if len(roots) != 2:
        return None
    lower = min(powers[base] for base in roots)
    merged_powers = {sp.expand(roots[0] * roots[1]): lower} | dict.fromkeys(roots, -lower)
    return {multiply_monomials(term.powers, make_monomial(merged_powers)): sp.S.One}


def apply_partial_fractions(term: MonomialIntegrand) -> MonomialSum | None:
    """Apply one step of reduction to a single linear denominator A, ignoring the other factors.

    Any other linear base B is αA + β. That lowers a positive power of B, and 1 = (B − αA)/β raises
    a negative one. Half-integer powers are reduced to −1/2.
    """
    u, powers = term.u, dict(term.powers)
    linear_bases = [base for base in (*term.list_polynomial_bases(1), u) if base in powers]
    pole = next((b for b in linear_bases if b != u and is_small_natural(-powers[b] - 1)), None)
    if pole is None:
        return None
    for other in linear_bases:
        exponent = powers[other]
        if other == pole or not (2 * exponent).is_Integer or exponent == -sp.S.Half:
            continue
        alpha = other.diff(u) / pole.diff(u)
        beta = factor_rational(other.xreplace({u: 0}) - alpha * pole.xreplace({u: 0}))
        one = sp.S.One
        identity: list[tuple[Monomial, sp.Expr]]
        if exponent > 0:
            identity = [
                (make_monomial({other: -one, pole: one}), alpha),
                (make_monomial({other: -one}), beta),
            ]
        else:
            identity = [
                (make_monomial({other: one}), 1 / beta),
                (make_monomial({pole: one}), -alpha / beta),
            ]
        return multiply_monomial_sums({term.powers: one}, merge_like_terms(identity))
    return None

"""Expressions as sums of constant multiples of monomials in one variable.

A monomial is a product of powers of bases: the variable u, an irreducible sum with constant term 1
such as 1 − u, the logarithm of one of these, an exponential such as exp(u) or exp(1/u), or any
other function of u. Exponents are constants. So u^(a−1) e^(−bu) log²u has three bases.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, reduce
from typing import TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.coefficients import TermCollector
from symstat.algebra.deadline import ComputationAbortedError, check_deadline
from symstat.algebra.equations import factor_rational
from symstat.algebra.refine import compute_log
from symstat.algebra.simplify import compute_cost
from symstat.algebra.simplify.powers import canonicalize_exponent, merge_powers
from symstat.records import record

Monomial: TypeAlias = tuple[tuple[sp.Expr, sp.Expr], ...]
MonomialTerm: TypeAlias = tuple[Monomial, sp.Expr]
MonomialSum: TypeAlias = Mapping[Monomial, sp.Expr]

MAX_TERMS = 120
MAX_MONOMIAL_POWER = 24
_MAX_SIGNED_SYMBOLS = 4
_MAX_FACTORED_COST = 150
_UNIT = sp.Dummy("unit")
_HYPERBOLIC = (sp.cosh, sp.sinh, sp.tanh, sp.sech, sp.csch, sp.coth)


def make_monomial(powers: Mapping[sp.Expr, sp.Expr]) -> Monomial:
    kept = ((base, canonicalize_exponent(exponent)) for base, exponent in powers.items())
    return tuple(
        sorted(((b, e) for b, e in kept if e != 0), key=lambda pair: _get_sort_key(pair[0]))
    )


@lru_cache(maxsize=1024)
def _get_sort_key(base: sp.Expr) -> tuple[object, ...]:
    return tuple(sp.default_sort_key(base))


def multiply_monomials(first: Monomial, second: Monomial) -> Monomial:
    if not first or not second:
        return first or second
    powers = dict(first)
    for base, exponent in second:
        powers[base] = powers.get(base, 0) + exponent
    return make_monomial(powers)


def convert_monomial(term: Monomial) -> sp.Expr:
    """Return the monomial `term` as a SymPy expression."""
    exponent = sp.Add(*(e * b.exp for b, e in term if isinstance(b, sp.exp)))
    return sp.Mul(*(b**e for b, e in term if not isinstance(b, sp.exp))) * sp.exp(exponent)


def sum_monomials(terms: MonomialSum) -> sp.Expr:
    return sp.Add(*(coefficient * convert_monomial(term) for term, coefficient in terms.items()))


def merge_like_terms(pairs: Iterable[tuple[Monomial, sp.Expr]]) -> MonomialSum:
    terms: dict[Monomial, sp.Expr] = {}
    for term, coefficient in pairs:
        terms[term] = terms.get(term, sp.S.Zero) + coefficient
    if len(terms) > MAX_TERMS:
        raise ComputationAbortedError
    return {term: coefficient for term, coefficient in terms.items() if coefficient != 0}


def multiply_monomial_sums(first: MonomialSum, second: MonomialSum) -> MonomialSum:
    check_deadline()
    return merge_like_terms(
        (multiply_monomials(m, k), c * d) for m, c in first.items() for k, d in second.items()
    )


def apply_linearly(
    terms: MonomialSum | None, operator: Callable[[Monomial], sp.Expr | None]
) -> sp.Expr | None:
    """Apply the linear `operator` to `terms`; None if they are None or it fails on any term."""
    if terms is None:
        return None
    parts = []
    for term, coefficient in terms.items():
        value = operator(term)
        if value is None:
            return None
        parts.append(coefficient * value)
    return sp.Add(*parts)


def is_small_natural(exponent: sp.Expr) -> bool:
    """Return whether `exponent` is an integer from 0 to `MAX_MONOMIAL_POWER`."""
    return bool(exponent.is_Integer and 0 <= exponent <= MAX_MONOMIAL_POWER)


@record
class MonomialExpander(TermCollector[MonomialTerm]):
    """Expands expressions into monomials of `u`. `assumptions` include the range of `u`."""

    u: sp.Symbol
    assumptions: Assumptions

    def expand_terms(self, expr: sp.Expr) -> MonomialSum:
        """Return `expr` expanded into monomials and their coefficients."""
        return dict(self.collect_terms(expr))

    def factor_monomial(self, expr: sp.Expr) -> tuple[sp.Expr, Monomial]:
        """Return `expr` as one constant times one monomial, with its sums factored."""
        return _factor_cached(self, expr)

    def expand_powers(self, term: Monomial, keep: Iterable[sp.Expr] = ()) -> MonomialSum:
        """Expand the integer powers of sums in `term`, except the bases in `keep`."""
        sums = tuple((b, e) for b, e in term if b.is_Add and is_small_natural(e) and b not in keep)
        other_factors = tuple(pair for pair in term if pair not in sums)
        return multiply_monomial_sums(
            {other_factors: sp.S.One}, self.expand_terms(convert_monomial(sums))
        )

    def collect_terms(self, expr: sp.Expr) -> Sequence[MonomialTerm]:
        return _collect_cached(self, expr)

    def is_expandable(self, exponent: int) -> bool:
        return 0 < exponent <= MAX_MONOMIAL_POWER

    def should_expand(self, expr: sp.Expr) -> bool:
        return bool(expr.has(self.u))

    def multiply_terms(self, left: MonomialTerm, right: MonomialTerm) -> MonomialTerm:
        return multiply_monomials(left[0], right[0]), left[1] * right[1]

    def merge_terms(self, terms: Iterable[MonomialTerm]) -> Sequence[MonomialTerm]:
        check_deadline()
        return tuple(merge_like_terms(terms).items())

    def convert_leaf(self, expr: sp.Expr) -> Sequence[MonomialTerm]:
        if not expr.has(self.u):
            return [((), expr)] if expr != 0 else []
        if isinstance(expr, sp.log):
            return tuple(self._expand_logarithm(expr.args[0]).items())
        if isinstance(expr, _HYPERBOLIC):
            return self.collect_terms(rewrite_hyperbolic(expr))
        coefficient, term = self.factor_monomial(expr)
        return [(term, coefficient)]

    def _expand_logarithm(self, argument: sp.Expr) -> MonomialSum:
        coefficient, term = self._factor_power(argument, None)
        pairs: list[tuple[Monomial, sp.Expr]] = [((), compute_log(coefficient, self.assumptions))]
        for base, exponent in term:
            inner = base.exp if isinstance(base, sp.exp) else None
            logged = {((sp.log(base), sp.S.One),): 1} if inner is None else self.expand_terms(inner)
            pairs += [(m, exponent * c) for m, c in logged.items()]
        return merge_like_terms(pairs)

    def _factor_uncached(self, expr: sp.Expr) -> tuple[sp.Expr, Monomial]:
        if not expr.has(self.u):
            return expr, ()
        if expr.is_Mul:
            coefficient, term = sp.S.One, make_monomial({})
            for factor in expr.args:
                constant, powers = self.factor_monomial(factor)
                coefficient, term = coefficient * constant, multiply_monomials(term, powers)
            return coefficient, term
        if isinstance(expr, sp.exp):
            return self._factor_exponential(expr.exp)
        if expr.is_Pow and expr.exp.has(self.u):
            return self._factor_exponential(expr.exp * sp.log(expr.base))
        if expr.is_Pow:
            return self._factor_power(expr.base, expr.exp)
        if expr.is_Add or isinstance(expr, (sp.log, *_HYPERBOLIC)):
            return self._factor_sum(self.expand_terms(expr))
        if isinstance(expr, sp.hyper):
            scale, term = self.factor_monomial(expr.argument)
            return sp.S.One, (
                (sp.hyper(expr.ap, expr.bq, scale * convert_monomial(term)), sp.S.One),
            )
        if isinstance(expr, sp.Function) and all(isinstance(a, sp.Expr) for a in expr.args):
            normalized = expr.func(
                *(sum_monomials(self.reduce_terms(self.expand_terms(arg))) for arg in expr.args)
            )
            if normalized.func != expr.func:
                return self.factor_monomial(normalized)
            expr = normalized
        return sp.S.One, ((expr, sp.S.One),)

    def _factor_exponential(self, argument: sp.Expr) -> tuple[sp.Expr, Monomial]:
        pairs = self.expand_terms(argument).items()
        expanded = merge_like_terms(
            (k, c * d) for m, c in pairs for k, d in self.expand_powers(m).items()
        )
        terms = dict(self.reduce_terms(expanded))
        constant = canonicalize_exponent(terms.pop((), sp.S.Zero))
        coefficient = sp.Mul(*(simplify_exponential(part) for part in sp.Add.make_args(constant)))
        return coefficient, make_monomial(
            {sp.exp(convert_monomial(m)): c for m, c in terms.items()}
        )

    def _factor_power(self, base: sp.Expr, exponent: sp.Expr | None) -> tuple[sp.Expr, Monomial]:
        """Factor a power. Bases are made positive if `exponent` is not an integer.

        An `exponent` of None denotes the argument of a logarithm.
        """
        coefficient, term = self.factor_monomial(base)
        if exponent is None or not exponent.is_integer:
            powers = {}
            for inner, inner_exponent in term:
                if inner_exponent.is_Integer and self._is_negative(inner):
                    inner, coefficient = -inner, coefficient * (-1) ** inner_exponent
                elif inner_exponent.is_even and not self.assumptions.is_positive(inner):
                    inner = sp.Abs(inner, evaluate=False)
                powers[inner] = inner_exponent
            term = make_monomial(powers)
        exponent = sp.S.One if exponent is None else exponent
        return coefficient**exponent, make_monomial({b: e * exponent for b, e in term})

    def _is_negative(self, base: sp.Expr) -> bool:
        """Return whether `base` is proved negative.

        The proof is slow, and is skipped for a base that equals 1 at the lower bound u = 0.
        """
        starts_at_one = base.is_Add and base.xreplace({self.u: sp.S.Zero}) == 1
        if len(base.free_symbols) > _MAX_SIGNED_SYMBOLS or (
            starts_at_one and self.assumptions.compute_bounds(self.u).low == 0
        ):
            return False
        return self.assumptions.is_negative(base)

    def reduce_terms(self, terms: MonomialSum) -> MonomialSum:
        """Return `terms` with their coefficients reduced, and zero terms removed."""
        return merge_like_terms(
            (term, _reduce_coefficient(c, self.assumptions)) for term, c in terms.items()
        )

    def _factor_sum(self, terms: MonomialSum) -> tuple[sp.Expr, Monomial]:
        if sum(compute_cost(coefficient) for coefficient in terms.values()) > _MAX_FACTORED_COST:
            raise ComputationAbortedError
        terms = self.reduce_terms(terms)
        if len(terms) <= 1:
            return next(((c, m) for m, c in terms.items()), (sp.S.Zero, ()))
        common = _find_common_factor(terms)
        inverse = tuple((base, -exponent) for base, exponent in common)
        cofactor = self.reduce_terms(
            merge_like_terms(
                (k, c * d)
                for m, c in terms.items()
                for k, d in self.expand_powers(multiply_monomials(m, inverse)).items()
            )
        )
        if len(cofactor) <= 1 or _find_common_factor(cofactor):
            coefficient, term = self._factor_sum(cofactor)
        else:
            coefficient, term = self._factor_irreducibly(cofactor)
        return coefficient, multiply_monomials(common, term)

    def _factor_irreducibly(self, terms: MonomialSum) -> tuple[sp.Expr, Monomial]:
        coefficient, factors = sp.S.One, [(terms, 1)]
        if (polynomial_form := _convert_to_polynomial(terms, self.u)) is not None:
            polynomial, unit = polynomial_form
            coefficient, irreducible = polynomial.factor_list()
            factors = [
                (self.expand_terms(f.as_expr().xreplace({_UNIT: unit})), k) for f, k in irreducible
            ]
        powers: dict[sp.Expr, sp.Expr] = {}
        for factor, multiplicity in factors:
            ordered = (
                factor[m]
                for m in sorted(factor, key=lambda m: (bool(m), _get_sort_key(convert_monomial(m))))
            )
            scale = next((c for c in ordered if self.assumptions.is_nonzero(c)), sp.S.One)
            base = sum_monomials(self.reduce_terms({m: c / scale for m, c in factor.items()}))
            if self._is_negative(base):
                base, scale = -base, -scale
            coefficient *= scale**multiplicity
            powers[base] = sp.Integer(multiplicity)
        return coefficient, make_monomial(powers)


@lru_cache(maxsize=4096)
def _collect_cached(expander: MonomialExpander, expr: sp.Expr) -> Sequence[MonomialTerm]:
    return TermCollector.collect_terms(expander, expr)


@lru_cache(maxsize=4096)
def _factor_cached(expander: MonomialExpander, expr: sp.Expr) -> tuple[sp.Expr, Monomial]:
    coefficient, term = expander._factor_uncached(expr)
    sign, term = normalize_negated_logs(term)
    return merge_powers(sign * coefficient, expander.assumptions), term


def normalize_negated_logs(term: Monomial) -> tuple[sp.Expr, Monomial]:
    """Rewrite an integer power of −log u, a product of its roots, as a sign and a power of log
    u.
    """
    for base, exponent in term:
        if base.is_Mul and exponent.is_Integer and isinstance(-base, sp.log):
            return (-1) ** exponent, multiply_monomials(
                term, make_monomial({base: -exponent, -base: exponent})
            )
    return sp.S.One, term


def rewrite_hyperbolic(expr: sp.Expr) -> sp.Expr:
    """Rewrite the hyperbolic functions in `expr` as exponentials."""
    return expr.replace(lambda e: isinstance(e, _HYPERBOLIC), lambda e: e.rewrite(sp.exp))


def simplify_exponential(constant: sp.Expr) -> sp.Expr:
    """Return exp(`constant`), with exp(c log b) rewritten as b^c."""
    logs = [factor for factor in sp.Mul.make_args(constant) if isinstance(factor, sp.log)]
    return logs[0].args[0] ** (constant / logs[0]) if len(logs) == 1 else sp.exp(constant)


@lru_cache(maxsize=4096)
def _reduce_coefficient(constant: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    merged = sp.Add(*(merge_powers(part, assumptions) for part in sp.Add.make_args(constant)))
    return factor_rational(merged) if merged.has(sp.Add) else merged


def _convert_to_polynomial(terms: MonomialSum, u: sp.Symbol) -> tuple[sp.Poly, sp.Expr] | None:
    """Return `terms` as a polynomial of degree ≥ 2 in `u` or one exponential, and its variable."""
    pairs = [pair for term in terms for pair in term]
    base, first = pairs[0]
    if any(b != base for b, _ in pairs) or not (base == u or isinstance(base, sp.exp)):
        return None
    ratios = [canonicalize_exponent(exponent / first) for _, exponent in pairs]
    if not all(ratio.is_Rational and ratio > 0 for ratio in ratios):
        return None
    unit = sp.S.One if base == u else first * reduce(sp.gcd, ratios)
    degrees = {
        term: canonicalize_exponent(term[0][1] / unit) if term else sp.S.Zero for term in terms
    }
    if not all(map(is_small_natural, degrees.values())) or max(degrees.values()) < 2:
        return None
    polynomial = sp.Add(*(terms[term] * _UNIT**degree for term, degree in degrees.items()))
    return sp.Poly(polynomial, _UNIT), convert_monomial(((base, unit),))


def _find_common_factor(terms: MonomialSum) -> Monomial:
    """Return the lowest power of each base whose exponents in `terms` are comparable."""
    powers = [dict(term) for term in terms]
    common = {}
    for base in dict.fromkeys(base for term in terms for base, _ in term):
        first, *others = (term.get(base, sp.S.Zero) for term in powers)
        differences = [canonicalize_exponent(other - first) for other in others]
        unit = sp.S.One
        if isinstance(base, sp.exp):
            unit = next((difference for difference in differences if difference != 0), unit)
            unit = -unit if unit.could_extract_minus_sign() else unit
        steps = [canonicalize_exponent(difference / unit) for difference in differences]
        if all(step.is_Rational for step in steps):
            common[base] = first + unit * min(0, *steps)
    return make_monomial(common)

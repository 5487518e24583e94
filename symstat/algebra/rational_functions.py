"""Rational functions of opaque generators, with a factored denominator so that no gcd is needed."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache, reduce
from typing import Any, TypeAlias

import sympy as sp
from sympy.polys.factortools import dup_factor_list
from sympy.polys.polyutils import _sort_gens
from sympy.polys.rings import PolyRing

from symstat.algebra.deadline import ComputationAbortedError, check_deadline
from symstat.records import record

Polynomial: TypeAlias = Any  # an element of a sparse ring over the rationals

_MAX_EXPONENT = 40
_MAX_TERMS_TO_FACTOR = 70
_MAX_TERM_PRODUCTS = 300_000
_MAX_DENSE_SIZE = 20_000
_NO_FACTORS: Counter[Polynomial] = Counter()


def is_arithmetic(expr: sp.Basic) -> bool:
    """Return whether `expr` is a sum, a product or an integer power within `_MAX_EXPONENT`."""
    if expr.is_Pow:
        return bool(expr.exp.is_Integer and abs(expr.exp.p) <= _MAX_EXPONENT)
    return bool(expr.is_Add or expr.is_Mul)


def list_generators(*exprs: sp.Basic) -> list[sp.Expr]:
    """Return the subexpressions in which `exprs` are rational, in order of appearance."""
    if len(exprs) == 1:
        return list(_collect_generators(exprs[0]))
    return list(dict.fromkeys(gen for expr in exprs for gen in _collect_generators(expr)))


@lru_cache(maxsize=32768)
def _collect_generators(expr: sp.Basic) -> tuple[sp.Expr, ...]:
    if is_arithmetic(expr):
        return tuple(list_generators(*expr.args))
    return () if expr.is_Rational else (expr,)


@lru_cache(maxsize=64)
def get_polynomial_ring(count: int) -> PolyRing:
    return PolyRing([sp.Symbol(f"g{k}") for k in range(max(count, 1))], sp.QQ)


def _multiply_polynomials(a: Polynomial, b: Polynomial) -> Polynomial:
    if len(a) * len(b) > _MAX_TERM_PRODUCTS:
        raise ComputationAbortedError
    check_deadline()
    return a * b


def _raise_to_power(poly: Polynomial, k: int) -> Polynomial:
    return poly**k if len(poly) == 1 or not k else reduce(_multiply_polynomials, [poly] * k)


def _multiply_powers(first: Polynomial, powers: Iterable[tuple[Polynomial, int]]) -> Polynomial:
    return reduce(
        _multiply_polynomials, (_raise_to_power(factor, k) for factor, k in powers), first
    )


@lru_cache(maxsize=4096)
def factorize_polynomial(poly: Polynomial) -> tuple[Any, tuple[tuple[Polynomial, int], ...]]:
    """Return a constant and primitive factors, irreducible unless `poly` exceeds a size limit."""
    ring = poly.ring
    if poly.is_ground:
        return poly.LC, ()
    lowest = tuple(map(min, zip(*poly, strict=True)))
    content = poly.content() * (1 if poly.LC > 0 else -1)
    primitive_part = poly.quo_term((lowest, content))
    factors = [(gen, k) for gen, k in zip(ring.gens, lowest, strict=True) if k]
    if primitive_part.is_ground:
        return content, tuple(factors)
    if len(primitive_part) > _MAX_TERMS_TO_FACTOR or _is_trivially_irreducible(primitive_part):
        return content, (*factors, (primitive_part, 1))
    check_deadline()
    pieces = _split_polynomial(primitive_part)
    if len(pieces) == 1 and pieces[0][1] == 1:
        return content, (*factors, (primitive_part, 1))
    multiplicities: Counter[Polynomial] = Counter()
    for piece, k in pieces:
        multiplicities.update({factor: k * j for factor, j in factorize_polynomial(piece)[1]})
    return content, (*factors, *multiplicities.items())


def _split_polynomial(poly: Polynomial) -> list[tuple[Polynomial, int]]:
    """Return the factors, up to a constant, of an integer polynomial with no monomial factor.

    Dense factorization is slow, and a test on the variable of least degree usually avoids it.
    """
    degrees = poly.degrees()
    used_indices = [k for k, degree in enumerate(degrees) if degree]
    main_index = min(used_indices, key=degrees.__getitem__)
    coefficients = sorted(
        filter(None, (poly.coeff_wrt(main_index, j) for j in range(degrees[main_index] + 1))),
        key=len,
    )
    if len(coefficients[0]) > 1 and not (common := _compute_gcd(coefficients)).is_ground:
        return [(common, 1), (poly.exquo(common), 1)]
    if degrees[main_index] == 1 or (len(used_indices) > 1 and _is_irreducible_in(poly, main_index)):
        return [(poly, 1)]
    if math.prod(degree + 1 for degree in degrees) > _MAX_DENSE_SIZE:
        return [(poly, 1)]
    # Dense factorization slows with every variable of the ring, used or not.
    reduced_ring = get_polynomial_ring(len(used_indices))
    packed = reduced_ring.from_dict({tuple(m[k] for k in used_indices): c for m, c in poly.items()})

    def unpack_factor(factor: Polynomial) -> Polynomial:
        indices = range(poly.ring.ngens)
        terms = ((dict(zip(used_indices, m, strict=True)), c) for m, c in factor.items())
        return poly.ring.from_dict({tuple(m.get(k, 0) for k in indices): c for m, c in terms})

    return [(unpack_factor(factor), k) for factor, k in packed.factor_list()[1]]


def _compute_gcd(polys: list[Polynomial]) -> Polynomial:
    """Return the product of the common factors of `polys`. The first should be the smallest."""
    shared = Counter(dict(factorize_polynomial(polys[0])[1]))
    for other in polys[1:]:
        shared -= RationalFunction(other, shared).cancel_factors().denominator
    return _multiply_powers(polys[0].ring.one, shared.items())


def _is_irreducible_in(poly: Polynomial, main_index: int) -> bool:
    """Return whether `poly` keeps its degree and is irreducible with the other variables fixed."""
    dense = [sp.ZZ.zero] * (poly.degree(main_index) + 1)
    for monomial, coefficient in poly.items():
        others = (*monomial[:main_index], 0, *monomial[main_index + 1 :])
        dense[-1 - monomial[main_index]] += coefficient.numerator * _evaluate_monomial(others)
    return bool(dense[0]) and [k for _, k in dup_factor_list(dense, sp.ZZ)[1]] == [1]


def _evaluate_monomial(monomial: tuple[int, ...]) -> int:
    return math.prod((11 + 6 * k * k) ** power for k, power in enumerate(monomial) if power)


def _divide_exactly(poly: Polynomial, factor: Polynomial) -> Polynomial | None:
    """Return the exact quotient by a `factor` from `factorize_polynomial`, or None."""
    if len(factor) == 1:
        (divisor,) = factor
        lowered = {poly.ring.monomial_div(m, divisor): c for m, c in poly.items()}
        return None if None in lowered else poly.new(lowered)
    if not _is_possible_divisor(factor, poly):
        return None
    quotient, remainder = poly.div(factor)
    return None if remainder else quotient


def _is_possible_divisor(factor: Polynomial, poly: Polynomial) -> bool:
    """Test divisibility at one integer point, a necessary condition by Gauss's lemma."""
    scale = math.lcm(*(c.denominator for c in poly.values()))
    value, divisor = (
        sum(c.numerator * (k // c.denominator) * _evaluate_monomial(m) for m, c in p.items())
        for p, k in ((poly, scale), (factor, 1))
    )
    return not divisor or value % divisor == 0


def _is_trivially_irreducible(poly: Polynomial) -> bool:
    """Return whether `poly` is linear in a variable that exactly one term has, or lacks."""
    columns = zip(*poly, strict=True)
    return any(max(column) == 1 and sum(column) in (1, len(poly) - 1) for column in columns)


@record
class RationalFunction:
    numerator: Polynomial
    denominator: Counter[Polynomial]

    def __mul__(self, other: RationalFunction) -> RationalFunction:
        numerator = _multiply_polynomials(self.numerator, other.numerator)
        left_denominator, right_denominator = self.denominator, other.denominator
        return RationalFunction(
            numerator,
            left_denominator + right_denominator
            if left_denominator and right_denominator
            else left_denominator or right_denominator,
        )

    def __add__(self, other: RationalFunction) -> RationalFunction:
        if dict.__eq__(self.denominator, other.denominator):
            return RationalFunction(self.numerator + other.numerator, self.denominator)
        common = self.denominator | other.denominator
        numerators = (
            _multiply_powers(f.numerator, (common - f.denominator).items()) for f in (self, other)
        )
        return RationalFunction(next(numerators) + next(numerators), common)

    def __pow__(self, k: int) -> RationalFunction:
        if k >= 0:
            denominator = Counter({factor: power * k for factor, power in self.denominator.items()})
            return RationalFunction(_raise_to_power(self.numerator, k), denominator)
        if not self.numerator:
            raise ComputationAbortedError
        constant, factors = factorize_polynomial(self.numerator)
        numerator = _multiply_powers(
            self.numerator.ring.ground_new(1 / constant), self.denominator.items()
        )
        return RationalFunction(numerator, Counter(dict(factors))) ** -k

    def cancel_factors(self) -> RationalFunction:
        if not self.denominator:
            return self
        numerator, denominator = self.numerator, Counter(self.denominator)
        for factor in self.denominator:
            while (
                denominator[factor] and (quotient := _divide_exactly(numerator, factor)) is not None
            ):
                numerator = quotient
                denominator[factor] -= 1
        return RationalFunction(numerator, +denominator)


def wrap_polynomial(poly: Polynomial) -> RationalFunction:
    return RationalFunction(poly, _NO_FACTORS)


def convert_to_fraction(
    expr: sp.Expr, values: Mapping[sp.Expr, RationalFunction], ring: PolyRing
) -> RationalFunction:
    """Return `expr` with each generator replaced by its entry in `values`.

    Raises `ComputationAbortedError` if an intermediate product is too large.
    """
    if expr.is_Rational:
        return wrap_polynomial(ring.ground_new(sp.QQ(expr.p, expr.q)))
    if not is_arithmetic(expr):
        return values[expr]
    if expr.is_Pow:
        return convert_to_fraction(expr.base, values, ring) ** int(expr.exp)
    parts = [convert_to_fraction(arg, values, ring) for arg in expr.args]
    return reduce(RationalFunction.__add__ if expr.is_Add else RationalFunction.__mul__, parts)


def decompose_rational(expr: sp.Expr) -> tuple[RationalFunction, list[sp.Expr]]:
    """Return `expr` as a fraction in lowest terms, and the generator of each ring variable."""
    gens = list_generators(expr)
    ring = get_polynomial_ring(len(gens))
    values = {
        gen: wrap_polynomial(variable) for gen, variable in zip(gens, ring.gens, strict=False)
    }
    return convert_to_fraction(expr, values, ring).cancel_factors(), gens or [sp.S.One]


def factor_over_generators(expr: sp.Expr) -> sp.Expr:
    """Factor the rational function `expr` as `sympy.factor` does, but faster."""
    gens = _sort_gens(list_generators(expr))
    ring = get_polynomial_ring(len(gens))
    values = {
        gen: wrap_polynomial(variable) for gen, variable in zip(gens, ring.gens, strict=False)
    }
    number, powers = sp.S.One, Counter[Polynomial]()
    for part in sp.Mul.make_args(expr):
        base, k = part.args if part.is_Pow and is_arithmetic(part) else (part, 1)
        fraction = convert_to_fraction(base, values, ring).cancel_factors()
        constant, factors = factorize_polynomial(fraction.numerator)
        number *= sp.Rational(constant.numerator, constant.denominator) ** k
        powers.update({factor: int(k) * j for factor, j in factors})
        powers.subtract({factor: int(k) * j for factor, j in fraction.denominator.items()})
    product = sp.Mul(*(factor.as_expr(*gens) ** k for factor, k in powers.items() if k))
    keep_unevaluated = product.is_Add and number.is_finite and abs(number) not in (0, 1)
    return sp.Mul(number, product, evaluate=False) if keep_unevaluated else number * product

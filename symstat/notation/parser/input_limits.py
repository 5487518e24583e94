"""Limits on input, far above real use, that bound exact arithmetic and recursion."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import sympy as sp

MAX_TEXT_LENGTH = 20_000
MAX_BRACKET_DEPTH = 100
MAX_FORMULA_DEPTH = 60
MAX_DIGITS = 3_000
# 1000! has 2,568 digits.
MAX_ARGUMENT = 1_000
MAX_ORDER = 100
MAX_COMPARISONS = 200
MAX_EXTREMUM_ARGUMENTS = 30
MAX_NAMES = 200
# To take a root SymPy first tries to factor the number.
MAX_RADICAND_DIGITS = 300

TOO_DEEP_MESSAGE = f"the formula nests too deeply: the limit is {MAX_FORMULA_DEPTH}"

_ELEMENTARY = (sp.log, sp.Abs, sp.sign, sp.floor, sp.ceiling, sp.Min, sp.Max, sp.beta)
_EXPONENTIAL = (sp.exp, sp.sinh, sp.cosh, sp.sech, sp.csch)
# These expand or recurse as many times as an integer argument, even if another is symbolic.
_RECURRENT = (
    sp.polygamma, sp.polylog, sp.zeta, sp.expint, sp.uppergamma, sp.lowergamma, sp.lerchphi,
    sp.hermite, sp.legendre, sp.chebyshevt, sp.chebyshevu, sp.RisingFactorial, sp.FallingFactorial,
)  # fmt: skip


def count_digits(expr: sp.Basic) -> float:
    """Return log₁₀ of the largest numerator or denominator in `expr`."""
    magnitudes = (max(abs(number.p), number.q) for number in expr.atoms(sp.Rational))
    return math.log10(max(magnitudes, default=1))


def is_power_within_limits(base: sp.Expr, exponent: sp.Expr) -> bool:
    """Return whether SymPy can raise every number in `base` to `exponent` within the limits."""
    size = _compute_magnitude(exponent.as_coeff_Add()[0] if exponent.free_symbols else exponent)
    numbers = [factor for factor in sp.Mul.make_args(base) if factor.is_number]
    length = sum(
        max(count_digits(number), _compute_order_of_magnitude(number)) for number in numbers
    )
    if exponent.is_Rational and not exponent.is_Integer and length > MAX_RADICAND_DIGITS:
        return False
    return length == 0 or size * length <= MAX_DIGITS


def is_call_within_limits(head: Any, arguments: Sequence[sp.Expr]) -> bool:
    """Return whether SymPy can evaluate `head` quickly, to a number of bounded length."""
    if head in _ELEMENTARY:
        return True
    if head in _EXPONENTIAL:
        return all(
            _is_term_within_limits(term)
            for argument in arguments
            for term in sp.Add.make_args(argument)
        )
    sizes = [_compute_magnitude(argument) for argument in arguments if argument.is_number]
    if head is sp.binomial:
        return len(sizes) < 2 or _is_binomial_within_limits(*arguments)
    if head in _RECURRENT or (head is sp.harmonic and len(sizes) == 2):
        return max(sizes, default=0) <= MAX_ORDER
    return max(sizes, default=0) <= MAX_ARGUMENT


def _is_term_within_limits(term: sp.Expr) -> bool:
    """Check one `term` of an exponent, in which c·log(a) evaluates to aᶜ."""
    coefficient, cofactor = term.as_coeff_Mul()
    if isinstance(cofactor, sp.log) and not is_power_within_limits(cofactor.args[0], coefficient):
        return False
    return not term.is_number or is_power_within_limits(sp.E, term)


def _is_binomial_within_limits(n: sp.Expr, k: sp.Expr) -> bool:
    factors = _compute_magnitude(k)
    if n.is_Integer and k.is_Integer and n >= 0:
        factors = min(factors, _compute_magnitude(n - k))
    return factors * max(count_digits(n), 1) <= 2 * MAX_DIGITS


def _compute_magnitude(number: sp.Expr) -> float:
    value = abs(number.evalf(5))
    return min(float(value), 1e300) if value.is_Float else 0.0


def _compute_order_of_magnitude(number: sp.Expr) -> float:
    value = abs(number.evalf(5))
    return abs(float(sp.log(value))) / math.log(10) if value.is_Float and value else 0.0

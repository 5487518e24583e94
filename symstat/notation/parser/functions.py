"""The expression that each function name builds, with its synonyms and shorthands."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import sympy as sp

from symstat.algebra.functions import Phi
from symstat.algebra.stirling import Stirling1, Stirling2
from symstat.notation.names import FUNCTIONS
from symstat.notation.parser.input_limits import (
    MAX_ARGUMENT,
    MAX_EXTREMUM_ARGUMENTS,
    MAX_ORDER,
    is_call_within_limits,
    is_power_within_limits,
)

_SPELLINGS = {
    "log": "ln Log Ln", "exp": "Exp", "sqrt": "Sqrt", "abs": "Abs fabs", "sign": "sgn Sign",
    "ceil": "ceiling Ceiling", "floor": "Floor", "min": "Min", "max": "Max",
    "sin": "Sin", "cos": "Cos", "tan": "Tan", "sinh": "Sinh", "cosh": "Cosh", "tanh": "Tanh",
    "asin": "arcsin", "acos": "arccos", "atan": "arctan ArcTan", "acot": "arccot",
    "asinh": "arcsinh arsinh", "acosh": "arccosh arcosh", "atanh": "arctanh artanh",
    "factorial": "fac fact Factorial", "fac2": "factorial2",
    "binomial": "choose comb binom C Binomial",
    "Gamma": "GAMMA", "loggamma": "lgamma gammaln", "Beta": "beta B", "zeta": "Zeta riemann_zeta",
    "Phi": "ncdf pnorm", "phi": "npdf dnorm", "erf": "Erf", "erfc": "Erfc", "ei": "Ei",
    "lambertw": "LambertW", "besseli": "BesselI besselI", "besselk": "BesselK besselK",
    "logistic": "expit sigmoid", "power": "pow", "piecewise": "Piecewise",
    "I": "Ind ind indicator", "prod": "product", "P": "Pr Prob", "SD": "sd",
}  # fmt: skip
SYNONYMS = {other: name for name, others in _SPELLINGS.items() for other in others.split()}


class InvalidOperandError(Exception):
    """A function cannot take these arguments. `FormulaReader` adds the position in the text."""


def build_power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if base is sp.E:
        return apply_function(sp.exp, exponent)
    if not is_power_within_limits(base, exponent):
        raise InvalidOperandError("this power is too large to work with exactly")
    return base**exponent


def apply_function(head: Any, *arguments: sp.Expr) -> sp.Expr:
    if not is_call_within_limits(head, arguments):
        raise InvalidOperandError(
            f"a number here is too large to work with exactly: the limit is {MAX_ARGUMENT:,} "
            f"in a factorial or special function, and {MAX_ORDER} for an order"
        )
    return head(*arguments)


def _build_incomplete_gamma(a: sp.Expr, low: sp.Expr, high: sp.Expr = sp.oo) -> sp.Expr:
    if high is sp.oo:
        return apply_function(sp.uppergamma, a, low)
    lower_part = 0 if low == 0 else apply_function(sp.lowergamma, a, low)
    return apply_function(sp.lowergamma, a, high) - lower_part


def _make_gamma_builder(incomplete: Any) -> Callable[..., sp.Expr]:
    return lambda *args: apply_function(sp.gamma if len(args) == 1 else incomplete, *args)


def _build_beta(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    """Return B(`a`, `b`), with B(θ, 1) as 1/θ and B(θ, 2) as 1/(θ(θ + 1))."""
    for integer, other in ((b, a), (a, b)):
        if integer in (1, 2, 3) and not other.is_number:
            return sp.factorial(integer - 1) / sp.Mul(*(other + k for k in range(integer)))
    return sp.beta(a, b)


def _make_hypergeometric_builder(upper_count: int) -> Callable[..., sp.Expr]:
    return lambda *args: sp.hyper(args[:upper_count], args[upper_count:-1], args[-1])


# With the numbers of arguments that each takes.
_SHORTHANDS: dict[str, tuple[tuple[int, ...], Callable[..., sp.Expr]]] = {
    "sqrt": ((1,), lambda z: build_power(z, sp.S.Half)),
    "cbrt": ((1,), lambda z: build_power(z, sp.Rational(1, 3))),
    "root": ((2,), lambda z, k: build_power(z, 1 / k)),
    "power": ((2,), build_power),
    "log2": ((1,), lambda z: sp.log(z, 2)),
    "log10": ((1,), lambda z: sp.log(z, 10)),
    "log1p": ((1,), lambda z: sp.log(1 + z)),
    "expm1": ((1,), lambda z: apply_function(sp.exp, z) - 1),
    "logit": ((1,), lambda p: sp.log(p / (1 - p))),
    "logistic": ((1,), lambda z: 1 / (1 + apply_function(sp.exp, -z))),
    "phi": ((1,), lambda z: apply_function(sp.exp, -(z**2) / 2) / sp.sqrt(2 * sp.pi)),
    "Phi": ((1,), Phi),
    "Gamma": ((1, 2), _make_gamma_builder(sp.uppergamma)),
    "gamma": ((1, 2), _make_gamma_builder(sp.lowergamma)),
    "Beta": ((2,), _build_beta),
    "uppergamma": ((2,), lambda a, z: apply_function(sp.uppergamma, a, z)),
    "lowergamma": ((2,), lambda a, z: apply_function(sp.lowergamma, a, z)),
    "gammainc": ((2, 3), _build_incomplete_gamma),
    "psi": ((1, 2), lambda *args: apply_function(sp.polygamma, *(sp.S.Zero, *args)[-2:])),
    "digamma": ((1,), lambda z: apply_function(sp.polygamma, sp.S.Zero, z)),
    "trigamma": ((1,), lambda z: apply_function(sp.polygamma, sp.S.One, z)),
    "e1": ((1,), lambda z: apply_function(sp.expint, sp.S.One, z)),
    "hyp0f1": ((2,), _make_hypergeometric_builder(0)),
    "hyp1f1": ((3,), _make_hypergeometric_builder(1)),
    "hyp2f1": ((4,), _make_hypergeometric_builder(2)),
    "hyp1f2": ((4,), _make_hypergeometric_builder(1)),
    "hyp2f2": ((5,), _make_hypergeometric_builder(2)),
    "hyp3f2": ((6,), _make_hypergeometric_builder(3)),
    "stirling1": ((2,), lambda n, k: apply_function(Stirling1, n, k)),
    "stirling2": ((2,), lambda n, k: apply_function(Stirling2, n, k)),
}
# SymPy declares no count for these.
_ARGUMENT_COUNTS: dict[str, tuple[int, ...]] = {
    "min": (),
    "max": (),
    "ellipe": (1, 2),
    "betainc": (4,),
    "lerchphi": (3,),
}

NAMES = (*FUNCTIONS, *_SHORTHANDS)


def build_call(name: str, arguments: list[sp.Expr]) -> sp.Expr:
    """Return the function `name` applied to `arguments`, which are SymPy expressions."""
    if name in _SHORTHANDS:
        counts, build = _SHORTHANDS[name]
        check_argument_count(name, arguments, *counts)
        return build(*arguments)
    head = FUNCTIONS[name]
    if head in (sp.Min, sp.Max) and len(arguments) > MAX_EXTREMUM_ARGUMENTS:
        raise InvalidOperandError(
            f"{name} has too many arguments: the limit is {MAX_EXTREMUM_ARGUMENTS}"
        )
    check_argument_count(
        name,
        arguments,
        *(_ARGUMENT_COUNTS[name] if name in _ARGUMENT_COUNTS else map(int, head.nargs)),
    )
    return apply_function(head, *arguments)


def check_argument_count(name: str, arguments: list[Any], *counts: int) -> None:
    if counts and len(arguments) not in counts:
        expected = " or ".join(map(str, counts))
        raise InvalidOperandError(
            f"{name} takes {expected} argument{'s' * (expected != '1')}, not {len(arguments)}"
        )

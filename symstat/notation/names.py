"""The names of the notation: its functions and constants."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symstat.algebra.functions import Phi
from symstat.algebra.sample import (
    SampleMax,
    SampleMean,
    SampleMedian,
    SampleMin,
    SampleProduct,
    SampleSum,
    SampleVariance,
    Sorted,
)

CONSTANTS: dict[str, sp.Expr] = {
    "pi": sp.pi,
    "e": sp.E,
    "euler_gamma": sp.EulerGamma,
    "catalan": sp.Catalan,
    "inf": sp.oo,
}

# Each takes its arguments as the mpmath function of that name does.
FUNCTIONS: dict[str, Any] = {
    "exp": sp.exp, "log": sp.log, "abs": sp.Abs, "sign": sp.sign,
    "floor": sp.floor, "ceil": sp.ceiling, "min": sp.Min, "max": sp.Max,
    "sin": sp.sin, "cos": sp.cos, "tan": sp.tan, "cot": sp.cot, "sec": sp.sec, "csc": sp.csc,
    "asin": sp.asin, "acos": sp.acos, "atan": sp.atan, "acot": sp.acot, "atan2": sp.atan2,
    "sinh": sp.sinh, "cosh": sp.cosh, "tanh": sp.tanh,
    "coth": sp.coth, "sech": sp.sech, "csch": sp.csch,
    "asinh": sp.asinh, "acosh": sp.acosh, "atanh": sp.atanh, "acoth": sp.acoth,
    "factorial": sp.factorial, "fac2": sp.factorial2, "binomial": sp.binomial,
    "rf": sp.RisingFactorial, "ff": sp.FallingFactorial,
    "Gamma": sp.gamma, "loggamma": sp.loggamma, "Beta": sp.beta, "polygamma": sp.polygamma,
    "zeta": sp.zeta, "harmonic": sp.harmonic, "polylog": sp.polylog, "lerchphi": sp.lerchphi,
    "erf": sp.erf, "erfc": sp.erfc, "erfi": sp.erfi, "erfinv": sp.erfinv, "Phi": Phi,
    "besseli": sp.besseli, "besselk": sp.besselk, "besselj": sp.besselj, "bessely": sp.bessely,
    "airyai": sp.airyai, "airybi": sp.airybi, "lambertw": sp.LambertW,
    "ei": sp.Ei, "expint": sp.expint, "li": sp.li,
    "si": sp.Si, "ci": sp.Ci, "shi": sp.Shi, "chi": sp.Chi,
    "fresnels": sp.fresnels, "fresnelc": sp.fresnelc,
    "ellipk": sp.elliptic_k, "ellipe": sp.elliptic_e, "betainc": sp.betainc,
    "hermite": sp.hermite, "legendre": sp.legendre,
    "chebyt": sp.chebyshevt, "chebyu": sp.chebyshevu,
}  # fmt: skip

FUNCTION_NAMES: dict[Any, str] = {head: name for name, head in FUNCTIONS.items()}

SUMMARIES: dict[str, Any] = {
    summary.function_name: summary
    for summary in (
        SampleSum, SampleMean, SampleProduct, SampleMin, SampleMax,
        SampleMedian, SampleVariance, Sorted,
    )
}  # fmt: skip

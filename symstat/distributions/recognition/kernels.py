"""The kernel of a density as a sum of standard terms, so that two kernels can be compared."""

from __future__ import annotations

from collections.abc import Hashable

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.coefficients import collect_coefficients, split_power
from symstat.algebra.normal_form import rewrite_as_gammas
from symstat.algebra.refine import compute_log
from symstat.records import record


@record
class KernelTerm:
    """A term of a log density: `coefficient` times a function of x of some `shape`.

    `inner` has the constants that distinguish functions of one shape, such as c in log(x + c).
    """

    shape: Hashable
    inner: tuple[sp.Expr, ...]
    coefficient: sp.Expr


def extract_kernel(density: sp.Expr, x: sp.Symbol, assumptions: Assumptions) -> list[KernelTerm]:
    """Return the terms of log `density` that contain `x`. `assumptions` must put `x` in the
    support.
    """
    density = rewrite_as_gammas(density, deep=True).replace(sp.gamma, _PositiveGamma)
    varying = sp.Mul(*(f for f in sp.Mul.make_args(density) if x in f.free_symbols))
    totals: dict[tuple[Hashable, tuple[sp.Expr, ...]], sp.Expr] = {}
    for part, coefficient in _collect_coefficients_in(compute_log(varying, assumptions), x).items():
        if part != 1:
            term = _classify_term(part, x)
            key = (term.shape, term.inner)
            totals[key] = totals.get(key, sp.S.Zero) + coefficient * term.coefficient
    return [
        KernelTerm(*key, coefficient) for key, coefficient in totals.items() if coefficient != 0
    ]


class _PositiveGamma(sp.Function):  # type: ignore[misc]
    """A gamma function that is known to be positive, as it is in a mass function."""

    is_positive = True


def _collect_coefficients_in(expr: sp.Expr, x: sp.Symbol) -> dict[sp.Expr, sp.Expr]:
    """Return the coefficient of each function of `x` in `expr`."""

    def is_variable(part: sp.Expr) -> bool:
        return x in part.free_symbols

    return collect_coefficients(expr, is_variable, lambda part: split_power(part, is_variable))


def _classify_term(part: sp.Expr, x: sp.Symbol) -> KernelTerm:
    base, exponent = part.as_base_exp()
    one = sp.S.One
    if base == x and x not in exponent.free_symbols:
        return KernelTerm("power", (exponent,), one)
    if base is sp.E and (line := _match_linear(exponent, x)):
        return KernelTerm("exponential", line[:1], one)
    if isinstance(part, sp.Abs) and (line := _match_linear(part.args[0], x)):
        return KernelTerm("distance", (line[1] / line[0],), abs(line[0]))
    if isinstance(part, sp.log):
        return _classify_logarithm(part.args[0], x)
    return KernelTerm(part.xreplace({x: sp.Symbol("x")}), (), one)


def _match_linear(expr: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr] | None:
    """Return the coefficient of `x` and the intercept, or None if `expr` is not linear."""
    parts = _collect_coefficients_in(expr, x)
    return (parts[x], parts.get(sp.S.One, sp.S.Zero)) if set(parts) - {1} == {x} else None


def _classify_logarithm(argument: sp.Expr, x: sp.Symbol) -> KernelTerm:
    one = sp.S.One
    if isinstance(argument, _PositiveGamma) and (line := _match_linear(argument.args[0], x)):
        return KernelTerm("log gamma", line, one)
    parts = _collect_coefficients_in(argument, x)
    constant = parts.pop(one, sp.S.Zero)
    if x**2 in parts and set(parts) <= {x, x**2}:
        return KernelTerm(
            "log quadratic", (parts.get(x, 0) / parts[x**2], constant / parts[x**2]), one
        )
    if len(parts) == 1:
        ((part, coefficient),) = parts.items()
        term = _classify_term(part, x)
        return KernelTerm(
            ("log", term.shape), (*term.inner, constant / (coefficient * term.coefficient)), one
        )
    return KernelTerm(sp.log(argument).xreplace({x: sp.Symbol("x")}), (), one)

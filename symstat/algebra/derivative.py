"""Derivatives in SymPy's form, without SymPy's zero test at every node."""

from __future__ import annotations

import contextlib
from functools import lru_cache

import sympy as sp
from sympy.core.function import ArgumentIndexError


@lru_cache(maxsize=16384)
def compute_derivative(expr: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """Return ∂`expr`/∂`symbol`. Nodes that the chain rule does not cover are passed to SymPy."""
    if expr.is_Atom:
        return sp.S.One if expr == symbol else sp.S.Zero
    if not (expr.is_Add or expr.is_Mul or expr.is_Pow or expr.func in (sp.exp, sp.log)):
        return _differentiate_function(expr, symbol) if symbol in expr.free_symbols else sp.S.Zero
    args = expr.args
    if isinstance(args[0], sp.Abs) and (expr.func is sp.log or _is_reciprocal(expr)):
        # Here z is not 0, and |z|′/|z| is z′/z.
        z = args[0].args[0]
        return compute_derivative(z, symbol) / z * (1 if expr.func is sp.log else expr * args[1])
    derivatives = [compute_derivative(arg, symbol) for arg in args]
    dependent_indices = [
        k for k, inner_derivative in enumerate(derivatives) if inner_derivative is not sp.S.Zero
    ]
    if expr.is_Add or not dependent_indices:
        return sp.Add(*derivatives)
    if expr.is_Mul:
        return sp.Add(
            *(sp.Mul(*args[:k], derivatives[k], *args[k + 1 :]) for k in dependent_indices)
        )
    if expr.is_Pow:
        base, exponent = args
        base_term = derivatives[0] * exponent / base if 0 in dependent_indices else 0
        return expr * (base_term + (derivatives[1] * sp.log(base) if 1 in dependent_indices else 0))
    return derivatives[0] * (expr if expr.func is sp.exp else 1 / args[0])


def _differentiate_function(expr: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    uses_fdiff = getattr(type(expr), "_eval_derivative", None) is sp.Function._eval_derivative
    if uses_fdiff and all(isinstance(arg, sp.Expr) for arg in expr.args):
        derivatives = [(k, compute_derivative(arg, symbol)) for k, arg in enumerate(expr.args, 1)]
        with contextlib.suppress(ArgumentIndexError):
            return sp.Add(
                *(
                    expr.fdiff(k) * inner_derivative
                    for k, inner_derivative in derivatives
                    if inner_derivative != 0
                )
            )
    return expr.diff(symbol)


def _is_reciprocal(expr: sp.Expr) -> bool:
    return bool(expr.is_Pow and expr.exp.is_Rational and expr.exp < 0)

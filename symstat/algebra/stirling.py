"""Stirling numbers as nodes that stay unevaluated while an argument is symbolic."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from sympy.functions.combinatorial.numbers import stirling


def _apply_elementwise(function: Callable[..., Any], n: Any, k: Any) -> Any:
    return np.vectorize(lambda a, b: float(function(int(a), int(b))))(n, k)[()]


class Stirling1(sp.Function):
    """The signed Stirling number of the first kind, s(n, k)."""

    nargs = 2
    is_integer = True

    @classmethod
    def eval(cls, n: sp.Expr, k: sp.Expr) -> sp.Expr | None:
        are_natural_numbers = all(arg.is_Integer and arg >= 0 for arg in (n, k))
        return stirling(n, k, kind=1, signed=True) if are_natural_numbers else None

    def _eval_mpmath(self) -> tuple[Any, tuple[sp.Expr, ...]]:
        return mpmath.stirling1, self.args

    @staticmethod
    def _imp_(n: Any, k: Any) -> Any:
        """The implementation for `lambdify`."""
        return _apply_elementwise(mpmath.stirling1, n, k)


class Stirling2(sp.Function):
    """The Stirling number of the second kind, S(n, k)."""

    nargs = 2
    is_integer = True
    is_nonnegative = True

    @classmethod
    def eval(cls, n: sp.Expr, k: sp.Expr) -> sp.Expr | None:
        are_natural_numbers = all(arg.is_Integer and arg >= 0 for arg in (n, k))
        return stirling(n, k) if are_natural_numbers else None

    def _eval_mpmath(self) -> tuple[Any, tuple[sp.Expr, ...]]:
        return mpmath.stirling2, self.args

    @staticmethod
    def _imp_(n: Any, k: Any) -> Any:
        """The implementation for `lambdify`."""
        return _apply_elementwise(mpmath.stirling2, n, k)

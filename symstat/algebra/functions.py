"""Functions of the notation that SymPy lacks, or has only in a form that evaluates too eagerly."""

from __future__ import annotations

from typing import Any, ClassVar

import mpmath
import sympy as sp
from sympy.core.symbol import Str

from symstat.algebra.code_printing import print_import


class Indicator(sp.Expr):
    """1 where the condition holds and 0 elsewhere."""

    is_commutative = True
    is_integer = True
    is_nonnegative = True

    def __new__(cls, condition: sp.Basic | bool) -> Any:
        if condition in (sp.true, sp.false):
            return sp.Integer(int(bool(condition)))
        return sp.Expr.__new__(cls, condition)

    @property
    def condition(self) -> sp.Basic:
        return self.args[0]

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        # Valid away from the jump. A rule that differentiates across a jump must add its term.
        return sp.S.Zero

    def _eval_power(self, exponent: sp.Expr) -> sp.Expr | None:
        return self if exponent.is_positive else None

    def _pythoncode(self, printer: Any) -> str:
        return _print_indicator(self.condition, printer)

    _numpycode = _mpmathcode = _lambdacode = _pythoncode

    def _sympystr(self, printer: Any) -> str:
        return f"I({printer._print(self.condition)})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        power = f"^{{{exp}}}" if exp else ""
        return rf"\mathbf{{1}}\left\{{{printer._print(self.condition)}\right\}}{power}"


def _print_indicator(condition: sp.Basic, printer: Any) -> str:
    """Return code for 1 or 0. SymPy's own code for `And` and `Or` does not broadcast."""
    parts = (_print_indicator(part, printer) for part in condition.args)
    if isinstance(condition, sp.And):
        return f"({'*'.join(parts)})"
    if isinstance(condition, sp.Or):
        return f"(1.0*({' + '.join(parts)} > 0))"
    return f"(1.0*({printer._print(condition)}))"


class Phi(sp.Function):
    """The standard normal distribution function."""

    nargs = 1

    @classmethod
    def eval(cls, z: sp.Expr) -> sp.Expr | None:
        return {sp.S.Zero: sp.S.Half, sp.oo: sp.S.One, -sp.oo: sp.S.Zero}.get(z)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.exp(-(self.args[0] ** 2) / 2) / sp.sqrt(2 * sp.pi)

    def _eval_is_real(self) -> bool | None:
        return True if self.args[0].is_extended_real else None

    def _eval_is_extended_positive(self) -> bool | None:
        return True if self.args[0].is_real else None

    def _eval_rewrite_as_erf(self, z: sp.Expr, **hints: Any) -> sp.Expr:
        return (1 + sp.erf(z / sp.sqrt(2))) / 2

    def _eval_mpmath(self) -> tuple[Any, tuple[sp.Expr, ...]]:
        return mpmath.ncdf, self.args

    def _pythoncode(self, printer: Any) -> str:
        return f"({printer._print(sp.erfc(-self.args[0] / sp.sqrt(2), evaluate=False))}/2)"

    _numpycode = _mpmathcode = _lambdacode = _pythoncode


class Law(sp.Expr):
    """A catalog family with positional arguments: `Law("gamma", n, beta)`."""

    is_commutative = True
    is_number = False

    def __new__(cls, name: str | Str, *arguments: sp.Expr) -> Any:
        return sp.Expr.__new__(cls, Str(name) if isinstance(name, str) else name, *arguments)

    @property
    def family(self) -> str:
        return str(self.args[0].name)

    @property
    def arguments(self) -> tuple[sp.Expr, ...]:
        return tuple(self.args[1:])

    def _pythoncode(self, printer: Any) -> str:
        return f"({self.family!r}, [{', '.join(map(printer._print, self.arguments))}])"

    _numpycode = _mpmathcode = _lambdacode = _pythoncode

    def _sympystr(self, printer: Any) -> str:
        return f"{self.family}({', '.join(map(printer._print, self.arguments))})"

    def _latex(self, printer: Any) -> str:
        name = self.family.replace("_", r"\ ")
        arguments = ", ".join(map(printer._print, self.arguments))
        return rf"\operatorname{{{name}}}\left({arguments}\right)"


STANDARD_NORMAL = Law("normal", sp.S.Zero, sp.S.One)


class _DistributionFunction(sp.Function):
    """A function of a `Law`. The code from `lambdify` calls `implementation`, in floats."""

    implementation: ClassVar[str]

    def _pythoncode(self, printer: Any) -> str:
        distribution, point = map(printer._print, self.args)
        # A direct import would be shadowed by NumPy's `quantile` in the generated code.
        importer = print_import(printer, "importlib.import_module")
        module = f"{importer}('symstat.numeric.evaluation.operators')"
        return f"{module}.{self.implementation}(*{distribution}, {point})[()]"

    _numpycode = _mpmathcode = _lambdacode = _pythoncode


class Cdf(_DistributionFunction):
    """`Cdf(distribution, t)` is P(X ≤ t)."""

    implementation = "evaluate_cdf"
    nargs = 2
    is_real = True
    is_nonnegative = True


class Quantile(_DistributionFunction):
    """`Quantile(distribution, p)` is the least t with P(X ≤ t) ≥ p."""

    implementation = "evaluate_quantile"
    nargs = 2
    is_real = True
